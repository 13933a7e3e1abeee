"""The generalised sums of squares of one piece of the rows, at any L.

The k columns are those of X, and then the outcome's residual from some rough coefficients, which keeps sums small.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from polytome.arrays import Floats
from polytome.models.mixed.linear.cells import Cells, Curvature
from polytome.models.mixed.linear.two_intercepts import TwoIntercepts


class Squares(NamedTuple):
    """log det H and [X r]' V⁻¹ [X r], with their derivatives in the v entries of L. They add up over the rows."""

    observations: float
    log_det: float
    log_det_gradient: Floats
    log_det_hessian: Floats
    products: Floats
    """(k, k)"""
    slopes: Floats
    """(v, k, k)"""
    curvatures: Floats
    """(v, v, k, k). Like the Hessian, they are zero unless they are asked for."""

    def reflected(self, signs: Floats) -> "Squares":
        """With some columns of L turned round."""
        both = signs[:, None] * signs
        return self._replace(
            log_det_gradient=signs * self.log_det_gradient,
            log_det_hessian=both * self.log_det_hessian,
            slopes=signs[:, None, None] * self.slopes,
            curvatures=both[:, :, None, None] * self.curvatures,
        )

    def moved(self, step: Floats) -> "Squares":
        """After a step that is too short for third derivatives to matter."""
        change = np.tensordot(step, self.curvatures, 1)
        gradient_change = self.log_det_hessian @ step
        return self._replace(
            log_det=self.log_det + float(step @ (self.log_det_gradient + gradient_change / 2)),
            log_det_gradient=self.log_det_gradient + gradient_change,
            products=self.products + np.tensordot(step, self.slopes + change / 2, 1),
            slopes=self.slopes + change,
        )


class PieceProducts:
    """Those of one piece of the rows."""

    def __init__(self, cells: Cells, with_effects: Floats) -> None:
        """`with_effects` (k, size) is [X r]' W Z."""
        self.cells, self.with_effects = cells, with_effects
        self.shortcut = TwoIntercepts.of(cells)

    def squares(self, entries: Floats, curvature: Curvature) -> Squares:
        """What the random effects add to the ordinary sums."""
        cells, (columns, size), count = self.cells, self.with_effects.shape, len(entries)
        determinant, cholesky = (self.shortcut or cells).determinant(entries, curvature), cells.cholesky(entries)

        def shrunk(sums: Floats) -> Floats:
            """From Z'W x, the effects that best predict x."""
            return cells.times(cholesky, determinant.solve(cells.times(cholesky.T, sums)))

        effects = shrunk(self.with_effects)
        scores = self.with_effects - cells.gram_times(effects)  # Z' V⁻¹ [X r]
        half_changes = cells.units @ cholesky.T
        moves = cells.times(half_changes + half_changes.swapaxes(1, 2), scores)  # The change of LL', times those.
        curvatures: Floats = np.zeros((count, count, columns, columns))
        if curvature is not Curvature.NONE:
            stacked = moves.reshape(-1, size)
            sums = cells.gram_times(stacked)
            through_inverse = stacked @ sums.T - shrunk(sums) @ sums.T
            curvatures = _curvatures(through_inverse, cells.times(cells.units.swapaxes(1, 2), scores))
        return Squares(0.0, *determinant[:3], -effects @ self.with_effects.T, -moves @ scores.T, curvatures)


class FewEffects(PieceProducts):
    """The same sums from whole matrices, which take far fewer steps."""

    def __init__(self, cells: Cells, with_effects: Floats) -> None:
        super().__init__(cells, with_effects)
        self.gram = np.asarray(cells.gram)
        self.identity = np.eye(len(self.gram))
        self.units = cells.times(cells.units.swapaxes(1, 2), self.identity)
        """(v, size, size): the derivatives of the L of all effects."""

    def squares(self, entries: Floats, curvature: Curvature) -> Squares:
        count, columns = len(entries), len(self.with_effects)
        cholesky = self.units.T.dot(entries).T
        half_gram = cholesky.T @ self.gram
        factor, failed = lapack.dpotrf(self.identity + half_gram @ cholesky, lower=True)
        log_det = np.nan if failed else 2 * float(np.log(factor.diagonal()).sum())
        root = lapack.dtrtri(factor, lower=True)[0] @ cholesky.T
        of_gram, of_columns = root @ self.gram, self.with_effects @ root.T
        precision = self.gram - of_gram.T @ of_gram  # Z'V⁻¹Z
        scores = self.with_effects - of_columns @ of_gram

        half_changes = self.units @ cholesky.T
        changes = half_changes + half_changes.swapaxes(1, 2)
        moves, traced = scores @ changes, precision @ changes
        hessian = np.zeros((count, count))
        curvatures: Floats = np.zeros((count, count, columns, columns))
        if curvature is not Curvature.NONE:
            hessian = 2 * self.units.reshape(count, -1) @ (precision @ self.units).reshape(count, -1).T
            hessian -= traced.reshape(count, -1) @ traced.swapaxes(1, 2).reshape(count, -1).T
            stacked = moves.reshape(count * columns, -1)
            curvatures = _curvatures(stacked @ precision @ stacked.T, scores @ self.units)
        gradient = traced.trace(axis1=1, axis2=2)
        return Squares(0.0, log_det, gradient, hessian, -of_columns @ of_columns.T, -moves @ scores.T, curvatures)


def _curvatures(through_inverse: Floats, by_unit: Floats) -> Floats:
    """From the products of the moves through Z'V⁻¹Z, (v k, v k), and the scores times each derivative of L."""
    count, columns, size = by_unit.shape
    stacked = by_unit.reshape(-1, size)
    half = (through_inverse - stacked @ stacked.T).reshape(count, columns, count, columns).swapaxes(1, 2)
    return half + half.swapaxes(0, 1)
