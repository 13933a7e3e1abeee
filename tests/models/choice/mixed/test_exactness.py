"""At its defaults, a mixed logit gives the maximum of the exact likelihood."""

import numpy as np
import pytest
from models.choice.markets import jacobian, values
from models.choice.mixed.panels import WEIGHTS, fit_panel, log_shares, panel, person_logliks
from scipy.special import log_softmax, logsumexp

import polytome as pt

Z = np.random.default_rng(5).normal(size=(2, 80))
NORMAL = {"x0": "normal", "x1": "normal"}


def in_money(b, x, z):
    spread = b[3] * (b[4] * z[0] + np.sqrt(1 - b[4] ** 2) * z[1])
    return np.exp(b[0] + b[2] * z[0]) * ((b[1] + spread) * x["x1"] - x["x0"])


def with_component(b, x, z):
    return (b[0] + b[2] * z[0]) * x["x0"] + b[1] * x["x1"] + b[3] * z[1] * (x["alt"] > 0)


def with_a_small_first_spread(b, x, z):
    return (b[0] + b[2] * (b[4] * z[1] + np.sqrt(1 - b[4] ** 2) * z[0])) * x["x0"] + (b[1] + b[3] * z[1]) * x["x1"]


def in_money_data():
    return panel(np.exp(0.6 * Z[0])[:, None] * np.column_stack([-np.ones(80), 1 + Z[1]]), turns=6)


def component_data():
    data = panel(np.column_stack([1 + Z[0], np.full(80, -0.5), 1.5 * Z[1]]), turns=6, shared=(1, 2))
    return data.drop(columns="x2")


IN_MONEY = {"wtp": "x0", "random": {"x0": "lognormal", "x1": "normal"}, "correlated": True}
COMPONENT = {"random": {"x0": "normal"}, "error_components": {"both": [1, 2]}}


@pytest.mark.parametrize(
    ("data", "options", "utility"),
    [
        (in_money_data(), IN_MONEY, in_money),
        (component_data(), COMPONENT, with_component),
        (panel((Z.T * [0.7, 2.0]) + 0.5, turns=6), {"random": NORMAL, "correlated": True}, with_a_small_first_spread),
    ],
    ids=["wtp", "component", "correlated"],
)
def test_estimates_errors_and_shares_are_those_of_a_dense_grid(data, options, utility):
    fit = fit_panel(data, draws=None, **options)
    point, covariance = fit.coef().estimate.to_numpy(), fit.vcov().to_numpy()
    root = np.linalg.cholesky(covariance)

    def loglik(move):
        return person_logliks(data, utility, point + root @ move).sum()

    # In standard errors, the exact likelihood has no slope there, and a curvature of one.
    top = loglik(np.zeros(len(point)))
    up, down = (np.array([loglik(move) for move in sign * 0.05 * np.eye(len(point))]) for sign in (1, -1))
    assert fit.loglik == pytest.approx(top, abs=0.15)
    np.testing.assert_allclose((up - down) / 0.1, 0, atol=0.06)
    np.testing.assert_allclose((2 * top - up - down) / 0.05**2, 1, atol=0.1)

    market = data[:30].assign(x1=lambda rows: rows.x1 + (rows.alt == 0))

    def shares(point, rows=market):
        return (np.exp(log_shares(rows, utility, point)) @ WEIGHTS).mean(axis=0)

    found, slopes = fit.shares(market), jacobian(shares, point)
    np.testing.assert_allclose(found.estimate, shares(point), atol=1e-3)
    np.testing.assert_allclose(found.std_error, np.sqrt(np.diag(slopes @ covariance @ slopes.T)), rtol=0.02)

    def own_effect(point):
        moved = [market.assign(x0=market.x0 + step * (market.alt == 0)) for step in (1e-4, -1e-4)]
        return (shares(point, moved[0]) - shares(point, moved[1]))[0] / 2e-4

    effect, slopes = fit.marginal_effects("x0", data=market).iloc[0], jacobian(own_effect, point, 1e-4)
    assert effect.estimate == pytest.approx(own_effect(point), abs=1e-3)
    assert effect.std_error == pytest.approx(np.sqrt(slopes @ covariance @ slopes), rel=0.02)


@pytest.mark.parametrize(("people", "turns"), [(400, 1), (12, 400)])
@pytest.mark.parametrize("distribution", ["normal", "lognormal"])
def test_one_choice_or_hundreds_for_each_person(people, turns, distribution):
    link = np.exp if distribution == "lognormal" else np.asarray
    data = panel(link(np.random.default_rng(1).normal(0.3, 1.2, (people, 1))), turns)
    fit = fit_panel(data, {"x0": distribution}, draws=None)
    z, x = np.linspace(-6, 6, 61 if turns == 1 else 401), data.x0.to_numpy().reshape(-1, 3, 1)

    def loglik(point):
        chosen = log_softmax(x * link(point[0] + point[1] * z), axis=1).reshape(len(data), -1)[data.chosen]
        return logsumexp(chosen.reshape(people, turns, -1).sum(axis=1) + log_softmax(-(z**2) / 2), axis=1).sum()

    coef = fit.coef()
    assert fit.loglik == pytest.approx(loglik(coef.estimate), abs=0.1)
    assert (np.abs(fit.vcov() @ jacobian(loglik, coef.estimate)) < 0.05 * coef.std_error.to_numpy()).all()


def test_the_printed_error_is_the_spread_between_seeds():
    data = panel(3 * Z.T + 1, turns=10)
    fits = [fit_panel(data, NORMAL, draws=64, seed=seed) for seed in range(12)]
    printed = np.sqrt(np.mean([np.square(fit._fitted.model.mixing.error) for fit in fits], axis=0))
    spreads = np.std([fit.coef().estimate for fit in fits], axis=0, ddof=1) / fits[0].coef().std_error
    ratios = np.array([spreads.max(), np.std([fit.loglik for fit in fits], ddof=1)]) / printed
    assert ((ratios > 0.5) & (ratios < 2)).all()
    assert f"Simulation error  {fits[0]._fitted.model.mixing.error.estimates:.3f} standard errors" in str(fits[0])


def test_the_default_draws_leave_seeds_within_a_tenth_of_an_error():
    data = panel(3 * Z.T + 1, turns=10)
    tables = [fit_panel(data, NORMAL, draws=None, seed=seed).coef() for seed in range(4)]
    assert (np.ptp([table.estimate for table in tables], axis=0) < 0.1 * tables[0].std_error).all()


def test_correlated_coefficients_that_do_not_vary_end_on_the_bound():
    data = panel(np.random.default_rng(1).normal([1, -1, 0.5], [0, 0, 0.8], (150, 3)), turns=6)
    random = dict.fromkeys(["x0", "x1", "x2"], "normal")
    with pytest.warns(pt.PolytomeWarning, match="singular"):
        fit = fit_panel(data, random, correlated=True, draws=None)
    found = values(fit)
    assert list(found.index[-3:]) == ["cor[x0,x1]", "cor[x0,x2]", "cor[x1,x2]"]
    assert not (found[["conf_low", "conf_high"]][-3:].abs() > 1).any(axis=None)
    assert 0 <= fit.loglik - fit_panel(data, {"x2": "normal"}).loglik < 5
