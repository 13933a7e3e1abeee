"""The table that users get. `grid` holds its content, and each format has a writer of its own."""

import os
from pathlib import Path

from polytome.data.atomic_write import atomic_write
from polytome.data.console import console_is_unicode, printable
from polytome.errors import OptionError, listing
from polytome.report.tables.grid import Cell, Grid, Row, heading, labels
from polytome.report.tables.html import as_html, as_page
from polytome.report.tables.latex import as_latex
from polytome.report.tables.markdown import as_markdown
from polytome.report.tables.spreadsheet import as_csv
from polytome.report.tables.text import as_text

__all__ = ["ENDINGS", "Cell", "Row", "Table", "heading", "labels"]

ENDINGS = (".txt", ".md", ".html", ".htm", ".tex", ".docx", ".xlsx", ".csv")


class Table(Grid):
    """A table that prints as text, shows as HTML in a notebook, and saves in the format of a file's ending."""

    def to_text(self, width: int = 100) -> str:
        """Plain text. Labels wrap, and columns that do not fit in `width` characters continue below."""
        return as_text(self, width)

    def to_markdown(self) -> str:
        """GitHub-flavoured Markdown."""
        return as_markdown(self)

    def to_html(self, *, standalone: bool = False) -> str:
        """A fragment with its own styles or, if `standalone`, a whole page."""
        return as_page(self) if standalone else as_html(self)

    def to_latex(self, *, label: str | None = None, standalone: bool = False) -> str:
        """A `table` that needs booktabs and graphicx or, if `standalone`, a whole document.

        `label` is for cross-references, as in `table.to_latex(label="tab:vote")`.
        """
        return as_latex(self, label, standalone)

    def to_csv(self) -> str:
        """Bare numbers at full precision, with stars in columns of their own."""
        return as_csv(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write .txt, .md, .html, .tex, .docx, .xlsx or .csv, as in `table.save("results.docx")`."""
        ending = Path(path).suffix.lower()
        if ending not in ENDINGS:
            raise OptionError(f"Cannot tell the format of {os.fspath(path)!r}. End its name with {listing(ENDINGS)}.")
        with atomic_write(path) as temporary:
            temporary.write_bytes(self._content(ending))

    def _content(self, ending: str) -> bytes:
        # The libraries for Word and Excel are slow to import.
        match ending:
            case ".docx":
                from polytome.report.tables.word import as_word

                return as_word(self)
            case ".xlsx":
                from polytome.report.tables.excel import as_excel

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
        """As `to_text`, in the characters that standard output can encode."""
        shown = self if console_is_unicode() else self.reworded(printable)
        return shown.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()
