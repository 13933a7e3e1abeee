"""The rows that a table describes: each one's group, weight and place in the survey design."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from polytome.arrays import Array, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import Categorical, DataTable
from polytome.design.sample import column_numbers, complete_rows, kept
from polytome.design.specification import Specification
from polytome.design.survey import Survey
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import Expression
from polytome.formula.levels import FoundLevels, find_levels, level_codes

T = TypeVar("T")

MOST_GROUPS = 60
"""Enough for the states of a federation, and more columns than any page holds."""
MOST_LEVELS = 300
"""Enough for the countries of the world."""


def variable_name(variable: Expression) -> str:
    """The factor C(x) is called x."""
    return variable.factor_column or variable.name


class Rows(NamedTuple):
    """Some rows of one chunk."""

    table: DataTable
    groups: Ints
    members: tuple[Ints, ...]
    """The positions of each group's rows."""
    weights: Floats | None
    units: Ints | None
    """Each row's code in the `Survey`."""

    def split(self, values: Array) -> list[Array]:
        return [values.take(members) for members in self.members]

    def group_weights(self) -> Sequence[Floats | None]:
        return [None] * len(self.members) if self.weights is None else self.split(self.weights)

    def numbers(self, variable: Expression) -> Floats:
        """NaN where the value is missing."""
        table, present = self._complete(variable)
        values = Evaluator(table, {}).numbers(variable).value
        return _with_gaps(values, present, self.table.rows, np.nan)

    def factor(self, variable: Expression) -> Categorical:
        """The code is -1 where the value is missing."""
        if variable.column or variable.factor_column:
            return Evaluator(self.table, {}).factor(variable, MOST_LEVELS)
        table, present = self._complete(variable)
        column = Evaluator(table, {}).factor(variable, MOST_LEVELS)
        codes = _with_gaps(column.codes, present, self.table.rows, -1)
        return Categorical(codes, column.labels, column.kind, column.numbers)

    def _complete(self, variable: Expression) -> tuple[DataTable, Ints | None]:
        """The rows on which an expression can be evaluated, and their positions unless they are all."""
        complete, _ = complete_rows(self.table, variable.columns)
        if complete is None or variable.column:
            return self.table, None
        return kept(self.table, complete), np.flatnonzero(complete)


def _with_gaps(values: Array, present: Ints | None, rows: int, gap: float) -> Array:
    if present is None:
        return values
    whole = np.full(rows, gap, values.dtype)
    whole[present] = values
    return whole


@dataclass(frozen=True)
class GroupedSample:
    specification: Specification
    chunks: Chunks[Rows]
    groups: tuple[str, ...]
    """Their labels. Without `by` there is one group, which has none."""
    survey: Survey | None

    @classmethod
    def of(
        cls, tables: Chunks[DataTable], by: Expression | None, spec: Specification, survey: Survey | None
    ) -> "GroupedSample":
        """`tables` hold the rows to describe, all of which have a group and a weight."""
        groups: tuple[str, ...] = ()
        if by is not None:
            found = tables.reduce(lambda table: Evaluator(table, {}).levels(by, MOST_GROUPS))
            groups = levels_in_order(by, found, spec, MOST_GROUPS)
        prepare = partial(_prepared, by, groups, spec.weights, survey)
        return cls(spec, tables.map(prepare) if tables.in_memory else tables.view(prepare), groups, survey)

    @property
    def size(self) -> int:
        """The number of groups."""
        return max(len(self.groups), 1)

    @property
    def has_design(self) -> bool:
        """Whether tests have to allow for how the rows were sampled."""
        return self.specification.has_units or self.specification.design_based

    def total(self, function: Callable[[Rows], T]) -> T:
        return self.chunks.reduce(function)


def levels_in_order(variable: Expression, found: FoundLevels, spec: Specification, most: int) -> tuple[str, ...]:
    """As `levels` lists them, or else in their own order."""
    name = variable_name(variable)
    # Each chunk may be within the limit, and all together beyond it.
    find_levels(name, Categorical(np.arange(len(found.present)), tuple(found.present)), most)
    return found.in_order(name, spec.levels.get(name, spec.levels.get(variable.name)))


def _prepared(
    by: Expression | None, labels: Sequence[str], weights: str | None, survey: Survey | None, table: DataTable
) -> Rows:
    groups: Ints = np.zeros(table.rows, np.int8)
    if by is not None:
        groups = level_codes(by.name, Evaluator(table, {}).factor(by), labels, table)
    return Rows(
        table,
        groups,
        tuple(np.flatnonzero(groups == group) for group in range(max(len(labels), 1))),
        None if weights is None else column_numbers(table, weights),
        None if survey is None else survey.codes(table),
    )
