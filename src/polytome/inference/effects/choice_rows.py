"""A choice model's results for each row of long data: probabilities, residuals and simulated choices."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from polytome.arrays import Floats, Ints
from polytome.chunks.base import InMemory
from polytome.data.columns import Table
from polytome.data.names import match_name
from polytome.data.text_columns import text_at
from polytome.design.sample import kept
from polytome.errors import OptionError, require_choice
from polytome.inference.diagnostics.choice_measures import likeliest
from polytome.inference.effects.population import prepared
from polytome.inference.effects.quantities import Quantity
from polytome.inference.effects.variables import predictor_columns
from polytome.models.choice.likelihoods.mixed import MixedLikelihood
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.predict import Block, Chooser, Offer, offer_of, offered_labels, whole_sets
from polytome.models.choice.sets import grouping
from polytome.models.fitted import Fitted
from polytome.readers.new_data import open_new_data

_NO_FUNCTION: Any = None
PROBABILITY = Quantity("probability", (), _NO_FUNCTION)


def placing_columns(model: ChoiceModel, available: Any) -> list[str]:
    """The identifiers that new data have to give, and the panel if they do."""
    names = model.identifiers
    return [
        names.group,
        names.alternative,
        *([names.panel] if names.panel and match_name(names.panel, available) else []),
    ]


def predicted_rows(
    fitted: Fitted[Any], raw: Table, function: Callable[[Offer], Floats], needed: list[str] | None = None
) -> tuple[Floats, tuple[str, ...]]:
    """A function's values (k, rows) on whole sets as they were read, NaN where a set has a gap; and the labels."""
    model = fitted.model
    table = prepared(model, raw)
    keep = whole_sets(model, table, predictor_columns(model) if needed is None else needed)
    table = kept(table, keep)
    labels = offered_labels(model, InMemory([table]))
    return _spread(function(offer_of(model, table, labels)), np.flatnonzero(keep), raw.rows), labels


def _spread(values: Floats, places: Ints, rows: int) -> Floats:
    full = np.full((len(values), rows), np.nan)
    full[:, places] = values
    return full


def _per_row(
    fitted: Fitted[Any], data: object, purpose: str, function: Callable[[Offer], Floats], outcome: bool = False
) -> tuple[Floats, Any, tuple[str, ...]]:
    """Values for every input row, the index of those rows, and the labels of the alternatives."""
    model = fitted.model
    if data is not None:
        source = open_new_data(data, fitted.model.specification.reading)
        needed = [*predictor_columns(model), *(model.outcome.variables[0].columns if outcome else ())]
        raw = source.load(list(dict.fromkeys([*placing_columns(model, source.names), *needed])))
        (values, labels), index = predicted_rows(fitted, raw, function, needed), raw.index
    else:
        if not (read_rows := fitted.rows(purpose).source).in_memory:
            raise OptionError(
                f"The data of this fit are not in memory, and {purpose} gives a result for each row. Pass some choice "
                "sets as data=."
            )
        raws = list(read_rows.results(lambda table: table))
        parts = []
        for raw, used in zip(raws, fitted.rows(purpose).tables.results(lambda table: table), strict=True):
            read, own = (np.asarray(table.take(slice(None)).positions) for table in (raw, used))
            parts.append(_spread(function(offer_of(model, used)), np.searchsorted(read, own), raw.rows))
        values, labels, index = np.concatenate(parts, axis=1), model.outcomes, raws[0].index
    return (
        values,
        index if index is not None and len(index) == values.shape[1] else pd.RangeIndex(values.shape[1]),
        labels,
    )


def _texts(codes: Floats, labels: tuple[str, ...]) -> Any:
    return text_at(np.nan_to_num(codes, nan=-1).astype(np.intp), labels)


def probability_series(fitted: Fitted[Any], data: object) -> Any:
    values, index, _ = _per_row(fitted, data, "predict", Chooser(fitted.model, fitted.estimate).by_row)
    return pd.Series(values[0], index, name="probability")


def class_series(fitted: Fitted[Any], data: object) -> Any:
    def codes(offer: Offer) -> Floats:
        best = likeliest(Chooser(fitted.model, fitted.estimate), offer)
        return np.where(best < 0, np.nan, offer.codes[best])[offer.sets.codes][None]

    values, index, labels = _per_row(fitted, data, "classify", codes)
    return pd.Series(_texts(values[0], labels), index, name=fitted.model.identifiers.alternative)


def prediction_table(fitted: Fitted[Any], data: object, level: float) -> Any:
    def found(offer: Offer) -> Floats:
        return np.vstack([Chooser(fitted.model, fitted.estimate).by_row(offer, fitted.variance), offer.codes])

    (values, errors, codes), index, labels = _per_row(fitted, data, "predictions", found)
    numbers = PROBABILITY.intervals(values, errors, fitted.variance.df, level)
    return pd.DataFrame({"row": index.to_flat_index(), "outcome": _texts(codes, labels), **numbers})


def residual_series(fitted: Fitted[Any], data: object, kind: str) -> Any:
    """Chosen less predicted, over the row's binomial deviation for Pearson's. A set's deviance is on its chosen row."""
    require_choice("kind", kind, ["response", "pearson", "deviance"])

    def found(offer: Offer) -> Floats:
        shares, chosen = Chooser(fitted.model, fitted.estimate).by_row(offer), fitted.model.chosen(offer.table)
        with np.errstate(divide="ignore", invalid="ignore"):
            if kind == "deviance":
                return np.sqrt(np.abs(2 * np.log(np.where(chosen, shares, 1.0))))
            gaps = chosen - shares
            return gaps if kind == "response" else np.where(gaps == 0, 0.0, gaps / np.sqrt(shares * (1 - shares)))

    values, index, _ = _per_row(fitted, data, "residuals", found, outcome=True)
    return pd.Series(values[0], index, name="residual")


def simulated_series(fitted: Fitted[Any], rng: np.random.Generator) -> Any:
    """One chosen row for each set. In a mixed logit each person draws tastes, and keeps them for all their sets."""
    model, theta = fitted.model, fitted.estimate.theta
    chooser, likelihood = Chooser(model, fitted.estimate), model.likelihood

    def found(offer: Offer) -> Floats:
        noise, people = rng.gumbel(size=offer.table.rows), grouping(offer.table, model.identifiers.unit)
        if isinstance(likelihood, MixedLikelihood):
            shape = (len(likelihood.mixing.features), len(people.first))
            tents = rng.triangular(-np.sqrt(6), 0, np.sqrt(6), shape)
            tastes = likelihood.tastes(
                theta, np.where(likelihood.mixing.triangular[:, None], tents, rng.normal(size=shape))
            )
            fixed = np.repeat(theta[: likelihood.fixed, None], shape[1], axis=1)
            coefficients = likelihood.basis @ np.vstack([fixed, tastes])

        def winners(block: Block) -> Ints:
            if isinstance(likelihood, MixedLikelihood):
                own = coefficients[:, people.codes[block.rows[0]]]
                utilities = np.einsum("pjn,pn->jn", block.menu.x, own) + block.menu.offset
            else:
                utilities = np.log(chooser.respond(block, False)[0])
            return block.rows[(utilities + noise[block.rows]).argmax(axis=0), np.arange(block.rows.shape[1])]

        picked = np.zeros((1, offer.table.rows))
        for rows in chooser.blocks(offer, winners, False):
            picked[0, rows] = 1
        return picked

    values, index, _ = _per_row(fitted, None, "simulate", found)
    return pd.Series(_texts(values[0], model.outcome.labels), index, name=model.outcome.name)
