"""Any tidy frame as a table, with a number format to suit each column."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from polytome.data.columns import label_of
from polytome.report.tables.numbers import Precision, count_cell, p_cell, statistic_cell
from polytome.report.tables.table import Cell, Row, Table, labels

HEADINGS = {
    "estimate": "Estimate",
    "std_error": "Std. error",
    "statistic": "Statistic",
    "p_value": "p",
    "conf_low": "Lower",
    "conf_high": "Upper",
    **{
        name: name.capitalize()
        for name in ("equation", "term", "outcome", "versus", "variable", "level", "kind", "status", "dropped", "test")
    },
}
_ESTIMATES = ("estimate", "std_error", "conf_low", "conf_high")


def frame_table(
    frame: Any,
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
        if len(frame) and name != "estimate" and (values.isna().all() or (name == "status" and (values == "ok").all())):
            continue
        titles.append(label_of(name))
        numeric.append(values.dtype.kind in "iuf")
        columns.append(_number_cells(titles[-1], values, errors, precision) if numeric[-1] else _label_cells(values))
    header = Row(labels(*(names.get(name, name) for name in titles)))
    return Table((header,), tuple(map(Row, zip(*columns, strict=True))), tuple(numeric), title, notes=tuple(notes))


def _label_cells(values: Any) -> list[Cell]:
    def cell(value: Any) -> Cell:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return Cell()
        return Cell(f"{value:.6g}" if isinstance(value, float) else label_of(value))

    return list(map(cell, values))


def _number_cells(name: str, column: Any, errors: Any, precision: Precision) -> list[Cell]:
    values = column.to_numpy(float, na_value=np.nan)
    if name == "p_value" or name.endswith("_p_value"):
        return list(map(p_cell, values))
    if name == "statistic":
        return list(map(statistic_cell, values))
    if name in _ESTIMATES:
        return list(map(precision.cell, values, errors))
    known = values[np.isfinite(values)]
    if (known == np.rint(known)).all() and (largest := np.abs(known).max(initial=0)) < 1e15:
        # Years and codes read better without a separator.
        return list(map(count_cell if largest >= 10_000 else Precision(0, False).cell, values))
    return list(map(precision.cell, values))
