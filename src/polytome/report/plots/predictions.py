"""Predicted probabilities or means along one predictor."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from polytome.arrays import Floats
from polytome.data.columns import label_of
from polytome.errors import LimitError
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.report.plots import canvas
from polytome.report.plots.forest import chosen_outcomes, name_lines

_MOST_POINTS = 3
_MOST_CURVES = 6
"""More outcomes than these get a panel each."""


def prediction_plot(
    fitted: Fitted[Model],
    frame: pd.DataFrame,
    x: str,
    by: str | None,
    discrete: bool,
    level: float,
    outcomes: Sequence[Hashable] | Hashable,
    whose: str = "",
) -> canvas.Plot:
    """`frame` has a row for each `value` of the column `x`, `group` of the column `by`, and `outcome`."""
    outcome = frame["outcome"].fillna("").to_numpy(object)
    group = np.array([label_of(value) for value in frame["group"]] if by else [""] * len(frame), object)
    shown, groups = chosen_outcomes(list(dict.fromkeys(outcome)), outcomes), list(dict.fromkeys(group))
    if len(groups) > canvas.MOST_SERIES:
        raise LimitError(
            f"{by!r} has {len(groups):,} values, and a plot tells at most {canvas.MOST_SERIES} apart. "
            f"Choose some, as in at={{{by!r}: [...]}}."
        )
    together = not by and 1 < len(shown) <= (_MOST_POINTS if discrete else _MOST_CURVES)
    titles, series = ([""], shown) if together else (shown, groups)
    ticks = list(dict.fromkeys(map(label_of, frame["value"]))) if discrete else []
    names = [canvas.folded(tick, 30) for tick in ticks]
    width, height = canvas.for_panels(len(titles), one=(4.6, 3.3), few=(2.4, 2.3), many=(2.1, 1.7))
    if discrete:
        height = len(ticks) * max(canvas.LINE * canvas.height_of(names) + 0.1, 0.11 * len(series) + 0.14) + 0.2
    figure, panels = canvas.panel_grid(titles, (width, height), (0.7 + canvas.LETTER * canvas.length_of(names), 0.7))
    handles: list[Line2D] = []
    for axes, title in zip(panels, titles, strict=True):
        handles = []
        for index, name in enumerate(series):
            part = frame[outcome == name] if together else frame[(outcome == title) & (group == name)]
            if discrete:
                shift = (index - (len(series) - 1) / 2) * 0.75 / len(series)
                handles.append(_points(axes, [ticks.index(label_of(v)) + shift for v in part["value"]], part, index))
            else:
                handles.append(_curve(axes, part.sort_values("value"), index, marked=len(series) > 1))
    wording = fitted.wording
    plotted = frame[np.isin(outcome, shown)]
    response = canvas.with_interval(f"Predicted {wording.prediction}", level, plotted["conf_low"])
    if plotted["estimate"].isna().any():
        response += ". Gaps have no prediction: see the fit's notes"
    if discrete:
        name_lines(panels, names)
        canvas.number_axis(panels[0], ticks=6 if len(panels) == 1 else 4)
        canvas.name_axes(figure, response, wording.label(x) + whose)
    else:
        panels[0].xaxis.set_major_locator(canvas.round_ticks(6 if len(panels) == 1 else 4))
        canvas.name_axes(figure, wording.label(x) + whose, response)
    if wording.predicts_probability:
        top = min((panels[0].get_xlim() if discrete else panels[0].get_ylim())[1], 1.0)
        (panels[0].set_xlim if discrete else panels[0].set_ylim)(0, top)
    if len(series) > 1:
        canvas.add_legend(figure, handles, series, wording.label(by) if by else wording.outcomes_heading)
    return figure


def _finite(part: pd.DataFrame) -> Floats:
    values = part[["estimate", "conf_low", "conf_high"]].to_numpy(float).T
    return np.where(np.isfinite(values), values, np.nan)


def _points(axes: Axes, places: list[float], part: pd.DataFrame, index: int) -> Line2D:
    estimate, low, high = _finite(part)
    axes.hlines(places, low, high, color=canvas.colour(index), linewidth=1.3)
    return axes.plot(estimate, places, linestyle="", clip_on=False, **canvas.marks(index))[0]


def _curve(axes: Axes, part: pd.DataFrame, index: int, marked: bool) -> Line2D:
    along, (estimate, low, high) = part["value"].to_numpy(float), _finite(part)
    axes.fill_between(along, low, high, color=canvas.colour(index), alpha=0.15, linewidth=0)
    axes.grid(axis="y", color="#e8e8e8", linewidth=0.6)
    # The axis spans every value, also where there is no prediction.
    axes.update_datalim(np.column_stack([along, along]), updatey=False)
    axes.margins(x=0)
    step = max(len(along) // 5, 1)
    style = canvas.marks(index) | {"markevery": (2 * index % step, step)} if marked else {"color": canvas.colour(index)}
    return axes.plot(along, estimate, linestyle=canvas.dashes(index), linewidth=1.5, **style)[0]
