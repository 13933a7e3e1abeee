"""Where alpha runs to infinity, a truncated negative binomial is the logarithmic series, which SciPy has."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit
from statsmodels.tools.numdiff import approx_fprime, approx_hess

import polytome as pt

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")


def skewed(seed=0, rows=500, level=1.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    y = rng.logseries(expit(level + 0.5 * x + 0.9 * rng.normal(size=rows)))
    return pd.DataFrame({"x": x, "g": rng.choice(["a", "b", "c"], rows), "y": y})


def log_series_fit(y, columns):
    """The estimates, their covariance and the log-likelihood."""

    def loss(b):
        log_odds = columns @ b
        return (y * np.logaddexp(0, -log_odds) + np.log(y * np.logaddexp(0, log_odds))).sum()

    best = optimize.minimize(loss, np.full(columns.shape[1], 0.5), method="BFGS", jac="3-point")
    return best.x, np.linalg.inv(approx_hess(best.x, loss)), -best.fun


DATA = skewed()
COLUMNS = np.column_stack([np.ones(len(DATA)), DATA.x])


@pytest.fixture(scope="module")
def fit():
    return pt.zero_truncated("y ~ x", DATA, dist="negbin")


@pytest.mark.parametrize("level", [1.0, 9.0])
def test_the_table(level):
    data = skewed(level=level, rows=2000)
    fit = pt.zero_truncated("y ~ x", data, dist="negbin")
    b, covariance, loglik = log_series_fit(data.y, np.column_stack([np.ones(len(data)), data.x]))
    table = fit.coef()
    np.testing.assert_allclose(table["estimate"], [-np.inf, b[1], np.inf], atol=1e-5)
    np.testing.assert_allclose(table["std_error"], [np.nan, covariance[1, 1] ** 0.5, np.nan], rtol=1e-3)
    assert fit.loglik == pytest.approx(loglik, abs=1e-6)
    assert len(fit.notes) == 1
    assert "logarithmic series" in fit.notes[0]


def test_predictions_effects_and_residuals(fit):
    b, covariance, _ = log_series_fit(DATA.y, COLUMNS)
    truth = stats.logser(expit(COLUMNS @ b))
    np.testing.assert_allclose(fit.predict().to_numpy().ravel(), truth.mean(), rtol=1e-5)
    chances = fit.predictions(DATA[:1], counts=[0, 1, 5])["estimate"]
    np.testing.assert_allclose(chances, stats.logser.pmf([0, 1, 5], expit(COLUMNS[0] @ b)), rtol=1e-5)
    pearson = (DATA.y - truth.mean()) / truth.std()
    np.testing.assert_allclose(fit.residuals("pearson").to_numpy().ravel(), pearson, atol=1e-4)
    uniform = stats.norm.cdf(fit.residuals("quantile").to_numpy().ravel())
    assert ((truth.cdf(DATA.y - 1) - 1e-6 < uniform) & (uniform < truth.cdf(DATA.y) + 1e-6)).all()
    assert np.isfinite(fit.residuals("deviance").to_numpy()).all()
    ones = np.mean([(fit.simulate(seed=seed).to_numpy() == 1).mean() for seed in range(10)])
    assert ones == pytest.approx(truth.pmf(1).mean(), abs=0.025)

    def effect(b):
        return (stats.logser.mean(expit(COLUMNS @ b + 0.5 * b[1])) - stats.logser.mean(expit(COLUMNS @ b))).mean()

    gradient = approx_fprime(b, effect, centered=True)
    found = fit.marginal_effects(change=0.5)[["estimate", "std_error"]].to_numpy()[0]
    np.testing.assert_allclose(found, [effect(b), np.sqrt(gradient @ covariance @ gradient)], rtol=1e-3)


def test_tests(fit):
    ratio = 2 * (log_series_fit(DATA.y, COLUMNS)[2] - log_series_fit(DATA.y, COLUMNS[:, :1])[2])
    assert fit.test_terms()["statistic"].item() == pytest.approx(ratio, abs=1e-5)
    assert fit.test_fit()["p_value"].iloc[0] < 1e-10
    profile = fit.coef(intervals="profile").iloc[1]
    assert profile["conf_low"] == pytest.approx(fit.coef()["conf_low"][1], abs=0.01)
    with pytest.raises(pt.OptionError, match="no finite estimate"):
        fit.wald("Intercept = 0")


def test_saved_and_streamed(fit, tmp_path):
    fit.save(tmp_path / "model.json")
    loaded = pt.load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.coef(), fit.coef())
    pd.testing.assert_frame_equal(loaded.predictions(DATA[:3]), fit.predictions(DATA[:3]))
    DATA.to_csv(tmp_path / "rows.csv", index=False)
    streamed = pt.zero_truncated("y ~ x", tmp_path / "rows.csv", dist="negbin", memory=4000)
    pd.testing.assert_frame_equal(streamed.coef(), fit.coef())


def test_dummies_in_place_of_the_intercept(fit):
    full, usual = (pt.zero_truncated(formula, DATA, dist="negbin") for formula in ("y ~ 0 + g + x", "y ~ g + x"))
    np.testing.assert_allclose(full.coef()["estimate"], [*[-np.inf] * 3, usual.coef()["estimate"][3], np.inf])
    contrast = full.linear_combination("g[b] - g[a]")["estimate"].item()
    assert contrast == pytest.approx(usual.coef()["estimate"][1])


def test_a_hurdle_with_a_separated_level():
    data = DATA.assign(y=DATA.y.where((DATA.index % 3 > 0) & (DATA.g != "c"), 0))
    table = pt.hurdle("y ~ x + g", data, dist="negbin").coef().set_index("term")
    positive = data[data.y > 0]
    b = log_series_fit(positive.y, np.column_stack([np.ones(len(positive)), positive.x, positive.g == "b"]))[0]
    assert table.loc["x", "estimate"].iloc[0] == pytest.approx(b[1], abs=1e-5)
    assert table.loc["alpha", "estimate"] == np.inf


@pytest.mark.parametrize("seed", [0, 9, 117])
def test_a_finite_alpha_is_kept_however_little_it_gains(seed):
    """In the last two, alpha is over 100, and gains under 0.001 on the limit."""
    rng = np.random.default_rng(seed)
    rows = rng.choice([40, 150, 600])
    x, alpha = rng.normal(size=6 * rows), rng.choice([3, 8, 30])
    y = rng.poisson(np.exp(rng.uniform(-1, 3) + 0.5 * x) * rng.gamma(1 / alpha, alpha, len(x)))
    x, y = x[y > 0][:rows], y[y > 0][:rows]
    fit = pt.zero_truncated("y ~ x", {"x": x, "y": y}, dist="negbin")
    assert np.isfinite(fit.coef()["estimate"]).all()
    assert fit.loglik > log_series_fit(y, np.column_stack([np.ones(len(x)), x]))[2] + 1e-4
    assert not fit.notes
