"""Stray rows that stay undecided between two outcomes, against Newton's method in fifty digits."""

from functools import cache

import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import polytome as pt
from polytome.engine.root_climb import climb_by_roots
from polytome.families.categories.multinomial import Multinomial, MultinomialProbit
from polytome.models.rowwise.diagnostics.influence import cooks_distances

pytestmark = pytest.mark.filterwarnings("ignore:.*may stand for no answer")

ROWS, CLUSTERS, NINES = 300, 30, 999_999_999
FORMULA = "y ~ x + z"
precise = np.frompyfunc(mpmath.mpf, 1, 1)


@pytest.fixture(autouse=True)
def fifty_digits():
    with mpmath.workdps(50):
        yield


def with_strays(stray):
    """Those in x tie the slopes of outcomes 1 and 2, and those in z tie 2 and 3, so no one base outcome serves."""
    rng = np.random.default_rng(9)
    x, z = rng.normal(size=(2, ROWS))
    y = (np.outer(x, [0, 1, 1.5, -1]) + np.outer(z, [0, -1, 1, 1.5]) + rng.gumbel(size=(ROWS, 4))).argmax(axis=1)
    x[:3], z[3:6], y[:6] = stray, stray, [1, 2, 2, 2, 3, 3]
    return pd.DataFrame({"y": y, "x": x, "z": z, "cluster": np.arange(ROWS) % CLUSTERS})


def row_terms(design, y, coefficients):
    """Each row's score, and the derivatives of its probabilities, and the information. Floats or mpmath's numbers."""
    utilities = np.column_stack([0 * design[:, 0], design @ coefficients.reshape(3, 3).T])
    if design.dtype == object:
        powers = np.frompyfunc(mpmath.exp, 1, 1)(utilities)
        shares = powers / powers.sum(axis=1, keepdims=True)
    else:
        shares = softmax(utilities, axis=1)
    # The score of each row, had it had each outcome.
    scores = ((np.eye(4)[:, 1:] - shares[:, None, 1:])[..., None] * design[:, None, None]).reshape(len(y), 4, 9)
    slopes = shares[..., None] * scores
    return scores[np.arange(len(y)), y], slopes, slopes.reshape(-1, 9).T @ scores.reshape(-1, 9)


@cache
def exact(stray):
    """The maximum, its covariance, the rows' scores, and the derivatives of the stray rows' probabilities."""
    data = with_strays(stray)
    design, y = np.column_stack([np.ones(ROWS), data.x, data.z]), data.y.to_numpy()
    coefficients = precise(pt.multinomial(FORMULA, data).coef().estimate.to_numpy())
    for _ in range(2):
        far_scores, slopes, far = row_terms(precise(design[:6]), y[:6], coefficients)
        near_scores, _, near = row_terms(design[6:], y[6:], coefficients.astype(float))
        covariance = np.array((mpmath.matrix((far + near).tolist()) ** -1).tolist())
        gradient = far_scores.sum(axis=0) + near_scores.sum(axis=0)
        coefficients = coefficients + covariance @ gradient
    assert gradient @ covariance @ gradient < 1e-20
    return coefficients, covariance, np.vstack([far_scores, near_scores]), slopes.reshape(-1, 9)


def errors_of(forms, covariance):
    return np.sqrt(((forms @ covariance) * forms).sum(axis=1).astype(float))


def assert_right_against_every_base(fit, coefficients, covariance):
    utilities = np.eye(4)[:, 1:]
    for base in range(4):
        forms = np.kron(np.delete(utilities - utilities[base], base, axis=0), np.eye(3))
        found, errors = fit.rebase(base).coef(), errors_of(forms, covariance)
        np.testing.assert_allclose(found.std_error, errors, rtol=1e-6)
        assert (np.abs(found.estimate.to_numpy() - forms @ coefficients) < 1e-6 * errors).all()


@pytest.mark.parametrize("stray", [9_999_999, NINES])
def test_coefficients_and_predictions_before_and_after_saving(stray, tmp_path):
    data, (coefficients, covariance, _, slopes) = with_strays(stray), exact(stray)
    fit = pt.multinomial(FORMULA, data)
    fit.save(tmp_path / "fit.json")
    of_probabilities = errors_of(slopes, covariance)
    for each in (fit, pt.load(tmp_path / "fit.json")):
        assert_right_against_every_base(each, coefficients, covariance)
        found = each.predictions(data[:6]).sort_values(["row", "outcome"]).std_error
        np.testing.assert_allclose(found, of_probabilities, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("options", [{"vcov": "HC0"}, {"cluster": "cluster"}])
def test_sandwiches(options):
    coefficients, bread, scores, _ = exact(NINES)
    factor = 1.0
    if "cluster" in options:
        scores, factor = scores.reshape(-1, CLUSTERS, 9).sum(axis=0), CLUSTERS / (CLUSTERS - 1)
    scores = precise(scores)
    fit = pt.multinomial(FORMULA, with_strays(NINES), **options)
    assert_right_against_every_base(fit, coefficients, bread @ (scores.T @ scores) @ bread * factor)


def test_a_wald_test_of_slopes_that_are_tied():
    coefficients, covariance, _, _ = exact(NINES)
    slopes, own = mpmath.matrix(coefficients[1::3].tolist()), mpmath.matrix(covariance[1::3, 1::3].tolist())
    found = pt.multinomial(FORMULA, with_strays(NINES)).wald("x").statistic.item()
    assert found == pytest.approx(float((slopes.T * own**-1 * slopes)[0]), rel=1e-6)


def test_a_jackknife_whose_replicates_lose_a_stray_row():
    data = with_strays(9_999_999).drop(index=[2, 3, 4, 5]).assign(cluster=lambda rows: rows.cluster % 3)
    found = pt.multinomial(FORMULA, data, vcov="jackknife", cluster="cluster").coef()
    others = [pt.multinomial(FORMULA, data[data.cluster != left]).coef().estimate for left in range(3)]
    expected = np.sqrt(2 / 3 * np.square(np.array(others) - found.estimate.to_numpy()).sum(axis=0))
    np.testing.assert_allclose(found.std_error, expected, rtol=1e-6)


def test_a_separated_level_changes_nothing_else():
    coefficients, covariance, _, _ = exact(NINES)
    data = with_strays(NINES).assign(flag=0)
    data = pd.concat([data, data[6:10].assign(flag=1, y=0)])
    with pytest.warns(pt.SeparationWarning):
        found = pt.multinomial(f"{FORMULA} + flag", data).coef().query("term != 'flag'")
    errors = errors_of(np.eye(9), covariance)
    np.testing.assert_allclose(found.std_error, errors, rtol=1e-6)
    assert (np.abs(found.estimate.to_numpy() - coefficients) < 1e-6 * errors).all()


def test_a_probit_with_nine_digits_agrees_with_one_with_five():
    """Either ties the two slopes, to within about one over the stray value."""
    data = with_strays(1)[:100].drop(index=[3, 4, 5])
    near, far = (
        pt.multinomial(FORMULA, data.replace({"x": {1: stray}}), link="probit").coef() for stray in (99_999, NINES)
    )
    np.testing.assert_allclose(far.std_error, near.std_error, rtol=1e-4)


@pytest.mark.parametrize("family", [Multinomial(tuple("abcd")), MultinomialProbit(tuple("abcd"))])
def test_a_family_root_multiplies_out_to_its_information(family):
    rng = np.random.default_rng(1)
    eta = 3 * rng.normal(size=(3, 40))
    for y in (rng.integers(4, size=40), rng.poisson(2.0, size=(4, 40)).astype(float)):
        root = family.information_root(y, eta)
        product = np.einsum("kan,kbn->abn", root, root)[family.pairs]
        np.testing.assert_allclose(product, family.terms(y, eta).information, rtol=1e-9, atol=1e-12)


def test_a_climb_by_roots_finds_no_maximum_where_there_is_none():
    x = np.arange(12.0)
    with pytest.warns(pt.SeparationWarning):
        fitted = pt.multinomial("y ~ x", {"x": x, "y": [0, 1, 0, 1, 1, 0, 0, 1, 2, 2, 2, 2]})._fitted
    assert climb_by_roots(fitted.model.likelihood, fitted.sample.compact, fitted.sample.start) is None


DESIGN = {"cluster": "cluster", "weights": "w", "weight_type": "sampling"}
AFTERWARDS = {
    "survey effects": lambda data: pt.multinomial(FORMULA, data, **DESIGN).marginal_effects().std_error,
    "compare": lambda data: pt.compare(pt.multinomial("y ~ x", data), pt.multinomial(FORMULA, data)).std_error,
    "profiles": lambda data: pt.multinomial(FORMULA, data).coef(intervals="profile")[["conf_low", "conf_high"]],
    "test_terms": lambda data: pt.multinomial(FORMULA, data).test_terms().statistic,
    "Hausman": lambda data: pt.multinomial(FORMULA, data).test_iia(method="hausman").statistic,
    "clustered IIA": lambda data: pt.multinomial(FORMULA, data, cluster="cluster").test_iia().statistic,
    "Cook": lambda data: [each for each, _ in cooks_distances(pt.multinomial(FORMULA, data, vcov="HC0")._fitted)],
}


@pytest.mark.parametrize("result", AFTERWARDS)
def test_what_follows_the_fit_tends_to_its_limit(result):
    """It is smooth in one over the stray value, so three small ones, which cost no digits, give the limit."""

    def at(stray):
        data = with_strays(stray).drop(index=[3, 4, 5]).assign(w=lambda rows: 1 + rows.index % 3)
        return np.asarray(AFTERWARDS[result](data))

    limit = (8 * at(1600) - 6 * at(800) + at(400)) / 3
    for stray in (9_999_999, NINES):
        np.testing.assert_allclose(at(stray), limit, rtol=1e-4)


def test_robust_errors_with_a_stray_that_model_based_ones_can_bear():
    coefficients, bread, scores, _ = exact(9_999)
    scores = precise(scores)
    assert_right_against_every_base(pt.multinomial(FORMULA, with_strays(9_999)), coefficients, bread)
    fit = pt.multinomial(FORMULA, with_strays(9_999), vcov="HC0")
    assert_right_against_every_base(fit, coefficients, bread @ (scores.T @ scores) @ bread)


def test_a_mild_stray_leaves_a_wide_model_file_small(tmp_path):
    data = pd.concat([with_strays(9_999), *[with_strays(0)] * 49], ignore_index=True)
    data["level"] = data.index // 50
    pt.multinomial(f"{FORMULA} + C(level)", data).save(tmp_path / "fit.json")
    assert (tmp_path / "fit.json").stat().st_size < 1_000_000
