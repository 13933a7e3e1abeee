"""Poisson and negative binomial counts, with a log link."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.special import betainc, pdtr, pdtrc

from polytome.arrays import Array, Floats
from polytome.families.assumptions import EVENTS, Assumption, Assumptions, Cases, Remedy
from polytome.families.base import Family, Nesting, Predictor, Response, ResponseForm, Terms
from polytome.families.count_math import count_constant, large_counts, large_negative_binomial, log1p_ratio, log_rising
from polytome.families.residuals import score_between
from polytome.families.roles import Role
from polytome.families.scales import Scale, Subject

# Stands for minus infinity where a zero count multiplies it.
_LOWEST = -1e300
SURELY_ONE = -60.0
"""Below this log mean a positive count is 1, to the last digit."""
# The cube of this mean is still finite, and under a Poisson no count has any chance there.
_HIGHEST_LOG_MEAN = 200.0
# A small dispersion starts on the side where the likelihood is concave.
_STARTING_ALPHA = 0.25
# Neighbouring floats differ by a little less than this share, so that halving a narrower interval would never end.
_FLOAT_SPACING = 1e-15
# Below this the incomplete beta function loses more digits than the Poisson's tails differ by.
_POISSON_ALPHA = 1e-10
_FOR_THE_ZEROS = "`hurdle` or `zero_inflated` for the zeros"

DISPERSION = Role(
    "dispersion",
    "Dispersion",
    "The dispersion is {figures}: a count's variance is mean + alpha x mean², and 0 would be Poisson.",
    lower=0.0,
    meaning_at_bound="The dispersion is 0, its lower bound: the counts vary no more than Poisson counts do.",
    note_at_bound="there is no overdispersion, and the counts are Poisson.",
)


def capped(eta: Floats) -> Floats:
    """The predictors with a log mean that cannot overflow."""
    return np.concatenate([np.minimum(eta[:1], _HIGHEST_LOG_MEAN), eta[1:]])


class Count(Family):
    """What families of counts share. `y` holds whole numbers, and the first predictor is a log mean."""

    log_mean: ClassVar[bool] = True
    qualifier: ClassVar[str] = ""
    """Ends "the expected count", where the first predictor is not the log of the outcome's own mean."""

    @property
    def offers(self) -> frozenset[str]:
        return frozenset({"rootogram"})

    @property
    def core(self) -> "Count":
        """The Poisson or negative binomial that the family is built on."""
        return self

    def with_core(self, core: "Count") -> "Count":
        return core

    def constant(self, y: Array) -> Floats:
        return count_constant(y)

    def tally(self, y: Array, weights: Floats | None) -> Floats:
        """The number of rows, the sum of the counts, and the number of positive counts."""
        if weights is None:
            return np.array([len(y), y.sum(), np.count_nonzero(y)], float)
        return np.array([weights.sum(), weights @ y, weights @ (y > 0)])

    def start(self, tally: Floats) -> Floats:
        rows, total = tally[0], tally[1] or 0.5
        return np.array([np.log(total / rows), _STARTING_ALPHA])[: len(self.predictors)]

    def log_responses(self, eta: Floats, information: bool) -> list[Terms]:
        first = np.zeros(eta.shape)
        first[0] = 1
        return [Terms(eta[0], first, np.zeros((len(self.pairs[0]), eta.shape[1])))]

    def recession_signs(self, y: Array, eta: Floats) -> Floats:
        recession = np.zeros(eta.shape)
        recession[0, y == self.least] = -1
        return recession

    # The whole distribution. A new family writes `variance`, and may replace the rest with something quicker.

    def probabilities(
        self, counts: Sequence[int], eta: Floats, jacobian: bool = False, tangent: Floats | None = None
    ) -> Response:
        """P(Y = k) for each of the counts."""
        # Separation can send a mean to infinity, where every count has probability 0.
        eta = np.where(eta[0] == np.inf, capped(eta), eta)
        logs = [self.terms(np.full(eta.shape[1], float(count)), eta, tangent is not None) for count in counts]
        constants = np.where(np.array(counts) < self.least, -np.inf, self.constant(np.array(counts, float)))
        whole = [terms._replace(value=terms.value + constant) for terms, constant in zip(logs, constants, strict=True)]
        return self.from_logs(whole, jacobian, tangent)

    def tails(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """P(Y <= y) and P(Y > y), for y of zero or more."""
        below = np.zeros(len(y))
        for count in range(int(y.max(initial=0)) + 1):
            below += np.where(count <= y, self.probabilities([count], eta).value[0], 0.0)
        return below, np.maximum(1 - below, 0.0)

    def saturated(self, y: Array, eta: Floats) -> Floats:
        return self.terms(y, np.concatenate([np.log(y)[None], eta[1:]]), False).value

    def normal_scores(self, y: Array, eta: Floats, uniform: Floats) -> Floats:
        below, above = self.tails(np.maximum(y - 1, 0), eta)
        before = np.where(y > 0, below, 0.0), np.where(y > 0, above, 1.0)
        return score_between(before, self.tails(y, eta), uniform)

    def draw(self, eta: Floats, rng: np.random.Generator) -> Floats:
        """A count per row: the first whose upper tail is below a uniform draw, found by doubling and then halving."""
        chance: Floats = 1 - rng.random(eta.shape[1:])
        low, high = np.full(len(chance), -1.0), np.full(len(chance), np.inf)
        while len(rows := np.flatnonzero(high - low > np.maximum(1, low * _FLOAT_SPACING))):
            trial = np.where(np.isinf(high[rows]), 2 * low[rows] + 2, np.floor((low[rows] + high[rows]) / 2))
            above = self.tails(trial, eta[:, rows])[1] >= chance[rows]
            low[rows[above]], high[rows[~above]] = trial[above], trial[~above]
        return high

    @property
    def discrete(self) -> bool:
        return True

    @property
    def assumptions(self) -> Assumptions:
        return {Assumption.COUNT_FREQUENCIES: Remedy(f"See `plot_fit`. Try {_FOR_THE_ZEROS}.")}

    @property
    def dispersion_pair(self) -> tuple["Count", "Count"] | None:
        return None

    @property
    def cases(self) -> Cases:
        return EVENTS

    def cases_in(self, y: Array) -> Floats:
        return np.asarray(y, float)

    def scale(self, equation: str | None, subject: Subject) -> Scale:
        mean = f"count of {subject.name}"
        if subject.exposure:
            mean = f"rate of {subject.name} per unit of {subject.exposure}"
        return Scale(f"the expected {mean}{self.qualifier}", ratio=True)

    @property
    def ratio_name(self) -> str:
        return "Rate ratio"


@dataclass(frozen=True)
class Wrapper(Count):
    """Another count family with a different chance of zero. Its predictors come first."""

    count: Count
    prefix: ClassVar[str]

    @property
    def title(self) -> str:
        return f"{self.prefix} {self.count.title.replace('Negative', 'negative')}"

    @property
    def core(self) -> Count:
        return self.count

    def with_core(self, core: Count) -> Count:
        return replace(self, count=core)

    @property
    def assumptions(self) -> Assumptions:
        found = {Assumption.COUNT_FREQUENCIES: Remedy("See `plot_fit`. Try another `dist`.")}
        if Assumption.POISSON_VARIANCE in self.core.assumptions:
            # Once zeros are cut off or added, the wrong variance biases the slopes too.
            found[Assumption.POISSON_VARIANCE] = Remedy("Use dist='negbin'.")
        return found

    @property
    def dispersion_pair(self) -> tuple[Count, Count] | None:
        if (pair := self.core.dispersion_pair) is None:
            return None
        return self.with_core(pair[0]), self.with_core(pair[1])

    def nesting(self, smaller: Family) -> Nesting | None:
        inner = self.count.nesting(smaller.count) if isinstance(smaller, type(self)) else None
        return inner and Nesting(self.same_labels(smaller), inner.on_bound)

    def _positive_part(self, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """The count's predictors and mean, and the multiple of its probabilities that positive counts have here."""
        inner = eta[: len(self.count.predictors)].copy()
        inner[0] = inner[0].clip(SURELY_ONE, _HIGHEST_LOG_MEAN)
        mean = self.count.response(inner).value[0]
        return inner, mean, self.response(eta).value[0] / mean

    def variance(self, eta: Floats) -> Floats:
        inner, mean, multiple = self._positive_part(eta)
        return np.maximum(multiple * (self.count.variance(inner) + (1 - multiple) * mean * mean), 0.0)

    def tails(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        inner, _, multiple = self._positive_part(eta)
        below, above = self.count.tails(y, inner)
        zero = self.count.probabilities([0], inner).value[0]
        # Where the count family is nearly always zero, its upper tails have the digits.
        between = np.where(zero < 0.5, below - zero, self.count.tails(np.zeros(len(y)), inner)[1] - above)
        positive = multiple * between
        above = multiple * above
        return np.where(above < 0.5, 1 - above, self.probabilities([0], eta).value[0] + positive * (y > 0)), above


@dataclass(frozen=True)
class Poisson(Count):
    """Counts 0, 1, 2, ... whose variance is their mean. The link is the logarithm: mean = exp(eta).

    log P(Y = y) = y eta - exp(eta) - log(y!), where the last term is left to `constant`.
    """

    response_form: ClassVar[ResponseForm | None] = "exponential"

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
        other_shape = Remedy(f"See `plot_fit`. Try `negbin` for a long tail, or {_FOR_THE_ZEROS}.")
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
    def predictors(self) -> tuple[Predictor, ...]:
        return (Predictor(None),) if self.size else (Predictor(None), Predictor("alpha", None, DISPERSION))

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

    def _alpha(self, eta: Floats) -> float:
        if self.size:
            return 1 / self.size
        return float(eta[1, 0]) if eta.size else 0.0

    def variance(self, eta: Floats) -> Floats:
        mean = np.exp(eta[0])
        return mean * (1 + self._alpha(eta) * mean)

    def tails(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        if (alpha := self._alpha(eta)) < _POISSON_ALPHA:
            return Poisson().tails(y, eta)
        alpha_mean = alpha * np.exp(eta[0])
        return betainc(1 / alpha, y + 1, 1 / (1 + alpha_mean)), betainc(y + 1, 1 / alpha, alpha_mean / (1 + alpha_mean))

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        if eta[0].max(initial=0.0) <= _HIGHEST_LOG_MEAN:
            return self._terms(y, eta, information)
        # The mean may overflow, but out here the log-probability is linear: it falls by 1 / alpha per unit.
        terms = self._terms(y, capped(eta), information)
        far = np.flatnonzero(eta[0] > _HIGHEST_LOG_MEAN)
        if alpha := self._alpha(eta):
            fall = (eta[0, far] - _HIGHEST_LOG_MEAN) / alpha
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
