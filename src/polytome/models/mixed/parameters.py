"""The standard deviations and correlations of random effects, as rows of the coefficient table.

They are curved functions of theta, so each row is its tangent at the estimates, which is the delta method.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.families.roles import Role
from polytome.linalg.forms import stacked
from polytome.models.mixed.factors import Factor
from polytome.models.parameters import Parameters

_HEADING = "Random effects"
SPREAD = Role(
    "group_sd",
    _HEADING,
    "This effect varies between groups with a standard deviation of {figures}, on the scale of the coefficients.",
    lower=0.0,
    meaning_at_bound="The groups differ in this effect no more than chance would make them.",
    linear=False,
    interval_inside=True,
)
CORRELATION = Role(
    "group_correlation",
    _HEADING,
    "Between groups, these two effects have a correlation of {figures}.",
    lower=-1.0,
    upper=1.0,
    meaning_at_bound="The data cannot tell these two effects apart: their correlation is at its bound.",
    linear=False,
    interval_inside=True,
)
# A correlation this near to one is one, but for rounding.
_PERFECT = 1 - 1e-12


class Tangent(NamedTuple):
    """A function of theta, at the estimates."""

    value: float
    gradient: Floats


class Effect(NamedTuple):
    """One random effect as the user knows it."""

    equation: str | None
    term: str


class Reported(NamedTuple):
    """How a factor's effects are reported."""

    factor: Factor
    place: slice
    """Where its parameters lie in theta."""
    effects: Sequence[Effect]
    to_user: Floats
    """(q, q): from the internal effects to these."""
    unit: Tangent
    """What they are then multiplied by."""

    def root(self, theta: Floats) -> Floats:
        """The matrix (q, q) that takes standard normal variables to the effects."""
        return self.unit.value * self.to_user @ self.factor.cholesky(theta[self.place])

    def covariance(self, theta: Floats) -> tuple[Floats, Floats]:
        """That of the effects (q, q), and its derivatives in theta (q, q, size)."""
        rows, columns = self.factor.entries
        root = self.to_user @ self.factor.cholesky(theta[self.place])
        unscaled = root @ root.T
        half = self.to_user[:, None, rows] * root[:, columns]
        slopes = 2 * self.unit.value * unscaled[:, :, None] * self.unit.gradient
        slopes[:, :, self.place] += self.unit.value**2 * (half + half.swapaxes(0, 1))
        return self.unit.value**2 * unscaled, slopes

    def sd_name(self, effect: int) -> str:
        return f"sd[{self.effects[effect].term}|{self.factor.name}]"

    def correlation_name(self, first: int, second: int) -> str:
        pair = [self.effects[first], self.effects[second]]
        if self.factor.directions == 1:
            names = [effect.term for effect in pair]
        elif len(self.factor.features) == 1:
            names = [str(effect.equation) for effect in pair]
        else:
            names = [f"{effect.equation}:{effect.term}" for effect in pair]
        return f"cor[{','.join(names)}|{self.factor.name}]"


class VarianceRow(NamedTuple):
    equation: str | None
    name: str
    role: Role
    tangent: Tangent


def variance_rows(reported: Reported, theta: Floats) -> list[VarianceRow]:
    """A row at its bound has the gradient of the parameters that are held at zero, and so has no error."""
    covariance, slopes = reported.covariance(theta)
    sds = np.sqrt(covariance.diagonal())
    held = np.zeros(len(theta))
    held[reported.place] = theta[reported.place] == 0
    rows = []
    for place, (effect, sd) in enumerate(zip(reported.effects, sds.tolist(), strict=True)):
        tangent = Tangent(sd, slopes[place, place] / (2 * sd) if sd else held)
        rows.append(VarianceRow(effect.equation, reported.sd_name(place), SPREAD, tangent))
    blocks = reported.factor.blocks
    for a, b in combinations(range(len(sds)), 2):
        if blocks[a] != blocks[b]:
            continue
        scale = sds[a] * sds[b]
        value = covariance[a, b] / scale if scale else np.nan
        tangent = Tangent(np.sign(value), held)
        if abs(value) < _PERFECT:
            through_sds = slopes[a, a] / covariance[a, a] + slopes[b, b] / covariance[b, b]
            tangent = Tangent(value, slopes[a, b] / scale - value * through_sds / 2)
        rows.append(VarianceRow(None, reported.correlation_name(a, b), CORRELATION, tangent))
    return rows


def with_variances(fixed: Parameters, rows: Sequence[VarianceRow], theta: Floats) -> Parameters:
    """The parameters of the fixed part, and then these rows."""
    gradients = np.array([row.tangent.gradient for row in rows])
    values = np.array([row.tangent.value for row in rows])
    widening = np.eye(fixed.loadings.shape[1], len(theta))
    return Parameters(
        [*fixed.equations, *(row.equation for row in rows)],
        [*fixed.names, *(row.name for row in rows)],
        [*fixed.terms, *[None] * len(rows)],
        [*fixed.roles, *(row.role for row in rows)],
        stacked([fixed.loadings @ widening, gradients]),
        np.append(fixed.aliased, np.zeros(len(rows), bool)),
        np.append(np.broadcast_to(fixed.shift, len(fixed.names)), values - gradients @ theta),
        None if fixed.exact_zeros is None else stacked([fixed.exact_zeros @ widening, gradients]),
    )
