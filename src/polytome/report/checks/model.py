"""Checks of the model's own assumptions."""

import numpy as np

from polytome.engine.variance.base import Procedure
from polytome.errors import OptionError
from polytome.families.binomial import Binomial
from polytome.families.counts import Count, Poisson, Wrapper
from polytome.families.ordered import Cuts
from polytome.inference.diagnostics.goodness_of_fit import (
    FitTest,
    against_saturated,
    constant_variance,
    count_frequencies,
    hosmer_lemeshow,
    overdispersion,
)
from polytome.inference.diagnostics.sensitivity import other_links
from polytome.inference.specific.iia.run import iia_table
from polytome.inference.specific.parallel_slopes import Relaxed
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel
from polytome.report.checks.findings import NOT_RUN, OK, WARNING, Finding, p_words

LEVEL = 0.01
"""Many checks run at once, so each is stricter than the usual 5%."""
_LEAST_MISFIT = 0.001
_LEAST_CHANGE = 0.01
_LEAST_GAIN = 5.0
_MOST_OUTCOMES = 12


def _has_slopes(fitted: Fitted[RowModel]) -> bool:
    return bool(fitted.model.layout.features.any())


def _judged(fitted: Fitted[RowModel], test: FitTest, fine: str, fault: str, advice: str) -> Finding:
    """On enough rows any model is rejected, so the misfit must also be large for each person."""
    if np.isnan(test.p_value):
        return Finding(NOT_RUN, test.note or "The test could not be made.")
    if test.p_value >= LEVEL:
        return Finding(OK, f"{fine} ({p_words(test.p_value)}).")
    if test.statistic - test.df < _LEAST_MISFIT * fitted.people:
        return Finding(OK, f"A departure shows in this many rows ({p_words(test.p_value)}), but it is slight.")
    return Finding(WARNING, f"{fault} ({p_words(test.p_value)}).", advice)


def _worst(tests: list[FitTest]) -> FitTest:
    """The smallest p-value of several, with Bonferroni's correction."""
    made = [test for test in tests if not np.isnan(test.p_value)]
    worst = min(made, key=lambda test: test.p_value, default=tests[0])
    return worst._replace(p_value=min(worst.p_value * len(made), 1.0)) if made else worst


def independence(fitted: Fitted[RowModel]) -> Finding | None:
    if fitted.model.base is None or len(fitted.model.outcomes) < 3 or not _has_slopes(fitted):
        return None
    if len(fitted.model.outcomes) > _MOST_OUTCOMES:
        return Finding(NOT_RUN, "With this many outcomes the test is slow.", "Run `test_iia`.")
    table = iia_table(fitted, "wald", 999, 0).fillna({"note": ""})
    # An F is a chi-squared divided by its degrees of freedom.
    scale = table["df"] if fitted.variance.df is not None else 1
    rows = table.assign(statistic=table["statistic"] * scale).itertuples()
    test = _worst([FitTest("", row.statistic, row.df, row.p_value, row.note, row.dropped) for row in rows])
    fine = "Dropping an outcome leaves the other odds alike, though this test detects little"
    advice = "Look for missing terms first. Then merge outcomes that are alike, or use `nested_logit`."
    return _judged(fitted, test, fine, f"The other odds change when {test.base!r} is dropped", advice)


def parallel_slopes(fitted: Fitted[RowModel]) -> Finding | None:
    model = fitted.model
    if model.outcome.reading != "ordinal" or len(model.outcomes) < 3 or not len(model.layout.wide[0]):
        return None
    # One fit gives every Wald test, where `test_parallel` refits for each term.
    relaxed = Relaxed(fitted)
    terms = list(relaxed.columns)
    overall, *each = relaxed.wald_tests([terms, *([term] for term in terms)], brant=True)
    ranked = sorted(zip(np.nan_to_num([verdict.p_value for verdict in each], nan=1.0), terms, strict=True))
    culprits = [term for p_value, term in ranked[:4] if p_value < LEVEL] or [ranked[0][1]]
    statistic = overall.statistic * (overall.df if overall.df_denominator else 1)
    test = FitTest("", statistic, overall.df, overall.p_value, overall.note)
    fault = f"The slopes differ between cuts, most clearly for {', '.join(culprits)}"
    advice = f"See `test_parallel`. Free them with nonparallel={culprits!r}, or use `multinomial`."
    return _judged(fitted, test, "The slopes are alike at every cut", fault, advice)


def dispersion(fitted: Fitted[RowModel]) -> Finding | None:
    family = fitted.model.family
    if not (fitted.model.outcome.grouped or (isinstance(family, Count) and isinstance(family.core, Poisson))):
        return None
    if fitted.variance.holds_under_misfit and not isinstance(family, Wrapper):
        return Finding(OK, "The errors are robust, so they hold under overdispersion too.")
    _require_independence(fitted)
    if fitted.model.outcome.grouped:
        fine, fault = "The rows vary no more than chance allows", "The rows vary more than independent people would"
        tests = against_saturated(fitted)
        return _judged(fitted, tests[0], fine, fault, "Errors are too small. Use vcov='HC1'.") if tests else None
    advice = (
        "Use dist='negbin'." if isinstance(family, Wrapper) else "Errors are too small. Use `negbin`, or vcov='HC1'."
    )
    fine, fault = "The counts vary no more than Poisson counts do", "The counts vary more than Poisson counts do"
    return _judged(fitted, overdispersion(fitted)[0], fine, fault, advice)


def variance(fitted: Fitted[RowModel]) -> Finding | None:
    if not fitted.model.family.quadratic or not _has_slopes(fitted):
        return None
    if fitted.variance.holds_under_misfit:
        return Finding(OK, "The errors are robust, so they hold under unequal variances too.")
    fine, fault = "The spread of the residuals is steady", "The spread of the residuals changes with the fitted value"
    return _judged(fitted, constant_variance(fitted), fine, fault, "Use vcov='HC3', or transform the outcome.")


def _require_independence(fitted: Fitted[RowModel]) -> None:
    if not fitted.variance.allows(Procedure.GOODNESS_OF_FIT):
        raise OptionError("The test is not valid with clusters, strata or sampling weights. Look at `plot_fit`.")


def goodness(fitted: Fitted[RowModel]) -> Finding | None:
    family = fitted.model.family
    if family.quadratic or not (isinstance(family, Count) or _has_slopes(fitted)):
        return None
    _require_independence(fitted)
    if isinstance(family, Count):
        fine, fault = "Each count is about as common as predicted", "Some counts are not as common as predicted"
        others = "another `dist`" if isinstance(family, Wrapper) else "`hurdle` or `zero_inflated` for the zeros"
        others = f"`negbin` for a long tail, or {others}" if isinstance(family, Poisson) else others
        return _judged(fitted, count_frequencies(fitted), fine, fault, f"See `plot_fit`. Try {others}.")
    if len(fitted.model.outcomes) > _MOST_OUTCOMES and fitted.model.base is not None:
        return Finding(NOT_RUN, "With this many outcomes the test is slow.", "Run `test_fit`.")
    tests = hosmer_lemeshow(fitted, 10)
    # One person in a cell that expects a tenth of one is enough to reject.
    steady = [test._replace(p_value=np.nan) if test.rough and test.p_value < LEVEL else test for test in tests]
    fine, fault = "Observed and predicted shares agree", "Observed and predicted shares disagree"
    return _judged(fitted, _worst(steady), fine, fault, "See `plot_fit`. Try curves such as ns(x, 3), or interactions.")


def link(fitted: Fitted[RowModel]) -> Finding | None:
    family = fitted.model.family
    if not isinstance(family, Binomial | Cuts) or not _has_slopes(fitted):
        return None
    if not (others := other_links(fitted)):
        return Finding(NOT_RUN, "No other link has a maximum.")
    best = max(others, key=lambda other: other.gain)
    if best.gain < _LEAST_GAIN:
        return Finding(OK, f"No other link fits clearly better than {family.link}.")
    finding = (
        f"The {best.link} link raises the log-likelihood by {best.gain:,.1f}, and moves predictions by "
        f"{100 * best.change:.1f} percentage points on average."
    )
    if best.change < _LEAST_CHANGE:
        return Finding(OK, finding)
    return Finding(WARNING, finding, f"Refit with link={best.link!r}, and compare `marginal_effects`.")
