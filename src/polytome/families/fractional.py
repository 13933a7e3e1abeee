"""Proportions, by the Bernoulli quasi-likelihood of Papke and Wooldridge (1996)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import xlogy

from polytome.arrays import Array, Floats, largest_size
from polytome.errors import OptionError
from polytome.families.base import Family
from polytome.families.links import LINKS, MODERATE_ODDS, moderate_logit_terms
from polytome.families.records import NOT_COMPUTED, Terms
from polytome.families.scales import Scale, Subject

# Stands for infinity where a share of zero multiplies it.
_FARTHEST = 1e100


@dataclass(frozen=True)
class Fractional(Family):
    """A share from 0 to 1, with the mean p = F(eta). The fit maximises y log(p) + (1 - y) log(1 - p).

    That is no likelihood of y, but its maximum is consistent whenever the mean is right.
    """

    link: str = "logit"
    quasi_likelihood: ClassVar[bool] = True

    @property
    def title(self) -> str:
        return f"Fractional {self.link}"

    @property
    def concave(self) -> bool:
        return LINKS[self.link].log_concave

    @property
    def takes_single_precision(self) -> bool:
        return self.link == "logit"

    @property
    def has_canonical_link(self) -> bool:
        return self.link == "logit"

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        if self.link == "logit" and largest_size(eta) < MODERATE_ODDS:
            return moderate_logit_terms(y, None, eta, information)
        eta = eta.astype(float, copy=False).clip(-_FARTHEST, _FARTHEST)
        link = LINKS[self.link]
        sides = zip(link.log_survival(eta, information), link.log_cdf(eta, information), strict=True)
        value, first, curvature = (NOT_COMPUTED if no is None else (1 - y) * no + y * yes for no, yes in sides)
        return Terms(value[0], first, curvature)

    def start(self, tally: Floats) -> Floats:
        rows, total = tally
        return LINKS[self.link].quantile(np.array([(total + 0.5) / (rows + 1)]))

    def log_responses(self, eta: Floats, information: bool) -> list[Terms]:
        terms = LINKS[self.link].log_cdf(eta, information)
        return [terms._replace(value=terms.value[0])]

    def variance(self, eta: Floats) -> Floats:
        """The working variance p (1 - p), which is the most that a share with this mean can have."""
        link = LINKS[self.link]
        return np.exp(link.log_cdf(eta[0], False).value + link.log_survival(eta[0], False).value)

    def saturated(self, y: Array, eta: Floats) -> Floats:
        return xlogy(y, y) + xlogy(1 - y, 1 - y)

    def lacks(self, what: str) -> OptionError:
        return OptionError(
            f"A fractional model gives a mean and no distribution, so it has no {what}. See `predict` for its fitted "
            "values, and residuals of kind='response' or 'pearson'."
        )

    def scale(self, equation: str | None, subject: Subject) -> Scale:
        if self.link == "logit":
            return Scale(f"the odds, mean / (1 - mean), of {subject.name}", ratio=True)
        return Scale(f"the {self.link} of the mean of {subject.name}")

    @property
    def ratio_name(self) -> str | None:
        return "Odds ratio" if self.link == "logit" else None

    @property
    def safe_step(self) -> float:
        return LINKS[self.link].safe_step

    def recession_signs(self, y: Array, eta: Floats) -> Floats:
        return ((y == 1).astype(float) - (y == 0))[None]
