"""Logsums, surplus, calibration, held-out fit and unlabelled choices, against their definitions."""

import numpy as np
import pandas as pd
import pytest
from models.choice.markets import LONG, NESTS, fit_classes, fit_model, jacobian, market, nested_shares, segments, values
from scipy.optimize import root

import polytome as pt

DATA = market(lam=0.6)
DEARER = {"scale": {"price": {"mule": 1.2}}}
AFTER = DATA.assign(price=DATA.price.mask(DATA.alt == "mule", 1.2 * DATA.price))
KNOWN = pd.Series({"ass": 0.1, "mule": 0.15, "ox": 0.3, "yak": 0.25, "zebra": 0.2})
SEGMENTS = segments(100)
UNLABELLED = DATA.drop(columns="alt")
PRODUCTS = pd.DataFrame({"set": 1, "price": [1.0, 2.0], "quality": [0.0, 2.0]})


@pytest.fixture(scope="module", params=["conditional", "nested"])
def fit(request):
    return fit_model(request.param, DATA)


def logsum(data, b):
    utility = b["price"] * data.price + b["quality"] * data.quality
    utility += data.alt.map(lambda alt: b.get(f"[{alt}]Intercept", 0.0))
    nest = data.alt.map(lambda alt: next((name for name, members in NESTS.items() if alt in members), alt))
    lam = nest.map(lambda name: b.get(f"lambda[{name}]", 1.0))
    nests = np.exp(utility / lam).groupby([data.set, nest]).sum() ** lam.groupby([data.set, nest]).first()
    return np.log(nests.groupby(level=0).sum()).mean()


def shares(data, b):
    return nested_shares(data, b).groupby(data.alt).sum() / data.set.nunique()


def assert_delta(fit, found, errors, function):
    b = values(fit).estimate
    slopes = np.atleast_2d(jacobian(lambda at: np.asarray(function(pd.Series(at, b.index))), b))
    np.testing.assert_allclose(found, function(b), atol=1e-8)
    np.testing.assert_allclose(errors, np.sqrt(np.diag(slopes @ fit.vcov().to_numpy() @ slopes.T)), rtol=1e-4)


def test_logsums(fit):
    found = fit.logsums(**DEARER)
    assert_delta(fit, found.estimate, found.std_error, lambda b: logsum(AFTER, b))
    assert_delta(fit, found.change, found.change_error, lambda b: logsum(AFTER, b) - logsum(DATA, b))
    means = DATA.groupby("alt", as_index=False)[["price", "quality"]].mean().assign(set=0)
    assert fit.logsums(at="means").estimate[0] == pytest.approx(logsum(means, values(fit).estimate))


def test_surplus_from_adding_and_removing(fit):
    found = fit.consumer_surplus("price", remove="ox")
    without = DATA[DATA.alt != "ox"]
    assert_delta(fit, found.estimate, found.std_error, lambda b: (logsum(DATA, b) - logsum(without, b)) / b["price"])
    twin = fit.consumer_surplus("price", add={"twin": {"like": "ox"}}, remove="ox")
    assert twin.estimate[0] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("formula", ["chosen ~ price + quality", "chosen ~ I(price / income) + colour"])
def test_a_rise_of_every_price_costs_just_that(formula):
    found = fit_model("nested", DATA, formula).consumer_surplus("price", data=DATA.assign(price=2), at={"price": 2.5})
    np.testing.assert_allclose(found[["estimate", "std_error"]], [[-0.5, 0]], atol=1e-9)


@pytest.mark.parametrize(
    "fitting",
    [
        lambda: fit_model("mixed", SEGMENTS, random={"price": "negative_lognormal"}),
        lambda: fit_classes(SEGMENTS),
        lambda: pt.multinomial_probit("chosen ~ price + quality", SEGMENTS, **LONG),
        lambda: pt.ranked_logit("rank ~ price", SEGMENTS.assign(rank=2 - SEGMENTS.chosen), **LONG),
    ],
    ids=["mixed", "classes", "probit", "ranked"],
)
def test_it_costs_that_in_every_model(fitting):
    found = fitting().consumer_surplus("price", data=SEGMENTS[:90].assign(price=2), at={"price": 2.5})
    np.testing.assert_allclose(found[["estimate", "std_error"]], [[-0.5, 0]], atol=1e-8)


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [
        ("chosen ~ log(price)", DEARER, "no single value"),
        ("chosen ~ price:alt", DEARER, "no single value"),
        ("chosen ~ price", {}, "Only a change"),
        ("chosen ~ price", {"at": {"income": 60}}, "chooser's own"),
        ("chosen ~ price", {"remove": ["ass", "mule", "ox", "yak"]}, "no alternative"),
        ("chosen ~ price", {**DEARER, "calibrate": {"ox": 1}}, "every alternative"),
    ],
)
def test_surplus_that_is_not_defined(formula, change, message):
    with pytest.raises(pt.OptionError, match=message):
        fit_model("conditional", DATA, formula, individual="income").consumer_surplus("price", **change)


def test_calibrated_shares_allow_for_the_calibration_in_their_errors():
    data, after = DATA[DATA.set < 40], AFTER[AFTER.set < 40]
    fit, names = fit_model("nested", DATA, constants=False), [f"[{alt}]Intercept" for alt in KNOWN.index[1:]]

    def changed(b):
        constants = root(
            lambda c: shares(data, {**b, **dict(zip(names, c, strict=True))})[1:] - KNOWN[1:], [0] * 4, tol=1e-12
        ).x
        return shares(after, {**b, **dict(zip(names, constants, strict=True))})

    found = fit.shares(data, **DEARER, calibrate=dict(100 * KNOWN))
    np.testing.assert_allclose(found.baseline, KNOWN)
    assert_delta(fit, found.estimate, found.std_error, changed)


@pytest.mark.parametrize("design", [{}, {"weights": "w", "weight_type": "sampling", "cluster": "town"}])
def test_calibration_is_of_the_whole_market(design):
    fit = fit_model("conditional", DATA, individual="sex", **design)
    whole = fit.shares(calibrate=dict(KNOWN))
    np.testing.assert_allclose(whole[["estimate", "std_error"]], np.column_stack([KNOWN, 0 * KNOWN]), atol=1e-7)
    sets = DATA.groupby("set").first()
    sizes = (sets.w if design else sets.w**0).groupby(sets.sex).sum()
    by_sex = fit.shares(by="sex", calibrate=dict(KNOWN)).estimate.to_numpy().reshape(2, -1)
    np.testing.assert_allclose(np.average(by_sex, 0, sizes), KNOWN)
    raised = fit.shares(scale={"price": {"ox": 1 + 1e-6}}, calibrate=dict(KNOWN))
    elasticities = fit.elasticities("price", alternatives="ox", calibrate=dict(KNOWN))
    np.testing.assert_allclose(elasticities.estimate, 1e6 * raised.change / raised.baseline, rtol=1e-4)


def test_shares_that_no_constants_give(fit):
    with pytest.raises(pt.ConvergenceError, match="No constants"):
        fit.shares(calibrate={**KNOWN, "ox": 100})


def test_held_out_choices(fit):
    other = market(seed=1, people=80)
    chances = nested_shares(other, values(fit).estimate)
    found = fit.held_out(other)
    assert found.nobs == 80
    assert found.loglik == pytest.approx(np.log(chances[other.chosen]).sum())
    assert found.rho_squared == pytest.approx(1 + found.loglik / np.log(other.groupby("set").size()).sum())
    assert found.accuracy == pytest.approx(other.chosen[chances.groupby(other.set).idxmax()].mean())
    assert found.brier == pytest.approx(((other.chosen - chances) ** 2).sum() / 80)
    with pytest.raises(pt.DataError, match="Exactly one"):
        fit.held_out(other.assign(chosen=True))


def test_a_new_market_lists_only_its_own_products():
    fit = fit_model("conditional", DATA, constants=False)
    assert fit.shares(PRODUCTS.assign(alt=["basic", "plus"])).outcome.tolist() == ["basic", "plus"]
    assert fit.shares(PRODUCTS).outcome.tolist() == ["1", "2"]


@pytest.mark.parametrize("design", [{}, {"weights": "w", "weight_type": "sampling", "cluster": "town"}])
@pytest.mark.parametrize("kind", ["conditional", "mixed"])
def test_unlabelled_choices_need_no_alternative(kind, design, tmp_path):
    numbered = UNLABELLED.assign(alt=UNLABELLED.groupby("set").cumcount() + 1)
    fit, twin = (
        fit_model(kind, UNLABELLED, alternative=None, **design),
        fit_model(kind, numbered, constants=False, **design),
    )
    fit.save(tmp_path / "model.json")
    for ask in (
        lambda own: own.shares(scale={"price": {2: 1.1}}),
        lambda own: own.elasticities("price"),
        lambda own: own.consumer_surplus("price", remove=2),
    ):
        pd.testing.assert_frame_equal(ask(fit), ask(twin), rtol=1e-5)
    pd.testing.assert_frame_equal(pt.load(tmp_path / "model.json").shares(PRODUCTS), twin.shares(PRODUCTS), rtol=1e-5)


def test_matched_sets_of_several_events_have_no_shares():
    fit = pt.conditional_logit("chosen ~ price", DATA, group="town")
    with pytest.raises(pt.OptionError, match="several events"):
        fit.shares()


def test_interactions_are_named_as_written_and_read_in_either_order():
    fit = pt.conditional_logit("chosen ~ quality:alt + price:alt", DATA, **LONG)
    assert "price:alt[ox]" in fit.coef().term.tolist()
    for written, turned in [("price:alt[ox]", "alt[ox]:price"), ("price:alt", "alt:price")]:
        assert fit.wald(f"{turned} = 0").statistic[0] == fit.wald(f"{written} = 0").statistic[0]


def test_a_panel_counts_its_people(tmp_path):
    fit = fit_model("mixed", market(people=60, turns=3, sd=1.0))
    fit.save(tmp_path / "model.json")
    for own in (fit, pt.load(tmp_path / "model.json")):
        assert ["People", "60"] in map(str.split, str(own).splitlines())
