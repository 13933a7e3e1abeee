"""What a model tells a reader about its columns, since cells such as 1.1 and 1.10 may be one number or two codes."""

from collections.abc import Sequence
from dataclasses import dataclass

from polytome.data.names import match_name


@dataclass(frozen=True)
class CategoryColumns:
    """The columns that are used as categories or identifiers."""

    names: frozenset[str] = frozenset()
    """Each is text if it spells one number in two ways."""
    fitted_as_text: frozenset[str] = frozenset()
    """Each is text even if it happens to hold only numbers."""

    def __contains__(self, name: str) -> bool:
        return name in self.names or name in self.fitted_as_text

    def __or__(self, other: "CategoryColumns") -> "CategoryColumns":
        return CategoryColumns(self.names | other.names, self.fitted_as_text | other.fitted_as_text)

    def spelt_as(self, available: Sequence[str]) -> "CategoryColumns":
        """Under the names that a file gives them."""

        def respelt(names: frozenset[str]) -> frozenset[str]:
            return frozenset(match_name(name, available) or name for name in names)

        return CategoryColumns(respelt(self.names), respelt(self.fitted_as_text))


NO_CATEGORIES = CategoryColumns()
