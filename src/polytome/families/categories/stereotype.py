"""Anderson's (1984) stereotype logit: a multinomial logit whose equations are multiples of one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from polytome.arrays import Array, Floats
from polytome.errors import DataError
from polytome.families.assumptions import Assumption, Assumptions, Remedy
from polytome.families.base import Family
from polytome.families.categories.multinomial import Multinomial
from polytome.families.origin import AtOrigin, Constant
from polytome.families.records import NOT_COMPUTED, LinearPredictor, Nesting, Response, Terms
from polytome.families.roles import COEFFICIENT, Role
from polytome.families.scales import Scale, Subject
from polytome.families.tallies import count_categories

PHI = Role(
    "score",
    "Scores of the levels",
    "This score is {figures}. It places the level on a line that has the first at 0 and the last at 1.",
)
# The last level stays the anchor if its score is at least this share of the largest.
_FAR_ENOUGH = 0.3
# With less than this share of the range of all scores between them, the first and last levels are a poor yardstick.
_MOST_OF_THE_RANGE = 0.5
# Scores are found to about this accuracy, so a smaller one cannot be told from zero.
_NO_SCORE = 1e-7


@dataclass(frozen=True)
class Stereotype(Family):
    """Levels 0, ..., K - 1 with log(P(Y = j) / P(Y = 0)) = a[j] + phi[j] * eta[0].

    Inside, one level, the anchor, has a = 0 and phi = 1, so eta[0] is its log odds. The further predictors are the a of
    the other levels above the first, and then their phi. What is reported always has phi = 1 for the last level.
    """

    curved: ClassVar[bool] = True
    labels: tuple[str, ...]
    anchor: int = -1
    """A level that differs from the first. Were the two alike, the other scores would be near infinity."""
    has_slopes: bool = True
    """Without any, the scores have no meaning and are left out."""

    def __post_init__(self) -> None:
        if not (self.anchor == -1 or 0 < self.anchor < len(self.labels)):
            raise ValueError("the anchor is not one of its levels")

    @cached_property
    def _logit(self) -> Multinomial:
        return Multinomial(self.labels)

    @cached_property
    def _others(self) -> list[int]:
        """The levels but the first and the anchor."""
        return [level for level in range(1, len(self.labels)) if level != self.anchor % len(self.labels)]

    @cached_property
    def _rows(self) -> list[int]:
        """Their places among the multinomial's predictors."""
        return [level - 1 for level in self._others]

    @property
    def title(self) -> str:
        return "Stereotype logit"

    @property
    def concave(self) -> bool:
        return not self.scores

    @property
    def monotone(self) -> bool:
        return False

    @property
    def advice(self) -> str:
        return "A level may be separated: `multinomial` names the cause. Merge sparse levels with `recode`."

    @property
    def predictors(self) -> tuple[LinearPredictor, ...]:
        others = [self.labels[level] for level in self._others]
        intercepts = [LinearPredictor(f"a[{label}]", None) for label in others]
        scores = [LinearPredictor(f"phi[{label}]", None, PHI) for label in others if self.has_slopes]
        return (LinearPredictor(None), *intercepts, *scores)

    @property
    def scores(self) -> range:
        return range(1 + len(self._others), len(self.predictors))

    @property
    def outcomes(self) -> tuple[str, ...]:
        return self.labels

    @property
    def without_slopes(self) -> Family:
        return replace(self, anchor=-1, has_slopes=False)

    def anchored(self, scores: Floats) -> Family:
        sizes = np.abs(scores)
        return replace(self, anchor=-1 if sizes[-1] >= _FAR_ENOUGH * sizes.max() else int(sizes.argmax()))

    def with_scores(self, tally: Floats, scores: Floats) -> tuple[Floats, float]:
        unit = scores[self.anchor]
        phi = scores[self._others] / unit
        logits = np.append(0.0, self._logit.start(tally))
        intercepts = logits[self._others] - phi * logits[self.anchor]
        return np.concatenate([[logits[self.anchor]], intercepts, phi if self.has_slopes else []]), unit

    def _phi(self, eta: Floats) -> Floats:
        """The scores (K - 1, n) of all levels but the first."""
        phi = np.ones((len(self.labels) - 1, eta.shape[1]))
        phi[self._rows] = eta[self.scores.start :] if self.has_slopes else 0.0
        return phi

    def _utilities(self, eta: Floats, phi: Floats) -> tuple[Floats, Floats]:
        """The multinomial's predictors, and eta[0] with zero where separation has made it infinite."""
        infinite = np.isinf(eta[0])
        index = np.where(infinite, 0.0, eta[0]) if infinite.any() else eta[0]
        utilities = phi * index
        utilities[self._rows] += eta[1 : self.scores.start]
        if not infinite.any():
            return utilities, index
        # The level with the highest score, or the lowest, takes all.
        utilities, phi = (np.pad(each, [(1, 0), (0, 0)]) for each in (utilities, phi))
        pull = phi * np.sign(eta[0]) * infinite
        return np.where(pull == pull.max(axis=0), utilities, -np.inf), index

    def _in_predictors(self, derivatives: Floats, phi: Floats, index: Floats) -> Floats:
        """The chain rule, from derivatives (..., K - 1, n) in the multinomial's predictors."""
        others = derivatives[..., self._rows, :]
        parts = [(derivatives * phi).sum(axis=-2, keepdims=True), others]
        return np.concatenate([*parts, others * index] if self.has_slopes else parts, axis=-2)

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        phi = self._phi(eta)
        utilities, index = self._utilities(eta, phi)
        value, residuals, packed = self._logit.terms(y, utilities, information)
        first = self._in_predictors(residuals, phi, index)
        return Terms(value, first, self._information(packed, residuals, phi, index) if information else NOT_COMPUTED)

    def _information(self, packed: Floats, residuals: Floats, phi: Floats, index: Floats) -> Floats:
        """From the multinomial's information. The pairs run row by row through the upper triangle."""
        place = np.zeros((len(phi), len(phi)), np.intp)
        left, right = self._logit.pairs
        place[left, right] = place[right, left] = np.arange(len(left))
        with_index = np.array([np.einsum("kn,kn->n", packed[row], phi) for row in place])
        parts = [self._in_predictors(with_index, phi, index)]
        if self.has_slopes:
            parts[0][self.scores.start :] -= residuals[self._rows]
        among_others = [packed[place[row, self._rows]] for row in self._rows]
        for own, covariances in enumerate(among_others):
            parts += [covariances[own:], covariances * index] if self.has_slopes else [covariances[own:]]
        if self.has_slopes:
            parts += [covariances[own:] * index**2 for own, covariances in enumerate(among_others)]
        return np.concatenate(parts)

    def tally(self, y: Array, weights: Floats | None) -> Floats:
        return count_categories(y, weights, len(self.labels))

    def start(self, tally: Floats) -> Floats:
        if not self.has_slopes:
            return np.append(0.0, self._logit.start(tally))[[self.anchor, *self._others]]
        return self.with_scores(tally, np.arange(len(self.labels), dtype=float))[0]

    def response(self, eta: Floats, jacobian: bool = False, tangent: Floats | None = None) -> Response:
        phi = self._phi(eta)
        utilities, index = self._utilities(eta, phi)
        if tangent is None:
            value, slopes, _ = self._logit.response(utilities, jacobian)
            return Response(value, self._in_predictors(slopes, phi, index) if jacobian else NOT_COMPUTED)
        turns = np.zeros(phi.shape)
        turns[self._rows] = tangent[self.scores.start :] if self.has_slopes else 0.0
        moves = phi * tangent[0] + turns * index
        moves[self._rows] += tangent[1 : self.scores.start]
        value, slopes, bends = self._logit.response(utilities, True, moves)
        curvature = self._in_predictors(bends, phi, index)
        curvature[:, 0] += (slopes * turns).sum(axis=1)
        if self.has_slopes:
            curvature[:, self.scores.start :] += slopes[:, self._rows] * tangent[0]
        return Response(value, self._in_predictors(slopes, phi, index), curvature)

    def at_origin(self, eta: Floats) -> AtOrigin:
        phi = self._phi(eta[:, None])
        logits = self._utilities(eta[:, None], phi)[0][:, 0]
        gradients = self._in_predictors(np.eye(len(phi))[:, :, None], phi, eta[:1])[:, :, 0]
        curved = replace(COEFFICIENT, linear=False)
        constants = [
            Constant(label, None, curved if self.has_slopes and row in self._rows else COEFFICIENT, logit, gradient)
            for row, (label, logit, gradient) in enumerate(zip(self.labels[1:], logits, gradients, strict=True))
        ]
        if not self.scores:
            return AtOrigin(constants, 1.0, np.zeros(len(eta)))
        scores, last = phi[:, 0], phi[-1, 0]
        if abs(last) < _NO_SCORE:
            raise DataError(
                f"The predictors do not tell the last level, {self.labels[-1]!r}, from the first, {self.labels[0]!r}, "
                "so scores that run from 0 to 1 between them do not exist. Check `order`, or use `multinomial`."
            )
        own = np.zeros((len(scores), len(eta)))
        own[self._rows, self.scores] = 1.0
        role = PHI if self.anchor == -1 else replace(PHI, linear=False)
        for row, label in enumerate(self.labels[1:-1]):
            score = scores[row] / last
            constants.append(Constant(None, f"phi[{label}]", role, score, (own[row] - score * own[-1]) / last))
        warning = None
        if abs(last) < _MOST_OF_THE_RANGE * np.ptp(np.append(scores, 0.0)):
            warning = (
                f"The last level, {self.labels[-1]!r}, differs little from the first, {self.labels[0]!r}, beside "
                f"{self.labels[np.abs(scores).argmax() + 1]!r}. The slopes and scores are measured by that difference, "
                "so their intervals and z tests say little. Check `order`, or use `multinomial`."
            )
        return AtOrigin(constants, last, own[-1], warning)

    def _from_logits(self, phi: Floats) -> Floats:
        """The matrix that takes the multinomial's predictors to these, for given scores of all levels but the first."""
        logits = np.eye(len(self.labels))[:, 1:]
        intercepts = logits[self._others] - np.outer(phi[self._rows], logits[self.anchor])
        return np.vstack([logits[self.anchor], intercepts, np.zeros((len(self.scores), len(phi)))])

    def _to_logits(self) -> tuple[Floats, Floats]:
        """The reverse, and the scores that it is for: any that have no pattern."""
        phi = self._phi(np.sin(np.arange(len(self.predictors)))[:, None])
        return self._in_predictors(np.eye(len(phi))[:, :, None], phi, np.zeros(1))[:, :, 0], phi[:, 0]

    def nesting(self, smaller: Family) -> Nesting | None:
        """An adjacent-category logit has equally spaced scores."""
        if isinstance(smaller, Stereotype) and set(smaller.labels) == set(self.labels):
            to_logits, phi = smaller._to_logits()
            inner = self._logit.nesting(smaller._logit)
        else:
            to_logits, phi = np.eye(len(self.labels) - 1), np.arange(1.0, len(self.labels))
            inner = self._logit.nesting(smaller)
        if inner is None:
            return None
        phi = inner.predictors @ phi
        unit = np.append(0.0, phi)[self.anchor] or 1.0
        return Nesting(self._from_logits(phi / unit) @ inner.predictors @ to_logits)

    def nested_in(self, larger: Family) -> Nesting | None:
        outer = larger.nesting(self._logit)
        return outer and Nesting(outer.predictors @ self._to_logits()[0])

    @property
    def assumptions(self) -> Assumptions:
        advice = "See `plot_fit`. Try curves such as ns(x, 3), or compare with `multinomial` by `lr_test`."
        return {Assumption.CALIBRATED_SHARES: Remedy(advice)}

    def scale(self, equation: str | None, subject: Subject) -> Scale:
        level = self.labels[-1] if equation is None else equation
        return Scale(f"the odds that {subject.name} is {level!r} rather than {self.labels[0]!r}", ratio=True)

    @property
    def ratio_name(self) -> str:
        return "Odds ratio"

    def equation_name(self, equation: str) -> str:
        return f"{equation} vs {self.labels[0]}"

    @property
    def facts(self) -> dict[str, str]:
        return {"Direction": f"a positive coefficient favours {self.labels[-1]} over {self.labels[0]}"}

    def recession_signs(self, y: Array, eta: Floats) -> Floats:
        """Only the first predictor can diverge, in rows at the level with the highest score or the lowest."""
        phi = np.pad(self._phi(eta), [(1, 0), (0, 0)])
        signs = np.zeros(eta.shape)
        own = phi[y.astype(np.intp), np.arange(len(y))]
        signs[0] = (own == phi.max(axis=0)).astype(float) - (own == phi.min(axis=0))
        return signs
