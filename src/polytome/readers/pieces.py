"""One Parquet or CSV file, read in pieces of a bounded number of rows."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from polytome.chunks.threads import map_threads
from polytome.data.columns import Origin, Table
from polytome.data.convert import is_text
from polytome.errors import DataError
from polytome.readers.cell_types import Cells, Piece, cells_of
from polytome.readers.formats.base import Contents, reading
from polytome.readers.formats.csv_stream import csv_batches
from polytome.readers.formats.dialect import CsvLayout
from polytome.readers.formats.notation import Notation

_MOST_BATCH_ROWS = 1 << 18


def stamp_of(path: Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class Part:
    """A file, or a run of a Parquet file's row groups. It is all that a worker needs to read them."""

    path: Path
    """Absolute, so that it outlives a change of folder."""
    name: str
    """The path as the user gave it, for messages."""
    stamp: tuple[int, int] | None
    names: tuple[str, ...]
    folder_values: Mapping[str, str]
    layout: CsvLayout | None = None
    row_groups: range | None = None
    rows_before: int = 0

    def check(self) -> None:
        if stamp_of(self.path) != self.stamp:
            raise DataError(
                f"{self.name!r} has changed or gone since it was opened. Fit the model again once nothing writes to it."
            )

    def tables(self, names: Sequence[str], rows: int, together: str | None, coded: bool = True) -> Iterator[Any]:
        """Arrow tables of these columns, at least one. With `coded`, Parquet's text comes as dictionaries."""
        self.check()
        try:
            with reading(Path(self.name)):
                batches = self._csv(self.layout, names) if self.layout else self._parquet(names, rows, coded)
                yield from _recut(batches, rows, together)
        except DataError:
            self.check()
            raise
        self.check()

    def _csv(self, layout: CsvLayout, names: Sequence[str]) -> Iterator[Any]:
        places = range(len(names)) if tuple(names) == self.names else [self.names.index(name) for name in names]
        return (table.select(places).rename_columns(names) for table in csv_batches(layout))

    def _parquet(self, names: Sequence[str], rows: int, coded: bool) -> Iterator[Any]:
        from pyarrow import parquet

        schema = parquet.read_schema(self.path)
        texts = [field.name for field in schema if coded and field.name in names and is_text(field.type)]
        # A buffer, or else a whole row group of each column would be read at once.
        with parquet.ParquetFile(self.path, read_dictionary=texts, buffer_size=1 << 20, pre_buffer=False) as file:
            if not file.metadata.num_rows:
                yield file.read(names)
            for group in self.row_groups or range(file.num_row_groups):
                for batch in file.iter_batches(min(rows, _MOST_BATCH_ROWS), [group], names):
                    yield pa.Table.from_batches([batch])

    def pieces(self, own: Mapping[str, str], rows: int, together: str | None, notation: Notation) -> Iterator[Piece]:
        """`own` gives the file's name for each column that is wanted."""
        stored = [name for name in dict.fromkeys(own.values()) if name in self.names] or [self.names[0]]
        before = self.rows_before
        for table in self.tables(stored, rows, together if together in stored else None):
            origin = Origin(0, repr(self.name), before)
            with reading(Path(self.name)):
                piece = self._piece(table, own, notation)
            yield piece._replace(table=replace(piece.table, origins=(origin,)))
            before += table.num_rows

    def _piece(self, table: Any, own: Mapping[str, str], notation: Notation) -> Piece:
        stored = {name: source for name, source in own.items() if source in self.names}
        cells = {
            name: Cells(np.zeros(table.num_rows, np.int8), [self.folder_values[source]])
            for name, source in own.items()
            if name not in stored
        }
        if self.layout is None:
            return Piece(self._typed(table, stored), cells)
        read = map_threads(lambda source: cells_of(table[source], notation), list(stored.values()))
        cells |= dict(zip(stored, read, strict=True))
        return Piece(Table({}, table.num_rows, notes=self.layout.notes), cells)

    def _typed(self, table: Any, own: Mapping[str, str]) -> Table:
        from pyarrow import parquet

        from polytome.readers.formats.parquet import parquet_field

        schema = parquet.read_schema(self.path)
        attrs = json.loads((schema.metadata or {}).get(b"PANDAS_ATTRS", b"{}"))
        fields = {
            place: parquet_field(schema.field(name), table[name], attrs) for place, name in enumerate(own.values())
        }
        return Contents(fields, table.num_rows).table({name: place for place, name in enumerate(own)})


def _recut(batches: Iterable[Any], rows: int, together: str | None) -> Iterator[Any]:
    """Tables of `rows` rows, each going on to the next change in the column `together`."""
    waiting: list[Any] = []
    count = 0
    for batch in batches:
        waiting.append(batch)
        count += batch.num_rows
        while count > rows:
            table = pa.concat_tables(waiting)
            end = rows if together is None else _next_change(table[together], rows)
            if end == count:
                break
            waiting, count = [table.slice(end)], count - end
            yield table.slice(0, end)
    if waiting:
        yield pa.concat_tables(waiting)


def _next_change(values: Any, start: int) -> int:
    last = values[start - 1].as_py()
    for begin in range(start, len(values), 256):
        for place, value in enumerate(values.slice(begin, 256).to_pylist(), begin):
            if value != last:
                return place
    return len(values)
