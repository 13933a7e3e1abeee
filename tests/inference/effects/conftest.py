"""One simulated table, a fit of every row-wise model on it, and the delta method by finite differences."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from catalogue import MODELS, ROW_MODELS

from polytome.storage.summaries import summarised

NAMES = [name for name in ROW_MODELS if name != "pairwise"]
"""Those that predict every row."""
OPTIONS = {
    "multinomial": {"base": "b"},
    "ordered": {"link": "probit"},
    "partial": {"nonparallel": ["z"], "link": "logit"},
    "continuation": {"link": "cloglog"},
    "cloglog": {"cluster": "site"},
    "logit": {"link": "cauchit", "cluster": "site"},
    "multinomial-firth": {"base": "c"},
    "binomial": {"link": "logit", "weights": "w", "weight_type": "frequency"},
    "poisson": {"exposure": "time"},
    "negbin": {"weights": "w", "weight_type": "sampling", "vcov": "HC1"},
    "hurdle": {"zero": "z + g"},
    "zero-inflated": {"zero": "z", "offset": "shift"},
    "linear": {"weights": "w", "weight_type": "analytic"},
}
"""Beyond the catalogue's, so that effects meet every kind of weight, offset and error."""


@cache
def simulated(rows=900):
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(
        {
            "x": rng.uniform(1, 5, rows),
            "z": rng.normal(size=rows),
            "d": rng.integers(0, 2, rows),
            "g": rng.choice(["p", "q", "r"], rows),
            "h": rng.choice(["u", "v"], rows),
            "w": rng.integers(1, 4, rows),
            "site": rng.integers(0, 30, rows),
            "time": rng.uniform(0.5, 2, rows),
            "shift": rng.normal(0, 0.2, rows),
            "trials": rng.integers(2, 9, rows),
        },
        index=np.arange(rows) * 2 + 10,
    )
    eta = (0.3 * frame.x + 0.4 * frame.z + 0.4 * frame.d + 0.5 * (frame.g == "q") - 1).to_numpy()
    odds = np.exp(np.outer(eta, [0, 1, -0.5]))
    shares = odds / odds.sum(axis=1, keepdims=True)
    frame[["n0", "n1", "n2"]] = rng.multinomial(frame.trials, shares)
    frame = frame.assign(
        kind=np.array(["a", "b", "c"])[rng.multinomial(1, shares).argmax(axis=1)],
        grade=np.digitize(eta + rng.logistic(size=rows), [-1, 0.3, 1.5]) + 1,
        event=(eta + rng.logistic(size=rows) > 0).astype(int),
        count=rng.poisson(np.exp(eta + 0.7) * rng.gamma(3, 1 / 3, rows)) * (rng.random(rows) > 0.25),
        score=eta + rng.normal(size=rows),
        share=frame.n1 / frame.trials,
    )
    positive = frame["count"].where(frame["count"] > 0, rng.choice(frame["count"][frame["count"] > 0], rows))
    frame["clumped"] = rng.binomial(frame.trials, rng.beta(3 * shares[:, 1], 3 * (1 - shares[:, 1])))
    return frame.assign(rank=frame.grade, wins=frame.n0, padded=frame["count"], positive=positive)


@cache
def fitted(name, right="x + z + d + g + h"):
    return MODELS[name].fit(simulated(), right, **OPTIONS.get(name, {}))


@pytest.fixture
def frame():
    return simulated().copy()


@pytest.fixture(params=NAMES)
def name(request):
    return request.param


@pytest.fixture
def fit_of():
    return fitted


@pytest.fixture
def people(name):
    """What each row counts for in an average."""
    frame, options = simulated(), OPTIONS.get(name, {})
    weights = frame.w if "weights" in options else np.ones(len(frame))
    return np.asarray(
        weights * (frame.trials if MODELS[name].observes in ("category counts", "successes") else 1), float
    )


@pytest.fixture
def unloaded():
    return lambda fit: replace(fit, _fitted=replace(summarised(fit._fitted), sample=None))


@pytest.fixture
def assert_delta():
    """Check a table against a function of the fit, whose errors come from moving the parameters a little."""

    def check(table, fit, function):
        estimate = fit._fitted.estimate
        values, vectors = np.linalg.eigh(fit._fitted.variance.covariance)

        def moved(step):
            return np.ravel(
                function(
                    replace(fit, _fitted=replace(fit._fitted, estimate=replace(estimate, theta=estimate.theta + step)))
                )
            )

        slopes = [(moved(step) - moved(-step)) / 2e-3 for step in (vectors * np.sqrt(values.clip(0))).T * 1e-3]
        np.testing.assert_allclose(table.estimate, moved(0), rtol=1e-6, atol=1e-9)
        np.testing.assert_allclose(table.std_error, np.linalg.norm(slopes, axis=0), rtol=1e-4, atol=1e-9)

    return check
