"""The rows of one grouping factor, sorted by group and cut into blocks of whole groups."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.engine.likelihood import Chunk
from polytome.models.mixed.rows import GroupedMatrix, factor_rows


class LastModes(NamedTuple):
    """Where the modes were in an earlier pass. The next search starts there, which only saves time."""

    theta: Floats
    modes: Floats
    """(q, G)"""
    slopes: Floats | None
    """(q, parameters, G)"""

    def near(self, theta: Floats) -> Floats:
        return self.modes if self.slopes is None else self.modes + (theta - self.theta) @ self.slopes


@dataclass(frozen=True)
class SortedMatrix(GroupedMatrix):
    """Rows in the order of their codes."""

    last_modes: dict[tuple[int, int], LastModes] = field(default_factory=dict, compare=False)
    """By the number of effects and of parameters."""

    @cached_property
    def bounds(self) -> Ints:
        """The first row of each group that has any, and then the number of rows."""
        return np.append(np.flatnonzero(np.diff(self.factors[0].codes, prepend=-1)), len(self))


def sorted_by_group(chunk: Chunk) -> Chunk:
    if isinstance(chunk.x, SortedMatrix):
        return chunk
    codes, groups, _ = factor_rows(chunk)[0]
    if (codes[1:] < codes[:-1]).any():
        # NumPy sorts narrow integers by radix, in linear time.
        chunk = chunk.take(np.argsort(codes.astype(np.min_scalar_type(groups)), kind="stable"))
    x = chunk.matrix
    return replace(chunk, x=SortedMatrix(x.storage, x.dense, x.cells, x.multipliers, factor_rows(chunk)))


def sorted_matrix(chunk: Chunk) -> SortedMatrix:
    assert isinstance(chunk.x, SortedMatrix)
    return chunk.x


def group_slices(bounds: Ints, row_cost: float, group_cost: float) -> list[slice]:
    """Runs of groups that each cost about one. There is one run, or an even number to share between threads."""
    costs = bounds * row_cost + np.arange(len(bounds)) * group_cost
    count = 1 if costs[-1] < 1 else 2 * int(np.ceil(costs[-1] / 2))
    ends = np.unique(np.searchsorted(costs, np.linspace(0, costs[-1], count + 1)))
    return [slice(start, stop) for start, stop in pairwise(ends.tolist())]


class Block:
    """Some whole groups. It moves arrays between their rows and the groups, on the last axis."""

    def __init__(self, chunk: Chunk, groups: slice) -> None:
        bounds = sorted_matrix(chunk).bounds[groups.start : groups.stop + 1]
        self.rows = chunk.take(slice(bounds[0], bounds[-1]))
        self.starts, self.sizes = bounds[:-1] - bounds[0], np.diff(bounds)
        self.columns = factor_rows(self.rows)[0].columns
        self._only_intercept = len(self.columns) == 1 and bool((self.columns == 1).all())

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def codes(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.sizes)

    def spread(self, values: Floats) -> Floats:
        """Each group's values, in each of its rows."""
        return np.repeat(values, self.sizes, axis=-1)

    def sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts, axis=-1)

    def to_directions(self, values: Floats, axis: int = 0) -> Floats:
        """For rows: replace an axis of q effects by one of the d moves that they cause."""
        if self._only_intercept:
            return values
        leading = values.swapaxes(0, axis)
        by_column = leading.reshape(-1, len(self.columns), *leading.shape[1:])
        return np.asarray(np.einsum("dc...n,cn->d...n", by_column, self.columns)).swapaxes(0, axis)

    def to_effects(self, values: Floats, axes: int = 1) -> Floats:
        """For rows: turn derivatives in the d moves, on the first axes, into derivatives in the q effects."""
        if self._only_intercept:
            return values
        for axis in range(axes):
            columns = np.expand_dims(self.columns, tuple(range(1, values.ndim - axis - 1)))
            products = np.expand_dims(values, axis + 1) * columns
            values = products.reshape(*values.shape[:axis], -1, *values.shape[axis + 1 :])
        return values
