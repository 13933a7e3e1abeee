"""The average over draws, on a model that has no softmax: normal outcomes with random coefficients."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

from polytome.engine.integration.average import DrawAverage
from polytome.engine.integration.mixing import Mixing, RandomCoefficients

UNITS, ROWS = 6, 4
_rng = np.random.default_rng(3)
X, Y = _rng.normal(size=(UNITS, ROWS, 3)), _rng.normal(size=(UNITS, ROWS))
WEIGHTS = _rng.uniform(0.5, 2, UNITS)
THETA = np.array([0.3, -0.2, 0.1, 0.5, 0.2, 0.4])


def simulated(theta, distributions, count):
    """The average, the scores and the information, with one fixed coefficient and two random ones."""
    random = RandomCoefficients(Mixing((1, 2), distributions, (1.0, 1.0), True, count, 0), fixed=1)
    draws = random.draws.of(np.arange(UNITS, dtype=np.uint64))
    coefficients = random.values(theta, draws)
    residuals = (Y - X[..., 0] * theta[0])[..., None] - X[..., 1:] @ coefficients
    average = DrawAverage(random, draws, coefficients, norm.logpdf(residuals).sum(axis=1))
    gradients, gram = X.swapaxes(1, 2) @ residuals, X.swapaxes(1, 2) @ X
    scores = average.scores(gradients)

    def information_row(first):
        return np.repeat(gram[:, first, first:, None], count, axis=2)

    return average, scores, average.information(gradients, information_row, scores, WEIGHTS)


def test_normal_coefficients_give_the_closed_form_likelihood_and_posterior():
    average = simulated(THETA, ("normal", "normal"), 2**14)[0]
    means, spreads = average.posterior_moments()
    factor = np.array([[0.5, 0.0], [0.2, 0.4]])
    prior = factor @ factor.T
    for unit, (x, y) in enumerate(zip(X, Y, strict=True)):
        z, gap = x[:, 1:], y - x @ THETA[:3]
        marginal = multivariate_normal(cov=z @ prior @ z.T + np.eye(ROWS))
        posterior = np.linalg.inv(np.linalg.inv(prior) + z.T @ z)
        assert average.values[unit] == pytest.approx(marginal.logpdf(gap), abs=5e-3)
        assert means[unit] == pytest.approx(THETA[1:3] + posterior @ z.T @ gap, abs=5e-3)
        assert spreads[unit] == pytest.approx(np.sqrt(posterior.diagonal()), abs=5e-3)


@pytest.mark.parametrize("distributions", [("normal", "normal"), ("lognormal", "negative_lognormal")])
def test_derivatives_match_finite_differences(distributions):
    _, scores, information = simulated(THETA, distributions, 50)
    step = 1e-6
    for index, move in enumerate(step * np.eye(len(THETA))):
        up, up_scores, _ = simulated(THETA + move, distributions, 50)
        down, down_scores, _ = simulated(THETA - move, distributions, 50)
        assert scores[index] == pytest.approx((up.values - down.values) / (2 * step), abs=1e-6)
        assert information[index] == pytest.approx((down_scores - up_scores) @ WEIGHTS / (2 * step), abs=1e-5)
