"""An error that rests on one row, cluster or PSU is missing, with the reason. Every other is the usual sandwich."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg

import polytome as pt

pytestmark = pytest.mark.filterwarnings("ignore:No standard error for")

SURVEY = {"weights": "weight", "weight_type": "sampling", "cluster": "school", "strata": "region"}


def schools(seed=0, count=30, size=30):
    """The arm 'c' is school 0 and nothing else. The other arms have many schools."""
    rng, rows = np.random.default_rng(seed), count * size
    school = np.repeat(np.arange(count), size)
    frame = pd.DataFrame({"school": school, "region": school % 3, "x": rng.normal(size=rows)})
    frame["arm"] = np.where(school == 0, "c", np.where(school % 2, "a", "b"))
    frame["y"] = frame.x / 2 + rng.normal(size=count)[school] / 2 + rng.normal(size=rows)
    frame["event"], frame["grade"] = frame.y > 0, np.digitize(frame.y + rng.logistic(size=rows), [-0.7, 0.7])
    return frame.assign(count=rng.poisson(rng.gamma(1, 3, rows)), weight=rng.uniform(1, 3, rows))


def without_error(table):
    return set(table.term[table.std_error.isna()])


def textbook(x, y, cluster):
    """Stata's clustered errors, and NaN for each coefficient that some cluster's absence leaves unidentified."""
    bread = np.linalg.inv(x.T @ x)
    totals = pd.DataFrame(x * (y - x @ (bread @ (x.T @ y)))[:, None]).groupby(cluster).sum().to_numpy()
    factor = len(totals) / (len(totals) - 1) * (len(x) - 1) / (len(x) - x.shape[1])
    errors = np.sqrt(factor * np.square(totals @ bread).sum(axis=0))
    for group in np.unique(cluster):
        rest = x[cluster != group]
        errors[(np.abs(linalg.null_space(rest.T @ rest, 1e-11)) > 1e-7).any(axis=1)] = np.nan
    return errors


def dummies(frame, *factors):
    columns = [pd.get_dummies(frame[name], drop_first=True) for name in factors]
    return np.column_stack([np.ones(len(frame)), frame.x, *columns]).astype(float)


@pytest.mark.parametrize("seed", range(25))
def test_just_the_coefficients_that_need_one_cluster_lose_their_errors(seed):
    """Often with fewer clusters than parameters, which by itself costs no coefficient its error."""
    rng, rows = np.random.default_rng(seed), 240
    cluster = rng.integers(rng.integers(3, 12), size=rows)
    level = rng.integers(8, size=rows)
    for confined in rng.choice(8, rng.integers(3), replace=False):
        cluster[level == confined] = rng.integers(3)
    frame = pd.DataFrame({"y": rng.normal(size=rows), "x": rng.normal(size=rows), "level": level, "cluster": cluster})
    ours = pt.linear("y ~ x + C(level)", frame, cluster="cluster").coef().std_error
    np.testing.assert_allclose(ours, textbook(dummies(frame, "level"), frame.y.to_numpy(), cluster), rtol=1e-7)


@pytest.mark.parametrize("nested", [slice(0), slice(5, 8), slice(0, 1), slice(None)])
@pytest.mark.parametrize("state_effects", [False, True])
def test_with_a_wide_factor(nested, state_effects):
    rng, rows = np.random.default_rng(1), 3_000
    level, state = np.arange(rows) % 250, rng.integers(6, size=rows)
    state = np.where(np.isin(level, np.arange(250)[nested]), level % 6, state)
    frame = pd.DataFrame({"y": rng.normal(size=rows), "x": rng.normal(size=rows), "level": level, "state": state})
    factors = ["level", "state"] if state_effects and nested != slice(None) else ["level"]
    fit = pt.linear("y ~ x + " + " + ".join(f"C({name})" for name in factors), frame, cluster="state")
    expected = textbook(dummies(frame, *factors), frame.y.to_numpy(), state)
    np.testing.assert_allclose(fit.coef().std_error, expected, rtol=1e-6)
    assert fit.predictions(frame[:20]).std_error.isna().any() == np.isnan(expected).any()


@pytest.mark.parametrize("design", [{"cluster": "school"}, SURVEY])
@pytest.mark.parametrize(
    ("model", "outcome"),
    [
        *(("linear", "y"), ("binary", "event"), ("ordered", "grade"), ("multinomial", "grade")),
        *(("poisson", "count"), ("negbin", "count"), ("hurdle", "count"), ("zero_inflated", "count")),
    ],
)
def test_a_level_inside_one_cluster_in_every_result(model, outcome, design, tmp_path):
    frame, own = schools(), {"dist": "poisson"} if model in ("hurdle", "zero_inflated") else {}
    with pytest.warns(pt.PolytomeWarning, match=r"No standard error for 'arm\[c\]'.* single (cluster|PSU)"):
        fitted = getattr(pt, model)(f"{outcome} ~ x + arm", frame, **design, **own)
    fitted.save(tmp_path / "fit.json")
    for fit in (fitted, pt.load(tmp_path / "fit.json")):
        table = fit.coef()
        assert without_error(table) == {"arm[c]"}
        assert table.estimate.notna().all()
        assert table[table.term == "arm[c]"][["p_value", "conf_low"]].isna().all(axis=None)
        assert (np.isnan(np.diag(fit.vcov())) == (table.term == "arm[c]")).all()
        terms = fit.test_terms().set_index("term")
        assert terms.p_value.isna().to_dict() == {"x": False, "arm": True}
        assert "within one" in terms.note["arm"]
        rows = fit.predictions(frame[20:40])
        assert (rows.std_error.isna() == (rows.row < 30)).all()
        effects = fit.marginal_effects(data=frame)
        assert (effects.std_error.isna() == (effects.level == "c").fillna(False)).all()
        assert "within one" in " ".join(str(pt.table(effects)).split())
        assert fit.predictions(frame, at={}).std_error.notna().all()
        assert "(no error)" in str(fit)
        assert "No standard error for" in str(pt.table(fit))


def test_a_comparison_that_avoids_a_confined_reference_level_keeps_its_error():
    frame = schools()
    fit = pt.binary("event ~ x + arm", frame, cluster="school", reference={"arm": "c"})
    assert without_error(fit.coef()) == {"Intercept", "arm[a]", "arm[b]"}
    usual = pt.binary("event ~ x + arm", frame, cluster="school").coef().set_index("term").loc["arm[b]"]
    assert fit.linear_combination("arm[b] - arm[a]").std_error[0] == pytest.approx(usual.std_error)
    assert fit.wald("arm[b] = arm[a]").p_value[0] == pytest.approx(usual.p_value)
    with pytest.raises(pt.OptionError, match="within one cluster of 'school'"):
        fit.wald("arm[b] = 0")


def test_one_cluster_in_each_arm_leaves_no_error_at_all():
    fit = pt.multinomial("grade ~ arm", schools(), cluster="arm")
    for table in (fit.coef(), fit.contrasts(), fit.predictions(by="arm"), fit.marginal_effects(), fit.test_terms()):
        assert table.p_value.isna().all()
    assert np.isnan(fit.stats()["model_p_value"])


def test_tests_on_refitted_models_are_missing_too():
    frame = schools()
    parallel = pt.ordered("grade ~ x + arm", frame, cluster="school").test_parallel().set_index("term")
    assert parallel.p_value.isna().to_dict() == {"All": True, "x": False, "arm": True}
    assert pt.multinomial("grade ~ x + arm", frame, cluster="school").test_iia().p_value.isna().all()


def test_effects_of_the_clusters_themselves_leave_the_slope_and_its_average_effect():
    fit = pt.binary("event ~ x + C(school)", schools(), cluster="school")
    assert set(fit.coef().dropna(subset="std_error").term) == {"x"}
    assert fit.marginal_effects("x").std_error.notna().all()


@pytest.mark.parametrize(
    "options", [{"vcov": "HC0"}, {"vcov": "HC1"}, {"weights": "weight", "weight_type": "sampling"}]
)
@pytest.mark.parametrize("model", [pt.linear, pt.poisson])
def test_a_row_of_leverage_one(model, options):
    frame = schools().drop(index=range(1, 30)).eval("count = count + 1")
    table = model("count ~ x + arm", frame, **options).coef()
    assert without_error(table) == {"arm[c]"}
    rest = model("count ~ x + arm", frame[1:], **options).coef()
    np.testing.assert_allclose(table.std_error.dropna(), rest.std_error, rtol=1e-3)


def test_a_far_value_that_fixes_a_slope_alone():
    frame = schools()
    frame.loc[0, "x"] = 99_999
    assert without_error(pt.linear("y ~ x + arm", frame, vcov="HC1").coef()) == {"x"}


@pytest.mark.parametrize("grouped", [False, True])
def test_a_group_whose_outcomes_are_all_alike_can_still_be_compared(grouped):
    """Nobody in the control arm takes the treatment. Only that arm's own mean has nothing to be tested against."""
    frame = pd.DataFrame({"assigned": [0, 1, 1], "took": [0, 0, 1], "people": [50, 20, 30]})
    options = {"weights": "people", "weight_type": "frequency"} if grouped else {}
    frame = frame if grouped else frame.loc[frame.index.repeat(frame.people)]
    errors = pt.linear("took ~ assigned", frame, vcov="HC0", **options).coef().std_error
    np.testing.assert_allclose(errors, [np.nan, np.sqrt(0.4 * 0.6 / 50)])


def test_a_psu_that_was_certain_to_be_drawn_really_has_no_variance():
    frame = schools().assign(region=lambda d: d.school == 0, share=lambda d: np.where(d.school == 0, 1.0, 0.0))
    errors = pt.linear("y ~ arm", frame, fpc="share", **SURVEY).coef().std_error
    assert errors[2] == pytest.approx(errors[0])


def test_separation_elsewhere_in_the_model_changes_nothing():
    frame = schools().assign(rare=lambda d: d.event & (d.index % 40 == 7))
    with pytest.warns(pt.SeparationWarning):
        table = pt.binary("event ~ x + arm + rare", frame, cluster="school").coef()
    rest = pt.binary("event ~ x + arm", frame[~frame.rare], cluster="school").coef()
    np.testing.assert_allclose(table.std_error[:-1], rest.std_error, rtol=1e-5)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (pt.conditional_logit, {}),
        (pt.nested_logit, {"nests": {"near": ["a", "b"], "far": ["c"]}}),
        (pt.mixed_logit, {"random": {"price": "normal"}, "draws": 50}),
    ],
)
@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
def test_an_attribute_that_varies_in_one_cluster_of_choices(model, options):
    rng, sets = np.random.default_rng(2), 600
    frame = pd.DataFrame({"set": np.repeat(np.arange(sets), 3), "mode": np.tile(["a", "b", "c"], sets)})
    frame["town"], frame["price"] = frame["set"] % 20, rng.normal(size=len(frame))
    frame["coupon"] = rng.normal(size=len(frame)) * (frame.town == 0)
    utility = rng.gumbel(size=len(frame)) - frame.price * rng.normal(1, 1, sets)[frame["set"]]
    frame["chosen"] = utility == utility.groupby(frame["set"]).transform("max")
    fit = model("chosen ~ price + coupon", frame, group="set", alternative="mode", cluster="town", **options)
    assert without_error(fit.coef()) == {"coupon"}
    assert "No standard error for 'coupon'" in " ".join(fit.notes)
    if "random" not in options:
        assert without_error(fit.willingness_to_pay("price")) == {"coupon"}
    assert fit.predictions(frame[:6]).std_error.isna().tolist() == [True] * 3 + [False] * 3
