"""Fitting a table to a page: words wrap, and columns that still do not fit go to further panels."""

import math
import re
from dataclasses import replace
from typing import NamedTuple

from polytome.report.tables.grid import Cell, Grid, Row
from polytome.report.tables.lettering import width_of

GAP = 2
INDENT = 2
_WHOLE_PART = re.compile(r"[(<\[]?-?(?:[\d,]+|inf)")
_UNBROKEN_LABEL = 24
"""A label of up to so many characters stays on one line, if the page has room."""
_UNBROKEN_HEADING_WORD = 14
_NARROW_MARKS = " .,()[]"
_NARROWEST_LABELS = 4
_LABEL_PRIORITY = 4
"""Spare room goes to the rows' names before the headings of figures, whose wrapping costs a line only once."""


class Panel(NamedTuple):
    table: Grid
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


def point_widths(table: Grid) -> list[tuple[int, int]]:
    """For each column, the most characters before the decimal point, and from there on with stars.

    Both are zero in a column of cells such as "1.54 (1.16, 2.06)", which have no one point to line up on.
    """
    widths = [(0, 0)] * len(table.numeric)
    for row in table.rows:
        for column, cell in row.placed():
            if halves := at_point(cell):
                before, after = widths[column]
                widths[column] = max(before, len(halves[0])), max(after, len(halves[1] + cell.stars))
    for column in compound_columns(table):
        widths[column] = (0, 0)
    return widths


def compound_columns(table: Grid) -> set[int]:
    """Those in which a row's own cell holds several numbers."""
    rows = (row for row in table.rows if row.kind != "detail")
    return {column for row in rows for column, cell in row.placed() if len(cell.values) > 1}


def panels(table: Grid, limit: int, compact: bool = False) -> list[Panel]:
    """The table in one or more panels of at most `limit` characters. Each repeats the columns that name the rows.

    `compact` is for a proportional font, in which the points, commas and brackets of an interval take little room.
    """
    least, most = _bounds(table, limit, compact)
    stubs = list(range(table.stubs))
    runs = _runs(table, least, limit + GAP - sum(least[column] + GAP for column in stubs))
    result = []
    for run in runs:
        columns = stubs + run
        part = table if len(runs) == 1 else _select(table, columns)
        result.append(Panel(part, _shared_widths(table, columns, least, most, limit)))
    return result


def _shared_widths(table: Grid, columns: list[int], least: list[int], most: list[int], limit: int) -> list[int]:
    """Give each column its least width, then the spare characters one by one to the narrowest that still wraps."""
    widths = {column: least[column] for column in columns}

    def weighted_width(column: int) -> int:
        return widths[column] * _LABEL_PRIORITY if table.numeric[column] else widths[column]

    spare = limit - sum(widths.values()) - GAP * (len(columns) - 1)
    for _ in range(spare):
        wrapping = [column for column in columns if widths[column] < most[column]]
        if not wrapping:
            break
        widths[min(wrapping, key=weighted_width)] += 1
    return list(widths.values())


def _bounds(table: Grid, limit: int, compact: bool) -> tuple[list[int], list[int]]:
    """The width below which each column is hard to read, and that at which nothing in it wraps."""
    least = [max(sum(pair), 1) for pair in point_widths(table)]
    most = list(least)
    # The columns of words may insist on half of the page between them.
    share_of_page = limit // 2 // max(table.numeric.count(False), 1)
    label_width = max(min(_UNBROKEN_LABEL, share_of_page), _NARROWEST_LABELS)
    for row in (*table.header, *table.rows):
        if row.kind == "heading":
            continue
        for column, cell in row.placed():
            whole = width_of(cell.text + cell.stars) + INDENT * row.indent_at(column)
            if compact and len(cell.values) > 1:
                whole -= sum(map(cell.text.count, _NARROW_MARKS)) // 2
            if cell.values:
                needed = whole
            elif table.numeric[column]:
                longest_word = max(map(width_of, cell.text.split()), default=0)
                needed = min(longest_word, _UNBROKEN_HEADING_WORD)
            else:
                needed = min(whole, label_width)
            _widen(least, column, cell.span, needed)
            _widen(most, column, cell.span, whole)
    return least, most


def _widen(widths: list[int], start: int, span: int, needed: int) -> None:
    """Make these columns wide enough to hold `needed` characters between them."""
    each = math.ceil((needed + GAP) / span) - GAP
    for column in range(start, start + span):
        widths[column] = max(widths[column], each)


def _runs(table: Grid, widths: list[int], room: int) -> list[list[int]]:
    """Neighbouring columns that fit together, evenly shared out. Those under one heading stay together if they can."""
    top = table.header[0].placed()
    groups = [list(range(column, column + cell.span)) for column, cell in top if column >= table.stubs]

    def size(columns: list[int]) -> int:
        return sum(widths[column] + GAP for column in columns)

    def fill(most: int) -> list[list[int]]:
        runs: list[list[int]] = [[]]
        for group in groups:
            pieces = [group] if size(group) <= room else [[column] for column in group]
            for piece in pieces:
                if runs[-1] and size(runs[-1] + piece) > most:
                    runs.append([])
                runs[-1] += piece
        return runs

    fewest = fill(room)
    if len(fewest) == 1:
        return fewest
    # The narrowest limit that needs no further panel makes the panels most alike.
    for narrower in range(room // 2, room):
        runs = fill(narrower)
        if len(runs) == len(fewest):
            return runs
    return fewest


def _select(table: Grid, columns: list[int]) -> Grid:
    def cut(row: Row) -> Row:
        spans = [(cell, sum(start <= column < start + cell.span for column in columns)) for start, cell in row.placed()]
        return replace(row, cells=tuple(replace(cell, span=span) for cell, span in spans if span))

    numeric = tuple(table.numeric[column] for column in columns)
    return replace(table, header=tuple(map(cut, table.header)), rows=tuple(map(cut, table.rows)), numeric=numeric)
