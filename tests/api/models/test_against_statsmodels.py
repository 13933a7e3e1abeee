"""Independent answers, on real data and on large tables that take the fast path."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from catalogue import fit, simulate
from engine.support import assert_same, numbers

import polytome as pt


def theirs(result):
    return np.column_stack([np.ravel(np.asarray(v), order="F") for v in (result.params, result.bse)])


def dummies(data, columns):
    return sm.add_constant(pd.get_dummies(data[columns], drop_first=True, dtype=float))


@pytest.fixture(scope="module")
def large():
    data = simulate(60_000, seed=3)
    rng = np.random.default_rng(4)
    data["many"] = pd.Categorical(rng.integers(0, 25, len(data)))
    rare = data.groupby("kind").head(4).index
    data.loc[rare, "f"] = "d"
    return data


@pytest.mark.parametrize("order", [None, "kind", "f", "many"])
def test_large_multinomial_sorted_or_with_a_dozen_rows_in_a_level(large, order, request):
    key = "multinomial answer"
    if key not in (store := request.module.__dict__):
        exog = dummies(large, ["x", "z", "f", "many"])
        store[key] = theirs(sm.MNLogit(large.kind.astype("category").cat.codes, exog).fit(disp=0, tol=1e-12))
    data = large if order is None else large.sort_values(order)
    assert_same(pt.multinomial("kind ~ x + z + f + C(many)", data), store[key])


@pytest.mark.parametrize(
    "right",
    ["x + f + many + g", "x * many + z * g", "g * many + x", "x:many + f", "0 + many + x", "many + C(school) + g + x"],
)
def test_factors_kept_as_codes_give_the_dummies_answer(large, right):
    data = large.iloc[:30_000]
    ours = pt.poisson(f"count ~ {right}", data, cluster="school" if "school" not in right else None)
    errors = (
        {}
        if "school" in right
        else {"cov_type": "cluster", "cov_kwds": {"groups": data.school, "use_correction": False}}
    )
    result = smf.glm(f"count ~ {right}", data, family=sm.families.Poisson()).fit(tol=1e-12, **errors)
    names = result.params.index.str.replace("[T.", "[")
    expected = pd.DataFrame(theirs(result) * [1, np.sqrt(30 / 29) if errors else 1], names)
    assert_same(ours, expected.loc[ours.coef().term].to_numpy())
    assert ours.loglik == pytest.approx(result.llf, rel=1e-10)


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
@pytest.mark.parametrize(
    ("name", "options"),
    [("linear", {}), ("linear", {"vcov": "HC3"}), ("negbin", {"cluster": "school"}), ("ordered", {}), ("logit", {})],
)
@pytest.mark.parametrize("rows", [1500, 60_000])
def test_a_wide_factor_kept_apart_changes_nothing(large, name, options, rows, wide_from):
    """With 1,500 rows many levels are separated, the reference among them."""
    data = large.iloc[:rows].assign(wide=lambda d: d.index % 230)
    data.loc[(data.wide == 0) & (rows == 1500), ["event", "count"]] = 0
    data = data[data.f != "d"]
    compact = fit(name, data, "x + C(wide) + g + z", **options)
    wide_from(10_000)
    plain = fit(name, data, "x + C(wide) + g + z", **options)
    assert_same(compact, plain)
    np.testing.assert_allclose(compact.vcov(), plain.vcov(), 1e-5, 1e-9)
    np.testing.assert_allclose(compact.test_terms().statistic[[0, 2]], plain.test_terms().statistic[[0, 2]], 1e-5)


def test_large_negative_binomial(large):
    result = sm.NegativeBinomial(large["count"], dummies(large, ["x", "z", "many"])).fit(
        disp=0, method="newton", tol=1e-12
    )
    assert_same(pt.negbin("count ~ x + z + many", large), theirs(result))


def test_a_table_of_factors_alone(large):
    result = sm.Logit(large.event, dummies(large, ["g", "many"])).fit(disp=0, tol=1e-12, cov_type="HC0")
    assert_same(pt.binary("event ~ g + many", large, vcov="HC0"), theirs(result))


@pytest.mark.parametrize("vcov", ["model", "HC0", "HC1", "HC2", "HC3"])
def test_weighted_least_squares(large, vcov):
    data = large.iloc[:5000]
    model = sm.WLS(data.score, dummies(data, ["x", "z", "many"]), data.weight)
    result = model.fit(cov_type="nonrobust" if vcov == "model" else vcov, use_t=True)
    ours = pt.linear("score ~ x + z + many", data, weights="weight", weight_type="analytic", vcov=vcov)
    assert_same(ours, theirs(result), 1e-9)
    np.testing.assert_allclose(numbers(ours, ["conf_low", "conf_high"]), result.conf_int(), 1e-8)
    np.testing.assert_allclose(ours.vcov(), result.cov_params(), 1e-8, 1e-14)
    assert ours.loglik == pytest.approx(result.llf, rel=1e-11)


def test_longley_to_ten_digits():
    """The certified values are those of NIST's Statistical Reference Datasets."""
    fitted = pt.linear("TOTEMP ~ .", sm.datasets.longley.load_pandas().data)
    certified = [
        [-3482258.63459582, 890420.383607373],
        [15.0618722713733, 84.9149257747669],
        [-0.358191792925910e-01, 0.334910077722432e-01],
        [-2.02022980381683, 0.488399681651699],
        [-1.03322686717359, 0.214274163161675],
        [-0.511041056535807e-01, 0.226073200069370],
        [1829.15146461355, 455.478499142212],
    ]
    np.testing.assert_allclose(numbers(fitted), certified, 1e-10)


@pytest.mark.parametrize("name", ["ordered", "partial", "adjacent", "zero-inflated", "hurdle", "multinomial-firth"])
def test_the_fast_path_agrees_with_plain_newton(large, name, monkeypatch):
    data = large.iloc[:30_000].query("f != 'd'")
    fast = fit(name, data, "x + z + many + g")
    monkeypatch.setattr("polytome.models.rowwise.structure.pilot_sample", lambda *_, **__: None)
    assert_same(fast, fit(name, data, "x + z + many + g"))
