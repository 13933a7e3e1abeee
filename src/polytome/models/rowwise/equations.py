"""From parameters to each row's predictors, and from any family's row derivatives back to gradient and Hessian."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.block_sizes import LIKELIHOOD_NUMBERS
from polytome.chunks.threads import quietly, sum_blocks
from polytome.design.matrix import Coefficients, Matrix, Storage, Sums
from polytome.engine.likelihood import Chunk
from polytome.families.base import Family
from polytome.linalg.arrowhead import Arrowhead, Information, submatrix
from polytome.linalg.products import cross_numbers
from polytome.linalg.triangles import pair_numbers, upper_pairs
from polytome.models.parameters import Layout

# A block's size, in rows, may double once the table holds this many blocks' worth of numbers.
_LARGE_TABLE_BLOCKS = 4
# In single precision it takes half the room, and doubles once there are so many blocks.
_ROUNDED_BLOCKS = 4
# Fewer rows than these would not outweigh the overhead of a block, unless they take too much memory.
_FEWEST_ROWS = 256
_FEWEST_ROWS_WITH_INFORMATION = 1024
_MOST_NUMBERS = 20_000_000

T = TypeVar("T")
GradientSums = tuple[Sums, Floats | None]
"""For the wide equations, and for the single parameters if there are any. They add up over blocks."""
InformationSums = tuple[Sums, Sums | None, Floats | None]
"""Wide by wide, single by wide, and single by single."""


class Prepared(NamedTuple):
    """Parameters, ready to be applied to blocks of rows."""

    wide: Coefficients
    constants: Floats | None
    """What the single parameters add to each predictor, if there are any."""


class Equations:
    """A family's predictors, as linear functions of the parameters. Every predictor is a sum of equations."""

    def __init__(self, family: Family, layout: Layout, storage: Storage) -> None:
        self.family, self.layout, self.storage = family, layout, storage
        self.size = len(layout.features)
        # The first `_split` parameters belong to `_count` wide equations, and the rest are single.
        self.wide_count = len(layout.wide)
        self._split = self.size - len(layout.scalar_bounds)
        self.wide_loadings, self._scalar = layout.loadings[:, : self.wide_count], layout.loadings[:, self.wide_count :]
        self.is_direct = layout.is_direct
        self._places = layout.equations[: self._split], layout.features[: self._split]
        self._has_every_feature = self._split == self.wide_count * storage.size > 0

    def block_rows(self, information: bool = False) -> int:
        """Enough rows to outweigh the overhead and the size of the sums, and few enough to stay in cache."""
        predictors, width = len(self.wide_loadings), len(self.storage.dense)
        # A family keeps about six temporaries for each predictor. Dense columns are only read, and count half.
        numbers = 6 * predictors + 4 + width // 2
        if not information:
            return max(LIKELIHOOD_NUMBERS // numbers, _FEWEST_ROWS)
        numbers += len(self.family.pairs[0]) + cross_numbers(width, self.wide_count * (self.wide_count + 1) // 2)
        fewest = min(_FEWEST_ROWS_WITH_INFORMATION, _MOST_NUMBERS // numbers) + 1
        return max(LIKELIHOOD_NUMBERS // numbers, fewest, self.storage.cell_count // 2)

    @cached_property
    def _block_rows(self) -> tuple[int, int]:
        return self.block_rows(False), self.block_rows(True)

    # From parameters to predictors

    def prepare(self, theta: Floats) -> Prepared:
        if self._has_every_feature:
            coefficients = theta[: self._split].reshape(self.wide_count, self.storage.size)
        else:
            coefficients = np.zeros((self.wide_count, self.storage.size))
            coefficients[self._places] = theta[: self._split]
        constants = np.dot(self._scalar, theta[self._split :, None]) if self.size > self._split else None
        return Prepared(self.storage.spread(coefficients), constants)

    def linear(self, prepared: Prepared, x: Matrix, constants: bool = True) -> Floats:
        """The predictors (M, n), with no offset. Leave out the constants where x is a derivative."""
        return self._loaded(x.times(prepared.wide), prepared.constants if constants else None)

    def _loaded(self, equations: Floats, constants: Floats | None) -> Floats:
        """The predictors, from the values of the wide equations and in their precision."""
        if self.is_direct:
            return equations
        loadings = self.wide_loadings.astype(equations.dtype, copy=False)
        eta = loadings * equations if self.wide_count == 1 else loadings @ equations
        if constants is not None:
            eta += constants.astype(eta.dtype, copy=False)
        return eta

    def finite_predictors(self, prepared: Prepared, block: Chunk) -> Floats:
        """The predictors with the offset."""
        eta = self.linear(prepared, block.matrix)
        if block.offset is not None:
            eta += self.layout.offset_loadings[:, None] * block.offset
        return eta

    def predictors(self, prepared: Prepared, block: Chunk) -> Floats:
        """The predictors as the family takes them: with the offset, and in the limit where indices have diverged."""
        eta = self.finite_predictors(prepared, block)
        return eta if block.divergence is None else self.family.limit(eta, block.divergence)

    # From derivatives in the predictors to derivatives in the parameters

    def gradient_sums(self, x: Matrix, first: Floats) -> GradientSums:
        """The sums behind the gradient, for derivatives (M, n) or a stack of them (k, M, n). They add up."""
        if self.is_direct:
            return x.sums(stacked_rows(first).astype(x.dense.dtype, copy=False)), None
        loadings = self.wide_loadings.astype(first.dtype, copy=False)
        wide = stacked_rows(loadings.T @ first)
        return x.sums(wide.astype(x.dense.dtype, copy=False)), first.sum(axis=-1) @ self._scalar

    def gradient(self, sums: GradientSums) -> Floats:
        """(k, size), where k is 1 unless a stack was summed."""
        wide_sums, scalars = sums
        wide = self._by_parameter(wide_sums)
        return wide if scalars is None else np.concatenate([wide, scalars.reshape(len(wide), -1)], axis=1)

    def unit_gradients(self, x: Matrix, first: Floats, units: Ints, count: int) -> Floats:
        """The gradient within each of `count` units, for a stack of derivatives (k, M, n): (k, size, count)."""
        wide = x.unit_sums(stacked_rows(first if self.is_direct else self.wide_loadings.T @ first), units, count)
        if self._has_every_feature and self.size == self._split:
            return wide.reshape(len(first), self.size, count)
        wide = wide.reshape(len(first), self.wide_count, self.storage.size, count)[:, *self._places]
        scalars = [np.bincount(units, row, count) for row in stacked_rows(self._scalar.T @ first)]
        return np.concatenate([wide, np.reshape(scalars, (len(first), self._scalar.shape[1], count))], axis=1)

    def _by_parameter(self, sums: Sums) -> Floats:
        """Sums for each of the wide equations, or for a stack of k such sets, as (k, wide parameters)."""
        by_feature = self.storage.collect(sums)
        if self._has_every_feature:
            return by_feature.reshape(-1, self._split)
        return by_feature.reshape(-1, self.wide_count, self.storage.size)[:, *self._places]

    @cached_property
    def _pair_maps(self) -> tuple[Floats, Floats]:
        """From the family's pairs of predictors to pairs of wide equations, and to scalar-by-wide pairs."""
        left, right = self.family.pairs

        def pair_map(first: Floats, second: Floats) -> Floats:
            return (first[left] * second[right] + (left != right)[:, None] * first[right] * second[left]).T

        rows, columns = upper_pairs(self.wide_count)
        scalars, wides = np.divmod(np.arange(self._scalar.shape[1] * self.wide_count), self.wide_count)
        own = pair_map(self.wide_loadings[:, rows], self.wide_loadings[:, columns])
        return own, pair_map(self._scalar[:, scalars], self.wide_loadings[:, wides])

    @cached_property
    def _same_pairs(self) -> bool:
        own, packed = self.family.pairs, upper_pairs(self.wide_count)
        return self.is_direct and (own is packed or np.array_equal(own, packed))

    def information_sums(self, x: Matrix, information: Floats, single: bool = False) -> InformationSums:
        """The sums behind the information, from the family's (pairs, n). They add up."""
        if self._same_pairs:
            return x.cross_sums(information, single), None, None
        own, mixed = self._pair_maps
        wide = x.cross_sums(own @ information, single)
        if not len(mixed):
            return wide, None, None
        totals = np.zeros((len(self.wide_loadings),) * 2)
        totals[self.family.pairs] = totals[self.family.pairs[::-1]] = information.sum(axis=1)
        return wide, x.sums(mixed @ information), self._scalar.T @ totals @ self._scalar

    @property
    def _pair_numbers(self) -> Ints:
        """Where each pair of wide equations stands in the packed triangle."""
        return pair_numbers(self.wide_count)

    def information(self, sums: InformationSums) -> Information:
        wide_sums, mixed_sums, corner = sums
        equations, features = self._places
        wide: Information
        if self.storage.has_wide_factor:
            wide = self.storage.collect_arrowhead(wide_sums, self._pair_numbers, equations, features)
        elif self.wide_count == 1:
            wide = submatrix(self.storage.collect_cross(wide_sums)[0], features)
        elif self._has_every_feature:
            blocks = self.storage.collect_cross(wide_sums).take(self._pair_numbers, axis=0)
            wide = blocks.swapaxes(1, 2).reshape(self._split, self._split)
        else:
            cross = self.storage.collect_cross(wide_sums)
            wide = cross[self._pair_numbers[equations[:, None], equations], features[:, None], features]
        if mixed_sums is None or corner is None:
            return wide
        mixed = self._by_parameter(mixed_sums)
        if isinstance(wide, Arrowhead):
            return wide.bordered(mixed, corner)
        return np.concatenate([np.concatenate([wide, mixed]), np.concatenate([mixed.T, corner])], axis=1)

    def sum_by_block(
        self, function: Callable[[Chunk], T], chunk: Chunk, information: bool = False, rounded: bool = False
    ) -> T:
        # Larger blocks wait less for the interpreter lock, but should stay small beside the table.
        size, rows = len(chunk), self._block_rows[information]
        if size <= rows:
            return quietly(function, chunk)
        growth = min(max(size * len(self.storage.dense) / (_LARGE_TABLE_BLOCKS * LIKELIHOOD_NUMBERS), 1), 2)
        if rounded and size >= _ROUNDED_BLOCKS * self.block_rows():
            growth = 2
        return sum_blocks(lambda rows: function(chunk.take(rows)), size, int(growth * rows))


def stacked_rows(values: Floats) -> Floats:
    """All axes but the last, as one."""
    return values.reshape(int(np.prod(values.shape[:-1])), values.shape[-1]) if values.ndim > 2 else values
