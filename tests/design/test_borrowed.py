"""A fit does not follow later changes to the arrays under its input."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import polytome as pt
from polytome.design import borrowed

WRAPPERS = {
    "dict": dict,
    "series": lambda arrays: {name: pd.Series(values, copy=False) for name, values in arrays.items()},
    "pandas": lambda arrays: pd.DataFrame(arrays, copy=False),
    "arrow": pa.table,
    "polars": pl.DataFrame,
}


def arrays(n=400):
    rng = np.random.default_rng(0)
    quantities = {name: rng.uniform(1, 9, n) for name in ("x", "z", "w", "known")}
    return {**quantities, "flag": rng.integers(0, 2, n), "yes": rng.random(n) < 0.5, "y": rng.poisson(3, n) * 1.0}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("subset", [None, "w > 2"])
def test_a_fit_keeps_its_rows(wrapper, large, subset, monkeypatch):
    if large:
        monkeypatch.setattr(borrowed, "_FEWEST_ROWS_TO_DEFER", 0)
        monkeypatch.setattr("polytome.design.sample._THREADED_ROWS", 0)
    formula = "y ~ x + flag + yes + z + log(z)"
    options = {"exposure": "known", "weights": "w", "weight_type": "sampling", "subset": subset}
    given = arrays()
    fit, expected = pt.poisson(formula, WRAPPERS[wrapper](given), **options), pt.poisson(formula, arrays(), **options)
    for values in given.values():
        values[:] = values[::-1] * 2
    assert_frame_equal(fit.marginal_effects(), expected.marginal_effects(), rtol=1e-12)
    np.testing.assert_allclose(fit.residuals(), expected.residuals(), rtol=1e-10)
    np.testing.assert_allclose(fit.stats(), expected.stats(), rtol=1e-12)


def test_offsets_and_outcomes_are_kept_too():
    given = arrays()
    fit, expected = (pt.linear("y ~ x", data, offset="known") for data in (given, arrays()))
    given["y"] += 1
    given["known"] *= 2
    np.testing.assert_array_equal(fit.stats(), expected.stats())


def test_a_choice_model_keeps_its_rows():
    trips = pt.datasets.travel_mode()
    given = {name: trips[name].to_numpy(copy=True) for name in ("chosen", "cost", "traveller", "mode")}
    fit = pt.conditional_logit("chosen ~ cost", given, group="traveller", alternative="mode")
    before = fit.predict()
    given["cost"] *= 10
    assert fit.predict().equals(before)
