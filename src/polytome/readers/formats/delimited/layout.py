"""Working out how a delimited file is laid out, from its first lines."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from polytome.errors import DataError
from polytome.readers.cells.column_types import is_marker
from polytome.readers.cells.header import SAMPLE_ROWS, column_names, read_header, usual_width
from polytome.readers.cells.notation import Notation, file_notation, plain_number
from polytome.readers.formats.archives import inner_name
from polytome.readers.formats.base import NoRowsError
from polytome.readers.formats.delimited.text import MARK_UNDECODED, UNDECODED, DecodedText
from polytome.readers.options import ReadOptions

SEPARATORS = ("\t", ";", "|", ",")
"""In order of preference where two fit equally well: commas also stand in numbers and labels."""
LONGEST_ROW = 16_000_000
"""In bytes. A longer one is nearly always the work of a quote that is never closed."""
LINES_IN_A_ROW = 10
"""Where rows are counted by their lines, so many allow for line breaks within cells."""


@dataclass(frozen=True)
class CsvLayout:
    path: Path
    """As the user gave it, for messages."""
    separator: str
    skip_lines: int
    """Lines before the data, the header included."""
    names: tuple[str, ...]
    labels: tuple[str, ...]
    """For each name, a survey's question or nothing."""
    width: int
    """Fields in a row. A separator at the end of each row makes this more than there are names."""
    notation: Notation
    numeric: frozenset[int]
    """The columns that begin with numbers only."""
    fractional: frozenset[int]
    """Those of them that begin with plain fractions and no marker of a missing value."""
    repetitive: frozenset[int]
    """The columns that begin with few different values."""
    notes: tuple[str, ...]


def csv_layout(path: Path, options: ReadOptions) -> CsvLayout:
    skipped = (options.header_row or 1) - 1
    sample_rows = SAMPLE_ROWS + (options.skip_rows or 0)
    text = DecodedText(path, options.encoding)
    lines = _first_lines(text, skipped + LINES_IN_A_ROW * sample_rows)[skipped:]
    separator = options.separator or _separator_of(lines, path)
    rows, line_ends = _split(lines, separator, sample_rows)
    if not any(map(any, rows)):
        where = " from header_row on" if skipped else ""
        raise DataError(f"{str(path)!r} is empty{where}. Check how it was saved.")
    header = read_header(rows, options)
    if any(UNDECODED in name for name in header.names):
        raise UnicodeError(f"its column names are not in the encoding {text.encoding}")
    body = [row for row in rows[header.first_data_row :] if any(row)]
    if not body:
        raise NoRowsError(f"{str(path)!r} has column names but no rows of data. Check how it was saved.")
    width = len(header.names) if any(len(row) == len(header.names) for row in body) else usual_width(body)[0]
    columns = list(zip(*(row for row in body if len(row) == width), strict=True))
    headings = _aligned(list(zip(header.names, header.labels, strict=True)), columns)
    names, labels = zip(*headings, strict=True)
    notation = file_notation(columns, separator, options.decimal)
    numeric = [place for place, cells in enumerate(columns) if _are_numbers(cells, notation, options)]
    return CsvLayout(
        path=path,
        separator=separator,
        skip_lines=skipped + line_ends[header.first_data_row - 1],
        names=column_names(names),
        labels=labels,
        width=width if width == len(names) + 1 and not any(columns[-1]) else len(names),
        notation=notation,
        numeric=frozenset(numeric),
        fractional=frozenset(place for place in numeric if _are_fractions(columns[place], notation, options)),
        repetitive=frozenset(place for place, cells in enumerate(columns) if 2 * len(set(cells)) <= len(cells)),
        notes=header.notes,
    )


def _first_lines(text: Iterable[bytes], count: int) -> list[str]:
    head = b""
    lines: list[str] = []
    for block in text:
        head += block
        lines = list(islice(io.TextIOWrapper(io.BytesIO(head), "utf-8", MARK_UNDECODED, newline=""), count + 1))
        if len(lines) > count or len(head) > 2 * LONGEST_ROW:
            break
    return lines[:count]


def _split(lines: list[str], separator: str, count: int = SAMPLE_ROWS) -> tuple[list[list[str]], list[int]]:
    """The first rows as cells, and the number of the line on which each ends."""
    # Python's own limit is 128 kB, which a valid cell may pass.
    csv.field_size_limit(max(csv.field_size_limit(), 4 * LONGEST_ROW))
    reader = csv.reader(lines, delimiter=separator)
    rows, line_ends = [], []
    for row in islice(reader, count):
        rows.append([cell.strip().strip('"') for cell in row])
        line_ends.append(reader.line_num)
    return rows, line_ends


def _separator_of(lines: list[str], path: Path) -> str:
    fits = {separator: _fit_of(lines, separator) for separator in SEPARATORS}
    if any(fits.values()):
        return max(fits, key=fits.__getitem__)
    return "\t" if inner_name(path).lower().endswith(".tsv") else ","


def _fit_of(lines: list[str], separator: str) -> float:
    """The share of the first rows that this separator splits into the same number of cells, two or more."""
    if separator not in "".join(lines[:SAMPLE_ROWS]):
        return 0
    rows = [row for row in _split(lines, separator)[0] if any(row)]
    width, count = usual_width(rows)
    return count / len(rows) if width > 1 else 0


def _aligned(headings: list[tuple[str, str]], columns: Sequence[Sequence[str]]) -> list[tuple[str, str]]:
    """Match names and labels to the fields, where R has left out the row names' heading or rows end in a separator."""
    if len(columns) == len(headings) + 1 > 2 and any(columns[-1]):
        has_row_names = len(set(columns[0])) == len(columns[0])
        return [("", ""), *headings] if has_row_names else headings
    if len(headings) > 1 and not headings[-1][0] and not any(map(any, columns[len(headings) - 1 :])):
        return headings[:-1]
    return headings or [("", "")]


def _are_numbers(cells: Iterable[str], notation: Notation, options: ReadOptions) -> bool:
    values = [cell for cell in set(cells) if cell and not is_marker(cell, options.missing_texts)]
    return bool(values) and all(plain_number(cell, notation.decimal or ".", notation.grouped) for cell in values)


def _are_fractions(cells: Iterable[str], notation: Notation, options: ReadOptions) -> bool:
    """Whole numbers may yet turn out to be codes such as 007."""
    if notation.decimal is None or notation.grouped:
        return False
    values = set(cells) - {""}
    has_marker = any(is_marker(cell, options.missing_texts) for cell in values)
    return not has_marker and any(notation.decimal in cell for cell in values)
