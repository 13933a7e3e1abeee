import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import linalg

import polytome as pt

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
TERMS = ["age", "income", "tv_news"]
ORDER = ["Democrat", "Independent", "Republican"]


def quadratic(gap, variance):
    return gap @ np.linalg.solve(variance, gap)


def test_parallel_ratios_match_r(anes):
    # ordinal::clm with `nominal`, and ordinal::nominal_test.
    table = pt.ordered("party ~ age + income + tv_news", anes, order=ORDER).test_parallel("lr")
    np.testing.assert_allclose(
        table.statistic, [1.672469673, 0.355447223965, 1.382412905851, 0.003224796587], atol=1e-7
    )


def test_brant_and_its_clustered_form_match_binary_fits(anes):
    x, y = sm.add_constant(anes[TERMS].to_numpy(float)), anes.party.cat.codes.to_numpy()
    low, high = (sm.Logit((y > cut) * 1, x).fit(disp=False, tol=1e-12) for cut in range(2))
    gap, steps = (low.params - high.params)[1:], np.hstack([np.eye(4), -np.eye(4)])[1:]
    cross = low.cov_params() @ (x.T * high.predict() * (1 - low.predict())) @ x @ high.cov_params()
    brant = steps @ np.block([[low.cov_params(), cross], [cross.T, high.cov_params()]]) @ steps.T
    scores = np.hstack([fit.model.score_obs(fit.params) for fit in (low, high)])
    totals = pd.DataFrame(scores).groupby(anes.c).sum().to_numpy() @ linalg.block_diag(
        low.cov_params(), high.cov_params()
    )
    for cluster, variance in ((None, brant), ("c", steps @ totals.T @ totals @ steps.T * 40 / 39)):
        table = pt.ordered("party ~ age + income + tv_news", anes, order=ORDER, cluster=cluster).test_parallel()
        np.testing.assert_allclose(
            table.statistic, [quadratic(gap, variance), *gap**2 / variance.diagonal()], rtol=1e-5
        )


@pytest.mark.parametrize("family", ["cumulative", "adjacent", "continuation"])
def test_changes_in_probabilities(anes, family):
    fit = pt.ordered("party ~ vote", anes, order=ORDER, family=family)
    observed = pd.crosstab(anes.vote, anes.party, normalize="index").loc[anes.vote].to_numpy()
    changes = np.abs(fit.predict(anes).to_numpy() - observed).max(axis=1)
    assert fit.test_parallel()[["mean_change", "max_change"]].iloc[0].tolist() == pytest.approx(
        [changes.mean(), changes.max()]
    )


def test_parallel_skips_free_terms_and_refuses_what_is_invalid(anes, party):
    fit = pt.ordered("party_id ~ age + income", anes, nonparallel="income", cluster="c")
    assert fit.test_parallel().term.tolist() == ["All", "age"]
    for refused, message in [
        (lambda: fit.test_parallel("brant"), "method='wald'"),
        (party.test_parallel, "for ordered models"),
        (fit.test_iia, "for multinomial models"),
        (pt.ordered("y ~ age", anes).test_parallel, "one cut"),
        (pt.multinomial("vote ~ age", anes).test_iia, "two outcomes"),
        (lambda: party.test_iia(replications=0), "replications"),
    ]:
        with pytest.raises(pt.OptionError, match=message):
            refused()
