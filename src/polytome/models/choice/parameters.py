"""The rows of a choice model's table that are not plain coefficients: dissimilarities, and random tastes."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.engine.integration.mixing import Mixing
from polytome.families.roles import Role

DISSIMILARITY = Role(
    "dissimilarity",
    meaning="The dissimilarity of this nest is {figures}: the further below 1, the more alike its alternatives.",
    lower=0.0,
    linear=False,
)
SPREAD = Role(
    "standard deviation",
    meaning="The spread of this coefficient between people is {figures}.",
    lower=0.0,
    linear=False,
)
CORRELATION = Role(
    "correlation",
    meaning="The correlation of these two coefficients between people is {figures}.",
    lower=-1.0,
    upper=1.0,
    linear=False,
    interval_inside=True,
)
LOG_MEAN = Role(
    "mean logarithm",
    meaning="This coefficient is log-normal: the logarithm of its size averages {figures} over people.",
    per_unit=False,
    linear=False,
)
LOG_SCALE = replace(LOG_MEAN, meaning="The logarithm of the utility that a unit of the price costs is {figures}.")


def _random_mean(distribution: str) -> Role:
    caveat = (
        f"It locates a {distribution} distribution of the coefficient over people, and is not any one person's "
        "coefficient. See marginal_effects()."
    )
    return Role("mean of a random coefficient", caveat=caveat)


class DerivedParameter(NamedTuple):
    """A reported parameter that is not a coefficient, with its gradient in theta."""

    name: str
    role: Role
    gradient: Floats
    value: float


def dissimilarity_rows(names: list[str], coefficients: int, theta: Floats) -> list[DerivedParameter]:
    """Their logarithms follow the coefficients in theta."""
    rows = []
    for place, name in enumerate(names, coefficients):
        value = float(np.exp(theta[place]))
        rows.append(DerivedParameter(name, DISSIMILARITY, value * np.eye(1, len(theta), place)[0], value))
    return rows


def mean_rows(mixing: Mixing, coefficients: int) -> dict[int, tuple[int, float, Role]]:
    """By feature, for each coefficient that is random or a logarithm: its place in theta, its unit and its role."""
    first = coefficients - len(mixing.features)
    rows = {} if mixing.money is None else {mixing.money: (first - 1, mixing.money_scale, LOG_SCALE)}
    for index, feature in enumerate(mixing.features):
        role = LOG_MEAN if mixing.signs[index] else _random_mean(mixing.distributions[index])
        rows[feature] = first + index, mixing.units[index], role
    return rows


def spread_rows(mixing: Mixing, names: list[str], theta: Floats) -> list[DerivedParameter]:
    """Standard deviations and correlations, from the factor L of the covariance."""
    factor, (rows, columns) = mixing.factor(theta), mixing.entries
    lengths = np.linalg.norm(factor, axis=1)
    # Each row of L as a unit vector. A coefficient that does not vary points along its own axis.
    directions = np.divide(factor, lengths[:, None], out=np.eye(len(names)), where=lengths[:, None] > 0)

    def gradient(row: int, slopes: Floats) -> Floats:
        return np.append(np.zeros(len(theta) - len(rows)), (rows == row) * slopes[columns])

    scales = np.where(mixing.signs == 0, mixing.units, 1.0)
    found = [
        DerivedParameter(f"sd[{name}]", SPREAD, scales[a] * gradient(a, directions[a]), scales[a] * lengths[a])
        for a, name in enumerate(names)
    ]
    for first, second in combinations(sorted(mixing.covarying), 2):
        a, b = sorted((first, second), key=mixing.covarying.index)
        value = directions[a] @ directions[b]
        if lengths[a] and lengths[b] and abs(value) == 1 and factor[b, b] == 0:
            # At its bound the gradient vanishes. This one ties the row to the entry of L that is held at zero.
            slope = gradient(b, np.eye(len(names))[b])
        elif lengths[a] and lengths[b]:
            slope = gradient(a, (directions[b] - value * directions[a]) / lengths[a])
            slope += gradient(b, (directions[a] - value * directions[b]) / lengths[b])
        else:
            # There is no correlation. The gradient only ties the row to the spread that is held at zero.
            value = np.nan
            slope = gradient(a, directions[a]) + gradient(b, directions[b])
        found.append(DerivedParameter(f"cor[{names[first]},{names[second]}]", CORRELATION, slope, value))
    return found
