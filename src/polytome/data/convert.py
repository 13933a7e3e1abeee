"""One Arrow, NumPy or pandas array, turned into a typed column."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from polytome.arrays import Array, Ints
from polytome.data.columns import Categorical, Column, Kind, Numeric, label_of
from polytome.data.distinct import LARGEST_EXACT_FLOAT, code_type, has_long_numbers
from polytome.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

BOOLEAN_LABELS = ("False", "True")


def relabel(codes: Ints, labels: Sequence[str | None], kind: Kind = "text") -> Categorical:
    """Give each code a label. Codes with one label are merged, and None makes a code missing."""
    places: dict[str, int] = {}
    lookup = [-1 if label is None else places.setdefault(label, len(places)) for label in labels]
    narrow = code_type(len(places))
    if len(places) == len(labels):
        return Categorical(codes.astype(narrow, copy=False), tuple(places), kind)
    return Categorical(np.array([*lookup, -1], narrow)[codes], tuple(places), kind)


def in_labels_of(column: Categorical, model: Categorical) -> Categorical:
    """The column's rows, coded like another column that has all the labels in use."""
    codes = column.codes
    if column.labels != model.labels:
        places = {label: code for code, label in enumerate(model.labels)}
        codes = np.array([*(places.get(label, -1) for label in column.labels), -1], code_type(len(places)))[codes]
    return Categorical(codes, model.labels, model.kind, model.numbers)


def numbers_at(codes: Ints, numbers: Sequence[float]) -> Numeric:
    """The number behind each code."""
    return Numeric(np.array([*numbers, np.nan])[codes])


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def from_arrow(name: str, array: pa.Array | pa.ChunkedArray, *, declared: bool = True) -> Column:
    """Convert an array, chunked or not. `declared` says whether a dictionary's order was chosen by someone."""
    kind = array.type
    if is_text(kind):
        return _from_dictionary(array.dictionary_encode(), "text")
    if pa.types.is_dictionary(kind):
        if kind.ordered:
            return _from_dictionary(array, "ordered")
        return _from_dictionary(array, "declared" if declared else "text")
    array = _one_chunk(array)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        values = array.to_numpy(zero_copy_only=False)
        if array.null_count and kind.bit_width == 64 and pa.types.is_integer(kind) and has_long_numbers(values):
            return from_arrow(name, array.cast(pa.string()))
        return from_numpy(name, values)
    if pa.types.is_boolean(kind):
        return Categorical(array.cast(pa.int8()).fill_null(-1).to_numpy(), BOOLEAN_LABELS, "boolean")
    if pa.types.is_null(kind):
        return Numeric(np.full(len(array), np.nan))
    if pa.types.is_decimal(kind):
        return _from_decimals(array)
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return _from_dictionary(array.dictionary_encode(), "text")
    raise _unusable(name, kind)


def from_numpy(name: str, values: Array) -> Column:
    kind = values.dtype.kind
    if values.ndim != 1:
        raise DataError(f"Column {name!r} has shape {values.shape}. Give one value for each row.")
    if kind in "iuf":
        usual = values.dtype.isnative and (kind != "f" or values.itemsize in (4, 8))
        return Numeric(values if usual else values.astype(np.float64))
    if kind == "b":
        return Categorical(values.view(np.int8), BOOLEAN_LABELS, "boolean")
    if kind in "OUST":  # Objects, and NumPy's three types of text.
        return from_objects(name, values.astype(str) if kind == "S" else values)
    if kind == "M":  # Dates and times.
        return from_arrow(name, pa.array(values.astype("datetime64[us]")))
    raise _unusable(name, values.dtype)


def from_objects(name: str, values: Sequence[object] | Array) -> Column:
    """Convert Python objects. A mixture of numbers and text is text."""
    try:
        return from_arrow(name, pa.array(values, from_pandas=True))
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    import pandas as pd

    try:
        codes, distinct = pd.factorize(np.asarray(values, dtype=object))
    except TypeError:
        raise _unusable(name, "list or dict") from None
    return _from_distinct(codes, list(distinct))


def from_pandas(name: str, series: pd.Series) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return from_numpy(name, series.values)
    array = series.array
    if dtype.name == "category":
        return _from_categories(array.codes, index_values(dtype.categories), "ordered" if dtype.ordered else "declared")
    if dtype.name.startswith(("period", "interval")):
        return from_pandas(name, series.astype("category"))
    if hasattr(array, "__arrow_array__"):
        return from_arrow(name, array.__arrow_array__())
    return from_numpy(name, np.asarray(array))


def index_values(index: pd.Index) -> list[Hashable]:
    """`index.tolist()`, which takes text that is kept in Arrow the long way round, through NumPy."""
    if index.dtype.name == "str" and index.dtype.storage == "pyarrow":
        text = index.array.__arrow_array__()
        if not text.null_count:
            return text.to_pylist()
    return index.tolist()


def _from_decimals(array: pa.Array) -> Column:
    # Arrow's direct cast is not correctly rounded: 0.3 would differ from the float 0.3.
    texts = array.cast(pa.string())
    values = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    if not has_long_numbers(values):
        return Numeric(values)
    exact = _from_dictionary(texts.dictionary_encode(), "text")
    return _from_distinct(exact.codes, list(map(Decimal, exact.labels)))


def _from_distinct(codes: Ints, distinct: Sequence[object]) -> Column:
    """Numbers, unless some value is no number or is a long identifier."""
    numbers = [float(value) for value in distinct if isinstance(value, Real | Decimal) and not _is_long_integer(value)]
    if len(numbers) == len(distinct):
        return numbers_at(codes, numbers)
    return relabel(codes, list(map(_object_label, distinct)))


def _object_label(value: object) -> str:
    """A decimal is spelt as any other number is, so that it has one label in every chunk, whatever its scale."""
    if isinstance(value, Decimal):
        return label_of(int(value) if _is_long_integer(value) else float(value))
    return label_of(value)


def _from_dictionary(array: pa.DictionaryArray | pa.ChunkedArray, kind: Kind) -> Categorical:
    array = _one_chunk(array)
    indices = array.indices
    if not pa.types.is_signed_integer(indices.type):
        indices = indices.cast(pa.from_numpy_dtype(code_type(len(array.dictionary))))
    codes = (indices.fill_null(-1) if indices.null_count else indices).to_numpy()
    labels = array.dictionary.to_pylist()
    return relabel(codes, labels, kind) if is_text(array.type.value_type) else _from_categories(codes, labels, kind)


def _from_categories(codes: Ints, categories: Sequence[object], kind: Kind) -> Categorical:
    labels = [value if value is None or isinstance(value, str) else _category_label(value) for value in categories]
    column = relabel(codes, labels, kind)
    if len(column.labels) == len(categories) > 0:
        numbers = [float(value) for value in categories if type(value) is int or type(value) is float]
        if len(numbers) == len(categories) and not any(map(_is_long_integer, categories)):
            return Categorical(column.codes, column.labels, kind, tuple(numbers))
        if kind == "declared" and column.labels == BOOLEAN_LABELS:
            return Categorical(column.codes, column.labels, "boolean")
    return column


def _category_label(value: object) -> str:
    return _object_label(value) if _is_long_integer(value) else label_of(value).removesuffix(" 00:00:00")


def _one_chunk(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(array, pa.ChunkedArray):
        return array
    if not array.num_chunks:
        # Before version 25, pyarrow cannot combine no chunks of some types.
        return pa.nulls(0, array.type)
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def _is_long_integer(value: object) -> bool:
    """Whether a whole number is so long that floats would merge it with its neighbours: it is an identifier."""
    if isinstance(value, Decimal):
        return value.is_finite() and value == int(value) and _is_long_integer(int(value))
    return isinstance(value, Integral) and abs(int(value)) >= LARGEST_EXACT_FLOAT


def _unusable(name: str, kind: object) -> DataError:
    return DataError(f"Column {name!r} holds values of type {kind}. Turn them into numbers or labels first.")
