"""A delimited file. Read whole, it is the case of one batch."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from polytome.chunks.threads import map_ahead
from polytome.data.columns import Numeric, Table
from polytome.errors import DataError
from polytome.readers.cells.across_chunks import Piece, compact
from polytome.readers.cells.column_types import Cells, cells_of, field_from_cells
from polytome.readers.cells.notation import Notation
from polytome.readers.cells.summary_rows import ColumnEnd, RowNames, refuse_summary_rows
from polytome.readers.fields import Contents, Field
from polytome.readers.formats.archives import BLOCK_BYTES, byte_blocks
from polytome.readers.formats.base import Batch, StreamedFile
from polytome.readers.formats.delimited.layout import csv_layout
from polytome.readers.formats.delimited.rows import Block, parse_block, row_blocks
from polytome.readers.formats.delimited.text import UNDECODED, DecodedText

_LAST_LABELS = 10_000
"""A label such as Total is taken for a category if it recurs among so many last rows."""
_ROWS_WORTH_THREADS = 50_000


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
        """Every cell is text, or null if it is empty."""
        layout = self.layout
        # A row of totals is named in the first column, the first of text, or one that is used.
        texts = [place for place in range(len(self.names)) if place not in layout.numeric]
        labelling = sorted({0, *texts[:1], *(place for place in texts if place in positions)})
        parsed = sorted({*positions, *labelling})
        text = DecodedText(self.location, self.options.encoding)

        def parse(block: Block) -> tuple[pa.Table, bool]:
            return parse_block(block, layout, parsed), text.has_undecoded

        rows_before, last = 0, None
        for table, has_undecoded in map_ahead(parse, row_blocks(text, layout, self.options.skip_footer or 0)):
            labels = table.select(list(map(str, labelling)))
            last = labels if last is None else pa.concat_tables([last, labels])[-_LAST_LABELS:]
            table = table.select(list(map(str, positions)))
            if has_undecoded:
                self._refuse_undecoded(table, rows_before, text)
            rows_before += table.num_rows
            yield Batch(table, (*layout.notes, *text.notes), last.columns)

    def _refuse_undecoded(self, table: pa.Table, rows_before: int, text: DecodedText) -> None:
        for position, cells in zip(table.column_names, table.columns, strict=True):
            row = pc.index(pc.match_substring(cells, UNDECODED), True).as_py()
            if row >= 0:
                shown = cells[row].as_py().replace(UNDECODED, "?")[:40]
                raise DataError(
                    f"Column {self.names[int(position)]!r} of {str(self.path)!r} has {shown!r} in row "
                    f"{rows_before + row + 1:,}, which is not in the encoding {text.encoding}. Name the file's "
                    "encoding, as in encoding='cp1250'. If its rows differ in encoding, save them all as UTF-8."
                )

    def _fetch(self, positions: list[int]) -> Contents:
        batches = list(self.batches(positions, None))
        table = pa.concat_tables(batch.rows for batch in batches)

        def field(position: int) -> Field:
            name, cells = self.names[position], table[str(position)]
            found = field_from_cells(name, cells, self.notation, self.options.missing_texts)
            return replace(found, label=self.layout.labels[position] or None)

        fields = list(map(field, positions) if table.num_rows < _ROWS_WORTH_THREADS else map_ahead(field, positions))
        if row_names := self._row_names(batches[-1]):
            ends = [ColumnEnd.of(field.content.values) for field in fields if isinstance(field.content, Numeric)]
            refuse_summary_rows(row_names, ends, table.num_rows)
        return Contents(dict(zip(positions, fields, strict=True)), table.num_rows, batches[-1].notes)

    def piece(self, batch: Batch, positions: Mapping[str, int], notation: Notation) -> Piece:
        def cells(position: int) -> Cells:
            return compact(cells_of(batch.rows[str(position)], notation, self.options.missing_texts))

        labels = {name: label for name, position in positions.items() if (label := self.layout.labels[position])}
        table = Table({}, batch.rows.num_rows, labels, batch.notes)
        found = dict(zip(positions, map_ahead(cells, positions.values()), strict=True))
        return Piece(table, found, self._row_names(batch))

    def _row_names(self, batch: Batch) -> RowNames | None:
        """None if the user has said which rows at the end are data."""
        return RowNames.of(batch.last_labels) if self.options.skip_footer is None else None
