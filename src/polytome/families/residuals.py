"""Outcomes beside their fitted distributions: what the families' residuals share."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from polytome.arrays import Array, Floats
from polytome.families.stable_sums import half_deviances

ResidualKind = Literal["response", "pearson", "deviance", "quantile"]
Tails = tuple[Floats, Floats]
"""P(Y <= k) and P(Y > k). Each is computed directly, since one less the other would round."""

_NEGLIGIBLE = 1e-12


class FittedRows(NamedTuple):
    """Rows with their fitted distributions."""

    y: Array
    eta: Floats
    mean: Floats
    """(K, n): the family's response."""
    precision: Floats | float = 1.0
    """The analytic weights of least squares."""
    sigma: float = 1.0
    """The residual standard deviation of least squares, at a precision of one."""


def indicators(y: Array, categories: int) -> Floats:
    """Codes (n,) as counts (categories, n). Grouped counts stay as they are."""
    return (np.arange(categories)[:, None] == y).astype(float) if y.ndim == 1 else y


def standardised(gap: Floats, variance: Floats) -> Floats:
    """An outcome that was certain, and happened, has no residual."""
    certain = (np.abs(gap) < _NEGLIGIBLE) & (variance < _NEGLIGIBLE)
    return np.where(certain, 0.0, gap / np.sqrt(variance))


def normal_score(below: Floats, mass: Floats, above: Floats, uniform: Floats) -> Floats:
    """The randomised quantile residual of Dunn and Smyth (1996), found in the smaller tail."""
    lower = below + uniform * mass
    upper = above + (1 - uniform) * mass
    return np.where(lower < upper, ndtri(lower), -ndtri(upper))


def score_between(before: Tails, at: Tails, uniform: Floats) -> Floats:
    """The quantile residual of a count, from the tails at one less than it and at the count itself."""
    mass = np.where(before[0] < 0.5, at[0] - before[0], before[1] - at[1])
    return normal_score(before[0], np.maximum(mass, 0.0), at[1], uniform)


def category_residuals(kind: ResidualKind, y: Array, chances: Floats, uniform: Floats) -> Floats:
    """(K, n) for response and Pearson residuals, and otherwise (1, n)."""
    observed = indicators(y, len(chances))
    people = observed.sum(axis=0)
    expected = people * chances
    if kind == "response":
        return observed / people - chances
    if kind == "pearson":
        return standardised(observed - expected, expected)
    if kind == "deviance":
        terms = half_deviances(observed, expected)
        return np.sqrt(2 * np.maximum(terms.sum(axis=0, keepdims=True), 0.0))
    side = np.sign(np.arange(len(chances))[:, None] - y)
    below, mass, above = (chances.sum(axis=0, where=side == sign) for sign in (-1, 0, 1))
    return normal_score(below, mass, above, uniform)[None]


def draw_categories(y: Array, chances: Floats, rng: np.random.Generator) -> Array:
    """New outcomes, encoded like `y`, which gives each grouped row its number of people."""
    if y.ndim > 1:
        people = y.sum(axis=0).astype(np.int64)
        return rng.multinomial(people, (chances / chances.sum(axis=0)).T).T.astype(float)
    cumulative = np.cumsum(chances, axis=0)
    return (cumulative[:-1] <= rng.random(len(y)) * cumulative[-1]).sum(axis=0)
