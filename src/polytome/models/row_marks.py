"""Telling whether two fits used the same rows, from a few sums that a model file can hold."""

import zlib
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable, Numeric
from polytome.models.base import Model
from polytome.models.fitted import Fitted, once_per_fit
from polytome.models.sketches import first_places
from polytome.models.summaries import RowMarks

_SAME = 1e-11
"""Sums in another order differ by rounding, which is far below this share."""


def same_rows(first: Fitted[Model], second: Fitted[Model]) -> bool:
    """Whether nothing shows that they used different rows, or different values in a column that they share."""
    if first is second:
        return True
    if first.row_counts.used != second.row_counts.used:
        return False
    one, other = row_marks(first.completions[0]), row_marks(second.completions[0])
    if not _agree(one.used, other.used):
        return False
    # Rows can be known by their places only where both fits read the same data in the same order.
    same_order = bool(one.read.keys() & other.read.keys()) and _agree(one.read, other.read)
    return not same_order or one.places == other.places


def _agree(first: Mapping[str, float], second: Mapping[str, float]) -> bool:
    return all(np.isclose(first[name], second[name], _SAME, 0) for name in first.keys() & second.keys())


@once_per_fit
def row_marks(fitted: Fitted[Model]) -> RowMarks:
    if (sample := fitted.sample) is None:
        return fitted.summaries.row_marks
    model = fitted.model
    starts = first_places(sample.source)

    def places(table: DataTable) -> Floats:
        """A whole number for each row that goes with its place in the data, and small enough to be summed exactly."""
        positions = np.arange(table.rows) if table.positions is None else table.positions
        hashes = pd.util.hash_array(starts.get(table.origins, 0) + positions.astype(np.int64))
        return (hashes >> np.uint64(44)).astype(float)

    def sums(tables: Chunks[DataTable], names: Sequence[str], by_place: bool) -> dict[str, float]:
        def of_table(table: DataTable) -> Floats:
            factors = places(table) if by_place else np.ones(table.rows)
            return np.array([_marks(table, name) @ factors for name in names])

        return dict(zip(names, tables.reduce(of_table).tolist(), strict=True))

    needed = model.selection.needed
    # A pickled fit has kept only the rows that it used.
    was_read = next(iter(sample.source.results(lambda table: [name for name in needed if name in table.columns])))
    return RowMarks(
        places=float(sample.tables.reduce(lambda table: places(table).sum())),
        used=sums(sample.tables, [name for name in needed if name not in model.specification.recode], False),
        read=sums(sample.source, was_read, True),
    )


def _marks(table: DataTable, name: str) -> Floats:
    """A positive number for each value, so that no sum cancels. It grows slowly, so that none drowns the others."""
    column = table[name]
    if isinstance(column, Numeric):
        values = column.values.astype(float)
    else:
        numbers = column.numbers or [zlib.crc32(label.encode(errors="replace")) for label in column.labels]
        values = np.array([*numbers, np.nan])[column.codes]
    values = np.nan_to_num(values, nan=-np.pi, posinf=np.pi, neginf=-np.pi)
    return np.sqrt(np.sqrt(np.abs(values + np.e)))
