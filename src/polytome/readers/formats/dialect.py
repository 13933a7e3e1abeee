"""Working out how a delimited file is laid out, from its first lines."""

import codecs
import csv
import io
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from polytome.data.numerals import is_identifier
from polytome.errors import DataError
from polytome.readers.formats.column_types import is_marker
from polytome.readers.formats.header import SAMPLE_ROWS, column_names, find_header, header_note, usual_width
from polytome.readers.formats.notation import Notation, file_notation, plain_number
from polytome.readers.formats.text import encoding_of
from polytome.readers.options import ReadOptions

SEPARATORS = ("\t", ";", "|", ",")
"""In order of preference where two fit equally well: commas also stand in numbers and labels."""
_SAMPLE_BYTES = 1 << 23
_SAMPLE_LINES = 10 * SAMPLE_ROWS


class NoRowsError(DataError):
    """A file holds only its header, which does no harm among other files."""


@dataclass(frozen=True)
class CsvLayout:
    path: Path
    encoding: str
    separator: str
    skip_lines: int
    """Lines before the data, the header included."""
    skip_footer: int
    names: tuple[str, ...]
    width: int
    """Fields in a row. A separator at the end of each row makes this more than there are names."""
    notation: Notation
    number_markers: dict[int, frozenset[str]]
    """The columns that begin with plain numbers only, and the markers of missing values seen in each."""
    fractional: frozenset[int]
    """Those of them that begin with fractions. Whole numbers may yet turn out to be codes such as 007."""
    sampled_rows: int
    notes: tuple[str, ...]


def open_bytes(path: Path) -> Any:
    """An Arrow stream of the file's bytes, decompressed."""
    return pa.input_stream(str(path), compression="gzip" if path.suffix.lower() == ".gz" else None)


def csv_layout(path: Path, options: ReadOptions) -> CsvLayout:
    head = _first_lines(path)
    encoding = options.encoding or encoding_of(head)
    skipped = (options.header_row or 1) - 1
    text = io.TextIOWrapper(io.BytesIO(head), encoding, newline="")
    lines = [line.removeprefix("\ufeff") for line in islice(text, skipped, skipped + _SAMPLE_LINES)]
    separator = options.separator or max(SEPARATORS, key=lambda separator: _fit_of(lines, separator))
    if not options.separator and _fit_of(lines, separator) == 0:
        separator = "\t" if path.name.lower().endswith((".tsv", ".tsv.gz")) else ","
    rows, line_ends = _split(lines, separator)
    if not any(map(any, rows)):
        raise DataError(f"{str(path)!r} is empty{' from header_row on' if skipped else ''}. Check how it was saved.")
    header = 0 if options.header_row else find_header(rows)
    names = rows[header]
    body = [row for row in rows[header + 1 :] if any(row)]
    if not body:
        raise NoRowsError(f"{str(path)!r} has column names but no rows of data. Check how it was saved.")
    width = len(names) if any(len(row) == len(names) for row in body) else usual_width(body)[0]
    body = [row for row in body if len(row) == width]
    names = _aligned(names, body, width)
    notation = file_notation((cell for row in body for cell in row), separator, options.decimal)
    markers = {place: _markers_among_numbers(body, place, notation, options) for place in range(min(len(names), width))}
    numbers = {place: found for place, found in markers.items() if found is not None}
    return CsvLayout(
        path=path,
        encoding=encoding,
        separator=separator,
        skip_lines=skipped + line_ends[header],
        skip_footer=options.skip_footer or 0,
        names=column_names(names),
        width=max(width, len(names)) if width <= len(names) + 1 else len(names),
        notation=notation,
        number_markers=numbers,
        fractional=frozenset(place for place in numbers if _has_fractions(body, place, notation, numbers[place])),
        sampled_rows=len(rows) - header - 1,
        notes=header_note(rows, header, skipped + line_ends[header]),
    )


def _first_lines(path: Path) -> bytes:
    with open_bytes(path) as stream:
        head: bytes = stream.read(_SAMPLE_BYTES)
    if len(head) < _SAMPLE_BYTES:
        return head
    end = max(head.rfind(b"\n"), head.rfind(b"\r")) + 1
    return head[: end + end % 2 if head.startswith(codecs.BOM_UTF16_LE) else end]


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows as cells, and the number of the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator)
    rows, line_ends = [], []
    try:
        for row in islice(reader, SAMPLE_ROWS):
            rows.append([cell.strip().strip('"') for cell in row])
            line_ends.append(reader.line_num)
    except csv.Error:
        pass  # A huge cell: the rows before it are sample enough.
    return rows, line_ends


def _fit_of(lines: list[str], separator: str) -> float:
    """The share of the first rows that this separator splits into the same number of cells, two or more."""
    if not any(separator in line for line in lines[:SAMPLE_ROWS]):
        return 0
    rows = [row for row in _split(lines, separator)[0] if any(row)]
    width, count = usual_width(rows)
    return count / len(rows) if width > 1 else 0


def _aligned(names: list[str], body: list[list[str]], width: int) -> list[str]:
    """Match the names to the fields, where R has left out the row names' heading or rows end in a separator."""
    if width == len(names) + 1 > 2 and any(row[-1] for row in body):
        return ["", *names] if len({row[0] for row in body}) == len(body) else names
    if len(names) > 1 and not names[-1] and not any(any(row[len(names) - 1 :]) for row in body):
        return names[:-1]
    return names


def _markers_among_numbers(
    body: list[list[str]], place: int, notation: Notation, options: ReadOptions
) -> frozenset[str] | None:
    """The markers of missing values in a column of plain numbers; None for any other column."""
    cells = {row[place] for row in body} - {""}
    markers = frozenset(cell for cell in cells if is_marker(cell, options.missing_texts))
    numbers = cells - markers
    if any(plain_number(cell, notation.decimal or ".", False) is None or is_identifier(cell) for cell in numbers):
        return None
    return markers if numbers else None


def _has_fractions(body: list[list[str]], place: int, notation: Notation, markers: frozenset[str]) -> bool:
    return notation.decimal is not None and any(
        notation.decimal in row[place] for row in body if row[place] not in markers
    )
