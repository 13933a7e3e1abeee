"""Long's odds-ratio plot: every contrast between a multinomial's outcomes at once."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from polytome.errors import LimitError, OptionError, suggestion
from polytome.inference.coefficients import contrast_table
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.report.estimates.base import Estimates, Line
from polytome.report.labels import Namer
from polytome.report.plots import canvas
from polytome.report.plots.forest import line_names, name_lines

MOST_OUTCOMES = 26
"""One for each letter."""
_MOST_WITH_BOLD_LINKS = 6
_LARGEST_LOG = 200
"""A log axis overflows not far beyond this."""


def symbols(outcomes: Sequence[str]) -> list[str]:
    """Initials where they tell the outcomes apart, and otherwise A, B, C."""
    initials = [name[:1].upper()[:1] for name in outcomes]
    if len(set(initials)) == len(initials) and all(letter.isascii() and letter.isalnum() for letter in initials):
        return initials
    return [chr(ord("A") + index) for index in range(len(outcomes))]


def _steps(lines: Sequence[Line], per: Mapping[str, float]) -> list[float]:
    numeric = [line.name for line in lines if not line.is_level]
    for name in per:
        if name not in numeric:
            raise OptionError(
                f"per names {name!r}, which is not a numeric term here. {suggestion(name, numeric)}", "per"
            )
    return [per.get(line.name, 1) for line in lines]


def _why_not_drawn(status: str, log: float) -> str:
    if status == "ok":
        return "off the scale"
    if math.isinf(log):
        return "0" if log < 0 else "∞"
    return status


def odds_plot(
    fitted: Fitted[Model],
    model: Estimates,
    lines: Sequence[Line],
    namer: Namer,
    level: float,
    per: Mapping[str, float],
    ax: canvas.UsersAxes,
) -> Figure:
    outcomes, base, steps = fitted.model.outcomes, fitted.model.base, _steps(lines, per)
    if len(outcomes) > MOST_OUTCOMES:
        raise LimitError(f"An odds plot shows at most {MOST_OUTCOMES} outcomes, not {len(outcomes):,}. Use plot_coef.")
    named = zip(line_names(lines, namer), steps, strict=True)
    names = [name if step == 1 else f"{name}\nper {step:g}" for name, step in named]
    contrasts = contrast_table(fitted, level)
    alike = dict(list(contrasts[contrasts["p_value"] >= 1 - level].groupby("term")))
    pitch = max(canvas.LINE * canvas.height_of(names) + 0.1, 0.3 + 0.13 * len(outcomes))
    margin = (canvas.LETTER * canvas.length_of(names) + 0.3, 0.9)
    sheet = canvas.panel_grid([""], (4.8, pitch * len(lines)), ax, margin)
    (axes,) = sheet.panels
    shown = [namer.outcome(name) for name in outcomes]
    shifts, letters = (np.arange(len(outcomes)) - (len(outcomes) - 1) / 2) * 0.85 / len(outcomes), symbols(shown)
    for place, (line, step) in enumerate(zip(lines, steps, strict=True)):
        logs = [0.0 if name == base else model.columns[name][line].estimate * step for name in outcomes]
        points = {}
        for index, (name, log) in enumerate(zip(outcomes, logs, strict=True)):
            y = place + shifts[index]
            if abs(log) < _LARGEST_LOG:
                points[name] = (math.exp(log), y)
                axes.plot(*points[name], "o", markersize=11, color="white", markeredgecolor=canvas.colour(index))
                axes.text(*points[name], letters[index], ha="center", va="center_baseline", **canvas.plain(7))
                continue
            words = _why_not_drawn(model.columns[name][line].status, log)
            canvas.write_at_edge(axes, y, f"{letters[index]}: {words}", log < 0, 7)
        if (pairs := alike.get(model.aliases[line][0])) is not None:
            both = zip(pairs["outcome"], pairs["versus"], strict=True)
            segments = [(points[a], points[b]) for a, b in both if a in points and b in points]
            thin = len(outcomes) > _MOST_WITH_BOLD_LINKS
            width, alpha = (0.4, 0.6) if thin else (1.0, 1.0)
            axes.add_collection(LineCollection(segments, zorder=1.5, color=canvas.GREY, linewidth=width, alpha=alpha))
    axes.axvline(1, color=canvas.GREY, linewidth=0.8, linestyle=":", zorder=1)
    canvas.number_axis(axes, True, 6)
    name_lines([axes], names)
    sheet.name_axes(f"Odds ratio against {namer.outcome(str(base))}")
    dot: canvas.Style = {"marker": "o", "linestyle": "", "markersize": 8, "color": "white"}
    handles = [Line2D([], [], markeredgecolor=canvas.colour(index), **dot) for index in range(len(outcomes))]
    keys = [f"{letter}: {name}" for letter, name in zip(letters, shown, strict=True)]
    link = Line2D([], [], color=canvas.GREY, linewidth=1)
    sheet.add_legend([*handles, link], [*keys, f"Not told apart, p ≥ {1 - level:.3g}"])
    return sheet.figure
