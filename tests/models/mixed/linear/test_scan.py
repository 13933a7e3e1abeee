"""The scan for other peaks, against the criterion's definition in dense matrices."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import polytome as pt
from polytome.models.mixed.linear.cells import Curvature
from polytome.models.mixed.linear.climb import Climber
from polytome.models.mixed.linear.scan import Scan

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")


def uneven_groups(seed):
    rng, group = np.random.default_rng(seed), np.repeat(np.arange(5), [1, 2, 2, 9, 14])
    x = rng.normal(size=len(group))
    levels, slopes = np.array([2, 2, 2, 0.2, 0.2]) * rng.normal(size=(2, 5))
    return pd.DataFrame({"y": levels[group] + slopes[group] * x + rng.normal(size=len(x)), "x": x, "g": group})


def criterion(frame, covariance, restricted):
    """At the best coefficients and sigma, for a covariance of the effects in units of sigma²."""
    x, y, group = np.column_stack([np.ones(len(frame)), frame.x]), frame.y.to_numpy(), frame.g.to_numpy()
    whole = np.eye(len(y)) + (group[:, None] == group) * (x @ covariance @ x.T)
    weighted = np.linalg.solve(whole, x)
    residuals = y - x @ np.linalg.solve(x.T @ weighted, weighted.T @ y)
    df = len(y) - 2 * restricted
    log_det = np.linalg.slogdet(whole)[1] + restricted * np.linalg.slogdet(x.T @ weighted)[1]
    return -(log_det + df * (1 + np.log(2 * np.pi * residuals @ np.linalg.solve(whole, residuals) / df))) / 2


@pytest.mark.parametrize("method", ["ml", "reml"])
@pytest.mark.parametrize(
    "terms", ["(1 | g)", "(1 + x | g)", "(1 + x || g)", "(1 | g) + (1 | h)", "(1 | h) + (1 | g)", "(1 | g/h)"]
)
def test_the_scan_has_the_values_that_the_climb_has(terms, method, monkeypatch):
    checked = []

    def check(climber, found):
        scan = Scan(climber.likelihood, climber.products, -np.inf)
        entries = np.array([0.7, 1.9, 0.4])[: len(found[0].entries)]
        expected = climber.likelihood.criterion(entries, climber.products, Curvature.NONE).profile.value
        checked.append(scan.values(scan._covariance(entries)[:, None])[0] - expected)
        return []

    monkeypatch.setattr(Climber, "_other_starts", check)
    frame = uneven_groups(0).assign(h=np.arange(28) % 3, w=np.linspace(0.5, 2, 28))
    pt.linear(f"y ~ x + {terms}", frame, method=method, weights="w", weight_type="analytic")
    assert checked == [pytest.approx(0, abs=1e-10)]


@pytest.mark.parametrize("method", ["ml", "reml"])
@pytest.mark.parametrize(("term", "free"), [("(1 + x | g)", [[1, 0], [1, 1]]), ("(1 + x || g)", [[1, 0], [0, 1]])])
def test_the_highest_peak_is_reached_with_slopes(term, free, method, monkeypatch):
    def deviance(entries, frame):
        cholesky = entries[[[0, 0], [1, 2]]] * free
        return -2 * criterion(frame, cholesky @ cholesky.T, method == "reml")

    frames = [uneven_groups(seed) for seed in range(40)]
    found = np.array([pt.linear(f"y ~ x + {term}", frame, method=method).loglik for frame in frames])
    monkeypatch.setattr(Scan, "next_start", lambda scan, peaks: None)
    first_peaks = np.array([pt.linear(f"y ~ x + {term}", frame, method=method).loglik for frame in frames])
    assert (found > first_peaks + 1e-3).any()
    starts = np.random.default_rng(0).normal(size=(20, 3)) * np.geomspace(0.1, 10, 20)[:, None]
    for place in np.argsort(first_peaks - found)[:3]:
        highest = max(-optimize.minimize(deviance, start, (frames[place],)).fun / 2 for start in starts)
        assert found[place] == pytest.approx(highest, abs=1e-5)


def test_a_peak_at_a_correlation_of_minus_one_beside_one_at_plus_one():
    frame = pd.read_csv(Path(__file__).with_name("opposite_correlations.csv"))  # Simulated.

    def deviance(loadings):
        return -2 * criterion(frame, np.outer(loadings, loadings), True)

    opposite, alike = (-optimize.minimize(deviance, [0.3, sign * 0.3]).fun / 2 for sign in (-1, 1))
    assert pt.linear("y ~ x + (1 + x | g)", frame).loglik == pytest.approx(max(opposite, alike), abs=1e-5)
    assert abs(opposite - alike) > 0.1


def test_a_further_start_that_leaves_no_residual_variance_is_given_up():
    y = [
        1.562,
        -0.468,
        0.606,
        -0.676,
        -2.007,
        0.707,
        -2.265,
        0.578,
        1.535,
        1.241,
        1.805,
        3.602,
        0.79,
        -0.268,
        -1.854,
        -1.286,
        1.263,
    ]
    x = [
        0.969,
        0.112,
        0.761,
        -0.219,
        -0.762,
        0.726,
        -0.777,
        -0.944,
        1.802,
        0.301,
        0.397,
        1.068,
        0.25,
        -0.209,
        -2.684,
        -0.798,
        0.985,
    ]
    g, h = (
        [0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 2, 3, 3, 3, 3],
        [16, 4, 8, 18, 10, 5, 16, 19, 0, 19, 8, 9, 11, 10, 6, 16, 14],
    )
    fit = pt.linear("y ~ x + (1 | g/h)", {"y": y, "x": x, "g": g, "h": h}, method="ml")
    assert fit.loglik == pytest.approx(-22.837948, abs=1e-5)  # As in lme4.
