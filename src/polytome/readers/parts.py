"""One Parquet or CSV file among those of a dataset, read in batches of a bounded number of rows."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from polytome.data.columns import Origin
from polytome.errors import DataError
from polytome.readers.cells.across_chunks import Piece
from polytome.readers.cells.column_types import CodedCells
from polytome.readers.cells.notation import Notation
from polytome.readers.formats.base import Batch, StreamedFile, reading

Stamp = tuple[int, int] | None
"""A file's size and time of change, or None if it is gone."""

_ROWS_AT_ONCE = 256
"""How many are turned into Python's values in looking for the end of a choice set."""


def stamp_of(path: Path) -> Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class FilePart:
    """A file, or a run of a Parquet file's row groups. It is all that a worker needs to read them."""

    file: StreamedFile
    stamp: Stamp
    folder_values: Mapping[str, str]
    row_groups: range | None = None
    rows_before: int = 0

    @property
    def name(self) -> str:
        """The path as the user gave it."""
        return str(self.file.path)

    def require_unchanged(self) -> None:
        if stamp_of(self.file.location) != self.stamp:
            raise DataError(
                f"{self.name!r} has changed or gone since it was opened. Fit the model again once nothing writes to it."
            )

    def positions_of(self, names: Iterable[str]) -> list[int]:
        """Of those that the file itself holds. There is always one, so that rows can be counted."""
        return sorted({self.file.names.index(name) for name in names if name in self.file.names}) or [0]

    def batches(self, positions: Sequence[int], rows: int, together: str | None) -> Iterator[Batch]:
        """At least one batch. Each has `rows` rows, and goes on to the next change in the column `together`."""
        key = str(self.file.names.index(together)) if together in self.file.names else None
        self.require_unchanged()
        try:
            with reading(self.file.path):
                yield from _recut(self.file.batches(positions, rows, self.row_groups), rows, key)
        except DataError:
            # A change explains any other fault.
            self.require_unchanged()
            raise
        self.require_unchanged()

    def pieces(self, batches: Iterable[Batch], own: Mapping[str, str], notation: Notation) -> Iterator[Piece]:
        """`own` gives the file's name for each column that is wanted."""
        stored = {name: self.file.names.index(source) for name, source in own.items() if source in self.file.names}
        before = self.rows_before
        for batch in batches:
            with reading(self.file.path):
                piece = self.file.piece(batch, stored, notation)
            rows = piece.table.rows
            from_folders = {
                name: CodedCells(np.zeros(rows, np.int8), [self.folder_values[source]])
                for name, source in own.items()
                if name not in stored
            }
            table = replace(piece.table, origins=(Origin(0, repr(self.name), before),))
            yield replace(piece, table=table, cells={**piece.cells, **from_folders})
            before += rows


def _recut(batches: Iterable[Batch], rows: int, together: str | None) -> Iterator[Batch]:
    waiting: list[pa.Table] = []
    count = 0
    for batch in batches:
        waiting.append(batch.rows)
        count += batch.rows.num_rows
        while count > rows:
            table = pa.concat_tables(waiting)
            end = rows if together is None else _next_change(table[together], rows)
            if end == count:
                break
            waiting = [table.slice(end)]
            count -= end
            yield batch._replace(rows=table.slice(0, end))
    if waiting:
        yield batch._replace(rows=pa.concat_tables(waiting))


def _next_change(values: pa.ChunkedArray, start: int) -> int:
    last = values[start - 1].as_py()
    for begin in range(start, len(values), _ROWS_AT_ONCE):
        for place, value in enumerate(values.slice(begin, _ROWS_AT_ONCE).to_pylist(), begin):
            if value != last:
                return place
    return len(values)
