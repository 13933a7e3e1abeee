"""The linear indices of independent rows, by which the engine finds separation."""

from collections.abc import Callable

import numpy as np

from polytome.arrays import Array, Floats, Ints
from polytome.chunks.threads import map_blocks
from polytome.engine.likelihood import Chunk, Separable, widest_range
from polytome.engine.separation.far_values import weights_against_far_values
from polytome.linalg.arrowhead import Information
from polytome.models.rowwise.equations import Equations, InformationSums, Prepared


class RowIndices(Separable):
    def __init__(self, equations: Equations) -> None:
        self.equations, self.family, self.layout = equations, equations.family, equations.layout

    def _joined(self, function: Callable[[Chunk], Array], chunk: Chunk) -> Floats:
        parts = map_blocks(lambda rows: function(chunk.take(rows)), len(chunk), self.equations.block_rows())
        return np.concatenate(list(parts), axis=-1)

    def _moves(self, direction: Prepared, block: Chunk) -> Floats:
        return self.family.linear_indices(block.y, self.equations.linear(direction, block.matrix))

    def linear_indices(self, directions: Floats, chunk: Chunk) -> Floats:
        prepared = [self.equations.prepare(direction) for direction in directions]
        return self._joined(lambda block: np.array([self._moves(each, block) for each in prepared]), chunk)

    def widest_move(self, step: Floats, chunk: Chunk) -> float:
        prepared = self.equations.prepare(step)
        # As a list of one, each block's range is kept by the sum.
        return max(self.equations.sum_by_block(lambda block: [widest_range(self._moves(prepared, block))], chunk))

    def _recession_signs(self, prepared: Prepared, block: Chunk) -> Floats:
        if self.family.monotone:
            return self.family.recession_signs(block.y, np.broadcast_to(0.0, (len(self.layout.loadings), len(block))))
        return self.family.recession_signs(block.y, self.equations.predictors(prepared, block))

    def recession_signs(self, theta: Floats, chunk: Chunk) -> Floats:
        prepared = self.equations.prepare(theta)
        return self._joined(lambda block: self._recession_signs(prepared, block), chunk)

    def index_forms(self, chunk: Chunk, which: Ints) -> Floats:
        rows = np.arange(len(chunk))

        def moved_by(loadings: Floats) -> Floats:
            """How far each row's index moves when one equation rises by one."""
            eta = np.broadcast_to(loadings[:, None], (len(loadings), len(chunk)))
            return self.family.linear_indices(chunk.y, eta)[which, rows]

        by_equation = np.array([moved_by(loadings) for loadings in self.layout.loadings.T])
        return (by_equation[self.layout.equations] * chunk.matrix.expanded()[self.layout.features]).T

    def index_gram(self, theta: Floats, chunk: Chunk) -> Information:
        prepared = self.equations.prepare(theta)

        def block_sums(block: Chunk) -> InformationSums:
            held = ~np.isnan(self._recession_signs(prepared, block))
            if block.divergence is not None:
                held &= block.divergence == 0
            products = self.family.index_gram(block.y, held) * weights_against_far_values(block.matrix.numbers)
            return self.equations.information_sums(block.matrix, products)

        return self.equations.information(self.equations.sum_by_block(block_sums, chunk, True))
