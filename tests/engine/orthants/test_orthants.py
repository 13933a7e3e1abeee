"""Orthant probabilities against one-factor integrals, and their derivatives against differences."""

import numpy as np
import pytest
from scipy.special import log_ndtr, logsumexp
from scipy.stats import norm, qmc

from polytome.engine.orthants.exact import exact_orthants
from polytome.engine.orthants.ghk import simulated_orthants


def one_factor(dimensions, spread, noise=(0.3, 1.5), count=30):
    """Problems whose variables are independent given one factor, and their log-probabilities by the trapezoid rule."""
    rng = np.random.default_rng(dimensions)
    loadings, own = rng.normal(size=(count, dimensions)), rng.uniform(*noise, (count, dimensions))
    limits = spread * rng.normal(size=(count, dimensions))
    grid, step = np.linspace(-80, 80, 16_001, retstep=True)
    given = log_ndtr((limits[..., None] - loadings[..., None] * grid) / own[..., None]).sum(axis=1)
    covariances = loadings[..., None] * loadings[:, None] + own[..., None] ** 2 * np.eye(dimensions)
    return limits, covariances, logsumexp(given + norm.logpdf(grid), axis=1) + np.log(step)


def simulator(dimensions, draws):
    points = np.log(qmc.Sobol(dimensions - 1, rng=0).random(draws)).T[None]
    return lambda limits, covariances, derivatives: simulated_orthants(limits, covariances, points, derivatives)


@pytest.mark.parametrize("dimensions", [1, 2, 3, 4])
@pytest.mark.parametrize(("spread", "tolerance"), [(0.5, 1e-9), (10, 1e-5)])
def test_probabilities_keep_their_digits_in_the_tails(dimensions, spread, tolerance):
    limits, covariances, logs = one_factor(dimensions, spread)
    np.testing.assert_allclose(exact_orthants(limits, covariances, 0).logs, logs, rtol=0, atol=tolerance)


@pytest.mark.parametrize("dimensions", [2, 3, 4])
def test_nearly_singular_covariances(dimensions):
    limits, covariances, logs = one_factor(dimensions, 1.0, noise=(0.02, 0.04))
    np.testing.assert_allclose(np.exp(exact_orthants(limits, covariances, 0).logs), np.exp(logs), rtol=0, atol=1e-9)


def test_the_simulator_approaches_the_integral():
    limits, covariances, logs = one_factor(6, 0.5, noise=(1, 1.5))
    np.testing.assert_allclose(simulator(6, 4096)(limits, covariances, 0).logs, logs, rtol=0, atol=5e-3)


@pytest.mark.parametrize(
    ("dimensions", "method"), [*((each, exact_orthants) for each in (1, 2, 3, 4)), (5, simulator(5, 16))]
)
def test_derivatives(dimensions, method):
    limits, covariances, _ = one_factor(dimensions, 1.0, noise=(0.7, 1.5), count=4)
    found, step = method(limits, covariances, 2), 1e-5
    for place, move in enumerate(step * np.eye(found.gradients.shape[1])):
        change = np.zeros((dimensions, dimensions))
        change[np.tril_indices(dimensions)] = move[dimensions:]
        change += np.tril(change, -1).T
        up, down = (method(limits + sign * move[:dimensions], covariances + sign * change, 1) for sign in (1, -1))
        np.testing.assert_allclose(found.gradients[:, place], (up.logs - down.logs) / (2 * step), atol=1e-6)
        np.testing.assert_allclose(found.hessians[:, place], (up.gradients - down.gradients) / (2 * step), atol=1e-6)
