"""Parquet files. They are typed already, so their text is taken as it is in a frame."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from polytome.arrays import Array
from polytome.data.columns import Categorical, Column, Numeric, label_of
from polytome.data.convert import from_arrow, is_text
from polytome.data.distinct import code_type, has_long_integers
from polytome.data.labels import NOTES, VALUE_LABELS, VARIABLE_LABELS, attribute, with_value_labels
from polytome.readers.cells.across_chunks import Piece
from polytome.readers.cells.notation import Notation
from polytome.readers.fields import Contents, Field
from polytome.readers.formats.base import Batch, StreamedFile

_MOST_BATCH_ROWS = 1 << 18
_BUFFER_BYTES = 1 << 20
"""Without a buffer, a whole row group of each column would be read at once."""


class ParquetFile(StreamedFile):
    def _open(self) -> tuple[str, ...]:
        from pyarrow import parquet

        with parquet.ParquetFile(str(self.location)) as file:
            stored, metadata = file.schema_arrow, file.metadata
        self._group_rows = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        # pandas stores an index without a name as a last column.
        self.schema = pa.schema([field for field in stored if not field.name.startswith("__index_level_")])
        self._attrs = json.loads((stored.metadata or {}).get(b"PANDAS_ATTRS", b"{}"))
        self._is_ordered = {
            column.get("name"): bool((column.get("metadata") or {}).get("ordered"))
            for column in (stored.pandas_metadata or {}).get("columns", ())
            if column.get("pandas_type") == "categorical"
        }
        """For each column that was a categorical in pandas."""
        self._categories: dict[int, Array] = {}
        return tuple(self.schema.names)

    def row_groups(self) -> list[int]:
        return self._group_rows

    def holds_numbers(self, position: int) -> bool:
        return is_number(self.schema.field(position).type)

    def batches(self, positions: Sequence[int], rows: int | None, groups: range | None = None) -> Iterator[Batch]:
        """Text comes as dictionaries."""
        from pyarrow import parquet

        names = list(dict.fromkeys(self.names[position] for position in positions))
        texts = [field.name for field in self.schema if field.name in names and is_text(field.type)]
        buffering = {} if rows is None else {"buffer_size": _BUFFER_BYTES, "pre_buffer": False}
        with parquet.ParquetFile(str(self.location), read_dictionary=texts, **buffering) as file:
            if rows is None or not sum(self._group_rows):
                yield self._by_position(file.read(names), positions)
                return
            for group in groups or range(file.num_row_groups):
                for batch in file.iter_batches(min(rows, _MOST_BATCH_ROWS), [group], names):
                    yield self._by_position(pa.Table.from_batches([batch]), positions)

    def _by_position(self, table: pa.Table, positions: Sequence[int]) -> Batch:
        """Several columns may have one name."""
        places = []
        for position in positions:
            name = self.names[position]
            places.append(table.schema.get_all_field_indices(name)[self.names[:position].count(name)])
        return Batch(pa.table([table.column(place) for place in places], names=list(map(str, positions))))

    def _fetch(self, positions: list[int]) -> Contents:
        [batch] = self.batches(positions, None)
        return self._contents(batch.rows, positions)

    def piece(self, batch: Batch, positions: Mapping[str, int], notation: Notation) -> Piece:
        return Piece(self._contents(batch.rows, list(positions.values())).table(positions), {})

    def _contents(self, rows: pa.Table, positions: Sequence[int]) -> Contents:
        return Contents({position: self._field(position, rows[str(position)]) for position in positions}, rows.num_rows)

    def _field(self, position: int, values: pa.ChunkedArray) -> Field:
        stored = self.schema.field(position)
        field = parquet_field(stored, values, self._attrs)
        if stored.name in self._is_ordered and isinstance(field.content, Numeric):
            notes = field.notes
            if self._is_ordered[stored.name]:
                notes += (
                    f"Parquet does not keep the order of categories that are numbers, so {stored.name!r} ascends.",
                )
            return replace(field, content=self._as_categories(position, field.content), notes=notes)
        return field

    def _as_categories(self, position: int, column: Numeric) -> Categorical:
        """Parquet stores a categorical of numbers as plain numbers. Every batch gets those of the whole file."""
        if position not in self._categories:
            batches = self.batches([position], _MOST_BATCH_ROWS)
            found = [batch.rows.column(0).drop_null().unique().to_numpy() for batch in batches]
            self._categories[position] = np.unique(np.concatenate(found))
        numbers = self._categories[position]
        codes = np.where(np.isnan(column.values), -1, np.searchsorted(numbers, column.values))
        return Categorical(
            codes.astype(code_type(len(numbers))),
            tuple(map(label_of, numbers)),
            "ordered" if self._is_ordered[self.names[position]] else "declared",
            None if has_long_integers(numbers) else tuple(map(float, numbers)),
        )


def parquet_field(field: pa.Field, values: pa.ChunkedArray, attrs: Mapping[str, object]) -> Field:
    """One column, given its field in the file's own schema and the `attrs` that pandas saved with it."""
    name, kind = field.name, field.type
    content: Column | pa.ChunkedArray = values
    if is_text(kind) or pa.types.is_dictionary(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind):
        # The order of a polars Categorical is that in which the values happened to arrive.
        accidental = is_text(kind) or any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ())
        column = from_arrow(name, values, declared=not accidental)
        content = with_value_labels(column, attribute(attrs, VALUE_LABELS, name))
    return Field(content, tuple(attribute(attrs, NOTES, name) or ()), attribute(attrs, VARIABLE_LABELS, name))


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))
