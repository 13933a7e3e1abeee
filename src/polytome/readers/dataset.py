"""One or more files as one table, which is loaded, streamed or read on a cluster."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from polytome.chunks.base import Chunks, InMemory
from polytome.chunks.disk import Spilled
from polytome.chunks.progress import show
from polytome.data.columns import Table
from polytome.data.convert import is_text
from polytome.data.names import resolve_name
from polytome.errors import DataError, LimitError, listing
from polytome.readers.cell_types import Piece, typed
from polytome.readers.common_types import joined, unified
from polytome.readers.formats.base import FileSource, reading
from polytome.readers.formats.csv_stream import estimated_rows
from polytome.readers.formats.dialect import NoRowsError
from polytome.readers.formats.notation import Notation
from polytome.readers.memory import ALWAYS_FITS, budget_for, in_words
from polytome.readers.options import AS_FOUND, ReadOptions
from polytome.readers.paths import find_files
from polytome.readers.pieces import Part, stamp_of
from polytome.readers.read import open_file

_MOST_CHUNK_ROWS = 1 << 19
_FEWEST_CHUNK_ROWS = 1 << 14
_ROOM = 16
"""A chunk's columns take this fraction of the budget. The rest is for raw cells, the encoded chunk and temporaries."""
_TASK_ROWS = 2_000_000
_ALL_ROWS = 1 << 62


class FileSet:
    """A `Source` for a path, pattern, folder or list of them."""

    def __init__(self, paths: Sequence[str | os.PathLike[str]], options: ReadOptions = AS_FOUND) -> None:
        self.client: Any = None
        """The Dask client whose workers read the files, if any."""
        self.readers: list[FileSource] = []
        self.parts: list[Part] = []
        found = find_files(paths)
        for number, (path, values) in enumerate(found.items(), 1):
            stamp = stamp_of(path)
            try:
                reader = open_file(path, options)
            except NoRowsError:
                if not self.readers and number == len(found):
                    raise
                continue
            layout = getattr(reader, "layout", None)
            layout = layout and replace(layout, path=path.absolute())
            self.readers.append(reader)
            self.parts.append(Part(path.absolute(), str(path), stamp, reader.names, values, layout))
        first = self.parts[0]
        self.names = (*first.names, *(name for name in first.folder_values if name not in first.names))
        self.is_one_file = len(self.parts) == 1 and not first.folder_values
        if not self.is_one_file:
            self.check_alike()

    def check_alike(self) -> None:
        first = self.parts[0]
        for reader, part in zip(self.readers, self.parts, strict=True):
            if not reader.streams:
                raise DataError(
                    f"Only Parquet and CSV files can be read together or on a cluster. Convert {part.name!r} first."
                )
            if type(reader) is not type(self.readers[0]):
                raise DataError(
                    f"{part.name!r} and {first.name!r} are of different kinds. Choose one with a pattern, such as "
                    "'*.parquet'."
                )
            if sorted(part.names) != sorted(first.names):
                differing = set(part.names) ^ set(first.names) or part.names
                raise DataError(
                    f"{part.name!r} has other columns than {first.name!r}: they differ in {listing(differing)}. "
                    "Give files with the same columns."
                )

    def _own_names(self, names: Sequence[str]) -> dict[str, str]:
        """The files' names for these columns, which must have one type throughout."""
        own = {name: resolve_name(name, self.names) for name in names}
        for name in own.values() if len(self.schemas) > 1 else ():
            sorts: dict[str, str] = {}
            for schema, part in zip(self.schemas, self.parts, strict=True):
                if name in part.names and not pa.types.is_null(kind := schema.field(name).type):
                    sorts.setdefault(_sort_of(kind), part.name)
            if len(sorts) > 1:
                (usual, first), (other, file), *_ = sorts.items()
                raise DataError(
                    f"Column {name!r} holds {other} in {file!r}, but {usual} in {first!r}. Give it one type throughout."
                )
        return own

    @cached_property
    def schemas(self) -> list[Any]:
        """Those of Parquet files."""
        return [reader.schema for reader in self.readers if hasattr(reader, "schema")]

    @cached_property
    def _row_groups(self) -> list[list[int]]:
        """The rows of each file, by row group. For text they are an estimate."""
        counts = []
        for part in self.parts:
            with reading(Path(part.name)):
                if part.layout:
                    counts.append([estimated_rows(part.layout, part.path.stat().st_size)])
                    continue
                from pyarrow import parquet

                metadata = parquet.read_metadata(part.path)
                counts.append([metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)])
        return counts

    def _row_bytes(self, names: Sequence[str]) -> int:
        """Eight for a number, and four for the code of a label."""
        first = self.parts[0]
        stored = [own for name in names if (own := resolve_name(name, self.names)) in first.names]
        if first.layout:
            numbers = sum(first.names.index(name) in first.layout.number_markers for name in stored)
        else:
            numbers = sum(_sort_of(self.schemas[0].field(name).type) == "numbers" for name in stored)
        return 4 * (max(len(names), 1) + numbers)

    def size(self, names: Sequence[str]) -> float:
        """The bytes that these columns would take in memory."""
        if self.readers[0].streams:
            return sum(map(sum, self._row_groups)) * self._row_bytes(names)
        return self.readers[0].cells_per_column() * 8 * len(names)

    def excess(self, names: Sequence[str], memory: object) -> int | None:
        """The budget, if these columns are over it."""
        first = self.parts[0]
        if memory is None and self.is_one_file and first.layout and (first.stamp or [0])[0] < ALWAYS_FITS // 100:
            return None
        size = self.size(names)
        budget = budget_for(size, memory)
        if size > budget and not self.readers[0].streams:
            raise LimitError(
                f"The columns used would take about {in_words(size)}, over the budget of {in_words(budget)}, and a "
                f"file like {first.name!r} cannot be streamed. Save it as Parquet or CSV, or raise `memory`."
            )
        return budget if size > budget else None

    def load(self, names: Sequence[str]) -> Table:
        if (budget := self.excess(names, None)) is not None:
            raise LimitError(
                f"This needs all rows in memory at once, but the columns used would take {in_words(self.size(names))}, "
                f"and only {in_words(budget)} can be spared. Work on one file at a time, or use `polytome predict`."
            )
        return self._whole(names)

    def _whole(self, names: Sequence[str]) -> Table:
        if self.is_one_file:
            return self.readers[0].load(names)
        return joined(self.cut(names, [_MOST_CHUNK_ROWS] * len(self.parts), None, False).results(lambda table: table))

    def chunks(self, names: Sequence[str], memory: object, together: str | None) -> Chunks[Table]:
        if self.client is not None:
            return self._on_cluster(names, together)
        if (budget := self.excess(names, memory)) is None:
            return InMemory([self._whole(names)])
        return self.cut(names, self.chunk_rows(self._row_bytes(names), budget, together), together, True)

    def chunk_rows(self, row_bytes: int, budget: int, together: str | None) -> list[int]:
        """The rows in a chunk of each file. Where rows belong together, a file that fits is not cut at all."""
        sizes = list(map(sum, self._row_groups))
        fewest = min(_FEWEST_CHUNK_ROWS, sum(sizes) // _ROOM + 1)
        rows = min(max(budget // (_ROOM * row_bytes), fewest), _MOST_CHUNK_ROWS)
        most_uncut = max(budget // (2 * row_bytes), _FEWEST_CHUNK_ROWS) if together else -1
        return [_ALL_ROWS if size <= most_uncut else rows for size in sizes]

    def cut(self, names: Sequence[str], rows: Sequence[int], together: str | None, spill: bool) -> Chunks[Table]:
        """Read each file once, in chunks of its number of `rows`."""
        pieces = self._pieces(self._own_names(names), rows, together and resolve_name(together, self.names))
        return self._settled(Spilled(pieces, partial(_check, self.parts)) if spill else InMemory(list(pieces)), names)

    def _pieces(self, own: Mapping[str, str], rows: Sequence[int], together: str | None) -> Iterator[Piece]:
        read = 0
        for part, count in zip(self.parts, rows, strict=True):
            for piece in part.pieces(own, count, together, self._notation):
                read += piece.table.rows
                show(f"Reading: {read:,} rows")
                yield piece
        pa.default_memory_pool().release_unused()
        show(f"Preparing {read:,} rows")

    @property
    def _notation(self) -> Notation:
        """That of the first file which shows one."""
        notations = (part.layout.notation for part in self.parts if part.layout)
        return next(
            (notation for notation in notations if notation.decimal), Notation(".") if self.schemas else Notation()
        )

    def _settled(self, pieces: Chunks[Piece], names: Sequence[str]) -> Chunks[Table]:
        # Folders such as month=01 hold numbers.
        numeric = [name for name in names if resolve_name(name, self.names) not in self.parts[0].names]
        return unified(typed(pieces, list(names), self._notation, numeric))

    def _on_cluster(self, names: Sequence[str], together: str | None) -> Chunks[Table]:
        from polytome.chunks.dask import Held, OnCluster

        own, notation = self._own_names(names), self._notation

        def read(part: Held) -> Held:
            [piece] = part.value.pieces(own, _ALL_ROWS, None, notation)
            return Held(piece)

        parts = self.parts if together or not self.schemas else list(self._runs_of_row_groups())
        show(f"Reading {len(self.parts):,} files")
        futures = self.client.map(read, list(map(Held, parts)), pure=False)
        return self._settled(OnCluster(self.client, futures, partial(_check, self.parts)), names)

    def _runs_of_row_groups(self) -> Iterator[Part]:
        threads = sum(self.client.nthreads().values()) or 1
        most = min(max(sum(map(sum, self._row_groups)) // (2 * threads), _FEWEST_CHUNK_ROWS), _TASK_ROWS)
        for part, groups in zip(self.parts, self._row_groups, strict=True):
            start = before = rows = 0
            for stop, count in enumerate(groups, 1):
                rows += count
                if rows and (rows >= most or stop == len(groups)):
                    yield replace(part, row_groups=range(start, stop), rows_before=before)
                    start, before, rows = stop, before + rows, 0
            if not before:
                yield part


def _check(parts: Sequence[Part]) -> None:
    """A file that was read and then moved or deleted does no harm. One with new contents makes the fit stale."""
    for part in parts:
        if stamp_of(part.path) not in (part.stamp, None):
            part.check()


def _sort_of(kind: Any) -> str:
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "numbers"
    return "labels" if is_text(kind) or pa.types.is_dictionary(kind) else f"values of type {kind}".partition("[")[0]
