"""A table as LaTeX, with the rules of booktabs."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from polytome.errors import OptionError
from polytome.report.tables.grid import Cell, Grid, Row
from polytome.report.tables.layout import INDENT, Panel, at_point, compound_columns, panels
from polytome.report.tables.lettering import wrap
from polytome.report.tables.pages import CONTINUED, pages, reminders, with_details

_WIDTH = 104
"""Characters in a panel. One that is wider than the line is scaled down, at worst to about two thirds."""
_LINES = 42
"""Lines on a page, because a float cannot break."""
_FEWEST_LINES = 12
"""Lines of rows on a page, however tall the header is."""
_NOTE_WIDTH = 60
"""Characters in a line of the notes."""
_LONGEST_WORD = 40
"""A longer word in the notes is broken, or it would run into the margin."""
_FLOATS_HELD_BACK = 10
"""LaTeX can hold only so many floats back before it has to print them."""

_HANG = r"\enspace "
"""Before the later lines of a label, so that they do not read as rows of their own."""
_NUMBERED = re.compile(r"\ATable [A-Z]?\d+[.:] +")
_NUMBER = re.compile(r"(<?-?(?:\d(?:[\d,]*\d)?(?:\.\d+)?(?:e[-+]\d+)?|inf))")
_PLAIN_FIGURE = re.compile(rf"\(?{_NUMBER.pattern}\)?|\[{_NUMBER.pattern}, {_NUMBER.pattern}\]")

_PACKAGES = (r"\usepackage[T1]{fontenc}", r"\usepackage{booktabs,graphicx}")
_SYMBOLS = frozenset("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ≤≥≠≈±×→←∞√·−²³¹\u00a0")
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
    **{raised: f"\\textsuperscript{{{digit}}}" for digit, raised in zip("0456789", "⁰⁴⁵⁶⁷⁸⁹", strict=True)},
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
    floats = [(panel, rows) for panel in panels(table, _WIDTH) for rows in _pages(panel)]
    lines: list[str] = []
    for index, (panel, rows) in enumerate(floats):
        if (index + 1) % _FLOATS_HELD_BACK == 0:
            lines.append(r"\clearpage")
        lines += [r"\begin{table}[htbp]", r"\centering"]
        lines += [r"{\small\itshape (continued)\par}\smallskip"] if index else _caption(table.title, label)
        # In a box, so that the notes can take its width.
        lines += [r"\sbox0{%", *_tabular(panel, rows), "}"]
        if not index:
            lines += _paragraphs(table.lines_above)
        lines.append(r"\usebox0")
        if index == len(floats) - 1:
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
    # LaTeX numbers its tables itself.
    title = _NUMBERED.sub("", title)
    return [f"\\caption{{{escaped(title)}}}{anchor}", r"\smallskip"]


def _paragraphs(texts: list[str]) -> list[str]:
    if not texts:
        return []
    width = r"\ifdim\wd0>.4\linewidth\wd0\else.4\linewidth\fi"
    start = rf"\par\smallskip\begin{{minipage}}{{{width}}}\footnotesize\raggedright"
    return [
        start,
        *(escaped(" ".join(wrap(text, _LONGEST_WORD))) + r"\par" for text in texts),
        r"\end{minipage}\par\smallskip",
    ]


def _pages(panel: Panel) -> Iterator[list[Row]]:
    """Runs of rows that fit on a page. Each says again what its first row stands under."""

    table = panel.table

    def height(row: Row) -> int:
        lines = max(len(_lines(panel, row, column, cell)) for column, cell in row.placed())
        for end, texts in ((table.rows[:1], table.lines_above), (table.rows[-1:], table.lines_below)):
            if any(row is own for own in end):
                lines += sum(1 + len(text) // _NOTE_WIDTH for text in texts)
        return lines

    room = max(_LINES - sum(map(height, table.header)), _FEWEST_LINES)
    earlier: list[Row] = []
    for page in pages(panel.table.rows, room, height):
        yield [*reminders(earlier, page[0]), *page] if earlier else page
        earlier += page


def _lines(panel: Panel, row: Row, column: int, cell: Cell) -> list[str]:
    # The widths were found before the pages.
    more = len(CONTINUED) if cell.text.endswith(CONTINUED) else 0
    return wrap(cell.text, panel.room(column, cell) + more - INDENT * row.indent_at(column))


def _tabular(panel: Panel, rows: list[Row]) -> list[str]:
    table = panel.table
    # Where figures have the same decimals, setting them flush right with stars and brackets hung outside lines them up.
    hang = r"@{\hspace{1.6em}}" if any(cell.stars for row in table.rows for cell in row.cells) else ""
    sides = _sides(table)
    columns = "".join(side if side == "l" else side + hang for side in sides)
    lines = [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%", f"\\begin{{tabular}}{{{columns}}}"]
    lines.append(r"\toprule")
    for row in table.header:
        lines.append(_row(panel, row, sides, header=True))
        spans = [(start + 1, start + cell.span) for start, cell in row.placed() if cell.span > 1 and cell.text]
        if spans and row is not table.header[-1]:
            lines.append(" ".join(f"\\cmidrule(lr){{{first}-{last}}}" for first, last in spans))
    lines.append(r"\midrule")
    for index, row in enumerate(_with_labels_run_on(panel, rows)):
        if index and (row.rule or row.kind == "heading"):
            lines.append(r"\midrule" if row.rule else r"\addlinespace")
        lines.append(_row(panel, row, sides, header=False))
    return [*lines, r"\bottomrule", r"\end{tabular}}%"]


def _with_labels_run_on(panel: Panel, rows: list[Row]) -> Iterator[Row]:
    """The later lines of a label go beside the error, which so stays right under its estimate."""
    for row, detail in with_details(rows):
        if detail is None:
            yield row
            continue
        first, *later = _lines(panel, row, 0, row.cells[0])
        yield replace(row, cells=(Cell(first), *row.cells[1:]))
        yield replace(detail, cells=(Cell(" ".join(later)), *detail.cells[1:]), indent=row.indent)


def _row(panel: Panel, row: Row, sides: list[str], header: bool) -> str:
    texts = []
    for column, cell in row.placed():
        side = "c" if cell.span > 1 and panel.table.numeric[column] else sides[column]
        text = _figure(cell) if cell.values else _words(_lines(panel, row, column, cell), side, header)
        if column == 0 and text.startswith("("):
            # A bracket that follows \cmidrule would be read as its option.
            text = "{}" + text
        if text and column == 0 and row.kind == "detail":
            text = _HANG + text.replace(_HANG, "")
        if text:
            text = r"\quad " * row.indent_at(column) + text
        if row.kind == "heading":
            text = f"\\textit{{{text}}}"
        if cell.span > 1:
            text = f"\\multicolumn{{{cell.span}}}{{{side}}}{{{text}}}"
        texts.append(text)
    return " & ".join(texts) + r" \\"


def _sides(table: Grid) -> list[str]:
    sides = ["r" if numeric else "l" for numeric in table.numeric]
    for column in compound_columns(table):
        sides[column] = "c"
    return sides


def _figure(cell: Cell) -> str:
    """A number, with its closing bracket or its stars hung outside the column."""
    stars = f"\\rlap{{$^{{{cell.stars}}}$}}" if cell.stars else ""
    if _PLAIN_FIGURE.fullmatch(cell.text) is None:
        # Mathematics would drop the spaces between numbers, and set words in italics.
        pieces = _NUMBER.split(cell.text)
        pieces[::2] = map(escaped, pieces[::2])
        pieces[1::2] = [f"${_mathematics(number)}$" for number in pieces[1::2]]
        return "".join(pieces) + stars
    if at_point(cell) and cell.text.endswith(")"):
        return f"${_mathematics(cell.text[:-1])}$\\rlap{{)}}"
    return f"${_mathematics(cell.text)}${stars}"


def _words(lines: list[str], side: str, header: bool) -> str:
    if len(lines) == 1:
        return escaped(lines[0])
    joint = r"\\ " + _HANG if side == "l" and not header else r"\\ "
    stacked = joint.join(map(escaped, lines))
    baseline = "b" if header else "t"
    return f"\\begin{{tabular}}[{baseline}]{{@{{}}{side}@{{}}}}{stacked}\\end{{tabular}}"
