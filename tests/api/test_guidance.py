"""Suggested models fit, and remedies end their problems."""

import numpy as np
import pandas as pd
import pytest

import polytome as pt
from polytome.api.frontend import Cancelled, Watch, watched

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
RANDOM = np.random.default_rng(0)
ROWS = 400


@pytest.mark.parametrize(
    ("values", "best"),
    [
        (RANDOM.choice(["cat", "dog"], ROWS), "binary"),
        (RANDOM.choice(["a", "b", "c"], ROWS), "multinomial"),
        (pd.Categorical(RANDOM.choice(["a", "b", "c"], ROWS), ordered=True), "ordered"),
        (RANDOM.integers(1, 10, ROWS), "ordered"),
        (RANDOM.poisson(2, ROWS), "poisson"),
        (RANDOM.negative_binomial(1, 0.2, ROWS), "negbin"),
        (RANDOM.uniform(size=ROWS), "fractional"),
        (RANDOM.normal(size=ROWS), "linear"),
        (RANDOM.integers(18, 90, ROWS), "linear"),
    ],
)
def test_every_suggestion_can_be_fitted(values, best):
    data = pd.DataFrame({"y": values, "x": np.linspace(0, 1, ROWS)})
    found = pt.suggest(data, "y")
    assert found[0].model == best
    assert all(getattr(pt, each.model)("y ~ x", data, **each.options).nobs == ROWS for each in found)


def test_a_variable_agrees_with_pandas():
    values = pd.Series([1, 2, 2, 5, np.nan, -99])
    found = pt.variable({"x": values}, "x")
    assert (found.missing, found.distinct, found.median, found.mean) == (1, 4, values.median(), values.mean())
    assert found.counts == {"-99": 1, "1": 1, "2": 2, "5": 1} and sum(found.histogram) == 5
    assert found.suspects == ("-99",)


def problems_of(data, **options):
    try:
        return pt.problems(pt.binary("y ~ x", data, **options))
    except pt.PolytomeError as error:
        return pt.problems(error)


@pytest.mark.parametrize(
    ("x", "first"),
    [
        (["a", "a", "b", "b", "a", "c", "b", "c"], "Merge “b” and “c”"),
        ([1, 2, 3, 1, 2, 3, -99, -99], "Treat “-99” as missing"),
        (["1", "2", "3", "1", "2", "3", "1", "oops"], "Treat “oops” as missing"),
        (["Yes", "Yes", "yes", "No", "No", "No", "Yes", "No"], "Merge “Yes” and “yes”"),
    ],
)
def test_a_remedy_ends_its_problem(x, first):
    data = pd.DataFrame({"y": [0, 1] * 4, "x": x})
    [problem] = problems_of(data)
    assert (problem.column, problem.remedies[0].label) == ("x", first)
    assert "recode" not in problem.text
    assert problems_of(data, **problem.remedies[0].options) == []


def test_an_empty_cell_offers_merges_of_the_outcome():
    data = {"y": [1, 2, 3, 4, 1, 3, 4], "sex": list("mmmmfff")}
    [problem] = pt.problems(pt.multinomial("y ~ sex", data))
    assert [each.label for each in problem.remedies] == [
        "Merge “1” and “2”",
        "Merge “2” and “3”",
        "Use Firth's penalty",
    ]
    assert all(pt.problems(pt.multinomial("y ~ sex", data, **each.options)) == [] for each in problem.remedies)


def test_another_model_is_a_remedy():
    [problem] = problems_of({"y": [0, 1, 2] * 3, "x": range(9)})
    assert [remedy.model for remedy in problem.remedies][:2] == ["multinomial", "ordered"]


def test_a_watched_fit_reports_and_can_be_cancelled():
    watch = Watch()
    with watched(watch):
        pt.binary("vote ~ age", pt.datasets.anes96(), event="Dole")
        assert watch.text.startswith("Pass")
        watch.cancelled = True
        with pytest.raises(Cancelled):
            pt.binary("vote ~ age", pt.datasets.anes96(), event="Dole")
