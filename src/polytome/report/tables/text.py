"""A table as plain text."""

from collections.abc import Sequence
from itertools import zip_longest

from polytome.report.tables.layout import GAP, INDENT, Panel, at_point, panels, point_widths
from polytome.report.tables.lettering import pad, width_of, wrap
from polytome.report.tables.table import Cell, Row, Table


def as_text(table: Table, width: int) -> str:
    lines = wrap(table.title, width, 2) if table.title else []
    if table.facts:
        lines += ["", *_facts(table.facts, width), ""]
    for index, panel in enumerate(panels(table, width) if table.numeric else []):
        lines += ["", "(continued)"] * bool(index) + _panel(panel)
    if table.measures:
        lines += _measures(table.measures, width) + [""] * bool(table.notes)
    for note in table.notes:
        lines += wrap(note, width, 2)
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
        height = -(-len(measures) // count)
        columns = []
        for start in range(0, len(measures), height):
            pairs = [(name, cell.text) for name, cell in measures[start : start + height]]
            size = max(width_of(name + text) for name, text in pairs) + GAP
            columns.append([name + pad(text, size - width_of(name), "right") for name, text in pairs])
        lines = ["     ".join(parts) for parts in zip_longest(*columns, fillvalue="")]
        if max(map(width_of, lines)) <= width:
            break
    return lines


def _panel(panel: Panel) -> list[str]:
    table, rule, points = panel.table, "-" * panel.width, point_widths(panel.table)
    # Headings sit over the right edge of plain figures, and over the middle of those with stars or brackets.
    side = "centre" if any(row.kind == "detail" or row.rule for row in table.rows) else "right"
    lines = [rule]
    for row in table.header:
        lines += _row(panel, row, points, side, header=True)
        if row is not table.header[-1] and any(cell.span > 1 for cell in row.cells):
            marks = [("-" if c.span > 1 and c.text else " ") * panel.room(start, c) for start, c in row.placed()]
            lines.append((" " * GAP).join(marks))
    lines.append(rule)
    for index, row in enumerate(table.rows):
        lines += [rule] if row.rule else [""] if row.kind == "heading" and index else []
        lines += _row(panel, row, points, side, header=False)
    return [*lines, rule]


def _row(panel: Panel, row: Row, points: list[tuple[int, int]], side: str, header: bool) -> list[str]:
    blocks, rooms = [], []
    for column, cell in row.placed():
        room = panel.room(column, cell)
        if halves := at_point(cell):
            before, after = points[column]
            block = [pad(halves[0].rjust(before) + (halves[1] + cell.stars).ljust(after), room, side)]
        elif panel.table.numeric[column]:
            block = [pad(line, room, "centre" if cell.span > 1 else side) for line in wrap(cell.text, room)]
        else:
            indent = INDENT * row.indent if column == 0 else 0
            hang = 0 if header or column >= panel.table.stubs else 2
            block = [pad(" " * indent + line, room) for line in wrap(cell.text, room - indent, hang)]
        blocks.append(block)
        rooms.append(room)
    height = max(map(len, blocks))
    for block, room in zip(blocks, rooms, strict=True):
        place = 0 if header else len(block)
        block[place:place] = [" " * room] * (height - len(block))
    return [(" " * GAP).join(parts) for parts in zip(*blocks, strict=True)]
