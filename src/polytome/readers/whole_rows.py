"""Files in bounded batches with all their columns, for writing them out again beside predictions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from polytome.chunks.base import Chunks, InMemory
from polytome.data.columns import DataTable
from polytome.data.labels import without_attrs
from polytome.data.names import resolve_name
from polytome.readers.dataset import FileSet
from polytome.readers.formats.base import Batch, reading
from polytome.readers.memory import budget_for
from polytome.readers.parts import FilePart
from polytome.readers.read import read_frame
from polytome.readers.source import Memory

_CELL_BYTES = 16
"""A guess at what a cell takes while it is still text."""
_LARGEST_BUDGET = 1 << 30
"""Batches gain nothing by more."""


class WholeRows(NamedTuple):
    """The same rows twice, cut in the same places."""

    typed: Chunks[DataTable]
    """The columns that were asked for, typed over all rows as in a fit."""
    written: Callable[[], Iterator[pa.Table]]
    """Gives every column, under one schema. A CSV file's cells are text as it was written."""


def whole_rows(files: FileSet, names: Sequence[str], memory: Memory, together: str | None = None) -> WholeRows:
    """Every row of the files in order, in at least one batch. `together` is as in `load_chunks`."""
    spill = files.exceeded_budget(names, memory) is not None
    if not files.parts:
        frame = without_attrs(read_frame(files.files[0]))
        arrays = [pa.array(frame.iloc[:, place], from_pandas=True) for place in range(frame.shape[1])]
        table = pa.table(arrays, names=list(frame.columns))
        return WholeRows(InMemory([files.load_first_file(names)]), lambda: iter([table]))
    row_bytes = _CELL_BYTES * len(files.names)
    budget = min(budget_for(files.rows * row_bytes, memory), _LARGEST_BUDGET)
    rows = files.chunk_rows(row_bytes, _LARGEST_BUDGET if memory is None else budget, together)
    key = together and resolve_name(together, files.names)

    def all_columns() -> list[Iterator[Batch]]:
        parts = zip(files.parts, rows, strict=True)
        return [part.batches(range(len(part.file.names)), count, key) for part, count in parts]

    # Types are settled over all rows first, so files that do not fit in memory are read twice.
    kept = [list(batches) for batches in all_columns()] if files.rows * row_bytes <= budget else None
    typed = files.tables(names, kept or files.batches(names, rows, together), spill=spill)
    return WholeRows(typed, lambda: _as_written(files, kept or all_columns()))


def _as_written(files: FileSet, batches: Sequence[Iterable[Batch]]) -> Iterator[pa.Table]:
    schema = _common_schema(files)
    for part, its_batches in zip(files.parts, batches, strict=True):
        for batch in its_batches:
            with reading(part.file.path):
                table = _in_schema(part, batch.rows, schema)
            yield table


def _common_schema(files: FileSet) -> pa.Schema:
    schema = files.parts[0].file.schema
    for part in files.parts[1:]:
        if part.file.schema != schema:
            with reading(part.file.path):
                schema = pa.unify_schemas([schema, part.file.schema], promote_options="permissive")
    from_folders = [pa.field(name, pa.string()) for name in files.names[len(schema) :]]
    return pa.schema([*schema, *from_folders])


def _in_schema(part: FilePart, table: pa.Table, schema: pa.Schema) -> pa.Table:
    # Parquet's text is read as dictionaries.
    columns = [
        column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) and column.type != kind else column
        for column, kind in zip(table.columns, part.file.schema.types, strict=True)
    ]
    table = pa.table(columns, names=list(part.file.names))
    for name in schema.names[len(columns) :]:
        table = table.append_column(name, pa.repeat(part.folder_values[name], table.num_rows))
    return (table if table.column_names == schema.names else table.select(schema.names)).cast(schema)
