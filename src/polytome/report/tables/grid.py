"""What a table holds, whatever format it is written in."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

from polytome.report.tables.lettering import visible

MINUS = "−"
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_EXPONENT = re.compile(r"(?<=\d)e([-+]\d+)")


@dataclass(frozen=True)
class Cell:
    text: str = ""
    values: tuple[float, ...] = ()
    """The numbers that the text shows: one, or several as in "1.54 (1.16, 2.06)". A label has none."""
    stars: str = ""
    span: int = 1
    parts: tuple[str, ...] = ()
    """What each of several values is. CSV gives each named one a column."""

    def __post_init__(self) -> None:
        if not self.values:
            object.__setattr__(self, "text", visible(self.text))

    def typeset(self, text: str | None = None) -> str:
        """Its text, or a part of it, for a printed page, where numbers have minus signs and powers of ten."""
        text = self.text if text is None else text
        if not self.values:
            return text
        text = _EXPONENT.sub(lambda found: "×10" + str(int(found[1])).translate(SUPERSCRIPTS), text)
        return text.replace("-", MINUS)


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

    def indent_at(self, column: int) -> int:
        """Only a row's first cell is indented."""
        return self.indent if column == 0 else 0

    def placed(self) -> Iterator[tuple[int, Cell]]:
        """Each cell, with the column where it starts."""
        column = 0
        for cell in self.cells:
            yield column, cell
            column += cell.span


@dataclass(frozen=True, repr=False)
class Grid:
    """Rows of cells, with the words above and below them."""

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

    def reworded(self, change: Callable[[str], str]) -> Self:
        """The same table, with a change made to every text."""

        def changed(row: Row) -> Row:
            return replace(row, cells=tuple(replace(cell, text=change(cell.text)) for cell in row.cells))

        return replace(
            self,
            header=tuple(map(changed, self.header)),
            rows=tuple(map(changed, self.rows)),
            title=change(self.title),
            facts=tuple((change(name), change(text)) for name, text in self.facts),
            measures=tuple((change(name), cell) for name, cell in self.measures),
            notes=tuple(map(change, self.notes)),
        )

    def column_names(self) -> list[str]:
        """The headings over each column joined into one, for the formats that have one header row."""
        stacks = [[cell.text for cell in row.cells for _ in range(cell.span)] for row in self.header]
        return [": ".join(filter(None, stack)) for stack in zip(*stacks, strict=True)]


def labels(*texts: str) -> tuple[Cell, ...]:
    return tuple(map(Cell, texts))


def heading(text: str, columns: int) -> Row:
    return Row((Cell(text, span=columns),), "heading")
