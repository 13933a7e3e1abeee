"""CSV and other delimited files."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

from polytome.data.columns import Numeric
from polytome.readers.formats.base import Contents, Field, FileSource
from polytome.readers.formats.column_types import field_from_cells, may_have_lost_digits, number_field
from polytome.readers.formats.csv_parse import parse_as_bytes, parse_quickly, refuse_open_quote
from polytome.readers.formats.dialect import CsvLayout, csv_layout
from polytome.readers.formats.header import empty_rows, refuse_totals

_ROWS_WORTH_THREADS = 50_000


class CsvFile(FileSource):
    accepts = ("encoding", "separator", "decimal", "missing", "header_row", "skip_footer")
    streams = True
    layout: CsvLayout

    def _open(self) -> tuple[str, ...]:
        self.layout = csv_layout(self.path, self.options)
        return self.layout.names

    def _fetch(self, positions: list[int]) -> Contents:
        layout = self.layout
        first_text = next((place for place in range(len(self.names)) if place not in layout.number_markers), 0)
        # A row of totals is named in the first column or the first of text; an open quote hides in the last.
        parsed = sorted({*positions, 0, first_text, layout.width - 1})
        numbers = [position for position in positions if position in layout.fractional]
        table = parse_quickly(layout, parsed, numbers)
        fields = {} if table is None else self._number_fields(table, numbers)
        if table is None or len(fields) < len(numbers):
            table, fields = parse_quickly(layout, parsed, ()) if numbers else None, {}
        if table is None:
            table = parse_as_bytes(layout, parsed)
        if pa.types.is_binary(table.schema.types[-1]):
            refuse_open_quote(layout, table.columns[-1])
        if (empty := self._empty_rows(table)) is not None:
            table = table.filter(~empty)
            fields = self._number_fields(table, list(fields))
        fields |= self._text_fields(table, [position for position in positions if position not in fields])
        if self.options.skip_footer is None:
            texts = [
                table[str(place)] for place in parsed if place in (0, first_text) or place not in layout.number_markers
            ]
            texts = [column for column in texts if pa.types.is_binary(column.type)]
            refuse_totals(texts, fields.values(), table.num_rows)
        return Contents(fields, table.num_rows, layout.notes)

    def _text_fields(self, table: Any, positions: list[int]) -> dict[int, Field]:
        def settled(position: int) -> Field:
            cells = table[str(position)]
            return field_from_cells(self.names[position], cells, self.layout.notation, self.options.missing_texts)

        if table.num_rows < _ROWS_WORTH_THREADS:
            return {position: settled(position) for position in positions}
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            return dict(zip(positions, pool.map(settled, positions), strict=True))

    def _number_fields(self, table: Any, positions: list[int]) -> dict[int, Field]:
        """The columns that were parsed as numbers, but for any that must be looked at again as text."""
        markers = self.layout.number_markers
        parsed_as_missing = {marker for position in positions for marker in markers[position]}
        fields = {}
        for position in positions:
            column = Numeric(table[str(position)].to_numpy().astype(np.float64, copy=False))
            if not may_have_lost_digits(column.values):
                # Past the first lines, any column may hold a marker that was seen in another.
                seen = markers[position] or (parsed_as_missing if len(column) > self.layout.sampled_rows else ())
                fields[position] = number_field(self.names[position], column, seen, self.options.missing_texts)
        return fields

    def _empty_rows(self, table: Any) -> Any:
        """Rows of bare separators. The columns not yet parsed are looked at only if there may be some."""
        empty = empty_rows(table.columns)
        if empty is None or table.num_columns == self.layout.width:
            return empty
        return empty_rows(parse_as_bytes(self.layout, range(self.layout.width)).columns)
