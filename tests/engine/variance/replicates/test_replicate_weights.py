"""Replicate weights, against separate fits with each column for the weights."""

import pickle
import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from catalogue import MODELS, simulate, simulate_choices

import polytome as pt

SAMPLING = {"weights": "weight", "weight_type": "sampling"}
BRR = {**SAMPLING, "replicates": "rep*", "replicate_type": "brr"}
UNPENALISED = [name for name, entry in MODELS.items() if not entry.penalised]


def with_replicates(data, count=3, seed=0):
    """Each school's weights are multiplied by a factor, which is sometimes zero."""
    factors = np.random.default_rng(seed).choice([0, 0.8, 1, 1.2, 1.5], (30, count), p=[0.1, 0.2, 0.3, 0.2, 0.2])
    columns = data.weight.to_numpy()[:, None] * factors[data.school]
    return data.join(pd.DataFrame(columns, data.index, [f"rep{number + 1}" for number in range(count)]))


def by_separate_fits(fit_with, result, count=3):
    """The root of the mean squared deviation of the replicates' results from the full sample's."""
    full, *others = (result(fit_with(name)) for name in ["weight", *(f"rep{r + 1}" for r in range(count))])
    return np.sqrt(np.mean([(other - full) ** 2 for other in others], axis=0))


def estimates(fit, column="estimate"):
    return np.concatenate([fit.coef()[column], fit.marginal_effects(["x", "g"])[column]])


@pytest.mark.parametrize("name", UNPENALISED)
def test_every_model_and_its_effects(name):
    entry = MODELS[name]
    if "scale" in entry.options:
        # A centre would move with the rows that a separate fit leaves out.
        entry = replace(entry, options={"scale": "z + g"})
    tolerance = 2e-6
    if "draws" in entry.options:
        # Replicates share the full fit's draws, and a separate fit has its own, so they agree to the simulation error.
        entry, tolerance = replace(entry, options=entry.options | {"draws": 512}), 1e-3
    data = with_replicates(entry.data())
    expected = by_separate_fits(lambda w: entry.fit(data, "x + g", weights=w, weight_type="sampling"), estimates)
    found = estimates(entry.fit(data, "x + g", **BRR), "std_error")
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=1e-12)


@pytest.mark.parametrize(
    "result",
    [
        lambda fit: fit.predictions(by="f", at={"x": [0, 1]}, pairwise=True),
        lambda fit: fit.predictions(at={"x": 1, "f": "b"}),
        lambda fit: fit.marginal_effects("f", compare="ratio"),
    ],
)
def test_functions_of_averages_are_computed_again(result):
    data = with_replicates(simulate())
    options = {"weight_type": "sampling", "subset": "z > 1.5"}
    expected = by_separate_fits(
        lambda w: pt.binary("event ~ x + f", data, weights=w, **options), lambda fit: result(fit).estimate
    )
    found = result(pt.binary("event ~ x + f", data, **BRR | options))
    np.testing.assert_allclose(found.std_error, expected, rtol=1e-6)


def test_shares_after_a_change():
    data = with_replicates(simulate_choices())
    entry, change = MODELS["conditional"], {"scale": {"z": {"p": 1.5}}, "remove": "s"}
    expected = by_separate_fits(
        lambda w: entry.fit(data, weights=w, weight_type="sampling"), lambda fit: fit.shares(**change).change
    )
    np.testing.assert_allclose(entry.fit(data, **BRR).shares(**change).change_error, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "scales"),
    [
        ({"replicate_type": "bootstrap"}, 1 / 3),
        ({"replicate_type": "fay", "fay": 0.3}, 1 / (3 * 0.49)),
        ({"replicate_type": "jk1"}, 2 / 3),
        ({"replicate_type": "jk2"}, 1),
        ({"replicate_type": "sdr"}, 4 / 3),
        ({"replicate_type": "other", "replicate_scale": 0.7}, 0.7),
        ({"replicate_type": "jkn", "replicate_scale": [0.5, 0.5, 0.75]}, [0.5, 0.5, 0.75]),
    ],
)
def test_multipliers(options, scales):
    data = with_replicates(simulate())
    full, *others = (np.average(data.score, weights=data[name]) for name in ["weight", "rep1", "rep2", "rep3"])
    error = pt.linear("score ~ 1", data, **BRR | options).coef().std_error[0]
    assert error == pytest.approx(np.sqrt(np.sum(scales * (np.array(others) - full) ** 2)), rel=1e-8)


def test_degrees_of_freedom_are_those_of_the_design_behind_the_weights():
    data = simulate()
    for school in range(30):
        others = (data.school % 2 == school % 2) * np.where(data.school == school, -1, 1 / 14)
        data[f"rep{school}"] = data.weight * (1 + others)
    jkn = BRR | {"replicate_type": "jkn", "replicate_scale": 14 / 15}
    fit = pt.binary("event ~ x + f", data, **jkn)
    assert fit.test_terms().df_denominator.tolist() == [28, 27]
    assert pt.binary("event ~ x", data, subset="region == 'north'", **jkn).test_terms().df_denominator[0] == 14
    same = pt.binary("event ~ x + f", data, **SAMPLING, strata="region", cluster="school", vcov="jackknife")
    pd.testing.assert_frame_equal(fit.coef(), same.coef(), rtol=1e-6)
    pd.testing.assert_frame_equal(fit.marginal_effects(), same.marginal_effects(), rtol=1e-6)


def test_a_level_within_one_psu_has_no_error_although_no_weight_is_zero():
    data = simulate().assign(level=lambda frame: frame.school == 3)
    factors = np.random.default_rng(1).choice([0.5, 1.5], (30, 16))
    data[[f"rep{r}" for r in range(16)]] = data.weight.to_numpy()[:, None] * factors[data.school]
    with pytest.warns(pt.PolytomeWarning, match=r"No standard error for 'level\[True\]',"):
        errors = pt.linear("score ~ level", data, **BRR).coef().std_error
    assert errors.isna().tolist() == [False, True]


def test_a_separated_replicate_is_named_and_counts_for_what_it_identifies():
    data = with_replicates(simulate())
    data.loc[(data.f == "c") & (data.event == 1), "rep2"] = 0.0
    with pytest.warns(pt.PolytomeWarning) as caught:
        fit = pt.binary("event ~ x + f", data, **BRR)
    assert "1 of the 3 replicates ('rep2')" in str(caught[0].message)
    with pytest.warns(pt.SeparationWarning):
        expected = by_separate_fits(
            lambda w: pt.binary("event ~ x + f", data, weights=w, weight_type="sampling"), lambda f: f.coef().estimate
        )
    np.testing.assert_allclose(fit.coef().std_error, np.where(np.isinf(expected), np.nan, expected), rtol=1e-6)


def test_a_replicate_without_a_level():
    data = with_replicates(simulate())
    data.loc[data.f == "c", "rep3"] = 0.0
    with pytest.warns(pt.PolytomeWarning, match=r"'rep3'|No standard error for 'f\[c\]',"):
        fit = pt.poisson("count ~ x + f", data, **BRR)
    assert fit.coef().std_error.isna().tolist() == [False, False, False, True]
    with pytest.warns(pt.PolytomeWarning, match=r"no value in 1 of the 3 replicates \('rep3'\)"):
        assert fit.predictions(by="f").std_error.isna().tolist() == [False, False, True]


def test_a_separated_fit():
    data = with_replicates(simulate())
    data.loc[data.f == "c", "event"] = 0
    with pytest.warns(pt.SeparationWarning):
        fit = pt.binary("event ~ x + f", data, **BRR)
    rest = pt.binary("event ~ x + f", data, subset="f != 'c'", **BRR)
    np.testing.assert_allclose(fit.coef().std_error, [*rest.coef().std_error, np.nan], rtol=1e-6)


@pytest.mark.parametrize(
    ("value", "words"), [(-1.0, "'rep2' is -1 in row 8"), (np.nan, "'rep2' is missing in row 8"), (np.inf, "'rep2'")]
)
def test_a_bad_weight_is_named_unless_its_row_is_left_out(value, words):
    data = with_replicates(simulate())
    data.loc[7, "rep2"] = value
    with pytest.raises(pt.DataError, match=words):
        pt.binary("event ~ x", data, **BRR)
    data.loc[7, "x"] = np.nan
    assert pt.binary("event ~ x", data, **BRR).coef().std_error.notna().all()


def test_a_replicate_weight_belongs_to_a_whole_choice_set():
    data = with_replicates(simulate_choices())
    data.loc[4, "rep3"] += 1
    with pytest.raises(pt.DataError, match="'rep3' varies within"):
        MODELS["conditional"].fit(data, **BRR)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"replicate_type": None}, "Say in `replicate_type`"),
        ({"replicate_type": "fay"}, "needs `fay`"),
        ({"fay": 0.5}, "`fay` is for"),
        ({"replicate_type": "jkn"}, "needs `replicate_scale`"),
        ({"replicate_scale": [1, 2]}, "2 values for 3 replicates"),
        ({"replicates": None}, "needs `replicates`"),
        ({"replicates": "nothing*"}, "No column matches"),
        ({"replicates": "re*"}, "also 'region'"),
        ({"replicates": "rep1"}, "only 'rep1'"),
        ({"replicates": ["rep*", "rep1"]}, "'rep1' is named twice"),
        ({"cluster": "school"}, "Leave out `cluster`"),
        ({"weight_type": "frequency"}, "weight_type='sampling'"),
    ],
)
def test_options_that_disagree(options, words):
    with pytest.raises(pt.OptionError, match=words):
        pt.binary("event ~ x", with_replicates(simulate(50)), **BRR | options)


def test_a_pattern_leaves_out_the_full_weight_and_a_dot_leaves_out_the_replicates():
    data = with_replicates(simulate())[["event", "x", "weight", "rep1", "rep2", "rep3"]]
    fit = pt.binary("event ~ .", data.rename(columns={"weight": "REP"}), **BRR | {"weights": "REP"})
    pd.testing.assert_frame_equal(fit.coef(), pt.binary("event ~ x", data, **BRR).coef())


@pytest.mark.parametrize(
    ("pattern", "further", "message"),
    [
        ("rep*", "reph1", "also 'reph1'"),
        ("rep*", "rep0", "'rep0', which is usually a copy"),
        ("rep?", "other", "not 'rep10', 'rep11', 'rep12'"),
    ],
)
def test_a_pattern_has_to_match_one_whole_series(pattern, further, message):
    data = with_replicates(simulate(), 12)
    expected = pt.binary("event ~ x", data, **BRR).coef()
    data[further] = data.weight
    with pytest.raises(pt.OptionError, match=f"{message}.*'rep1-rep12'"):
        pt.binary("event ~ x", data, **BRR | {"replicates": pattern})
    pd.testing.assert_frame_equal(pt.binary("event ~ x", data, **BRR | {"replicates": "rep1-rep12"}).coef(), expected)


def test_factors_in_place_of_weights_are_noticed():
    data = with_replicates(simulate()).assign(weight=lambda frame: frame.weight * 100)
    with pytest.warns(pt.PolytomeWarning, match="must be whole weights"):
        pt.binary("event ~ x", data, **BRR)


def test_streamed_pickled_and_saved(tmp_path):
    data = with_replicates(simulate(3000))
    data.to_csv(tmp_path / "survey.csv", index=False)
    options = {**BRR, "subset": "z > 1.2"}
    fit = pt.ordered("rank ~ x + f", data, **options)
    fit.save(tmp_path / "model.json")
    streamed = pt.ordered("rank ~ x + f", tmp_path / "survey.csv", memory="50kB", **options)
    assert not streamed._fitted.sample.chunks.in_memory
    for other in (streamed, pickle.loads(pickle.dumps(fit)), pt.load(tmp_path / "model.json", data=data)):
        pd.testing.assert_frame_equal(other.coef(), fit.coef(), rtol=1e-6)
        pd.testing.assert_frame_equal(other.marginal_effects("x", by="f"), fit.marginal_effects("x", by="f"), rtol=1e-6)
    loaded, at = pt.load(tmp_path / "model.json"), {"x": 1, "f": "b"}
    pd.testing.assert_frame_equal(loaded.predictions(at=at), fit.predictions(at=at))
    assert str(loaded) == str(fit)
    with pytest.raises(pt.DataError, match="not the rows"):
        pt.load(tmp_path / "model.json", data=data.assign(rep2=data.rep1))


def test_the_replicate_weights_are_not_copied_and_a_later_change_is_noticed():
    rng, rows = np.random.default_rng(0), 40_000
    data = {"x": rng.normal(size=rows), "y": rng.normal(size=rows), "weight": np.ones(rows)}
    data |= {f"rep{r}": rng.uniform(0.5, 1.5, rows) for r in range(200)}
    tracemalloc.start()
    fit = pt.linear("y ~ x", data, **BRR)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * rows * 8 / 2
    data["rep7"][:100] = 0
    data["rep9"].sort()
    with pytest.raises(pt.DataError, match="'rep7', 'rep9' have been changed"):
        fit.predictions(at={})


def test_matched_sets_and_absorbed_effects():
    data = simulate().assign(weight=lambda frame: 1 + frame.school % 3, town=np.arange(400) % 10)
    data = with_replicates(data)
    for fit_with in (
        partial(pt.conditional_logit, "event ~ x", data, group="school"),
        partial(pt.poisson, "count ~ x", data, absorb="town"),
    ):
        separately = partial(fit_with, weight_type="sampling")
        expected = by_separate_fits(lambda w, fit=separately: fit(weights=w), lambda fit: fit.coef().estimate)
        np.testing.assert_allclose(fit_with(**BRR).coef().std_error, expected, rtol=1e-6)


def test_a_comparison_of_two_fits_is_computed_again():
    data = with_replicates(simulate())

    def compared(**options):
        return pt.compare(*(pt.binary(formula, data, **options) for formula in ("event ~ x", "event ~ x + f")))

    expected = by_separate_fits(lambda w: compared(weights=w, weight_type="sampling"), lambda table: table.estimate)
    np.testing.assert_allclose(compared(**BRR).std_error, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "test"), [("ordered", "test_parallel"), ("multinomial", "test_iia"), ("conditional", "test_iia")]
)
def test_tests_of_other_likelihoods_use_the_replicates(name, test):
    """Replicates that barely move one school each give the sandwich of the schools."""
    entry = MODELS[name]
    data = entry.data()
    columns = {f"rep{school}": data.weight * (1 + 1e-3 * (data.school == school)) for school in range(30)}
    options = BRR | {"replicate_type": "other", "replicate_scale": 1e6 * 30 / 29}
    fits = entry.fit(data.assign(**columns), "x + z", **options), entry.fit(data, "x + z", **SAMPLING, cluster="school")
    found, expected = (getattr(fit, test)() for fit in fits)
    np.testing.assert_allclose(found.statistic, expected.statistic, rtol=2e-3)
