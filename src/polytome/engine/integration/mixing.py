"""The distribution of random coefficients over units.

A unit's random coefficients are m + L z, or plus or minus its exponential, for standard draws z. The parameters are
the fixed coefficients, then m, then the free entries of the lower triangle L, column by column. Error components come
last among the random coefficients, and have no m.

Together the parameters fill a matrix, which turns (1, z) into each coefficient's *linear part*. A link makes the
coefficients from those. Arrays are (units, coefficients, draws).
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from polytome.arrays import Bools, Floats, Ints

DISTRIBUTIONS = ("normal", "lognormal", "negative_lognormal", "triangular")
COMPONENT_SCALE = 2.0
"""An error component's column is an indicator, which varies by about a half."""
# Random columns vary by about one, so past these limits a coefficient decides no outcome, or every outcome.
_LEAST_LOG_COEFFICIENT = -12
_MOST_LOG_SPREAD = 20
_MOST_SPREAD = 500
# All but one unit in a thousand lie below the mean plus so many standard deviations.
_NEARLY_EVERYONE = 3
# A coefficient keeps its place in the triangle unless its own spread is under this share of a later one's.
_SMALL_PIVOT = 0.5
# A triangular distribution with this half-width has a variance of one.
_HALF_WIDTH = np.sqrt(6)


class SimulationError(NamedTuple):
    """Standard deviations between seeds."""

    estimates: float
    """The greatest of any estimate, in its standard errors."""
    loglik: float


@dataclass(frozen=True)
class Mixing:
    """Which features have random coefficients, how these are distributed, and how they are drawn."""

    features: tuple[int, ...]
    distributions: tuple[str, ...]
    scales: tuple[float, ...]
    """What each random column is multiplied by, to vary by about one."""
    correlated: tuple[int, ...]
    """The features whose coefficients covary, in the order in which L is a lower triangle."""
    draws: int
    seed: int
    components: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """The alternatives that share each error component."""
    money: int | None = None
    """In willingness-to-pay space, the price's feature. The size of its coefficient multiplies all the others."""
    money_scale: float = 1.0
    anchor: tuple[float, ...] | None = None
    """The parameters at which the draws are fitted to each unit. Without them, they come from the population."""
    error: SimulationError | None = None
    points: int = 1024
    """How many tastes stand for the population in a prediction."""

    @property
    def dimensions(self) -> int:
        return len(self.features) + len(self.components)

    @cached_property
    def signs(self) -> Floats:
        """Each log-normal coefficient's sign, and 0 for the others."""
        signs = [{"lognormal": 1.0, "negative_lognormal": -1.0}.get(name, 0.0) for name in self.distributions]
        return np.append(signs, np.zeros(len(self.components)))

    @cached_property
    def triangular(self) -> Bools:
        return np.array([name == "triangular" for name in self.distributions] + [False] * len(self.components))

    @cached_property
    def units(self) -> Floats:
        """What turns each random coefficient into the one that is reported."""
        units = np.append(self.scales, np.full(len(self.components), COMPONENT_SCALE)) / self.money_scale
        if self.money in self.features:
            units[self.features.index(self.money)] = self.money_scale
        return units

    @cached_property
    def covarying(self) -> list[int]:
        """The places of `correlated`, in its order. A sum of triangulars is not one, so they stay independent."""
        return [place for place in map(self.features.index, self.correlated) if not self.triangular[place]]

    @cached_property
    def entries(self) -> tuple[Ints, Ints]:
        """The rows and columns of the free entries of L."""
        free = np.eye(self.dimensions, dtype=bool)
        free[np.ix_(self.covarying, self.covarying)] = np.tri(len(self.covarying), dtype=bool)
        columns, rows = np.nonzero(free.T)
        return rows, columns

    def pivoted(self, theta: Floats) -> tuple["Mixing", Floats]:
        """The same distribution, with the coefficients that add little variance of their own last in the triangle.

        Below a small diagonal entry, a column of L can turn into the later ones with next to no change in L L'. A climb
        would crawl along that ridge.
        """
        factor, left, order = self.factor(theta), list(self.covarying), []
        residuals = factor.copy()
        while left:
            sizes = np.linalg.norm(residuals[left], axis=1)
            order.append(left.pop(int(np.argmax(sizes >= _SMALL_PIVOT * sizes.max()))))
            residuals -= residuals @ np.linalg.pinv(residuals[order[-1:]]) @ residuals[order[-1:]]
        triangle = np.linalg.qr(factor[order].T).R.T
        factor[np.ix_(order, order)] = triangle * np.where(triangle.diagonal() < 0, -1.0, 1.0)
        mixing = replace(self, correlated=tuple(self.features[place] for place in order))
        return mixing, np.append(theta[: -len(self.entries[0])], factor[mixing.entries])

    def factor(self, theta: Floats) -> Floats:
        """L, whose entries are the last parameters."""
        factor = np.zeros((self.dimensions,) * 2)
        factor[self.entries] = theta[-len(self.entries[0]) :]
        return factor

    def terms(self, normal: Floats) -> Floats:
        """(1, z), from standard normal draws (..., dimensions, R). They become triangular where they have to be."""
        terms = np.ones((*normal.shape[:-2], 1 + self.dimensions, normal.shape[-1]))
        terms[..., 1:, :] = normal
        for place in np.flatnonzero(self.triangular):
            own = normal[..., place, :]
            terms[..., 1 + place, :] = _HALF_WIDTH * np.sign(own) * (1 - np.sqrt(2 * ndtr(-np.abs(own))))
        return terms


class RandomCoefficients:
    """How the parameters and a unit's draws make its coefficients: `fixed` common ones, then the random ones."""

    def __init__(self, mixing: Mixing, fixed: int) -> None:
        """A price that does not vary is the last of the fixed coefficients."""
        self.mixing, self.fixed = mixing, fixed
        rows, columns = mixing.entries
        self.width = fixed + mixing.dimensions
        """The number of coefficients."""
        self.means = slice(fixed, fixed + len(mixing.features))
        """Where m lies in theta."""
        self.size = self.means.stop + len(rows)
        """The number of parameters."""
        self.owners = np.concatenate([np.arange(self.means.stop), fixed + rows])
        """The coefficient that each parameter moves."""
        self.columns = np.concatenate([np.zeros(self.means.stop, np.intp), 1 + columns])
        """The entry of (1, z) that each parameter multiplies."""
        self.diagonal = self.means.stop + np.flatnonzero(rows == columns)
        """Where the diagonal of L lies in theta."""
        self.signs = np.append(np.zeros(fixed), mixing.signs)
        self.money: int | None = None
        """The price's place among the coefficients."""
        if mixing.money is not None:
            self.money = fixed + mixing.features.index(mixing.money) if mixing.money in mixing.features else fixed - 1
            self.signs[self.money] = -1.0
        self.exponentials = np.flatnonzero(self.signs)

    def matrix(self, theta: Floats) -> Floats:
        """(coefficients, 1 + dimensions)"""
        matrix = np.zeros((self.width, 1 + self.mixing.dimensions))
        matrix[self.owners, self.columns] = theta
        return matrix

    def link(self, linear: Floats) -> Floats:
        """The coefficients of the scaled columns, in place of their linear parts."""
        logs = self.exponentials
        linear[..., logs, :] = self.signs[logs, None] * np.exp(linear[..., logs, :])
        if self.money is not None:
            price = linear[..., self.money, :].copy()
            linear *= -price[..., None, :]
            linear[..., self.money, :] = price
        return linear

    def own_slopes(self, coefficients: Floats) -> Floats:
        """The derivative of each coefficient in its own linear part."""
        slopes = np.ones(coefficients.shape)
        if self.money is not None:
            slopes *= -coefficients[..., [self.money], :]
        slopes[..., self.exponentials, :] = coefficients[..., self.exponentials, :]
        return slopes

    def chained(self, gradients: Floats, coefficients: Floats) -> Floats:
        """Derivatives in the coefficients, as derivatives in their linear parts."""
        if not len(self.exponentials):
            return gradients
        chained = gradients * self.own_slopes(coefficients)
        if self.money is not None:
            chained[..., self.money, :] = (gradients * coefficients).sum(axis=-2)
        return chained

    def reported(self, coefficients: Floats) -> Floats:
        """The random ones in the user's units. In willingness-to-pay space, those are the price's."""
        if self.money is not None:
            divisors = np.where(np.arange(self.width)[:, None] == self.money, 1.0, -coefficients[..., [self.money], :])
            coefficients = coefficients / divisors
        return np.asarray(coefficients[..., self.fixed :, :] * self.mixing.units[:, None])

    def column_signs(self, theta: Floats) -> Floats:
        """What to multiply theta by to leave no negative entry on the diagonal of L. The distribution is the same."""
        return np.append(1.0, np.where(theta[self.diagonal] < 0, -1.0, 1.0))[self.columns]

    def spreads(self, theta: Floats) -> Floats:
        """The standard deviation of each m + L z."""
        return np.linalg.norm(self.mixing.factor(theta), axis=1)

    def vanishing(self, theta: Floats) -> Bools:
        """For every coefficient, whether it is an exponential, and zero for nearly everyone."""
        matrix = self.matrix(theta)
        highest = matrix[:, 0] + _NEARLY_EVERYONE * np.linalg.norm(matrix[:, 1:], axis=1)
        return (self.signs != 0) & (highest < _LEAST_LOG_COEFFICIENT)

    def exploding(self, theta: Floats) -> Bools:
        """For each random coefficient, whether its spread has grown past any that data can show."""
        return self.spreads(theta) > np.where(self.mixing.signs, _MOST_LOG_SPREAD, _MOST_SPREAD)
