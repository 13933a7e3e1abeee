"""Two large crossed factors with one effect each, such as raters and items: the commonest large crossed model.

With variances t and s, in units of sigma², eliminating the first factor leaves S = I + s N, where N = diag(m) - B'DB,
D = diag(t / (1 + t n)), n and m are the groups' sums of squares, and B those of the cells. Only D changes, so the
products of pairs of cells are made once, and the curvature of log det H has a closed form.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack
from scipy.sparse import csc_array, csr_array

from polytome.arrays import Floats
from polytome.linalg.effects.elimination import mirrored
from polytome.models.mixed.linear.cells import Cells, Determinant

# With fewer crossed effects, the general elimination is as quick.
_FEWEST_CROSSED = 150
# Each pair takes 12 bytes, and about three times that while the list is made.
_MOST_PAIRS = 30_000_000
# A product of single-precision matrices has no more digits than this anyway.
_NEGLIGIBLE_VARIANCE = 1e-12


def suits(cells: Cells) -> bool:
    pattern = cells.pattern
    if len(pattern.places) != 2 or pattern.crossed_size < _FEWEST_CROSSED:
        return False
    partners = np.bincount(pattern.factors[0].codes)
    return int(partners @ partners) <= 2 * _MOST_PAIRS


class TwoIntercepts:
    def __init__(self, cells: Cells) -> None:
        """Cells are sorted by the first factor, and then by the second."""
        first, second = cells.pattern.factors
        self.parameters = cells.units[:, [0, 1], [0, 1]].argmax(axis=0)
        """Where the two standard deviations stand among the entries of L."""
        self.first_sizes = np.bincount(first.codes, cells.products[0, 0])
        self.second_sizes = np.bincount(second.codes, cells.products[1, 1])
        bounds = np.append(0, np.cumsum(np.bincount(first.codes)))
        self.links = csr_array((cells.products[0, 1], second.codes, bounds), (first.groups, second.groups))

    @cached_property
    def _pairs(self) -> csc_array:
        """Takes the diagonal of D to the upper triangle of B'DB, flattened."""
        groups, size = self.links.shape
        bounds, columns = self.links.indptr.astype(np.int32), self.links.indices.astype(np.int32)
        cells, partners = np.arange(len(columns), dtype=np.int32), np.diff(bounds)
        # Each cell is paired with itself, and with the later ones of its group.
        later = np.repeat(bounds[1:], partners) - cells
        starts = np.append(np.int32(0), np.cumsum(later, dtype=np.int32))
        others = np.arange(starts[-1], dtype=np.int32) - np.repeat(starts[:-1] - cells, later)
        places = np.repeat(columns * np.int32(size), later) + columns.take(others)
        values = np.repeat(self.links.data, later) * self.links.data.take(others)
        return csc_array((values, places, starts[bounds]), (size * size, groups))

    def _cross(self, weights: Floats) -> Floats:
        """The lower triangle of B' diag(weights) B, in Fortran's order."""
        size = self.links.shape[1]
        return np.asarray(self._pairs @ weights).reshape(size, size).T

    def determinant(self, entries: Floats, curvature: bool, rough: bool) -> Determinant:
        """A `rough` curvature takes S for its diagonal."""
        deviations = entries[self.parameters]
        t, s = deviations**2
        kept = 1 / (1 + t * self.first_sizes)
        factor = self._cross(-s * t * kept)
        diagonal = factor.diagonal() + 1 + s * self.second_sizes
        np.fill_diagonal(factor, diagonal)
        factor, failed = lapack.dpotrf(factor, lower=True, overwrite_a=True, clean=False)
        value = np.nan if failed else 2 * np.log(factor.diagonal()).sum() - np.log(kept).sum()
        inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]

        # Derivatives in the variances. `spreads` is the diagonal of B S⁻¹ B'.
        spreads = 2 * (inverse.T.ravel() @ self._pairs) - self.links.power(2) @ inverse.diagonal()
        sizes = self.first_sizes * kept
        by_t = sizes.sum() - s * kept**2 @ spreads
        by_s = self.second_sizes @ inverse.diagonal() - t * kept @ spreads
        by_variance, hessian = np.array([by_t, by_s]), np.zeros((2, 2))
        inverse = mirrored(inverse)
        if curvature:
            hessian = self._rough_traces(s, kept, diagonal) if rough else self._traces(s, kept, inverse)
            hessian[0, 0] += 2 * s * (sizes * kept**2) @ spreads - sizes @ sizes
            hessian = 4 * np.outer(deviations, deviations) * hessian + 2 * np.diag(by_variance)

        def solve(vectors: Floats) -> Floats:
            first, second = np.split(vectors, [len(kept)], axis=1)
            ties = deviations.prod()
            second = (second - ties * (first * kept) @ self.links) @ inverse
            return np.concatenate([(first - ties * (self.links @ second.T).T) * kept, second], axis=1)

        order = np.argsort(self.parameters)
        return Determinant(value, (2 * deviations * by_variance)[order], hessian[np.ix_(order, order)], solve)

    def _traces(self, s: float, kept: Floats, inverse: Floats) -> Floats:
        """The parts of the curvature that need a product of dense matrices. Seven digits are plenty for them."""
        single = inverse.astype(np.float32)
        product = blas.ssymm(1.0, self._cross(kept**2).astype(np.float32), single.T, lower=True).T
        across = -np.einsum("ij,ij->i", product, single).sum(dtype=float)
        twice = np.einsum("ij,ji->i", product, product).sum(dtype=float)
        np.fill_diagonal(single, inverse.diagonal() - 1)
        explained = np.einsum("ij,ij->i", single, single).sum(dtype=float)
        return np.array([[-(s**2) * twice, across], [across, -explained / max(s, _NEGLIGIBLE_VARIANCE) ** 2]])

    def _rough_traces(self, s: float, kept: Floats, diagonal: Floats) -> Floats:
        product = (kept**2 @ self.links.power(2)) / diagonal
        across, explained = -product @ (1 / diagonal), ((1 - 1 / diagonal) ** 2).sum()
        return np.array(
            [[-(s**2) * product @ product, across], [across, -explained / max(s, _NEGLIGIBLE_VARIANCE) ** 2]]
        )
