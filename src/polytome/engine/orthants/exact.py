"""The derivatives of an orthant probability, which are orthant probabilities of fewer dimensions.

A derivative in a covariance is the second derivative in its two limits, halved for a variance (Plackett 1954). So all
that is needed are derivatives in the limits, up to the fourth.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.engine.orthants.base import Orthants
from polytome.engine.orthants.quadrature import log_orthant
from polytome.families.records import NOT_COMPUTED

Variables = tuple[int, ...]
"""In order, and as often as the probability is differentiated in each one's limit."""


def exact_orthants(limits: Floats, covariances: Floats, derivatives: int) -> Orthants:
    """With none, one or two `derivatives`."""
    logs = log_orthant(limits, covariances)
    if not derivatives:
        return Orthants(logs, NOT_COMPUTED, NOT_COMPUTED)
    relative, inputs = _RelativeDerivatives(limits, covariances, logs), _inputs(limits.shape[1])
    gradients = np.array([relative.of(each) for each in inputs.first]) * inputs.halves[:, None]
    if derivatives == 1:
        return Orthants(logs, gradients.T, NOT_COMPUTED)
    second = np.array([relative.of(each) for each in inputs.second])[inputs.pairs]
    second *= np.outer(inputs.halves, inputs.halves)[..., None]
    second -= gradients[:, None] * gradients
    return Orthants(logs, gradients.T, np.ascontiguousarray(second.T))


class _Inputs(NamedTuple):
    """The limits and then the covariances, as derivatives in the limits."""

    first: list[Variables]
    halves: Floats
    second: list[Variables]
    pairs: Ints
    """For each pair of inputs, its place in `second`."""


@cache
def _inputs(dimensions: int) -> _Inputs:
    entries = [(column, row) for row in range(dimensions) for column in range(row + 1)]
    first = [*((place,) for place in range(dimensions)), *entries]
    halves = np.array([0.5 if len(set(each)) < len(each) else 1.0 for each in first])
    joined = [[tuple(sorted(one + other)) for one in first] for other in first]
    second = sorted({each for row in joined for each in row})
    return _Inputs(first, halves, second, np.array([[second.index(each) for each in row] for row in joined]))


class _Given(NamedTuple):
    """The problem when some variables are at their limits, by the sweep operator (Goodnight 1979)."""

    log_density: Floats
    swept: Floats
    """(d, d + 1, n): the covariance, and then the limits.

    The other variables' rows hold their problem. A given one's holds minus the inverse covariance among those given,
    and that inverse times their covariances with the others and times their limits.
    """

    def also(self, place: int) -> "_Given":
        row = self.swept[place]
        variance = row[place]
        slopes = row / variance
        swept = self.swept - row[:-1, None] * slopes
        swept[place], swept[:, place] = slopes, slopes[:-1]
        swept[place, place] = -1 / variance
        return _Given(self.log_density - (row[-1] * slopes[-1] + np.log(2 * np.pi * variance)) / 2, swept)


class _RelativeDerivatives:
    """Derivatives in the limits, over the probability. Each is worked out once."""

    def __init__(self, limits: Floats, covariances: Floats, logs: Floats) -> None:
        self.dimensions = limits.shape[1]
        whole = np.concatenate([covariances, limits[..., None]], axis=2)
        self.givens: dict[Variables, _Given] = {(): _Given(-logs, np.ascontiguousarray(whole.transpose(1, 2, 0)))}
        self.known: dict[Variables, Floats] = {}

    def of(self, variables: Variables) -> Floats:
        if variables not in self.known:
            distinct = len(set(variables)) == len(variables)
            self.known[variables] = self._distinct(variables) if distinct else self._repeated(variables)
        return self.known[variables]

    def _given(self, variables: Variables) -> _Given:
        if variables not in self.givens:
            self.givens[variables] = self._given(variables[:-1]).also(variables[-1])
        return self.givens[variables]

    def _distinct(self, variables: Variables) -> Floats:
        """The density of these variables at their limits, times the others' probability given that."""
        log_density, swept = self._given(variables)
        if not (others := [place for place in range(self.dimensions) if place not in variables]):
            return np.exp(log_density)
        rows = swept[others]
        return np.exp(log_density + log_orthant(rows[:, -1].T, rows[:, others].T, -log_density))

    def _repeated(self, variables: Variables) -> Floats:
        """From covariance @ gradient = -z * density, which holds for the normal density in each of these variables."""
        again = next(place for place in variables if variables.count(place) > 1)
        fewer = _without(variables, again)
        weights = self._given(tuple(dict.fromkeys(variables))).swept[again]
        total = -weights[-1] * self.of(fewer)
        for place in range(self.dimensions):
            if not (count := fewer.count(place)):
                total -= weights[place] * self.of(tuple(sorted((*fewer, place))))
            elif count > 1:
                total += (count - 1) * weights[place] * self.of(_without(fewer, place))
        return total


def _without(variables: Variables, place: int) -> Variables:
    """With that variable once less."""
    index = variables.index(place)
    return variables[:index] + variables[index + 1 :]
