"""The one rule by which a value names a category, and the coding of a fit's columns that fixes it for new data.

A value is looked for in these ways, and the first that finds anything decides:

1. as a label, exactly and then without outer spaces;
2. as the code behind a label;
3. as another spelling of a label's number or date: 5 for "5.0", a timestamp for its day;
4. as a label in another letter case, as an identifier without its zeros (6 for "06"), or as 0 and 1 for False and True.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Literal

import numpy as np

from polytome.data.columns import Categorical, Column, DataTable, Kind, Numeric, label_of
from polytome.data.convert import BOOLEAN_LABELS, in_labels_of, numbers_at
from polytome.data.distinct import code_type, distinct_values
from polytome.data.names import fold, tidy_text
from polytome.data.numerals import is_fraction, is_identifier, is_long_identifier, number_in, twin_spellings
from polytome.errors import DataError, listing

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TRUTH_VALUES = {"false": 0.0, "true": 1.0}
_MOST_NEW_NUMBERS = 1_000
"""New data with so many more numbers than the fit has categories hold a quantity, not codes."""


def date_in(text: str) -> datetime | None:
    """The moment that a text spells in ISO form, or None."""
    if not _ISO_DATE.match(text):
        return None
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def _plain_spelling(text: str) -> float | datetime | None:
    if is_identifier(text):
        return None
    return date_in(text) or number_in(text)


def _loose_spelling(text: str) -> float | str:
    folded = fold(text)
    if folded.isascii() and folded.isdecimal() and len(folded) < 100:
        # As an int, a long identifier keeps every digit.
        return int(folded)
    number = _TRUTH_VALUES.get(folded, number_in(folded))
    return folded if number is None else number


@dataclass(frozen=True)
class Coding:
    """What a column's values are called, apart from its rows."""

    labels: tuple[str, ...]
    """The categories or, for a quantity, the labels of some of its values."""
    kind: Kind | Literal["quantity"] = "text"
    numbers: Mapping[str, float] = field(default_factory=dict)
    """The code behind each label that has one."""
    verbatim: bool = False
    """The last step of the rule is left out. See `Categorical.verbatim`."""
    partial: bool = False
    """The column had further labels, which are not kept because they may identify people."""

    @classmethod
    def of(cls, column: Column) -> "Coding":
        if isinstance(column, Numeric):
            numbers = {label: code for code, label in column.value_labels.items()}
            return cls(tuple(numbers), "quantity", numbers)
        numbers = dict(zip(column.labels, column.numbers or (), strict=False))
        # A chunk with labels of its own cannot know that another chunk lacks the exact one.
        has_own_labels = column.overview is not None and not column.overview.complete
        return cls(column.labels, column.kind, numbers, column.verbatim or has_own_labels)

    @property
    def is_text(self) -> bool:
        """Whether the categories are known by their spelling alone, with no number behind them."""
        return self.kind in ("text", "declared", "ordered") and not self.numbers

    def meanings(self, value: object) -> list[str]:
        """The labels that a value names by the rule: usually one, none if it is unknown, several if it is ambiguous."""
        text = label_of(value)
        for spelling in (text, tidy_text(text)):
            if spelling in self._label_set:
                return [spelling]
        found = self.coded_as(text) or self._by_plain_spelling.get(_plain_spelling(text))
        if not found and not self.verbatim:
            found = self._by_loose_spelling.get(_loose_spelling(text)) or self._by_folded_value_label.get(fold(text))
        return list(found or ())

    def coded_as(self, value: object) -> list[str]:
        """The labels whose code is this number, or the number that this value label stands for."""
        text = label_of(value)
        number = number_in(text)
        return self._by_code.get(self.numbers.get(text) if number is None else number, [])

    def near(self, value: object) -> list[str]:
        """Every label that any step of the rule could take the value for."""
        loose = self._by_loose_spelling.get(_loose_spelling(label_of(value)), [])
        return list(dict.fromkeys([*self.meanings(value), *self.coded_as(value), *loose]))

    def number(self, value: object) -> float | None:
        """The number that a value means in a quantity: itself, or the code that it labels."""
        text = label_of(value)
        if (number := number_in(text)) is not None:
            return number
        labels = self.meanings(text)
        if len(labels) == 1 and labels[0] in self.numbers:
            return self.numbers[labels[0]]
        return None if self.verbatim else _TRUTH_VALUES.get(fold(text))

    def only(self, labels: Iterable[str]) -> "Coding":
        """The coding of some of the labels, in their order here."""
        wanted = set(labels)
        kept = tuple(label for label in self.labels if label in wanted)
        if kept == self.labels:
            return self
        return replace(
            self, labels=kept, numbers={label: self.numbers[label] for label in kept if label in self.numbers}
        )

    def applied_to(self, column: Column) -> Column:
        """A column of other data in this coding. Values that it does not know become further labels, at the end."""
        return in_every_chunk(column, self._as_quantity if self.kind == "quantity" else self._as_categories)

    def refuse_ambiguous_numbers(self, name: str, column: Column) -> None:
        """A number has lost the spelling that tells labels such as 250.1 and 250.10 apart."""
        if not (self.is_text and isinstance(column, Numeric)):
            return
        if self.partial and not self.labels:
            # Identifiers are not kept, so which of them had twins is unknown.
            doubtful = column.values > np.floor(column.values)
        else:
            doubtful = np.isin(column.values, self._numbers_spelt_twice)
        if doubtful.any():
            number = label_of(column.values[doubtful.argmax()])
            doubt = "codes such as '1.1' and '1.10' are then one"
            if meanings := self.near(number):
                doubt = f"{number} could be any of {listing(meanings)}"
            raise DataError(
                f"{name!r} was text in the fit, but is numbers here, and {doubt}. "
                f"Give it as text: pandas.read_csv takes dtype={{{name!r}: str}}."
            )

    def _as_quantity(self, column: Column) -> Column:
        value_labels = {code: label for label, code in self.numbers.items()}
        if isinstance(column, Numeric):
            return Numeric(column.values, value_labels or column.value_labels)
        if any(map(is_long_identifier, column.labels)):
            return column
        own = Coding.of(column).numbers
        numbers = [self.numbers.get(label, own.get(label, self.number(label))) for label in column.labels]
        known = [np.nan if number is None else number for number in numbers]
        converted = numbers_at(column.codes, known)
        if (np.isnan(converted.values) & (column.codes >= 0)).any():
            return column
        return replace(converted, value_labels=value_labels)

    def _as_categories(self, column: Column) -> Column:
        if isinstance(column, Numeric):
            return self._decoded(column)
        if column.labels == self.labels:
            return Categorical(column.codes, self.labels, self._category_kind, self._codes_of(self.labels, {}))
        names = self._own_names(column)
        labels = tuple(dict.fromkeys([*self.labels, *names]))
        places = {label: place for place, label in enumerate(labels)}
        lookup = np.array([*(places[name] for name in names), -1]).astype(code_type(len(labels)))
        own = dict(zip(names, column.numbers or (), strict=False))
        # The codes of further labels are of use only if the two sets of codes agree.
        agrees = all(self.numbers.get(name, code) == code for name, code in own.items())
        kind = self._category_kind
        if kind == "boolean" and labels != BOOLEAN_LABELS:
            kind = "text"
        return Categorical(lookup[column.codes], labels, kind, self._codes_of(labels, own if agrees else {}))

    def _decoded(self, column: Numeric) -> Column:
        """Numbers as the categories that they stand for, if they stand for any."""
        codes, values = distinct_values(column.values)
        if len(values) > len(self.labels) + _MOST_NEW_NUMBERS:
            return column
        numerals = tuple(map(label_of, values))
        matches = [self.near(numeral) for numeral in numerals]
        if not any(matches) or any(len(labels) > 1 for labels in matches):
            return column
        return self._as_categories(Categorical(codes, numerals, "number", tuple(values.tolist())))

    def _own_names(self, column: Categorical) -> list[str]:
        # Where either side has both 1.1 and 1.10, such texts are codes, and another spelling is another code.
        both_are_text = self.is_text and column.numbers is None
        if both_are_text and (twin_spellings(self.labels) or twin_spellings(column.labels)):
            return [label if is_fraction(label) else self._own_name(label) for label in column.labels]
        return list(map(self._own_name, column.labels))

    def _own_name(self, label: str) -> str:
        meanings = self.meanings(label)
        return meanings[0] if len(meanings) == 1 else label

    def _codes_of(self, labels: tuple[str, ...], further: Mapping[str, float]) -> tuple[float, ...] | None:
        if not self.numbers:
            return None
        return tuple(self.numbers.get(label, further.get(label, np.nan)) for label in labels)

    @property
    def _category_kind(self) -> Kind:
        return "number" if self.kind == "quantity" else self.kind

    @cached_property
    def _label_set(self) -> frozenset[str]:
        return frozenset(self.labels)

    @cached_property
    def _by_code(self) -> dict[object, list[str]]:
        return self._grouped(self.numbers.get)

    @cached_property
    def _by_plain_spelling(self) -> dict[object, list[str]]:
        return self._grouped(_plain_spelling)

    @cached_property
    def _by_loose_spelling(self) -> dict[object, list[str]]:
        return self._grouped(_loose_spelling)

    @cached_property
    def _numbers_spelt_twice(self) -> list[float]:
        groups = self._by_loose_spelling.items()
        return [float(key) for key, labels in groups if len(labels) > 1 and isinstance(key, int | float)]

    @cached_property
    def _by_folded_value_label(self) -> dict[str, list[str]]:
        """For levels that are a quantity's numbers, some of which have labels."""
        return {fold(name): self._by_code.get(code, []) for name, code in self.numbers.items()}

    def _grouped(self, key_of: Callable[[str], object]) -> dict[object, list[str]]:
        groups: dict[object, list[str]] = {}
        for label in self.labels:
            if (key := key_of(label)) is not None:
                groups.setdefault(key, []).append(label)
        return groups


@dataclass(frozen=True)
class Codings:
    """How the columns of a fit were coded. New data are brought into the same coding before anything reads them."""

    columns: Mapping[str, Coding] = field(default_factory=dict)
    """After `recode`."""
    before_recode: Mapping[str, Coding] = field(default_factory=dict)
    verbatim: bool = False
    """The model is from a version-1 file, which has no codings, and matches labels as it did when it was fitted."""

    @property
    def text_columns(self) -> frozenset[str]:
        """Those that were text both before and after `recode`."""
        texts = (name for name, coding in self.columns.items() if coding.is_text)
        return frozenset(name for name in texts if self.before_recode.get(name, self.columns[name]).is_text)

    def applied_before_recode(self, table: DataTable) -> DataTable:
        return self._applied(self.before_recode, table)

    def applied_after_recode(self, table: DataTable) -> DataTable:
        return self._applied(self.columns, table)

    def applied_to(self, name: str, column: Column) -> Column:
        """One column that is recoded already."""
        return self.applied_after_recode(DataTable({name: column}, len(column)))[name]

    def _applied(self, codings: Mapping[str, Coding], table: DataTable) -> DataTable:
        if self.verbatim:
            labelled = {name: column for name, column in table.columns.items() if isinstance(column, Categorical)}
            return table.with_columns({name: replace(column, verbatim=True) for name, column in labelled.items()})
        changed = {}
        for name, coding in codings.items():
            if name in table.columns:
                coding.refuse_ambiguous_numbers(name, table[name])
                changed[name] = coding.applied_to(table[name])
        return table.with_columns(changed) if changed else table


def in_every_chunk(column: Column, change: Callable[[Column], Column]) -> Column:
    """Change a column's values and, if it is one chunk of many, the overview of them all in the same way."""
    result = change(column)
    if column.overview is None:
        return result
    overview = replace(column.overview, column=change(column.overview.column))
    if overview.complete and isinstance(result, Categorical) and isinstance(overview.column, Categorical):
        result = in_labels_of(result, overview.column)
    return replace(result, overview=overview)
