"""A column or an expression as a person would write it: "Age²" for I(age**2)."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass

from polytome.data.code_lists import plain_label
from polytome.errors import PolytomeError
from polytome.formula.expressions import FACTOR_FUNCTIONS, Expression, function_name, parse_expression
from polytome.report.tables.grid import SUPERSCRIPTS

_UNITS = (
    r"(?:year|yr|month|week|day|hour|minute|second|dollar|euro|pound|lb|gram|kilogram|metre|meter|mile|thousand)s?"
    r"|kg|g|cm|mm|m|km|inches|in\.|mmHg|%|\$|\w+/[\w²^]+"
)
_UNIT_AT_END = re.compile(rf"(?:,? in |, )({_UNITS})$| \((?:in )?({_UNITS})\)$", re.IGNORECASE)
_TRANSFORMS = {"center": "centred", "scale": "standardised", "poly": "polynomial", "bs": "spline", "ns": "spline"}
_DEGREES = ("Linear", "Quadratic", "Cubic", "Quartic")
_NAMED_STEPS = {"+sd": "per SD", "q1 to q3": "Q1 to Q3", "min to max": "minimum to maximum", "elasticity": "elasticity"}
_SIGNS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "−", ast.Mult: "×", ast.Div: "/", ast.And: "and", ast.Or: "or"},
    **{ast.Eq: "=", ast.NotEq: "≠", ast.Lt: "<", ast.LtE: "≤", ast.Gt: ">", ast.GtE: "≥"},
    **{ast.In: "in", ast.NotIn: "not in"},
}


def readable(term: str | Expression, labels: Mapping[str, str]) -> str:
    """A column or an expression in the words of `labels`, which are by column, without their lists of codes.

    Text that is no expression comes back as it is.
    """
    name = term if isinstance(term, str) else term.name
    expression = expression_named(term) if isinstance(term, str) else term
    if name in labels or expression is None:
        return plain_label(name, labels.get(name))
    return _Writer(labels).text(expression.tree)


def expression_named(name: str) -> Expression | None:
    """The call that a term's name spells, if it spells one."""
    if not name.endswith(")"):
        return None
    try:
        expression = parse_expression(name)
    except PolytomeError:
        return None
    return expression if isinstance(expression.tree, ast.Call) else None


def split_unit(label: str) -> tuple[str, str]:
    """("Age", "years") from "Age in years" or "Age (years)". The unit is empty if the label names none."""
    found = _UNIT_AT_END.search(label)
    if found is None or not found.start():
        return label, ""
    return label[: found.start()], found[1] or found[2]


def with_step(label: str, step: str) -> str:
    """A variable with the change that an estimate is for: "Age, per 10 years" for "Age (years)" and "+10"."""
    name, unit = split_unit(label)
    if step in _NAMED_STEPS:
        return f"{name}, {_NAMED_STEPS[step]}"
    if step == "+1" and unit.isalpha():
        return f"{name}, per {unit.removesuffix('s')}"
    if unit in ("$", "%") and step.startswith("+") and step[-1].isdigit():
        return f"{name}, per ${step[1:]}" if unit == "$" else f"{name}, per {step[1:]}%"
    amount = f"per {step[1:]}" if step.startswith("+") else step
    # A step that ends in a word has named its own unit.
    return f"{name}, {amount} {unit if amount[-1].isdigit() else ''}".rstrip()


def basis_name(expression: Expression | None, number: str) -> str | None:
    """What to call one column of a polynomial or a spline. None for any other expression."""
    tree = expression.tree if expression else None
    kind = _TRANSFORMS.get(function_name(tree)) if isinstance(tree, ast.Call) else None
    if kind == "spline":
        return f"Term {number}"
    if kind != "polynomial" or not number.isdecimal():
        return None
    return _DEGREES[int(number) - 1] if 0 < int(number) <= len(_DEGREES) else f"Degree {number}"


@dataclass(frozen=True)
class _Writer:
    labels: Mapping[str, str]

    def text(self, node: ast.expr) -> str:
        match node:
            case ast.Name(id=column):
                return plain_label(column, self.labels.get(column))
            case ast.Constant(value=value):
                return str(value)
            case ast.Call(args=[argument, *_]):
                return self._call(function_name(node), argument)
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.UnaryOp(op=ast.Not()):
                return f"not {self._operand(node.operand)}"
            case ast.UnaryOp(op=ast.USub()):
                return f"−{self._operand(node.operand)}"
            case ast.BoolOp():
                parts = (f"({self.text(v)})" if isinstance(v, ast.BoolOp) else self.text(v) for v in node.values)
                return f" {_SIGNS[type(node.op)]} ".join(parts)
            case ast.Compare():
                steps = zip(node.ops, node.comparators, strict=True)
                return " ".join([self.text(node.left), *(f"{_SIGNS[type(op)]} {self.text(to)}" for op, to in steps)])
            case ast.List(elts=members) | ast.Tuple(elts=members):
                return f"({', '.join(map(self.text, members))})"
        return ast.unparse(node)

    def _call(self, function: str, argument: ast.expr) -> str:
        inner = self.text(argument)
        if function in ("I", *FACTOR_FUNCTIONS):
            return inner
        if function in _TRANSFORMS:
            shown = inner if function == "center" else split_unit(inner)[0]
            return f"{shown} ({_TRANSFORMS[function]})"
        return f"{function}({inner})"

    def _arithmetic(self, node: ast.BinOp) -> str:
        left = self._operand(node.left)
        match node:
            case ast.BinOp(op=ast.Pow(), right=ast.Constant(value=int() as power)):
                # "Age (years)²" would square the unit alone.
                return split_unit(left)[0] + str(int(power)).translate(SUPERSCRIPTS)
            case ast.BinOp(op=ast.Pow()):
                return f"{left}^{self._operand(node.right)}"
            case ast.BinOp(op=ast.Mult(), left=ast.Name(id=first), right=ast.Name(id=second)) if first == second:
                return f"{split_unit(left)[0]}²"
            case ast.BinOp(left=ast.BinOp(op=ast.Pow())):
                left = self.text(node.left)
        return f"{left} {_SIGNS[type(node.op)]} {self._operand(node.right)}"

    def _operand(self, node: ast.expr) -> str:
        while isinstance(node, ast.Call) and function_name(node) == "I" and node.args:
            node = node.args[0]
        is_single = isinstance(node, ast.Name | ast.Constant | ast.Call)
        return self.text(node) if is_single else f"({self.text(node)})"
