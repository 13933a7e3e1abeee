"""Choice models on the common path: exact derivatives, sets of means, quantile residuals and simulation."""

import pickle

import numpy as np
import pandas as pd
import pytest
from models.choice.markets import CONSTANTS, LONG, fit_model, market, nested_shares, values
from scipy.special import ndtr, softmax
from scipy.stats import chisquare, kstest

import polytome as pt
from polytome.models.choice.likelihoods.base import PaddedSets

DATA = market(150, turns=4, sd=1.0, lam=0.6)
WEIGHTS = {"weights": "w", "weight_type": "sampling"}
TASTES = {"random": {"quality": "normal", "price": "negative_lognormal"}, "correlated": True}


def derivative(function, step=1e-3):
    """At zero, by differences of the sixth order, which leave about twelve digits."""
    weights = {1: 45, 2: -9, 3: 1}
    return sum(w * (function(k * step) - function(-k * step)) for k, w in weights.items()) / (60 * step)


@pytest.fixture(scope="module", params=["conditional", "nested", "mixed"])
def fit(request):
    options = TASTES if request.param == "mixed" else {}
    formula = "chosen ~ price + quality + I(price**2) + quality:income"
    return fit_model(request.param, DATA, formula, individual="income", **WEIGHTS, **options)


def test_slopes_of_probabilities_and_of_their_jacobian_are_exact(fit):
    likelihood, rng = fit._fitted.model.likelihood, np.random.default_rng(1)
    theta = rng.normal(0, 0.4, likelihood.size)
    x, move = rng.normal(size=(2, len(likelihood.features), 5, 30))
    offset, drift = rng.normal(size=(2, 5, 30))
    offset[1:][rng.random((4, 30)) < 0.3] = -np.inf
    alternatives = np.tile(np.arange(5)[:, None], 30)

    def moved(step):
        sets = PaddedSets(x + step * move, offset + step * drift, alternatives)
        return np.vstack([part.reshape(-1, 30) for part in likelihood.probabilities(theta, sets, True)])

    with np.errstate(all="ignore"):
        found = likelihood.probability_slopes(
            theta, PaddedSets(x, offset, alternatives), PaddedSets(move, drift, alternatives)
        )
        expected = derivative(moved, 2e-4)
    np.testing.assert_allclose(np.vstack([part.reshape(-1, 30) for part in found]), expected, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("at", [None, "means"])
def test_effects_and_elasticities_are_derivatives_of_the_shares(fit, at):
    ox = DATA.alt == "ox"

    def shares(**columns):
        return fit.shares(DATA.assign(**columns), at=at).estimate.to_numpy()

    effects = fit.marginal_effects(["price", "income"], at=at)
    of_price = derivative(lambda step: shares(price=DATA.price + step * ox))
    np.testing.assert_allclose(effects.query("alternative == 'ox'").estimate, of_price, rtol=1e-9)
    of_income = derivative(lambda step: shares(income=DATA.income + step), 0.1)
    np.testing.assert_allclose(effects.query("variable == 'income'").estimate, of_income, rtol=1e-8)
    in_logs = derivative(lambda step: np.log(shares(price=DATA.price * np.exp(step * ox))))
    np.testing.assert_allclose(fit.elasticities("price", alternatives="ox", at=at).estimate, in_logs, rtol=1e-9)


def weighted_means(data, names, by):
    return data[names].mul(data.w, axis=0).groupby(data[by]).sum().div(data.groupby(by).w.sum(), axis=0)


def test_at_the_means_each_alternative_has_its_own_and_the_chooser_has_one(fit):
    found = fit.predictions(DATA, at="means", by="sex")
    for sex, rows in DATA.groupby("sex"):
        sets = rows.groupby("set").first()
        typical = weighted_means(rows, ["price", "quality"], "alt").reset_index()
        typical = typical.assign(set=0, income=np.average(sets.income, weights=sets.w))
        expected = fit.predictions(typical).set_index("outcome")
        own = found[found.sex == sex].set_index("outcome").loc[expected.index]
        np.testing.assert_allclose(own[["estimate", "std_error"]], expected[["estimate", "std_error"]], rtol=1e-9)


def test_at_the_means_a_factor_is_at_each_alternatives_shares():
    fit = pt.conditional_logit("chosen ~ price + colour", DATA, **LONG, **WEIGHTS)
    b = values(fit).estimate
    dummies = pd.get_dummies(DATA.colour, dtype=float)
    means = weighted_means(DATA.join(dummies), ["price", "green", "red"], "alt")
    constants = [b.get(f"[{alt}]Intercept", 0.0) for alt in means.index]

    def check(found, means):
        utility = means.to_numpy() @ b[["price", "colour[green]", "colour[red]"]].to_numpy() + constants
        np.testing.assert_allclose(found.set_index("outcome").estimate[means.index], softmax(utility), rtol=1e-9)

    check(fit.predictions(at="means"), means)
    changed = means.copy()
    changed.loc["ox", ["green", "red"]] = [0.0, 1.0]
    shares = fit.shares(at={"colour": {"ox": "red"}, ".": "means"})
    check(shares, changed)
    check(shares.assign(estimate=shares.baseline), means)
    effects = fit.marginal_effects("colour", at="means").query("alternative == 'ox' and level == 'red'")
    blue = fit.shares(at={"colour": {"ox": "blue"}, ".": "means"})
    np.testing.assert_allclose(effects.estimate, shares.estimate - blue.estimate, rtol=1e-9)


def test_a_quantile_residual_lies_in_the_chosen_alternatives_step_and_is_normal():
    data = market(3000, lam=0.5).sample(frac=1, random_state=0)
    fit = fit_model("nested", data)
    residuals = fit.residuals("quantile", seed=3)
    assert residuals.notna().equals(data.chosen)
    order = data.alt.map({label: place for place, label in enumerate(fit.shares().outcome)})
    chances = nested_shares(data, values(fit).estimate)
    top = chances[order.sort_values().index].groupby(data.set).cumsum()[data.index]
    place = ndtr(residuals[data.chosen])
    assert ((place <= top[data.chosen] + 1e-9) & (place >= (top - chances)[data.chosen] - 1e-9)).all()
    assert kstest(residuals.dropna(), "norm").pvalue > 0.01


def test_simulated_nested_choices_follow_the_nested_probabilities():
    data = market(4000, lam=0.3, ragged=False)
    fit = fit_model("nested", data)
    drawn = fit.simulate(seed=5) == "True"
    assert (drawn.groupby(data.set).sum() == 1).all()
    # By rank within the set, since the constants match each alternative's total in any logit.
    chances = nested_shares(data, values(fit).estimate)
    rank = chances.groupby(data.set).rank().clip(lower=2)
    assert chisquare(drawn.groupby(rank).sum(), chances.groupby(rank).sum()).pvalue > 0.01
    before, after = values(fit), values(fit_model("nested", data.assign(chosen=drawn)))
    assert (abs(after.estimate - before.estimate) < 4 * after.std_error).all()


def test_a_predictor_can_be_pickled_and_holds_no_rows(fit):
    fitted = fit._fitted
    sent = pickle.dumps(fitted.model.predictor(fitted))
    assert len(sent) < len(pickle.dumps(fitted)) / 2
    table = next(fitted.sample.tables.results(lambda table: table))
    chances, jacobian = pickle.loads(sent).with_jacobian(table)
    errors = fitted.variance.of_forms(jacobian[0].T).errors
    np.testing.assert_allclose(np.column_stack([chances[0], errors]), fit.predictions()[["estimate", "std_error"]])


def test_frames_say_what_they_hold(fit):
    frames = [fit.shares(), fit.predictions(at={}), fit.marginal_effects("price"), fit.elasticities("price")]
    assert [frame.attrs["content"] for frame in frames] == ["shares", "shares", "effects", "elasticities"]
    assert set(frames[0].outcome) == set(CONSTANTS)


def test_the_baseline_on_new_data_has_their_own_values_of_what_is_set(fit):
    pd.testing.assert_frame_equal(fit.shares(DATA, at={"price": 2}), fit.shares(at={"price": 2}))
    with pytest.raises(pt.PolytomeError, match="price"):
        fit.shares(DATA.drop(columns="price"), at={"price": 2})
