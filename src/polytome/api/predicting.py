"""The methods of `Fit` that predict."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from polytome.api.base import Holder
from polytome.api.choosing import new_sets
from polytome.arrays import Floats, Ints
from polytome.errors import OptionError
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel
from polytome.readers.load import load_chunks, open_data

if TYPE_CHECKING:
    from polytome.inference.effects.population import NewData
    from polytome.inference.effects.predictions import Input

Counts = int | Iterable[int] | None


class Predicting(Holder):
    def predict(self, data: object = None, *, kind: str = "response", counts: Counts = None) -> Any:
        """Probabilities as a frame with a column per outcome, or a series of means or of the event's probability.

        There is one row per input row, with its index. A row that is incomplete is NaN, and so, with no `data`, is a
        row that the fit left out. `kind` and `counts` are as in `predictions`. A choice model gives a series: each
        row's probability within its set.
        """
        if self._is_choice(kind, counts):
            from polytome.inference.effects import choice_rows

            return choice_rows.probability_series(self._fitted, data)

        from polytome.inference.effects.predictions import predicted_values
        from polytome.inference.effects.quantities import quantity_of

        fitted = self._fitted
        quantity = quantity_of(fitted.model, kind, counts)
        values, index = _per_row(fitted, data, "predict", partial(predicted_values, fitted, quantity))
        return _shaped(values, index, quantity.labels, quantity.name)

    def classify(self, data: object = None) -> Any:
        """The likeliest outcome of each input row, as a series of labels."""
        if self._is_choice():
            from polytome.inference.effects import choice_rows

            return choice_rows.class_series(self._fitted, data)

        from polytome.inference.effects.predictions import class_labels, likeliest

        model = self._fitted.model
        if not (labels := class_labels(model)):
            raise OptionError(f"A {model.specification.model} model has no categories to choose from. Use `predict`.")
        chances = self.predict(data)
        return _labelled(likeliest(np.atleast_2d(chances.to_numpy().T)), chances.index, labels, model.outcome.name)

    def predictions(
        self,
        data: object = None,
        *,
        at: Mapping[str, Any] | str | None = None,
        by: str | Iterable[str] | None = None,
        level: float = 0.95,
        kind: str = "response",
        counts: Counts = None,
        pairwise: bool = False,
    ) -> Any:
        """Predictions with errors and intervals: for each row or, with `at` or `by`, averaged over rows.

        `at` sets columns to a value, to each of a list of values, or to "mean"; at="means" sets them all, and at={}
        gives the plain average. `kind` is "response", "probability" (of each of `counts`, in a count model),
        "cumulative" or "expectation". `pairwise` gives the differences between the groups or values instead.
        """
        if self._is_choice(kind, counts):
            from polytome.inference.effects import choice_rows
            from polytome.inference.effects import shares as choice_shares

            if at is None and by is None and not pairwise:
                return choice_rows.prediction_table(self._fitted, data, level)
            return choice_shares.average_table(self._fitted, new_sets(self._fitted, data), at, by, level, pairwise)

        from polytome.inference.effects.predictions import average_table, predicted_errors
        from polytome.inference.effects.quantities import quantity_of

        fitted = self._fitted
        quantity = quantity_of(fitted.model, kind, counts)
        if at is not None or by is not None or pairwise:
            return average_table(fitted, quantity, _new_data(data), at=at, by=by, level=level, pairwise=pairwise)
        (values, errors), index = _per_row(fitted, data, "predictions", partial(predicted_errors, fitted, quantity))
        labels = {
            "row": index.to_flat_index().repeat(len(values)),
            "outcome": pd.array(quantity.outcomes, "str").take(np.tile(np.arange(len(values)), len(index))),
        }
        numbers = quantity.intervals(values.T.ravel(), errors.T.ravel(), fitted.estimate.df, level)
        return pd.DataFrame({**labels, **numbers}, copy=False)

    def marginal_effects(
        self,
        variables: str | Iterable[str] | None = None,
        *,
        at: Mapping[str, Any] | str | None = None,
        by: str | Iterable[str] | None = None,
        change: str | float | Sequence[Any] | Mapping[str, Any] | None = None,
        data: object = None,
        level: float = 0.95,
        kind: str = "response",
        counts: Counts = None,
        pairwise: bool = False,
    ) -> Any:
        """The average change in the prediction with each source column, through every term that uses it.

        Factors and 0/1 columns give differences from their reference, and other columns derivatives. `change` is
        "derivative", "elasticity", "unit", "sd", a step, a pair (from, to), or a dict of those by column. The other
        options are as in `predictions`.
        """
        if self._is_choice(kind, counts):
            from polytome.inference.effects import choice_effects

            return choice_effects.effect_table(
                self._fitted,
                variables,
                new_sets(self._fitted, data),
                at=at,
                by=by,
                change=change,
                level=level,
                pairwise=pairwise,
            )

        from polytome.inference.effects.marginal import effect_table
        from polytome.inference.effects.quantities import quantity_of

        fitted = self._fitted
        quantity, rows = quantity_of(fitted.model, kind, counts), _new_data(data)
        return effect_table(
            fitted, quantity, variables, rows, at=at, by=by, change=change, level=level, pairwise=pairwise
        )

    def residuals(self, kind: str = "response", *, data: object = None, seed: int | None = 0) -> Any:
        """Residuals for each input row: "response", "pearson", "deviance", or "quantile", which `seed` randomises.

        With several categories, the first two are a frame with a column per outcome.
        """
        if self._is_choice():
            from polytome.inference.effects import choice_rows

            return choice_rows.residual_series(self._fitted, data, kind)

        from polytome.inference.diagnostics.residuals import residual_labels
        from polytome.inference.effects.predictions import row_residuals

        fitted, rng = self._fitted, _generator(seed)
        values, index = _per_row(fitted, data, "residuals", lambda rows: row_residuals(fitted, kind, rows, rng), True)
        return _shaped(values, index, residual_labels(fitted.model, kind), "residual")

    def simulate(self, *, seed: int | None = None) -> Any:
        """A new outcome for each row used, drawn from its fitted distribution. Other rows are missing."""
        if self._is_choice():
            from polytome.inference.effects import choice_rows

            return choice_rows.simulated_series(self._fitted, _generator(seed))

        from polytome.inference.effects.predictions import row_draws

        fitted, rng = self._fitted, _generator(seed)
        outcome = fitted.model.outcome
        values, index = _per_row(fitted, None, "simulate", lambda rows: row_draws(fitted, rows, rng))
        if len(outcome.variables) > 1:
            return _shaped(values, index, outcome.labels, outcome.name)
        if outcome.labels:
            return _labelled(np.nan_to_num(values[0], nan=-1).astype(np.intp), index, outcome.labels, outcome.name)
        return _shaped(values[-1:], index, (), outcome.name)

    def _is_choice(self, kind: str = "response", counts: Counts = None) -> bool:
        if isinstance(self._fitted.model, RowModel):
            return False
        if kind not in ("response", "probability") or counts is not None:
            raise OptionError("A choice model predicts probabilities only. Leave out `kind` and `counts`.")
        return True


def _generator(seed: int | None) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise OptionError(f"seed must be a whole number, zero or more, not {seed!r}.") from None


def _new_data(data: object) -> "NewData | None":
    from polytome.inference.effects.population import NewData

    if data is None:
        return None
    source = open_data(data)
    return NewData(source.names, partial(load_chunks, source))


def _per_row(
    fitted: Fitted[RowModel], data: object, purpose: str, function: Callable[["Input"], Floats], outcome: bool = False
) -> tuple[Floats, Any]:
    """A function's values on every input row, and the index of those rows."""
    from polytome.inference.effects.predictions import new_input, own_inputs
    from polytome.inference.effects.variables import outcome_columns, predictor_columns
    from polytome.readers.frames import open_source

    if data is None:
        inputs = list(own_inputs(fitted, purpose))
    else:
        names = predictor_columns(fitted.model) + (outcome_columns(fitted.model) if outcome else [])
        inputs = [new_input(fitted.model, open_source(data).load(list(dict.fromkeys(names))), outcome)]
    parts = [function(rows) for rows in inputs]
    values = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
    index = inputs[0].table.index
    return values, index if index is not None and len(index) == values.shape[-1] else pd.RangeIndex(values.shape[-1])


def _shaped(values: Floats, index: Any, labels: Sequence[str], name: str) -> Any:
    if labels:
        return pd.DataFrame(values.T, index, list(labels), copy=False)
    return pd.Series(values[0], index, name=name, copy=False)


def _labelled(codes: Ints, index: Any, labels: Sequence[str], name: str) -> Any:
    return pd.Series(pd.array(list(labels), "str").take(codes, allow_fill=True), index, name=name)
