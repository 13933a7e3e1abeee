"""Least squares."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from polytome.arrays import Array, Floats
from polytome.families.base import NOT_COMPUTED, Family, Response, Terms


@dataclass(frozen=True)
class Gaussian(Family):
    """The mean is eta. The variance is taken as one here, and estimated from the residuals afterwards."""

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
