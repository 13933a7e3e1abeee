"""The average over draws, on a model that has no softmax: normal outcomes with random coefficients."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

from polytome.engine.integration.average import DrawAverage, Proposals
from polytome.engine.integration.draws import Draws
from polytome.engine.integration.mixing import Mixing, RandomCoefficients
from polytome.engine.integration.proposals import refined_proposals

UNITS, ROWS = 6, 4
_rng = np.random.default_rng(3)
X, Y = _rng.normal(size=(UNITS, ROWS, 3)), _rng.normal(size=(UNITS, ROWS))
WEIGHTS = _rng.uniform(0.5, 2, UNITS)
THETA = np.array([0.3, -0.2, 0.1, 0.5, 0.2, 0.4])
ANCHOR = THETA + 0.1


class Normal:
    def __init__(self, coefficients):
        self.residuals = Y[..., None] - X @ coefficients
        self.logliks = norm.logpdf(self.residuals).sum(axis=1)

    def gradients(self):
        return X.swapaxes(1, 2) @ self.residuals

    def information_row(self, first):
        return np.repeat((X.swapaxes(1, 2) @ X)[:, first, first:, None], self.residuals.shape[2], axis=2)


def simulated(theta, distributions, count, money=None):
    """The average, the scores and the information, with one fixed coefficient and two random ones."""
    mixing = Mixing((1, 2), distributions, (1.0, 1.0), (1, 2), count, 0, money=money, anchor=tuple(ANCHOR))
    random, fitted = RandomCoefficients(mixing, fixed=1), np.ones(2, bool)
    arguments = Draws(fitted, count, 0), np.arange(UNITS, dtype=np.uint64), Normal
    rough = Proposals.population(random, UNITS)
    proposals = refined_proposals(rough, DrawAverage(random, ANCHOR, rough, *arguments), fitted)
    average = DrawAverage(random, theta, proposals, *arguments)
    return average, average.scores(), average.information(WEIGHTS)


def test_normal_coefficients_give_the_closed_form_likelihood_and_posterior():
    average = simulated(THETA, ("normal", "normal"), 2**11)[0]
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


@pytest.mark.parametrize("money", [None, 0, 2])
@pytest.mark.parametrize("first", ["normal", "lognormal"])
def test_derivatives_match_finite_differences(first, money):
    distributions = first, "negative_lognormal" if first == "lognormal" or money == 2 else "normal"
    _, scores, information = simulated(THETA, distributions, 50, money)
    step = 1e-6
    for index, move in enumerate(step * np.eye(len(THETA))):
        up, up_scores, _ = simulated(THETA + move, distributions, 50, money)
        down, down_scores, _ = simulated(THETA - move, distributions, 50, money)
        assert scores[index] == pytest.approx((up.values - down.values) / (2 * step), abs=1e-6)
        assert information[index] == pytest.approx((down_scores - up_scores) @ WEIGHTS / (2 * step), abs=1e-5)
