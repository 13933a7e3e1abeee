"""The interface of anything that holds named columns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from typing import Self

from polytome.chunks.base import Chunks, InMemory
from polytome.data.columns import DataTable
from polytome.readers.category_columns import NO_CATEGORIES, CategoryColumns

Memory = str | int | None
"""The option `memory`: a size, or None for a share of what is free."""


class Source(ABC):
    """Data whose column names are known. Only the columns that are asked for are read and converted."""

    names: tuple[str, ...]
    numbering: str | None = None
    """The column that numbers imputed data sets, if these were given as such."""
    categories = NO_CATEGORIES

    def with_categories(self, categories: CategoryColumns) -> Self:
        """The same data, for a model that uses these columns as categories. It matters where the cells are text."""
        source = copy(self)
        source.categories = categories
        return source

    @abstractmethod
    def load(self, names: Sequence[str]) -> DataTable:
        """These columns, keyed by the names as they are given here."""

    def chunks(self, names: Sequence[str], memory: Memory, together: str | None) -> Chunks[DataTable]:
        """As `load`, in as many chunks as the data need. See `load_chunks`."""
        return InMemory([self.load(names)])
