"""A delimited file. Read whole, it is the case of one batch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polytome.chunks.block_sizes import ROWS_WORTH_THREADS
from polytome.chunks.threads import map_ahead
from polytome.data.columns import DataTable, Numeric
from polytome.data.distinct import LARGEST_EXACT_FLOAT
from polytome.errors import DataError
from polytome.readers.cells.across_chunks import Piece
from polytome.readers.cells.column_types import Cells, cells_of, field_from_cells
from polytome.readers.cells.notation import Notation
from polytome.readers.cells.summary_rows import ColumnEnd, RowNames, may_end_in_summary, refuse_summary_rows
from polytome.readers.fields import Contents, Field
from polytome.readers.formats.archives import BLOCK_BYTES, byte_blocks
from polytome.readers.formats.base import Batch, StreamedFile
from polytome.readers.formats.delimited.layout import csv_layout
from polytome.readers.formats.delimited.rows import ColumnTypes, parse_block, row_blocks
from polytome.readers.formats.delimited.text import UNDECODED, DecodedText

_LAST_LABELS = 10_000
"""A label such as Total is taken for a category if it recurs among so many last rows."""
_CODED_TEXT = pa.dictionary(pa.int32(), pa.string())


class CsvFile(StreamedFile):
    accepts = ("encoding", "separator", "decimal", "header_row", "skip_rows", "skip_footer")

    def _open(self) -> tuple[str, ...]:
        self.layout = csv_layout(self.path, self.options)
        self.notation = self.layout.notation
        self.schema = pa.schema([(name, pa.string()) for name in self.layout.names])
        return self.layout.names

    def holds_numbers(self, position: int) -> bool:
        return position in self.layout.numeric

    def row_groups(self) -> list[int]:
        """Estimated from the length of the first lines, and the size of the file."""
        with closing(byte_blocks(self.location)) as blocks:
            head, stored = next(blocks)
        lines = max(head.count(b"\n"), head.count(b"\r"), 1)
        return [lines if len(head) < BLOCK_BYTES else lines * self.location.stat().st_size // stored]

    def batches(self, positions: Sequence[int], rows: int | None, groups: range | None = None) -> Iterator[Batch]:
        """Every cell is text."""
        return self._batches(dict.fromkeys(positions, pa.string()))

    def _batches(self, types: ColumnTypes) -> Iterator[Batch]:
        layout = self.layout
        # A row of totals is named in the first column, the first of text, or one that is used.
        texts = [place for place in range(len(self.names)) if place not in layout.numeric]
        labelling = sorted({0, *texts[:1], *(place for place in texts if place in types)} - layout.fractional)
        parsed = {**dict.fromkeys(labelling, pa.string()), **types}
        text = DecodedText(self.location, self.options.encoding)
        blocks = row_blocks(text, layout, self.options.skip_footer or 0)
        rows_before, last = 0, None
        for table, has_undecoded in map_ahead(lambda block: parse_block(block, layout, parsed), blocks):
            labels = table.select(list(map(str, labelling)))
            last = labels if last is None else pa.concat_tables([last, labels])[-_LAST_LABELS:]
            table = table.select(list(map(str, types)))
            if has_undecoded:
                self._refuse_undecoded(table, rows_before, text)
            rows_before += table.num_rows
            yield Batch(table, (*layout.notes, *text.notes), last.columns)
        if not rows_before and self.options.skip_footer:
            raise DataError(f"skip_footer={self.options.skip_footer} leaves no rows of {str(self.path)!r}. Lower it.")

    def _refuse_undecoded(self, table: pa.Table, rows_before: int, text: DecodedText) -> None:
        for position, cells in zip(table.column_names, table.columns, strict=True):
            row = pc.index(pc.match_substring(cells.cast(pa.string()), UNDECODED), True).as_py()
            if row >= 0:
                shown = cells[row].as_py().replace(UNDECODED, "?")[:40]
                raise DataError(
                    f"Column {self.names[int(position)]!r} of {str(self.path)!r} has {shown!r} in row "
                    f"{rows_before + row + 1:,}, which is not in the encoding {text.encoding}. Name the file's "
                    "encoding, as in encoding='cp1250'. If its rows differ in encoding, save them all as UTF-8."
                )

    def _whole(self, positions: list[int]) -> Batch:
        """All rows. For speed, Arrow converts the columns that begin with fractions, unless one has more to it."""
        as_text = {place: _CODED_TEXT if place in self.layout.repetitive else pa.string() for place in positions}
        quantities = [place for place in positions if self.names[place] not in self.categories]
        if fractional := self.layout.fractional.intersection(quantities):
            with suppress(pa.ArrowInvalid):
                batch = _joined(self._batches(as_text | dict.fromkeys(fractional, pa.float64())))
                if all(_are_plain_numbers(batch.rows[str(place)]) for place in fractional):
                    return batch
        return _joined(self._batches(as_text))

    def _fetch(self, positions: list[int]) -> Contents:
        batch = self._whole(positions)
        table = batch.rows

        def field(position: int) -> Field:
            name, cells = self.names[position], table[str(position)]
            if pa.types.is_floating(cells.type):
                found = Field(Numeric(cells.to_numpy()))
            else:
                found = field_from_cells(name, cells, self.notation, self.options.missing_texts, self.categories)
            return replace(found, label=self.layout.labels[position] or None)

        fields = list(map(field, positions) if table.num_rows < ROWS_WORTH_THREADS else map_ahead(field, positions))
        numbers = [field.content.values for field in fields if isinstance(field.content, Numeric)]
        if (row_names := self._row_names(batch)) and may_end_in_summary(row_names, numbers):
            refuse_summary_rows(row_names, list(map(ColumnEnd.of, numbers)), table.num_rows)
        return Contents(dict(zip(positions, fields, strict=True)), table.num_rows, batch.notes)

    def piece(self, batch: Batch, positions: Mapping[str, int], notation: Notation) -> Piece:
        def cells(position: int) -> Cells:
            return cells_of(batch.rows[str(position)], notation, self.options.missing_texts)

        labels = {name: label for name, position in positions.items() if (label := self.layout.labels[position])}
        table = DataTable({}, batch.rows.num_rows, labels, batch.notes)
        found = dict(zip(positions, map_ahead(cells, positions.values()), strict=True))
        return Piece(table, found, self._row_names(batch))

    def _row_names(self, batch: Batch) -> RowNames | None:
        """None if the user has said which rows at the end are data."""
        if self.options.skip_footer is not None:
            return None
        return RowNames.of(labels.cast(pa.string()) for labels in batch.last_labels)


def _joined(batches: Iterable[Batch]) -> Batch:
    every = list(batches)
    return every[-1]._replace(rows=pa.concat_tables(batch.rows for batch in every))


def _are_plain_numbers(numbers: pa.ChunkedArray) -> bool:
    """Arrow reads the marker "NaN" as a number, and rounds a long identifier."""
    plain = sum(np.count_nonzero(np.asarray(chunk) < LARGEST_EXACT_FLOAT) for chunk in numbers.chunks)
    return bool(plain == len(numbers) - numbers.null_count)
