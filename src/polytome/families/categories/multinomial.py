"""The multinomial logit and probit."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import special

from polytome.arrays import Array, Floats
from polytome.errors import LimitError
from polytome.families.assumptions import (
    BEND_THE_CURVE,
    CHANGE_THE_LINK,
    ROBUST_ERRORS,
    Assumption,
    Assumptions,
    Remedy,
)
from polytome.families.base import Family
from polytome.families.links import LINKS
from polytome.families.normal_race import log_chance, node_count, race_information_root
from polytome.families.records import NOT_COMPUTED, LinearPredictor, Nesting, Response, ResponseForm, Terms
from polytome.families.residuals import indicators
from polytome.families.scales import Scale, Subject
from polytome.families.tallies import count_categories, log_arrangements, never_empty
from polytome.linalg.triangles import pair_numbers, upper_pairs

# Above this probability, one minus it has lost more than six digits.
NEARLY_SURE = 1 - 1e-6
# Within this of zero, no exponential and no ratio of two leaves the range of a float.
_SAFE_UTILITY = 300
# From so many on, the information by row sums saves more than the probabilities cost again.
_MANY_OUTCOMES = 7
# Fewer are quicker to gather all at once than to work out a row at a time.
_FEW_PRODUCTS = 10_000
# The quadrature's error was measured up to here. The work for each row grows faster than the square of the outcomes.
MOST_PROBIT_OUTCOMES = 100
# With this share of the nodes, the maximum moves by about 1e-7.
_ROUGH_SHARE = 0.55
# For each rival of the outcome, as measured on one machine.
_NANOSECONDS_PER_NODE = 9


def _complements(shares: Floats) -> Floats:
    """1 - p for each outcome. Where p is nearly one, it is the sum of the others.

    A predictor of 1e9 makes its row certain, and would multiply the rounding of 1 - p by 1e18 in the information.
    """
    complements = 1 - shares
    if shares.max(initial=0.0) > NEARLY_SURE:
        outcomes, rows = np.nonzero(shares > NEARLY_SURE)
        others = shares[:, rows]
        complements[outcomes, rows] = others.sum(axis=0, where=others < 0.5)
    return complements


def _softmax_information(shares: Floats) -> Floats:
    """diag(p) - p p' without outcome 0, packed row by row."""
    return _packed_products(shares, _complements(shares))


def _packed_products(shares: Floats, own_factors: Floats) -> Floats:
    """-p p' without outcome 0, packed row by row, with p times `own_factors` on the diagonal."""
    others, negative = shares[1:], -shares[1:]
    left, right = upper_pairs(len(others))
    diagonal = pair_numbers(len(others)).diagonal()
    if len(left) * others.shape[1] < _FEW_PRODUCTS:
        packed = others.take(left, axis=0) * negative.take(right, axis=0)
    else:
        packed = np.empty((len(left), others.shape[1]), shares.dtype)
        for a, own in enumerate(diagonal[:-1].tolist()):
            np.multiply(others[a + 1 :], negative[a], out=packed[own + 1 : own + len(others) - a])
    packed[diagonal] = others * own_factors[1:]
    return packed


@dataclass(frozen=True)
class Nominal(Family):
    """Unordered outcomes 0, ..., K - 1, of which the one with the highest utility plus error happens.

    Outcome 0 has a utility of zero, and the predictors are those of the others. `y` holds codes (n,) or counts (K, n).
    After `limit`, `eta` has a row for outcome 0 too, since that outcome can become impossible like any other.
    """

    link: ClassVar[str]
    """It names the distribution of the errors, which is log-concave."""
    labels: tuple[str, ...]

    @cached_property
    def predictors(self) -> tuple[LinearPredictor, ...]:
        return tuple(LinearPredictor(label) for label in self.labels[1:])

    @property
    def outcomes(self) -> tuple[str, ...]:
        return self.labels

    @property
    def offers(self) -> frozenset[str]:
        return frozenset({"contrasts", "rebase", "test_combine"})

    @property
    def concave(self) -> bool:
        return True

    @property
    def has_information_root(self) -> bool:
        return True

    def _utilities(self, eta: Floats) -> Floats:
        return eta if len(eta) == len(self.labels) else np.concatenate([np.zeros((1, eta.shape[1])), eta])

    def constant(self, y: Array) -> Floats | None:
        return log_arrangements(y)

    def tally(self, y: Array, weights: Floats | None) -> Floats:
        return count_categories(y, weights, len(self.labels))

    def nesting(self, smaller: Family) -> Nesting | None:
        """The order of the outcomes, and so the first, may differ."""
        if not isinstance(smaller, Nominal) or smaller.link != self.link or set(smaller.labels) != set(self.labels):
            return None
        places = [smaller.labels.index(label) for label in self.labels]
        utilities = np.eye(len(places))[places, 1:]
        return Nesting(utilities[1:] - utilities[0])

    @property
    def assumptions(self) -> Assumptions:
        return {
            Assumption.INDEPENDENT_PEOPLE: ROBUST_ERRORS,
            Assumption.CALIBRATED_SHARES: BEND_THE_CURVE,
            Assumption.LINK: CHANGE_THE_LINK,
        }

    def by_link(self) -> dict[str, Family]:
        """A family that restricts one of the two has no counterpart."""
        families: dict[str, Family] = {link: family(self.labels) for link, family in NOMINAL_FAMILIES.items()}
        return families if self in families.values() else {}

    def recession_signs(self, y: Array, eta: Floats) -> Floats:
        absent = np.arange(len(self.labels))[:, None] != y if y.ndim == 1 else y == 0
        return -absent.astype(float)

    def linear_indices(self, y: Array, eta: Floats) -> Floats:
        """Each outcome's utility, less that of an outcome that the row has."""
        utilities = self._utilities(eta)
        return utilities - utilities[y if y.ndim == 1 else y.argmax(axis=0), np.arange(eta.shape[1])]

    def stand_in_outcome(self, direction: Floats) -> Array:
        return self._utilities(direction).argmax(axis=0)

    def limit(self, eta: Floats, divergence: Array) -> Floats:
        return np.where(divergence == 0, self._utilities(eta), -np.inf)

    def index_gram(self, y: Array, held: Array) -> Floats:
        return _softmax_information(held / held.sum(axis=0))


@dataclass(frozen=True)
class Multinomial(Nominal):
    """The logit: log(P(Y = k) / P(Y = 0)) = eta[k - 1], so the probabilities are the softmax of the utilities."""

    link: ClassVar[str] = "logit"
    response_form: ClassVar[ResponseForm | None] = "softmax"

    @property
    def error_variance(self) -> float:
        """Between two outcomes it is a binary logit."""
        return np.pi**2 / 3

    @property
    def title(self) -> str:
        return "Multinomial logit"

    @property
    def offers(self) -> frozenset[str]:
        return super().offers | {"plot_odds", "test_iia"}

    @property
    def takes_single_precision(self) -> bool:
        return True

    def _softmax(self, eta: Floats) -> tuple[Floats, Floats, Floats | None]:
        """Probabilities, the sum that normalised them and, if exp needed it, the utilities less their maximum."""
        shifted = None
        if len(eta) < len(self.labels) and eta.size and -_SAFE_UTILITY < eta.min() <= eta.max() < _SAFE_UTILITY:
            shares = np.empty((len(self.labels), eta.shape[1]), eta.dtype)
            shares[0] = 1.0
            np.exp(eta, out=shares[1:])
        else:
            utilities = self._utilities(eta)
            shifted = utilities - utilities.max(axis=0)
            shares = np.exp(shifted, order="C")
        total = shares.sum(axis=0)
        shares *= 1 / total
        return shares, total, shifted

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        shares, total, shifted = self._softmax(eta)
        if y.ndim == 1:
            chosen = y.astype(np.intp) * len(y) + np.arange(len(y))
            chosen_share = shares.take(chosen)
            value = np.log(chosen_share) if shifted is None else shifted.take(chosen) - np.log(total)
            first = -shares
            first.reshape(-1)[chosen] = 1 - chosen_share
            if chosen_share.max(initial=0.0) > NEARLY_SURE:
                first.reshape(-1)[chosen] = _complements(shares).take(chosen)
            return Terms(value, first[1:], _softmax_information(shares) if information else NOT_COMPUTED)
        logs = np.log(shares) if shifted is None else np.where(y > 0, shifted - np.log(total), 0.0)
        people = y.sum(axis=0)
        # y - people * p, in a form that keeps its digits where p is nearly one.
        first = y * _complements(shares) - (people - y) * shares
        curvature = _softmax_information(shares) * people if information else NOT_COMPUTED
        return Terms((y * logs).sum(axis=0), first[1:], curvature)

    @property
    def gains_from_row_sums(self) -> bool:
        return len(self.labels) >= _MANY_OUTCOMES

    def row_sum_information(self, y: Array, eta: Floats) -> Floats:
        shares = self._softmax(eta)[0].astype(np.float32)
        packed = _packed_products(shares, np.broadcast_to(shares[0], shares.shape))
        return packed if y.ndim == 1 else packed * y.sum(axis=0)

    def information_root(self, y: Array, eta: Floats) -> Floats:
        """The information is the variance of the outcome's dummies: the sum of p[k] (e[k] - p) (e[k] - p)'."""
        shares = self._softmax(eta)[0]
        people = 1.0 if y.ndim == 1 else y.sum(axis=0)
        return np.sqrt(people * shares)[:, None] * (np.eye(len(shares))[:, 1:, None] - shares[1:])

    def start(self, tally: Floats) -> Floats:
        logs = np.log(never_empty(tally))
        return logs[1:] - logs[0]

    def response(self, eta: Floats, jacobian: bool = False, tangent: Floats | None = None) -> Response:
        shares = self._softmax(eta)[0]
        if not jacobian and tangent is None:
            return Response(shares)
        own = np.arange(len(shares) - 1)
        slopes = shares[:, None] * -shares[1:]
        slopes[own + 1, own] = (shares * _complements(shares))[1:]
        if tangent is None:
            return Response(shares, slopes)
        change = shares * (self._utilities(tangent) - (shares[1:] * tangent).sum(axis=0))
        curvature = change[:, None] * -shares[1:]
        curvature -= shares[:, None] * change[1:]
        curvature[own + 1, own] += change[1:]
        return Response(shares, slopes, curvature)

    @property
    def has_bias_score(self) -> bool:
        return True

    def events(self, y: Array) -> Floats:
        return indicators(y, len(self.labels))[1:]

    def bias_score(self, y: Array, eta: Floats, covariance: Floats) -> Floats:
        shares = self._softmax(eta)[0][1:]
        spread = np.einsum("aan->an", covariance) - 2 * np.einsum("abn,bn->an", covariance, shares)
        score = 0.5 * shares * (spread - (shares * spread).sum(axis=0))
        return score if y.ndim == 1 else score * y.sum(axis=0)

    @property
    def assumptions(self) -> Assumptions:
        merge = Remedy("Look for missing terms first. Then merge outcomes that are alike, or use `nested_logit`.")
        return {Assumption.INDEPENDENT_ODDS: merge, **super().assumptions}

    def scale(self, equation: str | None, subject: Subject) -> Scale:
        return Scale(f"the odds that {subject.name} is {equation!r} rather than {subject.base!r}", ratio=True)

    @property
    def ratio_name(self) -> str | None:
        return "Relative-risk ratio"


@dataclass(frozen=True)
class MultinomialProbit(Nominal):
    """The errors are independent and standard normal, so that the difference of two has a variance of 2."""

    link: ClassVar[str] = "probit"

    def __post_init__(self) -> None:
        if len(self.labels) > MOST_PROBIT_OUTCOMES:
            raise LimitError(
                f"The outcome has {len(self.labels):,} categories, and the limit for link='probit' is "
                f"{MOST_PROBIT_OUTCOMES}. Merge some with `recode`, or use link='logit'."
            )

    @property
    def title(self) -> str:
        return "Multinomial probit"

    @property
    def facts(self) -> dict[str, str]:
        return {"Utilities": "independent standard normal errors"}

    @property
    def nodes(self) -> int:
        return node_count(len(self.labels))

    @property
    def integration_cost(self) -> float:
        return _NANOSECONDS_PER_NODE * self.nodes * len(self.predictors)

    @property
    def rough(self) -> Family:
        return _RoughProbit(self.labels)

    def _log_probability(self, outcome: int, utilities: Floats, information: bool) -> Terms:
        value, first, second = log_chance(outcome, utilities, information, self.nodes)
        return Terms(value, first[1:], second[1:, 1:][self.pairs] if information else NOT_COMPUTED)

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        utilities, size = self._utilities(eta), eta.shape[1]
        second = np.zeros((len(self.pairs[0]), size)) if information else NOT_COMPUTED
        total = Terms(np.zeros(size), np.zeros((len(self.predictors), size)), second)
        for outcome in range(len(self.labels)):
            rows = np.flatnonzero(y == outcome if y.ndim == 1 else y[outcome])
            terms = self._log_probability(outcome, utilities.take(rows, axis=1), information)
            for sums, part in zip(total, terms if information else terms[:2], strict=False):
                if y.ndim == 1:
                    sums[..., rows] = part
                else:
                    sums[..., rows] += part * y[outcome, rows]
        return total

    def information_root(self, y: Array, eta: Floats) -> Floats:
        counts = np.arange(len(self.labels))[:, None] == y if y.ndim == 1 else y
        return race_information_root(counts, self._utilities(eta), self.nodes)[:, 1:]

    def log_responses(self, eta: Floats, information: bool) -> list[Terms]:
        utilities = self._utilities(eta)
        return [self._log_probability(outcome, utilities, information) for outcome in range(len(self.labels))]

    def response(self, eta: Floats, jacobian: bool = False, tangent: Floats | None = None) -> Response:
        """The likeliest outcome takes what the others leave, so that probabilities add to one and effects to zero."""
        response = super().response(eta, jacobian, tangent)
        likeliest, rows = response.value.argmax(axis=0), np.arange(eta.shape[1])
        for part, total in zip(response, (1.0, 0.0, 0.0), strict=True):
            if part is not NOT_COMPUTED:
                part[likeliest, ..., rows] = 0.0
                part[likeliest, ..., rows] = total - part.sum(axis=0).T
        return response

    def start(self, tally: Floats) -> Floats:
        """Each outcome as if it had only the commonest to beat."""
        counts = never_empty(tally)
        utilities: Floats = np.sqrt(2) * special.ndtri(counts / (counts + counts.max()))
        return utilities[1:] - utilities[0]

    def scale(self, equation: str | None, subject: Subject) -> Scale:
        return Scale(f"the latent propensity for {subject.name} to be {equation!r} rather than {subject.base!r}")

    @property
    def safe_step(self) -> float:
        return LINKS[self.link].safe_step


class _RoughProbit(MultinomialProbit):
    @property
    def nodes(self) -> int:
        return round(_ROUGH_SHARE * super().nodes)


NOMINAL_FAMILIES: dict[str, type[Nominal]] = {"logit": Multinomial, "probit": MultinomialProbit}
