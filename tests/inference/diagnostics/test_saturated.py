"""Pearson's test and the deviance, for grouped rows and tables."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import polytome as pt

VOTERS = pt.datasets.anes96()


def test_a_table_gets_the_tests_of_independence():
    cells = VOTERS.groupby(["party", "vote"]).size().reset_index(name="n")
    tests = pt.poisson("n ~ party + vote", cells).test_fit().set_index("test")
    for name, power in (("Pearson", 1), ("Deviance", 0)):
        expected = stats.chi2_contingency(cells.n.to_numpy().reshape(3, 2), lambda_=power)
        assert tests.loc[name, ["statistic", "df"]].tolist() == pytest.approx([expected.statistic, expected.dof])


def test_binomial_overdispersion_is_noticed():
    fit = pt.binomial("tv_news ~ age", VOTERS, trials=7)
    counts = np.column_stack([VOTERS.tv_news, 7 - VOTERS.tv_news.astype(int)])
    peer = sm.GLM(counts, sm.add_constant(VOTERS.age), sm.families.Binomial()).fit()
    tests = fit.test_fit().set_index("test")
    assert tests.loc["Pearson", ["statistic", "df"]].tolist() == pytest.approx([peer.pearson_chi2, peer.df_resid])
    assert "Deviance" not in tests.index
    assert fit.diagnose().frame.set_index("check").verdict["Overdispersion"] == "warning"


def test_alpha_has_no_z_test_against_its_bound():
    alpha = pt.negbin("tv_news ~ age", VOTERS).coef().iloc[-1]
    assert (alpha.term, np.isnan(alpha.p_value), alpha.std_error > 0) == ("alpha", True, True)
