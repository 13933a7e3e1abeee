"""Names for the array types used throughout, and a few operations that NumPy lacks."""

from typing import Any, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
A = TypeVar("A", bound=Array)


def read_only(values: A) -> A:
    """For an array that a cache hands to many callers."""
    values.flags.writeable = False
    return values


def largest_size(values: Floats) -> float:
    """The greatest absolute value: NaN if any is, and zero of none. `argmax` has a quarter of the overhead of `max`."""
    sizes = np.abs(values)
    return float(sizes.item(sizes.argmax())) if sizes.size else 0.0


@overload
def last_axis(values: Array, rows: Array | slice) -> Array: ...
@overload
def last_axis(values: None, rows: Array | slice) -> None: ...
def last_axis(values: Array | None, rows: Array | slice) -> Array | None:
    """Some observations of an optional array: a view for a slice, else by `take`, which beats indexing."""
    if values is None:
        return None
    return values[..., rows] if isinstance(rows, slice) else values.take(rows, -1)
