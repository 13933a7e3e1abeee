"""The residual variance of a linear model."""

from dataclasses import dataclass
from math import sqrt


@dataclass(frozen=True)
class ResidualVariance:
    maximum: float
    """That of the likelihood, which for least squares is minus half the residual sum of squares."""
    df: float
    precision_unit: float = 1.0
    """What analytic weights were divided by. The scale of other weights means nothing."""

    @property
    def dispersion(self) -> float:
        """The variance at a weight of one in the chunks. The inverse information is multiplied by it."""
        return max(-2 * self.maximum, 0.0) / self.df

    @property
    def sum_of_squares(self) -> float:
        """With analytic weights as the user gave them, as in R."""
        return max(-2 * self.maximum, 0.0) * self.precision_unit

    @property
    def sigma(self) -> float:
        """The residual standard deviation, at an analytic weight of one."""
        return sqrt(self.sum_of_squares / self.df)
