"""Giving a column of text cells one type over all chunks: the type that it would have if it were read whole.

Each chunk names its representatives: all its different texts or, where those are too many, some of every sort. The
rule for a whole column is worked out from the representatives of all chunks, and then applied to each chunk.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from polytome.chunks.base import Chunks
from polytome.data.columns import Column, DataTable, Numeric
from polytome.data.numerals import EXACT_DIGITS, is_identifier
from polytome.readers.category_columns import CategoryColumns
from polytome.readers.cells.column_types import CellRule, Cells, cell_rule, every_text, is_marker, is_two_capitals
from polytome.readers.cells.notation import Notation, ascii_digits, lists_answers, plain_number, shown_marks
from polytome.readers.cells.summary_rows import ColumnEnd, RowNames, refuse_summary_rows
from polytome.readers.missing import missing_count, missing_sentence

MOST_DISTINCT = 25_000
"""A column with more values can only be a quantity or an identifier, and is judged by a sample of them."""
_FEWEST_OF_A_SORT = 200


@dataclass(frozen=True)
class Piece:
    """Rows of a file: the columns that are typed already, and those that are not."""

    table: DataTable
    cells: dict[str, Cells]
    row_names: RowNames | None = None
    """Of the file's last rows so far, unless rows of totals are not looked for."""


def representatives(texts: Collection[str], missing: Collection[str] | None = None) -> list[str]:
    """The texts, or a share of each sort of them, in their order. Rare sorts are kept whole."""
    if len(texts) <= MOST_DISTINCT:
        return list(texts)
    sorts = defaultdict(list)
    for text in texts:
        sorts[_sort_of(text, missing)].append(text)
    share = MOST_DISTINCT / 2 / len(texts)
    chosen = {text for members in sorts.values() for text in members[: _FEWEST_OF_A_SORT + int(share * len(members))]}
    return [text for text in texts if text in chosen]


def _sort_of(text: str, missing: Collection[str] | None) -> Hashable:
    """All that the type of a column can depend on in one cell."""
    if not text or is_marker(text, missing) or text.lower() in ("true", "false"):
        return text
    text = ascii_digits(text)
    numbers = [plain_number(text, mark, grouped) for mark in ".," for grouped in (False, True)]
    identifier = any(is_identifier(number) for number in numbers if number)
    return (
        tuple(map(bool, numbers)),
        tuple(shown_marks([text]).items()),
        identifier,
        identifier and len(text) > EXACT_DIGITS,
        is_two_capitals(text),
        lists_answers([text]),
    )


def typed(
    pieces: Chunks[Piece],
    names: Sequence[str],
    notation: Notation,
    missing: Collection[str] | None,
    padded_numbers: Collection[str],
    categories: CategoryColumns,
) -> Chunks[DataTable]:
    """Tables of the columns `names`. In the columns `padded_numbers`, leading zeros mean nothing."""

    def sample(piece: Piece) -> dict[str, list[str]]:
        return {name: representatives(cells.texts, missing) for name, cells in piece.cells.items()}

    def merge(left: dict[str, list[str]], right: dict[str, list[str]]) -> dict[str, list[str]]:
        return {name: representatives(dict.fromkeys(left[name] + right[name]), missing) for name in left}

    def rule_of(name: str, texts: list[str]) -> CellRule:
        rule, spellings = cell_rule(name, texts, notation, missing, name in padded_numbers)
        return rule.for_categories(name, categories, spellings.values(), lambda: _texts_of(pieces, name))

    rules = {name: rule_of(name, texts) for name, texts in pieces.reduce(sample, merge).items()}

    def convert(piece: Piece) -> Piece:
        table = piece.table.with_columns({name: _copied(rules[name].column(piece.cells[name])) for name in rules})
        return replace(piece, table=replace(table, columns={name: table[name] for name in names}), cells={})

    if not rules:
        return pieces.view(lambda piece: convert(piece).table)
    converted = pieces.map(convert)
    outlines = list(converted.results(lambda piece: _outline(piece, list(rules))))
    _refuse_summary_rows(outlines)
    notes = list(dict.fromkeys(note for outline in outlines for note in outline.notes))
    for name, rule in rules.items():
        notes += rule.notes + missing_sentence(name, sum(outline.gaps[name] for outline in outlines), rule.markers)
    return converted.view(lambda piece: replace(piece.table, notes=tuple(notes)))


def _texts_of(pieces: Chunks[Piece], name: str) -> Iterable[str]:
    """All of a column's different texts, since a sample could miss the two that spell one number."""
    return dict.fromkeys(chain.from_iterable(pieces.results(lambda piece: every_text(piece.cells[name]))))


def _copied(column: Column) -> Column:
    """A column that shares no array with its cells, so that their temporary file can go."""
    if isinstance(column, Numeric):
        return replace(column, values=column.values.copy())
    return replace(column, codes=column.codes.copy())


class _Outline(NamedTuple):
    """The little that has to be known of each typed piece."""

    file: str
    rows: int
    gaps: dict[str, int]
    notes: tuple[str, ...]
    row_names: RowNames | None
    ends: list[ColumnEnd]


def _outline(piece: Piece, names: Sequence[str]) -> _Outline:
    table = piece.table
    gaps = {name: missing_count(table[name]) for name in names}
    columns = [table[name] for name in names] if piece.row_names else []
    ends = [ColumnEnd.of(column.values) for column in columns if isinstance(column, Numeric)]
    return _Outline(table.origins[0].name, table.rows, gaps, table.notes, piece.row_names, ends)


def _refuse_summary_rows(outlines: Sequence[_Outline]) -> None:
    for file, run in groupby(outlines, key=lambda outline: outline.file):
        parts = list(run)
        if (row_names := parts[-1].row_names) is not None:
            columns = zip(*(part.ends for part in parts), strict=True)
            ends = [sum(column, ColumnEnd.of(np.empty(0))) for column in columns]
            refuse_summary_rows(row_names, ends, sum(part.rows for part in parts), file)
