"""All that a linear mixed model needs of its rows, and the generalised sums of squares that follow at any L.

The k columns are those of X, and then the outcome's residual from some rough coefficients, which keeps sums small.
"""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from polytome.arrays import Floats
from polytome.chunks.base import InMemory
from polytome.chunks.threads import add, map_threads
from polytome.engine.likelihood import Chunk
from polytome.linalg.effects.pattern import bin_sums
from polytome.models.mixed.factors import Factor
from polytome.models.mixed.likelihoods.pieces import Piece, split
from polytome.models.mixed.linear.cells import Cells, Curvature
from polytome.models.mixed.linear.two_intercepts import TwoIntercepts
from polytome.models.mixed.rows import factor_rows
from polytome.models.rowwise.likelihood import RowLikelihood

# Most work is on groups and not on rows, so pieces can be larger than for other families.
_ROWS_PER_PIECE = 100_000
# Up to so many effects, whole matrices are quicker than their blocks.
_FEW_EFFECTS = 70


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


class PieceProducts(NamedTuple):
    cells: Cells
    with_effects: Floats
    """(k, size): [X r]' W Z"""
    shortcut: TwoIntercepts | None
    whole: "FewEffects | None"

    def squares(self, entries: Floats, curvature: Curvature) -> Squares:
        """What the random effects add to the ordinary sums."""
        if self.whole is not None:
            return self.whole.squares(entries, curvature)
        cells, (columns, size), count = self.cells, self.with_effects.shape, len(entries)
        determinant, cholesky = (self.shortcut or cells).determinant(entries, curvature), cells.cholesky(entries)

        def shrunk(sums: Floats) -> Floats:
            """From Z'W x, the effects that best predict x."""
            return cells.times(cholesky, determinant.solve(cells.times(cholesky.T, sums)))

        effects = shrunk(self.with_effects)
        scores = self.with_effects - cells.gram_times(effects)  # Z' V⁻¹ [X r]
        half_changes = cells.units @ cholesky.T
        moves = cells.times(half_changes + half_changes.swapaxes(1, 2), scores)  # The change of LL', times those.
        curvatures = np.zeros((count, count, columns, columns))
        if curvature is not Curvature.NONE:
            stacked = moves.reshape(-1, size)
            sums = cells.gram_times(stacked)
            through_inverse = stacked @ sums.T - shrunk(sums) @ sums.T
            curvatures = _curvatures(through_inverse, cells.times(cells.units.swapaxes(1, 2), scores))
        return Squares(0.0, *determinant[:3], -effects @ self.with_effects.T, -moves @ scores.T, curvatures)


class FewEffects:
    """The same sums from whole matrices, which take far fewer steps."""

    def __init__(self, cells: Cells, with_effects: Floats) -> None:
        self.gram, self.with_effects = np.asarray(cells.gram), with_effects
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
        hessian, curvatures = np.zeros((count, count)), np.zeros((count, count, columns, columns))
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


class Products(NamedTuple):
    """Of one chunk."""

    observations: float
    ordinary: Floats
    """(k, k): [X r]' W [X r]"""
    pieces: list[PieceProducts]

    def squares(self, entries: Floats, curvature: Curvature) -> Squares:
        of_piece = partial(PieceProducts.squares, entries=entries, curvature=curvature)
        total: Squares = reduce(add, map_threads(of_piece, self.pieces))
        return total._replace(observations=self.observations, products=total.products + self.ordinary)

    def start(self) -> Floats | None:
        """Entries of L near the estimate, where they can be had for far less than a pass."""
        if len(self.pieces) != 1 or (shortcut := self.pieces[0].shortcut) is None:
            return None
        return shortcut.start(self.ordinary, self.pieces[0].with_effects, self.observations)


def pieces_of(chunk: Chunk, factors: Sequence[Factor]) -> list[Piece]:
    return split(chunk, factors, _ROWS_PER_PIECE)


def products_of(
    rows: RowLikelihood,
    factors: Sequence[Factor],
    rough: Floats,
    chunk: Chunk,
    pieces: Sequence[Piece],
    by_frequency: bool,
) -> Products:
    """With residuals from the coefficients `rough`."""
    value, gradient, information = rows.total(rough, InMemory([chunk]), True)
    ordinary = np.block([[np.asarray(information), gradient[:, None]], [gradient, -2 * value]])
    residuals = chunk.y - rows.predictors(rows.prepare(rough), chunk)[0]
    by_factor = []
    for codes, groups, columns in factor_rows(chunk):
        weighted = columns if chunk.weights is None else columns * chunk.weights
        with_features = chunk.matrix.unit_sums(weighted, codes, groups)[:, rows.layout.features].swapaxes(0, 1)
        by_factor.append(np.concatenate([with_features, bin_sums(codes, weighted * residuals, groups)[None]]))

    def of_piece(piece: Piece) -> PieceProducts:
        pairs = zip(piece.order, piece.groups(chunk), strict=True)
        sums = [by_factor[place].take(groups, axis=2) for place, groups in pairs]
        weights = None if chunk.weights is None else chunk.weights[piece.rows]
        cells = Cells(piece, weights, piece.units(factors))
        with_effects = np.concatenate([each.reshape(len(each), -1) for each in sums], axis=1)
        whole = FewEffects(cells, with_effects) if cells.pattern.size <= _FEW_EFFECTS else None
        return PieceProducts(cells, with_effects, TwoIntercepts.of(cells), whole)

    observations = float(chunk.weights.sum()) if by_frequency and chunk.weights is not None else len(chunk)
    return Products(observations, ordinary, [of_piece(piece) for piece in pieces])
