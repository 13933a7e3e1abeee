"""What the parts of `Fit` share."""

from dataclasses import dataclass
from typing import Any

from polytome.models.fitted import Fitted


@dataclass(frozen=True, repr=False, eq=False)
class Holder:
    _fitted: Fitted[Any]
    name: str | None = None
    """The heading of this model's column in a table, if it has one of its own."""
