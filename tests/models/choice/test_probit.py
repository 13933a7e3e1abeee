"""The multinomial probit, against SciPy's integrals, differences, and simulated errors."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from models.choice.markets import jacobian, same_fit, values
from models.choice.probits import FORMULA, NAMES, chance, probit_market, utilities_and_covariance

import polytome as pt
from polytome.models.choice.likelihoods.base import PaddedSets
from polytome.models.choice.probit.errors import Errors
from polytome.models.choice.probit.likelihood import ProbitLikelihood

RAGGED = probit_market(400, 4, offered=0.75)
WIDE = probit_market(300, 6, seed=2, offered=0.75, noise=1.0)


def probit(data, formula=FORMULA, **options):
    return pt.multinomial_probit(formula, data, **NAMES, **options)


@pytest.fixture(scope="module")
def fit():
    return probit(RAGGED)


def test_travel_modes_reach_the_higher_of_their_maxima():
    """The value is that of separately written quadrature."""
    names = {"group": "traveller", "alternative": "mode", "levels": {"mode": ["air", "train", "bus", "car"]}}
    fit = pt.multinomial_probit(
        "chosen ~ generalized_cost + wait", pt.datasets.travel_mode(), individual="income", **names
    )
    assert fit.loglik == pytest.approx(-190.09, abs=0.005)
    assert "lower maximum" in fit.notes[0]


def test_probabilities_are_normal_integrals_in_sets_that_differ(fit):
    utility, covariance = utilities_and_covariance(RAGGED, values(fit).estimate)
    predicted, rows = fit.predict(), range(40)
    assert not RAGGED[:40].groupby("set").alt.agg(lambda own: "a" in set(own)).all()
    np.testing.assert_allclose(predicted[rows], [chance(RAGGED, utility, covariance, row) for row in rows], atol=2e-5)
    assert fit.loglik == pytest.approx(np.log(predicted[RAGGED.chosen]).sum(), abs=1e-7)


def test_two_alternatives_are_a_binary_probit():
    data = probit_market(200, 2)
    pairs = data.groupby("set")[["price", "quality"]].diff().dropna().assign(second=data.chosen)
    binary, found = values(pt.binary("second ~ price + quality", pairs, link="probit")), values(probit(data))
    columns, rows = ["estimate", "std_error"], ["price", "quality"]
    np.testing.assert_allclose(found.loc[rows, columns], np.sqrt(2) * binary.loc[rows, columns], rtol=1e-6)


@pytest.mark.parametrize("data", [RAGGED[RAGGED.set < 60], WIDE[WIDE.set < 30]], ids=["quadrature", "ghk"])
def test_gradient_and_information_are_exact(data):
    logit = pt.conditional_logit(FORMULA, data, **NAMES, weights="w", weight_type="frequency")._fitted
    model, count = logit.model, data.alt.nunique()
    errors = Errors(count, 1, 0.01, draws=16, guide=tuple(logit.estimate.theta))
    likelihood, chunks = ProbitLikelihood(model.design.storage, model.features, errors), logit.sample.chunks
    theta = np.append(logit.estimate.theta, errors.parameters_for(np.diag(np.arange(1, count)) + 0.7))
    total = likelihood.total(theta, chunks, True)
    both = jacobian(lambda at: np.append(*likelihood.total(at, chunks, False)[:2]), theta)
    np.testing.assert_allclose(total.gradient, both[0], atol=1e-6)
    np.testing.assert_allclose(total.information, -both[1:], atol=1e-5)


def test_derivatives_of_simulated_predictions(fit):
    rng, model = np.random.default_rng(0), fit._fitted.model
    errors = Errors(6, 0, 0.01, guide=(1.0,) * len(model.features))
    likelihood = ProbitLikelihood(model.design.storage, model.features, errors)
    theta = np.append(0.3 * rng.normal(size=likelihood.fixed), errors.parameters_for(np.eye(5) + 1))
    x, moves = rng.normal(size=(2, likelihood.fixed, 6, 1))
    sets = PaddedSets(x, np.zeros((6, 1)), np.arange(6)[:, None])
    slopes, by_theta = likelihood.probability_slopes(theta, sets, sets._replace(x=moves))

    def stack(at, step=0.0):
        shares, derivatives = likelihood.probabilities(at, sets._replace(x=x + step * moves), True)
        return np.vstack([shares.T, derivatives[..., 0]])

    np.testing.assert_allclose(stack(theta)[1:].T, jacobian(lambda at: stack(at)[0], theta), atol=1e-8)
    differences = (stack(theta, 1e-5) - stack(theta, -1e-5)) / 2e-5
    np.testing.assert_allclose(np.vstack([slopes.T, by_theta[..., 0]]), differences, atol=1e-8)


def test_logsum_is_the_expected_maximum_utility(fit):
    data = RAGGED[RAGGED.set < 10]
    utility, covariance = utilities_and_covariance(RAGGED, values(fit).estimate)
    errors = pd.DataFrame(
        np.random.default_rng(0).multivariate_normal(np.zeros(4), covariance, 100_000).T, list("abcd")
    )
    best = [
        (errors.loc[own.alt].T + utility[own.index].to_numpy()).max(axis=1).mean() for _, own in data.groupby("set")
    ]
    np.testing.assert_allclose(fit.logsums(data, by="set").estimate, best, atol=0.015)


def test_error_of_the_surplus_allows_for_the_covariance(fit):
    fitted, data = fit._fitted, RAGGED[RAGGED.set < 30]

    def loss(theta):
        moved = pt.Fit(replace(fitted, estimate=replace(fitted.estimate, theta=theta)))
        return moved.consumer_surplus("price", data=data, scale={"quality": {"b": 3}})

    slopes = jacobian(lambda theta: loss(theta).estimate[0], fitted.estimate.theta)
    expected = fitted.variance.of_forms(slopes[None]).errors
    np.testing.assert_allclose(loss(fitted.estimate.theta).std_error, expected, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:The covariance of the errors is singular")
def test_draws_follow_neither_rows_nor_chunks(tmp_path):
    fit = probit(WIDE, draws=64)
    assert "GHK, 64 draws" in str(fit)
    assert any("times as many draws" in note for note in fit.notes)
    shuffled = WIDE.sample(frac=1, random_state=0)
    paths = [tmp_path / f"{part}.csv" for part in range(2)]
    for part, path in enumerate(paths):
        shuffled[shuffled.set % 2 == part].to_csv(path, index=False)
    same_fit(fit, probit(paths, draws=64))
    fit.save(tmp_path / "model.json")
    some = WIDE[WIDE.set < 10]
    pd.testing.assert_series_equal(pt.load(tmp_path / "model.json").predict(some), fit.predict(some))


def test_a_singular_covariance_is_reported():
    with pytest.warns(pt.PolytomeWarning, match="singular at the maximum, with rank 1 of 2"):
        found = values(probit(probit_market(300, 3, noise=0.0)))
    assert found.estimate["cor[b,c]"] == pytest.approx(1, abs=1e-4)
    assert found.std_error.isna().tolist() == [False] * 5 + [True]


def test_the_higher_of_two_peaks_is_found():
    """Independent errors lead to the lower one. The higher is the best of many random starts."""
    assert probit(probit_market(100, 3, seed=3)).loglik == pytest.approx(-75.059, abs=1e-3)


@pytest.mark.parametrize(
    ("data", "formula", "error", "message"),
    [
        (probit_market(40, 13), FORMULA, pt.LimitError, "limit of a probit is 12"),
        (RAGGED, "chosen ~ 1", pt.FormulaError, "needs an attribute"),
        (
            RAGGED.query("alt != 'd' and set < 200 or alt != 'c' and set >= 200"),
            FORMULA,
            pt.DataError,
            "both 'c' and 'd'",
        ),
        (RAGGED.query("not (alt == 'd' and chosen)"), FORMULA, pt.DataError, "d' is never chosen"),
    ],
)
def test_refusals(data, formula, error, message):
    with pytest.raises(error, match=message):
        probit(data[data.groupby("set").chosen.transform("any")], formula)
