"""Long data as choice sets, with their features in rectangular arrays.

Observations (sets, or people in a panel) of about the same size form one piece, so padding never grows far.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polytome.arrays import Array, Bools, Floats, Ints, last_axis
from polytome.chunks.block_sizes import BLOCK_ROWS
from polytome.chunks.threads import sum_blocks
from polytome.data.columns import DataTable
from polytome.design.encoding import Design
from polytome.design.matrix import Matrix, Storage
from polytome.design.units import Grouping
from polytome.engine.likelihood import Chunk

# Sizes in one class differ by at most a third of a doubling, 26%, which bounds the padding.
_CLASSES_PER_DOUBLING = 3
# More classes than any size has, so that the classes of two sizes make one number.
_MOST_CLASSES = 256


class SetGrid(NamedTuple):
    """Rows by (set of a person, place in the set, observation). An empty place repeats its set's first row."""

    rows: Ints
    present: Bools


def _size_class(sizes: Ints) -> Ints:
    return np.ceil(_CLASSES_PER_DOUBLING * np.log2(sizes)).astype(np.intp)


def set_grids(sets: Grouping, ranks: Ints, people: Grouping | None = None) -> list[SetGrid]:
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
    classes = _MOST_CLASSES * _size_class(lengths) + _size_class(widths)
    grids = []
    for size_class in np.flatnonzero(np.bincount(classes)):
        members = np.flatnonzero(classes == size_class)
        turns = np.arange(lengths[members].max())[:, None]
        places = np.arange(widths[members].max())[:, None]
        real = turns < lengths[members]
        own = by_person[openings[members] + turns * real][:, None]
        present = (places < sizes[own]) & real[:, None]
        grids.append(SetGrid(order[starts[own] + places * present], present))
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
    proposals: Floats | None = None
    """Where each person's draws come from, while a mixed logit climbs."""

    @classmethod
    def laid_out(
        cls,
        design: Design,
        table: DataTable,
        grid: SetGrid,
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
        return Sets(
            self.storage,
            last_axis(self.dense, rows),
            tuple(last_axis(cells, rows) for cells in self.cells),
            tuple(last_axis(values, rows) for values in self.multipliers),
            last_axis(self.alternatives, rows),
            last_axis(self.offset, rows),
            last_axis(self.keys, rows),
            last_axis(self.proposals, rows),
        )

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


def sets_of(chunk: Chunk) -> Sets:
    """The features of a choice model's chunk."""
    assert isinstance(chunk.x, Sets)
    return chunk.x
