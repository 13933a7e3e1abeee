"""The likelihood of independent rows: one routine turns any family's row derivatives into gradient and Hessian."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from polytome.arrays import Array, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import LIKELIHOOD_NUMBERS
from polytome.chunks.threads import map_blocks, sum_blocks
from polytome.design.matrix import Coefficients, Matrix, Storage, Sums, cross_numbers
from polytome.engine.likelihood import Chunk, Clues, Likelihood, Reweighting, Separable, Total
from polytome.families.base import Family
from polytome.linalg.arrowhead import Arrowhead, Covariance, Information, LowRank, submatrix
from polytome.linalg.triangles import upper_pairs
from polytome.models.parameters import Layout
from polytome.models.rowwise.log_series import LogSeriesLimit, lower_mean_starts
from polytome.models.rowwise.other_starts.scores import score_starts
from polytome.models.rowwise.other_starts.spread import spread_starts
from polytome.models.rowwise.other_starts.switch import switch_starts
from polytome.models.rowwise.stacked import Stack

# Each shared direction of a `LowRank` costs a product with every row. With more than these, or than one for so many
# parameters, the whole matrix is quicker.
_MOST_SHARED = 100
_PARAMETERS_PER_SHARED = 25
# A block's size, in rows, may double once the table holds this many blocks' worth of numbers.
_LARGE_TABLE_BLOCKS = 4
# Fewer rows than these would not outweigh the overhead of a block, unless they take too much memory.
_FEWEST_ROWS = 256
_FEWEST_ROWS_WITH_INFORMATION = 1024
_MOST_NUMBERS = 20_000_000
# With fewer dense products in a row, rounding the columns costs about as much as it saves.
_PRODUCTS_WORTH_SINGLE = 200
# Within this size of the predictors, single precision neither overflows nor loses a probability's complement.
_MODERATE_PREDICTOR = 15.0
# What it then leaves of a log-likelihood's digits, and of the time of a gradient pass.
_SINGLE_ROUNDING = 1e-7
_SINGLE_TIME = 0.65

T = TypeVar("T")
GradientSums = tuple[Sums, Floats | None]
"""For the wide equations, and for the single parameters if there are any. They add up over blocks."""
InformationSums = tuple[Sums, Sums | None, Floats | None]
"""Wide by wide, single by wide, and single by single."""


class Prepared(NamedTuple):
    """Parameters, ready to be applied to blocks of rows."""

    wide: Coefficients
    constants: Floats


class RowLikelihood(Likelihood, Separable):
    def __init__(self, family: Family, layout: Layout, storage: Storage, single: bool = False) -> None:
        self.family, self.layout, self.storage = family, layout, storage
        self._single, self._steers = single, False
        self.size = len(layout.features)
        self.quadratic = family.quadratic
        self.quasi_likelihood = family.quasi_likelihood
        self.concave = family.concave
        self.monotone = family.monotone
        self.safe_step = family.safe_step
        self.advice = family.advice
        # The first `_split` parameters belong to `_count` wide equations, and the rest are single.
        self._count = len(layout.wide)
        self._split = self.size - len(layout.scalar_bounds)
        self._wide, self._scalar = layout.loadings[:, : self._count], layout.loadings[:, self._count :]
        # Whether each equation is a predictor as it stands, which saves applying the loadings.
        self._direct = not layout.scalar_bounds and np.array_equal(self._wide, np.eye(len(self._wide)))
        self.information_cost = _information_cost(family, self._count, storage)
        self._places = layout.equations[: self._split], layout.features[: self._split]

    @property
    def rough(self) -> "RowLikelihood":
        family = self.family.rough
        return self if family is self.family else RowLikelihood(family, self.layout, self.storage)

    @property
    def steering(self) -> "RowLikelihood":
        if not self.family.takes_single_precision:
            return self
        quick = copy(self)
        quick._steers, quick.rounding = True, _SINGLE_ROUNDING
        quick.information_cost = self.information_cost / _SINGLE_TIME
        return quick

    @property
    def single_precision(self) -> "RowLikelihood | None":
        products = self._count * (self._count + 1) * len(self.storage.dense) ** 2 / 4
        if products < _PRODUCTS_WORTH_SINGLE:
            return None
        return RowLikelihood(self.family, self.layout, self.storage, single=True)

    @cached_property
    def lower(self) -> Floats:
        return np.concatenate([np.full(self._split, -np.inf), self.layout.scalar_bounds])

    @cached_property
    def upper(self) -> Floats:
        """Only a predictor that is a single parameter can have one, and those parameters come last."""
        bounds = [predictor.role.upper for predictor in self.family.predictors if predictor.part is None]
        return np.concatenate([np.full(self.size - len(bounds), np.inf), bounds])

    def block_rows(self, information: bool = False) -> int:
        """Enough rows to outweigh the overhead and the size of the sums, and few enough to stay in cache."""
        predictors, width = len(self._wide), len(self.storage.dense)
        # A family keeps about six temporaries for each predictor. Dense columns are only read, and count half.
        numbers = 6 * predictors + 4 + width // 2
        if not information:
            return max(LIKELIHOOD_NUMBERS // numbers, _FEWEST_ROWS)
        numbers += len(self.family.pairs[0]) + cross_numbers(width, self._count * (self._count + 1) // 2)
        fewest = min(_FEWEST_ROWS_WITH_INFORMATION, _MOST_NUMBERS // numbers) + 1
        return max(LIKELIHOOD_NUMBERS // numbers, fewest, self.storage.cell_count // 2)

    # From parameters to predictors

    def prepare(self, theta: Floats) -> Prepared:
        coefficients = np.zeros((self._count, self.storage.size))
        coefficients[self._places] = theta[: self._split]
        return Prepared(self.storage.spread(coefficients), (self._scalar @ theta[self._split :])[:, None])

    def linear(self, prepared: Prepared, x: Matrix, constants: bool = True) -> Floats:
        """The predictors (M, n), with no offset. Leave out the constants where x is a derivative."""
        eta = x.times(prepared.wide)
        if self._direct:
            return eta
        eta = self._wide * eta if self._count == 1 else self._wide @ eta
        return np.add(eta, prepared.constants, out=eta) if constants else eta

    def finite_predictors(self, prepared: Prepared, block: Chunk) -> Floats:
        """The predictors with the offset."""
        eta = self.linear(prepared, block.matrix)
        if block.offset is not None:
            eta += self.layout.offset_loadings[:, None] * block.offset
        return eta

    def predictors(self, prepared: Prepared, block: Chunk) -> Floats:
        """The predictors as the family takes them: with the offset, and in the limit where indices have diverged."""
        eta = self.finite_predictors(prepared, block)
        return eta if block.divergence is None else self.family.limit(eta, block.divergence)

    # From derivatives in the predictors to derivatives in the parameters

    def gradient_sums(self, x: Matrix, first: Floats) -> GradientSums:
        """The sums behind the gradient, for derivatives (M, n) or a stack of them (k, M, n). They add up."""
        if self._direct:
            return x.sums(_stacked(first)), None
        return x.sums(_stacked(self._wide.T @ first)), first.sum(axis=-1) @ self._scalar

    def gradient(self, sums: GradientSums) -> Floats:
        """(k, size), where k is 1 unless a stack was summed."""
        wide_sums, scalars = sums
        wide = self._by_parameter(wide_sums)
        return wide if scalars is None else np.concatenate([wide, scalars.reshape(len(wide), -1)], axis=1)

    def unit_gradients(self, x: Matrix, first: Floats, units: Ints, count: int) -> Floats:
        """The gradient within each of `count` units, for a stack of derivatives (k, M, n): (k, size, count)."""
        wide = x.unit_sums(_stacked(first if self._direct else self._wide.T @ first), units, count)
        wide = wide.reshape(len(first), self._count, self.storage.size, count)[:, *self._places]
        scalars = [np.bincount(units, row, count) for row in _stacked(self._scalar.T @ first)]
        return np.concatenate([wide, np.reshape(scalars, (len(first), self._scalar.shape[1], count))], axis=1)

    def _by_parameter(self, sums: Sums) -> Floats:
        """Sums for each of the wide equations, or for a stack of k such sets, as (k, wide parameters)."""
        return self.storage.collect(sums).reshape(-1, self._count, self.storage.size)[:, *self._places]

    @cached_property
    def _pair_maps(self) -> tuple[Floats, Floats]:
        """From the family's pairs of predictors to pairs of wide equations, and to scalar-by-wide pairs."""
        left, right = self.family.pairs

        def pair_map(first: Floats, second: Floats) -> Floats:
            return (first[left] * second[right] + (left != right)[:, None] * first[right] * second[left]).T

        rows, columns = upper_pairs(self._count)
        scalars, wides = np.divmod(np.arange(self._scalar.shape[1] * self._count), self._count)
        own = pair_map(self._wide[:, rows], self._wide[:, columns])
        return own, pair_map(self._scalar[:, scalars], self._wide[:, wides])

    @cached_property
    def _same_pairs(self) -> bool:
        return self._direct and np.array_equal(self.family.pairs, upper_pairs(self._count))

    def information_sums(self, x: Matrix, information: Floats) -> InformationSums:
        """The sums behind the information, from the family's (pairs, n). They add up."""
        if self._same_pairs:
            return x.cross_sums(information, self._single), None, None
        own, mixed = self._pair_maps
        wide = x.cross_sums(own @ information, self._single)
        if not len(mixed):
            return wide, None, None
        totals = np.zeros((len(self._wide),) * 2)
        totals[self.family.pairs] = totals[self.family.pairs[::-1]] = information.sum(axis=1)
        return wide, x.sums(mixed @ information), self._scalar.T @ totals @ self._scalar

    @cached_property
    def _pair_numbers(self) -> Ints:
        """Where each pair of wide equations stands in the packed triangle."""
        left, right = upper_pairs(self._count)
        numbers = np.zeros((self._count, self._count), np.int32)
        numbers[left, right] = numbers[right, left] = np.arange(len(left))
        return numbers

    def information(self, sums: InformationSums) -> Information:
        wide_sums, mixed_sums, corner = sums
        equations, features = self._places
        wide: Information
        if self.storage.has_wide_factor:
            wide = self.storage.collect_arrowhead(wide_sums, self._pair_numbers, equations, features)
        elif self._count == 1:
            wide = submatrix(self.storage.collect_cross(wide_sums)[0], features)
        elif self._split == self._count * self.storage.size:
            # Every equation has every feature, so whole blocks can be moved.
            blocks = self.storage.collect_cross(wide_sums)[self._pair_numbers]
            wide = blocks.swapaxes(1, 2).reshape(self._split, self._split)
        else:
            cross = self.storage.collect_cross(wide_sums)
            wide = cross[self._pair_numbers[equations[:, None], equations], features[:, None], features]
        if mixed_sums is None or corner is None:
            return wide
        mixed = self._by_parameter(mixed_sums)
        if isinstance(wide, Arrowhead):
            return wide.bordered(mixed, corner)
        return np.concatenate([np.concatenate([wide, mixed]), np.concatenate([mixed.T, corner])], axis=1)

    def _sum(self, function: Callable[[Chunk], T], chunk: Chunk, information: bool = False) -> T:
        # Larger blocks wait less for the interpreter lock, but should stay small beside the table.
        size = len(chunk)
        growth = min(max(size * len(self.storage.dense) / (_LARGE_TABLE_BLOCKS * LIKELIHOOD_NUMBERS), 1), 2)
        return sum_blocks(lambda rows: function(chunk.take(rows)), size, int(growth * self.block_rows(information)))

    def total(self, theta: Floats, chunks: Chunks[Chunk], information: bool) -> Total:
        prepared = self.prepare(theta)

        def block_sums(block: Chunk) -> tuple[float, GradientSums, InformationSums | None]:
            eta = self.predictors(prepared, block)
            if self._steers and not information:
                eta = _rounded(eta)
            value, first, curvature = self.family.terms(block.y, eta, information)
            first = first.astype(float, copy=False)
            if block.weights is not None:
                value, first = value * block.weights, first * block.weights
                if information:
                    curvature *= block.weights
            second = self.information_sums(block.matrix, curvature) if information else None
            return value.sum(dtype=float), self.gradient_sums(block.matrix, first), second

        value, first, second = chunks.reduce(lambda chunk: self._sum(block_sums, chunk, information))
        with np.errstate(all="ignore"):
            total = Total(float(value), self.gradient(first)[0])
            return total if second is None else total._replace(information=self.information(second))

    def reweighted(self, thetas: Floats, chunks: Chunks[Chunk], weights: Reweighting) -> tuple[Floats, Floats]:
        def gradients(x: Matrix, first: Floats) -> Floats:
            return self.gradient(self.gradient_sums(x, first))

        stack = Stack(self.family, self.layout, self.storage, self._direct, gradients)
        return stack.totals(thetas, chunks, weights, self.block_rows())

    def guess(self, theta: Floats, chunks: Chunks[Chunk]) -> Floats | None:
        """With no slopes and a canonical link, all people have the same information: the sum is a Kronecker product.

        That saves work only where several equations share the columns.
        """
        shares_columns = self._direct and self._count > 1 and not self.storage.has_wide_factor
        if not (self.family.has_bias_score and shares_columns) or theta[self.layout.features > 0].any():
            return None

        def block_sums(block: Chunk) -> Sums:
            people = np.ones(len(block)) if block.y.ndim == 1 else block.y.sum(axis=0)
            return block.matrix.cross_sums((people if block.weights is None else people * block.weights)[None])

        gram = self.storage.collect_cross(chunks.reduce(lambda chunk: self._sum(block_sums, chunk)))[0]
        eta = np.bincount(self.layout.equations, theta).astype(float)[:, None]
        one_person = np.zeros((self._count, self._count))
        left, right = self.family.pairs
        one_person[left, right] = one_person[right, left] = self.family.terms(np.zeros(1), eta).information[:, 0]
        return np.kron(one_person, np.asarray(submatrix(gram, self.layout.wide[0])))

    # The search for the highest peak

    def covariates(self, chunk: Chunk) -> Floats:
        """The dense features but the constant, and then the numbers that factors interact with."""
        multipliers = [values for values in chunk.matrix.multipliers if values is not None]
        return np.vstack([chunk.matrix.dense[1:], *multipliers]) if multipliers else chunk.matrix.dense[1:]

    @cached_property
    def _log_series(self) -> LogSeriesLimit | None:
        return LogSeriesLimit.of(self.family, self.layout)

    def infinite_directions(self, theta: Floats) -> list[Floats]:
        return [] if self._log_series is None else self._log_series.infinite_directions(theta)

    def short_of_limit(self, theta: Floats) -> Floats | None:
        return None if self._log_series is None else self._log_series.short_of_limit(theta)

    def other_starts(self, clues: Clues) -> list[Floats]:
        if self._log_series is not None:
            return self._log_series.starts(clues.best)
        covariates = self.storage.dense[1:]
        if self.family.spread is not None:
            in_spread = self.layout.loadings[self.family.spread, self.layout.equations] != 0
            return spread_starts(clues, in_spread, self.layout.features, covariates)
        if self.family.scores:
            is_score = self.layout.loadings[self.family.scores].sum(axis=0)[self.layout.equations] != 0
            return score_starts(clues, is_score, self.layout.features > 0)
        if self.family.switch is not None:
            own = self._wide[self.family.switch].argmax() == self.layout.equations
            return switch_starts(clues, own, self.layout.features, covariates)
        if self.family.vanishing is not None:
            return lower_mean_starts(clues, self.layout, covariates)
        return []

    # Scores

    def _first(self, prepared: Prepared, block: Chunk) -> Floats:
        return self.family.terms(block.y, self.predictors(prepared, block), False).first

    def score_products(self, theta: Floats, chunk: Chunk, weights: Floats | None) -> Floats:
        prepared = self.prepare(theta)
        left, right = upper_pairs(self._count)

        def block_sums(rows: slice) -> InformationSums:
            block = chunk.take(rows)
            first = self._first(prepared, block)
            if weights is not None:
                first *= np.sqrt(weights[rows])
            wide = first if self._direct else self._wide.T @ first
            own = block.matrix.cross_sums(wide[left] * wide[right])
            if not self._scalar.size:
                return own, None, None
            scalar = self._scalar.T @ first
            return own, block.matrix.sums(_stacked(scalar[:, None] * wide)), scalar @ scalar.T

        return np.asarray(self.information(sum_blocks(block_sums, len(chunk), self.block_rows(True))))

    def weighted_derivatives(self, theta: Floats, block: Chunk) -> Floats:
        """Those of each row in its predictors, (M, n). Its weighted score is these times its features."""
        first = self._first(self.prepare(theta), block)
        return first if block.weights is None else np.multiply(first, block.weights, out=first)

    def score_totals(self, theta: Floats, chunk: Chunk, count: int) -> Floats:
        def block_totals(rows: slice) -> Floats:
            block = chunk.take(rows)
            assert block.units is not None
            return self.unit_gradients(block.matrix, self.weighted_derivatives(theta, block)[None], block.units, count)[
                0
            ]

        return sum_blocks(block_totals, len(chunk), max(self.block_rows(), count * self.storage.size // 4)).T

    def leverage(self, theta: Floats, inverse: Covariance, chunk: Chunk) -> Floats | None:
        if len(self.family.predictors) > 1:
            return None
        prepared, variance = self.prepare(theta), self.spread_covariance(inverse)

        def of_block(rows: slice) -> Floats:
            block = chunk.take(rows)
            information = self.family.terms(block.y, self.predictors(prepared, block)).information[0]
            return variance(block.matrix)[0, 0] * information

        return np.concatenate(list(map_blocks(of_block, len(chunk), self.block_rows(True))))

    def spread_covariance(self, covariance: Covariance) -> Callable[[Matrix], Floats]:
        """A function that gives the covariance (M, M, n) of the predictors of a block's rows."""
        most_shared = max(_MOST_SHARED, self.size / _PARAMETERS_PER_SHARED)
        if isinstance(covariance, LowRank) and len(covariance.shared) <= most_shared:
            return self._spread_low_rank(covariance)
        equations, features = self.layout.equations, self.layout.features
        count, width = self.layout.loadings.shape[1], self.storage.size + 1
        blocks = np.zeros((count, count, width, width))
        blocks[equations[:, None], equations, features[:, None], features] = np.asarray(covariance)
        left, right = upper_pairs(count)
        matrices = (blocks[left, right] + blocks[right, left]) / 2

        def of_rows(x: Matrix) -> Floats:
            by_equation = np.empty((count, count, len(x)))
            by_equation[left, right] = by_equation[right, left] = x.quadratic(matrices)
            if self._direct:
                return by_equation
            return self.layout.loadings @ (self.layout.loadings @ by_equation).swapaxes(0, 1)

        return of_rows

    def _spread_low_rank(self, covariance: LowRank) -> Callable[[Matrix], Floats]:
        """Its sparse part joins only the parameters that one feature has in the wide equations."""
        equations, features, entries = self.layout.equations, self.layout.features, covariance.own.tocoo()
        by_feature = np.zeros((self._count, self._count, self.storage.size))
        by_feature[equations[entries.row], equations[entries.col], features[entries.row]] = entries.data
        own = self.storage.spread(_stacked(by_feature))
        shared = [self.prepare(direction) for direction in covariance.shared]

        def of_rows(x: Matrix) -> Floats:
            multipliers = tuple(None if values is None else values**2 for values in x.multipliers)
            squares = Matrix(x.storage, x.dense**2, x.cells, multipliers)
            by_equation = squares.times(own).reshape(self._count, self._count, len(x))
            total: Floats = self._wide @ (self._wide @ by_equation).swapaxes(0, 1)
            for direction in shared:
                moves = self.linear(direction, x)
                total += moves[:, None] * moves
            return total

        return of_rows

    # Separation

    def _joined(self, function: Callable[[Chunk], Array], chunk: Chunk) -> Floats:
        parts = map_blocks(lambda rows: function(chunk.take(rows)), len(chunk), self.block_rows())
        return np.concatenate(list(parts), axis=-1)

    def linear_indices(self, directions: Floats, chunk: Chunk) -> Floats:
        prepared = [self.prepare(direction) for direction in directions]

        def of_block(block: Chunk) -> Floats:
            return np.array([self.family.linear_indices(block.y, self.linear(each, block.matrix)) for each in prepared])

        return self._joined(of_block, chunk)

    def _recession_signs(self, prepared: Prepared, block: Chunk) -> Floats:
        if self.monotone:
            return self.family.recession_signs(block.y, np.broadcast_to(0.0, (len(self._wide), len(block))))
        return self.family.recession_signs(block.y, self.predictors(prepared, block))

    def recession_signs(self, theta: Floats, chunk: Chunk) -> Floats:
        prepared = self.prepare(theta)
        return self._joined(lambda block: self._recession_signs(prepared, block), chunk)

    def index_forms(self, chunk: Chunk, which: Ints) -> Floats:
        rows = np.arange(len(chunk))

        def moved_by(loadings: Floats) -> Floats:
            """How far each row's index moves when one equation rises by one."""
            eta = np.broadcast_to(loadings[:, None], (len(loadings), len(chunk)))
            return self.family.linear_indices(chunk.y, eta)[which, rows]

        by_equation = np.array([moved_by(loadings) for loadings in self.layout.loadings.T])
        return (by_equation[self.layout.equations] * chunk.matrix.expanded()[self.layout.features]).T

    def index_gram(self, theta: Floats, chunk: Chunk) -> Information:
        prepared = self.prepare(theta)

        def block_sums(block: Chunk) -> InformationSums:
            held = ~np.isnan(self._recession_signs(prepared, block))
            if block.divergence is not None:
                held &= block.divergence == 0
            return self.information_sums(block.matrix, self.family.index_gram(block.y, held))

        return self.information(self._sum(block_sums, chunk, True))


def _information_cost(family: Family, equations: int, storage: Storage) -> float:
    """A pass with the information, in gradient passes. It only decides how often a large fit computes the information.

    The parts are nanoseconds per row, as measured on one machine. Only their ratio is used.
    """
    columns, groups = len(storage.dense), len(storage.groups)
    per_predictor = 2.5 + groups + columns / 12  # Its exponential, a look-up per group, and two matrix products.
    gradient = 4 + columns / 3 + len(family.predictors) * per_predictor  # The columns are read once.
    gradient += family.integration_cost  # Most of that work serves the information too.
    dense_products = columns**2 / 30
    coded_products = groups * (columns + groups) / 2
    equation_pairs = equations * (equations + 1) / 2
    second_derivatives = len(family.pairs[0])
    return 1 + (equation_pairs * (dense_products + coded_products + 1) + second_derivatives) / gradient


def _rounded(eta: Floats) -> Floats:
    """In single precision, whose exponentials and logarithms are several times quicker, if that is safe."""
    single = eta.astype(np.float32)
    return single if eta.size and -_MODERATE_PREDICTOR < single.min() <= single.max() < _MODERATE_PREDICTOR else eta


def _stacked(values: Floats) -> Floats:
    """All axes but the last, as one."""
    return values.reshape(int(np.prod(values.shape[:-1])), values.shape[-1]) if values.ndim > 2 else values
