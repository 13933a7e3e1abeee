"""Matched sets in rectangular arrays. Sets with about as many events and non-events form one piece."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from polytome.arrays import Array, Bools, Floats, Ints, last_axis
from polytome.engine.likelihood import Chunk
from polytome.errors import LimitError
from polytome.models.fixed_effects.groups import Groups

MOST_PAIRS = 100_000_000
"""A set's events times its non-events. The recursion keeps a number for each pair: 800 MB."""
# Finer classes of size would waste less on empty places, and more on the overhead of each piece.
_CLASSES_PER_DOUBLING = 1
# More classes than any size has, so that the classes of two sizes make one number.
_MOST_CLASSES = 256
# The numbers that a piece needs in one pass.
_PIECE_NUMBERS = 1_000_000
# A table this small is quickest as one piece, however many places stay empty.
_NUMBERS_IN_ONE_CLASS = 300_000
# A pilot sample takes one in this many of a piece's sets.
_STRIDE = 4


class Grid(NamedTuple):
    """Rows by (place, set). A set's rarer outcome comes first, and an empty place repeats the set's first row."""

    rows: Ints
    present: Bools
    rises: int
    """The places for the rarer outcome."""
    signs: Floats
    """What a switch does to the row's outcome: -1 at an event, 1 at a non-event, and 0 at an empty place."""


def grids(sets: Groups, events: Bools, width: int) -> Iterator[Grid]:
    """The sets that have both outcomes. `width` is the number of features."""
    sizes = np.bincount(sets.codes, minlength=sets.size)
    counts = np.bincount(sets.codes[events], minlength=sets.size)
    mostly_events = 2 * counts > sizes
    few = np.minimum(counts, sizes - counts)
    many = sizes - few
    _check_sizes(few, many)
    order = np.argsort(2 * sets.codes + (events == mostly_events[sets.codes]))
    starts = np.cumsum(sizes) - sizes
    classes = np.where(few > 0, _MOST_CLASSES * _size_class(few) + _size_class(many), -1)
    if len(few) * _numbers(few.max(initial=0), many.max(initial=0), width) <= _NUMBERS_IN_ONE_CLASS:
        classes = classes.clip(max=0)
    for size_class in np.unique(classes[classes >= 0]):
        members = np.flatnonzero(classes == size_class)
        rises, falls = int(few[members].max()), int(many[members].max())
        numbers = _numbers(rises, falls, width)
        for own in np.array_split(members, min(len(members) * numbers // _PIECE_NUMBERS + 1, len(members))):
            up, down = np.arange(rises)[:, None], np.arange(falls)[:, None]
            present = np.vstack([up < few[own], down < many[own]])
            within = np.vstack([np.broadcast_to(up, (rises, len(own))), down + few[own]])
            rows = order[starts[own] + within * present]
            yield Grid(rows, present, rises, (1.0 - 2 * events[rows]) * present)


def _numbers(rises: int, falls: int, width: int) -> int:
    """Those that one set of a piece needs in a pass."""
    return rises * falls + (rises + falls) * (2 * width + 6)


def _size_class(sizes: Ints) -> Ints:
    return np.ceil(_CLASSES_PER_DOUBLING * np.log2(np.maximum(sizes, 1))).astype(np.intp)


def _check_sizes(few: Ints, many: Ints) -> None:
    if (pairs := few * many).max(initial=0) > MOST_PAIRS:
        largest = pairs.argmax()
        raise LimitError(
            f"A set has {few[largest]:,} rows with one outcome and {many[largest]:,} with the other, and the limit of "
            f"their product is {MOST_PAIRS:,}. Use `binary` with `absorb`, which agrees with it in sets this large."
        )


@dataclass(frozen=True)
class Sets:
    """Encoded sets. Arrays are (J, n), and hold what a switch at a place adds to the set's total."""

    x: Floats
    """(P, J, n)"""
    offset: Floats
    """Minus infinity at an empty place."""
    rises: int

    @classmethod
    def laid_out(cls, x: Floats, offset: Floats | None, grid: Grid) -> "Sets":
        """`x` is (P, rows). Differences from a set's first row are exactly zero for a column that is constant there."""
        placed = x.take(grid.rows, axis=1)
        placed -= placed[:, :1].copy()
        placed *= grid.signs
        shift = 0.0 if offset is None else (offset[grid.rows] - offset[grid.rows[0]]) * grid.signs
        return cls(placed, np.where(grid.present, shift, -np.inf), grid.rises)

    def __len__(self) -> int:
        return self.offset.shape[1]

    def take(self, rows: Array | slice) -> "Sets":
        return Sets(last_axis(self.x, rows), last_axis(self.offset, rows), self.rises)

    def pairs(self, values: Array) -> Array:
        """From values (..., J, n), their sums over each pair of an event and a non-event: (..., pairs, n)."""
        sums = values[..., : self.rises, None, :] + values[..., None, self.rises :, :]
        return sums.reshape(*values.shape[:-2], sums.shape[-3] * sums.shape[-2], len(self))


def sets_of(chunk: Chunk) -> Sets:
    assert isinstance(chunk.x, Sets)
    return chunk.x


def pilot_pieces(pieces: list[Chunk]) -> list[Chunk]:
    """A sample to start from, weighted up to about the information of all the sets.

    Each piece has a large overhead, so the sample comes from the few that hold the most sets.
    """
    longest = max(map(len, pieces), default=0)
    sample = [piece.take(slice(None, None, _STRIDE)) for piece in pieces if 2 * len(piece) >= longest]
    factor = sum(map(_rough_information, pieces)) / (sum(map(_rough_information, sample)) or 1.0)
    return [replace(piece, weights=factor * _weights(piece), units=None) for piece in sample]


def _weights(piece: Chunk) -> Floats:
    return np.ones(len(piece)) if piece.weights is None else piece.weights


def _rough_information(piece: Chunk) -> float:
    """With no slopes, k events among n rows have k (n - k) / n times the information of one row's variance."""
    sizes = np.isfinite(sets_of(piece).offset).sum(axis=0)
    return float(_weights(piece) @ (piece.y * (sizes - piece.y) / sizes))
