"""What a file knows about its columns, carried in `DataFrame.attrs` as plain lists and dicts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from polytome.data.columns import Column, Numeric

if TYPE_CHECKING:
    import pandas as pd

VARIABLE_LABELS = "variable_labels"
"""{column: label}"""
VALUE_LABELS = "value_labels"
"""{column: [[code, label], ...]}"""
NOTES = "notes"
"""{column: [sentence, ...]}"""


def attribute(attrs: Mapping[Any, object], key: str, name: str) -> Any:
    """One column's entry, or None. Other libraries write to `attrs` too, in shapes of their own."""
    entries = attrs.get(key)
    return entries.get(name) if isinstance(entries, Mapping) else None


def without_attrs(frame: "pd.DataFrame") -> "pd.DataFrame":
    """For work on columns. pandas copies `attrs` deeply in every operation, and they may hold a whole codebook."""
    import pandas as pd

    return pd.DataFrame(frame, copy=False) if frame.attrs else frame


def value_labels_of(column: Column) -> list[list[float | str]]:
    if isinstance(column, Numeric):
        return [[code, label] for code, label in column.value_labels.items()]
    return [[code, label] for code, label in zip(column.numbers or (), column.labels, strict=False)]


def with_value_labels(column: Column, pairs: object) -> Column:
    """Put the codes back behind the labels, unless the user has since changed the labels."""
    if not pairs or not isinstance(pairs, list):
        return column
    if isinstance(column, Numeric):
        return replace(column, value_labels={float(code): label for code, label in pairs})
    codes = {label: float(code) for code, label in pairs}
    if column.numbers is None and all(label in codes for label in column.labels):
        return replace(column, numbers=tuple(codes[label] for label in column.labels))
    return column
