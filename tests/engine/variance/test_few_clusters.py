"""A handful of clusters says little about a variance, and the tests allow for that."""

import numpy as np
import pytest
from scipy import stats

import polytome as pt


def noise(clusters, seed):
    rng, rows = np.random.default_rng(seed), 60 * clusters
    return {"y": rng.integers(2, size=rows), "x": rng.normal(size=rows), "school": np.arange(rows) % clusters}


@pytest.mark.parametrize(
    ("clusters", "reference"), [(2, stats.t(1)), (9, stats.t(8)), (10, stats.norm())], ids=["2", "9", "10"]
)
@pytest.mark.parametrize("model", [pt.binary, pt.poisson])
def test_under_ten_clusters_every_model_has_t_tests(model, clusters, reference, tmp_path):
    data = noise(clusters, 0)
    model("y ~ x", data, cluster="school").save(tmp_path / "fit.json")
    fit = pt.load(tmp_path / "fit.json", data=data)
    for table in (fit.coef(), fit.marginal_effects()):
        np.testing.assert_allclose(table.p_value, 2 * reference.sf(abs(table.estimate / table.std_error)))
        np.testing.assert_allclose(table.conf_high, table.estimate + reference.ppf(0.975) * table.std_error)
    np.testing.assert_allclose(fit.test_terms().p_value, fit.coef().p_value[1])


def test_two_clusters_seldom_make_noise_significant():
    """A z test would reject about 30 of these."""
    p_values = np.array([pt.binary("y ~ x", noise(2, seed), cluster="school").coef().p_value[1] for seed in range(100)])
    assert np.count_nonzero(p_values < 0.05) <= 10
