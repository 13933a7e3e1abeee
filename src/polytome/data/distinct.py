"""Codes for the distinct values of a column. Whole numbers in a narrow range are counted, which beats hashing them."""

from typing import NamedTuple

import numpy as np

from polytome.arrays import Array, Ints

LARGEST_EXACT_FLOAT = 2**53
"""Above this, floats cannot tell neighbouring whole numbers apart."""
_MOST_IN_INT8 = np.iinfo(np.int8).max
_MOST_IN_INT16 = np.iinfo(np.int16).max
_MOST_IN_INT32 = np.iinfo(np.int32).max
_FIRST_ROWS = 1024


class Offsets(NamedTuple):
    """Integers as codes, of which some may have no rows."""

    codes: Ints
    lowest: int
    """The value of code 0."""
    size: int


def offsets_of(values: Array, most: int) -> Offsets | None:
    """None unless they are integers that need no more codes than `most`. Small ones are their own codes."""
    if not (len(values) and np.can_cast(values.dtype, np.int64)):
        return None
    lowest, highest = int(values.min()), int(values.max())
    if lowest >= 0 and highest < most:
        return Offsets(values, 0, highest + 1)
    if highest - lowest < most:
        return Offsets(np.subtract(values, lowest, dtype=np.int64), lowest, highest - lowest + 1)
    return None


def has_long_numbers(values: Array) -> bool:
    """Whether some are so large that floats would merge neighbouring whole numbers, as they would long identifiers."""
    # Unlike `min` and `max`, these pass over NaN.
    lowest, highest = np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)
    return max(-float(lowest), float(highest)) >= LARGEST_EXACT_FLOAT


def has_long_integers(values: Array) -> bool:
    """Whether they are integers that must not become floats."""
    return values.dtype.kind in "iu" and has_long_numbers(values)


def code_type(labels: int) -> np.dtype[np.signedinteger]:
    """The narrowest type that holds the codes of so many labels."""
    if labels <= _MOST_IN_INT8:
        return np.dtype(np.int8)
    return np.dtype(np.int16) if labels <= _MOST_IN_INT16 else np.dtype(np.int32)


def distinct_values(values: Array) -> tuple[Ints, Array]:
    """Codes into the ascending distinct values, with -1 for NaN."""
    if (counted := _close_whole_numbers(values)) is not None:
        return counted
    import pandas as pd

    codes, distinct = pd.factorize(values, sort=True)
    return codes.astype(code_type(len(distinct))), distinct


def _close_whole_numbers(values: Array) -> tuple[Ints, Array] | None:
    """`distinct_values` without hashing, for whole numbers whose range is no wider than they are many. Or else None."""
    if not len(values):
        return None
    low, high = values.min(), values.max()
    widest = min(max(len(values), _MOST_IN_INT8), _MOST_IN_INT32)
    if not -LARGEST_EXACT_FLOAT < float(low) <= float(high) < min(float(low) + widest, LARGEST_EXACT_FLOAT):
        return None
    if values.dtype.kind == "f" and not float(low).is_integer():
        return None
    span = int(high) - int(low) + 1
    # The range may not fit the values' own type.
    offsets = values - low if span <= _MOST_IN_INT8 or values.itemsize == 8 else values - np.float64(low)
    codes = offsets.astype(code_type(span))
    if values.dtype.kind == "f" and not np.array_equal(codes, offsets):
        return None
    # Most columns show all their values early, which saves counting the rest.
    counts = np.bincount(codes[:_FIRST_ROWS], minlength=span)
    if np.count_nonzero(counts) < span:
        counts = np.bincount(codes, minlength=span)
    (present,) = counts.nonzero()
    if len(present) < span:
        codes = (np.cumsum(counts > 0) - 1).astype(code_type(len(present))).take(codes)
    return codes, (present + int(low)).astype(values.dtype)
