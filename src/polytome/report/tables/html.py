"""A table as HTML that needs no script and no other file."""

from collections.abc import Iterator
from html import escape

from polytome.report.tables.grid import Cell, Grid, Row
from polytome.report.tables.layout import at_point, point_widths
from polytome.report.tables.pages import blocks, with_details

# Colours are inherited, so that the table suits a dark notebook too.
STYLE = """
.polytome{line-height:1.35;overflow-wrap:break-word}
.polytome .pt-title{font-weight:600;margin:0 0 .5em}
.polytome dl{display:grid;grid-template-columns:max-content minmax(0,1fr);gap:.1em 1em;margin:.6em 0}
.polytome dt,.polytome dd{margin:0;padding:0;width:auto;float:none;font-weight:400}
.polytome dt{opacity:.75}
.polytome .pt-scroll{overflow-x:auto}
.polytome table{border-collapse:collapse;table-layout:auto;margin:0;font-variant-numeric:tabular-nums;
border-top:2px solid;border-bottom:2px solid}
.polytome table tbody{break-inside:avoid;border:0}
@media print{.polytome .pt-scroll{overflow:visible}}
.polytome table tr{background:none!important}
.polytome table th,.polytome table td{padding:.15em .6em;text-align:center;vertical-align:top;font-weight:400;border:0}
.polytome table thead{border-bottom:1px solid}
.polytome table thead th{font-weight:600;vertical-align:bottom;padding:.3em .6em}
.polytome table .pt-span{background:linear-gradient(currentColor,currentColor) bottom/calc(100% - 1em) 1px no-repeat}
.polytome table .pt-words{text-align:left;max-width:32em}
.polytome table tr:has(>[rowspan]){height:1px}
.polytome table th.pt-long{text-indent:.5em hanging}
.polytome table .pt-long{min-width:11em;overflow-wrap:anywhere}
.polytome table .pt-figure,.polytome table .pt-short{white-space:nowrap}
.polytome .pt-figure span{display:inline-block;text-align:left}
.polytome .pt-figure span:first-child{text-align:right}
.polytome sup{line-height:0}
.polytome table .pt-heading th{font-weight:600;padding-top:.55em}
.polytome table .pt-detail td{padding-top:0;padding-bottom:.3em}
.polytome table .pt-rule{border-top:1px solid}
.polytome .pt-measures{display:flex;flex-wrap:wrap;gap:.15em 1.6em;max-width:52em}
.polytome .pt-measures div{display:flex;gap:.5em}
.polytome .pt-note{font-size:.88em;margin:.35em 0 0;max-width:58em}
""".strip()
_UNBROKEN_LABEL = 20
"""A label of up to so many characters stays on one line."""


def as_html(table: Grid, styled: bool = True) -> str:
    # The two other classes keep notebooks from reading a label's dollar signs as mathematics.
    lines = ['<div class="polytome tex2jax_ignore mathjax_ignore">']
    if styled:
        lines.append(f"<style>{STYLE}</style>")
    if table.title:
        lines.append(f'<p class="pt-title">{escape(table.title)}</p>')
    if table.facts:
        lines += ["<dl>", *(f"<dt>{escape(name)}</dt><dd>{escape(text)}</dd>" for name, text in table.facts), "</dl>"]
    points = point_widths(table)
    lines += ['<div class="pt-scroll" tabindex="0"><table>', "<thead>"]
    lines += [_header_row(table, row) for row in table.header]
    lines.append("</thead>")
    for block in blocks(table.rows):
        lines += ["<tbody>", *_body_rows(table, block, points), "</tbody>"]
    lines.append("</table></div>")
    if table.measures:
        pairs = (
            f"<div><dt>{escape(name)}</dt><dd>{escape(cell.typeset())}</dd></div>" for name, cell in table.measures
        )
        lines += ['<dl class="pt-measures">', *pairs, "</dl>"]
    lines += [f'<p class="pt-note">{escape(note)}</p>' for note in table.notes]
    return "\n".join([*lines, "</div>"])


def as_page(*tables: Grid) -> str:
    body = "\n<br>\n".join(as_html(table, styled=False) for table in tables)
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(tables[0].title or 'Table')}</title>\n"
        f"<style>body{{font-family:system-ui,sans-serif;margin:1.5em}}\n{STYLE}</style>\n"
        f"</head>\n<body>\n{body}\n</body>\n</html>"
    )


def _element(tag: str, cell: Cell, content: str, style: str, more: str = "") -> str:
    span = f' colspan="{cell.span}"' if cell.span > 1 else ""
    classes = f' class="{style}"' if style else ""
    return f"<{tag}{span}{classes}{more}>{content}</{tag}>"


def _header_row(table: Grid, row: Row) -> str:
    cells = []
    for column, cell in row.placed():
        if cell.span > 1 and cell.text and row is not table.header[-1]:
            style = "pt-span"
        else:
            style = "" if table.numeric[column] else "pt-words"
        cells.append(_element("th", cell, escape(cell.text), style, ' scope="col"'))
    return f"<tr>{''.join(cells)}</tr>"


def _body_rows(table: Grid, rows: list[Row], points: list[tuple[int, int]]) -> Iterator[str]:
    """A label that may wrap runs on beside the error, which so stays right under its estimate."""
    for row, detail in with_details(rows):
        runs_on = detail is not None and len(row.cells[0].text) > _UNBROKEN_LABEL
        yield _row(table, row, points, label_rows=2 if runs_on else 1)
        if detail is not None:
            yield _row(table, detail, points, label_rows=0 if runs_on else 1)


def _row(table: Grid, row: Row, points: list[tuple[int, int]], label_rows: int) -> str:
    """`label_rows` is the number of rows that the first cell takes. With none, the cell above has its place."""
    cells = []
    for column, cell in row.placed():
        if column == 0 and not label_rows:
            continue
        content = _content(cell, *points[column])
        style = _cell_style(cell, table.numeric[column])
        if column == 0 and table.stubs:
            indent = f' style="padding-left:{0.6 + row.indent:g}em"' if row.indent else ""
            height = f' rowspan="{label_rows}"' if label_rows > 1 else ""
            cells.append(_element("th", cell, content, style, ' scope="row"' + indent + height))
        else:
            cells.append(_element("td", cell, content, style))
    styles = [] if row.kind == "body" else [f"pt-{row.kind}"]
    if row.rule:
        styles.append("pt-rule")
    classes = f' class="{" ".join(styles)}"' if styles else ""
    return f"<tr{classes}>{''.join(cells)}</tr>"


def _content(cell: Cell, before: int, after: int) -> str:
    """A number is two boxes that meet at its decimal point, `before` and `after` characters wide."""
    halves = at_point(cell)
    stars = f"<sup>{escape(cell.stars)}</sup>" if cell.stars else ""
    if halves is None or not before:
        return escape(cell.typeset()) + stars
    whole, fraction = (escape(cell.typeset(half)) for half in halves)
    # The point is half as wide as a digit.
    return (
        f'<span style="min-width:{before}ch">{whole}</span>'
        f'<span style="min-width:{max(after - 0.5, 0):g}ch">{fraction}{stars}</span>'
    )


def _cell_style(cell: Cell, numeric: bool) -> str:
    if numeric:
        return "pt-figure" if cell.values else ""
    return "pt-words pt-long" if len(cell.text) > _UNBROKEN_LABEL else "pt-words pt-short"
