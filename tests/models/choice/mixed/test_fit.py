import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xlogit
from models.choice.markets import fit_model, jacobian, market, same_fit, values
from models.choice.mixed.panels import fit_panel, panel
from scipy.special import logsumexp

import polytome as pt

RANDOM = {"price": "negative_lognormal", "quality": "normal", "[ox]Intercept": "triangular"}


def assert_recovers(fit, truths):
    found = values(fit)
    assert list(found.index) == list(truths)
    assert (np.abs(found.estimate - list(truths.values())) < 3 * found.std_error).all()
    assert (found.std_error < 0.15).all()


def test_recovers_each_distribution():
    rng = np.random.default_rng(1)
    z, tent = rng.normal(size=(3, 1000)), rng.triangular(-1, 0, 1, 1000) * np.sqrt(6)
    tastes = [1 + 0.8 * z[0], np.exp(-0.5 + 0.6 * z[1]), -np.exp(0.2 + 0.5 * z[2]), -0.5 + 0.7 * tent, 0.4 + 0 * tent]
    random = {"x3": "triangular", "x0": "normal", "x1": "lognormal", "x2": "negative_lognormal"}
    data = panel(np.array(tastes).T)
    means = {"x0": 1, "x1": -0.5, "x2": 0.2 - np.log(10), "x3": -0.5, "x4": 0.4}
    spreads = {"sd[x0]": 0.8, "sd[x1]": 0.6, "sd[x2]": 0.5, "sd[x3]": 0.7}
    assert_recovers(fit_panel(data.assign(x2=10 * data.x2), random), means | spreads)


def test_recovers_a_correlation():
    tastes = np.random.default_rng(2).multivariate_normal([1, -1], [[1, -0.48], [-0.48, 0.64]], 800)
    fit = fit_panel(panel(tastes), {"x0": "normal", "x1": "normal"}, correlated=True)
    assert_recovers(fit, {"x0": 1, "x1": -1, "sd[x0]": 1, "sd[x1]": 0.8, "cor[x0,x1]": -0.6})


def test_allowing_correlations_never_fits_worse():
    spreads = [0.8, 0.6, 0.5, 0.7, 0.4]
    data = panel(np.random.default_rng(4).normal([1, -1, 0.5, -0.5, 0.8], spreads, (200, 5)))
    random = {f"x{k}": "normal" for k in range(5)}
    with warnings.catch_warnings(action="ignore", category=pt.PolytomeWarning):
        plain, free = (fit_panel(data, random, correlated=flag) for flag in (False, True))
    assert 0 < free.loglik - plain.loglik < 15


def test_agrees_with_xlogit_within_its_simulation_error():
    data = panel(np.random.default_rng(3).lognormal([0, -0.5], [0.1, 0.8], (120, 2)), turns=6)
    data["x0"] *= np.random.default_rng(4).choice([1, -1], 120, p=[0.8, 0.2])[data.person]
    peer, names = xlogit.MixedLogit(), ["x0", "x1"]
    arrays = data[names], data.chosen, names, data.alt, data.index // 3, {"x0": "n", "x1": "ln"}
    with np.errstate(all="ignore"):
        peer.fit(*arrays, panels=data.person, n_draws=500, num_hess=True, verbose=0)
    fit = fit_panel(data, {"x0": "normal", "x1": "lognormal"}, draws=None)
    coef = fit.coef()
    assert (np.abs(coef.estimate - np.append(peer.coeff_[:2], abs(peer.coeff_[2:]))) < 0.1 * coef.std_error).all()
    np.testing.assert_allclose(coef.std_error, peer.stderr, rtol=0.05)
    assert fit.loglik == pytest.approx(peer.loglikelihood, abs=0.5)


def test_agrees_with_quadrature_and_gives_each_persons_coefficients():
    data = market(120, turns=5, sd=1.2)
    fit = fit_model("mixed", data, constants=False, draws=4096)
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)

    def joint(point):
        utility = pd.DataFrame(
            point[0] * data.price.values[:, None] + np.outer(data.quality, point[1] + point[2] * nodes)
        )
        logs = utility - np.log(np.exp(utility).groupby(data.set).transform("sum"))
        return logs[data.chosen].groupby(data.person).sum().to_numpy() + np.log(weights / weights.sum())

    def loglik(point):
        return logsumexp(joint(point), axis=1).sum()

    coef = fit.coef()
    assert fit.loglik == pytest.approx(loglik(coef.estimate), abs=0.02)
    hessian = jacobian(lambda point: jacobian(loglik, point, 1e-3), coef.estimate, 1e-3)
    np.testing.assert_allclose(coef.std_error, np.sqrt(np.diag(np.linalg.inv(-hessian))), rtol=0.005)
    posterior = np.exp(joint(coef.estimate))
    means = posterior @ (coef.estimate[1] + coef.estimate[2] * nodes) / posterior.sum(axis=1)
    people = fit.individual_coefficients()
    assert people.person.tolist() == [str(person) for person in range(120)]
    np.testing.assert_allclose(people.estimate, means, atol=0.02)


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("nested", {}),
        ("mixed", {"random": RANDOM, "correlated": True, "draws": 16}),
        ("mixed", {"wtp": "price", "random": RANDOM, "error_components": {"near": ["zebra", "mule"]}, "draws": 16}),
    ],
)
def test_derivatives_are_exact(kind, options):
    data = market(100, turns=3, sd=1.0, lam=0.6, ragged=False)
    fitted = fit_model(kind, data[data.chosen | (data.index % 7 > 0)], weights="w", weight_type="sampling", **options)
    model, sample = fitted._fitted.model, fitted._fitted.sample
    likelihood, chunks = model.likelihood, sample.chunks
    theta = np.random.default_rng(0).normal(0, 0.4, likelihood.size)
    if kind == "mixed":
        likelihood = likelihood.anchored(theta + 0.1, 16)
        chunks = chunks.map(likelihood.with_proposals)
    far = theta * np.append(3000, np.ones(len(theta) - 1))
    # At the far point the exponentials overflow. Draws would be fitted anew on the way, so it takes the population's.
    plain = replace(model, mixing=model.mixing and replace(model.mixing, anchor=None)).likelihood
    for point, own, rows in ((theta, likelihood, chunks), (far, plain, sample.chunks)):
        assert_derivatives(own, rows, point)


def assert_derivatives(likelihood, chunks, theta):
    total = likelihood.total(theta, chunks, True)
    slopes = jacobian(lambda point: np.append(*likelihood.total(point, chunks, False)[:2]), theta)
    np.testing.assert_allclose(total.gradient, slopes[0], rtol=1e-5, atol=1e-4)
    np.testing.assert_allclose(total.information, -slopes[1:], rtol=1e-5, atol=1e-4)


def test_draws_belong_to_the_person(monkeypatch):
    data = market(100, turns=4, sd=1.0)
    fit = fit_model("mixed", data, draws=None)
    monkeypatch.setenv("POLYTOME_THREADS", "1")
    same_fit(fit, fit_model("mixed", data.astype({"person": float}).sample(frac=1, random_state=0), draws=None))
    assert 1e-6 < abs(fit.loglik - fit_model("mixed", data, seed=1).loglik) < 2


def test_a_spread_of_zero_gives_the_simpler_model():
    data = market(300, turns=4, seed=1)
    with pytest.warns(pt.PolytomeWarning, match=r"sd\[quality\] = 0"):
        fit = fit_model("mixed", data)
    plain = fit_model("conditional", data)
    same_fit(plain, fit)
    assert fit.coef().estimate.iloc[-1] == 0
    assert np.isnan(fit.coef().std_error.iloc[-1])
    np.testing.assert_allclose(fit.shares().std_error, plain.shares().std_error, rtol=1e-6)


def test_the_check_with_more_draws_is_a_refit():
    data = market(100, turns=4, sd=1.0)
    check = fit_model("mixed", data).check_draws()
    np.testing.assert_allclose(check.refitted, fit_model("mixed", data, draws=256).coef().estimate, atol=1e-6)
    assert 0 < check.moved.abs().max() < 0.3


def test_memory_does_not_grow_with_people_times_draws(monkeypatch):
    monkeypatch.setenv("POLYTOME_THREADS", "1")
    data = panel(np.random.default_rng(0).normal([1, -0.5], 1.0, (600, 2)), turns=2)

    def peak(rows, draws):
        tracemalloc.start()
        fit_panel(rows, {"x0": "normal"}, draws=draws)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(data, 2048) < 1.5 * peak(data[data.person < 200], 512)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"random": None}, "needs `random`"),
        ({"random": {"qualty": "normal"}}, "Did you mean 'quality'"),
        ({"random": {"quality": "n"}}, "'normal'"),
        ({"random": {"price": "lognormal"}}, "negative_lognormal"),
        ({"wtp": "price", "random": {"price": "normal"}}, "cannot be normal"),
        ({"wtp": "quality"}, "cannot be normal"),
        ({"wtp": "quality", "random": {"price": "normal"}}, "everyone dislikes a higher 'quality'"),
        ({"wtp": "Intercept"}, "one numeric attribute"),
        ({"correlated": ["price", "quality"]}, "does not vary"),
        ({"correlated": ["quality"]}, "at least two"),
        ({"error_components": {"near": ["zebra", "mole"]}}, "'mule'"),
        ({"error_components": {"all": ["zebra", "mule", "yak", "ass", "ox"]}}, "would change no choice"),
        ({"error_components": {"price": ["ox"]}}, "name of a term"),
        ({"error_components": {"a": ["ox", "yak"], "b": ["zebra", "mule", "ass"]}}, "tell apart.*'a'.*'b'"),
        ({"random": {"[ox]Intercept": "normal"}, "error_components": {"a": ["ox"]}}, "tell apart"),
        ({"fixed": {"sd[quality]": -1}}, "cannot be negative"),
        ({"start": {"sd[price]": 1}}, "not a parameter"),
        ({"draws": 10**9}, "limit"),
        ({"draws": 0.5}, "whole number"),
        ({"cluster": "set"}, "'set' varies within the rows with person = 0"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(pt.PolytomeError, match=message):
        fit_model("mixed", market(100, turns=3, ragged=False), **options)


def test_a_correlation_at_its_bound_has_no_error_and_no_test():
    trips = pt.datasets.travel_mode().assign(person=lambda rows: rows.traveller // 3)
    options = {"group": "traveller", "alternative": "mode", "panel": "person", "correlated": True, "draws": 40}
    random = {"wait": "normal", "[car]Intercept": "normal"}
    with pytest.warns(pt.PolytomeWarning, match="singular"):
        fit = pt.mixed_logit(
            "chosen ~ cost + wait", trips.assign(person=trips.traveller // 3), random=random, **options
        )
    correlation = fit.coef().iloc[-1]
    assert abs(correlation.estimate) == 1
    assert correlation[["std_error", "statistic", "p_value"]].isna().all()
