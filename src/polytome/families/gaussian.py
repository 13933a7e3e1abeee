"""Least squares."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from polytome.arrays import Array, Floats
from polytome.families.assumptions import Assumption, Assumptions, Remedy
from polytome.families.base import Family
from polytome.families.records import NOT_COMPUTED, Response, ResponseForm, Terms
from polytome.families.residuals import FittedRows, ResidualKind
from polytome.families.scales import Scale, Subject


@dataclass(frozen=True)
class Gaussian(Family):
    """Any real number, with the identity link: the mean is eta, and the log-likelihood is -(y - eta)^2 / 2.

    The variance is taken as one here, and estimated from the residuals afterwards.
    """

    response_form: ClassVar[ResponseForm | None] = "identity"
    quadratic: ClassVar[bool] = True

    @property
    def title(self) -> str:
        return "Linear regression"

    @property
    def concave(self) -> bool:
        return True

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        residual = y - eta
        value = residual[0] * residual[0]
        value *= -0.5
        return Terms(value, residual, np.ones(eta.shape) if information else NOT_COMPUTED)

    def start(self, tally: Floats) -> Floats:
        return tally[1:] / tally[0]

    def response(self, eta: Floats, jacobian: bool = False, tangent: Floats | None = None) -> Response:
        return Response(eta, np.ones((1, *eta.shape)), np.zeros((1, *eta.shape)))

    def residuals(self, kind: ResidualKind, rows: FittedRows, uniform: Floats) -> Floats:
        gap = rows.y - rows.mean
        if kind == "response":
            return gap
        weighted = gap * np.sqrt(rows.precision)
        return weighted / rows.sigma if kind == "quantile" else weighted

    def simulate(self, rows: FittedRows, rng: np.random.Generator) -> Array:
        return rng.normal(rows.mean[0], rows.sigma / np.sqrt(rows.precision))

    @property
    def assumptions(self) -> Assumptions:
        remedy = Remedy("Use vcov='HC3', or transform the outcome.", robust_errors_suffice=True)
        return {Assumption.CONSTANT_VARIANCE: remedy}

    def scale(self, equation: str | None, subject: Subject) -> Scale:
        return Scale(f"the mean of {subject.name}")
