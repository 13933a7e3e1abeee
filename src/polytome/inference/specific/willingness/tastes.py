"""Ratios of coefficients that vary between people: their means, which are exact, and their quantiles."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from polytome.arrays import Floats
from polytome.engine.integration.mixing import Mixing
from polytome.errors import OptionError
from polytome.models.choice.model import ChoiceModel

# With two to this power people on a Sobol' grid, a quantile is right to about 1e-4 of the ratio's spread.
_GRID_POWER = 18
# A quantile is the mean of the people within this share of its smaller tail, whose gradients then give its own.
_WINDOW = 0.01


class Tastes:
    """A mixed logit's coefficients, each m + L z or a signed exponential of that. Gradients follow their values."""

    def __init__(self, model: ChoiceModel, mixing: Mixing, theta: Floats) -> None:
        features, parameters = list(model.labels), model.coded_parameters
        self.mixing, count = mixing, len(features)
        loadings = parameters.rows(slice(count))
        shift = np.broadcast_to(parameters.shift, len(parameters.names))[:count]
        self.centres = np.column_stack([loadings @ theta + shift, loadings])
        """m: (coefficients, 1 + size)"""
        self.factor = np.zeros((count, mixing.dimensions, 1 + len(theta)))
        """L, in the units of m."""
        self.signs = np.zeros(count)
        rows, columns = mixing.entries
        for entry, (place, column) in enumerate(zip(rows, columns, strict=True), len(theta) - len(rows)):
            if place < len(mixing.features):
                row = features.index(mixing.features[place])
                self.signs[row] = mixing.signs[place]
                unit = 1.0 if self.signs[row] else mixing.units[place]
                self.factor[row, column, [0, 1 + entry]] = unit * theta[entry], unit
        if mixing.money is not None:
            # In willingness-to-pay space the price's coefficient is a scale that all share, and it cancels.
            row = features.index(mixing.money)
            self.centres[row], self.factor[row], self.signs[row] = -np.eye(1, 1 + len(theta)), 0.0, 0.0

    def mean_parts(self, gain: Floats, cost: Floats) -> tuple[Floats, Floats]:
        """A numerator and a denominator whose ratio is the mean over people of gain . b / cost . b."""
        money = self._varying_price(cost)
        parts = self.centres.copy()
        for row in np.flatnonzero((gain != 0) | (cost != 0)).tolist():
            if money is not None and row != money:
                parts[row] -= self._covariance(row, money)
            if self.signs[row]:
                # A log-normal's mean is exp(m + v/2). The price divides, so it takes the harmonic mean, exp(m - v/2).
                parts[row] += self._covariance(row, row) * (-0.5 if row == money else 0.5)
                parts[row] = self.signs[row] * np.exp(parts[row, 0]) * np.append(1, parts[row, 1:])
        return gain @ parts, cost @ parts

    def _varying_price(self, cost: Floats) -> int | None:
        """The price's coefficient, if it varies between people."""
        rows = np.flatnonzero(cost)
        if not self.factor[rows, :, 0].any():
            return None
        if len(rows) > 1 or not self.signs[rows[0]]:
            raise OptionError(
                "The price's coefficient may be near zero for some people, so their willingness to pay has no mean. "
                "Give `quantiles`, or make it one term that is fixed or 'negative_lognormal'."
            )
        return int(rows[0])

    def _covariance(self, a: int, b: int) -> Floats:
        first, second = self.factor[a], self.factor[b]
        return np.append(first[:, 0] @ second[:, 0], first[:, 0] @ second[:, 1:] + second[:, 0] @ first[:, 1:])

    def quantiles(self, gain: Floats, cost: Floats, shares: Sequence[float]) -> Floats:
        """(shares, 1 + size). A quantile's gradient is the mean of the ratio's among the people who are at it."""
        rows = np.flatnonzero((gain != 0) | (cost != 0))
        centres, factor, signs = self.centres[rows], self.factor[rows], self.signs[rows, None]
        used = np.flatnonzero(factor[..., 0].any(axis=0))
        normal = np.zeros((self.mixing.dimensions, 2**_GRID_POWER if len(used) else 1))
        if len(used):
            normal[used] = _normal_grid(len(used))
        draws = self.mixing.terms(normal)[1:]
        linear = centres[:, :1] + factor[..., 0] @ draws
        coefficients = np.where(signs == 0, linear, signs * np.exp(linear * np.abs(signs)))
        worth = cost[rows] @ coefficients
        ratios = gain[rows] @ coefficients / worth
        order, found = np.argsort(ratios), []
        for share in shares:
            people, weights = _window(share, len(order))
            at = order[people]
            rates = (gain[rows, None] - cost[rows, None] * ratios[at]) * weights / worth[at]
            rates *= np.where(signs == 0, 1.0, coefficients[:, at])
            gradient = rates.sum(axis=1) @ centres[:, 1:] + np.tensordot(rates @ draws[:, at].T, factor[..., 1:], 2)
            found.append(np.append(ratios[at] @ weights, gradient))
        return np.array(found)


def _window(share: float, count: int) -> tuple[slice, Floats]:
    """The ranks around a quantile, and their weights, which fall linearly from it."""
    middle = float(np.clip(share * count - 0.5, 0, count - 1))
    reach = max(np.floor(_WINDOW * min(share, 1 - share) * count), 1.0)
    first, last = max(int(middle - reach), 0), min(int(middle + reach) + 1, count)
    weights = np.maximum(reach - np.abs(np.arange(first, last) - middle), 0.0)
    return slice(first, last), weights / weights.sum()


@lru_cache(maxsize=2)
def _normal_grid(dimensions: int) -> Floats:
    from scipy.stats import qmc

    return ndtri(qmc.Sobol(dimensions, scramble=False).random_base2(_GRID_POWER).T + 0.5 ** (_GRID_POWER + 1))
