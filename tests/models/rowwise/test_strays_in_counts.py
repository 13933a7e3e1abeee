"""A stray row that holds a slope back, in likelihoods that are not concave, against derivatives in thirty digits.

That row has nearly all the information about the slope, and so little that a long step is one of no standard errors.
"""

import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag
from scipy.special import expit

import polytome as pt

pytestmark = pytest.mark.filterwarnings("ignore:.*may stand for no answer")

ROWS, TRIALS, NINES = 40, 8, 999_999_999
precise = np.frompyfunc(mpmath.mpf, 1, 1)


def logistic(eta):
    return 1 / (1 + mpmath.exp(-eta))


def rising(base, count):
    return mpmath.fprod(base + j for j in range(count))


# Probabilities, but for factors that no parameter changes.


def poisson(y, eta):
    return mpmath.exp(y * eta - mpmath.exp(eta))


def negbin(y, eta, alpha):
    odds = alpha * mpmath.exp(eta)
    return rising(1 / alpha, y) * odds**y / (1 + odds) ** (y + 1 / alpha)


def linear_negbin(y, eta, alpha):
    return negbin(y, eta, alpha / mpmath.exp(eta))


def hurdle(y, eta, positive, alpha):
    return logistic(positive) * negbin(y, eta, alpha) / (1 - negbin(0, eta, alpha)) if y else logistic(-positive)


def zero_inflated(y, eta, inflation):
    return (y == 0) * logistic(inflation) + logistic(-inflation) * poisson(y, eta)


def beta_binomial(y, eta, rho):
    size = 1 / rho - 1
    return rising(size * logistic(eta), y) * rising(size * logistic(-eta), TRIALS - y) / rising(size, TRIALS)


def row_derivatives(probability, y, predictors):
    """The first and second of the log probability."""

    def derivative(orders):
        return mpmath.diff(lambda *eta: mpmath.log(probability(y, *eta)), predictors, orders.tolist())

    units = np.eye(len(predictors), dtype=int)
    return np.array([derivative(a) for a in units]), np.array([[derivative(a + b) for a in units] for b in units])


@mpmath.workdps(30)
def exact_errors(probability, y, loadings, estimates):
    """`loadings` (rows, predictors, parameters) give each row's predictors. The estimates have to be the maximum."""
    gradient = information = 0
    for count, own in zip(y.tolist(), precise(loadings), strict=True):
        first, second = row_derivatives(probability, count, own @ estimates)
        gradient, information = gradient + first @ own, information - own.T @ second @ own
    covariance = np.array((mpmath.matrix(information.tolist()) ** -1).tolist())
    assert np.abs(loadings @ (covariance @ gradient)).max() < 1e-7
    return np.sqrt(covariance.diagonal().astype(float))


CASES = {
    "negbin": (pt.negbin, {}, negbin),
    "linear variance": (pt.negbin, {"variance": "linear"}, linear_negbin),
    "hurdle": (pt.hurdle, {"dist": "negbin"}, hurdle),
    "zero-inflated": (pt.zero_inflated, {"dist": "poisson"}, zero_inflated),
    "beta-binomial": (pt.beta_binomial, {"trials": "n"}, beta_binomial),
}


def with_stray(has_two_parts):
    """The stray row's outcome goes against the slope of the others."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=ROWS)
    y = np.minimum(rng.poisson(np.exp(1 + x / 2) * rng.gamma(2, 0.5, ROWS)), TRIALS)
    if has_two_parts:
        y *= rng.random(ROWS) > expit(x - 1)
    x[0], y[0] = NINES, 3 * has_two_parts
    return pd.DataFrame({"y": y, "x": x, "n": TRIALS})


@pytest.mark.parametrize("case", CASES)
def test_errors_keep_six_digits(case):
    model, options, probability = CASES[case]
    parts = 2 if "dist" in options else 1
    data = with_stray(has_two_parts=parts == 2)
    found = model("y ~ x", data, **options).coef()
    dispersions = np.eye(len(found) - 2 * parts)
    loadings = np.array([block_diag(*[[1, x]] * parts, dispersions) for x in data.x])
    expected = exact_errors(probability, data.y, loadings, found.estimate.to_numpy())
    np.testing.assert_allclose(found.std_error, expected, rtol=1e-6)
