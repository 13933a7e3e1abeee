"""The questions that measures of fit, tests of fit and `diagnose` put to a fitted model."""

from collections.abc import Callable
from math import nan
from typing import Generic, TypeVar

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.engine.variance.base import Procedure
from polytome.errors import OptionError, with_article
from polytome.families.assumptions import Assumption, Assumptions
from polytome.models.diagnostics.answers import (
    AddedTerms,
    CasesPerSlope,
    CellCounts,
    NamedTest,
    NullFit,
    OtherLink,
    OwnCheck,
)
from polytome.models.diagnostics.observations import Observations
from polytome.models.fitted import Fitted, M
from polytome.models.summaries import NullModel

R = TypeVar("R")


class Diagnostics(Generic[M]):
    """A kind of model says more in a subclass. Each default gives nothing or refuses, and so is true of any model.

    It holds the fit and its rows, so no function that travels to the rows may refer to it.
    """

    def __init__(self, fitted: Fitted[M], categories: tuple[str, ...]) -> None:
        self.fitted = fitted
        self.categories = categories
        """What each person falls into, with a binary outcome's event last. A count or a measurement has none."""

    def refusal(self, purpose: str) -> OptionError:
        name = self.fitted.variance.specification.model
        return OptionError(f"{purpose} is not available for this {name} model. Add the terms in doubt, and use `wald`.")

    # Measures of fit

    def null_fit(self) -> NullFit:
        """The maximum with no slopes."""
        return NullFit(nan, nan, None)

    @property
    def counted_parameters(self) -> int:
        """Those that AIC and BIC charge for."""
        return self.fitted.rank

    def headline_measures(self, null: NullModel) -> dict[str, float]:
        """Its own measures for the printed table, by the names of `stats`. They need no rows."""
        return {}

    def likelihood_measures(self, null: NullModel, weight: float) -> dict[str, float]:
        """Its other measures that need no rows. `weight` is the weighted number of people."""
        return {}

    def prediction_measures(self) -> dict[str, float]:
        """Those that take a pass over the predictions. A model file keeps them, with `weight` if it is among them."""
        return {}

    # Outcomes beside predictions

    def observations(self, purpose: str) -> Chunks[Observations]:
        """Those that it was fitted on, computed once for methods that take several passes."""
        raise self.refusal(purpose)

    def sum_observations(self, purpose: str, function: Callable[[Observations], R]) -> R:
        """One pass that adds up a function of them. It must be linear in the weights: equal rows may be merged."""
        return self.observations(purpose).reduce(function)

    def observer(self, purpose: str) -> Callable[[DataTable], list[tuple[Observations, Ints]]]:
        """A function from some of the rows used to their observations, each beside a row that stands for it."""
        raise self.refusal(purpose)

    def count_frequencies(self, purpose: str, top: int | None) -> tuple[Floats, Floats]:
        """The observed and the expected weight of each count from 0 to `top`, which by default follows the data."""
        name = self.fitted.variance.specification.model
        raise OptionError(f"{purpose} is for models of counts, and this is {with_article(name)} model.")

    # Tests of fit

    @property
    def dependence(self) -> str | None:
        """What keeps the observations from being a simple random sample, which tests of fit take them for."""
        return (
            None if self.fitted.variance.allows(Procedure.GOODNESS_OF_FIT) else "clusters, strata or sampling weights"
        )

    @property
    def assumptions(self) -> Assumptions:
        """Those that this fit makes and that can be tested."""
        return {}

    def tests_of(self, assumption: Assumption, groups: int) -> list[NamedTest]:
        """The tests of fit that bear on an assumption. `groups` is the number of groups of like predictions."""
        return []

    @property
    def tests_of_shares(self) -> int:
        """How many tests of calibration it has, each of which takes several passes."""
        return 1

    def tests_of_fit(self, groups: int) -> list[NamedTest]:
        """The rows of `test_fit`."""
        return [test for assumption in self.assumptions for test in self.tests_of(assumption, groups)]

    def other_links(self) -> list[OtherLink]:
        """Those that have a maximum. For a model that assumes a link."""
        return []

    @property
    def link(self) -> str | None:
        """The name of its own."""
        return None

    # Whether the data can support it. An empty answer means that the question does not arise.

    @property
    def offers_firth(self) -> bool:
        """Whether a refit with Firth's penalty is open to it."""
        return False

    def own_checks(self) -> list[OwnCheck]:
        """Those that only its kind of model has."""
        return []

    def cell_counts(self) -> list[CellCounts]:
        """For each factor, and each crossing of factors in an interaction."""
        return []

    def cases_per_slope(self) -> list[CasesPerSlope]:
        """For each equation that has slopes."""
        return []

    def possible_codes(self) -> dict[str, list[float]] | None:
        """The values of each straight-line predictor that has few, all whole. None if no predictor is numeric."""
        return None

    def with_dummies(self, column: str, values: list[float]) -> AddedTerms | None:
        """The model with a dummy for each of these values of a numeric column too, if that can be tested."""
        return None

    def variance_inflation(self) -> dict[str, float]:
        """By predictor."""
        return {}

    def cooks_distances(self) -> list[tuple[float, int]]:
        """The largest few in falling order, each with its row number in the source, counting from 1."""
        return []
