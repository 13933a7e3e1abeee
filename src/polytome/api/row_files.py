"""Batches of rows, with new columns beside them, as CSV or Parquet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import IO, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from polytome.chunks.progress import show
from polytome.chunks.threads import map_ahead
from polytome.data.convert import is_text
from polytome.errors import DataError, warn
from polytome.report.tables.csv import FORMULA_STARTS, inert

ENDINGS = (".csv", ".tsv", ".parquet", ".pq")
_ROWS_AT_ONCE = 20_000
"""Few enough to stay in a processor's cache while they become text."""
_FORMULA_START = rf"^[\s\pZ]*[{re.escape(FORMULA_STARTS)}]"
_SIGNED_NUMBER = r"(?i)^\s*[-+](?:[\d.,'’\pZ]*(?:e[-+]?\d+)?%?|inf)\s*$"
"""In any notation. A sign alone is no formula either."""
_IS_PLAIN_START = np.array([chr(byte).isalnum() and byte < 128 for byte in range(256)])
"""By a cell's first byte, whether it is certainly no formula."""


class OutputRows(NamedTuple):
    given: pa.Table
    added: Mapping[str, pd.Series]


def write_rows(batches: Iterable[OutputRows], stream: IO[bytes], name: str, decimal: str | None) -> None:
    """The ending of `name` gives the format. `decimal` is the mark of a CSV input, which the new columns take too."""
    try:
        if name.lower().endswith((".parquet", ".pq")):
            _write_parquet(_joined(batches), stream)
        elif name.lower().endswith(".tsv"):
            _write_csv(_joined(batches), stream, "\t", decimal)
        else:
            _write_csv(_joined(batches), stream, ";" if decimal == "," else ",", decimal)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise DataError(f"Cannot write these rows: {error}. A .parquet file holds lists and bytes too.") from error


def _joined(batches: Iterable[OutputRows]) -> Iterator[pa.Table]:
    written = 0
    for given, added in batches:
        # Labels are typed here, as a batch with none but missing ones would give no type.
        new = [
            pa.array(values, None if values.dtype.kind == "f" else pa.large_string(), from_pandas=True)
            for values in added.values()
        ]
        yield pa.table([*given.columns, *new], names=[*given.column_names, *added])
        written += given.num_rows
        show(f"Written: {written:,} rows")


def _write_parquet(tables: Iterator[pa.Table], stream: IO[bytes]) -> None:
    from pyarrow import parquet

    first = next(tables)
    with parquet.ParquetWriter(stream, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _write_csv(tables: Iterator[pa.Table], stream: IO[bytes], separator: str, decimal: str | None) -> None:
    def text_of(rows: pa.RecordBatch) -> tuple[pa.Buffer, bool]:
        """And whether any cell was guarded."""
        columns, guarded = zip(*(_for_text(column, decimal) for column in rows.columns), strict=True)
        rows = pa.record_batch(list(columns), names=rows.schema.names)
        # Arrow quotes all text or none, and the cells of a CSV file are all text.
        try:
            return written(rows, "none"), any(guarded)
        except pa.ArrowInvalid:
            return written(rows, "needed"), any(guarded)

    def written(rows: pa.RecordBatch, quoting: str) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        options = arrow_csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
        arrow_csv.write_csv(rows, sink, options)
        return sink.getvalue()

    first = next(tables)
    header = io.StringIO()
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(map(inert, first.column_names))
    stream.write(header.getvalue().encode())
    batches = (rows for table in chain([first], tables) for rows in table.to_batches(_ROWS_AT_ONCE))
    any_guarded = False
    for text, guarded in map_ahead(text_of, batches):
        stream.write(text)
        any_guarded |= guarded
    if any_guarded:
        warn(
            "Text that a spreadsheet would run as a formula has an apostrophe in front. A .parquet file keeps it as "
            "it is."
        )


def _for_text(column: pa.Array, decimal: str | None) -> tuple[pa.Array, bool]:
    """Numbers with the given decimal mark, or labels that no spreadsheet would run; and whether any label changed."""
    if pa.types.is_floating(column.type) and decimal == ",":
        return compute.replace_substring(column.cast(pa.string()), ".", ","), False
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if not (is_text(column.type) or column.type in (pa.binary(), pa.large_binary())):
        return column, False
    column = column.cast(pa.string())
    formulas = _formulas(column)
    if not formulas:
        return column, False
    guarded = pa.array(map(inert, formulas), pa.string())
    return compute.coalesce(guarded.take(compute.index_in(column, pa.array(formulas))), column), True


def _formulas(column: pa.StringArray) -> list[str]:
    """The different cells that a spreadsheet would run. Patterns are slow, so two quicker tests come first."""
    _, offsets, content = column.buffers()
    if content is None or not content.size:
        return []
    starts = np.frombuffer(offsets, np.int32)[column.offset :][: len(column)]
    is_plain = _IS_PLAIN_START[np.frombuffer(content, np.uint8).take(starts, mode="clip")]
    if is_plain.all():
        return []
    suspects = column.filter(~is_plain)
    if _are_numbers(suspects[:1]) and _are_numbers(suspects):
        return []
    suspects = suspects.filter(compute.match_substring_regex(suspects, _FORMULA_START))
    return suspects.filter(compute.invert(compute.match_substring_regex(suspects, _SIGNED_NUMBER))).unique().to_pylist()


def _are_numbers(cells: pa.StringArray) -> bool:
    try:
        cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True
