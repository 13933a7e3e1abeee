"""Successes among trials that share a chance of their own, and so vary more than binomial ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import betainc, expit

from polytome.arrays import Array, Floats
from polytome.errors import DataError
from polytome.families.assumptions import BEND_THE_CURVE, CHANGE_THE_LINK, Assumption, Assumptions
from polytome.families.base import Family
from polytome.families.categories.binomial import Binomial
from polytome.families.counts.linear_variance import log_linear_negative_binomial
from polytome.families.links import LINKS
from polytome.families.records import LinearPredictor, Nesting, Terms
from polytome.families.residuals import FittedRows, ResidualKind, normal_score, standardised
from polytome.families.roles import Role
from polytome.families.stable_sums import count_constant, half_deviances, stirling_remainder

CORRELATION = Role(
    "dispersion",
    "Dispersion",
    "The correlation between two trials of one row is {figures}, and 0 would be binomial.",
    lower=0.0,
    upper=1.0,
    meaning_at_bound="The correlation between trials is 0, its lower bound: the rows vary no more than binomial ones.",
    note_at_bound="there is no overdispersion, and the successes are binomial.",
)
# A small correlation starts on the side where the likelihood is concave.
_STARTING_RHO = 0.05
# Where the variance exceeds the binomial's by less than this share, the binomial's tails and draws serve.
_BINOMIAL_EXCESS = 1e-8
# They narrow a predictor to 1e-12 of its range, and at a maximum the value is then exact.
_BISECTIONS = 40
# A chance of zero would give the beta distribution a shape of zero.
_LEAST_CHANCE = 1e-100
# The trapezoid rule in u, at sinh(u) standard deviations: close together at the peak, and reaching 45 of them.
_NODE_STEP = 0.125
_NODES = np.arange(-36, 37) * _NODE_STEP


@dataclass(frozen=True)
class BetaBinomial(Binomial):
    """Each row draws its chance from a beta distribution with the mean p = F(eta), and two trials correlate by rho.

    The shapes are p / theta and (1 - p) / theta, for theta = rho / (1 - rho). Of N trials, the successes have the
    variance N p (1 - p) (1 + (N - 1) rho). The likelihood is smooth through rho = 0, where it is the binomial's.
    """

    grouped: bool = True
    independent_people: ClassVar[bool] = False

    @property
    def title(self) -> str:
        return f"Beta-binomial {self.link}"

    @property
    def takes_single_precision(self) -> bool:
        return False

    @property
    def concave(self) -> bool:
        return False

    @property
    def has_bias_score(self) -> bool:
        return False

    @property
    def predictors(self) -> tuple[LinearPredictor, ...]:
        return LinearPredictor(None), LinearPredictor("rho", None, CORRELATION)

    @np.errstate(all="ignore")
    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        """Failures and successes are two negative binomial counts of linear variance, given their total.

        With the means N (1 - p) and N p, and alpha = N theta, each count is near its own mean and nothing cancels.
        """
        rho = eta[1].max(initial=0.0)
        if rho >= 1:
            return Terms(np.full(y.shape[1], -np.inf), np.zeros(eta.shape), np.zeros((3, y.shape[1])))
        theta, theta_slope = rho / (1 - rho), 1 / (1 - rho) ** 2
        link, trials = LINKS[self.link], y.sum(axis=0)
        sides = link.log_survival(eta[0], information), link.log_cdf(eta[0], information)
        sizes, size_of_row = np.unique(trials, return_inverse=True)
        totals = np.concatenate([trials, trials, sizes])
        log_chances = np.concatenate([sides[0].value, sides[1].value, np.zeros(len(sizes))])
        counts = log_linear_negative_binomial(
            np.concatenate([*y, sizes]), np.log(totals) + log_chances, totals * theta, information
        )

        def by_side(values: Floats) -> Floats:
            return values[: y.size].reshape(y.shape)

        def given_total(values: Floats) -> Floats:
            return by_side(values).sum(axis=0) - values[y.size :].take(size_of_row)

        link_slopes, by_log_mean = np.array([side.first for side in sides]), by_side(counts.first[0])
        alpha_slope = trials * theta_slope
        by_rho = given_total(counts.first[1]) * alpha_slope
        value, first = given_total(counts.value), np.array([(by_log_mean * link_slopes).sum(axis=0), by_rho])
        if not information:
            return Terms(value, first)
        link_information = np.array([side.information for side in sides])
        pairs = [
            (by_side(counts.information[0]) * link_slopes**2 + by_log_mean * link_information).sum(axis=0),
            (by_side(counts.information[1]) * link_slopes).sum(axis=0) * alpha_slope,
            given_total(counts.information[2]) * alpha_slope**2 - 2 * by_rho / (1 - rho),
        ]
        return Terms(value, first, np.array(pairs))

    def constant(self, y: Array) -> Floats:
        return count_constant(y[0]) + count_constant(y[1]) - count_constant(y.sum(axis=0))

    def tally(self, y: Array, weights: Floats | None) -> Floats:
        """The failures, the successes, and the rows that have both."""
        return np.append(super().tally(y, weights), np.count_nonzero(y.min(axis=0)))

    def start(self, tally: Floats) -> Floats:
        return np.append(super().start(tally[:2]), _STARTING_RHO)

    def check_outcome(self, tally_rows: Callable[[], Floats]) -> None:
        if not tally_rows()[2]:
            raise DataError(
                "No row has both a success and a failure, so rho is 1 or, with single trials, is not identified. Each "
                "row then tells no more than one trial: use `binary`, for whether it has any success."
            )

    def log_responses(self, eta: Floats, information: bool) -> list[Terms]:
        value, first, curvature = super().log_responses(eta[:1], information)[0]
        zeros = np.zeros_like(first)
        first = np.concatenate([first, zeros])
        return [Terms(value, first, np.concatenate([curvature, zeros, zeros])) if information else Terms(value, first)]

    def recession_signs(self, y: Array, eta: Floats) -> Floats:
        return np.concatenate([super().recession_signs(y, eta), np.zeros((1, y.shape[1]))])

    def nesting(self, smaller: Family) -> Nesting | None:
        if smaller == self._binomial:
            return Nesting(self.same_labels(smaller), on_bound=True)
        return super().nesting(smaller)

    @property
    def _binomial(self) -> Binomial:
        return Binomial(self.link, grouped=True)

    @property
    def dispersion_pair(self) -> tuple[Family, Family]:
        return self._binomial, self

    @property
    def assumptions(self) -> Assumptions:
        return {Assumption.CALIBRATED_SHARES: BEND_THE_CURVE, Assumption.LINK: CHANGE_THE_LINK}

    # The fitted distribution

    def design_effect(self, y: Array, eta: Floats) -> Floats:
        return np.asarray(1 + (y.sum(axis=0) - 1) * eta[1])

    def residuals(self, kind: ResidualKind, rows: FittedRows, uniform: Floats) -> Floats:
        y, eta = rows.y, rows.eta
        if kind == "response" or self._is_binomial(rows):
            return self._binomial.residuals(kind, rows._replace(eta=eta[:1]), uniform)
        if kind == "quantile":
            return self.normal_scores(y, eta, uniform)[None]
        no, yes = self._chances(eta)
        gap = y[1:] * no - y[0] * yes
        if kind == "pearson":
            return standardised(gap, y.sum(axis=0) * no * yes * self.design_effect(y, eta))
        shortfall = self.saturated(y, eta) - self.terms(y, eta, False).value
        return np.sign(gap) * np.sqrt(2 * np.maximum(shortfall, 0.0))

    def saturated(self, y: Array, eta: Floats) -> Floats:
        """The best chance lies between the row's own share and a half. A row of one kind can be made certain."""
        mixed = y.min(axis=0) > 0
        quantile = LINKS[self.link].quantile
        own, half = quantile(np.where(mixed, y[1] / y.sum(axis=0), 0.5)), quantile(np.array([0.5]))
        low, high = np.minimum(own, half), np.maximum(own, half)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            terms = self.terms(y, np.array([middle, eta[1]]), False)
            low, high = np.where(terms.first[0] > 0, [middle, high], [low, middle])
        return np.where(mixed, terms.value, 0.0)

    def normal_scores(self, y: Array, eta: Floats, uniform: Floats) -> Floats:
        failures, successes = y
        shapes = self._shapes(eta)
        mass = np.exp(self.terms(y, eta, False).value + self.constant(y))
        below = _fewer_successes(failures, successes, shapes)
        above = _fewer_successes(successes, failures, shapes[::-1])
        return normal_score(below, mass, above, uniform)

    def simulate(self, rows: FittedRows, rng: np.random.Generator) -> Array:
        if self._is_binomial(rows):
            return self._binomial.simulate(rows, rng)
        of_failure, of_success = self._shapes(rows.eta)
        return self._binomial.simulate(rows._replace(mean=rng.beta(of_success, of_failure)[None]), rng)

    def _is_binomial(self, rows: FittedRows) -> bool:
        return bool((self.design_effect(rows.y, rows.eta) < 1 + _BINOMIAL_EXCESS).all())

    def _chances(self, eta: Floats) -> Floats:
        """Of a failure and of a success. One less the other would round."""
        link = LINKS[self.link]
        return np.exp([link.log_survival(eta[0], False).value, link.log_cdf(eta[0], False).value])

    def _shapes(self, eta: Floats) -> Floats:
        """The beta distribution's, for failure and for success."""
        return np.maximum(self._chances(eta), _LEAST_CHANCE) * (1 - eta[1]) / eta[1]


@np.errstate(all="ignore")
def _fewer_successes(failures: Floats, successes: Floats, shapes: Floats) -> Floats:
    """P(Y < successes), at a cost that does not grow with the trials.

    Let each trial succeed if a uniform number is below the row's chance. Then this is the probability that the
    chance is below the uniform number of rank `successes`, and that has a beta distribution too.
    """
    ranked = np.array([failures + 1, np.maximum(successes, 1)])
    # The density of the narrower is integrated against the distribution function of the wider, which is then smooth.
    chance_is_wider = (1 / shapes).sum(axis=0) > (1 / ranked).sum(axis=0)
    wide, narrow = np.where(chance_is_wider, [shapes, ranked], [ranked, shapes])
    # The smaller tail's integrand peaks where the product of the two densities does, on the logit scale.
    pooled = shapes + ranked
    centre, deviation = np.log(pooled[1] / pooled[0]), np.sqrt((1 / pooled).sum(axis=0))
    mirrored = betainc(wide[1], wide[0], expit(centre)) > 0.5
    wide, narrow = np.where(mirrored, [wide[::-1], narrow[::-1]], [wide, narrow])
    centre = np.where(mirrored, -centre, centre)
    total = narrow.sum(axis=0)
    log_peak = np.log(narrow.prod(axis=0) / (2 * np.pi * total)) / 2 + stirling_remainder(1 / total)[0]
    log_peak -= stirling_remainder(1 / narrow[0])[0] + stirling_remainder(1 / narrow[1])[0]
    tail = np.zeros(len(total))
    for node in _NODES:
        logit = centre + deviation * np.sinh(node)
        chances = expit([-logit, logit])
        density = np.exp(log_peak - half_deviances(narrow, total * chances).sum(axis=0))
        tail += np.cosh(node) * density * betainc(wide[1], wide[0], chances[1])
    tail *= deviation * _NODE_STEP
    return np.where(successes > 0, np.where(chance_is_wider == mirrored, 1 - tail, tail), 0.0)
