"""Rows that the slopes and the effects together fit exactly, as when a dummy marks a single row.

Their scores are zero whatever their outcome, so a sandwich misses the variance that they give the slopes. Such a row
has no residual, and even random numbers in place of the outcome would leave it none.
"""

from functools import partial
from typing import NamedTuple
from zlib import crc32

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import BLOCK_ROWS
from polytome.chunks.threads import map_blocks
from polytome.engine.likelihood import Chunk
from polytome.families.base import Family
from polytome.linalg.cholesky import Solver
from polytome.models.fixed_effects.absorbed.projection import Projection
from polytome.models.fixed_effects.absorbed.rows import predictor, row_terms, rows_of, weighted

# A residual below this share of the largest is the error of the projections.
_NO_RESIDUAL = 1e-6
# A row with less leverage on the slopes than this gives none of them a share of its variance that matters.
_LEAST_LEVERAGE = 1e-4


class _Probe(NamedTuple):
    x: Floats
    weights: Floats
    noise: Floats
    """Random numbers, less their fit on the dummies."""
    suspects: Ints

    def products(self) -> tuple[Floats, Floats]:
        weighted_columns = self.x * self.weights
        return weighted_columns @ self.x.T, weighted_columns @ self.noise

    def where_exact(self, slopes: Floats) -> Floats:
        """The information of the suspects in which these slopes leave nothing of the noise."""
        exact = self.suspects[np.abs(self.noise - slopes @ self.x)[self.suspects] < _NO_RESIDUAL]
        return (self.x[:, exact] * self.weights[exact]) @ self.x[:, exact].T


def information_of_exact_rows(family: Family, theta: Floats, inverse: Floats, chunks: Chunks[Chunk]) -> Floats | None:
    """On the slopes, whose block of the inverse information is given. None if there are no such rows."""
    if not chunks.reduce(lambda chunk: len(_suspects(family, theta, inverse, chunk))):
        return None
    probes = chunks.map(partial(_probed, family, theta, inverse))
    gram, products = probes.reduce(_Probe.products)
    slopes = Solver(gram, inverse.diagonal() > 0).solve(products)
    information = probes.reduce(lambda probe: probe.where_exact(slopes))
    return information if information.any() else None


def _suspects(family: Family, theta: Floats, inverse: Floats, chunk: Chunk) -> Ints:
    """The rows that bear on the slopes, and have no residual."""
    x = rows_of(chunk).x

    def of_block(rows: slice) -> Ints:
        terms = row_terms(family, chunk, rows, predictor(chunk, theta, rows), theta[len(x) :], True)
        residuals = np.abs(terms.first[0])
        exact = np.flatnonzero(residuals < _NO_RESIDUAL * residuals.max(initial=0.0))
        columns, weights = x[:, rows.start + exact], weighted(terms, chunk, rows).information[0, exact]
        leverage = weights * (columns * (inverse @ columns)).sum(axis=0)
        return rows.start + exact[leverage > _LEAST_LEVERAGE]

    return np.concatenate(list(map_blocks(of_block, len(chunk), BLOCK_ROWS)))


def _probed(family: Family, theta: Floats, inverse: Floats, chunk: Chunk) -> _Probe:
    rows, everything = rows_of(chunk), slice(None)
    terms = row_terms(family, chunk, everything, predictor(chunk, theta), theta[len(rows.x) :], True)
    weights = weighted(terms, chunk, everything).information[0]
    noise = np.random.default_rng([len(chunk), crc32(chunk.y.tobytes())]).standard_normal((1, len(chunk)))
    residuals = Projection(rows.dummies, weights).residuals(noise)[0]
    return _Probe(rows.x, weights, residuals, _suspects(family, theta, inverse, chunk))
