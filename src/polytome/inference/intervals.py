"""Tests and intervals from estimates and their errors, as the columns that every result table shares."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from scipy import special

from polytome.arrays import Array, Bools, Floats
from polytome.data.text_columns import text_column
from polytome.engine.variance.base import DegreesOfFreedom

try:
    from pandas.api.internals import create_dataframe_from_blocks
except ImportError:  # Before pandas 3.
    create_dataframe_from_blocks = None

NUMBER_COLUMNS = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")


def critical_value(level: float, df: float | None) -> float:
    """The two-sided quantile: Student's with `df`, else the normal."""
    return float(special.ndtri((1 + level) / 2) if df is None else special.stdtrit(df, (1 + level) / 2))


def margin_of_error(error: Floats, df: DegreesOfFreedom, level: float) -> Floats:
    if isinstance(df, np.ndarray):
        return np.where(np.isinf(df), critical_value(level, None), special.stdtrit(df, (1 + level) / 2)) * error
    return critical_value(level, df) * error


def _upper_tail(statistic: Floats, df: DegreesOfFreedom) -> Floats:
    if df is None:
        return special.ndtr(-statistic)
    if isinstance(df, np.ndarray):
        return np.where(np.isinf(df), special.ndtr(-statistic), special.stdtr(df, -statistic))
    return special.stdtr(df, -statistic)


def interval_columns(estimate: Floats, error: Floats, df: DegreesOfFreedom, level: float = 0.95) -> dict[str, Floats]:
    margin = margin_of_error(error, df, level)
    with np.errstate(divide="ignore", invalid="ignore"):
        # With no degrees of freedom there is no test.
        statistic = estimate / (error if df is None else np.where(df == 0, np.nan, error))
    tail = _upper_tail(np.abs(statistic), df)
    return {
        "estimate": estimate,
        "std_error": error,
        "statistic": statistic,
        "p_value": 2 * tail,
        "conf_low": estimate - margin,
        "conf_high": estimate + margin,
    }


def exponentiated(columns: Mapping[str, Floats], rows: Bools | bool = True) -> dict[str, Floats]:
    """The chosen rows as ratios. The test stays that of the logarithm, and the error is the delta method's."""
    with np.errstate(over="ignore", invalid="ignore"):
        ratios = {name: np.exp(columns[name]) for name in ("estimate", "conf_low", "conf_high")}
        ratios["std_error"] = ratios["estimate"] * columns["std_error"]
    return {name: np.where(rows, ratios.get(name, values), values) for name, values in columns.items()}


def tidy(columns: Mapping[str, Array | Sequence[str | None]]) -> pd.DataFrame:
    """A pandas frame. An array is a column of numbers, and a list one of labels, in which None is missing."""
    arrays = [values if isinstance(values, np.ndarray) else text_column(values) for values in columns.values()]
    headings = _headings(tuple(columns)).view()
    if create_dataframe_from_blocks and arrays and all(map(_needs_no_conversion, arrays)):
        # In a third of the time of the constructor, which would infer each column's type.
        blocks = [
            (values[None] if isinstance(values, np.ndarray) else values, np.array([place]))
            for place, values in enumerate(arrays)
        ]
        return create_dataframe_from_blocks(blocks, pd.RangeIndex.from_range(range(len(arrays[0]))), headings)
    frame = pd.DataFrame(dict(enumerate(arrays)), copy=False)
    frame.columns = headings
    return frame


def _needs_no_conversion(values: Array | ExtensionArray) -> bool:
    if isinstance(values, np.ndarray):
        return values.ndim == 1 and values.dtype.kind in "biuf"
    return isinstance(values.dtype, pd.StringDtype)


@lru_cache(maxsize=64)
def _headings(names: tuple[str, ...]) -> pd.Index:
    """Making these anew would be a fair share of a small fit. Each frame takes a view, since it may be given a name."""
    return pd.Index(names)
