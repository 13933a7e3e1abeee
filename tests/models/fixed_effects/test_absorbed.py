"""Absorbed effects, against fixest and against the same models in dummies."""

import numpy as np
import pandas as pd
import pytest
from models.fixed_effects.panels import OUTCOME_OF, assert_same_slopes, both_ways, panel, quietly
from numpy.testing import assert_allclose

import polytome as pt
from polytome.models.fixed_effects.absorbed import projection

FREQUENCIES = {"weights": "copies", "weight_type": "frequency"}


@pytest.mark.parametrize(
    ("function", "options", "wanted"),
    [
        (pt.linear, {"absorb": ["person", "firm", "year"], "cluster": "person"}, (0.476612742, 0.045754726, 385)),
        (
            pt.poisson,
            {"absorb": ["person", "year"], "cluster": "firm", "exposure": "time"},
            (0.4623512, 0.07686354, 377),
        ),
        (pt.binary, {"absorb": ["person", "firm"], "cluster": ["person", "year"]}, (0.340529047, 0.102050786, 348)),
        (pt.negbin, {"absorb": "person", "cluster": "person"}, (0.42439624, 0.067942443, 377)),
    ],
)
def test_fixest(function, options, wanted):
    """The slope of x, its error and the rows used, in fixest 0.14."""
    fit = quietly(function, f"{OUTCOME_OF[function]} ~ x + f", panel(), **options)
    assert_allclose([*fit.coef().loc[0, ["estimate", "std_error"]], fit.nobs], wanted, 1e-6)


@pytest.mark.parametrize(
    ("function", "absorb", "options"),
    [
        (pt.linear, ["person", "firm:year"], {"weights": "time", "weight_type": "analytic"}),
        (pt.linear, ["person"], {"vcov": "HC3", "offset": "time"}),
        (pt.linear, ["year", "person", "firm"], {"vcov": "HC1", **FREQUENCIES}),
        (pt.poisson, ["person", "year"], {"exposure": "time", **FREQUENCIES}),
        (pt.poisson, ["firm"], {"cluster": "firm", "vcov": "jackknife"}),
        (pt.poisson, ["firm", "year"], {"weights": "time", "weight_type": "sampling"}),
        (pt.negbin, ["firm", "year"], {"vcov": "HC0"}),
        (pt.negbin, ["firm"], {"variance": "linear"}),
        (pt.negbin, ["person"], {"size": 2}),
        (pt.binary, ["person", "firm"], {"link": "probit", "offset": "time"}),
        (pt.binary, ["person"], {"link": "cloglog", "vcov": "HC2"}),
    ],
)
def test_dummies(function, absorb, options):
    absorbed, plain = both_ways(function, "x + f", panel(), absorb, **options)
    assert_same_slopes(absorbed, plain)
    assert_allclose(absorbed.predict().dropna(), plain.predict(), 1e-6, 1e-7)


def test_dropped_groups_are_counted_until_none_is_left():
    rows = {"person": [901, 902, 902, 903, 903], "firm": ["rare", "rare", "firm 1", "firm 1", "firm 2"], "x": 1.0}
    data = panel(people=8).groupby("person").filter(lambda own: len(own) > 1 and own["count"].any())
    more = pd.concat([data, pd.DataFrame({**rows, "count": [1, 2, 3, 0, 0]})])
    fit = pt.poisson("count ~ x", more, absorb=["person", "firm"])
    assert fit.nobs == len(data)
    assert (
        "1 row in 1 group of firm with a single row; 2 rows in 1 group of person in which count is always 0; "
        "2 rows in 2 groups of person with a single row" in " ".join(str(fit).split())
    )


@pytest.mark.parametrize("function", [pt.linear, pt.poisson])
def test_what_the_effects_span_is_aliased(function):
    data = panel().assign(age=lambda rows: rows.year - 1950.3 - 7 * rows.trait)
    formula, absorb = f"{OUTCOME_OF[function]} ~ trait + x + age + I(x + age)", ["person", "year"]
    with pytest.warns(pt.PolytomeWarning) as caught:
        fit = function(formula, data, absorb=absorb)
    assert list(fit.coef().status) == ["aliased", "ok", "aliased", "aliased"]
    assert "the absorbed effects of person and year explain it" in str(caught[0].message)
    assert "it is a combination of 'x'" in str(caught[2].message)
    assert_allclose(fit.loglik, function(formula.split("~")[0] + "~ x", data, absorb=absorb).loglik)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "absorb", [["a", "b"], ["a", "b", "c"], ["a:t", "b:t", "a:b"], ["island", "a", "b", "t", "island:t", "a_plus_t"]]
)
def test_degrees_of_freedom_are_the_rank(absorb, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(300, 2)), columns=["score", "x"]).assign(island=rng.integers(0, 4, 300))
    data = data.assign(
        **{name: 10 * data.island + rng.integers(0, 4, 300) for name in "abc"}, t=rng.integers(0, 3, 300)
    )
    data["a_plus_t"] = data.a + data.t
    fit = pt.linear("score ~ x", data, absorb=absorb)
    rows = data[fit.predict().notna()]
    dummies = np.hstack([pd.get_dummies(rows.groupby(factor.split(":")).ngroup()) for factor in absorb])
    assert fit.stats()["model_df_residual"] == len(rows) - 1 - np.linalg.matrix_rank(dummies.astype(float))


def chain(firms, seed=0):
    """Each worker moves once, from one firm to the next."""
    rng = np.random.default_rng(seed)
    worker = np.repeat(np.arange(2 * (firms - 1)), 3)
    firm = worker // 2 + np.tile([0, 1, 1], len(worker) // 3)
    x = rng.normal(size=len(firm)) + np.sqrt(firm)
    data = pd.DataFrame({"worker": worker, "firm": rng.permutation(firms)[firm], "x": x, "trend": firm / 3})
    return data.assign(score=0.5 * x + firm / 10 + rng.normal(size=len(x)), count=1 + rng.poisson(3, len(x)))


@pytest.mark.parametrize("band", [True, False])
def test_long_chains_converge(band, monkeypatch):
    if not band:
        monkeypatch.setattr(projection, "_CHEAP_WORK", 0)
        monkeypatch.setattr(projection, "_WORK_PER_ROW", 0)
    data = chain(3000)
    fit = quietly(pt.linear, "score ~ x + trend", data, absorb=["worker", "firm"])
    # Along a chain, each link has an effect of its own: that of a move, among the workers who make it.
    columns = data[["score", "x", "trend"]] - data.groupby("worker")[["score", "x", "trend"]].transform("mean")
    link, move = data.worker // 2, columns.pop("trend")
    shares = columns.mul(move, axis=0).groupby(link).sum().div((move**2).groupby(link).sum(), axis=0)
    left = columns - shares.loc[link].to_numpy() * move.to_numpy()[:, None]
    assert list(fit.coef().status) == ["ok", "aliased"]
    assert_allclose(fit.coef().estimate[0], left.x @ left.score / (left.x @ left.x), 1e-10)
    residuals = pt.poisson("count ~ x", data, absorb=["worker", "firm"]).residuals()
    assert_allclose([*residuals.groupby(data.firm).sum(), residuals @ data.x], 0, atol=1e-5)


def test_the_effects_alone_can_separate():
    """Only a zero links two sets of workers and firms, so one set's effects can slide away from the other's."""
    data = pd.DataFrame({"worker": [0, 0, 1, 1, 2, 2, 3, 3] * 2 + [0], "firm": [0, 1, 0, 1, 2, 3, 2, 3] * 2 + [2]})
    data = data.assign(x=np.sin(data.index), count=[*(1 + np.arange(16) % 3), 0])
    with pytest.warns(pt.SeparationWarning, match="effects of worker and firm predict count perfectly in 1 row"):
        fit = pt.poisson("count ~ x", data, absorb=["worker", "firm"])
    rest = pt.poisson("count ~ x", data[:-1], absorb=["worker", "firm"])
    assert_allclose([fit.loglik, *fit.vcov().x], [rest.loglik, *rest.vcov().x], 1e-7)
    assert fit.predict().iloc[-1] == 0
    with pytest.raises(pt.OptionError, match="some absorbed effects are infinite"):
        fit.predict(data)


@pytest.mark.parametrize("function", [pt.poisson, pt.negbin, pt.binary])
def test_a_term_separates_together_with_the_effects(function):
    data = panel(people=15)
    rare = (data[OUTCOME_OF[function]] == 0) & (data.index % 5 == 0)
    data["hidden"] = 3 * data.trait + data.year / 7 + rare * data.time
    absorbed, plain = both_ways(function, "x + hidden", data, ["person", "year"])
    assert absorbed.coef().estimate[1] == -np.inf
    assert any("'hidden' and the absorbed effects of person and year predict" in note for note in absorbed.notes)
    assert_same_slopes(absorbed, plain)
    assert_allclose(absorbed.test_terms().statistic, plain.test_terms().statistic[-2:], 1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_sparse_tables_have_the_limit_of_dummies(seed):
    function = (pt.poisson, pt.binary)[seed % 2]
    data = panel(60, 12, seed).assign(count=lambda rows: rows["count"] // 3)
    assert_same_slopes(*both_ways(function, "x + f", data, ["person", "year"]))


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_a_far_value_on_the_right_side_changes_nothing(link):
    data = panel(people=15)
    data.loc[data.event.idxmax(), "x"] = 99_999
    assert_same_slopes(*both_ways(pt.binary, "x + f", data, ["firm", "year"], link=link))


@pytest.mark.parametrize("function", [pt.linear, pt.poisson])
def test_a_slope_that_rests_on_one_row_has_no_robust_error(function):
    data = panel().assign(once=lambda rows: (rows.index == rows["count"].idxmax()).astype(int))
    absorbed, plain = both_ways(function, "x + once", data, ["firm", "year"], vcov="HC1")
    assert list(absorbed.coef().std_error.isna()) == [False, True]
    assert_same_slopes(absorbed, plain)


def test_short_binary_panels_point_to_the_conditional_logit():
    with pytest.warns(pt.PolytomeWarning, match=r"conditional_logit\(group='person'\)"):
        pt.binary("event ~ x", panel(), absorb=["year", "person"])
    assert not pt.binary("event ~ x", panel(), absorb="year").notes


def test_effects_and_predictions_stop_where_the_rows_do_not_connect():
    data = panel(people=10).groupby("person").filter(lambda own: len(own) > 1)
    data["firm"] += np.where(data.person % 2, " east", " west")
    fit = pt.linear("score ~ x", data, absorb=["person", "firm"])
    effects = fit.absorbed_effects().set_index(["factor", "level"])
    people, firms = effects.loc["person"].loc[data.person.astype(str)], effects.loc["firm"].loc[data.firm]
    assert_allclose(fit.coef().estimate[0] * data.x + people.estimate.values + firms.estimate.values, fit.predict())
    assert_allclose(firms.groupby("connected_set").estimate.mean(), [0, 0], atol=1e-9)
    assert list(people.connected_set) == list(firms.connected_set)
    new = pd.DataFrame({"x": 0.0, "person": [1, 1, 999], "firm": ["firm 3 east", "firm 2 west", "firm 1 east"]})
    with pytest.warns(pt.PolytomeWarning) as caught:
        assert list(fit.predict(new).isna()) == [False, True, True]
    assert "person = 999" in str(caught[0].message) and "Row 2 has no prediction" in str(caught[1].message)


def test_a_model_file_holds_groups_only_if_asked(tmp_path):
    data, path = panel(), tmp_path / "model.json"
    fit = pt.poisson("count ~ x", data, absorb=["firm", "year"], cluster=["firm", "person"])
    fit.save(path)
    assert "firm 1" not in path.read_text() and str(pt.load(path)) == str(fit)
    with pytest.raises(pt.OptionError, match="groups=True"):
        pt.load(path).predict(data)
    fit.save(path, groups=True)
    assert_allclose(pt.load(path).predict(data), fit.predict())
    pt.load(path).save(path)
    assert "firm 1" not in path.read_text()
    with pytest.raises(pt.DataError, match="not the rows that the model was fitted on"):
        pt.load(path, data.assign(year=data.year.to_numpy()[::-1]))


def test_overdispersion_is_tested_with_the_effects_in_both_models():
    absorbed, plain = both_ways(pt.poisson, "x", panel(), ["firm"])
    assert_allclose(absorbed.test_fit().statistic, plain.test_fit().statistic[0], 1e-6)
    assert "Overdispersion" in list(absorbed.diagnose().warnings.check)


@pytest.mark.parametrize(
    ("formula", "options", "advice"),
    [
        ("event ~ x + (1 | firm)", {}, "Keep the random effects"),
        ("event ~ x", {"penalty": "firth"}, r"Put C\(person\) in the formula"),
        ("event ~ x", {"link": "log"}, "use `poisson`"),
        ("event ~ x", {"link": "cauchit"}, "Use link='logit'"),
        ("event ~ x", {"vcov": "bootstrap"}, "Give cluster='person'"),
        ("event ~ x", {"vcov": "HC3", "absorb": ["person", "year"]}, "Use vcov='HC1'"),
        ("event ~ x", {"absorb": "person + year"}, "as a list"),
        ("event ~ x", {"absorb": "persn"}, "Did you mean 'person'"),
        ("event ~ x", {"absorb": "x"}, "400 groups of x with a single row"),
    ],
)
def test_refusals(formula, options, advice):
    with pytest.raises(pt.PolytomeError, match=advice):
        pt.binary(formula, panel(), **{"absorb": "person", **options})
