from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import polytome as pt
from polytome.models.rowwise.hypotheses import profiling
from polytome.storage.summaries import summarised

pytestmark = pytest.mark.filterwarnings("ignore::polytome.SeparationWarning")
CRITICAL = stats.chi2.ppf(0.95, 1)
LIMITS = ["conf_low", "conf_high"]


def test_limits_match_r(anes):
    # ordinal::confint and MASS::confint, which interpolate the profile with splines.
    ordered = pt.ordered("party ~ age + income + tv_news", anes, order=["Democrat", "Independent", "Republican"])
    expected = [[-0.003037118942, 0.01292060607], [0.046174868168, 0.08759954496], [-0.082721938486, 0.01379270992]]
    np.testing.assert_allclose(ordered.coef(intervals="profile")[LIMITS][:3], expected, atol=1e-6)
    expected = [[-2.607743551996, -1.37728692661], [0.001123786105, 0.01756602801], [0.048671499055, 0.09697236023]]
    np.testing.assert_allclose(
        pt.binary("y ~ age + income", anes).coef(intervals="profile")[LIMITS], expected, atol=1e-6
    )


def test_firth_limits_and_tests_match_a_direct_maximisation(separated):
    x, y = np.column_stack([np.ones(120), separated.x, separated.z]), separated.y.to_numpy()

    def loss(beta):
        eta = x @ beta
        information = (x.T * special.expit(eta) * special.expit(-eta)) @ x
        return np.logaddexp(0, eta).sum() - y @ eta - np.linalg.slogdet(information)[1] / 2

    def deviance(row, value):
        held = optimize.minimize(lambda rest: loss(np.insert(rest, row, value)), np.zeros(2))
        return 2 * (held.fun - loss(table.estimate.to_numpy()))

    table = pt.binary("y ~ x + z", separated, penalty="firth").coef()
    for row, found in table.iterrows():
        assert [deviance(row, found.conf_low), deviance(row, found.conf_high)] == pytest.approx(
            [CRITICAL] * 2, abs=1e-5
        )
        assert found.p_value == pytest.approx(stats.chi2.sf(deviance(row, 0), 1), rel=1e-5)


def test_separation_gives_one_finite_limit(separated):
    fit = pt.binary("y ~ x + z", separated)
    table = fit.coef(intervals="profile")
    assert table.conf_high[2] == np.inf
    held = pt.binary("y ~ x", separated.assign(o=table.conf_low[2] * separated.z), offset="o")
    assert 2 * (fit.loglik - held.loglik) == pytest.approx(CRITICAL, abs=1e-5)
    rest = pt.binary("y ~ x", separated, subset="z == 0").coef(intervals="profile")
    np.testing.assert_allclose(table[LIMITS][:2], rest[LIMITS], atol=1e-6)


def test_dispersion_and_its_bound(anes):
    fit = pt.negbin("tv_news ~ income", anes)
    for alpha in fit.coef(intervals="profile")[LIMITS].iloc[-1]:
        assert 2 * (fit.loglik - pt.negbin(fit.formula, anes, size=1 / alpha).loglik) == pytest.approx(
            CRITICAL, abs=1e-5
        )
    flat = pt.negbin("y ~ income", anes)
    low, high = flat.coef(intervals="profile")[LIMITS].iloc[-1]
    assert low == 0
    assert 2 * (flat.loglik - pt.negbin(flat.formula, anes, size=1 / high).loglik) == pytest.approx(CRITICAL, abs=1e-5)


@pytest.mark.parametrize("penalty", [None, "firth"])
def test_limits_are_kept_by_base_and_level(separated, penalty):
    fit = pt.multinomial("k ~ x + z", separated, penalty=penalty)
    first, other = fit.coef(intervals="profile"), fit.rebase("c").coef(intervals="profile")
    np.testing.assert_allclose(first[LIMITS][3:6], -other[LIMITS[::-1]][:3], atol=1e-5)
    assert (fit.coef(intervals="profile", level=0.8).conf_high < first.conf_high).all()
    if penalty:
        loaded = pt.Fit(replace(summarised(fit._fitted), sample=None))
        pd.testing.assert_frame_equal(loaded.coef(intervals="profile"), first)
        pd.testing.assert_frame_equal(loaded.coef(), first)
        assert set(loaded.coef(level=0.5).interval) == {"wald"}


def test_a_costly_firth_table_profiles_only_sparse_coefficients(monkeypatch):
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=30_000), "rare": (np.arange(30_000) < 6) * 1}
    data["y"] = np.maximum(data["rare"], rng.random(30_000) < special.expit(data["x"]))
    monkeypatch.setattr(profiling, "_BUDGET", 0)
    fit = pt.binary("y ~ x + rare", data, penalty="firth")
    default, exact = fit.coef(), fit.coef(intervals="profile")
    assert default.interval.tolist() == ["wald", "wald", "profile"]
    assert ((default[LIMITS] - exact[LIMITS]).abs().max(axis=1) < 0.02 * exact.std_error).all()


@pytest.mark.filterwarnings("ignore:.*apart from 999")
def test_an_interval_covers_a_second_peak_that_the_test_accepts():
    """One far value makes a peak beside zero. An interval around the higher peak alone would contradict p > 0.05."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=60)
    y = np.append(1.5 * x + rng.standard_cauchy(60) > 0, False)
    x = np.append(x, 999)

    def profile(slope):
        intercepts = np.linspace(-3, 3, 6001)[:, None]
        return stats.cauchy.logcdf(np.where(y, 1, -1) * (intercepts + slope * x)).sum(axis=1).max()

    fit = pt.binary("y ~ x", {"y": y, "x": x}, link="cauchit")
    row = fit.coef(intervals="profile").iloc[1]
    assert 2 * (fit.loglik - profile(0.1)) > CRITICAL, "the accepted values are two islands"
    assert row.conf_low < 0 < 0.1 < row.estimate < row.conf_high
    for limit in row[LIMITS]:
        assert 2 * (fit.loglik - profile(limit)) == pytest.approx(CRITICAL, abs=1e-4)
