"""What can be predicted from a model's predictors, and the range that each quantity stays in."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Protocol

import numpy as np
from scipy.special import expit, logit

from polytome.arrays import Floats
from polytome.errors import LimitError, OptionError
from polytome.families.base import Response
from polytome.families.counts import Count
from polytome.inference.intervals import critical_value, interval_columns
from polytome.models.rowwise.model import RowModel

_MOST_COUNTS = 1_000
_SHOWN_SCORES = 7


class Function(Protocol):
    def __call__(self, eta: Floats, jacobian: bool = False, tangent: Floats | None = None) -> Response: ...


@dataclass(frozen=True)
class Quantity:
    name: str
    labels: tuple[str, ...]
    """One per row of the function's value, or none where it has a single row."""
    function: Function
    low: float = 0.0
    high: float = 1.0
    native: bool = False
    """It is the family's own response."""

    @property
    def outcomes(self) -> list[str | None]:
        return list(self.labels) or [None]

    def intervals(self, estimate: Floats, error: Floats, df: float | None, level: float) -> dict[str, Floats]:
        """The interval columns, with limits that are found on the log or logit scale and so stay in range."""
        columns = wald_columns(estimate, error, df, level)
        if self.low == -np.inf:
            return columns
        margin = critical_value(level, df) * error * np.array([[-1.0], [1.0]])
        with np.errstate(all="ignore"):
            if self.high == np.inf:
                limits = estimate * np.exp(margin / estimate)
            else:
                width = self.high - self.low
                share = ((estimate - self.low) / width).clip(0, 1)
                limits = self.low + width * expit(logit(share) + margin / (width * share * (1 - share)))
        exact = (error == 0) | (((estimate <= self.low) | (estimate >= self.high)) & ~np.isnan(error))
        columns["conf_low"], columns["conf_high"] = np.where(exact, estimate, limits)
        return columns


def wald_columns(estimate: Floats, error: Floats, df: float | None, level: float) -> dict[str, Floats]:
    """The interval columns. A value with no error at all, as under separation, has no test."""
    columns = interval_columns(estimate, error, df, level)
    columns["statistic"][error == 0] = columns["p_value"][error == 0] = np.nan
    return columns


def quantity_of(model: RowModel, kind: str = "response", counts: int | Iterable[int] | None = None) -> Quantity:
    family, reading, labels = model.family, model.outcome.reading, model.outcomes
    if isinstance(family, Count) and (kind == "probability" or (kind == "response" and counts is not None)):
        wanted = _counts(counts)
        return Quantity("probability", tuple(map(str, wanted)), partial(family.probabilities, wanted))
    if counts is not None:
        raise OptionError("counts= chooses the k of P(Y = k), so it needs a count model and kind='probability'.")
    if reading in ("count", "number"):
        if kind in ("response", "expectation"):
            return Quantity("mean", (), family.response, 0.0 if reading == "count" else -np.inf, np.inf, native=True)
    elif kind in ("response", "probability"):
        return Quantity("probability", labels, family.response, native=True)
    elif kind == "cumulative" and reading == "ordinal":
        return Quantity("cumulative probability", labels[:-1], partial(_mapped, family.response, _below(len(labels))))
    elif kind == "expectation" and labels and not model.outcome.grouped:
        if not set(labels) <= model.outcome.numbers.keys():
            example = ", ".join(f"{label!r}: {score}" for score, label in enumerate(labels[:_SHOWN_SCORES], 1))
            raise OptionError(
                f"The values of {model.outcome.name!r} are not numbers, so they have no expectation. Fit the model "
                f"with a score for each, as in recode={{{model.outcome.name!r}: {{{example}"
                f"{', ...' * (len(labels) > _SHOWN_SCORES)}}}}}, and with no `order`."
            )
        scores = np.array([[model.outcome.numbers[label] for label in labels]], float)
        return Quantity("expectation", (), partial(_mapped, family.response, scores), scores.min(), scores.max())
    raise OptionError(f"kind={kind!r} does not apply to a {model.specification.model} model. Leave it out.")


def _below(levels: int) -> Floats:
    return np.tri(levels - 1, levels)


def _counts(counts: object) -> list[int]:
    values = range(10) if counts is None else counts if isinstance(counts, Iterable) else [counts]
    wanted: list[int] = []
    for value in values:
        if not isinstance(value, Real) or not 0 <= float(value) < 1e15 or float(value) % 1:
            raise OptionError(f"counts must be whole numbers, zero or more, such as range(5), not {value!r}.")
        wanted.append(int(float(value)))
        if len(wanted) > _MOST_COUNTS:
            raise LimitError(f"counts lists over {_MOST_COUNTS:,} values, which is the limit. Ask for fewer at a time.")
    if not wanted:
        raise OptionError("counts is empty. List the counts to predict, such as range(5).")
    return wanted


def _mapped(
    function: Function, weights: Floats, eta: Floats, jacobian: bool = False, tangent: Floats | None = None
) -> Response:
    """Linear combinations of a function's rows."""
    value, *derivatives = function(eta, jacobian, tangent)
    return Response(weights @ value, *(None if d is None else np.tensordot(weights, d, 1) for d in derivatives))
