"""Messages that carry their remedies as data, so that a program can offer them without reading the English."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self


@dataclass(frozen=True)
class Remedy:
    """A change to a call that would end a problem."""

    label: str
    options: Mapping[str, object]
    """Options of the model function. `categories` and `ranked` are those of `prepare`."""
    model: str | None = None
    """Another model function to call."""


@dataclass(frozen=True)
class Problem:
    """What went wrong or needs attention, where, and what can be done."""

    text: str
    column: str | None = None
    option: str | None = None
    remedies: tuple[Remedy, ...] = ()


class Advice(str):
    """The message of an error, a warning or a note. It is text to all but `problems`."""

    problem: Problem

    @classmethod
    def of(cls, finding: str, in_words: str, column: str | None, remedies: Iterable[Remedy]) -> Self:
        """`in_words` follows the finding in the message, and says how to apply the remedies in a call."""
        advice = cls(f"{finding} {in_words}")
        advice.problem = Problem(finding, column, None, tuple(remedies))
        return advice


FIRTH = Remedy("Use Firth's penalty", {"penalty": "firth"})


def _quoted(values: Iterable[str]) -> str:
    return " and ".join(f"“{value}”" for value in values)


def as_missing(column: str, values: Iterable[str]) -> Remedy:
    changes = dict.fromkeys(values)
    return Remedy(f"Treat {_quoted(changes)} as missing", {"recode": {column: changes}})


def as_true_values(column: str, values: Iterable[str]) -> Remedy:
    changes = {value: value for value in values}
    return Remedy(f"Keep {_quoted(changes)} as real", {"recode": {column: changes}})


def as_categories(column: str) -> Remedy:
    return Remedy(f"Treat {column} as categories", {"categories": {column: None}})


def merges_of(column: str | None, levels: Sequence[str], level: int) -> tuple[Remedy, ...]:
    """With the level before it, and with the level after, as long as two levels are left."""
    if column is None or len(levels) <= 2:
        return ()
    return tuple(merged(column, *pair) for pair in pairwise(levels[max(level - 1, 0) : level + 2]))


def merged(column: str, first: str, second: str, name: str | None = None) -> Remedy:
    changes = dict.fromkeys((first, second), name or f"{first} or {second}")
    return Remedy(f"Merge {_quoted(changes)}", {"recode": {column: changes}})
