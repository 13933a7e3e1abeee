"""Parsing a delimited file of known layout into Arrow arrays. Columns are named by position: "0", "1" and so on."""

import codecs
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from pyarrow import csv

from polytome.errors import DataError
from polytome.readers.formats.dialect import CsvLayout, open_bytes

_SMALLEST_BLOCK = 1 << 20


def arrow_options(layout: CsvLayout, positions: Collection[int], numbers: Collection[int] = ()) -> dict[str, Any]:
    """Keywords for pyarrow's `read_csv` or `open_csv`. Columns that are not among `numbers` come as bytes."""
    markers = {marker for position in numbers for marker in layout.number_markers[position]}
    return {
        "read_options": csv.ReadOptions(
            column_names=[str(position) for position in range(layout.width)],
            skip_rows=layout.skip_lines,
            block_size=max(_SMALLEST_BLOCK, 256 * layout.width),
        ),
        "parse_options": csv.ParseOptions(delimiter=layout.separator),
        "convert_options": csv.ConvertOptions(
            include_columns=[str(position) for position in positions],
            column_types={
                str(position): pa.float64() if position in numbers else pa.binary() for position in positions
            },
            null_values=["", *markers],
            decimal_point=layout.notation.decimal or ".",
        ),
    }


def open_data(layout: CsvLayout, checked: bool = False) -> Any:
    """A stream of the file in UTF-8, without its footer. Arrow passes UTF-8 through unseen unless it is `checked`."""
    encoding = "utf-8-sig" if checked and codecs.lookup(layout.encoding).name == "utf-8" else layout.encoding
    stream = pa.transcoding_input_stream(open_bytes(layout.path), encoding, "utf-8")
    if not layout.skip_footer:
        return stream
    with stream:
        content = stream.read()
    blank = f" \t\r\n{layout.separator}".encode()
    end = len(content)
    for _ in range(layout.skip_footer):
        while end and content[end - 1] in blank:
            end -= 1
        end = max(content.rfind(b"\n", 0, end), content.rfind(b"\r", 0, end)) + 1
    return pa.BufferReader(pa.py_buffer(content)[:end])


def parse_quickly(layout: CsvLayout, positions: Collection[int], numbers: Collection[int]) -> Any | None:
    """The table, if the whole file is as regular as its first lines; otherwise None."""
    try:
        with open_data(layout) as stream:
            return csv.read_csv(stream, **arrow_options(layout, positions, numbers))
    except pa.ArrowInvalid:
        return None


def parse_as_bytes(layout: CsvLayout, positions: Collection[int]) -> Any:
    """The table with no cell interpreted."""
    options = arrow_options(layout, positions)
    options["read_options"].use_threads = False
    options["read_options"].block_size *= 16
    options["parse_options"].newlines_in_values = True
    with uneven_rows(layout, options), open_data(layout, checked=True) as stream:
        return csv.read_csv(stream, **options)


@contextmanager
def uneven_rows(layout: CsvLayout, options: dict[str, Any]) -> Iterator[None]:
    """Make a parser with these options pass over blank lines, and explain a row of the wrong length.

    Its stream must be checked: Arrow prints a traceback if the row that it hands over is not text.
    """
    uneven = []

    def on_uneven_row(row: Any) -> str:
        if not row.text.strip(f" \t\x1a{layout.separator}"):
            return "skip"
        uneven.append(row)
        return "error"

    options["parse_options"].invalid_row_handler = on_uneven_row
    try:
        yield
    except pa.ArrowInvalid:
        if not uneven:
            raise
        row = uneven[0]
        raise DataError(
            f"Line {row.number:,} of {str(layout.path)!r} has {row.actual_columns} fields where "
            f"{row.expected_columns} are expected: {row.text[:80]!r}. Correct it, putting quotes around a value "
            f"that holds {layout.separator!r}. For notes around the table, use "
            "pt.read(path, header_row=..., skip_footer=...)."
        ) from None


def _bytes_of(chunk: Any) -> bytes:
    data = chunk.buffers()[2]
    return b"" if data is None else data.to_pybytes()


def refuse_open_quote(layout: CsvLayout, last_column: Any, rows_before: int = 0) -> None:
    """A quote left open in the last column swallows the rows below it, and no parser notices."""
    if not any(b"\n" in (data := _bytes_of(chunk)) or b"\r" in data for chunk in last_column.chunks):
        return
    separator = re.escape(layout.separator.encode())
    whole_row = rb"[\r\n](?:[^\r\n%b]*%b){%d}[^\r\n%b]*[\r\n]" % (separator, separator, layout.width - 1, separator)
    for row, cell in enumerate(last_column.to_pylist(), start=rows_before + 1):
        if re.search(whole_row, cell):
            raise DataError(
                f"Row {row:,} of {str(layout.path)!r} opens a quote in its last column that takes in the rows "
                "below it. Close or remove the quote."
            )
