"""The stereotype logit, against R's VGAM::rrvglm and against the models on either side of it."""

import numpy as np
import pandas as pd
import pytest
from catalogue import simulate
from scipy import optimize, special, stats

import polytome as pt

DATA = simulate()
# rrvglm(rank ~ x + z + g, multinomial(refLevel = 1), Rank = 1): each level's equation against the first.
RRVGLM_LOGLIK = -532.359753382
RRVGLM = [
    [0.11281807, 0.6044388, 0.6755414],
    [0.18990451, 0.4610207, 0.7347675],
    [-0.06632609, -0.1610162, -0.2566250],
    [-0.21382936, -0.5191018, -0.8273361],
]


def stereotype(formula="rank ~ x + z + g", data=DATA, **options):
    return pt.ordered(formula, data, family="stereotype", **options)


def test_matches_rrvglm():
    fit = stereotype()
    slopes, intercepts, scores = np.split(fit.coef().estimate.to_numpy(), [3, 6])
    assert fit.loglik == pytest.approx(RRVGLM_LOGLIK, abs=1e-7)
    np.testing.assert_allclose([intercepts, *np.outer(slopes, [*scores, 1])], RRVGLM, 1e-5)


@pytest.mark.filterwarnings("ignore:The last level")
@pytest.mark.parametrize("order", [[1, 2, 3, 4], [1, 4, 3, 2], [2, 4, 3, 1], [3, 1, 4, 2]])
def test_any_order_gives_the_same_peak_and_predictions(order):
    fit, usual = stereotype(order=order), stereotype()
    assert fit.loglik == pytest.approx(RRVGLM_LOGLIK, abs=1e-7)
    np.testing.assert_allclose(fit.predict()[usual.predict().columns], usual.predict(), 1e-6)
    np.testing.assert_allclose(fit.test_terms().statistic, usual.test_terms().statistic, 1e-5)


def test_with_one_slope_it_is_the_multinomial_even_if_the_last_level_is_like_the_first():
    with pytest.warns(pt.PolytomeWarning, match="differs little from the first"):
        table = stereotype("rank ~ x", order=[1, 4, 3, 2]).coef()
    free = pt.multinomial("rank ~ x", DATA)
    slopes = free.coef().set_index(["equation", "term"])[["estimate", "std_error"]]
    expected = slopes.loc[[("2", "x"), ("4", "Intercept"), ("3", "Intercept"), ("2", "Intercept")]]
    np.testing.assert_allclose(table[["estimate", "std_error"]][:4], expected, 1e-6)
    top, last = slopes.estimate["4", "x"], slopes.estimate["2", "x"]
    gradient, rows = np.array([1 / last, -top / last**2]), ["[4]x", "[2]x"]
    error = np.sqrt(gradient @ free.vcov().loc[rows, rows] @ gradient)
    np.testing.assert_allclose(table.loc[4, ["estimate", "std_error"]].astype(float), [top / last, error], 1e-6)


def test_a_last_level_exactly_like_the_first_is_refused():
    data = pd.concat([DATA[DATA["rank"] < 4], DATA[DATA["rank"] == 1].assign(rank=4)])
    with pytest.raises(pt.DataError, match=r"do not tell the last level, '4', from the first.*multinomial"):
        stereotype(data=data)


def test_it_lies_between_the_adjacent_and_the_multinomial_logit():
    fit, formula = stereotype(), "rank ~ x + z + g"
    assert pt.lr_test(pt.ordered(formula, DATA, family="adjacent"), fit).df[0] == 2
    assert pt.lr_test(fit, pt.multinomial(formula, DATA)).df[0] == 4
    assert pt.lr_test(stereotype("rank ~ x + g"), fit).statistic[0] == pytest.approx(fit.test_terms().statistic[1])
    for other in (pt.ordered(formula, DATA), pt.ordered(f"{formula} + f + score", DATA, family="adjacent")):
        with pytest.raises(pt.OptionError, match="not nested"):
            pt.lr_test(other, fit)


def test_without_slopes_the_scores_are_left_out_and_the_test_counts_free_slopes():
    null, fit, free = stereotype("rank ~ 1"), stereotype("rank ~ f"), pt.multinomial("rank ~ 1", DATA)
    np.testing.assert_allclose(null.coef().estimate, free.coef().estimate)
    statistic = 2 * (fit.loglik - free.loglik)
    for test in (pt.lr_test(null, fit), pt.lr_test(free, fit), fit.test_terms()):
        assert (test.statistic[0], test.df[0]) == (pytest.approx(statistic), 6)
        assert test.p_value[0] == pytest.approx(stats.chi2.sf(statistic, 6))
    assert "LR chi²(6)" in str(fit)


def test_a_group_at_the_top_gives_the_limiting_model():
    with pytest.warns(pt.SeparationWarning, match="f = 'c'"):
        fit = stereotype("rank ~ x + f", DATA.assign(rank=DATA["rank"].mask(DATA.f == "c", 4)))
    rest = stereotype("rank ~ x + f", DATA[DATA.f != "c"]).coef()
    assert fit.coef().estimate[2] == np.inf
    np.testing.assert_allclose(fit.coef().drop(2)[["estimate", "std_error"]], rest[["estimate", "std_error"]], 1e-6)


def test_an_infinite_score_is_refused_with_its_cause():
    with pytest.raises(pt.ConvergenceError, match=r"no row with g = 'v' has rank = 2.*multinomial"):
        stereotype("rank ~ g", DATA[(DATA.g == "u") | (DATA["rank"] != 2)])


@pytest.mark.parametrize("options", [{"link": "probit"}, {"nonparallel": "x"}, {"offset": "score"}, {"scale": "z"}])
def test_options_that_do_not_apply_are_refused(options):
    with pytest.raises(pt.OptionError, match=next(iter(options))):
        stereotype(**options)


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
@pytest.mark.parametrize("seed", [0, 2, 7])
def test_a_stray_row_is_excused_by_a_score_that_ties_with_the_first(seed):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, 130))
    y = (np.outer(x - z / 2, [0, 0.1, 0.2, 1]) + rng.gumbel(size=(130, 4))).argmax(axis=1)
    z[0], y[0] = 999, 1

    def loss(theta):
        utilities = np.outer(theta[0] * x + theta[1] * z, [0, *theta[5:], 1]) + np.append(0, theta[2:5])
        return -special.log_softmax(utilities, axis=1)[np.arange(130), y].sum()

    peak = optimize.minimize(loss, [1, -0.4, 0, 0, 0, 0, 0.5])
    assert stereotype("y ~ x + z", {"x": x, "z": z, "y": y}).loglik == pytest.approx(-peak.fun, abs=1e-6)
