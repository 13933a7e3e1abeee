"""All that a linear mixed model needs of a chunk's rows: the products of X, Z and a rough residual r."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import InMemory
from polytome.chunks.threads import add, map_threads
from polytome.engine.likelihood import Chunk
from polytome.linalg.effects.pattern import bin_sums
from polytome.models.mixed.factors import Factor
from polytome.models.mixed.likelihoods.pieces import Piece, split
from polytome.models.mixed.linear.cells import Cells, Curvature
from polytome.models.mixed.linear.squares import FewEffects, PieceProducts, Squares
from polytome.models.mixed.rows import factor_rows
from polytome.models.rowwise.likelihood import RowLikelihood

# Most work is on groups and not on rows, so pieces can be larger than for other families.
_ROWS_PER_PIECE = 100_000
# Up to so many effects, whole matrices are quicker than their blocks.
_FEW_EFFECTS = 70


class Products(NamedTuple):
    """Of one chunk."""

    observations: float
    ordinary: Floats
    """(k, k): [X r]' W [X r]"""
    pieces: list[PieceProducts]

    def squares(self, entries: Floats, curvature: Curvature) -> Squares:
        total: Squares = reduce(add, map_threads(lambda piece: piece.squares(entries, curvature), self.pieces))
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
        return (FewEffects if cells.pattern.size <= _FEW_EFFECTS else PieceProducts)(cells, with_effects)

    observations = float(chunk.weights.sum()) if by_frequency and chunk.weights is not None else len(chunk)
    return Products(observations, ordinary, [of_piece(piece) for piece in pieces])
