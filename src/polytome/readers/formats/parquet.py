"""Parquet files. They are typed already, so their text is taken as it is in a frame."""

import json
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from polytome.data.convert import from_arrow, is_text
from polytome.data.labels import NOTES, VALUE_LABELS, VARIABLE_LABELS, attribute, with_value_labels
from polytome.readers.formats.base import Contents, Field, FileSource


class ParquetFile(FileSource):
    streams = True

    def _open(self) -> tuple[str, ...]:
        self.schema = parquet.read_schema(str(self.path))
        # pandas stores an index without a name as a last column.
        return tuple(name for name in self.schema.names if not name.startswith("__index_level_"))

    def _fetch(self, positions: list[int]) -> Contents:
        names = [self.names[position] for position in positions]
        texts = [field.name for field in self.schema if field.name in names and is_text(field.type)]
        with parquet.ParquetFile(str(self.path), read_dictionary=texts) as file:
            table = file.read(names)
        attrs = json.loads((self.schema.metadata or {}).get(b"PANDAS_ATTRS", b"{}"))
        fields = {}
        for position, name in zip(positions, names, strict=True):
            place = table.schema.get_all_field_indices(name)[self.names[:position].count(name)]
            field = self.schema.field(self.schema.get_all_field_indices(name)[self.names[:position].count(name)])
            fields[position] = parquet_field(field, table.column(place), attrs)
        return Contents(fields, table.num_rows)


def parquet_field(field: Any, values: Any, attrs: Mapping[str, Any]) -> Field:
    """One column, given its field in the file's own schema and the `attrs` that pandas saved with it."""
    name, kind = field.name, field.type
    if is_text(kind) or pa.types.is_dictionary(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind):
        # The order of a polars Categorical is that in which the values happened to arrive.
        accidental = is_text(kind) or any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ())
        column = from_arrow(name, values, declared=not accidental)
        values = with_value_labels(column, attribute(attrs, VALUE_LABELS, name))
    return Field(values, tuple(attribute(attrs, NOTES, name) or ()), attribute(attrs, VARIABLE_LABELS, name))
