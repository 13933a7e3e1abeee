"""Typed columns: numbers, or integer codes with labels."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from polytome.arrays import Array, Bools, Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

Kind = Literal["text", "boolean", "number", "declared", "ordered"]

_EXPONENT_FROM = 1e16
"""From here on, Python prints a float with an exponent."""


def label_of(value: object) -> str:
    """The text that names a value: a whole number has no `.0`."""
    if type(value) is str:
        return value
    if isinstance(value, float | np.floating) and float(value).is_integer() and abs(float(value)) < _EXPONENT_FROM:
        return str(int(value))
    return str(value)


@dataclass(frozen=True)
class Numeric:
    """Integers of any width (none missing), or floats with NaN for missing. Often a view of the user's data."""

    values: Array
    value_labels: Mapping[float, str] = field(default_factory=dict)
    overview: "Overview | None" = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array | slice) -> "Numeric":
        return Numeric(self.values[rows], self.value_labels, self.overview)

    def copy(self) -> "Numeric":
        return Numeric(self.values.copy(), self.value_labels, self.overview)

    def missing(self) -> Bools | None:
        """Which rows are missing, or None if none is."""
        if self.values.dtype.kind != "f" or not len(self.values) or not np.isnan(self.values.min()):
            return None
        return np.isnan(self.values)


@dataclass(frozen=True)
class Categorical:
    """Signed codes into `labels`, with -1 for missing. A label may have no rows.

    `kind` says what the order of the labels means. For `text` it means nothing; `boolean` is ("False", "True");
    `number` is ascending; `declared` is the user's or the file's order; `ordered` is also a ranking.
    `numbers` holds the value behind each label where there is one, such as a Stata file's codes.
    """

    codes: Ints
    labels: tuple[str, ...]
    kind: Kind = "text"
    numbers: tuple[float, ...] | None = None
    overview: "Overview | None" = None
    verbatim: bool = False
    """A condition's value matches a label only as it is written, as in the models of version-1 files."""

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Array | slice) -> "Categorical":
        return Categorical(self.codes[rows], self.labels, self.kind, self.numbers, self.overview, self.verbatim)

    def copy(self) -> "Categorical":
        return Categorical(self.codes.copy(), self.labels, self.kind, self.numbers, self.overview, self.verbatim)

    def missing(self) -> Bools | None:
        """Which rows are missing, or None if none is."""
        return self.codes < 0 if len(self.codes) and self.codes.min() < 0 else None


Column = Numeric | Categorical


class RowNumber(int):
    """A row's number, which is followed in a message by the file or partition that it is counted in."""

    place: str | None = None

    @classmethod
    def of(cls, position: int, place: str | None) -> "RowNumber":
        number = cls(position + 1)
        number.place = place
        return number

    def __format__(self, style: str) -> str:
        return format(int(self), style) + (f" of {self.place}" if self.place else "")


class Origin(NamedTuple):
    """From position `start` on, a table's rows are those of a file or partition after its first `rows_before`."""

    start: int
    name: str
    rows_before: int


@dataclass(frozen=True)
class Overview:
    """What all chunks together hold in a column, so that each of them is judged as the whole would be."""

    column: Column
    """A row for each distinct value, in order of appearance."""
    counts: Ints
    first_rows: Ints
    places: tuple[str | None, ...]
    complete: bool
    """Whether every value is listed. If they are too many, these are examples, and each chunk has its own labels."""
    may_be_numbers: bool = False
    """Whether the source may have turned the user's numbers into this text."""

    def row_number(self, row: int) -> int:
        return RowNumber.of(int(self.first_rows[row]), self.places[row])


@dataclass(frozen=True)
class ReplicateWeights:
    """A survey's replicate weights for some rows. They are many, so they are never copied but a block at a time."""

    columns: tuple[Array, ...]
    """As the source holds them, with all its rows."""
    rows: Ints | range

    def take(self, rows: Array | slice) -> "ReplicateWeights":
        if isinstance(rows, slice):
            return ReplicateWeights(self.columns, self.rows[rows])
        if not isinstance(self.rows, range):
            return ReplicateWeights(self.columns, self.rows[rows])
        places = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)
        return ReplicateWeights(self.columns, self.rows.start + self.rows.step * places)

    def values(self, which: Ints, factor: float = 1.0) -> Floats:
        """(replicates, rows): those of some replicates, times a factor."""
        rows = slice(self.rows.start, self.rows.stop, self.rows.step) if isinstance(self.rows, range) else self.rows
        values = np.array([self.columns[replicate][rows] for replicate in which.tolist()], float)
        values *= factor
        return values

    def own(self) -> "ReplicateWeights":
        """A copy that holds nothing of any other row."""
        return ReplicateWeights(tuple(self.values(np.arange(len(self.columns)))), range(len(self.rows)))


class _LazyColumns(Mapping[str, Column]):
    """Columns that are gathered each time they are asked for, so that leaving out rows copies nothing."""

    def __init__(self, whole: Mapping[str, Column], rows: Ints) -> None:
        self.whole, self.rows = whole, rows

    def __getitem__(self, name: str) -> Column:
        return self.whole[name].take(self.rows)

    def __contains__(self, name: object) -> bool:
        return name in self.whole

    def __iter__(self) -> Iterator[str]:
        return iter(self.whole)

    def __len__(self) -> int:
        return len(self.whole)

    def __reduce__(self) -> tuple[type[dict[str, Column]], tuple[dict[str, Column]]]:
        return dict, (dict(self),)


@dataclass(frozen=True)
class DataTable:
    """Columns of one length, and what their source knows about them."""

    columns: Mapping[str, Column]
    rows: int
    variable_labels: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """Sentences for the output, such as what was read as missing."""
    index: "pd.Index | None" = None
    """The pandas index of the source, if it has one. It is never subset: see `positions`."""
    positions: Ints | None = None
    """Where each row stands in the source, once some are left out."""
    owner: object = None
    """Keeps the viewed memory alive, and makes pandas copy before a later write to the user's frame."""
    origins: tuple[Origin, ...] = ()
    """Where the rows came from, if the source is in several pieces."""
    before_recode: Mapping[str, Column] = field(default_factory=dict)
    """Each recoded column as it was, without its rows."""
    replicates: ReplicateWeights | None = None

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def take(self, rows: Array | slice) -> "DataTable":
        """The rows at these positions, or in this slice."""
        if self.positions is not None:
            positions = self.positions[rows]
        elif isinstance(rows, slice):
            positions = np.arange(*rows.indices(self.rows))
        else:
            positions = rows
        replicates = self.replicates and self.replicates.take(rows)
        whole = self.columns
        if isinstance(self.columns, _LazyColumns):
            whole, rows = self.columns.whole, self.columns.rows[rows]
        columns = {name: column.take(rows) for name, column in whole.items()}
        return replace(self, columns=columns, rows=len(positions), positions=positions, replicates=replicates)

    def view(self, rows: Ints) -> "DataTable":
        """As `take`, for a large table that will be read a block at a time."""
        positions = rows if self.positions is None else self.positions[rows]
        columns, replicates = _LazyColumns(self.columns, rows), self.replicates and self.replicates.take(rows)
        return replace(self, columns=columns, rows=len(rows), positions=positions, replicates=replicates)

    def example(self, name: str) -> Column:
        """A column with this one's type and labels, whatever its rows. Unlike `table[name]`, it never copies any."""
        # `isinstance` is slow for a subclass of `Mapping`.
        return self.columns.whole[name] if type(self.columns) is _LazyColumns else self.columns[name]

    def with_columns(self, columns: Mapping[str, Column]) -> "DataTable":
        return replace(self, columns={**self.columns, **columns})

    def row_number(self, row: int) -> int:
        """The row's number in its source, counting data rows from 1, for messages."""
        position = int(row if self.positions is None else self.positions[row])
        if not self.origins:
            return position + 1
        origin = self.origins[bisect_right(self.origins, position, key=lambda origin: origin.start) - 1]
        return RowNumber.of(position - origin.start + origin.rows_before, origin.name)
