"""A table as a sequence of chunks. Data in memory are the case of one chunk."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Generic, NoReturn, TypeVar

from polytome.chunks.threads import add
from polytome.errors import OptionError

T = TypeVar("T")
U = TypeVar("U")
R = TypeVar("R")


class Chunks(ABC, Generic[T]):
    """An executor: it keeps chunks somewhere, and runs functions where they are.

    There is at least one chunk, and any may have no rows. Functions may run in another process, so they must not
    rely on side effects or write to a chunk, and `reduce` should return sums, not rows. Its `combine` is associative.
    """

    in_memory = False

    @abstractmethod
    def map(self, function: Callable[[T], U]) -> "Chunks[U]":
        """Compute new chunks once, and keep them."""

    @abstractmethod
    def results(self, function: Callable[[T], R]) -> Iterator[R]:
        """The function's value on each chunk, in a fixed order."""

    def reduce(self, function: Callable[[T], R], combine: Callable[[R, R], R] = add) -> R:
        return reduce(combine, self.results(function))

    def view(self, function: Callable[[T], U]) -> "Chunks[U]":
        """New chunks that are computed again at each use, and take no room."""
        return _View(self, function)


class InMemory(Chunks[T]):
    in_memory = True

    def __init__(self, items: Sequence[T]) -> None:
        self.items = items

    def map(self, function: Callable[[T], U]) -> "InMemory[U]":
        return InMemory([function(item) for item in self.items])

    def results(self, function: Callable[[T], R]) -> Iterator[R]:
        return map(function, self.items)

    def reduce(self, function: Callable[[T], R], combine: Callable[[R, R], R] = add) -> R:
        return function(self.items[0]) if len(self.items) == 1 else super().reduce(function, combine)


class Elsewhere(Chunks[T]):
    """Chunks on disk or on a cluster. They are left out of any pickle, so no function can drag rows along."""

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        return _LeftBehind, ()


class _LeftBehind(Chunks[T]):
    def map(self, function: Callable[[T], U]) -> NoReturn:
        raise OptionError("The rows of a streamed or Dask fit are not copied with it. Fit the model again.")

    results = map


class _View(Chunks[U], Generic[T, U]):
    def __init__(self, source: Chunks[T], function: Callable[[T], U]) -> None:
        self.source, self.function, self.in_memory = source, function, source.in_memory

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        # The function is often a closure, which no plain pickle can hold.
        return (InMemory, (list(self.source.results(self.function)),)) if self.in_memory else (_LeftBehind, ())

    def map(self, function: Callable[[U], R]) -> Chunks[R]:
        inner = self.function
        return self.source.map(lambda item: function(inner(item)))

    def results(self, function: Callable[[U], R]) -> Iterator[R]:
        inner = self.function
        return self.source.results(lambda item: function(inner(item)))

    def reduce(self, function: Callable[[U], R], combine: Callable[[R, R], R] = add) -> R:
        inner = self.function
        return self.source.reduce(lambda item: function(inner(item)), combine)
