"""The values of an expression on a table, and their exact derivatives in one column."""

import ast
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.data.columns import Categorical, Numeric, Table, label_of
from polytome.data.convert import distinct_values
from polytome.errors import DataError, FormulaError, listing
from polytome.formula.expressions import FACTOR_FUNCTIONS, LEARNT_FUNCTIONS, Expression, function_name, is_condition
from polytome.formula.levels import MOST_LEVELS, too_many_levels
from polytome.formula.transforms import State, apply_transform

_FUNCTIONS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "I": (np.asarray, np.ones_like),
    "log": (np.log, np.reciprocal),
    "log2": (np.log2, lambda x: 1 / (x * np.log(2))),
    "log10": (np.log10, lambda x: 1 / (x * np.log(10))),
    "log1p": (np.log1p, lambda x: 1 / (1 + x)),
    "exp": (np.exp, np.exp),
    "sqrt": (np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "abs": (np.abs, np.sign),
    "sin": (np.sin, np.cos),
    "cos": (np.cos, lambda x: -np.sin(x)),
}
# Each operator, with its derivatives in the left and the right operand.
_OPERATORS: dict[type, tuple[Callable[[Any, Any], Any], ...]] = {
    ast.Add: (operator.add, lambda a, b: 1.0, lambda a, b: 1.0),
    ast.Sub: (operator.sub, lambda a, b: 1.0, lambda a, b: -1.0),
    ast.Mult: (operator.mul, lambda a, b: b, lambda a, b: a),
    ast.Div: (operator.truediv, lambda a, b: 1 / b, lambda a, b: -a / (b * b)),
    ast.Pow: (operator.pow, lambda a, b: b * a ** (b - 1), lambda a, b: a**b * np.log(a)),
}
_COMPARISONS = {
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt},
    **{ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
}


class Dual(NamedTuple):
    """Numbers (n,) or (k, n), and their derivative, which is None where it is zero."""

    value: Any
    slope: Any = None


def call_key(call: ast.Call) -> str:
    """Names a learnt transform, whatever its spacing."""
    return ast.unparse(call)


def is_factor(variable: Expression, table: Table) -> bool:
    if variable.column is not None:
        return isinstance(table[variable.column], Categorical)
    return bool(_factor_argument(variable.tree)) or variable.is_condition


def _factor_argument(node: ast.expr) -> ast.expr | None:
    if not (isinstance(node, ast.Call) and function_name(node) in FACTOR_FUNCTIONS):
        return None
    if len(node.args) != 1 or node.keywords:
        raise FormulaError("C() takes one column. Choose its reference level with the option `reference`.")
    return node.args[0]


@dataclass(frozen=True)
class Evaluator:
    table: Table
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
            return Categorical(np.nan_to_num(column.values, nan=-1).astype(np.int8), ("False", "True"), "boolean")
        if column.values.ndim != 1:
            raise FormulaError(f"{variable.name} has several columns, so it cannot be used as categories.")
        codes, values = distinct_values(column.values)
        if len(values) > most:
            raise too_many_levels(variable.factor_column or variable.name, most)
        # A float32 prints as it was typed only while it is still a float32.
        return Categorical(codes, tuple(map(label_of, values)), "number", tuple(values.tolist()))

    def numbers(self, variable: Expression, node: ast.expr | None = None) -> Dual:
        """The variable's values. They are finite, or the row and the cause are named."""
        with np.errstate(all="ignore"):
            result = self._evaluate(node or variable.tree)
        if variable.column is None and not np.isfinite(result.value).all():
            row = int(np.argmin(np.isfinite(np.atleast_2d(result.value)).all(axis=0)))
            columns = {name: self.table[name] for name in variable.columns}
            found = [f"{name} = {label_of(c.values[row])}" for name, c in columns.items() if isinstance(c, Numeric)]
            raise DataError(
                f"{variable.name} is not a finite number in row {self.table.row_number(row)}, where "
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
            case ast.Constant(value=int() | float() as number) if abs(number) < 1e308:
                return Dual(np.float64(number))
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
                lefts = [node.left, *node.comparators]
                parts = [self._compare(*step) for step in zip(lefts, node.ops, node.comparators, strict=False)]
                return Dual(np.prod(np.broadcast_arrays(*parts), axis=0))
            case ast.Call():
                return self._call(node)
        raise FormulaError(f"{ast.unparse(node)} cannot be used as a number.")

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
        function, *partials = _OPERATORS[type(node.op)]
        left, right = self._evaluate(node.left), self._evaluate(node.right)
        slopes = [
            partial(left.value, right.value) * operand.slope
            for partial, operand in zip(partials, (left, right), strict=True)
            if operand.slope is not None
        ]
        return Dual(function(left.value, right.value), sum(slopes) if slopes else None)

    def _call(self, node: ast.Call) -> Dual:
        name = function_name(node)
        if name in FACTOR_FUNCTIONS:
            raise FormulaError(f"{name}() makes categories, so it cannot stand inside another expression.")
        if name in LEARNT_FUNCTIONS:
            if call_key(node) not in self.states:
                raise FormulaError(f"{name}() is learnt from the rows used, so it cannot choose them. Use the column.")
            value, slope = self._evaluate(node.args[0])
            state = self.states[call_key(node)]
            derivative = None if slope is None else apply_transform(name, state, value, derivative=True) * slope
            return Dual(apply_transform(name, state, value), derivative)
        if len(node.args) != 1 or node.keywords:
            raise FormulaError(f"{name}() takes exactly one argument.")
        value, slope = self._evaluate(node.args[0])
        function, rate = _FUNCTIONS[name]
        return Dual(function(value), None if slope is None else rate(value) * slope)

    def _truth(self, node: ast.expr) -> Floats:
        values = self._evaluate(node).value
        if not is_condition(node) and np.any((values != 0) & (values != 1) & ~np.isnan(values)):
            raise FormulaError(f"{ast.unparse(node)} is not true or false. Compare it with a value, as in x > 0.")
        return values

    def _logic(self, node: ast.BoolOp) -> Floats:
        """Three-valued: false and unknown is false, true or unknown is true."""
        parts = np.array(np.broadcast_arrays(*map(self._truth, node.values)))
        decisive = float(isinstance(node.op, ast.Or))
        return np.where((parts == decisive).any(axis=0), decisive, parts.min(axis=0))

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Floats:
        if isinstance(op, ast.In | ast.NotIn):
            options = right.elts if isinstance(right, ast.List | ast.Tuple) else [right]
            found = np.max([self._compare(left, ast.Eq(), option) for option in options], axis=0, initial=0.0)
            return found if isinstance(op, ast.In) else 1 - found
        compare = _COMPARISONS[type(op)]
        if isinstance(left, ast.Constant) and isinstance(right, ast.Name):
            return self._compare_column(right, left, lambda a, b: compare(b, a), op)
        return self._compare_column(left, right, compare, op)

    def _compare_column(self, left: ast.expr, right: ast.expr, compare: Callable[..., Any], op: ast.cmpop) -> Floats:
        column = self.table[left.id] if isinstance(left, ast.Name) else None
        literal = right.value if isinstance(right, ast.Constant) else None
        if isinstance(column, Categorical) and literal is not None:
            by_label = isinstance(literal, str) or (column.numbers is None and column.kind != "boolean")
            if by_label and isinstance(op, ast.Eq | ast.NotEq):
                return np.array([*(compare(label, label_of(literal)) for label in column.labels), np.nan])[column.codes]
            if by_label and column.kind == "ordered" and label_of(literal) in column.labels:
                return np.where(column.codes < 0, np.nan, compare(column.codes, column.labels.index(label_of(literal))))
        a, b = self._evaluate(left).value, self._evaluate(right).value
        if isinstance(column, Numeric) and column.values.dtype == np.float32:
            # So that x == 0.1 finds the 0.1 of a single-precision file.
            b = b.astype(np.float32)
        return np.where(np.isnan(a) | np.isnan(b), np.nan, compare(a, b))
