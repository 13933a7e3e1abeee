"""A table as plain text."""

import math
from collections.abc import Sequence
from itertools import zip_longest

from polytome.report.tables.grid import Cell, Grid, Row
from polytome.report.tables.layout import GAP, INDENT, Panel, at_point, compound_columns, panels, point_widths
from polytome.report.tables.lettering import Side, pad, width_of, wrap
from polytome.report.tables.pages import with_details

_HANG = 2
"""The indent of a wrapped text's later lines."""
_BETWEEN_MEASURES = " " * 5


def as_text(table: Grid, width: int) -> str:
    lines = wrap(table.title, width, _HANG) if table.title else []
    if table.facts:
        lines += ["", *_facts(table.facts, width), ""]
    for index, panel in enumerate(panels(table, width) if table.numeric else []):
        if index:
            lines += ["", "(continued)"]
        lines += _panel(panel)
    if table.measures:
        lines += [*_measures(table.measures, width), ""]
    for note in table.notes:
        lines += wrap(note, width, _HANG)
    return "\n".join(line.rstrip() for line in lines).strip("\n")


def _facts(facts: Sequence[tuple[str, str]], width: int) -> list[str]:
    names = max(width_of(name) for name, _ in facts) + GAP
    return [
        pad("" if index else name, names) + line
        for name, text in facts
        for index, line in enumerate(wrap(text, width - names))
    ]


def _measures(measures: Sequence[tuple[str, Cell]], width: int) -> list[str]:
    """Names and figures, read downwards in as many columns as fit."""
    lines: list[str] = []
    for count in (3, 2, 1):
        height = math.ceil(len(measures) / count)
        columns = []
        for start in range(0, len(measures), height):
            pairs = [(name, cell.text) for name, cell in measures[start : start + height]]
            size = max(width_of(name + text) for name, text in pairs) + GAP
            columns.append([name + pad(text, size - width_of(name), "right") for name, text in pairs])
        lines = [_BETWEEN_MEASURES.join(parts) for parts in zip_longest(*columns, fillvalue="")]
        if max(map(width_of, lines)) <= width:
            break
    return lines


def _panel(panel: Panel) -> list[str]:
    table = panel.table
    rule = "-" * panel.width
    points = point_widths(table)
    # Headings sit over the right edge of plain figures, and over the middle of those with stars or brackets.
    side: Side = "centre" if any(row.kind == "detail" or row.rule for row in table.rows) else "right"
    if compound_columns(table):
        side = "right"
    lines = [rule]
    for row in table.header:
        lines += _lines(panel, row, _blocks(panel, row, points, side, header=True), header=True)
        if row is not table.header[-1] and any(cell.span > 1 for cell in row.cells):
            lines.append(_underlines(panel, row))
    lines.append(rule)
    for index, (row, detail) in enumerate(with_details(table.rows)):
        if row.rule:
            lines.append(rule)
        elif row.kind == "heading" and index:
            lines.append("")
        blocks = _blocks(panel, row, points, side, header=False)
        if detail is not None:
            # The label runs on beside the error, which so stays right under its estimate.
            below = _blocks(panel, detail, points, side, header=False)
            blocks[1:] = [upper + lower for upper, lower in zip(blocks[1:], below[1:], strict=True)]
        lines += _lines(panel, row, blocks, header=False)
    return [*lines, rule]


def _underlines(panel: Panel, row: Row) -> str:
    """A rule under each heading that spans several columns."""
    marks = []
    for column, cell in row.placed():
        mark = "-" if cell.span > 1 and cell.text else " "
        marks.append(mark * panel.room(column, cell))
    return (" " * GAP).join(marks)


def _blocks(panel: Panel, row: Row, points: list[tuple[int, int]], side: Side, header: bool) -> list[list[str]]:
    """Each cell as a block of lines."""
    blocks = []
    for column, cell in row.placed():
        room = panel.room(column, cell)
        if points[column][0] and (halves := at_point(cell)):
            whole, fraction = halves
            before, after = points[column]
            block = [pad(whole.rjust(before) + (fraction + cell.stars).ljust(after), room, side)]
        elif panel.table.numeric[column]:
            text = cell.text + cell.stars
            block = [pad(line, room, "centre" if cell.span > 1 else side) for line in wrap(text, room)]
        else:
            indent = INDENT * row.indent_at(column)
            hang = 0 if header or column >= panel.table.stubs else _HANG
            block = [pad(" " * indent + line, room) for line in wrap(cell.text, room - indent, hang)]
        blocks.append(block)
    return blocks


def _lines(panel: Panel, row: Row, blocks: list[list[str]], header: bool) -> list[str]:
    """Headings stand at the foot of their row, and other cells at its top."""
    rooms = [panel.room(column, cell) for column, cell in row.placed()]
    height = max(map(len, blocks))
    filled = []
    for block, room in zip(blocks, rooms, strict=True):
        blanks = [" " * room] * (height - len(block))
        filled.append(blanks + block if header else block + blanks)
    return [(" " * GAP).join(parts) for parts in zip(*filled, strict=True)]
