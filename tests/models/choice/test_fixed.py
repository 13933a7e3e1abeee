"""`fixed` against offsets and simpler models, in the fit and in every refit; and `start`."""

import numpy as np
import pandas as pd
import pytest
from models.choice.markets import LONG, fit_classes, fit_model, market, segments, values
from models.choice.probits import probit_market

import polytome as pt

DATA = market(lam=0.6).assign(known=lambda data: -0.7 * data.price)
RANKS = DATA.assign(rank=(DATA.price - DATA.quality + 3 * np.sin(DATA.index)).groupby(DATA.set).rank())
PROBITS = probit_market(200, 3).assign(known=lambda data: -0.7 * data.price, town=lambda data: data.set // 10)
FITS = {
    "conditional": lambda right, **options: fit_model("conditional", DATA, f"chosen ~ {right}", **options),
    "nested": lambda right, **options: fit_model("nested", DATA, f"chosen ~ {right}", **options),
    "ranked": lambda right, **options: pt.ranked_logit(f"rank ~ {right}", RANKS, **LONG, **options),
    "probit": lambda right, **options: pt.multinomial_probit(f"chosen ~ {right}", PROBITS, **LONG, **options),
}
FIGURES = ["estimate", "std_error", "conf_low", "conf_high"]


def twins(kind, **options):
    return FITS[kind]("price + quality", fixed={"price": -0.7}, **options), FITS[kind](
        "quality", offset="known", **options
    )


def same(found, wanted):
    np.testing.assert_allclose(np.asarray(found, float), np.asarray(wanted, float), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("kind", FITS)
def test_a_fixed_coefficient_is_an_offset(kind, tmp_path):
    held, offset = twins(kind)
    held.save(tmp_path / "model.json")
    for fit in (held, pt.load(tmp_path / "model.json")):
        same(values(fit)[FIGURES], [[-0.7, np.nan, np.nan, np.nan], *offset.coef()[FIGURES].to_numpy()])
        same([fit.loglik, fit.aic, fit.bic], [offset.loglik, offset.aic, offset.bic])
        assert "(fixed)" in str(fit) and "is fixed at -0.7" in str(fit.explain())
    same(held.shares()[FIGURES], offset.shares()[FIGURES])
    same(held.willingness_to_pay("price", "quality").std_error, values(offset).std_error["quality"] / 0.7)
    same(held.wald("quality + price = 0").statistic, offset.wald("quality = 0.7").statistic)
    same(held.stats()[["model_statistic", "model_df"]], [values(offset).statistic["quality"] ** 2, 1])
    assert "fixed" in held.test_terms("wald").note[0]
    same(pt.lr_test(held, FITS[kind]("price + quality")).df, 1)


@pytest.mark.parametrize("kind", ["conditional", "nested"])
def test_refits_keep_it_fixed(kind):
    held, offset = twins(kind)
    same(held.test_terms().statistic, [np.nan, *offset.test_terms().statistic])
    same(held.coef(intervals="profile")[FIGURES][1:], offset.coef(intervals="profile")[FIGURES])
    held, offset = twins(kind, vcov="jackknife", cluster="town")
    same(held.coef()[FIGURES][1:], offset.coef()[FIGURES])


def test_a_replicate_that_is_fitted_alone_keeps_it_fixed():
    data = DATA.assign(local=DATA.quality * (DATA.town == 0))
    options = {"vcov": "jackknife", "cluster": "town"}
    with pytest.warns(pt.PolytomeWarning):
        held = fit_model("conditional", data, "chosen ~ price + quality + local", fixed={"price": -0.7}, **options)
        offset = fit_model("conditional", data, "chosen ~ quality + local", offset="known", **options)
    same(held.coef()[FIGURES][1:], offset.coef()[FIGURES])


def test_a_dissimilarity_of_one_is_the_conditional_logit():
    held, plain = fit_model("nested", DATA, fixed={"lambda[near]": 1, "lambda[far]": 1}), fit_model("conditional", DATA)
    same(held.coef()[FIGURES][:-2], plain.coef()[FIGURES])
    same(held.aic, plain.aic)
    with pytest.raises(pt.OptionError, match="only the larger one holds 'lambda"):
        pt.lr_test(fit_model("nested", DATA, fixed={"lambda[near]": 0.5}), plain)


def test_a_mixed_logit_counts_only_what_it_estimates():
    data = market(people=100, turns=4, sd=1.0)
    free = fit_model("mixed", data)
    held = fit_model("mixed", data, fixed={"sd[quality]": values(free).estimate["sd[quality]"]})
    np.testing.assert_allclose(held.coef().estimate, free.coef().estimate, atol=0.01)
    assert held.aic + 2 * held.loglik == pytest.approx(free.aic + 2 * free.loglik - 2)


def test_a_probit_with_independent_errors_held_is_the_nominal_probit():
    data = PROBITS.assign(age=np.sin(PROBITS.set)).groupby("set").filter(lambda rows: len(rows) == 3)
    independent = {"sd[c]": np.sqrt(2), "cor[b,c]": 0.5}
    held = pt.multinomial_probit("chosen ~ price", data, individual=["age"], fixed={"price": 0, **independent}, **LONG)
    nominal = pt.multinomial("alt ~ age", data[data.chosen], link="probit", base="a")
    same([held.loglik, held.aic], [nominal.loglik, nominal.aic])
    same(values(held).loc[["[b]age", "[c]age"], FIGURES], values(nominal).loc[["[b]age", "[c]age"], FIGURES])
    same(values(held).estimate[list(independent)], list(independent.values()))


def test_a_correlation_that_is_held_at_zero_is_zero():
    fit = FITS["probit"]("price + quality", fixed={"sd[c]": 1.2, "cor[b,c]": 0})
    assert values(fit).estimate["cor[b,c]"] == 0


def test_a_correlation_of_tastes_cannot_be_held():
    options = {"random": {"price": "normal", "quality": "normal"}, "correlated": True}
    with pytest.raises(pt.OptionError, match="jointly"):
        fixed = {"sd[quality]": 1, "cor[price,quality]": -0.9}
        pt.mixed_logit("chosen ~ price + quality", DATA, fixed=fixed, **options, **LONG)


def test_published_coefficients_can_all_be_fixed():
    fit = fit_model("conditional", DATA, constants=False, fixed={"price": -1, "quality": 0.5})
    odds = np.exp(0.5 * DATA.quality - DATA.price)
    same(fit.predict(), odds / odds.groupby(DATA.set).transform("sum"))
    assert fit.aic == -2 * fit.loglik and str(fit).count("(fixed)") == 2


def test_separation_is_judged_among_the_free_coefficients():
    data = DATA[~DATA.set.isin(DATA.set[DATA.chosen & (DATA.alt == "ox")])]
    assert (fit_model("conditional", data, fixed={"[ox]Intercept": -5}).coef().status == "ok").all()
    with pytest.warns(pt.SeparationWarning):
        held = fit_model("nested", data, fixed={"price": -0.7})
        offset = fit_model("nested", data, "chosen ~ quality", offset="known")
    same(held.coef()[FIGURES][1:], offset.coef()[FIGURES])


@pytest.mark.parametrize("number", [1, 2])
def test_a_class_that_ignores_an_attribute_keeps_its_number(number):
    fit = fit_classes(segments(), fixed={f"[class {number}]quality": 0})
    found = values(fit).estimate
    assert found[f"[class {number}]quality"] == 0 and found[f"[class {3 - number}]quality"] > 1
    assert pt.lr_test(fit, fit_classes(segments())).df[0] == 1


@pytest.mark.parametrize(("kind", "start"), [("nested", {"lambda[near]": 0.1}), ("probit", {"cor[b,c]": -0.8})])
def test_a_poor_start_does_no_harm(kind, start):
    same(FITS[kind]("price + quality", start=start).coef()[FIGURES], FITS[kind]("price + quality").coef()[FIGURES])


def test_a_start_leads_to_a_peak_that_one_random_start_misses():
    data = segments(60, 8, seed=1)
    best = fit_classes(data, classes=3)
    assert fit_classes(data, classes=3, starts=1).loglik < best.loglik - 0.1
    found = fit_classes(data, classes=3, starts=1, start=dict(values(best).estimate))
    pd.testing.assert_frame_equal(found.coef(), best.coef(), rtol=1e-4)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("conditional", {"fixed": {"prize": 1}}, "Did you mean 'price'"),
        ("conditional", {"fixed": {"price": np.inf}}, "holds inf"),
        ("nested", {"start": {"lambda[near]": -1}}, "has to be positive"),
        ("probit", {"fixed": {"cor[b,c]": 0.5}}, r"jointly.*or hold 'sd\[c\]' too"),
    ],
)
def test_impossible_values_are_named(kind, options, message):
    with pytest.raises(pt.OptionError, match=message):
        FITS[kind]("price + quality", **options)
