"""Z'WZ for one piece of the rows, and log det V with its derivatives.

The outcome's covariance is sigma² V, with V = 1/W + Z L L' Z'. Its determinant is that of H = I + L'Z'WZL, over the
product of the weights.
"""

from collections.abc import Callable
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array

from polytome.arrays import Floats
from polytome.linalg.effects.elimination import Elimination
from polytome.linalg.effects.pattern import Pattern, bin_sums
from polytome.models.mixed.likelihoods.pieces import Piece

# The step of a difference of exact gradients, as a share of the parameter. It errs by about as much.
_DIFFERENCE = 2.0**-20
# Near zero, the curvature changes over about this distance.
_SMALL_PARAMETER = 0.05
# Up to so many effects, a dense matrix is quicker than a sparse one.
_MOST_DENSE = 200


class Curvature(Enum):
    """Which second derivatives a pass computes."""

    NONE = auto()
    ROUGH = auto()
    """Good enough to steer by, where that saves time."""
    EXACT = auto()


class Determinant(NamedTuple):
    """log det H, with its derivatives in the v free entries of L."""

    value: float
    gradient: Floats
    hessian: Floats
    """Zero unless it is asked for."""
    solve: Callable[[Floats], Floats]
    """H⁻¹ times each of a stack of effects (k, size)."""


class Cells:
    """Rows that have all their groups in common count as one cell."""

    def __init__(self, piece: Piece, weights: Floats | None, units: Floats) -> None:
        """`units` (v, Q, Q) has the derivative of a row's L in each parameter."""
        self.units, self.spans = units, piece.spans
        cells, columns = piece.nested[0].codes, piece.design[:, 0]
        for factor in piece.crossed:
            cells = np.unique(cells * factor.groups + factor.codes, return_inverse=True)[1]
        examples = np.empty(cells.max() + 1, np.intp)
        examples[cells] = np.arange(len(cells))
        weighted = columns if weights is None else columns * weights
        self.products = bin_sums(cells, weighted[:, None] * columns, len(examples))
        """(Q, Q, cells)"""
        nested, crossed = (
            [factor._replace(codes=factor.codes[examples]) for factor in factors]
            for factors in (piece.nested, piece.crossed)
        )
        self.pattern = Pattern(nested, crossed)

    @cached_property
    def gram(self) -> Floats | csr_array:
        """Z'WZ"""
        places, size = self.pattern.places, self.pattern.size
        if size <= _MOST_DENSE:
            keys = places[:, None] * size + places
            return np.bincount(keys.ravel(), self.products.ravel(), size * size).reshape(size, size)
        rows, columns = np.broadcast_arrays(places[:, None], places)
        return coo_array((self.products.ravel(), (rows.ravel(), columns.ravel())), (size, size)).tocsr()

    def gram_times(self, effects: Floats) -> Floats:
        """Z'WZ times each of a stack (k, size)."""
        product: Floats = (self.gram @ effects.T).T
        return product

    def times(self, matrix: Floats, effects: Floats) -> Floats:
        """Each group's effects (k, size) times its factor's block of a matrix (Q, Q), or of each of a stack."""
        blocks = zip(self.spans, self.pattern.by_factor(effects), strict=True)
        products = [np.einsum("...ab,kbg->...kag", matrix[..., span, span], block) for span, block in blocks]
        return np.concatenate([each.reshape(*each.shape[:-2], -1) for each in products], axis=-1)

    def cholesky(self, entries: Floats) -> Floats:
        """A row's L, (Q, Q)."""
        cholesky: Floats = self.units.T.dot(entries).T
        return cholesky

    def determinant(self, entries: Floats, curvature: Curvature) -> Determinant:
        elimination, gradient = self._with_gradient(entries)
        hessian = np.zeros((len(entries),) * 2)
        if curvature is not Curvature.NONE:
            sizes = _DIFFERENCE * (np.abs(entries) + _SMALL_PARAMETER)
            moved = np.array([self._with_gradient(entries + step)[1] for step in np.diag(sizes)])
            changes = (moved - gradient) / sizes[:, None]
            hessian = (changes + changes.T) / 2
        return Determinant(elimination.log_det, gradient, hessian, elimination.solve)

    def eliminate(self, cholesky: Floats) -> Elimination:
        half = (cholesky.T @ self.products).reshape(len(cholesky), -1)
        return Elimination(self.pattern, (cholesky.T @ half).reshape(self.products.shape))

    def _with_gradient(self, entries: Floats) -> tuple[Elimination, Floats]:
        """H, and the gradient of its log determinant."""
        cholesky = self.cholesky(entries)
        elimination = self.eliminate(cholesky)
        half = (cholesky.T @ self.products).reshape(len(cholesky), -1)
        by_cholesky = 2 * half @ elimination.row_inverses().reshape(half.shape).T
        return elimination, self.units.reshape(len(entries), -1) @ by_cholesky.ravel()
