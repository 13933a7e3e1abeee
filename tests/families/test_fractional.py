"""Fractional regression: a mean with robust errors, and no likelihood."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import polytome as pt

ROWS = 300


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x = rng.normal(size=ROWS)
    y = (1.2 * rng.beta(4 * expit(x), 4 * expit(-x)) - 0.1).clip(0, 1)
    return pd.DataFrame({"y": y, "x": x, "g": rng.choice(list("abc"), ROWS), "school": np.arange(ROWS) % 40})


@pytest.mark.parametrize(("link", "theirs"), [("logit", "Logit"), ("probit", "Probit"), ("cloglog", "CLogLog")])
def test_against_statsmodels(data, link, theirs):
    family = sm.families.Binomial(getattr(sm.families.links, theirs)())
    expected = sm.GLM(data.y, sm.add_constant(data.x), family).fit(method="newton", tol=1e-12, cov_type="HC0")
    fit = pt.fractional("y ~ x", data, link=link)
    np.testing.assert_allclose(fit.coef().estimate, expected.params, rtol=1e-7)
    np.testing.assert_allclose(fit.coef().std_error, expected.bse * np.sqrt(ROWS / (ROWS - 1)), rtol=1e-6)
    np.testing.assert_allclose(pt.fractional("y ~ x", data, link=link, vcov="HC0").coef().std_error, expected.bse, 1e-6)
    np.testing.assert_allclose(fit.residuals("deviance"), expected.resid_deviance, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"vcov": "HC3"}, {"cluster": "school"}])
@pytest.mark.parametrize("loaded", [False, True])
def test_nothing_trusts_the_quasi_likelihood(data, options, loaded, tmp_path):
    fit, smaller = (pt.fractional(formula, data, **options) for formula in ("y ~ x + g", "y ~ x"))
    if loaded:
        fit.save(tmp_path / "model.json")
        fit = pt.load(tmp_path / "model.json", data=data)
    assert np.isnan([fit.loglik, fit.aic, fit.bic]).all()
    assert "ikelihood" not in f"{fit}{pt.table(fit)}"
    for call in (
        lambda: pt.lr_test(smaller, fit),
        lambda: fit.test_terms(method="lr"),
        lambda: fit.coef(intervals="profile"),
    ):
        with pytest.raises(pt.OptionError, match=r"quasi-likelihood\. Use .*wald"):
            call()
    with pytest.raises(pt.OptionError, match="no distribution"):
        fit.simulate()


def test_model_based_errors_are_refused(data):
    with pytest.raises(pt.OptionError, match="Leave out `vcov`"):
        pt.fractional("y ~ x", data, vcov="model")


def test_a_level_at_one_end_is_separated(data, tmp_path):
    data = data.assign(y=data.y.mask(data.g == "c", 1.0))
    with pytest.warns(pt.SeparationWarning, match="no row with g = 'c' has y < 1"):
        fit = pt.fractional("y ~ x + g", data)
    rest = pt.fractional("y ~ x + g", data, subset="g != 'c'")
    np.testing.assert_allclose(fit.coef().estimate, [*rest.coef().estimate, np.inf], rtol=1e-7)
    fit.save(tmp_path / "model.json")
    assert (pt.load(tmp_path / "model.json", data=data).predict()[data.g == "c"] == 1).all()


def test_percentages_are_to_be_divided(data):
    data = data.assign(percent=100 * data.y)
    with pytest.raises(pt.DataError, match=r"'percent' is .* divide the outcome by 100"):
        pt.fractional("percent ~ x", data)
    divided = pt.fractional("I(percent / 100) ~ x", data)
    np.testing.assert_allclose(divided.coef().estimate, pt.fractional("y ~ x", data).coef().estimate)


@pytest.mark.parametrize(
    ("model", "options"), [(pt.binomial, {"trials": 10}), (pt.poisson, {}), (pt.negbin, {}), (pt.binary, {})]
)
def test_other_models_point_here(data, model, options):
    with pytest.raises(pt.DataError, match="`fractional`"):
        model("y ~ x", data, **options)
