"""Stata, SPSS and SAS files, with their labels."""

from __future__ import annotations

import codecs
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from polytome.data.columns import Categorical, Column, Numeric, label_of
from polytome.data.convert import from_arrow, is_text, relabel
from polytome.data.distinct import distinct_values
from polytome.data.names import tidy_text
from polytome.errors import DataError, OptionError
from polytome.readers.fields import Contents, Field
from polytome.readers.formats.base import FileSource, reading
from polytome.readers.formats.signatures import damaged

if TYPE_CHECKING:
    import pandas as pd
    from pyreadstat import metadata_container

_READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_ICONV_NAMES = {"mac-roman": "macintosh", "utf-8-sig": "utf-8"}
"""The library takes iconv's names of encodings. The others differ from Python's own in punctuation at most."""
_UNICODE_STATA = (b"<stata_dta><header><release>118", b"<stata_dta><header><release>119")
_TRANSPORT_RECORD_BYTES = 80
_TRANSPORT_ROWS_FOLLOW = b"HEADER RECORD*******OBS"
_SECONDS_IN_DAY = 86_400


class LabelledFile(FileSource):
    accepts = ("encoding", "catalog")

    def _open(self) -> tuple[str, ...]:
        self.ending = self.path.suffix.lower()
        # Only with user_missing does SPSS's metadata say which codes are declared missing.
        options = {"user_missing": True} if self.ending in (".sav", ".zsav") else {}
        _, self.metadata = self._read(metadataonly=True, **options)
        if self.ending == ".xpt" and _ends_within_a_row(self.path, sum(self.metadata.variable_storage_width.values())):
            raise damaged(self.path)
        self.value_labels = self.metadata.variable_value_labels
        if self.options.catalog is not None:
            self.value_labels = self._catalog_labels(Path(self.options.catalog).expanduser())
        return tuple(self.metadata.column_names)

    def _read(self, **options: bool | str | list[str]) -> tuple[pd.DataFrame, metadata_container]:
        import pyreadstat

        # SPSS's portable files have a character table of their own.
        if self.options.encoding and self.ending != ".por":
            options["encoding"] = _iconv_name(self.options.encoding)
        with _reading(self.path):
            return getattr(pyreadstat, _READERS[self.ending])(str(self.path), **options)

    def cells_per_column(self) -> int:
        return self.metadata.number_rows or super().cells_per_column()

    def _catalog_labels(self, catalog: Path) -> dict[str, dict[float | str, str]]:
        import pyreadstat

        if self.ending not in (".sas7bdat", ".xpt"):
            raise OptionError(
                "catalog= holds the labels of a SAS file. Other files carry their own: leave it out.", "catalog"
            )
        encoding = self.options.encoding and _iconv_name(self.options.encoding)
        with _reading(catalog):
            formats = pyreadstat.read_sas7bcat(str(catalog), encoding=encoding)[1].value_labels
        return {name: formats[key] for name, key in self.metadata.variable_to_label.items() if key in formats}

    def _fetch(self, positions: list[int]) -> Contents:
        fields, rows = self._fields([self.names[position] for position in positions])
        notes: tuple[str, ...] = ()
        if self._encoding_is_assumed() and not all(map(_is_ascii, fields)):
            notes = ("The file does not say its encoding, and was read as Windows-1252. encoding= names another.",)
        return Contents(dict(zip(positions, fields, strict=True)), rows, notes)

    def _encoding_is_assumed(self) -> bool:
        if self.ending != ".dta" or self.options.encoding:
            return False
        with self.path.open("rb") as file:
            return file.read(len(_UNICODE_STATA[0])) not in _UNICODE_STATA

    def _fields(self, names: list[str]) -> tuple[list[Field], int]:
        """These columns, and the number of rows."""
        try:
            frame, _ = self._read(usecols=names)
        except DataError:
            raise
        except (OverflowError, ValueError):
            # A date beyond the calendar, such as the code 99999999. The library does not say in which column.
            if len(names) == 1:
                return self._dates_as_numbers(names[0])
            first, rows = self._fields(names[: len(names) // 2])
            second, _ = self._fields(names[len(names) // 2 :])
            return first + second, rows
        columns = {name: pa.array(frame[name], from_pandas=True) for name in names}
        columns |= self._long_durations([name for name in names if pa.types.is_time(columns[name].type)])
        return [self._field(name, columns[name]) for name in names], len(frame)

    def _stored_numbers(self, names: list[str]) -> pd.DataFrame:
        return self._read(usecols=names, disable_datetime_conversion=True)[0]

    def _dates_as_numbers(self, name: str) -> tuple[list[Field], int]:
        numbers = pa.array(self._stored_numbers([name])[name], from_pandas=True)
        field = self._field(name, numbers)
        return [replace(field, notes=(*field.notes, *far_dates_note(name)))], len(numbers)

    def _long_durations(self, times: list[str]) -> dict[str, pa.Array]:
        """The columns that the library took for times of day, although they go beyond one day, as durations."""
        if not times or self.ending == ".dta":  # Stata's times are instants, whose day is merely not shown.
            return {}
        return {
            name: pa.array((seconds * 1e6).round(), from_pandas=True).cast(pa.int64()).cast(pa.duration("us"))
            for name, seconds in self._stored_numbers(times).items()
            if seconds.min() < 0 or seconds.max() >= _SECONDS_IN_DAY
        }

    def _field(self, name: str, values: pa.Array) -> Field:
        label = self.metadata.column_names_to_labels.get(name) or None
        if pa.types.is_temporal(values.type):
            return Field(values, label=label)
        column = from_arrow(name, values)
        labels = self.value_labels.get(name, {})
        spans = self.metadata.missing_ranges.get(name)
        notes = declared_missing_note(name, map(_span, spans)) if spans and column.missing() is not None else ()
        if isinstance(column, Categorical):
            return Field(labelled_text(column, labels) if is_text(values.type) else column, notes, label)
        # Stata's labels for .a to .z have letters for codes.
        labels = {float(code): text for code, text in labels.items() if not isinstance(code, str)}
        field = labelled_numbers(name, column, labels, ranked=self.metadata.variable_measure.get(name) == "ordinal")
        return Field(field.content, notes + field.notes, label)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    import pyreadstat

    with reading(path, pyreadstat.ReadstatError, pyreadstat.PyreadstatError):
        try:
            yield
        except pyreadstat.ReadstatError as error:
            if "encoding" in str(error) or "character set" in str(error):
                raise UnicodeError(error) from error
            raise


def _ends_within_a_row(path: Path, row_bytes: int) -> bool:
    """A SAS transport file does not count its rows, so the library reads a cut one without complaint.

    A whole one has only blanks after its last row, up to the end of a record.
    """
    size = path.stat().st_size
    if size % _TRANSPORT_RECORD_BYTES or not row_bytes:
        return True
    with path.open("rb") as file:
        while record := file.read(_TRANSPORT_RECORD_BYTES):
            if record.startswith(_TRANSPORT_ROWS_FOLLOW):
                break
        file.seek(size - (size - file.tell()) % row_bytes)
        return bool(file.read().strip(b" \0"))


def _iconv_name(encoding: str) -> str:
    name = codecs.lookup(encoding).name
    return _ICONV_NAMES.get(name, name).replace("_", "-").replace("iso8859", "iso-8859").upper()


def _is_ascii(field: Field) -> bool:
    texts = [field.label or ""]
    if isinstance(field.content, Categorical):
        texts += field.content.labels
    elif isinstance(field.content, Numeric):
        texts += field.content.value_labels.values()
    return all(map(str.isascii, texts))


def _span(ends: Mapping[str, float | str]) -> str:
    low, high = label_of(ends["lo"]), label_of(ends["hi"])
    return low if low == high else f"{low} to {high}"


def declared_missing_note(name: str, codes: Iterable[str]) -> tuple[str, ...]:
    return (f"In {name!r}, the file declares as missing: {', '.join(codes)}.",)


def far_dates_note(name: str) -> tuple[str, ...]:
    return (f"{name!r} has dates beyond the calendar, and was read as the numbers that the file stores.",)


def labelled_numbers(name: str, numbers: Numeric, labels: Mapping[float, str], *, ranked: bool) -> Field:
    column = with_labels(numbers, {code: tidy_text(text) for code, text in labels.items()}, ranked=ranked)
    if isinstance(column, Numeric) and column.value_labels:
        return Field(column, (f"{name!r} has labels on only some of its values, and was read as numbers.",))
    return Field(column)


def with_labels(column: Numeric, labels: Mapping[float, str], *, ranked: bool) -> Column:
    """Categories in the order of their codes if every value has a label; otherwise numbers that keep the labels."""
    if not labels:
        return column
    codes, distinct = distinct_values(column.values)
    numbers = tuple(map(float, distinct))
    if not numbers or not all(labels.get(number) for number in numbers):
        return replace(column, value_labels={code: label for code, label in labels.items() if label})
    uses = Counter(labels[number] for number in numbers)
    texts = [labels[code] if uses[labels[code]] == 1 else f"{labels[code]} ({label_of(code)})" for code in numbers]
    return Categorical(codes, tuple(texts), "ordered" if ranked else "declared", numbers)


def labelled_text(column: Categorical, labels: Mapping[str, str]) -> Categorical:
    """These programs write an empty string for missing text."""
    texts = [tidy_text(text) or None for text in column.labels]
    if not labels:
        return relabel(column.codes, texts)
    order = sorted({text for text in texts if text})
    ranks = {text: rank for rank, text in enumerate(order)}
    codes = np.array([ranks.get(text or "", -1) for text in texts] + [-1])[column.codes]
    names = [tidy_text(labels.get(text, "")) or text for text in order]
    uses = Counter(names)
    distinct = [name if uses[name] == 1 else f"{name} ({code})" for name, code in zip(names, order, strict=True)]
    return relabel(codes, distinct, "declared")
