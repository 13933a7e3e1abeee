"""Refusing a workbook that would fill the memory, before the library opens it."""

import re
import zipfile
import zlib
from pathlib import Path

from polytome.errors import LimitError
from polytome.readers.formats.expansion import require_expansion_within_limit
from polytome.readers.formats.signatures import damaged

MOST_CELLS = 100_000_000
"""From A1 to the last row and column in use. The library takes 32 bytes for each, empty or not."""
_STATED_RANGE = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\b[^>]*? r="([A-Z]+)(\d+)"[^>]*(?<!/)>\s*<[^/]')
_HEAD_BYTES = 4096


def require_readable_size(path: Path) -> None:
    if path.suffix.lower() == ".xls":  # It is not compressed, and its sheets are small.
        return
    try:
        with zipfile.ZipFile(path) as archive:
            require_expansion_within_limit(path, sum(member.file_size for member in archive.infolist()))
            for name in archive.namelist():
                if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                    _require_few_cells(path, archive, name)
    except (zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError) as error:
        raise damaged(path) from error


def _require_few_cells(path: Path, archive: zipfile.ZipFile, sheet: str) -> None:
    with archive.open(sheet) as stream:
        stated = _STATED_RANGE.search(stream.read(_HEAD_BYTES))
    if stated and _column_number(stated[1]) * int(stated[2]) <= MOST_CELLS:
        return
    # The stated range takes in cells that are merely formatted, which cost nothing.
    columns, last_row = set(), 0
    for cell in _FILLED_CELL.finditer(archive.read(sheet)):
        columns.add(cell[1])
        last_row = max(last_row, int(cell[2]))
    last_column = max(columns, key=_column_number, default=b"A")
    if _column_number(last_column) * last_row > MOST_CELLS:
        raise LimitError(
            f"A sheet of {str(path)!r} reaches to column {last_column.decode()} and row {last_row:,}, and the limit "
            f"is {MOST_CELLS:,} cells. Delete any stray cells far from the table, or save the table as CSV."
        )


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
