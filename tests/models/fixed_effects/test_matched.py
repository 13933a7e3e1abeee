"""The conditional logit of matched sets, against survival and against a list of every placing of the events."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from models.fixed_effects.panels import assert_same_slopes, panel, quietly
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import polytome as pt
from polytome.models.fixed_effects.matched import structure


def small_sets(seed, sets=25):
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(sets), rng.integers(2, 8, sets))
    x, z = rng.normal(size=len(group)), rng.integers(0, 2, len(group))
    y = (x - z + rng.normal(size=sets)[group] + rng.logistic(size=len(group)) > 0).astype(int)
    return pd.DataFrame({"set": group, "x": x, "z": z, "y": y}).sample(frac=1, random_state=seed)


def fit(data, right="x + z", **options):
    return pt.conditional_logit(f"y ~ {right}", data, group="set", **options)


def by_listing(data, slopes):
    """The log-likelihood, each set's score, the information, and each row's probability."""
    loglik, scores, information, chances = 0.0, [], 0.0, pd.Series(0.0, data.index)
    for _, rows in data.groupby("set"):
        placings = np.array([np.isin(range(len(rows)), c) for c in combinations(range(len(rows)), rows.y.sum())])
        totals, observed = placings @ rows[["x", "z"]].to_numpy(), rows.y @ rows[["x", "z"]].to_numpy()
        shares = special.softmax(totals @ slopes)
        loglik += observed @ slopes - special.logsumexp(totals @ slopes)
        scores.append(observed - shares @ totals)
        information += np.cov(totals.T, aweights=shares, bias=True)
        chances[rows.index] = shares @ placings
    return loglik, np.array(scores), information, chances


def test_survival():
    """clogit(event ~ x + f + offset(time) + strata(person), method = "exact"), in survival 3.8."""
    found = pt.conditional_logit("event ~ x + f", panel(), group="person", offset="time")
    assert_allclose(found.coef().estimate, [0.2917415782, 1.1439992662, 0.2421461369], 1e-8)
    assert_allclose(found.coef().std_error, [0.1158553749, 0.30170464925, 0.29110786872], 1e-8)
    assert_allclose(found.stats()[["null_loglik", "loglik"]], [-174.84042293, -164.19527933], 1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_every_placing(seed):
    data = small_sets(seed)
    found = fit(data)
    slopes, informative = found.coef().estimate.to_numpy(), data.groupby("set").y.transform("nunique") == 2
    loglik, scores, information, chances = by_listing(data, slopes)
    bread = np.linalg.inv(information)
    assert found.nobs == data[informative].set.nunique()
    assert_allclose([found.loglik, *scores.sum(axis=0)], [loglik, 0, 0], atol=1e-8)
    assert_allclose(found.vcov(), bread, 1e-6)
    assert_allclose(fit(data, vcov="HC0").vcov(), bread @ scores.T @ scores @ bread, 1e-6)
    assert_allclose(found.predict(data), chances, atol=1e-10)
    assert_allclose(found.predict(), chances.where(informative), atol=1e-10)
    moves = np.array([by_listing(data, slopes + 1e-6 * step)[3] - chances for step in np.eye(2)]) / 1e-6
    errors = np.sqrt(np.einsum("pn,pq,qn->n", moves, bread, moves))
    assert_allclose(found.predictions(data).std_error, errors, 1e-4, 1e-7)


@pytest.mark.parametrize("odds_ratio", [1.3, 400])
def test_a_large_set_is_fishers_table(odds_ratio):
    rng = np.random.default_rng(0)
    x = np.arange(2400) % 2
    y = (rng.random(len(x)) < special.expit(np.log(odds_ratio) * (x - 0.6))).astype(int)
    wanted = stats.contingency.odds_ratio(pd.crosstab(x, y)).statistic
    found = fit(pd.DataFrame({"set": 1, "x": x, "y": y}), "x")
    assert_allclose(found.coef(exponentiate=True).estimate, wanted, 1e-7)


def test_far_offsets_do_not_overflow():
    data = small_sets(0)
    data["far"] = 900.0 * np.where(data.z == 1, 1, -1) + data.set * 1e4
    shifted = quietly(fit, data.assign(z=data.z * 1800), offset="far").coef().estimate
    assert_allclose(np.add(shifted, [0, 1]) * [1, 1800], fit(data).coef().estimate, 1e-6)


def test_one_event_in_each_set_is_a_choice_without_labels():
    trips = pt.datasets.travel_mode()
    matched = pt.conditional_logit("chosen ~ cost + wait", trips, group="traveller")
    choice = pt.conditional_logit("chosen ~ cost + wait", trips, group="traveller", alternative="mode", constants=False)
    assert_allclose(matched.vcov(), choice.vcov(), 1e-7)
    assert_allclose(matched.predict(trips.drop(columns="chosen")), choice.predict(), 1e-7)


def test_an_incomplete_row_drops_only_itself_and_the_rest_is_counted():
    data = pd.concat([small_sets(1).groupby("set").filter(lambda rows: rows.y.nunique() == 2)], ignore_index=True)
    extra = pd.DataFrame({"set": [data.set[0], np.nan, 90, 90, 91], "x": [np.nan, 1, 1, 2, 3], "z": 0, "y": 1})
    found = fit(pd.concat([data, extra], ignore_index=True))
    assert_allclose(found.loglik, fit(data).loglik)
    text = " ".join(f"{found.summary(exponentiate=True)} {found.explain()}".split())
    assert "2 rows with missing values (x: 1, set: 1); 3 rows in 2 groups of set in which y never varies" in text
    assert "Odds ratio" in text and "matched sets" in text and "utility" not in text


def test_terms_that_are_constant_within_sets_are_aliased():
    data = small_sets(0).assign(age=lambda rows: np.sqrt(rows.set + 0.1))
    with pytest.warns(pt.PolytomeWarning) as caught:
        found = fit(data, "age + x + z + I(x + age)")
    assert "constant within every matched set" in str(caught[0].message)
    assert list(found.coef().status) == ["aliased", "ok", "ok", "aliased"]
    assert_allclose(found.loglik, fit(data).loglik)
    with pytest.raises(pt.DataError, match="Nothing varies"):
        fit(data, "age")


@pytest.mark.parametrize("seed", range(3))
def test_separation(seed):
    data = small_sets(seed, 40)
    data["z"] *= data.y
    with pytest.warns(pt.SeparationWarning, match="'z' tells y = 1 from 0 perfectly"):
        found = fit(data)
    rest = data[data.z == 0]
    limit = optimize.minimize_scalar(lambda slope: -by_listing(rest, np.array([slope, 0]))[0], (0, 1), tol=1e-6)
    assert_allclose(found.coef().estimate, [limit.x, np.inf], 1e-5)
    assert_allclose(found.loglik, -limit.fun, 1e-9)
    assert_allclose(found.predict()[data.z == 1].dropna(), 1)


@pytest.mark.parametrize("separated", [False, True])
def test_starting_from_a_sample_changes_nothing(separated, monkeypatch):
    data = small_sets(0, 600)
    data["rare"] = (data.set % 150 == 3) * (data.y if separated else data.z)
    whole = quietly(fit, data, "x + z + rare")
    monkeypatch.setattr(structure, "_SETS_WORTH_A_PILOT", 0)
    monkeypatch.setattr(structure, "_SETS_PER_PARAMETER", 0)
    sampled = quietly(fit, data, "x + z + rare")
    assert sampled._fitted.sample.pilot is not None
    assert_same_slopes(sampled, whole)
    assert np.isinf(sampled.coef().estimate[2]) == separated


def test_weights_belong_to_whole_sets():
    data = small_sets(2).assign(copies=lambda rows: 1 + rows.set % 2)
    twice = pd.concat([data, data[data.copies == 2].assign(set=lambda rows: -rows.set)])
    weighted = fit(data, weights="copies", weight_type="frequency")
    assert_allclose(weighted.vcov(), fit(twice).vcov(), 1e-7)
    with pytest.raises(pt.DataError, match="'copies' varies within the matched set with set = "):
        fit(data.assign(copies=1 + data.z), weights="copies", weight_type="frequency")


def test_bad_input():
    data = small_sets(0)
    with pytest.raises(pt.DataError, match="Slopes come from differences within groups"):
        fit(data.assign(set=data.index))
    with pytest.raises(pt.OptionError, match="Give `alternative` too"):
        fit(data, individual="z")
    with pytest.raises(pt.LimitError, match="`binary` with `absorb`"):
        fit(pd.DataFrame({"set": 1, "x": np.arange(30_000), "y": np.arange(30_000) % 2}), "x")
