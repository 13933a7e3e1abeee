"""Two large crossed factors with one effect each, such as raters and items: the commonest large crossed model.

With variances t and s, in units of sigma², eliminating the first factor leaves S = I + s N, where N = diag(m) - B'DB,
D = diag(t / (1 + t n)), n and m are the groups' sums of squares, and B those of the cells. Only D changes, so the
products of pairs of cells are made once, and the curvature of log det H has a closed form.
"""

from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import get_lapack_funcs
from scipy.sparse import csc_array, csr_array

from polytome.arrays import Floats
from polytome.chunks.threads import blas_for_dense, map_blocks
from polytome.linalg.effects.elimination import mirrored
from polytome.models.mixed.linear.cells import Cells, Curvature, Determinant

# With fewer crossed effects, the general elimination is as quick.
_FEWEST_CROSSED = 150
# Each pair takes 12 bytes, and three times that while they are listed. With more, products are made afresh.
_MOST_PAIRS = 30_000_000
# Sweeps begin at this variance, in units of sigma², and end when it changes by less than this share.
_FIRST_VARIANCE = 0.3
_SETTLED = 3e-4
_MOST_SWEEPS = 25
# In single precision the criterion errs by about 1e-7 of the trace of S. Below this, that is enough to steer by.
_MOST_TRACE_IN_SINGLE = 30_000.0
# A dense product is shared among threads in blocks of so many rows.
_PRODUCT_ROWS = 600
# In units of sigma². It stands in for zero as a divisor.
_NEGLIGIBLE_VARIANCE = 1e-12


class TwoIntercepts:
    def __init__(self, cells: Cells) -> None:
        """Cells are sorted by the first factor, and then by the second."""
        first, second = cells.pattern.factors
        self.parameters = cells.units[:, [0, 1], [0, 1]].argmax(axis=0)
        """Where the two standard deviations stand among the entries of L."""
        self.first_sizes = np.bincount(first.codes, cells.products[0, 0])
        self.second_sizes = np.bincount(second.codes, cells.products[1, 1])
        partners = np.bincount(first.codes)
        self.lists_pairs = partners @ partners <= 2 * _MOST_PAIRS
        bounds = np.append(0, np.cumsum(partners))
        assert cells.pattern.levels[0].links is not None
        self.pattern = cells.pattern.levels[0].links
        self.links = csr_array((cells.products[0, 1], second.codes, bounds), (first.groups, second.groups))
        self.squared_links = self.links.power(2)

    @classmethod
    def of(cls, cells: Cells) -> Self | None:
        """None for any other model."""
        suits = len(cells.pattern.places) == 2 and cells.pattern.crossed_size >= _FEWEST_CROSSED
        return cls(cells) if suits else None

    def start(self, ordinary: Floats, with_effects: Floats, observations: float) -> Floats | None:
        """Backfit the two factors in turn, and rescale their variances (Schall 1991) as if S were its diagonal."""
        first_sums, second_sums = np.split(with_effects, [len(self.first_sizes)], axis=1)
        variances, second = np.full(2, _FIRST_VARIANCE), np.zeros(len(self.second_sizes))
        for _ in range(_MOST_SWEEPS):
            t, s = variances
            kept = 1 / (1 + t * self.first_sizes)
            shrunk, left = first_sums * (t * kept), first_sums[-1] - self.links @ second
            products = ordinary - shrunk @ first_sums.T
            with_outcome = ordinary[-1] - second_sums @ second - shrunk @ left
            coefficients = np.linalg.solve(products[:-1, :-1], with_outcome[:-1])
            first = t * kept * left - coefficients @ shrunk[:-1]
            residual = np.append(-coefficients, 1.0)
            second = (residual @ second_sums - first @ self.links) * s / (1 + s * self.second_sizes)
            # The intercept takes up the mean, which backfitting would take very long to see.
            second -= second.mean()

            diagonal = 1 + s * (self.second_sizes - (t * kept) @ self.squared_links)
            first_df = (1 - kept).sum() - s * t * kept**2 @ (self.squared_links @ (1 / diagonal))
            unexplained = residual @ ordinary[-1] - first @ first_sums[-1] - second @ second_sums[-1]
            mean_squares = np.array([first @ first / first_df, second @ second / (1 - 1 / diagonal).sum()])
            previous, variances = variances, mean_squares * observations / unexplained
            if not (variances > _NEGLIGIBLE_VARIANCE).all():
                return None
            if np.abs(variances / previous - 1).max() < _SETTLED:
                break
        return np.sqrt(variances)[np.argsort(self.parameters)]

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

    def _cross(self, weights: Floats, sign: float = 1.0) -> Floats:
        """The lower triangle of sign B' diag(weights) B, in Fortran's order."""
        size, pattern = self.links.shape[1], self.pattern
        if self.lists_pairs:
            return np.asarray(self._pairs @ (sign * weights)).reshape(size, size).T
        return sign * pattern.gram(pattern.matrix(self.links.data * np.sqrt(weights)[pattern.groups])).T

    def _inverse_and_spreads(self, lower: Floats) -> tuple[Floats, Floats]:
        """From the lower triangle of S⁻¹: the whole of it, and the diagonal of B S⁻¹ B'."""
        inverse, values = mirrored(lower), self.links.data
        if self.lists_pairs:
            return inverse, 2 * (inverse.ravel() @ self._pairs) - self.squared_links @ inverse.diagonal()
        return inverse, self.pattern.group_sums(values * self.pattern.of_product(values, inverse))

    def determinant(self, entries: Floats, curvature: Curvature) -> Determinant:
        """A rough curvature takes S for its diagonal."""
        deviations = entries[self.parameters]
        t, s = deviations**2
        kept = 1 / (1 + t * self.first_sizes)
        factor = self._cross(s * t * kept, -1.0)
        diagonal = factor.diagonal() + 1 + s * self.second_sizes
        np.fill_diagonal(factor, diagonal)
        rough = curvature is Curvature.ROUGH
        log_det, lower = _inverted(factor, single=rough and diagonal.sum() < _MOST_TRACE_IN_SINGLE)
        value = log_det - np.log(kept).sum()
        inverse, spreads = self._inverse_and_spreads(lower)

        # Derivatives in the variances.
        sizes = self.first_sizes * kept
        by_t = sizes.sum() - s * kept**2 @ spreads
        by_s = self.second_sizes @ inverse.diagonal() - t * kept @ spreads
        by_variance = np.array([by_t, by_s])
        hessian: Floats = np.zeros((2, 2))
        if curvature is not Curvature.NONE:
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
        change = mirrored(self._cross(kept**2).astype(np.float32))
        product = np.concatenate(list(map_blocks(lambda rows: single[rows] @ change, len(single), _PRODUCT_ROWS)))
        across = -np.einsum("ij,ij->i", product, single).sum(dtype=float)
        twice = np.einsum("ij,ji->i", product, product).sum(dtype=float)
        np.fill_diagonal(single, inverse.diagonal() - 1)
        explained = np.einsum("ij,ij->i", single, single).sum(dtype=float)
        return np.array([[-(s**2) * twice, across], [across, -explained / max(s, _NEGLIGIBLE_VARIANCE) ** 2]])

    def _rough_traces(self, s: float, kept: Floats, diagonal: Floats) -> Floats:
        product = (kept**2 @ self.squared_links) / diagonal
        across, explained = -product @ (1 / diagonal), ((1 - 1 / diagonal) ** 2).sum()
        return np.array(
            [[-(s**2) * product @ product, across], [across, -explained / max(s, _NEGLIGIBLE_VARIANCE) ** 2]]
        )


def _inverted(lower: Floats, single: bool) -> tuple[float, Floats]:
    """From a lower triangle, which is overwritten: the log determinant, and the lower triangle of the inverse."""
    matrix = lower.astype(np.float32) if single else lower
    factorise, invert = get_lapack_funcs(("potrf", "potri"), (matrix,))
    with blas_for_dense(len(matrix)):
        factor, failed = factorise(matrix, lower=True, overwrite_a=True, clean=False)
        log_det = np.nan if failed else 2 * float(np.log(factor.diagonal().astype(float)).sum())
        return log_det, invert(factor, lower=True, overwrite_c=True)[0].astype(float, copy=False)
