from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from models.choice.markets import TRAVEL, fit_model, jacobian, market, nested_shares, values

import polytome as pt
from polytome.storage.summaries import summarised

DATA = market(150, turns=4, sd=1.0, lam=0.6)
FORMULA = "chosen ~ log(price) + quality + colour + quality:income + I(quality > 1)"


@pytest.fixture(scope="module", params=["conditional", "nested", "mixed"])
def fit(request):
    return fit_model(request.param, DATA, FORMULA, individual="sex", weights="w", weight_type="sampling")


def by_hand(fit, data):
    return (fit.predict(data) * data.w).groupby(data.alt).sum() / data.groupby("set").w.first().sum()


def column(table, name="estimate"):
    return table.set_index("outcome")[name].sort_index()


def close(found, expected, rtol=1e-9):
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=1e-10)


def test_shares_after_a_change_are_averages_on_the_changed_data(fit):
    ox = DATA.alt == "ox"
    close(column(fit.shares()), by_hand(fit, DATA))
    dearer = fit.shares(scale={"price": {"ox": 1.5}})
    close(column(dearer), by_hand(fit, DATA.assign(price=DATA.price * (1 + ox / 2))))
    close(column(dearer, "change"), column(dearer) - by_hand(fit, DATA))
    changed = DATA.assign(colour=DATA.colour.mask(ox, "red"), income=30)
    close(column(fit.shares(at={"colour": {"ox": "red"}, "income": 30})), by_hand(fit, changed))
    close(column(fit.shares(changed)), by_hand(fit, changed))
    close(column(fit.shares(remove="ox")), by_hand(fit, DATA[~ox]))
    close(column(fit.predictions(by="sex").query("sex == 'f'")), by_hand(fit, DATA[DATA.sex == "f"]))


def test_an_added_alternative_takes_the_constant_and_nest_of_another(fit):
    swapped = fit.shares(add={"zebu": {"like": "zebra", "price": 2}}, remove="zebra")
    close(swapped.estimate, fit.shares(at={"price": {"zebra": 2}}).estimate)
    twins = fit.shares(add={"zebu": {"like": "zebra"}}).set_index("outcome")
    assert twins.estimate["zebu"] == pytest.approx(twins.estimate["zebra"])
    assert (twins.estimate.sum(), twins.baseline["zebu"]) == pytest.approx((1, 0))


def test_elasticities_and_effects_are_changes_of_the_shares(fit):
    up, down = (column(fit.shares(scale={"price": {"yak": np.exp(step)}})) for step in (1e-5, -1e-5))
    found = fit.elasticities("price").query("alternative == 'yak'")
    close(column(found), np.log(up / down) / 2e-5, 1e-6)
    assert column(found, "kind").tolist() == ["cross"] * 3 + ["own", "cross"]
    effects = fit.marginal_effects()
    up, down = (by_hand(fit, DATA.assign(income=DATA.income + step)) for step in (1e-3, -1e-3))
    close(column(effects.query("variable == 'income'")), (up - down) / 2e-3, 1e-6)
    red, blue = (column(fit.shares(at={"colour": {"ox": colour}})) for colour in ("red", "blue"))
    close(column(effects.query("level == 'red' and alternative == 'ox'")), red - blue)
    assert effects.query("variable == 'sex'").alternative.isna().all()


def test_errors_are_the_delta_methods():
    fit = fit_model("nested", DATA)
    found, covariance = values(fit).estimate, fit.vcov().to_numpy()

    def shares(point, data=DATA):
        return nested_shares(data, dict(zip(found.index, point, strict=True))).groupby(data.alt).sum().to_numpy()

    def elasticities(point):
        up, down = (
            shares(point, DATA.assign(price=DATA.price * np.exp(h * (DATA.alt == "yak")))) for h in (1e-4, -1e-4)
        )
        return np.log(up / down) / 2e-4

    def errors(function):
        slopes = jacobian(function, found, 1e-4)
        return np.sqrt(np.diag(slopes @ covariance @ slopes.T))

    close(fit.shares().std_error, errors(shares) / fit.nobs, 1e-6)
    close(fit.elasticities("price", alternatives="yak").std_error, errors(elasticities), 1e-5)


def test_a_mixed_logits_probabilities_and_errors_match_quadrature():
    fit = fit_model("mixed", DATA, constants=False, draws=4096)
    rows, (nodes, weights) = DATA[DATA.set == 0], np.polynomial.hermite_e.hermegauss(60)

    def shares(b):
        tops = np.exp(b[0] * rows.price.values[:, None] + np.outer(rows.quality, b[1] + b[2] * nodes))
        return tops / tops.sum(axis=0) @ weights / weights.sum()

    found, slopes = fit.predictions(rows.drop(columns=["person", "chosen"])), jacobian(shares, fit.coef().estimate)
    close(found.estimate, shares(fit.coef().estimate.to_numpy()), 2e-3)
    close(found.std_error, np.sqrt(np.diag(slopes @ fit.vcov().to_numpy() @ slopes.T)), 1e-2)


def test_a_new_alternative_needs_a_model_without_constants():
    new = DATA[DATA.set == 0].assign(alt=lambda d: d.alt + "?")
    plain = fit_model("conditional", DATA, constants=False)
    close(plain.predict(new), plain.predict(DATA[DATA.set == 0]))
    assert plain.shares(new).set_index("outcome").estimate[new.alt].sum() == pytest.approx(1)
    with pytest.raises(pt.DataError, match="not fitted on"):
        fit_model("conditional", DATA).predict(new)


def test_rows_are_classified_simulated_and_given_residuals(fit):
    shares = fit.predict()
    best = DATA.alt[shares.groupby(DATA.set).transform("idxmax")].to_numpy()
    assert (fit.classify() == best).all()
    close(fit.residuals(), DATA.chosen - shares)
    assert fit.stats()["accuracy"] == pytest.approx(
        np.average((DATA.alt == best)[DATA.chosen], weights=DATA.w[DATA.chosen])
    )
    close(fit.confusion(), pd.crosstab(DATA.alt, best, DATA.w * DATA.chosen, aggfunc="sum").fillna(0))
    drawn = np.array([fit.simulate(seed=seed) == "True" for seed in range(20)])
    assert (pd.Series(drawn[0]).groupby(DATA.set).sum() == 1).all()
    likely = shares > 0.4
    assert drawn[:, likely].mean() == pytest.approx(shares[likely].mean(), abs=0.02)


def test_willingness_to_pay_is_a_ratio_with_delta_and_fieller_intervals():
    fit = pt.conditional_logit("chosen ~ cost + wait", pt.datasets.travel_mode(), **TRAVEL)
    (cost, wait), covariance = fit.coef().estimate[:2], fit.vcov().to_numpy()[:2, :2]
    row, slope = fit.willingness_to_pay("cost", "wait").iloc[0], np.array([wait / cost**2, -1 / cost])
    assert (row.estimate, row.std_error) == pytest.approx((-wait / cost, np.sqrt(slope @ covariance @ slope)))
    limits = fit.willingness_to_pay("cost", "wait", method="fieller", level=0.8).iloc[0]
    for limit in (limits.conf_low, limits.conf_high):
        assert fit.wald(f"wait + {limit:.12f} * cost = 0").p_value[0] == pytest.approx(0.2)
    unbounded = fit.willingness_to_pay("cost", "wait", method="fieller", level=1 - 1e-9).iloc[0]
    assert (unbounded.conf_low, unbounded.conf_high) == (-np.inf, np.inf)


def test_willingness_to_pay_is_a_mean_over_people():
    data = market(400, turns=6, sd=1.0, ragged=False)
    scales = np.exp(np.random.default_rng(0).normal(0, 0.5, 400))[data.person]
    data = data.assign(price=data.price * scales, quality=data.quality * np.sqrt(scales))
    fit = fit_model("mixed", data, random={"price": "negative_lognormal", "quality": "normal"}, correlated=True)
    keys = ["price", "quality", "sd[price]", "sd[quality]", "cor[price,quality]"]

    def mean(b):
        return (b[1] - b[4] * b[2] * b[3]) * np.exp(-b[0] + b[2] ** 2 / 2)

    point, row = values(fit).estimate[keys].to_numpy(), fit.willingness_to_pay("price", "quality").iloc[0]
    slope = jacobian(mean, point)
    assert (row.estimate, row.std_error) == pytest.approx(
        (mean(point), np.sqrt(slope @ fit.vcov().loc[keys, keys] @ slope))
    )
    with pytest.raises(pt.OptionError, match="has no mean"):
        fit_model("mixed", data, random={"price": "normal"}).willingness_to_pay("price")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.shares(remove="cow"), "'cow' is not among"),
        (lambda fit: fit.shares(add={"cow": {"price": 1}}), "'like'"),
        (lambda fit: fit.shares(add={"ox": {"like": "yak"}}), "already"),
        (lambda fit: fit.shares(scale={"prize": 2}), "Did you mean 'price'"),
        (lambda fit: fit.shares(at={"alt": "ox"}), "cannot set the alternative"),
        (lambda fit: fit.shares(by="alt"), "varies within"),
        (lambda fit: fit.predict(pd.concat([DATA, DATA[:1]])), "listed twice"),
        (lambda fit: fit.willingness_to_pay("cost"), "not an attribute"),
        (lambda fit: fit.check_draws(), "mixed logits"),
        (lambda fit: fit.test_nests(), "nested logit"),
        (lambda _: pt.linear("price ~ quality", DATA).shares(), "is for choice models"),
    ],
)
def test_bad_requests_are_named(call, message):
    with pytest.raises(pt.PolytomeError, match=message):
        call(fit_model("conditional", DATA))


def test_a_model_without_its_rows_predicts_from_new_data(fit):
    bare = pt.Fit(replace(summarised(fit._fitted), sample=None))
    close(bare.shares(DATA, remove="ox").std_error, fit.shares(remove="ox").std_error)
    close(bare.elasticities("price", data=DATA).estimate, fit.elasticities("price").estimate)
    assert str(bare) == str(fit)
    with pytest.raises(pt.OptionError, match="no rows"):
        bare.shares()
