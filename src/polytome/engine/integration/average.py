"""A unit's likelihood as the mean of its likelihoods at R draws of the coefficients, with exact derivatives.

With posterior weights w = L_r / sum L_r, the score of the log of that mean is s = sum w L_r' / L_r, and its
information is s s' - sum w L_r'' / L_r (Train 2009, chapter 10). A model gives each draw's log-likelihood and its
derivatives in the coefficients, and the chain rule to the parameters is applied here.

Units are the first axis and draws the last, so that the work is batched matrix products.
"""

from collections.abc import Callable

import numpy as np

from polytome.arrays import Floats
from polytome.engine.integration.mixing import RandomCoefficients


class DrawAverage:
    """The simulated likelihood of a block of n units."""

    def __init__(self, random: RandomCoefficients, draws: Floats, coefficients: Floats, logliks: Floats) -> None:
        """`coefficients` (n, K, R) are the random ones at `draws`, and `logliks` (n, R) the log-likelihoods there."""
        self.random, self.draws, self.coefficients = random, draws, coefficients
        top = logliks.max(axis=1, keepdims=True)
        self.posterior = np.exp(logliks - top)
        """(n, R): each draw's weight, given the unit's outcomes."""
        total = self.posterior.sum(axis=1, keepdims=True)
        self.posterior /= total
        self.values = (top + np.log(total))[:, 0] - np.log(logliks.shape[1])
        """(n,): each unit's log-likelihood."""

    def scores(self, gradients: Floats) -> Floats:
        """(size, n), from the gradient of each draw's log-likelihood in all P coefficients, (n, P, R)."""
        random = self.random
        weighted = gradients * self.posterior[:, None]
        weighted[:, random.fixed + random.lognormal] *= self.coefficients[:, random.lognormal]
        of_factor = (weighted[:, random.means] @ self.draws.swapaxes(1, 2))[:, *random.mixing.entries]
        return np.concatenate([weighted.sum(axis=2), of_factor], axis=1).T

    def information(
        self, gradients: Floats, information_row: Callable[[int], Floats], scores: Floats, weights: Floats
    ) -> Floats:
        """Minus the Hessian in the parameters, summed over the units with their weights.

        `information_row(p)` gives minus the second derivatives of each draw's log-likelihood in coefficient p and each
        one from p on, as a new array (n, P - p, R). All rows at once would take P / 2 times the memory.
        """
        random, owners = self.random, self.random.owners
        rates = random.rates(self.draws, self.coefficients)
        weighted_rates = rates.coefficient * (self.posterior * weights[:, None])[:, None]
        matrix = np.zeros((random.size, random.size))
        for first in range(random.width):
            # -L'' / L is the information less the product of the gradients.
            curvature = information_row(first)
            curvature -= gradients[:, first, None] * gradients[:, first:]
            own, later = np.flatnonzero(owners == first), np.flatnonzero(owners >= first)
            by_parameter = curvature[:, owners[later] - first]
            by_parameter *= rates.coefficient[:, later]
            if first - random.fixed in random.lognormal:
                # An exponential has a second derivative of its own.
                by_parameter[:, np.searchsorted(later, own)] -= gradients[:, first, None] * rates.linear[:, own]
            part = (weighted_rates[:, own] @ by_parameter.swapaxes(1, 2)).sum(axis=0)
            matrix[own[:, None], later] = part
            matrix[later[:, None], own] = part.T
        return matrix + (scores * weights) @ scores.T

    def posterior_moments(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each unit's random coefficients, given its outcomes: (n, K)."""
        weights = self.posterior[..., None]
        means = self.coefficients @ weights
        variances = (self.coefficients - means) ** 2 @ weights
        return means[..., 0], np.sqrt(variances[..., 0])
