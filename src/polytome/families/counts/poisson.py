"""Poisson and negative binomial counts, with a log link."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import betainc, pdtr, pdtrc

from polytome.arrays import Array, Floats
from polytome.families.assumptions import Assumption, Assumptions, Remedy
from polytome.families.base import Family
from polytome.families.counts.base import FOR_THE_ZEROS, HIGHEST_LOG_MEAN, Count, capped
from polytome.families.records import LinearPredictor, Nesting, ResponseForm, Terms
from polytome.families.roles import Role
from polytome.families.stable_sums import (
    large_counts,
    large_negative_binomial,
    log1p_ratio,
    log_rising,
)

# Stands for minus infinity where a zero count multiplies it.
_LOWEST = -1e300
POISSON_ALPHA = 1e-10
"""Below this the incomplete beta function loses more digits than the Poisson's tails differ by."""

DISPERSION = Role(
    "dispersion",
    "Dispersion",
    "The dispersion is {figures}: a count's variance is mean + alpha x mean², and 0 would be Poisson.",
    lower=0.0,
    meaning_at_bound="The dispersion is 0, its lower bound: the counts vary no more than Poisson counts do.",
    note_at_bound="there is no overdispersion, and the counts are Poisson.",
)


@dataclass(frozen=True)
class Poisson(Count):
    """Counts 0, 1, 2, ... whose variance is their mean. The link is the logarithm: mean = exp(eta).

    log P(Y = y) = y eta - exp(eta) - log(y!), where the last term is left to `constant`.
    """

    response_form: ClassVar[ResponseForm | None] = "exponential"
    poisson_cells: ClassVar[bool] = True

    @property
    def title(self) -> str:
        return "Poisson regression"

    @property
    def concave(self) -> bool:
        return True

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        mean = np.exp(eta)
        value = np.maximum(eta[0], _LOWEST)
        value *= y
        value -= mean[0]
        if len(large := large_counts(y)):
            # Here y eta and log(y!) would cancel, so both are taken relative to their value where the mean is y.
            gap = eta[0, large] - np.log(y[large])
            value[large] = y[large] * (gap - np.expm1(gap))
        return Terms(value, y - mean, mean)

    @property
    def has_bias_score(self) -> bool:
        return True

    def bias_score(self, y: Array, eta: Floats, covariance: Floats) -> Floats:
        return 0.5 * covariance[0] * np.exp(eta)

    @property
    def assumptions(self) -> Assumptions:
        negbin = Remedy("Errors are too small. Use `negbin`, or vcov='HC1'.", robust_errors_suffice=True)
        other_shape = Remedy(f"See `plot_fit`. Try `negbin` for a long tail, or {FOR_THE_ZEROS}.")
        return {Assumption.POISSON_VARIANCE: negbin, Assumption.COUNT_FREQUENCIES: other_shape}

    @property
    def dispersion_pair(self) -> tuple[Count, Count]:
        return self, NegativeBinomial()

    def variance(self, eta: Floats) -> Floats:
        return np.exp(eta[0])

    def tails(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        mean = np.exp(eta[0])
        return pdtr(y, mean), pdtrc(y, mean)


@dataclass(frozen=True)
class NegativeBinomial(Count):
    """Counts 0, 1, 2, ... with mean = exp(eta) and variance = mean + alpha mean^2 (NB2), for alpha >= 0.

    With r = 1 / alpha and p = r / (r + mean), P(Y = y) = Gamma(y + r) / (Gamma(r) y!) p^r (1 - p)^y.

    Unless `size` = r is fixed, alpha is a second predictor. The likelihood is written to be smooth through alpha = 0,
    where it is the Poisson's.
    """

    response_form: ClassVar[ResponseForm | None] = "exponential"
    size: float | None = None

    @property
    def title(self) -> str:
        return "Negative binomial regression"

    @property
    def concave(self) -> bool:
        return self.size is not None

    @property
    def predictors(self) -> tuple[LinearPredictor, ...]:
        return (
            (LinearPredictor(None),)
            if self.size
            else (LinearPredictor(None), LinearPredictor("alpha", None, DISPERSION))
        )

    def nesting(self, smaller: Family) -> Nesting | None:
        if self.size is None and isinstance(smaller, Poisson | NegativeBinomial):
            return Nesting(self.same_labels(smaller), on_bound=isinstance(smaller, Poisson))
        return super().nesting(smaller)

    @property
    def facts(self) -> dict[str, str]:
        return {"Dispersion": f"size fixed at {self.size:g} (alpha = {1 / self.size:.4g})"} if self.size else {}

    @property
    def dispersion_pair(self) -> tuple[Count, Count] | None:
        return None if self.size else (Poisson(), self)

    @property
    def assumptions(self) -> Assumptions:
        other = "`negbin` without `size`" if self.size else "variance='linear'"
        return {Assumption.COUNT_FREQUENCIES: Remedy(f"See `plot_fit`. Try {other}, or {FOR_THE_ZEROS}.")}

    def _alpha(self, eta: Floats) -> float:
        if self.size:
            return 1 / self.size
        return float(eta[1, 0]) if eta.size else 0.0

    def variance(self, eta: Floats) -> Floats:
        mean = np.exp(eta[0])
        return mean * (1 + self._alpha(eta) * mean)

    def tails(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        if (alpha := self._alpha(eta)) < POISSON_ALPHA:
            return Poisson().tails(y, eta)
        alpha_mean = alpha * np.exp(eta[0])
        return betainc(1 / alpha, y + 1, 1 / (1 + alpha_mean)), betainc(y + 1, 1 / alpha, alpha_mean / (1 + alpha_mean))

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        if eta[0].max(initial=0.0) <= HIGHEST_LOG_MEAN:
            return self._terms(y, eta, information)
        # The mean may overflow, but out here the log-probability is linear: it falls by 1 / alpha per unit.
        terms = self._terms(y, capped(eta), information)
        far = np.flatnonzero(eta[0] > HIGHEST_LOG_MEAN)
        if alpha := self._alpha(eta):
            fall = (eta[0, far] - HIGHEST_LOG_MEAN) / alpha
            terms.value[far] -= fall
            if not self.size:
                terms.first[1, far] += fall / alpha
                if information:
                    terms.information[2, far] += 2 * fall / alpha**2
        return terms

    def _terms(self, y: Array, eta: Floats, information: bool) -> Terms:
        alpha = self._alpha(eta)
        mean = np.exp(eta[0])
        alpha_mean = alpha * mean
        shrink = 1 / (1 + alpha_mean)
        ratio, ratio_slope, ratio_curvature = log1p_ratio(alpha_mean, shrink, information)
        score = (y - mean) * shrink
        damped = mean * shrink
        square = mean * mean
        # The log-probability, and its derivatives in alpha.
        by_alpha = log_rising(y, alpha, 3 if information else 2)
        by_alpha[0] += y * (np.maximum(eta[0], _LOWEST) - alpha_mean * ratio) - mean * ratio
        by_alpha[1] -= y * damped + square * ratio_slope
        if information:
            by_alpha[2] += y * damped * damped - square * mean * ratio_curvature
        if len(large := large_counts(y)):
            by_alpha[:, large] = large_negative_binomial(y[large], eta[0, large], alpha)[: len(by_alpha)]
        first = score[None] if self.size else np.stack([score, by_alpha[1]])
        if not information:
            return Terms(by_alpha[0], first)
        curvature = damped * (1 + alpha * score)
        pairs = curvature[None] if self.size else np.stack([curvature, score * damped, -by_alpha[2]])
        return Terms(by_alpha[0], first, pairs)
