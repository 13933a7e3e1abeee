"""Outcomes that are categories: unordered, ranked, or an event and its absence."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from polytome.arrays import Array, Floats
from polytome.chunks.base import Chunks
from polytome.data.advice import Advice
from polytome.data.checks import label_in_row, no_answers
from polytome.data.columns import DataTable, label_of
from polytome.design.outcomes.base import CaseName, Outcome, whole_counts
from polytome.design.specification import Specification
from polytome.errors import DataError, OptionError, listing
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import Expression
from polytome.formula.levels import FoundLevels, find_label, level_codes, too_many_levels
from polytome.formula.parse import RightSide
from polytome.formula.transforms import State

MOST_CATEGORIES = 1_000
_MOST_TALLIED = 7
"""A table has no room for a column of counts for each of more categories."""


class Categories(Outcome):
    """One column of them."""

    @property
    def category_columns(self) -> list[str]:
        return self.columns

    def encode(self, table: DataTable, states: Mapping[str, State]) -> Array:
        column = Evaluator(table, states).factor(self.variables[0], MOST_CATEGORIES)
        if self.one_vs_rest:
            return np.array([label == self.labels[1] for label in column.labels], np.int8).take(column.codes)
        return level_codes(self.name, column, self.labels, table)

    def learn(self, tables: Chunks[DataTable], spec: Specification, states: Mapping[str, State]) -> Self:
        name, variable = self.name, self.variables[0]
        found = tables.reduce(lambda table: Evaluator(table, states).levels(variable, MOST_CATEGORIES))
        if len(found.present) > MOST_CATEGORIES:
            raise too_many_levels(name, MOST_CATEGORIES)
        if len(found.present) < 2:
            raise DataError(
                f"The outcome {name!r} is {listing(found.present)} in every row used, so there is nothing to explain. "
                "Check `subset` and `recode`, and which rows have missing values."
            )
        if spec.against == () and spec.event is not None:
            return replace(self, labels=(f"not {spec.event}", spec.event), one_vs_rest=True)
        labels = self._in_order(found, spec.levels.get(variable.factor_column or name), tables, spec)
        numbers = {label: found.numbers[label] for label in found.numbers if label in found.present}
        return replace(self, labels=labels, numbers={**found.value_labels, **numbers})

    def _in_order(
        self, found: FoundLevels, listed: Sequence[str] | None, tables: Chunks[DataTable], spec: Specification
    ) -> tuple[str, ...]:
        """`listed` is the column's entry in `levels`, which this checks."""
        return found.in_order(self.name, listed)

    def sorts_in_words(self, least: int) -> list[str]:
        plain = [label if label_of(self.numbers.get(label)) == label else repr(label) for label in self.labels]
        return [f"{self.name} = {label}" for label in plain]

    def sorts(self, y: Array, least: int) -> Array:
        return y

    def tally(self, y: Array) -> dict[str, Array]:
        counts = y if self.grouped else y == np.arange(len(self.labels))[:, None]
        own = zip(self.labels, counts, strict=True) if len(self.labels) <= _MOST_TALLIED else ()
        return {"n": counts.sum(axis=0), **{f"n, {label}": count for label, count in own}}


class Unordered(Categories):
    """Unordered categories in one column, or a column of counts for each."""

    kind = "nominal"

    @property
    def grouped(self) -> bool:
        return len(self.variables) > 1

    @property
    def category_columns(self) -> list[str]:
        return [] if self.grouped else self.columns

    def encode(self, table: DataTable, states: Mapping[str, State]) -> Array:
        if not self.grouped:
            return super().encode(table, states)
        evaluator = Evaluator(table, states)
        return np.stack([whole_counts(variable, evaluator) for variable in self.variables])

    def learn(self, tables: Chunks[DataTable], spec: Specification, states: Mapping[str, State]) -> Self:
        if not self.grouped:
            return super().learn(tables, spec, states)
        if len(self.variables) > MOST_CATEGORIES:
            raise too_many_levels(self.name[:200], MOST_CATEGORIES)
        totals = tables.reduce(lambda table: self.encode(table, states).sum(axis=1))
        # A column of zeros is a category with no rows, and goes as it would from a single outcome column.
        variables = tuple(variable for variable, total in zip(self.variables, totals, strict=True) if total)
        if len(variables) < 2:
            raise DataError(f"At least two of the columns in {self.name!r} need counts above zero.")
        return replace(self, variables=variables, labels=tuple(variable.name for variable in variables))

    def check_columns(self, spec: Specification) -> None:
        """It may have several."""

    def check_offset(self, spec: Specification) -> None:
        if spec.offset:
            raise OptionError("A multinomial model has several linear predictors, so it takes no offset.", "offset")

    def sets_of_slopes(self, predictors: int) -> int:
        return predictors

    def base_category(self, spec: Specification) -> str:
        return find_label(spec.base or self.labels[0], self.labels, "The base outcome", self.numbers)

    def sorts_in_words(self, least: int) -> list[str]:
        return [f"any {label}" for label in self.labels] if self.grouped else super().sorts_in_words(least)


class Ordinal(Categories):
    kind = "ordinal"
    separator = " < "

    def ranked_columns(self, spec: Specification) -> list[str]:
        return [] if spec.order else self.columns

    def _in_order(
        self, found: FoundLevels, listed: Sequence[str] | None, tables: Chunks[DataTable], spec: Specification
    ) -> tuple[str, ...]:
        super()._in_order(found, listed, tables, spec)
        labels = _ranked(self.name, found, spec.order or listed)
        if not (spec.order or listed):
            _refuse_no_answers(self.variables[0], tables, spec)
        return labels

    def right_side(self, side: RightSide) -> RightSide:
        """The thresholds stand in for every constant, so factors always lose their reference level."""
        return RightSide(side.terms)

    @property
    def facts(self) -> dict[str, str]:
        return {"Direction": "a positive coefficient favours higher outcomes"}

    @property
    def ranking(self) -> tuple[str, ...]:
        return self.labels

    def needed_cases(self, categories: Sequence[str], counts: Floats) -> tuple[list[CaseName], Floats]:
        """Parallel slopes pool the cuts, so only a level that sits at one end is short of information."""
        sides = f"above {categories[0]!r}", f"below {categories[-1]!r}"
        return [(f"row {side}", f"rows {side}") for side in sides], counts.sum(axis=0) - counts[[0, -1]]

    def limiting_cases(self, categories: Sequence[str], counts: Floats) -> tuple[float, str]:
        return counts.sum() - counts.max(), "rows outside the commonest level"


class Binary(Categories):
    kind = "binary"

    def _in_order(
        self, found: FoundLevels, listed: Sequence[str] | None, tables: Chunks[DataTable], spec: Specification
    ) -> tuple[str, ...]:
        super()._in_order(found, listed, tables, spec)
        return event_last(self.name, found, spec.event)

    @property
    def event(self) -> str:
        return self.labels[1]

    @property
    def facts(self) -> dict[str, str]:
        return {"Event": f"{self.event} (against {self.labels[0]})"}

    def tally(self, y: Array) -> dict[str, Array]:
        return {"n": np.ones(len(y)), "Events": y}


def _refuse_no_answers(variable: Expression, tables: Chunks[DataTable], spec: Specification) -> None:
    """Raise if the order of the codes would put "Don't know" or the like on the scale."""
    name = variable.column or variable.factor_column
    if name is None:
        return

    def complaints(table: DataTable) -> list[str]:
        found = no_answers(table, name, spec.recode.get(name))
        if found is None or not (rows := found.rows(table[name])).any():
            return []
        row = int(rows.argmax())
        finding = (
            f"The outcome {name!r} would rank {label_in_row(table[name], row)!r} (first in row "
            f"{table.row_number(row):,}) as a point of its scale."
        )
        in_words = f"{found.remedy}. If it is one, give it its place by listing every value in `order`."
        return [Advice.of(finding, in_words, name, found.remedies)]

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
