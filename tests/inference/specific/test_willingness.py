"""Willingness to pay with interactions and as quantiles, against its formulas."""

import numpy as np
import pytest
from models.choice.markets import fit_model, jacobian, market, values
from scipy.special import ndtri

import polytome as pt

DATA = market()
MEAN_INCOME = DATA.groupby("set").income.first().mean()


def assert_delta(fit, table, function):
    b = values(fit).estimate
    slopes = np.atleast_2d(jacobian(lambda at: np.asarray(function(dict(zip(b.index, at, strict=True)))), b))
    np.testing.assert_allclose(table.estimate, function(b), rtol=1e-3)
    np.testing.assert_allclose(table.std_error, np.sqrt(np.diag(slopes @ fit.vcov().to_numpy() @ slopes.T)), rtol=1e-3)


def test_an_interacted_attribute_is_valued_at_stated_values():
    fit = fit_model("conditional", DATA, "chosen ~ price + quality + quality:income")

    def worth(incomes):
        return lambda b: -(b["quality"] + b["quality:income"] * np.array(incomes)) / b["price"]

    assert_delta(fit, fit.willingness_to_pay("price", "quality", at={"income": [20, 80]}), worth([20, 80]))
    usual = fit.willingness_to_pay("price", "quality")
    assert usual.income[0] == pytest.approx(MEAN_INCOME)
    assert_delta(fit, usual, worth([MEAN_INCOME]))


def test_a_factor_gives_a_row_for_each_level():
    fit = fit_model("conditional", DATA, "chosen ~ price + price:sex + quality")
    found = fit.willingness_to_pay("price", "quality")
    assert found.sex.tolist() == ["f", "m"]
    assert_delta(fit, found, lambda b: -b["quality"] / (b["price"] + np.array([0, b["price:sex[m]"]])))


@pytest.mark.parametrize(
    ("other", "at", "slope"),
    [
        ("I(price / income)", {"income": 40}, 1 / 40),
        ("price:income", {"income": 40}, 40),
        ("I(price**2)", {"price": 2}, 4),
    ],
)
def test_money_is_worth_the_slope_of_utility_in_the_price(other, at, slope):
    fit = fit_model("conditional", DATA, f"chosen ~ price + quality + {other}", constants=False)
    name = values(fit).index[-1]
    found = fit.willingness_to_pay("price", "quality", at=at)
    assert_delta(fit, found, lambda b: -b["quality"] / (b["price"] + slope * b[name]))


def test_quantiles_of_a_log_normal_ratio():
    data = market(200, turns=6, ragged=False)
    data["price"] *= np.exp(np.random.default_rng(0).normal(0, 0.8, 200))[data.person]
    fit, shares = fit_model("mixed", data, random={"price": "negative_lognormal"}), np.array([0.1, 0.5, 0.9])
    found = fit.willingness_to_pay("price", "quality", quantiles=shares)
    assert_delta(fit, found, lambda b: b["quality"] * np.exp(b["sd[price]"] * ndtri(shares) - b["price"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"at": {"quality": 1}}, "do not depend on"), ({"quantiles": 0.5, "method": "fieller"}, "not for its quantiles")],
)
def test_bad_requests_are_named(options, message):
    with pytest.raises(pt.OptionError, match=message):
        fit_model("conditional", DATA).willingness_to_pay("price", **options)
