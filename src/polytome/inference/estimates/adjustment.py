"""P-values that allow for the number of tests in a table."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from polytome.arrays import Floats
from polytome.errors import OptionError


def _bonferroni(ascending: Floats) -> Floats:
    return len(ascending) * ascending


def _sidak(ascending: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return -np.expm1(len(ascending) * np.log1p(-ascending))


def _holm(ascending: Floats) -> Floats:
    return np.maximum.accumulate(np.arange(len(ascending), 0, -1) * ascending)


def _benjamini_hochberg(ascending: Floats) -> Floats:
    ranks = np.arange(1, len(ascending) + 1)
    return np.minimum.accumulate((len(ascending) / ranks * ascending)[::-1])[::-1]


_METHODS: dict[str, tuple[str, Callable[[Floats], Floats]]] = {
    "holm": ("Holm's method", _holm),
    "bonferroni": ("Bonferroni's method", _bonferroni),
    "sidak": ("Sidak's method", _sidak),
    "fdr": ("Benjamini and Hochberg's false discovery rate", _benjamini_hochberg),
}


def adjusted(frame: pd.DataFrame, method: str) -> pd.DataFrame:
    """The frame with the column `p_adjusted`. Its rows that have a test are the family."""
    if method == "none":
        return frame
    if frame.attrs.get("null", 0.0) is None:
        raise OptionError(
            "Predictions have no tests to adjust. To test their differences, add pairwise=True.", "adjust"
        )
    name, adjust = _METHODS[method]
    p_values = frame["p_value"].to_numpy(float)
    tested = np.flatnonzero(~np.isnan(p_values))
    order = tested[np.argsort(p_values[tested])]
    values = np.full(len(p_values), np.nan)
    values[order] = np.minimum(adjust(p_values[order]), 1.0)
    result = frame.copy()
    result.insert(list(frame.columns).index("p_value") + 1, "p_adjusted", values)
    tests = "1 test" if len(tested) == 1 else f"{len(tested):,} tests"
    result.attrs["adjustment"] = f"Adjusted p allows for {tests}, by {name}. The intervals are not adjusted."
    return result
