"""Cutting a delimited file's text into blocks of whole rows, which Arrow parses side by side.

Arrow's own streaming reader parses on one thread, cannot leave out a footer, and takes a quote that is never closed
for the start of one long cell.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from polytome.errors import DataError, LimitError
from polytome.readers.cells.header import empty_rows
from polytome.readers.formats.delimited.layout import LINES_IN_A_ROW, LONGEST_ROW, CsvLayout
from polytome.readers.formats.delimited.text import MARK_UNDECODED, UNDECODED, DecodedText

ColumnTypes = Mapping[int, pa.DataType]
"""By position, the columns to parse, and what to parse them into."""

_UNDECODED = UNDECODED.encode()
_LINE_END = re.compile(rb"\r\n?|\n")
_BLANK = " \t\r\n\x1a"
"""Old programs end a file with the last of these."""


class Block(NamedTuple):
    text: bytes
    start: int
    """Its place among the bytes under the header."""
    source: DecodedText

    def line_at(self, offset: int, layout: CsvLayout) -> int:
        """The number, from 1, of the line that holds this byte. Only messages need it, so the file is read again."""
        lines, remaining = layout.skip_lines + 1, self.start
        for part in _after_lines(self.source, layout.skip_lines):
            lines += _count_lines(part[:remaining])
            if (remaining := remaining - len(part)) <= 0:
                break
        return lines + _count_lines(self.text[:offset])


def row_blocks(text: DecodedText, layout: CsvLayout, skip_footer: int) -> Iterator[Block]:
    """The rows of data, in at least one block."""
    blanks = (_BLANK + layout.separator).encode()
    content = re.compile(b"[^%b]" % re.escape(blanks))
    # The footer may span blocks, so enough of them are held back.
    held: list[Block] = []
    for block in _whole_rows(text, layout):
        if content.search(block.text):
            held.append(block)
            while len(held) > 1 and (not skip_footer or _can_hold(held[1:], skip_footer)):
                yield held.pop(0)
    rest = b"".join(block.text for block in held)
    for _ in range(skip_footer):
        if not (rest := rest.rstrip(blanks)):
            break
        rest = rest[: _end_of_rows(rest, layout.separator)]
    yield Block(rest, held[0].start if held else 0, text)


def _can_hold(blocks: Iterable[Block], rows: int) -> bool:
    return sum(_count_lines(block.text) for block in blocks) >= LINES_IN_A_ROW * rows


def _after_lines(text: Iterable[bytes], count: int) -> Iterator[bytes]:
    after_return = False
    for block in text:
        # A line's end may be split between two blocks.
        start = int(after_return and block.startswith(b"\n"))
        while count and (end := _LINE_END.search(block, start)):
            start = end.end()
            count -= 1
        after_return = block.endswith(b"\r") and (count > 0 or start == len(block))
        if not count:
            yield block[start:]


def _whole_rows(text: DecodedText, layout: CsvLayout) -> Iterator[Block]:
    start, rest = 0, b""
    for part in _after_lines(text, layout.skip_lines):
        rest += part
        if end := _end_of_rows(rest, layout.separator):
            yield Block(rest[:end], start, text)
            start += end
            rest = rest[end:]
        if len(rest) > LONGEST_ROW:
            raise LimitError(
                f"The row from line {Block(rest, start, text).line_at(0, layout):,} of {str(layout.path)!r} is over "
                f"{LONGEST_ROW // 10**6} MB long. If it opens a quote that is never closed, close or remove the quote."
            )
    last = Block(rest, start, text)
    if _ends_in_quotes(rest, len(rest), layout.separator):
        raise _open_quote(last.line_at(0, layout), layout)
    yield last


def _count_lines(text: bytes) -> int:
    mark = b"\n" if b"\n" in text else b"\r"
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(mark)))


def _end_of_rows(text: bytes, separator: str) -> int:
    """Where the last whole row ends, in a text that begins with a row."""
    # A final carriage return may yet be followed by its line feed.
    end = len(text) - text.endswith(b"\r")
    while True:
        feed = text.rfind(b"\n", 0, end)
        end = max(feed, text.rfind(b"\r", feed + 1, end)) + 1
        if not _ends_in_quotes(text, end, separator):
            return end
        end = text.rfind(b'"', 0, end)


def _ends_in_quotes(text: bytes, end: int, separator: str) -> bool:
    """Whether a quoted cell is open at `end`.

    An odd run of quotes after an ordinary character either closes a cell or is plain text, as in 5'10". After the last
    such run, every quote opens a cell, closes one or is half of an escaped pair, so it is enough to count them.
    """
    last = text.rfind(b'"', 0, end)
    if last < 0:
        return False
    pattern = rb'(?s).*[^"\r\n%b]"(?:"")*(?!")' % re.escape(separator.encode())
    closed = re.compile(pattern).match(text, 0, last + 1)
    return text.count(b'"', closed.end() if closed else 0, last + 1) % 2 == 1


class Parsed(NamedTuple):
    table: pa.Table
    """Some columns, named by their positions, without the rows that are empty in every column."""
    has_undecoded: bool
    """Whether a cell may hold bytes that were not in the file's encoding."""


def parse_block(block: Block, layout: CsvLayout, types: ColumnTypes) -> Parsed:
    try:
        table = _read(block.text, layout, types, None)
    except pa.ArrowInvalid:
        block = _as_valid_text(block)
        table = _read_with_care(block, layout, types)
    if b'"' in block.text and _has_fewer_rows_than_lines(table, block.text):
        _refuse_stray_quotes(block, layout)
    empty = empty_rows(table.columns)
    if empty is not None and table.num_columns < layout.width:
        every_column = dict.fromkeys(range(layout.width), pa.string())
        empty = empty_rows(_read_with_care(_as_valid_text(block), layout, every_column).columns)
    # Looking for one byte is many times faster than for three.
    has_undecoded = _UNDECODED[:1] in block.text and _UNDECODED in block.text
    return Parsed(table if empty is None else table.filter(~empty), has_undecoded)


def _has_fewer_rows_than_lines(table: pa.Table, text: bytes) -> bool:
    unfinished = 0 if text.endswith((b"\n", b"\r")) else 1
    return bool(table.num_rows < _count_lines(text) + unfinished)


def _as_valid_text(block: Block) -> Block:
    return block._replace(text=block.text.decode(errors=MARK_UNDECODED).encode())


def _read(
    text: bytes, layout: CsvLayout, types: ColumnTypes, on_uneven_row: Callable[[csv.InvalidRow], str] | None
) -> pa.Table:
    return csv.read_csv(
        pa.BufferReader(text or b"\n"),
        csv.ReadOptions(
            column_names=[str(position) for position in range(layout.width)],
            use_threads=False,
            block_size=len(text) + 2,
        ),
        csv.ParseOptions(delimiter=layout.separator, invalid_row_handler=on_uneven_row),
        csv.ConvertOptions(
            include_columns=list(map(str, types)),
            column_types={str(position): kind for position, kind in types.items()},
            null_values=[""],
            decimal_point=layout.notation.decimal or ".",
        ),
    )


def _read_with_care(block: Block, layout: CsvLayout, types: ColumnTypes) -> pa.Table:
    """Pass over blank lines, and explain a row of the wrong length. Arrow can show such a row only if it is text."""
    uneven: list[csv.InvalidRow] = []

    def on_uneven_row(row: csv.InvalidRow) -> str:
        if not row.text.strip(_BLANK + layout.separator):
            return "skip"
        uneven.append(row)
        return "error"

    try:
        return _read(block.text, layout, types, on_uneven_row)
    except pa.ArrowInvalid:
        if not uneven:
            raise
    _refuse_stray_quotes(block, layout)
    raise _uneven_row(uneven[0], block, layout)


def _uneven_row(row: csv.InvalidRow, block: Block, layout: CsvLayout) -> DataError:
    found = re.search(rb"(?<![^\r\n])%b(?![^\r\n])" % re.escape(row.text.encode()), block.text)
    line = block.line_at(found.start() if found else 0, layout)
    if found and found.end() == len(block.text) and row.actual_columns < row.expected_columns:
        advice = "The file ends there, so it may be cut short. If that line is a note, leave it out with skip_footer=1."
    else:
        advice = (
            f"Correct it, putting quotes around a value that holds {layout.separator!r}. For notes around the table, "
            "use header_row, skip_rows or skip_footer."
        )
    fields = "1 field" if row.actual_columns == 1 else f"{row.actual_columns} fields"
    return DataError(
        f"Line {line:,} of {str(layout.path)!r} has {fields} where {row.expected_columns} are "
        f"expected: {row.text[:80]!r}. {advice}"
    )


def _refuse_stray_quotes(block: Block, layout: CsvLayout) -> None:
    """A cell of several lines must end where its quote does. Otherwise two stray quotes have taken in some rows."""
    # A bounded repeat saves memory. A possessive one would too, but Python before 3.11.5 misplaces its end.
    pattern = rb"""(?x)(?:
        [^"]+                                       # text outside quotes
        | (?<=[^\r\n%(separator)b])"                # a quote within such text
        | "[^"\r\n]*(?:""[^"\r\n]*)*"(?!")          # quotes on one line
        | "[^"]*(?:""[^"]*)*"(?=\ *(?:[\r\n%(separator)b]|\Z))
    ){1,1000}""" % {b"separator": re.escape(layout.separator.encode())}
    harmless, end = re.compile(pattern), 0
    while found := harmless.match(block.text, end):
        end = found.end()
    if end < len(block.text):
        raise _open_quote(block.line_at(end, layout), layout)


def _open_quote(line: int, layout: CsvLayout) -> DataError:
    return DataError(
        f"Line {line:,} of {str(layout.path)!r} opens a quote that is not closed at the end of its cell. Close or "
        "remove the quote, and check that the file is not cut short."
    )
