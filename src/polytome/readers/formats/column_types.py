"""Settling the type of a column of text cells, over all of its rows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polytome.arrays import Ints
from polytome.data.columns import Categorical, Column, Numeric
from polytome.data.convert import BOOLEAN_LABELS, LARGEST_EXACT_FLOAT, numbers_at, relabel
from polytome.data.names import tidy
from polytome.data.numerals import is_identifier, number_in
from polytome.errors import listing
from polytome.readers.formats.base import Field
from polytome.readers.formats.notation import Notation, ascii_digits, column_notation, plain_number

MISSING_NUMBERS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "."})
"""In any letter case."""
MISSING_LABELS = frozenset({"NA", "#N/A"})
_MANY_VALUES = 2_000
_BOOLEAN_CODES = {"false": 0, "true": 1}


def is_marker(text: str, missing: Collection[str] | None) -> bool:
    """Whether the text stands for a missing number."""
    return text.lower() in MISSING_NUMBERS if missing is None else text in missing


def clean(cell: str) -> str:
    """A cell without outer spaces, with composed accents and with ordinary spaces in place of no-break ones."""
    text = tidy(cell).replace("\xa0", " ")
    # After `, ` a parser takes quotes for part of the value.
    quoted = cell.startswith(" ") and len(text) > 1 and text[0] == text[-1] == '"'
    return text[1:-1].replace('""', '"').strip() if quoted else text


def missing_note(name: str, column: Column, markers: Iterable[str]) -> tuple[str, ...]:
    spellings = sorted(set(markers) - {""})
    rows = column.missing() if spellings else None
    return missing_sentence(name, 0 if rows is None else int(rows.sum()), spellings)


def missing_sentence(name: str, gaps: int, markers: Iterable[str]) -> tuple[str, ...]:
    if not gaps or not (spellings := sorted(set(markers) - {""})):
        return ()
    return (f"In {name!r}, {listing(spellings)} was read as missing ({gaps:,} missing in the file).",)


def number_field(name: str, column: Numeric, markers: Iterable[str], missing: Collection[str] | None) -> Field:
    """A column of numbers, without those that the user listed as missing in any spelling, such as -99.0 for -99."""
    markers = set(markers)
    for text in missing or ():
        number = number_in(text.replace(",", "."))
        if number is not None and (listed := column.values == number).any():
            column = Numeric(np.where(listed, np.nan, column.values))
            markers.add(text)
    return Field(column, missing_note(name, column, markers))


def field_from_cells(name: str, cells: Any, notation: Notation, missing: Collection[str] | None = None) -> Field:
    """Numbers, booleans or labels, from an Arrow array of text or bytes.

    A column that is partly numbers stays text, with its numbers respelt plainly, for `settle` to recode or refuse.
    """
    if found := varied_numbers(cells, notation, missing):
        return number_field(name, Numeric(found[0]), found[1], missing)
    codes, distinct = _encoded(cells)
    # Numbers that repeat, such as the ids of a panel, may still be many.
    if found := varied_numbers(distinct, notation, missing):
        return number_field(name, Numeric(np.append(found[0], np.nan)[codes]), found[1], missing)
    texts = _cleaned(distinct)
    rule, numbers = cell_rule(name, texts, notation, missing)
    column = rule.column(codes, texts, numbers)
    if isinstance(column, Numeric):
        return number_field(name, column, rule.markers, missing)
    return Field(column, rule.notes or missing_note(name, column, rule.markers))


def distinct_cells(cells: Any) -> tuple[Ints, list[str]]:
    """Codes into the cleaned texts."""
    codes, distinct = _encoded(cells)
    return codes, _cleaned(distinct)


def _encoded(cells: Any) -> tuple[Ints, Any]:
    encoded = cells.dictionary_encode()
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    return (encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices).to_numpy(), encoded.dictionary


def _cleaned(cells: Any) -> list[str]:
    return list(map(clean, as_text(cells).to_pylist()))


def as_text(cells: Any) -> Any:
    try:
        return cells.cast(pa.string())
    except pa.ArrowInvalid:
        raise UnicodeError("it is not UTF-8 throughout") from None


@dataclass(frozen=True)
class CellRule:
    """How the cells of one column are read."""

    kind: Literal["numbers", "booleans", "labels"]
    markers: Collection[str]
    """The texts that are missing."""
    notation: Notation | None = None
    """None where labels stay as they are, even if some are numbers."""
    notes: tuple[str, ...] = ()

    def column(self, codes: Ints, texts: Sequence[str], numbers: Mapping[str, str] | None = None) -> Column:
        """`numbers` saves respelling the texts again."""
        if numbers is None:
            numbers = _respelt(texts, self.notation) if self.notation else {}
        if self.kind == "booleans":
            lookup = np.array([_BOOLEAN_CODES.get(text.lower(), -1) for text in texts] + [-1], np.int8)
            return Categorical(lookup[codes], BOOLEAN_LABELS, "boolean")
        values = [None if text in self.markers else numbers.get(text, text) for text in texts]
        if self.kind == "numbers":
            return numbers_at(codes, [float(value or "nan") for value in values])
        return relabel(codes, values)


def cell_rule(
    name: str, texts: Sequence[str], file: Notation, missing: Collection[str] | None, padded_numbers: bool = False
) -> tuple[CellRule, dict[str, str]]:
    """The rule for a column with these texts, and the plain spelling of those that it takes for numbers."""
    markers = {text for text in texts if not text or is_marker(text, missing)}
    values = [text for text in dict.fromkeys(texts) if text not in markers]
    notation = column_notation(map(ascii_digits, values), file)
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


def varied_numbers(values: Any, notation: Notation, missing: Collection[str] | None) -> tuple[Any, list[str]] | None:
    """The quick way for many distinct values, all plain numbers or markers: the numbers, and the markers found."""
    if len(values[: 2 * _MANY_VALUES].unique()) <= _MANY_VALUES:
        return None
    try:
        texts, markers = _without_markers(values.cast(pa.string()), missing)
        zeros = texts.filter(pc.starts_with(texts, "0"))
        if pc.any(pc.and_(pc.ascii_is_decimal(zeros), pc.not_equal(zeros, "0"))).as_py():
            return None
        if notation.decimal != "." and pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        if notation.decimal == ",":
            texts = pc.replace_substring(texts, ",", ".")
        numbers = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return None if may_have_lost_digits(numbers) else (numbers, markers)


def _without_markers(texts: Any, missing: Collection[str] | None) -> tuple[Any, list[str]]:
    """Trimmed texts with nulls for missing values, and the markers that stood there."""
    if missing is None and pc.all(pc.ascii_is_decimal(texts)).as_py():
        return texts, []
    texts = pc.utf8_trim_whitespace(texts)
    spellings = pa.array(["", *(MISSING_NUMBERS if missing is None else missing)])
    absent = pc.is_in(pc.ascii_lower(texts) if missing is None else texts, spellings)
    return pc.if_else(absent, None, texts), texts.filter(absent).unique().to_pylist()


def may_have_lost_digits(numbers: Any) -> bool:
    return bool(np.fmax.reduce(numbers, initial=0) >= LARGEST_EXACT_FLOAT)
