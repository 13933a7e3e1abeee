"""What can be predicted from a family's linear predictors."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.design.outcomes.categories import Ordinal
from polytome.design.outcomes.numbers import WholeCount
from polytome.errors import LimitError, OptionError, listing, with_article
from polytome.families.records import Response, ResponseFunction
from polytome.models.prediction.base import Quantity
from polytome.models.rowwise.structure import RowStructure

_MOST_COUNTS = 1_000
_DEFAULT_COUNTS = range(10)
_SHOWN_SCORES = 7


class QuantityRule(NamedTuple):
    """A quantity, and how it follows from the linear predictors."""

    quantity: Quantity
    function: ResponseFunction | None = None
    """None for the family's own response."""


def quantity_of(model: RowStructure, kind: str, counts: int | Iterable[int] | None) -> QuantityRule:
    family, outcome, labels = model.family, model.outcome, model.outcomes
    if isinstance(outcome, WholeCount) and (kind == "probability" or (kind == "response" and counts is not None)):
        wanted = _counts(counts)
        return QuantityRule(Quantity("probability", tuple(map(str, wanted))), partial(family.probabilities, wanted))
    if counts is not None:
        raise OptionError(
            "counts= chooses the k of P(Y = k), so it needs a count model and kind='probability'.", "counts"
        )
    if part := family.part_responses.get(kind):
        return QuantityRule(Quantity(part.name, (), part.low, part.high), part.function)
    if outcome.mean_range is not None:
        if kind in ("response", "expectation"):
            return QuantityRule(Quantity("mean", (), *outcome.mean_range))
    elif kind in ("response", "probability"):
        return QuantityRule(Quantity("probability", labels))
    elif kind == "cumulative" and isinstance(outcome, Ordinal):
        at_or_below = np.tri(len(labels) - 1, len(labels))
        cumulative = Quantity("cumulative probability", labels[:-1])
        return QuantityRule(cumulative, partial(_mapped, family.response, at_or_below))
    elif kind == "expectation" and labels and not outcome.grouped:
        scores = _scores(model)
        expectation = Quantity("expectation", (), scores.min(), scores.max())
        return QuantityRule(expectation, partial(_mapped, family.response, scores[None]))
    advice = f"Give one of {listing(family.part_responses)}." if family.part_responses else "Leave it out."
    raise OptionError(
        f"kind={kind!r} does not apply to {with_article(model.specification.model)} model. {advice}", "kind"
    )


def _scores(model: RowStructure) -> Floats:
    labels, outcome = model.outcomes, model.outcome
    if set(labels) <= outcome.numbers.keys():
        return np.array([outcome.numbers[label] for label in labels], float)
    entries = [f"{label!r}: {score}" for score, label in enumerate(labels[:_SHOWN_SCORES], 1)]
    if len(labels) > _SHOWN_SCORES:
        entries.append("...")
    raise OptionError(
        f"The values of {outcome.name!r} are not numbers, so they have no expectation. Fit the model with a score for "
        f"each, as in recode={{{outcome.name!r}: {{{', '.join(entries)}}}}}, and with no `order`."
    )


def _counts(counts: int | Iterable[int] | None) -> list[int]:
    if counts is None:
        return list(_DEFAULT_COUNTS)
    wanted: list[int] = []
    for value in counts if isinstance(counts, Iterable) else [counts]:
        if not 0 <= value < 1e15 or value % 1:
            raise OptionError(f"counts must be whole numbers, zero or more, such as range(5), not {value!r}.", "counts")
        wanted.append(int(value))
        if len(wanted) > _MOST_COUNTS:
            raise LimitError(f"counts lists over {_MOST_COUNTS:,} values, which is the limit. Ask for fewer at a time.")
    if not wanted:
        raise OptionError("counts is empty. List the counts to predict, such as range(5).", "counts")
    return wanted


def _mapped(
    function: ResponseFunction, weights: Floats, eta: Floats, jacobian: bool = False, tangent: Floats | None = None
) -> Response:
    """Linear combinations of a function's rows."""
    value, *derivatives = function(eta, jacobian, tangent)
    return Response(weights @ value, *(None if d is None else np.tensordot(weights, d, 1) for d in derivatives))
