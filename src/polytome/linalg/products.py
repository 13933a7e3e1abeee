"""Cross-products of a block of dense columns, by the quickest route for its shape. Rows are the last axis."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import as_strided

from polytome.arrays import Array, Floats, Ints

SMALL_BLOCK = 50_000
"""Up to this many numbers, all weighted copies of a block are made at once."""
# Up to this many, a few weighted copies of a wide block still cost less than the products of its pairs of columns.
_MEDIUM_BLOCK = 200_000
# NumPy keeps the interpreter lock for a product whose result has fewer numbers than this.
_LOCKED_RESULT = 500
# With fewer numbers, a product is over before another thread could gain from the lock.
_LONG_PRODUCT = 100_000
# BLAS copies both sides of a product of matrices. With so few bytes in a row of one, a vector at a time is quicker.
_FEW_VECTORS_BYTES = 36
SYMMETRIC_PRODUCT_WIDTH = 16
"""From this many columns on, the symmetric product saves more than its square roots cost."""
# BLAS works on strips of columns, and a part of one takes longer than a whole one.
_STRIP_BYTES = 32
# With so few columns, BLAS is quicker at one row of their cross-products at a time than at the whole matrix.
_NARROW = 12
_LONG_NARROW_PRODUCT = 4096
# Products of pairs of columns pay when they are shared by this many rows of weights, and by one per so many columns.
_FEWEST_TO_SHARE = 3
_COLUMNS_PER_SHARER = 12


def inner_products(left: Floats, right: Floats) -> Floats:
    """left @ right.T. NumPy keeps the interpreter lock for a small result, so a long product is cut into a stack."""
    if left.size + right.size < _LONG_PRODUCT:
        return left @ right.T
    if len(left) < len(right):
        # BLAS is quicker with the taller side first.
        return inner_products(right, left).T
    if len(right) == 1 and left.flags.c_contiguous:
        # This gives up the lock at any size, but would copy a block of a larger table.
        return np.dot(left, right.T)
    pieces = _LOCKED_RESULT // max(len(left) * len(right), 1) + 1
    by_vectors = len(right) * right.itemsize <= _FEW_VECTORS_BYTES
    if pieces == 1 and not by_vectors:
        return left @ right.T
    whole = left.shape[1] - left.shape[1] % pieces
    first, second = (
        side[:, :whole].reshape(len(side), pieces, whole // pieces).swapaxes(0, 1) for side in (left, right)
    )
    transposed = (first[:, None] @ second[..., None])[..., 0] if by_vectors else (first @ second.mT).mT
    return transposed.sum(axis=0).T + left[:, whole:] @ right[:, whole:].T


def cross_numbers(width: int, count: int) -> int:
    """The temporaries per row of `weighted_crosses`, for `width` columns and `count` rows of weights."""
    return width * (width + 1) // 2 if _shares_products(width, count) else width


def weighted_crosses(dense: Floats, weights: Floats) -> Floats:
    """X' diag(w) X for each row of weights, in single precision if they are: (k, width, width)."""
    width, rows = dense.shape
    weights = weights if weights.dtype == np.float32 else weights.astype(float, copy=False)
    count = len(weights)
    if count == 1 and dense.size >= SMALL_BLOCK:
        return np.asarray(_weighted_cross(dense, weights[0])[None], float)
    dense = dense.astype(weights.dtype, copy=False)
    few_copies = _FEWEST_TO_SHARE <= count < width / 3
    if count * width * rows < (_MEDIUM_BLOCK if few_copies else SMALL_BLOCK):
        return ((weights[:, None] * dense).reshape(count * width, rows) @ dense.T).reshape(count, width, width)
    if _shares_products(width, count):
        return _by_shared_products(dense, weights)
    cross = np.empty((count, width, width))
    for matrix, row in zip(cross, weights, strict=True):
        matrix[:] = _weighted_cross(dense, row)
    return cross


def _shares_products(width: int, count: int) -> bool:
    return count >= _FEWEST_TO_SHARE and width <= _COLUMNS_PER_SHARER * count


def around_ring(values: Array) -> Array:
    """(k // 2 + 1, k, n): the rows (k, n) as they stand, and turned by one place at a time, up to half-way round.

    In a ring no two are further apart than that. So one multiplication by the first gives the products of all pairs.
    """
    count, turns = len(values), len(values) // 2
    ring = np.empty((count + turns, values.shape[1]), values.dtype)
    ring[:count] = values
    ring[count:] = ring[:turns]
    return as_strided(ring, (turns + 1, *values.shape), (ring.strides[0], *ring.strides), writeable=False)


def _by_shared_products(dense: Floats, weights: Floats) -> Floats:
    """It is one product: (pairs of columns x rows) by (rows x weights)."""
    width, rows = dense.shape
    shifted = around_ring(dense)
    products = np.multiply(shifted, shifted[0], order="C")
    packed = inner_products(products.reshape(len(shifted) * width, rows), weights)
    return packed.take(_places_around_ring(width), axis=0).transpose(2, 0, 1)


@cache
def _places_around_ring(width: int) -> Ints:
    """Where each two columns' product stands, if the pairs go by their distance and then by their first column."""
    first = np.arange(width)[:, None]
    places = (first.T - first) % width * width + first
    return np.minimum(places, places.T)


def _weighted_cross(dense: Floats, weights: Floats) -> Floats:
    if len(dense) >= SYMMETRIC_PRODUCT_WIDTH:
        least, most = weights.min(), weights.max()
        if least == most and dense.dtype == weights.dtype:
            return least * (dense @ dense.T)
        if least >= 0 or most <= 0:
            return np.copysign(1.0, least + most) * _symmetric_product(dense, np.sqrt(np.abs(weights)))
    dense = dense.astype(weights.dtype, copy=False)
    return cross_of_weighted(dense * weights, dense)


def _symmetric_product(dense: Floats, roots: Floats) -> Floats:
    """With weights of one sign it is a matrix times its own transpose, which takes half the work."""
    width = len(dense)
    strip = _STRIP_BYTES // roots.itemsize
    half = np.empty((width + -width % strip, len(roots)), roots.dtype)
    if dense.dtype == half.dtype:
        np.multiply(dense, roots, out=half[:width])
    else:
        half[:width] = dense
        half[:width] *= roots
    half[width:] = 0
    cross: Floats = np.dot(half, half.T)
    return cross[:width, :width]


def cross_of_weighted(weighted: Floats, dense: Floats) -> Floats:
    """X' diag(w) X, given X diag(w)."""
    if len(dense) > _NARROW or dense.shape[1] < _LONG_NARROW_PRODUCT:
        return inner_products(weighted, dense)
    cross = np.empty((len(dense), len(dense)))
    for row, column in enumerate(dense):
        # Unlike `@`, this lets other threads run.
        cross[row, row:] = cross[row:, row] = np.dot(weighted[row:], column)
    return cross
