"""Ordered outcomes. Each family has a predictor per cut between neighbouring levels: threshold - x'b."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import ClassVar

import numpy as np

from polytome.arrays import Array, Floats, Ints
from polytome.families.assumptions import (
    BEND_THE_CURVE,
    CHANGE_THE_LINK,
    FREE_THE_SLOPES,
    Assumption,
    Assumptions,
    Remedy,
)
from polytome.families.base import Family
from polytome.families.categories.multinomial import Multinomial
from polytome.families.links import LINKS, USUAL_LINKS, Link, finite_variance
from polytome.families.records import NOT_COMPUTED, LinearPredictor, Response, Terms
from polytome.families.scales import Scale, Subject
from polytome.families.tallies import count_categories, never_empty

_FREE_THE_SPREAD = Remedy(
    "See `test_parallel`. Let the spread differ with scale={terms!r}, free the slopes with nonparallel={terms!r}, "
    "or use `multinomial`."
)
_FREE_THE_SCORES = Remedy(
    "See `test_parallel`. Try family='stereotype', free the slopes with nonparallel={terms!r}, or use `multinomial`."
)


def cut_labels(labels: tuple[str, ...]) -> list[str]:
    return [f"{low}|{high}" for low, high in pairwise(labels)]


@dataclass(frozen=True)
class Cuts(Family):
    """What the families with a link at each cut share. `y` holds codes, lowest level first."""

    labels: tuple[str, ...]
    link: str = "logit"

    @property
    def predictors(self) -> tuple[LinearPredictor, ...]:
        return tuple(LinearPredictor(label) for label in cut_labels(self.labels))

    @property
    def outcomes(self) -> tuple[str, ...]:
        return self.labels

    @property
    def cut_loadings(self) -> Floats:
        return np.eye(len(self.labels) - 1)

    @property
    def offers(self) -> frozenset[str]:
        return frozenset({"test_parallel"})

    @property
    def concave(self) -> bool:
        return LINKS[self.link].log_concave

    @property
    def safe_step(self) -> float:
        return LINKS[self.link].safe_step

    def tally(self, y: Array, weights: Floats | None) -> Floats:
        return count_categories(y, weights, len(self.labels))

    @property
    def assumptions(self) -> Assumptions:
        return {
            Assumption.PARALLEL_SLOPES: FREE_THE_SLOPES,
            Assumption.CALIBRATED_SHARES: BEND_THE_CURVE,
            Assumption.LINK: CHANGE_THE_LINK,
        }

    def by_link(self) -> dict[str, Family]:
        return {link: replace(self, link=link) for link in (*USUAL_LINKS, self.link)}

    def scale(self, equation: str | None, subject: Subject) -> Scale:
        cut = None if equation is None else cut_labels(self.labels).index(equation)
        event = f"{subject.name} {self._passing(cut)}"
        if self.link == "logit":
            return Scale(f"the odds that {event}", ratio=True)
        return Scale(f"the latent propensity, on the {self.link} scale, that {event}")

    def _passing(self, cut: int | None) -> str:
        """In words, being past one cut or any. "Higher" would mislead where the best answer is listed first."""
        if cut is None:
            return f"is on the {self.labels[-1]!r} side of any cut point rather than the {self.labels[0]!r} side"
        return f"is {_span(self.labels[cut + 1 :])} rather than {_span(self.labels[: cut + 1])}"

    @property
    def ratio_name(self) -> str | None:
        return "Odds ratio" if self.link == "logit" else None

    def equation_name(self, equation: str) -> str:
        return f"At cut {equation}"


@dataclass(frozen=True)
class Cumulative(Cuts):
    """Ordered levels 0, ..., M with P(Y <= j) = F(eta[j]), where F is the link's distribution function.

    So P(Y = j) = F(eta[j]) - F(eta[j - 1]). With the logit link this is the proportional-odds model.
    """

    cuts_can_cross: ClassVar[bool] = True

    @property
    def title(self) -> str:
        return f"Ordered {self.link}"

    @property
    def takes_single_precision(self) -> bool:
        return self.link == "logit"

    @property
    def cumulative_link(self) -> Link | None:
        return LINKS[self.link]

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        cuts = np.arange(len(self.labels) - 1)
        return np.concatenate([cuts, cuts[:-1]]), np.concatenate([cuts, cuts[1:]])

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        cuts, rows = eta.shape
        below = y.astype(np.intp) * rows + np.arange(rows)
        infinite = np.full((1, rows), np.inf, eta.dtype)
        padded = np.concatenate([-infinite, eta, infinite]).reshape(-1)
        bounds = np.array([padded.take(below), padded[rows:].take(below)])
        value, slopes, curvature = LINKS[self.link].log_interval(bounds, information)

        first = np.zeros((cuts + 2) * rows, eta.dtype)
        first[below], first[rows:][below] = slopes
        first = first.reshape(cuts + 2, rows)[1:-1]
        if not information:
            return Terms(value, first)
        # Each cut with itself, and then each with the next. What the infinite cuts get is cleared or cut off.
        packed = np.zeros((2 * cuts + 1, rows))
        own, with_next = packed.reshape(-1), packed[cuts:].reshape(-1)
        with_next[below] = curvature[2]
        packed[cuts] = 0
        own[(below + rows) * (y < cuts)] = curvature[1]
        own[below] = curvature[0]
        return Terms(value, first, packed[1:-1])

    def start(self, tally: Floats) -> Floats:
        tally = never_empty(tally)
        return LINKS[self.link].quantile(np.cumsum(tally)[:-1] / tally.sum())

    def response(self, eta: Floats, jacobian: bool = False, tangent: Floats | None = None) -> Response:
        """Where non-parallel curves cross, the level between them is negative. The others are the likelihood's."""
        link = LINKS[self.link]
        terms = link.log_cdf(eta, tangent is not None)
        below, above = np.exp(terms.value), np.exp(link.mirror.log_cdf(-eta, False).value)
        between = np.where(eta[:-1] > 0, above[:-1] - above[1:], below[1:] - below[:-1])
        # Between cuts that are in order, a negative difference is rounding.
        np.maximum(between, 0.0, out=between, where=eta[:-1] <= eta[1:])
        value = np.concatenate([below[:1], between, above[-1:]])
        if not jacobian and tangent is None:
            return Response(value)
        slopes = _differenced(below * terms.first)
        if tangent is None:
            return Response(value, slopes)
        return Response(value, slopes, _differenced(below * (terms.first**2 - terms.information) * tangent))

    @property
    def assumptions(self) -> Assumptions:
        return {**super().assumptions, Assumption.PARALLEL_SLOPES: _FREE_THE_SPREAD}

    @property
    def latent_variance(self) -> float | None:
        return finite_variance(self.link)

    def recession_signs(self, y: Array, eta: Floats) -> Floats:
        cut = np.arange(len(eta))[:, None]
        return np.where(cut == y, 1.0, np.where(cut + 1 == y, -1.0, np.nan))


def _differenced(cumulative: Floats) -> Floats:
    """From each cumulative probability's derivative in its own cut (M, n), those of the levels (M + 1, M, n)."""
    cut = np.arange(len(cumulative))
    by_level = np.zeros((len(cumulative) + 1, *cumulative.shape))
    by_level[cut, cut] = cumulative
    by_level[cut + 1, cut] = -cumulative
    return by_level


@dataclass(frozen=True)
class Continuation(Cuts):
    """Ordered levels 0, ..., M that are passed in turn: P(Y = j given Y >= j) = F(eta[j]), for the link's F.

    So P(Y = j) is F(eta[j]) times the product of 1 - F(eta[k]) over k < j. The top level has only the product.
    """

    def _passing(self, cut: int | None) -> str:
        level = "any level that it has reached" if cut is None else f"{self.labels[cut]!r} once it has reached it"
        return f"goes on towards {self.labels[-1]!r} rather than stopping at {level}"

    @property
    def title(self) -> str:
        return f"Continuation-ratio {self.link}"

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        cuts = np.arange(len(self.labels) - 1)
        return cuts, cuts

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        cut = np.arange(len(eta))[:, None]
        reached = cut <= y
        value, first, curvature = LINKS[self.link].log_bernoulli(cut == y, eta, information)
        curvature = curvature * reached if information else NOT_COMPUTED
        return Terms(np.where(reached, value, 0).sum(axis=0), first * reached, curvature)

    def start(self, tally: Floats) -> Floats:
        tally = never_empty(tally)
        return LINKS[self.link].quantile((tally / np.cumsum(tally[::-1])[::-1])[:-1])

    def log_responses(self, eta: Floats, information: bool) -> list[Terms]:
        stop, go_on = LINKS[self.link].log_cdf(eta, information), LINKS[self.link].log_survival(eta, information)
        cut = np.arange(len(eta))[:, None]

        def log_probability(level: int) -> Terms:
            value, first, curvature = (
                NOT_COMPUTED if last is None else np.where(cut == level, last, np.where(cut < level, earlier, 0))
                for last, earlier in zip(stop, go_on, strict=True)
            )
            return Terms(value.sum(axis=0), first, curvature)

        return [log_probability(level) for level in range(len(self.labels))]

    def recession_signs(self, y: Array, eta: Floats) -> Floats:
        cut = np.arange(len(eta))[:, None]
        return np.where(cut == y, 1.0, np.where(cut < y, -1.0, np.nan))


@dataclass(frozen=True)
class Adjacent(Multinomial):
    """Ordered levels 0, ..., M with log(P(Y = j) / P(Y = j + 1)) = threshold[j] - x'b.

    That is a multinomial logit whose predictors add up the cuts below them.
    """

    @property
    def cut_loadings(self) -> Floats:
        return -np.tri(len(self.predictors))

    @property
    def title(self) -> str:
        return "Adjacent-category logit"

    @property
    def offers(self) -> frozenset[str]:
        return frozenset({"test_parallel"})

    @property
    def assumptions(self) -> Assumptions:
        return {Assumption.PARALLEL_SLOPES: _FREE_THE_SCORES, Assumption.CALIBRATED_SHARES: BEND_THE_CURVE}

    def scale(self, equation: str | None, subject: Subject) -> Scale:
        pair = f"one level nearer to {self.labels[-1]!r} rather than at any given level"
        if equation is not None:
            cut = cut_labels(self.labels).index(equation)
            pair = f"{self.labels[cut + 1]!r} rather than {self.labels[cut]!r}"
        return Scale(f"the odds that {subject.name} is {pair}", ratio=True)

    @property
    def ratio_name(self) -> str:
        return "Odds ratio"

    def equation_name(self, equation: str) -> str:
        return f"At cut {equation}"

    @property
    def has_bias_score(self) -> bool:
        return False


def _span(labels: tuple[str, ...]) -> str:
    """Neighbouring levels, in words."""
    if len(labels) <= 2:
        return " or ".join(map(repr, labels))
    return f"from {labels[0]!r} to {labels[-1]!r}"
