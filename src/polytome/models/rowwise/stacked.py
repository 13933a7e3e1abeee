"""One pass over the rows for many replicates, each with its own parameters and weights.

The family sees several replicates of a block as one longer block, and their matrix products are one product.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.chunks.threads import sum_blocks
from polytome.design.matrix import Coefficients, Matrix, Storage
from polytome.engine.likelihood import Chunk, Reweighting
from polytome.families.base import Family
from polytome.models.parameters import Layout

# Few rows and many replicates at a time make the fastest products. Together they fill so many ordinary blocks.
_REPLICATE_ROWS = 2048
_REPLICATE_BLOCKS = 2


class _Prepared(NamedTuple):
    """The parameters of k replicates."""

    wide: Coefficients
    """Each equation's k rows, one equation after another."""
    constants: Floats
    """(M, k, 1)"""


@dataclass(frozen=True)
class Stack:
    family: Family
    layout: Layout
    storage: Storage
    direct: bool
    """Whether each equation is a predictor as it stands."""
    gradients: Callable[[Matrix, Floats], Floats]
    """From weighted derivatives in the predictors (k, M, n) to gradients (k, size)."""

    def totals(
        self, thetas: Floats, chunks: Chunks[Chunk], weights: Reweighting, block_rows: int
    ) -> tuple[Floats, Floats]:
        """As `Likelihood.reweighted`. `block_rows` is the size of a block for one set of parameters."""
        rows = min(block_rows, _REPLICATE_ROWS, max(chunks.reduce(len, max), 1))
        together = _REPLICATE_BLOCKS * block_rows // rows
        groups = [slice(start, start + together) for start in range(0, len(weights), together)]
        prepared = [self._prepare(thetas[group]) for group in groups if group.start < len(thetas)]

        def block_sums(block: Chunk) -> tuple[Floats, Floats]:
            values, gradients = np.empty(len(weights)), np.empty((len(weights), thetas.shape[1]))
            for place, group in enumerate(groups):
                # A single theta serves every group.
                if place < len(prepared):
                    value, first = self._terms(prepared[place], block)
                own = weights.take(group).of(block)
                values[group] = np.einsum("kn,kn->k", np.broadcast_to(value, own.shape), own)
                gradients[group] = self.gradients(block.matrix, first * own[:, None])
            return values, gradients

        return chunks.reduce(lambda chunk: sum_blocks(lambda part: block_sums(chunk.take(part)), len(chunk), rows))

    def _prepare(self, thetas: Floats) -> _Prepared:
        layout, equations = self.layout, len(self.layout.wide)
        wide = layout.equations < equations
        coefficients = np.zeros((equations, len(thetas), self.storage.size))
        coefficients[layout.equations[wide], :, layout.features[wide]] = thetas[:, wide].T
        constants = layout.loadings[:, equations:] @ thetas[:, ~wide].T
        return _Prepared(self.storage.spread(coefficients.reshape(-1, self.storage.size)), constants[:, :, None])

    def _terms(self, prepared: _Prepared, block: Chunk) -> tuple[Floats, Floats]:
        """The rows' log-likelihoods (k, n), and their derivatives in the predictors (k, M, n)."""
        family, layout, equations = self.family, self.layout, len(self.layout.wide)
        predictors, count, _ = prepared.constants.shape
        shape = predictors, count, len(block)
        eta = block.matrix.times(prepared.wide).reshape(equations, count * len(block))
        if not self.direct:
            eta = (layout.loadings[:, :equations] @ eta).reshape(shape) + prepared.constants
        if block.offset is not None:
            eta = eta.reshape(shape) + layout.offset_loadings[:, None, None] * block.offset
        eta = eta.reshape(predictors, count * len(block))
        if block.divergence is not None:
            eta = family.limit(eta, np.tile(block.divergence, count))
        if any(predictor.part is None for predictor in family.predictors):
            # A family takes a single parameter, such as a dispersion, to be the same in every row of a block.
            each = [family.terms(block.y, own, False) for own in np.split(eta, count, axis=1)]
            return np.array([terms.value for terms in each]), np.array([terms.first for terms in each])
        value, first, _ = family.terms(np.tile(block.y, count), eta, False)
        return value.reshape(shape[1:]), first.reshape(shape).swapaxes(0, 1)
