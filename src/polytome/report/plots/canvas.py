"""What the plots share: figures that stand apart from pyplot, colours with second cues, and users' text as text."""

import io
import math
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.typing import LineStyleType
from numpy.typing import ArrayLike

from polytome.errors import LimitError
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


def marks(index: int) -> dict[str, Any]:
    """Each series has a shape of its own, so that colour is never the only cue."""
    return {"color": colour(index), "marker": _MARKERS[index % len(_MARKERS)], "markersize": 4.5}


def dashes(index: int) -> LineStyleType:
    return _DASHES[index % len(_DASHES)]


@cache
def _fallback_fonts() -> list[str]:
    from matplotlib.font_manager import fontManager

    installed = {font.name for font in fontManager.ttflist}
    return [name for name in _CJK_FONTS if name in installed]


def plain(size: float = SIZE) -> dict[str, Any]:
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


def panel_grid(
    titles: Sequence[str],
    size: tuple[float, float],
    margin: tuple[float, float] = (0.7, 0.6),
    share: tuple[bool, bool] = (True, True),
    across: int | None = None,
) -> tuple[Plot, list[Axes]]:
    """A panel for each title. `size` is that of one panel and `margin` what labels need besides, in inches."""
    if (count := len(titles)) > MOST_PANELS:
        raise LimitError(f"The plot would have {count:,} panels, and the limit is {MOST_PANELS}. Choose `outcomes`.")
    columns = across or _PANELS_ACROSS.get(count, _MOST_ACROSS)
    rows = math.ceil(count / columns)
    headings = [folded(title, int(size[0] * 10.5)) for title in titles]
    title_lines = height_of(headings) if any(titles) else 0
    height = rows * (size[1] + 0.17 * title_lines)
    figure = Plot(figsize=(columns * size[0] + margin[0], height + margin[1]))
    figure.set_layout_engine("constrained", w_pad=0.08, h_pad=0.06)
    grid = list(figure.subplots(rows, columns, sharex=share[0], sharey=share[1], squeeze=False).flat)
    for spare in grid[count:]:
        spare.remove()
    for index, (axes, text) in enumerate(zip(grid, headings, strict=False)):
        axes.set_title(text, **plain())
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=SIZE - 1)
        axes.set_axisbelow(True)
        if index + columns >= count:
            axes.tick_params(labelbottom=True)
    return figure, grid[:count]


def name_axes(figure: Plot, x: str = "", y: str = "") -> None:
    width, height = figure.get_size_inches()
    alone = figure.axes[0] if len(figure.axes) == 1 else None
    if x:
        letters = int(min(width, 5.0) * 12.5 if alone else width * 12)
        (alone.set_xlabel if alone else figure.supxlabel)(folded(x, letters), **plain())
    if y:
        (alone.set_ylabel if alone else figure.supylabel)(folded(y, int(height * 10)), **plain())


def add_legend(figure: Plot, handles: Sequence[Artist], names: Sequence[str], title: str = "") -> None:
    """A legend on the right, for which the figure grows."""
    texts, heading = [folded(name, 26) for name in names], folded(title, 28)
    # Matplotlib would leave out a name that starts with an underscore, so the names go in afterwards.
    legend = figure.legend(handles, ["x"] * len(texts), loc="outside right center", frameon=False, handlelength=2.8)
    for artist, text in zip(legend.get_texts(), texts, strict=True):
        artist.set(text=text, **plain())
    legend.set_title(heading)
    legend.get_title().set(**plain(), fontweight="bold")
    width, height = figure.get_size_inches()
    needed = sum(0.16 * height_of([text]) + 0.07 for text in [*texts, heading]) + 0.3
    figure.set_size_inches(width + 0.75 + LETTER * length_of([*texts, heading]), max(height, needed))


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
