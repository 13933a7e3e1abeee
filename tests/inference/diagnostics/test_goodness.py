import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.proportion import proportion_confint

import polytome as pt
from polytome.inference.diagnostics.calibration import calibration_table, rootogram_table


def by_hand(outcome, chances, score):
    groups = pd.qcut(score, 10, labels=False)
    observed, expected = pd.crosstab(groups, outcome).to_numpy(), pd.DataFrame(chances).groupby(groups).sum().to_numpy()
    return ((observed - expected) ** 2 / expected).sum()


def test_hosmer_lemeshow(data):
    chance = smf.logit("binary ~ x + g", data).fit(disp=0).predict()
    statistic = by_hand(data.binary, np.column_stack([1 - chance, chance]), chance)
    row = pt.binary("binary ~ x + g", data).test_fit().iloc[0]
    assert (row.statistic, row.df, row.p_value) == approx((statistic, 8, stats.chi2.sf(statistic, 8)))


def test_the_multinomial_form_has_a_row_for_each_base(data):
    chances = smf.mnlogit("multinomial ~ x + z", data).fit(disp=0).predict()
    table = pt.multinomial("multinomial ~ x + z", data).test_fit()
    assert (table.base.tolist(), table.df.tolist()) == (["0", "1", "2"], [16] * 3)
    assert table.statistic.tolist() == approx([by_hand(data.multinomial, chances, 1 - own) for own in chances.T])


def test_the_ordinal_form(data):
    fit = pt.ordered("ordered ~ x + z", data)
    chances, row = fit.predict(data).to_numpy(), fit.test_fit().iloc[0]
    assert (row.statistic, row.df) == approx((by_hand(data.ordered, chances, chances @ [1, 2, 3, 4]), 26))


@settings(derandomize=True, max_examples=4, deadline=None)
@given(seed=st.integers(0, 1000))
def test_ties_row_order_and_frequencies_change_nothing(fit_any, simulate, seed):
    rows = simulate(400, seed)
    weighted = fit_any(rows, "k + g", weights="w", weight_type="frequency").test_fit()
    shuffled = rows.loc[rows.index.repeat(rows.w)].sample(frac=1, random_state=seed)
    pd.testing.assert_frame_equal(weighted, fit_any(shuffled, "k + g").test_fit(), rtol=1e-4)


def test_two_different_predictions_leave_nothing_to_test(data):
    row = pt.binary("binary ~ I(x > 0)", data).test_fit().iloc[0]
    assert np.isnan(row.p_value) and "Too few" in row.note


def test_overdispersion_halves_the_p_value(data):
    peers = [model("negbin ~ x", data).fit(disp=0) for model in (smf.negativebinomial, smf.poisson)]
    statistic = 2 * (peers[0].llf - peers[1].llf)
    for model in (pt.poisson, pt.negbin):
        row = model("negbin ~ x", data).test_fit().iloc[0]
        assert row.statistic == approx(statistic)
        assert row.p_value == approx(stats.chi2.sf(statistic, 1) / 2, rel=1e-4, abs=0)
    assert pt.poisson("w ~ x", data).test_fit().p_value[0] == 1


def test_count_frequencies_hold_their_size_and_find_excess_zeros(simulate):
    samples = [simulate(400, seed) for seed in range(100)]
    p_values = [pt.negbin("negbin ~ x + z + k + g", rows).test_fit().p_value[1] for rows in samples]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    assert pt.poisson("zero_inflated ~ x", samples[0]).test_fit().p_value[1] < 1e-4


def test_constant_variance(data):
    peer = smf.ols("negbin ~ x + z", data).fit()
    expected = het_breuschpagan(peer.resid, np.column_stack([np.ones(600), peer.fittedvalues]))[0]
    assert pt.linear("negbin ~ x + z", data).test_fit().statistic[0] == approx(expected)


@pytest.mark.parametrize("options", [{"cluster": "site"}, {"weights": "w", "weight_type": "sampling"}])
def test_dependent_rows_are_refused(data, options):
    with pytest.raises(pt.OptionError, match="test_terms"):
        pt.binary("binary ~ x", data, **options).test_fit()


@pytest.mark.parametrize("groups", [1, 2.5])
def test_bad_groups_are_refused(data, groups):
    with pytest.raises(pt.OptionError, match="groups"):
        pt.binary("binary ~ x", data).test_fit(groups=groups)


def test_calibration(data):
    chance = smf.logit("binary ~ x", data).fit(disp=0).predict()
    groups = data.assign(chance=chance).groupby(pd.qcut(chance, 5, labels=False))
    table = calibration_table(pt.binary("binary ~ x", data)._fitted, 5)
    low, high = proportion_confint(groups.binary.sum(), groups.size(), method="wilson")
    expected = np.column_stack([groups.chance.mean(), groups.binary.mean(), low, high])
    assert table[["predicted", "observed", "conf_low", "conf_high"]].to_numpy() == approx(expected)


def test_rootogram(data):
    mean = smf.poisson("negbin ~ x", data).fit(disp=0).predict()
    table = rootogram_table(pt.poisson("negbin ~ x", data)._fitted, 6)
    assert table.observed.tolist() == np.bincount(data.negbin)[:7].tolist()
    assert table.expected.tolist() == approx([stats.poisson.pmf(count, mean).sum() for count in range(7)])


def test_rows_that_are_surely_zero_leave_the_frequencies_test_as_it_is():
    rows = {"x": [0, 0, 1, 1, 1, 1, 2] * 20, "y": [0, 1, 0, 1, 2, 3, 0] * 20}
    with pytest.warns(pt.SeparationWarning):
        fit = pt.hurdle("y ~ x", rows, dist="poisson", zero="C(x)")
    with pytest.warns(pt.SeparationWarning):
        rest = pt.hurdle("y ~ x", rows, dist="poisson", zero="C(x)", subset="x < 2")
    assert fit.test_fit().iloc[-1].p_value == pytest.approx(rest.test_fit().iloc[-1].p_value)


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
def test_calibration_leaves_out_a_level_where_its_curves_cross():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=600), rng.logistic(size=600)
    y = np.where(noise < -0.5 + 0.5 * x, 0, np.where(noise < 0.5 - 0.5 * x, 1, 2))
    fit = pt.ordered("y ~ x", {"x": x, "y": y}, nonparallel=["x"])
    table, known = calibration_table(fit._fitted), fit.predict().notna().sum()
    assert known.min() < 600
    assert table.groupby("outcome").people.sum().tolist() == known.tolist()
    assert table.predicted.min() >= 0
