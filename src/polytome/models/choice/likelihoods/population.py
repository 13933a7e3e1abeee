"""A mixed logit's utilities over the whole population, and the means that predictions and their errors need."""

from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.engine.integration.mixing import RandomCoefficients
from polytome.models.choice.likelihoods.base import require_dislike_of_price, softmax


class Population(NamedTuple):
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

    def mean_rates(self, weights: Floats) -> Floats:
        """(size, J, n): the mean of each place's weights (n, J, R) times its own rates."""
        random = self.random
        slopes = random.own_slopes(self.coefficients)[random.owners] * self.terms[random.columns]
        sums = self.x[..., random.owners] * (weights @ slopes.T)
        if random.money is not None:
            own = random.owners == random.money
            sums[..., own] = (weights * (self.x @ self.coefficients)) @ self.terms[random.columns[own]].T
        return np.asarray(sums.T / weights.shape[2])

    def paired_rates(self, weights: Floats, shares: Floats) -> Floats:
        """(size, J, n): the mean of each place's weights times the sum of all places' shares times their rates."""
        random = self.random
        sums = random.chained(self.x.swapaxes(1, 2) @ shares, self.coefficients)[:, random.owners]
        sums *= self.terms[random.columns]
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
