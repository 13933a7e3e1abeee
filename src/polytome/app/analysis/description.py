"""Everything that a person has chosen, as one frozen value. Undo, restart and the saved file all store this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

Value: TypeAlias = bool | int | float | str | Sequence["Value"] | Mapping[str, "Value"] | None
"""What JSON holds. Its `repr` is therefore a Python literal."""
Options: TypeAlias = Mapping[str, Value]


def as_options(value: Value) -> Options:
    """Empty unless the value is a dict."""
    return value if isinstance(value, Mapping) else {}


@dataclass(frozen=True)
class Source:
    """A file's name or a shipped data set's. It is never a path, so a saved analysis cannot name a file to read."""

    name: str
    shipped: bool = False
    options: Options = field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    """A call that takes the data and gives changed data."""

    function: str
    options: Options

    def by_column(self, option: str) -> Options:
        """What an option such as `recode` gives each column. Empty if the step lacks it."""
        return as_options(self.options.get(option))


@dataclass(frozen=True)
class Preparation:
    steps: tuple[Step, ...] = ()
    subset: str = ""
    """It goes to the model and is no step, because a survey's errors need the other rows too."""
    references: Options = field(default_factory=dict)


@dataclass(frozen=True)
class Term:
    column: str
    form: str = "plain"


@dataclass(frozen=True)
class Group:
    """A random intercept for each value of the column, and random slopes."""

    column: str
    slopes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Model:
    function: str = ""
    outcome: str = ""
    terms: tuple[Term, ...] = ()
    interactions: tuple[tuple[str, ...], ...] = ()
    groups: tuple[Group, ...] = ()
    written: str = ""
    """A formula that takes the place of the four fields above."""
    options: Options = field(default_factory=dict)

    @property
    def is_complete(self) -> bool:
        return bool(self.function and (self.outcome or self.written))


@dataclass(frozen=True)
class Kept:
    """A model with the data steps that it had, so that later ones do not change it."""

    name: str
    preparation: Preparation
    model: Model


@dataclass(frozen=True)
class Analysis:
    source: Source
    preparation: Preparation = Preparation()
    model: Model = Model()
    kept: tuple[Kept, ...] = ()
    same_rows: bool = False
    """Whether models are compared on the present data, in the rows that are complete for all of them."""
    view: str = "summary"
    settings: Mapping[str, Options] = field(default_factory=dict)
    """The options of each view, and of each data step that is not yet applied."""
