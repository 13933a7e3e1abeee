"""Predictions for each row of a table, and their averages."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from polytome.arrays import Array, Bools, Floats, Ints
from polytome.chunks.threads import map_blocks
from polytome.data.columns import Table
from polytome.design.sample import column_numbers, complete_rows, kept
from polytome.errors import OptionError
from polytome.inference.diagnostics.residuals import draw_outcomes, residual_labels, residual_values
from polytome.inference.effects.averages import Block, Summer, block_rows
from polytome.inference.effects.population import NewData, prepared
from polytome.inference.effects.quantities import Quantity, quantity_of
from polytome.inference.effects.scenarios import At, Names, scenarios
from polytome.inference.effects.variables import outcome_columns, predictor_columns
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel
from polytome.models.rowwise.predict import Predictors, Responder


@dataclass(frozen=True)
class Input:
    """A table after `recode`, and the rows of it that get a result (None for all)."""

    table: Table
    keep: Bools | None
    fitted_rows: Table | None = None
    """The kept rows, if the model was fitted on them. `table` then needs no columns."""

    @property
    def own(self) -> bool:
        return self.fitted_rows is not None

    def per_row(self, function: Callable[[Table], Floats], height: int, block: int) -> Floats:
        """A function's values (height, n) on blocks of the kept rows, with NaN for the others."""
        table = kept(self.table, self.keep) if self.fitted_rows is None else self.fitted_rows
        values = np.empty((height, self.table.rows))
        places = None if table.rows == self.table.rows else np.flatnonzero(np.asarray(self.keep))
        if places is not None:
            values.fill(np.nan)

        def fill(rows: slice) -> None:
            values[:, rows if places is None else places[rows]] = function(table.take(rows))

        if table.rows:
            list(map_blocks(fill, table.rows, block))
        return values


def new_input(model: RowModel, raw: Table, with_outcome: bool = False) -> Input:
    table = prepared(model, raw)
    names = predictor_columns(model) + (outcome_columns(model) if with_outcome else [])
    return Input(table, complete_rows(table, names)[0])


def own_inputs(fitted: Fitted[RowModel], purpose: str) -> Iterator[Input]:
    """Every row that the fit read, of which those that it used are kept."""
    sample = fitted.rows(purpose)
    if not sample.source.in_memory:
        raise OptionError(
            f"The data of this fit are not in memory, and {purpose} gives a result for each row. Pass some rows as "
            "data=, or run `polytome predict` from file to file."
        )
    return map(_own_input, sample.source.results(lambda raw: raw), sample.tables.results(lambda used: used))


def _own_input(raw: Table, used: Table) -> Input:
    if used.positions is None or used.rows == raw.rows:
        return Input(raw, None, used)
    keep = np.zeros(raw.rows, bool)
    keep[used.positions if raw.positions is None else np.searchsorted(raw.positions, used.positions)] = True
    return Input(raw, keep, used)


def _predictors(responder: Responder, table: Table) -> Predictors:
    return responder.predictors(responder.model.design.encode(table), responder.model.offset(table))


def predicted_values(fitted: Fitted[RowModel], quantity: Quantity, rows: Input) -> Floats:
    """(K, n)"""
    responder = Responder(fitted, own_rows=rows.own)

    def values(table: Table) -> Floats:
        return responder.evaluate(_predictors(responder, table), quantity.function).value

    return rows.per_row(values, len(quantity.outcomes), 4 * fitted.model.likelihood.block_rows())


def predicted_errors(fitted: Fitted[RowModel], quantity: Quantity, rows: Input) -> Floats:
    """Values and their delta-method errors: (2, K, n)."""
    model, responder = fitted.model, Responder(fitted, own_rows=rows.own)
    variance = fitted.variance
    spreads = [model.likelihood.spread_covariance(part) for part in variance.parts]

    def values(table: Table) -> Floats:
        x = model.design.encode(table)
        at = responder.predictors(x, model.offset(table))
        value, jacobian, _ = responder.evaluate(at, lambda eta: quantity.function(eta, True))
        by_part = [(np.einsum("kan,abn->kbn", jacobian, spread(x)) * jacobian).sum(axis=1) for spread in spreads]
        return np.concatenate([value, np.where(np.isfinite(value), variance.uncertainty(by_part).errors, np.nan)])

    height = len(quantity.outcomes)
    block = max(
        min(
            block_rows(model, quantity),
            2_000_000 // (len(model.family.predictors) ** 2 * len(model.design.storage.dense)),
        ),
        1,
    )
    return rows.per_row(values, 2 * height, block).reshape(2, height, rows.table.rows)


def class_labels(model: RowModel) -> tuple[str, ...]:
    """The categories that a row can be assigned to. Counts and measurements have none."""
    return model.outcome.labels


def likeliest(chances: Floats) -> Ints:
    """Each row's likeliest category, the first of any that tie, or -1 where that is not known."""
    if len(chances) == 1:
        chances = np.concatenate([1 - chances, chances])
    known = np.nan_to_num(chances)
    # Categories that are undetermined may share out the rest in any way.
    doubtful = np.isnan(chances).any(axis=0) & (known.max(axis=0) <= 1 - known.sum(axis=0))
    return np.where(doubtful, -1, known.argmax(axis=0))


def _observed(responder: Responder, table: Table) -> tuple[Array, Floats, Floats, Floats]:
    """The outcome, the predictors, the response and the analytic weights."""
    model = responder.model
    at = _predictors(responder, table)
    column = model.specification.weighting.precision_column
    precision = column_numbers(table, column) if column else np.ones(table.rows)
    return model.outcome.encode(table, model.schema.states), at.eta, responder.response(at).value, precision


def row_residuals(fitted: Fitted[RowModel], kind: str, rows: Input, rng: np.random.Generator) -> Floats:
    """(K, n) or (1, n). One uniform is drawn for each input row, so that chunking changes nothing."""
    model, responder = fitted.model, Responder(fitted, own_rows=rows.own)
    table = rows.table
    uniform = rng.random(table.rows) if kind == "quantile" else np.zeros(table.rows)

    def values(block: Table) -> Floats:
        y, eta, mean, precision = _observed(responder, block)
        own = np.asarray(block.positions)
        places = own if table.positions is None else np.searchsorted(table.positions, own)
        found = residual_values(fitted, kind, y, eta, mean, precision, uniform[places])
        return np.where(np.isnan(mean).all(axis=0), np.nan, found)

    return rows.per_row(values, len(residual_labels(model, kind)) or 1, model.likelihood.block_rows())


def row_draws(fitted: Fitted[RowModel], rows: Input, rng: np.random.Generator) -> Floats:
    """Simulated outcomes as the family encodes them, (k, n) if grouped and else (1, n)."""
    responder, outcome = Responder(fitted, own_rows=rows.own), fitted.model.outcome

    def values(table: Table) -> Floats:
        return np.atleast_2d(draw_outcomes(fitted, *_observed(responder, table), rng))

    # One block, so that the draws do not depend on the threads.
    return rows.per_row(values, max(len(outcome.variables), 1 + outcome.grouped), rows.table.rows)


class Predicted(NamedTuple):
    """Results for each row of a table. A row that is incomplete has NaN, and the class -1."""

    values: Floats
    """(K, n), for `model.outcomes`, or (1, n)."""
    classes: Ints | None
    """Codes into `class_labels(model)`, where the model has any."""
    residuals: Floats | None
    """A row for each of `residual_labels(model, kind)`, or (1, n), where they are asked for and can be found."""


def predict_table(
    fitted: Fitted[RowModel], raw: Table, residuals: str | None = None, rng: np.random.Generator | None = None
) -> Predicted:
    """Predict one chunk as it was read. It holds `predictor_columns(model)` and, for residuals, `outcome_columns`."""
    model = fitted.model
    rows = new_input(model, raw)
    values = predicted_values(fitted, quantity_of(model), rows)
    found = None
    if residuals is not None and set(outcome_columns(model)) <= raw.columns.keys():
        observed = Input(rows.table, complete_rows(rows.table, outcome_columns(model), rows.keep)[0])
        found = row_residuals(fitted, residuals, observed, rng or np.random.default_rng(0))
    return Predicted(values, likeliest(values) if class_labels(model) else None, found)


def average_table(
    fitted: Fitted[RowModel],
    quantity: Quantity,
    data: NewData | None = None,
    *,
    at: At = None,
    by: Names = None,
    level: float = 0.95,
    pairwise: bool = False,
) -> Any:
    """Predictions averaged over rows, for each scenario in `at` and each group in `by`."""
    plan = scenarios(fitted, data, at, by, level)
    block = partial(Block, Summer(fitted, quantity, plan.population.at_means))
    means = plan.average(lambda rows: block(rows).total(), len(quantity.outcomes), block_rows(fitted.model, quantity))
    frame = plan.table(means, {"outcome": quantity.outcomes}, level, quantity.intervals, pairwise)
    title = "Predictions at the means" if plan.population.at_means else "Average predictions"
    frame.attrs |= {"title": title, "quantity": quantity.name}
    return frame
