"""Coefficients or marginal effects, as lines and columns for a table or a plot."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import nan
from typing import Any, NamedTuple

from polytome.formula.expressions import Expression
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.report.labels import (
    Namer,
    Pieces,
)


class Line(NamedTuple):
    """What an estimate is of. Models that share a line share a row of the table."""

    pieces: Pieces
    section: str = ""
    ancillary: bool = False
    """A cut point, a dispersion or the like."""

    @property
    def term(self) -> str:
        return ":".join(piece.variable for piece in self.pieces)

    @property
    def name(self) -> str:
        return ":".join(piece.name for piece in self.pieces)

    @property
    def is_level(self) -> bool:
        return len(self.pieces) == 1 and self.pieces[0].level is not None

    def in_words(self, namer: Namer) -> str:
        return namer.parameter(self.name) if self.ancillary else namer.whole(self.pieces)


class EstimateRow(NamedTuple):
    estimate: float
    std_error: float
    statistic: float
    p_value: float
    conf_low: float
    conf_high: float
    status: str = "ok"


REFERENCE = EstimateRow(nan, nan, nan, nan, nan, nan, "reference")


class Place(NamedTuple):
    """Where an equation's estimates stand: in a column of their own, or in a section."""

    column: str = ""
    section: str = ""


@dataclass(frozen=True)
class Estimates:
    columns: dict[str, dict[Line, EstimateRow]]
    """By outcome or equation. The only column of a model with one equation has no name."""
    title: str
    labels: Mapping[str, str] = field(default_factory=dict)
    fitted: Fitted[Model] | None = None
    aliases: Mapping[Line, tuple[str, ...]] = field(default_factory=dict)
    """Other names that a user may call a line by: its term and its name as the formula spells them."""
    notes: tuple[str, ...] = ()
    about: Mapping[str, Any] = field(default_factory=dict)
    """What a frame says of itself, in its `attrs`."""
    places: Mapping[str, Place] = field(default_factory=dict)
    """A fit's equations, by their names in `coef()`."""
    by_equation: bool = False
    """Whether it is a frame whose columns are equations, as those of `coef()` are."""
    variables: Mapping[str, Expression] = field(default_factory=dict)
    """Those of the formula, by name."""
    ratio: bool = False
    """Whether the estimates of terms are ratios."""
    not_per_unit: frozenset[Line] = frozenset()
    """The lines whose estimate does not grow in step with the unit of their variable."""
    crude: tuple[Fitted[Model], ...] = ()
    """The fits of each term alone, if the estimates are theirs. `fitted` is then the full model."""

    @property
    def fits(self) -> tuple[Fitted[Model], ...]:
        """Those that the estimates come from."""
        return self.crude or ((self.fitted,) if self.fitted else ())
