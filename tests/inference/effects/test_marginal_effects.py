from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st

import polytome as pt
from polytome.chunks.base import InMemory
from polytome.models.rowwise.prediction import predictor

NUMBERS = ["estimate", "std_error"]


def averager(fit, frame, weights=None, **options):
    return lambda **values: np.average(fit.predict(frame.assign(**values), **options), axis=0, weights=weights)


@pytest.mark.parametrize("right", ["x + z + d + g + h", "log(x) * g + z + I(z**2):d + ns(x, 2):h"])
def test_against_finite_differences(frame, name, fit_of, people, assert_delta, right):
    fit = fit_of(name, right)

    def by_hand(fit):
        mean = averager(fit, frame, people)
        slope = (mean(x=frame.x + 1e-4) - mean(x=frame.x - 1e-4)) / 2e-4
        return [slope, mean(d=1) - mean(d=0), mean(g="r") - mean(g="p")]

    table = fit.marginal_effects()
    assert_delta(
        table[table.variable.isin(["x", "d", "g"]) & (table.level != "q")].sort_values(
            "variable", key=lambda names: names.map("xdg".index), kind="stable"
        ),
        fit,
        by_hand,
    )
    if fit.outcomes:
        np.testing.assert_allclose(table.estimate.to_numpy().reshape(-1, len(fit.outcomes)).sum(axis=1), 0, atol=1e-14)


@pytest.mark.parametrize("options", [{}, {"by": "h", "at": {"g": ["q", "r"], "z": 1}}])
def test_shortcuts_change_nothing(name, fit_of, monkeypatch, options):
    fit = fit_of(name, "x + z + d + g + h + C(trials)")
    quick = fit.marginal_effects(**options)
    monkeypatch.setattr(predictor, "has_constant_tangent", lambda model, change: False)
    monkeypatch.setattr(predictor, "can_shift", lambda gradients, change: False)
    pd.testing.assert_frame_equal(quick, fit.marginal_effects(**options), rtol=1e-8)


@pytest.mark.parametrize("levels", [5, 60])
@pytest.mark.parametrize(("model", "options"), [("ordered", {}), ("ordered", {"link": "cloglog"}), ("multinomial", {})])
def test_long_blocks_and_many_levels_against_finite_differences(model, options, levels):
    rng, rows = np.random.default_rng(1), 20_000
    frame = pd.DataFrame({"x": rng.normal(size=rows), "w": rng.integers(1, 4, rows)})
    frame["g"] = pd.Categorical(rng.integers(0, levels, rows))
    frame["y"] = np.digitize(frame.x + frame.g.cat.codes / levels + rng.logistic(size=rows), [-1, 0, 1.5])
    fit = getattr(pt, model)("y ~ x + g", frame, weights="w", weight_type="frequency", **options)
    table = fit.marginal_effects()
    mean, last = averager(fit, frame, frame.w), levels - 1
    slope = (mean(x=frame.x + 1e-4) - mean(x=frame.x - 1e-4)) / 2e-4
    np.testing.assert_allclose(table.estimate[:4], slope, rtol=1e-6)
    np.testing.assert_allclose(table.estimate[-4:], mean(g=last) - mean(g=0), rtol=1e-9)
    # A change between two given values encodes each afresh, and a short step is a slope.
    afresh = fit.marginal_effects(["x", "g"], change={"x": 1e-7, "g": (0, last)})
    np.testing.assert_allclose(table.std_error[:4], afresh.std_error[:4] / 1e-7, rtol=1e-5)
    np.testing.assert_allclose(table.std_error[-4:], afresh.std_error[-4:], rtol=1e-9)


def test_against_statsmodels(frame):
    peer = smf.mnlogit("grade ~ x + z", frame).fit(disp=0)
    fit = pt.multinomial("grade ~ x + z", frame)
    for ours, theirs in [({}, {}), ({"at": "means"}, {"at": "mean"})]:
        table, expected = fit.marginal_effects(**ours), peer.get_margeff(**theirs)
        np.testing.assert_allclose(table.estimate, expected.margeff.ravel(), rtol=1e-6)
        np.testing.assert_allclose(table.std_error, expected.margeff_se.ravel(), rtol=1e-5)
    expected = smf.probit("event ~ x + z", frame).fit(disp=0).get_margeff(method="eyex")
    table = pt.binary("event ~ x + z", frame, link="probit").marginal_effects(change="elasticity")
    np.testing.assert_allclose(table[NUMBERS].T, [expected.margeff, expected.margeff_se], rtol=1e-5)


def test_discrete_changes(frame, fit_of, assert_delta):
    fit = fit_of("ordered")
    table = fit.marginal_effects(change={"x": "sd", "z": (-1, 2.5), "d": "unit", "g": ("r", "q")})
    assert table.level.unique().tolist() == ["+sd", "-1 to 2.5", "1", "r to q", "v"]

    def by_hand(fit):
        mean = averager(fit, frame)
        return [mean(x=frame.x + frame.x.std()) - mean(), mean(z=2.5) - mean(z=-1), mean(g="q") - mean(g="r")]

    assert_delta(table[table.variable.isin(["x", "z", "g"])], fit, by_hand)
    assert table.attrs["references"]["h"] == "u"


def test_other_quantities(frame, fit_of, assert_delta):
    def by_hand(fit):
        mean = averager(fit, frame, counts=[0, 2])
        return [(mean(z=frame.z + 1e-4) - mean(z=frame.z - 1e-4)) / 2e-4, mean(h="v") - mean(h="u")]

    assert_delta(fit_of("hurdle").marginal_effects(["z", "h"], counts=[0, 2]), fit_of("hurdle"), by_hand)


def test_difference_between_groups(frame, fit_of, assert_delta):
    fit = fit_of("multinomial", "x * h")
    table = fit.marginal_effects("x", by="h", pairwise=True)
    assert (table.h[0], table.versus[0]) == ("v", "u")
    assert_delta(table, fit, lambda fit: np.diff(fit.marginal_effects("x", by="h").estimate.to_numpy().reshape(2, 3).T))


def test_a_condition_is_not_a_zero_slope(frame):
    fit = pt.binary("event ~ I(x > 3) + z + I(g == 'q')", frame)
    dummies = pt.binary("event ~ x + z + g", frame.assign(x=frame.x > 3, g=frame.g == "q"))
    table = fit.marginal_effects().set_index(["variable", "level"])
    np.testing.assert_allclose(table[NUMBERS][:3], dummies.marginal_effects()[NUMBERS], rtol=1e-6)
    assert table.index[0] == ("I(x > 3)", "True")
    assert fit.marginal_effects("x", change=(2, 4)).estimate[0] == pytest.approx(table.estimate.iloc[0])
    with pytest.raises(pt.PolytomeError, match="only through a condition"):
        fit.marginal_effects("x", change="derivative")
    hidden = pt.binary("event ~ I((x > 3) * z)", frame).marginal_effects("x")
    assert hidden.level[0] == "+1" and hidden.estimate[0] != 0


def test_a_column_that_is_also_the_exposure(frame):
    fit = pt.poisson("count ~ log(time)", frame, exposure="time")
    assert fit.marginal_effects(change="elasticity").estimate[0] == pytest.approx(1 + fit.coef().estimate[1])


def test_an_aliased_column_has_no_effect_to_report(frame):
    with pytest.warns(pt.PolytomeWarning):
        fit = pt.binary("event ~ x + twice + h + copy", frame.assign(twice=2 * frame.x, copy=frame.h))
    assert fit.marginal_effects().estimate.isna().tolist() == [False, True, False, True]


def test_an_ill_conditioned_design(frame):
    near, far = (pt.binary("event ~ g + x + I(x**2)", frame.assign(x=frame.x + shift)) for shift in (0, 20_000))
    for at in (None, "means"):
        np.testing.assert_allclose(
            far.marginal_effects(at=at)[NUMBERS], near.marginal_effects(at=at)[NUMBERS], rtol=1e-5
        )


@settings(derandomize=True, max_examples=8, deadline=None, database=None)
@given(st.integers(0, 1000), st.sampled_from(["g + h", "g * h", "g + x"]), st.floats(0.01, 100))
def test_weights_units_and_chunks(seed, right, unit):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.choice(list("abc"), 400) for name in "ygh"})
    frame = frame.assign(x=rng.normal(size=400), w=rng.integers(1, 4, 400))
    weighted = pt.multinomial(f"y ~ {right}", frame, weights="w", weight_type="frequency")
    repeated = pt.multinomial(
        f"y ~ {right}", frame.loc[frame.index.repeat(frame.w)].assign(x=lambda f: f.x * unit), base="c"
    )
    sample = weighted._fitted.sample
    table = next(sample.tables.results(lambda table: table))
    cut = int(rng.integers(400))
    tables = InMemory([table.take(slice(0)), table.take(slice(cut)), table.take(slice(cut, None))])
    chunked = replace(weighted, _fitted=replace(weighted._fitted, sample=replace(sample, tables=tables)))
    for options in ({"change": "sd"}, {"change": "elasticity", "by": "g"}, {"change": "sd", "at": "means"}):
        expected = weighted.marginal_effects(**options)
        for other in (repeated, chunked):
            pd.testing.assert_frame_equal(other.marginal_effects(**options), expected, rtol=1e-5, atol=1e-7)


@pytest.mark.filterwarnings("ignore::polytome.SeparationWarning")
class TestSeparation:
    @pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "loglog", "cauchit"])
    def test_a_level_with_no_events(self, frame, link):
        frame.loc[frame.g == "r", "event"] = 0
        fit = pt.binary("event ~ x + g", frame, link=link)
        rest = pt.binary("event ~ x + g", frame[frame.g != "r"], link=link)
        row = fit.predictions(at={"g": "r"}).iloc[0]
        assert row[[*NUMBERS, "conf_low", "conf_high"]].tolist() == [0, 0, 0, 0]
        table = fit.marginal_effects()
        expected = rest.marginal_effects("x")[NUMBERS] * (frame.g != "r").mean()
        np.testing.assert_allclose(table[NUMBERS][:1], expected, rtol=1e-5)
        reference = fit.predictions(at={"g": "p"})
        np.testing.assert_allclose(table[NUMBERS][2:], reference[NUMBERS] * [-1, 1])
        for kind in ("response", "pearson", "deviance"):
            assert (fit.residuals(kind)[frame.g == "r"].abs() < 1e-50).all()

    def test_an_empty_cell_of_a_multinomial(self, frame):
        frame = frame[(frame.g != "r") | (frame.kind != "a")]
        fit = pt.multinomial("kind ~ g", frame)
        table, shares = fit.predictions(by="g"), pd.crosstab(frame.g, frame.kind, normalize="index")
        np.testing.assert_allclose(table.estimate, shares.to_numpy().ravel())
        errors = np.sqrt((shares * (1 - shares)).div(frame.g.value_counts(), axis=0))
        np.testing.assert_allclose(table.std_error, errors.to_numpy().ravel(), rtol=1e-5)
        assert fit.marginal_effects().std_error.notna().all()

    @pytest.mark.parametrize(("model", "options"), [("poisson", {}), ("negbin", {}), ("hurdle", {"dist": "poisson"})])
    def test_a_level_with_no_counts(self, frame, model, options):
        frame.loc[frame.g == "r", "count"] = 0
        fit = getattr(pt, model)("count ~ x + g", frame, **options)
        assert fit.predictions(at={"g": "r"})[NUMBERS].to_numpy().tolist() == [[0, 0]]
        assert fit.predictions(at={"g": "r"}, counts=[0, 1])[NUMBERS].to_numpy().tolist() == [[1, 0], [0, 0]]
        assert fit.marginal_effects().std_error.notna().all()
        for kind in ("pearson", "deviance", "quantile"):
            assert np.isfinite(fit.residuals(kind)).all()
        assert not fit.simulate(seed=0)[frame.g == "r"].any()

    def test_what_the_data_leave_open_is_missing(self):
        fit = pt.binary("y ~ x", {"x": [1, 2, 3, 6, 7, 8], "y": [0, 0, 0, 1, 1, 1]})
        np.testing.assert_array_equal(fit.predict({"x": [0, 4.5, 9]}), [0, np.nan, 1])
        assert fit.classify({"x": [0, 4.5, 9]}).fillna("?").tolist() == ["0", "?", "1"]
        tied = pt.binary("y ~ x", {"x": [1, 2, 3, 3, 7, 8], "y": [0, 0, 0, 1, 1, 1]})
        assert tied.predict({"x": [3]})[0] == pytest.approx(0.5)
        assert tied.marginal_effects().estimate.isna().all()
