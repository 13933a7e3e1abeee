"""The location-scale model: an ordered outcome whose latent variable has a spread that depends on predictors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from polytome.arrays import Array, Floats, Ints
from polytome.families.assumptions import BEND_THE_CURVE, CHANGE_THE_LINK, Assumption, Assumptions
from polytome.families.base import Family
from polytome.families.categories.ordered import Cumulative, cut_labels
from polytome.families.origin import AtOrigin, Constant
from polytome.families.records import NOT_COMPUTED, LinearPredictor, Nesting, Response, Terms
from polytome.families.roles import THRESHOLD
from polytome.families.scales import Scale, Subject

SCALE = "scale"
# Errors square the unit, and the square of exp(300) is near the largest float.
_MOST_LOG_UNIT = 300.0
# With the origin's spread over exp(2), or seven, times from a typical row's, the table says little about the rows.
_FAR_LOG_UNIT = 2.0
# As a spread vanishes, the likelihood closes on its limit doubly exponentially, so that even runaway steps are short.
_SAFE_STEP = 0.001
# A row with a smaller spread is certain to the last digit, and the square of its precision could overflow.
_LEAST_LOG_SPREAD = -100.0
_CENTRE = "Subtract a typical value from each, as in scale='center(year)'."
_SAY_LITTLE = (
    "The slopes and cut points are in units of the former, so their sizes, intervals, z tests and `wald` tests say "
    f"little. Predictions, effects and `test_terms` are not affected. {_CENTRE}"
)
_VAGUE_ORIGIN = f"Where every scale variable is zero, the spread is poorly known beside a typical row's. {_SAY_LITTLE}"
_CURVED_THRESHOLD = replace(THRESHOLD, linear=False)


class _Standardised(NamedTuple):
    cuts: Floats
    """In units of each row's own spread."""
    finite: Floats
    """The same, with zero for those that separation has made infinite, where every derivative vanishes."""
    precision: Floats
    """One over the spread."""


def _standardised(eta: Floats) -> _Standardised:
    precision = np.exp(-np.maximum(eta[-1], _LEAST_LOG_SPREAD))
    cuts = eta[:-1] * precision
    infinite = np.isinf(eta[:-1])
    return _Standardised(cuts, np.where(infinite, 0.0, cuts) if infinite.any() else cuts, precision)


@dataclass(frozen=True)
class LocationScale(Cumulative):
    """P(Y <= j) = F(eta[j] / exp(eta[-1])): the cuts, and then the logarithm of the spread.

    A constant in that last predictor would only change the unit of the cuts, so it has none.
    """

    curved: ClassVar[bool] = True
    spread: ClassVar[int | None] = -1

    @property
    def title(self) -> str:
        return f"Location-scale ordered {self.link}"

    @property
    def cumulative_link(self) -> None:
        return None

    @property
    def concave(self) -> bool:
        return False

    @property
    def monotone(self) -> bool:
        return False

    @property
    def advice(self) -> str:
        return "Use fewer terms in `scale`, or merge rare levels with `recode`."

    @property
    def predictors(self) -> tuple[LinearPredictor, ...]:
        return (*super().predictors, LinearPredictor(SCALE, part=1))

    @property
    def offers(self) -> frozenset[str]:
        return frozenset()

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """Those of the cuts, and then each predictor with the last."""
        left, right = Cumulative(self.labels).pairs
        every = np.arange(len(self.labels))
        return np.concatenate([left, every]), np.concatenate([right, np.full_like(every, every[-1])])

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        cuts, finite, precision = _standardised(eta)
        value, slopes, curvature = super().terms(y, cuts, information)
        first = np.empty(eta.shape)
        np.multiply(slopes, precision, out=first[:-1])
        first[-1] = -np.einsum("mn,mn->n", slopes, finite)
        if not information:
            return Terms(value, first)
        # The information of the cuts is tridiagonal. This is the slopes, less its product with the cuts.
        diagonal, beside = curvature[: len(cuts)], curvature[len(cuts) :]
        mixed = slopes - diagonal * finite
        mixed[:-1] -= beside * finite[1:]
        mixed[1:] -= beside * finite[:-1]
        packed = np.empty((len(self.pairs[0]), len(value)))
        np.multiply(curvature, precision**2, out=packed[: len(curvature)])
        np.multiply(mixed, precision, out=packed[len(curvature) : -1])
        packed[-1] = -np.einsum("mn,mn->n", mixed, finite)
        return Terms(value, first, packed)

    def start(self, tally: Floats) -> Floats:
        return np.append(super().start(tally), 0.0)

    def response(self, eta: Floats, jacobian: bool = False, tangent: Floats | None = None) -> Response:
        cuts, finite, precision = _standardised(eta)
        moves = None if tangent is None else precision * tangent[:-1] - finite * tangent[-1]
        value, slopes, bends = super().response(cuts, jacobian, moves)
        if slopes is NOT_COMPUTED:
            return Response(value)

        def in_predictors(in_cuts: Floats) -> Floats:
            return np.concatenate([in_cuts * precision, -(in_cuts * finite).sum(axis=1, keepdims=True)], axis=1)

        if tangent is None:
            return Response(value, in_predictors(slopes))
        curvature = in_predictors(bends - slopes * tangent[-1])
        curvature[:, -1] -= (slopes * tangent[:-1]).sum(axis=1) * precision
        return Response(value, in_predictors(slopes), curvature)

    def at_origin(self, eta: Floats) -> AtOrigin:
        """The user's unit is the spread where every scale variable is zero. Inside, it is that of a typical row."""
        log_unit, warning = -eta[-1], None
        direction = -np.eye(len(eta))[-1]
        if abs(log_unit) > _FAR_LOG_UNIT:
            origin = f"Where every scale variable is zero, the spread is exp({-log_unit:.3g}) times a typical row's"
            warning = f"{origin}. {_SAY_LITTLE}"
            if abs(log_unit) > _MOST_LOG_UNIT:
                warning = (
                    f"{origin}, which no number can hold. So the slopes and cut points are given in units of the "
                    f"spread of a typical row. {_CENTRE}"
                )
                log_unit, direction = 0.0, np.zeros(len(eta))
        unit = np.exp(log_unit)
        gradients = unit * (np.eye(len(eta))[:-1] + np.outer(eta[:-1], direction))
        constants = [
            Constant(None, name, _CURVED_THRESHOLD, unit * cut, gradient)
            for name, cut, gradient in zip(cut_labels(self.labels), eta[:-1], gradients, strict=True)
        ]
        return AtOrigin(constants, unit, unit * direction, warning, _VAGUE_ORIGIN)

    def nesting(self, smaller: Family) -> Nesting | None:
        if smaller == Cumulative(self.labels, self.link):
            return Nesting(self.same_labels(smaller))
        return super().nesting(smaller)

    @property
    def latent_variance(self) -> None:
        return None

    @property
    def assumptions(self) -> Assumptions:
        return {Assumption.CALIBRATED_SHARES: BEND_THE_CURVE, Assumption.LINK: CHANGE_THE_LINK}

    def scale(self, equation: str | None, subject: Subject) -> Scale:
        if equation == SCALE:
            return Scale(f"the spread of the latent variable behind {subject.name}", ratio=True)
        cut = None if equation is None else cut_labels(self.labels).index(equation)
        return Scale(f"the latent propensity that {subject.name} {self._passing(cut)}")

    @property
    def ratio_name(self) -> None:
        """An odds ratio would differ with the spread."""
        return None

    def equation_name(self, equation: str) -> str:
        return "Scale" if equation == SCALE else super().equation_name(equation)

    @property
    def safe_step(self) -> float:
        return _SAFE_STEP

    def recession_signs(self, y: Array, eta: Floats) -> Floats:
        """Only cuts can diverge. A spread of zero or infinity is no ordered model, and is refused."""
        return np.vstack([super().recession_signs(y, eta[:-1]), np.zeros(eta.shape[1])])
