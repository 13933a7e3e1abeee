"""The caterpillar plot: each group's random effect with its interval, in rising order."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from polytome.report.plots import canvas
from polytome.report.plots.canvas import UsersAxes

# With more groups their names would overlap, so only their ranks are shown.
_MOST_NAMED = 40
# With more, a vector file would be huge, and the intervals merge into a band anyway.
_MOST_AS_VECTORS = 2_000
_LONGEST_NAME = 24


def caterpillar_plot(effects: pd.DataFrame, level: float, ax: UsersAxes, with_names: bool = True) -> Figure:
    """`effects` is the frame of `random_effects`. Each effect has a panel, with an order of its own."""
    parts = list(effects.fillna({"equation": ""}).groupby(["group", "equation", "term"], sort=False))
    titles = [f"{equation}: {term} | {group}".removeprefix(": ") for (group, equation, term), _ in parts]
    most_named = _MOST_NAMED if with_names else 0
    named = [part for _, part in parts if len(part) <= most_named]
    height = max([3.0, *(canvas.LINE * len(part) for part in named)])
    longest = max([0, *(min(int(part["level"].str.len().max()), _LONGEST_NAME) for part in named)])
    sheet = canvas.panel_grid(titles, (3.2 + canvas.LETTER * longest, height), ax, share=(False, False))
    for axes, (_, part) in zip(sheet.panels, parts, strict=True):
        part = part.sort_values("estimate", kind="stable")
        ranks, is_few = np.arange(1, len(part) + 1), len(part) <= _MOST_NAMED
        style: canvas.Style = {"color": canvas.colour(0), "rasterized": len(part) > _MOST_AS_VECTORS}
        axes.axvline(0, color=canvas.GREY, linewidth=0.8, linestyle="--")
        axes.hlines(ranks, part["conf_low"], part["conf_high"], linewidth=1, alpha=1 if is_few else 0.3, **style)
        axes.plot(part["estimate"], ranks, "o", markersize=4 if is_few else 1.5, **style)
        if len(part) <= most_named:
            names = [canvas.folded(name[:_LONGEST_NAME], 2 * _LONGEST_NAME) for name in part["level"]]
            axes.set_yticks(ranks, names, **canvas.plain(canvas.SIZE - 1))
        canvas.number_axis(axes)
    groups = "Group" if len(named) == len(parts) else "Groups in rising order"
    sheet.name_axes(canvas.with_interval("Random effect", level, effects["conf_low"]), groups)
    return sheet.figure
