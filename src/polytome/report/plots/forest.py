"""Estimates with their intervals, a line each: coefficients or marginal effects."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from polytome.errors import LimitError, OptionError, suggestion
from polytome.report.estimates import EstimateRow, Estimates, Line, as_list
from polytome.report.labels import Namer
from polytome.report.plots import canvas

MOST_LINES = 150
_NAME_WIDTH = 38
_REMARK_SIZE = 8
_LARGEST_RATIO = 1e100
"""A log axis overflows not far beyond this."""
_MOST_TOGETHER = 3
"""More columns than this get a panel each."""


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
    name = namer.whole(line.pieces)
    return f"{name} ({namer.variable(line.section)})" if line.section else name


def name_lines(panels: Sequence[Axes], names: Sequence[str]) -> None:
    for axes in panels:
        axes.set_yticks(range(len(names)), names, **canvas.plain())
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        for place in range(0, len(names), 2):
            axes.axhspan(place - 0.5, place + 0.5, color="#f3f3f3", linewidth=0, zorder=0)


def forest_plot(
    model: Estimates,
    lines: Sequence[Line],
    namer: Namer,
    scale: str,
    level: float,
    ratio: bool = False,
    outcomes: Sequence[Hashable] | Hashable = None,
) -> canvas.Plot:
    columns = chosen_outcomes(list(model.columns), outcomes)
    names, together = line_names(lines, namer), len(columns) <= _MOST_TOGETHER
    titles = list(map(namer.variable, columns))
    pitch = max(canvas.LINE * canvas.height_of(names) + 0.09, 0.12 * len(columns) + 0.12 if together else 0)
    size = (4.4 if together else 2.0, max(pitch * len(lines), 0.6) + 0.15)
    headings = titles if not together or len(columns) == 1 else [""]
    figure, panels = canvas.panel_grid(headings, size, (canvas.LETTER * canvas.length_of(names) + 0.3, 0.75))
    drawn = []
    for index, column in enumerate(columns):
        shift = (index - (len(columns) - 1) / 2) * 0.75 / len(columns) if together else 0.0
        found = model.columns[column]
        entries = {place + shift: found[line] for place, line in enumerate(lines) if line in found}
        drawn.append(_Series(panels[0], entries, index) if together else _Series(panels[index], entries, 0))
    for series in drawn:
        _draw(series, ratio)
    for axes in panels:
        axes.axvline(float(ratio), color=canvas.GREY, linewidth=0.8, zorder=1)
    canvas.number_axis(panels[0], ratio, 6 if together else 3)
    panels[0].autoscale_view()
    for series in drawn:
        _say_what_is_missing(series, ratio)
    name_lines(panels, names)
    lower_ends = [entry.conf_low for series in drawn for entry in series.entries.values()]
    canvas.name_axes(figure, canvas.with_interval(scale, level, lower_ends))
    if together and len(columns) > 1:
        canvas.add_legend(figure, [Line2D([], [], **canvas.marks(index)) for index in range(len(columns))], titles)
    return figure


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


def _say_what_is_missing(series: _Series, ratio: bool) -> None:
    ink = canvas.colour(series.style)
    for place, entry in series.entries.items():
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
