"""Which models suit an outcome, judged from its values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from polytome.arrays import Bools
from polytome.data.columns import Column, Numeric
from polytome.errors import DataError
from polytome.formula.preparation import categories_of
from polytome.report.guidance.variables import MOST_LISTED, Variable

_MOST_SCALE_POINTS = 11
"""As in a rating from 0 to 10."""
_OVERDISPERSED = 1.5
"""The ratio of the variance to the mean above which predictors seldom explain the excess."""
_MANY_ZEROS = 0.1
_LARGEST_MEAN_COUNT = 100
"""Whole numbers that are larger on average are more often amounts, such as incomes, than counts of events."""
_FIRST_ROWS, _FIRST_COLUMNS = 2_000, 40
"""Where choice sets are looked for."""
_FEWEST_SETS = 20
_YES = ("yes", "true", "checked")
_CHOSEN = ("yes", "true", "1")


@dataclass(frozen=True)
class Suggestion:
    """A model function's name, why it suits, and the options that it needs."""

    model: str
    reason: str
    options: Mapping[str, object] = field(default_factory=dict)


def suggestions(outcome: Variable, column: Column, frame: pd.DataFrame) -> list[Suggestion]:
    if outcome.distinct < 2:
        raise DataError(f"{outcome.name!r} has fewer than two different values, so there is nothing to explain.")
    if outcome.distinct == 2:
        values = list(outcome.counts)
        event = next((value for value in values if value.casefold() in _YES), values[-1])
        binary = Suggestion("binary", "It has two values, so the model gives the chance of one.", {"event": event})
        marks_choices = event.casefold() in _CHOSEN
        sets = _choice_sets(outcome, _first_rows_with(event, column, outcome.name), frame) if marks_choices else None
        if sets is None:
            return [binary]
        reason = f"It marks one {sets['alternative']} for each {sets['group']}, as a choice does."
        return [Suggestion("conditional_logit", reason, sets), binary]
    if isinstance(column, Numeric):
        variance = float(np.var(column.values[np.isfinite(column.values)]))
        return [*_for_rankings(outcome, column, frame), *_for_numbers(outcome, variance)]
    if outcome.distinct > MOST_LISTED:
        raise DataError(
            f"{outcome.name!r} has {outcome.distinct:,} different values, as names or identifiers do. Choose another "
            "outcome, or turn it into numbers."
        )
    if outcome.type == "ranked":
        return [
            Suggestion("ordered", f"Its {outcome.distinct} categories are ranked, so one slope can serve them all."),
            Suggestion("multinomial", "If a predictor may move people to both ends, or to the middle."),
        ]
    order = list(outcome.counts)
    return [
        Suggestion("multinomial", f"It has {outcome.distinct} categories with no stated order."),
        Suggestion("ordered", "If they run from low to high.", {"order": order}),
    ]


def _for_rankings(outcome: Variable, column: Numeric, frame: pd.DataFrame) -> Iterator[Suggestion]:
    are_ranks = outcome.whole and outcome.minimum == 1 and outcome.maximum == outcome.distinct <= MOST_LISTED
    if are_ranks and (sets := _choice_sets(outcome, column.values[:_FIRST_ROWS] == 1, frame)):
        yield Suggestion("ranked_logit", f"It ranks each {sets['alternative']} within each {sets['group']}.", sets)


def _first_rows_with(label: str, column: Column, name: str) -> Bools:
    head = categories_of(column.take(slice(_FIRST_ROWS)), name)
    return np.isin(head.codes, [code for code, each in enumerate(head.labels) if each == label])


def _choice_sets(outcome: Variable, chosen: Bools, frame: pd.DataFrame) -> dict[str, str] | None:
    """The column whose runs of rows each have one chosen row, and one that tells the rows of a run apart."""
    head = frame.iloc[:_FIRST_ROWS, :_FIRST_COLUMNS]
    names = list(map(str, head.columns))
    # A column of objects may hold lists, which cannot be hashed.
    codes = [pd.factorize(cells.astype(str) if cells.dtype == object else cells)[0] for _, cells in head.items()]
    for group, own in zip(names, codes, strict=True):
        sets = np.cumsum(np.diff(own, prepend=own[0]) != 0)
        # The last set may be cut short.
        has_one_each = (np.bincount(sets, chosen)[:-1] == 1).all()
        if sets[-1] < _FEWEST_SETS or sets[-1] != own.max() or not has_one_each:
            continue
        for alternative, labels in zip(names, codes, strict=True):
            is_unique = len(np.unique(sets * len(own) + labels)) == len(own)
            if is_unique and labels.max() < min(MOST_LISTED, sets[-1]) and alternative != outcome.name:
                return {"group": group, "alternative": alternative}
    return None


def _for_numbers(outcome: Variable, variance: float) -> Iterator[Suggestion]:
    span = f"from {outcome.minimum:,.6g} to {outcome.maximum:,.6g}"
    if not outcome.whole or outcome.minimum < 0:
        if outcome.minimum >= 0 and outcome.maximum <= 1:
            yield Suggestion("fractional", "It lies between 0 and 1, as a share does.")
        yield Suggestion("linear", f"It is a measurement, {span}.")
        if outcome.whole and outcome.distinct <= _MOST_SCALE_POINTS:
            yield Suggestion("ordered", "If its values are ranks, whose steps need not be equal.")
        return
    if outcome.distinct <= _MOST_SCALE_POINTS and outcome.minimum > 0:
        yield Suggestion("ordered", f"It has {outcome.distinct} whole values {span}, as a rating does.")
        yield Suggestion("multinomial", "If the numbers are only codes for categories.")
        yield Suggestion("linear", "If the steps between its values are equal.")
    elif outcome.minimum > 1 or outcome.mean > _LARGEST_MEAN_COUNT:
        yield Suggestion("linear", f"It has many values, {span}, as a measurement does.")
        yield Suggestion("negbin", "If it counts events.")
    else:
        yield from _for_counts(outcome, variance / outcome.mean)


def _for_counts(outcome: Variable, dispersion: float) -> Iterator[Suggestion]:
    if dispersion > _OVERDISPERSED:
        yield Suggestion("negbin", f"It looks like a count, with a variance {dispersion:,.1f} times its mean.")
        yield Suggestion("poisson", "If the predictors explain that extra spread.")
    else:
        yield Suggestion("poisson", "It looks like a count, with a variance near its mean or below.")
        yield Suggestion("negbin", "If the checks find more spread than a Poisson allows.")
    zeros = outcome.zeros / (outcome.rows - outcome.missing)
    if not zeros:
        yield Suggestion("zero_truncated", "If a zero could not have been recorded.", {"dist": "negbin"})
    elif zeros > np.exp(-outcome.mean) + _MANY_ZEROS:
        reason = f"{zeros:.0%} are zero. If having any is a decision of its own."
        yield Suggestion("hurdle", reason, {"dist": "negbin"})
    if outcome.distinct <= _MOST_SCALE_POINTS:
        top = int(outcome.maximum)
        yield Suggestion("binomial", f"If it counts successes out of {top} trials.", {"trials": top})
        yield Suggestion("ordered", "If its values are ranks and not counts.")
    else:
        yield Suggestion("linear", "If it is a measurement and not a count.")
