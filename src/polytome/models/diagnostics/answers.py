"""The forms in which a model answers the questions of `Diagnostics`."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from polytome.arrays import Floats
from polytome.families.assumptions import Cases
from polytome.models.significance import HypothesisTest


class NullFit(NamedTuple):
    """The maximum of a model's likelihood with no slopes. What is unknown is NaN."""

    value: float
    """In the likelihood's own units, like `Estimate.value`."""
    parameters: float
    restrictions: Callable[[], Floats] | None
    """Gives the forms in theta that are zero there. None where the fit cannot be tested against it."""


class NamedTest(NamedTuple):
    """A row of `test_fit`."""

    name: str
    result: HypothesisTest
    base: str | None = None
    """The outcome by whose probability the rows were grouped, where there is a test for each."""


class OtherLink(NamedTuple):
    link: str
    gain: float
    """In log-likelihood, over the fit's own link."""
    change: float
    """The share of probability that moves between outcomes, on average."""


class CellCounts(NamedTuple):
    """What each cell of some crossed factors holds. The last factor's level changes fastest."""

    levels: Mapping[str, tuple[str, ...]]
    people: Floats
    """(cells,)"""
    cases: list[Cases]
    """The kinds of case that a cell needs some of."""
    counts: Floats
    """(cases, cells)"""


class CasesPerSlope(NamedTuple):
    """What limits the number of slopes that one equation can bear."""

    total: float
    cases: str
    slopes: int


class AddedTerms(NamedTuple):
    """A larger model, one Newton step from the fit. The Wald test of that step is a robust score test."""

    step: Floats
    covariance: Floats
    forms: Floats
    """They pick out the added coefficients."""


class OwnCheck(NamedTuple):
    """A row of `diagnose` that belongs to one kind of model."""

    name: str
    finding: str
    advice: str | None = None
    """Given where the finding is a warning."""
