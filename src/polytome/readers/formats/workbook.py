"""Excel and OpenDocument workbooks."""

import re
from functools import cache
from typing import Any

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc

from polytome.data.columns import Numeric, label_of
from polytome.data.numerals import SPREADSHEET_ERRORS, number_in
from polytome.errors import DataError, listing, suggestion
from polytome.readers.formats.base import Contents, Field, FileSource, reading
from polytome.readers.formats.column_types import field_from_cells, is_marker, missing_note
from polytome.readers.formats.header import (
    SAMPLE_ROWS,
    column_names,
    empty_rows,
    find_header,
    header_note,
    looks_numeric,
    refuse_totals,
)
from polytome.readers.formats.notation import file_notation

_COVER_SHEET_ROWS = 10
_ERRORS = {"NA": "#N/A", "Div0": "#DIV/0!", "Name": "#NAME?", "Null": "#NULL!", "Num": "#NUM!", "Ref": "#REF!"}
_FAULTS = pa.array(sorted(SPREADSHEET_ERRORS))


class Workbook(FileSource):
    """The sheet is read as text, which shows its layout and its words, and again by type for exact numbers."""

    accepts = ("sheet", "decimal", "missing", "header_row", "skip_footer")

    def _open(self) -> tuple[str, ...]:
        with reading(self.path, fastexcel.FastExcelError):
            self.book = fastexcel.read_excel(self.path)
            self.sheet, grid = self._choose_sheet()
        head = [column.to_pylist() for column in grid[: SAMPLE_ROWS + (self.options.header_row or 0)].columns]
        rows = [[(cell or "").strip() for cell in row] for row in zip(*head, strict=True)]
        if not any(map(any, rows[(self.options.header_row or 1) - 1 :])):
            raise DataError(f"Sheet {self.sheet!r} of {str(self.path)!r} has no table. Choose another with sheet=.")
        header = self.options.header_row - 1 if self.options.header_row else find_header(rows)
        self.skip_rows = header + 1
        self.notes = header_note(rows, header, header + 1) if not self.options.header_row else ()
        if self.options.sheet is None and len(self.book.sheet_names) > 1:
            self.notes += (f"Sheet {self.sheet!r} was read, of {listing(self.book.sheet_names)}.",)
        body = grid[self.skip_rows :]
        empty = empty_rows(body.columns)
        kept = [row for row in range(len(body)) if empty is None or not empty[row]]
        self.kept = pa.array(kept[: max(len(kept) - (self.options.skip_footer or 0), 0)], pa.int64())
        if not len(self.kept):
            raise DataError(f"Sheet {self.sheet!r} of {str(self.path)!r} has column names but no rows of data.")
        self.places = [place for place, name in enumerate(rows[header]) if name or body[place].null_count < len(body)]
        # The library cannot choose a type for a column with certain errors.
        self.with_errors = [name for name in body.column_names if pc.any(pc.is_in(body[name], _FAULTS)).as_py()]
        self.texts = body.select(self.places).take(self.kept)
        return column_names([rows[header][place] for place in self.places])

    def _choose_sheet(self) -> tuple[str, Any]:
        """The sheet asked for; or the first visible one, unless that is a short note before a larger one."""
        names, wanted = self.book.sheet_names, self.options.sheet
        if isinstance(wanted, int) and 0 <= wanted < len(names):
            wanted = names[wanted]
        if wanted is not None and wanted not in names:
            raise DataError(f"{str(self.path)!r} has no sheet {wanted!r}. {suggestion(wanted, names)}")
        grids = {}
        for name in names if wanted is None else [str(wanted)]:
            sheet = self.book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" or wanted is not None:
                grids[name] = _with_errors(sheet) if sheet.width else pa.record_batch({})
                if sheet.width > 1 and sheet.height > _COVER_SHEET_ROWS:
                    break
        if not grids:
            raise DataError(f"{str(self.path)!r} has only hidden sheets. Choose one with sheet=: {listing(names)}.")
        return max(grids.items(), key=lambda item: (item[1].num_columns > 1, item[1].num_rows))

    def _typed(self, dtypes: Any = None) -> Any:
        sheet = self.book.load_sheet(
            self.sheet, header_row=None, skip_rows=self.skip_rows, schema_sample_rows=None, dtypes=dtypes
        )
        return sheet.to_arrow().select(self.places).take(self.kept)

    def _fetch(self, positions: list[int]) -> Contents:
        with reading(self.path, fastexcel.FastExcelError):
            typed = self._typed(dict.fromkeys(self.with_errors, "string") or None)
            worded = [place for place, kind in enumerate(typed.schema.types) if pa.types.is_string(kind)]
            sample = [cell or "" for place in worded for cell in typed[place][:SAMPLE_ROWS].to_pylist()]
            notation = file_notation(sample, None, self.options.decimal)
            retyped, fields = cache(self._typed), {}
            for position in positions:
                name, cells = self.names[position], self.texts[position]
                if field := self._typed_field(name, typed[position], cells):
                    fields[position] = field
                    continue
                if any(looks_numeric(cell or "") for cell in cells.unique().to_pylist()):
                    # Only a cell that holds a number has a truth value; text that spells one has none.
                    floats = pc.if_else(retyped("boolean")[position].is_valid(), retyped("float")[position], None)
                    cells = _with_exact_numbers(cells, floats, notation.decimal or ".")
                fields[position] = field_from_cells(name, cells, notation, self.options.missing)
        if self.options.skip_footer is None:
            refuse_totals(self.texts.columns, fields.values(), len(self.kept))
        return Contents(fields, len(self.kept), self.notes)

    def _typed_field(self, name: str, values: Any, cells: Any) -> Field | None:
        """The column as the workbook types it, if that loses nothing but markers of missing values."""
        lost = {cell.strip() for cell in cells.filter(values.is_null()).drop_null().unique().to_pylist()} - {""}
        if self.options.missing is not None or not all(is_marker(cell, None) for cell in lost):
            return None
        if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
            column = Numeric(values.to_numpy(zero_copy_only=False))
            return Field(column, missing_note(name, column, lost))
        return Field(values) if pa.types.is_temporal(values.type) else None


def _with_errors(sheet: Any) -> Any:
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


def _with_exact_numbers(cells: Any, floats: Any, decimal: str) -> Any:
    """Spell the number cells in full, and as the text cells around them are spelt. Their own text has nine decimals."""
    texts = cells.to_pylist()
    for row, (text, exact) in enumerate(zip(texts, floats.to_pylist(), strict=True)):
        if text and exact is not None and number_in(text) is not None:
            texts[row] = label_of(exact).replace(".", decimal)
    return pa.array(texts, pa.string())
