"""A table as CSV, for a spreadsheet. Numbers are stored as numbers, and labels never as formulas."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace

from polytome.report.tables.grid import Cell, Grid, Row

FORMULA_STARTS = "=+-@＝＋－＠"
FIGURE = re.compile(r"-?(?:\d(?:[\d,]*\d)?(?:\.(?P<decimals>\d+))?(?P<exponent>e[-+]\d+)?|inf)")


def single_numbers(table: Grid) -> Iterator[Row]:
    """The rows, with each end of an interval in a row of its own."""
    for row in table.rows:
        if len(row.parts) < 2:
            yield row
            continue
        for index, part in enumerate(row.parts):
            ends = (_end_of_interval(cell, index) for cell in row.cells[1:])
            yield replace(row, cells=(Cell(part), *ends), parts=(part,), indent=row.indent + 1)


def _end_of_interval(cell: Cell, index: int) -> Cell:
    if not cell.values:
        return cell
    return Cell(cell.text.strip("[]").split(", ")[index], (cell.values[index],))


def inert(text: str) -> str:
    """A spreadsheet runs a field that starts like a formula, unless an apostrophe comes first."""
    return f"'{text}" if text.lstrip().startswith(tuple(FORMULA_STARTS)) and not FIGURE.fullmatch(text) else text


def _bare(cell: Cell) -> str:
    # Brackets would make a standard error negative in a spreadsheet.
    return repr(cell.values[0]).removesuffix(".0") if len(cell.values) == 1 else inert(cell.text)


def _parts_by_column(table: Grid) -> list[list[str]]:
    found: list[dict[str, None]] = [{} for _ in table.numeric]
    for row in table.rows:
        for column, cell in row.placed():
            found[column] |= dict.fromkeys(cell.parts)
    return list(map(list, found))


def as_csv(table: Grid) -> str:
    starred = {column for row in table.rows for column, cell in row.placed() if cell.stars}

    parts = _parts_by_column(table)

    def fields(row: Row) -> list[str]:
        found = []
        for start, cell in row.placed():
            for column in range(start, start + cell.span):
                shown = cell if column == start else Cell()
                found += [_bare(shown), shown.stars] if column in starred else [_bare(shown)]
                own = dict(zip(shown.parts, shown.values, strict=False))
                found += [_bare(Cell(values=(own[part],))) if part in own else "" for part in parts[column]]
        return [row.parts[0], *found[1:]] if row.parts else found

    header = []
    for column, name in enumerate(map(inert, table.column_names())):
        header += [name, f"{name} stars"] if column in starred else [name]
        header += [f"{name}: {part}" for part in parts[column]]
    lines = [header, *map(fields, single_numbers(table))]
    below = [[inert(name), _bare(cell)] for name, cell in table.measures]
    below += [[inert(line)] for line in (table.title, *table.lines_above, *table.notes) if line]
    buffer = io.StringIO()
    # Quotes keep a label whole in a spreadsheet that splits at semicolons.
    writer = csv.writer(buffer, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerows(lines + [line + [""] * (len(header) - len(line)) for line in below])
    return buffer.getvalue()
