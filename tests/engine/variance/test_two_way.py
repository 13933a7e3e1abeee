"""Two-way clusters, against fixest and against the three one-way covariances that they are made of."""

import numpy as np
import pytest
from catalogue import MODELS
from models.fixed_effects.panels import panel, quietly
from numpy.testing import assert_allclose

import polytome as pt


def test_fixest():
    """Its errors for a logit are those of its last iteration but one, and so are right to about six digits."""
    fit = pt.binary("event ~ x + f", panel(), cluster=["person", "year"])
    assert_allclose(fit.coef().std_error[1], 0.11473833409, 1e-5)
    assert f"clustered by person and year; {panel().person.nunique()} and 10 clusters" in str(fit)


@pytest.mark.parametrize("name", ["linear", "multinomial", "ordered", "hurdle", "fractional", "conditional", "nested"])
def test_it_is_two_one_way_covariances_less_that_of_the_pairs(name):
    entry = MODELS[name]
    data = entry.data(600)
    unit = data.get("set", data.index)
    data = data.assign(first=unit % 101, second=unit // 2 % 60)
    data["pair"] = data["first"] * 100 + data["second"]
    fit = entry.fit(data, "x", cluster=["first", "second"])
    counts = data[["first", "second", "pair"]].nunique()
    parts = [entry.fit(data, "x", cluster=name).vcov() * (count - 1) / count for name, count in counts.items()]
    factor = 60 / 59 * (1 if name == "linear" else (fit.nobs - 1) / (fit.nobs - len(fit.coef())))
    assert_allclose(fit.vcov(), factor * (parts[0] + parts[1] - parts[2]), 1e-6, 1e-12)


def test_a_repair_leaves_no_variance_at_zero_and_does_not_depend_on_units():
    data, options = panel(), {"cluster": ["person", "year"]}
    with pytest.warns(pt.PolytomeWarning, match="negative variance"):
        fit = pt.linear("score ~ x + f", data, **options)
    assert np.linalg.eigvalsh(fit.vcov()).min() > 1e-4
    other = quietly(pt.linear, "score ~ x + f", data.assign(x=1000 * data.x + 50), reference={"f": "c"}, **options)
    assert_allclose(fit.coef().std_error[1], 1000 * other.coef().std_error[1], 1e-8)
    assert_allclose(fit.wald("f").statistic, other.wald("f").statistic, 1e-8)


def test_dummies_for_the_clusters_have_no_errors_and_leave_the_slope_alone():
    data, options = panel(), {"cluster": ["person", "year"]}
    with pytest.warns(pt.PolytomeWarning, match="No standard error"):
        table = pt.linear("score ~ x + C(year)", data, **options).coef()
    assert list(table.term[table.std_error.notna()]) == ["x"]
    absorbed = pt.linear("score ~ x", data, absorb="year", **options).coef()
    # Absorbed effects within the clusters are not counted in n - K.
    assert_allclose(table.std_error[1] ** 2 * (400 - 11), absorbed.std_error[0] ** 2 * (400 - 2), 1e-7)


def test_a_comparison_of_two_fits_has_both_kinds_of_cluster():
    data = panel().assign(firm=lambda rows: rows.index % 60, pair=lambda rows: 60 * rows.person + rows.firm)

    def variance(cluster, count):
        fits = [quietly(pt.linear, f"score ~ {right}", data, cluster=cluster) for right in ("x", "x + trait")]
        return pt.compare(*fits, "x").std_error[0] ** 2 * (count - 1) / count

    first, second, pairs = (variance(name, data[name].nunique()) for name in ("person", "firm", "pair"))
    assert_allclose(variance(["person", "firm"], min(data.person.nunique(), 60)), first + second - pairs, 1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": ["person", "firm", "year"]}, "one way or two"),
        ({"cluster": ["person", "person"]}, "twice"),
        ({"cluster": ["person", "one"]}, "one cluster of 'one'"),
        ({"cluster": ["person", "gap"]}, "'gap' is missing in row 1"),
        ({"cluster": ["person", "year"], "strata": "firm"}, "give one column"),
        ({"cluster": ["person", "year"], "vcov": "jackknife"}, "give one column"),
    ],
)
def test_refusals(options, message):
    data = panel().assign(one=1, gap=lambda rows: rows.year.where(rows.index > 0))
    with pytest.raises(pt.PolytomeError, match=message):
        pt.linear("score ~ x", data, **options)
