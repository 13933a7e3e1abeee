"""A factor with thousands of levels needs far less memory than one matrix of its size."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import polytome as pt

LEVELS = 2000
ONE_MATRIX = 8 * LEVELS**2


def measured(work):
    """The result, and the peak of memory in whole matrices."""
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1] / ONE_MATRIX
    finally:
        tracemalloc.stop()


def rows(levels=LEVELS, each=3):
    rng = np.random.default_rng(0)
    g = np.char.add("l", (np.arange(each * levels) % levels).astype(str))
    x = rng.normal(size=len(g))
    return pd.DataFrame(
        {"g": g, "x": x, "count": 1 + rng.poisson(3, len(g)), "event": x + rng.logistic(size=len(g)) > 0}
    )


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
@pytest.mark.parametrize("reference_is_separated", [False, True])
def test_separated_levels(reference_is_separated):
    data = rows()
    data.loc[data.g == "l0", "event"] = [True, True, reference_is_separated]
    pt.binary("event ~ x + g", data)  # The first fit also pays for imports and threads.
    table, peak = measured(lambda: pt.binary("event ~ x + g", data).coef().set_index("term"))
    assert peak < 0.5
    shares = data.groupby("g").event.mean()
    mixed = pt.binary("event ~ x + g", data[data.g.map(shares).between(0.1, 0.9)]).coef().set_index("term")
    columns = ["estimate", "std_error"]
    np.testing.assert_allclose(table.loc["x", columns].astype(float), mixed.loc["x", columns].astype(float), 1e-6)
    if not reference_is_separated:
        estimates = table.loc[[f"g[{level}]" for level in shares.index[1:]], "estimate"].to_numpy()
        np.testing.assert_array_equal(estimates == np.inf, shares[1:] == 1)
        np.testing.assert_array_equal(estimates == -np.inf, shares[1:] == 0)


def test_tests_of_terms():
    data = rows()
    fit = pt.poisson("count ~ x + g", data)
    (ratio, wald), peak = measured(lambda: (fit.test_terms(), fit.test_terms(method="wald")))
    assert peak < 0.5
    assert ratio["statistic"][1] == pytest.approx(2 * (fit.loglik - pt.poisson("count ~ x", data).loglik))
    estimates, covariance = fit.coef()["estimate"][2:], fit.vcov().to_numpy()[2:, 2:]
    assert wald["statistic"][1] == pytest.approx(estimates @ np.linalg.solve(covariance, estimates))


def test_too_many_effects_are_refused_before_any_work():
    fit = pt.poisson("count ~ g", rows(15_000, 1))

    def refused():
        with pytest.raises(pt.LimitError, match="limit on their product"):
            fit.marginal_effects()

    assert measured(refused)[1] < 1
