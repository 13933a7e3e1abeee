"""Results for given groups and for the population, and what a model file keeps of the groups."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import polytome as pt


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    room, x = np.repeat(np.arange(36), 8), rng.uniform(1, 3, 288)
    index = 0.3 * x + 0.5 * rng.normal(size=12)[room // 3] + 0.5 * rng.normal(size=36)[room]
    index += 0.4 * rng.normal(size=12)[room // 3] * (x - 2)
    school = np.char.add("Academy ", (room // 3).astype(str))
    event = (2 * index - 1 + rng.logistic(size=288) > 0).astype(int)
    return pd.DataFrame({"school": school, "room": room, "x": x, "count": rng.poisson(np.exp(index)), "event": event})


@pytest.fixture(scope="module")
def nested(data):
    return pt.poisson("count ~ x + (1 | school) + (1 | room)", data)


def test_factors_that_are_not_given_are_averaged_over(data, nested):
    intercept, slope, school, room = nested.coef().estimate
    effects = nested.random_effects().set_index(["group", "level"]).estimate
    fixed = intercept + slope * data.x
    np.testing.assert_allclose(nested.predict(), np.exp(fixed + (school**2 + room**2) / 2), 1e-7)
    in_school = nested.for_group({"school": "Academy 3"}).predict(data[["x"]])
    np.testing.assert_allclose(in_school, np.exp(fixed + effects["school"]["Academy 3"] + room**2 / 2), 1e-7)
    own = np.exp(fixed + data.school.map(effects["school"]) + data.room.astype(str).map(effects["room"]))
    np.testing.assert_allclose(nested.for_group().predict(), own)
    np.testing.assert_allclose(nested.for_group().residuals("pearson"), (data["count"] - own) / own**0.5)
    one_room = nested.for_group({"school": "Academy 0", "room": 0}).predictions(data[:8])
    np.testing.assert_allclose(nested.for_group().predictions(data[:8]).std_error, one_room.std_error)


def test_a_slope_that_is_only_random_has_an_effect_on_the_average(data):
    fit = pt.poisson("count ~ 1 + (0 + x | school)", data)
    intercept, sd = fit.coef().estimate
    slopes = np.exp(intercept + (sd * data.x) ** 2 / 2) * sd**2 * data.x
    assert fit.marginal_effects().estimate[0] == pytest.approx(slopes.mean(), 1e-6)
    assert fit.marginal_effects(change="elasticity").estimate[0] == pytest.approx(((sd * data.x) ** 2).mean(), 1e-6)
    assert fit.predictions(at="means").estimate[0] == pytest.approx(np.exp(intercept + (sd * data.x.mean()) ** 2 / 2))


def test_a_nested_group_shares_the_effects_of_the_group_that_holds_it(data):
    fit = pt.binary("event ~ x + (1 | school) + (1 | room)", data)
    school, room = fit.coef().estimate[2:] ** 2
    np.testing.assert_allclose(fit.icc().estimate, np.array([school, school + room]) / (school + room + np.pi**2 / 3))
    assert "quadrature=7" in fit.diagnose().frame.set_index("check").advice["Integration"]
    assert "within groups" in str(fit.explain()) and "Groups of room" in str(pt.table([fit]))


@pytest.mark.filterwarnings("ignore:Where every scale variable is zero")
def test_the_effects_of_a_curved_family_are_on_the_scale_of_its_coefficients(data):
    rows = data.assign(rank=data["count"].clip(upper=2), far=data.x + 1)
    fit = pt.ordered("rank ~ x + (1 | room)", rows, scale="far")
    slope, cut, _, scale, _ = fit.coef().estimate
    effects = rows.room.astype(str).map(fit.random_effects().set_index("level").estimate)
    lowest = expit((cut - slope * rows.x - effects) / np.exp(scale * rows.far))
    np.testing.assert_allclose(fit.for_group().predict()["0"], lowest, 1e-8)


def test_unknown_groups_are_named(data, nested):
    with pytest.raises(pt.OptionError, match="no group school = Academy 99"):
        nested.for_group({"school": "Academy 99"})
    with pytest.raises(pt.OptionError, match="'x' has no random effects"):
        nested.for_group({"x": 1})
    with pytest.raises(pt.DataError, match="room = 99, a group that the model was not fitted on"):
        nested.for_group().predict(data.assign(room=99))
    with pytest.raises(pt.OptionError, match="for one group"):
        nested.for_group().marginal_effects()
    assert nested.for_group().predict(data.assign(room=data.room.where(data.index > 0))).isna().sum() == 1


def test_a_file_names_the_groups_only_if_asked(data, nested, tmp_path):
    path = tmp_path / "model.json"
    nested.save(path)
    assert "Academy" not in path.read_text()
    with pytest.raises(pt.OptionError, match="groups=True"):
        pt.load(path).random_effects()
    with pytest.raises(pt.OptionError, match="groups=True"):
        nested.for_group({"room": 3}).save(path)
    nested.save(path, groups=True)
    loaded = pt.load(path)
    pd.testing.assert_frame_equal(loaded.for_group().predictions(data), nested.for_group().predictions(data))
    loaded.save(path)
    assert "Academy" not in path.read_text()


@pytest.mark.parametrize(
    "random",
    ["(x + I(2 * x) | school)", "(x + I(2 * x) || school)", "(1 | school) + (0 + f | school)", "(apart | school)"],
)
def test_effects_that_cannot_be_told_apart_are_refused(data, random):
    levels = data.assign(f=np.where(data.x > 2, "a", "b"), apart=np.where(data.x > 2, "a", (data.room // 18).map(str)))
    with pytest.raises(pt.DataError, match="cannot all be told apart"):
        pt.binary(f"event ~ x + {random}", levels)


def test_the_outcome_has_no_random_slope(data):
    with pytest.raises(pt.FormulaError, match="'event' is the outcome"):
        pt.binary("event ~ x + (event | school)", data)


def test_random_effects_need_no_fixed_term(data):
    """In balanced groups about a known mean, the variances are differences of mean squares."""
    means = data.groupby("room")["count"].mean()
    within = data.groupby("room")["count"].var().mean()
    fit = pt.linear("count ~ 0 + (1 | room)", data)
    assert fit.coef().estimate[0] ** 2 == pytest.approx((means**2).mean() - within / 8, 1e-6)
    assert fit.stats()["sigma"] ** 2 == pytest.approx(within, 1e-6)


def test_groups_too_far_apart_for_several_effects_are_refused(data):
    far = data.assign(y=data["count"] + 3e4 * np.cos(data.room // 3))
    with pytest.raises(pt.LimitError, match="Use `absorb`"):
        pt.linear("y ~ x + (1 | school/room)", far)
    slopes = pt.linear("y ~ x + (1 | school)", far).coef().estimate[1], pt.linear("y ~ x", far, absorb="school").coef()
    assert slopes[0] == pytest.approx(slopes[1].estimate[0], 1e-5)


def test_a_report_shows_the_groups_and_names_none(nested, tmp_path):
    nested.report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "Intraclass correlations" in page and "likeliest effect" in page and "Academy" not in page


def test_tables_give_the_residual_spread_and_a_line_to_each_correlation(data, nested):
    fit = pt.linear("count ~ x + (1 | school)", data)
    assert re.search(rf"Residual standard error +{fit.stats()['sigma']:.3f}", str(pt.table(fit)))
    assert re.search(rf"school +{nested.icc().estimate[0]:.3f}", str(pt.table(nested.icc())))
    assert "Observations are matched sets" in str(pt.table(pt.conditional_logit("event ~ x", data, group="room")))
