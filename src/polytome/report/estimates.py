"""Coefficients or marginal effects, as lines and columns for a table or a plot."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polytome.arrays import Bools
from polytome.data.code_lists import plain_label
from polytome.data.columns import label_of
from polytome.engine.variance.rubin import MISSING_INFORMATION
from polytome.errors import OptionError
from polytome.formula.expressions import Expression
from polytome.inference.coefficients import coefficient_table
from polytome.inference.estimates.table import at_level
from polytome.inference.unadjusted import Unadjusted, coefficient_keys, unadjusted_behind
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.replicates import PERCENTILE_NOTE
from polytome.models.wording import Wording
from polytome.report.labels import (
    Namer,
    Pieces,
    TermPart,
    coefficient_pieces,
    reference_levels,
    used_labels,
    variable_named,
)

_NUMBERS = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")
_DESCRIPTORS = ("level", "kind", "outcome", "versus", "equation", "status", "interval")
_TEST = ("statistic", "p_value")
_FURTHER_NUMBERS = ("df", "p_adjusted", "first", "second", "baseline", "change", "change_error", MISSING_INFORMATION)
_SUBJECTS = ("variable", "term", "combination")
_KEEP_THEIR_LEVEL = ("coefficients", "contrasts")


class Line(NamedTuple):
    """What an estimate is of. Models that share a line share a row of the table."""

    pieces: Pieces
    section: str = ""
    ancillary: bool = False
    """A cut point, a dispersion or the like."""

    @property
    def term(self) -> str:
        return ":".join(piece.variable for piece in self.pieces)

    @property
    def name(self) -> str:
        return ":".join(piece.name for piece in self.pieces)

    @property
    def is_level(self) -> bool:
        return len(self.pieces) == 1 and self.pieces[0].level is not None

    def in_words(self, namer: Namer) -> str:
        return namer.parameter(self.name) if self.ancillary else namer.whole(self.pieces)


class EstimateRow(NamedTuple):
    estimate: float
    std_error: float
    statistic: float
    p_value: float
    conf_low: float
    conf_high: float
    status: str = "ok"


REFERENCE = EstimateRow(nan, nan, nan, nan, nan, nan, "reference")


class Place(NamedTuple):
    """Where an equation's estimates stand: in a column of their own, or in a section."""

    column: str = ""
    section: str = ""


@dataclass(frozen=True)
class Estimates:
    columns: dict[str, dict[Line, EstimateRow]]
    """By outcome or equation. The only column of a model with one equation has no name."""
    title: str
    labels: Mapping[str, str] = field(default_factory=dict)
    fitted: Fitted[Model] | None = None
    aliases: Mapping[Line, tuple[str, ...]] = field(default_factory=dict)
    """Other names that a user may call a line by: its term and its name as the formula spells them."""
    notes: tuple[str, ...] = ()
    about: Mapping[str, Any] = field(default_factory=dict)
    """What a frame says of itself, in its `attrs`."""
    places: Mapping[str, Place] = field(default_factory=dict)
    """A fit's equations, by their names in `coef()`."""
    by_equation: bool = False
    """Whether it is a frame whose columns are equations, as those of `coef()` are."""
    variables: Mapping[str, Expression] = field(default_factory=dict)
    """Those of the formula, by name."""
    ratio: bool = False
    """Whether the estimates of terms are ratios."""
    not_per_unit: frozenset[Line] = frozenset()
    """The lines whose estimate does not grow in step with the unit of their variable."""
    crude: tuple[Fitted[Model], ...] = ()
    """The fits of each term alone, if the estimates are theirs. `fitted` is then the full model."""

    @property
    def fits(self) -> tuple[Fitted[Model], ...]:
        """Those that the estimates come from."""
        return self.crude or ((self.fitted,) if self.fitted else ())


def coefficient_entries(coefficients: pd.DataFrame) -> list[EstimateRow]:
    columns = [coefficients[name].tolist() for name in EstimateRow._fields]
    return list(map(EstimateRow._make, zip(*columns, strict=True)))


def at_limit_of_model(fitted: Fitted[Model]) -> Bools:
    """Which parameters are infinite with no separation, as where a negative binomial becomes the logarithmic series."""
    unseparated = [np.isfinite(each.estimate.values(each.model.parameters.loadings)) for each in fitted.completions]
    return np.all(unseparated, axis=0) & ~np.isfinite(fitted.values(fitted.model.parameters.loadings))


def interval_notes(coefficients: pd.DataFrame) -> tuple[str, ...]:
    """What to say of a coefficient table whose intervals are not all Wald's."""
    kinds = set(coefficients.get("interval", ()))
    if "percentile" in kinds:
        return (PERCENTILE_NOTE,)
    if "profile" not in kinds:
        return ()
    note = "Intervals and p-values come from the profile likelihood"
    if "wald" not in kinds:
        return (f"{note}.",)
    return (f"{note}, except in the rows where the column `interval` of coef() says wald.",)


def from_fit(
    fitted: Fitted[Model],
    level: float,
    exponentiate: bool,
    reference: bool = False,
    only: Collection[tuple[str | None, str]] | None = None,
) -> Estimates:
    """`only` has the equation and name of each coefficient to keep."""
    frame = coefficient_table(fitted, level, exponentiate)
    parameters = fitted.model.parameters
    places = _places(fitted.wording, parameters.equations)
    # What belongs to no equation stands in the first column.
    shared = Place(next((place.column for place in places.values()), ""))
    references = reference_levels(fitted) if reference else {}
    columns: dict[str, dict[Line, EstimateRow]] = {}
    aliases: dict[Line, tuple[str, ...]] = {}
    curved = set()
    for row, (pieces, entry) in enumerate(zip(coefficient_pieces(fitted), coefficient_entries(frame), strict=True)):
        equation, term, name = parameters.equations[row], parameters.terms[row], parameters.names[row]
        if only is not None and (equation, name) not in only:
            continue
        place = shared if equation is None else places[equation]
        column = columns.setdefault(place.column, {})
        line = Line(pieces, place.section)
        if term is None:
            line = Line(pieces, parameters.roles[row].heading, ancillary=True)
        first = references.get(pieces[0].variable)
        if line.is_level and first is not None:
            column.setdefault(line._replace(pieces=(TermPart(pieces[0].variable, first),)), REFERENCE)
        column[line] = entry
        aliases[line] = (name, term or name)
        if not parameters.roles[row].per_unit:
            curved.add(line)
    notes = interval_notes(frame)
    return Estimates(
        columns or {"": {}},
        fitted.model.title,
        used_labels(fitted),
        fitted,
        aliases,
        notes,
        places=places,
        variables=fitted.model.schema.variables,
        ratio=exponentiate,
        not_per_unit=frozenset(curved),
    )


def _from_unadjusted(
    found: Unadjusted, shown: Collection[tuple[str | None, str]], level: float, exponentiate: bool, reference: bool
) -> Estimates:
    parts = []
    for fitted, terms in found.crude:
        own = fitted.model.parameters
        rows = zip(own.equations, own.names, own.terms, strict=True)
        keys = {(equation, name) for equation, name, term in rows if term in terms}
        parts.append(from_fit(fitted, level, exponentiate, reference, keys.intersection(shown)))
    places = _places(found.full.wording, found.full.model.parameters.equations)
    columns: dict[str, dict[Line, EstimateRow]] = {place.column: {} for place in places.values()}
    for part in parts:
        for heading, entries in part.columns.items():
            columns.setdefault(heading, {}).update(entries)
    return replace(
        parts[0],
        columns={heading: entries for heading, entries in columns.items() if entries},
        title="Unadjusted",
        labels=used_labels(found.full),
        fitted=found.full,
        aliases={line: names for part in parts for line, names in part.aliases.items()},
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        places=places,
        variables=found.full.model.schema.variables,
        not_per_unit=frozenset(line for part in parts for line in part.not_per_unit),
        crude=tuple(crude.fitted for crude in found.crude),
    )


def _places(wording: Wording, equations: Iterable[str | None]) -> dict[str, Place]:
    names = {equation: wording.equation(equation).name for equation in dict.fromkeys(equations) if equation is not None}
    if wording.side_by_side:
        return {equation: Place(column=name) for equation, name in names.items()}
    return {equation: Place(section=name) for equation, name in names.items()}


def from_frame(frame: pd.DataFrame, level: float, reference: bool = False, exponentiate: bool = False) -> Estimates:
    """Any frame of estimates. A further column of labels, such as that of `by`, divides the lines into sections.

    Only unadjusted coefficients are exponentiated here: any other frame stays on its own scale.
    """
    if found := unadjusted_behind(frame):
        ratios = exponentiate or frame.attrs.get("null") == 1
        return _from_unadjusted(found, set(coefficient_keys(frame)), level, ratios, reference)
    if missing := [name for name in _NUMBERS if name not in frame and name not in _TEST]:
        raise OptionError(
            f"The frame has no column {missing[0]!r}, so it holds no estimates to set beside others. Give it a table "
            "of its own."
        )
    if "range" in frame.attrs and frame.attrs.get("content") not in _KEEP_THEIR_LEVEL:
        frame = at_level(frame, level)
    about = frame.attrs
    frame = pd.DataFrame(frame)
    notes = [about["note"]] if "note" in about else []
    if about.get("null", 0.0) is None or not set(_TEST) <= set(frame.columns):
        # That a probability or a mean is not zero is no news.
        frame = frame.assign(statistic=nan, p_value=nan)
    elif "p_adjusted" in frame:
        frame = frame.assign(p_value=frame["p_adjusted"])
        notes += filter(None, [about.get("adjustment")])
    layout = _FrameLayout.of(frame, about)
    if layout.subject == "variable" and _has_differences_of_levels(frame, about):
        notes.append("The marginal effect of a category or a 0/1 variable is a difference from its reference.")
    columns = _frame_columns(frame, layout, about, reference)
    has_slopes = about.get("content") in _KEEP_THEIR_LEVEL or "kind" in frame
    slopes = set(frame.loc[frame["kind"] == "derivative", layout.subject]) if "kind" in frame else None
    lines = [line for column in columns.values() for line in column]
    return Estimates(
        columns,
        about.get("title", _default_title(frame)),
        about.get("variable_labels", {}),
        notes=tuple(notes),
        about=about,
        by_equation="equation" in frame,
        ratio=about.get("null") == 1,
        not_per_unit=frozenset(
            line for line in lines if not has_slopes or (slopes is not None and line.term not in slopes)
        ),
    )


def _has_differences_of_levels(frame: pd.DataFrame, about: Mapping[str, Any]) -> bool:
    differenced = set(frame.loc[frame["kind"] == "difference", "variable"]) if "kind" in frame else set()
    return not differenced.isdisjoint(about.get("references", differenced))


def _default_title(frame: pd.DataFrame) -> str:
    if "variable" in frame:
        return "Marginal effects"
    return "Contrasts" if "versus" in frame else "Estimates"


class _FrameLayout(NamedTuple):
    """What each of a frame's columns of labels does in a table."""

    subject: str | None
    """It names the lines."""
    groups: Mapping[str, str]
    """Each divides the lines into sections, and has a label. With no subject, the last one's values are the lines."""
    labels: Mapping[str, str]

    @classmethod
    def of(cls, frame: pd.DataFrame, about: Mapping[str, Any]) -> "_FrameLayout":
        of_the_data = {*about.get("at", ()), *about.get("by", ())}
        subjects = (*about.get("subjects", ()), *_SUBJECTS)
        subject = next((name for name in subjects if name in frame and name not in of_the_data), None)
        others = {subject, *_NUMBERS, *_DESCRIPTORS, *_FURTHER_NUMBERS} - of_the_data
        labels = about.get("variable_labels", {})
        groups = {name: plain_label(name, labels.get(name)) for name in frame if name not in others}
        if subject is None and not groups and "outcome" in frame and frame["outcome"].notna().all():
            subject = "outcome"
        return cls(subject, groups, labels)

    def locate(self, row: Mapping[str, str | None], otherwise: str) -> tuple[Place, TermPart]:
        """`otherwise` names the only line of a frame that has no labels."""
        values = {name: row[name] for name in self.groups if row[name] is not None}
        row = {name: text for name, text in row.items() if name not in self.groups}
        name = (row.pop(self.subject) or "") if self.subject else otherwise
        level, versus = row.get("level"), row.get("versus")
        if row.get("kind") == "elasticity":
            level = "elasticity"
        if self.subject is None and len(values) > 1 and versus is not None:
            name, level = ", ".join(self.groups[group] for group in values), ", ".join(map(str, values.values()))
            values = {}
        elif self.subject is None and values:
            name, level = values.popitem()
        if level is not None and versus is not None and self.subject != "variable":
            name = variable_named(name)
            level, versus = f"{self._level(name, level)} vs {self._level(name, versus)}", None
        column = row.get("outcome") or row.get("equation") or ""
        section = ", ".join(f"{self.groups[group]} = {self._level(group, value)}" for group, value in values.items())
        if versus is not None and self.groups:
            section = f"{section} vs {self._level(next(iter(self.groups)), versus)}"
        elif versus is not None:
            column = f"{column} vs {versus}"
        return Place(column, section), TermPart(name, level)

    def _level(self, variable: str, value: str | None) -> str | None:
        """By the name that its variable's label gives it."""
        return self.labels.get(f"{variable}[{value}]", value)


def indicators_in(effects: pd.DataFrame, about: Mapping[str, Any]) -> set[str]:
    """The variables whose only effect is that of 1 against 0."""
    from_zero = {name for name, first in about.get("references", {}).items() if first == "0"}
    return from_zero - set(effects.loc[effects["level"] != "1", "variable"])


def effect_part(part: TermPart, about: Mapping[str, Any], indicators: Collection[str]) -> TermPart:
    """The `level` of an effect is a factor's level, the 1 of an indicator, which needs no mention, or a step."""
    if part.variable in indicators:
        return TermPart(part.variable)
    if "references" in about and part.variable not in about["references"]:
        return TermPart(part.variable, step=part.level)
    return part


def _frame_columns(
    frame: pd.DataFrame, layout: _FrameLayout, about: Mapping[str, Any], reference: bool
) -> dict[str, dict[Line, EstimateRow]]:
    of_effects = layout.subject == "variable" and "level" in frame and "level" not in layout.groups
    references = about.get("references", {}) if of_effects else {}
    indicators = indicators_in(frame, about) if of_effects else set()
    quantity = about.get("quantity_in_words") or "estimate"
    columns: dict[str, dict[Line, EstimateRow]] = {}
    for row in frame.to_dict("records"):
        text = {name: _text(value) for name, value in row.items() if name not in _NUMBERS}
        place, part = layout.locate(text, quantity[0].upper() + quantity[1:])
        compared = {side: row[side] for side in ("first", "second") if side in row and side not in layout.groups}
        sides = {side: columns.setdefault(_joined(place.column, side.capitalize()), {}) for side in compared}
        column = columns.setdefault(_joined(place.column, "Difference") if compared else place.column, {})
        if of_effects:
            part = effect_part(part, about, indicators)
        first = references.get(part.variable)
        if reference and first is not None and part.level and not part.level.startswith(f"{first} to "):
            column.setdefault(Line((TermPart(part.variable, first),), place.section), REFERENCE)
        line = Line((part,), place.section)
        if line in column:
            raise OptionError(f"The frame has {line.name!r} twice. Pass each set of effects as a frame of its own.")
        status = text.get("status") or ("undetermined" if pd.isna(row["estimate"]) else "ok")
        column[line] = EstimateRow._make([*(float(row[name]) for name in _NUMBERS), status])
        for side, value in compared.items():
            sides[side][line] = EstimateRow(float(value), nan, nan, nan, nan, nan)
    return columns


def _joined(*headings: str) -> str:
    return ": ".join(filter(None, headings))


def _text(value: object) -> str | None:
    if pd.isna(value):
        return None
    return f"{value:.10g}" if isinstance(value, float) else label_of(value)


def as_list(names: Iterable[Hashable] | Hashable) -> list[str]:
    if names is None:
        return []
    return list(map(label_of, names if isinstance(names, Iterable) and not isinstance(names, str) else [names]))
