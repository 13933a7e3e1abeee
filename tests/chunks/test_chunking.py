"""However the rows are cut, and wherever they are kept, the fit is the one in memory."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from catalogue import MODELS
from chunks.cases import CASES, ROWS, as_dask, assert_same, cut, fit_case, in_memory, is_streamed, survey, write_parts
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

import polytome as pt

CUTS = st.lists(st.one_of(st.integers(0, ROWS), st.sampled_from([0, 1, ROWS - 1, ROWS])), min_size=1, max_size=5)
QUICK = {"derandomize": True, "deadline": None, "database": None, "phases": [Phase.explicit, Phase.generate]}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The survey in files, which are written once for each way of cutting it."""
    return cache(lambda kind, *cuts: write_parts(tmp_path_factory.mktemp("parts"), cut(survey(), cuts), kind))


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=2, **QUICK)
@given(cuts=CUTS, kind=st.sampled_from(["parquet", "csv"]))
@example(cuts=[0, 1, 300, 300, ROWS - 1, ROWS], kind="parquet")
def test_streamed_files(files, name, cuts, kind):
    fit = fit_case(name, files(kind, *cuts), memory=1)
    assert is_streamed(fit)
    assert_same(fit, in_memory(name))


@settings(max_examples=12, **QUICK)
@given(name=st.sampled_from(list(CASES)), cuts=CUTS, kind=st.sampled_from(["parquet", "csv"]))
def test_small_files_are_loaded(files, name, cuts, kind):
    fit = fit_case(name, files(kind, *cuts))
    assert not is_streamed(fit)
    assert_same(fit, in_memory(name))


ONLY_ANOTHER_FAMILY = ("multinomial-firth", "cloglog", "adjacent", "continuation", "zero-inflated-negbin")
ONLY_ANOTHER_FAMILY += ("truncated-negbin", "zero-inflated-nb1", "hurdle-nb1", "truncated-nb1")
"""These send the workers the same functions as other models do, in many more rounds."""


@pytest.mark.parametrize("name", [name for name in MODELS if name not in ONLY_ANOTHER_FAMILY])
def test_every_model_on_a_cluster(name, client):
    entry = MODELS[name]
    data = entry.data()
    first_of_a_set = (data.set == 100).argmax() if "set" in data else 100
    assert_same(entry.fit(as_dask(cut(data, [0, first_of_a_set]))), entry.fit(data))


@pytest.mark.parametrize("name", CASES)
def test_awkward_data_and_options_on_a_cluster(name, client):
    assert_same(fit_case(name, as_dask(cut(survey(), [0, 250]))), in_memory(name))


@settings(max_examples=3, suppress_health_check=[HealthCheck.function_scoped_fixture], **QUICK)
@given(name=st.sampled_from(list(CASES)), cuts=CUTS)
@example(name="survey", cuts=[0, 0, 1, 50, 100, 200, 200, 400, 599, ROWS])
def test_any_partitions_on_a_cluster(name, cuts, client):
    assert_same(fit_case(name, as_dask(cut(survey(), cuts))), in_memory(name))


@pytest.mark.parametrize("name", ["multinomial", "separated multinomial", "zero inflated", "table of counts"])
def test_enough_rows_for_a_starting_sample(name, tmp_path):
    frame = survey(60_000)
    fit = fit_case(name, write_parts(tmp_path, cut(frame, [0, 5, 31_000])), memory=1)
    assert_same(fit, fit_case(name, frame))


@pytest.mark.parametrize("name", ["multinomial", "separated"])
def test_a_first_chunk_of_one_row_does_not_set_the_scale(name, tmp_path):
    frame = survey().assign(x=survey().x * 1e12)
    assert_same(fit_case(name, write_parts(tmp_path, cut(frame, [1])), memory=1), fit_case(name, frame))


@pytest.mark.parametrize("name", ["survey", "negbin"])
def test_clusters_that_are_taken_in_turns(name, tmp_path, monkeypatch):
    expected = in_memory(name)
    monkeypatch.setattr("polytome.engine.variance.scores._MOST_TOTALS", 50)
    assert_same(fit_case(name, write_parts(tmp_path, cut(survey(), [0, 2])), memory=1), expected)


@pytest.mark.filterwarnings("ignore:No standard error for")
@pytest.mark.parametrize("design", [{"vcov": "HC1"}, {"cluster": "psu", "strata": "area", "recode": {"area": {2: 1}}}])
def test_errors_that_cannot_be_estimated(design, tmp_path, client):
    rows = np.arange(ROWS)
    frame = pd.DataFrame({"y": np.sin(rows), "x": np.cos(rows / 3), "psu": rows % 4, "area": rows % 3})
    frame["alone"] = (rows == 5) * 1.0
    expected, parts = pt.linear("y ~ x + alone", frame, **design), cut(frame, [0, 7, 300])
    assert expected.coef().std_error.isna().tolist() == [False, False, True]
    for data, memory in ((write_parts(tmp_path, parts), 1), (as_dask(parts), None)):
        pd.testing.assert_frame_equal(pt.linear("y ~ x + alone", data, memory=memory, **design).coef(), expected.coef())
