"""What a model takes for granted, and what its estimates rest on. `test_fit` and `diagnose` work from these."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple


class Assumption(Enum):
    """Each has its own test. A family or model declares those that it makes, and gets no other test."""

    INDEPENDENT_ODDS = auto()
    """The odds between two outcomes do not depend on the others."""
    INDEPENDENT_ALTERNATIVES = auto()
    """The same, between the alternatives of a choice set."""
    UTILITY_MAXIMISATION = auto()
    """No nest has a dissimilarity above one."""
    ENOUGH_DRAWS = auto()
    """A simulated likelihood is close to the exact one."""
    PARALLEL_SLOPES = auto()
    POISSON_VARIANCE = auto()
    INDEPENDENT_PEOPLE = auto()
    """The people of a grouped row act independently, so its counts have the multinomial's variance."""
    CONSTANT_VARIANCE = auto()
    CALIBRATED_SHARES = auto()
    """Each category is as common as predicted, at every level of the predictions."""
    COUNT_FREQUENCIES = auto()
    """Each count is as common as predicted."""
    LINK = auto()


class Remedy(NamedTuple):
    """What to do where an assumption fails."""

    advice: str
    """It may hold `{terms}` or `{link}`, for what the check of parallel slopes or of the link has found."""
    robust_errors_suffice: bool = False
    """Whether the failure harms only the standard errors."""


Assumptions = Mapping[Assumption, Remedy]

BEND_THE_CURVE = Remedy("See `plot_fit`. Try curves such as ns(x, 3), or interactions.")
ROBUST_ERRORS = Remedy("Errors are too small. Use vcov='HC1'.", robust_errors_suffice=True)
CHANGE_THE_LINK = Remedy("Refit with link={link!r}, and compare `marginal_effects`.")
FREE_THE_SLOPES = Remedy("See `test_parallel`. Free them with nonparallel={terms!r}, or use `multinomial`.")


class Cases(NamedTuple):
    """The words for what a coefficient rests on, such as rows or events."""

    one: str
    several: str


ROWS = Cases("row", "rows")
EVENTS = Cases("event", "events")
