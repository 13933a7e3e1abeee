"""The climb starts near the spread of large groups, and still finds the peak that small ones make."""

import numpy as np
import pytest

import polytome as pt
from polytome.inference import refit
from polytome.models.mixed import climb
from polytome.models.mixed.likelihoods.one_factor import OneFactorLikelihood


def votes(sizes, effects):
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.normal(size=len(group))
    return {"y": 0.5 * x + effects[group] + rng.logistic(size=len(group)) > 0, "x": x, "g": group}


def from_the_usual_start(data, monkeypatch):
    monkeypatch.setattr(climb, "start_from", lambda likelihood, fixed, _: likelihood.start(fixed))
    return pt.binary("y ~ x + (1 | g)", data)


def test_large_groups_that_differ_little_take_few_passes(monkeypatch):
    data = votes([2000] * 20, np.random.default_rng(1).normal(0, 0.08, 20))
    passes, total = [], OneFactorLikelihood.total
    monkeypatch.setattr(OneFactorLikelihood, "total", lambda *given: passes.append(1) or total(*given))
    fit = pt.binary("y ~ x + (1 | g)", data)
    assert len(passes) <= 6
    np.testing.assert_allclose(fit.coef().estimate, from_the_usual_start(data, monkeypatch).coef().estimate, atol=1e-7)


def test_two_large_groups_that_are_alike_do_not_hide_the_spread_of_the_others(monkeypatch):
    data = votes([5000] * 2 + [8] * 30, np.append([0.0, 0.0], np.random.default_rng(2).normal(0, 1.5, 30)))
    fit = pt.binary("y ~ x + (1 | g)", data)
    assert fit.coef().estimate.iloc[-1] > 0.7
    assert fit.loglik == pytest.approx(from_the_usual_start(data, monkeypatch).loglik, abs=1e-6)


@pytest.mark.parametrize("spread", [1.5, 0.0])
def test_a_term_s_ratio_is_that_of_two_fits_and_a_clear_spread_needs_no_search(spread, monkeypatch):
    data = votes([15] * 80, np.random.default_rng(3).normal(0, spread, 80))
    fit, without = (pt.binary(f"y ~ {terms} + (1 | g)", data, quadrature=7) for terms in ("x", "1"))
    searches, maximise = [], refit.maximise
    monkeypatch.setattr(refit, "maximise", lambda *given: searches.append(1) or maximise(*given))
    assert fit.test_terms().statistic[0] == pytest.approx(2 * (fit.loglik - without.loglik), abs=1e-6)
    assert bool(searches) == (spread == 0)


def test_a_refit_takes_more_points_where_the_groups_differ_far_more():
    rng = np.random.default_rng(0)
    group = np.arange(600) // 10
    x = rng.normal(size=60)[group] + 0.2 * rng.normal(size=600)
    data = {"y": 5 * x + rng.logistic(size=600) > 0, "x": x, "g": group}
    fit, without = (pt.binary(f"y ~ {terms} + (1 | g)", data) for terms in ("x", "1"))
    assert fit.test_terms().statistic[0] == pytest.approx(2 * (fit.loglik - without.loglik), abs=2e-3)
