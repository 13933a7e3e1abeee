"""A fit's replicates as the coefficient table reports them."""

import numpy as np

from polytome.arrays import Floats
from polytome.linalg.forms import dense
from polytome.models.base import Model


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
