"""A file as a pandas frame."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray

from polytome.arrays import Array
from polytome.chunks.block_sizes import ROWS_WORTH_THREADS
from polytome.chunks.threads import map_ahead
from polytome.data.columns import Categorical, Column, Numeric
from polytome.data.distinct import LARGEST_EXACT_FLOAT
from polytome.data.labels import NOTES, VALUE_LABELS, VARIABLE_LABELS, value_labels_of
from polytome.data.names import position_of
from polytome.data.text_columns import text_at
from polytome.readers.dataset import FileSet
from polytome.readers.fields import Field
from polytome.readers.formats.base import FileSource
from polytome.readers.source import Source

_SEPARATE_COLUMNS = 50
"""Joining columns in one array takes time, but pandas warns of a frame that grows to 100 separate ones."""
_FIRST_ROWS = 1_000
"""Most columns show a fraction among these, which saves looking at the rest."""


def read_frame(source: FileSource, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """These columns, or all, with their labels and notes in the frame's `attrs`."""
    names = source.names if columns is None else columns
    positions = range(len(names)) if columns is None else [position_of(name, source.names) for name in names]
    contents = source.fetch(positions)
    return frame_of(names, [contents.fields[position] for position in positions], contents.rows, contents.notes)


def whole_frame(source: Source) -> pd.DataFrame:
    """Every column of any source. One file keeps the types that only a frame holds, such as dates."""
    if isinstance(source, FileSet) and source.is_one_file:
        return read_frame(source.files[0])
    table = source.load(source.names)
    fields = [Field(table[name], label=table.variable_labels.get(name)) for name in source.names]
    return frame_of(source.names, fields, table.rows)


def frame_of(names: Sequence[str], fields: Sequence[Field], rows: int, notes: Sequence[str] = ()) -> pd.DataFrame:
    """The frame that gives these fields back when it is fitted. `notes` are about all of them."""
    contents = [field.content for field in fields]
    converted = map(_to_pandas, contents) if rows < ROWS_WORTH_THREADS else map_ahead(_to_pandas, contents)
    arrays = dict(enumerate(converted))
    frame = pd.DataFrame(arrays, index=pd.RangeIndex(rows), copy=len(arrays) > _SEPARATE_COLUMNS)
    frame.columns = list(names)
    for name, field in zip(names, fields, strict=True):
        pairs = value_labels_of(field.content) if isinstance(field.content, Numeric | Categorical) else None
        entries = {VARIABLE_LABELS: field.label, VALUE_LABELS: pairs, NOTES: [*notes, *field.notes]}
        for key, entry in entries.items():
            if entry:
                frame.attrs.setdefault(key, {})[name] = entry
    return frame


def _to_pandas(content: Column | pa.Array | pa.ChunkedArray) -> Array | ExtensionArray | pd.Series:
    if isinstance(content, Numeric):
        return np.require(_integers_if_whole(content.values), requirements="W")
    if not isinstance(content, Categorical):
        return content.to_pandas().copy()
    if content.kind == "boolean":
        absent = content.missing()
        return content.codes == 1 if absent is None else pd.arrays.BooleanArray(content.codes == 1, absent)
    if content.kind == "text":
        return text_at(content.codes, content.labels)
    return pd.Categorical.from_codes(content.codes.copy(), content.labels, ordered=content.kind == "ordered")


def _integers_if_whole(values: Array) -> Array:
    head = values[:_FIRST_ROWS]
    if values.dtype != np.float64 or (head != head.round()).any():
        return values
    if not max(values.max(initial=0), -values.min(initial=0)) < LARGEST_EXACT_FLOAT:
        return values
    integers = values.astype(np.int64)
    return integers if (integers == values).all() else values
