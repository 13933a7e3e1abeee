"""A design matrix that keeps factors as codes, and its products. Rows are the last, contiguous axis.

Factors are packed into groups, and a row is in one cell of each group. Products are summed by cell over blocks of
rows, and turned into sums by feature once at the end. So a row costs its non-zeros, whatever the number of levels.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from polytome.arrays import Array, Floats, Ints
from polytome.chunks.block_sizes import LIKELIHOOD_NUMBERS
from polytome.chunks.threads import list_threads, sum_blocks
from polytome.linalg.arrowhead import Arrowhead, Information
from polytome.linalg.bins import MANY_PRODUCTS, bin_products, bin_sums
from polytome.linalg.products import (
    SMALL_BLOCK,
    SYMMETRIC_PRODUCT_WIDTH,
    cross_of_weighted,
    inner_products,
    weighted_crosses,
)

# From this many levels on, a factor's diagonal block is kept apart.
_WIDE = 200
# With fewer rows of weights, a sorted copy of the table is not worth its memory.
_WEIGHTS_WORTH_SORTING = 30
_GATHER_WORTH_THREADS = 30_000
# Up to so many cells times features, the map between them is a plain matrix.
_SMALL_MAP = 4096

Sums = tuple[Floats, ...]
"""Sums by cell. They add up over blocks, and `Storage` turns them into sums by feature."""


class Coefficients(NamedTuple):
    dense: Floats
    tables: list[Floats]


class _Maps(NamedTuple):
    """Zeros and ones, for the features that each dense row is and that each cell switches on."""

    dense: Floats
    cells: Floats

    def cross(self, of_dense: Floats, with_dense: Floats, own: Floats) -> Floats:
        half = self.dense.T @ (of_dense @ self.dense / 2 + with_dense @ self.cells)
        half += (self.cells.T * own[:, None]) @ self.cells / 2
        return half + half.swapaxes(1, 2)


@dataclass(frozen=True)
class Storage:
    size: int
    """The number of features, F."""
    dense: Ints
    """The feature of each dense row. The first is the constant."""
    groups: tuple[Ints, ...]
    """Per group (terms, cells): the feature that a cell switches on in each term, or F for none."""

    @cached_property
    def cell_count(self) -> int:
        """How many sums one row of weights gives in `Matrix.cross_sums`."""
        cells = [group.shape[1] for group in self.groups]
        return (len(self.dense) + 1) * sum(cells) + sum(a * b for a, b in combinations(cells, 2))

    @cached_property
    def _maps(self) -> _Maps | None:
        """For one group of few cells, where a few matrix products cost less than any indexing."""
        if len(self.groups) != 1 or max(self.groups[0].shape[1], self.size) * self.size > _SMALL_MAP:
            return None
        identity = np.eye(self.size + 1, self.size)
        return _Maps(identity[self.dense], identity[self.groups[0]].sum(axis=0))

    def _maps_for(self, sums: Sums) -> _Maps | None:
        """A product would spread a sum that is not finite over all the features."""
        return self._maps if self._maps is not None and math.isfinite(sums[0].sum() + sums[1].sum()) else None

    def spread(self, coefficients: Floats) -> Coefficients:
        """Prepare coefficients (E, F) for `Matrix.times`."""
        if not self.groups:
            return Coefficients(coefficients, [])
        if self._maps is not None:
            return Coefficients(coefficients.take(self.dense, axis=1), [coefficients @ self._maps.cells.T])
        padded = np.concatenate([coefficients, np.zeros((len(coefficients), 1))], axis=1)
        return Coefficients(padded[:, self.dense], [padded.take(group, axis=1).sum(axis=1) for group in self.groups])

    def collect(self, sums: Sums) -> Floats:
        """X' v, (E, F), from `Matrix.sums`."""
        if not self.groups:
            return sums[0]
        if (maps := self._maps_for(sums)) is not None:
            return sums[0] @ maps.dense + sums[1] @ maps.cells
        total = np.zeros((len(sums[0]), self.size + 1))
        for by_cell, group in zip(sums[1:], self.groups, strict=True):
            total += self._by_feature(by_cell, group)
        total[:, self.dense] = sums[0]
        return total[:, :-1]

    @cached_property
    def _wide_levels(self) -> Ints | None:
        """Each feature's level of the widest term, or -1. None unless that term is worth keeping apart.

        A model of two parts may have the term twice, and both copies then have the same levels.
        """
        terms = [(group, term) for group in self.groups for term in group if len(term) >= _WIDE]
        if not terms:
            return None
        group, widest = max(terms, key=lambda pair: len(np.unique(pair[1])))
        levels, has_level = np.full(self.size, -1), widest < self.size
        for term in group:
            if np.array_equal(term < self.size, has_level) and len(np.unique((term - widest)[has_level])) == 1:
                levels[term[has_level]] = widest[has_level]
        return levels if np.count_nonzero(levels >= 0) >= max(_WIDE, self.size / 2) else None

    def collect_cross(self, sums: Sums) -> Floats:
        """X' diag(w) X for each row of weights, (k, F, F), from `Matrix.cross_sums`."""
        if not self.groups:
            return sums[0]
        if (maps := self._maps_for(sums)) is not None:
            return maps.cross(*sums)
        return self._cross_rows(sums, np.arange(self.size))[0]

    def gains_from_sorting(self, weights: int) -> bool:
        """Whether `Matrix.cross_sums` of so many rows of weights is much quicker once rows are sorted by cell."""
        return bool(self.groups) and weights >= _WEIGHTS_WORTH_SORTING and weights * len(self.dense) >= MANY_PRODUCTS

    @property
    def has_wide_factor(self) -> bool:
        return self._wide_levels is not None

    @cached_property
    def narrow_size(self) -> int:
        """The number of features apart from those of a wide factor."""
        return self.size if self._wide_levels is None else int(np.count_nonzero(self._wide_levels < 0))

    def collect_compactly(self, sums: Sums) -> Information:
        """X' diag(w) X for a single row of weights. It is an `Arrowhead` where that saves much."""
        if not self.has_wide_factor:
            return self.collect_cross(sums)[0]
        return self.collect_arrowhead(sums, np.zeros((1, 1), int), np.zeros(self.size, int), np.arange(self.size))

    def collect_arrowhead(self, sums: Sums, pairs: Ints, equations: Ints, features: Ints) -> Arrowhead:
        """The information of parameters in several equations. `pairs` says which row of weights each two have."""
        assert self._wide_levels is not None
        outside, levels = np.flatnonzero(self._wide_levels < 0), self._wide_levels[features]
        rows, diagonal = self._cross_rows(sums, outside)
        head = np.flatnonzero(levels < 0)
        rows = rows[pairs[equations[head, None], equations], np.searchsorted(outside, features[head, None]), features]

        # Two parameters of the tail meet only where they belong to the same level.
        left, right = _pairs_within(levels)
        starts = np.searchsorted(left, np.arange(len(features) + 1))
        values = diagonal[pairs[equations[left], equations[right]], features[left]]
        return Arrowhead(head, rows, csr_array((values, right, starts), (len(features),) * 2))

    def _cross_rows(self, sums: Sums, wanted: Ints) -> tuple[Floats, Floats]:
        """Some rows of the cross-products, the dense features' among them; and the coded features' diagonal."""
        count, width = len(sums[0]), self.size + 1
        # The last row and column take what is not wanted.
        cross, diagonal = np.zeros((count, len(wanted) + 1, width)), np.zeros((count, width))
        place = np.full(width, len(wanted))
        place[wanted] = np.arange(len(wanted))
        pieces = iter(sums[1:])
        for group in self.groups:
            with_dense, own = next(pieces), next(pieces)
            border = self._by_feature(with_dense.reshape(-1, group.shape[1]), group).reshape(count, -1, width)
            cross[:, place[self.dense], :] += border
            cross[:, :-1, self.dense] += border[:, :, wanted].swapaxes(1, 2)
            diagonal += self._by_feature(own, group)
            for left, right in permutations(group, 2):
                for matrix, row in zip(cross.reshape(count, -1), own, strict=True):
                    np.add.at(matrix, place[left] * width + right, row)
        for first, second in combinations(self.groups, 2):
            both = next(pieces).reshape(-1, second.shape[1])
            rows, columns = np.unique(first), np.unique(second)
            half = self._by_feature(both, second, columns).reshape(count, -1, len(columns))
            block = self._by_feature(half.swapaxes(1, 2).reshape(-1, first.shape[1]), first, rows)
            block = block.reshape(count, len(columns), len(rows))
            cross[:, place[columns, None], rows] += block
            cross[:, place[rows, None], columns] += block.swapaxes(1, 2)
        cross[:, place[wanted], wanted] = diagonal[:, wanted]
        cross[:, place[self.dense, None], self.dense] = sums[0]
        return cross[:, :-1, :-1], diagonal[:, :-1]

    def _by_feature(self, by_cell: Floats, group: Ints, features: Ints | None = None) -> Floats:
        """Sums (k, cells) as sums for each of `features`, by default all F + 1."""
        width = self.size + 1 if features is None else len(features)
        starts = np.arange(len(by_cell))[:, None] * width
        places = group if features is None else np.searchsorted(features, group)
        totals = (np.bincount((starts + term).ravel(), by_cell.ravel(), starts.size * width) for term in places)
        return np.asarray(sum(totals), float).reshape(-1, width)


@dataclass(frozen=True)
class Matrix:
    storage: Storage
    dense: Floats
    cells: tuple[Ints, ...] = ()
    multipliers: tuple[Floats | None, ...] = ()
    """Per group, the number that its factors interact with, if any."""

    def __len__(self) -> int:
        return self.dense.shape[1]

    def take(self, rows: Array | slice) -> "Matrix":
        if isinstance(rows, slice) and rows == slice(0, len(self)):
            # A table of one block keeps what it has cached from pass to pass.
            return self
        multipliers = tuple(None if values is None else values[rows] for values in self.multipliers)
        return Matrix(self.storage, self.dense_rows(rows), tuple(cells[rows] for cells in self.cells), multipliers)

    def in_single_precision(self) -> "Matrix":
        """Its products with coefficients and with values take half the time, and keep seven digits."""
        return Matrix(self.storage, self.dense.astype(np.float32), self.cells, self.multipliers)

    def dense_rows(self, rows: Array | slice) -> Floats:
        if isinstance(rows, slice):
            return self.dense[:, rows]
        if len(rows) < _GATHER_WORTH_THREADS:
            return self.dense.take(rows, axis=1)
        taken = np.empty((len(self.dense), len(rows)), self.dense.dtype)
        list_threads(lambda i: self.dense[i].take(rows, out=taken[i], mode="wrap"), range(len(taken)))
        return taken

    @cached_property
    def _groups(self) -> list[tuple[Ints, Floats | None, Ints]]:
        """Cells are stored narrow, and widened once for the block in hand."""
        wide = [cells.astype(np.intp) for cells in self.cells]
        return list(zip(wide, self.multipliers, self.storage.groups, strict=True))

    @cached_property
    def _dense_products(self) -> Floats:
        """Each row's products of dense features, (n, width * width). A small table keeps them from pass to pass."""
        return (self.dense[:, None] * self.dense).reshape(len(self.dense) ** 2, len(self)).T

    @property
    def numbers(self) -> Floats:
        """The dense features but the constant, and then the numbers that factors interact with."""
        multipliers = [values for values in self.multipliers if values is not None]
        return np.vstack([self.dense[1:], *multipliers]) if multipliers else self.dense[1:]

    def times(self, coefficients: Coefficients) -> Floats:
        """X b for each row of coefficients: (E, n)."""
        precision = self.dense.dtype
        product = coefficients.dense.astype(precision, copy=False) @ self.dense
        if not self.cells:
            return product
        for (cells, multiplier, _), table in zip(self._groups, coefficients.tables, strict=True):
            product += _scaled(table.astype(precision, copy=False).take(cells, axis=1, mode="wrap"), multiplier)
        return product

    def sums(self, values: Floats) -> Sums:
        """The sums behind X' v for each row of values (E, n)."""
        of_dense = inner_products(values, self.dense).astype(float, copy=False)
        if not self.cells:
            return (of_dense,)
        return of_dense, *[bin_sums(cells, _scaled(values, by), group.shape[1]) for cells, by, group in self._groups]

    def cross_sums(self, weights: Floats, single: bool = False) -> Sums:
        """The sums behind X' diag(w) X for each row of weights (k, n). `single` rounds the dense features' products.

        The first dense row has to be ones, so this is not for a matrix of derivatives.
        """
        if not self.cells:
            return (np.asarray(self._dense_crosses(weights, single, without_constant=False), float, order="C"),)
        count, width = len(weights), len(self.dense)
        # Every row is in one cell, so a plain group's sums add up to the products with the constant.
        has_plain_group = self.multipliers[0] is None
        rest = slice(1, None) if has_plain_group else slice(None)
        cross = np.empty((count, width, width))
        if width == 1 and has_plain_group:
            # Factors alone have no dense products.
            with_cells = [
                bin_sums(cells, _scaled(weights, by), group.shape[1])[:, None] for cells, by, group in self._groups
            ]
        elif count == 1 and width < SYMMETRIC_PRODUCT_WIDTH:
            # One weighted copy serves the dense products and the sums by cell.
            weighted = self.dense * weights
            cross[0, rest, rest] = cross_of_weighted(weighted[rest], self.dense[rest])
            with_cells = [
                bin_sums(cells, _scaled(weighted, by), group.shape[1])[None] for cells, by, group in self._groups
            ]
        else:
            cross[:, rest, rest] = self._dense_crosses(weights, single, without_constant=has_plain_group)
            with_cells = [
                bin_products(cells, _scaled(weights, by), self.dense, group.shape[1])
                for cells, by, group in self._groups
            ]
        if has_plain_group:
            cross[:, 0] = cross[:, :, 0] = with_cells[0].sum(axis=2)
        sums: list[Floats] = [cross]
        for (cells, by, group), with_dense in zip(self._groups, with_cells, strict=True):
            sums += [with_dense, with_dense[:, 0] if by is None else bin_sums(cells, weights * by * by, group.shape[1])]
        for (cells, multiplier, group), (others, other_multiplier, other) in combinations(self._groups, 2):
            scaled = _scaled(_scaled(weights, multiplier), other_multiplier)
            sums.append(bin_sums(cells * other.shape[1] + others, scaled, group.shape[1] * other.shape[1]))
        return tuple(sums)

    def _dense_crosses(self, weights: Floats, single: bool, without_constant: bool) -> Floats:
        dense = self.dense[1:] if without_constant else self.dense
        width, count = len(dense), len(weights)
        if single:
            return weighted_crosses(dense, weights.astype(np.float32, copy=False))
        if width <= count and width * dense.size < SMALL_BLOCK and not without_constant:
            return (weights @ self._dense_products).reshape(count, width, width)
        return weighted_crosses(dense, weights)

    @cached_property
    def gram_sums(self) -> Sums:
        """The `cross_sums` with no weights. They serve the check of the rank, and then a guess at the information."""
        rows = max(LIKELIHOOD_NUMBERS // (2 * len(self.dense) + 8), self.storage.cell_count)
        return sum_blocks(lambda part: self.take(part)._plain_sums(), len(self), rows)

    def _plain_sums(self) -> Sums:
        return self.cross_sums(np.ones((1, len(self)))) if self.cells else ((self.dense @ self.dense.T)[None],)

    def entries(self) -> list[tuple[Ints, Floats | None]]:
        """The coded non-zeros, term by term: each row's feature (F for none), and its value where that is not 1."""
        return [(term.take(cells), by) for cells, by, group in self._groups for term in group]

    def unit_sums(self, values: Floats, units: Ints, count: int) -> Floats:
        """X' v within each unit, for each row of values: (E, F, count)."""
        units = units.astype(np.intp)
        if not self.cells:
            return bin_products(units, values, self.dense, count)
        totals = np.zeros((len(values), self.storage.size + 1, count))
        totals[:, self.storage.dense] = bin_products(units, values, self.dense, count)
        for features, multiplier in self.entries():
            places = features * count + units
            for total, row in zip(totals.reshape(len(values), -1), _scaled(values, multiplier), strict=True):
                np.add.at(total, places, row)
        return totals[:, :-1]

    def quadratic(self, matrices: Floats) -> Floats:
        """x' V x for each row, for symmetric matrices (k, F + 1, F + 1) whose last row and column are zero: (k, n)."""
        dense = self.storage.dense
        images = matrices[:, dense[:, None], dense] @ self.dense
        total = np.zeros((len(matrices), len(self)))
        entries = self.entries()
        border, flat = 2 * matrices[:, dense], matrices.reshape(len(matrices), -1)
        for index, (features, multiplier) in enumerate(entries):
            images += _scaled(border.take(features, axis=2), multiplier)
            for earlier, (others, other_multiplier) in enumerate(entries[: index + 1]):
                values = flat.take(features * matrices.shape[1] + others, axis=1)
                times = 1 if earlier == index else 2
                total += times * _scaled(_scaled(values, multiplier), other_multiplier)
        return total + np.einsum("kdn,dn->kn", images, self.dense)

    def columns(self, features: Ints) -> Floats:
        """Some rising features, (P, n). Where they are all the dense ones but the constant, nothing is copied."""
        return self.dense[1:] if np.array_equal(features, self.storage.dense[1:]) else self.expanded()[features]

    def squared(self) -> "Matrix":
        """With the square of each entry."""
        multipliers = tuple(None if values is None else values**2 for values in self.multipliers)
        return Matrix(self.storage, self.dense**2, self.cells, multipliers)

    def expanded(self) -> Floats:
        """The whole matrix, (F, n). For a few rows only."""
        full = np.zeros((self.storage.size + 1, len(self)))
        full[self.storage.dense] = self.dense
        for features, multiplier in self.entries():
            full[features, np.arange(len(self))] = 1.0 if multiplier is None else multiplier
        return full[:-1]


def _pairs_within(levels: Ints) -> tuple[Ints, Ints]:
    """Every two places with the same level, in order. A level of -1 is none."""
    places = np.flatnonzero(levels >= 0)
    by_level = places[np.argsort(levels[places], kind="stable")]
    counts = np.bincount(levels[places])
    partners, first_partner = counts[levels[places]], (np.cumsum(counts) - counts)[levels[places]]
    left = np.repeat(places, partners)
    within = np.arange(len(left)) - np.repeat(np.cumsum(partners) - partners, partners)
    return left, by_level[np.repeat(first_partner, partners) + within]


def _scaled(values: Floats, multiplier: Floats | None) -> Floats:
    return values if multiplier is None else values * multiplier
