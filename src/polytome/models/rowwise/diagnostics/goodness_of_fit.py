"""Hosmer and Lemeshow's test, the tests against the saturated model, and that of constant variance."""

import numpy as np

from polytome.arrays import Floats
from polytome.families.stable_sums import half_deviances
from polytome.models.diagnostics.answers import NamedTest
from polytome.models.diagnostics.observations import Observations, observed_and_expected
from polytome.models.fitted import Fitted
from polytome.models.rowwise.diagnostics.observations import kept_observations, sum_rows
from polytome.models.rowwise.structure import RowStructure
from polytome.models.significance import HypothesisTest, chi_squared, untestable

# Cochran's (1954) rule for the chi-squared approximation: four cells in five expect five people or more.
_LARGE_CELL = 5
_MOST_CELLS = 0.8
# Between the one person of a single row and the two of the smallest group.
_GROUP = 1.5
# Hosmer and Lemeshow's p-value is rough once this share of the cells expect under one person.
_SPARSE_SHARE = 0.1
# A variance below this share of the mean square is rounding: about a thousand units in the last digit, squared.
_NO_VARIANCE = 1e-26


def against_saturated(fitted: Fitted[RowStructure]) -> list[NamedTest]:
    """Pearson's test and the deviance, for rows that are groups of people or Poisson cells of a table.

    Pearson's statistic has the right mean with two people in a row. The deviance needs large cells.
    """
    grouped = fitted.model.outcome.grouped

    def sums(part: Observations, eta: Floats) -> Floats:
        expected = part.predicted * part.y.sum(axis=0) if grouped else part.predicted
        possible = expected > 0
        squares = np.where(possible, (part.y - expected) ** 2 / expected, 0.0)
        deviances = 2 * np.where(possible, half_deviances(part.y, expected), 0.0)
        cells = np.array([squares, deviances, possible, expected >= _LARGE_CELL]).sum(axis=1)
        return np.vstack([cells, np.ones(len(part.weights)), expected.sum(axis=0) > _GROUP]) @ part.weights

    pearson, deviance, cells, large_cells, rows, groups = sum_rows(fitted, "test_fit", sums)
    infinite = 0 if fitted.estimate.limit is None else fitted.estimate.limit.space.shape[1]
    fixed_totals = rows if grouped else 0
    df = round(cells - fixed_totals - (fitted.rank - infinite))
    if df < 1:
        return []
    statistics = {}
    if large_cells >= _MOST_CELLS * cells:
        statistics = {"Pearson": pearson, "Deviance": deviance}
    elif grouped and groups >= _MOST_CELLS * rows:
        statistics = {"Pearson": pearson}
    return [
        NamedTest(name, chi_squared(value, df, f"Against the saturated model: {value / df:.2f} per df."))
        for name, value in statistics.items()
    ]


def hosmer_lemeshow(fitted: Fitted[RowStructure], groups: int) -> list[NamedTest]:
    """With the multinomial (Fagerland, Hosmer and Bofin 2008) and ordinal (Fagerland and Hosmer 2013) forms."""
    model, observations = fitted.model, kept_observations(fitted, "test_fit")
    categories = len(model.family.categories)
    if model.base is not None:
        name = "Hosmer-Lemeshow (multinomial)"
        return [
            _group_test(name, *observed_and_expected(observations, not_base, groups), groups)._replace(base=base)
            for base, not_base in zip(model.outcomes, 1 - np.eye(categories), strict=True)
        ]
    name = "Hosmer-Lemeshow (ordinal)" if model.outcomes else "Hosmer-Lemeshow"
    # Parallel slopes are one line through the groups for all cuts, which leaves more to test.
    extra_df = categories - 2 if len(model.layout.wide[0]) else 0
    levels = np.arange(float(categories))
    return [_group_test(name, *observed_and_expected(observations, levels, groups), groups, extra_df)]


def _group_test(name: str, observed: Floats, expected: Floats, asked: int, extra_df: int = 0) -> NamedTest:
    categories, groups = observed.shape
    df = (groups - 2) * (categories - 1) + extra_df
    if df < 1 or groups < 2:
        return NamedTest(name, untestable(np.nan, "Too few different predictions to test."))
    possible = expected > 0
    statistic = float(np.sum((observed - expected)[possible] ** 2 / expected[possible]))
    small = int(np.count_nonzero(expected < 1))
    rough = small > _SPARSE_SHARE * expected.size
    notes = []
    if groups < asked:
        notes.append(f"Ties leave {groups} groups.")
    if rough:
        notes.append(f"{small} of {expected.size} cells expect under one person, so the p-value is rough.")
    return NamedTest(name, chi_squared(statistic, df, " ".join(notes) or None)._replace(rough=rough))


def constant_variance(fitted: Fitted[RowStructure]) -> list[NamedTest]:
    return [NamedTest("Constant variance (Breusch-Pagan)", _koenker_test(fitted))]


def _koenker_test(fitted: Fitted[RowStructure]) -> HypothesisTest:
    """Koenker's (1981) form of the test: n times the R² of the squared residuals on the fitted values."""
    analytic = fitted.weighting.by_precision
    centre = sum_rows(fitted, "test_fit", lambda part, eta: part.weights @ part.predicted[0]) / fitted.nobs

    def sums(part: Observations, eta: Floats) -> Floats:
        squares = (part.y - part.predicted[0]) ** 2
        if analytic:
            squares *= part.weights
        columns = np.array([np.ones(len(squares)), part.predicted[0] - centre, squares])
        return (columns if analytic else columns * part.weights) @ columns.T

    moments = sum_rows(fitted, "test_fit", sums) / fitted.nobs
    means = moments[0, 1:]
    (of_fitted, covariance), (_, of_squares) = moments[1:, 1:] - np.outer(means, means)
    rounding = _NO_VARIANCE * (centre**2 + of_fitted)
    if of_fitted <= rounding or means[1] <= rounding or of_squares <= 0:
        return untestable(np.nan, "The fitted values or the residuals do not vary.")
    return chi_squared(fitted.nobs * covariance**2 / of_fitted / of_squares, 1)
