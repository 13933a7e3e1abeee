"""The start from means and covariances: what it is, and that the estimates do not depend on it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import polytome as pt
from polytome.models.rowwise.likelihood import RowLikelihood


def normal_columns(seed, rows=600):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(5, 3, rows), "z": rng.normal(size=rows), "w": rng.integers(1, 4, rows)})
    utilities = np.outer(data.x - 5, [0, 0.2, -0.1]) + np.outer(data.z, [0, -0.5, 0.7])
    chance = 1 / (1 + np.exp(-utilities[:, 1]))
    return data.assign(
        f=rng.choice(list("abc"), rows, p=[0.9, 0.07, 0.03]),
        multinomial=(utilities + rng.gumbel(size=utilities.shape)).argmax(axis=1),
        binary=rng.binomial(1, chance),
        binomial=rng.binomial(data.w, chance),
        fractional=rng.beta(3 * chance, 3 * (1 - chance)),
        poisson=rng.poisson(np.exp(utilities[:, 1])),
    )


def head_start(fit):
    fitted = fit._fitted
    theta = fitted.model.likelihood.head_start(fitted.sample.start, fitted.sample.compact)
    return fitted.model.parameters.loadings @ theta


def test_it_is_the_linear_discriminant_of_the_people_that_weights_stand_for():
    data = normal_columns(0)
    people = data.loc[data.index.repeat(data.w)]
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(people[["x", "z"]], people.multinomial)
    by_outcome = np.column_stack([theirs.intercept_, theirs.coef_])
    fit = pt.multinomial("multinomial ~ x + z", data, base=0, weights="w", weight_type="frequency")
    np.testing.assert_allclose(head_start(fit), (by_outcome[1:] - by_outcome[0]).ravel(), rtol=1e-9)


def test_with_normal_columns_it_estimates_a_poisson_model():
    fit = pt.poisson("poisson ~ x + z", normal_columns(1, rows=20_000))
    np.testing.assert_allclose(head_start(fit), [-1.0, 0.2, -0.5], atol=0.04)


@pytest.mark.filterwarnings("ignore::polytome.SeparationWarning")
@pytest.mark.parametrize("right", ["x + z + f", "f", "x + z - 1", "f + x - 1"])
@pytest.mark.parametrize("model", ["multinomial", "binary", "binomial", "fractional", "poisson"])
def test_the_fit_is_the_same_without_it(model, right, monkeypatch):
    options = {"trials": "w"} if model == "binomial" else {}
    tables = [normal_columns(seed, rows) for seed, rows in enumerate([60, 200, 1500])]
    ours = [getattr(pt, model)(f"{model} ~ {right}", data, **options).coef() for data in tables]
    monkeypatch.setattr(RowLikelihood, "head_start", lambda self, theta, chunks: theta)
    for data, found in zip(tables, ours, strict=True):
        expected = getattr(pt, model)(f"{model} ~ {right}", data, **options).coef()
        np.testing.assert_allclose(found[["estimate", "std_error"]], expected[["estimate", "std_error"]], 1e-7, 1e-9)


def test_a_rare_level_with_a_rare_outcome_gives_none():
    level = np.arange(1000) < 5
    data = pd.DataFrame({"level": level, "y": np.isin(np.arange(1000), [0, 1, 2, 500, 501]).astype(int)})
    fit = pt.binary("y ~ level", data)
    assert head_start(fit)[1] == 0
    assert fit.coef().estimate[1] == pytest.approx(np.log(3 / 2) - np.log(2 / 993))
