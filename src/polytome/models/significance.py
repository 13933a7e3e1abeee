"""The result of a test, whether of a hypothesis about the coefficients or of a model's fit."""

from typing import NamedTuple

import numpy as np
from scipy import special

# With more denominator degrees of freedom an F is a chi-squared to ten digits, and its own formula loses them.
_AS_GOOD_AS_INFINITE = 1e12


class HypothesisTest(NamedTuple):
    """Where the test cannot be made, the statistic is NaN and the note says why."""

    statistic: float = np.nan
    df: float = np.nan
    p_value: float = np.nan
    df_denominator: float | None = None
    """Given where the statistic is an F."""
    note: str | None = None
    rough: bool = False
    """Too many cells expect too few people for the chi-squared distribution to hold."""


def untestable(df: float, note: str) -> HypothesisTest:
    return HypothesisTest(df=df, note=note)


def chi_squared(statistic: float, df: float, note: str | None = None) -> HypothesisTest:
    return HypothesisTest(float(statistic), df, float(special.chdtrc(df, max(statistic, 0.0))), note=note)


def f_ratio(statistic: float, df: float, denominator: float) -> HypothesisTest:
    is_limit = denominator > _AS_GOOD_AS_INFINITE
    tail = special.chdtrc(df, statistic * df) if is_limit else special.fdtrc(df, denominator, statistic)
    return HypothesisTest(float(statistic), df, float(tail), float(denominator))
