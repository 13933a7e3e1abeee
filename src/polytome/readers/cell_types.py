"""Giving a column of text cells one type over all chunks: the type that it would have in one file.

Each chunk names its witnesses: all its distinct cells or, where those are too many, some of every sort. The rule for
one file is applied to the witnesses of all chunks, and its verdict to each chunk.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import Column, Numeric, Table
from polytome.data.convert import code_type
from polytome.data.numerals import EXACT_DIGITS, is_identifier
from polytome.readers.formats.base import Field
from polytome.readers.formats.column_types import (
    CellRule,
    cell_rule,
    distinct_cells,
    is_marker,
    is_two_capitals,
    missing_sentence,
    varied_numbers,
)
from polytome.readers.formats.header import refuse_totals
from polytome.readers.formats.notation import Notation, ascii_digits, plain_number, shown_marks

MOST_DISTINCT = 25_000
"""A column with more values can only be a quantity or an identifier, and is judged by a sample of them."""
_SAMPLED = 200
_HEAD_ROWS = 1_000


@dataclass(frozen=True)
class Cells:
    """Codes into distinct texts. Or many different numbers, with the raw cells in case they turn out to be labels."""

    codes: Ints | None
    texts: list[str]
    """With no codes, only the witnesses."""
    numbers: Floats | None = None
    raw: Any = None


class Piece(NamedTuple):
    """Rows of a file: the columns that are typed already, and those that are not."""

    table: Table
    cells: dict[str, Cells]


def cells_of(values: Any, notation: Notation) -> Cells:
    if found := varied_numbers(values, notation, None):
        numbers, markers = found
        # Fractions show which decimal mark is in use, however late they come.
        shown = np.concatenate([np.arange(_SAMPLED), np.flatnonzero(np.abs(np.modf(numbers)[0]) > 0)[:_SAMPLED]])
        raw = pa.concat_arrays(values.chunks)
        return Cells(None, [*distinct_cells(raw.take(shown))[1], *markers], numbers, raw)
    codes, texts = distinct_cells(values)
    return Cells(codes.astype(code_type(len(texts))), texts)


def witnesses(texts: Collection[str]) -> list[str]:
    """The texts, or a share of each sort of them, in their order. Rare sorts are kept whole."""
    if len(texts) <= MOST_DISTINCT:
        return list(texts)
    sorts = defaultdict(list)
    for text in texts:
        sorts[_sort_of(text)].append(text)
    share = MOST_DISTINCT / 2 / len(texts)
    chosen = {text for members in sorts.values() for text in members[: _SAMPLED + int(share * len(members))]}
    return [text for text in texts if text in chosen]


def _sort_of(text: str) -> object:
    """All that the type of a column can depend on in one cell."""
    if not text or is_marker(text, None) or text.lower() in ("true", "false"):
        return text
    text = ascii_digits(text)
    numbers = [plain_number(text, mark, grouped) for mark in ".," for grouped in (False, True)]
    identifier = any(is_identifier(number) for number in numbers if number)
    marks = tuple(shown_marks([text]).items())
    return tuple(map(bool, numbers)), marks, identifier, identifier and len(text) > EXACT_DIGITS, is_two_capitals(text)


def typed(pieces: Chunks[Piece], names: Sequence[str], notation: Notation, numeric: Collection[str]) -> Chunks[Table]:
    """`numeric` are the columns where leading zeros mean nothing."""

    def merge(left: dict[str, list[str]], right: dict[str, list[str]]) -> dict[str, list[str]]:
        return {name: witnesses(dict.fromkeys(left[name] + right[name])) for name in left}

    found = pieces.reduce(lambda piece: {name: witnesses(cells.texts) for name, cells in piece.cells.items()}, merge)
    rules = {name: cell_rule(name, texts, notation, None, name in numeric)[0] for name, texts in found.items()}

    def convert(piece: Piece) -> Table:
        table = piece.table.with_columns({name: _column(piece.cells[name], rules[name], notation) for name in rules})
        return replace(table, columns={name: table[name] for name in names})

    if not rules:
        return pieces.view(convert)
    tables = pieces.map(convert)
    gaps = _checked_gaps(tables, list(rules))
    notes = [
        note for name, rule in rules.items() for note in rule.notes or missing_sentence(name, gaps[name], rule.markers)
    ]
    return tables.view(lambda table: replace(table, notes=(*table.notes, *notes)))


def _column(cells: Cells, rule: CellRule, notation: Notation) -> Column:
    """It shares no array with the cells, so that their file can go."""
    if cells.codes is not None:
        return rule.column(cells.codes.copy(), cells.texts)
    if (
        cells.numbers is not None
        and rule.kind == "numbers"
        and rule.notation
        and rule.notation.decimal == notation.decimal
    ):
        return Numeric(cells.numbers.copy())
    return rule.column(*distinct_cells(cells.raw))


def _checked_gaps(tables: Chunks[Table], names: Sequence[str]) -> dict[str, int]:
    """Count each column's missing values, and refuse a file whose last row holds its sums."""

    def outline(table: Table) -> tuple[Any, ...]:
        gaps = [0 if (rows := table[name].missing()) is None else int(rows.sum()) for name in names]
        columns = [_abridged([column.values]) for name in names if isinstance(column := table[name], Numeric)]
        return gaps, table.origins[0], table.rows, columns

    total = np.zeros(len(names), int)
    files: dict[str, tuple[int, list[Floats]]] = {}
    for gaps, origin, rows, columns in tables.results(outline):
        total += gaps
        if origin.rows_before:
            columns = [_abridged(pair) for pair in zip(files[origin.name][1], columns, strict=True)]
        else:
            _refuse_sums(files)
        files[origin.name] = origin.rows_before + rows, columns
    _refuse_sums(files)
    return dict(zip(names, total.tolist(), strict=True))


def _abridged(parts: Iterable[Floats]) -> Floats:
    """The first values, the sum of those that follow, and the last."""
    values = np.concatenate(list(parts))
    with np.errstate(all="ignore"):
        middle = np.nansum(values[_HEAD_ROWS:-1])
    return values if len(values) <= _HEAD_ROWS + 2 else np.append(values[:_HEAD_ROWS], [middle, values[-1]])


def _refuse_sums(files: dict[str, tuple[int, list[Floats]]]) -> None:
    while files:
        name, (rows, columns) = files.popitem()
        refuse_totals((), [Field(Numeric(values)) for values in columns], rows, name)
