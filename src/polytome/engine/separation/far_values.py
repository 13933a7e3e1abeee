"""Keeping a stray value from deciding, by rounding, which directions are flat."""

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk, Likelihood

# A value is far, or stray, if it is this many times the size that is usual in its column.
_FAR, _STRAY = 100, 1e4
_SAMPLE_ROWS = 256
# Below this share of a column's largest value, a value is what rounding left of a zero.
_ROUNDING = 1e-13


def weights_against_far_values(numbers: Floats) -> Floats:
    """A weight for each row of the columns (k, n): one, or what shrinks its squares to those of an ordinary row.

    Positive weights leave the null space of a cross-product as it is, so each block may choose its own.
    """
    return np.maximum(_distances(numbers) / _FAR, 1.0) ** -2


def has_stray_values(likelihood: Likelihood, chunks: Chunks[Chunk]) -> bool:
    """Whether some value lies so far out that the search for directions of separation may miss one."""

    def furthest(chunk: Chunk) -> float:
        if not (numbers := likelihood.covariates(chunk)).size:
            return 0.0
        # Among a few rows, strays have moved the design's own centre.
        return float(_distances(numbers - np.median(numbers, axis=1, keepdims=True)).max())

    return chunks.reduce(furthest, max) > _STRAY


def _distances(numbers: Floats) -> Floats:
    """For each row, its largest value as a multiple of the size that is usual in that column."""
    sizes = np.abs(numbers)
    if not sizes.size:
        return np.zeros(sizes.shape[1])
    return (sizes / _usual(sizes)[:, None]).max(axis=0)


def _usual(sizes: Floats) -> Floats:
    """Each column's median, among the values that are not zero. Without any it is infinite."""
    sample = sizes[:, :: max(sizes.shape[1] // _SAMPLE_ROWS, 1)]
    nonzero = sample > _ROUNDING * sizes.max(axis=1, keepdims=True)
    ascending = np.sort(np.where(nonzero, sample, np.inf))
    middles = np.maximum(nonzero.sum(axis=1) - 1, 0) // 2
    return ascending[np.arange(len(sizes)), middles]
