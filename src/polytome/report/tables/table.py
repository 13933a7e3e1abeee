"""The one table model. Each format has a writer of its own, which is imported on first use."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from polytome.data.atomic_write import atomic_write
from polytome.errors import OptionError, listing
from polytome.report.tables.lettering import visible

ENDINGS = (".txt", ".md", ".html", ".htm", ".tex", ".docx", ".xlsx", ".csv")


@dataclass(frozen=True)
class Cell:
    text: str = ""
    values: tuple[float, ...] = ()
    """The number that the text shows, or the two ends of an interval. A label has none."""
    stars: str = ""
    span: int = 1

    def __post_init__(self) -> None:
        if not self.values:
            object.__setattr__(self, "text", visible(self.text))


@dataclass(frozen=True)
class Row:
    cells: tuple[Cell, ...]
    kind: Literal["body", "heading", "factor", "detail"] = "body"
    """A heading is one cell over the rows that follow, and a factor stands over its levels.

    A detail, such as a standard error, belongs to the row above.
    """
    indent: int = 0
    rule: bool = False
    """Whether a line is drawn above."""
    parts: tuple[str, ...] = ()
    """What each of a detail's values is, for the formats that hold one bare number to a cell."""

    def placed(self) -> Iterator[tuple[int, Cell]]:
        """Each cell, with the column where it starts."""
        column = 0
        for cell in self.cells:
            yield column, cell
            column += cell.span


@dataclass(frozen=True, repr=False)
class Table:
    """A table that prints as text, shows as HTML in a notebook, and saves in the format of a file's ending."""

    header: tuple[Row, ...]
    rows: tuple[Row, ...]
    numeric: tuple[bool, ...]
    """For each column, whether it holds figures. The others hold words, and may wrap."""
    title: str = ""
    facts: tuple[tuple[str, str], ...] = ()
    """Named lines above the table."""
    measures: tuple[tuple[str, Cell], ...] = ()
    """Named figures below it."""
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "title", visible(self.title))
        object.__setattr__(self, "facts", tuple((visible(name), visible(text)) for name, text in self.facts))
        object.__setattr__(self, "notes", tuple(map(visible, self.notes)))

    @property
    def stubs(self) -> int:
        """The number of leading columns that name the rows."""
        return self.numeric.index(True) if True in self.numeric else min(len(self.numeric), 1)

    @property
    def lines_above(self) -> list[str]:
        return [f"{name}: {text}" if name else text for name, text in self.facts]

    @property
    def lines_below(self) -> list[str]:
        measures = "; ".join(f"{name}: {cell.text}" for name, cell in self.measures)
        return [measures, *self.notes] if measures else list(self.notes)

    def to_text(self, width: int = 100) -> str:
        """Plain text. Labels wrap, and columns that do not fit in `width` continue below."""
        from polytome.report.tables.text import as_text

        return as_text(self, width)

    def to_markdown(self) -> str:
        from polytome.report.tables.markdown import as_markdown

        return as_markdown(self)

    def to_html(self, *, standalone: bool = False) -> str:
        """A fragment with its own styles or, if `standalone`, a whole page."""
        from polytome.report.tables.html import as_html, as_page

        return as_page(self) if standalone else as_html(self)

    def to_latex(self, *, label: str | None = None, standalone: bool = False) -> str:
        """A `table` that needs booktabs and graphicx or, if `standalone`, a whole document."""
        from polytome.report.tables.latex import as_latex

        return as_latex(self, label, standalone)

    def to_csv(self) -> str:
        """Bare numbers at full precision, with stars in columns of their own."""
        from polytome.report.tables.spreadsheet import as_csv

        return as_csv(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write .txt, .md, .html, .tex, .docx, .xlsx or .csv."""
        ending = Path(path).suffix.lower()
        if ending not in ENDINGS:
            raise OptionError(f"Cannot tell the format of {os.fspath(path)!r}. End its name with {listing(ENDINGS)}.")
        with atomic_write(path) as temporary:
            temporary.write_bytes(self._content(ending))

    def _content(self, ending: str) -> bytes:
        match ending:
            case ".docx":
                from polytome.report.tables.word import as_word

                return as_word(self)
            case ".xlsx":
                from polytome.report.tables.spreadsheet import as_excel

                return as_excel(self)
            case ".csv":
                # Without the byte-order mark, Excel garbles accents.
                return self.to_csv().encode("utf-8-sig")
            case ".txt":
                text = self.to_text()
            case ".md":
                text = self.to_markdown()
            case ".tex":
                text = self.to_latex()
            case _:
                text = self.to_html(standalone=True)
        return f"{text}\n".encode()

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()


def labels(*texts: str) -> tuple[Cell, ...]:
    return tuple(map(Cell, texts))


def heading(text: str, columns: int) -> Row:
    return Row((Cell(text, span=columns),), "heading")
