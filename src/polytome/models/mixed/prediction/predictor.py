"""The predictor of a model with random effects. It averages over each factor's effects, unless their group is given.

A given group's effects are its modes, which move with theta, plus an error that is independent of theta. Those errors
follow theta as further parameters.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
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
from polytome.models.mixed.prediction.population import NODES_AT_ONCE, Population, moved
from polytome.models.mixed.structure import MixedStructure
from polytome.models.prediction.base import EffectSums, Predictions, Predictor, Purpose, likeliest
from polytome.models.prediction.changes import Change, Slope, uses_of
from polytome.models.prediction.means import MeanColumn, MeanDesign
from polytome.models.prediction.rows import Rows
from polytome.models.rowwise.prediction.predictor import RowPredictor, row_predictor
from polytome.models.rowwise.prediction.responses import LinearPredictors
from polytome.models.rowwise.prediction.shifts import ShiftedFactor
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
    """(K, r, n): in the entries of each factor's covariance or, where its group is given, in that group's effects."""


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
        further = []
        for columns, effects in zip(encoded.columns, self.model.given_effects, strict=True):
            if effects is None:
                own = np.einsum("kabn,in,jn->kaibjn", in_covariance, columns, columns)
            else:
                own = (self.model.directions.T @ jacobian)[:, :, None] * columns
            further.append(own.reshape(len(value), prod(own.shape[1:-1]), len(encoded.x)))
        return _Local(value, jacobian, np.concatenate(further, axis=1))

    def _in_parameters(self, further: Floats, places: Sequence[Ints | None]) -> Floats:
        """From `_Local.further` in rows of the groups at these places, the derivatives in theta and in the errors."""
        size, (outcomes, _, rows) = len(self._theta), further.shape
        in_theta, errors = np.zeros((outcomes, size, rows)), []
        for (covariance, slopes), effects, own_places in zip(
            self._covariances, self.model.given_effects, places, strict=True
        ):
            if effects is None:
                own, further = np.split(further, [covariance.size], axis=1)
                in_theta += slopes.reshape(-1, size).T @ own
            else:
                assert effects.slopes is not None
                own, further = np.split(further, [len(covariance)], axis=1)
                in_theta += np.einsum("kqn,qpn->kpn", own, effects.slopes[..., own_places])
                errors.append(own)
        return np.concatenate([in_theta, *errors], axis=1)

    # A result for each row

    def predict(self, table: DataTable) -> MixedPredictions:
        linear, covariance = self._distribution(self._encoded(_each(table)))
        rule = self._population.rule_for(linear, covariance)
        return MixedPredictions(table, self._population.average(rule, linear, covariance, False).value, self)

    def with_jacobian(self, table: DataTable) -> tuple[Floats, Floats]:
        encoded, layout = self._encoded(_each(table)), self.model.fixed.layout
        value, jacobian, further = self._local(encoded)
        total = self._in_parameters(further, encoded.places)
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

    def block_rows(self, purpose: Purpose) -> int:
        if purpose == "errors":
            return super().block_rows(purpose)
        # Otherwise no row has derivatives in all the parameters, but each is taken at many nodes.
        return max(self.rows.block_rows("sums") // NODES_AT_ONCE, super().block_rows(purpose))

    def _total(self, rows: Rows, encoded: _Encoded, local: _Local) -> Floats:
        """The sum of the quantity and of its gradient. All the rows are of one group, if any is given."""
        places = [None if own is None else own[:1] for own in encoded.places]
        gradient = self._in_parameters((local.further @ rows.weights)[..., None], places)[..., 0]
        fixed = self._gradients(rows).gradient(encoded.x, local.jacobian * rows.weights)
        gradient[:, : fixed.shape[1]] += fixed
        return np.column_stack([local.value @ rows.weights, gradient])

    def sums(self, rows: Rows) -> Floats:
        encoded = self._encoded_for_sums(rows)
        return self._total(rows, encoded, self._local(encoded))

    def effect_sums(self, changes: Sequence[Change], example: Callable[[], Rows]) -> EffectSums:
        """A factor with no random slope moves the predictors alone, as it does without random effects."""
        if self.model.given is not None:
            # A given group's effects move with that factor's coefficients, which a shift leaves out.
            return super().effect_sums(changes, example)
        schemas = [factor.design.schema for factor in self.model.factors]
        only_fixed = [change for change in changes if not any(uses_of(schema, change.name) for schema in schemas)]
        factors = self.rows.shifted_factors(only_fixed, example)

        def of_change(rows: Rows, change: Change) -> Floats:
            return (
                self._shifted(rows, factors[change.name]) if change.name in factors else self.change_sums(rows, change)
            )

        return EffectSums(lambda rows: np.concatenate([of_change(rows, change) for change in changes]))

    def _shifted(self, rows: Rows, factor: ShiftedFactor) -> Floats:
        encoded = self._encoded_for_sums(rows)

        def sums_at(eta: Floats) -> tuple[Floats, Floats]:
            local = self._local(encoded._replace(linear=encoded.linear._replace(eta=eta)))
            return self._total(rows, encoded, local), local.jacobian @ rows.weights

        return factor.differences(factor.level_sums(rows, encoded.linear.eta, sums_at))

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
        slopes = _Local(*((high - low) / (2 * step) for high, low in zip(above, below, strict=True)))
        total = self._total(rows, encoded, slopes)
        through_x = gradients.gradient(of_x, (above.jacobian + below.jacobian) / 2 * rows.weights, constants=False)
        total[:, 1 : 1 + through_x.shape[1]] += through_x
        return total


def _each(table: DataTable) -> Rows:
    return Rows(table, np.ones(table.rows))


def _moves(effects: Floats, columns: Floats) -> Floats:
    """(d, n), from each row's effects (q, n)."""
    return np.asarray((effects.reshape(-1, *columns.shape) * columns).sum(axis=1))
