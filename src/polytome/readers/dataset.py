"""One or more files as one table, which is loaded, streamed or read on a cluster."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from polytome.chunks.base import Chunks, InMemory
from polytome.chunks.dask import Held, OnCluster
from polytome.chunks.disk import Spilled
from polytome.chunks.progress import show
from polytome.data.columns import DataTable
from polytome.data.convert import is_text
from polytome.data.names import resolve_name
from polytome.errors import DataError, LimitError, listing
from polytome.readers.cells.across_chunks import Piece, typed
from polytome.readers.cells.notation import Notation
from polytome.readers.common_types import joined, unified
from polytome.readers.formats.base import Batch, FileSource, NoRowsError, StreamedFile, reading
from polytome.readers.formats.parquet import is_number
from polytome.readers.formats.registry import open_file
from polytome.readers.memory import budget_for, in_words
from polytome.readers.missing import without_codes
from polytome.readers.options import AS_FOUND, ReadOptions
from polytome.readers.parts import FilePart, stamp_of
from polytome.readers.paths import find_files
from polytome.readers.source import Memory, Source

if TYPE_CHECKING:
    from distributed import Client

_MOST_CHUNK_ROWS = 1 << 19
_FEWEST_CHUNK_ROWS = 1 << 14
_CHUNKS_IN_BUDGET = 16
"""A chunk's columns take one such share. The rest is for raw cells, the encoded chunk and temporaries."""
_MOST_TASK_ROWS = 2_000_000
_ALL_ROWS = 1 << 62
_NUMBER_BYTES, _LABEL_BYTES = 8, 4


class FileSet(Source):
    """The files of a path, pattern, folder or list of them."""

    def __init__(self, paths: Sequence[str | os.PathLike[str]], options: ReadOptions = AS_FOUND) -> None:
        self.options = options
        self.client: Client | None = None
        """The Dask client whose workers read the files, if any."""
        self.files: list[FileSource] = []
        self.parts: list[FilePart] = []
        """For each file that can be streamed."""
        found = find_files(paths)
        for number, (path, folder_values) in enumerate(found.items(), 1):
            stamp = stamp_of(path)
            try:
                file = open_file(path, options)
            except NoRowsError:
                if not self.files and number == len(found):
                    raise
                continue
            self.files.append(file)
            if isinstance(file, StreamedFile):
                self.parts.append(FilePart(file, stamp, folder_values))
        stored, from_folders = self.files[0].names, next(iter(found.values()))
        self.names = (*stored, *(name for name in from_folders if name not in stored))
        self.is_one_file = len(self.files) == 1 and not from_folders
        if not self.is_one_file:
            self.require_alike()

    def require_alike(self) -> None:
        first = self.files[0]
        for file in self.files:
            name, first_name = str(file.path), str(first.path)
            if not isinstance(file, StreamedFile):
                raise DataError(
                    f"Only Parquet and CSV files can be read together or on a cluster. Convert {name!r} first."
                )
            if type(file) is not type(first):
                raise DataError(
                    f"{name!r} and {first_name!r} are of different kinds. Choose one with a pattern, such as "
                    "'*.parquet'."
                )
            if sorted(file.names) != sorted(first.names):
                differing = set(file.names) ^ set(first.names) or file.names
                raise DataError(
                    f"{name!r} has other columns than {first_name!r}: they differ in {listing(differing)}. "
                    "Give files with the same columns."
                )

    def load(self, names: Sequence[str]) -> DataTable:
        if (budget := self.exceeded_budget(names, None)) is not None:
            raise LimitError(
                f"This needs all rows in memory at once, but the columns used would take {in_words(self.size(names))}, "
                f"and only {in_words(budget)} can be spared. Work on one file at a time, or use `polytome predict`."
            )
        return self._whole(names)

    def chunks(self, names: Sequence[str], memory: Memory, together: str | None) -> Chunks[DataTable]:
        if self.client is not None:
            return self._on_cluster(self.client, names, together)
        if (budget := self.exceeded_budget(names, memory)) is None:
            return InMemory([self._whole(names)])
        rows = self.chunk_rows(self._row_bytes(names), budget, together)
        return self.tables(names, self.batches(names, rows, together), spill=True)

    def _whole(self, names: Sequence[str]) -> DataTable:
        if self.is_one_file:
            return self.load_first_file(names)
        batches = self.batches(names, [_MOST_CHUNK_ROWS] * len(self.parts), None)
        return joined(self.tables(names, batches, spill=False).results(lambda table: table))

    def load_first_file(self, names: Sequence[str]) -> DataTable:
        file = self.files[0]
        return file.with_categories(self.categories.spelt_as(file.names)).load(names)

    # How much room the columns need.

    @cached_property
    def _row_groups(self) -> list[list[int]]:
        """The rows of each file, by row group. For text they are an estimate."""
        counts = []
        for part in self.parts:
            with reading(part.file.path):
                counts.append(part.file.row_groups())
        return counts

    @property
    def rows(self) -> int:
        """Exact for Parquet, and otherwise an estimate."""
        return sum(map(sum, self._row_groups)) if self.parts else self.files[0].cells_per_column()

    def _row_bytes(self, names: Sequence[str]) -> int:
        if not self.parts:
            return _NUMBER_BYTES * len(names)
        first = self.parts[0].file
        own = [resolve_name(name, self.names) for name in names]
        numbers = sum(name in first.names and first.holds_numbers(first.names.index(name)) for name in own)
        return _NUMBER_BYTES * numbers + _LABEL_BYTES * (max(len(names), 1) - numbers)

    def size(self, names: Sequence[str]) -> int:
        """The bytes that these columns would take in memory."""
        return self.rows * self._row_bytes(names)

    def exceeded_budget(self, names: Sequence[str], memory: Memory) -> int | None:
        """The budget, if these columns are over it."""
        size = self.size(names)
        budget = budget_for(size, memory)
        if size > budget and not self.parts:
            raise LimitError(
                f"The columns used would take about {in_words(size)}, over the budget of {in_words(budget)}, and a "
                f"file like {str(self.files[0].path)!r} cannot be streamed. Save it as Parquet or CSV, or raise "
                "`memory`."
            )
        return budget if size > budget else None

    def chunk_rows(self, row_bytes: int, budget: int, together: str | None) -> list[int]:
        """The rows in a chunk of each file. Where rows belong together, a file that fits is not cut at all."""
        fewest = min(_FEWEST_CHUNK_ROWS, self.rows // _CHUNKS_IN_BUDGET + 1)
        rows = min(max(budget // (_CHUNKS_IN_BUDGET * row_bytes), fewest), _MOST_CHUNK_ROWS)
        most_uncut = max(budget // (2 * row_bytes), _FEWEST_CHUNK_ROWS) if together else -1
        return [_ALL_ROWS if sum(groups) <= most_uncut else rows for groups in self._row_groups]

    # From batches of stored values to chunks of typed columns.

    def batches(self, names: Sequence[str], rows: Sequence[int], together: str | None) -> list[Iterator[Batch]]:
        """For each file, the batches of these columns. Nothing is read until they are asked for."""
        own = self._own_names(names).values()
        key = together and resolve_name(together, self.names)
        return [part.batches(part.positions_of(own), count, key) for part, count in zip(self.parts, rows, strict=True)]

    def tables(self, names: Sequence[str], batches: Sequence[Iterable[Batch]], *, spill: bool) -> Chunks[DataTable]:
        """A chunk for each batch of each file, kept in memory or else on disk."""
        pieces = self._pieces(names, batches)
        return self._settled(Spilled(pieces, self._require_current) if spill else InMemory(list(pieces)), names)

    def _pieces(self, names: Sequence[str], batches: Sequence[Iterable[Batch]]) -> Iterator[Piece]:
        own, read = self._own_names(names), 0
        for part, its_batches in zip(self.parts, batches, strict=True):
            for piece in part.pieces(its_batches, own, self.notation):
                read += piece.table.rows
                show(f"Reading: {read:,} rows")
                yield piece
        pa.default_memory_pool().release_unused()
        show(f"Preparing {read:,} rows")

    def _own_names(self, names: Sequence[str]) -> dict[str, str]:
        """The files' names for these columns, which must have one type throughout."""
        own = {name: resolve_name(name, self.names) for name in names}
        for name in own.values():
            files_by_sort: dict[str, str] = {}
            for part in self.parts:
                if name in part.file.names and not pa.types.is_null(kind := part.file.schema.field(name).type):
                    files_by_sort.setdefault(_sort_of(kind), part.name)
            if len(files_by_sort) > 1:
                (usual, first), (other, file), *_ = files_by_sort.items()
                raise DataError(
                    f"Column {name!r} holds {other} in {file!r}, but {usual} in {first!r}. Give it one type throughout."
                )
        return own

    @cached_property
    def notation(self) -> Notation:
        """That of the first file which shows one."""
        return next((part.file.notation for part in self.parts if part.file.notation.decimal), Notation())

    def _settled(self, pieces: Chunks[Piece], names: Sequence[str]) -> Chunks[DataTable]:
        # Folders such as month=01 hold numbers.
        from_folders = [name for name in names if resolve_name(name, self.names) not in self.files[0].names]
        missing = self.options.missing_texts
        tables = unified(typed(pieces, list(names), self.notation, missing, from_folders, self.categories))
        return without_codes(tables, missing) if missing else tables

    def _require_current(self) -> None:
        """A file that was read and then moved or deleted does no harm. One with new contents makes the fit stale."""
        for part in self.parts:
            if stamp_of(part.file.location) is not None:
                part.require_unchanged()

    # On a cluster.

    def _on_cluster(self, client: Client, names: Sequence[str], together: str | None) -> Chunks[DataTable]:
        own, notation = self._own_names(names), self.notation

        def read(held: Held[FilePart]) -> Held[Piece]:
            part = held.value
            [piece] = part.pieces(part.batches(part.positions_of(own.values()), _ALL_ROWS, None), own, notation)
            return Held(piece)

        parts = self.parts if together else list(self._runs_of_row_groups(sum(client.nthreads().values()) or 1))
        show(f"Reading {len(self.parts):,} files")
        futures = client.map(read, list(map(Held, parts)), pure=False)
        return self._settled(OnCluster(client, futures, self._require_current), names)

    def _runs_of_row_groups(self, threads: int) -> Iterator[FilePart]:
        most = min(max(self.rows // (2 * threads), _FEWEST_CHUNK_ROWS), _MOST_TASK_ROWS)
        for part, groups in zip(self.parts, self._row_groups, strict=True):
            start = before = rows = 0
            for stop, count in enumerate(groups, 1):
                rows += count
                if rows and (rows >= most or stop == len(groups)):
                    yield replace(part, row_groups=range(start, stop), rows_before=before)
                    start = stop
                    before += rows
                    rows = 0
            if not before:
                yield part


def _sort_of(kind: pa.DataType) -> str:
    if is_number(kind):
        return "numbers"
    if is_text(kind) or pa.types.is_dictionary(kind):
        return "labels"
    return f"values of type {kind}".partition("[")[0]
