"""What families of counts share, and what those share that change the chance of a zero."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from polytome.arrays import Array, Floats
from polytome.families.assumptions import EVENTS, Assumption, Assumptions, Cases, Remedy
from polytome.families.base import Family
from polytome.families.records import Nesting, Response, Terms
from polytome.families.residuals import score_between
from polytome.families.scales import Scale, Subject
from polytome.families.stable_sums import (
    count_constant,
)

SURELY_ONE = -60.0
"""Below this log mean a positive count is 1, to the last digit."""
# The cube of this mean is still finite, and under a Poisson no count has any chance there.
HIGHEST_LOG_MEAN = 200.0
# A small dispersion starts on the side where the likelihood is concave.
_STARTING_ALPHA = 0.25
# Neighbouring floats differ by a little less than this share, so that halving a narrower interval would never end.
_FLOAT_SPACING = 1e-15
# They narrow a log mean to 1e-10, and at a maximum the value is then exact.
_BISECTIONS = 40
# A smaller score is rounding, as where the likelihood levels off towards a mean of zero.
_NO_SCORE = 1e-12
FAR_OUT = 7
"""Past this a mean, or the chance of not being a structural zero, is under 0.001: the fit is heading for zero."""
FOR_THE_ZEROS = "`hurdle` or `zero_inflated` for the zeros"


def capped(eta: Floats) -> Floats:
    """The predictors with a log mean that cannot overflow."""
    return np.concatenate([np.minimum(eta[:1], HIGHEST_LOG_MEAN), eta[1:]])


class Count(Family):
    """What families of counts share. `y` holds whole numbers, and the first predictor is a log mean."""

    log_mean: ClassVar[bool] = True
    qualifier: ClassVar[str] = ""
    """Ends "the expected count", where the first predictor is not the log of the outcome's own mean."""
    tail_outlives_mean: ClassVar[bool] = False
    """As the mean goes to zero, positive counts become rare but keep a spread: that of the logarithmic series."""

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

    def at_best_mean(self, y: Array, eta: Floats) -> Floats:
        """`saturated` for positive counts whose best mean has no closed form. Its score is bisected once for each."""
        counts, first, inverse = np.unique(y, return_index=True, return_inverse=True)
        inner = eta[:, first]
        # No best mean exceeds the count by a factor of more than 1 + alpha.
        low, high = np.full(len(counts), SURELY_ONE), np.log(counts) + np.log1p(inner[1:].sum(axis=0))
        for _ in range(_BISECTIONS):
            inner[0] = (low + high) / 2
            terms = self.terms(counts, inner, False)
            low, high = np.where(terms.first[0] > -_NO_SCORE, [inner[0], high], [low, inner[0]])
        return terms.value[inverse]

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
        return {Assumption.COUNT_FREQUENCIES: Remedy(f"See `plot_fit`. Try {FOR_THE_ZEROS}.")}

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
        found = {Assumption.COUNT_FREQUENCIES: Remedy("See `plot_fit`. Try another `dist` or `variance`.")}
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
        inner[0] = inner[0].clip(SURELY_ONE, HIGHEST_LOG_MEAN)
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
