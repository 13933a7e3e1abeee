"""What the plots share: figures that stand apart from pyplot, colours with second cues, and users' text as text."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpecBase
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.typing import LineStyleType
from numpy.typing import ArrayLike

from polytome.errors import LimitError, OptionError
from polytome.report.tables.lettering import visible, wrap
from polytome.report.tables.numbers import percent

# The palette of Okabe and Ito, without its yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
GREY = "#666666"
_MARKERS = "os^DvPX<>*hp"
_DASHES: tuple[LineStyleType, ...] = ("-", "--", "-.", ":", (0, (5, 1.5, 1, 1.5, 1, 1.5)), (0, (8, 2)))
MOST_SERIES = len(_MARKERS)
MOST_PANELS = 36
_MOST_ACROSS = 4
_PANELS_ACROSS = {1: 1, 2: 2, 3: 3, 4: 2, 5: 3, 6: 3, 9: 3}
"""For these numbers of panels, fewer columns fill the grid better."""
_FEW_PANELS = 4
_GAP = 7
"""Between a marker and its words, in points."""
SIZE = 9
LETTER = 0.07
LINE = 0.15
"""The width of a letter and the height of a line of text of that size, in inches."""
_CJK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Microsoft YaHei",
    "Yu Gothic",
    "Malgun Gothic",
    "Arial Unicode MS",
)

T = TypeVar("T")
Style = dict[str, Any]
"""Keywords of matplotlib, which has no type for them."""
UsersAxes = object
"""What the option `ax` holds: None, axes, or an array of them. `panel_grid` checks it."""


class Plot(Figure):
    """A matplotlib figure that pyplot does not hold. It shows in a notebook, and `show` opens it in a script."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()

    def show(self, warn: bool = True) -> None:
        from matplotlib import pyplot

        pyplot.figure(FigureClass=lambda *_, **__: self)  # type: ignore[arg-type]
        pyplot.show()


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marks(index: int) -> Style:
    """Each series has a shape of its own, so that colour is never the only cue."""
    return {"color": colour(index), "marker": _MARKERS[index % len(_MARKERS)], "markersize": 4.5}


def dodge(index: int, count: int) -> float:
    """How far one of several series stands from the line that they share."""
    return (index - (count - 1) / 2) * 0.75 / count


def check_series(count: int, what: str, advice: str = "Give fewer.") -> None:
    if count > MOST_SERIES:
        raise LimitError(f"There are {count:,} {what}, and a plot tells at most {MOST_SERIES} apart. {advice}")


def dashes(index: int) -> LineStyleType:
    return _DASHES[index % len(_DASHES)]


@cache
def _fallback_fonts() -> list[str]:
    from matplotlib.font_manager import fontManager

    installed = {font.name for font in fontManager.ttflist}
    return [name for name in _CJK_FONTS if name in installed]


def plain(size: float = SIZE) -> Style:
    """Text properties under which dollar signs and backslashes mean themselves."""
    family = [*mpl.rcParams["font.family"], *_fallback_fonts()]
    return {"parse_math": False, "usetex": False, "fontsize": size, "fontfamily": family}


def folded(text: str, width: int) -> str:
    return "\n".join(wrap(visible(text), width))


def height_of(texts: Sequence[str]) -> int:
    return max((text.count("\n") + 1 for text in texts), default=0)


def length_of(texts: Sequence[str]) -> int:
    return max((len(line) for text in texts for line in text.split("\n")), default=0)


def for_panels(count: int, one: T, few: T, many: T) -> T:
    """The size that suits so many panels."""
    if count == 1:
        return one
    return few if count <= _FEW_PANELS else many


def write_at_edge(axes: Axes, place: float, text: str, left: bool, size: float, ink: str = "black") -> None:
    """Words for what has no place on the horizontal axis."""
    x, side = (0.01, "left") if left else (0.99, "right")
    axes.text(x, place, text, color=ink, transform=axes.get_yaxis_transform(), ha=side, va="center", **plain(size))


def write_beside(axes: Axes, point: tuple[float, float], text: str, size: float, ink: str) -> None:
    """Words on the side of a point that has more room. Call it once the horizontal axis is settled."""
    across, _ = (axes.transScale + axes.transLimits).transform(point)
    gap, side = (-_GAP, "right") if across > 0.5 else (_GAP, "left")
    axes.annotate(text, point, (gap, 0), textcoords="offset points", color=ink, ha=side, va="center", **plain(size))


def with_interval(quantity: str, level: float, lower_ends: ArrayLike) -> str:
    """An axis promises no interval where there is none to draw."""
    if np.isnan(lower_ends).all():
        return f"{quantity} (no interval can be estimated)"
    return f"{quantity}, with {percent(level)} interval"


@dataclass(frozen=True)
class Sheet:
    """The panels of one plot, in a figure of their own or among the user's axes."""

    figure: Figure
    panels: list[Axes]
    columns: int
    is_own: bool
    """Whether the figure holds nothing else, so that it may grow and take labels at its edges."""

    def name_axes(self, x: str = "", y: str = "") -> None:
        width, height = self.figure.get_size_inches()
        if self.is_own and len(self.panels) > 1:
            if x:
                self.figure.supxlabel(folded(x, int(width * 12)), **plain())
            if y:
                self.figure.supylabel(folded(y, int(height * 10)), **plain())
            return
        if not self.is_own:
            width, height = (side / self.figure.dpi for side in self.panels[0].bbox.size)
        for axes in self.panels[-self.columns :]:
            axes.set_xlabel(folded(x, int(min(width, 5.0) * 12.5)), **plain())
        for axes in self.panels[:: self.columns]:
            axes.set_ylabel(folded(y, int(height * 10)), **plain())

    def add_legend(self, handles: Sequence[Artist], names: Sequence[str], title: str = "") -> None:
        """A legend on the right, for which a figure of our own grows."""
        texts, heading = [folded(name, 26) for name in names], folded(title, 28)
        # Matplotlib would leave out a name that starts with an underscore, so the names go in afterwards.
        blanks = ["x"] * len(texts)
        if self.is_own:
            legend = self.figure.legend(handles, blanks, loc="outside right center", frameon=False, handlelength=2.8)
            width, height = self.figure.get_size_inches()
            needed = sum(0.16 * height_of([text]) + 0.07 for text in [*texts, heading]) + 0.3
            self.figure.set_size_inches(width + 0.75 + LETTER * length_of([*texts, heading]), max(height, needed))
        else:
            legend = self.panels[self.columns - 1].legend(handles, blanks, edgecolor="none", handlelength=2.8)
        for artist, text in zip(legend.get_texts(), texts, strict=True):
            artist.set(text=text, **plain())
        legend.set_title(heading)
        legend.get_title().set(**plain(), fontweight="bold")


def panel_grid(
    titles: Sequence[str],
    size: tuple[float, float],
    ax: UsersAxes,
    margin: tuple[float, float] = (0.7, 0.6),
    share: tuple[bool, bool] = (True, True),
    across: int | None = None,
) -> Sheet:
    """A panel for each title. `size` is that of one panel and `margin` what labels need besides, in inches."""
    if (count := len(titles)) > MOST_PANELS:
        raise LimitError(f"The plot would have {count:,} panels, and the limit is {MOST_PANELS}. Choose `outcomes`.")
    columns = min(across or _PANELS_ACROSS.get(count, _MOST_ACROSS), count)
    rows = math.ceil(count / columns)
    headings = [folded(title, int(size[0] * 10.5)) for title in titles]
    if ax is None:
        title_lines = height_of(headings) if any(titles) else 0
        height = rows * (size[1] + 0.17 * title_lines)
        figure = Plot(figsize=(columns * size[0] + margin[0], height + margin[1]))
        figure.set_layout_engine("constrained", w_pad=0.08, h_pad=0.06)
        sheet = Sheet(figure, _divided(figure.add_gridspec(rows, columns), count, share), columns, is_own=True)
    else:
        sheet = _among_users_axes(ax, count, columns, share)
    for index, (axes, text) in enumerate(zip(sheet.panels, headings, strict=True)):
        if text:
            axes.set_title(text, **plain())
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=SIZE - 1)
        axes.set_axisbelow(True)
        if index + columns >= count:
            axes.tick_params(labelbottom=True)
    return sheet


def _divided(place: GridSpecBase, count: int, share: tuple[bool, bool]) -> list[Axes]:
    grid: list[Axes] = list(place.subplots(sharex=share[0], sharey=share[1], squeeze=False).flat)
    for spare in grid[count:]:
        spare.remove()
    return grid[:count]


def _among_users_axes(ax: UsersAxes, count: int, columns: int, share: tuple[bool, bool]) -> Sheet:
    """Axes for each panel, or a single one, whose place is then divided."""
    given = list(np.ravel(np.array(ax, object)))
    if not given or not all(isinstance(axes, Axes) for axes in given):
        raise OptionError("`ax` must be matplotlib's axes, as from pyplot.subplots(), or a list of them.", "ax")
    first, *others = given
    figure = first.figure.figure
    if len(given) == count:
        for axes in others:
            if share[0] and not first.get_shared_x_axes().joined(first, axes):
                axes.sharex(first)
            if share[1] and not first.get_shared_y_axes().joined(first, axes):
                axes.sharey(first)
        return Sheet(figure, given, min(columns, count), is_own=False)
    if others or first.get_subplotspec() is None:
        raise OptionError(f"The plot has {count} panels, and `ax` has {len(given)}. Give one axes for each.", "ax")
    place = first.get_subplotspec().subgridspec(math.ceil(count / columns), columns)
    first.remove()
    return Sheet(figure, _divided(place, count, share), columns, is_own=False)


def round_ticks(most: int) -> MaxNLocator:
    return MaxNLocator(most, steps=[1, 2, 5, 10])


def number_axis(axes: Axes, ratio: bool = False, ticks: int = 5) -> None:
    """Few and plain figures along the bottom. Ratios go on a log scale. Call it once the data are drawn."""
    axis = axes.xaxis
    if ratio:
        axes.set_xscale("log")
        axes.autoscale_view()
        low, high = axes.get_xlim()
        decades = math.log10(high) - math.log10(low)
        steps = (1.0, 2.0, 5.0) if decades < ticks / 2.5 else (1.0,)
        axis.set_major_locator(round_ticks(ticks) if decades < 0.7 else LogLocator(subs=steps, numticks=ticks + 1))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.6g}"))
    else:
        axis.set_major_locator(round_ticks(ticks))
