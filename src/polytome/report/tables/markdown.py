"""A table as GitHub-flavoured Markdown, which has one header row and no cells that span."""

import re

from polytome.report.tables.grid import Grid, Row
from polytome.report.tables.lettering import Side, pad, width_of

_MARKUP = re.compile(r"[\\`*_\[\]<>|$&~^@]|:(?=\S)|(?<=www)\.")
_BLOCK_START = re.compile(r"^(\d*)([-+#=.)])")
_SHORTEST_RULE = 3


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def as_markdown(table: Grid) -> str:
    grid = [list(map(escaped, table.column_names())), *map(_texts, table.rows)]
    widths = [max(_SHORTEST_RULE, *map(width_of, column)) for column in zip(*grid, strict=True)]
    sides: list[Side] = ["right" if numeric else "left" for numeric in table.numeric]
    grid.insert(1, list(map(_rule, widths, sides)))
    blocks = [f"**{escaped(table.title.strip())}**"] if table.title else []
    if table.facts:
        blocks.append("\n".join(f"- {escaped(line)}" for line in table.lines_above))
    blocks.append("\n".join(f"| {' | '.join(map(pad, line, widths, sides))} |" for line in grid))
    blocks += [_BLOCK_START.sub(r"\1\\\2", escaped(line.strip())) for line in table.lines_below]
    return "\n\n".join(blocks)


def _rule(width: int, side: Side) -> str:
    """What stands under a heading. The colon marks the side on which the column lines up."""
    dashes = "-" * (width - 1)
    return f"{dashes}:" if side == "right" else f":{dashes}"


def _texts(row: Row) -> list[str]:
    texts = []
    for cell in row.cells:
        text = cell.text if cell.values else escaped(cell.text)
        texts.append(text + escaped(cell.stars))
        texts += [""] * (cell.span - 1)
    if row.kind == "heading" and texts[0].strip():
        texts[0] = f"**{texts[0].strip()}**"
    texts[0] = "&emsp;" * row.indent + texts[0]
    return texts
