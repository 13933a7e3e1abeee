import warnings

import numpy as np
import pytest
from models.choice.markets import LONG, fit_model, market
from pytest import approx
from scipy import stats

import polytome as pt
from polytome.chunks.base import InMemory
from polytome.chunks.quantiles import Weighted
from polytome.models.diagnostics.observations import group_limits


def test_the_test_of_fit_has_its_size():
    p_values = [fit_model("conditional", market(250, seed=seed)).test_fit().p_value[0] for seed in range(60)]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_the_test_of_fit_against_its_definition():
    data = market(500, ragged=False)
    fit = pt.conditional_logit("chosen ~ price + quality", data, **LONG, constants=False)
    chance, chosen = fit.predict().to_numpy().reshape(500, 5), data.chosen.to_numpy().reshape(500, 5)
    low = chance <= group_limits(InMemory([Weighted(chance.ravel(), chance.ravel())]), 2)[0]
    assert chance[low].sum() == approx(250, abs=1)
    x = data[["price", "quality"]].to_numpy().reshape(500, 5, 2)
    centred = x - np.einsum("sj,sjp->sp", chance, x)[:, None]
    expected, slope = (chance * low).sum(axis=1), np.einsum("sj,sjp->p", chance * low, centred)
    variance = expected @ (1 - expected) - slope @ fit.vcov().to_numpy() @ slope
    row = fit.test_fit(groups=2).iloc[0]
    assert (row.statistic, row.df) == approx((((chosen & low).sum() - expected.sum()) ** 2 / variance, 1))


def test_the_test_of_fit_finds_a_missing_curve():
    assert fit_model("conditional", market(3000), "chosen ~ I(price**6) + I(quality**3)").test_fit().p_value[0] < 1e-4


@pytest.mark.parametrize("kind", ["conditional", "nested"])
def test_robust_errors_leave_the_test_of_fit_alone(kind):
    data = market(500, lam=0.6)
    plain, robust = (fit_model(kind, data, vcov=vcov).test_fit().statistic[0] for vcov in (None, "HC0"))
    assert robust == approx(plain, rel=1e-4)


def test_repeated_choices_have_no_test_of_fit():
    with pytest.raises(pt.OptionError, match="several choices by one person"):
        fit_model("mixed", market(60, turns=3, sd=1.0), draws=16).test_fit()


def test_variance_inflation_is_that_within_sets():
    data = market(200, ragged=False)
    # The two columns are far apart between sets, which does not matter.
    data["fare"] = data.price + 0.1 * data.quality + data.income
    within = data[["price", "fare"]] - data.groupby("set")[["price", "fare"]].transform("mean")
    fitted = pt.conditional_logit("chosen ~ price + fare", data, **LONG, constants=False)._fitted
    expected = 1 / (1 - within.price.corr(within.fare) ** 2)
    assert fitted.model.diagnostics(fitted).variance_inflation() == approx({"price": expected, "fare": expected})


def test_a_perfect_null_model_has_no_pseudo_r_squared():
    pairs = {"pair": [1, 1, 2, 2, 3, 3], "place": [0, 1] * 3, "case": [0, 1] * 3, "x": [0, 1, 1, 0, 0, 1]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pt.PolytomeWarning)
        fit = pt.conditional_logit("case ~ x", pairs, group="pair", alternative="place")
    assert "Observations" in str(fit)
    assert fit.stats()[["mcfadden", "adj_mcfadden", "nagelkerke"]].isna().all()
