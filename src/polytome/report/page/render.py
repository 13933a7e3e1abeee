"""One HTML page that needs no other file, from tables, figures and sentences."""

import base64
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files
from typing import TypeVar

from jinja2 import Environment
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from polytome.errors import PolytomeError
from polytome.report.page.overview import Overview
from polytome.report.tables.html import STYLE, as_html
from polytome.report.tables.lettering import visible
from polytome.report.tables.table import Table

T = TypeVar("T")

_PIXELS_PER_INCH = 100
_DOTS_PER_INCH = 160
"""More than are shown, so that a picture stays sharp on a fine screen and in print."""


@dataclass(frozen=True)
class Picture:
    data: str
    width: int
    height: int
    caption: str

    @classmethod
    def of(cls, figure: Figure, caption: str) -> "Picture":
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=_DOTS_PER_INCH, facecolor="white", metadata={"Software": None})
        width, height = (round(_PIXELS_PER_INCH * inches) for inches in figure.get_size_inches())
        return cls(base64.b64encode(buffer.getvalue()).decode(), width, height, caption)


@dataclass(frozen=True)
class Absent:
    what: str
    reason: str


PagePart = Table | Picture | Absent | str | list[tuple[str, str]]
"""A string is a paragraph, and a list holds sentences under their names."""


def attempt_one(what: str, make: Callable[[], T]) -> T | Absent:
    """The result or, where the model cannot give it, the reason."""
    try:
        return make()
    except PolytomeError as error:
        return Absent(what, str(error))


def attempt(what: str, make: Callable[[], Iterable[PagePart]]) -> list[PagePart]:
    parts = attempt_one(what, lambda: list(make()))
    return [parts] if isinstance(parts, Absent) else parts


def _with_code(text: str) -> Markup:
    """Escaped text, in which the names of options and functions are set as code."""
    return Markup(re.sub(r"`(\w+)`", r"<code>\1</code>", str(escape(visible(text)))))


def render(
    title: str, formula: str, overview: Overview, beside: Sequence[PagePart], sections: Mapping[str, Sequence[PagePart]]
) -> str:
    """`beside` stands next to the overview, and each section is folded away."""

    def shown(value: object) -> object:
        return visible(value) if type(value) is str else value

    environment = Environment(autoescape=True, trim_blocks=True, finalize=shown)
    environment.filters["table_html"] = lambda table: Markup(as_html(table, styled=False))
    environment.filters["with_code"] = _with_code
    for kind in (Table, Picture, Absent):
        environment.tests[kind.__name__.lower()] = lambda part, kind=kind: isinstance(part, kind)
    template = environment.from_string(files("polytome.report.page").joinpath("report.html").read_text("utf-8"))
    filled = {name: parts for name, parts in sections.items() if parts}
    return template.render(
        title=title,
        formula=formula,
        overview=overview,
        beside=beside,
        sections=filled,
        table_style=Markup(STYLE),
        version=version("polytome"),
    )
