"""Keeping a stray value from deciding, by rounding, which directions are flat."""

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk, Likelihood

# A value is far if it is this many times the size that is usual in its column.
_FAR = 100
# It is stray if it is this many times the next. A skewed column, or its square, has far values but no such gap.
_STRAY_GAP = 5_000
_SAMPLE_ROWS = 256
# Below this share of a column's largest value, a value is what rounding left of a zero.
_ROUNDING = 1e-13


def weights_against_far_values(numbers: Floats) -> Floats:
    """A weight for each row of the columns (k, n): one, or what shrinks its squares until they are not far.

    Positive weights leave the null space of a cross-product as it is, so each block may choose its own.
    """
    sizes = np.abs(numbers)
    if not sizes.size:
        return np.ones(sizes.shape[1])
    return (sizes / (_FAR * _usual(sizes)[:, None])).max(axis=0, initial=1.0) ** -2


def _usual(sizes: Floats) -> Floats:
    """Each column's median, among the values that are not zero. Without any it is infinite."""
    sample = sizes[:, :: max(sizes.shape[1] // _SAMPLE_ROWS, 1)]
    nonzero = sample > _ROUNDING * sizes.max(axis=1, keepdims=True)
    ascending = np.sort(np.where(nonzero, sample, np.inf))
    middles = np.maximum(nonzero.sum(axis=1) - 1, 0) // 2
    return ascending[np.arange(len(sizes)), middles]


def has_stray_values(likelihood: Likelihood, chunks: Chunks[Chunk]) -> bool:
    """Whether some value lies so far from the others that the search for directions of separation may miss one."""

    def in_chunk(chunk: Chunk) -> bool:
        return len(chunk) > 0 and any(map(has_gap, likelihood.covariates(chunk)))

    return chunks.reduce(in_chunk, max)


def has_gap(values: Floats) -> bool:
    """Whether a column's outer values lie beyond a wide gap, as seen from its median."""
    outer = _outer_distances(values)
    return bool((outer[1:] > _STRAY_GAP * outer[:-1]).any())


def reach(values: Floats) -> float:
    """How many times as far from a column's median its farthest value is as a usual one. A repeated one counts once."""
    outer = _outer_distances(np.unique(values))
    return float(outer[-1] / outer[0]) if len(outer) else 1.0


def _outer_distances(values: Floats) -> Floats:
    """The larger half of the distances from the median that are not zero, in ascending order."""
    distances = np.sort(np.abs(values - np.median(values)))
    distances = distances[distances > _ROUNDING * distances[-1]]
    return distances[(len(distances) - 1) // 2 :]
