"""A fit's measures as a table."""

import pandas as pd

from polytome.report.tables.numbers import Precision, count_cell, p_cell
from polytome.report.tables.table import Cell, Row, Table, labels

COUNTS = ("nobs", "people", "parameters", "model_df", "model_df_residual", "correct")
"""They are whole numbers, unless weights or an approximation make them otherwise."""


def measures_table(measures: pd.Series, title: str, digits: int | None = None) -> Table:
    """Each measure in a format of its own, since counts and statistics share the column."""
    precision = Precision.given(digits, 4)

    def cell(name: str, value: float) -> Cell:
        if name in COUNTS:
            return count_cell(value)
        return p_cell(value) if name.endswith("p_value") else precision.cell(value)

    rows = tuple(Row((Cell(str(name)), cell(str(name), value))) for name, value in measures.items())
    return Table((Row(labels("Measure", "Value")),), rows, (False, True), title)


def measures_frame(measures: pd.Series) -> pd.DataFrame:
    """For CSV and JSON, in which a count has no decimal point."""
    values = [int(value) if name in COUNTS and value % 1 == 0 else value for name, value in measures.items()]
    return pd.DataFrame({"measure": measures.index, "value": pd.Series(values, dtype=object)})
