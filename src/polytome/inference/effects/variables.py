"""A model's source columns: what kind each is, and how it is set to a value that the user names."""

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.data.coding import Coding
from polytome.data.columns import Categorical, Column, DataTable, Numeric, label_of
from polytome.data.convert import BOOLEAN_LABELS
from polytome.data.names import match_name
from polytome.data.numerals import number_in
from polytome.errors import OptionError, suggestion
from polytome.formula.expressions import Expression, is_condition
from polytome.formula.levels import FoundLevels, find_label, find_levels
from polytome.models.base import Model
from polytome.models.fitted import Fitted, once_per_fit
from polytome.models.prediction.changes import uses_of
from polytome.models.prediction.means import as_factor


def term_columns(model: Model) -> list[str]:
    """The columns on the right of the formula, in their order there."""
    return list(dict.fromkeys(name for variable in model.schema.variables.values() for name in variable.columns))


def predictor_columns(model: Model) -> list[str]:
    """Every column that a prediction needs."""
    spec = model.specification
    return list(dict.fromkeys([*term_columns(model), *filter(None, (spec.offset, spec.exposure))]))


def outcome_columns(model: Model) -> list[str]:
    """The further columns that a residual needs."""
    spec = model.specification
    own = [name for variable in model.outcome.variables for name in variable.columns]
    return [*own, *filter(None, (spec.trials, spec.weighting.precision_column))]


def prepared(model: Model, raw: DataTable, categories: Collection[str] = ()) -> DataTable:
    """New data as the fit saw its own."""
    return model.selection.prepared(raw, {*factor_levels(model), *categories})


def factor_levels(model: Model) -> dict[str, tuple[str, ...]]:
    """The levels of each column that is a factor as it stands, or through C()."""
    variables = model.schema.variables
    found = {variables[name].column or variables[name].factor_column: v for name, v in model.schema.levels.items()}
    return {name: levels for name, levels in found.items() if name is not None}


@once_per_fit
def binary_columns(fitted: Fitted[Model]) -> tuple[str, ...]:
    """The numeric columns that are 0 or 1 in every row fitted."""
    fitted = fitted.completions[0]
    if fitted.summaries.binary_columns is not None:
        return fitted.summaries.binary_columns

    def among(names: Sequence[str], tables: Chunks[DataTable]) -> tuple[str, ...]:
        def others(table: DataTable) -> Ints:
            columns = [table.columns.get(name) for name in names]
            return np.array(
                [not isinstance(c, Numeric) or ((c.values != 0) & (c.values != 1)).any() for c in columns], np.intp
            )

        return tuple(name for name, count in zip(names, tables.reduce(others), strict=True) if not count)

    tables = fitted.rows("telling indicators from quantities").tables
    # The first rows rule out nearly every column.
    names = among(term_columns(fitted.model), tables.view(lambda table: table.take(slice(200))))
    return among(names, tables) if names else ()


def found_levels(name: str, tables: Chunks[DataTable]) -> FoundLevels:
    """The values of a column with no gaps."""
    return tables.reduce(lambda table: find_levels(name, as_factor(table, name)))


def predictor_named(model: Model, wanted: object, option: str, names: Sequence[str]) -> str:
    """The column that an option means. `C(x)` means x."""
    variable = model.schema.variables.get(str(wanted))
    if (name := match_name((variable and variable.factor_column) or wanted, names)) is None:
        advice = suggestion(wanted, names) if names else "The model has none."
        raise OptionError(f"{option} names {wanted!r}, which is not a column among the predictors. {advice}", option)
    return name


@dataclass(frozen=True)
class Variable:
    """A source column after `recode`, or a condition in the formula."""

    name: str
    model: Model
    template: Column | None = None
    """A column of the same type and labels, if there is one to hand."""
    tables: Chunks[DataTable] | None = None
    """The rows that it was taken from."""

    @cached_property
    def uses(self) -> list[Expression]:
        return uses_of(self.model.schema, self.name)

    @cached_property
    def smooth(self) -> bool:
        """Whether some term is a smooth function of it, and so has a derivative."""
        return any(_is_smooth(use.tree, self.name) for use in self.uses if use.name not in self.model.schema.levels)

    @cached_property
    def levels(self) -> tuple[str, ...]:
        """Its categories, the reference first. A quantity has none."""
        if levels := factor_levels(self.model).get(self.name) or self.model.schema.levels.get(self.name):
            return levels
        coding = self.coding
        if coding is None or coding.kind == "quantity" or (coding.numbers and self.smooth):
            return ()
        if self.tables is not None and self.template is not None:
            return found_levels(self.name, self.tables).in_order(self.name)
        if coding.partial:
            return ()
        return tuple(sorted(coding.labels)) if coding.kind == "text" else coding.labels

    @cached_property
    def coding(self) -> Coding | None:
        """The fit's own. A model from a version-1 file has only the template's, and a plain quantity has none."""
        if coding := self.model.schema.codings.columns.get(self.name):
            return coding
        return None if self.template is None else Coding.of(self.template)

    @property
    def conditions(self) -> list[str]:
        """The factors that are computed from it, such as I(age > 30)."""
        return [use.name for use in self.uses if use.name in self.model.schema.levels]

    def value(self, value: object, option: str) -> str | float:
        """The level or number that the user means. Values are the model's own, which are those after `recode`."""
        if self.levels:
            return self._level(value, option)
        label = label_of(value)
        coding = self.coding or Coding((), "quantity")
        has_unknown_labels = coding.partial or (self.coding is None and self.model.schema.codings.verbatim)
        if has_unknown_labels and self.uses and not self.smooth and (coding.partial or coding.number(label) is None):
            return next(iter(coding.meanings(label)), label)
        number = float(value) if isinstance(value, Real) else coding.number(label)
        if number is None or not np.isfinite(number):
            raise OptionError(f"{self.name!r} is a quantity, so {option} needs a finite number for it, not {value!r}.")
        return number

    def _level(self, value: object, option: str) -> str:
        numbers = {} if self.coding is None else self.coding.numbers
        if self.coding is not None and self.coding.kind == "quantity":
            numbers = {**numbers, **{level: float(level) for level in self.levels if number_in(level) is not None}}
        if label_of(value) not in self.levels:
            value = self._merged_into(value) or value
        return find_label(value, self.levels, f"In {option}, for {self.name!r}, the value", numbers)

    def _merged_into(self, value: object) -> str | None:
        """The new value that `recode` gave to this old one."""
        before = self.model.schema.codings.before_recode.get(self.name, Coding(()))

        def identity(old: object) -> object:
            return before.number(old) if before.kind == "quantity" else before.meanings(old)

        for old, new in self.model.specification.recode.get(self.name, {}).items():
            is_same = identity(old) not in (None, []) and identity(old) == identity(value)
            if new is not None and (old == label_of(value) or is_same):
                return label_of(new)
        return None

    def column(self, values: Sequence[str | float]) -> Column:
        """A column that holds these levels or numbers, in the fit's coding."""
        if not isinstance(values[0], str):
            return self._with_value_labels(np.array(values, float))
        places = {label: place for place, label in enumerate(dict.fromkeys(map(str, values)))}
        labels = tuple(places)
        codes = np.array([places[str(value)] for value in values])
        numbers = tuple(number for label in labels if (number := number_in(label)) is not None)
        column = Categorical(codes, labels, "declared", numbers if len(numbers) == len(labels) else None)
        coding = self.coding
        if set(labels) <= set(BOOLEAN_LABELS) and (coding is None or coding.kind == "boolean"):
            coding = Coding(BOOLEAN_LABELS, "boolean")
        if coding is not None and coding.kind == "quantity" and column.numbers is not None:
            return replace(column, kind="number")
        coded = column if coding is None else coding.applied_to(column)
        codings = self.model.schema.codings
        return codings.applied_to(self.name, coded) if codings.verbatim else coded

    def _with_value_labels(self, values: Floats) -> Numeric:
        """So that a condition can name a number by its label."""
        numbers = {} if self.coding is None else self.coding.numbers
        return Numeric(values, {code: label for label, code in numbers.items()})


def _is_smooth(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.Name):
        return node.id == name
    if isinstance(node, ast.expr) and is_condition(node):
        return False
    children = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return any(_is_smooth(child, name) for child in children)
