"""Averages under a survey design, whose errors allow for the sampling of the rows."""

import numpy as np
import pandas as pd
import pytest
from catalogue import MODELS, simulate, simulate_choices

import polytome as pt
from polytome.inference.effects import averages

SAMPLING = {"weights": "weight", "weight_type": "sampling"}
DESIGN = {**SAMPLING, "strata": "region", "cluster": "school"}
NUDGE = 1e-5


def nudged(data, unit):
    """Options for replicates that each raise one PSU's weight a little, and so differentiate any result numerically."""
    psus = data.groupby("region")[unit].transform("nunique")
    columns, scales = {}, []
    for (region, psu), rows in data.groupby(["region", unit]):
        change = (data.region == region) * ((data[unit] == psu) - 1 / psus)
        columns[f"rep{len(columns)}"] = data.weight * (1 + NUDGE * change)
        scales.append(1 / (1 - 1 / psus[rows.index[0]]) / NUDGE**2)
    options = {**SAMPLING, "replicates": "rep*", "replicate_type": "other", "replicate_scale": scales}
    return data.join(pd.DataFrame(columns)), options


@pytest.mark.parametrize("name", ["multinomial-counts", "binomial", "location-scale", "hurdle", "nested", "mixed"])
def test_against_numerical_influence(name):
    entry = MODELS[name]
    data, options = nudged(entry.data().assign(school=lambda frame: frame.school % 8), "school")
    found, expected = (entry.fit(data, "x + z + g", **each) for each in (DESIGN, options))
    for result in (lambda fit: fit.marginal_effects(change={"z": "elasticity"}), lambda fit: fit.predictions(at={})):
        np.testing.assert_allclose(result(found).std_error, result(expected).std_error, rtol=1e-3)


def test_rows_as_psus_with_groups_and_a_subset():
    data, options = nudged(simulate(50).assign(row=range(50)), "row")
    design = {**SAMPLING, "strata": "region"}
    found, expected = (pt.poisson("count ~ x + g", data, subset="z > 1.4", **each) for each in (design, options))
    asked = {"by": "g", "at": {"x": [0, 1]}, "pairwise": True}
    np.testing.assert_allclose(found.predictions(**asked).std_error, expected.predictions(**asked).std_error, rtol=1e-3)


def test_choice_sets_as_psus_when_some_have_no_alternative_left():
    data = simulate_choices(50).sample(frac=1, random_state=0)
    data, options = nudged(data, "set")
    found, expected = (
        MODELS["conditional"].fit(data, "x", **each) for each in (SAMPLING | {"strata": "region"}, options)
    )
    change = {"remove": ["p", "q", "r"], "add": {"t": {"like": "s", "x": 0}}}
    for column in ("std_error", "change_error"):
        np.testing.assert_allclose(found.shares(**change)[column], expected.shares(**change)[column], rtol=1e-3)


def test_the_mean_prediction_of_least_squares_has_the_error_of_the_mean():
    data = simulate()
    mean = pt.linear("score ~ 1", data, **DESIGN).coef()
    margin = pt.linear("score ~ x + f", data, **DESIGN).predictions(at={})
    np.testing.assert_allclose(margin[["estimate", "std_error"]], mean[["estimate", "std_error"]])


@pytest.mark.parametrize("replicates", [False, True])
def test_the_sample_given_again_is_still_a_sample_and_other_rows_are_fixed(replicates):
    data, options = nudged(simulate(), "school")
    options = options if replicates else DESIGN
    data.loc[:40, "score"] = np.nan
    fit = pt.linear("score ~ x", data, **options)
    expected = pt.linear("score ~ x", data, **nudged(simulate(), "school")[1]).predictions(data, at={}, by="g")
    found = fit.predictions(data, at={}, by="g")
    np.testing.assert_allclose(found.std_error, expected.std_error, rtol=1e-3)
    fixed = fit.predictions(data[["x", "g", "weight"]], at={}, by="g")
    np.testing.assert_allclose(fixed.estimate, found.estimate)
    means = np.array([[1, np.average(rows.x, weights=rows.weight)] for _, rows in data.groupby("g")])
    np.testing.assert_allclose(fixed.std_error**2, (means @ fit.vcov().to_numpy() @ means.T).diagonal(), rtol=1e-4)
    assert not np.allclose(fixed.std_error, found.std_error, rtol=0.02)


def test_past_the_limit_errors_stay_and_comparisons_are_refused(monkeypatch):
    fit = pt.binary("event ~ x + f", simulate(), **DESIGN)
    expected = fit.marginal_effects(by="f")
    monkeypatch.setattr(averages, "MOST_COVARYING", 2)
    pd.testing.assert_frame_equal(fit.marginal_effects(by="f"), expected)
    with pytest.raises(pt.LimitError, match="under a survey design"):
        fit.predictions(by="f", pairwise=True)


@pytest.mark.parametrize("rule", ["certainty", "adjust", "average"])
def test_a_stratum_with_one_psu(rule):
    data = simulate()
    data.loc[data.school == 4, "region"] = "island"
    with pytest.raises(pt.DataError, match=r"'island'.*single_psu="):
        pt.linear("score ~ 1", data, **DESIGN)
    mean = np.average(data.score, weights=data.weight)
    totals = (data.weight * (data.score - mean) / data.weight.sum()).groupby([data.region, data.school]).sum()
    others = sum(len(totals[region]) * totals[region].var() for region in ("north", "south"))
    variance = {"certainty": others, "adjust": others + totals["island", 4] ** 2, "average": others * 3 / 2}[rule]
    assert pt.linear("score ~ 1", data, **DESIGN, single_psu=rule).coef().std_error[0] ** 2 == pytest.approx(variance)
    margin = pt.linear("score ~ x", data, **DESIGN, single_psu=rule).predictions(at={})
    assert margin.std_error[0] ** 2 == pytest.approx(variance)
