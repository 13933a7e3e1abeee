"""Tests of goodness of fit."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, special

from polytome.arrays import Floats
from polytome.chunks.threads import sum_blocks
from polytome.engine.likelihood import Chunk
from polytome.engine.maximise import Optimum, maximise
from polytome.engine.variance.base import Procedure
from polytome.errors import ConvergenceError, OptionError
from polytome.families.base import Family
from polytome.families.count_math import half_deviances
from polytome.families.counts import Count, NegativeBinomial, Poisson
from polytome.inference.diagnostics.calibration import (
    kept_predictions,
    observed_and_expected,
    observed_counts,
)
from polytome.inference.diagnostics.classification import Scored, categories, row_model, scorer, sum_scored
from polytome.inference.intervals import tidy
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel
from polytome.models.rowwise.start import starting_values

_FEWEST_EXPECTED = 10.0


class FitTest(NamedTuple):
    test: str
    statistic: float = np.nan
    df: float = np.nan
    p_value: float = np.nan
    note: str | None = None
    base: str | None = None
    rough: bool = False
    """Too many cells expect too few people for the chi-squared distribution to hold."""


def goodness_table(fitted: Fitted[Any], groups: int = 10) -> Any:
    rows = goodness_tests(fitted, groups)
    numbers = {name: np.array([getattr(row, name) for row in rows], float) for name in ("statistic", "df", "p_value")}
    names: dict[str, Any] = {"test": [row.test for row in rows], "base": [row.base for row in rows]}
    return tidy({**names, **numbers, "note": [row.note for row in rows]})


def goodness_tests(fitted: Fitted[Any], groups: int = 10) -> list[FitTest]:
    model = row_model(fitted, "test_fit")
    if not fitted.variance.allows(Procedure.GOODNESS_OF_FIT):
        raise OptionError(
            "test_fit assumes independent rows of equal weight, so it is not valid with clusters, strata or sampling "
            "weights. Add the terms in doubt and use test_terms(method='wald'), or look at `plot_fit`."
        )
    if isinstance(model.family, Count):
        return [*overdispersion(fitted), count_frequencies(fitted), *against_saturated(fitted)]
    if not categories(model):
        return [constant_variance(fitted)]
    return [*hosmer_lemeshow(fitted, groups), *against_saturated(fitted)]


def against_saturated(fitted: Fitted[RowModel]) -> list[FitTest]:
    """Pearson's test and the deviance, for rows that are groups of people or cells of a table.

    Pearson's statistic has the right mean with two people in a row. The deviance needs large cells.
    """
    grouped = fitted.model.outcome.grouped
    if not (grouped or isinstance(fitted.model.family, Poisson)):
        return []

    def sums(scored: Scored) -> Floats:
        expected = scored.predicted * (scored.y.sum(axis=0) if grouped else 1)
        possible = expected > 0
        squares = np.where(possible, (scored.y - expected) ** 2 / expected, 0.0)
        deviances = 2 * np.where(possible, half_deviances(scored.y, expected), 0.0)
        cells = np.array([squares, deviances, possible, expected >= 5]).sum(axis=1)
        return np.vstack([cells, np.ones(len(scored.weights)), expected.sum(axis=0) > 1.5]) @ scored.weights

    pearson, deviance, cells, large, rows, groups = sum_scored(fitted, "test_fit", sums)
    infinite = 0 if fitted.estimate.limit is None else fitted.estimate.limit.space.shape[1]
    if (df := cells - rows * grouped - (fitted.rank - infinite)) < 1:
        return []
    tests = {"Pearson": pearson, "Deviance": deviance} if large >= 0.8 * cells else {}
    if grouped and groups >= 0.8 * rows:
        tests["Pearson"] = pearson
    return [
        FitTest(name, value, df, special.chdtrc(df, value), f"Against the saturated model: {value / df:.2f} per df.")
        for name, value in tests.items()
    ]


def hosmer_lemeshow(fitted: Fitted[RowModel], groups: int) -> list[FitTest]:
    """With the multinomial (Fagerland, Hosmer and Bofin 2008) and ordinal (Fagerland and Hosmer 2013) forms."""
    model, scored = fitted.model, kept_predictions(fitted, "test_fit")
    size, extra = len(categories(model)), 0
    scores: dict[str | None, Floats]
    if model.base is not None:
        name, scores = "Hosmer-Lemeshow (multinomial)", dict(zip(model.outcomes, 1 - np.eye(size), strict=True))
    else:
        name, scores = "Hosmer-Lemeshow" + " (ordinal)" * bool(model.outcomes), {None: np.arange(float(size))}
        # Parallel slopes are one line through the groups for all cuts, which leaves more to test.
        extra = size - 2 if len(model.layout.wide[0]) else 0
    rows = []
    for base, values in scores.items():
        observed, expected = observed_and_expected(scored, partial(_score, values), groups)
        found = observed.shape[1]
        if (df := (found - 2) * (size - 1) + extra) < 1 or found < 2:
            rows.append(FitTest(name, note="Too few different predictions to test.", base=base))
            continue
        possible = expected > 0
        statistic = float(np.sum((observed - expected)[possible] ** 2 / expected[possible]))
        notes = [f"Ties leave {found} groups."] * (found < groups)
        if rough := (small := int(np.count_nonzero(expected < 1))) > expected.size / 10:
            notes.append(f"{small} of {expected.size} cells expect under one person, so the p-value is rough.")
        rows.append(FitTest(name, statistic, df, special.chdtrc(df, statistic), " ".join(notes) or None, base, rough))
    return rows


def _score(values: Floats, scored: Scored) -> Floats:
    return values @ scored.predicted


def refit_family(fitted: Fitted[RowModel], family: Family) -> Optimum:
    """The unpenalised maximum of another family on the same rows and terms."""
    sample, likelihood = fitted.rows("refitting"), replace(fitted.model, family=family).likelihood
    return maximise(
        likelihood, sample.compact, starting_values(likelihood, sample.pilot or sample.compact), sample.pilot
    )


def overdispersion(fitted: Fitted[RowModel]) -> list[FitTest]:
    """The likelihood ratio for alpha = 0. That is a bound, so half of the null distribution is a point at zero."""
    family = fitted.model.family
    assert isinstance(family, Count)
    count = family.core
    if isinstance(count, NegativeBinomial) and count.size:
        return []

    def maximum(other: Count) -> float:
        if other == count and not fitted.model.specification.penalty:
            return fitted.estimate.value
        return refit_family(fitted, family.with_core(other)).value

    try:
        statistic = 2 * (maximum(NegativeBinomial()) - maximum(Poisson()))
    except ConvergenceError:
        return [FitTest("Overdispersion", note="The model to compare with has no maximum.")]
    if statistic < max(1e-8, 1e-13 * abs(fitted.estimate.value)):
        return [FitTest("Overdispersion", 0.0, 1, 1.0, "alpha is at its bound of 0.")]
    note = "Likelihood ratio of alpha = 0; the chi-squared p-value is halved for the bound."
    return [FitTest("Overdispersion", statistic, 1, special.chdtrc(1, statistic) / 2, note)]


def model_covariance(fitted: Fitted[RowModel]) -> Any:
    """The inverse information, whatever errors were asked for: an array or a `LowRank`."""
    model, estimate = fitted.model, fitted.estimate
    if not fitted.variance.holds_under_misfit and not model.family.quadratic:
        return fitted.variance.compact_covariance
    sample = fitted.rows("the information")
    start = sample.start if estimate.limit else estimate.theta
    return maximise(model.objective, sample.compact, start).compact_inverse


def count_frequencies(fitted: Fitted[RowModel]) -> FitTest:
    """Observed against predicted counts, with a variance that allows for the estimates (Andrews 1988)."""
    name, likelihood, score_block = "Observed against predicted counts", fitted.model.likelihood, scorer(fitted)
    observed = observed_counts(fitted, "test_fit")
    family, top = fitted.model.family, len(observed) - 2
    assert isinstance(family, Count)

    def block_sums(block: Chunk) -> Any:
        scored = score_block(block)
        chances, slopes, _ = family.probabilities(range(top + 1), scored.eta, True)
        weighted = chances * scored.weights
        return weighted.sum(axis=1), weighted @ chances.T, likelihood.gradient_sums(block.x, slopes * scored.weights)

    size = likelihood.block_rows() // 4
    expected, products, sums = fitted.rows("test_fit").compact.reduce(
        lambda chunk: sum_blocks(lambda rows: block_sums(chunk.take(rows)), len(chunk), size)
    )
    slopes = likelihood.gradient(sums)
    if not np.isfinite(expected.sum() + slopes.sum()):
        return FitTest(name, note="Separation leaves some rows' predicted counts undetermined.")
    cells = _merged_cells(expected, observed.sum())
    if len(cells):
        variance = cells @ (np.diag(expected) - products) @ cells.T
        variance += 1e-9 * np.diag(cells @ expected)
        slopes = cells @ slopes
        shares, axes = linalg.eigh(variance - slopes @ (model_covariance(fitted) @ slopes.T), variance)
        # Estimation all but fixes some combinations, such as the mean, and they hold no evidence.
        if df := int(np.count_nonzero(free := shares > 0.2)):
            statistic = float(np.sum((axes[:, free].T @ cells @ (observed[:-1] - expected)) ** 2 / shares[free]))
            note = f"Counts in {len(cells) + 1} cells, each expecting at least {_FEWEST_EXPECTED:g} rows."
            return FitTest(name, statistic, df, special.chdtrc(df, statistic), note)
    return FitTest(name, note="Too few rows, or counts too large, to compare frequencies.")


def _merged_cells(expected: Floats, total: float) -> Floats:
    """Indicators of runs of counts that expect enough rows. The last cell, of all that remain, is left implicit."""
    cells, start = [], 0
    counts, running = np.arange(len(expected)), np.concatenate([[0.0], np.cumsum(expected)])
    for stop in range(1, len(running)):
        if min(running[stop] - running[start], total - running[stop]) >= _FEWEST_EXPECTED:
            cells.append((counts >= start) & (counts < stop))
            start = stop
    return np.array(cells, float)


def constant_variance(fitted: Fitted[RowModel]) -> FitTest:
    """Koenker's (1981) form of the Breusch-Pagan test, against a variance that moves with the fitted value."""
    name, analytic = "Constant variance (Breusch-Pagan)", fitted.weighting.by_precision
    centre = sum_scored(fitted, "test_fit", lambda scored: scored.weights @ scored.predicted[0]) / fitted.nobs

    def sums(scored: Scored) -> Floats:
        squares = (scored.y - scored.predicted[0]) ** 2 * (scored.weights if analytic else 1)
        columns = np.array([np.ones(len(squares)), scored.predicted[0] - centre, squares])
        return (columns if analytic else columns * scored.weights) @ columns.T

    moments = sum_scored(fitted, "test_fit", sums) / fitted.nobs
    covariance = moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:])
    scale = centre**2 + covariance[0, 0]
    if covariance[0, 0] <= 1e-26 * scale or moments[0, 2] <= 1e-26 * scale or covariance[1, 1] <= 0:
        return FitTest(name, note="The fitted values or the residuals do not vary.")
    statistic = float(fitted.nobs * covariance[0, 1] ** 2 / covariance[0, 0] / covariance[1, 1])
    return FitTest(name, statistic, 1, special.chdtrc(1, statistic))
