"""One grouping factor: the approximation and its derivatives, the choice of points, and what is refused."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from catalogue import MODELS
from scipy import optimize, special

import polytome as pt
from polytome.models.mixed import climb

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")


def panel(groups=40, size=5, sd=1.0, seed=0):
    rng = np.random.default_rng(seed)
    g, x = rng.permutation(np.repeat(np.arange(groups), size)), rng.normal(size=groups * size)
    index = 0.7 * x + sd * rng.normal(size=groups)[g]
    return pd.DataFrame({"g": g, "x": x, "index": index, "y": (index + rng.logistic(size=len(g)) > 0).astype(int)})


def log_posterior(rows, parameters, u):
    intercept, slope, sd = parameters
    eta = intercept + slope * rows.x.to_numpy() + sd * np.asarray(u)[..., None]
    return special.log_expit(np.where(rows.y, eta, -eta)).sum(axis=-1) - np.square(u) / 2


def adaptive_loglik(data, parameters, points):
    nodes, weights = np.polynomial.hermite_e.hermegauss(points)
    total = 0.0
    for _, rows in data.groupby("g"):

        def chances(u, rows=rows):
            return special.expit(parameters[0] + parameters[1] * rows.x.to_numpy() + parameters[2] * u)

        y = rows.y.to_numpy()
        mode = optimize.brentq(lambda u, y=y, p=chances: parameters[2] * (y - p(u)).sum() - u, -50, 50, xtol=1e-14)
        spread = (1 + parameters[2] ** 2 * (chances(mode) * (1 - chances(mode))).sum()) ** -0.5
        heights = log_posterior(rows, parameters, mode + spread * nodes) + nodes**2 / 2
        total += special.logsumexp(heights, b=spread * weights / weights.sum())
    return total


@pytest.mark.parametrize("points", [1, 2, 5])
def test_a_given_rule_is_maximised_with_its_modes_moving(points):
    data = panel(20, sd=3)
    fit = pt.binary("y ~ x + (1 | g)", data, quadrature=points)
    estimates = fit.coef().estimate.to_numpy()
    assert fit.loglik == pytest.approx(adaptive_loglik(data, estimates, points), abs=1e-8)
    for step in 1e-4 * np.eye(3):
        assert abs(np.subtract(*(adaptive_loglik(data, estimates + each, points) for each in (step, -step)))) < 1e-9


def test_wide_effects_get_the_points_that_they_need():
    data, grid = panel(60, sd=6), np.linspace(-9, 9, 1801)
    fit, laplace = pt.binary("y ~ x + (1 | g)", data), pt.binary("y ~ x + (1 | g)", panel(60, sd=12), quadrature=1)
    heights = [log_posterior(rows, fit.coef().estimate, grid) for _, rows in data.groupby("g")]
    exact = (special.logsumexp(heights, axis=1) - special.logsumexp(-(grid**2) / 2)).sum()
    assert fit.loglik == pytest.approx(exact, abs=2e-4) and "exact, by adaptive quadrature" in str(fit)
    assert "Laplace's approximation may be far off" in laplace.notes[0] and "exact," not in str(laplace)


@pytest.mark.parametrize("sd", [0.5, 3])
def test_points_that_a_sample_of_groups_proposes_are_enough(sd, monkeypatch):
    data = panel(5_000, sd=sd)
    fine = pt.binary("y ~ x + (1 | g)", data, quadrature=101)
    monkeypatch.setattr(climb, "_PRECISE", np.inf)
    fit = pt.binary("y ~ x + (1 | g)", data)
    assert fit.loglik == pytest.approx(fine.loglik, abs=2e-4) and "exact, by adaptive quadrature" in str(fit)
    assert ((fit.coef().estimate - fine.coef().estimate).abs() < 1e-4 * fine.coef().std_error).all()


_FAMILIES = ["multinomial", "multinomial-counts", "cloglog", "beta-binomial", "partial", "adjacent", "continuation"]
_FAMILIES += ["location-scale", "stereotype", "poisson", "nb1", "zero-inflated-negbin", "hurdle", "truncated"]


@pytest.mark.parametrize(("name", "points"), [(name, 1 + 2 * (place % 2)) for place, name in enumerate(_FAMILIES)])
def test_derivatives_are_exact_in_every_family(name, points):
    data = MODELS[name].data(150).assign(school=lambda rows: rows.school % 8)
    options = {"quadrature": 1, "weights": "copies", "weight_type": "frequency"}
    fitted = MODELS[name].fit(data, "x + g + (x | school)", **options)._fitted
    likelihood, chunks = replace(fitted.model, points=points).likelihood, fitted.sample.compact
    rng = np.random.default_rng(0)
    theta = fitted.estimate.theta + rng.uniform(0.01, 0.05, likelihood.size)
    theta[likelihood.places[0]] = rng.uniform(0.3, 0.8, likelihood.factor.size)
    total, step = likelihood.total(theta, chunks, True), 1e-5 * rng.normal(size=len(theta))
    above, below = (likelihood.total(theta + each, chunks, False) for each in (step, -step))
    assert (above.value - below.value) / 2 == pytest.approx(total.gradient @ step, rel=1e-5)
    np.testing.assert_allclose((below.gradient - above.gradient) / 2, total.information @ step, 1e-4, 1e-8)


def test_many_groups_in_blocks_give_what_a_few_give_many_times_over():
    few = panel(60, size=8)
    many = pd.concat([few.assign(g=few.g + 60 * copy) for copy in range(52)])
    small, large = (pt.binary("y ~ x + (1 | g)", data, quadrature=3).coef() for data in (few, many))
    np.testing.assert_allclose(large.estimate, small.estimate, 1e-6)
    np.testing.assert_allclose(large.std_error * 52**0.5, small.std_error, 1e-5)


def test_the_origin_and_unit_of_a_slope_do_not_matter():
    data = panel(size=8, seed=2)
    near, far = (pt.binary("y ~ x + (x | g)", data.assign(x=x)) for x in (data.x, 2000 + 1000 * data.x))
    assert far.loglik == pytest.approx(near.loglik, abs=1e-4)
    np.testing.assert_allclose(far.predict(), near.predict(), atol=1e-4)
    assert 1000 * far.coef().estimate[3] == pytest.approx(near.coef().estimate[3], 1e-3)


def test_double_bars_are_separate_terms():
    data = panel(size=8, seed=2).eval("x = x + 1")
    bars, terms = (pt.binary(f"y ~ x + {random}", data) for random in ("(x || g)", "(1 | g) + (0 + x | g)"))
    pd.testing.assert_frame_equal(pd.DataFrame(bars.coef()), pd.DataFrame(terms.coef()))
    assert list(bars.coef().term[2:]) == ["sd[Intercept|g]", "sd[x|g]"]


def test_a_multinomial_does_not_depend_on_its_base():
    data = MODELS["multinomial"].data(120).eval("school = 4 * (kind == 'p') * event + school % 6")
    first, other = (pt.multinomial("kind ~ x + (1 | school)", data, base=base, quadrature=1) for base in "pr")
    relabelled = pt.multinomial("kind ~ x + (1 | school)", data.replace({"kind": {"r": "a"}}), quadrature=1)
    for fit in (first.rebase("r"), relabelled):
        np.testing.assert_allclose(fit.coef().estimate, other.coef().estimate, atol=1e-5)
        np.testing.assert_allclose(fit.random_effects().estimate, other.random_effects().estimate, atol=1e-5)


def test_a_variance_of_zero_gives_the_fit_without_it():
    data = panel(size=8, sd=0, seed=4)
    fit, plain = pt.binary("y ~ x + (x | g)", data), pt.binary("y ~ x", data)
    np.testing.assert_allclose(fit.coef().std_error, [*plain.coef().std_error, np.nan, np.nan, np.nan], 1e-6)
    assert list(fit.coef().estimate[2:4]) == [0, 0] and "simpler model with no random effects" in fit.notes[0]
    assert list(fit.test_variances().p_value) == [1, 1] and fit.icc().estimate[0] == 0
    assert "separation" not in str(fit.explain()) + str(fit)


def test_a_perfect_correlation_is_reported():
    fit = pt.binary("y ~ x + (x | g)", panel(size=8, sd=0, seed=2))
    last = fit.coef().iloc[-1]
    assert last.estimate == 1 and np.isnan(last.std_error) and "cor[Intercept,x|g] = 1" in fit.notes[0]


def test_the_ratio_test_knows_bounds_and_approximations():
    data = panel(size=8).assign(h=lambda rows: rows.index % 7)
    randoms = ["", "+ (1 | g)", "+ (x || g)", "+ (x | g)", "+ (1 | g) + (1 | h)", "+ (x | h)"]
    plain, intercept, apart, both, crossed, other = (pt.binary(f"y ~ x {random}", data) for random in randoms)
    assert pt.lr_test(plain, intercept).p_value[0] == pytest.approx(intercept.test_variances().p_value[0], 1e-4)
    assert pt.lr_test(intercept, both).p_value[0] == pytest.approx(both.test_variances().p_value[1], 1e-3)
    assert pd.isna(pt.lr_test(apart, both).note[0])
    without_intercept = pt.binary("y ~ x + (0 + x | g)", data)
    assert both.test_variances().statistic[0] == pytest.approx(2 * (both.loglik - without_intercept.loglik), abs=1e-3)
    with pytest.raises(pt.OptionError, match="quadrature=1"):
        pt.lr_test(intercept, crossed)
    with pytest.raises(pt.PolytomeError, match="lacks some"):
        pt.lr_test(intercept, other)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + (1 | one)", {}, "All rows are in one group"),
        ("y ~ x + (1 | row)", {}, "Every row has a group of 'row' to itself"),
        ("y ~ x + (1 | school)", {}, "no column 'school'"),
        ("y ~ x + (odd | g)", {}, "'odd' never varies within a group"),
        ("odd ~ x + (1 | g)", {}, "'odd' never varies within a group of 'g', so the variance"),
        ("sure ~ x + (1 | g)", {}, "infinite, or too large"),
        ("y ~ C(g) + (1 | g)", {}, "leaves nothing for a random intercept"),
        ("y ~ x + (1 | odd/g) + (1 | g)", {}, "make the same groups"),
        ("y ~ x + (1 | g) + (x | g)", {}, "two random effects of 'Intercept'"),
        ("y ~ x + (C(row) | g)", {}, "the limit is 20"),
        ("y ~ x + (x + index | g)", {"quadrature": 100}, "the limit is 200,000"),
        ("y ~ x + 1 | g", {}, "Random effects are written as"),
        ("y ~ x", {"quadrature": 3}, "is for random effects"),
        ("y ~ x + (1 | g)", {"weights": "one", "weight_type": "sampling"}, "no sampling weights.*cluster='g'"),
        ("y ~ x + (1 | g)", {"strata": "odd"}, "survey design.*cluster='g'"),
        ("y ~ x + (1 | g)", {"vcov": "HC1"}, "cluster='g'"),
        ("y ~ x + (1 | g)", {"penalty": "firth"}, "no penalty"),
        ("y ~ x + (1 | g)", {"link": "log"}, "above one"),
        ("y ~ x + (1 | g)", {"cluster": "row"}, "lie in several clusters"),
    ],
)
def test_refusals(formula, options, message):
    data = panel(seed=1).eval("one = 1 \n odd = g % 2").assign(row=range(200), sure=lambda rows: rows["index"] > 0)
    with pytest.raises(pt.PolytomeError, match=message):
        pt.binary(formula, data, **options)


def test_rows_with_no_group_are_left_out_and_counted():
    data = panel()
    fit = pt.binary("y ~ x + (1 | g)", data.assign(g=data.g.where(data.index > 2)))
    assert fit.loglik == pytest.approx(pt.binary("y ~ x + (1 | g)", data[3:]).loglik)
    assert "3 rows have no g" in fit.notes[0] and "40, of sizes 4 to 5" in str(fit)


def test_dask_needs_whole_groups():
    dd = pytest.importorskip("dask.dataframe")
    data = panel().assign(g=lambda rows: "school " + rows.g.astype(str), h=lambda rows: rows.index % 7)
    parts = dd.from_pandas(data.sort_values("g", ignore_index=True), npartitions=4)
    fit, wanted = (pt.binary("y ~ x + (1 | g)", rows) for rows in (parts, data))
    for method in (pt.Fit.coef, pt.Fit.random_effects, pt.Fit.marginal_effects):
        pd.testing.assert_frame_equal(pd.DataFrame(method(fit)), pd.DataFrame(method(wanted)), atol=1e-6)
    with pytest.raises(pt.DataError, match="more than one file or partition"):
        pt.binary("y ~ x + (1 | g)", dd.from_pandas(data, npartitions=4))
    with pytest.raises(pt.OptionError, match="all rows at once"):
        pt.binary("y ~ x + (1 | g) + (1 | h)", parts)
