"""A choice model's null model, its choices beside their probabilities, and its test of fit."""

from collections.abc import Callable
from functools import partial

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.pieces import Pieces
from polytome.chunks.quantiles import Weighted
from polytome.data.columns import DataTable
from polytome.design.numbering import INTERCEPT
from polytome.design.sample import column_numbers
from polytome.engine.maximise import maximise
from polytome.engine.variance.base import Procedure
from polytome.families.assumptions import Assumption, Assumptions, Remedy
from polytome.linalg.arrowhead import Covariance
from polytome.models.choice.likelihoods.conditional import ConditionalLikelihood
from polytome.models.choice.prediction.probabilities import ChoiceProbabilities, SetBlock, choice_sets
from polytome.models.choice.structure import ChoiceStructure
from polytome.models.diagnostics.answers import NamedTest, NullFit
from polytome.models.diagnostics.base import Diagnostics, R
from polytome.models.diagnostics.collinearity import check_size, inflation_factors
from polytome.models.diagnostics.frequencies import FEWEST_EXPECTED, Frequencies, frequency_test
from polytome.models.diagnostics.measures import Classified, PseudoRSquared
from polytome.models.diagnostics.observations import Observations, group_limits
from polytome.models.fitted import Fitted
from polytome.models.significance import HypothesisTest, untestable
from polytome.models.summaries import NullModel

_RICHER_MODEL = Remedy("Look for missing attributes first. Then use `nested_logit` or `mixed_logit`.")
_RICHER_UTILITY = Remedy("See `plot_fit`. Try curves such as ns(x, 3), interactions, or more attributes.")


class ChoiceDiagnostics(Diagnostics[ChoiceStructure]):
    def __init__(self, fitted: Fitted[ChoiceStructure]) -> None:
        super().__init__(fitted, fitted.model.outcomes)
        self.model = fitted.model

    # Measures of fit

    def null_fit(self) -> NullFit:
        """The fit with constants only or, in a model without them, with equal shares."""
        model, sample = self.model, self.fitted.rows("the null model")
        constants = np.array([model.labels[feature].term == INTERCEPT for feature in model.features.tolist()])
        likelihood = ConditionalLikelihood(model.design.storage, model.features[constants])
        value = maximise(likelihood, sample.chunks, np.zeros(likelihood.size), sample.pilot).value
        if model.mixing is not None and not self.fitted.variance.allows(Procedure.LIKELIHOOD_RATIO):
            # The null is outside a log-normal coefficient's range, and on the bound of any spread: Wald's test fails.
            return NullFit(value, likelihood.size, None)

        if not model.refits_null_model:
            slopes = np.eye(model.likelihood.size)[model.free_slopes]
            return NullFit(value, likelihood.size, (lambda: slopes) if len(slopes) and model.mixing is None else None)

        def restrictions() -> Floats:
            units = np.eye(model.likelihood.size)
            slopes = model.likelihood.coefficients(units).T[~constants]
            return np.vstack([slopes, units[len(constants) :]])

        return NullFit(value, likelihood.size, restrictions)

    def headline_measures(self, null: NullModel) -> dict[str, float]:
        return self._pseudo_r_squared(null).headline()

    def likelihood_measures(self, null: NullModel, weight: float) -> dict[str, float]:
        return {**self._pseudo_r_squared(null).others(weight), "deviance": -2 * self.fitted.loglik}

    def _pseudo_r_squared(self, null: NullModel) -> PseudoRSquared:
        return PseudoRSquared.of(self.fitted, self.fitted.loglik, self.model.full_loglik(self.fitted, null.value))

    def prediction_measures(self) -> dict[str, float]:
        classified = self.sum_observations("stats", partial(Classified.of, categories=len(self.categories)))
        return classified.measures(self.fitted.weight_unit)

    # Choices beside predictions

    def observations(self, purpose: str) -> Chunks[Observations]:
        return Pieces(self.fitted.rows(purpose).tables.map(_by_block(self.fitted, lambda part, slopes, rows: part)))

    def sum_observations(self, purpose: str, function: Callable[[Observations], R]) -> R:
        return _total(self.fitted, purpose, lambda part, slopes: function(part))

    def observer(self, purpose: str) -> Callable[[DataTable], list[tuple[Observations, Ints]]]:
        return _by_block(self.fitted, lambda part, slopes, rows: (part, rows))

    # Tests of fit

    @property
    def dependence(self) -> str | None:
        return "several choices by one person" if self.model.identifiers.panel else super().dependence

    @property
    def assumptions(self) -> Assumptions:
        found = {}
        if self.model.nests:
            found[Assumption.UTILITY_MAXIMISATION] = Remedy("Choose other `nests`.")
        if self.model.mixing is not None:
            found[Assumption.ENOUGH_DRAWS] = Remedy("Use more `draws`.")
        if "test_iia" in self.model.offers and len(self.categories) > 2:
            found[Assumption.INDEPENDENT_ALTERNATIVES] = _RICHER_MODEL
        return {**found, Assumption.CALIBRATED_SHARES: _RICHER_UTILITY}

    def tests_of(self, assumption: Assumption, groups: int) -> list[NamedTest]:
        if assumption is not Assumption.CALIBRATED_SHARES:
            return []
        return [NamedTest("Observed against predicted choices", self._calibration_test(groups))]

    def _calibration_test(self, groups: int) -> HypothesisTest:
        """The alternatives on offer are grouped by their probability, and each set's choice falls in one group.

        Hosmer and Lemeshow's own statistic would take the alternatives of a set for independent trials.
        """
        fitted = self.fitted
        if fitted.estimate.limit is not None:
            return untestable(np.nan, "Separation makes some choices certain, so the test does not hold.")
        limits = group_limits(self.observations("test_fit").map(_chances_on_offer), groups)
        sums = _total(fitted, "test_fit", partial(_group_frequencies, limits), jacobian=True)
        note = f"Alternatives in {{cells}} groups by probability, each expecting at least {FEWEST_EXPECTED:g} choices."
        test = frequency_test(sums, sums.observed.sum(), self._inverse_information(), note)
        return test or untestable(np.nan, "Too few choices, or too few different predictions, to test.")

    def _inverse_information(self) -> Covariance:
        """Whatever errors were asked for."""
        fitted = self.fitted
        if not fitted.variance.holds_under_misfit:
            return fitted.variance.compact_covariance
        information = self.model.likelihood.total(
            fitted.estimate.theta, fitted.rows("test_fit").chunks, True
        ).information
        free = np.ix_(~fitted.estimate.at_bound, ~fitted.estimate.at_bound)
        inverse = np.zeros((self.model.likelihood.size,) * 2)
        inverse[free] = np.linalg.inv(np.asarray(information)[free])
        return inverse

    # Whether the data can support it

    def variance_inflation(self) -> dict[str, float]:
        """From the covariance of the columns within sets, which is the information where every coefficient is zero."""
        model, chunks = self.model, self.fitted.rows("variance inflation").chunks
        check_size(model.schema)
        information = model.conditional.total(np.zeros(len(model.features)), chunks, True).information
        to_internal = np.linalg.inv(model.to_user[model.features])
        covariance = np.zeros((model.schema.size, model.schema.size))
        covariance[np.ix_(model.features, model.features)] = to_internal.T @ (information @ to_internal)
        return inflation_factors(model.schema, covariance, covariance.diagonal() > 0)


def _by_block(
    fitted: Fitted[ChoiceStructure], function: Callable[[Observations, Floats, Ints], R], jacobian: bool = False
) -> Callable[[DataTable], list[R]]:
    """Applies a function to each block of sets, their derivatives if asked (size, places, n), and a row of each."""
    model, unit, probabilities = fitted.model, fitted.weight_unit, ChoiceProbabilities(fitted.model, fitted.estimate)
    weight_column = model.specification.weights

    def of_table(table: DataTable) -> list[R]:
        sets, chosen = choice_sets(model, table), model.chosen(table)
        weights = column_numbers(table, weight_column) / unit if weight_column else sets.weights

        def of_block(block: SetBlock) -> R:
            stack = probabilities.respond(block, jacobian)
            offered = np.where(block.present, sets.codes[block.rows], -1)
            choices: Ints = np.where(chosen[block.rows], offered, -1).max(axis=0)
            return function(Observations(choices, weights[block.rows[0]], stack[0], offered), stack[1:], block.rows[0])

        return list(probabilities.blocks(sets, of_block, jacobian))

    return of_table


def _total(
    fitted: Fitted[ChoiceStructure], purpose: str, function: Callable[[Observations, Floats], R], jacobian: bool = False
) -> R:
    results = fitted.rows(purpose).tables.view(
        _by_block(fitted, lambda part, slopes, rows: function(part, slopes), jacobian)
    )
    return Pieces(results).reduce(lambda result: result)


def _chances_on_offer(part: Observations) -> Weighted:
    """Each alternative's probability, weighted by the choices that it expects, so that groups expect alike."""
    possible = part.predicted > 0
    return Weighted(part.predicted[possible], (part.predicted * part.weights)[possible])


def _group_frequencies(limits: Floats, part: Observations, slopes: Floats) -> Frequencies:
    groups, sets = len(limits) + 1, len(part.y)
    codes = np.searchsorted(limits, part.predicted)
    cells = codes * sets + np.arange(sets)
    chances = np.bincount(cells.ravel(), part.predicted.ravel(), groups * sets).reshape(groups, sets)
    chosen = np.argmax(part.offered == part.y, axis=0)
    observed = np.bincount(codes[chosen, np.arange(sets)], part.weights, groups).astype(float)
    by_parameter = [np.bincount(codes.ravel(), (slope * part.weights).ravel(), groups) for slope in slopes]
    weighted = chances * part.weights
    return Frequencies(observed, weighted.sum(axis=1), weighted @ chances.T, np.array(by_parameter, float).T)
