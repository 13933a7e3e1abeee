"""How groups differ in a sample of independent rows: tests, and standardised differences."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from polytome.arrays import Floats
from polytome.inference.table1.summaries import Moments, pooled_moments

# Cochran's rule: the chi-squared holds if no cell expects under 1, and at most a fifth of them under 5.
_LEAST_EXPECTED = 1
_SMALL_EXPECTED = 5
_MOST_SMALL_CELLS = 0.2
FISHER_DRAWS = 19_999
"""They give a p-value of 0.05 an error of 0.0015."""
_CELLS_PER_BATCH = 1_000_000
_SEED = 0
# What rounding leaves of a difference in shares.
_ROUNDING = 1e-9


class GroupTest(NamedTuple):
    """A test that a variable is alike in all groups. One that is impossible has only a `note`."""

    method: str | None = None
    statistic: float = np.nan
    df: float = np.nan
    df_denominator: float = np.nan
    p_value: float = np.nan
    note: str | None = None


def f_test(method: str, statistic: float, df: float, df_denominator: float) -> GroupTest:
    return GroupTest(method, statistic, df, df_denominator, float(special.fdtrc(df, df_denominator, statistic)))


def _chi_squared_test(method: str, statistic: float, df: int) -> GroupTest:
    return GroupTest(method, statistic, df, p_value=float(special.chdtrc(df, statistic)))


def expected_counts(counts: Floats) -> Floats:
    return np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()


def pearson_statistic(counts: Floats) -> float:
    expected = expected_counts(counts)
    return float(((counts - expected) ** 2 / expected).sum())


def association_test(counts: Floats) -> GroupTest:
    """Of a table with no empty row or column: Pearson's test or, where the counts are too small for it, Fisher's."""
    expected = expected_counts(counts)
    if expected.min() >= _LEAST_EXPECTED and np.mean(expected < _SMALL_EXPECTED) <= _MOST_SMALL_CELLS:
        levels, groups = counts.shape
        return _chi_squared_test("Pearson's chi-squared test", pearson_statistic(counts), (levels - 1) * (groups - 1))
    # It takes half a second to import.
    from scipy import stats

    table = counts.astype(np.int64)
    if table.shape == (2, 2):
        return GroupTest("Fisher's exact test", p_value=float(stats.fisher_exact(table).pvalue))
    batch = max(_CELLS_PER_BATCH // table.size, 1)
    simulation = stats.MonteCarloMethod(n_resamples=FISHER_DRAWS, batch=batch, rng=np.random.default_rng(_SEED))
    p_value = float(stats.fisher_exact(table, method=simulation).pvalue)
    return GroupTest("Fisher's exact test by simulation", p_value=p_value)


def welch_test(groups: Sequence[Moments], by_frequency: bool) -> GroupTest:
    """That the means are equal, whatever the variances (Welch 1951). With two groups, F is the square of his t."""
    counts = np.array([group.observations(by_frequency) for group in groups])
    if counts.min() < 2:
        return GroupTest(note="a group has only one value")
    means = np.array([group.mean for group in groups])
    squared_errors = np.array([group.variance(by_frequency) for group in groups]) / counts
    if len(groups) == 2 and squared_errors.any():
        df = squared_errors.sum() ** 2 / (squared_errors**2 / (counts - 1)).sum()
        return f_test("Welch's t test", (means[1] - means[0]) ** 2 / squared_errors.sum(), 1, df)
    if not squared_errors.all():
        return GroupTest(note="it does not vary within a group")
    size = len(groups)
    precisions = 1 / squared_errors
    between = precisions @ (means - np.average(means, weights=precisions)) ** 2 / (size - 1)
    unevenness = ((1 - precisions / precisions.sum()) ** 2 / (counts - 1)).sum() / (size**2 - 1)
    return f_test("Welch's ANOVA", between / (1 + 2 * (size - 2) * unevenness), size - 1, 1 / (3 * unevenness))


def rank_test_name(groups: int) -> str:
    return "Wilcoxon rank-sum test" if groups == 2 else "Kruskal-Wallis test"


def rank_test(ranks: Sequence[Moments]) -> GroupTest:
    """Kruskal and Wallis's, as the share of the ranks' variance that lies between groups, which allows for ties."""
    pooled = pooled_moments(ranks)
    between = sum(group.weight * (group.mean - pooled.mean) ** 2 for group in ranks)
    statistic = (pooled.weight - 1) * between / pooled.squares
    return _chi_squared_test(rank_test_name(len(ranks)), statistic, len(ranks) - 1)


def standardised_means(groups: Sequence[Moments], by_frequency: bool) -> float:
    """The absolute difference of two means over the root of their mean variance, averaged over all pairs of groups."""

    def difference(first: Moments, second: Moments) -> float:
        spread = np.sqrt((first.variance(by_frequency) + second.variance(by_frequency)) / 2)
        gap = abs(first.mean - second.mean)
        if spread == 0:
            return np.inf if gap else 0.0
        return gap / spread

    return float(np.mean([difference(*pair) for pair in combinations(groups, 2)]))


def standardised_shares(weights: Floats) -> float:
    """The same for a table of levels by groups, as the Mahalanobis distance of Yang and Dalton (2012)."""

    def difference(first: Floats, second: Floats) -> float:
        # With m the mean of the two sets of shares and d their difference, the mean of the two multinomial covariances
        # is diag(m) - mm' - dd'/4. Sherman and Morrison's formula inverts it.
        mean = (first + second) / 2
        distance = ((first - second)[mean > 0] ** 2 / mean[mean > 0]).sum()
        overlap = 1 - distance / 4
        return np.sqrt(distance / overlap) if overlap > _ROUNDING else np.inf

    shares = weights / weights.sum(axis=0)
    return float(np.mean([difference(*pair) for pair in combinations(shares.T, 2)]))
