"""Fits reach the highest peak. Each answer is SciPy's, on a likelihood written out here and climbed from the truth."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from scipy.optimize import minimize, minimize_scalar

import polytome as pt
from polytome.chunks.base import InMemory
from polytome.engine.likelihood import Chunk, Likelihood, Total
from polytome.engine.maximise import maximise


def top(loglik, start):
    with np.errstate(all="ignore"):
        found = minimize(lambda b: -loglik(b), start, method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-9})
    return found.x, -found.fun


def estimates(fit):
    return fit.coef(intervals="wald")["estimate"].to_numpy(float)


def binary_rows(rows, far, event, seed=3):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    y = (0.3 + x + rng.logistic(size=rows) > 0).astype(int)
    x[7], y[7] = far, event
    return pd.DataFrame({"x": x, "z": rng.normal(size=rows), "y": y})


def cauchit_loglik(eta, y):
    return stats.cauchy.logcdf(np.where(y > 0, eta, -eta)).sum()


def firth_logit(b, x, y):
    design = np.column_stack([np.ones(len(y)), x])
    eta = design @ b
    information = design.T * special.expit(eta) * special.expit(-eta) @ design
    return special.log_expit(np.where(y > 0, eta, -eta)).sum() + np.linalg.slogdet(information)[1] / 2


@pytest.mark.parametrize("rows", [400, 30_000])
def test_firth_logit_with_a_far_value(rows):
    data = binary_rows(rows, 999_999, 1)
    best, _ = top(lambda b: firth_logit(b, data.x.values, data.y.values), [0.3, 1])
    assert estimates(pt.binary("y ~ x", data, penalty="firth")) == pytest.approx(best, abs=1e-4)


def test_firth_poisson_with_a_far_value():
    rng = np.random.default_rng(4)
    x = rng.normal(size=200)
    y = rng.poisson(np.exp(0.5 - 0.5 * x))
    x[0], y[0] = 99_999, 0
    design = np.column_stack([np.ones(200), x])

    def penalised(b):
        mean = np.exp(design @ b)
        return y @ design @ b - mean.sum() + np.linalg.slogdet(design.T * mean @ design)[1] / 2

    fit = pt.poisson("y ~ x", {"x": x, "y": y}, penalty="firth")
    assert estimates(fit) == pytest.approx(top(penalised, [0.5, -0.5])[0], abs=1e-4)


def test_firth_multinomial_where_two_outcomes_share_the_far_row():
    rng = np.random.default_rng(2)
    x = rng.normal(size=200)
    y = (np.outer(x, [0, 0.8, 1.0]) + rng.gumbel(size=(200, 3))).argmax(axis=1)
    x[0], y[0] = 999, 2
    design = np.column_stack([np.ones(200), x])

    def penalised(b):
        logs = special.log_softmax(np.vstack([np.zeros(200), b.reshape(2, 2) @ design.T]), axis=0)
        p = np.exp(logs[1:])
        by_row = np.eye(2)[:, :, None] * p - p[:, None] * p
        information = np.einsum("abn,np,nq->apbq", by_row, design, design).reshape(4, 4)
        return logs[y, np.arange(200)].sum() + np.linalg.slogdet(information)[1] / 2

    shared, apart = top(penalised, [0.1, 0.9, 0.1, 0.9])[1], top(penalised, [0.1, 0.7, 0.1, 1.1])[1]
    fit = pt.multinomial("y ~ x", {"x": x, "y": y}, penalty="firth")
    assert penalised(estimates(fit)) > max(shared, apart) - 1e-6


@pytest.mark.parametrize("rows", [300, 30_000])
def test_cauchit_gives_up_on_an_outlier_and_lists_the_peak_that_does_not(rows):
    data = binary_rows(rows, 99_999, 0)
    best, height = top(lambda b: cauchit_loglik(b[0] + b[1] * data.x.values, data.y.values), [0.3, 1])
    fit = pt.binary("y ~ x", data, link="cauchit", recode={"x": {99_999: 99_999}})
    assert estimates(fit) == pytest.approx(best, abs=1e-4)
    assert fit.loglik == pytest.approx(height)
    (note,) = fit.notes
    assert "another, lower maximum" in note
    assert "x = -" in note


def test_the_order_of_the_rows_does_not_matter():
    data = binary_rows(3000, 999, 0)
    fits = [pt.binary("y ~ x + z", data.sample(frac=1, random_state=seed), link="cauchit") for seed in range(4)]
    for fit in fits[1:]:
        assert estimates(fit) == pytest.approx(estimates(fits[0]), abs=1e-7)
        assert fit.notes == fits[0].notes


def test_refits_in_tests_and_profiles_reach_the_highest_peak():
    data = binary_rows(300, 999, 0)
    x, z, y = (data[name].values for name in "xzy")
    fit = pt.binary("y ~ x + z", data, link="cauchit")

    def deviance_with_z_at(slope):
        return 2 * (fit.loglik - top(lambda b: cauchit_loglik(b[0] + b[1] * x + slope * z, y), [0.3, 1])[1])

    assert fit.test_terms(method="lr")["statistic"].iloc[-1] == pytest.approx(deviance_with_z_at(0), abs=1e-5)
    for limit in fit.coef(intervals="profile")[["conf_low", "conf_high"]].iloc[-1]:
        assert deviance_with_z_at(limit) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-4)


@pytest.mark.parametrize("dist", ["poisson", "negbin"])
@pytest.mark.parametrize("far", [999, 1e9])
def test_a_zero_at_a_far_value_is_structural(dist, far):
    rng = np.random.default_rng(5)
    x = rng.normal(size=400)
    y = rng.poisson(np.exp(1.2 + 0.4 * x) * (rng.gamma(5, 0.2, 400) if dist == "negbin" else 1))
    y *= rng.random(400) > 0.3
    x[:2], y[:2] = far, 0

    def loglik(b):
        mean, zero = np.exp(b[0] + b[1] * x[2:]), special.expit(b[2])
        count = stats.poisson(mean) if dist == "poisson" else stats.nbinom(1 / b[3], 1 / (1 + b[3] * mean))
        return np.log(zero * (y[2:] == 0) + (1 - zero) * count.pmf(y[2:])).sum() + 2 * np.log(zero)

    best, _ = top(loglik, [1.2, 0.4, -0.8, 0.2][: 3 + (dist == "negbin")])
    fit = pt.zero_inflated("y ~ x", {"x": x, "y": y}, dist=dist, zero="1")
    assert estimates(fit) == pytest.approx(best, abs=1e-4)


@pytest.mark.filterwarnings("ignore::polytome.SeparationWarning")
def test_a_positive_count_at_a_far_value_does_not_stop_a_zero_inflated_negbin():
    rng = np.random.default_rng(7)
    x = rng.normal(size=3000)
    y = rng.poisson(np.exp(1.5 + 0.6 * x) * rng.gamma(0.4, 2.5, 3000)) * (rng.random(3000) > 0.2)
    x[0], y[0] = 499, 5

    def loglik(b):
        size, log_odds = np.exp(-b[3]), b[0] + b[1] * x + b[3]
        count = y * log_odds - (size + y) * np.logaddexp(0, log_odds) - special.betaln(size, y + 1) - np.log(size + y)
        drawn = count + special.log_expit(-b[2])
        return np.where(y > 0, drawn, np.logaddexp(drawn, special.log_expit(b[2]))).sum()

    fit = pt.zero_inflated("y ~ x", {"x": x, "y": y}, dist="negbin", zero="1")
    assert fit.loglik == pytest.approx(top(loglik, [1.5, 0.6, -1.4, 0.9])[1], abs=1e-4)


def test_overdispersion_is_found_behind_a_peak_at_its_bound():
    rng = np.random.default_rng(27)
    x = np.append(7.0, rng.normal(size=34))
    y = rng.poisson(np.exp(0.5 + 0.7 * x) * rng.gamma(1, 1, 35))
    poisson = pt.poisson("y ~ x", {"x": x, "y": y})
    mean = np.exp(np.polyval(estimates(poisson)[::-1], x))
    assert ((y - mean) ** 2 - y).sum() < 0, "the score for alpha is negative at zero, so the bound is a peak"
    best, height = top(
        lambda b: stats.nbinom.logpmf(y, 1 / b[2], 1 / (1 + b[2] * np.exp(b[0] + b[1] * x))).sum(), [0.5, 0.7, 1]
    )
    assert estimates(pt.negbin("y ~ x", {"x": x, "y": y})) == pytest.approx(best, abs=1e-4)
    tests = poisson.test_fit().set_index("test")
    assert tests.loc["Overdispersion", "statistic"] == pytest.approx(2 * (height - poisson.loglik))


@pytest.mark.parametrize("far", [300, 99_999])
def test_a_far_value_outside_the_starting_sample_does_not_stop_a_large_fit(far):
    rng = np.random.default_rng(6)
    x = rng.normal(size=26_000)
    y = rng.poisson(np.exp(0.5 + 0.6 * x))
    x[1], y[1] = far, 2
    slope = estimates(pt.poisson("y ~ x", {"x": x, "y": y}))[1]
    # With the intercept at its best, what is left is a multinomial likelihood in the slope.
    best = minimize_scalar(
        lambda b: y.sum() * special.logsumexp(b * x / far) - b * (y @ x) / far, (0, 5), options={"xtol": 1e-10}
    )
    assert slope * far == pytest.approx(best.x, rel=1e-5)


@pytest.mark.parametrize("row", [0, 1, 2])
def test_a_far_value_that_the_scaling_misses_does_not_end_the_climb(row):
    data = binary_rows(3000, 0.0, 1)
    expected = estimates(pt.binary("y ~ x", data.drop(row)))
    data.loc[row, ["x", "y"]] = 1e9, 1
    assert estimates(pt.binary("y ~ x", data)) == pytest.approx(expected, abs=1e-6)


def test_a_far_value_that_the_scaling_misses_is_not_taken_for_separation():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    y = rng.poisson(np.exp(0.5 - 0.5 * x))
    x[1], y[1] = 1e15, 0
    near, counts = np.delete(x, 1), np.delete(y, 1)
    best, _ = top(lambda b: stats.poisson.logpmf(counts, np.exp(b[0] + b[1] * near)).sum(), [0.5, -0.5])
    assert estimates(pt.poisson("y ~ x", {"x": x, "y": y})) == pytest.approx(best, abs=1e-3)


def test_frequencies_of_one_and_a_million():
    x = np.array([-0.4, -0.6, -0.2, 4.0, 0.7, 1.4, 0.8, -0.8])
    z = np.array([-0.4, -1.0, 3.8, 43.5, 1.1, 12.9, -0.8, 0.4])
    y, w = np.array([0, 0, 52, 54, 34, 135, 3, 2]), np.array([1, 10**6, 1, 1, 1, 1, 1, 1])

    def loglik(b):
        size, log_odds = np.exp(-b[3]), b[0] + b[1] * x + b[2] * z + b[3]
        ways = special.gammaln(y + size) - special.gammaln(size) - special.gammaln(y + 1)
        return w @ (ways + y * special.log_expit(log_odds) + size * special.log_expit(-log_odds))

    fit = pt.negbin("y ~ x + z", {"x": x, "z": z, "y": y, "w": w}, weights="w", weight_type="frequency")
    best, height = top(loglik, [-1, 5, 5, 4])
    assert fit.loglik == pytest.approx(height)
    assert estimates(fit) == pytest.approx([*best[:3], np.exp(best[3])], rel=1e-4)


def test_a_step_in_the_zero_equation_takes_in_a_zero_whose_mean_is_tiny():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=60), np.linspace(-1, 1, 60)
    y = rng.poisson(np.exp(1.5 - x)) * (z < 0.5)
    x[-1] = 9.5
    below = z <= z[y > 0].max()
    _, height = top(lambda b: stats.poisson.logpmf(y, np.exp(b[0] + b[1] * x))[below].sum(), [1.5, -1])
    with pytest.warns(pt.SeparationWarning):
        fit = pt.zero_inflated("y ~ x", {"x": x, "z": z, "y": y}, dist="poisson", zero="z")
    assert fit.loglik == pytest.approx(height, abs=1e-6)


def test_a_mixed_logit_leaves_the_peak_that_one_stray_value_makes():
    rng = np.random.default_rng(9)
    people, turns = 60, 6
    x = rng.normal(size=(people, turns))
    second = (1 + rng.normal(size=(people, 1))) * x + rng.logistic(size=x.shape) > 0
    x[0, 0], second[0, 0] = 999, False
    nodes = np.linspace(-5, 5, 2001)

    def loglik(b):
        by_node = special.log_expit(np.where(second, x, -x)[..., None] * (b[0] + b[1] * nodes)).sum(axis=1)
        return special.logsumexp(by_node + special.log_softmax(-(nodes**2) / 2), axis=1).sum()

    sets = np.arange(x.size)
    data = pd.DataFrame({"x": np.append(0 * x, x), "chosen": np.append(~second, second), "set": np.tile(sets, 2)})
    data = data.assign(person=data["set"] // turns, option=np.repeat(["a", "b"], x.size))
    fit = pt.mixed_logit(
        "chosen ~ x", data, group="set", alternative="option", panel="person", random={"x": "normal"}, constants=False
    )
    best = minimize(lambda b: -loglik(b), [1, 1], method="Nelder-Mead", options={"xatol": 0.01, "fatol": 0.01})
    assert loglik(estimates(fit)) > -best.fun - 0.05


class TwoHills(Likelihood):
    """A made-up likelihood that says nothing of itself, with a peak on its bound and a higher one at 1.2."""

    size, penalised = 1, True
    lower = np.zeros(1)

    def total(self, theta, chunks, information):
        curve = np.polynomial.Polynomial.fromroots([-0.1, 0.2, 1.2]).integ() * -100
        return Total(float(curve(theta[0])), curve.deriv()(theta), -curve.deriv(2)(theta)[None])


def test_a_likelihood_that_does_not_declare_itself_concave_is_searched():
    chunk = Chunk(np.zeros(1), np.zeros(1))
    optimum = maximise(TwoHills(), InMemory([chunk]), np.array([0.1]))
    assert optimum.theta == pytest.approx([1.2])
    assert [peak.theta[0] for peak in optimum.other_peaks] == [0.0]


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(169, id="NB1 with the reference level near its limit"),
        pytest.param(380, id="stereotype with one level all but separated"),
        pytest.param(518, id="a stray value that a great spread excuses"),
        pytest.param(556, id="a stray value that stalls the climb in rho"),
        pytest.param(602479, id="a spread that twenty heavy rows decide"),
    ],
)
def test_hard_designs_of_the_stress_test(seed):
    script = Path(__file__).parents[2] / "benchmarks" / "stress.py"
    command = [sys.executable, script, str(seed), str(seed + 1)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def highest_firth_logit(x, y, last=None):
    """From no slopes and from a dozen random starts. `last` holds the last slope at a value."""
    held = [] if last is None else [last]
    starts = np.random.default_rng(0).normal(0, 3, (13, x.shape[1] + 1 - len(held)))
    starts[0] = 0
    with np.errstate(all="ignore"):
        return np.nanmax([-minimize(lambda b: -firth_logit(np.append(b, held), x, y), start).fun for start in starts])


def test_firth_near_separation_has_several_peaks_without_any_far_value():
    columns = {
        "a": [1.5, -0.8, 0.8, -1.6, 1.2, 0.2, 0.9, 0.5, 1.0, -0.7, 1.0, -0.3],
        "b": [-1.8, -0.8, 0.6, 1.6, -1.0, -0.8, 0.1, 0.5, 0.5, 0.2, -0.3, -1.4],
        "c": [1.7, -1.1, 0.6, 1.0, 1.3, 0.0, 1.6, -0.9, -0.2, -0.6, 0.8, -0.1],
        "d": [0.0, -0.2, -1.7, 2.2, 0.6, -0.1, -0.8, -1.2, 0.4, 0.2, -1.0, 0.1],
    }
    x, y = pd.DataFrame(columns).to_numpy(), np.array([1, 0, 0, 1, 1, 0, 1, 0, 0, 1, 0, 0])
    fit = pt.binary("y ~ a + b + c + d", columns | {"y": y}, penalty="firth")
    height = firth_logit(estimates(fit), x, y)
    assert height == pytest.approx(highest_firth_logit(x, y), abs=1e-5)
    for limit in fit.coef()[["conf_low", "conf_high"]].iloc[-1]:
        assert 2 * (height - highest_firth_logit(x, y, limit)) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)
