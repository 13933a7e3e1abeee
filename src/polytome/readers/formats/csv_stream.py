"""A delimited file in batches of cells that are not yet interpreted."""

import zlib
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyarrow import csv

from polytome.readers.formats.csv_parse import arrow_options, open_data, refuse_open_quote, uneven_rows
from polytome.readers.formats.dialect import CsvLayout, open_bytes
from polytome.readers.formats.header import empty_rows, refuse_totals

_SAMPLE_BYTES = 1 << 18
_TAIL_ROWS = 10_000


def estimated_rows(layout: CsvLayout, size: int) -> int:
    """From the length of the first lines, and the size of the file."""
    with open_bytes(layout.path) as stream:
        head = stream.read(_SAMPLE_BYTES)
    lines = max(head.count(b"\n"), head.count(b"\r"), 1)
    if len(head) < _SAMPLE_BYTES:
        return int(lines)
    return int(lines * size / len(zlib.compress(head) if layout.path.suffix.lower() == ".gz" else head))


def csv_batches(layout: CsvLayout) -> Iterator[Any]:
    """Arrow tables of bytes with every column, refusing what the reader of whole files refuses."""
    options = arrow_options(layout, range(layout.width))
    options["read_options"].use_threads = False
    options["parse_options"].newlines_in_values = True
    texts = [place for place in range(layout.width) if place not in layout.number_markers]
    rows, tail = 0, None
    with (
        uneven_rows(layout, options),
        open_data(layout, checked=True) as stream,
        csv.open_csv(stream, **options) as reader,
    ):
        for batch in reader:
            table = pa.Table.from_batches([batch])
            refuse_open_quote(layout, table.columns[-1], rows)
            if (empty := empty_rows(table.columns)) is not None:
                table = table.filter(~empty)
            rows += table.num_rows
            named = table.select(sorted({0, *texts[:1]}))
            tail = named if tail is None else pa.concat_tables([tail, named])[-_TAIL_ROWS:]
            yield table
    if tail is not None:
        refuse_totals(tail.columns, (), rows, repr(str(layout.path)))
