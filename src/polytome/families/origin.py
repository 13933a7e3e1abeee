"""What is reported of a family that is not linear in its predictors, so that centring the columns changes it."""

from collections.abc import Sequence
from typing import NamedTuple

from polytome.arrays import Floats
from polytome.families.roles import Role


class Constant(NamedTuple):
    """A reported parameter that is no slope."""

    equation: str | None
    name: str | None
    """None for the equation's intercept."""
    role: Role
    value: float
    gradient: Floats
    """In the predictors at the origin."""


class AtOrigin(NamedTuple):
    """Functions of the predictors of a row in which each of the user's columns is zero."""

    constants: Sequence[Constant]
    unit: float
    """What the slopes of the formula are multiplied by."""
    unit_gradient: Floats
    warning: str | None = None
    if_vague: str | None = None
    """The warning for a unit whose standard error swamps those of the slopes."""
