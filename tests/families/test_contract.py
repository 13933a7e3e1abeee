"""What every family has to satisfy. A new family is added to EXAMPLES."""

import pickle

import mpmath
import numpy as np
import pytest
from scipy import stats

from polytome.families.categories.beta_binomial import BetaBinomial
from polytome.families.categories.binomial import Binomial
from polytome.families.categories.location_scale import LocationScale
from polytome.families.categories.log_binomial import LogBinomial
from polytome.families.categories.multinomial import Multinomial, MultinomialProbit
from polytome.families.categories.ordered import Adjacent, Continuation, Cumulative
from polytome.families.categories.stereotype import Stereotype
from polytome.families.counts.base import Count
from polytome.families.counts.linear_variance import LinearNegativeBinomial
from polytome.families.counts.poisson import NegativeBinomial, Poisson
from polytome.families.counts.truncated import ZeroTruncated
from polytome.families.counts.two_part import Hurdle, ZeroInflated
from polytome.families.fractional import Fractional
from polytome.families.gaussian import Gaussian
from polytome.families.links import LINKS
from polytome.storage.families import FAMILIES

LABELS = ("a", "b", "c", "d")
CODES, COUNTS = np.arange(4), np.array([0.0, 1, 2, 7])
CATEGORY_COUNTS = np.array([[0, 2, 1, 0], [3, 0, 1, 0], [1, 1, 1, 0], [0, 0, 4, 2.0]])
COUNT_FAMILIES = [Poisson(), NegativeBinomial(), NegativeBinomial(2.0), LinearNegativeBinomial()]
EXAMPLES = [
    *((kind(LABELS), y) for kind in (Multinomial, MultinomialProbit) for y in (CODES, CATEGORY_COUNTS)),
    (Adjacent(LABELS), CODES),
    (Stereotype(LABELS), CODES),
    (Stereotype(LABELS, anchor=1), CODES),
    (Stereotype(LABELS, has_slopes=False), CODES),
    *((LocationScale(LABELS, link), CODES) for link in LINKS),
    (LocationScale(LABELS[:2]), CODES % 2),
    (Gaussian(), np.array([-1.5, 0, 0.3, 8])),
    *((Binomial(link), CODES % 2) for link in LINKS),
    *((Binomial(link, True), np.array([[0, 2, 5, 1], [3, 2, 0, 1.0]])) for link in LINKS),
    (LogBinomial(), CODES % 2),
    (LogBinomial(grouped=True), np.array([[0, 2, 5, 1], [3, 2, 0, 1.0]])),
    *((kind(LABELS, link), CODES) for kind in (Cumulative, Continuation) for link in LINKS),
    *((BetaBinomial(link), np.array([[0, 2, 5, 30], [3, 2, 0, 21.0]])) for link in LINKS),
    *((Fractional(link), np.array([0, 0.2, 0.7, 1])) for link in LINKS),
    (LinearNegativeBinomial(), COUNTS + 18),
    (Cumulative(LABELS[:2]), CODES % 2),
    *((count, COUNTS) for count in COUNT_FAMILIES),
    *((ZeroTruncated(count), COUNTS + 1) for count in COUNT_FAMILIES),
    *((kind(count), COUNTS) for kind in (Hurdle, ZeroInflated) for count in COUNT_FAMILIES),
]
every_family = pytest.mark.parametrize(("family", "y"), EXAMPLES, ids=[repr(family) for family, _ in EXAMPLES])


@pytest.fixture(autouse=True)
def _as_on_the_engines_threads():
    with np.errstate(all="ignore"):
        yield


def predictors(family, shift=0.0):
    eta = np.sort(np.random.default_rng(1).normal(size=(len(family.predictors), 4)), axis=0) + shift
    eta[[predictor.part is None for predictor in family.predictors]] = 0.6
    if family.spread is not None:
        # It is an exponent of the others, so shifting it too would leave the range of a float.
        eta[family.spread] = [-0.3, 0.0, 0.4, 1.0]
    if np.isfinite(family.ceiling):
        eta = family.ceiling - 0.05 - np.logaddexp(0, -eta)
    return eta


def difference(function, eta, step=1e-5):
    """Central differences in each predictor, stacked on a first axis."""
    moves = step * np.eye(len(eta))[:, :, None]
    return np.array([(function(eta + move) - function(eta - move)) / (2 * step) for move in moves])


def test_every_family_has_an_example():
    assert {type(family) for family, _ in EXAMPLES} == set(FAMILIES.values())


@every_family
@pytest.mark.parametrize("shift", [0.0, 4.5, -3.0])
def test_derivatives_match_finite_differences(family, y, shift):
    eta = predictors(family, shift)
    terms = family.terms(y, eta)
    np.testing.assert_allclose(terms.first, difference(lambda e: family.terms(y, e, False).value, eta), 1e-6, 1e-7)
    second = np.zeros((len(eta), len(eta), 4))
    second[family.pairs] = second[family.pairs[::-1]] = -terms.information
    np.testing.assert_allclose(second, difference(lambda e: family.terms(y, e, False).first, eta), 1e-6, 1e-7)


@every_family
def test_a_family_that_claims_to_be_concave_is(family, y):
    """A false claim would switch off the search for the highest peak."""
    least = 0.0
    for shift in np.linspace(-6, 3, 10):
        information = np.zeros((4, len(family.predictors), len(family.predictors)))
        left, right = family.pairs
        terms = family.terms(y, predictors(family, shift))
        information[:, left, right] = information[:, right, left] = terms.information.T
        least = min(least, np.linalg.eigvalsh(information).min())
    assert least > -1e-8 or not family.concave


@every_family
def test_response_derivatives_match_finite_differences(family, y):
    eta = predictors(family)
    tangent = np.random.default_rng(2).normal(size=eta.shape)
    tangent[[predictor.part is None for predictor in family.predictors]] = 0
    response = family.response(eta, True, tangent)
    slopes = difference(lambda e: family.response(e).value, eta)
    np.testing.assert_allclose(response.jacobian, slopes.swapaxes(0, 1), 1e-6, 1e-8)
    curvatures = difference(lambda e: family.response(e, True).jacobian, eta)
    np.testing.assert_allclose(response.curvature, np.einsum("akmn,an->kmn", curvatures, tangent), 1e-6, 1e-8)


@every_family
@pytest.mark.parametrize("shift", [-60.0, -35.0, 35.0, 60.0])
def test_extreme_predictors_stay_finite(family, y, shift):
    eta = predictors(family, shift)
    assert all(np.isfinite(array).all() for array in family.terms(y, eta))
    assert all(np.isfinite(array).all() for array in family.response(eta, True)[:2])


@every_family
def test_directions_of_recession_raise_the_likelihood(family, y):
    eta = predictors(family)
    divergence = np.nan_to_num(family.recession_signs(y, eta))
    limit = family.terms(y, family.limit(eta, divergence))
    assert all(np.isfinite(array).all() for array in limit)
    assert (limit.value >= family.terms(y, eta).value - 1e-12).all() or not family.monotone


@every_family
@pytest.mark.parametrize("shift", [0.0, -3.0, 1.0])
def test_probabilities_sum_to_one_and_give_the_response(family, y, shift):
    eta = predictors(family, shift)
    response = family.response(eta).value
    if isinstance(family, Gaussian):
        np.testing.assert_array_equal(response, eta)
        return
    if isinstance(family, BetaBinomial):
        successes = np.repeat(np.arange(31.0), 4)
        counts = np.array([30 - successes, successes])
        mass = np.exp(family.terms(counts, np.tile(eta, 31), False).value + family.constant(counts)).reshape(-1, 4)
        np.testing.assert_allclose(mass.sum(axis=0), 1, 1e-11)
        np.testing.assert_allclose(response, [np.arange(31) @ mass / 30], 1e-9, 1e-80)
        return
    support = np.arange(1500.0) if isinstance(family, Count) else np.arange(len(family.outcomes) or 2)
    support = support[support >= getattr(family, "least", 0)]
    logs = family.terms(np.repeat(support, 4), np.tile(eta, len(support)), False).value.reshape(-1, 4)
    mass = np.exp(logs + (family.constant(support)[:, None] if isinstance(family, Count) else 0))
    np.testing.assert_allclose(mass.sum(axis=0), 1, 1e-11)
    np.testing.assert_allclose(response, mass if family.outcomes else [support @ mass], 1e-9, 1e-100)


@every_family
def test_no_rows_and_pickling(family, y):
    family = pickle.loads(pickle.dumps(family))
    assert family.terms(y[..., :0], predictors(family)[:, :0]).first.shape == (len(family.predictors), 0)


@pytest.mark.parametrize(
    ("link", "distribution"),
    [
        ("logit", stats.logistic),
        ("probit", stats.norm),
        ("cloglog", stats.gumbel_l),
        ("loglog", stats.gumbel_r),
        ("cauchit", stats.cauchy),
    ],
)
def test_links_are_not_clipped_in_either_tail(link, distribution):
    z = np.array([-90.0, -38, -9, -1, 0, 2, 9, 38, 90])
    np.testing.assert_allclose(LINKS[link].log_cdf(z, False).value, distribution.logcdf(z), 1e-12, 1e-125)
    np.testing.assert_allclose(LINKS[link].log_survival(z, False).value, distribution.logsf(z), 1e-12, 1e-125)


@pytest.mark.parametrize("alpha", [0.0, 1e-9, 1e-4, 0.04, 0.3, 40.0])
@pytest.mark.parametrize("y", [0.0, 3.0, 4096.0, 4097.0, 6e4, 1e12])
@pytest.mark.parametrize("misses", [-0.8, 0.5, 2.0])
def test_counts_of_any_size_against_long_arithmetic(alpha, y, misses):
    eta = np.log(y + 1) + misses * min(np.sqrt(alpha + 1 / (y + 1)), 3)

    def exact(a):
        mean = mpmath.exp(eta)
        combinations = mpmath.loggamma(y + 1 / a) - mpmath.loggamma(1 / a) - mpmath.loggamma(y + 1)
        return combinations + y * mpmath.log(a * mean) - (y + 1 / a) * mpmath.log1p(a * mean)

    with mpmath.workdps(160):
        at = mpmath.mpf(alpha or 1e-35)
        expected = [float(mpmath.diff(exact, at, order, h=at * 1e-15)) for order in range(3)]
    counts = np.array([y])
    terms, constant = NegativeBinomial().terms(counts, np.array([[eta], [alpha]])), Poisson().constant(counts)[0]
    # One rounding of eta moves a count of 1e12 by a thousandth of a unit, and its log-probability by 1e-8.
    assert terms.value[0] + constant == pytest.approx(expected[0], abs=2e-8)
    assert [terms.first[1, 0], -terms.information[2, 0]] == pytest.approx(expected[1:], rel=1e-6)
    if not alpha:
        assert Poisson().terms(counts, np.array([[eta]])).value[0] + constant == pytest.approx(expected[0], abs=2e-8)
