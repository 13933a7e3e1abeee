"""A fit's replicates: their estimates, and those as the coefficient table reports them."""

import numpy as np

from polytome.arrays import Floats
from polytome.engine.variance.kinds import estimate_variance
from polytome.engine.variance.refits import Refits
from polytome.engine.variance.replicates.schemes import Scheme, scheme_of
from polytome.engine.variance.replicates.variance import weight_checksums
from polytome.errors import DataError, OptionError, listing
from polytome.linalg.forms import dense
from polytome.models.base import Model
from polytome.models.fitted import Fitted, once_per_fit
from polytome.models.influence import own_scores

PERCENTILE_NOTE = "Intervals are percentiles of the bootstrap. P-values come from its standard errors."
# A sum may change by this share of itself with the number of threads.
_ROUNDING = 1e-12


def scheme_for(fitted: Fitted[Model]) -> Scheme:
    survey = None if fitted.sample is None else fitted.sample.survey
    return scheme_of(fitted.model.specification, survey, fitted.weight_unit)


def refits_with_rows(fitted: Fitted[Model]) -> Refits:
    """The replicates' estimates, to be used with their weights. A model that was loaded finds them again."""
    refits = fitted.variance.refits
    if refits is None or refits.shares is None:
        refits = _found_again(fitted)
    if refits.checksums is not None:
        _refuse_changed_weights(fitted, refits.checksums)
    return refits


@once_per_fit
def _found_again(fitted: Fitted[Model]) -> Refits:
    refits = estimate_variance(fitted.model.specification, own_scores(fitted), fitted.estimate.value).refits
    assert refits is not None
    return refits


def _refuse_changed_weights(fitted: Fitted[Model], checksums: Floats) -> None:
    """To save memory, a fit has no copy of the replicate weights, though it has one of every other column."""
    now = fitted.rows("an average").chunks.reduce(weight_checksums)
    if len(changed := np.flatnonzero(~np.isclose(now, checksums, rtol=_ROUNDING, atol=0.0))):
        names = listing(map(scheme_for(fitted).name, changed.tolist()))
        raise DataError(f"The replicate weights {names} have been changed since the fit. Fit the model again.")


def bootstrap_refits(fitted: Fitted[Model]) -> Refits:
    """Those whose percentiles are asked for."""
    fitted.require_one_data_set("percentile intervals")
    if fitted.variance.refits is None or not fitted.model.specification.is_bootstrap:
        raise OptionError(
            "Percentile intervals need vcov='bootstrap' or bootstrap replicate weights. Use intervals='wald'.",
            "intervals",
        )
    return fitted.variance.refits


def percentile_limits(fitted: Fitted[Model], level: float) -> tuple[Floats, Floats]:
    """Those of each row of the coefficient table."""
    model, refits = fitted.model, bootstrap_refits(fitted)
    found = np.flatnonzero(refits.found)
    values = reported_values(model, refits.thetas[found])
    for row, replicate in zip(values, found.tolist(), strict=True):
        if replicate in refits.limits:
            signs = refits.limits[replicate].signs(model.parameters.loadings)
            row[signs != 0] = signs[signs != 0] * np.inf
    return percentiles(values, level)


def percentiles(values: Floats, level: float) -> tuple[Floats, Floats]:
    """For each column of (replicates, quantities), the values that leave (1 - level) / 2 of them at each end."""
    # Rounded, or 1,000 times 0.025 might fall just short of 25.
    rank = int(round((len(values) + 1) * (1 - level) / 2, 9))
    if rank < 1:
        needed = int(np.ceil(round(2 / (1 - level), 9))) - 1
        raise OptionError(f"Percentile intervals at level={level} need {needed:,} replications or more.", "level")
    # An undetermined value might lie at either end.
    low = np.sort(np.where(np.isnan(values), -np.inf, values), axis=0)[rank - 1]
    high = np.sort(np.where(np.isnan(values), np.inf, values), axis=0)[-rank]
    return low, high


def reported_values(model: Model, thetas: Floats) -> Floats:
    """(replicates, rows of the coefficient table), exact where a row is a curved function of theta."""
    parameters = model.parameters
    if all(role.linear for role in parameters.roles):
        return (parameters.loadings @ thetas.T).T + parameters.shift
    own = map(model.parameters_at, thetas)
    return np.array([there.loadings @ theta + there.shift for there, theta in zip(own, thetas, strict=True)])


def reported_deviations(model: Model, theta: Floats, thetas: Floats) -> Floats:
    """Changes of theta whose linear effects on the coefficient table are the replicates' exact ones.

    The covariance of a standard deviation, say, is then that of its own replicates, and not of their logarithms.
    """
    parameters, plain = model.parameters, thetas - theta
    if all(role.linear for role in parameters.roles):
        return plain
    loadings = dense(parameters.loadings)[~parameters.aliased]
    linear = (parameters.loadings @ thetas.T).T + parameters.shift
    # A correlation has no value where a spread is zero.
    curvature = np.nan_to_num(reported_values(model, thetas) - linear)[:, ~parameters.aliased]
    lengths = np.linalg.norm(loadings, axis=1)
    lengths[lengths == 0] = 1.0
    return plain + np.linalg.lstsq(loadings / lengths[:, None], (curvature / lengths).T, rcond=None)[0].T
