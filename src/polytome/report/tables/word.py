"""A table as a Word document: a real table with three rules, as journals ask for."""

import io
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_TAB_ALIGNMENT
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt

from polytome.report.tables.layout import GAP, Panel, at_point, panels, point_widths
from polytome.report.tables.table import Cell, Row, Table

_PAGES = ((False, 10), (False, 9), (True, 10), (True, 9))
"""Whether the page lies on its side, and the type size, in order of preference."""
_LINE = {False: 450, True: 648}
"""Points between the margins, on A4 and on Letter."""
_CHARACTER = 0.57
"""Ems for each character. A digit in Times takes 0.5, and the fonts that stand in for it are wider."""


def as_word(table: Table) -> bytes:
    for landscape, size in _PAGES:
        if len(parts := panels(table, int(_LINE[landscape] / (size * _CHARACTER)) - GAP)) == 1:
            break
    document: Any = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    section = document.sections[0]
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = Inches(1)
    if landscape:
        section.orientation = WD_ORIENT.LANDSCAPE
        section.page_width, section.page_height = section.page_height, section.page_width
    normal = document.styles["Normal"]
    normal.font.name, normal.font.size = "Times New Roman", Pt(size)
    normal.paragraph_format.space_after, normal.paragraph_format.line_spacing = Pt(1), 1

    def add_line(text: str, before: int = 0, after: int = 2, stays: bool = True) -> Any:
        paragraph = document.add_paragraph()
        form = paragraph.paragraph_format
        form.space_before, form.space_after, form.keep_with_next = Pt(before), Pt(after), stays
        return paragraph.add_run(text)

    if table.title:
        add_line(table.title, after=6).bold = True
    for line in table.lines_above:
        add_line(line)
    for index, panel in enumerate(parts):
        if index:
            add_line("(continued)", before=14).italic = True
        _add_panel(document, panel, size * _CHARACTER)
    for index, line in enumerate(table.lines_below):
        add_line(line, before=0 if index else 4, stays=False).font.size = Pt(size - 1)
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def _element(tag: str, **attributes: str) -> Any:
    return OxmlElement(f"w:{tag}", {qn(f"w:{name}"): value for name, value in attributes.items()})


def _add_panel(document: Any, panel: Panel, character: float) -> None:
    table, points = panel.table, point_widths(panel.table)
    grid = document.add_table(0, len(panel.widths))
    grid.autofit = False
    margins = _element("tblCellMar")
    margins.extend(_element(side, w="40", type="dxa") for side in ("left", "right"))
    grid._tbl.tblPr.find(qn("w:tblLayout")).addnext(margins)
    for column, width in zip(grid.columns, panel.widths, strict=True):
        column.width = Pt((width + GAP) * character)
    rows = [*table.header, *table.rows]
    for index, row in enumerate(rows):
        line, header, last = grid.add_row(), index < len(table.header), index == len(rows) - 1
        line._tr.get_or_add_trPr().extend(map(_element, ["cantSplit", "tblHeader"][: 1 + header]))
        boxes = line.cells
        for column, cell in row.placed():
            box, room = boxes[column], panel.room(column, cell) + GAP
            if cell.span > 1:
                box._tc.grid_span, box.width = cell.span, Pt(room * character)
                for covered in boxes[column + 1 : column + cell.span]:
                    line._tr.remove(covered._tc)
            underlined = header and (index == len(table.header) - 1 or (cell.span > 1 and bool(cell.text)))
            _draw_rules(box, top=8 if index == 0 else 4 * row.rule, bottom=8 if last else 4 * underlined)
            if header:
                box.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.BOTTOM
            paragraph = box.paragraphs[0]
            if header or row.kind in ("heading", "factor") or (not last and rows[index + 1].kind == "detail"):
                paragraph.paragraph_format.keep_with_next = True
            if at_point(cell):
                # In a cell, a lone decimal tab stop aligns the figure without a tab character.
                before, after = points[column]
                point = (before + (room - before - after) / 2) * character
                paragraph.paragraph_format.tab_stops.add_tab_stop(Pt(point), WD_TAB_ALIGNMENT.DECIMAL)
            elif table.numeric[column]:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
            elif column == 0 and row.indent:
                paragraph.paragraph_format.left_indent = Pt(9 * row.indent)
            _write(paragraph, row, cell)


def _draw_rules(box: Any, **eighths: int) -> None:
    if any(eighths.values()):
        borders = _element("tcBorders")
        borders.extend(_element(side, val="single", sz=str(size)) for side, size in eighths.items() if size)
        box._tc.get_or_add_tcPr().append(borders)


def _write(paragraph: Any, row: Row, cell: Cell) -> None:
    if cell.text:
        run = paragraph.add_run(cell.text)
        if row.kind == "heading":
            run.italic = True
    if cell.stars:
        paragraph.add_run(cell.stars).font.superscript = True
