"""What a family's fit maximises: a likelihood, a quasi-likelihood, or minus half a sum of squares.

All that follows from the difference is here.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from polytome.design.encoding import Design
from polytome.engine.likelihood import Likelihood
from polytome.engine.maximise import maximise
from polytome.engine.optimum import Optimum
from polytome.engine.rank import is_well_posed
from polytome.engine.variance.base import Procedure
from polytome.engine.warm_start import FEWEST_DEAR_ROWS, FEWEST_ROWS
from polytome.errors import ConvergenceError
from polytome.families.base import Family
from polytome.models.base import Model
from polytome.models.diagnostics.measures import r_squared
from polytome.models.fitted import Fitted, Sample
from polytome.models.summaries import NullModel


@dataclass(frozen=True)
class Criterion:
    """A likelihood, in which the family fixes the variance."""

    family: Family

    ratio_procedure: ClassVar[Procedure] = Procedure.LIKELIHOOD_RATIO
    merges_rows: ClassVar[bool] = True
    """Whether equal rows are merged into one with a weight, to save passes over them."""
    scale_parameters: ClassVar[int] = 0
    """Those that are estimated after the fit. They multiply its covariance, and count in AIC, as in R."""

    @property
    def rows_worth_a_pilot(self) -> float:
        """From so many on, a climb starts from a sample."""
        return FEWEST_DEAR_ROWS if self.family.integration_cost else FEWEST_ROWS

    def shortcut(self, likelihood: Likelihood, design: Design, sample: Sample) -> Optimum | None:
        """The maximum, where finding it also shows that no column is collinear."""
        return None

    def full_loglik(self, fitted: Fitted[Model], value: float) -> float:
        return Model.full_loglik(fitted.model, fitted, value)

    def sigma(self, fitted: Fitted[Model]) -> float:
        """The standard deviation that the family's own is multiplied by."""
        return 1.0

    def deviance(self, fitted: Fitted[Model]) -> float | None:
        """Where it follows from the maximum, with no pass over the rows, as for single people in categories."""
        return -2 * fitted.loglik if self.family.categories and not fitted.model.outcome.grouped else None

    def explained_variance(self, fitted: Fitted[Model], null: NullModel) -> dict[str, float]:
        """R² and its relatives, where they are defined."""
        return {}

    def cooks_scale(self, fitted: Fitted[Model], others: float) -> float:
        """What Cook's distances are divided by, given the sum of all but the largest."""
        if self.family.categories and not fitted.weighting.by_sampling:
            return float(fitted.rank)
        # The distances add up to about the number of parameters, unless overdispersion or weights inflate them all.
        return max(float(fitted.rank), others)


class QuasiLikelihood(Criterion):
    def full_loglik(self, fitted: Fitted[Model], value: float) -> float:
        return np.nan

    def cooks_scale(self, fitted: Fitted[Model], others: float) -> float:
        """The scale of the scores is unknown, and the other rows show it."""
        return others


class LeastSquares(Criterion):
    ratio_procedure = Procedure.ANOVA_F
    merges_rows = False
    scale_parameters = 1

    @property
    def rows_worth_a_pilot(self) -> float:
        """One step from any start reaches the maximum."""
        return np.inf

    def shortcut(self, likelihood: Likelihood, design: Design, sample: Sample) -> Optimum | None:
        """The information is the cross-product by which collinearity shows."""
        if likelihood.size != design.schema.size or design.basis.aliased:
            return None
        try:
            optimum = maximise(likelihood, sample.compact, sample.start)
        except ConvergenceError:
            return None
        return optimum if is_well_posed(design, optimum.point.total.information) else None

    def full_loglik(self, fitted: Fitted[Model], value: float) -> float:
        # The value is minus half the sum of squares, and the variance is at its own maximum.
        variance = max(-2 * value, 0.0) / fitted.nobs
        with np.errstate(divide="ignore"):
            profile = float(-fitted.nobs / 2 * (np.log(2 * np.pi * variance) + 1))
        return profile + fitted.loglik_constant if fitted.weighting.by_precision else profile * fitted.weight_unit

    def sigma(self, fitted: Fitted[Model]) -> float:
        return fitted.residual_variance.sigma

    def deviance(self, fitted: Fitted[Model]) -> float:
        return fitted.residual_variance.sum_of_squares

    def explained_variance(self, fitted: Fitted[Model], null: NullModel) -> dict[str, float]:
        return r_squared(fitted, null)

    def cooks_scale(self, fitted: Fitted[Model], others: float) -> float:
        return fitted.rank * fitted.residual_variance.dispersion


def criterion_of(family: Family) -> Criterion:
    if family.quasi_likelihood:
        return QuasiLikelihood(family)
    return LeastSquares(family) if family.quadratic else Criterion(family)
