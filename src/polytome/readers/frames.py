"""Frames and other tables in memory as sources, and the choice of a source for any data."""

from __future__ import annotations

import os
import sys
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from polytome.chunks.base import Chunks
from polytome.chunks.dask import Held, OnCluster
from polytome.chunks.disk import Spilled
from polytome.chunks.progress import show
from polytome.data.columns import Column, DataTable, Origin, label_of
from polytome.data.convert import from_arrow, from_numpy, from_objects, from_pandas, index_values
from polytome.data.labels import NOTES, VALUE_LABELS, VARIABLE_LABELS, attribute, with_value_labels, without_attrs
from polytome.data.names import position_of, resolve_name
from polytome.errors import DataError, OptionError
from polytome.readers.common_types import unified
from polytome.readers.dataset import FileSet
from polytome.readers.lists import Stacked
from polytome.readers.missing import table_without_codes, without_codes
from polytome.readers.options import AS_FOUND, ReadOptions
from polytome.readers.paths import listed_paths
from polytome.readers.source import Memory
from polytome.readers.source import Source as Source

if TYPE_CHECKING:
    import polars as pl
    from dask.delayed import Delayed
    from distributed import Client


def open_source(data: object, options: ReadOptions = AS_FOUND) -> Source:
    """Wrap a path, pattern, folder, list of files, frame of any kind, Arrow table, dict of arrays or DataTable.

    No rows are read yet. A Source passes through.
    """
    if paths := listed_paths(data):
        return FileSet(paths, options)
    if isinstance(data, FileSet) and data.options == options:
        return data
    source = _open_frame(data)
    if options is AS_FOUND:
        return source
    options.require_among((), "data that are read already")
    return WithoutCodes(source, options.missing_texts) if options.missing_texts else source


class WithoutCodes(Source):
    """A source in whose every column some codes are missing."""

    def __init__(self, source: Source, codes: Sequence[str]) -> None:
        self.source = source
        self.codes = codes
        self.names = source.names
        self.numbering = source.numbering

    def load(self, names: Sequence[str]) -> DataTable:
        return table_without_codes(self.source.with_categories(self.categories).load(names), self.codes)

    def chunks(self, names: Sequence[str], memory: Memory, together: str | None) -> Chunks[DataTable]:
        return without_codes(self.source.with_categories(self.categories).chunks(names, memory, together), self.codes)


def _open_frame(data: object) -> Source:
    if isinstance(data, pd.DataFrame):
        return PandasSource(data)
    if isinstance(data, DataTable):
        return TableSource(data)
    if _is_from("dask.dataframe", "DataFrame", data):
        return DaskSource(data)
    if _is_from("polars", "DataFrame", data) or _is_from("polars", "LazyFrame", data):
        return PolarsSource(data)
    if isinstance(data, pa.Table | pa.RecordBatch):
        return ArrowSource(data)
    if isinstance(data, Mapping):
        return DictSource(data)
    if isinstance(data, list | tuple) and data and not np.isscalar(data[0]) and not _is_record(data[0]):
        return Stacked([_open_frame(each) for each in data])
    if isinstance(data, Source):
        return data
    raise DataError(
        f"The data is of type {type(data).__name__}. "
        "Give a pandas or polars frame, an Arrow table, a dict of columns, or the path of a file."
    )


def _is_record(entry: object) -> bool:
    """Whether an entry of a list is one row, and not a whole table."""
    return isinstance(entry, Sequence) or (isinstance(entry, Mapping) and any(map(np.isscalar, entry.values())))


def _is_from(library: str, class_name: str, value: object) -> bool:
    """An isinstance that imports nothing: a library that is not loaded has made no objects."""
    return isinstance(value, getattr(sys.modules.get(library), class_name, ()))


def described(table: DataTable, names: Sequence[str], attrs: Mapping[str, object]) -> DataTable:
    """Add the labels and notes that `attrs` holds for the table's columns."""
    if not attrs:
        return table
    columns, labels = {}, {}
    notes: list[str] = []
    for name, column in table.columns.items():
        own = resolve_name(name, names)
        columns[name] = with_value_labels(column, attribute(attrs, VALUE_LABELS, own))
        notes += attribute(attrs, NOTES, own) or []
        if label := attribute(attrs, VARIABLE_LABELS, own):
            labels[name] = str(label)
    return replace(table, columns=columns, variable_labels=labels, notes=tuple(dict.fromkeys(notes)))


class PandasSource(Source):
    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.keys = index_values(frame.columns)
        self.names = tuple(map(label_of, self.keys))

    def load(self, names: Sequence[str]) -> DataTable:
        frame = without_attrs(self.frame)
        series = {name: frame[self.keys[position_of(name, self.names)]] for name in names}
        columns = {name: from_pandas(name, values) for name, values in series.items()}
        index = self.frame.index
        return described(DataTable(columns, len(index), index=index, owner=series), self.names, self.frame.attrs)


class ArrowSource(Source):
    def __init__(self, table: pa.Table | pa.RecordBatch) -> None:
        self.table = table
        self.names = tuple(table.schema.names)

    def load(self, names: Sequence[str]) -> DataTable:
        columns = {name: from_arrow(name, self.table.column(position_of(name, self.names))) for name in names}
        return DataTable(columns, self.table.num_rows, owner=self.table)


class PolarsSource(Source):
    def __init__(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        self.frame = frame
        self.schema = frame.collect_schema()
        self.names = tuple(self.schema.names())

    def load(self, names: Sequence[str]) -> DataTable:
        own = {name: resolve_name(name, self.names) for name in names}
        frame = self.frame
        if _is_from("polars", "LazyFrame", frame):
            # By position, because `select` reads a name such as "^a$" or "*" as a pattern.
            places = sorted({self.names.index(name) for name in own.values()}) or [0]
            frame = frame.select(sys.modules["polars"].nth(places)).collect()
        columns = {name: self._convert(name, frame.get_column(own[name])) for name in names}
        return DataTable(columns, frame.height, owner=frame)

    @staticmethod
    def _convert(name: str, series: pl.Series) -> Column:
        kind = type(series.dtype).__name__
        if kind in ("Object", "Int128", "UInt128"):  # Arrow has no such types.
            return from_objects(name, series.to_list())
        return from_arrow(name, series.to_arrow(), declared=kind == "Enum")


class DictSource(Source):
    def __init__(self, data: Mapping[Hashable, object]) -> None:
        self.values = list(data.values())
        self.names = tuple(map(label_of, data))

    def load(self, names: Sequence[str]) -> DataTable:
        given, index = _aligned({name: self.values[position_of(name, self.names)] for name in names})
        columns = {name: self._convert(name, values) for name, values in given.items()}
        lengths = {name: len(column) for name, column in columns.items()}
        if len(set(lengths.values())) > 1:
            found = ", ".join(f"{name!r} has {length:,}" for name, length in lengths.items())
            raise DataError(f"The columns differ in length: {found}. Give each one value for every row.")
        if not columns and self.names:
            return DataTable({}, len(self._convert(self.names[0], self.values[0])))
        return DataTable(columns, next(iter(lengths.values()), 0), index=index, owner=given)

    @staticmethod
    def _convert(name: str, values: object) -> Column:
        if isinstance(values, np.ma.MaskedArray):
            return from_objects(name, values.tolist())
        if isinstance(values, np.ndarray):
            return from_numpy(name, values)
        if isinstance(values, pa.Array | pa.ChunkedArray):
            return from_arrow(name, values)
        if _is_from("polars", "Series", values):
            return PolarsSource._convert(name, values)
        if type(values).__module__.startswith("pandas") and hasattr(values, "__len__"):
            return from_pandas(name, pd.Series(values, copy=False))
        if isinstance(values, str | bytes) or not isinstance(values, Sequence):
            raise DataError(f"Column {name!r} is a single {type(values).__name__}. Give a list with a value per row.")
        return from_objects(name, list(values))


def _aligned(columns: dict[str, object]) -> tuple[dict[str, object], pd.Index | None]:
    """The columns with any Series among them paired by index, as pandas pairs them, and that index."""
    series = {name: values for name, values in columns.items() if isinstance(values, pd.Series)}
    if not series:
        return columns, None
    first = next(iter(series))
    other = next((name for name in series if not series[name].index.equals(series[first].index)), None)
    if other is None:
        return columns, series[first].index
    problem = f"The Series {first!r} and {other!r} have different indexes"
    advice = "Put the columns in one data frame, or pass their `.to_numpy()` to pair them by position."
    if plain := [name for name in columns if name not in series]:
        raise DataError(f"{problem}, and {plain[0]!r} has none, so its rows cannot be paired with theirs. {advice}")
    if not all(values.index.is_unique for values in series.values()):
        raise DataError(f"{problem} with repeated labels, so their rows cannot be paired. {advice}")
    frame = pd.DataFrame(series)
    return {name: frame[name] for name in series}, frame.index


class TableSource(Source):
    def __init__(self, table: DataTable) -> None:
        self.table = table
        self.names = tuple(table.columns)

    def load(self, names: Sequence[str]) -> DataTable:
        own = {name: resolve_name(name, self.names) for name in names}
        labels = self.table.variable_labels
        return replace(
            self.table,
            columns={name: self.table[own[name]] for name in names},
            variable_labels={name: labels[own[name]] for name in names if own[name] in labels},
        )


class DaskSource(PandasSource):
    def load(self, names: Sequence[str]) -> DataTable:
        raise OptionError(
            "This needs all rows in memory at once, and a Dask DataFrame is never loaded unasked. Pass "
            "frame.compute(), or work on each partition with frame.map_partitions."
        )

    def chunks(self, names: Sequence[str], memory: Memory, together: str | None) -> Chunks[DataTable]:
        """A chunk per partition: on the current client's workers or, with no client, in a temporary file."""
        import dask

        keys = list(dict.fromkeys(self.keys[position_of(name, self.names)] for name in names))
        client = _current_client()
        load = dask.delayed(_partition_table if client is None else _held_table, pure=False)
        tasks = [load(part, list(names), number) for number, part in enumerate(self.frame[keys].to_delayed())]
        show(f"Reading {len(tasks):,} partitions")
        # Dask has given every column of Python objects this type before we see it, whatever they were.
        types = {name: self.frame.dtypes.iloc[position_of(name, self.names)] for name in names}
        converted = [name for name in names if isinstance(types[name], pd.StringDtype)]
        if dask.config.get("dataframe.convert-string", None) is False:
            converted = []
        if client is None:
            return unified(Spilled(_in_turns(tasks), _nothing_to_check), may_be_numbers=converted)
        return unified(
            OnCluster(client, client.compute(tasks), _nothing_to_check), rebuilt=True, may_be_numbers=converted
        )


def _current_client() -> Client | None:
    try:
        from distributed import get_client

        return get_client()
    except (ImportError, ValueError):
        return None


def _nothing_to_check() -> None:
    """Dask does not say which files are behind a frame."""


def _partition_table(partition: pd.DataFrame, names: Sequence[str], number: int) -> DataTable:
    table = PandasSource(partition).load(names)
    return replace(table, index=None, owner=None, origins=(Origin(0, f"partition {number}", 0),))


def _held_table(partition: pd.DataFrame, names: Sequence[str], number: int) -> Held[DataTable]:
    return Held(_partition_table(partition, names, number))


def _in_turns(tasks: Sequence[Delayed]) -> Iterator[DataTable]:
    import dask

    step = os.cpu_count() or 1
    for start in range(0, len(tasks), step):
        yield from dask.compute(*tasks[start : start + step])
