"""A table as LaTeX, with the rules of booktabs."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from polytome.errors import OptionError
from polytome.report.tables.grid import Cell, Grid, Row
from polytome.report.tables.layout import INDENT, Panel, at_point, panels
from polytome.report.tables.lettering import wrap

_WIDTH = 104
"""Characters in a panel. One that is wider than the line is scaled down, at worst to about two thirds."""
_LINES = 42
"""Lines on a page, because a float cannot break."""
_FEWEST_LINES = 12
"""Lines of rows on a page, however long the notes are."""
_NOTE_WIDTH = 90
"""Characters in a line of the notes."""
_LONGEST_WORD = 80
"""A longer word in the notes is broken, or it would run into the margin."""
_FLOATS_HELD_BACK = 10
"""LaTeX can hold only so many floats back before it has to print them."""

_PACKAGES = (r"\usepackage[T1]{fontenc}", r"\usepackage{booktabs,graphicx}")
_SYMBOLS = frozenset("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ≤≥≠≈±×→←∞√·−²³\u00a0")
"""Those whose commands LaTeX knows by itself. pylatexenc has commands for many more, but they need packages."""
_OWN_ESCAPES = {
    # After a line's end, a bracket or a star would be read as an option of that command.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    # These would otherwise be set as other marks.
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
}
_USUAL = frozenset("ßæÆøØłŁœŒ–—‘’“”€£°§…")
"""Characters that pdfLaTeX reads as they are."""
# pdfLaTeX stops at a character that no loaded package sets up. This prints its code instead.
_ANY_CHARACTER = (
    r"\providecommand{\anychar}[2]{\ifdefined\Umathchar#1\else"
    r"\ifcsname u8:\detokenize{#1}\endcsname#1\else{[U+#2]}\fi\fi}"
)


def escaped(text: str) -> str:
    text = "".join(map(_character, unicodedata.normalize("NFC", text)))
    # Two hyphens, apostrophes or commas in a row would be joined into a dash or a quotation mark.
    return re.sub(r"([-',])(?=\1)", r"\1{}", text)


@cache
def _character(character: str) -> str:
    if character in _OWN_ESCAPES:
        return _OWN_ESCAPES[character]
    if character.isascii() or character in _SYMBOLS:
        # Few tables need it, and every fit would wait for it.
        from pylatexenc.latexencode import unicode_to_latex

        return str(unicode_to_latex(character))
    accented = "À" <= character <= "ž" and unicodedata.normalize("NFD", character)[0].isascii()
    if accented or character in _USUAL:
        return character
    return f"\\anychar{{{character}}}{{{ord(character):04X}}}"


def _mathematics(text: str) -> str:
    text = re.sub(r"e([-+]\d+)", lambda found: f"{{\\times}}10^{{{int(found[1])}}}", text)
    return re.sub(r",(?=\d)", "{,}", text).replace("inf", r"\infty").replace("<", "{<}")


def as_latex(table: Grid, label: str | None, standalone: bool) -> str:
    if label is not None and not re.fullmatch(r"[\w:.+/-]+", label, re.ASCII):
        raise OptionError(
            f"label={label!r} is not a LaTeX label. Use letters, digits and : . _ -, as in 'tab:vote'.", "label"
        )
    pages = [(panel, rows) for panel in panels(table, _WIDTH) for rows in _pages(panel)]
    lines: list[str] = []
    for index, (panel, rows) in enumerate(pages):
        if (index + 1) % _FLOATS_HELD_BACK == 0:
            lines.append(r"\clearpage")
        lines += [r"\begin{table}[htbp]", r"\centering"]
        if index:
            lines.append(r"{\small\itshape (continued)\par}\smallskip")
        else:
            lines += _caption(table.title, label) + _paragraphs(table.lines_above)
        lines += _tabular(panel, rows)
        if index == len(pages) - 1:
            lines += _paragraphs(table.lines_below)
        lines.append(r"\end{table}")
    if any(r"\anychar" in line for line in lines):
        lines.insert(0, _ANY_CHARACTER)
    if not standalone:
        return "\n".join([f"% Needs {' '.join(_PACKAGES)}", *lines])
    preamble = [r"\documentclass{article}", *_PACKAGES, r"\usepackage{lmodern}", r"\usepackage[margin=1in]{geometry}"]
    return "\n".join([*preamble, r"\begin{document}", *lines, r"\end{document}"])


def _caption(title: str, label: str | None) -> list[str]:
    if not title and not label:
        return []
    anchor = f"\\label{{{label}}}" if label else ""
    return [f"\\caption{{{escaped(title)}}}{anchor}", r"\smallskip"]


def _paragraphs(texts: list[str]) -> list[str]:
    if not texts:
        return []
    start = r"\par\smallskip\begin{minipage}{\linewidth}\footnotesize\raggedright"
    return [
        start,
        *(escaped(" ".join(wrap(text, _LONGEST_WORD))) + r"\par" for text in texts),
        r"\end{minipage}\par\smallskip",
    ]


def _pages(panel: Panel) -> Iterator[list[Row]]:
    """Runs of rows that fit on a page. A detail stays with its row, and a heading with the next."""

    def height(row: Row) -> int:
        return max(len(_lines(panel, row, column, cell)) for column, cell in row.placed())

    note_lines = sum(1 + len(line) // _NOTE_WIDTH for line in panel.table.lines_above + panel.table.lines_below)
    room = max(_LINES - sum(map(height, panel.table.header)) - note_lines, _FEWEST_LINES)
    page: list[Row] = []
    used = 0
    for row in panel.table.rows:
        if used >= room and row.kind != "detail" and page[-1].kind not in ("heading", "factor"):
            yield page
            page, used = [], 0
        page.append(row)
        used += height(row)
    yield page


def _lines(panel: Panel, row: Row, column: int, cell: Cell) -> list[str]:
    return wrap(cell.text, panel.room(column, cell) - INDENT * row.indent_at(column))


def _tabular(panel: Panel, rows: list[Row]) -> list[str]:
    table = panel.table
    # Where figures have the same decimals, setting them flush right with stars and brackets hung outside lines them up.
    hang = r"@{\hspace{1.6em}}" if any(cell.stars for row in table.rows for cell in row.cells) else ""
    columns = "".join(f"r{hang}" if numeric else "l" for numeric in table.numeric)
    lines = [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%", f"\\begin{{tabular}}{{{columns}}}"]
    lines.append(r"\toprule")
    for row in table.header:
        lines.append(_row(panel, row, header=True))
        spans = [(start + 1, start + cell.span) for start, cell in row.placed() if cell.span > 1 and cell.text]
        if spans and row is not table.header[-1]:
            lines.append(" ".join(f"\\cmidrule(lr){{{first}-{last}}}" for first, last in spans))
    lines.append(r"\midrule")
    for index, row in enumerate(rows):
        if index and (row.rule or row.kind == "heading"):
            lines.append(r"\midrule" if row.rule else r"\addlinespace")
        lines.append(_row(panel, row, header=False))
    return [*lines, r"\bottomrule", r"\end{tabular}}"]


def _row(panel: Panel, row: Row, header: bool) -> str:
    texts = []
    for column, cell in row.placed():
        side = _side(panel.table, column, cell)
        text = _figure(cell) if cell.values else _words(_lines(panel, row, column, cell), side, header)
        if column == 0 and text.startswith("("):
            # A bracket that follows \cmidrule would be read as its option.
            text = "{}" + text
        if text:
            text = r"\quad " * row.indent_at(column) + text
        if row.kind == "heading":
            text = f"\\textit{{{text}}}"
        if cell.span > 1:
            text = f"\\multicolumn{{{cell.span}}}{{{side}}}{{{text}}}"
        texts.append(text)
    return " & ".join(texts) + r" \\"


def _side(table: Grid, column: int, cell: Cell) -> str:
    if not table.numeric[column]:
        return "l"
    return "c" if cell.span > 1 else "r"


def _figure(cell: Cell) -> str:
    """A number, with its closing bracket or its stars hung outside the column."""
    if at_point(cell) and cell.text.endswith(")"):
        return f"${_mathematics(cell.text[:-1])}$\\rlap{{)}}"
    if cell.stars:
        return f"${_mathematics(cell.text)}$\\rlap{{$^{{{cell.stars}}}$}}"
    return f"${_mathematics(cell.text)}$"


def _words(lines: list[str], side: str, header: bool) -> str:
    if len(lines) == 1:
        return escaped(lines[0])
    stacked = r"\\ ".join(map(escaped, lines))
    baseline = "b" if header else "t"
    return f"\\begin{{tabular}}[{baseline}]{{@{{}}{side}@{{}}}}{stacked}\\end{{tabular}}"
