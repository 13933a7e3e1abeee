"""Where the non-zeros of I + A'WA lie. It depends on the groups alone, so it is worked out once.

A row has Q effects: those of its nested groups from the finest outwards, and then those of its crossed groups.
All effects together are one vector, in which each factor has a block (width, groups).
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from itertools import pairwise
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array

from polytome.arrays import Floats, Ints
from polytome.chunks.threads import blas_for_dense, map_blocks
from polytome.linalg.effects.arrangement import EffectCodes

# Above this share of non-zeros, a matrix times its own transpose is quicker dense than sparse.
_DENSE_SHARE = 0.05
# And above this share, so is its product with a dense matrix.
_DENSE_PRODUCT_SHARE = 0.25
# Setting up a sparse matrix costs as much as working with a dense one of this many numbers.
_ALWAYS_DENSE = 20_000
# Dense rows are made this many numbers at a time, to stay in cache.
_BLOCK_NUMBERS = 200_000

T = TypeVar("T")


def bin_sums(places: Ints, values: Floats, size: int) -> Floats:
    """Sums along the last axis, by place."""
    rows = values.reshape(math.prod(values.shape[:-1]), len(places))
    sums = [np.bincount(places, row, size) for row in rows]
    return np.reshape(sums, (*values.shape[:-1], size))


class Links:
    """The pairs of a nested group and a crossed effect that share a row, sorted by group."""

    def __init__(self, groups: Ints, columns: Ints, shape: tuple[int, int]) -> None:
        """`groups` and `columns` are those of the members' links, which may repeat."""
        self.shape = shape
        self.keys, self.of_members = np.unique(groups * shape[1] + columns, return_inverse=True)
        self.groups, self.columns = np.divmod(self.keys, shape[1])
        self.bounds = np.searchsorted(self.groups, np.arange(shape[0] + 1))
        self.is_small = shape[0] * shape[1] <= _ALWAYS_DENSE

    def __len__(self) -> int:
        return len(self.keys)

    def group_sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.bounds[:-1], axis=-1)

    def matrix(self, values: Floats) -> Floats | csr_array:
        """The matrix (groups, crossed effects) with these values at the links."""
        if not self.is_small:
            return csr_array((values, self.columns, self.bounds), self.shape)
        matrix = np.zeros(self.shape)
        matrix.ravel()[self.keys] = values
        return matrix

    def _in_blocks(self, function: Callable[[slice, csr_array], T], values: Floats) -> Iterator[T]:
        """Apply a function to some groups at a time: to the places of their links, and their rows of the matrix."""
        groups, size = self.shape

        def of_block(block: slice) -> T:
            bounds = self.bounds[block.start : block.stop + 1]
            own = slice(bounds[0], bounds[-1])
            return function(
                own, csr_array((values[own], self.columns[own], bounds - bounds[0]), (len(bounds) - 1, size))
            )

        return map_blocks(of_block, groups, max(_BLOCK_NUMBERS // size, 2))

    def gram(self, matrix: Floats | csr_array) -> Floats:
        """matrix' matrix"""
        groups, size = self.shape
        if isinstance(matrix, np.ndarray):
            return matrix.T @ matrix
        if len(self) < _DENSE_SHARE * groups * size:
            return np.asarray((matrix.T @ matrix).toarray().T)
        if size * size <= _BLOCK_NUMBERS:
            return reduce(np.add, self._in_blocks(lambda _, rows: _dense_gram(rows), matrix.data))
        # Each block's result is now the larger part, so blocks are square and come one at a time.
        with blas_for_dense(size):
            return reduce(np.add, (_dense_gram(matrix[first : first + size]) for first in range(0, groups, size)))

    def of_product(self, values: Floats, square: Floats) -> Floats:
        """The entries of matrix(values) @ square at the links."""
        if self.is_small:
            return np.asarray((self.matrix(values) @ square).take(self.keys))
        is_dense = len(self) > _DENSE_PRODUCT_SHARE * self.shape[0] * self.shape[1]

        def of_block(own: slice, rows: csr_array) -> Floats:
            product = (rows.toarray() if is_dense else rows) @ square
            return np.asarray(product.take(self.keys[own] - self.groups[own.start] * self.shape[1]))

        return np.concatenate(list(self._in_blocks(of_block, values)))


def _dense_gram(rows: csr_array) -> Floats:
    dense: Floats = rows.toarray()
    return dense.T @ dense


class Level:
    """A nested factor. Its members are the groups of the level before, or the rows; a group's are adjacent."""

    def __init__(self, holders: Ints, width: int, first_effect: int, links: Links | None) -> None:
        self.holders, self.width, self.links = holders, width, links
        self.starts = np.flatnonzero(np.diff(holders, prepend=-1))
        self.groups = len(self.starts)
        self.effects = slice(first_effect, first_effect + width * self.groups)

    def sums(self, values: Floats) -> Floats:
        """Sums over each group's members, along the last axis."""
        return np.add.reduceat(values, self.starts, axis=-1)

    def for_members(self, values: Floats) -> Floats:
        """Each group's values, repeated for its members."""
        return values.take(self.holders, axis=-1)


class Pattern:
    """For rows that are sorted by their nested factors. Groups are numbered as `EffectCodes.take` does it."""

    def __init__(self, nested: Sequence[EffectCodes], crossed: Sequence[EffectCodes]) -> None:
        self.factors = [*nested, *crossed]
        self.bounds = np.cumsum([0, *(factor.effects for factor in self.factors)]).tolist()
        self.size = self.bounds[-1]
        self.places = np.concatenate(
            [
                first + factor.groups * np.arange(factor.width)[:, None] + factor.codes
                for first, factor in zip(self.bounds, self.factors, strict=False)
            ]
        )
        """(Q, n): where each row's effects stand in the vector."""
        self.nested_width = sum(factor.width for factor in nested)
        self.first_crossed = self.bounds[len(nested)]
        self.crossed_size = self.size - self.first_crossed
        self.levels = self._levels(len(nested))

    def _levels(self, count: int) -> list[Level]:
        levels = []
        first_rows: Ints = np.arange(self.places.shape[1])
        members = np.tile(first_rows, len(self.places) - self.nested_width)
        columns = self.places[self.nested_width :].ravel() - self.first_crossed
        for factor, first_effect in zip(self.factors[:count], self.bounds, strict=False):
            holders = factor.codes[first_rows]
            links = None
            if self.crossed_size:
                links = Links(holders[members], columns, (factor.groups, self.crossed_size))
                members, columns = links.groups, links.columns
            levels.append(Level(holders, factor.width, first_effect, links))
            first_rows = first_rows[levels[-1].starts]
        return levels

    @cached_property
    def crossed_cells(self) -> Ints:
        """(crossed width, crossed width, n): where each pair of a row's crossed effects stands in the dense matrix."""
        columns = self.places[self.nested_width :] - self.first_crossed
        return columns[:, None] * self.crossed_size + columns

    def for_rows(self, effects: Floats) -> Floats:
        """Each row's effects, (..., Q, n)."""
        return effects.take(self.places, axis=-1)

    def sums(self, values: Floats) -> Floats:
        """Values (..., Q, n) summed for each effect."""
        return bin_sums(self.places.ravel(), values.reshape(*values.shape[:-2], -1), self.size)

    def by_factor(self, effects: Floats) -> list[Floats]:
        """Views (..., width, groups) of a vector of effects, or of a stack of them."""
        return [
            effects[..., first:last].reshape(*effects.shape[:-1], factor.width, factor.groups)
            for (first, last), factor in zip(pairwise(self.bounds), self.factors, strict=True)
        ]
