"""A table as LaTeX, with the rules of booktabs."""

import re
import unicodedata
from collections.abc import Iterator

from polytome.errors import OptionError
from polytome.report.tables.layout import INDENT, Panel, at_point, panels
from polytome.report.tables.lettering import wrap
from polytome.report.tables.table import Cell, Row, Table

_WIDTH = 104
"""Characters in a panel. One that is wider than the line is scaled down, at worst to about two thirds."""
_LINES = 42
"""Lines on a page, because a float cannot break."""

_PACKAGES = (r"\usepackage[T1]{fontenc}", r"\usepackage{booktabs,graphicx}")
_GREEK = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
        re.findall(
            r"\w+",
            "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi "
            "chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega",
        ),
        strict=True,
    )
)
_OPERATORS = {"≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "±": "pm", "×": "times", "→": "rightarrow"}
_OPERATORS |= {"←": "leftarrow", "∞": "infty", "√": "surd", "·": "cdot", "~": "sim"}
_REPLACEMENTS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"$\\{name}$" for character, name in (_GREEK | _OPERATORS).items()},
    # After a line's end, a bracket or a star would be read as an option of that command.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "−": "$-$",
    "²": "$^2$",
    "³": "$^3$",
    "\u00a0": "~",
}
_USUAL = frozenset("ßæÆøØłŁœŒ–—‘’“”€£°§…")
# pdfLaTeX stops at a character that no loaded package sets up. This prints its code instead.
_ANY_CHARACTER = (
    r"\providecommand{\anychar}[2]{\ifdefined\Umathchar#1\else"
    r"\ifcsname u8:\detokenize{#1}\endcsname#1\else{[U+#2]}\fi\fi}"
)


def escaped(text: str) -> str:
    text = "".join(map(_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"([-',])(?=\1)", r"\1{}", text)


def _character(character: str) -> str:
    if character in _REPLACEMENTS:
        return _REPLACEMENTS[character]
    accented = "À" <= character <= "ž" and unicodedata.normalize("NFD", character)[0].isascii()
    if character.isascii() or accented or character in _USUAL:
        return character
    return f"\\anychar{{{character}}}{{{ord(character):04X}}}"


def _mathematics(text: str) -> str:
    text = re.sub(r"e([-+]\d+)", lambda found: f"{{\\times}}10^{{{int(found[1])}}}", text)
    return re.sub(r",(?=\d)", "{,}", text).replace("inf", r"\infty").replace("<", "{<}")


def as_latex(table: Table, label: str | None, standalone: bool) -> str:
    if label is not None and not re.fullmatch(r"[\w:.+/-]+", label, re.ASCII):
        raise OptionError(f"label={label!r} is not a LaTeX label. Use letters, digits and : . _ -, as in 'tab:vote'.")
    pages = [(panel, rows) for panel in panels(table, _WIDTH) for rows in _pages(panel)]
    lines: list[str] = []
    for index, (panel, rows) in enumerate(pages):
        # LaTeX can hold only so many floats back.
        lines += [r"\clearpage"] * (index % 10 == 9) + [r"\begin{table}[htbp]", r"\centering"]
        if index:
            lines.append(r"{\small\itshape (continued)\par}\smallskip")
        else:
            if table.title or label:
                lines.append(f"\\caption{{{escaped(table.title)}}}" + (f"\\label{{{label}}}" if label else ""))
                lines.append(r"\smallskip")
            lines += _paragraphs(table.lines_above)
        lines += _tabular(panel, rows)
        lines += [*_paragraphs(table.lines_below if index == len(pages) - 1 else []), r"\end{table}"]
    lines = [_ANY_CHARACTER] * any(r"\anychar" in line for line in lines) + lines
    if not standalone:
        return "\n".join([f"% Needs {' '.join(_PACKAGES)}", *lines])
    preamble = [r"\documentclass{article}", *_PACKAGES, r"\usepackage{lmodern}", r"\usepackage[margin=1in]{geometry}"]
    return "\n".join([*preamble, r"\begin{document}", *lines, r"\end{document}"])


def _paragraphs(texts: list[str]) -> list[str]:
    if not texts:
        return []
    start = r"\par\smallskip\begin{minipage}{\linewidth}\footnotesize\raggedright"
    return [start, *(escaped(" ".join(wrap(text, 80))) + r"\par" for text in texts), r"\end{minipage}\par\smallskip"]


def _pages(panel: Panel) -> Iterator[list[Row]]:
    """Runs of rows that fit on a page. A detail stays with its row, and a heading with the next."""

    def height(row: Row) -> int:
        return max(len(_lines(panel, row, column, cell)) for column, cell in row.placed())

    words = sum(1 + len(line) // 90 for line in panel.table.lines_above + panel.table.lines_below)
    room = max(_LINES - sum(map(height, panel.table.header)) - words, 12)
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
    return wrap(cell.text, panel.room(column, cell) - (INDENT * row.indent if column == 0 else 0))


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
        side = "l" if not panel.table.numeric[column] else "c" if cell.span > 1 else "r"
        if cell.values:
            closed = at_point(cell) and cell.text.endswith(")")
            outside = ")" if closed else f"$^{{{cell.stars}}}$" if cell.stars else ""
            text = f"${_mathematics(cell.text[:-1] if closed else cell.text)}$" + f"\\rlap{{{outside}}}" * bool(outside)
        elif len(lines := [escaped(line) for line in _lines(panel, row, column, cell)]) > 1:
            stacked = r"\\ ".join(lines)
            text = f"\\begin{{tabular}}[{'b' if header else 't'}]{{@{{}}{side}@{{}}}}{stacked}\\end{{tabular}}"
        else:
            # A bracket that follows \cmidrule would be read as its option.
            text = "{}" * (column == 0 and lines[0].startswith("(")) + lines[0]
        text = r"\quad " * (row.indent if column == 0 and text else 0) + text
        text = f"\\textit{{{text}}}" if row.kind == "heading" else text
        texts.append(f"\\multicolumn{{{cell.span}}}{{{side}}}{{{text}}}" if cell.span > 1 else text)
    return " & ".join(texts) + r" \\"
