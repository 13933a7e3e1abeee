"""Names for readers: a coefficient's variables and levels, with the data's labels or the user's."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from polytome.design.schema import INTERCEPT, Schema
from polytome.models.base import Model
from polytome.models.fitted import Fitted


class TermPart(NamedTuple):
    variable: str
    level: str | None = None

    @property
    def name(self) -> str:
        return self.variable if self.level is None else f"{self.variable}[{self.level}]"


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
    """The source's labels for the predictors and for the expressions in them, such as log(Household income)."""
    labels: dict[str, str] = {}
    for variable in fitted.model.schema.variables.values():
        own = {column: fitted.labels[column] for column in variable.columns if fitted.labels.get(column)}
        labels |= own
        if own and not (variable.column or variable.factor_column):
            labels[variable.name] = _with_labels(variable.name, own)
    return labels


def _with_labels(expression: str, labels: Mapping[str, str]) -> str:
    """Whole names are replaced, but not those of functions or those in quotes."""
    names = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    return re.sub(rf"(?<![\w'\"])(?:{names})(?![\w('\"])", lambda found: labels[found[0]], expression)


@dataclass(frozen=True)
class Namer:
    labels: Mapping[str, str] = field(default_factory=dict)
    """By variable, or by a coefficient's whole name."""

    @classmethod
    def of(cls, sources: Iterable[Mapping[str, str]], rename: Mapping[str, str] | None = None) -> "Namer":
        labels = {name: label for source in sources for name, label in source.items()}
        # Files cut labels short, so two variables may share one.
        uses = Counter(labels.values())
        distinct = {name: label if uses[label] == 1 else f"{label} ({name})" for name, label in labels.items()}
        return cls({**distinct, **(rename or {})})

    def variable(self, name: str) -> str:
        return self.labels.get(name, name)

    def level(self, piece: TermPart) -> str:
        return self.labels.get(piece.name, piece.level or "")

    def whole(self, pieces: Pieces) -> str:
        """A name that stands alone, such as "Education: College × Age"."""
        names = [
            self.variable(p.variable)
            if p.level is None
            else self.labels.get(p.name, f"{self.variable(p.variable)}: {p.level}")
            for p in pieces
        ]
        return self.labels.get(":".join(piece.name for piece in pieces), " × ".join(names))
