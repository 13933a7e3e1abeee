"""Several estimated quantities and their joint sampling variance, which functions of them inherit."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from polytome.arrays import Bools, Floats, Ints
from polytome.engine.variance.base import Uncertainty, Variance, WaldReference
from polytome.linalg.covariances import inverse_quadratic, variances_in_blocks
from polytome.linalg.forms import Forms, dense
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.significance import HypothesisTest, chi_squared, f_ratio, untestable

Transform = Callable[[Floats], tuple[Floats, csr_array]]
"""From some quantities' values to those of others, and their Jacobian (new, old).

The Jacobian is sparse, so that a quantity with no value spoils only what is computed from it.
"""

# A gradient that moves along a direction of separation by less than this share of its size is rounding.
_STILL = 1e-7
SINGULAR = "The covariance is not positive definite: a level has too few rows or clusters."


class Joint(ABC):
    """It holds no rows of the data, since results keep it and may be pickled."""

    @property
    @abstractmethod
    def values(self) -> Floats:
        """Under separation some are infinite, or NaN where they are undetermined."""

    @abstractmethod
    def uncertainty(self) -> Uncertainty:
        """Each quantity's error and degrees of freedom, without forming the whole covariance."""

    @abstractmethod
    def covariance(self) -> Floats:
        """The whole matrix. Its entries mean nothing for a quantity that has no error."""

    @abstractmethod
    def transformed(self, transform: Transform) -> "Joint":
        """Functions of these quantities."""

    @abstractmethod
    def test_zero(self) -> HypothesisTest:
        """The Wald test that all of them are zero. They have errors, and none is implied by the others."""

    def further_columns(self) -> dict[str, Floats]:
        """What else a table says of each quantity's uncertainty."""
        return {}

    def take(self, rows: Ints) -> "Joint":
        """The quantities at these places. The place -1 gives one with no value."""
        return self.transformed(partial(_taken, rows))

    def differences(self, rows: Ints, less: Ints) -> "Joint":
        """The place -1 stands for zero."""
        return self.transformed(partial(_differences, rows, less))

    def ratios(self, rows: Ints, over: Ints) -> "Joint":
        """The place -1 in `over` stands for one."""
        return self.transformed(partial(_ratios, rows, over))

    def exponentiated(self, rows: Bools | bool = True) -> "Joint":
        return self.transformed(partial(_exponentials, rows))


def selection(rows: Ints, count: int, factors: Floats | float = 1.0) -> csr_array:
    """The matrix that picks these of `count` quantities, each times its factor. The place -1 picks none."""
    picks = rows >= 0
    entries = np.broadcast_to(factors, rows.shape)[picks]
    return csr_array((entries, rows[picks], np.append(0, np.cumsum(picks))), shape=(len(rows), count))


def _taken(rows: Ints, values: Floats) -> tuple[Floats, csr_array]:
    return np.append(values, np.nan)[rows], selection(rows, len(values))


def _differences(rows: Ints, less: Ints, values: Floats) -> tuple[Floats, csr_array]:
    jacobian = selection(rows, len(values)) - selection(less, len(values))
    return jacobian @ values, jacobian


def _ratios(rows: Ints, over: Ints, values: Floats) -> tuple[Floats, csr_array]:
    below = np.append(values, 1.0)[over]
    ratios = values[rows] / below
    return ratios, selection(rows, len(values), 1 / below) - selection(over, len(values), ratios / below)


def _exponentials(rows: Bools | bool, values: Floats) -> tuple[Floats, csr_array]:
    powers = np.exp(values)
    return np.where(rows, powers, values), selection(np.arange(len(values)), len(values), np.where(rows, powers, 1.0))


def refer_wald(variance: Variance, statistic: float, df: int, note: str | None = None) -> HypothesisTest:
    """Refer a Wald chi-squared to the distribution that this kind of variance calls for."""
    return referred(variance.wald_reference(df), statistic, df, note)


def referred(reference: WaldReference | None, statistic: float, df: int, note: str | None = None) -> HypothesisTest:
    if reference is None:
        return chi_squared(statistic, df, note)
    return f_ratio(statistic / df * reference.scale, df, reference.df)._replace(note=note)


def wald_test_of(joint: Joint, variance: Variance) -> HypothesisTest:
    """The test that all the quantities are zero, on the degrees of freedom of a fit's variance."""
    count = len(joint.values)
    if reason := variance.why_no_tests or variance.too_many(count):
        return untestable(count, reason)
    statistic = inverse_quadratic(joint.values, joint.covariance(), 0.0)
    return untestable(count, SINGULAR) if np.isnan(statistic) else refer_wald(variance, statistic, count)


@dataclass(frozen=True, eq=False)
class Linearised(Joint):
    """Functions of some parameters, with the variance of the delta method."""

    at_estimate: Floats
    gradients: Forms
    """(quantities, parameters)"""
    variance: Variance
    """That of the parameters."""
    averages: bool = False
    """Whether the quantities are means over rows."""
    recession: Floats | None = None
    """A generic direction of separation. What still changes along it has no value in the limit."""
    without_error: Bools | None = None
    """The quantities that rest on a parameter that is infinite, aliased or at its bound."""

    @classmethod
    def of_forms(
        cls, fitted: Fitted[Model], forms: Forms, shift: Floats | float, aliased: Bools | bool = False
    ) -> Self:
        """Linear functions of a fit's theta."""
        values = np.where(aliased, np.nan, fitted.values(forms, shift))
        return cls(values, forms, fitted.variance, without_error=~np.isfinite(values) | fitted.at_bound(forms))

    @classmethod
    def of_averages(cls, fitted: Fitted[Model], means: Floats) -> Self:
        """From rows that hold a mean and then its gradient in theta. The rows averaged over are taken as fixed."""
        limit = fitted.estimate.limit
        recession = None if limit is None else limit.generic_direction
        return cls(means[:, 0].copy(), means[:, 1:], fitted.variance, averages=True, recession=recession)

    @cached_property
    def values(self) -> Floats:
        if self.recession is None:
            return self.at_estimate
        with np.errstate(all="ignore"):
            size = abs(self.gradients).sum(axis=1) * np.abs(self.recession).max()
            return np.where(np.abs(self.gradients @ self.recession) > _STILL * size, np.nan, self.at_estimate)

    def uncertainty(self) -> Uncertainty:
        with np.errstate(all="ignore"):
            by_part = [variances_in_blocks(self.gradients, part) for part in self.variance.parts]
            errors, df = self.variance.uncertainty(by_part, self.averages)
        errors[~np.isfinite(self.values)] = np.nan
        if self.without_error is not None:
            errors[self.without_error] = np.nan
        return Uncertainty(errors, df)

    def covariance(self) -> Floats:
        with np.errstate(all="ignore"):
            matrix = self.gradients @ (self.variance.compact_covariance @ dense(self.gradients).T)
        return (matrix + matrix.T) / 2

    def transformed(self, transform: Transform) -> Self:
        with np.errstate(all="ignore"):
            values, jacobian = transform(self.at_estimate)
        without_error = None
        if self.without_error is not None:
            without_error = jacobian.astype(bool) @ self.without_error
        return replace(self, at_estimate=values, gradients=jacobian @ self.gradients, without_error=without_error)

    def test_zero(self) -> HypothesisTest:
        return wald_test_of(self, self.variance.for_test_of(self.gradients, len(self.values)))
