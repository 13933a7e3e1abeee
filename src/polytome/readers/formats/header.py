"""Finding the table in a grid of cells that people have typed: its header, its empty rows and a row of totals."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polytome.arrays import Bools
from polytome.data.columns import Numeric
from polytome.errors import DataError
from polytome.readers.formats.base import Field
from polytome.readers.formats.column_types import clean, is_marker

SAMPLE_ROWS = 200
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,\s]*(e[-+]?\d+)?", re.IGNORECASE)
_TOTAL = re.compile(r"((grand|overall|column) )?(totals?|totale|totaal|sum|summe|gesamt|insgesamt)( ?\(.*\))?:?", re.I)
_LAST_ROWS = 3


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


def header_note(rows: Sequence[Sequence[str]], header: int, number: int) -> tuple[str, ...]:
    """Say so if rows with content were passed over."""
    return (f"The column names were read from row {number} of the file.",) if any(map(any, rows[:header])) else ()


def empty_rows(arrays: Iterable[Any]) -> Bools | None:
    """Which rows are empty in all of these Arrow arrays, or None if none is."""
    empty = None
    for array in sorted(arrays, key=lambda array: (not pa.types.is_floating(array.type), array.null_count)):
        if pa.types.is_floating(array.type) or pa.types.is_integer(array.type):
            if not array.null_count:
                return None
            here = array.is_null()
        else:
            here = pc.match_substring_regex(array, r'^\s*(""\s*)?$').fill_null(True)
        empty = here if empty is None else pc.and_(empty, here)
        if not pc.any(empty).as_py():
            return None
    return None if empty is None else np.asarray(empty)


def refuse_totals(texts: Iterable[Any], fields: Iterable[Field], rows: int, place: str = "the data") -> None:
    """Raise if one of the last rows is a row of totals, by its name or by its sums.

    `texts` are Arrow arrays of the columns where such a row would be named.
    """
    has_gap = False
    for array in texts:
        for back, cell in enumerate(reversed(array[-_LAST_ROWS:].to_pylist()), start=1):
            text = (cell.decode(errors="replace") if isinstance(cell, bytes) else cell or "").strip()
            has_gap |= back == 1 and not text
            # A label that other rows have too is a category.
            if _TOTAL.fullmatch(text) and pc.sum(pc.equal(array, cell)).as_py() == 1:
                raise _totals_error(rows - back + 1, place, f"it says {text!r}", back)
    sums = [_ends_in_its_sum(field.content) for field in fields if isinstance(field.content, Numeric)]
    if sum(sums) >= (1 if has_gap else 2):
        raise _totals_error(rows, place, "it holds the sums of the rows above", 1)


def _ends_in_its_sum(column: Numeric) -> bool:
    last, others = column.values[-1:], column.values[:-1]
    if len(others) < 5 or not np.isfinite(last[0]) or not last[0] > np.fmax.reduce(np.abs(others[:1000]), initial=0):
        return False
    with np.errstate(all="ignore"):
        return bool(np.isclose(np.nansum(others), last[0], rtol=1e-7, atol=0) and (others > 0).sum() >= 5)


def _totals_error(row: int, place: str, reason: str, footer: int) -> DataError:
    return DataError(
        f"Row {row:,} of {place} looks like a row of totals: {reason}. Delete it, or leave it out with "
        f"pt.read(path, skip_footer={footer}). If it is data, skip_footer=0 keeps it."
    )
