"""Any family's third and fourth derivatives, as central differences of its exact second ones.

Approximations that are centred at the modes of the random effects need them, but only in the directions in which
those effects move the predictors.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from polytome.arrays import Array, Floats
from polytome.families.base import Family
from polytome.families.records import NOT_COMPUTED, Terms

# Predictors are logits or logarithms, of order one. This step leaves errors of about 1e-8 in both differences.
_STEP = 2.0**-12


class InformationSlopes(NamedTuple):
    """Derivatives of `Terms.information` along d directions."""

    first: Floats
    """(d, pairs, n)"""
    second: Floats = NOT_COMPUTED
    """(d, d, pairs, n)"""


def terms_at(family: Family, y: Array, eta: Floats, divergence: Array | None, information: bool = True) -> Terms:
    """Under separation the limit is taken last, after the random effects have moved the finite predictors."""
    return family.terms(y, eta if divergence is None else family.limit(eta, divergence), information)


def information_slopes(
    family: Family,
    y: Array,
    eta: Floats,
    directions: Floats,
    information: Floats | None = None,
    divergence: Array | None = None,
) -> InformationSlopes:
    """Along the columns of `directions` (M, d). The second derivatives need the unweighted `information` at eta."""

    def on_both_sides(direction: Floats) -> tuple[Floats, Floats]:
        step = _STEP * direction[:, None]
        above, below = (terms_at(family, y, moved, divergence) for moved in (eta + step, eta - step))
        return above.information, below.information

    sides = [on_both_sides(direction) for direction in directions.T]
    first = np.array([(above - below) * (0.5 / _STEP) for above, below in sides])
    if information is None:
        return InformationSlopes(first)

    def second_difference(above: Floats, below: Floats) -> Floats:
        return (above + below - 2 * information) * _STEP**-2

    second = np.empty((len(sides), *first.shape))
    for a, pair in enumerate(sides):
        second[a, a] = second_difference(*pair)
    for a, b in combinations(range(len(sides)), 2):
        along_both = second_difference(*on_both_sides(directions[:, a] + directions[:, b]))
        second[a, b] = second[b, a] = (along_both - second[a, a] - second[b, b]) / 2
    return InformationSlopes(first, second)


def pair_loadings(family: Family, left: Floats, right: Floats) -> Floats:
    """What takes a packed information I (pairs, n) to left' I right, for matrices (M, j) and (M, k): (j, k, pairs)."""
    a, b = family.pairs
    mirrored = np.einsum("p,pj,pk->jkp", (a != b).astype(float), left[b], right[a])
    return np.einsum("pj,pk->jkp", left[a], right[b]) + mirrored
