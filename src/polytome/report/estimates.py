"""Coefficients or marginal effects, as lines and columns for a table or a plot."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from math import nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polytome.arrays import Bools
from polytome.data.columns import label_of
from polytome.errors import OptionError
from polytome.formula.expressions import Expression
from polytome.inference.coefficients import coefficient_table
from polytome.inference.intervals import interval_columns
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.wording import Wording
from polytome.report.labels import Pieces, TermPart, coefficient_pieces, reference_levels, used_labels

_NUMBERS = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")
_DESCRIPTORS = ("level", "kind", "outcome", "versus", "equation", "status", "interval")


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


def coefficient_entries(coefficients: pd.DataFrame) -> list[EstimateRow]:
    columns = [coefficients[name].tolist() for name in EstimateRow._fields]
    return list(map(EstimateRow._make, zip(*columns, strict=True)))


def at_limit_of_model(fitted: Fitted[Model]) -> Bools:
    """Which parameters are infinite with no separation, as where a negative binomial becomes the logarithmic series."""
    loadings = fitted.model.parameters.loadings
    return np.isfinite(fitted.estimate.values(loadings)) & ~np.isfinite(fitted.values(loadings))


def interval_notes(coefficients: pd.DataFrame) -> tuple[str, ...]:
    """What to say of a coefficient table whose intervals are not all Wald's."""
    kinds = set(coefficients.get("interval", ()))
    if "profile" not in kinds:
        return ()
    note = "Intervals and p-values come from the profile likelihood"
    if "wald" not in kinds:
        return (f"{note}.",)
    return (f"{note}, except in the rows where the column `interval` of coef() says wald.",)


def from_fit(fitted: Fitted[Model], level: float, exponentiate: bool, reference: bool = False) -> Estimates:
    frame = coefficient_table(fitted, level, exponentiate)
    parameters = fitted.model.parameters
    places = _places(fitted.wording, parameters.equations)
    # What belongs to no equation stands in the first column.
    shared = Place(next((place.column for place in places.values()), ""))
    references = reference_levels(fitted) if reference else {}
    columns: dict[str, dict[Line, EstimateRow]] = {}
    aliases: dict[Line, tuple[str, ...]] = {}
    for row, (pieces, entry) in enumerate(zip(coefficient_pieces(fitted), coefficient_entries(frame), strict=True)):
        equation, term, name = parameters.equations[row], parameters.terms[row], parameters.names[row]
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
    notes = interval_notes(frame)
    title, variables = fitted.model.title, fitted.model.schema.variables
    return Estimates(columns, title, used_labels(fitted), fitted, aliases, notes, places=places, variables=variables)


def _places(wording: Wording, equations: Iterable[str | None]) -> dict[str, Place]:
    names = {equation: wording.equation(equation).name for equation in dict.fromkeys(equations) if equation is not None}
    if wording.side_by_side:
        return {equation: Place(column=name) for equation, name in names.items()}
    return {equation: Place(section=name) for equation, name in names.items()}


def from_frame(frame: pd.DataFrame, level: float, reference: bool = False) -> Estimates:
    """Marginal effects or contrasts. Any other column, such as that of `by`, divides the lines into sections."""
    if frame.attrs.get("content") == "shares":
        # A line for each alternative, and no stars: that a share is not zero is no news.
        frame = frame.drop(columns=["baseline", "change", "change_error"], errors="ignore").assign(p_value=nan)
        frame = frame.rename(columns={"outcome": "term"})
    about = frame.attrs
    subject = "variable" if "variable" in frame else "term"
    if missing := [name for name in (subject, *_NUMBERS) if name not in frame]:
        raise OptionError(
            f"The frame has no column {missing[0]!r}. Give fits, or the frames of marginal_effects() or contrasts()."
        )
    if subject == "variable" and about.get("level", level) != level:
        estimates, errors = frame["estimate"].to_numpy(float), frame["std_error"].to_numpy(float)
        frame = frame.assign(**interval_columns(estimates, errors, about["df"], level))
    notes = [about["note"]] if "note" in about else []
    if "kind" in frame and (frame["kind"] == "difference").any():
        notes.append("The marginal effect of a category or a 0/1 variable is a difference from its reference.")
    columns = _frame_columns(frame, subject, about, reference)
    title = about.get("title", _default_title(frame))
    labels = about.get("variable_labels", {})
    return Estimates(columns, title, labels, notes=tuple(notes), about=about, by_equation="equation" in frame)


def _default_title(frame: pd.DataFrame) -> str:
    if "variable" in frame:
        return "Marginal effects"
    return "Contrasts" if "versus" in frame else "Estimates"


def _frame_columns(
    frame: pd.DataFrame, subject: str, about: Mapping[str, Any], reference: bool
) -> dict[str, dict[Line, EstimateRow]]:
    """`subject` is the column that names the lines."""
    labels, references = about.get("variable_labels", {}), about.get("references", {})
    groups = {name: labels.get(name, name) for name in frame if name not in (subject, *_NUMBERS, *_DESCRIPTORS)}
    beyond_0_and_1 = set(frame.loc[frame["level"] != "1", subject]) if "level" in frame else set()
    columns: dict[str, dict[Line, EstimateRow]] = {}
    for row in frame.to_dict("records"):
        text = {name: _text(value) for name, value in row.items() if name not in _NUMBERS}
        place = _frame_place(text, groups)
        column = columns.setdefault(place.column, {})
        name = text[subject] or ""
        own = "elasticity" if text.get("kind") == "elasticity" else text.get("level")
        first = references.get(name)
        if (first, own) == ("0", "1") and name not in beyond_0_and_1:
            own = None
        elif reference and first is not None and not (own or "").startswith(f"{first} to "):
            column.setdefault(Line((TermPart(name, first),), place.section), REFERENCE)
        line = Line((TermPart(name, own),), place.section)
        if line in column:
            raise OptionError(f"The frame has {line.name!r} twice. Pass each set of effects as a frame of its own.")
        status = text.get("status") or ("undetermined" if pd.isna(row["estimate"]) else "ok")
        column[line] = EstimateRow._make([*(float(row[name]) for name in _NUMBERS), status])
    return columns


def _frame_place(row: Mapping[str, str | None], groups: Mapping[str, str]) -> Place:
    """`groups` has the label of each column that divides the frame."""
    column = row.get("outcome") or row.get("equation") or ""
    section = ", ".join(f"{label} = {row[name]}" for name, label in groups.items() if row[name] is not None)
    versus = row.get("versus")
    if versus is None:
        return Place(column, section)
    if groups:
        return Place(column, f"{section} vs {versus}")
    return Place(f"{column} vs {versus}")


def _text(value: object) -> str | None:
    if pd.isna(value):
        return None
    return f"{value:.10g}" if isinstance(value, float) else label_of(value)


def as_list(names: Iterable[Hashable] | Hashable) -> list[str]:
    if names is None:
        return []
    return list(map(label_of, names if isinstance(names, Iterable) and not isinstance(names, str) else [names]))
