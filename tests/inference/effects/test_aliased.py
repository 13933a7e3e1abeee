"""A prediction or effect either does not depend on which column was dropped, or is missing."""

import numpy as np
import pandas as pd
import pytest

import polytome as pt

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
GROUPED = {"plain": ("", {}), "random": (" + (1 | g)", {}), "absorbed": ("", {"absorb": "g"})}


@pytest.fixture(scope="module")
def cells():
    """No row has f = c and b = 1."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"f": rng.choice(list("abc"), 400), "b": rng.integers(0, 2, 400), "g": np.arange(400) % 10})
    frame = frame[(frame.f != "c") | (frame.b == 0)]
    return frame.assign(y=frame.b * np.where(frame.f == "a", 2, -1) + frame.g / 5 + rng.normal(size=len(frame)))


@pytest.fixture(scope="module")
def panel():
    rng = np.random.default_rng(1)
    person, year = np.divmod(np.arange(240), 6)
    frame = pd.DataFrame({"id": person, "year": year, "treat": person % 2, "post": 1 * (year > 2)})
    frame = frame.assign(x=rng.normal(2, 1, 240), race=np.array(list("uvw"))[person % 3])
    return frame.assign(y=frame.treat * (3 + frame.post) + year / 2 + frame.x + rng.normal(size=240))


@pytest.mark.parametrize("term", ["b", "C(b)"])
@pytest.mark.parametrize("grouping", GROUPED)
@pytest.mark.parametrize("reference", ["a", "c"])
def test_an_empty_cell(cells, term, grouping, reference):
    further, options = GROUPED[grouping]
    fit = pt.linear(f"y ~ f * {term}{further}", cells, reference={"f": reference}, **options)
    assert fit.marginal_effects("b").estimate.isna().all()
    assert fit.predict({"f": ["c", "c"], "b": [0, 1], "g": [1, 1]}).isna().tolist() == [False, True]
    within = fit.marginal_effects("b", by="f").sort_values("f").estimate
    apart = pt.linear(f"y ~ f + I(b * (f == 'a')) + I(b * (f == 'b')){further}", cells, **options).coef()
    np.testing.assert_allclose(within, [*apart.estimate[apart.term.str.startswith("I(")], np.nan], rtol=1e-6)
    if term == "b":
        slopes = fit.marginal_effects("b", by="f", change="derivative").sort_values("f").estimate
        np.testing.assert_allclose(slopes, within, rtol=1e-6)


@pytest.mark.parametrize("change", [None, "derivative", 1e-7])
def test_a_treatment_that_the_persons_absorb(panel, change):
    fit = pt.linear("y ~ x + treat * post", panel, absorb=["id", "year"])
    effects = fit.marginal_effects(change=change)
    assert effects.estimate.isna().tolist() == [False, True, True]
    assert not any("treat" in finding.sentence for finding in pt.findings(fit))


def test_an_absorbed_column_has_no_effect_of_its_own(panel):
    effects = pt.linear("y ~ x + x:C(year)", panel, absorb=["id", "year"]).marginal_effects()
    dummies = pt.linear("y ~ x * C(year) + C(id)", panel).marginal_effects("x")
    np.testing.assert_allclose(effects.estimate, [dummies.estimate[0], *[np.nan] * 5])


@pytest.mark.parametrize("terms", ["treat * post", "C(treat) * race"])
def test_what_the_groups_absorb_still_leaves_predictions(panel, terms, tmp_path):
    fit = pt.linear(f"y ~ x + {terms}", panel, absorb="id")
    np.testing.assert_allclose(fit.predict(panel), pt.linear(f"y ~ x + C(id) + {terms}", panel).predict())
    fit.save(tmp_path / "model.json")
    assert pt.load(tmp_path / "model.json").marginal_effects("treat", data=panel).estimate.isna().all()


def test_experience_that_is_age_less_schooling(panel):
    frame = panel.assign(age=30 + panel.id + panel.year, school=8 + panel.id % 7)
    frame = frame.assign(work=frame.age - frame.school - 6)
    fit = pt.linear("y ~ x + age + school + work + I(work**2)", frame)
    assert fit.marginal_effects(["x", "work"]).estimate.isna().tolist() == [False, True]
    assert fit.predict(frame).notna().all()


@pytest.mark.parametrize(
    ("redundant", "plain"), [("x * (treat + control)", "x * treat"), ("x + treat + I(2 * x)", "x + treat")]
)
def test_a_column_that_only_repeats_others_changes_nothing(panel, redundant, plain):
    frame = panel.assign(control=1 - panel.treat)
    first, second = (pt.linear(f"y ~ {terms}", frame).marginal_effects(["x", "treat"]) for terms in (redundant, plain))
    np.testing.assert_allclose(first[["estimate", "std_error"]], second[["estimate", "std_error"]])


def test_the_other_members_of_a_relation_have_no_effect_either(panel):
    frame = panel.assign(age=30 + panel.id + panel.year, school=8 + panel.id % 7)
    frame = frame.assign(work=frame.age - frame.school - 6)
    plain = pt.linear("y ~ age + school + work * treat", frame).marginal_effects(["age", "school"])
    absorbed = pt.linear("y ~ C(year) + age * treat", frame, absorb="id").marginal_effects("year")
    assert plain.estimate.isna().all() and absorbed.estimate.isna().all()


def test_a_treated_person_has_no_prediction_without_the_treatment(panel, tmp_path):
    fit = pt.linear("y ~ treat * post", panel, absorb=["id", "year"])
    fit.save(tmp_path / "model.json", groups=True)
    for each in (fit, pt.load(tmp_path / "model.json")):
        assert each.predict(panel.assign(treat=0)).isna().tolist() == (panel.treat == 1).tolist()
    assert set(fit.absorbed_effects().connected_set) == {1}


@pytest.mark.parametrize("order", [range(8), [3, 7, 2, 6, 1, 5, 0, 4]])
def test_districts_are_compared_only_within_their_regions(panel, order, tmp_path):
    frame = panel.assign(district=panel.id % 8, region=panel.id % 4)
    pt.linear("y ~ x + C(region) + C(district)", frame, levels={"district": list(order)}).save(tmp_path / "model.json")
    fit, plain = pt.load(tmp_path / "model.json", frame), pt.linear("y ~ x + C(district)", frame)
    effects = fit.marginal_effects(["x", "region"]).estimate
    np.testing.assert_allclose(effects, [plain.marginal_effects("x").estimate[0], np.nan, np.nan, np.nan])
    np.testing.assert_allclose(fit.predict(frame), plain.predict())
    pairs = fit.compare_levels("district")
    level, versus = pairs.level.astype(int), pairs.versus.astype(int)
    own = np.append(0, plain.coef().estimate[2:])
    np.testing.assert_allclose(pairs.estimate, np.where(level % 4 == versus % 4, own[level] - own[versus], np.nan))


@pytest.mark.parametrize("order", [[0, 1, 2], [0, 2, 1]])
def test_levels_are_not_compared_in_an_empty_cell(cells, order):
    frame = cells.assign(h=np.where(cells.f == "c", 1 + cells.g % 2, cells.g % 3))
    fit = pt.linear("y ~ f * C(h)", frame, levels={"h": order})
    means = frame[frame.h == 0].groupby("f").y.mean()
    np.testing.assert_allclose(fit.compare_levels("f").estimate, [means["b"] - means["a"], np.nan, np.nan])
    assert fit.test_trend("f").p_value.isna().all()


@pytest.mark.parametrize("reference", ["air", "car"])
def test_waiting_has_no_worth_in_a_car_that_never_waits(reference):
    rng = np.random.default_rng(2)
    trips = pd.DataFrame({"set": np.arange(900) // 3, "alt": ["air", "car", "rail"] * 300, "cost": rng.random(900)})
    trips["wait"] = rng.random(900) * (trips.alt != "car")
    utility = rng.gumbel(size=900) - 3 * trips.cost - trips.wait
    trips["chosen"] = utility == utility.groupby(trips.set).transform("max")
    options = {"group": "set", "alternative": "alt", "reference": {"alt": reference}}
    fit = pt.conditional_logit("chosen ~ cost + wait * alt", trips, **options)
    apart = pt.conditional_logit(
        "chosen ~ cost + I(wait * (alt == 'air')) + I(wait * (alt == 'rail'))", trips, **options
    )
    cost, air, rail = apart.coef().estimate[:3]
    worth = fit.willingness_to_pay("cost", "wait").sort_values("alt").estimate
    np.testing.assert_allclose(worth, [-air / cost, np.nan, -rail / cost], rtol=1e-6)
    effects = fit.marginal_effects("wait")
    assert effects.estimate.isna().tolist() == (effects.alternative == "car").tolist()


def test_a_matching_variable_leaves_the_other_crude_estimates(panel):
    frame = panel.assign(case=panel.y > panel.groupby("id").y.transform("median"))
    crude = pt.conditional_logit("case ~ treat + x + post", frame, group="id").unadjusted()
    assert crude.term.tolist() == ["x", "post"]
    assert crude.estimate[0] == pytest.approx(pt.conditional_logit("case ~ x", frame, group="id").coef().estimate[0])


@pytest.mark.parametrize("seed", range(12))
def test_a_prediction_is_missing_just_where_least_squares_leaves_it_open(seed):
    rng = np.random.default_rng(seed)
    grid = pd.MultiIndex.from_product([range(4), range(5), [0, 1]], names=["f", "h", "b"]).to_frame(index=False)
    formula, blocks = [
        ("C(f) * C(h) + b", [["f", "h"], ["b"]]),
        ("C(f) * b + C(h)", [["f", "b"], ["h"]]),
    ][seed % 2]
    # Two levels of f lack a value of b, and two lack a level of h.
    without_b, without_h = (grid.f.isin(rng.choice(4, 2, replace=False)) for _ in range(2))
    is_seen = ~(without_b & (grid.b == rng.integers(2))) & ~(without_h & (grid.h == rng.integers(5)))
    rows = pd.concat([grid[is_seen]] * 4, ignore_index=True)
    rows["y"] = rng.normal(size=len(rows))
    orders = {"f": rng.permutation(4).tolist(), "h": rng.permutation(5).tolist()}
    found = pt.linear(f"y ~ {formula}", rows, levels=orders).predict(grid)

    x = np.hstack([pd.get_dummies(grid.groupby(names).ngroup(), dtype=float) for names in blocks])
    seen = np.tile(x[is_seen], (4, 1))
    inverse = np.linalg.pinv(seen, rcond=1e-10)
    is_open = np.abs(x - x @ inverse @ seen).max(axis=1) > 1e-8
    assert is_open.any()
    np.testing.assert_allclose(found, np.where(is_open, np.nan, x @ inverse @ rows.y), atol=1e-9)


def test_levels_that_two_factors_share_leave_their_other_contrasts(panel):
    is_unknown = panel.id < 6
    frame = panel.assign(
        race=panel.race.mask(is_unknown, "z"), era=np.where(is_unknown, "z", np.where(panel.post, "late", "early"))
    )
    for fit in (pt.linear("y ~ race + era", frame), pt.binary("high ~ race + era", frame.assign(high=frame.y > 4))):
        assert fit.marginal_effects("race").estimate.isna().tolist() == [False, False, True]
        assert fit.marginal_effects("race", change=("w", "v")).estimate.notna().all()


def test_a_difference_in_differences_with_dummies(panel):
    fit = pt.linear("y ~ treat * post + C(id) + C(year)", panel)
    gap = fit.marginal_effects("post", by="treat", pairwise=True).estimate
    assert abs(gap[0]) == pytest.approx(abs(fit.coef().estimate.iloc[-1]))
