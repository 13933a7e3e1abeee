"""Rows that belong together, such as a person's or a school's: which they are, and that no chunk cuts them apart."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import ceil
from typing import NamedTuple, SupportsIndex

import numpy as np
import pandas as pd

from polytome.arrays import Array, Bools, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import Categorical, Column, DataTable, Numeric, label_of
from polytome.data.distinct import offsets_of
from polytome.design.sample import kept
from polytome.design.specification import Specification
from polytome.errors import DataError

# So many hashes take 64 MB, which bounds the memory that comparing the chunks' units needs.
_MOST_KEYS = 8_000_000
# A float below this is safely within a 64-bit integer.
_LARGEST_WHOLE = 2**62
# With fewer rows, a hash table stays in cache.
_MANY_ROWS = 50_000


class Grouping(NamedTuple):
    """Rows in groups, which are numbered in the order in which they first appear."""

    codes: Ints
    """Each row's group. Every code has rows."""
    first: Ints
    """Each group's first row."""

    def any(self, rows: Bools) -> Bools:
        """Which groups hold one of these rows."""
        return np.bincount(self.codes[rows], minlength=len(self.first)) > 0


def raw_values(column: Column) -> Array:
    """Numbers that are equal where the column's values are."""
    return column.codes if isinstance(column, Categorical) else column.values


def grouping(table: DataTable, *names: str | None) -> Grouping:
    """The rows that agree in these columns, none of which has gaps."""
    columns = [raw_values(table[name]) for name in names if name]
    starts = np.zeros(table.rows, bool)
    starts[:1] = True
    for values in columns:
        starts[1:] |= values[1:] != values[:-1]
    # A group's rows are usually adjacent, so only one row of each run has to be looked up.
    (runs,) = starts.nonzero()
    codes, count = _by_first_appearance(columns[0][runs])
    for values in columns[1:]:
        more, others = _by_first_appearance(values[runs])
        holders = np.empty(others, np.intp)
        holders[more] = codes
        # Pupils with numbers of their own already tell their schools.
        is_nested = np.array_equal(holders[more], codes)
        codes, count = (more, others) if is_nested else _by_first_appearance(codes * others + more)
    first = np.empty(count, np.intp)
    first[codes[::-1]] = runs[::-1]
    ends = np.concatenate([runs[1:], [table.rows]])
    return Grouping(codes.repeat(ends - runs), first)


def _by_first_appearance(values: Array) -> tuple[Ints, int]:
    """Codes in the order of first appearance, and their number. For close whole numbers a table beats hashing."""
    if (values[1:] > values[:-1]).all():
        return np.arange(len(values)), len(values)
    if len(values) < _MANY_ROWS or (close := offsets_of(values, len(values))) is None:
        codes, distinct = pd.factorize(values)
        return codes, len(distinct)
    places = close.codes.astype(np.intp, copy=False)
    first = np.full(close.size, len(places))
    first[places[::-1]] = np.arange(len(places))[::-1]
    present = places[np.sort(first[first < len(places)])]
    first[present] = np.arange(len(present))
    return first[places], len(present)


def value_in(table: DataTable, name: str, row: SupportsIndex) -> str:
    """One cell, as it is written in a message."""
    column, place = table[name], int(row)
    return column.labels[column.codes[place]] if isinstance(column, Categorical) else label_of(column.values[place])


def identity_keys(table: DataTable, name: str, rows: Ints) -> Array:
    """A 64-bit hash of the identifier in these rows. It depends on neither the chunk nor the width of the numbers."""
    column = table[name]
    if isinstance(column, Categorical) and column.numbers is None:
        return pd.util.hash_array(np.array(column.labels, object), categorize=False)[column.codes[rows]]
    values = np.array(column.numbers)[column.codes[rows]] if isinstance(column, Categorical) else column.values[rows]
    if values.dtype.kind == "f":
        values = values.astype(np.float64)
        # 7.0 has to hash like 7. Any other number is known by its bits.
        whole = (values == np.rint(values)) & (np.abs(values) < _LARGEST_WHOLE)
        values = np.where(whole, np.where(whole, values, 0).astype(np.int64), values.view(np.int64))
    return pd.util.hash_array(values.astype(np.int64))


def first_varying_row(table: DataTable, name: str, groups: Grouping) -> int | None:
    """The first row whose value differs from that of its group's first row, if any. Two gaps count as equal."""
    values = raw_values(table[name])
    leading = values[groups.first][groups.codes]
    differs = (values != leading) & ~(pd.isna(values) & pd.isna(leading))
    return int(differs.argmax()) if differs.any() else None


def require_constant_replicates(table: DataTable, spec: Specification, unit: str) -> None:
    """Refuse a replicate weight that differs between the rows of one observation, which the column `unit` names."""
    if spec.replication is None or table.replicates is None:
        return
    units = grouping(table, unit)
    leaders = units.first[units.codes]
    for place, name in enumerate(spec.replication.columns):
        values = table.replicates.values(np.array([place]))[0]
        if (differs := values != values[leaders]).any():
            row = int(differs.argmax())
            raise DataError(
                f"{name!r} varies within the rows with {unit} = {value_in(table, unit, row)} (row "
                f"{table.row_number(row):,}). They are one observation, and need one value of each replicate weight."
            )


def require_whole_units(source: Chunks[DataTable], name: str, plural: str) -> None:
    """Refuse a value of the column `name` that has rows in two chunks. `plural` says what the units are."""
    if source.in_memory and source.reduce(lambda _: 1) == 1:
        return
    units = source.view(partial(_one_row_each, name))
    extents = [extent for extent in units.results(partial(_extent, name)) if extent.units]
    if len(extents) < 2 or _lie_apart(extents):
        return
    if (repeated := _repeated_unit(units, name, sum(extent.units for extent in extents))) is not None:
        raise DataError(
            f"The rows with {name} = {repeated} lie in more than one file or partition. Each has to hold whole "
            f"{plural}: split the data by {name!r}, or load them into memory."
        )


class _Extent(NamedTuple):
    units: int
    ends: tuple[float, float] | None
    """The lowest and the highest identifier, where they are numbers."""


def _one_row_each(name: str, table: DataTable) -> DataTable:
    table = replace(table, columns={name: table[name]})
    if (gaps := table[name].missing()) is not None:
        table = kept(table, ~gaps)
    return table.take(grouping(table, name).first)


def _extent(name: str, table: DataTable) -> _Extent:
    column = table[name]
    if not (isinstance(column, Numeric) and table.rows):
        return _Extent(table.rows, None)
    return _Extent(table.rows, (column.values.min(), column.values.max()))


def _lie_apart(extents: list[_Extent]) -> bool:
    """Whether no two chunks' ranges overlap, as in sorted data. That saves comparing the identifiers."""
    ranges = sorted(extent.ends for extent in extents if extent.ends is not None)
    return len(ranges) == len(extents) and all(high < low for (_, high), (low, _) in pairwise(ranges))


def _repeated_unit(units: Chunks[DataTable], name: str, count: int) -> str | None:
    """An identifier that two chunks hold. They are compared by their hashes, a share at a time."""
    shares = ceil(count / _MOST_KEYS)

    def keys(table: DataTable) -> Array:
        return identity_keys(table, name, np.arange(table.rows))

    def keys_in(share: int, table: DataTable) -> Array:
        hashes = keys(table)
        return hashes[hashes % np.uint64(shares) == share]

    def holders(key: np.uint64, table: DataTable) -> list[str]:
        return [value_in(table, name, row) for row in np.flatnonzero(keys(table) == key)]

    for share in range(shares):
        seen = np.sort(np.concatenate(list(units.results(partial(keys_in, share)))))
        if (twice := seen[1:] == seen[:-1]).any():
            return units.reduce(partial(holders, seen[twice.argmax()]))[0]
    return None
