"""Fixtures with an outcome for each row-wise model, which the tests of reports share."""

import numpy as np
import pandas as pd
import pytest

import polytome as pt


@pytest.fixture(scope="session")
def simulate():
    """Outcomes of every kind, each of which follows its own model of `x + z + k + g`."""

    def make(rows=600, seed=0):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.normal(size=rows), "k": rng.integers(1, 6, rows)})
        data["g"] = rng.choice(list("abc"), rows)
        eta = (0.6 * data.x - 0.3 * data.z + 0.15 * (data.k - 3) + 0.3 * (data.g == "b")).to_numpy()
        mean = np.exp(0.5 + 0.5 * eta)
        return data.assign(
            binary=(eta + rng.logistic(size=rows) > 0).astype(int),
            ordered=np.digitize(eta + rng.logistic(size=rows), [-1, 0, 1.2]),
            multinomial=(np.outer(eta, [0, 1, -0.5]) + rng.gumbel(size=(rows, 3))).argmax(axis=1),
            poisson=rng.poisson(mean),
            negbin=rng.poisson(mean * rng.gamma(2, 0.5, rows)),
            hurdle=rng.poisson(mean),
            zero_inflated=rng.poisson(mean) * (rng.random(rows) > 0.3),
            linear=eta + rng.normal(size=rows),
            w=rng.integers(1, 4, rows),
            site=rng.integers(0, 40, rows),
        )

    return make


@pytest.fixture(scope="session")
def data(simulate):
    return simulate()


@pytest.fixture(
    scope="session",
    params=["binary", "ordered", "multinomial", "poisson", "negbin", "hurdle", "zero_inflated", "linear"],
)
def fit_any(request):
    """A function that fits one kind of model to its own outcome."""
    name = request.param
    own = {"dist": "poisson", "zero": "1"} if name in ("hurdle", "zero_inflated") else {}

    def fit(rows, right="x + z + k + g", **options):
        return getattr(pt, name)(f"{name} ~ {right}", rows, **own, **options)

    return fit
