"""The simulator of Geweke, Hajivassiliou and Keane (Train 2009, section 5.6.3), with its exact derivatives.

With Z = K e for the Cholesky factor K, each e in turn has to lie below a bound that the earlier ones set, and is drawn
from there. A draw's weight is the product of the chances of those bounds. Draws are the last axis.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from polytome.arrays import Floats
from polytome.engine.orthants.base import Orthants, log_density, symmetric_gradient
from polytome.families.records import NOT_COMPUTED


class _Paths(NamedTuple):
    """Arrays (n, d, R). The last variable needs no draw, and has zeros for one."""

    bounds: Floats
    draws: Floats
    log_chances: Floats


def simulated_orthants(limits: Floats, covariances: Floats, log_uniforms: Floats, derivatives: int) -> Orthants:
    """With none, one or two `derivatives`. `log_uniforms` is (n or 1, d - 1, R)."""
    factors, dimensions = np.linalg.cholesky(covariances), limits.shape[1]
    paths = _walk(limits, factors, log_uniforms)
    weights = paths.log_chances.sum(axis=1)
    top = weights.max(axis=1, keepdims=True)
    weights = np.exp(weights - top)
    logs = top[:, 0] + np.log(weights.mean(axis=1))
    if not derivatives:
        return Orthants(logs, NOT_COMPUTED, NOT_COMPUTED)
    weights /= weights.sum(axis=1, keepdims=True)
    slopes = _Slopes(paths, factors, log_uniforms, weights)
    changes = _factor_changes(factors)
    jacobian = np.zeros((len(limits), slopes.size, slopes.size))
    jacobian[:, :dimensions, :dimensions] = np.eye(dimensions)
    jacobian[:, dimensions:, dimensions:] = changes[..., *np.tril_indices(dimensions)]
    in_factor = slopes.gradients()
    gradients = (jacobian @ in_factor[..., None])[..., 0]
    if derivatives == 1:
        return Orthants(logs, gradients, NOT_COMPUTED)
    hessians = jacobian @ (slopes.second_moments() - in_factor[..., None] * in_factor[:, None]) @ jacobian.mT
    # The factor is itself curved in the covariance.
    pulled = symmetric_gradient(gradients[:, dimensions:], dimensions)[:, None] @ changes
    shape = (*changes.shape[:2], dimensions**2)
    hessians[:, dimensions:, dimensions:] -= 2 * pulled.reshape(shape) @ changes.reshape(shape).mT
    return Orthants(logs, gradients, hessians)


def _walk(limits: Floats, factors: Floats, log_uniforms: Floats) -> _Paths:
    bounds, draws, log_chances = np.zeros((3, *limits.shape, log_uniforms.shape[2]))
    for place in range(limits.shape[1]):
        # The first bound is the same in every draw.
        used = (factors[:, place, None, :place] @ draws[:, :place])[:, 0] if place else 0.0
        bounds[:, place] = bound = (limits[:, place, None] - used) / factors[:, place, place, None]
        log_chances[:, place] = log_ndtr(bound)
        if place < log_uniforms.shape[1]:
            draws[:, place] = ndtri_exp(log_uniforms[:, place] + log_chances[:, place])
    return _Paths(bounds, draws, log_chances)


def _factor_changes(factors: Floats) -> Floats:
    """The derivative of each factor in each entry of the covariance's lower triangle: (n, entries, d, d)."""
    dimensions = factors.shape[1]
    rows, columns = np.tril_indices(dimensions)
    inverse = np.linalg.inv(factors).mT
    half = inverse[:, rows, :, None] * inverse[:, columns, None] * np.where(rows == columns, 0.5, 1.0)[:, None, None]
    return factors[:, None] @ ((half + half.mT) * (np.tri(dimensions) - np.eye(dimensions) / 2))


class _Slopes:
    """The derivatives of the draws' log weights in the limits and the factor's lower triangle."""

    def __init__(self, paths: _Paths, factors: Floats, log_uniforms: Floats, weights: Floats) -> None:
        self.paths, self.factors, self.weights = paths, factors, weights[:, None]
        bounds, draws, log_chances = paths
        self.dimensions = dimensions = bounds.shape[1]
        self.rows, self.columns = np.tril_indices(dimensions)
        self.size = dimensions + len(self.rows)
        self.mills = np.exp(log_density(bounds) - log_chances)
        # How a draw moves with its bound.
        self.rates = np.zeros(bounds.shape)
        self.rates[:, :-1] = np.exp(log_uniforms + (draws[:, :-1] ** 2 - bounds[:, :-1] ** 2) / 2)
        # Backwards, since a limit moves every later bound too.
        self.by_limit, self.by_draw = np.zeros((2, *bounds.shape))
        for place in reversed(range(dimensions)):
            self.by_draw[:, place] = -(factors[:, None, place + 1 :, place] @ self.by_limit[:, place + 1 :])[:, 0]
            by_bound = self.mills[:, place] + self.by_draw[:, place] * self.rates[:, place]
            self.by_limit[:, place] = by_bound / factors[:, place, place, None]

    def gradients(self) -> Floats:
        """Their weighted mean: (n, size)."""
        weighted = self.by_limit * self.weights
        by_factor = -weighted @ self.paths.draws.mT
        np.einsum("nii->ni", by_factor)[:] = -(weighted * self.paths.bounds).sum(axis=2)
        return np.column_stack([weighted.sum(axis=2), by_factor[:, self.rows, self.columns]])

    def second_moments(self) -> Floats:
        """The weighted mean of the Hessian plus the gradient's outer product: (n, size, size).

        A bound depends on its own and earlier rows of the problem, so inputs are taken row by row here: the factor's
        entries, and then the limit.
        """
        bounds, draws, _ = self.paths
        count, dimensions, _ = bounds.shape
        curvatures = -self.mills * (bounds + self.mills) + self.by_draw * self.rates * (draws * self.rates - bounds)
        starts = np.cumsum(np.arange(1, dimensions + 2)) - 1
        direct = np.ones((count, self.size, bounds.shape[2]))
        for place, start in enumerate(starts[:-1]):
            direct[:, start : start + place] = -draws[:, :place]
            direct[:, start + place] = -bounds[:, place]
        owners = np.repeat(np.arange(dimensions), np.diff(starts))
        scores = direct * self.by_limit[:, owners]
        moments, cross = (scores * self.weights) @ scores.mT, np.zeros((count, self.size, self.size))
        by_limits = np.zeros((count, dimensions, *bounds.shape[1:]))
        for place, end in enumerate(starts[1:]):
            # How this bound moves with each limit so far, and so with each input.
            own = -np.einsum("nl,nlkr->nkr", self.factors[:, place, :place], by_limits[:, :place, : place + 1])
            own[:, place] = 1
            own /= self.factors[:, place, place, None, None]
            by_limits[:, place, : place + 1] = own * self.rates[:, place, None]
            moves = direct[:, :end] * own[:, owners[:end]]
            moments[:, :end, :end] += (moves * (self.weights * curvatures[:, place, None])) @ moves.mT
            # This column of the factor multiplies the bound on the diagonal, and its draw below.
            products = self.by_limit[:, place:] * self.weights
            products[:, 1:] *= self.rates[:, place, None]
            cross[:, starts[place:-1] + place, :end] -= products @ moves.mT
        order = np.concatenate([starts[1:] - 1, starts[self.rows] + self.columns])
        return (moments + cross + cross.mT)[:, order[:, None], order]
