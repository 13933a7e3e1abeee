"""Keeping a stray value from deciding, by rounding, which directions are flat."""

import numpy as np

from polytome.arrays import Floats

# A value is far if it is this many times the size that is usual in its column.
_FAR = 10
_SAMPLE_ROWS = 256
# Below this share of a column's largest value, a value is what rounding left of a zero.
_ROUNDING = 1e-13


def weights_against_far_values(numbers: Floats) -> Floats:
    """A weight for each row of the columns (k, n): one, or what shrinks its squares to those of an ordinary row.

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
