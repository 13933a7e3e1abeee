"""A row-wise model's predictor. It works through the linear predictors, and never forms a Jacobian in theta."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np

from polytome.arrays import Array, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import JACOBIAN_NUMBERS
from polytome.data.columns import DataTable
from polytome.design.matrix import Matrix
from polytome.design.sample import column_numbers
from polytome.families.records import ResponseFunction
from polytome.families.residuals import FittedRows, ResidualKind
from polytome.models.fitted import Estimate, Fitted
from polytome.models.prediction.base import EffectSums, Predictions, Predictor, Purpose, likeliest
from polytome.models.prediction.changes import Change, Contrast, Slope, Step
from polytome.models.prediction.means import MeanColumn, rows_of_means
from polytome.models.prediction.rows import Rows
from polytome.models.rowwise.prediction.quantities import quantity_of
from polytome.models.rowwise.prediction.responses import FittedResponse, LinearPredictors
from polytome.models.rowwise.prediction.shifts import ShiftedFactor, can_shift
from polytome.models.rowwise.prediction.shortcuts import Levels, Slopes, has_constant_tangent
from polytome.models.rowwise.prediction.sums import EncodedRows, Gradients
from polytome.models.rowwise.predictor_covariance import delta_variances
from polytome.models.rowwise.structure import RowStructure

# A wide model's blocks keep at least this many rows, unless their Jacobian would pass the second limit.
_LEAST_BLOCK_ROWS = 256
_MOST_BLOCK_NUMBERS = 4_000_000
# The covariance of a block's linear predictors is found from an array of at most this size.
_MOST_COVARIANCE_NUMBERS = 2_000_000


def row_predictor(fitted: Fitted[RowStructure], kind: str, counts: int | Iterable[int] | None) -> "RowPredictor":
    quantity, function = quantity_of(fitted.model, kind, counts)
    return RowPredictor(quantity, fitted.estimate, fitted.variance, replace(fitted, sample=None), function)


@dataclass(frozen=True)
class RowPredictions(Predictions):
    predictor: "RowPredictor"
    linear: LinearPredictors

    def take(self, rows: Ints) -> Self:
        return replace(super().take(rows), linear=self.linear.take(rows))

    def likeliest(self) -> Ints:
        if self.predictor.function is None:
            return likeliest(self.values)
        response = self.predictor.response
        return likeliest(response.evaluate(self.linear, response.family.response).value)

    def residuals(self, kind: ResidualKind, uniform: Floats) -> Floats:
        rows = self._fitted_rows()
        residuals = self.predictor.model.family.residuals(kind, rows, uniform)
        return np.where(np.isnan(rows.mean).all(axis=0), np.nan, residuals)

    def simulate(self, rng: np.random.Generator) -> Floats:
        return np.atleast_2d(self.predictor.model.family.simulate(self._fitted_rows(), rng))

    def _fitted_rows(self) -> FittedRows:
        predictor, table = self.predictor, self.table
        model = predictor.model
        mean = self.values
        if predictor.function is not None or np.isnan(mean).any():
            # Crossing curves blank a prediction, but leave a residual.
            mean = predictor.response.possible(self.linear, predictor.response.response(self.linear).value)
        column = model.specification.weighting.precision_column
        precision = column_numbers(table, column) if column else np.ones(table.rows)
        sigma = model.criterion.sigma(predictor.fitted)
        return FittedRows(model.outcome.encode(table, model.schema.states), self.linear.eta, mean, precision, sigma)


@dataclass(frozen=True)
class RowPredictor(Predictor):
    fitted: Fitted[RowStructure]
    """Without its rows."""
    function: ResponseFunction | None
    """From the linear predictors to the quantity. None for the family's own response."""

    @property
    def model(self) -> RowStructure:
        return self.fitted.model

    @cached_property
    def response(self) -> FittedResponse:
        return FittedResponse(self.fitted, own_rows=self.own_rows)

    @cached_property
    def _gradients(self) -> Gradients:
        return Gradients(self.fitted, self.function, at_means=False)

    @cached_property
    def _gradients_at_means(self) -> Gradients:
        return Gradients(self.fitted, self.function, at_means=True)

    @cached_property
    def _variances(self) -> list[Callable[[Matrix, Floats], Floats]]:
        """For each part of the variance, from rows and their Jacobian in the linear predictors to variances (K, n)."""
        return [delta_variances(self.model.likelihood, part) for part in self.variance.parts]

    def at_estimate(self, estimate: Estimate) -> Self:
        return replace(self, estimate=estimate, fitted=replace(self.fitted, estimate=estimate))

    # A result for each row

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.outcome.labels

    def residual_columns(self, kind: ResidualKind) -> tuple[str, ...]:
        return self.model.family.residual_labels(kind)

    def block_rows(self, purpose: Purpose) -> int:
        model = self.model
        if purpose == "residuals":
            return model.likelihood.block_rows()
        if purpose == "values":
            # With no derivatives, more rows fit in the cache.
            return 4 * model.likelihood.block_rows()
        predictors, dense = len(model.family.predictors), len(model.design.storage.dense)
        numbers = len(self.quantity.outcomes) * predictors + dense // 2 + 4
        rows = max(JACOBIAN_NUMBERS // numbers, min(_LEAST_BLOCK_ROWS, _MOST_BLOCK_NUMBERS // numbers))
        if purpose == "errors":
            rows = min(rows, _MOST_COVARIANCE_NUMBERS // (predictors**2 * dense))
        return max(rows, 1)

    def predict(self, table: DataTable) -> RowPredictions:
        linear = self.response.predictors(self.model.design.encode(table), self.model.offset(table))
        values = self.response.evaluate(linear, self.function or self.model.family.response).value
        return RowPredictions(table, self.response.possible(linear, values), self, linear)

    def _with_linear_jacobian(self, table: DataTable) -> tuple[Matrix, LinearPredictors, Floats, Floats]:
        """The encoded rows, their predictors, the quantity, and its derivatives in the linear predictors (K, M, n)."""
        x, function = self.model.design.encode(table), self.function or self.model.family.response
        linear = self.response.predictors(x, self.model.offset(table))
        values, jacobian, _ = self.response.evaluate(linear, lambda eta: function(eta, True))
        return x, linear, values, jacobian

    def with_jacobian(self, table: DataTable) -> tuple[Floats, Floats]:
        x, _, values, jacobian = self._with_linear_jacobian(table)
        layout = self.model.layout
        by_equation = np.einsum("kmn,me->ken", jacobian, layout.loadings)
        return values, by_equation[:, layout.equations] * x.expanded()[layout.features]

    def with_errors(self, table: DataTable) -> tuple[Floats, Floats]:
        x, linear, values, jacobian = self._with_linear_jacobian(table)
        values = self.response.possible(linear, values)
        by_part = [part(x, jacobian) for part in self._variances]
        return values, np.where(np.isfinite(values), self.variance.uncertainty(by_part).errors, np.nan)

    # Sums over rows

    def means(self, chunks: Chunks[Rows], columns: Sequence[MeanColumn]) -> Rows:
        def sums(rows: Rows) -> tuple[Array, ...]:
            weights, groups, count = rows.weights, rows.groups, rows.group_count
            people = weights.sum(keepdims=True) if groups is None else np.bincount(groups, weights, count)
            return people, *(column.sums(rows.table, weights, groups, count) for column in columns)

        people, *totals = chunks.reduce(sums)
        means = [total / people[:, None] for total in totals]
        return rows_of_means(columns, means, np.arange(len(people)), len(people))

    def small_group_totals(
        self, rows: Rows, sums: Callable[["RowPredictor"], Callable[[Rows], Floats]]
    ) -> tuple[Floats, Floats]:
        if rows.group_count < rows.table.rows:
            return super().small_group_totals(rows, sums)
        by_row = _ByRow(self.quantity, self.estimate, self.variance, self.fitted, self.function)
        return rows.weights, sums(by_row)(rows)

    def _encoded(self, rows: Rows) -> EncodedRows:
        return EncodedRows(self._gradients if rows.mean_factors is None else self._gradients_at_means, rows)

    def sums(self, rows: Rows) -> Floats:
        return self._encoded(rows).total()

    def slope_sums(self, rows: Rows, slope: Slope) -> Floats:
        return self._encoded(rows).slope(slope.name, slope.elasticity)

    def effect_sums(self, changes: Sequence[Change], example: Callable[[], Rows]) -> EffectSums:
        """All changes share one encoding of the rows, and plain main effects are found together."""
        gradients = self._gradients
        slope_names = [change.name for change in changes if has_constant_tangent(self.model, change)]
        example = cache(example)
        slopes = Slopes(gradients, slope_names, example()) if slope_names and example().mean_factors is None else None
        factors = self.shifted_factors(changes, example)
        levels = Levels(gradients, list(factors.values()), example()) if factors else None

        def of_rows(rows: Rows) -> Floats:
            encoded = self._encoded(rows)
            quick = (slopes(encoded) if slopes else {}) | (levels(encoded) if levels else {})
            return np.concatenate(
                [quick[change.name] if change.name in quick else self._one(encoded, change) for change in changes]
            )

        return EffectSums(of_rows, levels.cells if levels and levels.sorts else None)

    def shifted_factors(self, changes: Sequence[Change], example: Callable[[], Rows]) -> dict[str, ShiftedFactor]:
        """By column, those of the changes that only shift the predictors."""
        gradients = self._gradients
        contrasts = [change for change in changes if isinstance(change, Contrast) and can_shift(gradients, change)]
        if not contrasts or (row := example()).mean_factors is not None:
            return {}
        return {contrast.name: ShiftedFactor(gradients, contrast, row) for contrast in contrasts}

    def _one(self, encoded: EncodedRows, change: Change) -> Floats:
        if isinstance(change, Slope):
            return encoded.slope(change.name, change.elasticity)[None]
        if isinstance(change, Step):
            return (self.sums(self.stepped(encoded.rows, change)) - encoded.total())[None]
        return self.change_sums(encoded.rows, change)


@dataclass(frozen=True)
class _ByRow(RowPredictor):
    """In place of a sum and its gradient, it gives what each row adds to the sum: (K, n)."""

    def sums(self, rows: Rows) -> Floats:
        encoded = self._encoded(rows)
        return encoded.weighted(encoded.values_at(encoded.linear.eta))

    def slope_sums(self, rows: Rows, slope: Slope) -> Floats:
        return self._encoded(rows).slopes_by_row(slope.name, slope.elasticity)

    def effect_sums(self, changes: Sequence[Change], example: Callable[[], Rows]) -> EffectSums:
        def of_rows(rows: Rows) -> Floats:
            # This is set up where the rows are, which may be out of `example`'s reach.
            encoded, factors = self._encoded(rows), self.shifted_factors(changes, lambda: rows.take(slice(1)))
            quick = {name: factor.differences_by_row(encoded) for name, factor in factors.items()}
            return np.concatenate(
                [quick[change.name] if change.name in quick else self.change_sums(rows, change) for change in changes]
            )

        return EffectSums(of_rows)
