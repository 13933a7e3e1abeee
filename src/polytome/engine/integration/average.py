"""A unit's likelihood by importance sampling, with the exact derivatives of that approximation.

Each unit's draws z0 are fitted to its posterior at the *anchor*, a value of the parameters. Away from there the
posterior moves, and the draws follow it linearly: z = z0 - G D (1, z0), where D is the change of the parameters' matrix
and G the unit's *drift*. Any G gives the same integral. With the right one, the draws' scores are nearly equal, so the
gradient and the information are far more precise than those of draws that stand still.

With posterior weights, a unit's score is the mean of its draws' scores, and its information is their mean information
less the covariance of their scores. Units are the first axis and draws the last, so the work is batched products.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from polytome.arrays import Array, Floats
from polytome.engine.integration.draws import Draws
from polytome.engine.integration.mixing import RandomCoefficients
from polytome.linalg.triangles import upper_pairs

# With normal coefficients a posterior is log-concave. An exponential gives it a tail, where the coefficient is nearly
# zero and the outcomes say nothing, that is as wide as the population. This share of the draws covers it.
_DEFENSIVE_SHARE = 0.25


class Proposals(NamedTuple):
    """Where each of n units' draws come from, in q dimensions."""

    mean: Floats
    """(n, q)"""
    root: Floats
    """(n, q, q): a triangular root of the covariance."""
    drift: Floats
    """(n, q, coefficients)"""

    @classmethod
    def population(cls, random: RandomCoefficients, units: int) -> "Proposals":
        size = random.mixing.dimensions
        root = np.tile(np.eye(size), (units, 1, 1))
        return cls(np.zeros((units, size)), root, np.zeros((units, size, random.width)))

    def sample(self, draws: Draws, keys: Array, defended: bool) -> tuple[Floats, Floats]:
        """Draws (n, q, R) and their log density. If `defended`, the last of them are as wide as the population."""
        standard, log_densities = draws.with_log_density(keys)
        values = self.root @ standard + self.mean[:, :, None]
        log_volumes = np.log(self.root.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        wide = int(_DEFENSIVE_SHARE * draws.count)
        if not (defended and wide):
            return values, log_densities - log_volumes
        # Each draw needs its density under both parts of the mixture, and has that of the part which it came from.
        values[..., -wide:] = standard[..., -wide:]
        own, population = log_densities, log_densities.copy()
        own[:, -wide:] = draws.log_density(np.linalg.inv(self.root) @ (values[..., -wide:] - self.mean[:, :, None]))
        population[:, :-wide] = draws.log_density(values[..., :-wide])
        share = wide / draws.count
        return values, np.log((1 - share) * np.exp(own - log_volumes) + share * np.exp(population))

    def packed(self) -> Floats:
        """As one array with the units last, which can be kept beside their rows."""
        return np.concatenate([self.mean[:, :, None], self.root, self.drift], axis=2).T

    @classmethod
    def unpacked(cls, packed: Floats) -> "Proposals":
        whole, size = np.ascontiguousarray(packed.T), packed.shape[1]
        return cls(whole[:, :, 0], whole[:, :, 1 : 1 + size], whole[:, :, 1 + size :])


class Integrand(Protocol):
    """The log-likelihoods of n units at R draws each of their P coefficients, with derivatives in those."""

    @property
    def logliks(self) -> Floats:
        """(n, R)"""

    def gradients(self) -> Floats:
        """(n, P, R)"""

    def information_row(self, first: int) -> Floats:
        """Between one coefficient and each from it on, as a new array (n, P - first, R). All rows would be large."""


class DrawAverage:
    """The simulated likelihood of a block of n units."""

    def __init__(
        self,
        random: RandomCoefficients,
        theta: Floats,
        proposals: Proposals,
        draws: Draws,
        keys: Array,
        integrand: Callable[[Floats], Integrand],
    ) -> None:
        """`integrand` takes the coefficients (n, P, R)."""
        self.random, self.matrix = random, random.matrix(theta)
        mixing = random.mixing
        defended = bool(mixing.signs.any() and draws.heavy.any())
        self.normal, log_densities = proposals.sample(draws, keys, defended)
        """(n, q, R): the draws at the anchor, before any is made triangular."""
        self.terms = mixing.terms(self.normal)
        """(n, 1 + q, R): (1, z0)."""
        self.drift = np.concatenate([np.zeros((len(keys), 1, random.width)), proposals.drift], axis=1)
        change = random.matrix(theta - (theta if mixing.anchor is None else mixing.anchor))
        self.transport = np.eye(1 + mixing.dimensions) - self.drift @ change
        """(n, 1 + q, 1 + q): from (1, z0) to (1, z)."""
        self.moved = self.transport @ self.terms
        self.coefficients = random.link(self.matrix @ self.moved)
        self.integrand = integrand(self.coefficients)

        # A triangular draw has no drift, and its density is that of the normal one behind it.
        z = self.moved[:, 1:]
        if mixing.triangular.any():
            z = np.where(mixing.triangular[:, None], self.normal, z)
        logs = self.integrand.logliks - np.einsum("nqr,nqr->nr", z, z) / 2 - log_densities
        top = logs.max(axis=1, keepdims=True)
        self.posterior = np.exp(logs - top)
        """(n, R): each draw's weight, given the unit's outcomes."""
        total = self.posterior.sum(axis=1, keepdims=True)
        self.posterior /= total
        self.values = (top + np.log(total / draws.count))[:, 0] + np.linalg.slogdet(self.transport)[1]
        """(n,): each unit's log-likelihood."""

    @cached_property
    def gradients(self) -> Floats:
        """(n, P, R): of each draw's log-likelihood, in the coefficients' linear parts."""
        return self.random.chained(self.integrand.gradients(), self.coefficients)

    @cached_property
    def posterior_slopes(self) -> Floats:
        """(n, 1 + q, R): the gradient of the log posterior in z, whose mean is zero. The first row means nothing."""
        return np.asarray(self.matrix.T @ self.gradients - self.moved)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        """The posterior means of the gradients, and of (1, z0), times (1, z0)'."""
        weighted = (self.terms * self.posterior[:, None]).swapaxes(1, 2)
        return self.gradients @ weighted, self.terms @ weighted

    @cached_property
    def _shrinkage(self) -> Floats:
        """(n, 1 + q, P): minus the derivative of the transport's log determinant in the transposed matrix."""
        return np.linalg.solve(self.transport, self.drift)

    def scores(self) -> Floats:
        """(size, n)"""
        of_gradients, of_terms = self._moments
        of_slopes = self.matrix.T @ of_gradients - self.transport @ of_terms
        scores = self.transport @ of_gradients.swapaxes(1, 2) - of_slopes.swapaxes(1, 2) @ self.drift - self._shrinkage
        return np.asarray(scores[:, self.random.columns, self.random.owners].T)

    def information(self, weights: Floats) -> Floats:
        """Minus the Hessian in the parameters, summed over the units with their weights."""
        owners, columns = self.random.owners, self.random.columns
        of_gradients, of_terms = self._moments
        # Through the likelihood's curvature, the density of z, the product L z, and the determinant.
        each = self._likelihood_curvature()
        drifts = self.drift.swapaxes(1, 2) @ self.drift
        each += drifts[:, owners[:, None], owners] * of_terms[:, columns[:, None], columns]
        product = of_gradients[:, owners[:, None], columns] * self.drift[:, columns[:, None], owners]
        shrinkage = self._shrinkage[:, columns[:, None], owners]
        each += product + product.swapaxes(1, 2) + shrinkage * shrinkage.swapaxes(1, 2)

        scores = self.gradients[:, owners] * self.moved[:, columns]
        scores -= (self.drift.swapaxes(1, 2) @ self.posterior_slopes)[:, owners] * self.terms[:, columns]
        scores -= scores @ self.posterior[:, :, None]
        scores *= np.sqrt(self.posterior)[:, None]
        each -= scores @ scores.swapaxes(1, 2)
        return np.tensordot(weights, each, 1)

    def _likelihood_curvature(self) -> Floats:
        """(n, size, size): the draws' mean information, as their linear parts move with the parameters."""
        random, (units, terms, _) = self.random, self.terms.shape
        own = np.arange(random.size)
        # Each parameter changes the linear parts by a matrix times (1, z0).
        rates = np.zeros((random.size, units, random.width, terms))
        rates[own, :, random.owners] = self.transport[:, random.columns].swapaxes(0, 1)
        rates[own, :, :, random.columns] -= (self.matrix @ self.drift)[:, :, random.owners].transpose(2, 0, 1)
        flat = rates.reshape(random.size, units, random.width * terms).swapaxes(0, 1)
        return np.asarray(flat @ self._information_moments() @ flat.swapaxes(1, 2))

    def _information_moments(self) -> Floats:
        """For each unit, the posterior mean of the Kronecker product of the information and (1, z0)(1, z0)'."""
        random, (units, terms, _) = self.random, self.terms.shape
        left, right = upper_pairs(terms)
        products = ((self.terms * self.posterior[:, None])[:, left] * self.terms[:, right]).swapaxes(1, 2)
        moments = np.empty((units, random.width, random.width, len(left)))
        slopes = random.own_slopes(self.coefficients) if len(random.exponentials) else None
        # The price's linear part scales all coefficients, so its row is the information times the coefficients.
        of_money = None if random.money is None else np.zeros(self.coefficients.shape)
        for first in range(random.width):
            row = self.integrand.information_row(first)
            if of_money is not None:
                of_money[:, first] += np.einsum("npr,npr->nr", row, self.coefficients[:, first:])
                of_money[:, first + 1 :] += row[:, 1:] * self.coefficients[:, first, None]
            if slopes is not None:
                row *= slopes[:, first:] * slopes[:, first, None]
            if random.signs[first]:
                # An exponential has a second derivative of its own.
                row[:, 0] -= self.gradients[:, first]
            moments[:, first, first:] = moments[:, first:, first] = row @ products
        if of_money is not None:
            row = random.chained(of_money, self.coefficients) - self.gradients
            moments[:, random.money] = moments[:, :, random.money] = row @ products
        pairs = np.empty((terms, terms), np.intp)
        pairs[left, right] = pairs[right, left] = np.arange(len(left))
        return moments[..., pairs].swapaxes(2, 3).reshape(units, random.width * terms, random.width * terms)

    def posterior_moments(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each unit's random coefficients, given its outcomes: (n, q)."""
        values, weights = self.random.reported(self.coefficients), self.posterior[..., None]
        means = values @ weights
        variances = (values - means) ** 2 @ weights
        return means[..., 0], np.sqrt(variances[..., 0])
