"""Count families far out in their predictors."""

import mpmath
import numpy as np
import pytest

import polytome as pt
from polytome.families.counts.poisson import NegativeBinomial, Poisson
from polytome.families.counts.truncated import ZeroTruncated


@pytest.mark.parametrize("log_mean", [150.0, 300.0, 5000.0])
def test_a_negative_binomial_whose_mean_overflows(log_mean):
    def log_probability(alpha):
        size, odds = 1 / alpha, alpha * mpmath.exp(log_mean)
        return mpmath.log(mpmath.binomial(size + 2, 3)) + 3 * mpmath.log(odds) - (3 + size) * mpmath.log1p(odds)

    family, y = NegativeBinomial(), np.array([3.0])
    terms = family.terms(y, np.array([[log_mean], [0.7]]))
    found = [terms.value[0] + family.constant(y)[0], terms.first[1, 0], -terms.information[2, 0]]
    np.testing.assert_allclose(found, [float(mpmath.diff(log_probability, 0.7, order)) for order in range(3)], 1e-10)


def test_a_truncated_count_pays_in_full_for_a_vanishing_mean():
    values = ZeroTruncated(Poisson()).terms(np.array([1.0, 3.0]), np.full((1, 2), -80_000.0)).value
    np.testing.assert_allclose(values, [0, -160_000], atol=1e-9)


@pytest.mark.parametrize("dist", ["poisson", "negbin"])
def test_an_uncrossed_hurdle_predicts_zero_whatever_its_count(dist):
    """The count's slope is minus infinity, so its mean is infinite just where no count is positive."""
    x = np.repeat([-1, 0, 1], 20)
    y = np.concatenate([np.zeros(20), np.tile([0, 1, 2, 5], 5), np.ones(20)])
    with pytest.warns(pt.SeparationWarning):
        fit = pt.hurdle("y ~ x", {"x": x, "y": y}, dist=dist)
    np.testing.assert_allclose(fit.predict({"x": [-1, 0, 1]}).to_numpy().ravel(), [0, 2, 1])
    np.testing.assert_allclose(fit.predictions({"x": [-1]}, counts=[0, 1])["estimate"], [1, 0])
    for kind in ("pearson", "deviance", "quantile"):
        assert np.isfinite(fit.residuals(kind).to_numpy()).all()
    assert not fit.simulate(seed=1).to_numpy()[:20].any()
