"""Parameters that are safe to start a row-wise climb from."""

import numpy as np
from scipy.linalg import lapack

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk
from polytome.families.base import Family
from polytome.models.rowwise.likelihood import RowLikelihood


def starting_values(likelihood: RowLikelihood, chunks: Chunks[Chunk]) -> Floats:
    """Constants that fit the outcome roughly, and zero for every slope."""
    family, layout = likelihood.family, likelihood.layout
    tally = chunks.reduce(lambda chunk: family.tally(chunk.y, chunk.weights))
    target = family.start(tally) - layout.offset_loadings * _typical_offset(family, chunks)
    (constants,) = (layout.features == 0).nonzero()
    theta = np.zeros(likelihood.size)
    if likelihood.is_direct:
        theta[constants] = target[layout.equations[constants]]
    elif len(constants):
        loadings = layout.loadings[:, layout.equations[constants]]
        theta[constants] = lapack.dposv(loadings.T @ loadings, loadings.T @ target)[1]
    return theta


def _typical_offset(family: Family, chunks: Chunks[Chunk]) -> float:
    if not chunks.reduce(lambda chunk: chunk.offset is not None):
        return 0.0
    offsets: Chunks[Floats] = chunks.view(lambda chunk: np.asarray(chunk.offset))
    if np.isfinite(family.ceiling):
        # No row may start above it.
        return offsets.reduce(lambda offset: float(offset.max(initial=-np.inf)), max)
    if family.log_mean:
        # The constant has to fit the total count, so it is the exposures that are averaged.
        total = offsets.reduce(lambda offset: np.logaddexp.reduce(offset, initial=-np.inf), np.logaddexp)
        return float(total - np.log(offsets.reduce(len)))
    return float(offsets.reduce(np.sum) / offsets.reduce(len))
