"""A table of estimates that is worked out for each imputed data set, and pooled. One data set's is its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, wraps
from typing import Concatenate, ParamSpec

import numpy as np
from scipy.sparse import csr_array

from polytome.arrays import Floats
from polytome.engine.variance.base import Uncertainty
from polytome.engine.variance.rubin import MISSING_INFORMATION, Pooled, d1_reference, mean_of, pool_estimates
from polytome.errors import DataError
from polytome.inference.estimates.frame import KeyColumn
from polytome.inference.estimates.joint import SINGULAR, Joint, Transform
from polytome.inference.estimates.table import EstimateTable
from polytome.linalg.covariances import inverse_quadratic
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.significance import HypothesisTest, f_ratio, untestable

P = ParamSpec("P")
OfFit = Callable[Concatenate[Fitted[Model], P], EstimateTable]
OfFitAndData = Callable[Concatenate[Fitted[Model], object, P], EstimateTable]


@dataclass(frozen=True, eq=False)
class PooledJoint(Joint):
    joints: Sequence[Joint]
    """Of the same quantities, in each data set."""

    @cached_property
    def values(self) -> Floats:
        return mean_of([joint.values for joint in self.joints])

    @cached_property
    def _pooled(self) -> Pooled:
        errors, dfs = zip(*(joint.uncertainty() for joint in self.joints), strict=True)
        return pool_estimates([joint.values for joint in self.joints], errors, dfs)[1]

    def uncertainty(self) -> Uncertainty:
        return Uncertainty(self._pooled.errors.copy(), self._pooled.df.copy())

    def further_columns(self) -> dict[str, Floats]:
        return {MISSING_INFORMATION: self._pooled.missing_information.copy()}

    def _within(self) -> Floats:
        return np.asarray(sum(joint.covariance() for joint in self.joints)) / len(self.joints)

    def _deviations(self) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.array([joint.values - self.values for joint in self.joints])

    def covariance(self) -> Floats:
        count, deviations = len(self.joints), self._deviations()
        with np.errstate(invalid="ignore"):
            return self._within() + (1 + 1 / count) / (count - 1) * deviations.T @ deviations

    def transformed(self, transform: Transform) -> "PooledJoint":
        """By the delta method at the pooled values, so that a pooled odds ratio is that of the pooled coefficient."""
        with np.errstate(all="ignore"):
            tangent = partial(_along_tangent, self.values, *transform(self.values))
        return PooledJoint([joint.transformed(tangent) for joint in self.joints])

    def test_zero(self) -> HypothesisTest:
        count, size = len(self.joints), len(self.values)
        if reason := next(filter(None, (_why_untestable(joint) for joint in self.joints)), None):
            return untestable(size, reason)
        within = self._within()
        statistic = inverse_quadratic(self.values, within, 0.0)
        if np.isnan(statistic):
            return untestable(size, SINGULAR)
        trace = sum(inverse_quadratic(row, within, 0.0) for row in self._deviations()) / (count - 1)
        complete_df = self.joints[0].uncertainty().df
        reference = d1_reference(trace, size, count, None if complete_df is None else float(np.min(complete_df)))
        return f_ratio(statistic / size * reference.scale, size, reference.df)


def _why_untestable(joint: Joint) -> str | None:
    test = joint.test_zero()
    return test.note if np.isnan(test.statistic) else None


def _along_tangent(point: Floats, image: Floats, jacobian: csr_array, values: Floats) -> tuple[Floats, csr_array]:
    moves = np.where(np.isfinite(point), values - point, 0.0)
    return np.where(np.isfinite(image), image + jacobian @ moves, image), jacobian


def pooled_joint(joints: Sequence[Joint]) -> Joint:
    return joints[0] if len(joints) == 1 else PooledJoint(joints)


def pooled_table(tables: Sequence[EstimateTable]) -> EstimateTable:
    first, *others = tables
    if not others:
        return first
    keys = {name: _pooled_key(name, [table.keys.get(name, ()) for table in tables]) for name in first.keys}
    about = dict(first.about)
    for note in filter(None, (table.about.get("note") for table in others)):
        about.setdefault("note", note)
    return replace(first.merged(others, PooledJoint), keys=keys, about=about)


def _pooled_key(name: str, columns: Sequence[KeyColumn]) -> KeyColumn:
    """Numbers differ where a column is set to its mean in each data set."""
    first = columns[0]
    numbers = [column for column in columns if isinstance(column, np.ndarray) and len(column) == len(first)]
    if len(numbers) == len(columns):
        return first if all(np.array_equal(column, numbers[0]) for column in numbers) else mean_of(numbers)
    if any(list(column) != list(first) for column in columns):
        raise DataError(
            f"The data sets give results for different values of {name!r}, so these cannot be pooled. Use groups "
            "that every data set has, and give the values in `at` and `change` as numbers or labels."
        )
    return first


def over_imputations(estimates: OfFit[P]) -> OfFit[P]:
    """For a function of a fit alone."""

    @wraps(estimates)
    def pooling(fitted: Fitted[Model], /, *arguments: P.args, **options: P.kwargs) -> EstimateTable:
        return pooled_table([estimates(each, *arguments, **options) for each in fitted.completions])

    return pooling


def over_imputed_rows(estimates: OfFitAndData[P]) -> OfFitAndData[P]:
    """For a function of a fit and of the data to average over, which come second."""

    @wraps(estimates)
    def pooling(fitted: Fitted[Model], data: object, /, *arguments: P.args, **options: P.kwargs) -> EstimateTable:
        return pooled_table([estimates(each, rows, *arguments, **options) for each, rows in fitted.analyses(data)])

    return pooling
