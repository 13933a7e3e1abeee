import numpy as np
import pandas as pd
import pytest
from models.choice.markets import NESTS, TRAVEL, fit_model, jacobian, market, nested_shares, values
from scipy import special
from scipy.optimize import minimize_scalar

import polytome as pt


def commuters(count=20_000, seed=0):
    """A quarter each take the car, the train and the two buses, whose dissimilarity is 0.05."""
    rng = np.random.default_rng(seed)
    fare, time = rng.normal(3, 0.03, (count, 4)), rng.normal(30, 0.3, (count, 4))
    utility = -fare - 0.1 * time
    inclusive = np.logaddexp(utility[:, 2] / 0.05, utility[:, 3] / 0.05)[:, None]
    utility[:, 2:] += (utility[:, 2:] / 0.05 - inclusive) * 0.95 + np.log(2) - 0.05 * np.log(2)
    utility += rng.gumbel(size=utility.shape)
    columns = {"fare": fare, "time": time, "chosen": utility == utility.max(axis=1, keepdims=True)}
    long = {"person": np.arange(count).repeat(4), "mode": ["car", "train", "red bus", "blue bus"] * count}
    return pd.DataFrame({**long, **{name: column.ravel() for name, column in columns.items()}})


@pytest.mark.parametrize("shared", [False, True])
def test_is_the_maximum_of_the_plain_likelihood_with_observed_information(shared):
    data = market(250, lam=0.5)
    fit = fit_model("nested", data, shared=shared)
    found = values(fit)
    assert list(found.index[6:]) == (["lambda"] if shared else ["lambda[near]", "lambda[far]"])

    def loglik(point):
        return np.log(nested_shares(data, dict(zip(found.index, point, strict=True)))[data.chosen]).sum()

    assert fit.loglik == pytest.approx(loglik(found.estimate))
    assert np.abs(jacobian(loglik, found.estimate) * found.std_error).max() < 1e-6
    root = np.linalg.cholesky(fit.vcov())
    for direction in np.random.default_rng(0).normal(size=(4, len(root))):
        move = 1e-3 * root @ direction
        fall = 2 * fit.loglik - loglik(found.estimate + move) - loglik(found.estimate - move)
        assert fall / 1e-6 == pytest.approx(direction @ direction, rel=1e-4)


def test_reproduces_greenes_travel_mode_model():
    # Greene, Econometric Analysis: air against the ground modes has the log-likelihood -194.94.
    data = pt.datasets.travel_mode().assign(income_air=lambda d: d.income * (d["mode"] == "air"))
    formula = "chosen ~ generalized_cost + wait + income_air"
    fit = pt.nested_logit(formula, data, nests={"fly": "air", "ground": ["train", "bus", "car"]}, **TRAVEL)
    assert fit.loglik == pytest.approx(-194.94, abs=0.005)
    test = fit.test_nests()
    assert test.statistic[0] == pytest.approx(
        pt.lr_test(pt.conditional_logit(formula, data, **TRAVEL), fit).statistic[0]
    )
    assert test.df[0] == 1
    row = values(fit).loc["lambda[ground]"]
    assert fit.test_nests("wald").statistic[0] == pytest.approx(((row.estimate - 1) / row.std_error) ** 2)
    assert fit.wald("lambda[ground] = 1").statistic[0] == pytest.approx(fit.test_nests("wald").statistic[0])


def test_removing_the_blue_bus():
    data, names = commuters(), {"group": "person", "alternative": "mode"}
    assert data.groupby("mode").chosen.mean().to_numpy() == pytest.approx(0.25, abs=0.01)
    plain = pt.conditional_logit("chosen ~ fare + time", data, **names)
    nested = pt.nested_logit("chosen ~ fare + time", data, nests={"bus": ["red bus", "blue bus"]}, **names)
    row = values(nested).loc["lambda[bus]"]
    assert abs(row.estimate - 0.05) < 2.5 * row.std_error
    assert plain.shares(remove="blue bus").estimate.to_numpy() == pytest.approx(1 / 3, abs=0.015)
    shares = nested.shares(remove="blue bus").set_index("outcome").estimate
    assert shares[["red bus", "car", "train"]].tolist() == pytest.approx([0.5, 0.25, 0.25], abs=0.025)


def test_a_large_fit_recovers_its_parameters():
    found = values(fit_model("nested", market(40_000, lam=0.3, ragged=False)))
    for name, truth in {"price": -1, "quality": 0.8, "lambda[near]": 0.3, "lambda[far]": 0.3}.items():
        assert abs(found.estimate[name] - truth) < 3 * found.std_error[name]


def test_a_dissimilarity_above_one_is_explained():
    with pytest.warns(pt.PolytomeWarning, match=r"lambda\[near\] = [\d.]+ is above 1.*utility maximisation"):
        fit_model("nested", market(1500, lam=2.0), nests={"near": NESTS["near"]})


def test_perfect_substitutes_are_refused():
    with pytest.raises(pt.ConvergenceError, match=r"lambda\[near\] runs to 0.*Merge"):
        fit_model("nested", market(300, lam=1e-3, seed=1), nests={"near": NESTS["near"]})


def test_a_nest_whose_members_never_meet_has_no_dissimilarity():
    data = market(lam=0.5)
    met = data.set.isin(data.set[data.alt == "zebra"]) & (data.alt == "mule")
    data = data[~data.set.isin(data.set[met])]
    with pytest.warns(pt.PolytomeWarning, match="nest 'near'"):
        assert fit_model("nested", data).coef().term.iloc[6:].tolist() == ["lambda[far]"]


def test_constants_alone_do_not_identify_a_nest():
    with pytest.raises(pt.ConvergenceError, match="do not identify"):
        fit_model("nested", market(ragged=False), "chosen ~ 1")


@pytest.mark.parametrize(
    ("nests", "message"),
    [
        ({"a": ["yak", "ox"], "b": ["ox", "ass"]}, "'ox' is in two nests, 'a' and 'b'"),
        ({"a": ["yak", "oxe"]}, "Did you mean 'ox'"),
        ({"a": ["yak"]}, "conditional_logit"),
        ({"a": ["yak", "ox", "ass", "mule", "zebra"]}, "within one nest"),
        (None, "needs `nests`"),
    ],
)
def test_bad_nests_are_named(nests, message):
    with pytest.raises(pt.OptionError, match=message):
        fit_model("nested", market(100), nests=nests)


def travel(formula, nests, **options):
    return pt.nested_logit(f"chosen ~ {formula}", pt.datasets.travel_mode(), nests=nests, **TRAVEL, **options)


def test_the_highest_of_several_maxima_is_reported():
    # From SciPy's BFGS on the plain likelihood. The climb from the conditional logit ends at -254.666.
    with pytest.warns(pt.PolytomeWarning, match="above 1"):
        fit = travel("generalized_cost + wait", {"a": ["air", "car"], "b": ["bus", "train"]}, constants=False)
    assert fit.loglik == pytest.approx(-247.5872925)
    assert fit.coef().estimate[2:].tolist() == pytest.approx([8.3376, 10.6492], rel=1e-4)
    assert "another, lower maximum" in fit.notes[-1]
    assert f"is {254.666 - 247.587:.2f} less" in fit.notes[-1]


def test_a_maximum_below_a_boundary_is_called_local():
    with pytest.warns(pt.PolytomeWarning, match="only a local maximum"):
        fit = travel("cost + travel_time", {"ground": ["bus", "car", "train"]}, constants=False)
    assert fit.loglik == pytest.approx(-272.7132928)


def test_a_dissimilarity_that_creeps_upwards_is_named():
    with pytest.raises(pt.ConvergenceError, match=r"lambda\[a\] grows without limit"):
        travel("generalized_cost", {"a": ["air", "bus"]})


def test_a_nest_of_one_number_needs_no_brackets():
    data = market(lam=0.5)
    numbered = data.assign(alt=data.alt.map({"zebra": 30, "mule": 4, "yak": 100, "ass": 7, "ox": 12}))
    fit = fit_model("nested", numbered, nests={"near": [30, 4], "far": [100, 7], "alone": 12})
    assert fit.loglik == pytest.approx(fit_model("nested", data).loglik)


@pytest.mark.filterwarnings("ignore:lambda.*above 1")
def test_a_term_is_tested_against_the_highest_maximum_without_it():
    nests = {"a": ["air", "car"], "b": ["bus", "train"]}
    full, fewer = (travel(f"generalized_cost + travel_time{more}", nests, constants=False) for more in (" + wait", ""))
    assert full.test_terms().statistic[2] == pytest.approx(2 * (full.loglik - fewer.loglik))


def trips_with_stray_values(passed_over, taken):
    """Sixty choices between a car and two buses. One chooser passed over a car with this x, and one took one."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 3))
    choice = (x * [1, 3, 3] + rng.gumbel(size=x.shape)).argmax(axis=1)
    x[:2, 0], choice[:2] = (passed_over, taken), (1, 0)
    chosen = choice[:, None] == np.arange(3)
    data = pd.DataFrame({"set": np.arange(60).repeat(3), "mode": ["car", "red", "blue"] * 60, "x": x.ravel()})

    def height_at(dissimilarity):
        def loss(slope):
            inclusive = np.logaddexp(slope * x[:, 1], slope * x[:, 2])
            odds = dissimilarity * (inclusive - slope * x[:, 0])
            buses = special.log_expit(odds)[:, None] + slope * x[:, 1:] - inclusive[:, None]
            return -np.column_stack([special.log_expit(-odds), buses])[chosen].sum()

        return -minimize_scalar(loss).fun

    return data.assign(chosen=chosen.ravel()), height_at


BUSES = {"group": "set", "alternative": "mode", "nests": {"bus": ["red", "blue"]}, "constants": False}


def test_a_peak_that_a_stray_value_makes_below_a_boundary_is_refused():
    data, height_at = trips_with_stray_values(999, 0)
    assert height_at(1e-12) > max(map(height_at, np.logspace(-7, 1, 9)))
    with pytest.raises(pt.ConvergenceError, match=r"only a local maximum.*lambda\[bus\].*extreme values"):
        pt.nested_logit("chosen ~ x", data, **BUSES)


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
def test_a_true_peak_at_a_tiny_dissimilarity_is_reached():
    data, height_at = trips_with_stray_values(99_999, 999_999)
    best = minimize_scalar(lambda log: -height_at(np.exp(log)), bounds=(-20, -10))
    fit = pt.nested_logit("chosen ~ x", data, **BUSES)
    assert fit.loglik == pytest.approx(-best.fun)
    assert fit.coef().estimate.iloc[-1] == pytest.approx(np.exp(best.x), rel=1e-3)


def test_a_peak_against_utility_maximisation_below_a_boundary_is_refused():
    with pytest.raises(pt.ConvergenceError, match="only a local maximum"):
        travel("generalized_cost", {"a": ["air", "car"], "b": ["bus", "train"]}, constants=False)
