"""Checks of the assumptions that a model declares. What to do about a failure is the model's own advice."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polytome.errors import OptionError
from polytome.families.assumptions import Assumption, Remedy
from polytome.inference.specific import evidence
from polytome.models.base import Model
from polytome.models.diagnostics.answers import NamedTest
from polytome.models.diagnostics.base import Diagnostics
from polytome.models.significance import HypothesisTest
from polytome.report.checks.findings import NOT_RUN, OK, WARNING, Finding, p_words

LEVEL = 0.01
"""Many checks run at once, so each is stricter than the usual 5%."""
# On enough rows any model is rejected, so a chi-squared must also exceed its degrees of freedom by this per person.
_LEAST_MISFIT = 0.001
# Another link matters if it raises the log-likelihood by so much, and moves so much probability.
_LEAST_GAIN = 5.0
_LEAST_CHANGE = 0.01
# With more outcomes, a test for each of them would be most of the time that `diagnose` takes.
_MOST_OUTCOMES = 12
# The same goes for a refit with more rows times draws.
_MOST_SIMULATED = 30_000_000
# In standard errors. Simulation then adds about 1% to an estimate's variance.
_MOST_MOVE = 0.1
# Hosmer and Lemeshow's deciles.
_GROUPS = 10
_MOST_NAMED = 4


def _judged(diagnostics: Diagnostics[Model], test: HypothesisTest, fine: str, fault: str, advice: str) -> Finding:
    if np.isnan(test.p_value):
        return Finding(NOT_RUN, test.note or "The test could not be made.")
    if test.p_value >= LEVEL:
        return Finding(OK, f"{fine} ({p_words(test.p_value)}).")
    # An F is a chi-squared divided by its degrees of freedom.
    chi_squared = test.statistic * test.df if test.df_denominator else test.statistic
    if chi_squared - test.df < _LEAST_MISFIT * diagnostics.fitted.people:
        return Finding(OK, f"A departure shows in this many rows ({p_words(test.p_value)}), but it is slight.")
    return Finding(WARNING, f"{fault} ({p_words(test.p_value)}).", advice)


def _worst(tests: list[NamedTest]) -> NamedTest:
    """The smallest p-value of several, with Bonferroni's correction."""
    made = [test for test in tests if not np.isnan(test.result.p_value)]
    if not made:
        return tests[0]
    worst = min(made, key=lambda test: test.result.p_value)
    return worst._replace(result=worst.result._replace(p_value=min(worst.result.p_value * len(made), 1.0)))


def _require_independence(diagnostics: Diagnostics[Model]) -> None:
    if dependence := diagnostics.dependence:
        raise OptionError(f"The test is not valid with {dependence}. Look at `plot_fit`.")


def independent_odds(diagnostics: Diagnostics[Model], remedy: Remedy) -> Finding:
    if len(diagnostics.categories) > _MOST_OUTCOMES:
        return Finding(NOT_RUN, "With this many outcomes the test is slow.", "Run `test_iia`.")
    worst = _worst(evidence.without_each_outcome(diagnostics.fitted))
    fine = "Dropping an outcome leaves the other odds alike, though this test detects little"
    fault = f"The other odds change when {worst.name!r} is dropped"
    return _judged(diagnostics, worst.result, fine, fault, remedy.advice)


def independent_alternatives(diagnostics: Diagnostics[Model], remedy: Remedy) -> Finding:
    if len(diagnostics.categories) > _MOST_OUTCOMES:
        return Finding(NOT_RUN, "With this many alternatives the test is slow.", "Run `test_iia`.")
    worst = _worst(evidence.without_each_outcome(diagnostics.fitted))
    if np.isnan(worst.result.p_value):
        return Finding(NOT_RUN, "The model leaves nothing to test.")
    fine = "Dropping an alternative leaves the coefficients alike"
    fault = f"The coefficients change when {worst.name!r} is dropped"
    return _judged(diagnostics, worst.result, fine, fault, remedy.advice)


def nests(diagnostics: Diagnostics[Model], remedy: Remedy) -> Finding:
    dissimilarities, p_value = evidence.dissimilarities(diagnostics.fitted)
    test = f"against no nests, {p_words(p_value)}"
    if above := [name for name, value in dissimilarities.items() if value > 1]:
        finding = f"{', '.join(above)} above 1 does not agree with utility maximisation ({test})."
        return Finding(WARNING, finding, remedy.advice)
    return Finding(OK, f"Every dissimilarity is between 0 and 1 ({test}).")


def simulation(diagnostics: Diagnostics[Model], remedy: Remedy) -> Finding:
    if evidence.simulated_rows(diagnostics.fitted) > _MOST_SIMULATED:
        return Finding(NOT_RUN, "A refit with more draws is slow on this many rows.", "Run `check_draws`.")
    draws, moved = evidence.with_more_draws(diagnostics.fitted)
    finding = f"With {draws:,} draws the estimates move by at most {moved:.2f} standard errors."
    return Finding(OK, finding) if moved <= _MOST_MOVE else Finding(WARNING, finding, remedy.advice)


def parallel_slopes(diagnostics: Diagnostics[Model], remedy: Remedy) -> Finding:
    overall, by_term = evidence.slopes_across_cuts(diagnostics.fitted)
    ranked = sorted((np.nan_to_num(test.p_value, nan=1.0), term) for term, test in by_term.items())
    culprits = [term for p_value, term in ranked[:_MOST_NAMED] if p_value < LEVEL] or [ranked[0][1]]
    fine = "The slopes are alike at every cut"
    fault = f"The slopes differ between cuts, most clearly for {', '.join(culprits)}"
    return _judged(diagnostics, overall, fine, fault, remedy.advice.format(terms=culprits))


@dataclass(frozen=True)
class _TestOfFit:
    """A check that judges a row of `test_fit`."""

    assumption: Assumption
    fine: str
    fault: str
    failure: str = "a misfit"
    """What robust errors hold under, where they are a remedy."""

    def __call__(self, diagnostics: Diagnostics[Model], remedy: Remedy) -> Finding | None:
        if remedy.robust_errors_suffice and diagnostics.fitted.variance.holds_under_misfit:
            return Finding(OK, f"The errors are robust, so they hold under {self.failure} too.")
        _require_independence(diagnostics)
        tests = diagnostics.tests_of(self.assumption, _GROUPS)
        return _judged(diagnostics, tests[0].result, self.fine, self.fault, remedy.advice) if tests else None


_poisson_variance = _TestOfFit(
    Assumption.POISSON_VARIANCE,
    "The counts vary no more than Poisson counts do",
    "The counts vary more than Poisson counts do",
    "overdispersion",
)
_independent_people = _TestOfFit(
    Assumption.INDEPENDENT_PEOPLE,
    "The rows vary no more than chance allows",
    "The rows vary more than independent people would",
    "overdispersion",
)
_constant_variance = _TestOfFit(
    Assumption.CONSTANT_VARIANCE,
    "The spread of the residuals is steady",
    "The spread of the residuals changes with the fitted value",
    "unequal variances",
)
_count_frequencies = _TestOfFit(
    Assumption.COUNT_FREQUENCIES,
    "Each count is about as common as predicted",
    "Some counts are not as common as predicted",
)


def calibrated_shares(diagnostics: Diagnostics[Model], remedy: Remedy) -> Finding:
    _require_independence(diagnostics)
    if diagnostics.tests_of_shares > _MOST_OUTCOMES:
        return Finding(NOT_RUN, "With this many outcomes the test is slow.", "Run `test_fit`.")
    tests = [_unless_rough(test) for test in diagnostics.tests_of(Assumption.CALIBRATED_SHARES, _GROUPS)]
    fine, fault = "Observed and predicted shares agree", "Observed and predicted shares disagree"
    return _judged(diagnostics, _worst(tests).result, fine, fault, remedy.advice)


def _unless_rough(test: NamedTest) -> NamedTest:
    """A rough test's rejection does not count: one person in a cell that expects a tenth of one is enough for it."""
    if test.result.rough and test.result.p_value < LEVEL:
        return test._replace(result=test.result._replace(p_value=np.nan))
    return test


def link(diagnostics: Diagnostics[Model], remedy: Remedy) -> Finding:
    if not (others := diagnostics.other_links()):
        return Finding(NOT_RUN, "No other link has a maximum.")
    best = max(others, key=lambda other: other.gain)
    if best.gain < _LEAST_GAIN:
        return Finding(OK, f"No other link fits clearly better than {diagnostics.link}.")
    finding = (
        f"The {best.link} link raises the log-likelihood by {best.gain:,.1f}, and moves predictions by "
        f"{100 * best.change:.1f} percentage points on average."
    )
    if best.change < _LEAST_CHANGE:
        return Finding(OK, finding)
    return Finding(WARNING, finding, remedy.advice.format(link=best.link))


CHECKS: dict[Assumption, tuple[str, Callable[[Diagnostics[Model], Remedy], Finding | None]]] = {
    Assumption.INDEPENDENT_ODDS: ("Irrelevant alternatives", independent_odds),
    Assumption.INDEPENDENT_ALTERNATIVES: ("Irrelevant alternatives", independent_alternatives),
    Assumption.UTILITY_MAXIMISATION: ("Nests", nests),
    Assumption.ENOUGH_DRAWS: ("Simulation error", simulation),
    Assumption.PARALLEL_SLOPES: ("Parallel slopes", parallel_slopes),
    Assumption.POISSON_VARIANCE: ("Overdispersion", _poisson_variance),
    Assumption.INDEPENDENT_PEOPLE: ("Overdispersion", _independent_people),
    Assumption.CONSTANT_VARIANCE: ("Constant variance", _constant_variance),
    Assumption.CALIBRATED_SHARES: ("Goodness of fit", calibrated_shares),
    Assumption.COUNT_FREQUENCIES: ("Goodness of fit", _count_frequencies),
    Assumption.LINK: ("Link", link),
}
"""In the order of the table, each with its name there."""
