"""The predictor of a model with random effects. It averages over each factor's effects, unless their group is given.

A given group's effects are its modes, which move with theta, plus an error that is independent of theta. Those errors
follow theta as further parameters.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag

from polytome.arrays import Bools, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.design.matrix import Matrix
from polytome.design.sample import column_numbers
from polytome.design.units import grouping
from polytome.engine.integration.hermite import Rule
from polytome.errors import OptionError
from polytome.families.records import Response
from polytome.families.residuals import FittedRows, ResidualKind, category_residuals
from polytome.linalg.forms import stacked
from polytome.models.fitted import Fitted
from polytome.models.mixed.fixed_fit import fixed_fit
from polytome.models.mixed.groups import GroupEffects
from polytome.models.mixed.prediction.population import Population, moved
from polytome.models.mixed.structure import MixedStructure
from polytome.models.prediction.base import Predictions, Predictor, likeliest
from polytome.models.prediction.changes import Slope
from polytome.models.prediction.means import MeanColumn, MeanDesign
from polytome.models.prediction.rows import Rows
from polytome.models.rowwise.prediction.predictor import RowPredictor, row_predictor
from polytome.models.rowwise.prediction.responses import LinearPredictors
from polytome.models.rowwise.prediction.sums import EncodedRows, Gradients

# A slope is a central difference over this much of the predictors, which leaves an error of about 1e-9.
_STEP = 1e-4


def mixed_predictor(fitted: Fitted[MixedStructure], kind: str, counts: int | Iterable[int] | None) -> "MixedPredictor":
    model, estimate, variance = fitted.model, fitted.estimate, fitted.variance
    rows = row_predictor(fixed_fit(fitted), kind, counts)
    if given := [effects for effects in model.given_effects if effects is not None]:
        errors = block_diag(*(_error_covariance(model, effects) for effects in given))
        variance = variance.with_covariance(block_diag(variance.covariance, errors))
        limit = estimate.limit
        if limit is not None:
            limit = replace(limit, space=stacked([limit.space, np.zeros((len(errors), limit.space.shape[1]))]))
        theta, at_bound = np.pad(estimate.theta, (0, len(errors))), np.pad(estimate.at_bound, (0, len(errors)))
        estimate = replace(estimate, theta=theta, at_bound=at_bound, limit=limit)
    return MixedPredictor(rows.quantity, estimate, variance, model.at(fitted.estimate.theta), rows)


def _error_covariance(model: MixedStructure, effects: GroupEffects) -> Floats:
    """Where each row has its own group, so has its error, and `with_errors` adds it."""
    if not model.given:
        return np.zeros(effects.covariance.shape[:2])
    return effects.covariance[..., effects.place_of(model.given)]


class _Encoded(NamedTuple):
    x: Matrix
    linear: LinearPredictors
    columns: Sequence[Floats]
    """For each factor, (c, n)."""
    places: list[Ints | None]
    """For each factor whose groups are given, that of each row."""


class _Local(NamedTuple):
    """The quantity in some rows, with its derivatives."""

    value: Floats
    """(K, n)"""
    jacobian: Floats
    """(K, M, n), in the predictors."""
    further: Floats
    """(K, size, n): in the parameters, through the random effects."""


@dataclass(frozen=True)
class MixedPredictions(Predictions):
    predictor: "MixedPredictor"

    def likeliest(self) -> Ints:
        return likeliest(self.predictor.of_response.predict(self.table).values)

    def residuals(self, kind: ResidualKind, uniform: Floats) -> Floats:
        predictor = self.predictor.of_response
        family, rows = predictor.model.family, predictor.fitted_rows(self.table)
        if None not in predictor.model.given_effects:
            return np.where(np.isnan(rows.mean).all(axis=0), np.nan, family.residuals(kind, rows, uniform))
        if kind != "response":
            raise OptionError(
                f"With random effects, {kind} residuals are those within each row's own group. Use "
                f"for_group().residuals({kind!r}), or kind='response' for those from the population's average."
            )
        mean = predictor.predict(self.table).values
        if family.outcomes:
            return category_residuals(kind, rows.y, mean, uniform)
        return (rows.y if rows.y.ndim == 1 else rows.y[1] / rows.y.sum(axis=0)) - mean

    def simulate(self, rng: np.random.Generator) -> Floats:
        """Each group that is not given draws new effects."""
        predictor = self.predictor.of_response
        return np.atleast_2d(predictor.model.family.simulate(predictor.fitted_rows(self.table, rng), rng))


@dataclass(frozen=True)
class MixedPredictor(Predictor):
    model: MixedStructure
    rows: RowPredictor
    """That of a group whose effects are zero."""

    @cached_property
    def of_response(self) -> Self:
        return self if self.rows.function is None else replace(self, rows=replace(self.rows, function=None))

    @property
    def classes(self) -> tuple[str, ...]:
        return self.rows.classes

    def residual_columns(self, kind: ResidualKind) -> tuple[str, ...]:
        return self.rows.residual_columns(kind)

    @property
    def _own_groups(self) -> bool:
        return self.model.given == {}

    def identifiers(self, available: Sequence[str]) -> list[str]:
        return self.model.group_columns if self._own_groups else []

    def predictable(self, table: DataTable, needed: Sequence[str]) -> Bools | None:
        return super().predictable(table, [*needed, *self.identifiers(())])

    def means(self, chunks: Chunks[Rows], columns: Sequence[MeanColumn]) -> Rows:
        return self.rows.means(chunks, columns)

    # From rows to the quantity

    @cached_property
    def _theta(self) -> Floats:
        return self.estimate.theta[: self.model.likelihood.size]

    @cached_property
    def _covariances(self) -> list[tuple[Floats, Floats]]:
        return [effects.covariance(self._theta) for effects in self.model.internal(self._theta)]

    def _gradients(self, rows: Rows) -> Gradients:
        return self._by_encoding[rows.mean_factors is not None]

    @cached_property
    def _by_encoding(self) -> list[Gradients]:
        return [Gradients(self.rows.fitted, self.rows.function, at_means) for at_means in (False, True)]

    @cached_property
    def _population(self) -> Population:
        response, function = self.rows.response, self.rows.function or self.model.family.response

        def respond(linear: LinearPredictors, jacobian: bool) -> Response:
            return response.evaluate(linear, lambda eta: function(eta, jacobian))

        return Population(respond, self.model.directions)

    def _columns(self, rows: Rows, along: str | None = None) -> list[Floats]:
        if rows.mean_factors is None:
            return [factor.columns(rows.table, along) for factor in self.model.factors]
        return [MeanDesign(factor.design).encode(rows, along)[factor.features] for factor in self.model.factors]

    def _encoded(self, rows: Rows) -> _Encoded:
        gradients, table, given = self._gradients(rows), rows.table, self.model.given
        x = gradients.encode(rows)
        places: list[Ints | None] = []
        for effects in self.model.given_effects:
            if effects is None:
                places.append(None)
            else:
                places.append(np.full(table.rows, effects.place_of(given)) if given else effects.places_in(table))
        return _Encoded(
            x, gradients.response.predictors(x, self.model.fixed.offset(table)), self._columns(rows), places
        )

    def _distribution(self, encoded: _Encoded) -> tuple[LinearPredictors, Floats]:
        """The predictors with the given groups' effects, and the covariance (d, d, n) of the other effects' moves."""
        count, rows = self.model.directions.shape[1], len(encoded.x)
        moves, covariance = np.zeros((count, rows)), np.zeros((count, count, rows))
        for place, (columns, effects) in enumerate(zip(encoded.columns, self.model.given_effects, strict=True)):
            if effects is None:
                by_column = self._covariances[place][0].reshape(count, len(columns), count, len(columns))
                covariance += np.einsum("abin,in->abn", by_column.swapaxes(1, 2) @ columns, columns)
            else:
                moves += _moves(effects.modes[:, encoded.places[place]], columns)
        return moved(encoded.linear, self.model.directions, moves), covariance

    def _local(self, encoded: _Encoded, rule: Rule | None = None) -> _Local:
        linear, covariance = self._distribution(encoded)
        rule = rule or self._population.rule_for(linear, covariance)
        value, jacobian, in_covariance = self._population.average(rule, linear, covariance, True)
        size, (outcomes, rows) = len(self._theta), value.shape
        further, errors = np.zeros((outcomes, size, rows)), []
        for place, (columns, effects) in enumerate(zip(encoded.columns, self.model.given_effects, strict=True)):
            if effects is None:
                slopes = self._covariances[place][1]
                in_effects = np.einsum("kabn,in,jn->kaibjn", in_covariance, columns, columns)
                further += slopes.reshape(-1, size).T @ in_effects.reshape(outcomes, len(slopes) ** 2, rows)
            else:
                assert effects.slopes is not None
                by_column = (self.model.directions.T @ jacobian)[:, :, None] * columns
                errors.append(by_column.reshape(outcomes, len(effects.modes), rows))
                further += np.einsum("kqn,qpn->kpn", errors[-1], effects.slopes[..., encoded.places[place]])
        return _Local(value, jacobian, np.concatenate([further, *errors], axis=1))

    # A result for each row

    def predict(self, table: DataTable) -> MixedPredictions:
        linear, covariance = self._distribution(self._encoded(_each(table)))
        rule = self._population.rule_for(linear, covariance)
        return MixedPredictions(table, self._population.average(rule, linear, covariance, False).value, self)

    def with_jacobian(self, table: DataTable) -> tuple[Floats, Floats]:
        encoded, layout = self._encoded(_each(table)), self.model.fixed.layout
        value, jacobian, total = self._local(encoded)
        by_equation = np.einsum("kmn,me->ken", jacobian, layout.loadings)
        total[:, : len(layout.features)] += by_equation[:, layout.equations] * encoded.x.expanded()[layout.features]
        return value, total

    def with_errors(self, table: DataTable) -> tuple[Floats, Floats]:
        if not self._own_groups:
            return super().with_errors(table)
        values, jacobian = self.with_jacobian(table)
        variances = np.array([self.variance.of_forms(gradients.T).errors for gradients in jacobian]) ** 2
        start = len(self._theta)
        for effects in filter(None, self.model.given_effects):
            slopes = jacobian[:, start : start + len(effects.modes)]
            variances += np.einsum("kan,abn,kbn->kn", slopes, effects.covariance[..., effects.places_in(table)], slopes)
            start += len(effects.modes)
        return values, np.where(np.isfinite(values), np.sqrt(variances), np.nan)

    def fitted_rows(self, table: DataTable, rng: np.random.Generator | None = None) -> FittedRows:
        """With the given groups' effects and, with `rng`, new effects for the others."""
        model, encoded = self.model, self._encoded(_each(table))
        linear, _ = self._distribution(encoded)
        for factor, columns, effects in zip(
            model.internal(self._theta), encoded.columns, model.given_effects, strict=True
        ):
            if rng is not None and effects is None:
                codes, first = grouping(table, *factor.factor.groups)
                drawn = factor.root(self._theta) @ rng.standard_normal((factor.factor.width, len(first)))
                linear = moved(linear, model.directions, _moves(drawn[:, codes], columns))
        column = model.specification.weighting.precision_column
        precision = column_numbers(table, column) if column else np.ones(table.rows)
        y, mean = model.outcome.encode(table, model.schema.states), self.rows.response.response(linear).value
        return FittedRows(y, linear.eta, mean, precision, model.residual_sd(self._theta, self.rows.fitted.weight_unit))

    # Sums over rows

    def _encoded_for_sums(self, rows: Rows) -> _Encoded:
        if self._own_groups:
            name = self.model.group_columns[0]
            raise OptionError(
                f"Averages and effects are for the population, or for one group, as in for_group({{{name!r}: ...}}). "
                "With each row in its own group there are only results for each row, such as `predict`."
            )
        return self._encoded(rows)

    def _gradient(self, rows: Rows, x: Matrix, jacobian: Floats, further: Floats) -> Floats:
        """(K, size), from each row's derivatives."""
        gradient = further @ rows.weights
        fixed = self._gradients(rows).gradient(x, jacobian * rows.weights)
        gradient[:, : fixed.shape[1]] += fixed
        return gradient

    def sums(self, rows: Rows) -> Floats:
        encoded = self._encoded_for_sums(rows)
        value, jacobian, further = self._local(encoded)
        return np.column_stack([value @ rows.weights, self._gradient(rows, encoded.x, jacobian, further)])

    def slope_sums(self, rows: Rows, slope: Slope) -> Floats:
        if slope.elasticity and not (nonzero := column_numbers(rows.table, slope.name) != 0).all():
            # At zero the elasticity is zero, even under a root, whose slope there is infinite.
            if not nonzero.any():
                return np.zeros_like(self.sums(rows))
            rows = rows.take(np.flatnonzero(nonzero))
        encoded, gradients = self._encoded_for_sums(rows), self._gradients(rows)
        of_x, of_eta = EncodedRows(gradients, rows).tangent(slope.name)
        of_columns = self._columns(rows, slope.name)
        largest = np.abs(np.vstack([of_eta, *of_columns])).max(axis=0)
        step = _STEP / np.where(largest > 0, largest, 1.0)
        rule = self._population.rule_for(*self._distribution(encoded))

        def at(change: Floats) -> _Local:
            linear = moved(encoded.linear, np.eye(len(of_eta)), change * of_eta)
            columns = [own + change * rate for own, rate in zip(encoded.columns, of_columns, strict=True)]
            local = self._local(encoded._replace(linear=linear, columns=columns), rule)
            if not slope.elasticity:
                return local
            value, scale = local.value, column_numbers(rows.table, slope.name)
            rate = (scale / value)[:, None]
            return _Local(scale * np.log(np.abs(value)), rate * local.jacobian, rate * local.further)

        above, below = at(step), at(-step)
        value, jacobian, further = ((high - low) / (2 * step) for high, low in zip(above, below, strict=True))
        gradient = self._gradient(rows, encoded.x, jacobian, further)
        through_x = gradients.gradient(of_x, (above.jacobian + below.jacobian) / 2 * rows.weights, constants=False)
        gradient[:, : through_x.shape[1]] += through_x
        return np.column_stack([value @ rows.weights, gradient])


def _each(table: DataTable) -> Rows:
    return Rows(table, np.ones(table.rows))


def _moves(effects: Floats, columns: Floats) -> Floats:
    """(d, n), from each row's effects (q, n)."""
    return np.asarray((effects.reshape(-1, *columns.shape) * columns).sum(axis=1))
