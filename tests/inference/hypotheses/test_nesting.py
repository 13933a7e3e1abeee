"""Which pairs of fits `lr_test` takes for nested, and the distribution that it refers them to."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import polytome as pt

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")

SETS = {"group": "traveller", "alternative": "mode"}


@pytest.fixture(scope="module")
def trips():
    data = pt.datasets.travel_mode()
    return data.assign(delay=-data.wait / 10, household=pd.factorize(data.traveller)[0] // 3)


def test_a_truncated_poisson_lies_on_the_bound_of_a_truncated_negative_binomial():
    y = np.random.default_rng(3).negative_binomial(12, 0.8, 400)
    y = y[y > 0]

    def highest(distribution, start):
        def loss(logs):
            counts = distribution(*np.exp(logs))
            return -(counts.logpmf(y) - counts.logsf(0)).sum()

        return -optimize.minimize(loss, start, method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-10}).fun

    negbin = highest(lambda mean, size: stats.nbinom(size, size / (size + mean)), [1.0, 2.0])
    statistic = 2 * (negbin - highest(stats.poisson, [1.0]))
    test = pt.lr_test(*(pt.zero_truncated("y ~ 1", {"y": y}, dist=dist) for dist in ("poisson", "negbin"))).iloc[0]
    assert test.statistic == pytest.approx(statistic)
    assert test.p_value == pytest.approx(stats.chi2.sf(statistic, 1) / 2)
    with pytest.raises(pt.OptionError, match="not nested"):
        pt.lr_test(pt.poisson("y ~ 1", {"y": y}), pt.zero_truncated("y ~ 1", {"y": y}, dist="negbin"))


def test_the_base_alternative_does_not_matter(trips):
    smaller = pt.conditional_logit("chosen ~ cost", trips, base="car", **SETS)
    larger = pt.conditional_logit("chosen ~ cost + wait", trips, base="bus", **SETS)
    assert pt.lr_test(smaller, larger).statistic[0] == pytest.approx(larger.test_terms().statistic[1])


def test_a_choice_offset_needs_the_same_offset_or_a_free_coefficient(trips):
    smaller = pt.conditional_logit("chosen ~ cost", trips, offset="delay", **SETS)
    freed = pt.conditional_logit("chosen ~ cost + delay", trips, **SETS)
    assert pt.lr_test(smaller, freed).statistic[0] == pytest.approx(2 * (freed.loglik - smaller.loglik))
    with pytest.raises(pt.OptionError, match="`offset`"):
        pt.lr_test(smaller, pt.conditional_logit("chosen ~ cost + travel_time", trips, **SETS))


def test_a_shared_lambda_does_not_hold_a_model_with_fewer_nests(trips):
    public = {"public": ["train", "bus"]}
    smaller = pt.nested_logit("chosen ~ cost + wait", trips, nests=public, shared=True, **SETS)
    nests = {**public, "other": ["air", "car"]}
    larger = pt.nested_logit("chosen ~ cost + wait + travel_time", trips, nests=nests, shared=True, **SETS)
    with pytest.raises(pt.OptionError, match="`nests`"):
        pt.lr_test(smaller, larger)


def test_a_spread_is_on_its_bound_and_belongs_to_its_panel(trips):
    options = {"random": {"wait": "normal"}, "draws": 30, **SETS}
    mixed = pt.mixed_logit("chosen ~ cost + wait", trips, **options)
    test = pt.lr_test(pt.conditional_logit("chosen ~ cost + wait", trips, **SETS), mixed).iloc[0]
    assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, 1) / 2)
    with pytest.raises(pt.OptionError, match="`panel`"):
        pt.lr_test(mixed, pt.mixed_logit("chosen ~ cost + wait + travel_time", trips, panel="household", **options))


def test_a_term_has_no_ratio_where_the_model_without_it_has_no_maximum(trips):
    options = {"nests": {"ground": ["train", "bus", "car"]}, **SETS}
    with pytest.raises(pt.ConvergenceError, match="runs to 0"):
        pt.nested_logit("chosen ~ cost", trips, **options)
    wait = pt.nested_logit("chosen ~ cost + wait", trips, **options).test_terms().iloc[1]
    assert np.isnan(wait.statistic)
    assert "method='wald'" in wait.note
