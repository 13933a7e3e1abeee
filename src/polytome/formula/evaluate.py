"""The values of an expression on a table, and their exact derivatives in one column."""

import ast
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.data.coding import Coding
from polytome.data.columns import Categorical, Column, DataTable, Numeric, label_of
from polytome.data.convert import BOOLEAN_LABELS
from polytome.data.distinct import distinct_values
from polytome.errors import DataError, FormulaError, listing
from polytome.formula.conditions import RELATIONS, ColumnComparison, members, refuse_conflicting_codes
from polytome.formula.expressions import (
    FACTOR_FUNCTIONS,
    LEARNT_FUNCTIONS,
    MISSING,
    Expression,
    function_name,
    is_condition,
)
from polytome.formula.levels import MOST_LEVELS, FoundLevels, find_levels, too_many_levels
from polytome.formula.transforms import State, apply_transform, check_extrapolation

Slope = Floats | float
_LARGEST = float(np.finfo(float).max)


class _Function(NamedTuple):
    value: Callable[[Floats], Floats]
    derivative: Callable[[Floats], Floats]


class _Operator(NamedTuple):
    value: Callable[[Floats, Floats], Floats]
    left_derivative: Callable[[Floats, Floats], Slope]
    right_derivative: Callable[[Floats, Floats], Slope]


def times(first: Slope, second: Slope) -> Floats:
    """A product in a derivative, where zero times infinity is zero: sqrt(x) * z does not move with x where z is 0."""
    with np.errstate(invalid="ignore"):
        product = np.multiply(first, second)
    if not np.isnan(np.min(product, initial=0.0)):
        return product
    return np.where((first == 0) | (second == 0), 0.0, product)


def _chain(outer: Slope, inner: Slope) -> Slope:
    """The chain rule. What does not move has no effect, but a flat function of an infinite slope is undetermined."""
    product = outer * inner
    return product if np.all(inner) else np.where(inner == 0, 0.0, product)


_FUNCTIONS = {
    "I": _Function(np.asarray, np.ones_like),
    "log": _Function(np.log, np.reciprocal),
    "log2": _Function(np.log2, lambda x: 1 / (x * np.log(2))),
    "log10": _Function(np.log10, lambda x: 1 / (x * np.log(10))),
    "log1p": _Function(np.log1p, lambda x: 1 / (1 + x)),
    "exp": _Function(np.exp, np.exp),
    "sqrt": _Function(np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "abs": _Function(np.abs, np.sign),
    "sin": _Function(np.sin, np.cos),
    "cos": _Function(np.cos, lambda x: -np.sin(x)),
}
_OPERATORS: dict[type[ast.operator], _Operator] = {
    ast.Add: _Operator(operator.add, lambda a, b: 1.0, lambda a, b: 1.0),
    ast.Sub: _Operator(operator.sub, lambda a, b: 1.0, lambda a, b: -1.0),
    ast.Mult: _Operator(operator.mul, lambda a, b: b, lambda a, b: a),
    ast.Div: _Operator(operator.truediv, lambda a, b: 1 / b, lambda a, b: -a / (b * b)),
    ast.Pow: _Operator(operator.pow, lambda a, b: times(b, a ** (b - 1)), lambda a, b: times(a**b, np.log(a))),
}


class Dual(NamedTuple):
    """Numbers (n,) or (k, n), and their derivative, which is None where it is zero."""

    value: Floats
    slope: Slope | None = None


def call_key(call: ast.Call) -> str:
    """Names a learnt transform, whatever its spacing."""
    return ast.unparse(call)


def is_factor(variable: Expression, table: DataTable) -> bool:
    if variable.column is not None:
        return isinstance(table.example(variable.column), Categorical)
    return bool(_factor_argument(variable.tree)) or variable.is_condition


def _factor_argument(node: ast.expr) -> ast.expr | None:
    if not (isinstance(node, ast.Call) and function_name(node) in FACTOR_FUNCTIONS):
        return None
    if len(node.args) != 1 or node.keywords:
        raise FormulaError(
            f"In {ast.unparse(node)}, C() takes one column. Choose its reference level with the option `reference`."
        )
    return node.args[0]


def _value_in_row(column: Column, row: int) -> str:
    if isinstance(column, Numeric):
        return label_of(column.values[row])
    code = column.codes[row]
    return repr(column.labels[code]) if code >= 0 else "nan"


@dataclass(frozen=True)
class Evaluator:
    """Evaluates expressions on one table, with the transforms that the fit learnt."""

    table: DataTable
    states: Mapping[str, State]
    along: str | None = None
    """The column in which derivatives are taken."""

    def factor(self, variable: Expression, most: int = MOST_LEVELS) -> Categorical:
        """The variable as categories, whatever its type."""
        node = _factor_argument(variable.tree) or variable.tree
        column = self.table[node.id] if isinstance(node, ast.Name) else Numeric(self.numbers(variable, node).value)
        if isinstance(column, Categorical):
            return column
        if is_condition(node):
            return Categorical(np.nan_to_num(column.values, nan=-1).astype(np.int8), BOOLEAN_LABELS, "boolean")
        if column.values.ndim != 1:
            raise FormulaError(f"{variable.name} has several columns, so it cannot be used as categories.")
        codes, values = distinct_values(column.values)
        if len(values) > most:
            raise too_many_levels(variable.factor_column or variable.name, most)
        # A float32 prints as it was typed only while it is still a float32.
        return Categorical(codes, tuple(map(label_of, values)), "number", tuple(values.tolist()))

    def levels(self, variable: Expression, most: int = MOST_LEVELS) -> FoundLevels:
        """The categories that the variable has in these rows, where it is never missing."""
        found = find_levels(variable.name, self.factor(variable, most))
        name = variable.column or variable.factor_column
        if name is None or found.kind != "number":
            return found
        value_labels = Coding.of(self.table.example(name)).numbers
        return replace(found, value_labels=value_labels) if value_labels else found

    def numbers(self, variable: Expression, node: ast.expr | None = None) -> Dual:
        """The variable's values. They are finite, or the row and the cause are named."""
        if variable.column is not None:
            return self._evaluate(variable.tree)
        with np.errstate(all="ignore"):
            result = self._evaluate(node or variable.tree)
        if not np.isfinite(result.value).all():
            row = int(np.argmin(np.isfinite(np.atleast_2d(result.value)).all(axis=0)))
            found = [f"{name} = {_value_in_row(self.table[name], row)}" for name in variable.columns]
            raise DataError(
                f"{variable.name} is not a finite number in row {self.table.row_number(row):,}, where "
                f"{', '.join(found)}. Leave such rows out with `subset`, or use another transform."
            )
        return result

    def condition(self, expression: Expression) -> Floats:
        """1 where it holds, 0 where it does not, and NaN where that is not known."""
        with np.errstate(all="ignore"):
            values = self._truth(expression.tree)
        return np.broadcast_to(values, self.table.rows)

    def _evaluate(self, node: ast.expr) -> Dual:
        match node:
            case ast.Name(id=name):
                return Dual(self._column_numbers(name), 1.0 if name == self.along else None)
            case ast.Constant(value=int() | float() as number) if abs(number) < _LARGEST:
                return Dual(np.array(number, float))
            case ast.UnaryOp(op=ast.UAdd()):
                return self._evaluate(node.operand)
            case ast.UnaryOp(op=ast.USub()):
                value, slope = self._evaluate(node.operand)
                return Dual(-value, None if slope is None else -slope)
            case ast.UnaryOp():
                return Dual(1 - self._truth(node.operand))
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.BoolOp():
                return Dual(self._logic(node))
            case ast.Compare():
                steps = zip(pairwise([node.left, *node.comparators]), node.ops, strict=True)
                parts = [self._compare(left, type(relation), right) for (left, right), relation in steps]
                return Dual(np.prod(np.broadcast_arrays(*parts), axis=0))
            case ast.Call():
                return self._call(node)
        raise FormulaError(
            f"{ast.unparse(node)} cannot be used as a number. A label can only be compared with a column itself."
        )

    def _column_numbers(self, name: str) -> Floats:
        column = self.table[name]
        if isinstance(column, Numeric):
            # Powers of integers would overflow.
            return column.values.astype(np.float64, copy=False)
        if column.kind == "boolean":
            return np.where(column.codes < 0, np.nan, column.codes)
        if column.numbers is None:
            raise DataError(
                f"{name!r} holds labels ({listing(column.labels, 5)}) where numbers are needed. Give each label a "
                "number with `recode`, or use a model or term for categories."
            )
        return np.array([*column.numbers, np.nan])[column.codes]

    def _arithmetic(self, node: ast.BinOp) -> Dual:
        operation = _OPERATORS[type(node.op)]
        left = self._evaluate(node.left)
        right = self._evaluate(node.right)
        combine = times if isinstance(node.op, ast.Mult) else _chain
        slope: Slope | None = None
        for derivative, operand in ((operation.left_derivative, left), (operation.right_derivative, right)):
            if operand.slope is not None:
                part = combine(derivative(left.value, right.value), operand.slope)
                slope = part if slope is None else slope + part
        return Dual(operation.value(left.value, right.value), slope)

    def _call(self, node: ast.Call) -> Dual:
        name = function_name(node)
        if name in FACTOR_FUNCTIONS:
            raise FormulaError(f"{ast.unparse(node)} makes categories, so it cannot stand inside another expression.")
        if name in LEARNT_FUNCTIONS:
            return self._transform(node)
        if name == MISSING:
            return Dual(self._missing(node))
        if len(node.args) != 1 or node.keywords:
            raise FormulaError(f"In {ast.unparse(node)}, {name}() takes exactly one argument.")
        value, slope = self._evaluate(node.args[0])
        function = _FUNCTIONS[name]
        return Dual(function.value(value), None if slope is None else _chain(function.derivative(value), slope))

    def _missing(self, node: ast.Call) -> Floats:
        """1 where any of the columns has no value, as in Stata."""
        names = [argument.id for argument in node.args if isinstance(argument, ast.Name)]
        if not names or len(names) < len(node.args) or node.keywords:
            raise FormulaError(f"In {ast.unparse(node)}, missing() takes the names of columns, without quotes.")
        found = np.zeros(self.table.rows)
        for name in names:
            if (gaps := self.table[name].missing()) is not None:
                found[gaps] = 1
        return found

    def _transform(self, node: ast.Call) -> Dual:
        name, key = function_name(node), call_key(node)
        if key not in self.states:
            raise FormulaError(f"{key} is learnt from the rows used, so it cannot choose them. Use the column.")
        state = self.states[key]
        value, slope = self._evaluate(node.args[0])
        if name == "bs":
            check_extrapolation(node, state, value)
        derivative = None if slope is None else apply_transform(name, state, value, derivative=True) * slope
        return Dual(apply_transform(name, state, value), derivative)

    def _truth(self, node: ast.expr) -> Floats:
        values = self._evaluate(node).value
        if not is_condition(node) and np.any((values != 0) & (values != 1) & ~np.isnan(values)):
            raise FormulaError(f"{ast.unparse(node)} is not true or false. Compare it with a value, as in x > 0.")
        return values

    def _logic(self, node: ast.BoolOp) -> Floats:
        """Three-valued: false and unknown is false, true or unknown is true."""
        for part in node.values:
            if isinstance(part, ast.Constant) and not isinstance(part.value, bool):
                raise FormulaError(
                    f"In {ast.unparse(node)}, {part.value!r} is compared with nothing. To match any of several values, "
                    "write a list, as in x in [1, 2]."
                )
        parts = np.array(np.broadcast_arrays(*map(self._truth, node.values)))
        decisive = float(isinstance(node.op, ast.Or))
        return np.where((parts == decisive).any(axis=0), decisive, parts.min(axis=0))

    def _compare(self, left: ast.expr, relation: type[ast.cmpop], right: ast.expr) -> Floats:
        if relation in (ast.In, ast.NotIn):
            equalities = [self._compare(left, ast.Eq, member) for member in members(right)]
            found: Floats = np.max(np.broadcast_arrays(*equalities), axis=0)
            return found if relation is ast.In else 1 - found
        if comparison := ColumnComparison.of(left, relation, right):
            return comparison.truth(self.table[comparison.column])
        if isinstance(left, ast.Name) and isinstance(right, ast.Name):
            refuse_conflicting_codes((left.id, right.id), self.table[left.id], self.table[right.id])
        first = self._evaluate(left).value
        second = self._evaluate(right).value
        if self._is_single_precision(left):
            second = second.astype(np.float32)
        return np.where(np.isnan(first) | np.isnan(second), np.nan, RELATIONS[relation](first, second))

    def _is_single_precision(self, node: ast.expr) -> bool:
        column = self.table[node.id] if isinstance(node, ast.Name) else None
        return isinstance(column, Numeric) and column.values.dtype == np.float32
