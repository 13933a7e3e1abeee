"""What a model tells a reader about its columns, since cells such as 1.1 and 1.10 may be one number or two codes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from polytome.data.names import match_name


@dataclass(frozen=True)
class CategoryColumns:
    """The columns that are used as categories or identifiers."""

    text_if_twins: Mapping[str, Collection[float]] = field(default_factory=dict)
    """Each is text if it has both 1.1 and 1.10. With it go the numbers whose spellings `recode` merges anyway."""
    fitted_as_text: frozenset[str] = frozenset()
    """Each is text even if it happens to hold only numbers."""

    def __contains__(self, name: str) -> bool:
        return name in self.text_if_twins or name in self.fitted_as_text

    def spelt_as(self, available: Sequence[str]) -> "CategoryColumns":
        """Under the names that a file gives them."""

        def respelt(name: str) -> str:
            return match_name(name, available) or name

        text_if_twins = {respelt(name): merged for name, merged in self.text_if_twins.items()}
        return CategoryColumns(text_if_twins, frozenset(map(respelt, self.fitted_as_text)))


NO_CATEGORIES = CategoryColumns()
