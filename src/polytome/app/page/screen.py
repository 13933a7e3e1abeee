"""Where a person is on the page. None of it changes a number, so it is neither undone nor saved."""

from dataclasses import dataclass, field

from polytome.api.guidance import Problem

LIST_LENGTH = 50
COLUMNS_SHOWN = 12


@dataclass
class Screen:
    page: str = "start"
    """One of start, model, variables and rows."""
    selected: str = ""
    """The variable whose details are shown."""
    searches: dict[str, str] = field(default_factory=dict)
    starts: dict[str, int] = field(default_factory=dict)
    """The position at which each long list starts."""
    refusals: dict[str, list[Problem]] = field(default_factory=dict)
    """Why the last action was not carried out, by the place of its control."""
    resumed: bool = False

    def window(self, name: str, total: int, length: int = LIST_LENGTH) -> range:
        start = self.starts.get(name, 0)
        start = start if start < total else 0
        return range(start, min(start + length, total))
