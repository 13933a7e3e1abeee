"""A family that is only a file and a function inherits everything else."""

import numpy as np
import pytest
from catalogue import simulate
from engine.support import assert_same, numbers
from scipy import stats
from statsmodels.discrete.truncated_model import TruncatedLFNegativeBinomialP, TruncatedLFPoisson

import polytome as pt

DATA = simulate(1500).query("count > 0")


@pytest.mark.parametrize(("dist", "peer"), [("poisson", TruncatedLFPoisson), ("negbin", TruncatedLFNegativeBinomialP)])
def test_against_statsmodels(dist, peer):
    ours = pt.zero_truncated("count ~ x + z", DATA, dist=dist)
    model = peer(DATA["count"].to_numpy(), np.column_stack([np.ones(len(DATA)), DATA.x, DATA.z]))
    theirs = model.fit(numbers(ours)[:, 0] + 0.01, method="newton", disp=0)
    # Its Hessian is a finite difference.
    assert_same(ours, np.column_stack([theirs.params, theirs.bse]), 1e-4)
    assert ours.loglik == pytest.approx(theirs.llf, rel=1e-10)


def test_what_it_inherits(tmp_path):
    fit = pt.zero_truncated("count ~ x + f", DATA, dist="poisson")
    intercept, slope = numbers(fit)[:2, 0]
    mean = np.exp(intercept + slope)
    chances = fit.predictions({"x": [1.0], "f": ["a"]}, counts=[0, 1, 2]).estimate
    np.testing.assert_allclose(chances, [0, *stats.poisson.pmf([1, 2], mean) / stats.poisson.sf(0, mean)])
    assert fit.predict().to_numpy().mean() == pytest.approx(DATA["count"].mean())
    assert fit.simulate(seed=1).to_numpy().min() == 1
    assert np.isfinite(fit.residuals("quantile").to_numpy()).all()
    assert fit.test_fit().p_value.max() < 0.01
    assert "before its zeros are cut off" in " ".join(str(fit.explain()).split())
    fit.report(tmp_path / "report.html")
    assert "Zero-truncated Poisson" in (tmp_path / "report.html").read_text("utf-8")


def test_a_zero_is_refused_and_a_level_of_ones_is_separation():
    with pytest.raises(pt.DataError, match="counts of 1 or more"):
        pt.zero_truncated("count ~ x", simulate(), dist="poisson")
    with pytest.warns(pt.SeparationWarning, match="no row with f = 'b' has count > 1"):
        pt.zero_truncated("count ~ f", DATA.assign(count=DATA["count"].where(DATA.f != "b", 1)), dist="negbin")
