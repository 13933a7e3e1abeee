"""Errors for independent observations: from the model's own variance, or robust to it."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

from polytome.arrays import Floats
from polytome.design.specification import Specification
from polytome.engine.likelihood import Chunk, Likelihood
from polytome.engine.variance.base import Covariance, Procedure, Variance
from polytome.engine.variance.residual import ResidualVariance
from polytome.engine.variance.scores import Scores
from polytome.errors import DataError, OptionError

# The power of 1 - leverage that divides a squared score (MacKinnon and White 1985).
_LEVERAGE_POWERS = {"HC2": 1, "HC3": 2}
# A leverage this near to 1 is 1, but for rounding.
_ROUNDING = 1e-10
_NO_LEVERAGE = "{} needs a model with a single linear predictor. Use vcov='HC1'."


@dataclass(frozen=True)
class ModelBased(Variance):
    """The inverse of the information, times the residual variance in a linear model."""

    holds_under_misfit: ClassVar[bool] = False

    @classmethod
    def estimate(cls, specification: Specification, scores: Scores, residual: ResidualVariance | None) -> Self:
        if residual is None:
            return cls(specification, scores.inverse)
        return cls(specification, scores.inverse * residual.dispersion, residual.df)

    def obstacle(self, procedure: Procedure) -> str | None:
        return None

    @property
    def name(self) -> str:
        return "model-based"


@dataclass(frozen=True)
class Robust(Variance):
    """The sandwiches HC0 to HC3. The default of a quasi-likelihood is HC0 times n / (n - 1), as in Stata."""

    @classmethod
    def _score_variance(cls, specification: Specification, scores: Scores) -> Floats:
        kind = specification.vcov
        if kind is None:
            return scores.products() * (scores.observations / (scores.observations - 1))
        if kind in _LEVERAGE_POWERS:
            factors = partial(_inflation, kind, scores.likelihood, scores.theta, scores.inverse, scores.frequencies)
            return scores.products(factors)
        if kind == "HC0":
            return scores.products()
        if scores.observations <= scores.parameters:
            raise DataError("HC1 needs more observations than parameters. Leave out `vcov`, or use fewer terms.")
        return scores.products() * (scores.observations / (scores.observations - scores.parameters))

    def obstacle(self, procedure: Procedure) -> str | None:
        if self.specification.weighting.by_sampling:
            return "sampling weights"
        if procedure in (Procedure.GOODNESS_OF_FIT, Procedure.INFORMATION_CRITERIA):
            return None
        return f"robust errors (vcov={self.specification.vcov!r})"

    @property
    def name(self) -> str:
        return f"robust ({self.specification.vcov or 'sandwich'})"


def refuse_errors_that_need_leverage(specification: Specification) -> None:
    """For a model with no hat matrix, before any time is spent on fitting it."""
    if specification.vcov in _LEVERAGE_POWERS:
        raise OptionError(_NO_LEVERAGE.format(specification.vcov))


def _inflation(
    kind: str, likelihood: Likelihood, theta: Floats, inverse: Covariance, frequencies: bool, chunk: Chunk
) -> Floats:
    """What HC2 or HC3 multiplies each squared score by."""
    leverage = likelihood.leverage(theta, inverse, chunk)
    if leverage is None:
        raise OptionError(_NO_LEVERAGE.format(kind))
    # Each of the copies that a frequency stands for has its own leverage. Any other weight adds to the row's.
    if chunk.weights is not None and not frequencies:
        leverage = leverage * chunk.weights
    if leverage.max(initial=0.0) > 1 - _ROUNDING:
        raise DataError(f"A row has leverage 1, as when it is alone in its level, so {kind} fails. Use HC1.")
    return 1 / (1 - leverage) ** _LEVERAGE_POWERS[kind]
