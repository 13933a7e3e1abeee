"""Finding the table in a grid of cells that people have typed: its heading rows and its empty rows."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polytome.arrays import Bools
from polytome.readers.cells.column_types import clean, is_marker, leading_bytes
from polytome.readers.cells.surveys import Headings, survey_headings
from polytome.readers.options import ReadOptions

SAMPLE_ROWS = 200
"""So many rows under any that the user skips show how a table is laid out."""
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,\s]*(e[-+]?\d+)?", re.IGNORECASE)
_BLANKS = ' \t\r\n"'
"""Quotes are left in a cell where a space stands before them."""
_TITLE_ROWS = 5
"""A survey export is still recognised under so many rows that someone has added above it."""


@dataclass(frozen=True)
class Header:
    """The rows above a table's data."""

    names: Sequence[str]
    """As they are written, so some may be empty."""
    labels: Sequence[str]
    """For each name, a survey's question or nothing."""
    first_data_row: int
    """Its place among the rows that were looked at."""
    notes: tuple[str, ...]


def read_header(rows: Sequence[Sequence[str]], options: ReadOptions) -> Header:
    """The header among a table's first rows, which begin at `header_row` if that is given."""
    filled = [place for place, row in enumerate(rows) if any(row)]
    titles, survey = _survey_export([rows[place] for place in filled], 0 if options.header_row else _TITLE_ROWS)
    place = filled[titles] if survey else 0
    if survey is None and not options.header_row:
        place = find_header(rows)
    notes = []
    if any(map(any, rows[:place])):
        notes.append(f"The column names were read from row {place + 1} of the file.")
    if survey is not None and options.skip_rows in (None, survey.extra_rows):
        if survey.extra_rows:
            notes.append(f"The first {survey.extra_rows + 1} rows were read as the headings of a {survey.tool} export.")
        return Header(survey.names, survey.labels, filled[titles + survey.extra_rows] + 1, tuple(notes))
    return Header(rows[place], [""] * len(rows[place]), place + 1 + (options.skip_rows or 0), tuple(notes))


def _survey_export(rows: Sequence[Sequence[str]], most_titles: int) -> tuple[int, Headings | None]:
    """A survey tool's headings among rows that are not empty, and the number of titles above them."""
    title_cells = 0
    for titles, row in enumerate(rows[: most_titles + 1]):
        cells = sum(map(bool, row))
        if cells > title_cells and (survey := survey_headings(rows[titles:])):
            return titles, survey
        title_cells = max(title_cells, cells)
        if title_cells > 2:
            break  # This is no title, so the rows below it are data.
    return 0, None


def looks_numeric(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def usual_width(rows: Iterable[Sequence[str]]) -> tuple[int, int]:
    """The commonest number of cells in a row that has any content, and how many rows have it."""
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The place of the column names among a table's first rows: the fullest row before the data begins."""
    places = [place for place, row in enumerate(rows) if any(row)]
    used = len({column for place in places[len(places) // 2 :] for column, cell in enumerate(rows[place]) if cell})

    def filled(place: int) -> int:
        # A column of row names often has no name of its own.
        return 1 + sum(map(bool, rows[place][1:]))

    width, _ = usual_width(rows)
    wide = [place for place in places if len(rows[place]) >= width - 1]
    places = [place for place in wide if 2 * filled(place) > used or any(rows[place][width - 1 :])]
    places = places or wide
    for count, place in enumerate(places):
        if any(looks_numeric(cell) or is_marker(cell, None) for cell in rows[place]) and 4 * filled(place) > 3 * used:
            above = [other for other in places[:count] if filled(other) + 1 >= min(filled(place), used)]
            candidates = above or places[:count] or [place]
            return max(candidates, key=lambda other: (min(filled(other), used), len(set(rows[other]) - {""}) > 1))
    return next((place for place in places if filled(place) >= min(used, 2)), places[0])


def column_names(header: Sequence[str]) -> tuple[str, ...]:
    return tuple(clean(cell) or f"column_{place + 1}" for place, cell in enumerate(header))


def empty_rows(columns: Sequence[pa.Array | pa.ChunkedArray]) -> Bools | None:
    """Which rows are empty in all of these columns of text or numbers, or None if none is."""
    quickest_first = sorted(columns, key=lambda column: pa.types.is_string(column.type))
    if not columns or any(map(_is_plainly_filled, quickest_first)):
        return None
    empty = np.ones(len(columns[0]), bool)
    for column in columns:
        empty &= np.asarray(pc.equal(pc.ascii_ltrim(column.cast(pa.string()), _BLANKS), "").fill_null(True))
        if not empty.any():
            return None
    return empty


def _is_plainly_filled(column: pa.Array | pa.ChunkedArray) -> bool:
    """A quick test that most columns pass: every cell is a number, or begins with something visible."""
    if column.null_count or pa.types.is_floating(column.type):
        return not column.null_count
    if pa.types.is_dictionary(column.type):
        return all(_is_plainly_filled(chunk.dictionary) for chunk in column.chunks)
    return bool((leading_bytes(column) > ord(max(_BLANKS))).all())
