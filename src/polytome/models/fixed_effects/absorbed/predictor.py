"""Predictions for rows whose groups the fit has seen.

A fit has no errors for its effects, so it has none for a prediction. In a linear model the effects cancel from a
difference, which leaves marginal effects with theirs.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn, Self

import numpy as np
import pandas as pd

from polytome.arrays import Bools, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.design.matrix import Matrix
from polytome.design.relations import all_relations, breaking, leaving
from polytome.design.sample import column_numbers, complete_rows
from polytome.errors import OptionError, warn
from polytome.families.records import ResponseFunction
from polytome.families.residuals import FittedRows, ResidualKind
from polytome.models.fitted import Fitted
from polytome.models.fixed_effects.absorbed.effects import (
    absorbed_part,
    known_part,
    level_labels,
    levels_of,
    refuse_under_separation,
)
from polytome.models.fixed_effects.absorbed.rank import NULL
from polytome.models.fixed_effects.absorbed.rows import rows_of
from polytome.models.fixed_effects.absorbed.structure import AbsorbedStructure, Levels, columns_of
from polytome.models.fixed_effects.groups import factor_name, groups_of
from polytome.models.prediction.base import EffectSums, Predictions, Predictor, Purpose
from polytome.models.prediction.changes import Change, Slope, Step
from polytome.models.prediction.means import MeanColumn
from polytome.models.prediction.rows import Rows
from polytome.models.rowwise.prediction.quantities import quantity_of

# Links stop short of infinity, and leave less than this where the limit is zero.
_VANISHED = 1e-90


def absorbed_predictor(
    fitted: Fitted[AbsorbedStructure], kind: str, counts: int | Iterable[int] | None
) -> "AbsorbedPredictor":
    quantity, function = quantity_of(fitted.model.plain, kind, counts)
    sigma = fitted.model.plain.criterion.sigma(fitted)
    return AbsorbedPredictor(quantity, fitted.estimate, fitted.variance, fitted.model, function, sigma, _Known(fitted))


class _Known:
    """What predictions need from the fit. Only marginal effects are sent to the rows, and they need none of it."""

    def __init__(self, fitted: Fitted[AbsorbedStructure]) -> None:
        self.fitted = fitted

    def levels(self) -> tuple[Levels, ...]:
        return levels_of(self.fitted)

    def divergence(self, table: DataTable) -> Ints:
        """For some of the rows fitted, the sign with which each one's predictor is infinite, or 0."""
        sample = self.fitted.rows("predict")
        signs = np.concatenate(list(sample.chunks.results(lambda chunk: np.asarray(rows_of(chunk).separated))))
        return signs[np.searchsorted(np.concatenate(list(sample.tables.results(_positions))), _positions(table))]

    def __getstate__(self) -> dict[str, Fitted[AbsorbedStructure]]:
        return {"fitted": replace(self.fitted, sample=None)}


def _positions(table: DataTable) -> Ints:
    return np.arange(table.rows) if table.positions is None else table.positions


@dataclass(frozen=True)
class AbsorbedPredictions(Predictions):
    predictor: "AbsorbedPredictor"
    eta: Floats
    """(M, n), with zeros where it is unknown."""

    def take(self, rows: Ints) -> Self:
        return replace(super().take(rows), eta=self.eta[:, rows])

    def residuals(self, kind: ResidualKind, uniform: Floats) -> Floats:
        residuals = self.predictor.model.family.residuals(kind, self._fitted_rows(), uniform)
        return np.where(np.isnan(self.values[0]), np.nan, residuals)

    def simulate(self, rng: np.random.Generator) -> Floats:
        return np.atleast_2d(self.predictor.model.family.simulate(self._fitted_rows(), rng))

    def _fitted_rows(self) -> FittedRows:
        model, table = self.predictor.model, self.table
        column = model.specification.weighting.precision_column
        precision = column_numbers(table, column) if column else np.ones(table.rows)
        y, mean = model.outcome.encode(table, model.schema.states), model.family.response(self.eta).value
        return FittedRows(y, self.eta, mean, precision, self.predictor.sigma)


@dataclass(frozen=True)
class AbsorbedPredictor(Predictor):
    model: AbsorbedStructure
    function: ResponseFunction | None
    """From the linear predictors to the quantity. None for the family's own response."""
    sigma: float
    known: _Known

    def identifiers(self, available: Sequence[str]) -> list[str]:
        return columns_of(self.model.factors)

    def predictable(self, table: DataTable, needed: Sequence[str]) -> Bools | None:
        return complete_rows(table, [*needed, *columns_of(self.model.factors)])[0]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.outcome.labels

    def block_rows(self, purpose: Purpose) -> int:
        """All at once, so that each level is looked up once."""
        return super().block_rows(purpose) if purpose == "sums" else sys.maxsize

    def predict(self, table: DataTable) -> AbsorbedPredictions:
        model, theta = self.model, self.estimate.theta
        if not self.own_rows:
            refuse_under_separation(model, "predictions for new rows are")
        eta = known_part(model, theta, table) + self._effects(table)
        if (empty := model.design.basis.empty_cells) is not None and not self.own_rows:
            eta[breaking(empty, model.design.encode(table))] = np.nan
        unknown = np.isnan(eta)
        eta[unknown] = 0.0
        if model.separated:
            signs = self.known.divergence(table)
            eta[signs != 0] = signs[signs != 0] * np.inf
        predictors = np.vstack([eta, np.repeat(theta[len(model.features) :, None], len(eta), axis=1)])
        values = (self.function or model.family.response)(predictors).value
        values = np.where(np.isinf(eta) & (values < _VANISHED), 0.0, values)
        return AbsorbedPredictions(table, np.where(unknown, np.nan, values), self, predictors)

    def _effects(self, table: DataTable) -> Floats:
        """The sum of each row's effects, or NaN where the fit does not determine it."""
        total, freedom = np.zeros(table.rows), np.zeros((2, table.rows))
        freedom[0] -= absorbed_part(self.model, table)
        for factor, levels in zip(self.model.factors, self.known.levels(), strict=True):
            groups = groups_of(table, factor)
            labels = pd.MultiIndex.from_arrays(level_labels(table, factor, groups))
            places = pd.MultiIndex.from_arrays(levels.labels).get_indexer(labels)
            if (places < 0).any():
                warn(
                    f"Rows with {factor_name(factor)} = {':'.join(labels[int(places.argmin())])} have no prediction, "
                    "nor have those of any other level that the fit did not see or left out: its effect is unknown."
                )
            total += np.append(levels.effects, np.nan)[places][groups.codes]
            freedom += levels.freedom[:, places[groups.codes]]
        if (unlinked := (np.abs(freedom) > NULL).any(axis=0) & ~np.isnan(total)).any():
            warn(
                f"Row {table.row_number(int(unlinked.argmax())):,} has no prediction, nor has any other that combines "
                "levels, or a level and an aliased column's value, which no rows of the fit connect: the sum of their "
                "effects is unknown."
            )
        return np.where(unlinked, np.nan, total)

    # What needs the errors of the effects

    def with_jacobian(self, table: DataTable) -> NoReturn:
        raise _no_errors()

    def sums(self, rows: Rows) -> NoReturn:
        raise _no_errors()

    def means(self, chunks: Chunks[Rows], columns: Sequence[MeanColumn]) -> NoReturn:
        raise _no_errors()

    def effect_sums(self, changes: Sequence[Change], example: Callable[[], Rows]) -> EffectSums:
        elasticities = any(isinstance(change, Slope) and change.elasticity for change in changes)
        if elasticities or self.model.family.response_form != "identity":
            raise OptionError(
                "These marginal effects depend on the absorbed effects, whose errors the fit does not have, and "
                "leave out the groups that it dropped. Use `coef`, with exponentiate=True for ratios."
            )
        return super().effect_sums(changes, example)

    def change_sums(self, rows: Rows, change: Change) -> Floats:
        if isinstance(change, Slope):
            slope = self.model.design.encode(rows.table, change.name)
            is_offset = change.name == self.model.specification.offset
            return self._moved(change.name, rows.weights, float(is_offset), slope)[None]
        if isinstance(change, Step):
            start, ends = rows, [self.stepped(rows, change)]
        else:
            start, *ends = (self.at(rows, change, place) for place in range(len(change.values)))
        before, sums = self.model.design.encode(start.table), []
        for end in ends:
            offset = self._offset(end) - self._offset(start)
            sums.append(self._moved(change.name, rows.weights, offset, self.model.design.encode(end.table), before))
        return np.array(sums)

    def _offset(self, rows: Rows) -> Floats | float:
        offset = self.model.plain.offset(rows.table)
        return 0.0 if offset is None else offset

    def _moved(
        self, name: str, weights: Floats, offset: Floats | float, after: Matrix, before: Matrix | None = None
    ) -> Floats:
        """The sum of the linear predictor's change with a column. With no `before`, `after` is a derivative."""
        features = self.model.features
        gradient = after.columns(features) @ weights
        if before is not None:
            gradient -= before.columns(features) @ weights
        sums = np.append(gradient @ self.estimate.theta + (offset * weights).sum(), gradient)[None]
        return sums if self._effects_cancel(name, after, before) else sums * np.nan

    def _effects_cancel(self, name: str, after: Matrix, before: Matrix | None) -> bool:
        """They do not if the column names the groups, nor where they or an empty cell hide part of its effect."""
        if name in columns_of(self.model.factors):
            return False
        relations = all_relations(self.model.design)
        return relations is None or not leaving(relations, after, before).any()


def _no_errors() -> OptionError:
    return OptionError(
        "The errors of a prediction would need those of the absorbed effects, which the fit does not have. Use "
        "`predict` for the values alone, or put the factor in the formula, as in C(group)."
    )
