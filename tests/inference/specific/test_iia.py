import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special

import polytome as pt
from polytome.inference.specific.iia.bootstrap import Batches, draw_counts

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
TERMS = ["age", "income", "tv_news"]
ORDER = ["Democrat", "Independent", "Republican"]
METHODS = ["bootstrap", "hausman", "wald", "small-hsiao"]


def quadratic(gap, variance):
    return gap @ np.linalg.solve(variance, gap)


def peer_fit(y, x):
    return sm.MNLogit(y, x).fit(disp=False, tol=1e-12)


@pytest.mark.parametrize("dropped", range(3))
def test_iia_statistics_match_statsmodels_fits(anes, party, dropped):
    x, y = sm.add_constant(anes[TERMS].to_numpy(float)), anes.party.cat.codes.to_numpy()
    order = [*(k for k in range(3) if k != dropped), dropped]
    y = np.argsort(order)[y]
    full, reduced = peer_fit(y, x), peer_fit(y[y < 2], x[y < 2])
    gap = reduced.params[:, 0] - full.params[:, 0]
    expected = quadratic(gap, reduced.cov_params() - full.cov_params()[:4, :4])
    assert party.test_iia("hausman").statistic[dropped] == pytest.approx(expected, rel=1e-4)

    influence = -(full.model.score_obs(full.params.ravel("F")) @ full.cov_params())[:, :4]
    influence[y < 2] += reduced.model.score_obs(reduced.params.ravel()) @ reduced.cov_params()
    assert party.test_iia("wald").statistic[dropped] == pytest.approx(quadratic(gap, influence.T @ influence), rel=1e-4)
    totals = pd.DataFrame(influence).groupby(anes.c).sum().to_numpy()
    clustered = pt.multinomial(party.formula, anes, cluster="c").test_iia()
    assert clustered.statistic[dropped] == pytest.approx(quadratic(gap, totals.T @ totals * 40 / 39), rel=1e-4)

    # The score form: one scoring step, with the reduced model's expected information at the full estimates.
    shares = full.predict(x)
    given = shares[:, 1] / (1 - shares[:, 2])
    inverse = np.linalg.inv((x.T * shares[:, 0] * given) @ x)
    step = inverse @ x.T @ ((y == 1) - (y < 2) * given)
    expected = quadratic(step, inverse - full.cov_params()[:4, :4])
    assert party.test_iia(replications=19).statistic[dropped] == pytest.approx(expected, rel=1e-5)


def test_small_hsiao_matches_its_definition(anes, party):
    x, y = sm.add_constant(anes[TERMS].to_numpy(float)), anes.party.cat.codes.to_numpy()
    half = np.random.default_rng(3).binomial(np.ones(len(y), int), 0.5) == 1
    blend = 2**-0.5 * peer_fit(y[half], x[half]).params + (1 - 2**-0.5) * peer_fit(y[~half], x[~half]).params
    reduced = peer_fit(y[~half & (y < 2)], x[~half & (y < 2)])
    expected = 2 * (reduced.llf - reduced.model.loglike(blend[:, 0]))
    assert party.test_iia("small-hsiao", seed=3).statistic[2] == pytest.approx(expected)


@pytest.mark.parametrize("method", METHODS[:3])
def test_grouping_weights_and_base_change_nothing(anes, method):
    table = pd.crosstab([anes.income, anes.tv_news], anes.party).reset_index().rename(columns=str)
    counted = anes.groupby(["income", "tv_news", "party"], observed=True).size().reset_index(name="n")
    fits = [
        pt.multinomial("party ~ income + tv_news", anes, base="Republican"),
        pt.multinomial("party ~ income + tv_news", counted, weights="n", weight_type="frequency"),
        pt.multinomial(f"{' + '.join(ORDER)} ~ income + tv_news", table),
    ]
    first, *others = (fit.test_iia(method, replications=49)[["statistic", "p_value"]] for fit in fits)
    for other in others:
        np.testing.assert_allclose(other, first, rtol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_a_saturated_model_is_refused(anes, method):
    for formula in ("party ~ 1", "party ~ education", "party ~ C(s) * C(few)"):
        with pytest.raises(pt.OptionError, match="saturated"):
            pt.multinomial(formula, anes).test_iia(method)


@pytest.mark.parametrize("method", METHODS)
def test_separated_fits_compare_what_is_identified(separated, method):
    table = pt.multinomial("k ~ x + z", separated).test_iia(method, replications=19).set_index("dropped")
    assert table.statistic.notna().all()
    assert (table.df.drop("c") <= 5).all()
    assert method != "bootstrap" or (table.separated == 19).all()


def test_a_negative_hausman_statistic_is_reported(anes):
    table = pt.multinomial("party_id ~ vote + income", anes).test_iia("hausman").query("statistic < 0")
    assert len(table)
    assert (table.p_value == 1).all() and table.note.str.startswith("Negative").all()


def test_batches_find_the_separation_that_the_engine_does(separated):
    x = np.array([np.ones(40), separated.x[10:50], separated.z[10:50]])
    tables = draw_counts(np.random.default_rng(0), np.full((3, 40), 1 / 3), np.ones(40), 25)
    fits = Batches(x, np.ones(40)).fit(tables, np.zeros((2, 3)))
    assert 0 < fits.separated.sum() < 25
    for counts, shares, flagged in zip(tables, fits.shares, fits.separated, strict=True):
        fit = pt.multinomial("k ~ x + z", {"k": counts.argmax(axis=0), "x": x[1], "z": x[2]})
        assert flagged == (fit.coef().status != "ok").any()
        assert special.xlogy(counts, shares).sum() == pytest.approx(fit.loglik, abs=1e-7)


def test_the_bootstrap_is_seeded_and_finds_a_nest():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 1500)) * 2
    inside = np.exp(x / 0.2)
    weights = np.vstack([np.ones(1500), inside * inside.sum(axis=0) ** -0.8])
    fit = pt.multinomial(
        "k ~ a + b", {"k": rng.multinomial(1, (weights / weights.sum(0)).T).argmax(1), "a": x[0], "b": x[1]}
    )
    table = fit.test_iia(replications=99)
    assert table.p_value.min() == 0.01
    pd.testing.assert_frame_equal(table, fit.test_iia(replications=99))


@pytest.mark.parametrize("seed", [1, 5, 7, 8])
def test_tiny_samples_with_heavy_separation(seed):
    rng = np.random.default_rng(seed)
    data = {"x": rng.normal(size=30), "g": rng.choice(list("abc"), 30, p=[0.6, 0.3, 0.1])}
    data["k"] = (np.outer(data["x"], [0, 1.5, 3]) + rng.gumbel(size=(30, 3))).argmax(axis=1)
    fit = pt.multinomial("k ~ x + g", data)
    assert fit.test_iia(replications=99).p_value.between(0.01, 1).all()
    pooled, counts = pt.multinomial("k ~ x + g", data, recode={"k": {2: 1}}), np.bincount(data["k"])[1:]
    expected = 2 * (fit.loglik - pooled.loglik - counts @ np.log(counts / counts.sum()))
    assert fit.test_combine().statistic[2] == pytest.approx(expected)


@pytest.mark.parametrize("options", [{}, {"vcov": "jackknife", "cluster": "cluster"}])
def test_a_raw_cubic_gives_the_wald_test_of_an_orthogonal_one(options):
    rng = np.random.default_rng(0)
    people, price = np.arange(500).repeat(3), rng.normal(size=1500)
    utilities = (price + rng.gumbel(size=1500)).reshape(-1, 3)
    data = pd.DataFrame({"person": people, "mode": list("abc") * 500, "price": price, "cluster": people % 50})
    data = data.assign(age=rng.integers(18, 80, 500)[people], y=(utilities == utilities.max(axis=1)[:, None]).ravel())
    raw, orthogonal = (
        pt.conditional_logit("y ~ price", data, group="person", alternative="mode", individual=terms, **options)
        for terms in ("age + I(age**2) + I(age**3)", "poly(age, 3)")
    )
    np.testing.assert_allclose(raw.test_iia("wald").statistic, orthogonal.test_iia("wald").statistic, rtol=1e-6)
