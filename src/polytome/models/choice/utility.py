"""The utility as one right side: alternative constants, attributes, and slopes per alternative for the chooser."""

import ast
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from itertools import product
from typing import NamedTuple, TypeVar

from polytome.design.numbering import INTERCEPT
from polytome.design.schema import Schema
from polytome.errors import OptionError
from polytome.formula.expressions import Expression
from polytome.formula.parse import RightSide, term_name

T = TypeVar("T")


class FeatureName(NamedTuple):
    """How a feature is reported."""

    equation: str | None
    name: str
    term: str

    @property
    def text(self) -> str:
        return self.name if self.equation is None else f"[{self.equation}]{self.name}"


def features_named(name: str, labels: Mapping[int, FeatureName]) -> list[int]:
    """Those of a term, or the one of a coefficient, however the name is spaced and an interaction is ordered."""

    def pieces(text: str) -> list[str]:
        return sorted("".join(text.replace("`", "").split()).split(":"))

    return [feature for feature, label in labels.items() if pieces(name) in (pieces(label.text), pieces(label.term))]


def one_or_several(given: object) -> list[object]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def extended(record: object, kind: type[T], **more: object) -> T:
    """A dataclass as one of a subclass, which may have `more` fields."""
    assert is_dataclass(record)
    return kind(**{each.name: getattr(record, each.name) for each in fields(record)} | more)


def alternative_variable(column: str) -> Expression:
    """The alternatives as a factor, for the constants and the chooser's slopes.

    It is computed as `C(column)`, but is a variable of its own: no formula can call `alternative()`. Reports show its
    levels as equations, and never its name.
    """
    return Expression(f"alternative({column})", ast.Call(ast.Name("C"), [ast.Name(column)], []), (column,))


def utility_side(attributes: RightSide, individual: RightSide, alternative: str, constants: bool) -> RightSide:
    """The constants come first, so that an attribute that repeats them is the one to be dropped.

    The chooser's variables enter on their own too. There they cancel, but they cost the base its slopes.
    """
    factor = alternative_variable(alternative)
    if any(alternative in variable.columns for variable in individual.variables):
        raise OptionError(
            f"`individual` is for the chooser's own variables, and {alternative!r} is the alternative.", "individual"
        )
    known = set(map(frozenset, attributes.terms))
    terms = [
        *([(factor,)] if constants else []),
        *attributes.terms,
        *(term for term in individual.terms if frozenset(term) not in known),
        *((factor, *term) for term in individual.terms),
    ]
    return RightSide(tuple(terms))


def feature_labels(schema: Schema, alternative: str, attributes: Sequence[str]) -> dict[int, FeatureName]:
    """The features that are reported, in order. `attributes` names the formula's own terms."""
    factor = alternative_variable(alternative)
    generic, specific = {}, {}
    for term in schema.terms:
        if term.variables[0] != factor:
            if term.name in attributes:
                generic.update(
                    {feature: FeatureName(None, schema.names[feature], term.name) for feature in term.features}
                )
            continue
        levels = [schema.levels[factor.name][level] for level in term.choices[0]]
        for feature, (_, level) in zip(term.features, product(range(term.width), levels), strict=False):
            name = schema.names[feature].removeprefix(f"{factor.name}[{level}]").removeprefix(":")
            specific[feature] = FeatureName(level, name or INTERCEPT, term_name(term.variables[1:]) or INTERCEPT)
    return generic | specific
