"""The levels of a factor: found over all rows, put in order, and matched in any later table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from polytome.arrays import Ints
from polytome.data.coding import Coding
from polytome.data.columns import Categorical, DataTable, Kind, label_of
from polytome.data.distinct import code_type
from polytome.errors import DataError, LimitError, OptionError, listing, suggestion

MOST_LEVELS = 20_000
_FIRST_ROWS, _ROWS_PER_LABEL = 512, 64


@dataclass(frozen=True)
class FoundLevels:
    """The labels that have rows. They add up over chunks."""

    present: frozenset[str]
    kind: Kind
    declared: tuple[str, ...]
    numbers: Mapping[str, float]
    """The code behind each label."""
    value_labels: Mapping[str, float] = field(default_factory=dict)
    """Where the levels are a quantity's numbers, the names that the file gives some of them."""

    @property
    def codes(self) -> dict[str, float]:
        """The number behind every name that a level has."""
        return {**self.value_labels, **self.numbers}

    def __add__(self, other: "FoundLevels") -> "FoundLevels":
        if not self.present or not other.present:
            return self if self.present else other
        kind = self.kind if self.kind == other.kind else "text"
        short, long = sorted([self.declared, other.declared], key=len)
        # A declared order stands only if every chunk agrees with it.
        if kind in ("declared", "ordered") and short != tuple(filter(set(short).__contains__, long)):
            kind = "text"
        return FoundLevels(
            self.present | other.present, kind, long, {**self.numbers, **other.numbers}, self.value_labels
        )

    def in_order(self, name: str, order: Sequence[str] | None = None, option: str = "levels") -> tuple[str, ...]:
        """The levels in the order that an option lists them or, without one, in their own."""
        if order is not None:
            return self._as_listed(name, order, option)
        if self.kind in ("declared", "ordered"):
            return tuple(label for label in self.declared if label in self.present)
        return tuple(sorted(self.present, key=self.numbers.__getitem__ if self.kind == "number" else None))

    def _as_listed(self, name: str, order: Sequence[str], option: str) -> tuple[str, ...]:
        """An entry may name a value with no rows, such as an unused point of a scale."""
        # A level that is listed exactly is not also what another entry means.
        unlisted = Coding(tuple(sorted(self.present.difference(order))), numbers=self.codes)
        entries: dict[str, None] = {}
        for entry in order:
            labels = [entry] if entry in self.present else unlisted.meanings(entry)
            if len(labels) > 1 or any(label in entries for label in labels):
                raise OptionError(
                    f"`{option}` is ambiguous for {name!r}: {entry!r} does not name one value of its own. "
                    f"List each of {listing(sorted(self.present))} once, as it is written.",
                    option,
                )
            entries.update(dict.fromkeys(labels))
        if left_out := sorted(self.present.difference(entries)):
            raise OptionError(
                f"{name!r} has the values {listing(left_out)}, which `{option}` does not list. "
                "List every value, or merge or remove some with `recode`.",
                option,
            )
        return tuple(entries)


def find_levels(name: str, column: Categorical, most: int = MOST_LEVELS) -> FoundLevels:
    size = len(column.labels)
    # Most factors show all their levels early, which saves the pass over the rest.
    counts = np.bincount(column.codes[: _ROWS_PER_LABEL * size + _FIRST_ROWS], minlength=size)
    if np.count_nonzero(counts) < size and len(column) > counts.sum():
        counts = np.bincount(column.codes, minlength=size)
    if np.count_nonzero(counts) > most:
        raise too_many_levels(name, most)
    present = frozenset(compress(column.labels, counts.tolist()))
    declared = column.labels if column.kind in ("declared", "ordered") else ()
    return FoundLevels(present, column.kind, declared, dict(zip(column.labels, column.numbers or (), strict=False)))


def too_many_levels(name: str, most: int) -> LimitError:
    return LimitError(
        f"{name!r} has over {most:,} different values, so it looks continuous or like an identifier. Use it as a "
        "number (as an outcome, with `linear`), or merge values with `recode`."
    )


def find_label(value: object, labels: Sequence[str], what: str, numbers: Mapping[str, float] | None = None) -> str:
    """The label that an option's value names. `what` starts the sentence that refuses it."""
    wanted = label_of(value)
    if wanted in labels:
        return wanted
    matches = Coding(tuple(labels), numbers=numbers or {}).meanings(wanted)
    if len(matches) > 1:
        raise OptionError(f"{what} {wanted!r} could mean any of {listing(matches)}. Spell it exactly.")
    if not matches:
        raise OptionError(f"{what} {wanted!r} is not among the values in the rows used. {suggestion(wanted, labels)}")
    return matches[0]


def level_codes(name: str, column: Categorical, levels: Sequence[str], table: DataTable) -> Ints:
    """Each row's position in `levels`. The column has no missing values."""
    if column.labels == tuple(levels):
        return column.codes
    position = {label: index for index, label in enumerate(levels)}
    lookup = np.array([position.get(label, -1) for label in column.labels] or [0], code_type(len(levels)))
    codes = lookup.take(column.codes)
    if lookup.min() < 0 and codes.min(initial=0) < 0:
        row = int(codes.argmin())
        raise DataError(
            f"{name!r} is {column.labels[column.codes[row]]!r} in row {table.row_number(row):,}, a level that the "
            f"model was not fitted on. Its levels are {listing(levels)}. Recode the value, or leave the row out."
        )
    return codes
