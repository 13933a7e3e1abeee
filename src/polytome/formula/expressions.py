"""Expressions over columns, such as `log(income)` or `age >= 18`: parsed and checked against an allow-list."""

import ast
import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from polytome.errors import FormulaError, LimitError, listing
from polytome.formula.habits import refuse_foreign_terms

FACTOR_FUNCTIONS = ("C", "factor")
PLAIN_FUNCTIONS = ("I", "log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
LEARNT_FUNCTIONS = ("center", "scale", "poly", "bs", "ns")
MISSING = "missing"
FUNCTIONS = (*FACTOR_FUNCTIONS, *PLAIN_FUNCTIONS, *LEARNT_FUNCTIONS, MISSING)

_LONGEST = 10_000
_DEEPEST = 200
"""In characters and in levels of nesting: well inside what Python's parser and its stack can take."""
_KEYWORDS = {"and", "or", "not", "in", "True", "False"}
_R_SPELLINGS = {"^": "**", "&": " and ", "|": " or ", "!": " not ", "%in%": " in "}
_TOKEN = re.compile(
    r"""(?P<literal>'[^']*'|"[^"]*"|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"""
    r"|`(?P<quoted>[^`]*)`"
    r"|(?P<word>[^\W\d][\w.\u0300-\u036f]*)(?P<call>\s*\(|\s*=(?!=))?"
    r"|(?P<symbol>[\^&|]|!(?!=)|%in%)"
)
_ALLOWED_NODES = (
    *(ast.Call, ast.keyword, ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple, ast.BinOp, ast.UnaryOp),
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.USub, ast.UAdd, ast.Not, ast.BoolOp, ast.And, ast.Or),
    *(ast.Compare, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn),
)


@dataclass(frozen=True)
class Expression:
    name: str
    """As the user typed it, without backticks."""
    tree: ast.expr = field(compare=False, repr=False)
    columns: tuple[str, ...]

    @cached_property
    def column(self) -> str | None:
        """The column, if the expression is nothing more."""
        return self.tree.id if isinstance(self.tree, ast.Name) else None

    @cached_property
    def factor_column(self) -> str | None:
        """The column `x`, if the expression is `C(x)`."""
        match self.tree:
            case ast.Call(func=ast.Name(id=function), args=[ast.Name(id=column)]) if function in FACTOR_FUNCTIONS:
                return column
        return None

    @property
    def is_condition(self) -> bool:
        return is_condition(self.tree)

    @cached_property
    def has_condition(self) -> bool:
        """Whether it compares anything, as `I((age > 30) * income)` does."""
        return self.column is None and any(isinstance(node, ast.Compare) for node in ast.walk(self.tree))

    def calls(self, functions: tuple[str, ...]) -> list[ast.Call]:
        """Its calls of these functions, inner ones first."""
        if self.column is not None:
            return []
        nodes = reversed(list(ast.walk(self.tree)))
        return [node for node in nodes if isinstance(node, ast.Call) and function_name(node) in functions]


def function_name(call: ast.Call) -> str:
    return call.func.id if isinstance(call.func, ast.Name) else ""


def is_condition(node: ast.expr) -> bool:
    if isinstance(node, ast.Call) and function_name(node) == "I" and len(node.args) == 1:
        return is_condition(node.args[0])
    if isinstance(node, ast.Call):
        return function_name(node) == MISSING
    return isinstance(node, ast.Compare | ast.BoolOp) or isinstance(getattr(node, "op", None), ast.Not)


def column_expression(name: str) -> Expression:
    return Expression(name, ast.Name(name), (name,))


@lru_cache(maxsize=1024)
def parse_expression(text: str) -> Expression:
    """Python's parser reads the arithmetic. Nothing is ever handed to `eval`."""
    columns: dict[str, str] = {}

    def respell(token: re.Match[str]) -> str:
        word = token["word"]
        if token["symbol"]:
            return _R_SPELLINGS[token["symbol"]]
        if token["literal"] or word in _KEYWORDS:
            return token[0]
        if token["call"]:
            if token["call"].endswith("(") and word not in FUNCTIONS:
                refuse_foreign_terms(text)
                if word == "c":
                    raise FormulaError(f"c() is not allowed in {text!r}. Write a list in brackets, as in x in [1, 2].")
                raise FormulaError(f"{word}() is not allowed in {text!r}. The functions are {listing(FUNCTIONS, 20)}.")
            return token[0]
        # Column names may be keywords or hold any character, so they go through the parser under an alias.
        return columns.setdefault(token["quoted"] if word is None else word, f"_{len(columns)}")

    if len(text) > _LONGEST:
        raise LimitError(f"{text[:60]!r}... has over {_LONGEST:,} characters. Compute it as a column first.")
    try:
        tree = ast.parse(_TOKEN.sub(respell, text).strip(), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError) as error:
        # Python's parser has limits of its own on depth, which are no lower than ours.
        if not isinstance(error, SyntaxError) or "too many nested" in error.msg:
            raise _too_deep(text) from None
        raise FormulaError(
            f"Cannot read {text[:200]!r}. Put backticks around a column name with spaces or signs, quotes around a "
            "label, and write == to compare."
        ) from error
    _check(tree, text, {alias: column for column, alias in columns.items()})
    return Expression(" ".join(text.replace("`", "").split()), tree, tuple(columns))


def _too_deep(text: str) -> LimitError:
    return LimitError(f"{text[:60]!r}... is nested over {_DEEPEST} deep. Compute it as a column first.")


def _check(node: ast.AST, text: str, aliases: dict[str, str], depth: int = 0) -> None:
    """Refuse what is not on the allow-list, and give columns their names back."""
    if depth > _DEEPEST:
        raise _too_deep(text)
    plain_constant = not isinstance(node, ast.Constant) or isinstance(node.value, str | int | float)
    plain_call = not isinstance(node, ast.Call) or function_name(node) in FUNCTIONS
    if not (isinstance(node, _ALLOWED_NODES) and plain_constant and plain_call):
        raise FormulaError(
            f"{text[:200]!r} is not allowed. An expression may hold columns, numbers, quoted labels, + - * / **, "
            f"comparisons, in, and, or, not, and the functions {listing(FUNCTIONS, 20)}."
        )
    if isinstance(node, ast.Name):
        node.id = aliases.get(node.id, node.id)
    for child in ast.iter_child_nodes(node):
        if not (isinstance(node, ast.Call) and child is node.func):
            _check(child, text, aliases, depth + 1)
