"""Names for the array types used throughout."""

from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


@overload
def last_axis(values: Array, rows: Array | slice) -> Array: ...
@overload
def last_axis(values: None, rows: Array | slice) -> None: ...
def last_axis(values: Array | None, rows: Array | slice) -> Array | None:
    """Some observations of an optional array: a view for a slice, else by `take`, which beats indexing."""
    if values is None:
        return None
    return values[..., rows] if isinstance(rows, slice) else values.take(rows, -1)
