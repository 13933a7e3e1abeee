"""The likelihood of a model with one grouping factor, by adaptive quadrature over each group's effects."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TypeVar

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.threads import add, map_threads
from polytome.engine.likelihood import Chunk, Total
from polytome.errors import ConvergenceError
from polytome.linalg.stacks import between
from polytome.models.mixed.factors import Factor
from polytome.models.mixed.likelihoods.base import MixedLikelihood, Modes
from polytome.models.mixed.likelihoods.blocks import Block, LastModes, group_slices, sorted_by_group, sorted_matrix
from polytome.models.mixed.likelihoods.group_integrals import BlockSums, Directions, GroupIntegrals
from polytome.models.mixed.rows import factor_rows
from polytome.models.rowwise.likelihood import RowLikelihood

T = TypeVar("T")

# A block's rows hold about so many numbers, which stay in cache. With several nodes, they are taken a few at a time.
_ROW_NUMBERS = 60_000
_ROW_NUMBERS_WITH_NODES = 24_000
_FEWEST_ROWS = 2_000
# Its groups hold at most so many, for their derivatives in each parameter at each node.
_GROUP_NUMBERS = 1_000_000
# The derivatives of the modes are kept between passes if they take no more than so many numbers for each row.
_KEPT_SLOPES = 16


class OneFactorLikelihood(MixedLikelihood):
    information_cost = 2.0

    def __init__(self, rows: RowLikelihood, factors: Sequence[Factor], directions: Floats, points: int) -> None:
        super().__init__(rows, factors, directions, points)
        (self.factor,) = factors
        self._directions = Directions.of(self.family, directions)

    def arranged(self, chunk: Chunk) -> Chunk:
        return sorted_by_group(chunk)

    def _slices(self, bounds: Ints) -> list[slice]:
        width = self.factor.width
        numbers = (len(self.directions) + len(self.family.pairs[0])) * len(self.factor.features)
        rows = max((_ROW_NUMBERS if self.points == 1 else _ROW_NUMBERS_WITH_NODES) / numbers, _FEWEST_ROWS)
        group_numbers = (self.points**width + 4 * width**2) * (self.size + width)
        return group_slices(bounds, 1 / rows, group_numbers / _GROUP_NUMBERS)

    def _by_block(self, theta: Floats, chunk: Chunk, work: Callable[[GroupIntegrals], T]) -> list[T] | None:
        """Some work on each block of a sorted chunk, once its modes are found. None where theta is impossible."""
        x = sorted_matrix(chunk)
        last = x.last_modes.get((self.factor.width, self.size))
        start = np.zeros((self.factor.width, len(x.bounds) - 1)) if last is None else last.near(theta)
        prepared, cholesky = self.rows.prepare(self.fixed(theta)), self.choleskys(theta)[0]

        def of_block(groups: slice) -> T | None:
            block = Block(chunk, groups)
            found = GroupIntegrals.at_modes(self.rows, self._directions, block, prepared, cholesky, start[:, groups])
            return None if found is None else work(found)

        slices = self._slices(x.bounds)
        results = [result for result in map_threads(of_block, slices) if result is not None]
        return results if len(results) == len(slices) else None

    def _possible(self, blocks: list[T] | None) -> list[T]:
        if blocks is None:
            raise ConvergenceError(f"The random effects of some group have no likeliest value. {self.advice}")
        return blocks

    def _sums(self, theta: Floats, chunk: Chunk, information: bool) -> list[BlockSums] | None:
        chunk = self.arranged(chunk)
        blocks = self._by_block(theta, chunk, lambda found: found.sums(self.points, self.factor.entries, information))
        if blocks:
            self._remember(theta, chunk, blocks)
        return blocks

    def _remember(self, theta: Floats, chunk: Chunk, blocks: list[BlockSums]) -> None:
        known, key = sorted_matrix(chunk).last_modes, (self.factor.width, self.size)
        modes = np.concatenate([block.modes for block in blocks], axis=-1)
        slopes = known[key].slopes if key in known else None
        parts = [block.mode_slopes for block in blocks if block.mode_slopes is not None]
        if parts and modes.size * self.size <= _KEPT_SLOPES * len(chunk):
            slopes = np.concatenate(parts, axis=-1)
        known[key] = LastModes(theta, modes, slopes)

    def _gradient(self, blocks: list[BlockSums]) -> Floats:
        if not blocks:
            return np.zeros(self.size)
        fixed = self.rows.gradient(reduce(add, (block.gradient for block in blocks)))[0]
        return np.append(fixed, sum(block.cholesky_scores.sum(axis=1) for block in blocks))

    def _information(self, blocks: list[BlockSums]) -> Floats:
        matrix = np.zeros((self.size, self.size))
        if blocks:
            of_rows, of_groups = reduce(add, (block.information for block in blocks))
            matrix[: self.rows.size, : self.rows.size] = np.asarray(self.rows.information(of_rows))
            matrix += of_groups
        return matrix

    def total(self, theta: Floats, chunks: Chunks[Chunk], information: bool) -> Total:
        def of_chunk(chunk: Chunk) -> Total:
            found = self._sums(theta, chunk, information)
            blocks = found or []
            value = -np.inf if found is None else float(sum(block.logliks.sum() for block in blocks))
            total = Total(value, self._gradient(blocks))
            return total._replace(information=self._information(blocks)) if information else total

        with np.errstate(all="ignore"):
            return chunks.reduce(of_chunk)

    def group_logliks(self, theta: Floats, chunk: Chunk) -> tuple[Floats, Floats]:
        """Each group's log-likelihood, and the gradient of their sum."""
        blocks = self._possible(self._sums(theta, chunk, False))
        return np.concatenate([np.zeros(0), *(block.logliks for block in blocks)]), self._gradient(blocks)

    def modes(self, theta: Floats, chunk: Chunk) -> list[Modes]:
        def of_block(found: GroupIntegrals) -> tuple[Ints, Modes]:
            cholesky, mode, root, _, _ = found.posterior
            covariance = between(cholesky.T, np.einsum("aig,big->abg", root, root))
            return factor_rows(found.block.rows)[0].codes[found.block.starts], Modes(cholesky @ mode, covariance)

        width, count = self.factor.width, factor_rows(chunk)[0].groups
        modes = Modes(np.zeros((width, count)), np.zeros((width, width, count)))
        for codes, part in self._possible(self._by_block(theta, self.arranged(chunk), of_block)):
            modes.effects[:, codes] = part.effects
            modes.covariance[:, :, codes] = part.covariance
        return [modes]

    def score_totals(self, theta: Floats, chunk: Chunk, count: int) -> Floats:
        def of_block(found: GroupIntegrals) -> tuple[Ints, Floats]:
            units = np.asarray(found.block.rows.units)
            return units[found.block.starts], found.scores(self.points, self.factor.entries)

        totals = np.zeros((count, self.size))
        for units, scores in self._possible(self._by_block(theta, self.arranged(chunk), of_block)):
            np.add.at(totals, units, scores.T)
        return totals
