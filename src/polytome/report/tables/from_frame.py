"""Any tidy frame as a table, with a number format to suit each column."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from polytome.arrays import Floats
from polytome.data.columns import label_of
from polytome.engine.variance.rubin import MISSING_INFORMATION
from polytome.report.tables.numbers import (
    ALL_DIGITS_BELOW,
    Precision,
    count_cell,
    df_cell,
    p_cell,
    share_cell,
    statistic_cell,
)
from polytome.report.tables.table import Cell, Row, Table, labels

HEADINGS = {
    "estimate": "Estimate",
    "std_error": "Std. error",
    "statistic": "Statistic",
    "p_value": "p",
    "conf_low": "Lower",
    "conf_high": "Upper",
    MISSING_INFORMATION: "Missing info.",
    **{
        name: name.capitalize()
        for name in ("equation", "term", "outcome", "versus", "variable", "level", "kind", "status", "dropped", "test")
    },
}
_ESTIMATES = ("estimate", "std_error", "conf_low", "conf_high")
_SEPARATOR_FROM = 10_000
"""Years and codes read better without a thousands separator."""


def frame_table(
    frame: pd.DataFrame,
    title: str = "",
    notes: Sequence[str] = (),
    *,
    digits: int | None = None,
    headings: Mapping[str, str] | None = None,
) -> Table:
    """A pandas frame as a table. An index that holds labels is shown, and a column that is wholly missing is not."""
    precision = Precision.given(digits, 4)
    names = {**HEADINGS, **(headings or {})}
    titles: list[str] = []
    columns: list[list[Cell]] = []
    numeric: list[bool] = []
    if any(name is not None for name in frame.index.names) or frame.index.dtype.kind not in "iu":
        for depth, name in enumerate(frame.index.names):
            titles.append("" if name is None else label_of(name))
            columns.append(_label_cells(frame.index.get_level_values(depth)))
            numeric.append(False)
    errors = frame["std_error"].to_numpy(float) if "std_error" in frame else np.full(len(frame), np.nan)
    for name, values in frame.items():
        if _says_nothing(values):
            continue
        titles.append(label_of(name))
        numeric.append(values.dtype.kind in "iuf")
        columns.append(_number_cells(titles[-1], values, errors, precision) if numeric[-1] else _label_cells(values))
    header = Row(labels(*(names.get(name, name) for name in titles)))
    return Table((header,), tuple(map(Row, zip(*columns, strict=True))), tuple(numeric), title, notes=tuple(notes))


def _says_nothing(column: pd.Series) -> bool:
    if column.empty or column.name == "estimate":
        return False
    return bool(column.isna().all() or (column.name == "status" and (column == "ok").all()))


def _label_cells(values: Iterable[object]) -> list[Cell]:
    def cell(value: object) -> Cell:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return Cell()
        return Cell(f"{value:.6g}" if isinstance(value, float) else label_of(value))

    return list(map(cell, values))


def _number_cells(name: str, column: pd.Series, errors: Floats, precision: Precision) -> list[Cell]:
    values = column.to_numpy(float, na_value=np.nan)
    if name == "p_value" or name.endswith("_p_value"):
        return list(map(p_cell, values))
    if name == "statistic":
        return list(map(statistic_cell, values))
    if name == MISSING_INFORMATION:
        return list(map(share_cell, values))
    if name in ("df", "df_denominator") and (np.isinf(values) | (values > np.floor(values))).any():
        return list(map(df_cell, values))
    if name in _ESTIMATES:
        return list(map(precision.cell, values, errors))
    known = values[np.isfinite(values)]
    largest = np.abs(known).max(initial=0)
    if (known == np.rint(known)).all() and largest < ALL_DIGITS_BELOW:
        return list(map(count_cell if largest >= _SEPARATOR_FROM else Precision(0, False).cell, values))
    return list(map(precision.cell, values))
