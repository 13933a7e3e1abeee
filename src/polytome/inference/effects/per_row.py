"""Results for each row of a table: predictions, likeliest classes, residuals and simulated outcomes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from polytome.arrays import Bools, Floats, Ints
from polytome.chunks.base import InMemory
from polytome.chunks.block_sizes import BLOCK_ROWS
from polytome.chunks.threads import map_blocks, map_threads
from polytome.data.columns import DataTable
from polytome.data.text_columns import text_at
from polytome.design.sample import kept
from polytome.engine.variance.base import DegreesOfFreedom
from polytome.engine.variance.rubin import MISSING_INFORMATION, pool_estimates
from polytome.errors import OptionError, warn
from polytome.families.residuals import ResidualKind
from polytome.inference.effects.variables import outcome_columns, predictor_columns, prepared
from polytome.inference.estimates.frame import MOST_WITH_COVARIANCE, EstimateFrame, Source
from polytome.inference.estimates.joint import Joint, Linearised
from polytome.inference.estimates.pooled import pooled_joint
from polytome.inference.estimates.scales import IntervalScale
from polytome.inference.intervals import NUMBER_COLUMNS
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.prediction.base import Predictions, Predictor, Purpose
from polytome.models.prediction.means import as_factor

Places = Ints | slice
"""Where some rows stand among all the input rows."""
OfPredictions = Callable[[Predictions, Places], Floats | Ints]


@dataclass(frozen=True)
class InputRows:
    """The rows that were given, of which some can be predicted. Every result has a row for each of them."""

    model: Model
    predictor: Predictor
    parts: Sequence[tuple[DataTable, Places]]
    """The rows that can be predicted."""
    index: pd.Index
    others: Sequence["InputRows"] = ()
    """The same rows under the fits to further imputed data sets, over which every result is pooled."""

    def predicted(self) -> pd.DataFrame | pd.Series:
        return self._shaped(self._mean(InputRows._values), self.predictor.columns, self.predictor.quantity.name)

    def _values(self) -> Floats:
        return self._from_predictions(lambda predictions, _: predictions.values, len(self.predictor.columns) or 1)

    def _mean(self, result: Callable[["InputRows"], Floats]) -> Floats:
        own = result(self)
        return sum(map(result, self.others), own) / (1 + len(self.others)) if self.others else own

    def classes(self) -> pd.Series:
        if not self.predictor.classes:
            raise OptionError(
                f"This {self.model.specification.model} model has no categories to choose from. Use `predict`."
            )
        means = self._mean(InputRows._values) if self.others else None

        def likeliest(predictions: Predictions, places: Places) -> Ints:
            return (predictions if means is None else replace(predictions, values=means[:, places])).likeliest()[None]

        codes = self._from_predictions(likeliest, 1)
        name = self.predictor.alternative_column or self.model.outcome.name
        return pd.Series(_texts(codes[0], self.predictor.classes), self.index, name=name)

    def residuals(self, kind: ResidualKind, seed: int | None) -> pd.DataFrame | pd.Series:
        values = self._mean(lambda rows: rows._residuals(kind, seed))
        return self._shaped(values, self.predictor.residual_columns(kind), "residual")

    def _residuals(self, kind: ResidualKind, seed: int | None) -> Floats:
        # One number for each input row, so that the blocks change nothing.
        count = len(self.index)
        uniform = np.random.default_rng(seed).random(count) if kind == "quantile" else np.zeros(count)
        columns = self.predictor.residual_columns(kind)

        def of_block(predictions: Predictions, places: Places) -> Floats:
            observed = self._observed(predictions.table)
            if observed is None or observed.all():
                return predictions.residuals(kind, uniform[places])
            values = np.full((len(columns) or 1, len(observed)), np.nan)
            if len(rows := np.flatnonzero(observed)):
                values[:, rows] = predictions.take(rows).residuals(kind, uniform[places][rows])
            return values

        return self._from_predictions(of_block, len(columns) or 1, "residuals")

    def simulated(self, seed: int | None) -> pd.DataFrame | pd.Series:
        outcome, rng = self.model.outcome, np.random.default_rng(seed)
        values = np.full((max(len(outcome.variables), 1 + outcome.grouped), len(self.index)), np.nan)
        # Not in blocks, so that the draws do not depend on the threads.
        for table, places in self.parts:
            # Under separation, linear predictors are infinite.
            with np.errstate(all="ignore"):
                predictions = self.predictor.predict(table)
                drawn = predictions.simulate(rng)
            # Theta would give a row with no prediction an arbitrary distribution, or an impossible one.
            values[:, places] = np.where(np.isnan(predictions.values).any(axis=0), np.nan, drawn)
        if len(outcome.variables) > 1:
            return self._shaped(values, outcome.labels, outcome.name)
        if outcome.labels:
            return pd.Series(_texts(values[0], outcome.labels), self.index, name=outcome.name)
        return self._shaped(values[-1:], (), outcome.name)

    def with_intervals(self, level: float) -> pd.DataFrame:
        """A row for each input row and each of its predictions."""
        predictor, count = self.predictor, len(self.predictor.columns) or 1
        if predictor.alternative_column is None:
            outcomes = text_at(np.tile(np.arange(count), len(self.index)), predictor.quantity.outcomes)
        else:
            codes = self._filled(predictor.alternatives_of, 1, predictor.block_rows("values"))
            outcomes = _texts(codes[0], predictor.quantity.labels)
        scale = IntervalScale(predictor.quantity.low, predictor.quantity.high, None)
        if self.others:
            values, pooled = pool_estimates(*zip(*(rows._with_errors() for rows in (self, *self.others)), strict=True))
            numbers = _interval_columns(scale, values, pooled.errors, pooled.df, level)
            numbers |= {"df": pooled.df, MISSING_INFORMATION: pooled.missing_information}
        else:
            numbers = _interval_columns(scale, *self._with_errors(), level)
        keys = {"row": self.index.to_flat_index().repeat(count), "outcome": outcomes}
        frame = EstimateFrame({**keys, **numbers}, copy=False)
        if len(frame) <= MOST_WITH_COVARIANCE and (joint := self._joint(numbers["estimate"])) is not None:
            labels = {name: list(column) for name, column in keys.items()}
            frame._source = Source(joint, False, labels, numbers["estimate"].copy(), numbers["std_error"].copy())
        frame.attrs = {
            "content": "predictions",
            "title": "Predictions for each row",
            "keys": ["row", "outcome"],
            "level": level,
            "null": None,
        }
        return frame

    def _joint(self, values: Floats) -> Joint | None:
        """The predictions as functions of theta. None where more than theta varies, as a group's effect does."""
        joints = []
        for rows in (self, *self.others):
            predictor, count = rows.predictor, len(self.predictor.columns) or 1
            gradients = np.zeros((len(self.index), count, len(predictor.estimate.theta)))
            for table, places in rows.parts:
                with np.errstate(all="ignore"):
                    jacobian = predictor.with_jacobian(table)[1]
                if jacobian.shape[1] != gradients.shape[2]:
                    return None
                gradients[places] = jacobian.transpose(2, 0, 1)
            own = rows._values().T.ravel() if self.others else values.copy()
            joints.append(Linearised(own, gradients.reshape(len(own), gradients.shape[2]), predictor.variance))
        return pooled_joint(joints)

    def _with_errors(self) -> tuple[Floats, Floats, DegreesOfFreedom]:
        """The predictions of each row in turn, their errors, and their degrees of freedom."""
        predictor, count = self.predictor, len(self.predictor.columns) or 1
        both = self._filled(
            lambda table: np.concatenate(predictor.with_errors(table)), 2 * count, predictor.block_rows("errors")
        )
        df: DegreesOfFreedom = predictor.variance.df
        if predictor.variance.df_differ:
            df = self._filled(predictor.degrees_of_freedom, count, predictor.block_rows("errors")).T.ravel()
        return both[:count].T.ravel(), both[count:].T.ravel(), df

    def _observed(self, table: DataTable) -> Bools | None:
        """Which of these predicted rows have an outcome to compare with, or None for all."""
        return None

    def _from_predictions(self, function: OfPredictions, height: int, purpose: Purpose = "values") -> Floats:
        """A function's values (height, n) on the predictions of each block, with NaN for the other rows."""
        values = self._blank(height)

        def fill(table: DataTable, places: Places) -> None:
            values[:, places] = function(self.predictor.predict(table), places)

        self._each_block(fill, self.predictor.block_rows(purpose))
        return values

    def _filled(self, function: Callable[[DataTable], Floats | Ints], height: int, block_rows: int) -> Floats:
        values = self._blank(height)

        def fill(table: DataTable, places: Places) -> None:
            values[:, places] = function(table)

        self._each_block(fill, block_rows)
        return values

    def _blank(self, height: int) -> Floats:
        values = np.empty((height, len(self.index)))
        if sum(table.rows for table, _ in self.parts) < len(self.index):
            values.fill(np.nan)
        return values

    def _each_block(self, visit: Callable[[DataTable, Places], None], block_rows: int) -> None:
        for table, places in self.parts:

            def of_rows(rows: slice, table: DataTable = table, places: Places = places) -> None:
                if isinstance(places, slice):
                    visit(table.take(rows), slice(places.start + rows.start, places.start + rows.stop))
                else:
                    visit(table.take(rows), places[rows])

            list(map_blocks(of_rows, table.rows, block_rows))

    def _shaped(self, values: Floats, labels: Sequence[str], name: str) -> pd.DataFrame | pd.Series:
        if labels:
            return pd.DataFrame(values.T, self.index, list(labels), copy=False)
        return pd.Series(values[0], self.index, name=name, copy=False)


class ScoredRows(InputRows):
    """A batch that is predicted once, whatever is asked of it. Its rows may lack their outcome."""

    @cached_property
    def _blocks(self) -> list[tuple[Predictions, Places]]:
        blocks: list[tuple[Predictions, Places]] = []
        self._each_block(
            lambda table, places: blocks.append((self.predictor.predict(table), places)),
            self.predictor.block_rows("values"),
        )
        return blocks

    def _from_predictions(self, function: OfPredictions, height: int, purpose: Purpose = "values") -> Floats:
        values = self._blank(height)
        for (_, places), found in zip(
            self._blocks, map_threads(lambda block: function(*block), self._blocks), strict=True
        ):
            values[:, places] = found
        return values

    def _observed(self, table: DataTable) -> Bools | None:
        complete = self.predictor.predictable(table, outcome_columns(self.model))
        outcome, name = self.model.outcome, self.model.outcome.variables[0].column
        if (
            self.predictor.alternative_column
            or not name
            or not outcome.labels
            or outcome.grouped
            or outcome.one_vs_rest
        ):
            return complete
        # A fit to a subset, or to a pair of outcomes, does not know every category.
        column = as_factor(table, name)
        known = np.array([*(label in outcome.labels for label in column.labels), True])[column.codes]
        if not known.all():
            warn(f"Some rows have a value of {name!r} that the model was not fitted on, so they have no residual.")
        return known if complete is None else known & complete


def _interval_columns(
    scale: IntervalScale, values: Floats, errors: Floats, df: DegreesOfFreedom, level: float
) -> dict[str, Floats]:
    """The scale's columns, in blocks on the threads. They cost as much as the errors themselves."""
    given = {"estimate": values, "std_error": errors}
    derived = {name: np.empty(len(values)) for name in NUMBER_COLUMNS if name not in given}

    def fill(rows: slice) -> None:
        own_df = df[rows] if isinstance(df, np.ndarray) else df
        block = scale.columns(values[rows], errors[rows], own_df, level)
        for name, column in derived.items():
            column[rows] = block[name]

    list(map_blocks(fill, len(values), BLOCK_ROWS))
    return {**given, **derived}


def predictors_of(
    fitted: Fitted[Model], kind: str = "response", counts: int | Iterable[int] | None = None
) -> list[Predictor]:
    """One for each of the fit's completions."""
    return [each.model.predictor(each, kind, counts) for each in fitted.completions]


def require_residuals(fitted: Fitted[Model], kind: ResidualKind) -> None:
    """Only an outcome less its prediction is linear in what imputed data sets pool."""
    if kind != "response":
        fitted.require_one_data_set(f"{kind} residuals")


def input_rows(
    fitted: Fitted[Model],
    data: object,
    purpose: str,
    kind: str = "response",
    counts: int | Iterable[int] | None = None,
    with_outcome: bool = False,
) -> InputRows:
    """The rows of `data`, or every row that the fit read. Of the latter, those that it used are predicted."""
    model, predictors = fitted.model, predictors_of(fitted, kind, counts)
    if data is None:
        first, *others = map(partial(_own_rows, purpose=purpose), fitted.completions, predictors)
        fitted.require_aligned_rows(purpose)
        return replace(first, others=others)
    source = model.selection.new_source(data)
    needed = predictor_columns(model) + (outcome_columns(model) if with_outcome else [])
    raw = source.load(list(dict.fromkeys([*predictors[0].identifiers(source.names), *needed])))
    return _new_rows(InputRows, model, predictors, raw, needed)


def scored_rows(model: Model, predictors: Sequence[Predictor], raw: DataTable) -> InputRows:
    """One batch of a file, as it was read."""
    return _new_rows(ScoredRows, model, predictors, raw, predictor_columns(model))


def _new_rows(
    kind: type[InputRows], model: Model, predictors: Sequence[Predictor], raw: DataTable, needed: Sequence[str]
) -> InputRows:
    table = prepared(model, raw)
    keep = predictors[0].predictable(table, needed)
    table = kept(table, keep)
    places = slice(0, raw.rows) if keep is None or table.rows == raw.rows else np.flatnonzero(keep)
    parts, index = [(table, places)] if table.rows else [], _index(raw, raw.rows)
    first, *others = (kind(model, each.for_new_data(InMemory([table])), parts, index) for each in predictors)
    return replace(first, others=others)


def _own_rows(fitted: Fitted[Model], predictor: Predictor, purpose: str) -> InputRows:
    sample = fitted.rows(purpose)
    if not sample.source.in_memory:
        advice = "Pass some rows as data=, or run `polytome predict` from file to file."
        if purpose == "simulate":
            advice = "Fit the model with more `memory`, or on a frame of some of the rows."
        raise OptionError(
            f"The data of this fit are not in memory, and {purpose} gives a result for each row. {advice}"
        )
    read = list(sample.source.results(lambda raw: raw))
    parts, start = [], 0
    for raw, used in zip(read, sample.tables.results(lambda used: used), strict=True):
        if used.rows:
            parts.append((used, _places(raw, used, start)))
        start += raw.rows
    return InputRows(fitted.model, replace(predictor, own_rows=True), parts, _index(read[0], start))


def _places(raw: DataTable, used: DataTable, start: int) -> Places:
    if used.positions is None or used.rows == raw.rows:
        return slice(start, start + raw.rows)
    return start + (used.positions if raw.positions is None else np.searchsorted(raw.positions, used.positions))


def _index(raw: DataTable, rows: int) -> pd.Index:
    if raw.index is not None and raw.positions is not None and raw.rows == rows:
        # One data set of a stack.
        return raw.index.take(raw.positions)
    return raw.index if raw.index is not None and len(raw.index) == rows else pd.RangeIndex(rows)


def _texts(codes: Floats, labels: Sequence[str]) -> pd.api.extensions.ExtensionArray:
    return text_at(np.nan_to_num(codes, nan=-1).astype(np.intp), labels)
