"""Formulas: formulaic parses the text, and its syntax tree is expanded to terms here, within a size limit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from polytome.data.names import fold
from polytome.errors import FormulaError, LimitError
from polytome.formula.expressions import Expression, column_expression, parse_expression

MOST_TERMS = 5_000

Term = tuple[Expression, ...]
_Terms = dict[frozenset[Expression], None]


@dataclass(frozen=True)
class RightSide:
    terms: tuple[Term, ...]
    """Main effects first, then interactions by degree."""
    intercept: bool = True

    @property
    def variables(self) -> tuple[Expression, ...]:
        return tuple(dict.fromkeys(variable for term in self.terms for variable in term))


@dataclass(frozen=True)
class Formula:
    outcomes: tuple[Expression, ...]
    right: RightSide


def term_name(term: Term) -> str:
    return ":".join(variable.name for variable in term)


def parse_formula(text: str, available: Sequence[str] = ()) -> Formula:
    """Parse `outcome ~ terms`. A `.` stands for the columns in `available` that the outcome does not use."""
    if not isinstance(text, str):
        raise FormulaError(f"The formula comes first, as text such as 'y ~ x + z', not a {type(text).__name__}.")
    return _parse_formula(text, tuple(available) if "." in text else ())


@lru_cache(maxsize=256)
def _parse_formula(text: str, available: tuple[str, ...]) -> Formula:
    tree = _syntax_tree(text)
    if _symbol(tree) != "~" or len(tree.args) != 2:
        raise FormulaError(f"The formula {text!r} needs an outcome, a ~ and predictors, as in 'y ~ x + z'.")
    left = _Expansion(text, ()).right_side(tree.args[0])
    if not left.terms or any(len(term) > 1 for term in left.terms):
        raise FormulaError(f"The left side of {text!r} must be one outcome, or count columns joined by +.")
    used = {fold(column) for outcome in left.variables for column in outcome.columns}
    right = _Expansion(text, [name for name in available if fold(name) not in used]).right_side(tree.args[1])
    if repeated := set(left.variables) & set(right.variables):
        raise FormulaError(f"{repeated.pop().name!r} is on both sides of the formula. Remove it from the right.")
    return Formula(left.variables, right)


def parse_right_side(text: str | Sequence[str], available: Sequence[str] = ()) -> RightSide:
    """Parse predictors alone: `x + z`, `~ x + z`, or a list of terms or plain column names."""
    if not isinstance(text, str):
        text = " + ".join(f"`{term}`" if term in available else str(term) for term in text) or "1"
    return _Expansion(text, available).right_side(_syntax_tree(text.strip().removeprefix("~")))


def _syntax_tree(text: str) -> Any:
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultOperatorResolver
    from formulaic.parser.algos import tokenize, tokens_to_ast

    try:
        tree = tokens_to_ast(tokenize(text), DefaultOperatorResolver())
    except (FormulaicError, IndexError) as error:
        reason = str(error).splitlines()[0]
        raise FormulaError(
            f"Cannot read the formula {text[:200]!r}: {reason} Put backticks around a name with spaces or signs."
        ) from None
    if tree is None:
        raise FormulaError("The formula is empty. Write one such as 'y ~ x + z'.")
    return tree


def _symbol(node: Any) -> str | None:
    return node.operator.symbol if hasattr(node, "operator") else None


class _Expansion:
    """Wilkinson and Rogers' rules. A term is a set of variables, and `seen` keeps their order of appearance."""

    def __init__(self, text: str, dot: Sequence[str]) -> None:
        self.text, self.dot = text, dot
        self.intercept = True
        self.seen: dict[Expression, int] = {}

    def right_side(self, node: Any) -> RightSide:
        try:
            terms = sorted(self.total(node), key=len)
        except RecursionError:
            raise FormulaError("The formula is nested too deeply. Remove some of its brackets.") from None
        return RightSide(tuple(tuple(sorted(term, key=self.seen.__getitem__)) for term in terms), self.intercept)

    def expand(self, node: Any) -> _Terms:
        match _symbol(node):
            case None:
                return self.leaf(node)
            case "+" | "-":
                return self.total(node)
            case ":":
                return self.product(*map(self.expand, node.args))
            case "*":
                left, right = map(self.expand, node.args)
                return self.limited(left | right | self.product(left, right))
            case "/":
                left, right = map(self.expand, node.args)
                return self.limited(left | self.product({frozenset().union(*left): None}, right))
            case "**" | "^":
                return self.power(*node.args)
        raise FormulaError(
            f"The operator {_symbol(node)} cannot stand there in {self.text!r}. The operators are + - : * / and **. "
            "Arithmetic goes inside I(), and the zero equation of a count model in the option `zero`."
        )

    def term(self, variable: Expression) -> frozenset[Expression]:
        self.seen.setdefault(variable, len(self.seen))
        return frozenset([variable])

    def leaf(self, token: Any) -> _Terms:
        if token.token == ".":
            return self.limited({self.term(column_expression(name)): None for name in self.dot})
        if token.kind.value == "value":
            raise FormulaError(f"{token.token} cannot stand there in {self.text!r}. Arithmetic goes inside I().")
        parse = column_expression if token.kind.value == "name" else parse_expression
        variable = parse(token.token)
        if not variable.columns:
            raise FormulaError(f"{variable.name} uses no column. Remove it from the formula.")
        return {self.term(variable): None}

    def total(self, node: Any) -> _Terms:
        # A long sum is a deep tree, so walk it in a loop.
        operands = []
        while _symbol(node) in ("+", "-") and len(node.args) == 2:
            operands.append((_symbol(node) == "+", node.args[1]))
            node = node.args[0]
        operands.append((_symbol(node) == "+", node.args[0]) if _symbol(node) in ("+", "-") else (True, node))
        terms: _Terms = {}
        for added, operand in reversed(operands):
            if _symbol(operand) is None and operand.kind.value == "value" and operand.token in ("0", "1"):
                self.intercept = added == (operand.token == "1")
            elif added:
                terms.update(self.expand(operand))
                self.limited(terms)
            else:
                for term in self.expand(operand):
                    terms.pop(term, None)
        return terms

    def product(self, left: _Terms, right: _Terms) -> _Terms:
        terms: _Terms = {}
        for first in left:
            terms.update((first | second, None) for second in right)
            self.limited(terms)
        return terms

    def power(self, base: Any, exponent: Any) -> _Terms:
        factors = terms = self.expand(base)
        if _symbol(exponent) is not None or not exponent.token.isdecimal() or not int(exponent.token):
            raise FormulaError(f"A power in {self.text!r} must be a positive whole number. Arithmetic goes inside I().")
        if len(factors) == 1:
            name = term_name(tuple(next(iter(factors))))
            raise FormulaError(f"A bare power of {name} means {name} itself. Write I({name}**{exponent.token}).")
        for _ in range(min(int(exponent.token), len(factors)) - 1):
            terms = terms | self.product(terms, factors)
        return self.limited(terms)

    def limited(self, terms: _Terms) -> _Terms:
        if len(terms) > MOST_TERMS:
            raise LimitError(f"The formula expands to over {MOST_TERMS:,} terms. Use fewer or lower interactions.")
        return terms
