"""Making chunks agree on each column's type and labels, as if they had been cut from one table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from polytome.arrays import Array
from polytome.chunks.base import Chunks
from polytome.chunks.threads import map_threads
from polytome.data.columns import Categorical, Column, Kind, Numeric, Origin, Overview, Table, label_of
from polytome.data.convert import code_type, distinct_values, in_labels_of, relabel
from polytome.errors import DataError
from polytome.readers.cells.across_chunks import MOST_DISTINCT, representatives

_MOST_NUMBERS = 2_000
"""A column with more different numbers is a plain quantity, and nothing is decided by its values."""


@dataclass(frozen=True)
class _ValueCounts:
    """What the chunks so far hold in one column."""

    values: dict[Any, tuple[int, int, str | None]]
    """By label or number, in order of appearance: its rows, and its first row and file."""
    complete: bool
    kinds: frozenset[str]
    """Of the chunks that hold any value: kinds of categories, or "numeric"."""
    types: frozenset[np.dtype[Any]]
    orders: dict[str | None, tuple[str, ...]]
    """The declared labels, by file or partition."""
    numbers: Mapping[str, float]
    value_labels: Mapping[float, str]

    def __add__(self, other: "_ValueCounts") -> "_ValueCounts":
        values = dict(self.values)
        for value, entry in other.values.items():
            values[value] = (values[value][0] + entry[0], *values[value][1:]) if value in values else entry
        orders = dict(self.orders)
        known = {order: order for order in orders.values()}
        for place, order in other.orders.items():
            order = tuple(dict.fromkeys(orders[place] + order)) if place in orders else order
            orders[place] = known.setdefault(order, order)
        return _ValueCounts(
            values,
            self.complete and other.complete,
            self.kinds | other.kinds,
            self.types | other.types,
            orders,
            {**other.numbers, **self.numbers},
            {**other.value_labels, **self.value_labels},
        ).bounded()

    def bounded(self) -> "_ValueCounts":
        if "numeric" in self.kinds:
            fits = self.complete and len(self.values) <= _MOST_NUMBERS and len(self.kinds) == 1
            return self if fits else replace(self, values={}, complete=False)
        if len(self.values) > MOST_DISTINCT:
            kept = {label: self.values[label] for label in representatives(self.values)}
            return replace(self, values=kept, complete=False, orders={}, numbers={})
        return self if self.complete else replace(self, orders={}, numbers={})


def _count_values(table: Table, name: str) -> _ValueCounts:
    column = table[name]
    place = table.origins[0].name if table.origins else None
    if isinstance(column, Categorical):
        values = _tally(table, column.codes, column.labels, place)
        declared = column.kind != "text"
        numbers = dict(zip(column.labels, column.numbers or (), strict=False))
        kinds = frozenset([column.kind] if values or (declared and column.labels) else [])
        return _ValueCounts(
            values, True, kinds, frozenset(), {place: column.labels} if declared else {}, numbers, {}
        ).bounded()
    types = frozenset([column.values.dtype] if table.rows else [])
    if len(np.unique(column.values[: 2 * _MOST_NUMBERS])) <= _MOST_NUMBERS:
        import pandas as pd

        codes, distinct = pd.factorize(column.values)
        if len(distinct) <= _MOST_NUMBERS:
            values = _tally(table, codes, distinct.tolist(), place)
            return _ValueCounts(
                values, True, frozenset(["numeric"] if values else []), types, {}, {}, column.value_labels
            )
    return _ValueCounts({}, False, frozenset(["numeric"]), types, {}, {}, column.value_labels)


def _tally(table: Table, codes: Array, values: Sequence[Any], place: str | None) -> dict[Any, Any]:
    shifted = codes.astype(np.intp) + 1
    counts = np.bincount(shifted, minlength=len(values) + 1)
    first = np.full(len(counts), len(codes))
    # Most values show early, which saves looking for the first row among all of them.
    for stop in (min(len(codes), 64 * len(counts)), len(codes)):
        if (first[counts > 0] == len(codes)).any():
            np.minimum.at(first, shifted[:stop], np.arange(stop))
    before = table.origins[0].rows_before if table.origins else 0
    order = [code for code in np.argsort(first).tolist() if code and counts[code]]
    return {values[code - 1]: (int(counts[code]), before + int(first[code]), place) for code in order}


def _labels(counted: _ValueCounts) -> tuple[tuple[str, ...], Kind]:
    """A declared order stands only if every file agrees with it, so the order of the files never matters."""
    orders = set(counted.orders.values())
    if len(counted.kinds) == 1 and orders:
        kind: Any = next(iter(counted.kinds))
        longest = max(orders, key=len)
        if all(order == tuple(filter(set(order).__contains__, longest)) for order in orders):
            return longest, kind
        every = {label for order in orders for label in order}
        if every <= counted.numbers.keys():
            return tuple(sorted(every, key=counted.numbers.__getitem__)), kind
        if kind == "declared":
            return tuple(sorted(every)), kind
    return tuple(counted.values), "text"


def _overview(counted: _ValueCounts) -> Overview:
    column: Column
    if counted.kinds <= {"numeric"}:
        kind = np.result_type(*counted.types) if counted.types else float
        column = Numeric(np.array(list(counted.values), kind), counted.value_labels)
    else:
        labels, order = _labels(counted)
        place = {label: code for code, label in enumerate(labels)}
        codes = np.array([place[label] for label in counted.values], code_type(len(labels)))
        numbered = order != "text" and counted.numbers and place.keys() <= counted.numbers.keys()
        column = Categorical(
            codes, labels, order, tuple(map(counted.numbers.__getitem__, labels)) if numbered else None
        )
    counts, rows, places = zip(*counted.values.values(), strict=True) if counted.values else ((), (), ())
    return Overview(column, np.array(counts, np.int64), np.array(rows, np.int64), places, counted.complete)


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


def _fingerprint(table: Table) -> tuple[int, ...]:
    """Of the numbers, whatever the order of the rows."""
    arrays = [column.values for column in table.columns.values() if isinstance(column, Numeric)]
    return (table.rows, *(int(array.view(f"u{array.itemsize}").sum(dtype=np.uint64)) for array in arrays))


def unified(tables: Chunks[Table], rebuilt: bool = False) -> Chunks[Table]:
    """The chunks with common types and labels. `rebuilt` says that a lost one is read again, and so may differ."""

    def survey(table: Table) -> dict[str, _ValueCounts]:
        names = list(table.columns)
        return dict(zip(names, map_threads(lambda name: _count_values(table, name), names), strict=True))

    counted = tables.reduce(survey, lambda left, right: {name: left[name] + right[name] for name in left})
    if mixed := [name for name, found in counted.items() if "numeric" in found.kinds and len(found.kinds) > 1]:
        # As in one frame, a mixture of numbers and text is text.
        texts = tables.view(lambda table: table.with_columns({name: _as_labels(table[name]) for name in mixed}))
        return unified(texts, rebuilt)
    overviews = {name: _overview(found) for name, found in counted.items()}
    prints = dict(tables.results(lambda table: (table.origins, _fingerprint(table)))) if rebuilt else {}

    def conform(table: Table) -> Table:
        if prints and prints[table.origins] != _fingerprint(table):
            raise DataError(
                f"The data in {table.origins[0].name} were read again after a worker was lost, and have changed. "
                "Fit the model again once nothing writes to the files behind the frame."
            )
        return table.with_columns({name: _conformed(table[name], overview) for name, overview in overviews.items()})

    return tables.map(conform)


def joined(chunks: Iterable[Table]) -> Table:
    """Unified chunks as one table."""
    tables = list(chunks)
    starts = np.cumsum([0, *map(len, tables)]).tolist()
    return Table(
        {name: _joined_column([table[name] for table in tables]) for name in tables[0].columns},
        starts[-1],
        reduce(lambda labels, table: {**table.variable_labels, **labels}, tables, dict[str, str]()),
        tuple(dict.fromkeys(note for table in tables for note in table.notes)),
        origins=tuple(
            Origin(start, origin.name, origin.rows_before)
            for start, table in zip(starts, tables, strict=False)
            for origin in table.origins
        ),
    )


def _joined_column(parts: Sequence[Any]) -> Column:
    first = parts[0]
    if isinstance(first, Numeric):
        return Numeric(np.concatenate([part.values for part in parts]), first.value_labels)
    if any(part.labels != first.labels for part in parts):
        first = Categorical(first.codes, tuple(dict.fromkeys(label for part in parts for label in part.labels)))
        parts = [in_labels_of(part, first) for part in parts]
    return Categorical(np.concatenate([part.codes for part in parts]), first.labels, first.kind, first.numbers)
