"""The location-scale model, against R's ordinal::clm and against its own definition."""

import warnings

import numpy as np
import pandas as pd
import pytest
from catalogue import repeated, simulate
from scipy.optimize import minimize
from scipy.special import expit, log_expit, ndtr

import polytome as pt

DATA = simulate()
# clm(outcome ~ x + g, scale = ~ z + g): the log-likelihood, the estimates and their errors.
CLM = {
    ("rank", "logit"): (
        -533.24627851,
        [0.5626724, -0.6699926, -1.480303, -0.2120238, 1.329934, 0.08089447, -0.05550504],
        [0.1658119, 0.268379, 0.362321, 0.1797883, 0.2926766, 0.07560156, 0.1236097],
    ),
    ("rank", "probit"): (
        -533.356401671,
        [0.3250193, -0.4000974, -0.8805153, -0.1243786, 0.7775856, 0.07004119, -0.05309922],
        [0.09294161, 0.1548526, 0.2057195, 0.1067113, 0.1641247, 0.0715478, 0.1162766],
    ),
    ("rank", "cloglog"): (
        -534.424611486,
        [0.3333084, -0.4516719, -1.567007, -0.5794074, 0.3588635, 0.07370206, 0.03997442],
        [0.09523174, 0.1737655, 0.3447644, 0.1675199, 0.1184817, 0.07384458, 0.1198335],
    ),
    ("rank", "loglog"): (
        -535.036762083,
        [0.3139995, -0.363583, -0.4385755, 0.2877807, 1.384219, 0.05187256, -0.1544277],
        [0.09821444, 0.1536672, 0.1417123, 0.1130156, 0.282624, 0.07657395, 0.1246732],
    ),
    ("event", "logit"): (
        -256.450319715,
        [0.5762894, -0.8757049, -0.3713878, -0.02130052, 0.2075825],
        [0.3072849, 0.5330813, 0.2624037, 0.2008058, 0.4250061],
    ),
}


@pytest.mark.parametrize(("outcome", "link"), CLM)
@pytest.mark.filterwarnings("ignore:Where every scale variable is zero")
def test_matches_clm(outcome, link):
    loglik, estimates, errors = CLM[outcome, link]
    fit = pt.ordered(f"{outcome} ~ x + g", DATA, scale="z + g", link=link)
    assert fit.loglik == pytest.approx(loglik, abs=1e-7)
    np.testing.assert_allclose(fit.coef().estimate, estimates, 2e-6)
    np.testing.assert_allclose(fit.coef().std_error, errors, 2e-6)


def test_effects_pass_through_both_equations():
    fit = pt.ordered("rank ~ x + z", DATA, scale="z")
    slope_x, slope_z, *cuts, spread = fit.coef().estimate

    def shares(z):
        below = expit((np.array(cuts)[:, None] - (slope_x * DATA.x + slope_z * z).to_numpy()) / np.exp(spread * z))
        return np.diff(below.mean(axis=1), prepend=0, append=1)

    z = DATA.z.to_numpy()
    np.testing.assert_allclose(fit.marginal_effects("z").estimate, (shares(z + 1e-5) - shares(z - 1e-5)) / 2e-5, 1e-6)


def test_a_far_origin_rescales_only_slopes_and_cuts():
    near = pt.ordered("rank ~ x + g", DATA, scale="z")
    with pytest.warns(pt.PolytomeWarning, match="center"):
        far = pt.ordered("rank ~ x + g", DATA.assign(z=DATA.z + 2010), scale="z")
    *rest, spread = near.coef().estimate
    np.testing.assert_allclose(far.coef().estimate, [*np.multiply(rest, np.exp(2010 * spread)), spread], 1e-6)
    assert far.loglik == pytest.approx(near.loglik, abs=1e-9)
    for result in (lambda fit: fit.marginal_effects().std_error, lambda fit: fit.test_terms(method="wald").statistic):
        np.testing.assert_allclose(result(far), result(near), 1e-6)


def test_a_far_origin_warns_even_if_the_spread_hardly_changes():
    # Every row comes in both years, so the year's coefficient is zero, and only its error reaches the slopes.
    data = pd.concat([DATA.assign(year=2010), DATA.assign(year=2020)])
    with pytest.warns(pt.PolytomeWarning, match="poorly known.*center"):
        far = pt.ordered("rank ~ x", data, scale="year")
    assert far.coef().p_value[0] > 0.5
    assert pt.ordered("rank ~ x", data, scale="center(year)").coef().p_value[0] < 0.001


def test_an_origin_beyond_any_number_gives_the_units_of_the_mean():
    with pytest.warns(pt.PolytomeWarning, match="units of the spread of a typical row"):
        far = pt.ordered("rank ~ x", DATA.assign(z=DATA.z + 1e6), scale="z").coef()
    centred = pt.ordered("rank ~ x", DATA, scale="center(z)").coef()
    np.testing.assert_allclose(far[["estimate", "std_error"]], centred[["estimate", "std_error"]], 1e-6)


def test_a_far_value_that_makes_its_row_certain_changes_nothing():
    stray = DATA.head(1).assign(rank=4, x=30.0, z=-1e5)
    with warnings.catch_warnings(action="ignore", category=pt.PolytomeWarning):
        fit = pt.ordered("rank ~ x + g", pd.concat([DATA, stray]), scale="z + g")
    np.testing.assert_allclose(fit.coef().estimate, CLM["rank", "logit"][1], 2e-6)


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
def test_a_middle_level_under_a_huge_spread_keeps_its_digits():
    rng = np.random.default_rng(1)
    x, z = rng.normal(size=(2, 2000))
    y = np.digitize(x + rng.logistic(size=2000) * np.exp(z / 2), [-0.7, 0.7])
    y[0], z[0] = 1, 120.0

    def loss(theta):
        cuts = np.array([-np.inf, *theta[1:3], np.inf])[[y, y + 1]]
        low, high = (cuts - theta[0] * x) / np.exp(theta[3] * z)
        # The difference of two logistic probabilities, as a product in which nothing cancels.
        return -np.log(expit(high) * expit(-low) * -np.expm1(low - high)).sum()

    peak = minimize(loss, [1, -0.7, 0.7, 0.3], method="Nelder-Mead", options={"fatol": 1e-10, "xatol": 1e-7})
    fit = pt.ordered("y ~ x", {"x": x, "y": y, "z": z}, scale="z")
    assert peak.x[3] * z[0] > 30
    assert fit.loglik == pytest.approx(-peak.fun, abs=1e-7)
    np.testing.assert_allclose(fit.coef().estimate, peak.x, 1e-5)


def test_tests_of_terms_match_refits_and_expanded_rows():
    fit = pt.ordered("rank ~ x + g", DATA, scale="z + g")
    smaller = [("g", "z + g"), ("x", "z"), ("x + g", "g")]
    tests = [pt.lr_test(pt.ordered(f"rank ~ {right}", DATA, scale=scale), fit) for right, scale in smaller]
    np.testing.assert_allclose(fit.test_terms().statistic, [test.statistic[0] for test in tests], 1e-6)
    weighted = pt.ordered("rank ~ x + g", DATA, scale="z + g", weights="copies", weight_type="frequency")
    expanded = pt.ordered("rank ~ x + g", repeated(DATA), scale="z + g")
    np.testing.assert_allclose(*(each.test_terms(method="wald").statistic for each in (weighted, expanded)), 1e-6)


def test_it_nests_the_plain_model_and_is_nested_in_free_slopes():
    plain, fit = pt.ordered("rank ~ x + g", DATA), pt.ordered("rank ~ x + g", DATA, scale="f")
    assert pt.lr_test(plain, fit).df[0] == 2
    assert pt.lr_test(fit, pt.ordered("rank ~ x + g", DATA, scale="f", nonparallel="g")).df[0] == 2
    with pytest.raises(pt.OptionError, match="not nested"):
        pt.lr_test(pt.ordered("rank ~ x + g", DATA, scale="z"), fit)


def test_free_slopes_predict_as_defined():
    fit = pt.ordered("rank ~ g + x", DATA, scale="z", nonparallel="g")
    slope, *rest, spread = fit.coef().estimate
    own, cuts = np.reshape(rest, (2, 3, 1))
    below = expit(
        (cuts - own * (DATA.g == "v").to_numpy() - slope * DATA.x.to_numpy()) / np.exp(spread * DATA.z.to_numpy())
    )
    np.testing.assert_allclose(fit.predict(), np.diff(below, axis=0, prepend=0, append=1).T, 1e-9)


def test_diagnose_and_test_parallel_point_to_it():
    rng = np.random.default_rng(0)
    wide = rng.integers(0, 2, 3000)
    data = {"wide": wide, "y": np.searchsorted([-1, 0, 1], (1 + 2 * wide) * rng.logistic(size=3000))}
    fit = pt.ordered("y ~ wide", data)
    assert "scale=['wide']" in " ".join(str(fit.diagnose()).split())
    assert "`scale`" in fit.test_parallel().note[0]


@pytest.mark.parametrize("group", ["a", "c"])
@pytest.mark.parametrize(
    ("values", "fate"),
    [([2], "runs to zero"), ([2, 3], "runs to zero"), ([1, 4], "runs to infinity"), ([4], "cannot be measured")],
)
def test_a_group_without_a_finite_spread_is_named(group, values, fate):
    data = DATA.assign(rank=np.where(DATA.f == group, np.resize(values, len(DATA)), DATA["rank"]))
    with pytest.raises(pt.ConvergenceError, match=f"f = '{group}' {fate}"):
        pt.ordered("rank ~ f", data, scale="f")


def test_a_group_is_blamed_before_a_number_with_a_larger_coefficient():
    rng = np.random.default_rng(0)
    x, group = rng.uniform(-2, 2, 200), np.where(np.arange(200) < 3, "rare", "common")
    x[:3] = 0.0
    y = np.digitize(x + rng.logistic(size=200) * np.exp(2 * x), [-0.7, 0.7])
    data = {"x": x, "group": group, "y": np.where(group == "rare", 1, y)}
    with pytest.raises(pt.ConvergenceError, match="group = 'rare' runs to zero"):
        pt.ordered("y ~ x + group", data, scale="x + group")


def with_a_stray_value(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=60)
    y = np.digitize(x / 2 + rng.logistic(size=60) * np.exp(-0.2 * x), [-0.7, 0.7])
    x[0], y[0] = 99999, 0
    return x, y


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
@pytest.mark.parametrize("seed", [0, 6, 12])
def test_a_stray_row_is_excused_by_a_spread_that_outgrows_its_location(seed):
    x, y = with_a_stray_value(seed)

    def loss(theta):
        cuts = np.array([-np.inf, *theta[2:], np.inf])[[y, y + 1]]
        below, up_to = ndtr((cuts - theta[0] * x) / np.exp(theta[1] * x / x[0]))
        return -np.log(up_to - below).sum()

    peak = minimize(loss, [0.3, 13, -0.4, 0.4], method="Nelder-Mead", options={"fatol": 1e-10, "maxfev": 3000})
    fit = pt.ordered("y ~ x", {"x": x, "y": y}, scale="x", link="probit")
    assert fit.loglik == pytest.approx(-peak.fun, abs=1e-6)


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
def test_a_stray_value_that_leaves_no_maximum_is_named():
    x, y = with_a_stray_value(10)
    with pytest.raises(pt.ConvergenceError, match=r"as at x = 99999.*`missing`"):
        pt.ordered("y ~ x", {"x": x, "y": y}, scale="x", link="probit")


def test_separation_in_the_location_gives_the_limiting_model():
    with pytest.warns(pt.SeparationWarning, match="f = 'c'"):
        fit = pt.ordered("rank ~ x + f", DATA.assign(rank=DATA["rank"].mask(DATA.f == "c", 4)), scale="z")
    rest = pt.ordered("rank ~ x + f", DATA[DATA.f != "c"], scale="z").coef()
    assert fit.coef().estimate[2] == np.inf
    np.testing.assert_allclose(fit.coef().drop(2)[["estimate", "std_error"]], rest[["estimate", "std_error"]], 1e-6)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("event ~ g", {}, "not identified for 'g'"),
        ("event ~ x * g", {}, "not identified for 'g'"),
        ("rank ~ g", {"nonparallel": "g"}, "not identified for 'g'"),
        ("rank ~ x", {"family": "adjacent"}, "no latent variable"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(pt.PolytomeError, match=message):
        pt.ordered(formula, DATA, scale="g", **options)


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
def test_a_handful_of_heavy_rows_may_favour_the_opposite_spread():
    rng = np.random.default_rng(2)
    x = np.append([-0.09, -1.11, -0.98, -1.94, 0.92, 999], rng.normal(size=78))
    y = np.append([1, 1, 0, 0, 0, 0], rng.integers(0, 3, 78))
    weights = np.where(np.arange(84) < 5, 1e6, 1.0)

    def loss(theta):
        cuts = np.array([-np.inf, *theta[2:], np.inf])[[y, y + 1]]
        below, up_to = (cuts - theta[0] * x) / np.exp(np.maximum(theta[1] * x, -100))
        return -weights @ (log_expit(up_to) + log_expit(-below) + np.log(-np.expm1(below - up_to)))

    peak = minimize(loss, [-3, -2, -2, 50], method="Nelder-Mead", options={"fatol": 1e-7, "maxfev": 3000})
    fit = pt.ordered("y ~ x", {"x": x, "y": y, "w": weights}, scale="x", weights="w", weight_type="frequency")
    assert fit.loglik == pytest.approx(-peak.fun, abs=1e-3)


def test_an_offset_is_in_units_of_the_spread_at_the_origin():
    data = DATA.assign(z=DATA.z + 3, known=0.4 * DATA.z**2)
    fit = pt.ordered("rank ~ x", data, scale="z", offset="known")
    y = pd.factorize(data["rank"], sort=True)[0]

    def deviance(parameters):
        slope, *cuts, spread = parameters
        location = (slope * data.x + data.known).to_numpy()
        below = expit((np.array([-np.inf, *cuts, np.inf])[:, None] - location) / np.exp(spread * data.z.to_numpy()))
        return -np.log(np.diff(below, axis=0)[y, np.arange(len(y))]).sum()

    best = minimize(deviance, [0.5, -1, 0, 1, 0], method="Nelder-Mead", options={"xatol": 1e-8, "maxfev": 9000})
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-7)
    np.testing.assert_allclose(fit.coef().estimate, best.x, atol=1e-5)
