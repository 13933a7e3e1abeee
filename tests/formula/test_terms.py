"""Removing terms, the options of transforms, names that clash, and slopes at zero."""

import numpy as np
import pandas as pd
import pytest

import polytome as pt


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 10, 200).astype(float)
    columns = {"y": rng.negative_binomial(2, 1 / (1 + np.sqrt(x + 1))), "x": x, "z": rng.uniform(1, 2, 200)}
    return pd.DataFrame({**columns, "ID": np.arange(200) % 20})


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ . - id", {}),
        ("y ~ . - ID - y", {}),
        ("y ~ . - id", {"cluster": "ID"}),
        ("y ~ x * z - Z:X", {}),
        ("y ~ x + z + log(z + 1) - log(Z+1)", {}),
    ],
)
def test_a_removed_term_is_matched_like_any_name(formula, options, data):
    assert list(pt.linear(formula, data, **options).coef()["term"]) == ["Intercept", "x", "z"]


@pytest.mark.parametrize("formula", ["y ~ . - idd", "y ~ x - z", "y ~ x + z - x:z", "y ~ -z + z", "y ~ . - log(z)"])
def test_removing_nothing_is_refused(formula, data):
    with pytest.raises(pt.FormulaError, match="removes"):
        pt.linear(formula, data)


@pytest.mark.parametrize(("spline", "df"), [("bs", 5), ("ns", 3)])
def test_df_must_agree_with_the_knots(spline, df, data):
    assert len(pt.linear(f"y ~ {spline}(x, df={df}, knots=[3, 6])", data).coef()) == 1 + df
    with pytest.raises(pt.FormulaError, match=f"df={df}, not 7"):
        pt.linear(f"y ~ {spline}(x, df=7, knots=[3, 6])", data)


def test_a_b_spline_says_when_it_extrapolates(data, recwarn):
    fit = pt.linear("y ~ bs(x, df=4)", data)
    fit.predict({"x": [0, 9]})
    assert not recwarn
    with pytest.warns(pt.PolytomeWarning, match="x from 0 to 9"):
        fit.predict({"x": [5, 10]})
    for far in (900, -5):
        with pytest.raises(pt.DataError, match=f"x from 0 to 9, and says nothing about {far}"):
            fit.predictions(at={"x": [5, far]})


@pytest.mark.parametrize("condition", ["x == 2 or 1", "x == 2 or 0", "x != 2 and 1", "x == 2 | 1"])
def test_a_bare_value_is_no_condition(data, condition):
    """As a truth value, the 1 of `x == 2 or 1` would keep every row."""
    with pytest.raises(pt.FormulaError, match="compared with nothing"):
        pt.linear("y ~ z", data, subset=condition)
    with pytest.raises(pt.FormulaError, match="compared with nothing"):
        pt.linear(f"y ~ I({condition})", data)


def test_a_name_means_one_thing(data):
    with pytest.raises(pt.FormulaError, match=r"I\(alpha\)"):
        pt.negbin("y ~ alpha", data.rename(columns={"x": "alpha"}))
    with pytest.raises(pt.FormulaError, match="Intercept"):
        pt.linear("y ~ Intercept", data.rename(columns={"x": "Intercept"}))
    with pytest.raises(pt.FormulaError, match="both a column and an expression"):
        pt.linear("y ~ `log(z)` + log(z)", data.rename(columns={"x": "log(z)"}))
    assert pt.negbin("y ~ I(alpha)", data.rename(columns={"x": "alpha"})).vcov().index.is_unique


@pytest.mark.parametrize("term", ["sqrt(x)", "I(x**0.5)"])
def test_the_elasticity_of_a_root_at_zero(term, data):
    fit = pt.poisson(f"y ~ {term}", data)
    slope = fit.coef().iloc[1]
    found = fit.marginal_effects("x", change="elasticity").iloc[0]
    half_root = np.sqrt(data["x"]).mean() / 2
    assert found["estimate"] == pytest.approx(slope["estimate"] * half_root)
    assert found["std_error"] == pytest.approx(slope["std_error"] * half_root)


@pytest.mark.parametrize(
    ("term", "variable", "derivative"),
    [
        ("sqrt(x * z)", "z", lambda x, z: np.sqrt(x / z) / 2),
        ("I(x * sqrt(x))", "x", lambda x, z: 1.5 * np.sqrt(x)),
        ("x:sqrt(x)", "x", lambda x, z: 1.5 * np.sqrt(x)),
        ("I(x**z)", "z", lambda x, z: x**z * np.log(x.clip(1))),
    ],
)
def test_slopes_that_exist_at_zero(term, variable, derivative, data):
    fit = pt.linear(f"y ~ {term}", data)
    expected = fit.coef()["estimate"].iloc[1] * derivative(data["x"], data["z"]).mean()
    assert fit.marginal_effects(variable)["estimate"].item() == pytest.approx(expected)


def test_the_message_on_successes_names_both_columns():
    with pytest.raises(pt.DataError, match=r"'hits' is 7 in row 2.*'shots'.* 5"):
        pt.binomial("hits ~ 1", {"hits": [1, 7, 2], "shots": [4, 5, 6]}, trials="shots")
