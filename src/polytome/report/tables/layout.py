"""Fitting a table to a page: words wrap, and columns that still do not fit go to further panels."""

import re
from dataclasses import replace
from typing import NamedTuple

from polytome.report.tables.lettering import width_of
from polytome.report.tables.table import Cell, Row, Table

GAP = 2
INDENT = 2
_WHOLE_PART = re.compile(r"[(<\[]?-?(?:[\d,]+|inf)")


class Panel(NamedTuple):
    table: Table
    widths: list[int]
    """In characters."""

    def room(self, column: int, cell: Cell) -> int:
        return sum(self.widths[column : column + cell.span]) + GAP * (cell.span - 1)

    @property
    def width(self) -> int:
        return sum(self.widths) + GAP * (len(self.widths) - 1)


def at_point(cell: Cell) -> tuple[str, str] | None:
    """A single number's text before its decimal point and from there on, by which a column lines up."""
    whole = _WHOLE_PART.match(cell.text) if len(cell.values) == 1 and cell.span == 1 else None
    return None if whole is None else (whole[0], cell.text[whole.end() :])


def point_widths(table: Table) -> list[tuple[int, int]]:
    """For each column, the most characters before the decimal point, and from there on with stars."""
    widths = [(0, 0)] * len(table.numeric)
    for row in table.rows:
        for column, cell in row.placed():
            if halves := at_point(cell):
                before, after = widths[column]
                widths[column] = max(before, len(halves[0])), max(after, len(halves[1] + cell.stars))
    return widths


def panels(table: Table, limit: int) -> list[Panel]:
    """The table in one or more panels of at most `limit` characters. Each repeats the columns that name the rows."""
    least, most = _bounds(table, limit)
    stubs = list(range(table.stubs))
    runs = _runs(table, least, limit + GAP - sum(least[column] + GAP for column in stubs))
    result = []
    for run in runs:
        columns = stubs + run
        widths = [least[column] for column in columns]
        slack = limit + GAP - sum(widths) - GAP * len(widths)
        while slack > 0 and (short := [i for i, column in enumerate(columns) if widths[i] < most[column]]):
            # A row's name is worth more than a heading on one line, which costs a line only once.
            widths[min(short, key=lambda i: widths[i] * (4 if table.numeric[columns[i]] else 1))] += 1
            slack -= 1
        result.append(Panel(table if len(runs) == 1 else _select(table, columns), widths))
    return result


def _bounds(table: Table, limit: int) -> tuple[list[int], list[int]]:
    """The width below which each column is hard to read, and that at which nothing in it wraps."""
    least = [max(sum(pair), 1) for pair in point_widths(table)]
    most = list(least)
    words = max(min(24, limit // 2 // max(table.numeric.count(False), 1)), 4)
    for row in (*table.header, *table.rows):
        for column, cell in row.placed() if row.kind != "heading" else ():
            whole = width_of(cell.text + cell.stars) + (INDENT * row.indent if column == 0 else 0)
            if cell.values:
                needed = whole
            elif table.numeric[column]:
                needed = min(max(map(width_of, cell.text.split()), default=0), 14)
            else:
                needed = min(whole, words)
            for bounds, width in ((least, needed), (most, whole)):
                for index in range(column, column + cell.span):
                    bounds[index] = max(bounds[index], -(-(width + GAP) // cell.span) - GAP)
    return least, most


def _runs(table: Table, widths: list[int], room: int) -> list[list[int]]:
    """Neighbouring columns that fit together, evenly shared out. Those under one heading stay together if they can."""
    top = table.header[0].placed()
    groups = [list(range(column, column + cell.span)) for column, cell in top if column >= table.stubs]

    def size(columns: list[int]) -> int:
        return sum(widths[column] + GAP for column in columns)

    def fill(most: int) -> list[list[int]]:
        runs: list[list[int]] = [[]]
        for group in groups:
            for piece in [group] if size(group) <= room else [[column] for column in group]:
                if runs[-1] and size(runs[-1] + piece) > most:
                    runs.append([])
                runs[-1] += piece
        return runs

    fewest = fill(room)
    if len(fewest) == 1:
        return fewest
    return next((runs for most in range(room // 2, room) if len(runs := fill(most)) == len(fewest)), fewest)


def _select(table: Table, columns: list[int]) -> Table:
    def cut(row: Row) -> Row:
        spans = [(cell, sum(start <= column < start + cell.span for column in columns)) for start, cell in row.placed()]
        return replace(row, cells=tuple(replace(cell, span=span) for cell, span in spans if span))

    numeric = tuple(table.numeric[column] for column in columns)
    return replace(table, header=tuple(map(cut, table.header)), rows=tuple(map(cut, table.rows)), numeric=numeric)
