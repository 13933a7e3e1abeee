"""Two-part models, in which a logit decides how often a count is zero."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar

import numpy as np
from scipy.special import logit

from polytome.arrays import Array, Bools, Floats, Ints
from polytome.families.assumptions import Cases
from polytome.families.base import Family
from polytome.families.counts.base import FAR_OUT, Wrapper, capped
from polytome.families.counts.poisson import Poisson
from polytome.families.counts.truncated import Truncating, ZeroTruncated
from polytome.families.links import LINKS
from polytome.families.records import NOT_COMPUTED, LinearPredictor, NeededCounts, PartResponse, Response, Terms
from polytome.families.scales import Scale, Subject

# It keeps the starting logit finite where the data have no zeros.
_LEAST_INFLATION = 0.01


def _unless(surely_zero: Bools, eta: Floats) -> Floats:
    """The count's predictors, made finite where they cannot matter. Separation may have sent them to infinity."""
    return np.vstack([np.where(surely_zero, 0.0, eta[0]), eta[1:]]) if surely_zero.any() else eta


@dataclass(frozen=True)
class TwoPart(Wrapper):
    """A count family's predictors, then a logit for the zeros on a right side of its own."""

    zero_event: ClassVar[str]
    """What the logit gives the odds of. It ends "the outcome is"."""
    equation_names: ClassVar[dict[str, str]]

    @property
    def predictors(self) -> tuple[LinearPredictor, ...]:
        return (LinearPredictor("count"), *self.count.predictors[1:], LinearPredictor("zero", part=1))

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """The count's own pairs, then each predictor with the logit."""
        left, right = self.count.pairs
        every = np.arange(len(self.predictors))
        return np.concatenate([left, every]), np.concatenate([right, np.full(len(every), every[-1])])

    def cases_by_equation(self, y: Array) -> list[tuple[Cases, Floats]]:
        sides = np.array([y > 0, y == 0], float)
        positive = Cases("positive count", "positive counts")
        rarer = Cases("row on the rarer side of zero", "rows on the rarer side of zero")
        return [(positive, sides[:1]), (rarer, sides)]

    def scale(self, equation: str | None, subject: Subject) -> Scale:
        if equation == "zero":
            return Scale(f"the odds that {subject.name} is {self.zero_event}", ratio=True)
        return super().scale(equation, subject)

    @property
    def ratio_name(self) -> str:
        return "Rate or odds ratio"

    def equation_name(self, equation: str) -> str:
        return self.equation_names[equation]

    def _of_logit(
        self,
        log_chance: Callable[[Floats, bool], Terms],
        eta: Floats,
        jacobian: bool = False,
        tangent: Floats | None = None,
    ) -> Response:
        """A probability that the logit gives alone."""
        rows, curved = eta.shape[1], tangent is not None
        no_count = Terms(np.zeros(rows), np.zeros((len(eta) - 1, rows)), np.zeros((len(self.count.pairs[0]), rows)))
        return self.from_logs([self._product(no_count, log_chance(eta[-1:], curved), curved)], jacobian, tangent)

    def _of_count(self, count: Family, eta: Floats, jacobian: bool = False, tangent: Floats | None = None) -> Response:
        """The mean of the count part alone."""
        curved, no_logit = tangent is not None, Terms(*np.zeros((3, 1, eta.shape[1])))
        log_mean = count.log_responses(eta[:-1], curved)[0]
        return self.from_logs([self._product(log_mean, no_logit, curved)], jacobian, tangent)

    @staticmethod
    def _product(count: Terms, zero: Terms, information: bool) -> Terms:
        """The log of a product of a count term and a logit term, which share no predictor."""
        value, first = count.value + zero.value[0], np.concatenate([count.first, zero.first])
        if not information:
            return Terms(value, first)
        return Terms(value, first, np.concatenate([count.information, np.zeros_like(count.first), zero.information]))


@dataclass(frozen=True)
class Hurdle(TwoPart, Truncating):
    """Counts 0, 1, 2, ... where a logit gives p = P(Y > 0), and positive counts follow f without its zero.

    P(Y = 0) = 1 - p, and P(Y = y) = p f(y) / (1 - f(0)) for y > 0. f is the count family, with its log link.
    """

    needed_counts: ClassVar[NeededCounts] = NeededCounts(least=True, above_next=True)
    prefix: ClassVar[str] = "Hurdle"
    zero_event: ClassVar[str] = "above zero"
    equation_names: ClassVar[dict[str, str]] = {"count": "Positive counts", "zero": "Above zero (logit)"}

    @property
    def part_responses(self) -> dict[str, PartResponse]:
        link, positive_counts = LINKS["logit"], ZeroTruncated(self.count)
        return {
            "zero": PartResponse("probability of a zero count", partial(self._of_logit, link.log_survival)),
            "positive": PartResponse("probability of a positive count", partial(self._of_logit, link.log_cdf)),
            "count": PartResponse("mean positive count", partial(self._of_count, positive_counts), 1.0, np.inf),
        }

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        positive = y > 0
        count = ZeroTruncated(self.count).terms(np.maximum(y, 1), eta[:-1], information)
        count = Terms(*(NOT_COMPUTED if array is None else np.where(positive, array, 0) for array in count))
        return self._product(count, LINKS["logit"].log_bernoulli(positive, eta[-1:], information), information)

    def start(self, tally: Floats) -> Floats:
        return np.append(self.count.start(tally), logit((tally[2] + 0.5) / (tally[0] + 1)))

    def log_responses(self, eta: Floats, information: bool) -> list[Terms]:
        count = ZeroTruncated(self.count).log_responses(_unless(eta[-1] == -np.inf, eta[:-1]), information)[0]
        return [self._product(count, LINKS["logit"].log_cdf(eta[-1:], information), information)]

    def saturated(self, y: Array, eta: Floats) -> Floats:
        return np.where(y > 0, ZeroTruncated(self.count).saturated(np.maximum(y, 1), eta[:-1]), 0.0)

    def recession_signs(self, y: Array, eta: Floats) -> Floats:
        count = np.where(y > 0, ZeroTruncated(self.count).recession_signs(y, eta[:-1]), np.nan)
        return np.concatenate([count, np.where(y > 0, 1.0, -1.0)[None]])


@dataclass(frozen=True)
class ZeroInflated(TwoPart):
    """Counts 0, 1, 2, ... where a logit gives the chance p of a structural zero, and everyone else follows f.

    P(Y = 0) = p + (1 - p) f(0), and P(Y = y) = (1 - p) f(y) for y > 0. f is the count family, with its log link.
    """

    needed_counts: ClassVar[NeededCounts] = NeededCounts(least=True)
    prefix: ClassVar[str] = "Zero-inflated"
    qualifier: ClassVar[str] = " outside structural zeros"
    zero_event: ClassVar[str] = "a structural zero"
    equation_names: ClassVar[dict[str, str]] = {"count": "Count", "zero": "Structural zero (logit)"}

    @property
    def part_responses(self) -> dict[str, PartResponse]:
        return {
            "zero": PartResponse(
                "probability of a structural zero count", partial(self._of_logit, LINKS["logit"].log_cdf)
            ),
            "count": PartResponse("count-part mean", partial(self._of_count, self.count), 0.0, np.inf),
        }

    @property
    def monotone(self) -> bool:
        return False

    @property
    def switch(self) -> int:
        return len(self.predictors) - 1

    @property
    def advice(self) -> str:
        return "Look for extreme values, use fewer terms in the zero equation, or fit a hurdle model."

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        link = LINKS["logit"]
        # A structural zero may lie where the count's mean overflows, and 0 times infinity is no number.
        # The negative binomial guards itself, and its tail is too long to cut off.
        count_eta = capped(eta[:-1]) if isinstance(self.count, Poisson) else eta[:-1]
        count = self.count.terms(y, count_eta, information)
        structural = link.log_cdf(eta[-1], information)
        counted = link.log_survival(eta[-1], False)
        drawn = count.value + counted.value
        value = np.where(y > 0, drawn, np.logaddexp(drawn, structural.value))
        # Given the count, the chance that it came from each part. One less the other would lose a small chance.
        share = np.exp(drawn - value)
        structural_share = np.exp(structural.value - value, where=y == 0, out=np.zeros(len(value)))
        by_logit = share * counted.first + structural_share * structural.first
        first = np.concatenate([share * count.first, by_logit[None]])
        if not information:
            return Terms(value, first)
        doubt = share * structural_share
        left, right = self.count.pairs
        own = share * count.information - doubt * count.first[left] * count.first[right]
        return Terms(value, first, np.concatenate([own, doubt * count.first, (structural.information - doubt)[None]]))

    def start(self, tally: Floats) -> Floats:
        # Half of the zeros are taken to be structural.
        inflation = max(0.5 * (1 - tally[2] / tally[0]), _LEAST_INFLATION)
        return np.append(self.count.start(tally * [1 - inflation, 1, 1]), logit(inflation))

    def log_responses(self, eta: Floats, information: bool) -> list[Terms]:
        count = self.count.log_responses(_unless(eta[-1] == np.inf, eta[:-1]), information)[0]
        return [self._product(count, LINKS["logit"].log_survival(eta[-1:], information), information)]

    def saturated(self, y: Array, eta: Floats) -> Floats:
        return self.count.saturated(y, eta[:-1])

    def switched_off(self, off: int, rows: int) -> str:
        finding = "no excess zeros: their chance of a structural zero goes to 0"
        if off < rows:
            return f"{off:,} of the {rows:,} rows show {finding}, so give `zero` fewer terms or merge levels."
        simpler = "poisson" if isinstance(self.count, Poisson) else "negbin"
        return f"The data show {finding}, so the fit is that of `{simpler}`."

    def recession_signs(self, y: Array, eta: Floats) -> Floats:
        """A zero can be explained by either part, so the direction comes from where the fit is heading."""
        no_counts = (y == 0) & (eta[0] < -FAR_OUT)
        all_structural = (y == 0) & (eta[-1] > FAR_OUT) & ~no_counts
        count = np.where(all_structural, np.nan, self.count.recession_signs(y, eta[:-1]))
        zero = np.where(no_counts, np.nan, np.where((y == 0) & (eta[-1] > 0), 1.0, -1.0))
        return np.concatenate([count, zero[None]])
