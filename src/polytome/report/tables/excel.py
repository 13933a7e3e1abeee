"""A table as an Excel workbook. Numbers are stored as numbers, and labels never as formulas."""

import io
import math
from functools import cache
from itertools import accumulate

import xlsxwriter

from polytome.errors import LimitError
from polytome.report.tables.csv import FIGURE, single_numbers
from polytome.report.tables.grid import Cell, Grid
from polytome.report.tables.layout import INDENT, panels
from polytome.report.tables.pages import pages

_EXCEL_ROWS = 1_048_576
_EXCEL_COLUMNS = 16_384
_WIDEST_COLUMN = 80
_ROWS_ON_PAGE = 44


class _Sheet:
    """A worksheet that takes our cells."""

    def __init__(self, book: xlsxwriter.Workbook, name: str) -> None:
        self.worksheet = book.add_worksheet(name)
        # A workbook holds a limited number of formats, so equal ones are shared.
        self.format = cache(lambda **style: book.add_format(style))

    def write(self, line: int, column: int, cell: Cell, **style: str | int) -> None:
        sheet, text = self.worksheet, cell.text + cell.stars
        if cell.span > 1:
            sheet.merge_range(line, column, line, column + cell.span - 1, "", self.format(**style))
        if len(cell.values) == 1 and math.isfinite(cell.values[0]):
            sheet.write_number(line, column, cell.values[0], self.format(num_format=_number_format(cell), **style))
        elif text.startswith("<r>") and text.endswith("</r>"):
            # The library would take such a string for its own markup.
            sheet.write_rich_string(line, column, text[0], text[1], text[2:], self.format(**style))
        elif text:
            sheet.write_string(line, column, text, self.format(**style))
        else:
            sheet.write_blank(line, column, None, self.format(**style))


def as_excel(*tables: Grid) -> bytes:
    buffer = io.BytesIO()
    book = xlsxwriter.Workbook(buffer, {"in_memory": True})
    for number, table in enumerate(tables, 1):
        _fill(_Sheet(book, "Table" if len(tables) == 1 else f"Table {number}"), table)
    book.close()
    return buffer.getvalue()


def _fill(sheet: _Sheet, table: Grid) -> None:
    above = [line for line in (table.title, *table.lines_above) if line]
    rows = [*table.header, *single_numbers(table)]
    below = [(Cell(name), cell) for name, cell in table.measures] + [(Cell(note),) for note in table.notes]
    if len(above) + len(rows) + len(below) > _EXCEL_ROWS or len(table.numeric) > _EXCEL_COLUMNS:
        raise LimitError("The table is larger than an Excel sheet. Save it as .csv.")
    for line, text in enumerate(above):
        sheet.write(line, 0, Cell(text), bold=text == table.title)
    for index, row in enumerate(rows):
        for column, cell in row.placed():
            sheet.write(
                len(above) + index,
                column,
                cell,
                bold=index < len(table.header) or row.kind == "heading",
                align="center" if table.numeric[column] else "left",
                indent=row.indent_at(column),
                # Figures stand at the foot of a wrapped label's row, and so next to their errors.
                text_wrap=not table.numeric[column] and len(cell.text) > _WIDEST_COLUMN,
                top=int(row.rule or index in (0, len(table.header))),
                bottom=int(index == len(rows) - 1),
            )
    for line, cells in enumerate(below, len(above) + len(rows)):
        for column, cell in enumerate(cells):
            sheet.write(line, column, cell)
    for column, width in enumerate(panels(table, _WIDEST_COLUMN * len(table.numeric))[0].widths):
        sheet.worksheet.set_column(column, column, min(width, _WIDEST_COLUMN) + INDENT)
    sheet.worksheet.hide_gridlines(2)  # On the screen and in print.
    sheet.worksheet.fit_to_pages(1, 0)  # One page wide, and as many long as it takes.
    sheet.worksheet.repeat_rows(len(above), len(above) + len(table.header) - 1)
    top = len(above) + len(table.header)
    lengths = [len(page) for page in pages(rows[len(table.header) :], _ROWS_ON_PAGE - top, lambda row: 1)]
    sheet.worksheet.set_h_pagebreaks([top + end for end in accumulate(lengths[:-1])])


def _number_format(cell: Cell) -> str:
    """The Excel format that shows the value as the cell's text does, with its brackets and stars."""
    figure = FIGURE.search(cell.text)
    if figure is None or cell.text.startswith("<"):
        return "0.0E+00"
    digits = "#,##0" if "," in figure[0] else "0"
    if figure["decimals"]:
        digits += "." + "0" * len(figure["decimals"])
    if figure["exponent"]:
        digits += "E+00"
    before = _quoted(cell.text[: figure.start()])
    after = _quoted(cell.text[figure.end() :] + cell.stars)
    return f"{before}{digits}{after};{before}-{digits}{after}"


def _quoted(text: str) -> str:
    return f'"{text}"' if text else ""
