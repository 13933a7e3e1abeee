"""The left side: checked against the model, and encoded as a family expects it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from polytome.arrays import Array, Floats
from polytome.chunks.base import Chunks
from polytome.data.checks import label_in_row, no_answers
from polytome.data.columns import Table, label_of
from polytome.design.sample import column_numbers, refuse_rows
from polytome.design.specification import Specification
from polytome.errors import DataError, FormulaError, OptionError, listing
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import Expression
from polytome.formula.levels import FoundLevels, find_label, level_codes, too_many_levels
from polytome.formula.transforms import State

MOST_CATEGORIES = 1_000
_FIRST_ROWS = 1_000
"""These nearly always show that an outcome varies, which saves a pass over the rest."""

OutcomeKind = Literal["nominal", "ordinal", "binary", "successes", "count", "proportion", "number"]
CATEGORICAL = ("nominal", "ordinal", "binary")


@dataclass(frozen=True)
class Outcome:
    """The left side of a formula, and how its values are read."""

    kind: OutcomeKind
    variables: tuple[Expression, ...]
    """One expression or, for grouped counts, one per category."""
    labels: tuple[str, ...] = ()
    """The categories in the order of their codes. A binary outcome's event is last."""
    numbers: Mapping[str, float] = field(default_factory=dict)
    """The value behind each label, where there is one."""
    trials: str | float | None = None
    one_vs_rest: bool = False
    """Every value but the event counts as the first label."""

    @property
    def name(self) -> str:
        return " + ".join(variable.name for variable in self.variables)

    @property
    def grouped(self) -> bool:
        return len(self.variables) > 1 or self.kind == "successes"

    def encode(self, table: Table, states: Mapping[str, State]) -> Array:
        """Codes of categories (n,), numbers (n,) or, for grouped rows, counts by category (K, n)."""
        evaluator = Evaluator(table, states)
        if self.kind in CATEGORICAL and not self.grouped:
            column = evaluator.factor(self.variables[0], MOST_CATEGORIES)
            if self.one_vs_rest:
                return np.array([label == self.labels[1] for label in column.labels], np.int8).take(column.codes)
            return level_codes(self.name, column, self.labels, table)
        values = [self._amounts(variable, evaluator) for variable in self.variables]
        if self.kind == "successes":
            trials = self._checked_trials(values[0], table)
            return np.stack([trials - values[0], values[0]])
        return np.stack(values) if self.grouped else values[0]

    def _checked_trials(self, successes: Floats, table: Table) -> Floats:
        if isinstance(self.trials, str):
            trials, source = column_numbers(table, self.trials), f"{self.trials!r} is"
        else:
            trials, source = np.full(table.rows, self.trials, float), "`trials` is"
        if (too_many := successes > trials).any():
            advice = (
                f"Successes cannot exceed the trials, and there {source} {label_of(trials[too_many.argmax()])}. "
                "For counts with no upper limit use `poisson` or `negbin`."
            )
            refuse_rows(table, self.name, too_many, advice, successes)
        return trials

    def _amounts(self, variable: Expression, evaluator: Evaluator) -> Floats:
        values: Floats = evaluator.numbers(variable).value
        if values.ndim != 1:
            raise FormulaError(f"The outcome {variable.name} must be a single column.")
        if self.kind == "proportion":
            _require_proportions(evaluator.table, variable, values)
        elif self.kind != "number" and len(values) and (values.min() < 0 or (values != np.rint(values)).any()):
            advice = (
                "A count is a whole number, zero or more. For a proportion use `fractional`, or `binomial` with "
                "successes and `trials`; for a rate, the count with `exposure`; and for a measurement, `linear`."
            )
            refuse_rows(evaluator.table, variable.name, (values < 0) | (values != np.rint(values)), advice, values)
        return values


def _require_proportions(table: Table, variable: Expression, values: Floats) -> None:
    low, high = values.min(initial=0.0), values.max(initial=0.0)
    if low >= 0 and high <= 1:
        return
    advice = "Use `binomial` for successes out of `trials`, or `linear` for a measurement."
    if low >= 0 and high <= 100:
        advice = f"If these are percentages, divide the outcome by 100, as in 'I(y / 100) ~ x'. {advice}"
    refuse_rows(table, variable.name, (values < 0) | (values > 1), f"A proportion is from 0 to 1. {advice}", values)


def learn_outcome(outcome: Outcome, tables: Chunks[Table], spec: Specification, states: Mapping[str, State]) -> Outcome:
    """Find the categories, and check that the outcome varies."""
    name = outcome.name
    if len(outcome.variables) > 1:
        return _with_counted_categories(outcome, tables, states)
    if outcome.kind not in CATEGORICAL:
        _require_variation(outcome, tables, states)
        return outcome
    variable = outcome.variables[0]
    found = tables.reduce(lambda table: Evaluator(table, states).levels(variable, MOST_CATEGORIES))
    if len(found.present) > MOST_CATEGORIES:
        raise too_many_levels(name, MOST_CATEGORIES)
    if len(found.present) < 2:
        raise DataError(
            f"The outcome {name!r} is {listing(found.present)} in every row used, so there is nothing to explain. "
            "Check `subset` and `recode`, and which rows have missing values."
        )
    if spec.against == () and spec.event is not None:
        return replace(outcome, labels=(f"not {spec.event}", spec.event), one_vs_rest=True)
    listed = spec.levels.get(variable.factor_column or name)
    labels = found.in_order(name, listed)
    if outcome.kind == "ordinal":
        labels = _ranked(name, found, spec.order or listed)
        if not (spec.order or listed):
            _refuse_no_answers(variable, tables, spec)
    if outcome.kind == "binary":
        labels = event_last(name, found, spec.event)
    numbers = {label: found.numbers[label] for label in found.numbers if label in found.present}
    return replace(outcome, labels=labels, numbers={**found.value_labels, **numbers})


def _with_counted_categories(outcome: Outcome, tables: Chunks[Table], states: Mapping[str, State]) -> Outcome:
    if len(outcome.variables) > MOST_CATEGORIES:
        raise too_many_levels(outcome.name[:200], MOST_CATEGORIES)
    totals = tables.reduce(lambda table: outcome.encode(table, states).sum(axis=1))
    # A column of zeros is a category with no rows, and goes as it would from a single outcome column.
    variables = tuple(variable for variable, total in zip(outcome.variables, totals, strict=True) if total)
    if len(variables) < 2:
        raise DataError(f"At least two of the columns in {outcome.name!r} need counts above zero.")
    return replace(outcome, variables=variables, labels=tuple(variable.name for variable in variables))


def _require_variation(outcome: Outcome, tables: Chunks[Table], states: Mapping[str, State]) -> None:
    def extremes(table: Table) -> Floats:
        """The most failures and successes or, for numbers, the largest and the negated smallest."""
        y = outcome.encode(table, states)
        if outcome.grouped:
            return np.asarray(y.max(axis=1, initial=0))
        return np.array([y.max(initial=-np.inf), -y.min(initial=np.inf)])

    for part in (tables.view(lambda table: table.take(slice(_FIRST_ROWS))), tables):
        first, second = np.max(list(part.results(extremes)), axis=0)
        if outcome.grouped:
            varies = min(first, second) > 0
        elif outcome.kind == "count":
            # A constant count above zero still has a mean to estimate.
            varies = first > 0
        else:
            varies = first > -second
        if varies:
            return
    what = f"has no successes, or no failures, out of {outcome.trials!r}" if outcome.grouped else f"is {first:g}"
    raise DataError(f"The outcome {outcome.name!r} {what} in every row used, so there is nothing to explain.")


def _refuse_no_answers(variable: Expression, tables: Chunks[Table], spec: Specification) -> None:
    """Raise if the order of the codes would put "Don't know" or the like on the scale."""
    name = variable.column or variable.factor_column
    if name is None:
        return

    def complaints(table: Table) -> list[str]:
        found = no_answers(table, name, spec.recode.get(name))
        if found is None or not (rows := found.rows(table[name])).any():
            return []
        row = int(rows.argmax())
        return [
            f"The outcome {name!r} would rank {label_in_row(table[name], row)!r} (first in row "
            f"{table.row_number(row):,}) as a point of its scale. {found.remedy}. If it is one, give it its place by "
            "listing every value in `order`."
        ]

    for found in tables.results(complaints):
        if found:
            raise DataError(found[0])


def _ranked(name: str, found: FoundLevels, order: Sequence[str] | None) -> tuple[str, ...]:
    if order is not None:
        return found.in_order(name, order, "order")
    if found.kind in ("number", "ordered", "boolean") or (found.kind == "declared" and found.numbers):
        return found.in_order(name)
    raise OptionError(
        f"The values of {name!r} ({listing(found.in_order(name))}) have no known order. List them from lowest to "
        "highest in `order`, or use `multinomial` if they have none.",
        "order",
    )


def event_last(name: str, found: FoundLevels, event: object) -> tuple[str, ...]:
    """The two values of a binary outcome. The event has a default only where nobody could mean the other."""
    labels = found.in_order(name)
    if len(labels) > 2:
        raise DataError(
            f"A binary outcome has two values, but {name!r} has {len(labels):,}: {listing(labels)}. Use `multinomial`, "
            "`ordered` if they are ranked, `binomial` for successes out of trials, or `fractional` for proportions; "
            "or merge them with `recode`."
        )
    words = {label.strip().casefold(): label for label in labels}
    if event is not None:
        event = find_label(event, labels, f"For {name!r}, the event", found.codes)
    elif set(words) in ({"no", "yes"}, {"false", "true"}, {"unchecked", "checked"}):
        event = words.get("yes") or words.get("true") or words["checked"]
    elif found.numbers and all(label == f"{found.numbers[label]:.15g}" or found.kind == "number" for label in labels):
        event = max(labels, key=found.numbers.__getitem__)
    else:
        raise OptionError(
            f"Say which value of {name!r} is the event: event={labels[0]!r} or event={labels[1]!r}.", "event"
        )
    return tuple(sorted(labels, key=lambda label: label == event))
