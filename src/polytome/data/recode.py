"""Merging, renaming and removing a column's values."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from polytome.data.coding import Coding, in_every_chunk
from polytome.data.columns import Categorical, Column, DataTable, Numeric, label_of
from polytome.data.convert import numbers_at, relabel
from polytome.data.distinct import distinct_values, has_long_integers
from polytome.data.names import fold
from polytome.data.numerals import is_identifier, number_in
from polytome.errors import OptionError

Recode = Mapping[str, Mapping[object, object]]
Changes = dict[str, str | None]


def changes_by_column(table: DataTable, recode: Recode | None) -> Iterator[tuple[str, Changes]]:
    """The table's columns that `recode` names, each with its old and new values as text."""
    if recode is None or recode == {}:
        return
    if not isinstance(recode, Mapping) or not all(isinstance(entry, Mapping) for entry in recode.values()):
        raise OptionError(
            "recode takes old and new values for each column, as in recode={'grade': {5: 4, 9: None}}.", "recode"
        )
    for wanted, entry in recode.items():
        changes = {label_of(old): _new_label(new) for old, new in entry.items()}
        for name in table.columns:
            if changes and (name == wanted or (wanted not in table.columns and fold(name) == fold(str(wanted)))):
                yield name, changes


def _new_label(new: object) -> str | None:
    """None and NaN both make a value missing."""
    return None if new is None or new != new else label_of(new)


def merged_spellings(changes: Mapping[object, object]) -> set[float]:
    """The numbers that are recoded from one of their spellings to another, as in {'0.50': '0.5'}."""
    pairs = ((label_of(old), label_of(new)) for old, new in changes.items())
    numbers = ((number_in(old), number_in(new)) for old, new in pairs if old != new)
    return {old for old, new in numbers if old is not None and old == new}


def unmatched_recodes(table: DataTable, recode: Recode | None, verbatim: bool = False) -> set[tuple[str, str]]:
    """The (column, key) pairs that match no value or label of a table that is not yet recoded."""
    return {
        (name, key)
        for name, changes in changes_by_column(table, recode)
        for key in changes
        if not _matches(table[name], key, verbatim)
    }


def recoded(column: Column, changes: Changes, verbatim: bool = False) -> Column:
    """Apply all changes at once, so that two values can swap. `verbatim` is as in `Coding`."""

    def change(part: Column) -> Column:
        if isinstance(part, Numeric):
            return _recode_numbers(part, changes, _coding(part, verbatim))
        return _recode_labels(part, changes, _coding(part, verbatim or Coding.of(column).verbatim))

    return in_every_chunk(column, change)


def _coding(column: Column, verbatim: bool) -> Coding:
    coding = Coding.of(column)
    return replace(coding, verbatim=True) if verbatim else coding


def _matches(column: Column, key: str, verbatim: bool) -> bool:
    coding = _coding(column, verbatim)
    if isinstance(column, Categorical):
        return bool(coding.meanings(key))
    return any(code in column.value_labels or (column.values == code).any() for code in _old_codes(coding, column, key))


def _old_codes(coding: Coding, column: Numeric, key: str) -> list[float]:
    """The numbers that an old value names. Several codes may share a label."""
    if codes := _codes_spelt(column, key):
        return codes
    number = coding.number(key)
    return [] if number is None else [number]


def _codes_spelt(column: Numeric, text: str) -> list[float]:
    number = number_in(text)
    if number is None:
        return [code for code, label in column.value_labels.items() if label == text.strip()]
    # As an int, a long identifier keeps every digit.
    return [int(text) if text.removeprefix("-").isdecimal() else number]


def _in_order_of_precedence(coding: Coding, changes: Changes) -> list[tuple[str, str | None]]:
    """The changes, with those that spell a label exactly last, so that they override any looser match."""
    return sorted(changes.items(), key=lambda change: change[0] in coding.labels)


def _recode_numbers(column: Numeric, changes: Changes, coding: Coding) -> Column:
    targets = {code: new for old, new in changes.items() for code in _old_codes(coding, column, old)}
    numbers = {new: _codes_spelt(column, new) for new in changes.values() if new is not None}
    if all(numbers.values()) and not has_long_integers(column.values):
        values = column.values.astype(np.float64)
        for code, new in targets.items():
            values[column.values == code] = np.nan if new is None else numbers[new][0]
        return Numeric(values, {code: label for code, label in column.value_labels.items() if code not in targets})
    codes, distinct = distinct_values(column.values)
    labels: list[str | None] = [column.value_labels.get(float(value), label_of(value)) for value in distinct]
    for code, new in targets.items():
        for level in np.flatnonzero(distinct == code):
            labels[level] = new
    # Long identifiers are text, as they are wherever they have gaps.
    return relabel(codes, labels, "text" if all(numbers.values()) else "declared")


def _recode_labels(column: Categorical, changes: Changes, coding: Coding) -> Column:
    places = {label: level for level, label in enumerate(column.labels)}
    ordered_changes = _in_order_of_precedence(coding, changes)
    targets = {places[label]: new for old, new in ordered_changes for label in coding.meanings(old)}
    labels = [targets.get(level, label) for level, label in enumerate(column.labels)]
    if _becomes_numeric(column, changes, labels, everything=len(targets) == len(labels)):
        return numbers_at(column.codes, [np.nan if label is None else float(label) for label in labels])
    # A new value may name a level that stays, or this very level, by its code. In another case it is a new name.
    strict = replace(coding, verbatim=True)
    for level, new in targets.items():
        for label in strict.meanings(new) if new is not None else ():
            if places[label] not in targets or places[label] == level:
                labels[level] = label
    return _merged(column, labels)


def _becomes_numeric(column: Categorical, changes: Changes, labels: list[str | None], *, everything: bool) -> bool:
    """Whether words were turned into numbers or removed, and only numbers are left."""
    if any(label is not None and (number_in(label) is None or is_identifier(label)) for label in labels):
        return False
    if column.kind == "text":
        return any(number_in(old) is None for old in changes)
    return everything and any(number_in(label) is None for label in column.labels)


def _merged(column: Categorical, labels: list[str | None]) -> Categorical:
    """A merged level stands where the level that kept its name stood, or else where its first member did."""
    places: dict[str, int] = {}
    for level, label in enumerate(labels):
        if label is not None and (label not in places or label == column.labels[level]):
            places[label] = level
    order = sorted(places, key=places.__getitem__)
    kind = "declared" if column.kind in ("boolean", "number") and tuple(order) != column.labels else column.kind
    ranks = {label: rank for rank, label in enumerate(order)}
    lookup = np.array([-1 if label is None else ranks[label] for label in labels] + [-1], column.codes.dtype)
    merged = Categorical(lookup[column.codes], tuple(order), kind)
    if column.numbers is None:
        return merged
    if tuple(map(number_in, column.labels)) == column.numbers and None not in map(number_in, order):
        return replace(merged, numbers=tuple(map(float, order)))
    return replace(merged, numbers=tuple(column.numbers[places[label]] for label in order))
