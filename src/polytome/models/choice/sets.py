"""Long data as choice sets: which rows belong together, and their features in rectangular arrays.

Observations (sets, or people in a panel) of about the same size form one piece, so padding never grows far.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from polytome.arrays import Array, Bools, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import BLOCK_ROWS
from polytome.chunks.threads import add, sum_blocks
from polytome.data.columns import Categorical, Column, Table, label_of
from polytome.design.encoding import Design
from polytome.design.matrix import Matrix, Storage

T = TypeVar("T")
U = TypeVar("U")


class Grouping(NamedTuple):
    codes: Ints
    """Each row's group. Every code has rows."""
    first: Ints
    """Each group's first row."""

    def any(self, rows: Bools) -> Bools:
        """Which groups hold one of these rows."""
        return np.bincount(self.codes[rows], minlength=len(self.first)) > 0


def raw_values(column: Column) -> Array:
    return column.codes if isinstance(column, Categorical) else column.values


def grouping(table: Table, *names: str | None) -> Grouping:
    """The rows that agree in these columns, none of which has gaps."""
    columns = [raw_values(table[name]) for name in names if name]
    starts = np.zeros(table.rows, bool)
    starts[:1] = True
    for values in columns:
        starts[1:] |= values[1:] != values[:-1]
    # A set's rows are usually adjacent, so only one row of each run has to be looked up.
    runs = np.flatnonzero(starts)
    codes, distinct = pd.factorize(columns[0][runs])
    for values in columns[1:]:
        more, others = pd.factorize(values[runs])
        codes, distinct = pd.factorize(codes * len(others) + more)
    first = np.empty(len(distinct), np.intp)
    first[codes[::-1]] = runs[::-1]
    return Grouping(np.repeat(codes, np.diff(runs, append=table.rows)), first)


def value_in(table: Table, name: str, row: int | np.integer[Any]) -> str:
    column = table[name]
    return column.labels[column.codes[row]] if isinstance(column, Categorical) else label_of(column.values[row])


def identity_keys(table: Table, name: str, rows: Ints) -> Array:
    """A 64-bit hash of the identifier in these rows. It depends on neither the chunk nor the width of the numbers."""
    column = table[name]
    if isinstance(column, Categorical) and column.numbers is None:
        return pd.util.hash_array(np.array(column.labels, object), categorize=False)[column.codes[rows]]
    values = np.array(column.numbers)[column.codes[rows]] if isinstance(column, Categorical) else column.values[rows]
    if values.dtype.kind == "f":
        values = values.astype(np.float64)
        whole = (values == np.rint(values)) & (np.abs(values) < 2**62)
        values = np.where(whole, np.where(whole, values, 0).astype(np.int64), values.view(np.int64))
    return pd.util.hash_array(values.astype(np.int64))


class Grid(NamedTuple):
    """Rows by (set of a person, place in the set, observation). An empty place repeats its set's first row."""

    rows: Ints
    present: Bools


def arrange(sets: Grouping, ranks: Ints, people: Grouping | None = None) -> list[Grid]:
    """Lay the rows out, each set in the order of `ranks`."""
    if not len(ranks):
        return []
    order = np.argsort(sets.codes * (int(ranks.max()) + 1) + ranks)
    sizes = np.bincount(sets.codes)
    starts = np.cumsum(sizes) - sizes
    if people is None:
        by_person, lengths = np.arange(len(sizes)), np.ones(len(sizes), np.intp)
    else:
        owners = people.codes[sets.first]
        by_person, lengths = np.argsort(owners, kind="stable"), np.bincount(owners)
    openings = np.cumsum(lengths) - lengths
    widths = sizes if people is None else np.maximum.reduceat(sizes[by_person], openings)
    classes = (256 * np.ceil(3 * np.log2(lengths)) + np.ceil(3 * np.log2(widths))).astype(np.intp)
    grids = []
    for size_class in np.flatnonzero(np.bincount(classes)):
        members = np.flatnonzero(classes == size_class)
        turns, places = np.arange(lengths[members].max())[:, None], np.arange(widths[members].max())[:, None]
        real = turns < lengths[members]
        own = by_person[openings[members] + turns * real][:, None]
        present = (places < sizes[own]) & real[:, None]
        grids.append(Grid(order[starts[own] + places * present], present))
    return grids


@dataclass(frozen=True)
class Sets:
    """Encoded choice sets. Arrays are (T, J, n): T sets of J places for each of n observations.

    In a fit the first place holds the chosen alternative. Dense features but the constant are differences from it.
    """

    storage: Storage
    dense: Floats
    cells: tuple[Ints, ...]
    multipliers: tuple[Floats | None, ...]
    alternatives: Ints
    offset: Floats | None
    """Added to the utility. It is minus infinity at an empty place, except at the first."""
    keys: Array | None = None
    """(n,): what each person's draws are keyed to."""

    @classmethod
    def laid_out(
        cls,
        design: Design,
        table: Table,
        grid: Grid,
        alternatives: Ints,
        offset: Floats | None,
        keys: Array | None = None,
    ) -> "Sets":
        """Blocks are encoded straight into place, so that the whole matrix is never held twice."""
        rows, present = grid
        empty = design.encode(table.take(slice(0)))
        dense = np.empty((len(empty.dense), *rows.shape))
        cells = tuple(np.empty(rows.shape, codes.dtype) for codes in empty.cells)
        multipliers = tuple(None if values is None else np.empty(rows.shape) for values in empty.multipliers)

        def fill(part: slice) -> None:
            own = rows[..., part]
            x = design.encode(table.take(own.ravel()))
            values = x.dense.reshape(len(dense), *own.shape)
            np.subtract(values[1:], values[1:, :, :1], out=dense[1:, ..., part])
            dense[0, ..., part] = 1
            for whole, found in zip((*cells, *multipliers), (*x.cells, *x.multipliers), strict=True):
                if whole is not None and found is not None:
                    whole[..., part] = found.reshape(own.shape)

        sum_blocks(fill, rows.shape[2], max(BLOCK_ROWS // (2 * rows.shape[0] * rows.shape[1]), 1))
        shift = None if offset is None else offset[rows] - offset[rows[:, :1]]
        if not present.all():
            shift = np.where(present, 0.0 if shift is None else shift, -np.inf)
            shift[:, 0] = 0.0
        return cls(design.storage, dense, cells, multipliers, alternatives[rows], shift, keys)

    def __len__(self) -> int:
        return self.alternatives.shape[-1]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.alternatives.shape

    def take(self, rows: Array | slice) -> "Sets":
        def part(values: Any) -> Any:
            return None if values is None else values[..., rows] if isinstance(rows, slice) else values.take(rows, -1)

        coded = tuple(map(part, self.cells)), tuple(map(part, self.multipliers))
        return Sets(self.storage, part(self.dense), *coded, *map(part, (self.alternatives, self.offset, self.keys)))

    @cached_property
    def matrix(self) -> Matrix:
        """With a row for each place. For a block at a time."""
        multipliers = tuple(None if values is None else values.ravel() for values in self.multipliers)
        dense = self.dense.reshape(len(self.dense), self.alternatives.size)
        return Matrix(self.storage, dense, tuple(cells.ravel() for cells in self.cells), multipliers)

    def differences(self, features: Ints) -> Floats:
        """These features, less their values at the first place: (P, T, J, n). For a block at a time."""
        if not self.cells:
            return self.dense[features]
        x = self.matrix.expanded()[features].reshape(len(features), *self.shape)
        return x - x[:, :, :1]


class Pieces(Chunks[T]):
    """Chunks that each hold any number of pieces, seen as one sequence of pieces."""

    def __init__(self, lists: Chunks[list[T]]) -> None:
        self.lists, self.in_memory = lists, lists.in_memory

    def map(self, function: Callable[[T], U]) -> "Pieces[U]":
        return Pieces(self.lists.map(lambda pieces: [function(piece) for piece in pieces]))

    def view(self, function: Callable[[T], U]) -> "Pieces[U]":
        return Pieces(self.lists.view(lambda pieces: [function(piece) for piece in pieces]))

    def results(self, function: Callable[[T], U]) -> Iterator[U]:
        return chain.from_iterable(self.lists.results(lambda pieces: [function(piece) for piece in pieces]))

    def reduce(self, function: Callable[[T], U], combine: Callable[[U, U], U] = add) -> U:
        # A chunk with no pieces has no result, so results travel in lists of at most one.
        def merged(left: list[U], right: list[U]) -> list[U]:
            return [combine(left[0], right[0])] if left and right else left or right

        return self.lists.reduce(lambda pieces: reduce(merged, ([function(p)] for p in pieces), []), merged)[0]
