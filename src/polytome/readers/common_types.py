"""Making chunks agree on each column's type and labels, as if they had been cut from one table."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from polytome.arrays import Array, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.threads import map_threads
from polytome.data.columns import Categorical, Column, DataTable, Kind, Numeric, Origin, Overview, label_of
from polytome.data.convert import in_labels_of, relabel
from polytome.data.distinct import code_type, distinct_values, has_long_integers
from polytome.errors import DataError
from polytome.readers.cells.across_chunks import MOST_DISTINCT, representatives

_MOST_NUMBERS = 2_000
"""A column with more different numbers is a plain quantity, and nothing is decided by its values."""
_EARLY_ROWS = 64
"""For each value, so many rows are searched for first appearances before all are."""
_Value = TypeVar("_Value", str, float)


class _Occurrence(NamedTuple):
    rows: int
    first_row: int
    first_file: str | None


@dataclass(frozen=True)
class _Tally(Generic[_Value]):
    """The different values in some chunks, in order of appearance."""

    found: Mapping[_Value, _Occurrence] = field(default_factory=dict)
    complete: bool = True

    def __add__(self, later: "_Tally[_Value]") -> "_Tally[_Value]":
        found = dict(self.found)
        for value, occurrence in later.found.items():
            earlier = found.get(value)
            found[value] = earlier._replace(rows=earlier.rows + occurrence.rows) if earlier else occurrence
        return _Tally(found, self.complete and later.complete)


@dataclass(frozen=True)
class _ValueCounts:
    """What the chunks so far hold in one column."""

    numbers: _Tally[float] = field(default_factory=_Tally)
    number_types: frozenset[np.dtype[np.generic]] = frozenset()
    value_labels: Mapping[float, str] = field(default_factory=dict)
    labels: _Tally[str] = field(default_factory=_Tally)
    kinds: frozenset[Kind] = frozenset()
    """Of the chunks that have any label."""
    orders: Mapping[str | None, tuple[str, ...]] = field(default_factory=dict)
    """The declared labels, by file or partition."""
    codes: Mapping[str, float] = field(default_factory=dict)
    """The number behind each label that has one."""
    has_long_integers: bool = False

    @property
    def has_numbers(self) -> bool:
        return bool(self.numbers.found) or not self.numbers.complete

    @property
    def is_mixed(self) -> bool:
        """Whether only text can hold them all: numbers among labels, or long identifiers among floats."""
        if self.has_long_integers and np.result_type(*self.number_types).kind == "f":
            return True
        return self.has_numbers and bool(self.kinds)

    def __add__(self, later: "_ValueCounts") -> "_ValueCounts":
        orders = dict(self.orders)
        # Equal orders share one tuple, since there may be thousands of files.
        known = {order: order for order in orders.values()}
        for place, order in later.orders.items():
            order = tuple(dict.fromkeys(orders[place] + order)) if place in orders else order
            orders[place] = known.setdefault(order, order)
        return _ValueCounts(
            self.numbers + later.numbers,
            self.number_types | later.number_types,
            {**later.value_labels, **self.value_labels},
            self.labels + later.labels,
            self.kinds | later.kinds,
            orders,
            {**later.codes, **self.codes},
            self.has_long_integers or later.has_long_integers,
        ).bounded()

    def bounded(self) -> "_ValueCounts":
        """Without the values that are too many to keep."""
        counted = self
        if not counted.numbers.complete or len(counted.numbers.found) > _MOST_NUMBERS:
            counted = replace(counted, numbers=_Tally(complete=False))
        if len(labels := counted.labels.found) > MOST_DISTINCT:
            kept = {label: labels[label] for label in representatives(labels)}
            counted = replace(counted, labels=_Tally(kept, complete=False))
        return counted if counted.labels.complete else replace(counted, orders={}, codes={})


def _count_values(table: DataTable, name: str) -> _ValueCounts:
    column = table[name]
    place = table.origins[0].name if table.origins else None
    if isinstance(column, Categorical):
        labels = _tally(table, column.codes, column.labels, place)
        declared = column.kind != "text"
        return _ValueCounts(
            labels=labels,
            kinds=frozenset([column.kind] if labels.found or (declared and column.labels) else []),
            orders={place: column.labels} if declared else {},
            codes=dict(zip(column.labels, column.numbers or (), strict=False)),
        ).bounded()
    numbers: _Tally[float] = _Tally(complete=False)
    if len(np.unique(column.values[: 2 * _MOST_NUMBERS])) <= _MOST_NUMBERS:
        codes, distinct = pd.factorize(column.values)
        if len(distinct) <= _MOST_NUMBERS:
            numbers = _tally(table, codes, distinct.tolist(), place)
    number_types = frozenset([column.values.dtype] if table.rows else [])
    return _ValueCounts(numbers, number_types, column.value_labels, has_long_integers=has_long_integers(column.values))


def _tally(table: DataTable, codes: Array, values: Sequence[_Value], place: str | None) -> _Tally[_Value]:
    shifted = codes.astype(np.intp) + 1
    counts = np.bincount(shifted, minlength=len(values) + 1)
    first = np.full(len(counts), len(codes))
    for stop in (min(len(codes), _EARLY_ROWS * len(counts)), len(codes)):
        if (first[counts > 0] == len(codes)).any():
            np.minimum.at(first, shifted[:stop], np.arange(stop))
    before = table.origins[0].rows_before if table.origins else 0
    order = [code for code in np.argsort(first).tolist() if code and counts[code]]
    return _Tally(
        {values[code - 1]: _Occurrence(int(counts[code]), before + int(first[code]), place) for code in order}
    )


def _labels(counted: _ValueCounts) -> tuple[tuple[str, ...], Kind]:
    """A declared order stands only if every file agrees with it, so the order of the files never matters."""
    orders = set(counted.orders.values())
    if len(counted.kinds) == 1 and orders:
        [kind] = counted.kinds
        longest = max(orders, key=len)
        if all(order == tuple(filter(set(order).__contains__, longest)) for order in orders):
            return longest, kind
        every = {label for order in orders for label in order}
        if every <= counted.codes.keys():
            return tuple(sorted(every, key=counted.codes.__getitem__)), kind
        if kind == "declared":
            return tuple(sorted(every)), kind
    return tuple(counted.labels.found), "text"


def _overview(counted: _ValueCounts, may_be_numbers: bool) -> Overview:
    column: Column
    tally = counted.labels if counted.kinds else counted.numbers
    if counted.kinds:
        labels, kind = _labels(counted)
        place = {label: code for code, label in enumerate(labels)}
        codes: Ints = np.fromiter(map(place.__getitem__, counted.labels.found), code_type(len(labels)))
        numbered = kind != "text" and counted.codes and place.keys() <= counted.codes.keys()
        column = Categorical(codes, labels, kind, tuple(map(counted.codes.__getitem__, labels)) if numbered else None)
    else:
        number_type = np.result_type(*counted.number_types) if counted.number_types else float
        column = Numeric(np.array(list(counted.numbers.found), number_type), counted.value_labels)
    found = tally.found.values()
    return Overview(
        column,
        np.array([occurrence.rows for occurrence in found], np.int64),
        np.array([occurrence.first_row for occurrence in found], np.int64),
        tuple(occurrence.first_file for occurrence in found),
        tally.complete,
        may_be_numbers,
    )


def _as_labels(column: Column) -> Categorical:
    if isinstance(column, Categorical):
        return column
    codes, values = distinct_values(column.values)
    return relabel(codes, [label_of(value) for value in values])


def _conformed(column: Column, overview: Overview) -> Column:
    model = overview.column
    if isinstance(model, Numeric):
        values = column.values if isinstance(column, Numeric) else np.full(len(column), np.nan)
        kind = model.values.dtype if isinstance(column, Numeric) or not len(column) else values.dtype
        return Numeric(values.astype(kind, copy=False), model.value_labels, overview if overview.complete else None)
    labelled = _as_labels(column)
    if overview.complete:
        return replace(in_labels_of(labelled, model), overview=overview)
    return Categorical(labelled.codes, labelled.labels, overview=overview)


def _fingerprint(table: DataTable) -> tuple[int, ...]:
    """Of the numbers, whatever the order of the rows."""
    arrays = [column.values for column in table.columns.values() if isinstance(column, Numeric)]
    return (table.rows, *(int(array.view(f"u{array.itemsize}").sum(dtype=np.uint64)) for array in arrays))


def unified(
    tables: Chunks[DataTable], rebuilt: bool = False, may_be_numbers: Collection[str] = ()
) -> Chunks[DataTable]:
    """The chunks with common types and labels.

    `rebuilt` says that a lost chunk is read again, and so may differ. `may_be_numbers` is as in `Overview`.
    """

    def survey(table: DataTable) -> dict[str, _ValueCounts]:
        names = list(table.columns)
        return dict(zip(names, map_threads(lambda name: _count_values(table, name), names), strict=True))

    counted = tables.reduce(survey, lambda left, right: {name: left[name] + right[name] for name in left})
    if mixed := [name for name, found in counted.items() if found.is_mixed]:
        # As in one frame, such a mixture is text.
        texts = tables.view(lambda table: table.with_columns({name: _as_labels(table[name]) for name in mixed}))
        return unified(texts, rebuilt, may_be_numbers)
    overviews = {name: _overview(found, name in may_be_numbers) for name, found in counted.items()}
    prints = dict(tables.results(lambda table: (table.origins, _fingerprint(table)))) if rebuilt else {}

    def conform(table: DataTable) -> DataTable:
        if prints and prints[table.origins] != _fingerprint(table):
            raise DataError(
                f"The data in {table.origins[0].name} were read again after a worker was lost, and have changed. "
                "Fit the model again once nothing writes to the files behind the frame."
            )
        return table.with_columns({name: _conformed(table[name], overview) for name, overview in overviews.items()})

    return tables.map(conform)


def joined(chunks: Iterable[DataTable]) -> DataTable:
    """Unified chunks as one table."""
    tables = list(chunks)
    starts = np.cumsum([0, *map(len, tables)]).tolist()
    return DataTable(
        {name: _joined_column([table[name] for table in tables]) for name in tables[0].columns},
        starts[-1],
        {name: label for table in reversed(tables) for name, label in table.variable_labels.items()},
        tuple(dict.fromkeys(note for table in tables for note in table.notes)),
        origins=tuple(
            Origin(start, origin.name, origin.rows_before)
            for start, table in zip(starts, tables, strict=False)
            for origin in table.origins
        ),
    )


def _joined_column(columns: Sequence[Column]) -> Column:
    if numbers := [column for column in columns if isinstance(column, Numeric)]:
        return Numeric(np.concatenate([part.values for part in numbers]), numbers[0].value_labels)
    parts = list(map(_as_labels, columns))
    first = parts[0]
    if any(part.labels != first.labels for part in parts):
        first = Categorical(first.codes, tuple(dict.fromkeys(label for part in parts for label in part.labels)))
        parts = [in_labels_of(part, first) for part in parts]
    return Categorical(np.concatenate([part.codes for part in parts]), first.labels, first.kind, first.numbers)
