"""Binary and binomial outcomes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betainc, expit

from polytome.arrays import Array, Floats, largest_size
from polytome.families.assumptions import BEND_THE_CURVE, CHANGE_THE_LINK, Assumption, Assumptions, Remedy
from polytome.families.base import Family
from polytome.families.links import LINKS, MODERATE_ODDS, USUAL_LINKS, finite_variance, moderate_logit_terms
from polytome.families.records import NOT_COMPUTED, Terms
from polytome.families.residuals import (
    FittedRows,
    ResidualKind,
    Tails,
    category_residuals,
    draw_categories,
    indicators,
    score_between,
    standardised,
)
from polytome.families.scales import Scale, Subject
from polytome.families.tallies import count_categories, log_arrangements, never_empty

# Each trial adds its rounding to the textbook form of the log-likelihood.
_MANY_TRIALS = 10_000
_OVERDISPERSED = Remedy("Errors are too small. Use `beta_binomial`, or vcov='HC1'.", robust_errors_suffice=True)


def _over_trials(y: Array, no: Floats, yes: Floats) -> Floats:
    return y[0] * no + y[1] * yes


def _over_present_trials(y: Array, no: Floats, yes: Floats) -> Floats:
    return np.where(y > 0, y * np.concatenate([no, yes]), 0).sum(0, keepdims=True)


@dataclass(frozen=True)
class Binomial(Family):
    """Events among trials, each with the chance p = F(eta), where F is the link's distribution function.

    `y` holds 0 and 1 (n,), or failures and successes (2, n). The log-likelihood is successes log(p) + failures
    log(1 - p), and `constant` has the binomial coefficient.
    """

    link: str = "logit"
    grouped: bool = False

    @property
    def title(self) -> str:
        return f"{'Binomial' if self.grouped else 'Binary'} {self.link}"

    @property
    def concave(self) -> bool:
        return LINKS[self.link].log_concave

    @property
    def takes_single_precision(self) -> bool:
        return self.link == "logit"

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        if self.link == "logit" and largest_size(eta) < MODERATE_ODDS:
            if y.ndim == 1:
                return moderate_logit_terms(y, None, eta, information)
            trials = np.add(y[0], y[1], dtype=eta.dtype)
            if largest_size(trials) < _MANY_TRIALS:
                return moderate_logit_terms(y[1], trials, eta, information)
        link = LINKS[self.link]
        if y.ndim == 1:
            value, first, curvature = link.log_bernoulli(y > 0, eta, information)
            return Terms(value[0], first, curvature)
        sides = zip(link.log_survival(eta, information), link.log_cdf(eta, information), strict=True)
        # Under separation a side may be impossible, and then has no trials.
        total = _over_trials if np.isfinite(eta).all() else _over_present_trials
        value, first, curvature = (NOT_COMPUTED if no is None else total(y, no, yes) for no, yes in sides)
        return Terms(value[0], first, curvature)

    def constant(self, y: Array) -> Floats | None:
        return log_arrangements(y)

    def tally(self, y: Array, weights: Floats | None) -> Floats:
        return count_categories(y, weights, 2)

    def start(self, tally: Floats) -> Floats:
        tally = never_empty(tally)
        return LINKS[self.link].quantile(tally[1:] / tally.sum())

    def log_responses(self, eta: Floats, information: bool) -> list[Terms]:
        terms = LINKS[self.link].log_cdf(eta, information)
        return [terms._replace(value=terms.value[0])]

    @property
    def has_bias_score(self) -> bool:
        return self.link == "logit"

    def bias_score(self, y: Array, eta: Floats, covariance: Floats) -> Floats:
        yes, no = expit(eta), expit(-eta)
        score = 0.5 * covariance[0] * yes * no * (no - yes)
        return score if y.ndim == 1 else score * y.sum(axis=0)

    def residuals(self, kind: ResidualKind, rows: FittedRows, uniform: Floats) -> Floats:
        # The chance of no event comes from the likelihood, since one less the mean would round to zero.
        no_event = np.exp(self.terms(np.zeros(rows.eta.shape[1]), rows.eta, False).value)
        chances = np.concatenate([no_event[None], rows.mean])
        if kind == "quantile" and rows.y.ndim > 1:
            failures, successes = rows.y
            before = _binomial_tails(failures + 1, successes - 1, chances)
            return score_between(before, _binomial_tails(failures, successes, chances), uniform)[None]
        if kind == "quantile":
            return category_residuals(kind, rows.y, chances, uniform)
        observed = indicators(rows.y, 2)
        trials = observed.sum(axis=0)
        gap = observed[1:] * chances[0] - observed[0] * chances[1]
        if kind == "deviance":
            return np.sign(gap) * category_residuals(kind, rows.y, chances, uniform)
        return gap / trials if kind == "response" else standardised(gap, trials * chances.prod(axis=0))

    def simulate(self, rows: FittedRows, rng: np.random.Generator) -> Array:
        return draw_categories(rows.y, np.concatenate([1 - rows.mean, rows.mean]), rng)

    @property
    def categories(self) -> tuple[str, ...]:
        return ("failure", "success")

    @property
    def latent_variance(self) -> float | None:
        return finite_variance(self.link)

    @property
    def assumptions(self) -> Assumptions:
        return {
            Assumption.INDEPENDENT_PEOPLE: _OVERDISPERSED,
            Assumption.CALIBRATED_SHARES: BEND_THE_CURVE,
            Assumption.LINK: CHANGE_THE_LINK,
        }

    def by_link(self) -> dict[str, Family]:
        return {link: replace(self, link=link) for link in (*USUAL_LINKS, self.link)}

    def scale(self, equation: str | None, subject: Subject) -> Scale:
        event, other = f"that a trial counts towards {subject.name}", ""
        if subject.labels:
            event, other = f"that {subject.name} is {subject.labels[1]!r}", f" rather than {subject.labels[0]!r}"
        if self.link == "logit":
            return Scale(f"the odds {event}{other}", ratio=True)
        if self.link == "cloglog":
            return Scale(f"the hazard, -log(1 - p), where p is the probability {event}", ratio=True)
        return Scale(f"the {self.link} of the probability {event}")

    @property
    def ratio_name(self) -> str | None:
        return "Odds ratio" if self.link == "logit" else None

    @property
    def safe_step(self) -> float:
        return LINKS[self.link].safe_step

    def recession_signs(self, y: Array, eta: Floats) -> Floats:
        return (2.0 * y - 1 if y.ndim == 1 else np.sign(y[1]) - np.sign(y[0]))[None]


def _binomial_tails(failures: Floats, successes: Floats, chances: Floats) -> Tails:
    """P(Y <= successes) and P(Y > successes), among `failures + successes` trials."""
    inside = (successes >= 0) & (failures > 0)
    below = betainc(failures, successes + 1, chances[0])
    above = betainc(successes + 1, failures, chances[1])
    return np.where(inside, below, successes >= 0), np.where(inside, above, successes < 0)
