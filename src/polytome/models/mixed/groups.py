"""Each group's likeliest effects, by name. These identify groups, so a model holds them only when asked to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.data.columns import DataTable, Numeric
from polytome.design.units import grouping
from polytome.errors import DataError, OptionError, suggestion
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import column_expression

Key = tuple[str, ...]
"""A group's label in each of its factor's columns."""


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """Those of one factor's G groups, for the internal columns and on the scale of the predictors."""

    columns: tuple[str, ...]
    keys: Sequence[Key]
    modes: Floats
    """(q, G)"""
    covariance: Floats
    """(q, q, G), with the parameters taken as known."""
    slopes: Floats | None = None
    """(q, size, G): how the modes move with theta, which the errors of predictions need."""

    @cached_property
    def _places(self) -> dict[Key, int]:
        return {key: place for place, key in enumerate(self.keys)}

    def place_of(self, labels: Mapping[str, str]) -> int:
        key = tuple(labels[name] for name in self.columns)
        if key not in self._places:
            advice = suggestion(":".join(key), map(":".join, self.keys))
            raise OptionError(f"The fit has no group {':'.join(self.columns)} = {':'.join(key)}. {advice}", "group")
        return self._places[key]

    def places_in(self, table: DataTable) -> Ints:
        """Each row's group."""
        groups = grouping(table, *self.columns)
        places = np.empty(len(groups.first), np.intp)
        for code, key in enumerate(group_keys(table, self.columns, groups.first)):
            if key not in self._places:
                raise DataError(
                    f"Row {table.row_number(int(groups.first[code])):,} has {':'.join(self.columns)} = "
                    f"{':'.join(key)}, a group that the model was not fitted on. Without `for_group`, predictions are "
                    "averages over the population, which suit a new group."
                )
            places[code] = self._places[key]
        return places[groups.codes]


def group_keys(table: DataTable, columns: Sequence[str], rows: Ints) -> list[Key]:
    return list(zip(*map(partial(_labels, table.take(rows)), columns), strict=True))


def _labels(table: DataTable, name: str) -> list[str]:
    column = Evaluator(table, {}).factor(column_expression(name), most=table.rows)
    return [column.labels[code] for code in column.codes.tolist()]


def sort_values(table: DataTable, columns: Sequence[str], rows: Ints) -> list[tuple[float | str, ...]]:
    """What puts the groups in order: numbers by their values, declared labels as declared, and text by the alphabet."""

    def of_column(name: str) -> list[float] | list[str]:
        column = table[name]
        if isinstance(column, Numeric):
            return list(column.values[rows].tolist())
        return _labels(table.take(rows), name) if column.kind == "text" else list(column.codes[rows].tolist())

    return list(zip(*map(of_column, columns), strict=True))
