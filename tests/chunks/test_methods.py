"""What is done with a fit gives the same in every mode, or is refused."""

import pickle

import numpy as np
import pandas as pd
import pytest
from chunks.cases import as_dask, assert_same, cut, fit_case, in_memory, is_streamed, survey, write_parts

import polytome as pt

METHODS = [
    lambda fit: fit.stats().to_frame(),
    lambda fit: fit.test_terms(),
    lambda fit: fit.predictions(at={"x": [0, 1]}),
    lambda fit: fit.predictions(by="group"),
    lambda fit: fit.marginal_effects(),
]


@pytest.fixture(params=["streamed", "dask"])
def spread(request, tmp_path):
    """From frames to data that are not in memory."""
    if request.param == "streamed":
        return lambda frames: write_parts(tmp_path, frames)
    request.getfixturevalue("client")
    return as_dask


@pytest.mark.parametrize("name", ["survey", "zero inflated", "separated multinomial"])
def test_methods_agree(spread, name):
    fit, expected = fit_case(name, spread(cut(survey(), [0, 250])), memory=1), in_memory(name)
    for method in METHODS:
        pd.testing.assert_frame_equal(method(fit), method(expected), rtol=1e-5)
    assert str(fit) == str(pickle.loads(pickle.dumps(fit))) == str(expected)


def test_nothing_is_loaded_unasked(spread):
    fit = fit_case("multinomial", spread([survey()]), memory=1)
    for method in (fit.predict, fit.residuals, fit.simulate):
        with pytest.raises(pt.OptionError, match="not in memory"):
            method()
    with pytest.raises(pt.OptionError, match="never loaded unasked"):
        fit.predict(as_dask([survey()]))
    np.testing.assert_allclose(fit.predict(survey()), in_memory("multinomial").predict(), rtol=1e-6)


def test_nested_fits_that_were_cut_differently(tmp_path):
    write_parts(tmp_path, cut(survey(), [250]))
    formulas = "event ~ x", "event ~ x + huge + group"
    fits = [pt.binary(formula, tmp_path, memory="12kB", subset="x < 1") for formula in formulas]
    assert list(map(is_streamed, fits)) == [False, True]
    expected = pt.lr_test(*(pt.binary(formula, survey(), subset="x < 1") for formula in formulas))
    assert str(pt.lr_test(*fits)) == str(expected)


def fit_trips(model, data, **options):
    return getattr(pt, model)("chosen ~ wait + travel_time", data, group="traveller", alternative="mode", **options)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("conditional_logit", {"cluster": "income"}),
        ("nested_logit", {"nests": {"ground": ["train", "bus", "car"]}}),
        ("mixed_logit", {"random": {"wait": "normal"}, "draws": 50, "panel": "person"}),
    ],
)
def test_choice_models(spread, model, options):
    trips = pt.datasets.travel_mode().assign(person=lambda frame: (frame.traveller - 1) // 5)
    # Within a file, the rows of a set need not be neighbours.
    parts = [part.sort_values("mode", kind="stable") for part in cut(trips, [0, 400])]
    fit = fit_trips(model, spread(parts), memory=1, **options)
    assert is_streamed(fit)
    assert_same(fit, fit_trips(model, trips, **options))


def test_a_choice_set_in_two_chunks_is_refused(spread):
    with pytest.raises(pt.DataError, match="traveller = 101 lie in more than one file or partition"):
        fit_trips("conditional_logit", spread(cut(pt.datasets.travel_mode(), [402])), memory=1)
