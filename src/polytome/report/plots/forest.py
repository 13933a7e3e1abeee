"""Estimates with their intervals, a line each: coefficients or marginal effects, of one model or several."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from polytome.errors import LimitError, OptionError, suggestion
from polytome.report.estimates.base import REFERENCE, EstimateRow, Estimates, Line
from polytome.report.labels import Namer, as_list
from polytome.report.plots import canvas
from polytome.report.tables.numbers import distinct_figures

MOST_LINES = 150
_NAME_WIDTH = 38
_REMARK_SIZE = 8
_LARGEST_RATIO = 1e100
"""A log axis overflows not far beyond this."""
_MOST_TOGETHER = 3
"""More columns than this get a panel each."""
_NUMBERS_WIDTH = 1.3
"""In inches."""

Entries = Mapping[Line, EstimateRow]


class _Series(NamedTuple):
    axes: Axes
    entries: Mapping[float, EstimateRow]
    """By their places on the vertical axis."""
    style: int


def chosen_outcomes(available: Sequence[str], outcomes: Sequence[Hashable] | Hashable) -> list[str]:
    for name in (wanted := as_list(outcomes)):
        if name not in available:
            advice = suggestion(name, available) if any(available) else "This model has only one."
            raise OptionError(f"outcomes names {name!r}, which is not in this plot. {advice}", "outcomes")
    return wanted or list(available)


def line_names(lines: Sequence[Line], namer: Namer) -> list[str]:
    if len(lines) > MOST_LINES:
        raise LimitError(f"The plot would have {len(lines):,} lines, and the limit is {MOST_LINES}. Name fewer terms.")
    return [canvas.folded(_line_name(line, namer), _NAME_WIDTH) for line in lines]


def _line_name(line: Line, namer: Namer) -> str:
    name = line.in_words(namer)
    return f"{name} ({namer.variable(line.section)})" if line.section else name


def name_lines(panels: Sequence[Axes], names: Sequence[str]) -> None:
    for axes in panels:
        axes.set_yticks(range(len(names)), names, **canvas.plain())
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        for place in range(0, len(names), 2):
            axes.axhspan(place - 0.5, place + 0.5, color="#f3f3f3", linewidth=0, zorder=0)


@dataclass(frozen=True)
class Forest:
    """What a forest plot shows."""

    models: Mapping[str, Estimates]
    """By their names in the legend."""
    lines: Sequence[Line]
    namer: Namer
    quantity: str
    level: float
    ratio: bool = False
    numbers: bool = False
    """Whether each estimate and its interval are also written out, on the right."""

    def draw(self, outcomes: Sequence[Hashable] | Hashable, ax: canvas.UsersAxes) -> Figure:
        available = dict.fromkeys(column for model in self.models.values() for column in model.columns)
        panels = self._panels(chosen_outcomes(list(available), outcomes))
        styles = list(dict.fromkeys(name for series in panels.values() for name in series))
        canvas.check_series(len(styles), "models")
        names = line_names(self.lines, self.namer)
        sheet = self._sheet(list(panels), len(styles), names, ax)
        drawn = [
            _Series(axes, self._placed(entries, styles.index(name), len(styles)), styles.index(name))
            for axes, series in zip(sheet.panels, panels.values(), strict=True)
            for name, entries in series.items()
        ]
        for series in drawn:
            _draw(series, self.ratio)
        for axes in sheet.panels:
            axes.axvline(float(self.ratio), color=canvas.GREY, linewidth=0.8, zorder=1)
        canvas.number_axis(sheet.panels[0], self.ratio, 6 if len(panels) == 1 else 3)
        sheet.panels[0].autoscale_view()
        for series in drawn:
            _say_what_is_missing(series, self.ratio)
        if self.numbers:
            _write_numbers(drawn, self.ratio)
        name_lines(sheet.panels, names)
        lower_ends = [entry.conf_low for series in drawn for entry in series.entries.values()]
        sheet.name_axes(canvas.with_interval(self.quantity, self.level, lower_ends))
        if len(styles) > 1:
            sheet.add_legend([Line2D([], [], **canvas.marks(index)) for index in range(len(styles))], styles)
        return sheet.figure

    def _panels(self, columns: Sequence[str]) -> dict[str, dict[str, Entries]]:
        """By each panel's title and each series' name. Models share a panel, and so do a few outcomes of one model."""
        titles = {column: self.namer.outcome(column) for column in columns}
        if len(set(titles.values())) < len(titles):
            raise OptionError("`rename` gives two outcomes one name. Give each its own.", "rename")
        if len(self.models) == 1 and 1 < len(columns) <= _MOST_TOGETHER:
            (model,) = self.models.values()
            return {"": {title: model.columns[column] for column, title in titles.items()}}
        return {
            title: {name: model.columns[column] for name, model in self.models.items() if column in model.columns}
            for column, title in titles.items()
        }

    def _sheet(self, titles: Sequence[str], series: int, names: Sequence[str], ax: canvas.UsersAxes) -> canvas.Sheet:
        per_series = canvas.LINE if self.numbers else 0.12
        pitch = max(canvas.LINE * canvas.height_of(names) + 0.09, per_series * series + 0.12)
        width = (4.0 if len(titles) == 1 else 2.0) + (_NUMBERS_WIDTH if self.numbers else 0.0)
        size = (width, max(pitch * len(self.lines), 0.6) + 0.15)
        return canvas.panel_grid(titles, size, ax, (canvas.LETTER * canvas.length_of(names) + 0.5, 0.75))

    def _placed(self, entries: Entries, index: int, count: int) -> dict[float, EstimateRow]:
        shift = canvas.dodge(index, count)
        return {place + shift: entries[line] for place, line in enumerate(self.lines) if line in entries}


def _write_numbers(drawn: Sequence[_Series], ratio: bool) -> None:
    for series in drawn:
        for place, entry in series.entries.items():
            series.axes.annotate(
                _in_figures(entry, ratio),
                (1, place),
                (8, 0),
                xycoords=series.axes.get_yaxis_transform(),
                textcoords="offset points",
                va="center",
                annotation_clip=False,
                **canvas.plain(_REMARK_SIZE),
            )


def _in_figures(entry: EstimateRow, ratio: bool) -> str:
    if entry.status == REFERENCE.status:
        return f"{ratio:d} (reference)"
    if not math.isfinite(entry.estimate):
        return ""
    estimate, low, high = distinct_figures(entry.estimate, entry.conf_low, entry.conf_high, null=float(ratio))
    return estimate if math.isnan(entry.conf_low) else f"{estimate} ({low}, {high})"


def _on_axis(ratio: bool, *values: float) -> bool:
    if ratio:
        return all(1 / _LARGEST_RATIO < value < _LARGEST_RATIO for value in values)
    return all(map(math.isfinite, values))


def _draw(series: _Series, ratio: bool) -> None:
    axes, entries, style = series
    points = {place: entry for place, entry in entries.items() if _on_axis(ratio, entry.estimate)}
    bars = [(y, e.conf_low, e.conf_high) for y, e in points.items() if _on_axis(ratio, e.conf_low, e.conf_high)]
    if bars:
        axes.hlines(*zip(*bars, strict=True), color=canvas.colour(style), linewidth=1.3)
    axes.plot([entry.estimate for entry in points.values()], list(points), linestyle="", **canvas.marks(style))
    if places := [place for place, entry in entries.items() if entry.status == REFERENCE.status]:
        axes.plot([float(ratio)] * len(places), places, linestyle="", markerfacecolor="white", **canvas.marks(style))


def _say_what_is_missing(series: _Series, ratio: bool) -> None:
    ink = canvas.colour(series.style)
    for place, entry in series.entries.items():
        if entry.status == REFERENCE.status:
            continue
        if not _on_axis(ratio, entry.estimate):
            left = entry.estimate < (1 if ratio else 0)
            canvas.write_at_edge(series.axes, place, _why_not_drawn(entry, left, ratio), left, _REMARK_SIZE, ink)
        elif not _on_axis(ratio, entry.conf_low, entry.conf_high):
            canvas.write_beside(series.axes, (entry.estimate, place), "no interval", _REMARK_SIZE, ink)


def _why_not_drawn(entry: EstimateRow, left: bool, ratio: bool) -> str:
    if entry.status == "ok":
        return "off the scale"
    if entry.status != "infinite":
        return entry.status
    if not left:
        return "infinite →"
    return "← zero" if ratio else "← infinite"
