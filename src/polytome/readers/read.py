"""Reading a file, whatever its kind."""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from polytome.data.columns import Categorical, Numeric
from polytome.data.convert import LARGEST_EXACT_FLOAT
from polytome.data.labels import NOTES, VALUE_LABELS, VARIABLE_LABELS, value_labels_of
from polytome.data.names import position_of
from polytome.errors import DataError, suggestion
from polytome.readers.formats.base import FileSource, reading
from polytome.readers.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

_READERS = {
    ("parquet", "ParquetFile"): (".parquet", ".pq"),
    ("workbook", "Workbook"): (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    ("labelled", "LabelledFile"): (".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt"),
}
_UNREADABLE = (".rds", ".rda", ".rdata", ".json", ".zip", ".pkl", ".pickle", ".feather", ".arrow", ".pdf", ".docx")


def read(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    missing: Sequence[str | float] | None = None,
    header_row: int | None = None,
    skip_rows: int | None = None,
    skip_footer: int | None = None,
    catalog: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, Stata, SPSS or SAS file. Fitting the frame gives what fitting the path gives.

    Args:
        columns: The columns to read; by default all.
        sheet: A workbook's sheet, by name or by position from 0.
        encoding: Needed for text that is not UTF-8, UTF-16 or Windows-1252.
        separator: The character between fields, if not a comma, semicolon, tab or bar.
        decimal: "." or ",". The other mark then separates thousands.
        missing: The texts that mean missing, in place of the usual ones. An empty cell always does.
        header_row: The row that holds the column names, counting from 1.
        skip_rows: How many rows under the column names are not data.
        skip_footer: How many rows at the end are not data. 0 keeps a last row that looks like totals.
        catalog: The .sas7bcat file with a SAS file's value labels.

    Variable labels, the codes behind value labels, and notes on what was read as missing are in the frame's `attrs`.
    """
    import pandas as pd

    options = ReadOptions(
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        missing=missing,
        header_row=header_row,
        skip_rows=skip_rows,
        skip_footer=skip_footer,
        catalog=catalog,
    )
    source = open_file(path, options)
    wanted = [columns] if isinstance(columns, str) else columns
    positions = range(len(source.names)) if wanted is None else [position_of(name, source.names) for name in wanted]
    names = list(source.names if wanted is None else wanted)
    contents = source.fetch(positions)
    found = [contents.fields[position] for position in positions]
    arrays = {place: _to_pandas(field.content) for place, field in enumerate(found)}
    frame = pd.DataFrame(arrays, index=pd.RangeIndex(contents.rows))
    frame.columns = names
    attrs: dict[str, dict[str, Any]] = {VARIABLE_LABELS: {}, VALUE_LABELS: {}, NOTES: {}}
    for name, field in zip(names, found, strict=True):
        pairs = value_labels_of(field.content) if isinstance(field.content, Numeric | Categorical) else None
        entries = {VARIABLE_LABELS: field.label, VALUE_LABELS: pairs, NOTES: [*contents.notes, *field.notes]}
        for key, entry in entries.items():
            if entry:
                attrs[key][name] = entry
    frame.attrs = {key: entries for key, entries in attrs.items() if entries}
    return frame


def open_file(path: str | os.PathLike[str], options: ReadOptions | None = None) -> FileSource:
    """The source for a file, by the ending of its name. Any ending that is not known means delimited text."""
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"Expected the path of a file, but got a {type(path).__name__}.")
    file, options = Path(path).expanduser(), options or ReadOptions()
    with reading(file):
        _require_file(file)
    ending = file.suffix.lower()
    if ending in _UNREADABLE:
        raise DataError(f"Cannot read {ending} files. Save {str(file)!r} as CSV or Parquet, or pass a data frame.")
    module, name = next((key for key, endings in _READERS.items() if ending in endings), ("csv", "CsvFile"))
    reader = getattr(import_module(f"polytome.readers.formats.{module}"), name)
    options.require_among(reader.accepts, f"a file like {file.name!r}")
    return reader(file, options)


def _require_file(file: Path) -> None:
    if file.is_file():
        return
    if file.exists():
        raise DataError(f"{str(file)!r} is a folder or a pipe. Give the path of a file.")
    alike = sorted(other.name for other in file.parent.iterdir()) if file.parent.is_dir() else []
    hint = suggestion(file.name, alike)
    raise DataError(f"There is no file {str(file)!r}. {hint if hint.endswith('?') else 'Check the path.'}")


def _to_pandas(content: Any) -> Any:
    import pandas as pd

    if isinstance(content, Numeric):
        values = content.values
        whole = (
            values.dtype == np.float64 and ((np.abs(values) < LARGEST_EXACT_FLOAT) & (values == values.round())).all()
        )
        return values.astype(np.int64) if whole else values
    if not isinstance(content, Categorical):
        return content.to_pandas()
    if content.kind == "boolean":
        absent = content.missing()
        return content.codes == 1 if absent is None else pd.arrays.BooleanArray(content.codes == 1, absent)
    if content.kind == "text":
        return pd.array(content.labels, dtype="str").take(content.codes, allow_fill=True)
    return pd.Categorical.from_codes(content.codes, content.labels, ordered=content.kind == "ordered")
