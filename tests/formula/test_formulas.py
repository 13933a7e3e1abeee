import numpy as np
import pandas as pd
import pytest
from catalogue import simulate
from engine.support import assert_same, by_term, numbers
from hypothesis import given, settings
from hypothesis import strategies as st

import polytome as pt
from polytome.chunks.base import InMemory
from polytome.chunks.quantiles import Weighted, quantiles

DATA = simulate()


def terms(right, data=DATA, **options):
    return " ".join(pt.linear(f"score ~ {right}", data, **options).coef().term)


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("1", "Intercept"),
        ("f * x", "Intercept f[b] f[c] x f[b]:x f[c]:x"),
        ("(x + z + g)**2 - x:z", "Intercept x z g[v] x:g[v] z:g[v]"),
        ("(x + z)^2", "Intercept x z x:z"),
        ("0 + x + f + g", "x f[a] f[b] f[c] g[v]"),
        ("g - 1", "g[u] g[v]"),
        ("g / x", "Intercept g[v] g[u]:x g[v]:x"),
        ("f + f:g", "Intercept f[b] f[c] f[a]:g[v] f[b]:g[v] f[c]:g[v]"),
        ("factor(copies) + I(z > 2)", "Intercept factor(copies)[2] factor(copies)[3] I(z > 2)[True]"),
        ("poly(x, 2):g", "Intercept poly(x, 2)[1]:g[u] poly(x, 2)[2]:g[u] poly(x, 2)[1]:g[v] poly(x, 2)[2]:g[v]"),
    ],
)
def test_terms_and_their_order(right, expected):
    assert terms(right) == expected


def test_the_dot_leaves_out_the_outcome_and_the_columns_of_options():
    data = DATA[["x", "score", "g", "z", "weight"]]
    assert terms(". - z", data, weights="weight", weight_type="analytic") == "Intercept x g[v]"


def test_any_column_name():
    data = DATA.rename(columns={"x": "my var", "z": "class", "weight": "bmi.z", "trials": "log", "copies": "µg"})
    assert (
        terms("`my var` + log(class) + sqrt(bmi.z) + log(log) + I(µg^2)", data)
        == "Intercept my var log(class) sqrt(bmi.z) log(log) I(µg^2)"
    )


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("I(trials^2)", DATA.trials**2),
        ("I(-x^2 / (1 + z))", -(DATA.x**2) / (1 + DATA.z)),
        ("exp(x)", np.exp(DATA.x)),
        ("scale(log(z))", (np.log(DATA.z) - np.log(DATA.z).mean()) / np.log(DATA.z).std()),
        ("center(z)", DATA.z - DATA.z.mean()),
        ("I(x * (g == 'v'))", DATA.x * (DATA.g == "v")),
    ],
)
def test_expressions_equal_columns_made_by_hand(expression, values):
    assert_same(pt.linear(f"score ~ {expression}", DATA), pt.linear("score ~ made", DATA.assign(made=values)), 1e-9)


CURVE = pd.DataFrame(
    {"x": np.arange(1.0, 31) ** 1.5, "y": np.round(np.sin(np.arange(1, 31) / 4), 2) + np.arange(1, 31) % 3}
)


@pytest.mark.parametrize(
    ("term", "from_r"),
    [
        ("poly(x, 3)", [1.1023333333, -1.162264787, 3.043088223, 0.520270588, 2.2372778332, 4.9869634449]),
        (
            "bs(x, df=5)",
            [
                1.4481502126,
                0.94880800524,
                -0.33993971022,
                -2.7757259978,
                0.89679025421,
                0.059441352947,
                0.80122475321,
                -2.3791314382,
            ],
        ),
        ("ns(x, df=3)", [1.9425625149, -2.3902202799, -1.3805469137, 0.6241302033, 2.0461178344, 3.6909751445]),
    ],
)
def test_polynomials_and_splines_are_those_of_r(term, from_r):
    """From R: the coefficients of lm(y ~ term), then its predictions at x = -5 and 200, outside the data."""
    fitted = pt.linear(f"y ~ {term}", CURVE)
    beyond = np.ravel(fitted.predict({"x": [-5.0, 200.0]}))
    np.testing.assert_allclose([*numbers(fitted)[:, 0], *beyond], from_r, 1e-8)


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.floats(-1e9, 1e9), st.integers(1, 4)), min_size=1, max_size=40), st.integers(1, 5))
def test_quantiles_over_chunks_are_exact(pairs, pieces):
    values, counts = np.array(pairs).T
    chunks = InMemory(
        [Weighted(*part) for part in zip(*(np.array_split(v, pieces) for v in (values, counts)), strict=True)]
    )
    shares = np.array([0.1, 0.5, 0.77])
    expected = np.quantile(np.repeat(values, counts.astype(int)), shares)
    np.testing.assert_allclose(quantiles(chunks, shares, values.min(), values.max()), expected, 1e-12, 1e-6)


@pytest.mark.parametrize(
    ("condition", "query"),
    [
        ("z >= 2 and not f == 'a'", "z >= 2 and f != 'a'"),
        ("f in ['a', 'c'] | x > 1", "f != 'b' or x > 1"),
        ("1.5 < z <= 3 & copies not in (2,)", "1.5 < z <= 3 and copies != 2"),
        ("not gappy > 0", "gappy <= 0"),
        ("gappy > 0 or z > 2", "gappy > 0 or z > 2"),
    ],
)
def test_subset(condition, query):
    data = DATA.assign(gappy=DATA.x.where(DATA.index % 7 > 0))
    assert_same(pt.linear("score ~ x", data, subset=condition), pt.linear("score ~ x", data.query(query)), 1e-9)


def test_levels_reference_and_recode():
    assert terms("f", levels={"f": ["c", "b", "a", "unused"]}) == "Intercept f[b] f[a]"
    assert terms("C(copies)", reference={"copies": 2}) == "Intercept C(copies)[1] C(copies)[3]"
    assert terms("f", recode={"f": {"a": "bc", "b": None}}) == "Intercept f[c]"


def test_transforms_are_learnt_on_the_rows_used():
    data = DATA.assign(score=DATA.score.where(DATA.x < 1))
    fitted = pt.linear("score ~ center(x)", data)
    assert by_term(fitted)["Intercept"] == pytest.approx(data.score.mean())
    assert f"{(DATA.x >= 1).sum()} rows with missing values" in str(fitted)


@pytest.mark.parametrize("rows", [400, 40_000])
@pytest.mark.parametrize(
    ("right", "dropped", "reason"),
    [
        ("x + a + b + c", "c", "a combination of 'Intercept', 'a', 'b'"),
        ("x + z + single", "single", "a combination of 'x', 'z'"),
        ("x + tenth", "tenth", "constant"),
        ("C(school) + by_school", "by_school", "a combination of"),
        ("by_school + C(school)", "C(school)[29]", "a combination of"),
    ],
)
def test_a_collinear_column_is_dropped_by_name(rows, right, dropped, reason):
    data = simulate(rows)
    data = pd.concat([data, pd.get_dummies(data.f, dtype=int)], axis=1)
    data = data.assign(single=(data.x + data.z).astype("float32"), tenth=0.1, by_school=np.sqrt(data.school))
    with pytest.warns(pt.PolytomeWarning, match=f"is dropped .aliased.: it is {reason}"):
        fitted = pt.poisson(f"count ~ {right}", data)
    assert fitted.coef().query("status == 'aliased'").term.tolist() == [dropped]
    without = pt.poisson(f"count ~ {right} - {'by_school' if 'school' in right else dropped}", data)
    assert fitted.loglik == pytest.approx(without.loglik, rel=1e-10)


def test_a_raw_cubic_in_years_is_as_good_as_an_orthogonal_one():
    data = DATA.assign(year=1990 + DATA.school)
    raw, orthogonal = (pt.binary(f"event ~ {r}", data) for r in ("year + I(year**2) + I(year**3)", "poly(year, 3)"))
    assert raw.loglik == pytest.approx(orthogonal.loglik, rel=1e-10)
    assert raw.coef().statistic.iloc[-1] == pytest.approx(orthogonal.coef().statistic.iloc[-1], rel=1e-7)
