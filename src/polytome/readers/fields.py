"""The columns that were read from one file, with their labels and notes."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from polytome.data.columns import Categorical, Column, DataTable, Numeric
from polytome.data.convert import from_arrow


@dataclass(frozen=True)
class Field:
    """One column of a file."""

    content: Column | pa.Array | pa.ChunkedArray
    """An Arrow array is of a type that only a frame holds as it is, such as dates."""
    notes: tuple[str, ...] = ()
    label: str | None = None

    def column(self, name: str) -> Column:
        return self.content if isinstance(self.content, Numeric | Categorical) else from_arrow(name, self.content)


@dataclass(frozen=True)
class Contents:
    fields: Mapping[int, Field]
    """By position in the file."""
    rows: int
    notes: tuple[str, ...] = ()
    """About the whole file."""

    def table(self, positions: Mapping[str, int]) -> DataTable:
        fields = {name: self.fields[position] for name, position in positions.items()}
        notes = [*self.notes, *(note for field in fields.values() for note in field.notes)]
        return DataTable(
            {name: field.column(name) for name, field in fields.items()},
            self.rows,
            variable_labels={name: field.label for name, field in fields.items() if field.label},
            notes=tuple(dict.fromkeys(notes)),
        )
