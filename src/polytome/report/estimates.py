"""Coefficients or marginal effects, arranged in lines and columns for a table or a plot."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pandas as pd

from polytome.data.columns import label_of
from polytome.design.schema import INTERCEPT
from polytome.errors import OptionError, suggestion
from polytome.inference.coefficients import coefficient_table
from polytome.inference.intervals import interval_columns
from polytome.models.fitted import Fitted
from polytome.report.words import wording
from polytome.report.words.labels import Namer, Piece, Pieces, coefficient_pieces, reference_levels, used_labels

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


class Entry(NamedTuple):
    estimate: float
    std_error: float
    statistic: float
    p_value: float
    conf_low: float
    conf_high: float
    status: str = "ok"


REFERENCE = Entry(*[float("nan")] * 6, status="reference")  # type: ignore[misc, arg-type]


@dataclass(frozen=True)
class Estimates:
    columns: dict[str, dict[Line, Entry]]
    """By outcome or equation. The only column of a model with one equation has no name."""
    title: str
    labels: Mapping[str, str] = field(default_factory=dict)
    fitted: Fitted[Any] | None = None
    aliases: Mapping[Line, tuple[str, ...]] = field(default_factory=dict)
    """Other names that a user may call a line by: its term and its name as the formula spells them."""
    notes: tuple[str, ...] = ()
    about: Mapping[str, Any] = field(default_factory=dict)
    """What a frame says of itself, in its `attrs`."""


def from_fit(fitted: Fitted[Any], level: float, exponentiate: bool, reference: bool = False) -> Estimates:
    frame, parameters = coefficient_table(fitted, level, exponentiate), fitted.model.parameters
    across = wording.reading(fitted) == "nominal" or wording.has_two_parts(fitted)
    references = reference_levels(fitted) if reference else {}
    columns: dict[str, dict[Line, Entry]] = {}
    aliases: dict[Line, tuple[str, ...]] = {}
    entries = map(Entry._make, frame[[*_NUMBERS, "status"]].itertuples(index=False))
    rows = zip(parameters.equations, parameters.terms, parameters.names, coefficient_pieces(fitted), strict=True)
    for (equation, term, name, pieces), entry in zip(rows, entries, strict=True):
        place = "" if equation is None else wording.equation_name(fitted, equation)
        column = columns.setdefault((place or next(iter(columns), "")) if across else "", {})
        if term is None:
            line = Line(pieces, wording.ancillary_name(fitted), ancillary=True)
        else:
            line = Line(pieces, "" if across else place)
        first = references.get(pieces[0].variable)
        if line.is_level and first is not None:
            column.setdefault(line._replace(pieces=(Piece(pieces[0].variable, first),)), REFERENCE)
        column[line] = entry
        aliases[line] = (name, term or name)
    return Estimates(columns, fitted.model.title, used_labels(fitted), fitted, aliases, wording.interval_notes(frame))


def from_frame(frame: Any, level: float, reference: bool = False) -> Estimates:
    """Marginal effects or contrasts. Any other column, such as that of `by`, divides the lines into sections."""
    if frame.attrs.get("title") == "Predicted shares":
        # A line for each alternative, and no stars: that a share is not zero is no news.
        frame = frame.drop(columns=["baseline", "change", "change_error"], errors="ignore").assign(p_value=float("nan"))
        frame = frame.rename(columns={"outcome": "term"})
    subject, about = "variable" if "variable" in frame else "term", frame.attrs
    if missing := [name for name in (subject, *_NUMBERS) if name not in frame]:
        raise OptionError(
            f"The frame has no column {missing[0]!r}. Give fits, or the frames of marginal_effects() or contrasts()."
        )
    if subject == "variable" and about.get("level", level) != level:
        estimates, errors = frame["estimate"].to_numpy(float), frame["std_error"].to_numpy(float)
        frame = frame.assign(**interval_columns(estimates, errors, about["df"], level))
    labels, references = about.get("variable_labels", {}), about.get("references", {})
    groups = [name for name in frame.columns if name not in (subject, *_NUMBERS, *_DESCRIPTORS)]
    several = set(frame.loc[frame["level"] != "1", subject]) if "level" in frame else set()
    columns: dict[str, dict[Line, Entry]] = {}
    for row in frame.to_dict("records"):
        text = {name: _text(value) for name, value in row.items() if name not in _NUMBERS}
        place = text.get("outcome") or text.get("equation") or ""
        section = ", ".join(f"{labels.get(name, name)} = {text[name]}" for name in groups if text[name] is not None)
        if (versus := text.get("versus")) is not None:
            place, section = (place, f"{section} vs {versus}") if groups else (f"{place} vs {versus}", section)
        column, name = columns.setdefault(place, {}), text[subject] or ""
        own, first = "elasticity" if text.get("kind") == "elasticity" else text.get("level"), references.get(name)
        if (first, own) == ("0", "1") and name not in several:
            own = None
        elif reference and first is not None and not (own or "").startswith(f"{first} to "):
            column.setdefault(Line((Piece(name, first),), section), REFERENCE)
        if (line := Line((Piece(name, own),), section)) in column:
            raise OptionError(f"The frame has {line.name!r} twice. Pass each set of effects as a frame of its own.")
        status = text.get("status") or ("undetermined" if pd.isna(row["estimate"]) else "ok")
        column[line] = Entry._make([*(float(row[name]) for name in _NUMBERS), status])
    title = "Marginal effects" if subject == "variable" else "Contrasts" if "versus" in frame else "Estimates"
    notes = [about["note"]] if "note" in about else []
    if "kind" in frame and (frame["kind"] == "difference").any():
        notes.append("The marginal effect of a category or a 0/1 variable is a difference from its reference.")
    return Estimates(columns, about.get("title", title), labels, notes=tuple(notes), about=about)


def _text(value: object) -> str | None:
    return None if pd.isna(value) else f"{value:.10g}" if isinstance(value, float) else label_of(value)


def as_list(names: str | Iterable[object] | None) -> list[str]:
    return [] if names is None else list(map(label_of, names if pd.api.types.is_list_like(names) else [names]))


def with_shared_interactions(models: Sequence[Estimates]) -> list[Estimates]:
    """`a:b` in one model and `b:a` in another are one term, which keeps the order that it first has."""
    orders: dict[frozenset[str], list[str]] = {}

    def shared(line: Line) -> Line:
        variables = [piece.variable for piece in line.pieces]
        order = orders.setdefault(frozenset(variables), variables)
        return line._replace(pieces=tuple(sorted(line.pieces, key=lambda piece: order.index(piece.variable))))

    return [
        replace(
            model,
            columns={
                name: {shared(line): entry for line, entry in column.items()} for name, column in model.columns.items()
            },
            aliases={shared(line): names for line, names in model.aliases.items()},
        )
        for model in models
    ]


def arrange(
    models: Sequence[Estimates],
    terms: str | Sequence[str] | None = None,
    omit: str | Sequence[str] | None = None,
    rename: Mapping[str, str] | None = None,
) -> list[Line]:
    """The lines to show: by section and term, as they first appear, with the intercept last; or as `terms` has them."""
    names: dict[Line, set[str]] = {}
    for model in models:
        for column in model.columns.values():
            for line in column:
                names.setdefault(line, {line.term, line.name}).update(model.aliases.get(line, ()))
                if line.ancillary:
                    names[line].add(line.section)
    by_term: dict[str, set[str]] = {}
    for line in filter(lambda line: line.is_level, names):
        by_term.setdefault(line.term, set()).update(model.aliases.get(line, ("", line.term))[1] for model in models)
    for line in filter(lambda line: line.is_level, names):
        names[line] |= by_term[line.term]
    wanted, unwanted = as_list(terms), as_list(omit)
    known = set().union(*names.values())
    renamable = {name for line in names for name in (line.name, line.section, *(p.variable for p in line.pieces))}
    renamable |= {piece.name for line in names for piece in line.pieces} | {c for m in models for c in m.columns}
    for option, given, choices in (("terms", wanted, known), ("omit", unwanted, known), ("rename", rename, renamable)):
        for name in given or ():
            if name not in choices:
                raise OptionError(f"{option} names {name!r}, which is not shown. {suggestion(name, sorted(choices))}")
    sections: dict[str, int] = {"": 0}
    places: dict[str, int] = {}
    for line in names:
        sections.setdefault(line.section, len(sections))
        places.setdefault(line.term, len(places))

    def order(line: Line) -> tuple[int, ...]:
        chosen = next((index for index, name in enumerate(wanted) if name in names[line]), 0)
        return line.ancillary, sections[line.section], chosen, line.term == INTERCEPT, places[line.term]

    kept = [line for line, own in names.items() if own.isdisjoint(unwanted) and (terms is None or own & set(wanted))]
    if not kept:
        raise OptionError("No term is left to show. Check `terms` and `omit`.")
    return sorted(kept, key=order)


def namer_for(models: Sequence[Estimates], rename: Mapping[str, str] | None, labels: bool = True) -> Namer:
    return Namer.of([model.labels for model in models if labels], {k: str(v) for k, v in (rename or {}).items()})
