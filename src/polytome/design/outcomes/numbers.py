"""Outcomes that are numbers: measurements, counts, proportions and successes out of trials."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from typing import ClassVar, Self

import numpy as np

from polytome.arrays import Array, Floats
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable, label_of
from polytome.design.outcomes.base import CaseName, Outcome, OutcomeKind, single_column, whole_counts
from polytome.design.sample import column_numbers, refuse_rows
from polytome.design.specification import Specification
from polytome.errors import DataError
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import Expression
from polytome.formula.transforms import State

_FIRST_ROWS = 1_000
"""These nearly always show that an outcome varies, which saves a pass over the rest."""
_FEWEST_TO_CUT = 10_000
"""With fewer rows, that pass takes less time than cutting every column short."""


class Measurement(Outcome):
    """Any number. The other kinds here narrow it."""

    kind: ClassVar[OutcomeKind] = "number"
    mean_range: ClassVar[tuple[float, float] | None] = (-np.inf, np.inf)

    def encode(self, table: DataTable, states: Mapping[str, State]) -> Array:
        return single_column(self.variables[0], Evaluator(table, states))

    def learn(self, tables: Chunks[DataTable], spec: Specification, states: Mapping[str, State]) -> Self:
        for extremes in self._extremes_by_stages(tables, states):
            if self._varies(extremes):
                return self
        raise DataError(
            f"The outcome {self.name!r} {self._sameness(extremes)} in every row used, so there is nothing to explain."
        )

    def _extremes_by_stages(self, tables: Chunks[DataTable], states: Mapping[str, State]) -> Iterator[Floats]:
        """Those of the first rows, and then of all."""
        for part in (tables.view(_first_rows), tables):
            yield reduce(np.maximum, part.results(lambda table: self._extremes(self.encode(table, states))))

    def _extremes(self, y: Array) -> Floats:
        """The largest value, and the negated smallest."""
        return np.array([y.max(initial=-np.inf), -y.min(initial=np.inf)])

    def _varies(self, extremes: Floats) -> bool:
        return bool(extremes[0] > -extremes[1])

    def _sameness(self, extremes: Floats) -> str:
        return f"is {extremes[0]:g}"


class WholeCount(Measurement):
    kind = "count"
    mean_range = (0.0, np.inf)

    def encode(self, table: DataTable, states: Mapping[str, State]) -> Array:
        return whole_counts(self.variables[0], Evaluator(table, states))

    def learn(self, tables: Chunks[DataTable], spec: Specification, states: Mapping[str, State]) -> Self:
        if any(largest > 1 for largest, _ in self._extremes_by_stages(tables, states)):
            return self
        return replace(super().learn(tables, spec, states), is_zero_one=True)

    def _varies(self, extremes: Floats) -> bool:
        """A constant count above zero still has a mean to estimate."""
        return bool(extremes[0] > 0)

    def tally(self, y: Array) -> dict[str, Array]:
        return {"n": np.ones(len(y)), "Events": y}

    def fatal_gaps(self, absent: Array, needed_counts: tuple[bool, bool, bool]) -> Array:
        """The sorts are 0, 1 and more. A gap at 1 stands for "above 0", and one at more for "above 1"."""
        none_positive = absent[..., 1] & absent[..., 2]
        only_ones = absent[..., 2] & ~none_positive
        return np.stack([absent[..., 0], none_positive, only_ones], axis=-1) & np.array(needed_counts)


class Proportion(Measurement):
    kind = "proportion"
    mean_range = (0.0, 1.0)

    def encode(self, table: DataTable, states: Mapping[str, State]) -> Array:
        values = super().encode(table, states)
        _require_proportions(table, self.variables[0], values)
        return values

    def sorts_in_words(self, least: int) -> list[str]:
        return [f"{self.name} < 1", f"{self.name} > 0"]

    def sorts(self, y: Array, least: int) -> Array:
        return np.array([1 - y, y])


class Successes(Measurement):
    """Out of `trials`. It is encoded as failures and successes."""

    kind = "successes"
    mean_range = None

    @property
    def grouped(self) -> bool:
        return True

    def encode(self, table: DataTable, states: Mapping[str, State]) -> Array:
        successes = whole_counts(self.variables[0], Evaluator(table, states))
        return np.array([self._checked_trials(successes, table) - successes, successes])

    def tally(self, y: Array) -> dict[str, Array]:
        return {"n": y.sum(axis=0), "Events": y[1]}

    def _checked_trials(self, successes: Floats, table: DataTable) -> Floats:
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

    def _extremes(self, y: Array) -> Floats:
        """The most failures, and the most successes."""
        return np.asarray(y.max(axis=1, initial=0))

    def _varies(self, extremes: Floats) -> bool:
        return bool(extremes.min() > 0)

    def _sameness(self, extremes: Floats) -> str:
        return f"has no successes, or no failures, out of {self.trials!r}"

    def sorts_in_words(self, least: int) -> list[str]:
        return ["any failure", f"{self.name} > 0"]

    def sorts(self, y: Array, least: int) -> Array:
        return y

    def case_name(self, category: str) -> CaseName:
        return category, "successes" if category == "success" else "failures"


def _first_rows(table: DataTable) -> DataTable:
    return table if table.rows < _FEWEST_TO_CUT else table.take(slice(_FIRST_ROWS))


def _require_proportions(table: DataTable, variable: Expression, values: Floats) -> None:
    low, high = values.min(initial=0.0), values.max(initial=0.0)
    if low >= 0 and high <= 1:
        return
    advice = "Use `binomial` for successes out of `trials`, or `linear` for a measurement."
    if low >= 0 and high <= 100:
        advice = f"If these are percentages, divide the outcome by 100, as in 'I(y / 100) ~ x'. {advice}"
    refuse_rows(table, variable.name, (values < 0) | (values > 1), f"A proportion is from 0 to 1. {advice}", values)
