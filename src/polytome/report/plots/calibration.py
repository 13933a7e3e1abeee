"""Observed against predicted outcomes: calibration, or a hanging rootogram for counts."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from polytome.inference.diagnostics.calibration import calibration_table, rootogram_table
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.report.labels import Namer
from polytome.report.plots import canvas
from polytome.report.plots.forest import chosen_outcomes


def calibration_plot(
    fitted: Fitted[Model],
    groups: int,
    level: float,
    outcomes: Sequence[Hashable] | Hashable,
    namer: Namer,
    ax: canvas.UsersAxes,
) -> Figure:
    frame = calibration_table(fitted, groups, level)
    outcome = frame["outcome"].fillna("")
    titles = chosen_outcomes(list(dict.fromkeys(outcome)), outcomes)
    side = canvas.for_panels(len(titles), one=3.8, few=2.4, many=2.0)
    sheet = canvas.panel_grid([namer.outcome(title) for title in titles], (side, side - 0.1), ax, share=(False, False))
    for axes, title in zip(sheet.panels, titles, strict=True):
        part = frame[outcome == title]
        axes.vlines(part["predicted"], part["conf_low"], part["conf_high"], color=canvas.colour(0), linewidth=1)
        axes.plot(part["predicted"], part["observed"], linestyle="", **canvas.marks(0))
        ends = (*axes.get_xlim(), *axes.get_ylim())
        limits = min(ends), max(ends)
        axes.plot(limits, limits, color=canvas.GREY, linewidth=0.8, linestyle="--", zorder=1)
        axes.set(xlim=limits, ylim=limits)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(canvas.round_ticks(6 if len(titles) == 1 else 4))
    observed = "share" if fitted.wording.predicts_probability else "mean"
    sheet.name_axes(f"Predicted {fitted.model.wording(namer.labels).prediction}", f"Observed {observed}")
    return sheet.figure


def rootogram_plot(fitted: Fitted[Model], top: int | None, namer: Namer, ax: canvas.UsersAxes) -> Figure:
    """Bars hang from the expected curve, so one that ends off the zero line shows a misfit."""
    frame = rootogram_table(fitted, top)
    # A truncated model has no zeros to show.
    frame = frame[(frame["observed"] + frame["expected"]).cumsum() > 0]
    observed, expected = np.sqrt(frame["observed"]), np.sqrt(frame["expected"])
    sheet = canvas.panel_grid([""], (5.0, 3.2), ax)
    (axes,) = sheet.panels
    axes.use_sticky_edges = False
    bars = axes.bar(
        frame["count"], observed, 0.85, expected - observed, color="#c9dcea", edgecolor=canvas.colour(0), lw=0.5
    )
    (curve,) = axes.plot(frame["count"], expected, color=canvas.colour(1), marker="o", markersize=3, linewidth=1.3)
    axes.axhline(0, color="black", linewidth=0.8)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    sheet.name_axes(namer.variable(fitted.model.outcome.name), "Square root of frequency")
    sheet.add_legend([bars[0], curve], ["Observed", "Expected"])
    return sheet.figure
