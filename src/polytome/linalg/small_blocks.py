"""Inverting a sparse symmetric matrix that falls into many small blocks, such as one for each level of a factor."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from polytome.arrays import Bools, Floats, Ints

NO_INFORMATION = 1e-100
"""A diagonal entry below this is no information at all, and its inverse square root would overflow in products."""


class Inverted(NamedTuple):
    inverse: csr_array
    """That of the independent columns, with zeros for the others."""
    pivots: Floats
    """The share of each column's diagonal entry that the earlier columns of its block leave. It is 0 if dependent."""


def diagonal_matrix(values: Floats) -> csr_array:
    return diags_array(values, format="csr")


def inverted(matrix: csr_array, tolerance: float = 0.0) -> Inverted:
    """A column is dependent if the earlier ones of its block leave no more than the share `tolerance` of it."""
    diagonal = matrix.diagonal()
    informed = diagonal > NO_INFORMATION
    if matrix.nnz == np.count_nonzero(diagonal):
        return Inverted(diagonal_matrix(1 / np.where(informed, diagonal, np.inf)), informed.astype(float))
    block, slot = _places(matrix)
    entries = matrix.tocoo()
    blocks = np.zeros((slot.max() + 1, slot.max() + 1, block.max() + 1))
    blocks[slot[entries.row], slot[entries.col], block[entries.row]] = entries.data
    pivots = _sweep(blocks, tolerance)

    columns = np.zeros(pivots.shape, np.intp)
    columns[slot, block] = np.arange(len(block))
    first, second, which = np.nonzero((pivots > 0)[:, None] & (pivots > 0))
    places = columns[first, which], columns[second, which]
    return Inverted(csr_array((-blocks[first, second, which], places), matrix.shape), pivots[slot, block])


def _places(matrix: csr_array) -> tuple[Ints, Ints]:
    """Each column's block, and its place there."""
    # It takes a while to load, and few fits need it.
    from scipy.sparse.csgraph import connected_components

    block = connected_components(matrix, directed=False)[1]
    order = np.argsort(block, kind="stable")
    slot = np.empty_like(order)
    slot[order] = np.arange(len(order)) - np.searchsorted(block[order], block[order])
    return block, slot


def _sweep(blocks: Floats, tolerance: float) -> Floats:
    """Turn each of the blocks (B, B, count) into minus its inverse, by the sweep operator. The result is the pivots."""
    sizes = blocks.diagonal().T.copy()
    pivots = np.zeros(sizes.shape)
    for place, size in enumerate(sizes):
        left = blocks[place, place].copy()
        independent: Bools = left > np.maximum(tolerance * size, NO_INFORMATION)
        np.divide(left, size, out=pivots[place], where=independent)
        reciprocal = 1 / np.where(independent, left, np.inf)
        slopes = blocks[place] * reciprocal
        blocks -= slopes[:, None] * blocks[place]
        blocks[place] = blocks[:, place] = slopes
        blocks[place, place] = -reciprocal
    return pivots
