"""A table as GitHub-flavoured Markdown, which has one header row and no cells that span."""

import re

from polytome.report.tables.lettering import pad, width_of
from polytome.report.tables.table import Row, Table

_MARKUP = re.compile(r"[\\`*_\[\]<>|$&~^@]|:(?=\S)|(?<=www)\.")
_BLOCK_START = re.compile(r"^(\d*)([-+#=.)])")


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def column_names(table: Table) -> list[str]:
    """The headings over each column, joined into one."""
    stacks = [[cell.text for cell in row.cells for _ in range(cell.span)] for row in table.header]
    return [": ".join(filter(None, stack)) for stack in zip(*stacks, strict=True)]


def as_markdown(table: Table) -> str:
    grid = [list(map(escaped, column_names(table))), *map(_texts, table.rows)]
    widths = [max(3, *map(width_of, column)) for column in zip(*grid, strict=True)]
    sides = ["right" if numeric else "left" for numeric in table.numeric]
    grid.insert(
        1, ["-" * (w - 1) + ":" if n else ":" + "-" * (w - 1) for w, n in zip(widths, table.numeric, strict=True)]
    )
    blocks = [f"**{escaped(table.title.strip())}**"] if table.title else []
    if table.facts:
        blocks.append("\n".join(f"- {escaped(line)}" for line in table.lines_above))
    blocks.append("\n".join(f"| {' | '.join(map(pad, line, widths, sides))} |" for line in grid))
    blocks += [_BLOCK_START.sub(r"\1\\\2", escaped(line.strip())) for line in table.lines_below]
    return "\n\n".join(blocks)


def _texts(row: Row) -> list[str]:
    texts = []
    for cell in row.cells:
        texts += [(cell.text if cell.values else escaped(cell.text)) + escaped(cell.stars), *[""] * (cell.span - 1)]
    if row.kind == "heading" and texts[0].strip():
        texts[0] = f"**{texts[0].strip()}**"
    texts[0] = "&emsp;" * row.indent + texts[0]
    return texts
