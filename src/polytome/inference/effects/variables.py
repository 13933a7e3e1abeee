"""A model's source columns: what kind each is, and how it is set to a value that the user names."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import Categorical, Column, Numeric, Table, label_of
from polytome.data.names import fold
from polytome.data.numerals import number_in
from polytome.design.sample import column_numbers
from polytome.errors import OptionError, suggestion
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import Expression, column_expression, is_condition
from polytome.formula.levels import FoundLevels, find_label, find_levels, level_codes
from polytome.models.fitted import Fitted, once_per_fit
from polytome.models.rowwise.model import RowModel


def term_columns(model: RowModel) -> list[str]:
    """The columns on the right of the formula, in their order there."""
    return list(dict.fromkeys(name for variable in model.schema.variables.values() for name in variable.columns))


def predictor_columns(model: RowModel) -> list[str]:
    """Every column that a prediction needs."""
    spec = model.specification
    return list(dict.fromkeys([*term_columns(model), *filter(None, (spec.offset, spec.exposure))]))


def outcome_columns(model: RowModel) -> list[str]:
    """The further columns that a residual needs."""
    spec = model.specification
    own = [name for variable in model.outcome.variables for name in variable.columns]
    return [*own, *filter(None, (spec.trials, spec.weighting.precision_column))]


def factor_levels(model: RowModel) -> dict[str, tuple[str, ...]]:
    """The levels of each column that is a factor as it stands, or through C()."""
    variables = model.schema.variables
    found = {variables[name].column or variables[name].factor_column: v for name, v in model.schema.levels.items()}
    return {name: levels for name, levels in found.items() if name is not None}


@once_per_fit
def binary_columns(fitted: Fitted[RowModel]) -> tuple[str, ...]:
    """The numeric columns that are 0 or 1 in every row fitted."""
    if fitted.summaries.binary_columns is not None:
        return fitted.summaries.binary_columns

    def among(names: Sequence[str], tables: Chunks[Table]) -> tuple[str, ...]:
        def others(table: Table) -> Ints:
            columns = [table.columns.get(name) for name in names]
            return np.array(
                [not isinstance(c, Numeric) or ((c.values != 0) & (c.values != 1)).any() for c in columns], np.intp
            )

        return tuple(name for name, count in zip(names, tables.reduce(others), strict=True) if not count)

    tables = fitted.rows("telling indicators from quantities").tables
    # The first rows rule out nearly every column.
    names = among(term_columns(fitted.model), tables.view(lambda table: table.take(slice(200))))
    return among(names, tables) if names else ()


def found_levels(name: str, tables: Chunks[Table]) -> FoundLevels:
    """The values of a column with no gaps."""
    return tables.reduce(lambda table: find_levels(name, as_factor(table, name)))


def as_factor(table: Table, name: str) -> Categorical:
    return Evaluator(table, {}).factor(column_expression(name))


def spelt(wanted: object, names: Iterable[str]) -> str | None:
    """The one of `names` that is meant, in any letter case."""
    names = list(names)
    matches = [name for name in names if name == wanted] or [name for name in names if fold(name) == fold(str(wanted))]
    return matches[0] if len(matches) == 1 else None


def predictor_named(model: RowModel, wanted: object, option: str, names: Sequence[str]) -> str:
    """The column that an option means. `C(x)` means x."""
    variable = model.schema.variables.get(str(wanted))
    if (name := spelt((variable and variable.factor_column) or wanted, names)) is None:
        advice = suggestion(wanted, names) if names else "The model has none."
        raise OptionError(f"{option} names {wanted!r}, which is not a column among the predictors. {advice}")
    return name


@dataclass(frozen=True)
class Variable:
    """A source column after `recode`, or a condition in the formula."""

    name: str
    model: RowModel
    template: Column | None = None
    """A column of the same type and labels, if there is one to hand."""
    tables: Chunks[Table] | None = None
    """The rows that it was taken from."""

    @cached_property
    def uses(self) -> list[Expression]:
        variables = self.model.schema.variables.values()
        return [variable for variable in variables if self.name in variable.columns or variable.name == self.name]

    @cached_property
    def smooth(self) -> bool:
        """Whether some term is a smooth function of it, and so has a derivative."""
        return any(_is_smooth(use.tree, self.name) for use in self.uses if use.name not in self.model.schema.levels)

    @cached_property
    def levels(self) -> tuple[str, ...]:
        """Its categories, the reference first. A quantity has none."""
        if levels := factor_levels(self.model).get(self.name) or self.model.schema.levels.get(self.name):
            return levels
        template = self.template
        if self.tables is None or not isinstance(template, Categorical) or (template.numbers and self.smooth):
            return ()
        return found_levels(self.name, self.tables).in_order(self.name)

    @property
    def conditions(self) -> list[str]:
        """The factors that are computed from it, such as I(age > 30)."""
        return [use.name for use in self.uses if use.name in self.model.schema.levels]

    def value(self, value: object, option: str) -> str | float:
        """The level or number that the user means. Values are the model's own, which are those after `recode`."""
        template, label = self.template, label_of(value)
        numbers: dict[str, float] = {}
        if isinstance(template, Categorical):
            numbers = dict(zip(template.labels, template.numbers or (), strict=False))
        elif template is not None:
            numbers = {text: code for code, text in template.value_labels.items()}
        if self.levels:
            if set(self.levels) <= {"False", "True"}:
                numbers = {"False": 0.0, "True": 1.0}
            if label not in self.levels:
                # An old value that was merged into a level means that level.
                merged = self.model.specification.recode.get(self.name, {}).get(label)
                value = merged if merged is not None else numbers.get(label, value)
            return find_label(value, self.levels, f"In {option}, for {self.name!r}, the value", numbers)
        number = float(value) if isinstance(value, Real | np.bool_) else numbers.get(label, number_in(label))
        if number is None and template is None and isinstance(value, str) and self.uses and not self.smooth:
            return label
        if number is None or not np.isfinite(number):
            raise OptionError(f"{self.name!r} is a quantity, so {option} needs a finite number for it, not {value!r}.")
        return float(number)

    def column(self, values: Sequence[Any]) -> Column:
        """A column that holds these levels or numbers."""
        if not isinstance(values[0], str):
            return Numeric(np.array(values, float))
        template = self.template
        if set(values) <= {"False", "True"}:
            template = Categorical(np.zeros(0, np.intp), ("False", "True"), "boolean")
        if isinstance(template, Categorical) and set(values) <= set(template.labels):
            places = {label: code for code, label in enumerate(template.labels)}
            return replace(template, codes=np.array([places[value] for value in values]))
        numbers: Any = tuple(map(number_in, values))
        return Categorical(np.arange(len(values)), tuple(values), "declared", None if None in numbers else numbers)


def codes_of(table: Table, name: str, levels: Sequence[str]) -> Ints:
    return level_codes(name, as_factor(table, name), levels, table)


def shifted(table: Table, name: str, amount: float) -> Numeric:
    values: Floats = column_numbers(table, name)
    return Numeric(values + amount)


def _is_smooth(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.Name):
        return node.id == name
    if isinstance(node, ast.expr) and is_condition(node):
        return False
    children = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return any(_is_smooth(child, name) for child in children)
