"""Several tables' chunks, one table after another."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import chain
from typing import TypeVar

from polytome.chunks.base import Chunks
from polytome.chunks.threads import add

T = TypeVar("T")
U = TypeVar("U")


class Chained(Chunks[T]):
    def __init__(self, tables: Sequence[Chunks[T]]) -> None:
        self.tables = tables
        self.in_memory = all(table.in_memory for table in tables)

    def map(self, function: Callable[[T], U]) -> "Chained[U]":
        return Chained([table.map(function) for table in self.tables])

    def results(self, function: Callable[[T], U]) -> Iterator[U]:
        return chain.from_iterable(table.results(function) for table in self.tables)

    def reduce(self, function: Callable[[T], U], combine: Callable[[U, U], U] = add) -> U:
        return reduce(combine, (table.reduce(function, combine) for table in self.tables))
