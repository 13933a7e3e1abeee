"""The Cholesky factor of H = I + A'WA, level by level, and the entries of its inverse that rows need.

A nested group is tied only to the groups that hold it ("outer") and to the crossed effects of its rows. So all groups
of a level are eliminated at once, and only the crossed effects are left in a dense matrix. Groups are the last axis.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from polytome.arrays import Floats
from polytome.chunks.threads import blas_for_dense
from polytome.linalg.effects.pattern import Level, Pattern, bin_sums
from polytome.linalg.stacks import inverse_root

# A triangle is mirrored in strips of this many columns, which stay in cache.
_STRIP = 128
_IS_LOWER = np.tri(_STRIP, dtype=bool)


class Eliminated(NamedTuple):
    """One level's part of the factor. Under a normal distribution with precision H, a group's effects are
    root' (e - outer @ outer effects - crossed @ crossed effects), where e is standard normal."""

    root: Floats
    """(width, width, groups): the inverse of the lower Cholesky factor of each group's own block."""
    outer: Floats
    """(width, outer width, groups)"""
    crossed: Floats
    """(width, links)"""
    crossed_matrices: list[Floats | csr_array]
    """The same as a matrix (groups, crossed effects) for each of a group's effects."""


class NodeTerms(NamedTuple):
    """How a quadrature's value depends on one level's nodes. With them, `Elimination.row_inverses` gives minus twice
    the derivative in H of that value less half of log det H."""

    own: Floats
    """(width, width, groups)"""
    outer: Floats
    """(width, outer width, groups)"""


class Elimination:
    def __init__(self, pattern: Pattern, products: Floats) -> None:
        """`products` (Q, Q, n) has each row's part of A'WA. Unless H is positive definite, `log_det` is NaN."""
        self.pattern = pattern
        self.levels: list[Eliminated] = []
        self.log_det = 0.0
        split, size = pattern.nested_width, pattern.crossed_size
        blocks, linked = products[:split, :split], products[:split, split:].reshape(split, -1)
        sums = np.bincount(pattern.crossed_cells.ravel(), products[split:, split:].ravel(), size * size)
        dense: Floats = sums.astype(float, copy=False).reshape(size, size)
        for level in pattern.levels:
            blocks, linked = self._eliminate(level, level.sums(blocks), linked, dense)
        if size:
            dense.flat[:: size + 1] += 1.0
            with blas_for_dense(size):
                self.factor, failed = lapack.dpotrf(dense.T, lower=True, overwrite_a=True, clean=False)
            self.log_det += np.nan if failed else 2 * float(np.log(self.factor.diagonal()).sum())

    def _eliminate(self, level: Level, blocks: Floats, linked: Floats, dense: Floats) -> tuple[Floats, Floats]:
        """Take a level's part out of `dense`, and return what is left of its `blocks` and of its links."""
        width, links = level.width, level.links
        upper_root, definite = inverse_root(blocks[:width, :width] + np.eye(width)[:, :, None])
        root = upper_root.swapaxes(0, 1)
        self.log_det -= 2 * float(np.log(root.diagonal()).sum()) if definite.all() else np.nan
        outer = _product(root, blocks[:width, width:])
        crossed, matrices = linked[:width], []
        if links is not None:
            linked = bin_sums(links.of_members, linked, len(links))
            crossed = np.einsum("abl,bl->al", root.take(links.groups, axis=-1), linked[:width])
            linked = linked[width:] - np.einsum("aol,al->ol", outer.take(links.groups, axis=-1), crossed)
            matrices = [links.matrix(values) for values in crossed]
            for matrix in matrices:
                dense -= links.gram(matrix)
        self.levels.append(Eliminated(root, outer, crossed, matrices))
        return blocks[width:, width:] - _product(outer.swapaxes(0, 1), outer), linked

    def solve(self, vectors: Floats) -> Floats:
        """H⁻¹ times a vector of effects, or times each of a stack (k, size)."""
        pattern, stack = self.pattern, np.atleast_2d(vectors)
        crossed = stack[:, pattern.first_crossed :].copy()
        halves, carried = [], None
        for level, part in zip(pattern.levels, self.levels, strict=True):
            own = stack[:, level.effects].reshape(len(stack), level.width, level.groups)
            outer: Floats | float = 0.0
            if carried is not None:
                carried = level.sums(carried)
                own, outer = own + carried[:, : level.width], carried[:, level.width :]
            half = np.einsum("abg,kbg->kag", part.root, own)
            carried = outer - np.einsum("aog,kag->kog", part.outer, half)
            for effect, matrix in enumerate(part.crossed_matrices):
                crossed -= half[:, effect] @ matrix
            halves.append(half)

        solution = np.empty(stack.shape)
        if pattern.crossed_size:
            crossed = lapack.dpotrs(self.factor, crossed.T, lower=True)[0].T
            solution[:, pattern.first_crossed :] = crossed
        known: Floats = np.zeros((len(stack), 0, pattern.levels[-1].groups))
        for level, part, half in zip(pattern.levels[::-1], self.levels[::-1], halves[::-1], strict=True):
            half -= np.einsum("aog,kog->kag", part.outer, known)
            for effect, matrix in enumerate(part.crossed_matrices):
                half[:, effect] -= (matrix @ crossed.T).T
            own = np.einsum("bag,kbg->kag", part.root, half)
            solution[:, level.effects] = own.reshape(len(stack), -1)
            if level is not pattern.levels[0]:
                known = level.for_members(np.concatenate([own, known], axis=1))
        return solution.reshape(vectors.shape)

    def row_inverses(self, nodes: Sequence[NodeTerms] = ()) -> Floats:
        """(Q, Q, n): the block of H⁻¹ that belongs to each row's effects, by Takahashi's recursion."""
        pattern = self.pattern
        dense: Floats = np.zeros((0, 0))
        if pattern.crossed_size:
            with blas_for_dense(pattern.crossed_size):
                dense = mirrored(lapack.dpotri(self.factor, lower=True)[0])
        outermost = pattern.levels[-1]
        blocks: Floats = np.zeros((0, 0, outermost.groups))
        linked: Floats = np.zeros((0, 0 if outermost.links is None else len(outermost.links)))
        for index in reversed(range(len(self.levels))):
            terms = nodes[index] if nodes else None
            blocks, linked = _inverse_within(pattern.levels[index], self.levels[index], blocks, linked, dense, terms)
        if not pattern.crossed_size:
            return blocks
        split, (width, rows) = pattern.nested_width, pattern.places.shape
        inverses = np.empty((width, width, rows))
        inverses[:split, :split] = blocks
        inverses[:split, split:] = linked.reshape(split, -1, rows)
        inverses[split:, :split] = inverses[:split, split:].swapaxes(0, 1)
        inverses[split:, split:] = dense.take(pattern.crossed_cells)
        return inverses


def _inverse_within(
    level: Level, part: Eliminated, outer_blocks: Floats, outer_linked: Floats, dense: Floats, nodes: NodeTerms | None
) -> tuple[Floats, Floats]:
    """Extend the inverse from a level's outer effects to its own, and repeat it for the level's members."""
    width, links = level.width, level.links
    transposed = part.outer.swapaxes(0, 1)
    # These are covariances of the effects before `root` scales them.
    own = np.repeat(np.eye(width)[:, :, None], level.groups, axis=2)
    with_outer = -_product(part.outer, outer_blocks)
    linked = outer_linked
    if nodes is not None:
        with_outer += nodes.outer
        own += nodes.own - _product(part.outer, nodes.outer.swapaxes(0, 1))
    if links is not None:
        with_crossed = -np.array([links.of_product(values, dense) for values in part.crossed])
        with_crossed -= np.einsum("aol,ol->al", part.outer.take(links.groups, axis=-1), outer_linked)
        with_outer -= links.group_sums(part.crossed[:, None] * outer_linked)
        own -= links.group_sums(with_crossed[:, None] * part.crossed)
        scaled = np.einsum("bal,bl->al", part.root.take(links.groups, axis=-1), with_crossed)
        linked = np.concatenate([scaled, outer_linked]).take(links.of_members, axis=1)
    own -= _product(with_outer, transposed)

    size = width + len(outer_blocks)
    blocks = np.empty((size, size, level.groups))
    upper_root = part.root.swapaxes(0, 1)
    blocks[:width, :width] = _product(_product(upper_root, own), part.root)
    blocks[:width, width:] = _product(upper_root, with_outer)
    blocks[width:, :width] = blocks[:width, width:].swapaxes(0, 1)
    blocks[width:, width:] = outer_blocks
    return level.for_members(blocks), linked


def _product(left: Floats, right: Floats) -> Floats:
    """A matrix product for each group."""
    product: Floats = np.einsum("abg,bcg->acg", left, right)
    return product


def mirrored(lower: Floats) -> Floats:
    """Fill in a symmetric matrix from its lower triangle, which is in Fortran's order. The result is in C's."""
    for first in range(0, len(lower), _STRIP):
        last = first + _STRIP
        corner = lower[first:last, first:last]
        corner[:] = np.where(_IS_LOWER[: len(corner), : len(corner)], corner, corner.T)
        lower[first:last, last:] = lower[last:, first:last].T
    return lower.T
