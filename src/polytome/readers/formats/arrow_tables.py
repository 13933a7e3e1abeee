"""Feather and JSON Lines files, which pyarrow reads into typed columns."""

import codecs
import json
from contextlib import suppress

import pyarrow as pa

from polytome.data.distinct import has_long_numbers
from polytome.errors import DataError
from polytome.readers.fields import Contents
from polytome.readers.formats.archives import first_bytes
from polytome.readers.formats.base import FileSource
from polytome.readers.formats.parquet import parquet_field

_LONGEST_LINE = 16 * 2**20
"""Bytes in one record of JSON Lines."""


class FeatherFile(FileSource):
    def _open(self) -> tuple[str, ...]:
        with pa.OSFile(str(self.path)) as file:
            self.schema = pa.ipc.open_file(file).schema
        # pandas stores an index without a name as a last column.
        return tuple(name for name in self.schema.names if not name.startswith("__index_level_"))

    def _fetch(self, positions: list[int]) -> Contents:
        with pa.OSFile(str(self.path)) as file:
            table = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=positions)).read_all()
        # The format has no checksums, and pyarrow trusts the offsets and codes that it finds.
        table.validate(full=True)
        attrs = json.loads((self.schema.metadata or {}).get(b"pandas", b"{}")).get("attributes", {})
        fields = [
            parquet_field(field, values, attrs) for field, values in zip(table.schema, table.columns, strict=True)
        ]
        return Contents(dict(zip(positions, fields, strict=True)), table.num_rows)


class JsonLinesFile(FileSource):
    """One object on each line. Many such files are named .json."""

    def _open(self) -> tuple[str, ...]:
        try:
            self.table = self._read()
        except pa.ArrowInvalid as error:
            raise self._refusal(str(error)) from error
        if self.table.num_rows == 1 and any(map(pa.types.is_nested, self.table.schema.types)):
            raise self._not_lines()
        try:
            self.table.validate(full=True)
        except pa.ArrowInvalid as error:
            raise self._not_utf8() from error
        return tuple(self.table.column_names)

    def _fetch(self, positions: list[int]) -> Contents:
        fields = {place: parquet_field(self.table.field(place), self._column(place), {}) for place in positions}
        return Contents(fields, self.table.num_rows)

    def _read(self, only: pa.Schema | None = None) -> pa.Table:
        from pyarrow import json as arrow_json

        others = "infer" if only is None else "ignore"
        parsing = arrow_json.ParseOptions(explicit_schema=only, unexpected_field_behavior=others)
        with pa.OSFile(str(self.path)) as file:
            return arrow_json.read_json(file, arrow_json.ReadOptions(block_size=_LONGEST_LINE), parsing)

    def _column(self, position: int) -> pa.ChunkedArray:
        """Unless it is told their type, Arrow takes whole numbers past the signed 64 bits for floats."""
        values = self.table.column(position)
        if pa.types.is_floating(values.type) and has_long_numbers(values.to_numpy()):
            with suppress(pa.ArrowInvalid):
                return self._read(pa.schema([(self.names[position], pa.uint64())])).column(0)
        return values

    def _refusal(self, reason: str) -> DataError:
        # Windows PowerShell writes UTF-16.
        if first_bytes(self.path).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return self._not_utf8()
        # The whole document is an array, or its first object holds the rows in arrays.
        if "Column() changed from object" in reason or ("/[]" in reason and reason.endswith("in row 0")):
            return self._not_lines()
        return DataError(
            f"Cannot read {str(self.path)!r} as JSON Lines: {reason.removeprefix('JSON parse error: ').rstrip('.')}. "
            "Each line has to be one whole object, and each field of one type, with null for a missing value."
        )

    def _not_utf8(self) -> DataError:
        return DataError(f"Cannot read {str(self.path)!r}: JSON has to be in UTF-8. Save it so.")

    def _not_lines(self) -> DataError:
        return DataError(
            f"Cannot read {str(self.path)!r}: it is one JSON document, which can hold a table in many ways, and not "
            "JSON Lines, with an object on each line. Make a frame of it with pandas.read_json, and pass that."
        )
