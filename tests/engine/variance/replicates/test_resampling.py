"""The jackknife and the bootstrap."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from catalogue import MODELS, repeated, simulate

import polytome as pt
from polytome.engine.variance.replicates import refitting

FREQUENCIES = {"weights": "copies", "weight_type": "frequency"}
BOOTSTRAP = {"vcov": "bootstrap", "replications": 99}


@pytest.mark.parametrize(("name", "unit"), [("negbin", "row"), ("ordered", "cluster"), ("conditional", "set")])
def test_the_jackknife_is_the_fits_without_each_unit(name, unit):
    entry = MODELS[name]
    data = entry.data(40, seed=2).assign(row=lambda frame: frame.index, cluster=lambda frame: frame.school % 12)
    fit = entry.fit(data, "x", vcov="jackknife", cluster="cluster" if unit == "cluster" else None)
    others = np.array([entry.fit(data[data[unit] != each], "x").coef().estimate for each in data[unit].unique()])
    deviations = others - fit.coef().estimate.to_numpy()
    np.testing.assert_allclose(fit.vcov(), deviations.T @ deviations * (1 - 1 / len(others)), rtol=1e-5)


@pytest.mark.parametrize("unit", ["row", "school"])
def test_the_jackknife_of_a_penalised_fit(unit):
    data = simulate(40, seed=2).assign(row=lambda frame: frame.index)
    firth = partial(pt.binary, "event ~ x", penalty="firth")
    fit = firth(data, vcov="jackknife", cluster="school" if unit == "school" else None)
    others = np.array([firth(data[data[unit] != each]).coef(intervals="wald").estimate for each in data[unit].unique()])
    deviations = others - fit.coef().estimate.to_numpy()
    np.testing.assert_allclose(fit.vcov(), deviations.T @ deviations * (1 - 1 / len(others)), rtol=1e-5)


def test_a_penalty_does_not_hide_separation_from_a_bootstrap():
    data = simulate().assign(rare=lambda frame: (frame.event == frame.event[0]) & (frame.index < 20))
    with pytest.raises(pt.DataError, match="separated, and so it is in every replicate"):
        pt.binary("event ~ rare", data, penalty="firth", **BOOTSTRAP)


def test_a_dispersion_may_reach_its_bound_in_a_replicate():
    counts = pd.DataFrame({"y": [2, 3, 2, 1, 3, 2, 4, 2, 1, 3, 11]})
    alphas = [pt.negbin("y ~ 1", counts.drop(row)).coef().estimate[1] for row in counts.index]
    assert min(alphas) == 0
    alpha = pt.negbin("y ~ 1", counts, vcov="jackknife").coef().iloc[1]
    assert alpha.std_error == pytest.approx(np.sqrt(10 / 11 * np.sum((np.array(alphas) - alpha.estimate) ** 2)))


@pytest.mark.parametrize("options", [{"vcov": "jackknife"}, BOOTSTRAP, {**BOOTSTRAP, "cluster": "school"}])
def test_frequencies_order_chunks_and_threads_change_nothing(options, tmp_path, monkeypatch):
    data = simulate(300)
    expected = pt.binary("event ~ x + f", data, **FREQUENCIES, **options).coef()
    rows = repeated(data).sample(frac=1, random_state=0)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    monkeypatch.setenv("POLYTOME_THREADS", "1")
    pd.testing.assert_frame_equal(pt.binary("event ~ x + f", rows, **options).coef(), expected, rtol=1e-6)
    streamed = pt.binary("event ~ x + f", tmp_path / "rows.csv", memory="4kB", **options)
    assert not streamed._fitted.sample.chunks.in_memory
    pd.testing.assert_frame_equal(streamed.coef(), expected, rtol=1e-6)


def test_choice_sets_with_frequencies():
    entry = MODELS["conditional"]
    data = entry.data(60)
    weighted = entry.fit(data, "x", vcov="jackknife", **FREQUENCIES)
    pd.testing.assert_frame_equal(weighted.coef(), entry.fit(repeated(data), "x", vcov="jackknife").coef(), rtol=1e-6)


@pytest.mark.parametrize(
    "design",
    [
        {"strata": "region", "cluster": "school", "fpc": "size", "weights": "weight", "weight_type": "sampling"},
        {"strata": "region", "subset": "z > 2"},
        {"cluster": "school"},
    ],
)
def test_both_agree_with_the_sandwich_of_the_same_design(design):
    """The regions differ so much that ignoring them would double the error."""
    data = simulate().assign(size=20, y=lambda frame: frame.score + 4 * (frame.region == "north"))
    sandwich = pt.linear("y ~ 1", data, **design).coef().std_error[0]
    assert pt.linear("y ~ 1", data, vcov="jackknife", **design).coef().std_error[0] == pytest.approx(sandwich, 0.02)
    assert pt.linear("y ~ 1", data, vcov="bootstrap", **design).coef().std_error[0] == pytest.approx(sandwich, 0.07)


def test_the_seed_decides():
    data = simulate(100)
    errors = [pt.poisson("count ~ x", data, **BOOTSTRAP, seed=seed).coef().std_error[1] for seed in (1, 1, 2)]
    assert errors[0] == errors[1] != errors[2]


def test_percentiles_of_a_share_are_binomial():
    fit = pt.linear("y ~ 1", {"y": [1] * 6 + [0] * 34}, vcov="bootstrap", replications=9999)
    table = fit.coef(intervals="percentile")
    # In 40 trials with a chance of 0.15, P(X <= 1) = 0.012, P(X <= 2) = 0.049, P(X > 10) = 0.030, P(X > 11) = 0.012.
    np.testing.assert_allclose(table[["conf_low", "conf_high"]], [[2 / 40, 11 / 40]])
    assert "percentiles of the bootstrap" in str(fit.summary(intervals="percentile"))
    with pytest.raises(pt.OptionError, match="need vcov='bootstrap'"):
        pt.linear("score ~ 1", simulate(30), vcov="jackknife").coef(intervals="percentile")


def test_separated_samples_count_as_infinite(tmp_path):
    cells = {"arm": ["a", "a", "b", "b"], "y": [0, 1, 0, 1], "copies": [30, 30, 1, 40]}
    with pytest.warns(pt.PolytomeWarning, match="of the 99 replicates|No standard error for 'arm"):
        fit = pt.binary("y ~ arm", cells, **FREQUENCIES, **BOOTSTRAP)
    table = fit.coef(intervals="percentile")
    assert table.std_error.isna().tolist() == [False, True]
    assert 1 < table.conf_low[1] < table.estimate[1] < table.conf_high[1] == np.inf
    fit.save(tmp_path / "model.json")
    pd.testing.assert_frame_equal(pt.load(tmp_path / "model.json").coef(intervals="percentile"), table)


def test_a_replicate_with_no_maximum_is_reported(monkeypatch):
    climb = refitting.climb_together

    def all_but_the_first(*arguments):
        climbs = climb(*arguments)
        climbs.settled[0] = False
        return climbs

    def fail(*arguments):
        raise pt.ConvergenceError

    monkeypatch.setattr(refitting, "climb_together", all_but_the_first)
    monkeypatch.setattr(refitting, "nearest_maximum", fail)
    with pytest.warns(pt.PolytomeWarning, match=r"No maximum was found in 1 of the 99 replicates \('sample 1'\)"):
        assert pt.binary("event ~ x", simulate(), **BOOTSTRAP).coef().std_error.notna().all()
    with pytest.raises(pt.ConvergenceError, match="without school = 0"):
        pt.binary("event ~ x", simulate(), vcov="jackknife", cluster="school")


def test_the_jackknife_s_limit_counts_distinct_rows():
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=10_001), "d": rng.integers(0, 2, 10_001), "y": rng.integers(0, 2, 10_001)}
    with pytest.raises(pt.LimitError, match="10,000 distinct rows"):
        pt.binary("y ~ x", data, vcov="jackknife")
    errors = [pt.binary("y ~ d", data, vcov=vcov).coef().std_error for vcov in ("jackknife", "HC3")]
    np.testing.assert_allclose(*errors, rtol=1e-3)


def test_a_jackknife_s_file_holds_no_replicates(tmp_path):
    data = simulate(80)
    fit = pt.binary("event ~ x", data, vcov="jackknife", weights="weight", weight_type="sampling")
    fit.save(tmp_path / "model.json")
    assert "thetas" not in (tmp_path / "model.json").read_text()
    loaded = pt.load(tmp_path / "model.json", data=data)
    pd.testing.assert_frame_equal(loaded.predictions(at={}), fit.predictions(at={}), rtol=1e-6)


@pytest.mark.parametrize("design", [{}, {"weights": "weight", "weight_type": "sampling"}])
def test_percentiles_of_averages(design, tmp_path):
    """In a Poisson model a ratio of predictions is an exponentiated coefficient, in every sample."""
    data = simulate()
    fit = pt.poisson("count ~ x + g", data, **BOOTSTRAP, **design)
    fit.save(tmp_path / "model.json")
    expected = fit.coef(intervals="percentile", exponentiate=True).iloc[[2]]
    asked = {"compare": "ratio", "intervals": "percentile"}
    own = fit.marginal_effects("g", **asked)
    for found in (own, pt.load(tmp_path / "model.json").marginal_effects("g", data=data[:9], **asked)):
        np.testing.assert_allclose(found[["conf_low", "conf_high"]], expected[["conf_low", "conf_high"]])
    assert own.std_error[0] == fit.marginal_effects("g", compare="ratio").std_error[0]
    assert "percentiles" in str(fit.predictions(by="g", intervals="percentile"))
