"""Smaller stand-ins for a large table: an exact table of counts, or a weighted sample to start from."""

from dataclasses import replace

import numpy as np

from polytome.arrays import Bools
from polytome.chunks.base import Chunks
from polytome.design.matrix import Matrix
from polytome.engine.likelihood import Chunk

_STRIDE = 12
_RARE = 200
_FEWEST_ROWS = 24_000


def collapsed(chunk: Chunk) -> Chunk:
    """Where all predictors are factors and the outcome takes few values, one weighted row per pattern."""
    x, y = chunk.x, chunk.y
    if len(x.dense) > 1 or len(x.cells) > 1 or any(m is not None for m in x.multipliers) or chunk.offset is not None:
        return chunk
    if y.ndim > 1 or len(y) < 256 or y.min() < 0 or (y.dtype.kind == "f" and (y != np.rint(y)).any()):
        return chunk
    values = int(y.max()) + 1
    if values * (x.storage.groups[0].shape[1] if x.cells else 1) > 2 * len(y):
        return chunk
    keys = y.astype(np.intp)
    if x.cells:
        keys += np.multiply(x.cells[0], values, dtype=np.intp)
    weights = np.bincount(keys, chunk.weights)
    cells, outcomes = np.divmod(present := np.flatnonzero(weights), values)
    matrix = Matrix(x.storage, np.ones((1, len(present))), (cells,) if x.cells else (), x.multipliers)
    return Chunk(matrix, outcomes.astype(y.dtype), weights[present].astype(float))


def pilot_sample(chunks: Chunks[Chunk], parameters: int) -> Chunks[Chunk] | None:
    """About a twelfth of the rows, weighted up, with all rows of rare levels and outcomes. None if no saving."""
    rows = chunks.reduce(len)
    if rows < max(_FEWEST_ROWS, 20 * _STRIDE * parameters):
        return None
    pilot = chunks.map(thinned)
    return pilot if pilot.reduce(len) < rows / 3 else None


def thinned(chunk: Chunk) -> Chunk:
    # One row at random from each dozen: a fixed stride would fall in step with months or panels.
    runs = len(chunk) // _STRIDE
    rows = _STRIDE * np.arange(runs) + np.random.default_rng(0).integers(_STRIDE, size=runs)
    sample = chunk.take(rows)
    weights = np.full(runs, float(_STRIDE))
    if (rare := _rare_rows(chunk, sample)) is not None:
        keep = rare.copy()
        keep[rows] = True
        rows = np.flatnonzero(keep)
        sample, weights = chunk.take(rows), np.where(rare[rows], 1.0, _STRIDE)
    return replace(sample, weights=weights if sample.weights is None else weights * sample.weights, units=None)


def _rare_rows(chunk: Chunk, sample: Chunk) -> Bools | None:
    """The rows of levels and outcomes that the sample has few of."""
    rare = []
    if isinstance(chunk.x, Matrix):
        for group, cells, sampled in zip(chunk.x.storage.groups, chunk.x.cells, sample.x.cells, strict=True):
            counts = np.bincount(sampled, minlength=group.shape[1])
            few = np.any([np.bincount(term, counts)[term] < _RARE / _STRIDE for term in group], axis=0)
            rare += [few.take(cells)] if few.any() else []
    if chunk.y.ndim == 1 and chunk.y.dtype.kind in "iu" and len(chunk):
        few = np.bincount(sample.y, minlength=int(chunk.y.max()) + 1) < 4 * _RARE / _STRIDE
        rare += [few.take(chunk.y)] if few.any() else []
    return np.any(rare, axis=0) if rare else None
