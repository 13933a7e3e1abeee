"""A model file's content as JSON values: making them, and reading them with their types checked."""

import base64
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar

import numpy as np

from polytome.arrays import Floats

Json: TypeAlias = "bool | int | float | str | Sequence[Json] | Mapping[str, Json] | None"
"""Its floats may be NaN or infinite. `storage.file` spells those out."""
Facts: TypeAlias = Mapping[str, Json]

T = TypeVar("T")

_MOST_LISTED = 2_500
"""Larger arrays are written as bytes, which take half the room and a twentieth of the time."""


def packed(array: Floats) -> Facts:
    """The order in memory is kept, since it decides how sums round."""
    order: Literal["C", "F"] = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
    flat = array.astype("<f8", copy=False).ravel(order)
    if flat.size <= _MOST_LISTED:
        return {"shape": array.shape, "order": order, "values": flat.tolist()}
    return {"shape": array.shape, "order": order, "base64": base64.b64encode(flat.data).decode()}


@dataclass(frozen=True)
class Entry:
    """A value in a model file. Asking for it as a type that it does not have raises a ValueError that names it."""

    value: Json
    key: str = "the file"

    def __getitem__(self, key: str) -> "Entry":
        return Entry(self.mapping()[key], key)

    def __contains__(self, key: str) -> bool:
        return key in self.mapping()

    def __iter__(self) -> Iterator["Entry"]:
        if not isinstance(self.value, list | tuple):
            raise self._wrong("a list")
        return (Entry(item, self.key) for item in self.value)

    def get(self, key: str, default: Json = None) -> "Entry":
        return Entry(self.mapping().get(key, default), key)

    def optional(self, read: Callable[["Entry"], T]) -> T | None:
        return None if self.value is None else read(self)

    def by_key(self, read: Callable[["Entry"], T]) -> dict[str, T]:
        return {key: read(self[key]) for key in self.mapping()}

    def mapping(self) -> Facts:
        if not isinstance(self.value, Mapping):
            raise self._wrong("an object")
        return self.value

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self._wrong("text")
        return self.value

    def number(self) -> float:
        if not isinstance(self.value, int | float):
            raise self._wrong("a number")
        return self.value

    def whole(self) -> int:
        if not isinstance(self.value, int):
            raise self._wrong("a whole number")
        return self.value

    def flag(self) -> bool:
        return bool(self.whole())

    def texts(self) -> tuple[str, ...]:
        return tuple(item.text() for item in self)

    def numbers(self) -> tuple[float, ...]:
        return tuple(item.number() for item in self)

    def wholes(self) -> tuple[int, ...]:
        return tuple(item.whole() for item in self)

    def array(self, *shape: int | None) -> Floats:
        """What `packed` wrote, in this shape, where None stands for any length. It is never larger than its text."""
        if "base64" in self:
            flat = np.frombuffer(base64.b64decode(self["base64"].text(), validate=True), "<f8").astype(float)
        else:
            flat = np.array(self["values"].numbers(), float)
        array = flat.reshape(self["shape"].wholes(), order="F" if self["order"].text() == "F" else "C")
        if any(wanted not in (None, length) for wanted, length in zip(shape, array.shape, strict=True)):
            raise self._wrong("of the right shape")
        return array

    def _wrong(self, expected: str) -> ValueError:
        return ValueError(f"{self.key} is not {expected}")
