"""What every hypothesis test shares: the choice of a valid method, Wald statistics, p-values and the result table."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from polytome.arrays import Array, Floats
from polytome.engine.separation.cone import Limit
from polytome.engine.variance.base import Procedure, Variance
from polytome.engine.variance.residual import ResidualVariance
from polytome.inference.estimates.joint import SINGULAR, referred
from polytome.inference.intervals import tidy
from polytome.linalg.arrowhead import Covariance
from polytome.linalg.covariances import covariance_among, inverse_quadratic, largest_variance
from polytome.linalg.forms import Forms, orthonormal, stacked, touched_columns, zeroed_parameters
from polytome.linalg.roots import inverse_quadratic_by_root, root_of
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.significance import HypothesisTest, f_ratio, untestable


class OtherModel(NamedTuple):
    """Another model of the fit's rows, to be tested in place of the fit's own."""

    theta: Floats
    variance: Variance
    limit: Limit | None = None


def anova_f(residual: ResidualVariance, restricted_maximum: float, df: int) -> HypothesisTest:
    """The F test of a linear model against one with `df` restrictions, whose likelihood has this maximum."""
    explained = 2 * max(residual.maximum - restricted_maximum, 0.0)
    return f_ratio(explained / df / residual.dispersion if residual.dispersion else np.inf, df, residual.df)


def results_table(
    title: str, labels: Mapping[str, Sequence[str]], tests: Sequence[HypothesisTest], method: str, **extra: Array
) -> pd.DataFrame:
    """A row per test, after the columns in `labels`."""
    numbers: dict[str, Array] = {
        "statistic": np.array([test.statistic for test in tests], float),
        "df": np.array([test.df for test in tests], int),
    }
    if any(test.df_denominator is not None for test in tests):
        numbers["df_denominator"] = np.array([test.df_denominator for test in tests], float)
    numbers["p_value"] = np.array([test.p_value for test in tests], float)
    frame = tidy({**labels, **numbers, **extra, "method": [method] * len(tests), "note": [test.note for test in tests]})
    return as_tests(frame, title, list(labels))


def as_tests(frame: pd.DataFrame, title: str, keys: list[str]) -> pd.DataFrame:
    """Say what a frame of tests is, and which columns name its rows."""
    frame.attrs = {"content": "tests", "title": title, "keys": keys}
    return frame


def lr_or_wald(fitted: Fitted[Model], method: str | None) -> str:
    """The method asked for, if it is valid. By default, the likelihood ratio wherever it can be had."""
    if method is None:
        return "lr" if fitted.variance.allows(Procedure.LIKELIHOOD_RATIO) and fitted.sample is not None else "wald"
    if method == "lr":
        fitted.variance.require(Procedure.LIKELIHOOD_RATIO, "A likelihood-ratio test", "method='wald'")
    return method


def wald_test(
    fitted: Fitted[Model],
    forms: Forms,
    values: Floats | None = None,
    given: Forms | None = None,
    at: OtherModel | None = None,
) -> HypothesisTest:
    """Test independent restrictions `forms @ theta = values`, supposing that `given @ theta = 0` holds already."""
    estimate, df = fitted.estimate, forms.shape[0]
    theta, variance, limit = at or OtherModel(estimate.theta, fitted.variance, estimate.limit)
    if given is not None:
        forms = stacked([given, forms])
    if limit is not None and limit.moves(forms).any():
        return untestable(df, "Separation leaves a coefficient with no finite estimate, so there is no Wald test.")
    if at is None and fitted.is_fixed(forms).any():
        return untestable(df, "A parameter is fixed, so there is nothing to test.")
    if at is None and estimate.at_bound.any() and fitted.bounded[touched_columns(forms)].any():
        return untestable(df, "A parameter is at its bound, so there is no Wald test.")
    if at is None and not np.isfinite(fitted.values(forms)).all():
        return untestable(df, "A parameter has no finite estimate, so there is no Wald test.")
    if reason := variance.why_untestable(forms):
        return untestable(df, reason)

    def size_of(point: Floats, values: Floats | None = None) -> float:
        statistic = wald_statistic(point, variance.wald_covariance, forms, values)
        if given is not None and given.shape[0]:
            return max(statistic - wald_statistic(point, variance.wald_covariance, given), 0.0)
        return statistic

    if np.isnan(statistic := size_of(theta, values)):
        return untestable(df, SINGULAR)
    return referred(fitted.variance.reference_of(forms, df, size_of), statistic, df)


def wald_statistic(theta: Floats, covariance: Covariance, forms: Forms, values: Floats | None = None) -> float:
    """NaN where the restrictions' covariance is singular."""
    if (root := root_of(covariance)) is not None:
        return inverse_quadratic_by_root(forms @ theta - (0.0 if values is None else values), (forms @ root.T).T)
    scale = largest_variance(covariance)
    if (zeroed := zeroed_parameters(forms, values)) is not None:
        return inverse_quadratic(theta[zeroed], covariance_among(covariance, zeroed), scale)
    rows, values = orthonormal(forms, values)
    touched = touched_columns(rows)
    rows = rows[:, touched]
    variance = rows @ (covariance_among(covariance, touched) @ rows.T)
    return inverse_quadratic(rows @ theta[touched] - values, variance, scale)
