"""Several grouping factors: Laplace's approximation against dense algebra, and quadrature against a fine grid."""

import numpy as np
import pandas as pd
import pytest
from grouped_data import dummies, grouped_rows
from scipy import special

import polytome as pt
from polytome.models.mixed.likelihoods import pieces
from polytome.models.mixed.likelihoods.several import likelihood as several

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
DATA = grouped_rows(seed=5)
CROSSED, NESTED = "(1 + x | school) + (1 | room) + (1 | item)", "(1 | school/room)"


def laplace_logit(values):
    """From the reported parameters of `passed ~ x + CROSSED`: the log-likelihood, and the effects with their errors."""
    intercept, slope, first, second, correlation, room, item = values
    schools, x, y = dummies(DATA["school"]), DATA["x"].to_numpy(), DATA["passed"].to_numpy()
    along = first * schools + second * correlation * schools * x[:, None]
    across = second * np.sqrt(1 - correlation**2) * schools * x[:, None]
    loadings = np.hstack([along, across, room * dummies(DATA["room"]), item * dummies(DATA["item"])])
    effects = np.zeros(loadings.shape[1])
    for _ in range(10):
        eta = intercept + slope * x + loadings @ effects
        curvature = np.eye(len(effects)) + loadings.T * (special.expit(eta) * special.expit(-eta)) @ loadings
        effects += np.linalg.solve(curvature, loadings.T @ (y - special.expit(eta)) - effects)
    loglik = special.log_expit((2 * y - 1) * eta).sum() - effects @ effects / 2 - np.linalg.slogdet(curvature)[1] / 2
    return loglik, item * effects[-7:], item * np.sqrt(np.linalg.inv(curvature).diagonal()[-7:])


def test_crossed_effects_maximise_laplace_s_approximation_and_have_its_curvature():
    fit = pt.binary(f"passed ~ x + {CROSSED}", DATA)
    assert "Laplace" in str(fit)
    values, errors = fit.coef()[["estimate", "std_error"]].to_numpy().T
    loglik, items, item_errors = laplace_logit(values)
    assert fit.loglik == pytest.approx(loglik, abs=1e-8)
    effects = fit.random_effects().query("group == 'item'")
    np.testing.assert_allclose(effects[["estimate", "std_error"]].T, [items, item_errors], atol=1e-8)
    # Along a column of the covariance, scaled to one standard error, the slope is zero and the curvature is one.
    for direction in np.asarray(fit.vcov()) / errors[:, None]:
        above, below = (laplace_logit(values + step * direction)[0] for step in (1e-3, -1e-3))
        assert (above - below) / 2e-3 == pytest.approx(0, abs=1e-5)
        assert (2 * loglik - above - below) / 1e-6 == pytest.approx(1, rel=1e-4)


def test_nested_quadrature_is_the_integral():
    fit = pt.binary(f"passed ~ x + {NESTED}", DATA, quadrature=15)
    intercept, slope, school_sd, room_sd = fit.coef()["estimate"]
    grid = np.linspace(-7, 7, 57)
    log_weights = -(grid**2) / 2 - special.logsumexp(-(grid**2) / 2)
    eta = (intercept + slope * DATA["x"].to_numpy()) + (school_sd * grid[:, None] + room_sd * grid)[:, :, None]
    rooms = special.log_expit((2 * DATA["passed"].to_numpy() - 1) * eta) @ dummies(DATA["room"])
    given_school = special.logsumexp(rooms + log_weights[:, None], axis=1) @ dummies(np.unique(DATA["room"]) // 4)
    exact = special.logsumexp(given_school + log_weights[:, None], axis=0).sum()
    assert fit.loglik == pytest.approx(exact, abs=1e-6)
    assert abs(pt.binary(f"passed ~ x + {NESTED}", DATA).loglik - exact) > 0.01


@pytest.mark.parametrize(
    ("model", "formula", "options"),
    [
        ("binary", f"passed ~ x + {CROSSED}", {"link": "probit", "weights": "weight", "weight_type": "frequency"}),
        ("binary", "passed ~ x + (1 + x | school) + (1 | room)", {"quadrature": 2}),
        ("ordered", f"grade ~ x + {NESTED}", {"quadrature": 3}),
        ("multinomial", "grade ~ x + (1 | room) + (1 | item)", {}),
        ("zero_inflated", f"count ~ x + {NESTED}", {"dist": "negbin", "zero": "1"}),
        ("linear", f"score ~ x + {CROSSED}", {}),
    ],
)
def test_the_gradient_and_information_are_those_of_the_likelihood(model, formula, options):
    fitted = getattr(pt, model)(formula, DATA, **options)._fitted
    likelihood, chunks = fitted.model.likelihood, fitted.sample.compact
    rng = np.random.default_rng(0)
    theta, step = (
        fitted.estimate.theta + rng.uniform(0.1, 0.2, likelihood.size),
        1e-5 * rng.normal(size=likelihood.size),
    )
    total = likelihood.total(theta, chunks, True)
    above, below = (likelihood.total(theta + each, chunks, False) for each in (step, -step))
    assert (above.value - below.value) / 2 == pytest.approx(total.gradient @ step, rel=1e-5)
    fall = total.information @ step
    np.testing.assert_allclose((below.gradient - above.gradient) / 2, fall, atol=1e-5 * np.abs(fall).max())


def test_pieces_and_the_order_of_the_rows_change_nothing(monkeypatch):
    data, formula = grouped_rows(rows=600, schools=20), f"count ~ x + {NESTED}"
    whole = pt.poisson(formula, data, cluster="school")
    monkeypatch.setattr(several, "_ROWS_PER_PIECE", 80)
    in_pieces = pt.poisson(formula, data.iloc[::-1], cluster="school")
    pd.testing.assert_frame_equal(in_pieces.coef(), whole.coef(), rtol=1e-5)
    pd.testing.assert_frame_equal(in_pieces.random_effects(), whole.random_effects(), atol=1e-6)


def test_a_variance_of_zero_is_exact_and_leaves_the_simpler_model():
    twice = pd.concat([DATA.assign(copy=0), DATA.assign(copy=1)])
    table = pt.binary("passed ~ x + (1 | room) + (1 | copy)", twice).coef()
    simpler = pt.binary("passed ~ x + (1 | room)", twice, quadrature=1).coef()
    assert table["estimate"].iloc[-1] == 0
    np.testing.assert_allclose(table[["estimate", "std_error"]][:3], simpler[["estimate", "std_error"]], rtol=1e-5)


@pytest.mark.parametrize("points", [1, 3])
def test_separation_leaves_the_fit_of_the_other_rows(points):
    data = DATA.assign(passed=DATA["passed"].where(DATA["item"] > 0, 1), easy=DATA["item"] == 0)
    with pytest.warns(pt.SeparationWarning):
        fit = pt.binary(f"passed ~ x + easy + {NESTED}", data, quadrature=points)
    assert fit.coef()["estimate"][2] == np.inf
    others = pt.binary(f"passed ~ x + {NESTED}", data[~data["easy"]], quadrature=points)
    assert fit.loglik == pytest.approx(others.loglik)


def test_what_would_cost_too_much_is_refused(monkeypatch):
    with pytest.raises(pt.OptionError, match="'item' is crossed with 'room'"):
        pt.binary("passed ~ x + (1 | room) + (1 | item)", DATA, quadrature=5)
    with pytest.raises(pt.LimitError, match="points for each row"):
        pt.binary(f"passed ~ x + {NESTED}", DATA, quadrature=200)
    monkeypatch.setattr(pieces, "MOST_CROSSED_EFFECTS", 6)
    for model, outcome in (("binary", "passed"), ("linear", "score")):
        with pytest.raises(pt.LimitError, match="'item' have 7 random effects"):
            getattr(pt, model)(f"{outcome} ~ x + (1 | room) + (1 | item)", DATA)


def test_diagnose_recommends_quadrature_for_small_nested_groups():
    advice = pt.binary(f"passed ~ x + {NESTED}", DATA).diagnose().warnings.set_index("check")["advice"]
    assert "quadrature=" in advice["Integration"]
