"""Events whose probability has a linear logarithm, so that coefficients are the logarithms of risk ratios."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from polytome.arrays import Array, Floats
from polytome.families.base import Family
from polytome.families.categories.binomial import Binomial
from polytome.families.links import NEGLIGIBLE_LOG, USUAL_LINKS
from polytome.families.records import NOT_COMPUTED, Terms
from polytome.families.scales import Scale, Subject
from polytome.families.tallies import never_empty

MARGINS = (1e-1, 1e-3, 1e-5, 1e-7)
"""A fit passes through them in turn. A probability within the last of one counts as on the boundary."""


@dataclass(frozen=True)
class LogBinomial(Binomial):
    """The chance of an event is p = exp(eta), which is a probability only up to eta = 0.

    Newton's method sticks at a wall that it cannot see, so the log-likelihood is continued past this one as a steep
    parabola. It is then finite and concave everywhere, and exact wherever eta < -`margin`. A refit that presses
    against the wall, as a profile may, finds the constrained maximum to about the margin.
    """

    ceiling: ClassVar[float] = 0.0

    link: str = "log"
    margin: float = MARGINS[-1]

    @property
    def title(self) -> str:
        return "Log-binomial"

    @property
    def concave(self) -> bool:
        return True

    @property
    def advice(self) -> str:
        return "A log link often fails near a probability of one. For risk ratios, use `poisson` with vcov='HC1'."

    def softened(self) -> list[tuple[Family, float]]:
        return [(replace(self, margin=margin), -margin) for margin in MARGINS]

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        failures, successes = (y <= 0, y > 0) if y.ndim == 1 else y
        sides = zip(self._failure(eta), self._success(eta), strict=True)
        # Under separation a row with no success has an infinite predictor.
        value, first, curvature = (failures * no + np.where(successes, yes, 0.0) * successes for no, yes in sides)
        return Terms(value[0], first, curvature if information else NOT_COMPUTED)

    def _success(self, eta: Floats) -> Terms:
        excess = np.maximum(eta, 0.0)
        return Terms(eta - excess**2 / (2 * self.margin), 1 - excess / self.margin, (eta > 0) / self.margin)

    def _failure(self, eta: Floats) -> Terms:
        """log(1 - p) and, within the margin of one, its Taylor polynomial."""
        inside = eta.clip(NEGLIGIBLE_LOG, -self.margin)
        excess = np.maximum(eta + self.margin, 0.0)
        odds = 1 / np.expm1(-inside)
        curvature = odds * (1 + odds)
        value = -np.log1p(odds) - excess * (odds + excess * curvature / 2)
        return Terms(value, -odds - excess * curvature, curvature)

    def start(self, tally: Floats) -> Floats:
        tally = never_empty(tally)
        return np.log(tally[1:] / tally.sum())

    def log_responses(self, eta: Floats, information: bool) -> list[Terms]:
        return [Terms(eta[0], np.ones_like(eta), np.zeros_like(eta) if information else NOT_COMPUTED)]

    @property
    def latent_variance(self) -> None:
        return None

    def by_link(self) -> dict[str, Family]:
        return {**{link: Binomial(link, self.grouped) for link in USUAL_LINKS}, self.link: self}

    def scale(self, equation: str | None, subject: Subject) -> Scale:
        event = f"is {subject.labels[1]!r}" if subject.labels else "occurs in a trial"
        return Scale(f"the risk that {subject.name} {event}", ratio=True)

    @property
    def ratio_name(self) -> str:
        return "Risk ratio"

    @property
    def safe_step(self) -> float:
        """The logarithm of a failure's score changes at the rate 1 / (1 - p), and only a p near zero can separate."""
        return 0.01

    def recession_signs(self, y: Array, eta: Floats) -> Floats:
        """A probability can vanish where there is no success, but it cannot rise for ever."""
        successes = y if y.ndim == 1 else y[1]
        return np.where(successes > 0, 0.0, -1.0)[None]


def binomial_family(link: str, grouped: bool = False) -> Binomial:
    return LogBinomial(grouped=grouped) if link == "log" else Binomial(link, grouped)
