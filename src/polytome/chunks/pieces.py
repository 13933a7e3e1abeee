"""Chunks that are cut further, for instance into units of about the same size, which fill one array well."""

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import chain
from typing import TypeVar

from polytome.chunks.base import Chunks
from polytome.chunks.threads import add

T = TypeVar("T")
U = TypeVar("U")


class Pieces(Chunks[T]):
    """Chunks that each hold any number of pieces, seen as one sequence of pieces."""

    def __init__(self, lists: Chunks[list[T]]) -> None:
        self.lists, self.in_memory = lists, lists.in_memory

    def map(self, function: Callable[[T], U]) -> "Pieces[U]":
        return Pieces(self.lists.map(lambda pieces: [function(piece) for piece in pieces]))

    def view(self, function: Callable[[T], U]) -> "Pieces[U]":
        return Pieces(self.lists.view(lambda pieces: [function(piece) for piece in pieces]))

    def results(self, function: Callable[[T], U]) -> Iterator[U]:
        return chain.from_iterable(self.lists.results(lambda pieces: [function(piece) for piece in pieces]))

    def reduce(self, function: Callable[[T], U], combine: Callable[[U, U], U] = add) -> U:
        # A chunk with no pieces has no result, so results travel in lists of at most one.
        def merged(left: list[U], right: list[U]) -> list[U]:
            return [combine(left[0], right[0])] if left and right else left or right

        return self.lists.reduce(lambda pieces: reduce(merged, ([function(p)] for p in pieces), []), merged)[0]
