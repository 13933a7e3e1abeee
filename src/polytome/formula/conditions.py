"""Comparisons of a column with a value: finding them in an expression, and their truth in each row."""

import ast
import operator
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from polytome.arrays import Array, Bools, Floats
from polytome.data.coding import Coding, date_in
from polytome.data.columns import Categorical, Column, Numeric, label_of
from polytome.data.numerals import number_in
from polytome.errors import DataError, FormulaError, listing, suggestion
from polytome.formula.expressions import Expression

Value = str | float

RELATIONS: dict[type[ast.cmpop], Callable[[Array | float, Array | float], Bools]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_MIRRORED: dict[type[ast.cmpop], type[ast.cmpop]] = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}


class ColumnComparison(NamedTuple):
    """A column on the left, and a value on the right."""

    column: str
    relation: type[ast.cmpop]
    value: Value

    @classmethod
    def of(cls, left: ast.expr, relation: type[ast.cmpop], right: ast.expr) -> "ColumnComparison | None":
        """None unless one side is a column and the other a value."""
        if isinstance(left, ast.Name) and (value := _value_in(right)) is not None:
            return cls(left.id, relation, value)
        if isinstance(right, ast.Name) and (value := _value_in(left)) is not None:
            return cls(right.id, _MIRRORED.get(relation, relation), value)
        return None

    @property
    def is_equality(self) -> bool:
        return self.relation in (ast.Eq, ast.NotEq)

    def is_by_code(self, column: Categorical) -> bool:
        """Whether a number is compared with the codes behind the labels."""
        return not isinstance(self.value, str) and (column.numbers is not None or column.kind == "boolean")

    def labels(self, column: Categorical) -> list[str]:
        """The label that the value names, if there is one."""
        coding = Coding.of(column)
        text = label_of(self.value)
        if column.verbatim:
            return [text] if text in column.labels else []
        # Quotes say that a label is meant. A bare number could be a label, a code or an identifier without its zeros.
        labels = coding.meanings(text) if isinstance(self.value, str) or coding.verbatim else coding.near(text)
        if len(labels) > 1:
            raise FormulaError(
                f"In a condition on {self.column!r}, {self.value!r} could mean any of its values {listing(labels)}. "
                "Write the one that you mean in quotes."
            )
        return labels

    def complaint(self, column: Column) -> str | None:
        """The end of a sentence that says why the value names nothing in the column, or None if all is well."""
        if isinstance(column, Numeric) or column.verbatim or self.labels(column):
            return None
        if not self.is_equality and (self.is_by_code(column) or date_in(label_of(self.value))):
            return None
        return unknown_value(self.column, label_of(self.value), column)

    def truth(self, column: Column) -> Floats:
        """1 in the rows where it holds, 0 where it does not, and NaN where the column is missing."""
        if isinstance(column, Numeric):
            return np.where(np.isnan(column.values), np.nan, self._holds_for_numbers(column))
        return np.append(self._holds_for_labels(column), np.nan)[column.codes]

    def _holds_for_numbers(self, column: Numeric) -> Bools:
        number = Coding.of(column).number(self.value) if isinstance(self.value, str) else self.value
        if number is None:
            known = f" or one of its labels ({listing(column.value_labels.values())})" if column.value_labels else ""
            raise DataError(
                f"{self.column!r} holds numbers, so it cannot be compared with {self.value!r}. Give a number{known}."
            )
        # As a Python number it takes the column's precision, so x == 0.1 finds the 0.1 of a single-precision file.
        return RELATIONS[self.relation](column.values, number)

    def _holds_for_labels(self, column: Categorical) -> Array:
        holds = RELATIONS[self.relation]
        named = self.labels(column)
        if self.is_by_code(column) and not isinstance(self.value, str):
            codes = np.array(column.numbers or (0.0, 1.0))
            if not self.is_equality:
                return np.where(np.isnan(codes), np.nan, holds(codes, self.value))
            if column.verbatim or not named:
                return holds(codes, self.value)
        ranks = np.arange(len(column.labels))
        if self.is_equality or (named and column.kind == "ordered"):
            return holds(ranks, column.labels.index(named[0]) if named else -1)
        if (days := _days_from(label_of(self.value), column.labels)) is not None:
            return holds(days, 0.0)
        if column.kind == "ordered":
            raise DataError(f"A condition {unknown_value(self.column, label_of(self.value), column)}")
        by_code = "compare it with a code, " if column.numbers else ""
        raise DataError(
            f"{self.column!r} holds labels ({listing(column.labels, 5)}) that have no known order, so none is above or "
            f"below {self.value!r}. List those that you want with `in`, {by_code}or give each a number with `recode`."
        )


def _value_in(node: ast.expr) -> Value | None:
    match node:
        case ast.Constant(value=str() as text):
            return text
        case ast.Constant(value=int() | float() as number) if abs(number) < np.finfo(float).max.item():
            return number
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float())):
            size = _value_in(node.operand)
            return -size if isinstance(size, int | float) else None
    return None


def _days_from(text: str, labels: tuple[str, ...]) -> Floats | None:
    """How long after the date in `text` each label is, or None unless all are dates. No zone means the label's own."""
    start = date_in(text)
    days = []
    for moment in map(date_in, labels):
        if start is None or moment is None or (start.tzinfo and not moment.tzinfo):
            return None
        days.append((moment - start.replace(tzinfo=start.tzinfo or moment.tzinfo)).total_seconds() / 86_400)
    return np.array(days)


def unknown_value(name: str, text: str, column: Column) -> str:
    """The end of a sentence that starts with whatever names the value."""
    if isinstance(column, Numeric) or not column.labels:
        advice = "Check its spelling."
    elif number_in(text) is None:
        advice = suggestion(text, column.labels)
    elif column.numbers is None:
        advice = (
            f"Its values are {listing(column.labels)}, with no codes behind them: name a label. A file's codes are "
            "lost when pandas merges or renames its columns."
        )
    else:
        advice = f"Its codes are {listing(map(label_of, column.numbers))}."
    return f"names {text!r}, but no row of {name!r} has it. {advice}"


def members(node: ast.expr) -> list[ast.expr]:
    """What stands to the right of `in`."""
    listed = node.elts if isinstance(node, ast.List | ast.Tuple) else [node]
    if not listed:
        raise FormulaError("The list after `in` is empty, so nothing can match it. Give one value or more.")
    return listed


def comparisons(expression: Expression) -> Iterator[ColumnComparison]:
    """Each comparison of a column with a value in the expression. `in` counts as an equality with each member."""
    if not expression.has_condition:
        return
    for node in ast.walk(expression.tree):
        if not isinstance(node, ast.Compare):
            continue
        for (left, right), relation in zip(pairwise([node.left, *node.comparators]), node.ops, strict=True):
            if isinstance(relation, ast.In | ast.NotIn):
                found = [ColumnComparison.of(left, ast.Eq, member) for member in members(right)]
            else:
                found = [ColumnComparison.of(left, type(relation), right)]
            yield from filter(None, found)


def refuse_conflicting_codes(names: tuple[str, str], left: Column, right: Column) -> None:
    """Two labelled columns are compared by their codes, which is wrong if a label has another code in each."""
    if isinstance(left, Numeric) or isinstance(right, Numeric) or left.verbatim:
        return
    codes = Coding.of(right).numbers
    for label, code in Coding.of(left).numbers.items():
        if abs(codes.get(label, code) - code) > 0:
            raise DataError(
                f"{names[0]!r} and {names[1]!r} cannot be compared, because {label!r} has the code {label_of(code)} in "
                f"one and {label_of(codes[label])} in the other. Give their labels the same numbers with `recode`."
            )
