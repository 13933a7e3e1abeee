"""The distribution of random coefficients over units.

A unit's K random coefficients are m + L z, or plus or minus its exponential, for draws z. The parameters are the
fixed coefficients, then m, then the free entries of the lower triangle L, column by column.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polytome.arrays import Bools, Floats, Ints
from polytome.engine.integration.draws import Draws
from polytome.linalg.triangles import upper_pairs

DISTRIBUTIONS = ("normal", "lognormal", "negative_lognormal", "triangular")
# Random columns vary by about one, so past these limits a coefficient decides no outcome, or every outcome.
_LEAST_LOG_COEFFICIENT = -12
_MOST_LOG_SPREAD = 20
_MOST_SPREAD = 500
# All but one unit in a thousand lie below the mean plus so many standard deviations.
_NEARLY_EVERYONE = 3


@dataclass(frozen=True)
class Mixing:
    """Which features have random coefficients, how these are distributed, and how they are drawn."""

    features: tuple[int, ...]
    distributions: tuple[str, ...]
    scales: tuple[float, ...]
    """What each random column is multiplied by, to vary by about one."""
    correlated: bool
    draws: int
    seed: int

    @cached_property
    def signs(self) -> Floats:
        """Each log-normal coefficient's sign, and 0 for the others."""
        return np.array([{"lognormal": 1.0, "negative_lognormal": -1.0}.get(name, 0.0) for name in self.distributions])

    @cached_property
    def triangular(self) -> Bools:
        return np.array([name == "triangular" for name in self.distributions])

    @cached_property
    def entries(self) -> tuple[Ints, Ints]:
        """The rows and columns of the free entries of L. A sum of triangulars is not one, so they stay independent."""
        columns, rows = upper_pairs(len(self.features))
        free = (rows == columns) | (self.correlated & ~self.triangular[rows] & ~self.triangular[columns])
        return rows[free], columns[free]

    def factor(self, theta: Floats) -> Floats:
        """L, whose entries are the last parameters."""
        factor = np.zeros((len(self.features),) * 2)
        factor[self.entries] = theta[-len(self.entries[0]) :]
        return factor


class Rates(NamedTuple):
    """For each parameter, derivatives of the one coefficient that it moves: (n, size, R)."""

    coefficient: Floats
    linear: Floats
    """Of that coefficient's m + L z, which is the coefficient itself unless it is log-normal."""


class RandomCoefficients:
    """How the parameters and a unit's R draws make its coefficients: `fixed` common ones, then the random ones."""

    def __init__(self, mixing: Mixing, fixed: int) -> None:
        self.mixing, self.fixed = mixing, fixed
        self.width = fixed + len(mixing.features)
        """The number of coefficients."""
        self.size = self.width + len(mixing.entries[0])
        """The number of parameters."""
        self.means = slice(fixed, self.width)
        """Where m lies in theta, and the random coefficients among all."""
        self.owners = np.concatenate([np.arange(self.width), fixed + mixing.entries[0]])
        """The coefficient that each parameter moves."""
        self.diagonal = self.width + np.flatnonzero(np.equal(*mixing.entries))
        """Where the diagonal of L lies in theta."""
        self.lognormal = np.flatnonzero(mixing.signs)
        """Which of the random coefficients are exponentials."""
        self.draws = Draws(mixing.triangular, mixing.draws, mixing.seed)

    def values(self, theta: Floats, draws: Floats) -> Floats:
        """The random coefficients (..., K, R), of the scaled columns."""
        values = self.mixing.factor(theta) @ draws
        values += theta[self.means, None]
        if len(logs := self.lognormal):
            values[..., logs, :] = self.mixing.signs[logs, None] * np.exp(values[..., logs, :])
        return values

    def rates(self, draws: Floats, values: Floats) -> Rates:
        of_linear = np.ones((len(draws), self.size, draws.shape[-1]))
        of_linear[:, self.width :] = draws[:, self.mixing.entries[1]]
        of_coefficient = of_linear.copy() if len(self.lognormal) else of_linear
        for place in self.lognormal:
            of_coefficient[:, self.owners == self.fixed + place] *= values[:, place, None]
        return Rates(of_coefficient, of_linear)

    def spreads(self, theta: Floats) -> Floats:
        """The standard deviation of each m + L z."""
        return np.linalg.norm(self.mixing.factor(theta), axis=1)

    def vanishing(self, theta: Floats) -> Bools:
        """For each random coefficient, whether it is log-normal and zero for nearly everyone."""
        highest = theta[self.means] + _NEARLY_EVERYONE * self.spreads(theta)
        return (self.mixing.signs != 0) & (highest < _LEAST_LOG_COEFFICIENT)

    def exploding(self, theta: Floats) -> Bools:
        """For each random coefficient, whether its spread has grown past any that data can show."""
        return self.spreads(theta) > np.where(self.mixing.signs, _MOST_LOG_SPREAD, _MOST_SPREAD)
