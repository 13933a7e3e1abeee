"""Averages whose variance allows for the sampling of a survey's rows, as well as for that of the estimates."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array, eye_array

from polytome.arrays import Floats
from polytome.engine.variance.base import Uncertainty
from polytome.errors import LimitError
from polytome.inference.estimates.joint import Joint, Linearised, Transform, wald_test_of
from polytome.linalg.covariances import variances_in_blocks
from polytome.models.significance import HypothesisTest

MOST_COVARYING = 4_000
"""The covariance of more averages is not found, since it costs the rows times the square of their number."""


@dataclass(frozen=True, eq=False)
class _Sampled(Joint):
    fixed: Linearised
    """The same quantities with the rows taken as fixed. It says which have no value or no error."""

    @property
    def values(self) -> Floats:
        return self.fixed.values

    def _with_variances(self, variances: Floats) -> Uncertainty:
        errors, df = self.fixed.uncertainty()
        return Uncertainty(np.where(np.isnan(errors), np.nan, np.sqrt(np.maximum(variances, 0.0))), df)

    def test_zero(self) -> HypothesisTest:
        return wald_test_of(self, self.fixed.variance)


@dataclass(frozen=True, eq=False)
class ByInfluence(_Sampled):
    """Functions of some averages, from the design variance of those averages' influence values."""

    spread: Floats
    """The averages' covariance or, if they are too many, their variances."""
    jacobian: csr_array
    """(quantities, averages)"""

    @classmethod
    def of(cls, fixed: Linearised, spread: Floats) -> Self:
        return cls(fixed, np.where(np.isfinite(spread), spread, 0.0), eye_array(len(spread), format="csr"))

    def uncertainty(self) -> Uncertainty:
        with np.errstate(all="ignore"):
            if self.spread.ndim == 2:
                return self._with_variances(variances_in_blocks(self.jacobian, self.spread))
            if np.diff(self.jacobian.indptr).max(initial=0) > 1:
                raise self._too_many()
            return self._with_variances(self.jacobian.power(2) @ self.spread)

    def covariance(self) -> Floats:
        if self.spread.ndim == 1:
            raise self._too_many()
        with np.errstate(all="ignore"):
            return self.jacobian @ (self.jacobian @ self.spread).T

    def transformed(self, transform: Transform) -> Self:
        with np.errstate(all="ignore"):
            jacobian = transform(self.fixed.at_estimate)[1] @ self.jacobian
        return replace(self, fixed=self.fixed.transformed(transform), jacobian=csr_array(jacobian))

    def _too_many(self) -> LimitError:
        return LimitError(
            f"That compares {len(self.spread):,} averages, and under a survey design the limit is {MOST_COVARYING:,}. "
            "Ask for fewer variables, values or groups at a time."
        )


@dataclass(frozen=True, eq=False)
class ByReplicates(_Sampled):
    """Quantities that have been computed again in each replicate."""

    replicates: Floats
    """(replicates, quantities)"""
    scales: Floats
    complete: bool
    """Whether none is left out for having no estimate."""

    @property
    def deviations(self) -> Floats:
        """Scaled, so that their cross-product is the covariance."""
        with np.errstate(all="ignore"):
            deviations = (self.replicates - self.fixed.at_estimate) * np.sqrt(self.scales)[:, None]
        return np.where(np.isfinite(deviations), deviations, np.nan)

    def uncertainty(self) -> Uncertainty:
        return self._with_variances((self.deviations**2).sum(axis=0))

    def covariance(self) -> Floats:
        deviations = self.deviations
        return deviations.T @ deviations

    def transformed(self, transform: Transform) -> Self:
        with np.errstate(all="ignore"):
            replicates = np.array([transform(values)[0] for values in self.replicates])
        return replace(self, fixed=self.fixed.transformed(transform), replicates=replicates)
