"""Settling the type of a column of text cells, over all of its rows."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polytome.arrays import Floats, Ints
from polytome.data.checks import MANY_IDENTIFIERS
from polytome.data.columns import Categorical, Column, Numeric
from polytome.data.convert import BOOLEAN_LABELS, in_labels_of, numbers_at, relabel
from polytome.data.distinct import code_type, has_long_numbers
from polytome.data.names import tidy_text
from polytome.data.numerals import is_fraction, is_identifier, is_long_whole_decimal, twin_spellings
from polytome.readers.category_columns import NO_CATEGORIES, CategoryColumns
from polytome.readers.cells.notation import Notation, ascii_digits, column_notation, plain_number
from polytome.readers.fields import Field
from polytome.readers.missing import missing_count, missing_sentence

Texts: TypeAlias = pa.Array | pa.ChunkedArray
"""An Arrow column of text."""

MISSING_NUMBERS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "."})
"""In any letter case."""
MISSING_LABELS = frozenset({"NA", "#N/A"})
_MANY_VALUES = 2_000
"""From so many different numbers on, Arrow converts every cell faster than Python converts each different one."""
_EXAMPLES = 20
_BOOLEAN_CODES = {"false": 0, "true": 1}


def is_marker(text: str, missing: Collection[str] | None) -> bool:
    """Whether the text stands for a missing number."""
    return text.lower() in MISSING_NUMBERS if missing is None else text in missing


def clean(cell: str) -> str:
    """A cell without outer spaces, with composed accents and with ordinary spaces in place of no-break ones."""
    text = tidy_text(cell).replace("\xa0", " ")
    # After `, ` a parser takes quotes for part of the value.
    quoted = cell.startswith(" ") and len(text) > 1 and text[0] == text[-1] == '"'
    return text[1:-1].replace('""', '"').strip() if quoted else text


def leading_bytes(cells: Texts) -> Ints:
    """The first byte of each cell, or 0 if it is empty. It rules out most cells faster than any of Arrow's tests."""
    if isinstance(cells, pa.ChunkedArray):
        return np.concatenate([np.zeros(0, np.uint8), *map(leading_bytes, cells.chunks)])
    _, offsets, content = cells.buffers()
    if content is None or not content.size:
        return np.zeros(len(cells), np.uint8)
    edges = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    return np.frombuffer(content, np.uint8).take(edges[:-1], mode="clip") * (edges[1:] > edges[:-1])


def missing_note(name: str, column: Column, markers: Iterable[str]) -> tuple[str, ...]:
    spellings = set(markers) - {""}
    return missing_sentence(name, missing_count(column), spellings) if spellings else ()


@dataclass(frozen=True)
class CodedCells:
    """A column's cells as codes into its different texts."""

    codes: Ints
    texts: list[str]

    def __reduce__(self) -> tuple[type["CodedCells"], tuple[Ints, list[str]]]:
        # Narrow codes take less room on a disk.
        return CodedCells, (self.codes.astype(code_type(len(self.texts))), self.texts)


@dataclass(frozen=True)
class NumberCells:
    """Many different numbers. Their text is kept in case other rows show that the column holds labels."""

    numbers: Floats
    decimal: str | None
    """The mark that they were read with."""
    texts: list[str]
    """Some examples, and every marker of a missing value."""
    written: Texts

    def __reduce__(self) -> tuple[type["NumberCells"], tuple[Floats, str | None, list[str], pa.Array]]:
        # The pickle of a slice would hold all that it was cut from.
        chunks = self.written.chunks if isinstance(self.written, pa.ChunkedArray) else [self.written]
        return NumberCells, (self.numbers, self.decimal, self.texts, pa.concat_arrays(chunks))


Cells = CodedCells | NumberCells


def every_text(cells: Cells) -> list[str]:
    """All the different texts, even where they are many."""
    return cells.texts if isinstance(cells, CodedCells) else _cleaned(cells.written.unique())


def field_from_cells(
    name: str,
    written: Texts,
    notation: Notation,
    missing: Collection[str] | None = None,
    categories: CategoryColumns = NO_CATEGORIES,
) -> Field:
    """Numbers, booleans or labels, from a whole column of text.

    A column that is partly numbers stays text, with its numbers respelt plainly, to be recoded or refused later.
    """
    cells = cells_of(written, notation, missing)
    rule, spellings = cell_rule(name, cells.texts, notation, missing)
    rule = rule.for_categories(name, categories, spellings.values(), lambda: every_text(cells))
    column = rule.column(cells, spellings if isinstance(cells, CodedCells) else None)
    return Field(column, rule.notes + missing_note(name, column, rule.markers))


def cells_of(written: Texts, notation: Notation, missing: Collection[str] | None) -> Cells:
    """Some or all rows of a column, prepared so that its type can be settled by few texts."""
    is_coded = pa.types.is_dictionary(written.type)
    if not is_coded and (many := _many_numbers(written, notation.decimal, missing)):
        return many
    codes, distinct = _encoded(written)
    # Numbers that repeat, such as the ids of a panel, may still be many.
    if many := _many_numbers(distinct, notation.decimal, missing):
        return NumberCells(np.append(many.numbers, np.nan)[codes], many.decimal, many.texts, written)
    return CodedCells(codes, _cleaned(distinct))


def _encoded(written: Texts) -> tuple[Ints, pa.Array]:
    encoded = written.dictionary_encode()
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    indices = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
    return indices.to_numpy(), encoded.dictionary


def _cleaned(written: Texts) -> list[str]:
    return [clean(cell or "") for cell in written.to_pylist()]


@dataclass(frozen=True)
class CellRule:
    """How the cells of one column are read."""

    kind: Literal["numbers", "booleans", "labels"]
    markers: Collection[str]
    """The texts that are missing."""
    notation: Notation | None = None
    """None where labels stay as they are, even if some are numbers."""
    notes: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    """All of the column's labels, if they have an order."""

    def for_categories(
        self, name: str, categories: CategoryColumns, examples: Collection[str], every_text: Callable[[], Iterable[str]]
    ) -> "CellRule":
        """The rule for labels, if the numbers are codes such as 250.1 and 250.10. `examples` are spelt plainly."""
        if name not in categories or self.kind != "numbers" or self.notation is None:
            return self
        if name in categories.fitted_as_text or any(map(is_long_whole_decimal, examples)):
            return replace(self, kind="labels")
        if not any(map(is_fraction, examples)):
            return self
        texts = [text for text in every_text() if text not in self.markers]
        codes = dict.fromkeys(_respelt(texts, self.notation).values())
        merged = categories.text_if_twins[name]
        twins = twin_spellings(code for code in codes if float(code) not in merged)
        if twins is None:
            return self
        short, long = sorted(twins)
        note = (
            f"{name!r} was read as text, so {short!r} and {long!r} differ. "
            f"If they are one number, use recode={{{name!r}: {{{long!r}: {short!r}}}}}."
        )
        # Identifiers need no order, and would be too many to give to every chunk.
        order = sorted(codes, key=lambda code: (float(code), code)) if len(codes) <= MANY_IDENTIFIERS else ()
        return replace(self, kind="labels", notes=(note,), order=tuple(order))

    def column(self, cells: Cells, spellings: Mapping[str, str] | None = None) -> Column:
        """The typed column. The `spellings` that `cell_rule` gave for these very cells save working them out again."""
        if isinstance(cells, NumberCells):
            if self.kind == "numbers" and self.notation and self.notation.decimal == cells.decimal:
                return Numeric(cells.numbers)
            codes, distinct = _encoded(cells.written)
            cells = CodedCells(codes, _cleaned(distinct))
        if self.kind == "booleans":
            lookup = np.array([_BOOLEAN_CODES.get(text.lower(), -1) for text in cells.texts] + [-1], np.int8)
            return Categorical(lookup[cells.codes], BOOLEAN_LABELS, "boolean")
        if spellings is None:
            spellings = _respelt(cells.texts, self.notation) if self.notation else {}
        values = [None if text in self.markers else spellings.get(text, text) for text in cells.texts]
        if self.kind == "numbers":
            return numbers_at(cells.codes, [float(value or "nan") for value in values])
        labelled = relabel(cells.codes, values)
        return in_labels_of(labelled, Categorical(labelled.codes, self.order, "declared")) if self.order else labelled


def cell_rule(
    name: str, texts: Sequence[str], file: Notation, missing: Collection[str] | None, padded_numbers: bool = False
) -> tuple[CellRule, dict[str, str]]:
    """The rule for a column with these texts, and the plain spelling of those that it takes for numbers."""
    markers = {text for text in texts if not text or is_marker(text, missing)}
    values = [text for text in dict.fromkeys(texts) if text not in markers]
    notation = column_notation(list(map(ascii_digits, values)), file)
    numbers = _respelt(values, notation)
    if not values and not markers & {"None", "none"}:
        return CellRule("numbers", markers), {}
    # Among fractions, 007 is a quantity.
    padded_numbers = padded_numbers or any("." in number for number in numbers.values())
    digits = (number.lstrip("0") if padded_numbers else number for number in numbers.values())
    if values and len(numbers) == len(values) and not any(map(is_identifier, digits)):
        return CellRule("numbers", markers, notation), numbers
    if values and all(text.lower() in _BOOLEAN_CODES for text in values):
        return CellRule("booleans", markers), {}
    if 2 * len(numbers) > len(values):
        return CellRule("labels", markers, notation), numbers
    if missing is None:
        markers &= {"", *MISSING_LABELS}
        if "NA" in markers and len(values) > 1 and all(map(is_two_capitals, values)):
            note = f"In {name!r}, 'NA' was read as a label, like the other two-letter codes."
            return CellRule("labels", {""}, notes=(note,)), {}
    return CellRule("labels", markers), {}


def is_two_capitals(text: str) -> bool:
    return len(text) == 2 and text.isalpha() and text.isupper() and text not in ("NO", "SI", "JA")


def _respelt(texts: Sequence[str], notation: Notation) -> dict[str, str]:
    """The plain spelling of each text that is a number beyond doubt."""
    numbers = {}
    for text in texts:
        spelling = ascii_digits(text)
        if notation.decimal is None and "." in spelling:
            continue
        if number := plain_number(spelling, notation.decimal or ".", notation.grouped):
            numbers[text] = number
    return numbers


def _many_numbers(written: Texts, decimal: str | None, missing: Collection[str] | None) -> NumberCells | None:
    """The quick way for many different values, if all are plain numbers or markers of missing values."""
    head = written[: 2 * _MANY_VALUES]
    if len(head.unique()) <= _MANY_VALUES:
        return None
    # A conversion that fails is slow, so the first rows show which to try.
    numbers = None
    for blanked in (_without_plain_markers, _without_markers):
        if numbers is None and _converted(blanked(head, missing)[0], decimal) is not None:
            texts, markers = blanked(written, missing)
            numbers = _converted(texts, decimal)
    if numbers is None or has_long_numbers(numbers):
        return None
    # Fractions show which decimal mark is in use, however late they come.
    fractions = _first_fractions(numbers[:_MANY_VALUES]) or _first_fractions(numbers)
    if not fractions and _has_leading_zeros(texts):
        return None
    examples = [*head.drop_null()[:_EXAMPLES].to_pylist(), *(written[row].as_py() for row in fractions)]
    return NumberCells(numbers, decimal, [*map(clean, examples), *markers], written)


def _converted(texts: Texts, decimal: str | None) -> Floats | None:
    """The numbers, with NaN for nulls, or None if any text is no plain number."""
    if decimal != "." and pc.any(pc.match_substring(texts, ".")).as_py():
        return None
    try:
        values = (pc.replace_substring(texts, ",", ".") if decimal == "," else texts).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    numbers = values.to_numpy(zero_copy_only=False)
    # Arrow takes "NaN" for a number, where it is a marker that the output should name.
    return numbers if np.count_nonzero(np.isnan(numbers)) == values.null_count else None


def _first_fractions(numbers: Floats) -> list[int]:
    return np.flatnonzero(numbers > np.floor(numbers))[:_EXAMPLES].tolist()


def _has_leading_zeros(texts: Texts) -> bool:
    zeros = texts.filter(leading_bytes(texts) == ord("0"))
    return bool(pc.any(pc.and_(pc.ascii_is_decimal(zeros), pc.not_equal(zeros, "0"))).as_py())


def _without_plain_markers(texts: Texts, missing: Collection[str] | None) -> tuple[Texts, list[str]]:
    """As `_without_markers`, but several times faster: it trims nothing, and passes over what begins as a number."""
    starts = leading_bytes(texts)
    is_other = (starts < ord("0")) & (starts != ord("-")) | (starts > ord("9"))
    if not is_other.any():
        return texts, []
    others = _cleaned(texts.filter(is_other).unique()[: _EXAMPLES + 1])
    if len(others) > _EXAMPLES or not all(not text or is_marker(text, missing) for text in others):
        return texts, []
    return pc.if_else(is_other, None, texts), others


def _without_markers(texts: Texts, missing: Collection[str] | None) -> tuple[Texts, list[str]]:
    """Trimmed texts with nulls for missing values, and the markers that stood there."""
    texts = pc.utf8_trim_whitespace(texts)
    spellings = pa.array(["", *(MISSING_NUMBERS if missing is None else missing)])
    absent = pc.is_in(pc.ascii_lower(texts) if missing is None else texts, spellings)
    return pc.if_else(absent, None, texts), texts.filter(absent).unique().to_pylist()
