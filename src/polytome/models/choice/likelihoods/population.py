"""A mixed logit's utilities over the whole population, and the means that predictions and their errors need."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.engine.integration.mixing import RandomCoefficients
from polytome.models.choice.likelihoods.base import require_dislike_of_price, softmax


class Tastes(NamedTuple):
    """The points that stand for the population."""

    terms: Floats
    """(1 + dimensions, R): (1, z)."""
    weights: Floats
    """(R,), which add up to one."""


@dataclass(frozen=True)
class Population:
    """Some sets at R tastes. A *rate* is a utility's derivative in theta."""

    random: RandomCoefficients
    tastes: Tastes
    x: Floats
    """(n, J, P)"""
    coefficients: Floats
    """(P, R)"""
    utilities: Floats
    """(n, J, R)"""

    @cached_property
    def _weighted_terms(self) -> Floats:
        """(size, R): what each parameter multiplies, times the tastes' weights."""
        return np.asarray((self.tastes.terms * self.tastes.weights)[self.random.columns])

    @cached_property
    def _slopes(self) -> Floats:
        """(size, R): the weighted derivative in each parameter of the coefficient that it belongs to."""
        return np.asarray(self.random.own_slopes(self.coefficients)[self.random.owners] * self._weighted_terms)

    def mean(self, values: Floats) -> Floats:
        """(J, n), from (n, J, R)."""
        return np.asarray(values @ self.tastes.weights).T

    def mean_rates(self, weights: Floats) -> Floats:
        """(size, J, n): the mean of each place's weights (n, J, R) times its own rates."""
        random = self.random
        sums = self.x[..., random.owners] * (weights @ self._slopes.T)
        if random.money is not None:
            own = random.owners == random.money
            sums[..., own] = (weights * (self.x @ self.coefficients)) @ self._weighted_terms[own].T
        return np.asarray(sums.T)

    def paired_rates(self, weights: Floats, shares: Floats) -> Floats:
        """(size, J, n): the mean of each place's weights times the sum of all places' shares times their rates."""
        random = self.random
        sums = self.x[..., random.owners].swapaxes(1, 2) @ shares
        sums *= self._slopes
        if random.money is not None:
            own = random.owners == random.money
            utility = (shares * (self.x @ self.coefficients)).sum(axis=1, keepdims=True)
            sums[:, own] = utility * self._weighted_terms[own]
        return np.asarray((weights @ sums.swapaxes(1, 2)).T)

    def logsums(self, price: "Population | None" = None) -> Floats:
        """Their mean and its derivatives (1 + size, n). `price` has one place: the derivative of utility in a price."""
        shares, logsums = softmax(self.utilities, 1)
        if price is None:
            return np.vstack([self.mean(logsums), self.mean_rates(shares).sum(axis=1)])
        worth = -price.utilities
        require_dislike_of_price(worth)
        rates = self.mean_rates(shares / worth).sum(axis=1) + price.mean_rates(logsums / worth**2)[:, 0]
        return np.vstack([self.mean(logsums / worth), rates])
