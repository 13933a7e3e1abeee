import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models.choice.markets import CONSTANTS, LONG, TRAVEL, fit_model, market, nested_shares, same_fit, values

import polytome as pt

KINDS = ["conditional", "nested", "mixed"]


def tastes(**options):
    return market(**{"people": 150, "turns": 4, "sd": 1.0, "lam": 0.6, **options})


def test_agrees_with_statsmodels_on_uneven_sets():
    from statsmodels.discrete.conditional_models import ConditionalLogit

    data = market(120)
    fit = fit_model("conditional", data, "chosen ~ price + colour", individual="income")
    others = sorted(CONSTANTS)[1:]
    x = [data.price, data.colour == "green", data.colour == "red", *(data.alt == a for a in others)]
    x = np.array([*x, *((data.alt == a) * data.income for a in others)], float).T
    model, coef = ConditionalLogit(data.chosen.astype(int), x, groups=data.set), fit.coef()
    assert np.abs(model.score(coef.estimate.to_numpy()) * coef.std_error).max() < 1e-7
    assert fit.loglik == pytest.approx(model.loglike(coef.estimate.to_numpy()), rel=1e-12)
    errors = np.sqrt(np.diag(np.linalg.inv(-model.hessian(coef.estimate.to_numpy()))))
    np.testing.assert_allclose(coef.std_error, errors, rtol=1e-3)  # Its Hessian is a forward difference.


def test_individual_variables_alone_give_the_multinomial_logit():
    data = market(400, ragged=False)
    wide = values(pt.multinomial("alt ~ income + sex", data[data.chosen], base="ox", cluster="town"))
    long = values(fit_model("conditional", data, "chosen ~ 1", individual=["income", "sex"], base="ox", cluster="town"))
    np.testing.assert_allclose(long.loc[wide.index, ["estimate", "std_error"]], wide[["estimate", "std_error"]], 1e-6)


@pytest.mark.parametrize(
    "options",
    [{"vcov": "HC1"}, {"weights": "w", "weight_type": "sampling", "strata": "sex", "subset": "income > 42"}],
)
def test_errors_count_sets_and_not_rows(options):
    data = market(300, ragged=False)
    wide = values(pt.multinomial("alt ~ income", data[data.chosen], **options))
    long = values(fit_model("conditional", data, "chosen ~ 1", individual="income", **options))
    columns = ["estimate", "std_error", "p_value"]
    np.testing.assert_allclose(long.loc[wide.index, columns], wide[columns], rtol=1e-5)


@pytest.mark.parametrize("order", [list(CONSTANTS), sorted(CONSTANTS), ["ox", "yak", "ass", "zebra", "mule"]])
def test_constants_keep_their_names_in_any_order(order):
    data = market(4000, ragged=False)
    found = values(fit_model("conditional", data.assign(alt=pd.Categorical(data.alt, order)), base="zebra"))
    for name, truth in list(CONSTANTS.items())[1:]:
        row = found.loc[f"[{name}]Intercept"]
        assert abs(row.estimate - truth) < 3 * row.std_error < 0.25


@settings(derandomize=True, max_examples=9, deadline=None)
@given(st.sampled_from(KINDS), st.integers(0, 99), st.sampled_from([1e-9, 1.0, 1e7]), st.sampled_from([0.0, 1e5]))
def test_row_order_units_and_offsets_change_nothing(kind, seed, unit, offset):
    data = tastes()
    moved = data.assign(quality=(data.quality + offset + 1e3 * data.set) * unit).sample(frac=1, random_state=seed)
    plain, found = values(fit_model(kind, data)), values(fit_model(kind, moved))
    scale = np.where(found.term.str.contains("quality"), unit, 1.0)
    np.testing.assert_allclose(found.estimate * scale, plain.estimate, rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(found.std_error * scale, plain.std_error, rtol=1e-5)


def test_a_far_off_chooser_variable_keeps_its_slopes():
    data = market(500)
    plain = values(fit_model("conditional", data, individual="income")).query("term == 'income'")
    moved = values(fit_model("conditional", data.assign(income=data.income + 1.7e9), individual="income"))
    np.testing.assert_allclose(
        moved.loc[plain.index, ["estimate", "std_error"]], plain[["estimate", "std_error"]], 1e-5
    )


@pytest.mark.parametrize("kind", ["conditional", "nested"])
@pytest.mark.parametrize("vcov", [None, "HC1"])
def test_frequencies_are_repeated_sets(kind, vcov):
    data = market(lam=0.5)
    copies = data.loc[data.index.repeat(data.w)]
    copies = copies.assign(set=copies.set * 10 + copies.groupby(level=0).cumcount())
    same_fit(fit_model(kind, data, weights="w", weight_type="frequency", vcov=vcov), fit_model(kind, copies, vcov=vcov))


def test_a_large_fit_starts_from_a_sample_and_ends_at_the_maximum():
    data = market(70_000, ragged=False)[["set", "alt", "chosen", "price", "quality"]]
    fit = fit_model("conditional", data, constants=False)
    assert fit._fitted.sample.pilot is not None
    x = data[["price", "quality"]].to_numpy()
    shares = np.exp(x @ fit.coef().estimate.to_numpy()).reshape(-1, 5)
    score = (data.chosen - (shares / shares.sum(axis=1, keepdims=True)).ravel()) @ x
    assert np.abs(score * fit.coef().std_error).max() < 1e-6


def test_one_huge_set_costs_only_its_rows():
    rng = np.random.default_rng(0)
    sizes = np.append(np.full(10_000, 2), 10_000)
    place = np.concatenate([np.arange(size) for size in sizes])
    data = {"set": np.repeat(np.arange(len(sizes)), sizes), "alt": place, "chosen": place == 0}
    fit_model("conditional", market(50))
    tracemalloc.start()
    fit = pt.conditional_logit("chosen ~ x", {**data, "x": rng.normal(size=len(place))}, constants=False, **LONG)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.nobs == 10_001
    assert peak < 50e6


def test_an_offset_is_a_coefficient_fixed_at_one():
    data = market()
    plain, moved = (values(fit_model("conditional", data, offset=name)).estimate for name in (None, "quality"))
    np.testing.assert_allclose(moved, plain - (plain.index == "quality"), atol=1e-7)


def test_a_gap_drops_its_whole_set_and_is_counted():
    data = market()
    holed = data.assign(price=data.price.mask(data.index.isin(data.groupby("set").head(1).index[:3])))
    fit = fit_model("conditional", holed)
    same_fit(fit, fit_model("conditional", data[data.set > 2]))
    assert "3 whole choice sets are left out for a missing value in 'price'." in fit.notes
    assert fit.predict().isna().equals(data.set <= 2)
    assert fit.predict(holed).isna().equals(data.set <= 2)


def test_a_subset_of_alternatives_drops_the_sets_that_chose_another():
    data = market()
    gone = data.set[data.chosen & (data.alt == "ox")]
    fit = fit_model("conditional", data, subset="alt != 'ox'")
    same_fit(fit, fit_model("conditional", data[(data.alt != "ox") & ~data.set.isin(gone)]))
    assert f"{len(gone)} whole choice sets" in fit.notes[0]


@pytest.mark.parametrize("people", [100, 3000])
@pytest.mark.parametrize("term", ["income", "sex"])
def test_what_is_constant_within_sets_points_to_individual(term, people):
    data = market(people)
    with pytest.warns(pt.PolytomeWarning, match=rf"constant within every choice set.*individual=\['{term}'\]"):
        fit = fit_model("conditional", data, f"chosen ~ price + {term} + quality")
    assert fit.coef().status.tolist()[:3] == ["ok", "aliased", "ok"]
    assert fit.loglik == pytest.approx(fit_model("conditional", data).loglik)


def test_collinear_attributes_are_aliased():
    data = market().eval("total = 2 * price - quality + income").assign(legs=lambda d: d.alt.str.len())
    with pytest.warns(pt.PolytomeWarning) as caught:
        fit = fit_model("conditional", data, "chosen ~ price + quality + total + legs")
    assert "'total' is dropped (aliased): within choice sets it is a combination of 'price', 'quality'" in str(
        caught[0].message
    )
    assert fit.coef().query("status == 'aliased'").term.tolist() == ["total", "legs"]
    same_fit(fit_model("conditional", data), fit)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("base", ["mule", "ox"])
def test_an_alternative_that_is_never_chosen_is_separation(kind, base):
    data = tastes()
    data = data[~data.set.isin(data.set[data.chosen & (data.alt == "ox")])]
    with pytest.warns(pt.SeparationWarning, match="alt = 'ox' is never chosen") as caught:
        fit = fit_model(kind, data, base=base, vcov="HC0")
    assert len(caught) == 1
    rest = fit_model(kind, data[data.alt != "ox"], base="mule", vcov="HC0")
    if base == "mule":
        same_fit(rest, fit)
        assert values(fit).estimate["[ox]Intercept"] == -np.inf
    else:
        assert (fit.coef().query("term == 'Intercept'").estimate == np.inf).all()
    np.testing.assert_allclose(fit.predict(), rest.predict().reindex(data.index, fill_value=0), atol=1e-7)


@pytest.mark.parametrize("people", [200, 60_000])
def test_an_attribute_that_predicts_perfectly_is_separation(people):
    data = market(people)
    data["voucher"] = (data.chosen & (data.set < 7)) * 1.0
    with pytest.warns(pt.SeparationWarning, match="'voucher' predicts the choice perfectly.* in 7 choice sets"):
        fit = fit_model("conditional", data, "chosen ~ price + quality + voucher")
    rest = values(fit_model("conditional", data[data.set >= 7]))
    assert values(fit).estimate["voucher"] == np.inf
    np.testing.assert_allclose(values(fit).estimate[rest.index], rest.estimate, atol=1e-7)


def test_complete_separation_leaves_no_finite_estimate():
    data = market(80)
    data["chosen"] = data.price == data.groupby("set").price.transform("min")
    with pytest.warns(pt.SeparationWarning):
        fit = fit_model("conditional", data, "chosen ~ price", constants=False)
    assert (fit.coef().estimate[0], fit.loglik) == (-np.inf, 0)


def change(row, column, value):
    def changed(data):
        data = data.astype({column: object})
        data.loc[row, column] = value
        return data.infer_objects()

    return changed


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (change(7, "chosen", False), {}, "No alternative is chosen in the choice set with traveller = 2"),
        (
            change(4, "chosen", True),
            {},
            r"2 alternatives \('air', 'car'\) are chosen in the choice set with traveller = 2",
        ),
        (change(5, "mode", "air"), {}, r"'air' is listed twice in the choice set with traveller = 2 \(rows 5 and 6\)"),
        (change(5, "traveller", np.nan), {}, "'traveller' is missing in row 6"),
        (change(5, "income", 0), {"weights": "income", "weight_type": "sampling"}, "'income' varies within.*= 2"),
        (None, {"cluster": "cost"}, "'cost' varies within the choice set with traveller = 1"),
        (None, {"individual": "cost"}, "put cost:mode in the formula"),
        (None, {"base": "cart"}, "Did you mean 'car'"),
        (None, {"group": None}, "needs `group`"),
        (None, {"group": "person"}, "person"),
        (None, {"penalty": "firth"}, "firth"),
        (None, {"vcov": "HC3"}, "HC1"),
        (None, {"nests": {}}, "no option 'nests'"),
        (lambda data: data[data.chosen], {}, "wide_to_long"),
        (lambda data: data[:0], {}, "No rows"),
    ],
)
def test_bad_input_is_named(spoil, options, message):
    data = pt.datasets.travel_mode()
    with pytest.raises(pt.PolytomeError, match=message):
        pt.conditional_logit("chosen ~ wait", spoil(data) if spoil else data, **{**TRAVEL, **options})


def test_predictions_follow_the_definition():
    data = market().sample(frac=1, random_state=0)
    fit = fit_model("conditional", data)
    pd.testing.assert_series_equal(fit.predict(data), nested_shares(data, values(fit).estimate), check_names=False)


def test_an_individual_variable_may_interact_with_an_attribute():
    crossed, spelt_out = (
        fit_model("conditional", market(), f"chosen ~ {side}", individual="income")
        for side in ("price * income", "price + price:income")
    )
    same_fit(crossed, spelt_out)
    assert not crossed.notes


@pytest.mark.parametrize(("count", "individual"), [(30_000, None), (300, "C(town)")])
def test_too_many_constants_or_slopes_name_the_alternatives_column(count, individual):
    rows = np.arange(30_000)
    data = {"set": rows // 2, "alt": rows % count, "chosen": rows % 2, "price": rows % 7, "town": rows // 2 % 101}
    with pytest.raises(pt.LimitError, match=r"^'alt' has (300 alternatives|over 20,000)"):
        fit_model("conditional", data, "chosen ~ price", individual=individual)
