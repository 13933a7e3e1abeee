"""A chunk's rows in pieces that share no group, each ready for the elimination of its random effects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.engine.likelihood import Chunk
from polytome.errors import LimitError
from polytome.linalg.effects.arrangement import Arrangement, EffectCodes, arrange, independent_pieces
from polytome.linalg.effects.elimination import Elimination
from polytome.linalg.effects.pattern import Pattern, bin_sums
from polytome.linalg.stacks import between
from polytome.models.mixed.factors import Factor
from polytome.models.mixed.likelihoods.base import MixedLikelihood, Modes
from polytome.models.mixed.rows import factor_rows

MOST_CROSSED_EFFECTS = 12_000
"""Their dense matrix takes 1.2 GB, a fit holds about four of them, and its time grows with their cube."""


@dataclass(frozen=True, eq=False)
class Piece:
    """A row has Q effects, in the order of the pattern."""

    rows: Ints
    """Their places in the chunk."""
    nested: Sequence[EffectCodes]
    crossed: Sequence[EffectCodes]
    order: tuple[int, ...]
    """The place, among the model's factors, of each of the pattern's."""
    design: Floats
    """(Q, d, n): how far each effect moves a row in each of the d directions."""

    @cached_property
    def pattern(self) -> Pattern:
        return Pattern(self.nested, self.crossed)

    @cached_property
    def spans(self) -> list[slice]:
        """Where the effects of each of the pattern's factors lie among a row's."""
        ends = accumulate((factor.width for factor in (*self.nested, *self.crossed)), initial=0)
        return [slice(first, last) for first, last in pairwise(ends)]

    def row_matrix(self, blocks: Sequence[Floats]) -> Floats:
        """The block-diagonal matrix (Q, Q), from a block for each of the model's factors."""
        matrix = np.zeros((len(self.design),) * 2)
        for place, span in zip(self.order, self.spans, strict=True):
            matrix[span, span] = blocks[place]
        return matrix

    def blocks(self, matrix: Floats) -> list[Floats]:
        """The diagonal blocks of a matrix (Q, Q, ...), in the order of the model's factors."""
        spans = dict(zip(self.order, self.spans, strict=True))
        return [matrix[spans[place], spans[place]] for place in range(len(spans))]

    def units(self, factors: Sequence[Factor]) -> Floats:
        """(v, Q, Q): the derivative of a row's L in each of the free entries of all factors."""
        units = np.zeros((sum(factor.size for factor in factors), len(self.design), len(self.design)))
        first = 0
        for factor, block in zip(factors, self.blocks(units.transpose(1, 2, 0)), strict=True):
            block[*factor.entries, first + np.arange(factor.size)] = 1.0
            first += factor.size
        return units

    def entries(self, factors: Sequence[Factor], matrix: Floats) -> Floats:
        """Of a matrix (Q, Q, ...), those that stand where the factors' L are free."""
        blocks = zip(factors, self.blocks(matrix), strict=True)
        return np.concatenate([block[factor.entries] for factor, block in blocks])

    def unit_scores(
        self, likelihood: MixedLikelihood, rows: Chunk, by_eta: Floats, by_loading: Floats, count: int
    ) -> Floats:
        """From derivatives in its rows' predictors and loadings, the gradient (size, count) of each of their units."""
        units = np.asarray(rows.units)
        by_fixed = likelihood.rows.unit_gradients(rows.matrix, by_eta[None], units, count)[0]
        by_entries = self.entries(likelihood.factors, np.einsum("adn,bdn->abn", self.design, by_loading))
        return np.concatenate([by_fixed, bin_sums(units, by_entries, count)])

    def groups(self, chunk: Chunk) -> list[Ints]:
        """For each of the pattern's factors, the chunk's codes of its groups."""
        groups: list[Ints] = []
        for place, own in zip(self.order, (*self.nested, *self.crossed), strict=True):
            examples = np.empty(own.groups, np.intp)
            examples[own.codes] = self.rows
            groups.append(factor_rows(chunk)[place].codes[examples])
        return groups

    def write_modes(
        self, modes: Sequence[Modes], chunk: Chunk, cholesky: Floats, effects: Floats, elimination: Elimination
    ) -> None:
        """Enter standardised effects and their curvature under the chunk's codes, scaled by a row's L."""
        pattern, inverses = elimination.pattern, elimination.row_inverses()
        parts = zip(
            self.order, self.spans, self.groups(chunk), pattern.factors, pattern.by_factor(effects), strict=True
        )
        for place, span, groups, factor, own in parts:
            modes[place].effects[:, groups] = cholesky[span, span] @ own
            modes[place].covariance[:, :, groups[factor.codes]] = between(cholesky[span, span].T, inverses[span, span])


def empty_modes(chunk: Chunk, factors: Sequence[Factor]) -> list[Modes]:
    sizes = [(factor.width, rows.groups) for factor, rows in zip(factors, factor_rows(chunk), strict=True)]
    return [Modes(np.zeros((width, groups)), np.zeros((width, width, groups))) for width, groups in sizes]


def arrangement_of(chunk: Chunk, factors: Sequence[Factor]) -> Arrangement:
    return arrange(_codes(chunk, factors))


def split(chunk: Chunk, factors: Sequence[Factor], rows_per_piece: int) -> list[Piece]:
    if not len(chunk):
        return []
    codes = _codes(chunk, factors)
    arrangement = arrange(codes)
    pieces = []
    for rows in independent_pieces(codes, arrangement, rows_per_piece):
        nested, crossed = ([codes[place].take(rows) for place in places] for places in arrangement)
        _refuse_too_many(crossed, [factors[place].name for place in arrangement.crossed])
        columns = [factor_rows(chunk)[place].columns.take(rows, axis=1) for place in arrangement.order]
        design = np.concatenate([_by_direction(each, factors[0].directions) for each in columns])
        pieces.append(Piece(rows, nested, crossed, arrangement.order, design))
    return pieces


def _codes(chunk: Chunk, factors: Sequence[Factor]) -> list[EffectCodes]:
    pairs = zip(factor_rows(chunk), factors, strict=True)
    return [EffectCodes(rows.codes, rows.groups, factor.width) for rows, factor in pairs]


def _by_direction(columns: Floats, directions: int) -> Floats:
    """A factor's design (q, d, n), from its columns (c, n)."""
    design = np.zeros((directions, len(columns), directions, columns.shape[1]))
    for direction in range(directions):
        design[direction, :, direction] = columns
    return design.reshape(-1, directions, columns.shape[1])


def _refuse_too_many(crossed: Sequence[EffectCodes], names: Sequence[str]) -> None:
    effects = sum(factor.effects for factor in crossed)
    if effects > MOST_CROSSED_EFFECTS:
        raise LimitError(
            f"The groups of {' and '.join(map(repr, names))} have {effects:,} random effects that are crossed with "
            f"those of a larger factor, and the limit is {MOST_CROSSED_EFFECTS:,}. Use fewer random slopes, fit a "
            "part of the data, or give the groups fixed effects with `absorb`."
        )
