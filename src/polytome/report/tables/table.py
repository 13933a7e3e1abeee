"""The table that users get. `grid` holds its content, and each format has a writer of its own."""

import os
from collections.abc import Sequence
from pathlib import Path

from polytome.data.atomic_write import atomic_write
from polytome.data.console import console_is_unicode, printable
from polytome.errors import OptionError, listing
from polytome.options.declare import declared
from polytome.options.output import LatexLabel, Standalone, TableFile, Width
from polytome.report.tables.csv import as_csv
from polytome.report.tables.grid import Cell, Grid, Row, heading, labels
from polytome.report.tables.html import as_html, as_page
from polytome.report.tables.latex import as_latex
from polytome.report.tables.markdown import as_markdown
from polytome.report.tables.text import as_text

__all__ = ["ENDINGS", "Cell", "Row", "Table", "heading", "labels", "save_tables"]

ENDINGS = (".txt", ".md", ".html", ".htm", ".tex", ".docx", ".xlsx", ".csv")


class Table(Grid):
    """A table that prints as text, shows as HTML in a notebook, and saves in the format of a file's ending."""

    @declared
    def to_text(self, width: Width = 100) -> str:
        """Plain text. Labels wrap, and columns that do not fit continue below.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> text = fit.summary().to_text(width=80)
        """
        return as_text(self, width)

    @declared
    def to_markdown(self) -> str:
        """GitHub-flavoured Markdown.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> text = fit.summary().to_markdown()
        """
        return as_markdown(self)

    @declared
    def to_html(self, *, standalone: Standalone = False) -> str:
        """HTML with its own styles.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> page = fit.summary().to_html(standalone=True)
        """
        return as_page(self) if standalone else as_html(self)

    @declared
    def to_latex(self, *, label: LatexLabel = None, standalone: Standalone = False) -> str:
        """A LaTeX `table`, which needs booktabs and graphicx.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> source = fit.summary().to_latex(label="tab:vote")
        """
        return as_latex(self, label, standalone)

    @declared
    def to_csv(self) -> str:
        """Bare numbers at full precision, with stars in columns of their own.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> text = fit.summary().to_csv()
        """
        return as_csv(self)

    @declared
    def save(self, path: TableFile) -> None:
        """Write the table, in the format that the file's ending names.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> fit.summary().save("vote.docx")
        """
        save_tables([self], path)

    def __repr__(self) -> str:
        """As `to_text`, in the characters that standard output can encode."""
        shown = self if console_is_unicode() else self.reworded(printable)
        return shown.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()


def save_tables(tables: Sequence[Table], path: str | os.PathLike[str]) -> None:
    """Write tables to one file: one after another or, in a workbook, each on a sheet."""
    ending = Path(path).suffix.lower()
    if ending not in ENDINGS:
        raise OptionError(f"Cannot tell the format of {os.fspath(path)!r}. End its name with {listing(ENDINGS)}.")
    with atomic_write(path) as temporary:
        temporary.write_bytes(_content(tables, ending))


def _content(tables: Sequence[Table], ending: str) -> bytes:
    # The libraries for Word and Excel are slow to import.
    match ending:
        case ".docx":
            from polytome.report.tables.word import as_word

            return as_word(*tables)
        case ".xlsx":
            from polytome.report.tables.excel import as_excel

            return as_excel(*tables)
        case ".csv":
            # Without the byte-order mark, Excel garbles accents.
            return "\n".join(table.to_csv() for table in tables).encode("utf-8-sig")
        case ".txt":
            texts = [table.to_text() for table in tables]
        case ".md":
            texts = [table.to_markdown() for table in tables]
        case ".tex":
            texts = [table.to_latex() for table in tables]
        case _:
            texts = [as_page(*tables)]
    return ("\n\n".join(texts) + "\n").encode()
