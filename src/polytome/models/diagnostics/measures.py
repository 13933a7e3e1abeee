"""The formulas of the measures that only some models have. One whose denominator is zero is NaN."""

from math import nan
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.engine.variance.base import Procedure
from polytome.families.tallies import count_categories
from polytome.models.diagnostics.observations import Observations
from polytome.models.fitted import Fitted, M
from polytome.models.summaries import NullModel

# At an average weight of one, a log-likelihood this near zero is the rounding of a perfect fit.
_PERFECT = 1e-9


def ratio(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else nan


def r_squared(fitted: Fitted[M], null: NullModel) -> dict[str, float]:
    """Those of least squares, with sigma."""
    unexplained = float(np.minimum(ratio(fitted.estimate.value, null.value), 1.0))
    residual = fitted.residual_variance
    return {
        "r_squared": 1 - unexplained,
        "adj_r_squared": 1 - unexplained * ratio(fitted.nobs - null.parameters, residual.df),
        "sigma": residual.sigma,
    }


class PseudoRSquared(NamedTuple):
    """The measures of a likelihood that is a probability."""

    loglik: float
    null_loglik: float
    """Both are those of a row for each person, and so lack the combinatorial terms of grouped categories."""
    parameters: float
    """NaN for a pseudo-likelihood, whose scale is not that of a count of parameters."""

    @classmethod
    def of(cls, fitted: Fitted[M], loglik: float, null_loglik: float) -> "PseudoRSquared":
        if abs(null_loglik) < _PERFECT * fitted.weight_unit:
            null_loglik = 0.0
        counted = fitted.variance.allows(Procedure.INFORMATION_CRITERIA)
        return cls(loglik, null_loglik, fitted.rank if counted else nan)

    def headline(self) -> dict[str, float]:
        return {"mcfadden": 1 - ratio(self.loglik, self.null_loglik)}

    def others(self, weight: float) -> dict[str, float]:
        cox_snell = -np.expm1(-2 * (self.loglik - self.null_loglik) / weight)
        most = -np.expm1(2 * self.null_loglik / weight)
        return {
            "adj_mcfadden": 1 - ratio(self.loglik - self.parameters, self.null_loglik),
            "cox_snell": cox_snell,
            "nagelkerke": ratio(cox_snell, most),
            "log_loss": -self.loglik / weight,
        }


class Classified(NamedTuple):
    """Sums of people, from which accuracy follows."""

    correct: float
    by_category: Floats

    @classmethod
    def of(cls, part: Observations, categories: int) -> "Classified":
        return cls(part.correct(), count_categories(part.y, part.weights, categories))

    def measures(self, weight_unit: float) -> dict[str, float]:
        """Relative accuracy is against always choosing the commonest category."""
        people = float(self.by_category.sum())
        return {
            "weight": people * weight_unit,
            "correct": self.correct * weight_unit,
            "accuracy": self.correct / people,
            "relative_accuracy": self.correct / float(self.by_category.max()),
        }
