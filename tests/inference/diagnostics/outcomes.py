"""Fixtures with an outcome for each row-wise model, which the tests of reports share."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from catalogue import MODELS

import polytome as pt

# Each outcome has the name of the function that fits it.
OUTCOMES = ("binary", "ordered", "multinomial", "poisson", "negbin", "hurdle", "zero_inflated", "linear")
_CONSTANT_ZEROS = {"dist": "poisson", "zero": "1"}
TRUE_MODELS = {name: {} for name in ("logit", "ordered", "multinomial", "poisson", "negbin", "linear")} | {
    "hurdle": _CONSTANT_ZEROS,
    "zero-inflated": _CONSTANT_ZEROS,
}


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


def _suits(entry):
    """These tests choose the terms, so a model that names some of its own is left out."""
    own_outcome = entry.function.__name__ in OUTCOMES and entry.observes != "category counts"
    return own_outcome and entry.options.keys().isdisjoint({"nonparallel", "scale"})


@pytest.fixture(scope="session", params=[name for name, entry in MODELS.items() if _suits(entry)])
def fit_any(request):
    """A function that fits one model of the catalogue to an outcome of its kind."""
    entry = MODELS[request.param]
    options = {name: value for name, value in entry.options.items() if name not in ("base", "exposure")}
    if "zero" in options:
        options["zero"] = "1"
    outcome = "negbin" if entry.function is pt.hurdle else entry.function.__name__
    return _fitting(replace(entry, outcome=outcome, options=options))


@pytest.fixture(scope="session", params=TRUE_MODELS)
def fit_true(request):
    """The same for the models that the outcomes were drawn from, whose assumptions hold."""
    entry = MODELS[request.param]
    return _fitting(replace(entry, outcome=entry.function.__name__, options=TRUE_MODELS[request.param]))


def _fitting(entry):
    def fit(rows, right="x + z + k + g", **options):
        return entry.fit(rows, right, **options)

    return fit
