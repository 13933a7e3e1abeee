"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pyarrow as pa
import pyarrow.compute as pc

from polytome.data.columns import Numeric, label_of
from polytome.data.numerals import SPREADSHEET_ERRORS, number_in
from polytome.errors import DataError, listing, suggestion
from polytome.readers.cells.column_types import field_from_cells, is_marker, missing_note
from polytome.readers.cells.header import SAMPLE_ROWS, column_names, empty_rows, looks_numeric, read_header
from polytome.readers.cells.notation import file_notation
from polytome.readers.cells.summary_rows import ColumnEnd, RowNames, refuse_summary_rows
from polytome.readers.fields import Contents, Field
from polytome.readers.formats.base import FileSource, reading
from polytome.readers.formats.signatures import damaged
from polytome.readers.formats.workbook_size import require_readable_size

if TYPE_CHECKING:
    from fastexcel import ExcelSheet

CellType = Literal["string", "float", "boolean", "duration"]

_COVER_SHEET_ROWS = 10
"""A sheet with no more rows may be a note before the data."""
_ERRORS = {"NA": "#N/A", "Div0": "#DIV/0!", "Name": "#NAME?", "Null": "#NULL!", "Num": "#NUM!", "Ref": "#REF!"}
_FAULTS = pa.array(sorted(SPREADSHEET_ERRORS))


class Workbook(FileSource):
    """The sheet is read as text, which shows its layout and its words, and again by type for exact numbers."""

    accepts = ("sheet", "decimal", "header_row", "skip_rows", "skip_footer")

    def _open(self) -> tuple[str, ...]:
        import fastexcel

        require_readable_size(self.path)
        with _reading(self.path):
            self.book = fastexcel.read_excel(self.path)
            self.sheet, grid = self._choose_sheet()
        above = (self.options.header_row or 1) - 1
        head = [column.to_pylist() for column in grid[above:][: SAMPLE_ROWS + (self.options.skip_rows or 0)].columns]
        rows = [[(cell or "").strip() for cell in row] for row in zip(*head, strict=True)]
        if not any(map(any, rows)):
            raise DataError(f"Sheet {self.sheet!r} of {str(self.path)!r} has no table. Choose another with sheet=.")
        header = read_header(rows, self.options)
        self.skip_rows = above + header.first_data_row
        self.notes = header.notes
        if self.options.sheet is None and len(self.book.sheet_names) > 1:
            self.notes += (f"Sheet {self.sheet!r} was read, of {listing(self.book.sheet_names)}.",)
        body = grid[self.skip_rows :]
        empty = empty_rows(body.columns)
        kept = [row for row in range(len(body)) if empty is None or not empty[row]]
        self.kept = pa.array(kept[: max(len(kept) - (self.options.skip_footer or 0), 0)], pa.int64())
        if not len(self.kept):
            raise DataError(f"Sheet {self.sheet!r} of {str(self.path)!r} has column names but no rows of data.")
        self.places = [place for place, name in enumerate(header.names) if name or body[place].null_count < len(body)]
        self.untyped = [name for name in body.column_names if _has_no_type(body[name])]
        self.texts = body.select(self.places).take(self.kept)
        self.labels = [header.labels[place] or None for place in self.places]
        return column_names([header.names[place] for place in self.places])

    def _choose_sheet(self) -> tuple[str, pa.RecordBatch]:
        """The sheet asked for; or the first visible one, unless that is a short note before a larger one."""
        names, wanted = self.book.sheet_names, self.options.sheet
        # The command line gives a position as text, and a sheet may be named after a year.
        if wanted not in names and str(wanted).isdecimal() and int(str(wanted)) < len(names):
            wanted = names[int(str(wanted))]
        if wanted is not None and wanted not in names:
            raise DataError(f"{str(self.path)!r} has no sheet {wanted!r}. {suggestion(wanted, names)}")
        grids = {}
        for name in names if wanted is None else [str(wanted)]:
            sheet = self._sheet_as_text(name)
            if sheet is None:
                grids[name] = pa.record_batch({})
            elif sheet.visible == "visible" or wanted is not None:
                grids[name] = _with_errors(sheet) if sheet.width else pa.record_batch({})
                if sheet.width > 1 and sheet.height > _COVER_SHEET_ROWS:
                    break
        if not grids:
            raise DataError(f"{str(self.path)!r} has only hidden sheets. Choose one with sheet=: {listing(names)}.")
        return max(grids.items(), key=lambda item: (item[1].num_columns > 1, item[1].num_rows))

    def _sheet_as_text(self, name: str) -> ExcelSheet | None:
        """None for a sheet that is only a chart."""
        import fastexcel

        try:
            return self.book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        except fastexcel.CalamineError as error:
            # In other workbooks the library gives such a sheet no cells. Here it looks for them until the sheet ends.
            if self.path.suffix.lower() == ".xlsb" and "failed to fill whole buffer" in str(error):
                return None
            raise

    def _typed(self, dtypes: CellType | dict[str, CellType] | None) -> pa.RecordBatch:
        sheet = self.book.load_sheet(
            self.sheet, header_row=None, skip_rows=self.skip_rows, schema_sample_rows=None, dtypes=dtypes
        )
        return sheet.to_arrow().select(self.places).take(self.kept)

    def _in_own_types(self) -> tuple[pa.RecordBatch, list[int]]:
        """Each column in the type of its cells; and the positions of those that mix durations with other cells."""
        import fastexcel

        mixed: list[str] = []
        while True:
            try:
                typed = self._typed(dict.fromkeys(self.untyped + mixed, "string") or None)
            except fastexcel.UnsupportedColumnTypeCombinationError as error:
                found = re.search(r"for column (\w+)", str(error))
                if found is None or found[1] in mixed:
                    raise
                mixed.append(found[1])
            else:
                return typed, [position for position, name in enumerate(typed.column_names) if name in mixed]

    def _fetch(self, positions: list[int]) -> Contents:
        with _reading(self.path):
            typed, with_durations = self._in_own_types()
            worded = [place for place, kind in enumerate(typed.schema.types) if pa.types.is_string(kind)]
            sample = [typed[place][:SAMPLE_ROWS].drop_null().to_pylist() for place in worded]
            notation = file_notation(sample, None, self.options.decimal)
            retyped = cache(self._typed)
            fields = {}
            for position in positions:
                name, cells = self.names[position], self.texts[position]
                if field := self._typed_field(name, typed[position], cells):
                    fields[position] = field
                    continue
                if position in with_durations:
                    cells = _with_durations(cells, retyped("duration")[position])
                if any(looks_numeric(cell or "") for cell in cells.unique().to_pylist()):
                    # Only a cell that holds a number has a truth value; text that spells one has none.
                    floats = pc.if_else(retyped("boolean")[position].is_valid(), retyped("float")[position], None)
                    cells = _with_exact_numbers(cells, floats, notation.decimal or ".")
                fields[position] = field_from_cells(name, cells, notation, self.options.missing_texts, self.categories)
        if self.options.skip_footer is None:
            numbers = [field.content.values for field in fields.values() if isinstance(field.content, Numeric)]
            refuse_summary_rows(RowNames.of(self.texts.columns), list(map(ColumnEnd.of, numbers)), len(self.kept))
        labelled = {position: replace(field, label=self.labels[position]) for position, field in fields.items()}
        return Contents(labelled, len(self.kept), self.notes)

    def _typed_field(self, name: str, values: pa.Array, cells: pa.Array) -> Field | None:
        """The column as the workbook types it, if that loses nothing but markers of missing values."""
        lost = {cell.strip() for cell in cells.filter(values.is_null()).drop_null().unique().to_pylist()} - {""}
        if self.options.missing is not None or not all(is_marker(cell, None) for cell in lost):
            return None
        if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
            column = Numeric(values.to_numpy(zero_copy_only=False))
            return Field(column, missing_note(name, column, lost))
        return Field(values) if pa.types.is_temporal(values.type) else None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    import fastexcel

    try:
        with reading(path, fastexcel.FastExcelError):
            yield
    except BaseException as error:
        # On some damage the library's Rust code panics, with a class that cannot be imported.
        if type(error).__name__ != "PanicException":
            raise
        raise damaged(path) from error


def _has_no_type(cells: pa.Array) -> bool:
    """Whether the library would fail to choose a type, as with certain errors, or log that it has to guess one."""
    return cells.null_count == len(cells) or bool(pc.any(pc.is_in(cells, _FAULTS)).as_py())


def _with_durations(cells: pa.Array, durations: pa.Array) -> pa.Array:
    """Spell durations as such. Their own text is a date, counted from the end of 1899."""
    spelt = pa.array([None if length is None else str(length) for length in durations.to_pylist()], pa.string())
    return pc.if_else(pc.match_substring_regex(cells, r"^(1899|1900)-\d\d-\d\d "), pc.coalesce(spelt, cells), cells)


def _with_errors(sheet: ExcelSheet) -> pa.RecordBatch:
    """The cells as text. Errors, which the library leaves empty, are spelt as a CSV file would have them."""
    grid, failures = sheet.to_arrow_with_errors()
    columns: dict[int, list[str | None]] = {}
    for failure in failures.errors if failures else ():
        if found := re.search(r"Error\((\w+)\)", failure.detail):
            row, place = failure.offset_position
            if place not in columns:
                columns[place] = grid[place].to_pylist()
            columns[place][row] = _ERRORS.get(found[1], "#VALUE!")
    arrays = [
        pa.array(columns[place], pa.string()) if place in columns else grid[place] for place in range(sheet.width)
    ]
    return pa.record_batch(arrays, names=grid.column_names)


def _with_exact_numbers(cells: pa.Array, floats: pa.Array, decimal: str) -> pa.Array:
    """Spell the number cells in full, and as the text cells around them are spelt. Their own text has nine decimals."""
    texts = cells.to_pylist()
    for row, (text, exact) in enumerate(zip(texts, floats.to_pylist(), strict=True)):
        if text and exact is not None and number_in(text) is not None:
            texts[row] = label_of(exact).replace(".", decimal)
    return pa.array(texts, pa.string())
