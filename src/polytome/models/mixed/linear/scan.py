"""A linear mixed model's criterion at hundreds of covariances at once, which shows where other peaks may lie.

It is for models with one or two effects in a row: of one factor, or one each of two factors. Their covariances, in
units of sigma², are arrays (3, points): the first variance, the covariance, and the second variance.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.chunks.threads import add
from polytome.models.mixed.linear.likelihood import LinearLikelihood
from polytome.models.mixed.linear.products import Products
from polytome.models.mixed.linear.squares import PieceProducts

# With more groups or more coefficients, a scan costs more than the climbs that it saves.
_MOST_GROUPS = 60
_MOST_COEFFICIENTS = 20
_MOST_GROUPS_OF_TWO = (20, 150)
# The grid is of ellipses: the longer axis in units of sigma, its direction, and the shorter axis as a share of it.
_LONGER_AXES = np.geomspace(0.05, 100, 15)
_DIRECTIONS = 16
_SHORTER_SHARES = (0.0, 0.15, 0.5)
# Uncorrelated effects each take these standard deviations, and zero.
_DEVIATIONS = np.geomspace(0.05, 30, 16)
# The way from a point to a peak is inspected at these shares of its length.
_WAY = np.array([0.0, 0.02, 0.3, 0.7, 1.0])
# A fall of the criterion by less than this may be rounding.
_LEAST_FALL = 1e-8
# A start has at least this standard deviation in every direction, since a climb cannot leave zero.
_LEAST_DEVIATION = 0.02


class _Sums(NamedTuple):
    """As in `Squares`, with a last axis for the points. They add up."""

    observations: float
    log_det: Floats
    products: Floats


class Scan:
    def __init__(self, likelihood: LinearLikelihood, products: Chunks[Products], least_value: float) -> None:
        """It keeps the points of the grid that are above `least_value`, highest first."""
        self.restricted, self.products = likelihood.restricted, products
        factor, *others = likelihood.factors
        self.entries = np.diag_indices(2) if others else factor.entries
        """Where the free entries stand in an L of two rows."""
        grid = _grid(len(self.entries[0]))
        values = self.values(grid)
        kept = np.flatnonzero(values > least_value)
        self.points = grid[:, kept[np.argsort(-values[kept])]]

    @staticmethod
    def suits(likelihood: LinearLikelihood) -> bool:
        factors = likelihood.factors
        if sum(factor.width for factor in factors) > 2 or likelihood.rows.size > _MOST_COEFFICIENTS:
            return False
        groups = sorted(factor.sizes.groups for factor in factors)
        return bool(np.less_equal(groups, _MOST_GROUPS if len(factors) == 1 else _MOST_GROUPS_OF_TWO).all())

    def next_start(self, peaks: Sequence[Floats]) -> Floats | None:
        """The highest point left that a valley parts from each of the peaks, if any. Both are entries of L."""
        for entries in peaks:
            self.points = self.points[:, self._has_valley(self._covariance(entries))]
        if not self.points.size:
            return None
        highest, self.points = self.points[:, 0], self.points[:, 1:]
        matrix = highest[[[0, 1], [1, 2]]] + _LEAST_DEVIATION**2 * np.eye(2)
        return np.linalg.cholesky(matrix)[self.entries]

    def values(self, covariances: Floats) -> Floats:
        """The criterion, with the coefficients and sigma at their best."""
        observations, log_det, products = self.products.reduce(partial(_of_chunk, covariances))
        coefficients = len(products) - 1
        log_det_of_fixed, squares = _eliminated(products, coefficients)
        df = observations
        if self.restricted:
            log_det, df = log_det + log_det_of_fixed, df - coefficients
        return np.asarray(-(log_det + df * (1 + np.log(2 * np.pi * squares[0, 0] / df))) / 2)

    def _has_valley(self, peak: Floats) -> Bools:
        """Whether the criterion falls anywhere on the straight way from each point to the peak."""
        way = self.points[:, None] + _WAY[:, None] * (peak[:, None] - self.points)[:, None]
        heights = self.values(way.reshape(3, -1)).reshape(way.shape[1:])
        return np.asarray((np.diff(heights, axis=0) < -_LEAST_FALL).any(axis=0))

    def _covariance(self, entries: Floats) -> Floats:
        """(3,). A second effect that the model lacks has no variance."""
        cholesky = np.zeros((2, 2))
        cholesky[self.entries] = entries
        return (cholesky @ cholesky.T)[[0, 0, 1], [0, 1, 1]]


@cache
def _grid(parameters: int) -> Floats:
    """The covariances to scan. Many are singular, because other peaks mostly are."""
    if parameters <= 2:
        variances = np.append(0.0, _DEVIATIONS**2)
        first, second = np.meshgrid(variances, variances if parameters == 2 else [0.0])
        return np.array([first, np.zeros(first.shape), second]).reshape(3, -1)
    longer, angle, share = np.meshgrid(_LONGER_AXES, np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS, _SHORTER_SHARES)
    cosine, sine = np.cos(angle), np.sin(angle)
    shapes = [cosine**2 + (share * sine) ** 2, (1 - share**2) * cosine * sine, sine**2 + (share * cosine) ** 2]
    return np.column_stack([np.zeros(3), (longer**2 * shapes).reshape(3, -1)])


def _eliminated(matrices: Floats, count: int) -> tuple[Floats, Floats]:
    """For matrices (k, k, points): the log determinant of the first `count` rows, and the Schur complement."""
    log_det = np.zeros(matrices.shape[2])
    for _ in range(count):
        pivot, column = matrices[0, 0], matrices[1:, 0]
        matrices = matrices[1:, 1:] - column[:, None] * (column / pivot)
        log_det += np.log(pivot)
    return log_det, matrices


def _of_chunk(covariances: Floats, chunk: Products) -> _Sums:
    """Each piece adds its random effects' part to the ordinary sums."""
    total = _Sums(chunk.observations, np.zeros(covariances.shape[1]), chunk.ordinary[:, :, None])
    for piece in chunk.pieces:
        of_piece = _of_one_factor if len(piece.cells.spans) == 1 else _of_two_factors
        total = add(total, of_piece(covariances, piece))
    return total


def _of_two_factors(covariances: Floats, piece: PieceProducts) -> _Sums:
    """The larger factor's block is diagonal, so its groups are eliminated together, and then the others in turn."""
    cells, sums = piece.cells, piece.with_effects
    parameters = cells.units[:, [0, 1], [0, 1]].argmax(axis=0)
    factors = zip(map(np.unique, cells.pattern.places), covariances[::2][parameters], strict=True)
    (few, few_variances), (many, many_variances) = sorted(factors, key=lambda factor: len(factor[0]))
    whole = np.block([[np.asarray(cells.gram), sums.T], [sums, np.zeros((len(sums),) * 2)]])
    rest = np.append(few, cells.pattern.size + np.arange(len(sums)))

    pivots = 1 + whole[many, many][:, None] * many_variances
    links = whole[np.ix_(rest, many)]
    explained = (links[:, None] * links).reshape(-1, len(many)) @ (many_variances / pivots)
    left = whole[np.ix_(rest, rest)][:, :, None] - explained.reshape(len(rest), len(rest), pivots.shape[1])

    own, deviations = np.arange(len(few)), np.sqrt(few_variances)
    left[: len(few)] *= deviations
    left[:, : len(few)] *= deviations
    left[own, own] += 1
    log_det, products = _eliminated(left, len(few))
    return _Sums(0.0, log_det + np.log(pivots).sum(axis=0), products)


def _of_one_factor(covariances: Floats, piece: PieceProducts) -> _Sums:
    """For a group with G = Z'WZ and a covariance S, det(I + GS) = 1 + tr(GS) + det G det S.

    Also (S⁻¹ + G)⁻¹ = (S + det S adj G) / det(I + GS). Both are linear in the entries of S and its determinant, so a
    few matrix products serve all groups and all covariances.
    """
    effects, _, groups = piece.cells.products.shape
    columns = len(piece.with_effects)
    gram, sums = np.zeros((2, 2, groups)), np.zeros((2, columns, groups))
    gram[:effects, :effects] = piece.cells.products
    sums[:effects] = piece.with_effects.reshape(columns, effects, groups).swapaxes(0, 1)
    terms = np.vstack([covariances, covariances[0] * covariances[2] - covariances[1] ** 2])

    gram_det = gram[0, 0] * gram[1, 1] - gram[0, 1] ** 2
    determinants = 1 + np.column_stack([gram[0, 0], 2 * gram[0, 1], gram[1, 1], gram_det]) @ terms
    outer = sums[:, None, :, None] * sums[:, None]
    first, mixed, second = outer[0, 0], outer[0, 1] + outer[1, 0], outer[1, 1]
    through_adjugate = gram[1, 1] * first - gram[0, 1] * mixed + gram[0, 0] * second
    by_term = np.array([first, mixed, second, through_adjugate]).reshape(-1, groups) @ (1 / determinants)
    explained = np.einsum("tijp,tp->ijp", by_term.reshape(len(terms), columns, columns, terms.shape[1]), terms)
    return _Sums(0.0, np.log(determinants).sum(axis=0), -explained)
