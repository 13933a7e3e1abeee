import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize, stats

import polytome as pt
from polytome.families.counts.base import Count
from polytome.families.counts.poisson import NegativeBinomial


@pytest.mark.parametrize(
    ("model", "left", "options", "peer_left", "family"),
    [
        ("binary", "event", {}, "event", sm.families.Binomial()),
        ("binomial", "n0", {"trials": "trials"}, "n0 + I(trials - n0)", sm.families.Binomial()),
        ("poisson", "count", {}, "count", sm.families.Poisson()),
        ("negbin", "count", {"size": 2}, "count", sm.families.NegativeBinomial(alpha=0.5)),
        ("linear", "score", {}, "score", sm.families.Gaussian()),
    ],
)
def test_against_statsmodels(frame, model, left, options, peer_left, family):
    fit = getattr(pt, model)(f"{left} ~ x + g", frame, **options)
    peer = smf.glm(f"{peer_left} ~ x + g", frame, family=family).fit(tol=1e-12)
    np.testing.assert_allclose(fit.residuals(), peer.model.endog - peer.mu, atol=1e-6)
    np.testing.assert_allclose(fit.residuals("pearson"), peer.resid_pearson, atol=1e-6)
    np.testing.assert_allclose(fit.residuals("deviance"), peer.resid_deviance, atol=1e-6)


@pytest.mark.parametrize("name", ["multinomial", "ordered", "continuation"])
def test_squared_deviance_residuals_add_up(name, fit_of):
    fit = fit_of(name)
    assert (fit.residuals("deviance") ** 2).sum() == pytest.approx(-2 * fit.loglik)
    np.testing.assert_allclose(fit.residuals().sum(axis=1), 0, atol=1e-12)


@pytest.mark.parametrize("name", ["hurdle", "zero-inflated", "negbin"])
def test_counts_against_their_own_probabilities(frame, name, fit_of):
    fit, counts, y = fit_of(name), np.arange(900), frame["count"].to_numpy()
    chances, rows = fit.predict(counts=counts).to_numpy(), np.arange(len(frame))
    mean = chances @ counts
    np.testing.assert_allclose(fit.residuals("pearson"), (y - mean) / np.sqrt(chances @ counts**2 - mean**2), rtol=1e-6)
    uniform = np.random.default_rng(3).random(len(y))
    expected = chances.cumsum(axis=1)[rows, y] - (1 - uniform) * chances[rows, y]
    np.testing.assert_allclose(stats.norm.cdf(fit.residuals("quantile", seed=3)), expected, atol=1e-9)


def test_deviance_of_a_hurdle(frame):
    fit, row = pt.hurdle("count ~ x", frame, dist="poisson"), frame[frame["count"] == 3].head(1)
    best = optimize.minimize_scalar(lambda m: np.log(-np.expm1(-m)) - stats.poisson.logpmf(3, m), bounds=(0.1, 9))
    gap = -best.fun - np.log(fit.predict(row, counts=3).iloc[0, 0])
    assert fit.residuals("deviance", data=row).iloc[0] ** 2 == pytest.approx(2 * gap)


def test_simulated_outcomes_follow_the_model(frame, name, fit_of):
    fit = fit_of(name)
    if name == "fractional":
        with pytest.raises(pt.OptionError, match="no distribution"):
            fit.simulate()
        return
    drawn = fit.simulate(seed=2)
    assert drawn.equals(fit.simulate(seed=2)) and not drawn.equals(fit.simulate(seed=3))
    if name == "multinomial-counts":
        assert (drawn.sum(axis=1) == frame.trials).all()
        assert (fit.residuals("pearson", data=frame.assign(**drawn)) ** 2).sum(axis=1).mean() == pytest.approx(
            2, abs=0.2
        )
    else:
        residuals = fit.residuals("quantile", data=frame.assign(**{drawn.name: drawn}))
        assert stats.kstest(residuals, "norm").pvalue > 0.01


def test_a_count_family_needs_no_tails_of_its_own():
    family, y, eta = NegativeBinomial(2.0), np.array([0.0, 3, 9]), np.array([[0.1, 1, 2]])
    np.testing.assert_allclose(Count.tails(family, y, eta), family.tails(y, eta))


def test_refusals(fit_of):
    with pytest.raises(pt.PolytomeError, match="no quantile residual"):
        fit_of("multinomial-counts").residuals("quantile")
    with pytest.raises(pt.PolytomeError, match="'studentised' is not available"):
        fit_of("linear").residuals("studentised")
    with pytest.raises(pt.PolytomeError, match="no categories"):
        fit_of("poisson").classify()
    with pytest.raises(pt.PolytomeError, match="seed"):
        fit_of("poisson").simulate(seed=-1)
