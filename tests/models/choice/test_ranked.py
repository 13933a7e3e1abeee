"""The rank-ordered logit, against the conditional logit of each rank among the alternatives that are left."""

import numpy as np
import pandas as pd
import pytest
from models.choice.markets import LONG, fit_model, market, same_fit

import polytome as pt

DATA = market(120).drop(columns="chosen")
DATA["rank"] = (DATA.price - DATA.quality - np.random.default_rng(0).gumbel(size=len(DATA))).groupby(DATA.set).rank()
FIGURES = ["estimate", "std_error"]


def ranked(data, **options):
    return pt.ranked_logit("rank ~ price + quality", data, **LONG, **options)


def exploded(depth, **options):
    stages = [
        DATA[DATA["rank"] >= stage].assign(chosen=lambda own, stage=stage: own["rank"] == stage, stage=stage)
        for stage in range(1, depth + 1)
    ]
    data = pd.concat(stages).assign(set=lambda own: 10 * own.set + own.stage)
    return fit_model("conditional", data[data.groupby("set").alt.transform("size") > 1], **options)


@pytest.mark.parametrize("depth", [1, 2, None])
def test_a_ranking_is_a_run_of_choices(depth):
    fit, wanted = ranked(DATA, depth=depth, individual="income"), exploded(depth or 4, individual="income")
    np.testing.assert_allclose(fit.coef()[FIGURES], wanted.coef()[FIGURES], rtol=1e-6)
    assert (fit.loglik, fit.nobs) == pytest.approx((wanted.loglik, 120))


def test_a_ranking_is_one_observation_in_robust_errors():
    np.testing.assert_allclose(
        ranked(DATA, vcov="HC0").vcov() * 120 / 119, exploded(4, cluster="person").vcov(), rtol=1e-6
    )


@pytest.mark.parametrize("unranked", [np.nan, 3, 5])
def test_those_that_are_blank_or_tied_last_are_unranked(unranked):
    data = DATA[DATA.groupby("set").alt.transform("size") > 3]
    same_fit(ranked(data.assign(rank=data["rank"].where(data["rank"] <= 2, unranked))), ranked(data, depth=2))


def test_a_subset_of_the_alternatives_keeps_their_order():
    data = DATA[DATA.groupby("set").alt.transform("size") > 2]
    rest = data[data.alt != "ox"]
    same_fit(ranked(data, subset="alt != 'ox'"), ranked(rest.assign(rank=rest.groupby("set")["rank"].rank())))


def test_predictions_are_of_first_place_and_simulations_are_rankings():
    fit = ranked(DATA, constants=False)
    odds = np.exp(DATA[["price", "quality"]] @ fit.coef().estimate.to_numpy())
    chances = odds / odds.groupby(DATA.set).transform("sum")
    np.testing.assert_allclose(fit.predict(), chances)
    assert fit.held_out(DATA).loglik == pytest.approx(np.log(chances[DATA["rank"] == 1]).sum())
    drawn = fit.simulate(seed=0)
    assert (drawn == drawn.groupby(DATA.set).rank()).all() and drawn.corr(DATA["rank"]) > 0.3


@pytest.mark.parametrize(
    ("ranks", "message"),
    [
        ([1, 2, 2, 4, 5], "a tie in .*set = 999.*1, 2, 2, 4, 5.*depth=1"),
        ([1, 1, 1, 1, 1], "a tie"),
        ([1, 2, 4, 5, 6], "a gap in .*set = 999.*depth=2"),
        ([0, 1, 2, 3, 4], "a rank below 1"),
    ],
)
def test_ties_and_gaps_are_refused_by_name(ranks, message):
    faulty = DATA[DATA.groupby("set").alt.transform("size") == 5][:5].assign(set=999, rank=ranks)
    with pytest.raises(pt.DataError, match=message):
        ranked(pd.concat([DATA, faulty]))
