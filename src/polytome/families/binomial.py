"""Binary and binomial outcomes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from polytome.arrays import Array, Floats
from polytome.families.base import NOT_COMPUTED, Family, Terms, count_categories, log_arrangements, never_empty
from polytome.families.links import LINKS


@dataclass(frozen=True)
class Binomial(Family):
    """P(event) = F(eta). `y` holds 0 and 1 (n,), or failures and successes (2, n)."""

    link: str = "logit"
    grouped: bool = False

    @property
    def title(self) -> str:
        return f"{'Binomial' if self.grouped else 'Binary'} {self.link}"

    @property
    def concave(self) -> bool:
        return LINKS[self.link].log_concave

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        link = LINKS[self.link]
        if y.ndim == 1:
            value, first, curvature = link.log_bernoulli(y > 0, eta, information)
            return Terms(value[0], first, curvature)
        sides = zip(link.log_survival(eta, information), link.log_cdf(eta, information), strict=True)
        value, first, curvature = (
            NOT_COMPUTED if no is None else np.where(y > 0, y * np.concatenate([no, yes]), 0).sum(0, keepdims=True)
            for no, yes in sides
        )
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

    @property
    def safe_step(self) -> float:
        return LINKS[self.link].safe_step

    def recession_signs(self, y: Array, eta: Floats) -> Floats:
        return (2.0 * y - 1 if y.ndim == 1 else np.sign(y[1]) - np.sign(y[0]))[None]
