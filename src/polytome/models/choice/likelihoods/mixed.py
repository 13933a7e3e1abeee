"""The mixed logit, by simulation (Train 2009, chapter 6), with its exact gradient and Hessian.

A person's K random coefficients are m + L z, or plus or minus its exponential, for draws z. The parameters are the
fixed coefficients, then m, then the free entries of the lower triangle L, column by column. Inside a block, people
are the first axis and draws the last, so that the work is batched matrix products.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polytome.arrays import Array, Bools, Floats, Ints
from polytome.chunks.block_sizes import DRAW_NUMBERS
from polytome.design.matrix import Storage
from polytome.engine.likelihood import Chunk, Clues
from polytome.linalg.triangles import upper_pairs
from polytome.models.choice.likelihoods.base import PaddedSets, Terms, row_offsets, softmax
from polytome.models.choice.likelihoods.conditional import ExtendedLikelihood
from polytome.models.choice.likelihoods.draws import Draws
from polytome.models.choice.sets import Sets

DISTRIBUTIONS = ("normal", "lognormal", "negative_lognormal", "triangular")
_IMPOSSIBLE = -1e200
"""A utility that stands for minus infinity in a matrix product."""
# Random columns vary by about one, so past these limits a coefficient decides no choice, or every choice.
_LEAST_LOG_TASTE = -12
_MOST_LOG_SPREAD = 20
_MOST_SPREAD = 500
# A spread whose standard error is under this share of it leaves no room for a rival peak of much wider tastes.
_FIRM_SHARE = 0.2


@dataclass(frozen=True)
class Mixing:
    features: tuple[int, ...]
    distributions: tuple[str, ...]
    scales: tuple[float, ...]
    """What each random column is multiplied by, to vary by about one within sets."""
    correlated: bool
    draws: int
    seed: int

    @cached_property
    def signs(self) -> Floats:
        """Each log-normal coefficient's sign, and 0 for the others."""
        return np.array([{"lognormal": 1.0, "negative_lognormal": -1.0}.get(name, 0.0) for name in self.distributions])

    @cached_property
    def triangular(self) -> Array:
        return np.array([name == "triangular" for name in self.distributions])

    @cached_property
    def entries(self) -> tuple[Ints, Ints]:
        """The rows and columns of the free entries of L. A sum of triangulars is not one, so they stay independent."""
        columns, rows = upper_pairs(len(self.features))
        free = (rows == columns) | (self.correlated & ~self.triangular[rows] & ~self.triangular[columns])
        return rows[free], columns[free]

    def factor(self, theta: Floats) -> Floats:
        factor = np.zeros((len(self.features),) * 2)
        factor[self.entries] = theta[-len(self.entries[0]) :]
        return factor


class _Simulation(NamedTuple):
    x: Floats
    """(n, T, J - 1, P): each rejected alternative, less the chosen one."""
    draws: Floats
    tastes: Floats
    """(n, K, R)"""
    shares: Floats
    """(n, T, J - 1, R)"""
    posterior: Floats
    """(n, R)"""
    values: Floats


class MixedLikelihood(ExtendedLikelihood):
    def __init__(self, storage: Storage, features: Ints, mixing: Mixing, basis: Floats) -> None:
        """The columns of `basis` (P, P) combine the features into those with fixed and then random coefficients."""
        super().__init__(storage, features, len(features) - len(mixing.features))
        self.mixing, self.basis = mixing, basis
        self.width = len(features)
        self.size = self.width + len(mixing.entries[0])
        self.owners = np.concatenate([np.arange(self.width), self.fixed + mixing.entries[0]])
        """The coefficient that each parameter moves."""
        self.draws = Draws(mixing.triangular, mixing.draws, mixing.seed)
        self._logs = np.flatnonzero(mixing.signs)

    def coefficients(self, directions: Floats) -> Floats:
        return directions[:, : self.width] @ self.basis.T

    def with_spreads(self, theta: Floats, multiple: float = 1.0) -> Floats:
        """Theta's means, with independent spreads that are a multiple of a moderate size."""
        rows, columns = self.mixing.entries
        moderate = np.where(self.mixing.signs, 0.5, 0.3 + 0.3 * np.abs(theta[self.fixed : self.width]))
        return np.append(theta[: self.width], multiple * moderate[rows] * (rows == columns))

    def other_starts(self, clues: Clues) -> list[Floats]:
        """Tastes that vary widely. Larger coefficients go with them, since the logit's own noise then explains less."""
        rows, columns = self.mixing.entries
        diagonal = self.width + np.flatnonzero(rows == columns)
        if (clues.errors[diagonal] < _FIRM_SHARE * np.abs(clues.best[diagonal])).all():
            return []
        scaled = clues.best.copy()
        scaled[: self.width] *= 2
        scaled[self.fixed + self._logs] = clues.best[self.fixed + self._logs]
        return [self.with_spreads(scaled, 3.0)]

    def vanishing(self, theta: Floats) -> Bools:
        """For each random coefficient, whether it is log-normal and zero for nearly everyone."""
        highest = theta[self.fixed : self.width] + 3 * np.linalg.norm(self.mixing.factor(theta), axis=1)
        return (self.mixing.signs != 0) & (highest < _LEAST_LOG_TASTE)

    def exploding(self, theta: Floats) -> Bools:
        """For each random coefficient, whether its spread has grown past any that data can show."""
        limits = np.where(self.mixing.signs, _MOST_LOG_SPREAD, _MOST_SPREAD)
        return np.linalg.norm(self.mixing.factor(theta), axis=1) > limits

    def runs_away(self, theta: Floats) -> bool:
        return bool((self.vanishing(theta) | self.exploding(theta)).any())

    def block_size(self, sets: Sets, information: bool = False) -> int:
        turns, places, _ = sets.shape
        numbers = turns * places + self.size + information * self.width * (turns + self.width) // 3
        return max(DRAW_NUMBERS // (numbers * self.draws.count + 2 * turns * places * self.width), 1)

    def prediction_block(self, places: int, jacobian: bool) -> int:
        return max(DRAW_NUMBERS // ((places + jacobian * self.size) * self.draws.count + places * self.size), 1)

    def tastes(self, theta: Floats, draws: Floats) -> Floats:
        """The random coefficients (..., K, R), of the scaled columns."""
        tastes = self.mixing.factor(theta) @ draws
        tastes += theta[self.fixed : self.width, None]
        if len(self._logs):
            tastes[..., self._logs, :] = self.mixing.signs[self._logs, None] * np.exp(tastes[..., self._logs, :])
        return tastes

    def _rates(self, draws: Floats, tastes: Floats) -> tuple[Floats, Floats]:
        """Per parameter (n, size, R): the derivative of its coefficient, and of that coefficient's m + L z."""
        inner = np.ones((len(draws), self.size, self.draws.count))
        inner[:, self.width :] = draws[:, self.mixing.entries[1]]
        rates = inner.copy() if len(self._logs) else inner
        for index in self._logs:
            rates[:, self.owners == self.fixed + index] *= tastes[:, index, None]
        return rates, inner

    def simulate(self, theta: Floats, block: Chunk) -> _Simulation:
        turns, places, people = block.x.shape
        count, rejected = self.draws.count, turns * (places - 1)
        x = block.x.differences(self.features)[:, :, 1:].transpose(3, 1, 2, 0).reshape(people * rejected, self.width)
        x = (x @ self.basis).reshape(people, rejected, self.width)
        draws = self.draws.of(block.x.keys)
        tastes = self.tastes(theta, draws)
        offset = row_offsets(block)[:, 1:].transpose(2, 0, 1).reshape(people, rejected)
        steady = x[..., : self.fixed] @ theta[: self.fixed] + np.maximum(offset, _IMPOSSIBLE)

        def utilities() -> Floats:
            left, right = x[..., self.fixed :], tastes
            if steady.any():
                left = np.concatenate([left, steady[..., None]], axis=2)
                right = np.concatenate([right, np.ones((people, 1, count))], axis=1)
            return (left @ right).reshape(people, turns, places - 1, count)

        shares = utilities()
        totals = np.exp(shares, out=shares).sum(axis=2)
        totals += 1
        logs = np.log(totals.prod(axis=1))
        if not np.isfinite(logs).all():
            # A long panel overflows the product, and a wild draw the exponential.
            top = (shares := utilities()).max(axis=2, initial=0.0)
            totals = np.exp(shares - top[:, :, None], out=shares).sum(axis=2) + np.exp(-top)
            logs = (top + np.log(totals)).sum(axis=1)
        shares *= np.reciprocal(totals, out=totals)[:, :, None]
        posterior, values = softmax(-logs, 1)
        x = x.reshape(people, turns, places - 1, self.width)
        return _Simulation(x, draws, tastes, shares, posterior, values[:, 0] - np.log(count))

    def terms(self, theta: Floats, block: Chunk, information: bool) -> Terms:
        x, draws, tastes, shares, posterior, values = self.simulate(theta, block)
        people, turns, places, count = shares.shape
        stacked = x.reshape(people, turns * places, self.width).swapaxes(1, 2)
        # Each draw's gradient in the coefficients, (n, P, R).
        slopes = -stacked @ shares.reshape(people, turns * places, count)
        weighted = slopes * posterior[:, None]
        weighted[:, self.fixed + self._logs] *= tastes[:, self._logs]
        spreads = (weighted[:, self.fixed :] @ draws.swapaxes(1, 2))[:, *self.mixing.entries]
        scores = np.concatenate([weighted.sum(axis=2), spreads], axis=1).T
        if not information:
            return Terms(values, scores)

        weights = np.ones(people) if block.weights is None else block.weights
        rates, inner = self._rates(draws, tastes)
        heavy = rates * (posterior * weights[:, None])[:, None]
        means = x.swapaxes(2, 3) @ shares
        matrix = np.zeros((self.size, self.size))
        for first in range(self.width):
            # Minus the second derivatives of each draw's likelihood in this and the later coefficients, over its value.
            curvature = (stacked[:, first:] * stacked[:, first, None]) @ shares.reshape(people, turns * places, count)
            curvature -= np.einsum("ntr,ntqr->nqr", means[:, :, first], means[:, :, first:])
            curvature -= slopes[:, first, None] * slopes[:, first:]
            own, later = np.flatnonzero(self.owners == first), np.flatnonzero(self.owners >= first)
            others = curvature[:, self.owners[later] - first]
            others *= rates[:, later]
            if first - self.fixed in self._logs:
                others[:, np.searchsorted(later, own)] -= slopes[:, first, None] * inner[:, own]
            matrix[own[:, None], later] = part = (heavy[:, own] @ others.swapaxes(1, 2)).sum(axis=0)
            matrix[later[:, None], own] = part.T
        return Terms(values, scores, matrix + (scores * weights) @ scores.T)

    def _population_tastes(self, theta: Floats) -> tuple[Floats, Floats]:
        """The draws and the random coefficients. All sets share them, so that equal sets get equal probabilities."""
        draws = self.draws.of(np.zeros(1, np.uint64))
        return draws, self.tastes(theta, draws)

    def _utilities_by_draw(self, theta: Floats, tastes: Floats, sets: PaddedSets) -> tuple[Floats, Floats]:
        """The features of each parameter's coefficient (n, J, size), and the utilities (n, J, R)."""
        x = sets.x.T @ self.basis
        steady = x[..., : self.fixed] @ theta[: self.fixed] + sets.offset.T
        return x[..., self.owners], x[..., self.fixed :] @ tastes + steady[..., None]

    def probabilities(self, theta: Floats, sets: PaddedSets, jacobian: bool) -> tuple[Floats, Floats | None]:
        """Over the population."""
        draws, tastes = self._population_tastes(theta)
        x, utilities = self._utilities_by_draw(theta, tastes, sets)
        shares = softmax(utilities, 1)[0]
        if not jacobian:
            return shares.mean(axis=2).T, None
        rates = self._rates(draws, tastes)[0][0]
        return shares.mean(axis=2).T, _centred_sums(shares, x, x.swapaxes(1, 2) @ shares, rates).T / self.draws.count

    def probability_slopes(self, theta: Floats, sets: PaddedSets, tangent: PaddedSets) -> tuple[Floats, Floats]:
        """Those of the conditional logit, averaged over the draws."""
        draws, tastes = self._population_tastes(theta)
        x, utilities = self._utilities_by_draw(theta, tastes, sets)
        x_slopes, utility_slopes = self._utilities_by_draw(theta, tastes, tangent)
        shares = softmax(utilities, 1)[0]
        slopes = shares * (utility_slopes - (shares * utility_slopes).sum(axis=1, keepdims=True))
        rates = self._rates(draws, tastes)[0][0]
        means = x.swapaxes(1, 2) @ shares
        mean_slopes = x_slopes.swapaxes(1, 2) @ shares + x.swapaxes(1, 2) @ slopes
        jacobian = _centred_sums(slopes, x, means, rates) + _centred_sums(shares, x_slopes, mean_slopes, rates)
        return slopes.mean(axis=2).T, jacobian.T / self.draws.count


def _centred_sums(weights: Floats, x: Floats, means: Floats, rates: Floats) -> Floats:
    """The sum over draws of weights (n, J, R) * (x (n, J, size) - means (n, size, R)) * rates (size, R)."""
    return x * (weights @ rates.T) - weights @ (means * rates).swapaxes(1, 2)
