"""Predicted probabilities or means along one predictor."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from polytome.data.columns import label_of
from polytome.errors import LimitError
from polytome.models.fitted import Fitted
from polytome.report.plots import canvas
from polytome.report.plots.estimates import chosen, name_lines
from polytome.report.tables.numbers import percent
from polytome.report.words import wording

_MOST_CURVES = 6
"""More outcomes than this get a panel each."""


def prediction_plot(
    fitted: Fitted[Any],
    frame: Any,
    x: str,
    by: str | None,
    discrete: bool,
    level: float,
    outcomes: str | Sequence[object] | None,
    whose: str = "",
) -> canvas.Plot:
    """`frame` has a row for each `value` of the column `x`, `group` of the column `by`, and `outcome`."""
    outcome = frame["outcome"].fillna("").to_numpy(object)
    group = np.array([label_of(value) for value in frame["group"]] if by else [""] * len(frame), object)
    shown, groups = chosen(list(dict.fromkeys(outcome)), outcomes), list(dict.fromkeys(group))
    if len(groups) > canvas.MOST_SERIES:
        raise LimitError(
            f"{by!r} has {len(groups):,} values, and a plot tells at most {canvas.MOST_SERIES} apart. "
            f"Choose some, as in at={{{by!r}: [...]}}."
        )
    together = not by and 1 < len(shown) <= (3 if discrete else _MOST_CURVES)
    titles, series = ([""], shown) if together else (shown, groups)
    ticks = list(dict.fromkeys(map(label_of, frame["value"]))) if discrete else []
    names = [canvas.folded(tick, 30) for tick in ticks]
    width, height = (4.6, 3.3) if len(titles) == 1 else (2.4, 2.3) if len(titles) <= 4 else (2.1, 1.7)
    if discrete:
        height = len(ticks) * max(0.15 * canvas.height_of(names) + 0.1, 0.11 * len(series) + 0.14) + 0.2
    figure, panels = canvas.panel_grid(titles, (width, height), (0.7 + 0.07 * canvas.length_of(names), 0.7))
    handles: list[Any] = []
    for axes, title in zip(panels, titles, strict=True):
        handles = []
        for index, name in enumerate(series):
            part = frame[outcome == name] if together else frame[(outcome == title) & (group == name)]
            if discrete:
                shift = (index - (len(series) - 1) / 2) * 0.75 / len(series)
                handles.append(_points(axes, [ticks.index(label_of(v)) + shift for v in part["value"]], part, index))
            else:
                handles.append(_curve(axes, part.sort_values("value"), index, marked=len(series) > 1))
    response = f"Predicted {wording.response_name(fitted)}, with {percent(level)} interval"
    chances = bool(fitted.model.outcomes) or wording.reading(fitted) in ("binary", "successes")
    if discrete:
        name_lines(panels, names)
        canvas.number_axis(panels[0], ticks=6 if len(panels) == 1 else 4)
        canvas.name_axes(figure, response, fitted.labels.get(x, x) + whose)
    else:
        panels[0].xaxis.set_major_locator(canvas.round_ticks(6 if len(panels) == 1 else 4))
        canvas.name_axes(figure, fitted.labels.get(x, x) + whose, response)
    if chances:
        top = min((panels[0].get_xlim() if discrete else panels[0].get_ylim())[1], 1.0)
        (panels[0].set_xlim if discrete else panels[0].set_ylim)(0, top)
    if len(series) > 1:
        what = getattr(getattr(fitted.model, "options", None), "alternative", None) or wording.outcome_name(fitted)
        canvas.add_legend(figure, handles, series, fitted.labels.get(by, by) if by else what)
    return figure


def _finite(part: Any) -> Any:
    values = part[["estimate", "conf_low", "conf_high"]].to_numpy(float).T
    return np.where(np.isfinite(values), values, np.nan)


def _points(axes: Any, places: list[float], part: Any, index: int) -> Any:
    estimate, low, high = _finite(part)
    axes.hlines(places, low, high, color=canvas.colour(index), linewidth=1.3)
    return axes.plot(estimate, places, linestyle="", clip_on=False, **canvas.marks(index))[0]


def _curve(axes: Any, part: Any, index: int, marked: bool) -> Any:
    along, (estimate, low, high) = part["value"].to_numpy(float), _finite(part)
    axes.fill_between(along, low, high, color=canvas.colour(index), alpha=0.15, linewidth=0)
    axes.grid(axis="y", color="#e8e8e8", linewidth=0.6)
    axes.margins(x=0)
    step = max(len(along) // 5, 1)
    style = canvas.marks(index) | {"markevery": (2 * index % step, step)} if marked else {"color": canvas.colour(index)}
    return axes.plot(along, estimate, linestyle=canvas.dashes(index), linewidth=1.5, **style)[0]
