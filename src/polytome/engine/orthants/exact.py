"""The derivatives of an orthant probability, which are orthant probabilities of fewer dimensions.

A derivative in a covariance is the second derivative in its two limits, halved for a variance (Plackett 1954). So all
that is needed are derivatives in the limits, up to the fourth.
"""

from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.engine.orthants.base import Orthants, log_density
from polytome.engine.orthants.quadrature import log_orthant
from polytome.families.records import NOT_COMPUTED

Variables = tuple[int, ...]
"""In order, and as often as the probability is differentiated in each one's limit."""


def exact_orthants(limits: Floats, covariances: Floats, derivatives: int) -> Orthants:
    """With none, one or two `derivatives`."""
    logs = log_orthant(limits, covariances)
    if not derivatives:
        return Orthants(logs, NOT_COMPUTED, NOT_COMPUTED)
    relative, dimensions = _RelativeDerivatives(limits, covariances, logs), limits.shape[1]
    pairs = [(column, row) for row in range(dimensions) for column in range(row + 1)]
    inputs = [*((place,) for place in range(dimensions)), *pairs]
    halves = np.array([0.5 if len(set(each)) < len(each) else 1.0 for each in inputs])
    gradients = np.array([relative.of(each) for each in inputs]).T * halves
    if derivatives == 1:
        return Orthants(logs, gradients, NOT_COMPUTED)
    second = np.array([[relative.of(one + other) for one in inputs] for other in inputs]).T * np.outer(halves, halves)
    return Orthants(logs, gradients, second - gradients[..., None] * gradients[:, None])


class _Given(NamedTuple):
    """The problem when some variables are at their limits. Their own entries are zero."""

    log_density: Floats
    limits: Floats
    covariances: Floats

    def also(self, place: int) -> "_Given":
        variance, limit = self.covariances[:, place, place], self.limits[:, place]
        slopes = self.covariances[:, place] / variance[:, None]
        return _Given(
            self.log_density + log_density(limit / np.sqrt(variance)) - np.log(variance) / 2,
            self.limits - slopes * limit[:, None],
            self.covariances - slopes[..., None] * self.covariances[:, None, place],
        )


class _RelativeDerivatives:
    """Derivatives in the limits, over the probability. Each is worked out once."""

    def __init__(self, limits: Floats, covariances: Floats, logs: Floats) -> None:
        self.limits, self.covariances, self.logs = limits, covariances, logs
        self.known: dict[Variables, Floats] = {}
        self.inverses: dict[Variables, Floats] = {}

    def of(self, variables: Variables) -> Floats:
        variables = tuple(sorted(variables))
        if variables not in self.known:
            repeated = [place for place in variables if variables.count(place) > 1]
            self.known[variables] = self._repeated(variables, repeated[0]) if repeated else self._distinct(variables)
        return self.known[variables]

    def _others(self, variables: Variables) -> list[int]:
        return [place for place in range(self.limits.shape[1]) if place not in variables]

    def _distinct(self, variables: Variables) -> Floats:
        """The density of these variables at their limits, times the others' probability given that."""
        given, others = _Given(-self.logs, self.limits, self.covariances), self._others(variables)
        for place in variables:
            given = given.also(place)
        logs = log_orthant(given.limits[:, others], given.covariances[:, others][:, :, others], -given.log_density)
        return np.exp(given.log_density + logs)

    def _repeated(self, variables: Variables, again: int) -> Floats:
        """From covariance @ gradient = -z * density, which holds for the normal density in each of these variables."""
        fewer, distinct = _without(variables, again), tuple(dict.fromkeys(variables))
        if distinct not in self.inverses:
            self.inverses[distinct] = np.linalg.inv(self.covariances[:, distinct][:, :, distinct])
        total = np.zeros(len(self.logs))
        for place, weight in zip(distinct, self.inverses[distinct][:, distinct.index(again)].T, strict=True):
            term = self.limits[:, place] * self.of(fewer)
            if (count := fewer.count(place)) > 1:
                term += (count - 1) * self.of(_without(fewer, place))
            for other in self._others(variables):
                term += self.covariances[:, place, other] * self.of((*fewer, other))
            total -= weight * term
        return total


def _without(variables: Variables, place: int) -> Variables:
    """With that variable once less."""
    index = variables.index(place)
    return variables[:index] + variables[index + 1 :]
