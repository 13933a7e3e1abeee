"""The answers of a model with random effects to `Diagnostics`. Predictions are those averaged over the population."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from math import nan

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.threads import map_blocks
from polytome.data.columns import DataTable
from polytome.design.sample import column_numbers
from polytome.models.diagnostics.answers import CasesPerSlope, CellCounts, NullFit, OwnCheck
from polytome.models.diagnostics.base import Diagnostics
from polytome.models.diagnostics.observations import Observations
from polytome.models.fitted import Fitted
from polytome.models.mixed.factors import Factor
from polytome.models.mixed.fixed_fit import fixed_fit
from polytome.models.mixed.prediction.predictor import MixedPredictor, mixed_predictor
from polytome.models.mixed.structure import FEW_GROUPS, MixedStructure
from polytome.models.rowwise.diagnostics import counts
from polytome.models.rowwise.diagnostics.model import RowDiagnostics
from polytome.models.rowwise.diagnostics.null_model import slope_forms
from polytome.models.summaries import NullModel

# Laplace's approximation is biased for variances where groups hold fewer observations (Joe 2008).
_SMALL_GROUPS = 10
_RECOMMENDED_POINTS = 7


class MixedDiagnostics(Diagnostics[MixedStructure]):
    def __init__(self, fitted: Fitted[MixedStructure]) -> None:
        self.model = fitted.model
        self.fixed = RowDiagnostics(fixed_fit(fitted))
        super().__init__(fitted, self.fixed.categories)

    def null_fit(self) -> NullFit:
        """Another fit would take as long as this one, so the slopes get Wald's test."""
        forms = slope_forms(self.fixed.fitted)
        padded = np.pad(forms, [(0, 0), (0, self.model.likelihood.size - forms.shape[1])])
        # Satterthwaite's degrees of freedom would otherwise depend on the units of the columns.
        errors = self.fitted.variance.of_forms(padded).errors
        padded /= np.where(errors > 0, errors, 1.0)[:, None]
        return NullFit(nan, self.fitted.rank - len(forms), lambda: padded)

    def headline_measures(self, null: NullModel) -> dict[str, float]:
        return {}

    # Outcomes beside predictions

    @cached_property
    def _population(self) -> Fitted[MixedStructure]:
        return replace(self.fitted, model=replace(self.model, given=None))

    def observations(self, purpose: str) -> Chunks[Observations]:
        predictor = mixed_predictor(self._population, "response", None)
        return self.fitted.rows(purpose).tables.map(partial(_observations, predictor))

    def observer(self, purpose: str) -> Callable[[DataTable], list[tuple[Observations, Ints]]]:
        predictor = mixed_predictor(self._population, "response", None)
        return lambda table: [(_observations(predictor, table), np.arange(table.rows))]

    def count_frequencies(self, purpose: str, top: int | None) -> tuple[Floats, Floats]:
        if "rootogram" not in self.model.family.offers:
            return super().count_frequencies(purpose, top)
        observed = counts.observed_counts(self.fixed.fitted, purpose, top)[:-1]
        predictor = mixed_predictor(self._population, "probability", range(len(observed)))
        parts = self.fitted.rows(purpose).tables.view(partial(_observations, predictor))
        return observed, parts.reduce(lambda part: part.predicted @ part.weights)

    @property
    def dependence(self) -> str:
        return "random effects"

    # Whether the data can support it

    def cell_counts(self) -> list[CellCounts]:
        return self.fixed.cell_counts()

    def cases_per_slope(self) -> list[CasesPerSlope]:
        return self.fixed.cases_per_slope()

    def variance_inflation(self) -> dict[str, float]:
        return self.fixed.variance_inflation()

    def own_checks(self) -> list[OwnCheck]:
        return [*self.group_checks(), self._integration()]

    def group_checks(self) -> list[OwnCheck]:
        return [self._number_of_groups(), self._bounds()]

    def _number_of_groups(self) -> OwnCheck:
        fewest = min(self.model.factors, key=lambda factor: factor.sizes.groups)
        finding = f"There are {fewest.sizes.groups:,} groups of {fewest.name}."
        if fewest.sizes.groups >= FEW_GROUPS:
            return OwnCheck("Number of groups", finding)
        advice = "Their variance is poorly known. Distrust the tests of predictors that vary only between groups."
        return OwnCheck("Number of groups", finding, advice)

    def _bounds(self) -> OwnCheck:
        held = self.fitted.estimate.at_bound
        places = zip(self.model.factors, self.model.likelihood.places, strict=True)
        if names := [factor.name for factor, place in places if held[place].any()]:
            finding = f"A variance of zero or a perfect correlation was estimated for {' and '.join(names)}."
            return OwnCheck("Random effects", finding, "The fit's notes name the simpler model.")
        return OwnCheck("Random effects", "No variance is zero, and no correlation is perfect.")

    def _integration(self) -> OwnCheck:
        model, name = self.model, "Integration"
        if model.error is not None:
            finding = f"More points would move the estimates by {model.error.estimates:.1g} standard errors."
            return OwnCheck(name, finding, None if model.error.is_negligible else "Raise `quadrature`.")
        smallest = min(model.factors, key=lambda factor: factor.sizes.mean)
        size = smallest.sizes.mean * self.fitted.people / self.fitted.nobs
        if len(model.factors) == 1:
            finding = f"quadrature={model.points} was given, and its error was not measured."
            return OwnCheck(name, finding, "Leave out `quadrature` for the exact likelihood.")
        if model.points > 1:
            return OwnCheck(name, f"The nested effects are integrated with {model.points} points each.")
        finding = f"Laplace's approximation is used, and groups of {smallest.name} hold {size:.3g} on average."
        if size >= _SMALL_GROUPS:
            return OwnCheck(name, finding)
        advice = "In groups so small it understates variances. "
        if _are_nested(model.factors):
            return OwnCheck(name, finding, f"{advice}Refit with quadrature={_RECOMMENDED_POINTS}.")
        return OwnCheck(
            name, finding, f"{advice}Compare with the exact fit that has the effects of {smallest.name} alone."
        )


def _are_nested(factors: tuple[Factor, ...]) -> bool:
    return sorted(len(factor.within) for factor in factors) == list(range(len(factors)))


def _observations(predictor: MixedPredictor, table: DataTable) -> Observations:
    model = predictor.model
    predicted = np.zeros((len(predictor.quantity.outcomes), 0))
    if table.rows:
        size = predictor.block_rows("values")
        predicted = np.hstack(
            list(map_blocks(lambda rows: predictor.predict(table.take(rows)).values, table.rows, size))
        )
    if model.family.categories and not model.outcomes:
        predicted = np.concatenate([1 - predicted, predicted])
    name = model.specification.weights
    weights = column_numbers(table, name) if name else np.ones(table.rows)
    return Observations(model.outcome.encode(table, model.schema.states), weights, predicted)
