"""The kinds of value that an option can take, read from its type. Each checks a value and says itself in words."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from numbers import Real
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from polytome.errors import LimitError

MOST_VALUES = 100_000
"""The longest list that an option may be. It stops an endless iterator."""


class UnsuitableError(Exception):
    """A value is not of the kind."""

    def __init__(self, value: object, inside: bool = False) -> None:
        self.value = value
        self.inside = inside
        """Whether it is a member of the list or dict that was given."""


class Kind(ABC):
    @property
    @abstractmethod
    def words(self) -> str:
        """What completes "It must be"."""

    @abstractmethod
    def accept(self, value: object) -> object:
        """The value as a plain Python one, such as a list for an array. Raises `UnsuitableError`."""


class Anything(Kind):
    """Data, and values that only the data can judge."""

    words = "anything"

    def accept(self, value: object) -> object:
        return value


class Flag(Kind):
    words = "True or False"

    def accept(self, value: object) -> bool:
        if isinstance(plain := _plain(value), bool):
            return plain
        raise UnsuitableError(value)


class Label(Kind):
    """One value of a column: text, a number, a date and so on."""

    words = "a single value"

    def accept(self, value: object) -> object:
        if _is_several(value):
            raise UnsuitableError(value)
        return value


class FilePath(Kind):
    words = "the path of a file"

    def accept(self, value: object) -> object:
        if isinstance(value, str | os.PathLike) and "\0" not in str(value):
            return value
        raise UnsuitableError(value)


@dataclass(frozen=True)
class Text(Kind):
    meaning: str = "text"

    @property
    def words(self) -> str:
        return self.meaning

    def accept(self, value: object) -> str:
        if isinstance(value, str):
            return str.__str__(value)
        raise UnsuitableError(value)


@dataclass(frozen=True)
class Choice(Kind):
    choices: tuple[str, ...]

    @property
    def words(self) -> str:
        return _or([repr(choice) for choice in self.choices])

    def accept(self, value: object) -> str:
        if isinstance(value, str) and value in self.choices:
            return str.__str__(value)
        raise UnsuitableError(value)


@dataclass(frozen=True)
class Whole(Kind):
    """A whole number from `least` to `most`, both included."""

    least: int = 0
    most: float = math.inf

    @property
    def words(self) -> str:
        end = "up" if self.most == math.inf else f"to {self.most:,}"
        return f"a whole number from {self.least} {end}"

    def accept(self, value: object) -> int:
        number = _number(value)
        if self.least <= number <= self.most and number % 1 == 0:
            return int(number)
        raise UnsuitableError(value)


@dataclass(frozen=True)
class Number(Kind):
    """A finite number strictly between `above` and `below`."""

    above: float = -math.inf
    below: float = math.inf

    @property
    def words(self) -> str:
        if self.below < math.inf:
            return f"a number between {self.above:g} and {self.below:g}"
        return "a number" if self.above == -math.inf else f"a number above {self.above:g}"

    def accept(self, value: object) -> float:
        if self.above < (number := _number(value)) < self.below:
            return number
        raise UnsuitableError(value)


@dataclass(frozen=True)
class Instance(Kind):
    of: type

    @property
    def words(self) -> str:
        return "None" if self.of is NoneType else f"a {self.of.__name__}"

    def accept(self, value: object) -> object:
        if isinstance(value, self.of):
            return value
        raise UnsuitableError(value)


@dataclass(frozen=True)
class ListOf(Kind):
    """A list, tuple, range, array, Series or Index."""

    member: Kind
    ordered: bool
    """Whether the order matters, so that a set will not do."""

    @property
    def words(self) -> str:
        order = " in order" if self.ordered else ""
        return f"a list{order}{_each(self.member)}"

    def accept(self, value: object) -> list[object]:
        one_axis = getattr(value, "ndim", 1) == 1
        if not isinstance(value, Iterable) or isinstance(value, str | bytes | Mapping) or not one_axis:
            raise UnsuitableError(value)
        if isinstance(value, set | frozenset):
            if self.ordered:
                raise UnsuitableError(value)
            value = sorted(value, key=str)
        members = list(islice(value, MOST_VALUES + 1))
        if len(members) > MOST_VALUES:
            raise LimitError(f"lists over {MOST_VALUES:,} values, which is the limit. Give fewer.")
        return [_accept_member(self.member, member) for member in members]


@dataclass(frozen=True)
class DictOf(Kind):
    """Its keys name columns, terms or labels, so they are checked against the data and not here."""

    member: Kind

    @property
    def words(self) -> str:
        return f"a dict{_each(self.member)}"

    def accept(self, value: object) -> dict[object, object]:
        if not isinstance(value, Mapping):
            raise UnsuitableError(value)
        return {key: _accept_member(self.member, member) for key, member in value.items()}


@dataclass(frozen=True)
class Either(Kind):
    kinds: tuple[Kind, ...]

    @property
    def words(self) -> str:
        return ", or ".join(kind.words for kind in alternatives(self))

    def accept(self, value: object) -> object:
        for kind in self.kinds:
            try:
                return kind.accept(value)
            except UnsuitableError as error:
                if error.inside:
                    raise
        raise UnsuitableError(value)


COLUMN = Text("the name of a column")
_NONE = Instance(NoneType)
_SIMPLE: dict[object, Kind] = {
    object: Anything(),
    bool: Flag(),
    int: Whole(),
    float: Number(),
    str: Text(),
    Hashable: Label(),
}


def kind_of(annotation: object) -> Kind:
    """The kind for a type. In `Annotated[int, Whole(2, 10)]`, the kind that is given takes the type's place."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return next((part for part in parts if isinstance(part, Kind)), None) or kind_of(parts[0])
    if origin is Literal:
        return Choice(parts)
    if origin in (Union, UnionType):
        return Either(tuple(map(kind_of, parts)))
    if origin in (Sequence, Iterable):
        return ListOf(kind_of(parts[0]), ordered=origin is Sequence)
    if origin is Mapping:
        return DictOf(kind_of(parts[1]))
    if isinstance(annotation, type):
        return _SIMPLE.get(annotation) or Instance(annotation)
    raise TypeError(f"An option cannot have the type {annotation!r}.")


def alternatives(kind: Kind) -> list[Kind]:
    """The kinds that a value may have, besides None."""
    if isinstance(kind, Either):
        return [inner for member in kind.kinds for inner in alternatives(member)]
    return [] if kind == _NONE else [kind]


def _accept_member(kind: Kind, value: object) -> object:
    try:
        return kind.accept(value)
    except UnsuitableError as error:
        raise UnsuitableError(error.value, inside=True) from None


def _is_several(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", None) != 0


def _plain(value: object) -> object:
    """A NumPy scalar as Python's own, without importing NumPy."""
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        return value.item()
    return value


def _number(value: object) -> float:
    """An int stays an int, since a float cannot hold every seed."""
    plain = _plain(value)
    if isinstance(plain, bool) or not isinstance(plain, Real):
        raise UnsuitableError(value)
    return plain if isinstance(plain, int) else float(plain)


def _each(member: Kind) -> str:
    """Only a kind that limits the values is worth its words."""
    return "" if isinstance(member, Anything | Label) else f" (each {member.words})"


def _or(words: Sequence[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} or {words[-1]}"
