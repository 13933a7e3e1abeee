"""A row-wise model's answers to `Diagnostics`. Each is worked out in a module beside this one."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.engine.variance.base import Procedure
from polytome.families.assumptions import Assumption, Assumptions
from polytome.models.diagnostics.answers import AddedTerms, CasesPerSlope, CellCounts, NamedTest, NullFit, OtherLink
from polytome.models.diagnostics.base import Diagnostics, R
from polytome.models.diagnostics.measures import PseudoRSquared
from polytome.models.diagnostics.observations import Observations
from polytome.models.fitted import Fitted
from polytome.models.rowwise.diagnostics import cases, counts, goodness_of_fit, influence, refits
from polytome.models.rowwise.diagnostics.null_model import null_fit
from polytome.models.rowwise.diagnostics.observations import kept_observations, measure_rows, sum_rows, table_observer
from polytome.models.rowwise.structure import RowStructure
from polytome.models.summaries import NullModel

# The order of the rows of `test_fit`.
_AFTER_OVERDISPERSION = (
    Assumption.COUNT_FREQUENCIES,
    Assumption.CALIBRATED_SHARES,
    Assumption.INDEPENDENT_PEOPLE,
    Assumption.CONSTANT_VARIANCE,
)


class RowDiagnostics(Diagnostics[RowStructure]):
    def __init__(self, fitted: Fitted[RowStructure]) -> None:
        self.model, self.family = fitted.model, fitted.model.family
        categories = self.family.categories
        if categories and not self.model.outcomes:
            # The family of one event does not know what the data call it.
            categories = self.model.outcome.labels or categories
        super().__init__(fitted, categories)

    # Measures of fit

    def null_fit(self) -> NullFit:
        return null_fit(self.fitted)

    @property
    def counted_parameters(self) -> int:
        return self.fitted.rank + self.model.criterion.scale_parameters

    def headline_measures(self, null: NullModel) -> dict[str, float]:
        if self._has_pseudo_r_squared:
            return self._pseudo_r_squared(null).headline()
        return self.model.criterion.explained_variance(self.fitted, null)

    def likelihood_measures(self, null: NullModel, weight: float) -> dict[str, float]:
        found = self._pseudo_r_squared(null).others(weight) if self._has_pseudo_r_squared else {}
        if (deviance := self.model.criterion.deviance(self.fitted)) is not None:
            found["deviance"] = deviance
        return found

    @property
    def _has_pseudo_r_squared(self) -> bool:
        """They compare the probabilities of each person's own outcome."""
        return self.family.discrete and self.family.independent_people

    def _pseudo_r_squared(self, null: NullModel) -> PseudoRSquared:
        fitted = self.fitted
        arrangements = fitted.loglik_constant * fitted.weight_unit if self.categories else 0.0
        null_loglik = self.model.full_loglik(fitted, null.value)
        return PseudoRSquared.of(fitted, fitted.loglik - arrangements, null_loglik - arrangements)

    def prediction_measures(self) -> dict[str, float]:
        return measure_rows(self.fitted)

    # Outcomes beside predictions

    def observations(self, purpose: str) -> Chunks[Observations]:
        return kept_observations(self.fitted, purpose)

    def sum_observations(self, purpose: str, function: Callable[[Observations], R]) -> R:
        return sum_rows(self.fitted, purpose, lambda part, eta: function(part))

    def observer(self, purpose: str) -> Callable[[DataTable], list[tuple[Observations, Ints]]]:
        return table_observer(self.fitted)

    def count_frequencies(self, purpose: str, top: int | None) -> tuple[Floats, Floats]:
        if "rootogram" not in self.family.offers:
            return super().count_frequencies(purpose, top)
        return counts.frequencies(self.fitted, self.family, purpose, top)

    # Tests of fit

    @property
    def assumptions(self) -> Assumptions:
        """The family's, less those that the rows or the formula leave empty."""
        has_slopes, several_odds = bool(self.model.layout.features.any()), len(self.categories) > 2
        arises = {
            Assumption.INDEPENDENT_ODDS: several_odds and has_slopes,
            Assumption.PARALLEL_SLOPES: several_odds and len(self.model.layout.wide[0]) > 0,
            Assumption.INDEPENDENT_PEOPLE: self.model.outcome.grouped,
            Assumption.CONSTANT_VARIANCE: has_slopes,
            Assumption.CALIBRATED_SHARES: has_slopes,
            Assumption.LINK: has_slopes,
        }
        return {made: remedy for made, remedy in self.family.assumptions.items() if arises.get(made, True)}

    def tests_of(self, assumption: Assumption, groups: int) -> list[NamedTest]:
        match assumption:
            case Assumption.POISSON_VARIANCE:
                return counts.overdispersion(self.fitted)
            case Assumption.COUNT_FREQUENCIES:
                return counts.frequency_tests(self.fitted, self.family)
            case Assumption.CALIBRATED_SHARES:
                return goodness_of_fit.hosmer_lemeshow(self.fitted, groups)
            case Assumption.CONSTANT_VARIANCE:
                return goodness_of_fit.constant_variance(self.fitted)
            case Assumption.INDEPENDENT_PEOPLE if self.model.outcome.grouped:
                return goodness_of_fit.against_saturated(self.fitted)
        return []

    @property
    def tests_of_shares(self) -> int:
        """The groups of a multinomial depend on its base, so each outcome takes a turn."""
        return 1 if self.model.base is None else len(self.categories)

    def tests_of_fit(self, groups: int) -> list[NamedTest]:
        """Overdispersion is tested also by a family that allows for it, to show whether that was needed."""
        tests = counts.overdispersion(self.fitted)
        for assumption in _AFTER_OVERDISPERSION:
            if assumption in self.family.assumptions:
                tests += self.tests_of(assumption, groups)
        if self.family.poisson_cells:
            tests += goodness_of_fit.against_saturated(self.fitted)
        return tests

    def other_links(self) -> list[OtherLink]:
        return refits.other_links(self.fitted)

    @property
    def link(self) -> str | None:
        return next((link for link, family in self.family.by_link().items() if family == self.family), None)

    # Whether the data can support it

    @property
    def offers_firth(self) -> bool:
        trusts_likelihood = self.fitted.variance.allows(Procedure.LIKELIHOOD_RATIO)
        return self.family.has_bias_score and trusts_likelihood and not self.model.specification.penalty

    @cached_property
    def _few_values(self) -> dict[str, list[float]]:
        return cases.few_valued(self.fitted)

    @cached_property
    def _screening_rows(self) -> Chunks[DataTable]:
        return refits.screening_rows(self.fitted)

    def cell_counts(self) -> list[CellCounts]:
        return cases.cell_counts(self.fitted, self.categories, self._few_values)

    def cases_per_slope(self) -> list[CasesPerSlope]:
        return cases.cases_per_slope(self.fitted, self.categories)

    def possible_codes(self) -> dict[str, list[float]] | None:
        schema = self.model.schema
        if len(schema.variables) == len(schema.levels):
            return None
        uses = Counter(column for variable in schema.variables.values() for column in variable.columns)
        straight = {name for name in self._few_values if uses[name] == 1 and name in schema.names}
        return {name: values for name, values in self._few_values.items() if name in straight and len(values) > 2}

    def with_dummies(self, column: str, values: list[float]) -> AddedTerms | None:
        return refits.with_dummies(self.fitted, self._screening_rows, column, values)

    def variance_inflation(self) -> dict[str, float]:
        return influence.variance_inflation(self.fitted)

    def cooks_distances(self) -> list[tuple[float, int]]:
        return influence.cooks_distances(self.fitted)
