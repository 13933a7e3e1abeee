"""Counts that are seen only when they are above zero."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from polytome.arrays import Array, Floats
from polytome.families.counts.base import FAR_OUT, SURELY_ONE, Wrapper, capped
from polytome.families.counts.poisson import Poisson
from polytome.families.records import LinearPredictor, Terms

INFINITE_ALPHA = 1e12
"""From here on a truncated negative binomial is its limit, the logarithmic series, to about twelve digits."""


class Truncating(Wrapper):
    """Positive counts follow the count family with its zero cut off. Their limit is then a logarithmic series.

    With a quadratic variance it lies at an infinite alpha. With a linear one, any row reaches it as its mean goes
    to zero, whatever its count.
    """

    qualifier: ClassVar[str] = " before its zeros are cut off"

    @property
    def concave(self) -> bool:
        """A truncated Poisson is still an exponential family in its log mean."""
        return isinstance(self.count, Poisson)

    @property
    def has_infinite_alpha(self) -> bool:
        return not self.count.tail_outlives_mean

    @property
    def monotone(self) -> bool:
        return not self.count.tail_outlives_mean

    @property
    def vanishing(self) -> int | None:
        return 0 if self.count.tail_outlives_mean else None

    def switched_off(self, off: int, rows: int) -> str:
        return (
            f"Separation: in {off:,} of the {rows:,} rows the mean before truncation goes to 0, so their positive "
            "counts follow the limit, the logarithmic series. Use fewer terms, or try variance='quadratic'."
        )


@dataclass(frozen=True)
class ZeroTruncated(Truncating):
    """Counts 1, 2, 3, ... with P(Y = y) = f(y) / (1 - f(0)), where f is the count family's.

    The link is f's own: exp(eta) is the mean before the zeros are cut off.
    """

    least: ClassVar[int] = 1
    prefix: ClassVar[str] = "Zero-truncated"

    @property
    def predictors(self) -> tuple[LinearPredictor, ...]:
        return self.count.predictors

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        floored = _floored(eta)
        terms = self._given_positive(self.count.terms(y, floored, information), floored, information)
        if not self.count.tail_outlives_mean and len(low := np.flatnonzero((eta[0] < SURELY_ONE) & (y > 1))):
            # Below the floor, each count above the first still costs the log mean.
            terms.value[low] += (y[low] - 1) * (eta[0, low] - SURELY_ONE)
        if information and self._at_limit(eta):
            # Any positive information will do. With no score and no cross terms, no climb moves alpha.
            terms.information[-1] = 1.0
        return terms

    def log_responses(self, eta: Floats, information: bool) -> list[Terms]:
        eta = _floored(eta)
        return [self._given_positive(self.count.log_responses(eta, information)[0], capped(eta), information)]

    def _given_positive(self, whole: Terms, eta: Floats, information: bool) -> Terms:
        """Subtract log(1 - f(0)) and its derivatives."""
        zero = self.count.terms(np.zeros(eta.shape[1]), eta, information)
        positive = -np.expm1(zero.value)
        odds = np.exp(zero.value) / positive
        value, first = whole.value - np.log(positive), whole.first + odds * zero.first
        if at_limit := self._at_limit(eta):
            first[1] = 0.0
        if not information:
            return Terms(value, first)
        left, right = self.pairs
        curvature = zero.information - zero.first[left] * zero.first[right] / positive
        pairs = whole.information + odds * curvature
        if at_limit:
            pairs[1:] = 0.0
        return Terms(value, first, pairs)

    def saturated(self, y: Array, eta: Floats) -> Floats:
        can_be_certain = (y == 1) & (not self.count.tail_outlives_mean)
        return np.where(can_be_certain, 0.0, self.at_best_mean(y, eta))

    def recession_signs(self, y: Array, eta: Floats) -> Floats:
        recession = super().recession_signs(y, eta)
        if self.count.tail_outlives_mean:
            # Any count has a chance in the limit, so the direction comes from where the size, mean / alpha, is heading.
            recession[0, np.exp(np.minimum(eta[0], -SURELY_ONE) + FAR_OUT) < eta[1]] = -1
        return recession

    def _at_limit(self, eta: Floats) -> bool:
        """Whether there is an alpha, which is the same in every row, and it stands for infinity."""
        return self.has_infinite_alpha and bool((eta[1:, :1] >= INFINITE_ALPHA).any())


def _floored(eta: Floats) -> Floats:
    return np.concatenate([np.maximum(eta[:1], SURELY_ONE), eta[1:]])
