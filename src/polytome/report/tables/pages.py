"""Where a long table may break between pages."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from polytome.report.tables.grid import Cell, Row

CONTINUED = " (continued)"
LONGEST_BLOCK = 30
"""Rows. A factor with more would leave too much of a page empty if it had to stay whole."""
_FEWEST_TOGETHER = 2
"""Levels at either end of a factor that is too long to stay whole."""


def blocks(rows: Sequence[Row], longest: float = LONGEST_BLOCK) -> list[list[Row]]:
    """Runs of rows that stay on one page: an estimate with its error, a factor with its levels, and the footer.

    A heading stays with what follows it.
    """
    found: list[list[Row]] = []
    leader: Row | None = None
    for row in rows:
        after_heading = bool(found) and found[-1][-1].kind == "heading"
        belongs = leader is not None and (row.kind == "detail" or row.indent > leader.indent or leader.rule)
        if after_heading:
            leader = row
        elif not belongs or row.kind == "heading" or row.rule:
            leader = row
            found.append([])
        found[-1].append(row)
    return [piece for block in found for piece in ([block] if len(block) <= longest else _pieces(block))]


def _pieces(block: list[Row]) -> list[list[Row]]:
    starts = [index for index, row in enumerate(block) if row.kind == "body"]
    cuts = starts[_FEWEST_TOGETHER : 1 - _FEWEST_TOGETHER]
    return [block[start:end] for start, end in zip([0, *cuts], [*cuts, len(block)], strict=True)]


def pages(rows: Sequence[Row], room: int, height: Callable[[Row], int]) -> Iterator[list[Row]]:
    """The rows of each page, which has `room` for so many lines."""
    return _filled(blocks(rows), room, height)


def _filled(runs: Sequence[list[Row]], room: int, height: Callable[[Row], int]) -> Iterator[list[Row]]:
    page: list[Row] = []
    used = 0
    for block in runs:
        needed = sum(map(height, block))
        if page and used + needed > room:
            yield page
            page, used = [], 0
        page += block
        used += needed
    yield page


def blocks_within(rows: Sequence[Row], room: int, height: Callable[[Row], int]) -> Iterator[list[Row]]:
    """For a format that breaks its own pages: a block longer than a page is cut evenly, and each part named again."""
    for block in blocks(rows, math.inf):
        lines = sum(map(height, block))
        if lines <= room:
            yield block
            continue
        share = math.ceil(lines / math.ceil(lines / room)) + _FEWEST_TOGETHER
        start = 0
        for part in _filled(_pieces(block), share, height):
            yield [*reminders(block[:start], part[0]), *part]
            start += len(part)


def reminders(earlier: Sequence[Row], first: Row) -> list[Row]:
    """The heading and the factor that the first row of a later page stands under, again."""
    found: list[Row] = []
    indent = first.indent
    for row in reversed(earlier):
        if row.indent < indent and row.kind in ("heading", "factor"):
            label, *others = row.cells
            again = replace(label, text=label.text + CONTINUED)
            found.insert(0, replace(row, cells=(again, *(Cell(span=cell.span) for cell in others)), rule=False))
        indent = min(indent, row.indent)
    return found


def with_details(rows: Sequence[Row]) -> Iterator[tuple[Row, Row | None]]:
    """Each row with its detail, if it has one that leaves room for the row's label to run on beside it."""
    index = 0
    while index < len(rows):
        below = rows[index + 1] if index + 1 < len(rows) else None
        if below is not None and not _is_plain_detail(below, rows[index]):
            below = None
        yield rows[index], below
        index += 1 if below is None else 2


def _is_plain_detail(row: Row, above: Row) -> bool:
    same_columns = [cell.span for cell in row.cells] == [cell.span for cell in above.cells]
    return row.kind == "detail" and not row.cells[0].text and same_columns
