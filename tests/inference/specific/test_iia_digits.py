"""Directions in which the two fits hardly differ, against the tests' definitions in sixty digits."""

from functools import cache

import mpmath
import numpy as np
import pandas as pd
import pytest

import polytome as pt

pytestmark = pytest.mark.filterwarnings("ignore:.*may stand for no answer")

ROWS, NINES = 60, 999_999_999
precise, exp = np.frompyfunc(mpmath.mpf, 1, 1), np.frompyfunc(mpmath.exp, 1, 1)


def inverse(matrix):
    return np.array((mpmath.matrix(matrix.tolist()) ** -1).tolist())


def quadratic(vector, matrix):
    return float(vector @ inverse(matrix) @ vector)


def scores_and_information(regressors, shares, y):
    """Of a logit whose regressors are (rows, outcomes, parameters)."""
    centred = regressors - (shares[..., None] * regressors).sum(axis=1, keepdims=True)
    cells = centred.reshape(-1, centred.shape[-1])
    return centred[np.arange(len(y)), y], (cells.T * shares.ravel()) @ cells


def by_equation(design, outcomes):
    return (np.eye(outcomes, dtype=int)[:, 1:, None] * design[:, None, None]).reshape(len(design), outcomes, -1)


def exact_fit(formula, data, design):
    """The estimates, their covariance, the rows' influences on them, and the probabilities."""
    y = data.y.to_numpy()
    regressors = by_equation(design, y.max() + 1)
    estimates = precise(pt.multinomial(formula, data).coef().estimate.to_numpy())
    for _ in range(3):
        powers = exp(regressors @ estimates)
        shares = powers / powers.sum(axis=1, keepdims=True)
        scores, information = scores_and_information(regressors, shares, y)
        covariance = inverse(information)
        estimates = estimates + covariance @ scores.sum(axis=0)
    return estimates, covariance, scores @ covariance, shares


@mpmath.workdps(60)
def exact_statistics(formula, data):
    """With the last of three outcomes dropped."""
    columns = [data[term.split(":")].prod(axis=1) for term in formula[4:].split(" + ")]
    design, y = precise(np.column_stack([np.ones(len(data)), *columns])), data.y.to_numpy()
    width, kept = design.shape[1], y < 2
    full, full_covariance, full_influences, shares = exact_fit(formula, data, design)
    reduced, covariance, influences, _ = exact_fit(formula, data[kept], design[kept])
    gap, differences = reduced - full[:width], -full_influences[:, :width]
    differences[kept] += influences
    added = np.zeros((len(y), 3, width), object)
    added[:, 2] = design * (shares[:, 1] / (shares[:, 0] + shares[:, 1]))[:, None]
    scores, information = scores_and_information(np.concatenate([by_equation(design, 3), added], axis=2), shares, y)
    return {
        "bootstrap": quadratic(scores.sum(axis=0), information),
        "wald": quadratic(gap, differences.T @ differences),
        "hausman": quadratic(gap, covariance - full_covariance[:width, :width]),
    }


def sample(seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, ROWS))
    y = (np.outer(x, [0, 1, -0.7]) + np.outer(z, [0, -0.5, 0.5]) + rng.gumbel(size=(ROWS, 3))).argmax(axis=1)
    return pd.DataFrame({"y": y, "x": x, "z": z})


def with_strays(stray, outcomes):
    data = sample()
    data.loc[: len(outcomes) - 1, "x"], data.loc[: len(outcomes) - 1, "y"] = stray, outcomes
    return data


CASES = {
    "nine digits that hold a slope back": ("y ~ x + z", with_strays(1.0 * NINES, [0])),
    "nine digits that agree with the slopes": ("y ~ x + z", with_strays(1.0 * NINES, [1])),
    "nine digits that tie two slopes": ("y ~ x + z", with_strays(1.0 * NINES, [1, 2])),
    "heavy tails": ("y ~ x + z + x:z", sample(25).assign(x=lambda d: np.exp(4 * d.x), z=lambda d: np.exp(4 * d.z))),
}


@cache
def fit_and_statistics(case):
    return pt.multinomial(*CASES[case]), exact_statistics(*CASES[case])


@pytest.mark.parametrize("method", ["bootstrap", "wald", "hausman"])
@pytest.mark.parametrize("case", CASES)
def test_no_degree_of_freedom_is_lost(case, method):
    fit, expected = fit_and_statistics(case)
    table = fit.test_iia(method, replications=19)
    assert (table.df == len(fit.coef()) // 2).all()
    assert table.statistic[2] == pytest.approx(expected[method], rel=1e-6)


def test_the_draws_are_the_same_beside_any_stray():
    """Its row is all but certain in the fit, so the draws differ only by about one over its value."""
    near, far = (
        pt.multinomial("y ~ x + z", with_strays(stray, [0])).test_iia(replications=99) for stray in (99_999, NINES)
    )
    np.testing.assert_array_equal(far.p_value, near.p_value)
    assert not near.separated.any() and not far.separated.any()


@pytest.mark.parametrize("method", ["bootstrap", "wald", "hausman"])
def test_saturated_levels_add_no_degree_of_freedom_beside_a_stray(method):
    """Only the first level has slopes, so only its three columns can be tested."""
    level = np.maximum(np.arange(3 * ROWS) // 30 - 3, 0)
    data = pd.concat([with_strays(1.0 * NINES, [0]), sample(1), sample(2)], ignore_index=True).assign(level=level)
    data.loc[level > 0, ["x", "z"]] = 0.0
    table = pt.multinomial("y ~ C(level) + x + z", data).test_iia(method, replications=19)
    assert (table.df == 3).all()


def test_the_bootstrap_refuses_a_stray_that_leaves_it_no_digits():
    with pytest.raises(pt.LimitError, match="as far out as its usual ones"):
        pt.multinomial("y ~ x + z", with_strays(1e12, [1])).test_iia()
