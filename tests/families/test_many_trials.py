"""Grouped outcomes with very many people in a row, against arithmetic of fifty digits."""

import mpmath
import numpy as np
import pytest
from scipy.special import softmax

import polytome as pt

X = np.linspace(-1, 1, 12)


def exact(counts, coefficients):
    """The log-likelihood of counts (K, n), and each row's deviance."""
    loglik, deviances = 0, []
    with mpmath.workdps(50):
        for x, row in zip(X, counts.T.tolist(), strict=True):
            odds = [1, *(mpmath.exp(mpmath.mpf(a) + mpmath.mpf(b) * x) for a, b in coefficients)]
            pairs = [(count, own / sum(odds)) for count, own in zip(row, odds, strict=True)]
            loglik += mpmath.loggamma(sum(row) + 1) + sum(y * mpmath.log(p) - mpmath.loggamma(y + 1) for y, p in pairs)
            deviances.append(float(2 * sum(y * mpmath.log(y / (sum(row) * p)) for y, p in pairs)))
    return float(loglik), np.array(deviances)


@pytest.mark.parametrize("trials", [9_999, 10**8, 10**11, 10**14])
@pytest.mark.parametrize("outcomes", [2, 3])
def test_the_likelihood_and_the_deviance_keep_their_digits(trials, outcomes):
    chances = softmax(np.outer(0.3 + X, range(outcomes)), axis=1)
    counts = np.random.default_rng(0).multinomial(trials, chances).T
    data = {"x": X, **dict(zip("abc", counts, strict=False))}
    fit = pt.binomial("b ~ x", data, trials=trials) if outcomes == 2 else pt.multinomial("a + b + c ~ x", data)
    loglik, deviances = exact(counts, fit.coef()["estimate"].to_numpy().reshape(-1, 2))
    assert fit.loglik == pytest.approx(loglik, abs=1e-7)
    np.testing.assert_allclose(fit.residuals("deviance").to_numpy().ravel() ** 2, deviances, atol=1e-7)
    assert fit.test_fit().set_index("test")["statistic"]["Deviance"] == pytest.approx(deviances.sum(), abs=1e-7)


@pytest.mark.parametrize("trials", [10**8, 10**12])
@pytest.mark.parametrize("outcomes", [2, 3])
def test_likelihood_ratios_keep_their_digits(trials, outcomes, tmp_path):
    counts = np.random.default_rng(0).multinomial(trials, softmax(range(outcomes)), len(X)).T
    data = {"x": X, **dict(zip("abc", counts, strict=False))}
    fit = pt.binomial("b ~ x", data, trials=trials) if outcomes == 2 else pt.multinomial("a + b + c ~ x", data)
    loglik = exact(counts, fit.coef()["estimate"].to_numpy().reshape(-1, 2))[0]
    totals = counts.sum(axis=1)
    null_loglik = exact(counts, [(np.log(total / totals[0]), 0.0) for total in totals[1:]])[0]
    fit.save(tmp_path / "fit.json")
    for stats in (fit.stats(), pt.load(tmp_path / "fit.json").stats()):
        assert stats["null_loglik"] == pytest.approx(null_loglik, abs=1e-7)
        assert stats["model_statistic"] == pytest.approx(2 * (loglik - null_loglik), abs=1e-7)
    assert fit.test_terms(method="lr").statistic[0] == pytest.approx(2 * (loglik - null_loglik), abs=1e-7)
