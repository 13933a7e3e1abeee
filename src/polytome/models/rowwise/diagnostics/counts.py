"""Whether a model of counts has the right spread, and the right frequency of each count."""

from dataclasses import replace

import numpy as np

from polytome.arrays import Floats
from polytome.engine.likelihood import Chunk
from polytome.errors import ConvergenceError, LimitError
from polytome.families.base import Family
from polytome.models.diagnostics.answers import NamedTest
from polytome.models.diagnostics.frequencies import FEWEST_EXPECTED, Frequencies, frequency_test
from polytome.models.fitted import Fitted
from polytome.models.rowwise.diagnostics.observations import observer, sum_over_blocks, sum_rows
from polytome.models.rowwise.diagnostics.refits import unpenalised_maximum, unscaled_covariance
from polytome.models.rowwise.equations import GradientSums
from polytome.models.rowwise.structure import RowStructure
from polytome.models.significance import HypothesisTest, chi_squared, untestable

MOST_COUNT = 1_000
# Each count costs a pass over the likelihood. By default they stop at this one, or where this share of rows is covered.
_USUAL_TOP = 50
_USUAL_COVERAGE = 0.995
# A likelihood ratio below the first, or below the second as a share of the maximum, is the rounding of zero.
_NO_GAIN = 1e-8
_NO_RELATIVE_GAIN = 1e-13


def overdispersion(fitted: Fitted[RowStructure]) -> list[NamedTest]:
    """The likelihood ratio for no dispersion. That is a bound, so half of the null distribution is a point at zero."""
    if (pair := fitted.model.family.dispersion_pair) is None:
        return []
    try:
        plain, dispersed = (unpenalised_maximum(fitted, family) for family in pair)
    except ConvergenceError:
        return [NamedTest("Overdispersion", untestable(np.nan, "The model to compare with has no maximum."))]
    # With very many trials, the two families leave different parts to their constants.
    constants = [replace(fitted.model, family=family).loglik_constant(fitted.rows("test_fit")) for family in pair]
    statistic = 2 * (dispersed - plain + (constants[1] - constants[0]))
    name = next(predictor.label for predictor in pair[1].predictors if predictor.part is None)
    if statistic < max(_NO_GAIN, _NO_RELATIVE_GAIN * max(abs(plain), abs(fitted.estimate.value))):
        return [NamedTest("Overdispersion", chi_squared(0.0, 1, f"{name} is at its bound of 0."))]
    test = chi_squared(
        statistic, 1, f"Likelihood ratio of {name} = 0; the chi-squared p-value is halved for the bound."
    )
    return [NamedTest("Overdispersion", test._replace(p_value=test.p_value / 2))]


def observed_counts(fitted: Fitted[RowStructure], purpose: str, top: int | None = None) -> Floats:
    """The weight of each count from 0 to `top`, and then of all larger ones."""
    if top is not None and top > MOST_COUNT:
        raise LimitError(f"top={top!r} is past the limit of {MOST_COUNT:,} on the largest count shown.")
    rest = 1 + (_USUAL_TOP if top is None else top)
    counts = fitted.rows(purpose).compact.reduce(
        lambda chunk: np.bincount(np.minimum(chunk.y, rest).astype(np.intp), chunk.weights, rest + 1).astype(float)
    )
    if top is None:
        covering = int(np.searchsorted(np.cumsum(counts), _USUAL_COVERAGE * counts.sum()))
        rest = min(covering + 1, rest)
    return np.append(counts[:rest], counts[rest:].sum())


def frequencies(fitted: Fitted[RowStructure], family: Family, purpose: str, top: int | None) -> tuple[Floats, Floats]:
    observed = observed_counts(fitted, purpose, top)[:-1]
    shown = range(len(observed))
    return observed, sum_rows(fitted, purpose, lambda part, eta: family.probabilities(shown, eta).value @ part.weights)


def frequency_tests(fitted: Fitted[RowStructure], family: Family) -> list[NamedTest]:
    return [NamedTest("Observed against predicted counts", _frequency_test(fitted, family))]


def _frequency_test(fitted: Fitted[RowStructure], family: Family) -> HypothesisTest:
    likelihood, observe = fitted.model.likelihood, observer(fitted)
    observed = observed_counts(fitted, "test_fit")
    counts = range(len(observed) - 1)

    def block_sums(block: Chunk) -> tuple[Floats, Floats, GradientSums]:
        part, eta = observe(block)
        chances, slopes, _ = family.probabilities(counts, eta, True)
        weighted = chances * part.weights
        return weighted.sum(axis=1), weighted @ chances.T, likelihood.gradient_sums(block.matrix, slopes * part.weights)

    # A row holds a derivative for each count, so blocks are smaller than those of a fit.
    size = likelihood.block_rows() // 4
    expected, products, slope_sums = sum_over_blocks(fitted.rows("test_fit").compact, block_sums, size)
    sums = Frequencies(observed[:-1], expected, products, likelihood.gradient(slope_sums))
    if not np.isfinite(expected.sum() + sums.slopes.sum()):
        return untestable(np.nan, "Separation leaves some rows' predicted counts undetermined.")
    note = f"Counts in {{cells}} cells, each expecting at least {FEWEST_EXPECTED:g} rows."
    test = frequency_test(sums, observed.sum(), unscaled_covariance(fitted), note)
    return test or untestable(np.nan, "Too few rows, or counts too large, to compare frequencies.")
