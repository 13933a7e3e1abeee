"""The negative binomial whose variance is a multiple of its mean (NB1)."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.special import betainc

from polytome.arrays import Array, Floats
from polytome.families.assumptions import Assumption, Assumptions, Remedy
from polytome.families.base import Family
from polytome.families.counts.base import FOR_THE_ZEROS, HIGHEST_LOG_MEAN, Count
from polytome.families.counts.poisson import DISPERSION, POISSON_ALPHA, Poisson
from polytome.families.records import LinearPredictor, Nesting, ResponseForm, Terms
from polytome.families.stable_sums import (
    STIRLING_FROM,
    half_deviances,
    log1p_ratio,
    log_own_mean,
    stirling_remainder,
)

LINEAR_DISPERSION = replace(
    DISPERSION, meaning="The dispersion is {figures}: a count's variance is (1 + alpha) x mean, and 0 would be Poisson."
)


@dataclass(frozen=True)
class LinearNegativeBinomial(Count):
    """Counts 0, 1, 2, ... with mean = exp(eta) and variance = (1 + alpha) mean, for alpha >= 0.

    With the size r = mean / alpha and p = 1 / (1 + alpha), P(Y = y) = Gamma(y + r) / (Gamma(r) y!) p^r (1 - p)^y.
    The likelihood is written to be smooth through alpha = 0, where it is the Poisson's.
    """

    response_form: ClassVar[ResponseForm | None] = "exponential"
    tail_outlives_mean: ClassVar[bool] = True

    @property
    def title(self) -> str:
        return "Negative binomial regression (linear variance)"

    @property
    def predictors(self) -> tuple[LinearPredictor, ...]:
        return LinearPredictor(None), LinearPredictor("alpha", None, LINEAR_DISPERSION)

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        # Alpha is the same in every row.
        return log_linear_negative_binomial(y, eta[0], eta[1, :1], information)

    def nesting(self, smaller: Family) -> Nesting | None:
        if isinstance(smaller, Poisson):
            return Nesting(self.same_labels(smaller), on_bound=True)
        return super().nesting(smaller)

    @property
    def dispersion_pair(self) -> tuple[Count, Count]:
        return Poisson(), self

    @property
    def assumptions(self) -> Assumptions:
        return {Assumption.COUNT_FREQUENCIES: Remedy(f"See `plot_fit`. Try variance='quadratic', or {FOR_THE_ZEROS}.")}

    def variance(self, eta: Floats) -> Floats:
        return np.exp(eta[0]) * (1 + eta[1])

    def tails(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        alpha = eta[1].max(initial=0.0)
        if alpha < POISSON_ALPHA:
            return Poisson().tails(y, eta)
        size = np.exp(eta[0].clip(-HIGHEST_LOG_MEAN, HIGHEST_LOG_MEAN)) / alpha
        return betainc(size, y + 1, 1 / (1 + alpha)), betainc(y + 1, size, alpha / (1 + alpha))

    def saturated(self, y: Array, eta: Floats) -> Floats:
        return np.where(y > 0, self.at_best_mean(np.maximum(y, 1), eta), 0.0)


@np.errstate(all="ignore")
def log_linear_negative_binomial(y: Floats, log_mean: Floats, alpha: Floats, information: bool) -> Terms:
    """The log-probability less `count_constant`, with derivatives in the log mean and alpha.

    `alpha` has one value, or one for each count.
    """
    held = log_mean.clip(-HIGHEST_LOG_MEAN, HIGHEST_LOG_MEAN)
    mean = np.exp(held)
    large = np.flatnonzero(y >= STIRLING_FROM)
    if len(large) == len(y):
        found = _by_stirling(y, mean, alpha)
    else:
        found = _by_factors(np.where(y < STIRLING_FROM, y, 0.0) if len(large) else y, mean, alpha)
        if len(large):
            found[:, large] = _by_stirling(y[large], mean[large], alpha[large] if len(alpha) > 1 else alpha)
    if len(low := np.flatnonzero((log_mean < held) & (y > 0))):
        # So small a mean is a plain factor of a positive count's probability.
        found[0, low] += log_mean[low] - held[low]
    return Terms(found[0], found[1:3], found[3:]) if information else Terms(found[0], found[1:3])


def _by_factors(y: Floats, mean: Floats, alpha: Floats) -> Floats:
    """For small counts: the value, two first derivatives and three of the information, as (6, n).

    The value is the sum over j < y of log(mean + j alpha), less (y + mean / alpha) log(1 + alpha).
    """
    counts = y.astype(np.intp)
    rows = np.repeat(np.arange(len(y)), counts)
    j = np.arange(float(len(rows))) - (np.cumsum(y) - y).take(rows)
    factors = mean.take(rows) + j * (alpha.take(rows) if len(alpha) > 1 else alpha)
    slopes = j / factors
    logs, slope, cross, square = (
        np.bincount(rows, values, len(y)) for values in (np.log(factors), slopes, slopes / factors, slopes * slopes)
    )
    shrink = 1 / (1 + alpha)
    ratio, ratio_slope, ratio_curvature = log1p_ratio(alpha, shrink, True)
    log_zero = -mean * ratio
    return np.array(
        [
            logs - y * np.log1p(alpha) + log_zero,
            y - alpha * slope + log_zero,
            slope - y * shrink - mean * ratio_slope,
            -log_zero - alpha * mean * cross,
            mean * (cross + ratio_slope),
            square - y * shrink**2 + mean * ratio_curvature,
        ]
    )


def _by_stirling(y: Floats, mean: Floats, alpha: Floats) -> Floats:
    """The same for large counts, in the saddle-point form of Loader (2000), where nothing large cancels."""
    return _saddle_point(y, mean, alpha) + _stirling_correction(y, mean, alpha)


def _saddle_point(y: Floats, mean: Floats, alpha: Floats) -> Floats:
    """Minus the half deviances of the count and of the size, which share their total in the ratio alpha : 1."""
    shrink = 1 / (1 + alpha)
    expected = (mean + alpha * y) * shrink
    gap = (y - mean) * shrink
    # The gap as a share of the size, one over one more than that share, and the share's derivative in alpha.
    share, kept = alpha * gap / mean, mean / expected
    share_slope = gap * shrink / mean
    ratio, ratio_slope, ratio_curvature = log1p_ratio(share, kept, True)
    score = gap * ratio
    scaled_square = gap * gap / mean
    # This is (1 - ratio) / share, which would cancel if written so.
    shortfall = kept + ratio_slope
    return np.array(
        [
            log_own_mean(y) - half_deviances(y, expected) - scaled_square * shortfall * alpha,
            score,
            scaled_square * shortfall,
            y * shrink * kept - score,
            score * shrink - gap * ratio_slope * share_slope,
            scaled_square * (2 * shortfall * shrink + (kept * kept - ratio_curvature) * share_slope),
        ]
    )


def _stirling_correction(y: Floats, mean: Floats, alpha: Floats) -> Floats:
    """What the saddle point leaves of log Gamma(y + size) - log Gamma(size), worked out in t = 1 / size."""
    t = alpha / mean
    shrink = 1 / (1 + y * t)
    damped = y * shrink
    of_total, of_size = stirling_remainder(t * shrink), stirling_remainder(t)
    value = of_total[0] - of_size[0] - np.log1p(y * t) / 2
    inner_slope = of_total[1] * shrink**2
    slope = inner_slope - of_size[1] - damped / 2
    curvature = of_total[2] * shrink**4 - 2 * damped * inner_slope - of_size[2] + damped**2 / 2
    mixed = slope + t * curvature
    return np.array([value, -t * slope, slope / mean, -t * mixed, mixed / mean, -curvature / mean**2])
