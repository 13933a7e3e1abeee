"""A value such as 999999999 makes its row certain. Such a row adds nothing, so the fit is that of the other rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import polytome as pt

MODELS = {
    "multinomial": lambda data: pt.multinomial("level ~ x + z", data),
    "robust": lambda data: pt.multinomial("level ~ x + z", data, vcov="HC0"),
    "grouped": lambda data: pt.multinomial("low + middle + high ~ x + z", data),
    "adjacent": lambda data: pt.ordered("level ~ x + z", data, family="adjacent"),
    "cumulative": lambda data: pt.ordered("level ~ x + z", data, link="probit"),
    "continuation": lambda data: pt.ordered("level ~ x + z", data, family="continuation", link="cloglog"),
    "binomial": lambda data: pt.binomial("successes ~ x + z", data, trials="trials"),
}


def assert_same_table(whole, rest):
    columns = ["estimate", "std_error"]
    np.testing.assert_allclose(whole.coef()[columns], rest.coef()[columns], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("count", "code"), [(1, 1e9), (20, 1e9), (20, -1e9), (5, 1e12)])
def test_certain_rows_change_nothing(model, count, code):
    rng, rows = np.random.default_rng(1), 400
    x = np.append(np.full(count, code), rng.normal(size=rows - count))
    levels = np.digitize(x + rng.logistic(size=(4, rows)), [-1, 1])
    data = pd.DataFrame({"x": x, "z": rng.normal(size=rows), "level": levels[0], "trials": 5})
    data["successes"] = rng.binomial(5, expit(x))
    for level, name in enumerate(["low", "middle", "high"]):
        data[name] = (levels == level).sum(axis=0)
    assert_same_table(MODELS[model](data), MODELS[model](data[count:]))


@pytest.mark.parametrize("formula", ["chosen ~ x", "chosen ~ x:kind"])
def test_certain_choices_change_nothing(formula):
    rng, sets, places, certain = np.random.default_rng(2), 2000, 10, 7
    x = rng.normal(size=(sets, places))
    x[:certain, 0] = 1e9
    utility = x + rng.gumbel(size=x.shape)
    person = np.repeat(np.arange(sets), places)
    data = pd.DataFrame({"person": person, "option": np.tile(list("abcdefghij"), sets), "x": x.ravel()})
    data["kind"] = np.array(list("stuvwxyz"))[person % 8]
    data["chosen"] = (utility == utility.max(axis=1, keepdims=True)).ravel()
    whole, rest = (
        pt.conditional_logit(formula, rows, group="person", alternative="option")
        for rows in (data, data[person >= certain])
    )
    assert_same_table(whole, rest)
