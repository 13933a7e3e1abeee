"""Stata, SPSS and SAS files, with their labels."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyreadstat

from polytome.data.columns import Categorical, Column, Numeric, label_of
from polytome.data.convert import distinct_values, from_arrow, is_text, relabel
from polytome.data.names import tidy
from polytome.errors import OptionError
from polytome.readers.formats.base import Contents, Field, FileSource, reading

_READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


class LabelledFile(FileSource):
    accepts = ("encoding", "catalog")

    def _read(self, **options: Any) -> Any:
        reader = _READERS[self.path.suffix.lower()]
        if self.options.encoding and reader != "read_por":
            options["encoding"] = self.options.encoding
        with reading(self.path, pyreadstat.ReadstatError, pyreadstat.PyreadstatError):
            return getattr(pyreadstat, reader)(str(self.path), **options)

    def _open(self) -> tuple[str, ...]:
        # Only with user_missing does SPSS's metadata say which codes are declared missing.
        options = {"user_missing": True} if self.path.suffix.lower() in (".sav", ".zsav") else {}
        _, self.metadata = self._read(metadataonly=True, **options)
        self.value_labels = self.metadata.variable_value_labels
        if self.options.catalog is not None:
            self.value_labels = self._catalog_labels(str(self.options.catalog))
        return tuple(self.metadata.column_names)

    def cells_per_column(self) -> int:
        return self.metadata.number_rows or super().cells_per_column()

    def _catalog_labels(self, catalog: str) -> dict[str, Any]:
        if self.path.suffix.lower() not in (".sas7bdat", ".xpt"):
            raise OptionError("catalog= holds the labels of a SAS file. Other files carry their own: leave it out.")
        with reading(Path(catalog), pyreadstat.ReadstatError, pyreadstat.PyreadstatError):
            formats = pyreadstat.read_sas7bcat(catalog, encoding=self.options.encoding)[1].value_labels
        return {name: formats[key] for name, key in self.metadata.variable_to_label.items() if key in formats}

    def _fetch(self, positions: list[int]) -> Contents:
        frame, _ = self._read(usecols=[self.names[position] for position in positions])
        return Contents({position: self._field(self.names[position], frame) for position in positions}, len(frame))

    def _field(self, name: str, frame: Any) -> Field:
        values = pa.array(frame[name], from_pandas=True)
        label = self.metadata.column_names_to_labels.get(name) or None
        if pa.types.is_temporal(values.type):
            return Field(values, label=label)
        column = from_arrow(name, values)
        labels = self.value_labels.get(name, {})
        notes = []
        if declared := self.metadata.missing_ranges.get(name):
            spans = [" to ".join(dict.fromkeys((label_of(span["lo"]), label_of(span["hi"])))) for span in declared]
            if column.missing() is not None:
                notes.append(f"In {name!r}, the file declares as missing: {', '.join(spans)}.")
        if isinstance(column, Categorical) and is_text(values.type):
            column = _labelled_text(column, labels)
        elif isinstance(column, Numeric):
            # Stata's labels for .a to .z have letters for codes.
            labels = {float(code): tidy(text) for code, text in labels.items() if not isinstance(code, str)}
            column = with_labels(column, labels, ranked=self.metadata.variable_measure.get(name) == "ordinal")
            if isinstance(column, Numeric) and column.value_labels:
                notes.append(f"{name!r} has labels on only some of its values, and was read as numbers.")
        return Field(column, tuple(notes), label)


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


def _labelled_text(column: Categorical, labels: Mapping[str, str]) -> Categorical:
    """These programs write an empty string for missing text."""
    texts = [tidy(text) or None for text in column.labels]
    if not labels:
        return relabel(column.codes, texts)
    order = sorted({text for text in texts if text})
    ranks = {text: rank for rank, text in enumerate(order)}
    codes = np.array([ranks.get(text or "", -1) for text in texts] + [-1])[column.codes]
    names = [tidy(labels.get(text, "")) or text for text in order]
    uses = Counter(names)
    distinct = [name if uses[name] == 1 else f"{name} ({code})" for name, code in zip(names, order, strict=True)]
    return relabel(codes, distinct, "declared")
