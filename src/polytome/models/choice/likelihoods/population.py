"""A mixed logit's utilities over the whole population, and the means that predictions and their errors need."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polytome.arrays import Floats
from polytome.engine.integration.mixing import RandomCoefficients
from polytome.models.choice.likelihoods.base import require_dislike_of_price, softmax


@dataclass(frozen=True)
class Population:
    """Some sets at R equally weighted tastes. A *rate* is a utility's derivative in theta."""

    random: RandomCoefficients
    terms: Floats
    """(1 + dimensions, R)"""
    x: Floats
    """(n, J, P)"""
    coefficients: Floats
    """(P, R)"""
    utilities: Floats
    """(n, J, R)"""

    @cached_property
    def _slopes(self) -> Floats:
        """(size, R): the derivative in each parameter of the coefficient that it belongs to."""
        return np.asarray(
            self.random.own_slopes(self.coefficients)[self.random.owners] * self.terms[self.random.columns]
        )

    def mean_rates(self, weights: Floats) -> Floats:
        """(size, J, n): the mean of each place's weights (n, J, R) times its own rates."""
        random = self.random
        sums = self.x[..., random.owners] * (weights @ self._slopes.T)
        if random.money is not None:
            own = random.owners == random.money
            sums[..., own] = (weights * (self.x @ self.coefficients)) @ self.terms[random.columns[own]].T
        return np.asarray(sums.T / weights.shape[2])

    def paired_rates(self, weights: Floats, shares: Floats) -> Floats:
        """(size, J, n): the mean of each place's weights times the sum of all places' shares times their rates."""
        random = self.random
        sums = self.x[..., random.owners].swapaxes(1, 2) @ shares
        sums *= self._slopes
        if random.money is not None:
            own = random.owners == random.money
            utility = (shares * (self.x @ self.coefficients)).sum(axis=1, keepdims=True)
            sums[:, own] = utility * self.terms[random.columns[own]]
        return np.asarray((weights @ sums.swapaxes(1, 2)).T / weights.shape[2])

    def logsums(self, price: "Population | None" = None) -> Floats:
        """Their mean and its derivatives (1 + size, n). `price` has one place: the derivative of utility in a price."""
        shares, logsums = softmax(self.utilities, 1)
        if price is None:
            return np.vstack([logsums.mean(axis=2).T, self.mean_rates(shares).sum(axis=1)])
        worth = -price.utilities
        require_dislike_of_price(worth)
        rates = self.mean_rates(shares / worth).sum(axis=1) + price.mean_rates(logsums / worth**2)[:, 0]
        return np.vstack([(logsums / worth).mean(axis=2).T, rates])
