"""Andrews's (1988) chi-squared test of observed against expected frequencies, which allows for the estimates."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from polytome.arrays import Floats
from polytome.linalg.arrowhead import Covariance
from polytome.models.significance import HypothesisTest, chi_squared

FEWEST_EXPECTED = 10.0
"""Neighbouring cells are merged until each expects so many, for the normal approximation to hold."""
# This share of a cell's expectation, added to its variance, keeps a cell that is certain from making that singular.
_RIDGE = 1e-9
# Estimation all but fixes some combinations of the cells, such as the mean, and they hold no evidence. One counts if
# it keeps this share of its variance.
_LEAST_FREE_SHARE = 0.2


class Frequencies(NamedTuple):
    """Weighted sums over observations, each of which falls in one of some ordered cells, or else in none of them."""

    observed: Floats
    expected: Floats
    products: Floats
    """(cells, cells): of each observation's probabilities of two cells."""
    slopes: Floats
    """(cells, size): the derivatives of `expected` in theta."""


def frequency_test(sums: Frequencies, total: float, covariance: Covariance, note: str) -> HypothesisTest | None:
    """None where there is nothing to test. `covariance` is the inverse information, and `note` may hold `{cells}`."""
    cells = _merged_cells(sums.expected, total)
    if not len(cells):
        return None
    variance = cells @ (np.diag(sums.expected) - sums.products) @ cells.T
    variance += _RIDGE * np.diag(cells @ sums.expected)
    slopes = cells @ sums.slopes
    shares, axes = linalg.eigh(variance - slopes @ (covariance @ slopes.T), variance)
    free = shares > _LEAST_FREE_SHARE
    if not free.any():
        return None
    gaps = axes[:, free].T @ cells @ (sums.observed - sums.expected)
    statistic = float(np.sum(gaps**2 / shares[free]))
    return chi_squared(statistic, int(free.sum()), note.format(cells=len(cells) + 1))


def _merged_cells(expected: Floats, total: float) -> Floats:
    """Indicators of runs of cells that expect enough. The last run, of all that remains, is left implicit."""
    places = np.arange(len(expected))
    running = np.concatenate([[0.0], np.cumsum(expected)])
    runs, start = [], 0
    for stop in range(1, len(running)):
        if min(running[stop] - running[start], total - running[stop]) >= FEWEST_EXPECTED:
            runs.append((places >= start) & (places < stop))
            start = stop
    return np.array(runs, float)
