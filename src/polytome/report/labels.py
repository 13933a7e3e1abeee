"""Names for readers: a coefficient's variables and levels, with the data's labels or the user's."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

from polytome.data.code_lists import plain_label, split_codes
from polytome.design.schema import INTERCEPT, Schema
from polytome.formula.expressions import Expression
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.report.readable import basis_name, expression_named, readable, with_step

_AFFIRMATIVE = ("yes", "true")
_VAGUE = ("no", "false", "other", "none", "missing", "unknown")
"""Levels that say nothing without their variable's name."""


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


def used_labels(fitted: Fitted[Model]) -> dict[str, str]:
    """The source's labels for the predictors' columns, and for those levels that a label's list of codes names."""
    schema = fitted.model.schema
    labels: dict[str, str] = {}
    for variable in schema.variables.values():
        for column in variable.columns:
            if label := fitted.labels.get(column):
                labels.setdefault(column, plain_label(column, label))
        name = variable.column or variable.factor_column
        if name and name in labels and name not in fitted.model.specification.recode:
            labels |= _named_codes(name, fitted.labels[name], schema.levels.get(variable.name))
    return labels


def _named_codes(column: str, label: str, levels: Sequence[str] | None) -> dict[str, str]:
    """What "Sex (0=male, 1=female)" says of a factor's levels or, if the column is used as a number, of its 1."""
    text, meanings = split_codes(label)
    if levels is not None:
        if not set(levels) <= set(meanings):
            return {}
        return {TermPart(column, level).name: meanings[level] for level in levels}
    name, one = text or column, meanings.get("1", "")
    if set(meanings) - {"0"} != {"1"} or one.casefold() in (*_AFFIRMATIVE, name.casefold()):
        return {}
    return {column: f"{name}: {one}"}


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
        for source in sources:
            labels = {name: plain_label(name, label) for name, label in source.items()} | labels
        # Files cut labels short, so two variables may share one.
        uses = Counter(label for name, label in labels.items() if not name.endswith("]"))
        distinct = {name: label if uses[label] < 2 else f"{label} ({name})" for name, label in labels.items()}
        namer = cls({**distinct, **(rename or {})}, expressions or {}, renamed=frozenset(rename or ()))
        levels = Counter(namer.level(part) for part in parts if part.level is not None)
        return replace(namer, shared_levels=frozenset(level for level, count in levels.items() if count > 1))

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

    def _in_full(self, piece: TermPart) -> str:
        if piece.step is not None:
            return self.labels.get(piece.name) or with_step(self.variable(piece.variable), piece.step)
        if piece.level is None:
            return self.per_step.get(piece.variable) or self.variable(piece.variable)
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
