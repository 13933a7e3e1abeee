"""What a family needs in order to say what its coefficients are about."""

from typing import NamedTuple


class Scale(NamedTuple):
    """What an equation's coefficients move."""

    quantity: str
    """Such as "the odds that vote is 'yes'"."""
    ratio: bool = False
    """Whether a coefficient is the logarithm of a ratio of the quantity, and not a difference in it."""


class Subject(NamedTuple):
    """A fit's outcome, as a sentence names it."""

    name: str
    labels: tuple[str, ...] = ()
    """Its categories. A binary outcome's event is last."""
    base: str | None = None
    exposure: str | None = None
