"""Counts that are seen only when they are above zero."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from polytome.arrays import Array, Floats
from polytome.families.base import Predictor, Terms
from polytome.families.counts.base import SURELY_ONE, Wrapper, capped
from polytome.families.counts.poisson import Poisson

INFINITE_ALPHA = 1e12
"""From here on a truncated negative binomial is its limit, the logarithmic series, to about twelve digits."""
# They narrow a log mean to 1e-10, and at a maximum the value is then exact.
_BISECTIONS = 40


@dataclass(frozen=True)
class ZeroTruncated(Wrapper):
    """Counts 1, 2, 3, ... with P(Y = y) = f(y) / (1 - f(0)), where f is the count family's.

    The link is f's own: exp(eta) is the mean before the zeros are cut off.
    """

    least: ClassVar[int] = 1
    truncates: ClassVar[bool] = True
    prefix: ClassVar[str] = "Zero-truncated"
    qualifier: ClassVar[str] = " before its zeros are cut off"

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return self.count.predictors

    @property
    def concave(self) -> bool:
        """A truncated Poisson is still an exponential family in its log mean."""
        return isinstance(self.count, Poisson)

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        floored = _floored(eta)
        terms = self._given_positive(self.count.terms(y, floored, information), floored, information)
        if len(low := np.flatnonzero((eta[0] < SURELY_ONE) & (y > 1))):
            # Below the floor, each count above the first still costs the log mean.
            terms.value[low] += (y[low] - 1) * (eta[0, low] - SURELY_ONE)
        if information and _at_limit(eta):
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
        if at_limit := _at_limit(eta):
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
        """The best mean has no closed form, so bisect its score once for each distinct count."""
        counts, first, inverse = np.unique(y, return_index=True, return_inverse=True)
        inner, low, high = eta[:, first], np.full(len(counts), SURELY_ONE), np.log(counts)
        for _ in range(_BISECTIONS):
            inner[0] = (low + high) / 2
            terms = self.terms(counts, inner, False)
            low, high = np.where(terms.first[0] > 0, [inner[0], high], [low, inner[0]])
        return np.where(y > 1, terms.value[inverse], 0.0)


def _at_limit(eta: Floats) -> bool:
    """Whether there is an alpha, which is the same in every row, and it stands for infinity."""
    return bool((eta[1:, :1] >= INFINITE_ALPHA).any())


def _floored(eta: Floats) -> Floats:
    return np.concatenate([np.maximum(eta[:1], SURELY_ONE), eta[1:]])
