"""Files in bounded batches with all their columns, for writing them out again beside predictions."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from polytome.data.columns import Table
from polytome.data.names import resolve_name
from polytome.readers.dataset import FileSet
from polytome.readers.formats.base import reading
from polytome.readers.formats.column_types import as_text
from polytome.readers.memory import budget_for
from polytome.readers.pieces import Part
from polytome.readers.read import read

_CELL_BYTES = 16
_MOST_BUDGET = 1 << 30


def file_batches(
    files: FileSet, names: Sequence[str], memory: object, together: str | None
) -> Iterator[tuple[Any, Table]]:
    spill = files.excess(names, memory) is not None
    if not files.readers[0].streams:
        frame = read(files.parts[0].path)
        arrays = [pa.array(frame.iloc[:, place], from_pandas=True) for place in range(frame.shape[1])]
        yield pa.table(arrays, names=list(frame.columns)), files.readers[0].load(names)
        return
    row_bytes = _CELL_BYTES * len(files.names)
    budget = _MOST_BUDGET if memory is None else min(budget_for(0, memory), _MOST_BUDGET)
    rows = files.chunk_rows(row_bytes, budget, together)
    # Types are settled over all rows first. The second reading cuts the files in the same places.
    tables = files.cut(names, rows, together, spill).results(lambda table: table)
    key = together and resolve_name(together, files.names)
    schema = _common_schema(files)
    originals = (
        _as_written(part, table, schema)
        for part, count in zip(files.parts, rows, strict=True)
        for table in part.tables(part.names, count, key if key in part.names else None, coded=False)
    )
    yield from zip(originals, tables, strict=True)


def _common_schema(files: FileSet) -> Any:
    stored = files.parts[0].names
    fields = [pa.field(name, pa.string()) for name in files.names]
    if files.schemas:
        schema = files.schemas[0]
        for part, other in zip(files.parts[1:], files.schemas[1:], strict=True):
            with reading(Path(part.name)):
                schema = pa.unify_schemas([schema, other], promote_options="permissive")
        fields[: len(stored)] = [field for field in schema if field.name in stored]
    return pa.schema(fields)


def _as_written(part: Part, table: Any, schema: Any) -> Any:
    with reading(Path(part.name)):
        if part.layout:
            texts = [as_text(cells) for cells in table.columns]
            table = pa.table(texts, names=table.column_names)
        for name in schema.names[len(part.names) :]:
            table = table.append_column(name, pa.repeat(part.folder_values[name], table.num_rows))
        return (table if table.column_names == schema.names else table.select(schema.names)).cast(schema)
