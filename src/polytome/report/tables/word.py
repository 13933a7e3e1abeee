"""A table as a Word document: a real table with three rules, as journals ask for."""

import io
import math
from dataclasses import replace
from typing import NamedTuple

import docx
from docx.document import Document
from docx.enum.section import WD_ORIENT
from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_TAB_ALIGNMENT
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Inches, Pt
from docx.table import Table as WordTable
from docx.table import _Cell as WordCell
from docx.text.paragraph import Paragraph
from docx.text.run import Run

from polytome.report.tables.grid import Cell, Grid, Row
from polytome.report.tables.layout import GAP, INDENT, Panel, at_point, panels, point_widths
from polytome.report.tables.lettering import width_of
from polytome.report.tables.pages import blocks_within, with_details


class _Page(NamedTuple):
    landscape: bool
    line: int
    """Points between the margins, on A4 and on Letter."""
    type_size: int

    @property
    def character(self) -> float:
        """Points for each character."""
        return self.type_size * _CHARACTER_EMS

    @property
    def rows(self) -> int:
        """The lines of a table that fit under its title and header."""
        height = 468 if self.landscape else 648
        return int(height / (_LINE_EMS * self.type_size + 1)) - 4


_PAGES = (_Page(False, 450, 10), _Page(False, 450, 9), _Page(True, 648, 10), _Page(True, 648, 9))
"""In order of preference."""
_CHARACTER_EMS = 0.57
"""A digit in Times takes 0.5, and the fonts that stand in for it are wider."""
_LINE_EMS = 1.15
_THICK_RULE, _THIN_RULE = 8, 4
"""In eighths of a point."""
_INDENT_POINTS = 9
_HANG_POINTS = 4
"""The later lines of a label are set in, so that they do not read as rows of their own."""


def as_word(*tables: Grid) -> bytes:
    for page in _PAGES:
        parts = [panels(table, int(page.line / page.character) - GAP, compact=True) for table in tables]
        if all(len(own) == 1 for own in parts):
            break
    document = _blank_document(page)
    for index, (table, own) in enumerate(zip(tables, parts, strict=True)):
        if index:
            document.add_paragraph()
        _add_table(document, table, own, page)
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def _add_table(document: Document, table: Grid, parts: list[Panel], page: _Page) -> None:
    if table.title:
        _add_line(document, table.title, after=6).bold = True
    for line in table.lines_above:
        _add_line(document, line)
    for index, panel in enumerate(parts):
        if index:
            _add_line(document, "(continued)", before=14).italic = True
        _add_panel(document, panel, page)
    for index, line in enumerate(table.lines_below):
        note = _add_line(document, line, before=0 if index else 4, keep_with_next=False)
        note.font.size = Pt(page.type_size - 1)


def _blank_document(page: _Page) -> Document:
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    section = document.sections[0]
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = Inches(1)
    if page.landscape:
        section.orientation = WD_ORIENT.LANDSCAPE
        section.page_width, section.page_height = section.page_height, section.page_width
    normal = document.styles["Normal"]
    normal.font.name = "Times New Roman"
    normal.font.size = Pt(page.type_size)
    normal.paragraph_format.space_after = Pt(1)
    normal.paragraph_format.line_spacing = 1
    return document


def _add_line(document: Document, text: str, before: int = 0, after: int = 2, keep_with_next: bool = True) -> Run:
    paragraph = document.add_paragraph()
    paragraph.paragraph_format.space_before = Pt(before)
    paragraph.paragraph_format.space_after = Pt(after)
    paragraph.paragraph_format.keep_with_next = keep_with_next
    return paragraph.add_run(text)


def _element(tag: str, **attributes: str) -> BaseOxmlElement:
    """For the settings that python-docx has no names for."""
    return OxmlElement(f"w:{tag}", {qn(f"w:{name}"): value for name, value in attributes.items()})


def _add_panel(document: Document, panel: Panel, page: _Page) -> None:
    table = panel.table
    points = point_widths(table)
    word_table = _empty_table(document, panel, page)

    def height(row: Row) -> int:
        return max(1, math.ceil(width_of(row.cells[0].text) / panel.room(0, row.cells[0])))

    blocks = list(blocks_within(table.rows, page.rows, height))
    table = replace(table, rows=tuple(row for block in blocks for row in block))
    rows = [*table.header, *table.rows]
    # The last row stays with the notes.
    may_end_page = {id(block[-1]) for block in blocks[:-1]}
    merges = _label_merges(panel)
    for index, row in enumerate(rows):
        header = index < len(table.header)
        boxes = _add_row(word_table, panel, row, page, header)
        if id(row) in merges:
            boxes[0]._tc.vMerge = merges[id(row)]
        for (column, cell), box in zip(row.placed(), boxes, strict=True):
            _draw_rules(box, _rules(table, index, row, cell))
            if header:
                box.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.BOTTOM
            paragraph = box.paragraphs[0]
            if id(row) not in may_end_page:
                paragraph.paragraph_format.keep_with_next = True
            if points[column][0] and at_point(cell):
                before, after = points[column]
                margin = (panel.room(column, cell) + GAP - before - after) / 2
                # In a cell, a lone decimal tab stop aligns the figure without a tab character.
                point = Pt((margin + before) * page.character)
                paragraph.paragraph_format.tab_stops.add_tab_stop(point, WD_TAB_ALIGNMENT.DECIMAL)
            elif table.numeric[column]:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
            else:
                paragraph.paragraph_format.left_indent = Pt(_INDENT_POINTS * row.indent_at(column) + _HANG_POINTS)
                paragraph.paragraph_format.first_line_indent = Pt(-_HANG_POINTS)
            _write(paragraph, row, cell)


def _label_merges(panel: Panel) -> dict[int, str]:
    """By the identity of a row. A label that wraps runs on beside the error, which so stays under its estimate."""
    merges: dict[int, str] = {}
    for row, detail in with_details(panel.table.rows):
        label = row.cells[0]
        if detail is not None and width_of(label.text) + INDENT * row.indent > panel.room(0, label):
            merges |= {id(row): "restart", id(detail): "continue"}
    return merges


def _empty_table(document: Document, panel: Panel, page: _Page) -> WordTable:
    word_table = document.add_table(0, len(panel.widths))
    word_table.autofit = False
    margins = _element("tblCellMar")
    margins.extend(_element(side, w="40", type="dxa") for side in ("left", "right"))
    word_table._tbl.tblPr.find(qn("w:tblLayout")).addnext(margins)
    for column, width in zip(word_table.columns, panel.widths, strict=True):
        column.width = Pt((width + GAP) * page.character)
    return word_table


def _add_row(word_table: WordTable, panel: Panel, row: Row, page: _Page, header: bool) -> list[WordCell]:
    """An empty box for each of the row's cells. The row stays on one page, and a header repeats on each."""
    line = word_table.add_row()
    settings = line._tr.get_or_add_trPr()
    settings.append(_element("cantSplit"))
    if header:
        settings.append(_element("tblHeader"))
    boxes = line.cells
    for column, cell in row.placed():
        if cell.span > 1:
            boxes[column]._tc.grid_span = cell.span
            boxes[column].width = Pt((panel.room(column, cell) + GAP) * page.character)
            for covered in boxes[column + 1 : column + cell.span]:
                line._tr.remove(covered._tc)
    return [boxes[column] for column, _ in row.placed()]


def _rules(table: Grid, index: int, row: Row, cell: Cell) -> dict[str, int]:
    """The thickness of the rules above and below a cell, whose row has this index when the header counts too."""
    rules = {}
    if index == 0:
        rules["top"] = _THICK_RULE
    elif row.rule:
        rules["top"] = _THIN_RULE
    last_header = len(table.header) - 1
    spanning_heading = index < last_header and cell.span > 1 and cell.text
    if index == last_header + len(table.rows):
        rules["bottom"] = _THICK_RULE
    elif index == last_header or spanning_heading:
        rules["bottom"] = _THIN_RULE
    return rules


def _draw_rules(box: WordCell, rules: dict[str, int]) -> None:
    if rules:
        borders = _element("tcBorders")
        borders.extend(_element(side, val="single", sz=str(size)) for side, size in rules.items())
        box._tc.get_or_add_tcPr().append(borders)


def _write(paragraph: Paragraph, row: Row, cell: Cell) -> None:
    if cell.text:
        run = paragraph.add_run(cell.typeset())
        if row.kind == "heading":
            run.italic = True
    if cell.stars:
        paragraph.add_run(cell.stars).font.superscript = True
