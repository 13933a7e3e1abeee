"""Batches of rows, with new columns beside them, as CSV or Parquet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import IO, Any, NamedTuple

import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from polytome.chunks.progress import show, showing_progress
from polytome.chunks.threads import map_threads
from polytome.errors import DataError, warn
from polytome.report.tables.spreadsheet import FORMULA_STARTS, inert

ENDINGS = (".csv", ".tsv", ".parquet", ".pq")
_ROWS_AT_ONCE = 50_000
_FORMULA_START = rf"^[\s\pZ]*[{re.escape(FORMULA_STARTS)}]"
_SIGNED_NUMBER = r"(?i)^\s*[-+](?:[\d.,'’\pZ]*(?:e[-+]?\d+)?%?|inf)\s*$"
"""In any notation. A sign alone is no formula either."""

Batch = tuple[Any, Mapping[str, Any]]
"""An Arrow table of the input, and the new columns as pandas series."""


class Style(NamedTuple):
    name: str
    """The output's name, whose ending gives the format."""
    decimal: str | None
    """The mark that a CSV input uses, which the new columns take too."""

    @property
    def separator(self) -> str:
        return "\t" if self.name.lower().endswith(".tsv") else ";" if self.decimal == "," else ","


@showing_progress()
def write_rows(batches: Iterable[Batch], stream: IO[bytes], style: Style) -> None:
    try:
        if style.name.lower().endswith((".parquet", ".pq")):
            _write_parquet(_joined(batches, None), stream)
        else:
            _write_csv(_joined(batches, style), stream, style)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise DataError(f"Cannot write these rows: {error}. A .parquet file holds lists and bytes too.") from error


def _joined(batches: Iterable[Batch], text: Style | None) -> Iterator[Any]:
    written = 0
    for rows, added in batches:
        new = [pa.array(values, from_pandas=True) for values in added.values()]
        old, names = rows.columns, [*rows.column_names, *added]
        if text is not None:
            names = list(map(inert, names))
            old, new = ([_for_text(column, text.decimal) for column in columns] for columns in (old, new))
        yield pa.table([*old, *new], names=names)
        written += rows.num_rows
        show(f"Predicting: {written:,} rows")


def _for_text(column: Any, decimal: str | None) -> Any:
    """Labels that no spreadsheet would run, and numbers with the given decimal mark."""
    if pa.types.is_floating(column.type) and decimal == ",":
        return compute.replace_substring(column.cast(pa.string()), ".", ",")
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if column.type not in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary()):
        return column
    column = column.cast(pa.large_string())
    suspects = column.filter(compute.match_substring_regex(column, _FORMULA_START))
    formulas = compute.unique(suspects.filter(compute.invert(compute.match_substring_regex(suspects, _SIGNED_NUMBER))))
    if not len(formulas):
        return column
    warn(
        "Text that a spreadsheet would run as a formula has an apostrophe in front. A .parquet file keeps it as it is."
    )
    guarded = pa.array(map(inert, formulas.to_pylist()), formulas.type)
    return compute.coalesce(guarded.take(compute.index_in(column, formulas)), column)


def _write_parquet(tables: Iterator[Any], stream: IO[bytes]) -> None:
    from pyarrow import parquet

    first = next(tables)
    with parquet.ParquetWriter(stream, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _write_csv(tables: Iterator[Any], stream: IO[bytes], style: Style) -> None:
    def text_of(rows: Any) -> Any:
        # Arrow quotes all text or none, and the cells of a CSV file are all text.
        try:
            return written(rows, "none")
        except pa.ArrowInvalid:
            return written(rows, "needed")

    def written(rows: Any, quoting: str) -> Any:
        sink = pa.BufferOutputStream()
        options = arrow_csv.WriteOptions(include_header=False, delimiter=style.separator, quoting_style=quoting)
        arrow_csv.write_csv(rows, sink, options)
        return sink.getvalue()

    for number, table in enumerate(tables):
        if not number:
            header = io.StringIO()
            csv.writer(header, delimiter=style.separator, lineterminator="\n").writerow(table.column_names)
            stream.write(header.getvalue().encode())
        starts = range(0, table.num_rows, _ROWS_AT_ONCE)
        for text in map_threads(text_of, [table.slice(start, _ROWS_AT_ONCE) for start in starts]):
            stream.write(text)
