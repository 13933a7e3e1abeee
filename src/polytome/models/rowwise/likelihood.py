"""The likelihood of independent rows, for any family."""

from copy import copy
from functools import cached_property

import numpy as np

from polytome.arrays import Array, Floats
from polytome.chunks.base import Chunks
from polytome.chunks.threads import map_blocks, sum_blocks
from polytome.design.matrix import Matrix, Storage
from polytome.engine.likelihood import Chunk, Clues, Likelihood, Reweighting, Total
from polytome.families.base import Family
from polytome.families.records import Terms
from polytome.linalg.arrowhead import Covariance
from polytome.linalg.triangles import from_row_sums, upper_pairs
from polytome.models.parameters import Layout
from polytome.models.rowwise.equations import Equations, GradientSums, InformationSums, Prepared, stacked_rows
from polytome.models.rowwise.indices import RowIndices
from polytome.models.rowwise.log_series import LogSeriesLimit
from polytome.models.rowwise.moments import discriminant, has_equal_people, information_of_equal_people
from polytome.models.rowwise.other_starts.choose import starts_for
from polytome.models.rowwise.predictor_covariance import predictor_covariance
from polytome.models.rowwise.stacked import Stack
from polytome.models.rowwise.stiff_rows import MOST_ROOT_PARAMETERS, StiffRows

# With fewer dense products in a row, rounding the columns costs about as much as it saves.
_PRODUCTS_WORTH_SINGLE = 200
_EQUATIONS_WORTH_SINGLE = 2
# Within this size of the predictors, single precision neither overflows nor loses a probability's complement.
_MODERATE_PREDICTOR = 15.0
# What it then leaves of a log-likelihood's digits, and of the time of a gradient pass.
_SINGLE_ROUNDING = 1e-7
_SINGLE_TIME = 0.65
# In gradient passes. Where it costs more, a climb does better from no slopes, where the information can be guessed.
_CHEAP_INFORMATION = 5


class RowLikelihood(Equations, Likelihood):
    def __init__(
        self,
        family: Family,
        layout: Layout,
        storage: Storage,
        may_have_far_values: bool = True,
        has_even_rows: bool = False,
        single: bool = False,
    ) -> None:
        super().__init__(family, layout, storage)
        self.may_have_far_values = may_have_far_values
        self.has_even_rows = has_even_rows
        self._single = single
        self._steered: RowLikelihood | None = None
        self.quadratic = family.quadratic
        self.quasi_likelihood = family.quasi_likelihood
        self.concave = family.concave
        self.monotone = family.monotone
        self.safe_step = family.safe_step
        self.advice = family.advice
        self.information_cost = _information_cost(family, self.wide_count, storage)

    @property
    def dense_size(self) -> int:
        return self.size * self.storage.narrow_size // self.storage.size

    @property
    def rough(self) -> "RowLikelihood":
        family = self.family.rough
        return self if family is self.family else RowLikelihood(family, self.layout, self.storage)

    @property
    def steering(self) -> "RowLikelihood":
        if not self.family.takes_single_precision or self._steered is not None:
            return self
        quick = copy(self)
        quick._steered, quick.rounding = self, _SINGLE_ROUNDING
        quick.information_cost = self.information_cost / _SINGLE_TIME
        return quick

    @property
    def unrounded(self) -> "RowLikelihood":
        return self._steered or self

    @property
    def single_precision(self) -> "RowLikelihood | None":
        products = self.wide_count * (self.wide_count + 1) * len(self.storage.dense) ** 2 / 4
        if products < _PRODUCTS_WORTH_SINGLE:
            return None
        return RowLikelihood(self.family, self.layout, self.storage, self.may_have_far_values, single=True)

    def curvatures(self, theta: Floats, chunk: Chunk) -> Floats:
        information = self.family.terms(chunk.y, self.predictors(self.prepare(theta), chunk)).information
        curvatures = information[np.equal(*self.family.pairs)]
        return curvatures if chunk.weights is None else curvatures * chunk.weights

    @property
    def lower(self) -> Floats:
        return self.layout.lower

    @cached_property
    def upper(self) -> Floats:
        """Only a predictor that is a single parameter can have one, and those parameters come last."""
        bounds = [predictor.role.upper for predictor in self.family.predictors if predictor.part is None]
        return np.concatenate([np.full(self.size - len(bounds), np.inf), bounds])

    @property
    def _by_row_sums(self) -> bool:
        return self._single and self.family.gains_from_row_sums and self._same_pairs

    def _terms(self, y: Array, eta: Floats, information: bool) -> Terms:
        if information and self._by_row_sums:
            return self.family.terms(y, eta, False)._replace(information=self.family.row_sum_information(y, eta))
        return self.family.terms(y, eta, information)

    def _rounded(self, prepared: Prepared, block: Chunk) -> tuple[Matrix, Floats]:
        """The matrix and the predictors, in single precision as far as that is safe and quicker."""
        if block.divergence is None:
            x = block.matrix.in_single_precision() if self.wide_count >= _EQUATIONS_WORTH_SINGLE else block.matrix
            eta = self._loaded(x.times(prepared.wide).astype(np.float32, copy=False), prepared.constants)
            if block.offset is not None:
                eta += self.layout.offset_loadings[:, None] * block.offset
            if _is_moderate(eta):
                return x, eta
        return block.matrix, self.predictors(prepared, block)

    @np.errstate(all="ignore")
    def total(self, theta: Floats, chunks: Chunks[Chunk], information: bool) -> Total:
        prepared = self.prepare(theta)
        rounds = self._steered is not None and not information and _is_moderate(theta)

        def block_sums(block: Chunk) -> tuple[float, GradientSums, InformationSums | None]:
            x, eta = self._rounded(prepared, block) if rounds else (block.matrix, self.predictors(prepared, block))
            value, first, curvature = self._terms(block.y, eta, information)
            if block.weights is not None:
                value, first = value * block.weights, first * block.weights
                if information:
                    curvature *= block.weights
            second = self.information_sums(x, curvature, self._single) if information else None
            return value.sum(dtype=float), self.gradient_sums(x, first), second

        single = self._single if information else rounds
        value, first, second = chunks.reduce(lambda chunk: self.sum_by_block(block_sums, chunk, information, single))
        gradient = self.gradient(first)[0]
        if second is None:
            return Total(float(value), gradient)
        if self._by_row_sums:
            second = tuple(from_row_sums(sums, self.wide_count) for sums in second[0]), None, None
        return Total(float(value), gradient, self.information(second))

    @property
    def has_information_root(self) -> bool:
        return self.family.has_information_root and self.size <= MOST_ROOT_PARAMETERS

    def information_root(self, theta: Floats, chunks: Chunks[Chunk], variances: Floats) -> Floats:
        return StiffRows(self, theta, variances).information_root(chunks)

    def reweighted(self, thetas: Floats, chunks: Chunks[Chunk], weights: Reweighting) -> tuple[Floats, Floats]:
        def gradients(x: Matrix, first: Floats) -> Floats:
            return self.gradient(self.gradient_sums(x, first))

        stack = Stack(self.family, self.layout, self.storage, self.is_direct, gradients)
        return stack.totals(thetas, chunks, weights, self.block_rows())

    def guess(self, theta: Floats, chunks: Chunks[Chunk]) -> Floats | None:
        return information_of_equal_people(self, theta, chunks) if has_equal_people(self, theta, chunks) else None

    def head_start(self, theta: Floats, chunks: Chunks[Chunk]) -> Floats:
        is_suited = not self.may_have_far_values and self.information_cost < _CHEAP_INFORMATION
        if is_suited and has_equal_people(self, theta, chunks) and (closer := discriminant(self, chunks)) is not None:
            return closer
        return theta

    # The search for the highest peak

    def covariates(self, chunk: Chunk) -> Floats:
        return chunk.matrix.numbers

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
        return starts_for(self.family, self.layout, self.storage.dense[1:], clues)

    # Scores

    def _first(self, prepared: Prepared, block: Chunk) -> Floats:
        return self.family.terms(block.y, self.predictors(prepared, block), False).first

    def score_products(self, theta: Floats, chunk: Chunk, weights: Floats | None) -> Floats:
        prepared = self.prepare(theta)
        left, right = upper_pairs(self.wide_count)

        def block_sums(rows: slice) -> InformationSums:
            block = chunk.take(rows)
            first = self._first(prepared, block)
            if weights is not None:
                first *= np.sqrt(weights[rows])
            wide = first if self.is_direct else self.wide_loadings.T @ first
            own = block.matrix.cross_sums(wide[left] * wide[right])
            if not self._scalar.size:
                return own, None, None
            scalar = self._scalar.T @ first
            return own, block.matrix.sums(stacked_rows(scalar[:, None] * wide)), scalar @ scalar.T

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
        prepared, variance = self.prepare(theta), predictor_covariance(self, inverse)

        def of_block(rows: slice) -> Floats:
            block = chunk.take(rows)
            information = self.family.terms(block.y, self.predictors(prepared, block)).information[0]
            return variance(block.matrix)[0, 0] * information

        return np.concatenate(list(map_blocks(of_block, len(chunk), self.block_rows(True))))

    @property
    def separable(self) -> RowIndices:
        return RowIndices(self)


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


def _is_moderate(values: Floats) -> bool:
    return bool(-_MODERATE_PREDICTOR < values.min(initial=0.0) <= values.max(initial=0.0) < _MODERATE_PREDICTOR)
