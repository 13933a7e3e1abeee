"""Any frame of estimates as lines and columns, laid out by its columns of labels."""

from collections.abc import Collection, Mapping
from math import nan
from typing import Any, NamedTuple

import pandas as pd

from polytome.data.code_lists import plain_label
from polytome.data.columns import label_of
from polytome.engine.variance.rubin import MISSING_INFORMATION
from polytome.errors import OptionError
from polytome.inference.estimates.table import at_level
from polytome.inference.unadjusted import coefficient_keys, unadjusted_behind
from polytome.report.estimates.base import REFERENCE, EstimateRow, Estimates, Line, Place
from polytome.report.estimates.of_fit import from_unadjusted
from polytome.report.labels import (
    TermPart,
    variable_named,
)

_NUMBERS = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")
_DESCRIPTORS = ("level", "kind", "outcome", "versus", "equation", "status", "interval")
_TEST = ("statistic", "p_value")
_FURTHER_NUMBERS = ("df", "p_adjusted", "first", "second", "baseline", "change", "change_error", MISSING_INFORMATION)
_SUBJECTS = ("variable", "term", "combination")
_KEEP_THEIR_LEVEL = ("coefficients", "contrasts")


def from_frame(frame: pd.DataFrame, level: float, reference: bool = False, exponentiate: bool = False) -> Estimates:
    """Any frame of estimates. A further column of labels, such as that of `by`, divides the lines into sections.

    Only unadjusted coefficients are exponentiated here: any other frame stays on its own scale.
    """
    if found := unadjusted_behind(frame):
        ratios = exponentiate or frame.attrs.get("null") == 1
        return from_unadjusted(found, set(coefficient_keys(frame)), level, ratios, reference)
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
