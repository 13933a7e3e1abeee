"""A square root of a row-wise information, in which the few rows that would swamp the others are never squared.

A stray value x whose row is undecided between outcomes a and b adds a multiple of x² (e[a] - e[b]) (e[a] - e[b])'. In
a plain sum, the rounding of that hides what all the other rows say about e[a] + e[b].
"""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import BATCH_NUMBERS
from polytome.chunks.threads import map_blocks
from polytome.engine.likelihood import Chunk
from polytome.linalg.cholesky import covariance_root
from polytome.linalg.roots import root_of_sum
from polytome.models.rowwise.equations import Equations, InformationSums

MOST_ROOT_PARAMETERS = 2_000
"""A root is dense even with a wide factor, and factoring a larger one takes seconds at every step."""
# A row is stiff if it adds this much to the parameters' variance inflation. An ordinary one adds about its leverage.
_STIFF_INFLATION = 10.0


@dataclass(frozen=True)
class StiffRows:
    equations: Equations
    theta: Floats
    variances: Floats
    """Those of the parameters, roughly."""

    def least_curvature(self, chunks: Chunks[Chunk]) -> float | None:
        """That of the stiff row whose outcome is surest, without its weight. None if no row is stiff."""

        def in_block(block: Chunk) -> list[float]:
            stiff = block.take(np.flatnonzero(self._are_stiff(block, self._information(block))))
            if not len(stiff):
                return []
            curvatures = self._curvatures(self._information(replace(stiff, weights=None)))
            return [float(curvatures.sum(axis=0).min())]

        # Lists are joined by the sums.
        found = chunks.reduce(lambda chunk: self.equations.sum_by_block(in_block, chunk, information=True))
        return min(found, default=None)

    def information_root(self, chunks: Chunks[Chunk]) -> Floats:
        """R (k, size), with R'R for the information."""
        stiff = chunks.reduce(self._root_of_stiff, root_of_sum)
        sums = chunks.reduce(lambda chunk: self.equations.sum_by_block(self._sums_of_others, chunk, information=True))
        return root_of_sum(stiff, covariance_root(np.asarray(self.equations.information(sums))))

    def _predictors(self, block: Chunk) -> Floats:
        return self.equations.predictors(self.equations.prepare(self.theta), block)

    def _information(self, block: Chunk) -> Floats:
        """Each row's, with its weight: (pairs, n)."""
        information = self.equations.family.terms(block.y, self._predictors(block)).information
        return information if block.weights is None else information * block.weights

    def _curvatures(self, information: Floats) -> Floats:
        return information[np.equal(*self.equations.family.pairs)]

    def _are_stiff(self, block: Chunk, information: Floats) -> Bools:
        equations = self.equations
        # The variances that the predictors would have if the parameters were independent.
        spreads = equations.wide_loadings**2 @ block.matrix.squared().times(equations.prepare(self.variances).wide)
        return (self._curvatures(information) * spreads).sum(axis=0) > _STIFF_INFLATION

    def _sums_of_others(self, block: Chunk) -> InformationSums:
        information = self._information(block)
        return self.equations.information_sums(block.matrix, information * ~self._are_stiff(block, information))

    def _root_of_stiff(self, chunk: Chunk) -> Floats:
        def of_block(rows: slice) -> Floats:
            block = chunk.take(rows)
            return self._root(block.take(np.flatnonzero(self._are_stiff(block, self._information(block)))))

        return reduce(root_of_sum, map_blocks(of_block, len(chunk), self.equations.block_rows(information=True)))

    def _root(self, chunk: Chunk) -> Floats:
        """That of all these rows' information."""
        family, layout, size = self.equations.family, self.equations.layout, self.equations.size
        root: Floats = np.zeros((0, size))
        batch = max(BATCH_NUMBERS // (size * len(family.predictors)), 1)
        for start in range(0, len(chunk), batch):
            rows = chunk.take(slice(start, start + batch))
            by_equation = layout.loadings.T @ family.information_root(rows.y, self._predictors(rows))
            if rows.weights is not None:
                by_equation *= np.sqrt(rows.weights)
            by_parameter = by_equation[:, layout.equations] * rows.matrix.expanded()[layout.features]
            root = root_of_sum(root, by_parameter.swapaxes(1, 2).reshape(-1, size))
        return root
