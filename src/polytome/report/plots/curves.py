"""Predictions or effects along one variable: curves with bands or, along categories, points with intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from polytome.arrays import Floats
from polytome.report.plots import canvas
from polytome.report.plots.forest import name_lines

_MOST_POINTS = 3
_MOST_CURVES = 6
"""More outcomes than these get a panel each."""
MODEL, GROUP, OUTCOME, EFFECT = FACETS = ("model", "group", "outcome", "effect")
"""The columns of text that tell curves apart. The first that varies gives the series, and the others the panels."""


@dataclass(frozen=True)
class Curves:
    points: pd.DataFrame
    """`value`, `estimate`, `conf_low`, `conf_high` and the `FACETS`. Values are text where they are categories."""
    along: str
    quantity: str
    level: float
    headings: Mapping[str, str]
    """Over the legend of a facet."""
    null: float | None = None
    """The value that means no effect, where there is one."""
    is_probability: bool = False

    @property
    def discrete(self) -> bool:
        return not pd.api.types.is_numeric_dtype(self.points["value"])

    def draw(self, ax: canvas.UsersAxes) -> Figure:
        by_series, by_panel = self._layout()
        series = list(dict.fromkeys(self.points[by_series]))
        canvas.check_series(len(series), f"values of {self.headings.get(by_series) or by_series}", "Choose in `at`.")
        panels = dict(list(self.points.groupby(self._titles(by_panel), sort=False)))
        ticks = list(dict.fromkeys(self.points["value"])) if self.discrete else []
        sheet = self._sheet(list(map(str, panels)), ticks, len(series), ax)
        for axes, panel in zip(sheet.panels, panels.values(), strict=True):
            for name, part in panel.groupby(by_series, sort=False):
                index = series.index(name)
                if self.discrete:
                    shift = canvas.dodge(index, len(series))
                    _points(axes, [ticks.index(value) + shift for value in part["value"]], part, index)
                else:
                    _curve(axes, part.sort_values("value"), index)
            if self.null is not None:
                (axes.axvline if self.discrete else axes.axhline)(self.null, color=canvas.GREY, linewidth=0.8, zorder=1)
        self._finish_axes(sheet, ticks)
        if len(series) > 1:
            styles = map(_point_style if self.discrete else _curve_style, range(len(series)))
            sheet.add_legend([Line2D([], [], **style) for style in styles], series, self.headings.get(by_series, ""))
        return sheet.figure

    def _layout(self) -> tuple[str, list[str]]:
        """The facet whose values share a panel, and the facets that have a panel for each value."""
        counts = {facet: self.points[facet].nunique() for facet in FACETS}
        few_outcomes = counts[OUTCOME] <= (_MOST_POINTS if self.discrete else _MOST_CURVES)
        candidates = (MODEL, GROUP, OUTCOME) if few_outcomes else (MODEL, GROUP)
        by_series = next((facet for facet in candidates if counts[facet] > 1), MODEL)
        return by_series, [facet for facet in (EFFECT, OUTCOME, GROUP) if facet != by_series]

    def _titles(self, facets: Sequence[str]) -> pd.Series:
        parts = self.points[list(facets)]
        if GROUP in facets:
            heading = self.headings.get(GROUP, "")
            parts = parts.assign(group=[name and f"{heading}: {name}" for name in parts[GROUP]])
        return pd.Series([", ".join(filter(None, row)) for row in parts.itertuples(index=False)], self.points.index)

    def _sheet(self, titles: Sequence[str], ticks: Sequence[str], series: int, ax: canvas.UsersAxes) -> canvas.Sheet:
        width, height = canvas.for_panels(len(titles), one=(4.6, 3.3), few=(2.4, 2.3), many=(2.1, 1.7))
        names = _folded(ticks)
        if self.discrete:
            height = len(ticks) * max(canvas.LINE * canvas.height_of(names) + 0.1, 0.11 * series + 0.14) + 0.2
        # The effects of different variables have different units.
        one_scale = self.points[EFFECT].nunique() == 1
        share = (one_scale, True) if self.discrete else (True, one_scale)
        return canvas.panel_grid(
            titles, (width, height), ax, (0.7 + canvas.LETTER * canvas.length_of(names), 0.7), share
        )

    def _finish_axes(self, sheet: canvas.Sheet, ticks: Sequence[str]) -> None:
        first, most_ticks = sheet.panels[0], 6 if len(sheet.panels) == 1 else 4
        response = canvas.with_interval(self.quantity, self.level, self.points["conf_low"])
        if self.points["estimate"].isna().any():
            response += ". Gaps have no estimate: see the fit's notes"
        if self.discrete:
            name_lines(sheet.panels, _folded(ticks))
            canvas.number_axis(first, ticks=most_ticks)
            sheet.name_axes(response, self.along if any(ticks) else "")
        else:
            first.xaxis.set_major_locator(canvas.round_ticks(most_ticks))
            sheet.name_axes(self.along, response)
        if self.is_probability:
            top = min((first.get_xlim() if self.discrete else first.get_ylim())[1], 1.0)
            (first.set_xlim if self.discrete else first.set_ylim)(0, top)


def _folded(ticks: Sequence[str]) -> list[str]:
    return [canvas.folded(tick, 30) for tick in ticks]


def _finite(part: pd.DataFrame) -> Floats:
    values = part[["estimate", "conf_low", "conf_high"]].to_numpy(float).T
    return np.where(np.isfinite(values), values, np.nan)


def _point_style(index: int) -> canvas.Style:
    return {"linestyle": "", **canvas.marks(index)}


def _curve_style(index: int) -> canvas.Style:
    """Dashes are the second cue. Markers would look like observations."""
    return {"color": canvas.colour(index), "linestyle": canvas.dashes(index), "linewidth": 1.6}


def _points(axes: Axes, places: list[float], part: pd.DataFrame, index: int) -> None:
    estimate, low, high = _finite(part)
    axes.hlines(places, low, high, color=canvas.colour(index), linewidth=1.3)
    axes.plot(estimate, places, clip_on=False, **_point_style(index))


def _curve(axes: Axes, part: pd.DataFrame, index: int) -> None:
    along, (estimate, low, high) = part["value"].to_numpy(float), _finite(part)
    axes.fill_between(along, low, high, color=canvas.colour(index), alpha=0.15, linewidth=0)
    axes.grid(axis="y", color="#e8e8e8", linewidth=0.6)
    # The axis spans every value, also where there is no estimate.
    axes.update_datalim(np.column_stack([along, along]), updatey=False)
    axes.margins(x=0)
    axes.plot(along, estimate, **_curve_style(index))
