import warnings

import numpy as np
import pandas as pd
import pytest
from catalogue import fit, simulate
from engine.support import assert_same, by_term, numbers
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import polytome as pt
from polytome.families.links import LINKS


def separated(function, *args, match=None, **options):
    with pytest.warns(pt.SeparationWarning, match=match) as caught:
        result = function(*args, **options)
    assert len(caught) == 1
    return result


def constraints(model, x, y):
    """The textbook inequalities on a direction of the coefficients, in the order of `coef()`."""
    if model == "binary":
        return x * (2 * y - 1)[:, None]
    if model == "poisson":
        return np.vstack([-x, x[y > 0]])
    unit = np.eye(y.max() + 1)
    if model == "multinomial":
        return np.array([np.kron((unit[k] - other)[1:], row) for row, k in zip(x, y, strict=True) for other in unit])
    below = np.column_stack([-x[:, 1:], unit[y, :-1]])[y < y.max()]
    return np.vstack([below, np.column_stack([x[:, 1:], -unit[y, 1:]])[y > 0]])


def statuses_by_linear_programs(rows):
    def can_grow(objective):
        return -linprog(-objective, -rows, np.zeros(len(rows)), bounds=(-1, 1)).fun > 1e-7

    outcomes = {(False, False): "finite", (True, False): "inf", (False, True): "-inf", (True, True): "nan"}
    return [outcomes[can_grow(unit), can_grow(-unit)] for unit in np.eye(rows.shape[1])]


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.integers(0, 10**6),
    st.sampled_from(["binary", "poisson", "multinomial", "ordered"]),
    st.sampled_from(list(LINKS)),
)
def test_each_coefficient_is_classified_as_by_linear_programming(seed, model, link):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(10, 30))
    x = np.column_stack(
        [np.ones(rows), rng.integers(0, 2, (rows, 2)), rng.integers(-2, 3, rows), rng.normal(size=rows)]
    )
    index = x @ rng.normal(0, 2, 5) + rng.logistic(size=rows)
    y = np.searchsorted(np.quantile(index, [0.5] if model == "binary" else [0.6, 0.85]), index)
    if np.linalg.matrix_rank(x) < 5:
        return
    data = pd.DataFrame(x[:, 1:], columns=list("abcd")).assign(y=y)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        options = {"link": link} if model in ("binary", "ordered") else {}
        estimates = getattr(pt, model)("y ~ a + b + c + d", data, **options).coef().estimate
    expected = statuses_by_linear_programs(constraints(model, x, y))
    assert ["finite" if np.isfinite(value) else str(value) for value in estimates] == expected
    assert [w.category for w in caught] == [pt.SeparationWarning] * (set(expected) != {"finite"})


@pytest.fixture(params=[600, 40_000], ids=["small", "large"])
def data(request):
    return simulate(request.param, seed=5)


def test_an_empty_cell_is_named_and_recode_mends_it(data):
    data = data.assign(sex=np.where((data["rank"] == 3) | (data.g == "u"), 1, 2))
    fitted = separated(pt.multinomial, "rank ~ sex + x", data, match="no row with sex = 2 has rank = 3.*recode")
    assert {key: value for key, value in by_term(fitted).items() if np.isinf(value)} == {
        ("3", "Intercept"): np.inf,
        ("3", "sex"): -np.inf,
    }
    assert (pt.multinomial("rank ~ sex + x", data, recode={"rank": {3: 2}}).coef().status == "ok").all()


def test_an_empty_middle_cell_under_a_slope_for_each_cut(data):
    """Cumulative curves would cross without end, and their "probabilities" would sum to more than one."""
    data = data[(data["rank"] != 2) | (data.g != "v")]
    with pytest.raises(pt.DataError, match=r"no row with g = 'v' has rank = 2.*adjacent"):
        pt.ordered("rank ~ x + g", data, nonparallel="g")
    options = {"nonparallel": "g", "family": "adjacent", "match": "no row with g = 'v' has rank = 2"}
    estimates = by_term(separated(pt.ordered, "rank ~ x + g", data, **options))
    assert [estimates[cut, "g[v]"] for cut in ("1|2", "2|3")] == [-np.inf, np.inf]


def test_a_base_that_is_absent_from_a_level_leaves_the_other_contrast(data):
    data = data[(data.kind != "p") | (data.f != "b")]
    fitted = separated(fit, "multinomial", data, match="no row with f = 'b' has kind = 'p'")
    assert by_term(fitted)["q", "f[b]"] == by_term(fitted)["r", "f[b]"] == np.inf
    contrast = fitted.contrasts().query("versus == 'q' and term == 'f[b]'")
    assert contrast.status.tolist() == ["ok"]
    assert contrast.estimate.item() == pytest.approx(by_term(fitted.rebase("q"))["r", "f[b]"])


@pytest.mark.parametrize("errors", [{}, {"vcov": "HC0"}])
@pytest.mark.parametrize(
    ("name", "column", "value"),
    [
        ("logit", "event", 1),
        ("cloglog", "event", 0),
        ("ordered", "rank", 4),
        ("negbin", "count", 0),
        ("continuation", "rank", 1),
        ("hurdle", "padded", 0),
    ],
)
def test_the_rest_is_the_fit_without_the_separated_level(data, name, column, value, errors):
    data = data.assign(**{column: data[column].where(data.g != "v", value)})
    fitted = separated(fit, name, data, "x + z + g", match="no row with g = 'v'", **errors)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pt.PolytomeWarning)
        rest = fit(name, data[data.g != "v"], "x + z", **errors)
    assert_same(numbers(fitted)[fitted.coef().term != "g[v]"], numbers(rest))
    assert fitted.loglik == pytest.approx(rest.loglik, rel=1e-9)
    assert fitted.nobs == len(data)


def test_a_separated_reference_level_makes_all_its_contrasts_infinite(data):
    data = data.assign(count=data["count"] * (data.f != "a"))
    estimates = by_term(separated(fit, "poisson", data, match="no row with f = 'a' has count > 0"))
    assert [estimates[term] for term in ("Intercept", "f[b]", "f[c]")] == [-np.inf, np.inf, np.inf]
    assert np.isfinite(estimates["x"])


def test_complete_separation_and_one_pair_that_prevents_it(data):
    data = data.assign(event=(data.x > 0.3).astype(int))
    fitted = separated(pt.binary, "event ~ x", data, match="'x' predicts event perfectly")
    assert (by_term(fitted), fitted.loglik) == ({"Intercept": -np.inf, "x": np.inf}, pytest.approx(0, abs=1e-12))
    data.loc[(data.x - 0.3).abs().groupby(data.event).idxmin(), "event"] = [1, 0]
    assert (pt.binary("event ~ x", data).coef().status == "ok").all()


def test_predictions_under_complete_separation_by_many_columns():
    rng = np.random.default_rng(1)
    old, new = (pd.DataFrame(rng.normal(size=(4000, 8)), columns=list("abcdefgh")) for _ in range(2))
    fitted = separated(pt.binary, "y ~ .", old.assign(y=old.sum(axis=1) > 0))
    assert fitted.stats()["accuracy"] == 1
    np.testing.assert_array_equal(fitted.predict(), old.sum(axis=1) > 0)
    chances, distance = fitted.predict(new), new.sum(axis=1)
    np.testing.assert_array_equal(chances[distance.abs() > 0.2], distance[distance.abs() > 0.2] > 0)
    assert 0 < chances.isna().sum() < 60


def test_many_outcomes_that_are_all_separated():
    rng = np.random.default_rng(2)
    data = pd.DataFrame(rng.poisson(0.6, (150, 30)), columns=[f"x{i}" for i in range(30)])
    data["y"] = (data.to_numpy() @ rng.normal(size=(30, 6))).argmax(axis=1)
    fitted = separated(pt.multinomial, "y ~ .", data)
    assert (fitted.loglik, fitted.stats()["accuracy"]) == (pytest.approx(0, abs=1e-9), 1)


def test_a_sample_that_is_separated_where_the_table_is_not():
    data = simulate(60_000).assign(flag=0.0)
    data.loc[data.groupby("event").head(1).index, "flag"] = 1.0
    data.loc[data.query("event == 1").index[10:40], "flag"] = 1.0
    ours = by_term(pt.binary("event ~ flag + z", data, subset="z > 0"))["flag"]
    assert ours == pytest.approx(np.log(31), abs=0.3)


def test_no_excess_zeros_gives_the_plain_count_model():
    data = simulate().assign(y=lambda d: np.random.default_rng(0).binomial(5, 1 / (1 + np.exp(-0.3 * d.x))))
    fitted = separated(pt.zero_inflated, "y ~ x", data, dist="poisson", zero="1", match="no excess zeros.*`poisson`")
    assert by_term(fitted)["zero", "Intercept"] == -np.inf
    assert_same(numbers(fitted)[:2], pt.poisson("y ~ x", data))


def test_no_overdispersion_is_alpha_zero():
    data = simulate()
    fitted = pt.negbin("wins ~ x", data, exposure="trials")
    assert by_term(fitted)["alpha"] == 0
    assert np.isnan(by_term(fitted, "std_error")["alpha"])
    assert_same(numbers(fitted)[:2], pt.poisson("wins ~ x", data, exposure="trials"))


def test_firth_adds_a_half_to_each_cell_of_a_saturated_table():
    cells = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [7, 3, 0, 6]})
    options = {"weights": "n", "weight_type": "frequency", "penalty": "firth"}
    for model in (pt.binary, pt.multinomial):
        slope = numbers(model("y ~ x", cells, **options))[1, 0]
        assert slope == pytest.approx(np.log(6.5 / 0.5) - np.log(3.5 / 7.5), rel=1e-8)
    rates = pt.poisson("n ~ C(x) * C(y)", cells, penalty="firth")
    assert by_term(rates)["C(x)[1]"] == pytest.approx(np.log(0.5 / 7.5), rel=1e-8)


@pytest.mark.parametrize("term", ["letter", "C(number)"])
@pytest.mark.parametrize("empty", [0, 1])
def test_another_reference_is_advised_only_where_the_reference_level_separates(term, empty):
    number = np.repeat([0, 1, 2], 6)
    y = np.tile([0, 1], 9) * (number != empty)
    data = pd.DataFrame({"y": y, "number": number, "letter": np.array(list("abc"))[number]})
    with pytest.warns(pt.SeparationWarning) as caught:
        pt.binary(f"y ~ {term}", data)
    assert ("That level is the reference" in str(caught[0].message)) == (empty == 0)


@pytest.mark.parametrize("dist", ["poisson", "negbin"])
def test_a_hurdle_with_both_parts_separated_has_exact_probabilities(dist):
    """Below zero the count's mean is infinite, but nobody there passes the hurdle."""
    rows = pd.DataFrame({"x": [-3, -2, -1, 0, 0, 0, 0, 0, 0, 1, 2, 3], "y": [0, 0, 0, 0, 0, 1, 2, 3, 5, 1, 1, 1]})
    with pytest.warns(pt.SeparationWarning):
        fit = pt.hurdle("y ~ x", rows, dist=dist)
    chances = fit.predict(pd.DataFrame({"x": [-1, 1]}), kind="probability", counts=[0, 1, 2])
    np.testing.assert_array_equal(chances, [[1, 0, 0], [0, 1, 0]])
