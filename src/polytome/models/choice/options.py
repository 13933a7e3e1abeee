"""The options that only choice models have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

POSITION = "position in set"
"""The `alternative` of unlabelled choices: a column that is not in the data, and numbers the rows of each set."""


@dataclass(frozen=True)
class ChoiceOptions:
    """As the user gave them. With `nests` the model is a nested logit, and with `random` a mixed logit."""

    group: str
    alternative: str
    constants: bool = True
    individual: str | Sequence[str] | None = None
    nests: Mapping[str, Sequence[str]] = field(default_factory=dict)
    shared: bool = False
    random: Mapping[str, str] = field(default_factory=dict)
    correlated: bool | Sequence[str] = False
    error_components: Mapping[str, Sequence[str]] = field(default_factory=dict)
    wtp: str | None = None
    panel: str | None = None
    draws: int | None = None
    seed: int = 0
    start: Mapping[str, float] = field(default_factory=dict)
    fixed: Mapping[str, float] = field(default_factory=dict)

    @property
    def is_mixed(self) -> bool:
        return bool(self.random or self.error_components)
