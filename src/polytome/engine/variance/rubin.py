"""Rubin's rules for estimates from several imputed data sets: for one quantity at a time, and for a joint test."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.engine.variance.base import DegreesOfFreedom, WaldReference

MISSING_INFORMATION = "missing_information"
"""The column of a table that holds the fraction of missing information."""


class Pooled(NamedTuple):
    errors: Floats
    df: Floats
    """Infinite where the data sets agree and complete data would have had a z test."""
    missing_information: Floats
    """The share of the information about each quantity that the gaps have cost."""


def rubin(within: Floats, between: Floats, count: int, complete_df: DegreesOfFreedom) -> Pooled:
    """From the mean of `count` variances, the variance of the estimates, and the degrees of freedom without gaps."""
    added = (1 + 1 / count) * between
    total = within + added
    share = added / np.where(total == 0, 1.0, total)
    df = _barnard_rubin(share, count, np.inf if complete_df is None else complete_df)
    return Pooled(np.sqrt(total), df, share + (1 - share) * 2 / (df + 3))


def pool_estimates(
    values: Sequence[Floats], errors: Sequence[Floats], dfs: Sequence[DegreesOfFreedom]
) -> tuple[Floats, Pooled]:
    """From each data set's own. A quantity that lacks a value or an error in any of them lacks it here."""
    complete_df = np.mean(np.broadcast_arrays(*(np.inf if df is None else df for df in dfs)), axis=0)
    mean = mean_of(values)
    with np.errstate(invalid="ignore"):
        between = sum((each - mean) ** 2 for each in values) / (len(values) - 1)
    return mean, rubin(np.mean(np.square(errors), axis=0), np.asarray(between), len(values), complete_df)


def mean_of(values: Sequence[Floats]) -> Floats:
    """Where all agree it is their value exactly, so that rounding is never taken for missing information."""
    stacked = np.asarray(values)
    with np.errstate(invalid="ignore"):
        return np.where((stacked == stacked[0]).all(axis=0), stacked[0], stacked.mean(axis=0))


def _barnard_rubin(share: Floats, count: int, complete_df: Floats | float) -> Floats:
    """Barnard and Rubin (1999). `share` is that of the total variance which lies between the data sets."""
    complete = np.asarray(complete_df, float)
    with np.errstate(all="ignore"):
        observed = np.where(np.isinf(complete), np.inf, complete * (complete + 1) / (complete + 3) * (1 - share))
        return 1 / (share**2 / (count - 1) + 1 / observed)


def d1_reference(between_trace: float, restrictions: int, count: int, complete_df: float | None) -> WaldReference:
    """The F distribution of a Wald statistic that uses the within variance U, given the trace of B U^-1.

    It is that of Li, Raghunathan and Rubin (1991) or, if complete data would have had an F test, of Reiter (2007).
    """
    increase = (1 + 1 / count) * max(between_trace, 0.0) / restrictions
    complete = np.inf if complete_df is None else complete_df
    return WaldReference(_d1_df(increase, restrictions, count, complete), 1 / (1 + increase))


def _d1_df(increase: float, restrictions: int, count: int, complete: float) -> float:
    t = restrictions * (count - 1)
    if t > 4 and np.isinf(complete):
        return 4 + (t - 4) * (1 + (1 - 2 / t) / increase) ** 2 if increase else np.inf
    if t > 4:
        a = increase * t / (t - 2)
        observed = complete * (complete + 1) / (complete + 3)
        c1, c2 = observed - 2 * (1 + a), observed - 4 * (1 + a)
        if c2 > 0:
            terms = c1 / ((1 + a) ** 2 * c2) + 8 * c1 / ((1 + a) * c2**2) + 4 / ((1 + a) * c2)
            terms += 4 / (c1 * c2) + 16 * c1 / c2**3 + 8 / c2**2
            return 4 + 1 / (1 / c2 + a**2 / (t - 4) * terms)
    # Those approximations match two moments of an F, which has them only with over four degrees of freedom.
    of_one = float(_barnard_rubin(np.array(increase / (1 + increase)), count, complete))
    if t > 4:
        return min(of_one, 4.0)
    return min((restrictions + 1) / 2 * of_one, complete)
