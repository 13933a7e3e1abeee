"""ROC curves, with the area under each."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from polytome.arrays import Floats
from polytome.inference.diagnostics.roc import area_estimates, curve_table
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.report.arrange import check_shown
from polytome.report.labels import Namer
from polytome.report.plots import canvas
from polytome.report.plots.forest import chosen_outcomes
from polytome.report.plots.of_results import Look
from polytome.report.tables.numbers import percent

# A curve is drawn to within one part in this many, which no eye can see.
_RESOLUTION = 2_000


def roc_plot(fitted: Fitted[Model], look: Look) -> Figure:
    check_shown("rename", look.rename, {fitted.model.outcome.name, *fitted.model.outcomes})
    namer = Namer.of([fitted.labels], look.rename)
    curves, areas = curve_table(fitted), area_estimates(fitted).frame(look.level)
    outcomes = chosen_outcomes(list(areas["outcome"].fillna("")), look.outcomes)
    of_event = fitted.model.wording(namer.labels).prediction
    titles = [namer.outcome(outcome) or f"Predicted {of_event}" for outcome in outcomes]
    side = canvas.for_panels(len(titles), one=3.8, few=2.6, many=2.2)
    sheet = canvas.panel_grid(titles, (side, side), look.ax)
    for axes, outcome in zip(sheet.panels, outcomes, strict=True):
        axes.plot([0, 1], [0, 1], color=canvas.GREY, linewidth=0.8, linestyle="--")
        axes.plot(*_points(curves[curves["outcome"].fillna("") == outcome]), color=canvas.colour(0), linewidth=1.4)
        words = _area_in_words(areas[areas["outcome"].fillna("") == outcome].iloc[0], look.level)
        axes.text(0.97, 0.04, words, ha="right", va="bottom", transform=axes.transAxes, **canvas.plain(canvas.SIZE - 1))
        axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), aspect="equal")
    sheet.name_axes("1 \N{MINUS SIGN} specificity", "Sensitivity")
    return sheet.figure


def _points(curve: pd.DataFrame) -> Floats:
    """Only those at which the curve enters or leaves a cell of a fine grid."""
    points = np.array([1 - curve["specificity"], curve["sensitivity"]])
    moves = np.diff(np.floor(points * _RESOLUTION), axis=1).any(axis=0)
    return points[:, np.append(True, moves) | np.append(moves, True)]


def _area_in_words(row: pd.Series, level: float) -> str:
    area = f"Area {row['estimate']:.3f}"
    if np.isnan(row["conf_low"]):
        return area
    return f"{area}\n{percent(level)} interval {row['conf_low']:.3f} to {row['conf_high']:.3f}"
