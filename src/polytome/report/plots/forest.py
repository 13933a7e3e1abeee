"""Estimates with their intervals, a line each: coefficients or marginal effects."""

import math
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from polytome.errors import LimitError, OptionError, suggestion
from polytome.report.estimates import Entry, Estimates, Line, as_list
from polytome.report.plots import canvas
from polytome.report.words.labels import Namer

MOST_LINES = 150
_NAME_WIDTH = 38
_LARGEST_RATIO = 1e100
"""A log axis overflows not far beyond this."""
_MOST_TOGETHER = 3
"""More columns than this get a panel each."""


def chosen(available: Sequence[str], outcomes: str | Sequence[object] | None) -> list[str]:
    for name in (wanted := as_list(outcomes)):
        if name not in available:
            advice = suggestion(name, available) if any(available) else "This model has only one."
            raise OptionError(f"outcomes names {name!r}, which is not in this plot. {advice}")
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
    ratio: bool = False,
    outcomes: str | Sequence[object] | None = None,
) -> canvas.Plot:
    columns = chosen(list(model.columns), outcomes)
    names, together = line_names(lines, namer), len(columns) <= _MOST_TOGETHER
    titles = list(map(namer.variable, columns))
    pitch = max(canvas.LINE * canvas.height_of(names) + 0.09, 0.12 * len(columns) + 0.12 if together else 0)
    size = (4.4 if together else 2.0, max(pitch * len(lines), 0.6) + 0.15)
    headings = titles if not together or len(columns) == 1 else [""]
    figure, panels = canvas.panel_grid(headings, size, (canvas.LETTER * canvas.length_of(names) + 0.3, 0.75))
    for index, column in enumerate(columns):
        shift = (index - (len(columns) - 1) / 2) * 0.75 / len(columns) if together else 0.0
        axes, style = (panels[0], index) if together else (panels[index], 0)
        entries = model.columns[column]
        _draw(axes, {place + shift: entries[line] for place, line in enumerate(lines) if line in entries}, style, ratio)
    for axes in panels:
        axes.axvline(float(ratio), color=canvas.GREY, linewidth=0.8, zorder=1)
    canvas.number_axis(panels[0], ratio, 6 if together else 3)
    name_lines(panels, names)
    canvas.name_axes(figure, scale)
    if together and len(columns) > 1:
        canvas.add_legend(figure, [Line2D([], [], **canvas.marks(index)) for index in range(len(columns))], titles)
    return figure


def _draw(axes: Axes, entries: Mapping[float, Entry], style: int, ratio: bool) -> None:
    def fits(value: float) -> bool:
        return 1 / _LARGEST_RATIO < value < _LARGEST_RATIO if ratio else math.isfinite(value)

    points = {place: entry for place, entry in entries.items() if fits(entry.estimate)}
    bars = [(y, e.conf_low, e.conf_high) for y, e in points.items() if fits(e.conf_low) and fits(e.conf_high)]
    if bars:
        axes.hlines(*zip(*bars, strict=True), color=canvas.colour(style), linewidth=1.3)
    axes.plot([entry.estimate for entry in points.values()], list(points), linestyle="", **canvas.marks(style))
    for place in entries.keys() - {bar[0] for bar in bars}:
        entry = entries[place]
        left = entry.estimate < (1 if ratio else 0)
        words = "no interval" if place in points and entry.status == "ok" else _why_not_drawn(entry, left, ratio)
        canvas.write_at_edge(axes, place, words, left, 8, canvas.colour(style))


def _why_not_drawn(entry: Entry, left: bool, ratio: bool) -> str:
    if entry.status == "ok":
        return "off the scale"
    if entry.status != "infinite":
        return entry.status
    if not left:
        return "infinite →"
    return "← zero" if ratio else "← infinite"
