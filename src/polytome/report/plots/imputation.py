"""The course of an imputation's chains, and its observed against its imputed values."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from polytome.data.names import match_name
from polytome.errors import DataError, LimitError, OptionError, suggestion
from polytome.imputation.record import Record
from polytome.report.arrange import check_shown
from polytome.report.plots import canvas

MOST_COLUMNS = canvas.MOST_PANELS // 2
_OBSERVED = "#c9dcea"
_IMPUTED = canvas.colour(1)
_MOST_NAMED_CATEGORIES = 12
_LONGEST_LABEL = 18


def imputation_plot(
    records: Mapping[str, Record], columns: Sequence[str], rename: Mapping[str, str], ax: canvas.UsersAxes
) -> Figure:
    chosen = _chosen(records, columns)
    check_shown("rename", rename, records)
    titles = []
    for name in chosen:
        record = records[name]
        followed = f"share of {record.labels[int(np.argmax(record.observed))]}" if record.labels else "mean"
        label = rename.get(name, name)
        titles += [f"{label}: imputed {followed}", f"{label}: {record.gaps:,} imputed"]
    across = 2 if len(chosen) <= 4 else 4
    sheet = canvas.panel_grid(titles, (3.0, 1.9), ax, (0.2, 0.2), share=(False, False), across=across)
    for name, left, right in zip(chosen, sheet.panels[::2], sheet.panels[1::2], strict=True):
        _draw_chains(left, records[name])
        (_draw_categories if records[name].labels else _draw_numbers)(right, records[name])
    handles = [Patch(color=_OBSERVED), Line2D([], [], color=_IMPUTED, linewidth=0.8, marker="o", markersize=3)]
    sheet.add_legend(handles, ["Observed", "Imputed, in each data set"])
    return sheet.figure


def _chosen(records: Mapping[str, Record], columns: Sequence[str]) -> list[str]:
    if not records:
        raise DataError("Nothing was imputed, so there is nothing to plot.")
    if len(columns) > MOST_COLUMNS:
        raise LimitError(f"The plot shows up to {MOST_COLUMNS} columns, not {len(columns):,}. Name fewer `columns`.")
    chosen = []
    for name in columns:
        if (own := match_name(name, records)) is None:
            raise OptionError(f"{name!r} was not imputed. {suggestion(name, records)}", "columns")
        chosen.append(own)
    return chosen or sorted(records, key=lambda name: -records[name].gaps)[:MOST_COLUMNS]


def _draw_chains(axes: Axes, record: Record) -> None:
    means = np.array(record.means).T
    axes.plot(np.arange(1, len(means) + 1), means, color=_IMPUTED, linewidth=0.7, alpha=0.6, marker=".", markersize=2)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(canvas.round_ticks(4))
    axes.set_xlabel("Iteration", **canvas.plain(canvas.SIZE - 1))


def _draw_numbers(axes: Axes, record: Record) -> None:
    edges = np.array(record.edges)
    axes.stairs(record.observed, edges, fill=True, color=_OBSERVED)
    axes.plot((edges[:-1] + edges[1:]) / 2, np.array(record.imputed).T, color=_IMPUTED, linewidth=0.7, alpha=0.6)
    canvas.number_axis(axes)
    axes.yaxis.set_major_locator(canvas.round_ticks(4))
    axes.set_ylabel("Share", **canvas.plain(canvas.SIZE - 1))


def _draw_categories(axes: Axes, record: Record) -> None:
    places = np.arange(len(record.labels))
    axes.barh(places, record.observed, color=_OBSERVED)
    axes.plot(np.array(record.imputed).T, places, color=_IMPUTED, linestyle="", marker="o", markersize=3, alpha=0.6)
    named = places[:: -(-len(places) // _MOST_NAMED_CATEGORIES)]
    labels = [canvas.folded(record.labels[place], _LONGEST_LABEL) for place in named]
    axes.set_yticks(named, labels, **canvas.plain(canvas.SIZE - 2))
    axes.invert_yaxis()
    canvas.number_axis(axes)
    axes.set_xlabel("Share", **canvas.plain(canvas.SIZE - 1))
