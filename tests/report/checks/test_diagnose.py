from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from statsmodels.stats.outliers_influence import variance_inflation_factor

import polytome as pt
from polytome.models.rowwise.diagnostics.influence import cooks_distances, variance_inflation


def warned(fit):
    return {row.check: f"{row.finding} {row.advice}" for row in fit.diagnose().warnings.itertuples()}


def test_healthy_data_seldom_raise_an_alarm(fit_true, simulate):
    results = [fit_true(simulate(600, seed)).diagnose() for seed in range(8)]
    assert sum(len(result.warnings) for result in results) <= 1
    assert not any((result.frame.verdict == "not run").any() for result in results)
    assert max(map(len, str(results[0]).splitlines())) <= 100


def test_a_sparse_cell_is_named(data):
    rows = data.assign(g=data.g.mask(data.index < 9, "<d>"))
    rows.loc[:8, "binary"] = [1] + [0] * 8
    fit = pt.binary("binary ~ g + x", rows)
    assert "g = '<d>' has 1 row of '1'" in warned(fit)["Sparse cells"]
    assert "<d>" not in fit.diagnose()._repr_html_()


def test_codes_entered_as_numbers(fit_true, simulate):
    rows = simulate(4000)
    rows["band"] = np.array([2, 4, 1, 3])[np.digitize(rows.x, [-0.7, 0, 0.7])]
    assert "C(band)" in warned(fit_true(rows, "band + z + g"))["Codes as numbers"]


def test_too_few_events(data):
    assert "Events per parameter" in warned(pt.binary("binary ~ x + z + k + g", data[:70]))


@pytest.mark.parametrize("noise", [0.1, 1e-3])
def test_variance_inflation_against_statsmodels(data, noise):
    rows = data.assign(near=data.x + noise * data.linear)
    fit, matrix = pt.binary("binary ~ x + near + z", rows), sm.add_constant(rows[["x", "near", "z"]]).to_numpy()
    expected = [variance_inflation_factor(matrix, column) for column in (1, 2, 3)]
    # The ridge that lets a full set of dummies through takes 2e-10 of the factor's square.
    assert list(variance_inflation(fit._fitted).values()) == approx(expected, rel=1e-3)
    assert "near" in warned(fit)["Variance inflation"]


def test_powers_and_interactions_are_not_inflation(data):
    fit = pt.linear("linear ~ 0 + g + year + I(year**2) + year:g + z", data.assign(year=2000 + 5 * data.x))
    assert max(variance_inflation(fit._fitted).values()) < 1.1


def test_cooks_distance_against_statsmodels(data):
    peers = {"linear": smf.ols("linear ~ x + g", data), "binary": smf.logit("binary ~ x + g", data)}
    for name, peer in peers.items():
        expected = peer.fit(disp=0).get_influence().cooks_distance[0]
        distances, rows = zip(*cooks_distances(getattr(pt, name)(f"{name} ~ x + g", data)._fitted), strict=True)
        assert list(rows) == (np.argsort(-expected)[:5] + 1).tolist()
        assert distances == approx(np.sort(expected)[::-1][:5])


def test_an_outlier_is_named_by_its_row_in_the_source(data):
    rows = data.copy()
    rows.loc[3, "x"] = np.nan
    rows.loc[99, ["x", "linear"]] = 9, -20
    assert "row 100 " in warned(pt.linear("linear ~ x", rows))["Influential rows"]


def test_each_model_has_its_own_assumption_checked(simulate):
    rows, rng = simulate(4000), np.random.default_rng(1)
    rows["spread"] = np.digitize(rng.logistic(size=4000) * np.exp(0.5 * rows.x), [-1, 1])
    rows["skewed"] = rng.random(4000) < -np.expm1(-np.exp(2 * rows.x))
    assert "nonparallel=['x']" in warned(pt.ordered("spread ~ x + z", rows))["Parallel slopes"]
    assert "negbin" in warned(pt.poisson("negbin ~ x", rows))["Overdispersion"]
    assert "Overdispersion" not in warned(pt.poisson("negbin ~ x", rows, vcov="HC1"))
    assert "HC3" in warned(pt.linear("negbin ~ x", rows))["Constant variance"]
    assert "link='cloglog'" in warned(pt.binary("skewed ~ x", rows))["Link"]


def test_checks_that_cannot_run_say_so(data):
    fit = pt.binary("binary ~ x + z", data, cluster="k")
    verdicts = fit.diagnose().frame.set_index("check").verdict
    assert (verdicts["Goodness of fit"], verdicts["Clusters"]) == ("not run", "warning")
    loaded = pt.Fit(replace(fit._fitted, sample=None)).diagnose().frame.set_index("check")
    assert loaded.verdict["Influential rows"] == "not run" and "data=" in loaded.finding["Influential rows"]


def test_grouped_rows_are_counted_as_successes_and_failures():
    rows = {"y": [1, 6, 5, 2], "g": ["a", "b", "c", "c"]}
    found = warned(pt.binomial("y ~ g", rows, trials=10))
    assert found["Sparse cells"].startswith("g = 'a' has 1 success; g = 'b' has 4 failures.")
    assert found["Events per parameter"].startswith("14 successes, the rarest outcome, for 2 slopes")
    assert "firth" in found["Sparse cells"]
    assert "firth" not in warned(pt.binomial("y ~ g", rows, trials=10, vcov="HC0"))["Sparse cells"]
