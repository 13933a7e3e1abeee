"""Inverting a sparse symmetric matrix that falls into many small blocks, such as one for each level of a factor."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from polytome.arrays import Array, Bools, Floats, Ints

NO_INFORMATION = 1e-100
"""A diagonal entry below this is no information at all, and its inverse square root would overflow in products."""
# An eigenvalue below this share of the largest is rounding.
_FLAT = 1e-14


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
    layout = _Layout(*_places(matrix))
    blocks = layout.gathered(matrix)
    pivots = _sweep(blocks, tolerance)
    return Inverted(layout.scattered(-blocks, pivots > 0), pivots[layout.slot, layout.block])


def uphill_inverse(matrix: csr_array, wanted: Bools, gradients: Floats) -> csr_array:
    """`uphill_inverses` of the blocks, for gradients (k, size). Columns that are not `wanted` get zeros."""
    layout = _Layout(*_places(matrix))
    inverses = uphill_inverses(layout.gathered(matrix).T, layout.by_block(gradients).T)
    return layout.scattered(inverses.T, layout.by_block(wanted))


def uphill_inverses(blocks: Floats, gradients: Floats) -> Floats:
    """Definite inverses for any symmetric blocks (count, B, B), that make short steps of the gradients (count, B, k).

    Each eigenvalue is taken as positive, and raised until no step along its vector changes a parameter by more than 1.
    A definite block whose steps are that short keeps its exact inverse.
    """
    values, vectors = np.linalg.eigh(blocks)
    largest = np.abs(values).max(axis=1, initial=0.0, keepdims=True)
    flat = np.where(largest > NO_INFORMATION, _FLAT * largest, 1.0)
    steepest = np.abs(vectors.swapaxes(1, 2) @ gradients).max(axis=2, initial=0.0)
    least = steepest * np.abs(vectors).max(axis=1, initial=0.0)
    curvatures = np.maximum(np.abs(values), np.maximum(least, flat))
    return (vectors / curvatures[:, None]) @ vectors.swapaxes(1, 2)


class _Layout(NamedTuple):
    """Each column's block, and its place there. Blocks are padded to one size, B."""

    block: Ints
    slot: Ints

    def by_block(self, values: Array) -> Array:
        """Values (..., size) for each column, as (..., B, count)."""
        arranged = np.zeros((*values.shape[:-1], self.slot.max() + 1, self.block.max() + 1), values.dtype)
        arranged[..., self.slot, self.block] = values
        return arranged

    def gathered(self, matrix: csr_array) -> Floats:
        """The blocks, (B, B, count)."""
        entries = matrix.tocoo()
        blocks = np.zeros((self.slot.max() + 1, self.slot.max() + 1, self.block.max() + 1))
        blocks[self.slot[entries.row], self.slot[entries.col], self.block[entries.row]] = entries.data
        return blocks

    def scattered(self, blocks: Floats, kept: Bools) -> csr_array:
        """The matrix of these blocks, with only the rows and columns that are `kept` (B, count)."""
        size = len(self.block)
        columns = self.by_block(np.arange(size))
        first, second, which = np.nonzero(kept[:, None] & kept)
        return csr_array((blocks[first, second, which], (columns[first, which], columns[second, which])), (size, size))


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
