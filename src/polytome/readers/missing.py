"""The option `missing`, for columns that are typed already: those of frames, Parquet files and labelled files."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import or_

import numpy as np
import pyarrow as pa

from polytome.chunks.base import Chunks, InMemory
from polytome.data.columns import Categorical, Column, DataTable, Numeric
from polytome.data.convert import is_text
from polytome.data.recode import recoded, unmatched_recodes
from polytome.errors import listing
from polytome.readers.fields import Field


def missing_sentence(name: str, gaps: int, markers: Iterable[str]) -> tuple[str, ...]:
    """The note on what was read as missing in a column, if anything but empty cells was."""
    spellings = sorted(set(markers) - {""})
    if not gaps or not spellings:
        return ()
    return (f"In {name!r}, {listing(spellings)} was read as missing ({gaps:,} missing in the file).",)


def missing_count(column: Column) -> int:
    rows = column.missing()
    return 0 if rows is None else int(rows.sum())


def without_codes(tables: Chunks[DataTable], codes: Sequence[str]) -> Chunks[DataTable]:
    """Make these numbers, codes and labels missing in every column, and note where any was found."""

    def matches(table: DataTable) -> set[tuple[str, str]]:
        unmatched = unmatched_recodes(table, {name: dict.fromkeys(codes) for name in table.columns}, verbatim=True)
        return {(name, code) for name in table.columns for code in codes} - unmatched

    found: dict[str, list[str]] = {}
    for name, code in sorted(tables.reduce(matches, or_)):
        found.setdefault(name, []).append(code)
    if not found:
        return tables

    def blank(table: DataTable) -> DataTable:
        return table.with_columns(
            {name: recoded(table[name], dict.fromkeys(found[name]), verbatim=True) for name in found}
        )

    blanked = tables.map(blank)
    gaps = blanked.reduce(lambda table: np.array([missing_count(table[name]) for name in found]))
    notes = [
        note for name, count in zip(found, gaps, strict=True) for note in missing_sentence(name, count, found[name])
    ]
    return blanked.view(lambda table: replace(table, notes=(*table.notes, *notes)))


def table_without_codes(table: DataTable, codes: Sequence[str]) -> DataTable:
    return next(without_codes(InMemory([table]), codes).results(lambda blanked: blanked))


def field_without_codes(name: str, field: Field, codes: Sequence[str]) -> Field:
    if not isinstance(field.content, Numeric | Categorical):
        kind = field.content.type
        if not (is_text(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
            return field
    column = field.column(name)
    table = table_without_codes(DataTable({name: column}, len(column), notes=field.notes), codes)
    return Field(table[name], table.notes, field.label)
