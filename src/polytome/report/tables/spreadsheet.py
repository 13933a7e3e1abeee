"""A table for a spreadsheet, as CSV or Excel. Numbers are stored as numbers, and labels never as formulas."""

import csv
import io
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from polytome.errors import LimitError
from polytome.report.tables.layout import INDENT, panels
from polytome.report.tables.markdown import column_names
from polytome.report.tables.table import Cell, Row, Table

FORMULA_STARTS = "=+-@＝＋－＠"
_FIGURE = re.compile(r"-?(?:\d(?:[\d,]*\d)?(?:\.(?P<decimals>\d+))?(?P<exponent>e[-+]\d+)?|inf)")
_EXCEL_ROWS, _EXCEL_COLUMNS = 1_048_576, 16_384


def _single_numbers(table: Table) -> Iterator[Row]:
    """The rows, with each end of an interval in a row of its own."""
    for row in table.rows:
        if len(row.parts) < 2:
            yield row
            continue
        for index, part in enumerate(row.parts):
            ends = (
                Cell(c.text.strip("[]").split(", ")[index], (c.values[index],)) if c.values else c
                for c in row.cells[1:]
            )
            yield replace(row, cells=(Cell(part), *ends), parts=(part,), indent=row.indent + 1)


def inert(text: str) -> str:
    """A spreadsheet runs a field that starts like a formula, unless an apostrophe comes first."""
    return f"'{text}" if text.lstrip().startswith(tuple(FORMULA_STARTS)) and not _FIGURE.fullmatch(text) else text


def _bare(cell: Cell) -> str:
    # Brackets would make a standard error negative in a spreadsheet.
    return repr(cell.values[0]).removesuffix(".0") if cell.values else inert(cell.text)


def as_csv(table: Table) -> str:
    starred = {column for row in table.rows for column, cell in row.placed() if cell.stars}

    def fields(row: Row) -> list[str]:
        found = []
        for start, cell in row.placed():
            for column in range(start, start + cell.span):
                shown = cell if column == start else Cell()
                found += [_bare(shown), shown.stars] if column in starred else [_bare(shown)]
        return [row.parts[0], *found[1:]] if row.parts else found

    names = [inert(name) for name in column_names(table)]
    header = [field for i, name in enumerate(names) for field in [name, f"{name} stars"][: 1 + (i in starred)]]
    lines = [header, *map(fields, _single_numbers(table))]
    below = [[inert(name), _bare(cell)] for name, cell in table.measures]
    below += [[inert(line)] for line in (table.title, *table.lines_above, *table.notes) if line]
    buffer = io.StringIO()
    # Quotes keep a label whole in a spreadsheet that splits at semicolons.
    writer = csv.writer(buffer, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerows(lines + [line + [""] * (len(header) - len(line)) for line in below])
    return buffer.getvalue()


def _number_format(cell: Cell) -> str:
    """The Excel format that shows the value as the cell's text does, with its brackets and stars."""
    figure = _FIGURE.search(cell.text)
    if figure is None or cell.text.startswith("<"):
        return "0.0E+00"
    digits = ("#,##0" if "," in figure[0] else "0") + (
        "." + "0" * len(figure["decimals"]) if figure["decimals"] else ""
    )
    before, after = cell.text[: figure.start()], cell.text[figure.end() :] + cell.stars
    before, after = (f'"{text}"' if text else "" for text in (before, after))
    digits += "E+00" if figure["exponent"] else ""
    return f"{before}{digits}{after};{before}-{digits}{after}"


def as_excel(table: Table) -> bytes:
    import xlsxwriter

    rows = [*table.header, *_single_numbers(table)]
    above = [line for line in (table.title, *table.lines_above) if line]
    if len(rows) + len(above) + len(table.measures + table.notes) > _EXCEL_ROWS or len(table.numeric) > _EXCEL_COLUMNS:
        raise LimitError("The table is larger than an Excel sheet. Save it as .csv.")
    buffer = io.BytesIO()
    book = xlsxwriter.Workbook(buffer, {"in_memory": True})
    sheet = book.add_worksheet("Table")

    @cache
    def style(**properties: Any) -> Any:
        return book.add_format(properties)

    def write(line: int, column: int, cell: Cell, **properties: Any) -> None:
        if cell.span > 1:
            sheet.merge_range(line, column, line, column + cell.span - 1, "", style(**properties))
        if cell.values and math.isfinite(cell.values[0]):
            sheet.write_number(line, column, cell.values[0], style(num_format=_number_format(cell), **properties))
        elif cell.text.startswith("<r>") and cell.text.endswith("</r>"):
            # The library would take such a string for its own markup.
            sheet.write_rich_string(line, column, cell.text[0], cell.text[1], cell.text[2:], style(**properties))
        elif cell.text:
            sheet.write_string(line, column, cell.text, style(**properties))
        else:
            sheet.write_blank(line, column, None, style(**properties))

    for line, text in enumerate(above):
        write(line, 0, Cell(text), bold=text == table.title)
    for index, row in enumerate(rows):
        header = index < len(table.header)
        for column, cell in row.placed():
            write(
                len(above) + index,
                column,
                cell,
                bold=header or row.kind == "heading",
                align="center" if table.numeric[column] else "left",
                indent=row.indent * (column == 0),
                top=int(row.rule or index in (0, len(table.header))),
                bottom=int(index == len(rows) - 1),
            )
    below = [(Cell(name), cell) for name, cell in table.measures] + [(Cell(note),) for note in table.notes]
    for line, cells in enumerate(below, len(above) + len(rows)):
        for column, cell in enumerate(cells):
            write(line, column, cell)
    for column, width in enumerate(panels(table, 80 * len(table.numeric))[0].widths):
        sheet.set_column(column, column, min(width, 80) + INDENT)
    sheet.hide_gridlines(2)
    sheet.fit_to_pages(1, 0)
    book.close()
    return buffer.getvalue()
