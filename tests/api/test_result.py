"""Results as frames: how they print, and how their rows stay tied to their covariance."""

import pickle

import numpy as np
import pandas as pd
import pytest
from catalogue import simulate
from numpy.testing import assert_allclose
from scipy import stats

import polytome as pt
from polytome.inference.estimates.table import at_level

DATA = simulate()


@pytest.fixture(scope="module")
def fit():
    return pt.multinomial("kind ~ x + z + f", DATA)


@pytest.fixture
def effects(fit):
    return fit.marginal_effects()


def test_a_difference_of_rows_is_the_effect_of_that_change(fit):
    found = fit.predictions(at={"x": [-1, 2]}).combination("[x=2] - [x=-1]")
    wanted = fit.marginal_effects("x", change=(-1, 2))
    assert list(found.outcome) == list(wanted.outcome)
    assert_allclose(found[["estimate", "std_error", "p_value"]], wanted[["estimate", "std_error", "p_value"]])


def test_a_quotient_of_rows_is_the_risk_ratio(fit):
    found = fit.predictions(at={"f": ["a", "b"]}).combination({"b to a": "b / a"}, log_scale=True)
    wanted = fit.marginal_effects("f", compare="ratio").query("level == 'b'")
    columns = ["estimate", "std_error", "p_value", "conf_low", "conf_high"]
    assert_allclose(found[columns], wanted[columns])
    z = np.log(wanted.estimate) / (wanted.std_error / wanted.estimate)
    assert_allclose(wanted.p_value, 2 * stats.norm.sf(abs(z)))
    assert_allclose(wanted.conf_low * wanted.conf_high, wanted.estimate**2)


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("b1 * b2 / (1 + b3)", lambda b: b[0] * b[1] / (1 + b[2])),
        ("-b1^2 + 2 ** b2 - b3 ^ b1", lambda b: -(b[0] ** 2) + 2 ** b[1] - b[2] ** b[0]),
        ("log(b1) + exp(b2) * sqrt(b3)", lambda b: np.log(b[0]) + np.exp(b[1]) * np.sqrt(b[2])),
        ("expit(logit(b1) + 1) + abs(-b2)", lambda b: 1 / (1 + (1 / b[0] - 1) / np.e) + b[1]),
        ("mean([p]) - sum([x=1] * [x=0])", lambda b: (b[0] + b[3]) / 2 - b[3:] @ b[:3]),
    ],
)
def test_errors_are_those_of_numerical_derivatives(fit, text, function):
    rows = fit.predictions(at={"x": [0, 1]})
    values, steps = rows.estimate.to_numpy(), 1e-6 * np.eye(len(rows))
    gradient = np.array([function(values + step) - function(values - step) for step in steps]) / 2e-6
    found = rows.combination(text)
    assert_allclose(found.estimate, function(values))
    assert_allclose(found.std_error**2, gradient @ rows.vcov().to_numpy() @ gradient, 1e-6)


@pytest.mark.parametrize("options", [{}, {"cluster": "school"}, {"weights": "copies", "weight_type": "sampling"}])
def test_coefficients_are_tested_as_the_fit_tests_them(options):
    fit = pt.multinomial("kind ~ x + f", DATA, **options)
    hypothesis = "[q]x = [r]x, [r]f[b] = 0.2"
    pd.testing.assert_frame_equal(fit.coef().wald(hypothesis), fit.wald(hypothesis))
    assert_allclose(fit.coef().vcov(), fit.vcov(), atol=1e-14)
    assert_allclose(fit.coef(exponentiate=True).combination("log(x)").std_error, fit.linear_combination("x").std_error)


def test_effects_that_sum_to_zero_lose_a_degree_of_freedom(effects):
    test = effects.wald("x")
    assert test.df[0] == 2
    assert_allclose(test.statistic, effects.wald("x[p] = x[r] = 0").statistic)
    total = effects.combination("sum(x)")
    assert (total.estimate[0], total.std_error[0]) == (0, 0) and total.p_value.isna().all()
    with pytest.raises(pt.OptionError, match="contradict"):
        effects.wald("x = 0.1")
    with pytest.raises(pt.FormulaError, match="nothing to test"):
        effects.wald("sum(x)")


def test_filtered_and_sorted_rows_keep_their_covariance(effects):
    changed = effects[effects.outcome == "r"].sort_values("estimate").assign(extra=1)
    assert_allclose(changed.vcov(), effects.vcov().loc[changed.index, changed.index])
    wanted = effects.combination("b{} - b{}".format(*changed.index[:2] + 1))
    for frame in (changed.reset_index(drop=True), pickle.loads(pickle.dumps(changed))):
        assert_allclose(frame.combination("b1 - b2").std_error, wanted.std_error)


def test_edited_and_joined_rows_are_refused(fit, effects):
    relabelled = effects.assign(variable=effects.variable.replace({"x": "z", "z": "x"}))
    edited = fit.marginal_effects()
    edited.loc[0, "estimate"] = 0.5
    for frame in (effects.assign(estimate=100 * effects.estimate), relabelled, edited):
        with pytest.raises(pt.OptionError, match="Row 1 was edited"):
            frame.wald("b1 = b2")
    other = pt.multinomial("kind ~ x", DATA).marginal_effects()
    for frame in (pd.concat([effects, other]), fit.test_terms(), fit.predictions(DATA)):
        with pytest.raises(pt.OptionError, match="no joint covariance"):
            frame.vcov()


def test_labels_may_hold_operators_and_brackets():
    labels = {"a": "18-24", "b": "a, [b]", "c": "+1"}
    rows = pt.binary("event ~ f", DATA.assign(f=DATA.f.astype(str).map(labels))).predictions(by="f")
    value = dict(zip(rows.f, rows.estimate, strict=True))
    found = rows.combination("[18-24]+1 - [a, [b]] * [f = +1]")
    assert_allclose(found.estimate, value["18-24"] + 1 - value["a, [b]"] * value["+1"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("xx", "'xx' is not the label"),
        ("b13", "b1 to b12"),
        ("1 + 2", "no row is named"),
        ("print(x)", "not a function"),
        ("x.real", "not understood"),
        ("[x", "not closed"),
        ("x[b]", "no row has the label 'b'"),
        ("f[p] - x", "cannot be paired"),
    ],
)
def test_bad_expressions_say_what_is_wrong(effects, text, message):
    with pytest.raises(pt.FormulaError, match=message):
        effects.combination(text)


def test_a_fraction_is_named_as_it_is_printed(fit):
    rows, printed = fit.predictions(at={"x": [0, "mean"]}), f"{DATA.x.mean():.6g}"
    assert printed in repr(rows)
    assert_allclose(rows.combination(f"[x={printed}]").estimate, rows.estimate[3:])


def test_a_label_in_two_columns_needs_its_column(fit):
    with pytest.raises(pt.FormulaError, match=r"\[outcome=q\]"):
        fit.contrasts().combination("[q]x")


def test_results_are_saved_as_any_frame(effects, tmp_path):
    effects.to_parquet(tmp_path / "effects.parquet")
    read = pd.read_parquet(tmp_path / "effects.parquet")
    pd.testing.assert_frame_equal(read.fillna(""), pd.DataFrame(effects).fillna(""))
    assert read.attrs == effects.attrs
    assert effects.to_csv() == read.to_csv()


def test_another_level_keeps_the_scale_of_the_interval(fit):
    for compute in (fit.predictions, lambda **options: fit.marginal_effects(compare="ratio", **options)):
        pd.testing.assert_frame_equal(at_level(compute(at={}), 0.8), compute(at={}, level=0.8))


def test_printing(fit):
    text = repr(fit.predictions(at={}))
    assert text.startswith("Average predictions") and "95% lower" in text and "Statistic" not in text
    text = repr(pt.binary("event ~ x", pd.concat([DATA] * 30)).marginal_effects())
    assert "<0.001" in text and "e-" not in text and "Outcome" not in text and "NaN" not in text
    assert "1,140 more rows" in repr(fit.predictions())
    assert repr(fit.test_terms()).startswith("Tests of each term")
    assert repr(fit.coef().round(2)) == repr(np.round(fit.coef(), 2)) == repr(pd.DataFrame(fit.coef()).round(2))
    assert "count" in repr(fit.test_terms().describe())


def test_labels_stay_text_in_a_notebook():
    data = DATA.assign(f=DATA.f.astype(str).replace("b", "<b>old</b>"), kind=DATA.kind.astype(str) + "<i>")
    fit = pt.multinomial("kind ~ f", data)
    for shown in (fit.marginal_effects(), fit.test_trend("f"), pt.pairwise_logits("kind ~ f", data)):
        page = shown._repr_html_()
        assert "&lt;b&gt;old" in page and "<b>old" not in page and "p<i>" not in page
