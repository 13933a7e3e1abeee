"""Options that give the same model in another form, or hold a part of it."""

import numpy as np
import pandas as pd
import pytest
from models.choice.markets import LONG, same_fit, values
from models.choice.mixed.panels import fit_panel, panel

import polytome as pt

COVARIANCE = [[1, 0, 0.5], [0, 0.6, 0], [0.5, 0, 1]]
DATA = panel(np.random.default_rng(0).multivariate_normal([-1, 1, 0.5], COVARIANCE, 100), turns=6)
RANDOM = {"x1": "normal", "x2": "normal"}


@pytest.fixture(scope="module")
def free():
    return fit_panel(DATA, RANDOM)


def test_with_a_fixed_price_the_two_spaces_are_one_model(free):
    fit = fit_panel(DATA, RANDOM, wtp="x0")
    found, plain, ratios = values(fit), values(free).estimate, free.willingness_to_pay("x0")
    assert fit.loglik == pytest.approx(free.loglik, abs=0.01)
    assert (np.abs(found.estimate - [np.log(-plain.x0), *(plain[1:] / -plain.x0)]) < 0.05 * found.std_error).all()
    np.testing.assert_allclose(found.std_error[["x1", "x2"]], ratios.std_error, rtol=0.01)
    elasticities = [each.elasticities("x0", data=DATA[:30])[["estimate", "std_error"]] for each in (fit, free)]
    np.testing.assert_allclose(*elasticities, rtol=0.01, atol=1e-4)
    assert "willingness to pay" in str(fit.explain())
    assert "Odds ratio" not in str(pt.table(fit, exponentiate=True))


def test_a_component_is_a_random_indicator_whose_mean_is_zero():
    data = panel(np.random.default_rng(1).normal([1, 0], [0, 1.5], (100, 2)), turns=6, shared=(0, 2))
    component = fit_panel(data.drop(columns="x1"), None, error_components={"x1": [0, 2]})
    indicator = fit_panel(data, {"x1": "normal"}, fixed={"x1": 0})
    same_fit(component, indicator, rtol=1e-5)


def test_only_the_chosen_terms_are_correlated():
    random = dict.fromkeys(["x0", "x1", "x2"], "normal")
    none, some, every = (fit_panel(DATA, random, correlated=chosen) for chosen in (False, ["x2", "x0"], True))
    assert [name for name in some.coef().term if name.startswith("cor")] == ["cor[x0,x2]"]
    assert none.loglik + 2 < some.loglik < every.loglik
    assert pt.lr_test(none, some).df[0] == 1


def test_the_start_does_not_change_the_answer(free):
    same_fit(free, fit_panel(DATA, RANDOM, start={"x0": 2, "sd[x1]": 4, "x2": -1}), rtol=1e-5)


def test_held_and_starting_values_follow_a_new_order_of_correlated_terms():
    data = panel(np.random.default_rng(3).normal([1, -1, 0.5], [0.7, 0.8, 2.0], (100, 3)), turns=6)
    options = {"random": dict.fromkeys(["x0", "x1", "x2"], "normal"), "correlated": ["x0", "x2"], "draws": 64}
    fit = fit_panel(data, fixed={"sd[x1]": 0.6}, start={"cor[x0,x2]": 0.5}, **options)
    assert fit._fitted.model.mixing.covarying == [2, 0]
    assert values(fit).estimate["sd[x1]"] == pytest.approx(0.6)
    assert list(values(fit).index[values(fit).std_error.isna()]) == ["sd[x1]"]


@pytest.mark.parametrize("name", ["x0", "x1", "sd[x2]"])
def test_a_value_held_a_little_way_off_costs_what_its_error_says(free, name):
    row = values(free).loc[name]
    held = fit_panel(DATA, RANDOM, fixed={name: row.estimate + row.std_error / 2})
    assert values(held).estimate[name] == pytest.approx(row.estimate + row.std_error / 2)
    assert np.isnan(values(held).std_error[name])
    assert free.loglik - held.loglik == pytest.approx(1 / 8, abs=0.02)


def test_spreads_held_at_zero_give_the_conditional_logit():
    held = fit_panel(DATA, RANDOM, fixed={"sd[x1]": 0, "sd[x2]": 0})
    numbered = DATA.assign(set=DATA.index // 3)
    same_fit(pt.conditional_logit("chosen ~ x0 + x1 + x2", numbered, constants=False, **LONG), held)


def test_a_weight_counts_as_copies_of_the_person():
    weighted = fit_panel(DATA.assign(w=1 + DATA.person % 2), RANDOM, weights="w", weight_type="frequency", draws=None)
    twins = DATA[DATA.person % 2 == 1].assign(person=lambda rows: -rows.person)
    copied = fit_panel(pd.concat([DATA, twins]), RANDOM, draws=None).coef()
    assert (np.abs(weighted.coef().estimate - copied.estimate) < 0.05 * copied.std_error).all()
    np.testing.assert_allclose(weighted.coef().std_error, copied.std_error, rtol=0.02)
