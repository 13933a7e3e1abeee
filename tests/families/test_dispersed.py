"""The negative binomial of linear variance and the beta-binomial, against long arithmetic and SciPy."""

import mpmath
import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit

import polytome as pt
from polytome.families.categories.beta_binomial import BetaBinomial
from polytome.families.counts.linear_variance import LinearNegativeBinomial
from polytome.families.residuals import FittedRows

ROWS = 400
X = np.random.default_rng(0).normal(size=ROWS)
NB1 = {"dist": "negbin", "variance": "linear"}


def log_nb1(y, eta, alpha):
    size = mpmath.exp(eta) / alpha
    ways = mpmath.loggamma(y + size) - mpmath.loggamma(size) - mpmath.loggamma(y + 1)
    return ways + y * mpmath.log(alpha) - (y + size) * mpmath.log1p(alpha)


def log_beta_binomial(failures, successes, eta, rho):
    def rising(shape, count):
        return mpmath.loggamma(shape + count) - mpmath.loggamma(shape) - mpmath.loggamma(count + 1)

    chance, total = 1 / (1 + mpmath.exp(-eta)), (1 - rho) / rho
    both = rising(chance * total, successes) + rising((1 - chance) * total, failures)
    return both - rising(total, failures + successes)


def assert_exact(family, y, eta, dispersion, exact):
    """The value and all five derivatives. Each may err by a small share of the row's own information."""
    with mpmath.workdps(150):
        at = mpmath.mpf(eta), mpmath.mpf(dispersion or 1e-45)
        orders = [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]
        expected = np.array([float(mpmath.diff(exact, at, order, h=min(at[1], 1) * 1e-10)) for order in orders])
    terms = family.terms(y, np.array([[eta], [dispersion]]))
    assert (terms.value + family.constant(y))[0] == pytest.approx(expected[0], rel=1e-12, abs=1e-9)
    found = np.concatenate([terms.first[:, 0], -terms.information[:, 0]])
    np.testing.assert_allclose(found, expected[1:], rtol=1e-6, atol=1e-9 * np.sqrt(np.abs(expected[3])) + 1e-12)


@pytest.mark.parametrize("alpha", [0.0, 1e-9, 0.004, 0.7, 1e3, 1e7])
@pytest.mark.parametrize("y", [0.0, 1.0, 19.0, 20.0, 4097.0, 1e8])
@pytest.mark.parametrize("misses", [-1.7, 0.6, None])
def test_nb1_keeps_its_digits(alpha, y, misses):
    eta = -30.0 if misses is None else np.log(y + 1) + misses * min(np.sqrt((1 + alpha) / (y + 1)), 3)
    assert_exact(LinearNegativeBinomial(), np.array([y]), eta, alpha, lambda e, a: log_nb1(y, e, a))


@pytest.mark.parametrize("rho", [0.0, 1e-9, 0.003, 0.4, 0.999])
@pytest.mark.parametrize("y", [(0, 2), (7, 3), (30, 0), (25, 60), (1e8, 3), (6e7, 4e7)], ids=str)
@pytest.mark.parametrize("misses", [-1.7, 0.6])
def test_the_beta_binomial_keeps_its_digits(rho, y, misses):
    failures, successes = y
    eta = np.log((successes + 0.5) / (failures + 0.5)) + misses * np.sqrt(rho + 1 / (min(y) + 1))
    counts = np.array(y, float)[:, None]
    assert_exact(BetaBinomial(), counts, eta, rho, lambda e, r: log_beta_binomial(failures, successes, e, r))


def test_a_tiny_correlation_among_many_trials_is_found_exactly():
    rng, trials, x = np.random.default_rng(3), 10**8, X[:12]
    y = rng.binomial(trials, rng.beta(expit(x) * 3e7, expit(-x) * 3e7))
    fit = pt.beta_binomial("y ~ x", {"y": y, "x": x}, trials=trials)
    (a, b, rho), error = fit.coef().estimate, fit.coef().std_error[2]

    def loglik(r):
        return sum(
            log_beta_binomial(trials - s, s, mpmath.mpf(a) + b * v, r) for s, v in zip(y.tolist(), x, strict=True)
        )

    with mpmath.workdps(60):
        value, slope, curvature = (float(mpmath.diff(loglik, rho, order, h=1e-20)) for order in range(3))
    assert fit.loglik == pytest.approx(value, abs=1e-8)
    assert abs(slope) * error < 1e-6
    assert error == pytest.approx((-curvature) ** -0.5, rel=1e-5)
    binomial = pt.binomial("y ~ x", {"y": y, "x": x}, trials=trials)
    assert fit.test_fit().statistic[0] == pytest.approx(2 * (fit.loglik - binomial.loglik), abs=1e-4)


@pytest.mark.parametrize(
    ("model", "options", "simpler", "settings"),
    [
        (pt.negbin, {"variance": "linear"}, pt.poisson, {}),
        (pt.zero_truncated, NB1, pt.zero_truncated, {"dist": "poisson"}),
        (pt.beta_binomial, {"trials": 9}, pt.binomial, {"trials": 9}),
    ],
)
def test_without_overdispersion_the_fit_is_the_simpler_model(model, options, simpler, settings):
    data = {"x": X, "y": 3 + np.random.default_rng(1).binomial(3, expit(X))}
    fit, plain = model("y ~ x", data, **options), simpler("y ~ x", data, **settings)
    assert fit.coef().estimate[2] == 0
    assert "there is no overdispersion" in fit.notes[0]
    columns = ["estimate", "std_error"]
    np.testing.assert_allclose(fit.coef()[columns][:2], plain.coef()[columns], rtol=1e-7)
    assert fit.loglik == pytest.approx(plain.loglik, abs=1e-9)
    assert pt.lr_test(plain, fit).p_value[0] == fit.test_fit().p_value[0] == 1


def test_the_log_likelihood_under_huge_frequencies():
    y = np.random.default_rng(7).integers(0, 11, ROWS)
    data = {"y": y, "copies": np.full(ROWS, 10**6)}
    fit = pt.beta_binomial("y ~ 1", data, trials=10, weights="copies", weight_type="frequency")
    logit, rho = fit.coef().estimate
    shapes = expit([logit, -logit]) * (1 / rho - 1)
    assert fit.loglik == pytest.approx(1e6 * stats.betabinom.logpmf(y, 10, *shapes).sum(), rel=1e-12)


def test_what_they_nest():
    rng = np.random.default_rng(2)
    data = {"x": X, "y": rng.binomial(8, rng.beta(12 * expit(X - 1), 12 * expit(1 - X)))}
    linear, beta = pt.negbin("y ~ 1", data, variance="linear"), pt.beta_binomial("y ~ x", data, trials=8)
    for small, large in [(pt.poisson("y ~ 1", data), linear), (pt.binomial("y ~ x", data, trials=8), beta)]:
        halved = stats.chi2.sf(2 * (large.loglik - small.loglik), 1) / 2
        assert pt.lr_test(small, large).p_value[0] == pytest.approx(halved, rel=1e-6)
        assert large.test_fit().p_value[0] == pytest.approx(halved, rel=1e-6)
    for pair in [(linear, pt.negbin("y ~ x", data)), (pt.binomial("y ~ x", data, trials=8, link="probit"), beta)]:
        with pytest.raises(pt.PolytomeError, match="not nested"):
            pt.lr_test(*pair)
    assert "beta_binomial" in str(pt.binomial("y ~ 1", data, trials=8).diagnose())


@pytest.mark.parametrize("model", [pt.zero_truncated, pt.hurdle])
def test_a_level_whose_mean_vanishes_follows_the_logarithmic_series(model):
    rng, low = np.random.default_rng(4), np.arange(ROWS) % 3 == 0
    y = np.where(low, rng.logseries(0.4, ROWS), 1 + rng.negative_binomial(2, 0.3, ROWS))
    data = {"y": y, "low": low} if model is pt.zero_truncated else {"y": [*y, 0, 0], "low": [*low, True, False]}
    with pytest.warns(pt.SeparationWarning, match="logarithmic series"):
        fit = model("y ~ low", data, **NB1)

    def misfit(logs):
        mean, alpha = np.exp(logs)
        rest = stats.nbinom(mean / alpha, 1 / (1 + alpha))
        return -stats.logser.logpmf(y[low], alpha / (1 + alpha)).sum() - (rest.logpmf(y[~low]) - rest.logsf(0)).sum()

    best = optimize.minimize(misfit, [1.0, 0.0], method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-12})
    estimates = fit.coef().estimate.to_numpy()
    assert estimates[1] == -np.inf
    np.testing.assert_allclose([estimates[0], np.log(estimates[-1])], best.x, atol=1e-6)
    if model is pt.zero_truncated:
        series = stats.logser(estimates[-1] / (1 + estimates[-1]))
        assert fit.loglik == pytest.approx(-best.fun, abs=1e-8)
        np.testing.assert_allclose(fit.predict()[low], series.mean())
        np.testing.assert_allclose(fit.residuals("pearson")[low], (y[low] - series.mean()) / series.std())


def test_the_deviance_of_nb1_is_measured_from_the_best_mean():
    y, alpha = np.array([1.0, 4, 50]), 30.0
    family = LinearNegativeBinomial()
    means = np.exp(np.linspace(0, 6, 200_001))[:, None]
    best = stats.nbinom.logpmf(y, means / alpha, 1 / (1 + alpha)).max(axis=0)
    found = family.saturated(y, np.array([np.zeros(3), np.full(3, alpha)])) + family.constant(y)
    np.testing.assert_allclose(found, best, atol=1e-8)


@pytest.mark.parametrize("trials", [1, 2, 12, 3000])
@pytest.mark.parametrize("rho", [1e-6, 0.01, 0.3, 0.95])
@pytest.mark.parametrize("eta", [-7.0, -0.4, 3.0])
def test_beta_binomial_quantile_residuals_hold_in_both_tails(trials, rho, eta):
    counts = np.arange(trials + 1.0)
    mass = stats.betabinom.pmf(counts, trials, expit(eta) * (1 / rho - 1), expit(-eta) * (1 / rho - 1))
    lower, upper = np.cumsum(mass) - 0.7 * mass, np.cumsum(mass[::-1])[::-1] - 0.3 * mass
    expected = np.where(lower < upper, stats.norm.ppf(lower), stats.norm.isf(upper))
    kept = np.flatnonzero(mass > 1e-100)[:: 1 + trials // 100]
    y, predictors = np.array([trials - counts, counts])[:, kept], np.tile([[eta], [rho]], len(kept))
    rows = FittedRows(y, predictors, expit(predictors[:1]))
    np.testing.assert_allclose(BetaBinomial().residuals("quantile", rows, 0.3)[0], expected[kept], atol=1e-5)


@pytest.mark.parametrize("most_trials", [60, 10**8])
def test_diagnostics_use_the_beta_binomials_own_variance(most_trials):
    rng = np.random.default_rng(5)
    trials = rng.integers(2, most_trials, ROWS)
    data = {"x": X, "n": trials, "y": rng.binomial(trials, rng.beta(3 * expit(X / 2), 3 * expit(-X / 2)))}
    fit = pt.beta_binomial("y ~ x", data, trials="n")
    assert fit.residuals("pearson").std() == pytest.approx(1, abs=0.1)
    assert stats.kstest(fit.residuals("quantile", seed=1), "norm").pvalue > 0.01
    assert fit.test_fit().p_value[1] > 0.01
    assert "warning" not in set(fit.diagnose().frame.verdict)
    again = pt.beta_binomial("y ~ x", {**data, "y": fit.simulate(seed=1)}, trials="n")
    assert again.coef().estimate[2] == pytest.approx(0.25, abs=0.06)


@pytest.mark.parametrize("trials", [1, 5])
def test_rows_of_one_kind_are_sent_to_binary(trials):
    y = trials * (np.random.default_rng(6).random(ROWS) < 0.4)
    with pytest.raises(pt.DataError, match="use `binary`"):
        pt.beta_binomial("y ~ x", {"y": y, "x": X}, trials=trials)


def test_intervals_of_rho_stop_at_one():
    y = np.append(1, 5 * (np.random.default_rng(6).random(ROWS - 1) < 0.4))
    fit = pt.beta_binomial("y ~ x", {"y": y, "x": X}, trials=5)
    assert fit.coef().conf_high[2] == 1
    assert 0.99 < fit.coef().estimate[2] < fit.coef(intervals="profile").conf_high[2] < 1


def test_options_that_contradict_a_linear_variance():
    data = {"y": [1, 4, 0, 2]}
    with pytest.raises(pt.OptionError, match="Leave out `size`"):
        pt.negbin("y ~ 1", data, variance="linear", size=2)
    with pytest.raises(pt.OptionError, match="dist='negbin'"):
        pt.hurdle("y ~ 1", data, dist="poisson", variance="linear")


def test_a_higher_peak_may_leave_one_group_near_the_logarithmic_series():
    rng = np.random.default_rng(28)
    x, group = rng.normal(size=300), np.arange(300) % 2
    y = rng.negative_binomial(np.exp(1 + 1.3 * x) / 0.3, 1 / 1.3)
    x[:2], y[:2] = 999, [3, 80]
    x, group, y = x[y > 0], group[y > 0], y[y > 0]

    def loss(theta):
        size = np.exp(theta[0] + theta[1] * x / 999 + theta[2] * group) / theta[3]
        counts = stats.nbinom(size, 1 / (1 + theta[3]))
        return (counts.logsf(0) - counts.logpmf(y)).sum()

    peak = optimize.minimize(loss, [-1.7, 3.7, 2.4, 22], method="Nelder-Mead", options={"fatol": 1e-8})
    fit = pt.zero_truncated("y ~ x + group", {"x": x, "group": group, "y": y}, **NB1)
    assert fit.loglik == pytest.approx(-peak.fun, abs=1e-5)
