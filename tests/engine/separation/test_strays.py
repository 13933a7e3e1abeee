"""A stray value must neither pass for a direction of separation nor hide one."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import polytome as pt
from polytome.engine.separation.far_values import has_gap

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")

ROWS = 300


def with_separated_level(seed, stray):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, ROWS))
    level = rng.choice(list("abc"), ROWS, p=[0.05, 0.5, 0.45])
    y = (np.outer(x, [0, 1, 1.5]) + rng.gumbel(size=(ROWS, 3))).argmax(axis=1) * (level != "a")
    x[rng.choice(ROWS, 3, replace=False)] = stray
    if seed % 4 > 1:
        x[(level == "a").argmax()] = stray
    return pd.DataFrame({"y": y, "x": x, "z": z, "level": level})


@pytest.mark.parametrize(("seed", "stray"), [(131, 999), *((seed, 99_999) for seed in (9, 13, 15, 37, 55, 69))])
def test_the_slopes_are_those_without_the_separated_level(seed, stray):
    data = with_separated_level(seed, stray)
    found, expected = (
        pt.multinomial("y ~ x + z + level", rows).coef().query("term in ('x', 'z')")[["estimate", "std_error"]]
        for rows in (data, data[data.level != "a"])
    )
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_rounding_makes_no_other_coefficient_infinite():
    """Level e has one mixed row and one of all successes, so only its own slope and height run off."""
    data = {
        "y": [1, 0, 3, 0, 1, 0, 1, 3, 1, 1, 2, 2, 0, 3, 1],
        "trials": [2, 3, 3, 1, 3, 2, 3, 3, 2, 1, 2, 2, 2, 3, 3],
        "x": [-1.43, -1.1, 1.37, -0.89, 9999999, -1.12, -0.89, 0.05, 0.6, 1.58, 1.98, 0.89, -1.62, 0.06, -0.83],
        "level": list("ebeabbabdbaabba"),
    }
    found = pt.binomial("y ~ x * level", data, trials="trials").coef()
    assert list(found.term[np.isinf(found.estimate)]) == ["level[e]", "x:level[e]"]


@pytest.mark.parametrize("stray", [99_999, 9_999_999, 999_999_999])
@pytest.mark.parametrize("seed", range(6))
def test_complete_separation_never_gives_finite_slopes(seed, stray):
    x, z = np.random.default_rng(seed).normal(size=(2, 60))
    x[:2] = stray
    slope = np.inf
    with suppress(pt.ConvergenceError):
        slope = pt.binary("y ~ x + z", {"y": x > 0.2, "x": x, "z": z}).coef().estimate[1]
    assert slope == np.inf


def test_a_level_that_is_all_but_separated_costs_no_other_coefficient():
    """Its one event has a high income, but no stray one, so the maximum is finite and flat in that level alone."""
    rng = np.random.default_rng(0)
    income = np.exp(rng.normal(10, 1, 1000))
    data = pd.DataFrame({"y": income / 25_000 + rng.logistic(size=1000) > 2, "income": income, "rare": 0})
    rare = pd.DataFrame({"y": [False, False, True], "income": [15_000, 30_000, 2_000_000], "rare": 1})
    found = pt.binary("y ~ income + rare", pd.concat([data, rare]), link="probit").coef()
    expected = pt.binary("y ~ income", data, link="probit").coef()
    np.testing.assert_allclose(found[["estimate", "std_error"]][:2], expected[["estimate", "std_error"]], rtol=1e-6)


def test_a_gap_makes_a_value_stray_and_a_long_tail_does_not():
    income = np.exp(np.random.default_rng(0).normal(10, 1.5, 1000))
    assert not has_gap(income**2)
    assert not has_gap(np.zeros(5))
    assert has_gap(np.append(np.log(income), [99_999] * 3))
