"""Names for readers: a coefficient's variables and levels, with the data's labels or the user's."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

from polytome.data.code_lists import plain_label, split_codes
from polytome.data.columns import label_of
from polytome.design.numbering import INTERCEPT
from polytome.design.schema import Schema
from polytome.formula.expressions import Expression
from polytome.inference.labels import labels_of
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.report.readable import basis_name, expression_named, readable, with_step

_AFFIRMATIVE = ("yes", "true")
_VAGUE = ("no", "false", "other", "none", "missing", "unknown")
"""Levels that say nothing without their variable's name."""
_PART_OF_NAME = re.compile(r"([^:\[\]]+)(?:\[([^\]]*)\])?")
_SPREAD_NAME = re.compile(r"(?P<function>sd|cor)\[(?P<terms>.+?)(?:\|(?P<group>[^|\]]+))?\]")
_COMMA_BETWEEN_TERMS = re.compile(r",(?![^\[(]*[\])])")


class TermPart(NamedTuple):
    variable: str
    level: str | None = None
    step: str | None = None
    """The change in a number that an effect is for, such as "+sd"."""

    @property
    def name(self) -> str:
        which = self.step if self.level is None else self.level
        return self.variable if which is None else f"{self.variable}[{which}]"


Pieces = tuple[TermPart, ...]
"""A coefficient: one piece, or several for an interaction."""


def feature_pieces(schema: Schema) -> dict[tuple[str, str], Pieces]:
    """The pieces of each coefficient, by its term and name. The factor `C(x)` is called `x`."""
    found: dict[tuple[str, str], Pieces] = {(INTERCEPT, INTERCEPT): (TermPart(INTERCEPT),)}
    for term in schema.terms:
        options = []
        for variable, choices in zip(term.variables, term.choices, strict=True):
            name = variable.name
            if name in schema.levels:
                options.append([TermPart(variable.factor_column or name, schema.levels[name][k]) for k in choices])
            else:
                options.append([TermPart(name, str(k + 1) if name in schema.widths else None) for k in choices])
        for feature, pieces in zip(term.features, product(*reversed(options)), strict=True):
            found[term.name, schema.names[feature]] = pieces[::-1]
    return found


def reference_levels(fitted: Fitted[Model]) -> dict[str, str]:
    """The level that has no coefficient of its own, for each factor that has one."""
    found, schema = {}, fitted.model.schema
    for term in schema.terms:
        for variable, choices in zip(term.variables, term.choices, strict=True):
            if variable.name in schema.levels and choices.start:
                found[variable.factor_column or variable.name] = schema.levels[variable.name][0]
    equations = fitted.wording.equation_column
    return {name: level for name, level in found.items() if name != equations}


def coefficient_pieces(fitted: Fitted[Model]) -> list[Pieces]:
    """For each row of the coefficient table."""
    known, parameters = feature_pieces(fitted.model.schema), fitted.model.parameters
    rows = zip(parameters.terms, parameters.names, strict=True)
    return [known.get((term or "", name), (TermPart(name),)) for term, name in rows]


def pieces_named(name: str) -> Pieces:
    """A coefficient's pieces, read from its name, such as `sex[f]:age`. Any other name is one piece."""
    parts = list(_PART_OF_NAME.finditer(name))
    if ":".join(part[0] for part in parts) != name:
        return (TermPart(name),)
    return tuple(TermPart(variable_named(part[1]), part[2]) for part in parts)


def variable_named(name: str) -> str:
    """The factor `C(x)` is called `x`."""
    expression = expression_named(name)
    return (expression and expression.factor_column) or name


def used_labels(fitted: Fitted[Model]) -> dict[str, str]:
    """Those of the predictors and the groups, and of their levels."""
    used = {column for variable in fitted.model.schema.variables.values() for column in variable.columns}
    used.update(fitted.wording.groups)
    return {
        name: label
        for name, label in labels_of(fitted).items()
        if label and (name in used or name not in fitted.labels)
    }


def _indicators(source: Mapping[str, str]) -> dict[str, str]:
    """What the 1 of a 0/1 column stands for, where its label is like "Sex (0=male, 1=female)"."""
    found = {}
    for name, label in source.items():
        one = source.get(TermPart(name, "1").name)
        if one is None or set(split_codes(label).meanings) - {"0"} != {"1"}:
            continue
        if one.casefold() not in (*_AFFIRMATIVE, plain_label(name, label).casefold()):
            found[name] = one
    return found


@dataclass(frozen=True)
class Namer:
    """What tables and plots call variables, levels and whole coefficients."""

    labels: Mapping[str, str] = field(default_factory=dict)
    """By column, by variable, or by a coefficient's whole name."""
    expressions: Mapping[str, Expression] = field(default_factory=dict)
    """The models' variables, by name."""
    shared_levels: frozenset[str] = frozenset()
    """The names that levels of several factors have, such as "High"."""
    renamed: frozenset[str] = frozenset()
    """The keys of `labels` that the user gave."""
    per_step: Mapping[str, str] = field(default_factory=dict)
    """By variable, its name with the step that its estimates are for."""
    indicators: Mapping[str, str] = field(default_factory=dict)
    """By 0/1 column, what its 1 means."""

    @classmethod
    def of(
        cls,
        sources: Iterable[Mapping[str, str]],
        rename: Mapping[str, str] | None = None,
        expressions: Mapping[str, Expression] | None = None,
        parts: Iterable[TermPart] = (),
    ) -> "Namer":
        """`sources` are the data's labels, of which the first has the say. `parts` are all that will be named."""
        parts = set(parts)
        labels: dict[str, str] = {}
        indicators: dict[str, str] = {}
        for source in sources:
            indicators = _indicators(source) | indicators
            labels = {name: plain_label(name, label) for name, label in source.items()} | labels
        # Files cut labels short, so two variables may share one.
        uses = Counter(label for name, label in labels.items() if not name.endswith("]"))
        distinct = {name: label if uses[label] < 2 else f"{label} ({name})" for name, label in labels.items()}
        namer = cls({**distinct, **(rename or {})}, expressions or {}, renamed=frozenset(rename or ()))
        levels = Counter(namer.level(part) for part in parts if part.level is not None)
        shared = frozenset(level for level, count in levels.items() if count > 1)
        return replace(namer, shared_levels=shared, indicators=indicators)

    def expression(self, name: str) -> Expression | None:
        return self.expressions.get(name) or expression_named(name)

    def variable(self, name: str) -> str:
        if name in self.labels:
            return self.labels[name]
        return readable(self.expressions.get(name, name), self.labels)

    def outcome(self, label: str) -> str:
        """One of the outcome's categories, or an equation. Only the user's own name replaces it."""
        return self.labels[label] if label in self.renamed else label

    def level(self, piece: TermPart) -> str:
        level = piece.level or ""
        return self.labels.get(piece.name) or basis_name(self.expression(piece.variable), level) or level

    def whole(self, pieces: Pieces) -> str:
        """A name that stands alone, such as "Education: College" or "Female × College"."""
        name = ":".join(piece.name for piece in pieces)
        if len(pieces) == 1:
            return self._in_full(pieces[0])
        return self.labels.get(name) or " × ".join(map(self._in_interaction, pieces))

    def parameter(self, name: str) -> str:
        """One that belongs to no term: "SD of Age (School)" for `sd[age|school]`, and "Poor / Fair" for `Poor|Fair`."""
        if name in self.renamed:
            return self.labels[name]
        spread = _SPREAD_NAME.fullmatch(name)
        if spread is None:
            return " / ".join(map(self.outcome, name.split("|")))
        terms = [self.whole(pieces_named(term)) for term in _COMMA_BETWEEN_TERMS.split(spread["terms"])]
        text = f"{'SD' if spread['function'] == 'sd' else 'Correlation'} of {' and '.join(terms)}"
        return f"{text} ({self.variable(spread['group'])})" if spread["group"] else text

    def _of_number(self, name: str) -> str:
        if name in self.indicators and name not in self.renamed:
            return f"{self.variable(name)}: {self.indicators[name]}"
        return self.variable(name)

    def _in_full(self, piece: TermPart) -> str:
        if piece.step is not None:
            return self.labels.get(piece.name) or with_step(self.variable(piece.variable), piece.step)
        if piece.level is None:
            return self.per_step.get(piece.variable) or self._of_number(piece.variable)
        if piece.name in self.renamed:
            return self.labels[piece.name]
        expression = self.expression(piece.variable)
        if piece.level == "True" and expression and expression.is_condition:
            return self.variable(piece.variable)
        return f"{self.variable(piece.variable)}: {self.level(piece)}"

    def _in_interaction(self, piece: TermPart) -> str:
        """A level without its variable, unless it would then mean nothing, as "No" or "3" would."""
        level = self.level(piece)
        if piece.level is None:
            return self._in_full(piece)
        if level.casefold() in _AFFIRMATIVE:
            return self.variable(piece.variable)
        is_basis = basis_name(self.expression(piece.variable), piece.level) is not None
        is_vague = level.casefold() in _VAGUE or not any(map(str.isalpha, level))
        return self._in_full(piece) if is_basis or is_vague or level in self.shared_levels else level


def as_list(names: Iterable[Hashable] | Hashable) -> list[str]:
    if names is None:
        return []
    return list(map(label_of, names if isinstance(names, Iterable) and not isinstance(names, str) else [names]))
