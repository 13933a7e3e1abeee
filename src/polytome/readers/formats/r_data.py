"""R's .rds and .RData files, with the order of factors and the labels that haven and Hmisc attach."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from polytome.arrays import Floats
from polytome.data.columns import Categorical, Numeric, label_of
from polytome.data.convert import from_arrow, relabel
from polytome.errors import DataError, listing, suggestion
from polytome.readers.fields import Contents, Field
from polytome.readers.formats.base import FileSource
from polytome.readers.formats.labelled import declared_missing_note, far_dates_note, labelled_numbers, labelled_text

if TYPE_CHECKING:
    from polytome.readers.formats.r_objects import RValue

_MICROSECONDS = {"secs": 1e6, "mins": 60e6, "hours": 3_600e6, "days": 86_400e6, "weeks": 604_800e6}
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896
"""Of the years 1 and 9999, counted from 1970. Python has no dates beyond them."""


class RFile(FileSource):
    accepts = ("sheet", "encoding")

    def _open(self) -> tuple[str, ...]:
        from polytome.readers.formats.r_objects import objects_in

        frame = self._choose_frame(objects_in(self.path, self.options.encoding))
        self.columns = frame.elements()
        self.rows = _row_count(frame)
        if not self.columns:
            raise DataError(f"The data frame in {str(self.path)!r} has no columns.")
        return tuple(frame.text_attribute("names"))

    def _choose_frame(self, objects: dict[str, RValue]) -> RValue:
        frames = {name: value for name, value in objects.items() if "data.frame" in value.text_attribute("class")}
        names, wanted = list(frames), self.options.sheet
        if not frames:
            raise DataError(f"{str(self.path)!r} holds no data frame. In R, save one with saveRDS(as.data.frame(x)).")
        if wanted is None and len(frames) > 1:
            raise DataError(f"{str(self.path)!r} holds the data frames {listing(names)}. Choose one with sheet=.")
        if wanted in frames:
            return frames[str(wanted)]
        position = str(wanted or 0)
        if position.isdecimal() and int(position) < len(names):
            return frames[names[int(position)]]
        raise DataError(f"{str(self.path)!r} has no data frame {wanted!r}. {suggestion(wanted, names)}")

    def cells_per_column(self) -> int:
        return self.rows

    def _fetch(self, positions: list[int]) -> Contents:
        fields = {position: _field(self.names[position], self.columns[position], self.rows) for position in positions}
        return Contents(fields, self.rows)


def _row_count(frame: RValue) -> int:
    """R stores the usual row names, 1 to n, as NA and then n or -n."""
    row_names = frame.attributes.get("row.names")
    if row_names is None:
        return 0
    if row_names.storage == "INT" and len(row_names) == 2 and np.isnan(row_names.numbers()[0]):
        return int(abs(row_names.numbers()[1]))
    return len(row_names)


def _field(name: str, vector: RValue, rows: int) -> Field:
    label = " ".join(vector.text_attribute("label")) or None
    classes = vector.text_attribute("class")
    if vector.storage not in ("INT", "REAL", "LGL", "STR") or len(vector) != rows:
        # A column of empty lists keeps the name, and stops only a model that uses it.
        note = f"{name!r} is not a plain vector in R, but a list, a matrix or the like. Its values were not read."
        return Field(pa.nulls(rows, pa.list_(pa.null())), (note,), label)
    if vector.storage == "LGL":
        return Field(from_arrow(name, pa.array(vector.array())), label=label)
    if vector.storage == "STR":
        return _text_field(name, vector, label)
    if "factor" in classes:
        return Field(_factor(vector, ordered="ordered" in classes), label=label)
    if "integer64" in classes:
        # The package bit64 keeps whole numbers in the bits of doubles, and the lowest stands for NA.
        whole = vector.array().view(np.int64)
        return Field(from_arrow(name, pa.array(whole, mask=whole == np.iinfo(np.int64).min)), label=label)
    if {"Date", "POSIXct", "difftime"}.intersection(classes):
        return _time_field(name, vector, classes, label)
    return _number_field(name, vector, label)


def _factor(vector: RValue, ordered: bool) -> Categorical:
    # R counts levels from 1. A level that is itself NA, as addNA makes, is a category.
    codes = np.ma.filled(vector.array(), 0) - 1
    return relabel(codes, vector.text_attribute("levels"), "ordered" if ordered else "declared")


def _text_field(name: str, vector: RValue, label: str | None) -> Field:
    declared = vector.text_attribute("na_values")
    texts = vector.texts()
    notes = declared_missing_note(name, declared) if set(declared).intersection(texts) else ()
    column = from_arrow(name, pa.array([None if text in declared else text for text in texts], pa.large_string()))
    if "labels" in vector.attributes and isinstance(column, Categorical):
        names = vector.attributes["labels"].text_attribute("names")
        column = labelled_text(column, dict(zip(vector.text_attribute("labels"), names, strict=False)))
    return Field(column, notes, label)


def _number_field(name: str, vector: RValue, label: str | None) -> Field:
    numbers, notes = _without_declared_missing(name, vector)
    value_labels = {}
    codes = vector.attributes.get("labels")
    if codes is not None and codes.storage in ("INT", "REAL"):
        pairs = zip(codes.numbers().tolist(), codes.text_attribute("names"), strict=False)
        value_labels = {code: text for code, text in pairs if not np.isnan(code)}
    field = labelled_numbers(name, Numeric(numbers), value_labels, ranked=False)
    return Field(field.content, notes + field.notes, label)


def _without_declared_missing(name: str, vector: RValue) -> tuple[Floats, tuple[str, ...]]:
    """haven keeps the codes that an SPSS file declares as missing, and lists them in attributes."""
    numbers = vector.numbers()
    missing = np.zeros(len(numbers), bool)
    declared: list[str] = []
    if "na_values" in vector.attributes:
        codes = vector.attributes["na_values"].numbers()
        missing |= np.isin(numbers, codes)
        declared += map(label_of, codes)
    if "na_range" in vector.attributes:
        low, high = vector.attributes["na_range"].numbers()
        missing |= (low <= numbers) & (numbers <= high)
        declared.append(f"{label_of(low)} to {label_of(high)}")
    numbers[missing] = np.nan
    return numbers, declared_missing_note(name, declared) if missing.any() else ()


def _time_field(name: str, vector: RValue, classes: list[str], label: str | None) -> Field:
    if "Date" in classes:
        unit, kind = "days", pa.timestamp("us")
    elif "POSIXct" in classes:
        # With no time zone, R shows the instant in that of the session, which the file does not record.
        zone = "".join(vector.text_attribute("tzone")[:1]) or "UTC"
        unit, kind = "secs", pa.timestamp("us", zone)
    else:
        unit, kind = "".join(vector.text_attribute("units")), pa.duration("us")
    numbers = vector.numbers()
    microseconds = numbers * _MICROSECONDS[unit]
    days = microseconds / _MICROSECONDS["days"]
    if ((days < _FIRST_DAY) | (days > _LAST_DAY)).any():
        return Field(Numeric(numbers), far_dates_note(name), label)
    times = pa.array(microseconds.round(), from_pandas=True).cast(pa.int64()).cast(kind)
    return Field(times.cast(pa.date32()) if "Date" in classes else times, label=label)
