"""Predictions, effects and residuals of a fit, on its own rows or on new data, as pandas objects."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from polytome.arrays import Floats, Ints
from polytome.chunks.threads import blas_for
from polytome.data.names import match_name
from polytome.data.text_columns import text_at
from polytome.errors import OptionError
from polytome.inference.diagnostics import choice_measures, classification
from polytome.inference.diagnostics.residuals import residual_labels
from polytome.inference.effects import choice_effects, choice_rows
from polytome.inference.effects import shares as choice_shares
from polytome.inference.effects.marginal import effect_table
from polytome.inference.effects.population import NewData
from polytome.inference.effects.predictions import (
    Input,
    average_table,
    class_labels,
    likeliest,
    new_input,
    own_inputs,
    predicted_errors,
    predicted_values,
    row_draws,
    row_residuals,
)
from polytome.inference.effects.quantities import quantity_of
from polytome.inference.effects.variables import outcome_columns, predictor_columns
from polytome.inference.hypotheses import choice_tests, iia
from polytome.models.choice.predict import choice_model
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel
from polytome.readers.load import load_chunks
from polytome.readers.new_data import open_new_data

Counts = int | Iterable[int] | None
Names = str | Iterable[str] | None


def predict(
    fitted: Fitted[Any], data: object = None, kind: str = "response", counts: Counts = None
) -> pd.DataFrame | pd.Series:
    if _is_choice(fitted, kind, counts):
        return choice_rows.probability_series(fitted, data)

    quantity = quantity_of(fitted.model, kind, counts)
    values, index = _per_row(fitted, data, "predict", partial(predicted_values, fitted, quantity))
    return _shaped(values, index, quantity.labels, quantity.name)


def classify(fitted: Fitted[Any], data: object = None) -> pd.Series:
    if _is_choice(fitted):
        return choice_rows.class_series(fitted, data)

    model = fitted.model
    if not (labels := class_labels(model)):
        raise OptionError(f"A {model.specification.model} model has no categories to choose from. Use `predict`.")
    chances = predict(fitted, data)
    return _labelled(likeliest(np.atleast_2d(chances.to_numpy().T)), chances.index, labels, model.outcome.name)


def predictions(
    fitted: Fitted[Any],
    data: object = None,
    *,
    at: Mapping[str, Any] | str | None = None,
    by: Names = None,
    level: float = 0.95,
    kind: str = "response",
    counts: Counts = None,
    pairwise: bool = False,
) -> pd.DataFrame:
    if _is_choice(fitted, kind, counts):
        if at is None and by is None and not pairwise:
            return choice_rows.prediction_table(fitted, data, level)
        return choice_shares.average_table(fitted, new_sets(fitted, data), at, by, level, pairwise)

    quantity = quantity_of(fitted.model, kind, counts)
    if at is not None or by is not None or pairwise:
        return average_table(fitted, quantity, _new_data(fitted, data), at=at, by=by, level=level, pairwise=pairwise)
    (values, errors), index = _per_row(fitted, data, "predictions", partial(predicted_errors, fitted, quantity))
    labels = {
        "row": index.to_flat_index().repeat(len(values)),
        "outcome": text_at(np.tile(np.arange(len(values)), len(index)), quantity.outcomes),
    }
    numbers = quantity.intervals(values.T.ravel(), errors.T.ravel(), fitted.variance.df, level)
    return pd.DataFrame({**labels, **numbers}, copy=False)


def marginal_effects(
    fitted: Fitted[Any],
    variables: Names = None,
    *,
    at: Mapping[str, Any] | str | None = None,
    by: Names = None,
    change: str | float | Sequence[Any] | Mapping[str, Any] | None = None,
    data: object = None,
    level: float = 0.95,
    kind: str = "response",
    counts: Counts = None,
    pairwise: bool = False,
) -> pd.DataFrame:
    if _is_choice(fitted, kind, counts):
        return choice_effects.effect_table(
            fitted,
            variables,
            new_sets(fitted, data),
            at=at,
            by=by,
            change=change,
            level=level,
            pairwise=pairwise,
        )

    quantity, rows = quantity_of(fitted.model, kind, counts), _new_data(fitted, data)
    return effect_table(fitted, quantity, variables, rows, at=at, by=by, change=change, level=level, pairwise=pairwise)


def residuals(fitted: Fitted[Any], kind: str, data: object, seed: int | None) -> pd.DataFrame | pd.Series:
    if _is_choice(fitted):
        return choice_rows.residual_series(fitted, data, kind)

    rng = np.random.default_rng(seed)
    values, index = _per_row(fitted, data, "residuals", lambda rows: row_residuals(fitted, kind, rows, rng), True)
    return _shaped(values, index, residual_labels(fitted.model, kind), "residual")


def simulate(fitted: Fitted[Any], seed: int | None) -> pd.DataFrame | pd.Series:
    if _is_choice(fitted):
        return choice_rows.simulated_series(fitted, np.random.default_rng(seed))

    rng = np.random.default_rng(seed)
    outcome = fitted.model.outcome
    values, index = _per_row(fitted, None, "simulate", lambda rows: row_draws(fitted, rows, rng))
    if len(outcome.variables) > 1:
        return _shaped(values, index, outcome.labels, outcome.name)
    if outcome.labels:
        return _labelled(np.nan_to_num(values[0], nan=-1).astype(np.intp), index, outcome.labels, outcome.name)
    return _shaped(values[-1:], index, (), outcome.name)


def shares(
    fitted: Fitted[Any],
    data: object,
    at: Mapping[str, Any] | None,
    scale: Mapping[str, Any] | None,
    add: Mapping[Any, Mapping[str, Any]] | None,
    remove: object,
    by: Names,
    level: float,
) -> pd.DataFrame:

    choice_model(fitted, "shares")
    return choice_shares.share_table(fitted, new_sets(fitted, data), at, by, level, scale, add, remove)


def elasticities(
    fitted: Fitted[Any],
    variables: Names,
    alternatives: object,
    at: Mapping[str, Any] | None,
    by: Names,
    data: object,
    level: float,
) -> pd.DataFrame:

    choice_model(fitted, "elasticities")
    return choice_effects.elasticity_table(fitted, variables, new_sets(fitted, data), at, by, level, alternatives)


def curves(
    fitted: Fitted[Any], data: object, at: Mapping[str, Any], by: str | None, level: float, alternative: object
) -> tuple[pd.DataFrame, str]:
    """Average predictions along the first column of `at`, and words that say for which alternative it moves."""
    if _is_choice(fitted):
        return choice_shares.curve_table(fitted, new_sets(fitted, data), dict(at), by, level, alternative)
    if alternative is not None:
        raise OptionError("alternative is for choice models. To show some outcomes only, give `outcomes`.")
    return predictions(fitted, data, at=at, by=by, level=level), ""


def confusion(fitted: Fitted[Any]) -> pd.DataFrame:
    return (choice_measures if _is_choice(fitted) else classification).confusion_table(fitted)


def iia_test(fitted: Fitted[Any], method: str | None, replications: int, seed: int) -> pd.DataFrame:
    tests = choice_tests if _is_choice(fitted) else iia
    with blas_for(fitted.rank):
        return tests.iia_table(fitted, method, replications, seed)


def _is_choice(fitted: Fitted[Any], kind: str = "response", counts: Counts = None) -> bool:
    if isinstance(fitted.model, RowModel):
        return False
    if kind not in ("response", "probability") or counts is not None:
        raise OptionError("A choice model predicts probabilities only. Leave out `kind` and `counts`.")
    return True


def new_sets(fitted: Fitted[Any], data: object) -> NewData | None:
    """Data other than the fit's own, in chunks that keep each choice set whole."""

    if data is None:
        return None
    source = open_new_data(data, fitted.model.specification.reading)
    names = fitted.model.identifiers
    together = names.unit if match_name(names.unit, source.names) else names.group
    return NewData(source.names, partial(load_chunks, source, together=together))


def _new_data(fitted: Fitted[Any], data: object) -> NewData | None:

    if data is None:
        return None
    source = open_new_data(data, fitted.model.specification.reading)
    return NewData(source.names, partial(load_chunks, source))


def _per_row(
    fitted: Fitted[RowModel], data: object, purpose: str, function: Callable[[Input], Floats], outcome: bool = False
) -> tuple[Floats, pd.Index]:
    """A function's values on every input row, and the index of those rows."""

    if data is None:
        inputs = list(own_inputs(fitted, purpose))
    else:
        names = predictor_columns(fitted.model) + (outcome_columns(fitted.model) if outcome else [])
        inputs = [
            new_input(
                fitted.model,
                open_new_data(data, fitted.model.specification.reading).load(list(dict.fromkeys(names))),
                outcome,
            )
        ]
    parts = [function(rows) for rows in inputs]
    values = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
    index = inputs[0].table.index
    return values, index if index is not None and len(index) == values.shape[-1] else pd.RangeIndex(values.shape[-1])


def _shaped(values: Floats, index: pd.Index, labels: Sequence[str], name: str) -> pd.DataFrame | pd.Series:
    if labels:
        return pd.DataFrame(values.T, index, list(labels), copy=False)
    return pd.Series(values[0], index, name=name, copy=False)


def _labelled(codes: Ints, index: pd.Index, labels: Sequence[str], name: str) -> pd.Series:
    return pd.Series(text_at(codes, labels), index, name=name)
