import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polytome.data.checks import recode_and_check, refuse_missing_codes
from polytome.data.columns import Categorical, DataTable, Numeric
from polytome.data.missing_codes import missing_codes
from polytome.data.recode import unmatched_recodes
from polytome.errors import DataError, OptionError
from polytome.readers.frames import open_source

LABELLED = Categorical(np.array([0, 1, 2, 3], np.int8), ("Low", "Mid", "High", "Refused"), "ordered", (1, 2, 3, 9))


def table_of(column):
    return DataTable({"x": column}, len(column))


@pytest.mark.parametrize(
    ("values", "changes", "expected"),
    [
        ([4, 5, 6], {"5": "4", 6.0: None}, [4, 4, None]),
        ([1, 2], {1: 2, 2: 1}, [2, 1]),
        (np.float32([0.1, 2]), {0.1: 7}, [7, 2]),
        ([1, 2, None, 3], {1: "low", 2: "low"}, ["low", "low", None, "3"]),
        (["a", "b", "c"], {"a": "b", "b": "a", "c": None}, ["b", "a", None]),
        (["1.5", "two", "?"], {"two": 2, "?": None}, [1.5, 2, None]),
        (["1.5", "2"], {"?": None}, [1.5, 2]),
        (["1", "2"], {2: 1}, ["1", "1"]),
        ([True, False], {True: "yes", False: "no"}, ["yes", "no"]),
        (pd.Categorical(["lo", "hi"]), {"lo": 0, "hi": 1}, [0, 1]),
    ],
)
def test_recode(values, changes, expected, settled):
    assert settled({"x": values}, recode={"x": changes, "absent": {1: 2}}) == {"x": expected}


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    values=st.lists(st.integers(0, 5), min_size=1),
    changes=st.dictionaries(st.integers(0, 6), st.none() | st.integers(0, 6)),
)
def test_recode_is_a_lookup(values, changes, settled):
    expected = [changes.get(value, value) for value in values]
    assert settled({"x": values}, recode={"x": changes})["x"] == expected
    as_labels = [None if value is None else str(value) for value in expected]
    assert settled({"x": pd.Categorical(values)}, recode={"x": changes})["x"] == as_labels


@pytest.mark.parametrize("changes", [{1: 2, 9: None}, {"Low": "Mid", "Refused": None}, {"1": "Mid", "9.0": None}])
def test_labelled_columns_are_recoded_by_code_or_label(changes, cells):
    column = recode_and_check(table_of(LABELLED), recode={"x": changes})["x"]
    assert (cells(column), column.numbers, column.kind) == (["Mid", "Mid", "High", None], (2, 3), "ordered")


def test_keys_that_match_nothing_are_reported():
    table = open_source({"x": [1, 2], "t": ["a", "b"]}).load(["x", "t"])
    recode = {"x": {1.0: 2, 3: 2, "a": 1}, "t": {"a": "b", "z": "b"}, "other": {1: 2}}
    assert unmatched_recodes(table, recode) == {("x", "3"), ("x", "a"), ("t", "z")}
    with pytest.raises(OptionError):
        recode_and_check(table, recode={"x": [1, 2]})


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([*map(str, range(300)), "oops"], "'oops' in row 301"),
        (["0", "1", "1", "?"], r"'\?' in row 4"),
        (["12", "1,234"], "1234 or 1.234"),
        ([*map(str, range(30))], "numbers as text"),
        ([2**60, None], "numbers as text"),
        ([f"${value}" for value in range(30)], "symbols"),
        (pd.date_range("2020-01-01", periods=30), "dates"),
    ],
)
def test_quantities_do_not_become_factors_by_accident(values, message, settled):
    with pytest.raises(DataError, match=message):
        settled({"x": values})
    assert len(settled({"x": values}, factors=["x"])["x"]) == len(values)


@pytest.mark.parametrize("values", [["0", "1", "2", "3+"], ["1", "2", "3"], ["18-29", "30-44"], ["1", "a", "b"]])
def test_ordinary_categories_pass(values, settled):
    assert settled({"x": values})["x"] == values


@pytest.mark.parametrize("twin", ["YES", "yes ", "yes.", "ｙｅｓ"])
def test_twin_labels_need_a_decision(twin, settled):
    data = {"x": ["yes", "no", twin, "yes"]}
    with pytest.raises(DataError, match="row 3"):
        settled(data, factors=["x"])
    assert settled(data, levels={"x": ["no", "yes", twin]}) == data
    assert settled(data, recode={"x": {twin: "yes"}})["x"][2] == "yes"


@pytest.mark.parametrize(
    ("values", "labels", "expected"),
    [
        (range(11), {0: "Left", 10: "Right"}, []),
        ([0, 4, 5, 6, 10], {0: "Left", 10: "Right"}, []),
        ([1, 2, 3, 5, 7, 9], {1: "Low", 9: "High"}, []),
        ([1, 2, 3, 4, 5, 6, 7, 9], {1: "Low", 9: "High"}, []),
        ([-3, 0, 1, 2, 3], {-3: "Cold", 3: "Warm"}, []),
        ([0, 500, 520, 900], {0: "No income"}, []),
        (range(18, 90), {89: "89 or older", 98: "Don't know"}, []),
        ([*range(11), 98], {0: "Links", 10: "Rechts", 98: "Weiß nicht"}, [98]),
        ([*range(1, 8), 9], {1: "Links", 7: "Rechts", 9: "Weiß nicht"}, [9]),
        (range(1, 9), {1: "Left", 7: "Right", 8: "Don't know"}, [8]),
        ([*range(18, 98), 98, 99], {98: "Ne sait pas", 99: "Refus"}, [98, 99]),
        ([-9, -8, *range(11)], {-9: "keine Angabe", -8: "weiß nicht"}, [-9, -8]),
        ([-1, *range(11)], {-1: "keine Angabe"}, [-1]),
        ([0, 1, 9], {9: "keine Angabe"}, [9]),
    ],
)
def test_far_codes(values, labels, expected):
    assert missing_codes(np.array(values, float), labels) == expected


def test_a_far_code_is_refused_until_it_is_settled(cells):
    table = table_of(Numeric(np.array([1.0, 2, 3, 98]), {1: "Low", 98: "Don't know"}))
    with pytest.raises(DataError, match=r"row 4.*98: None"):
        recode_and_check(table)
    assert cells(recode_and_check(table, recode={"x": {"Don't know": None}})["x"]) == [1, 2, 3, None]
    assert cells(recode_and_check(table, recode={"x": {98: 98}})["x"]) == cells(
        recode_and_check(table, factors=["x"])["x"]
    )
    with pytest.raises(DataError, match="Refused"):
        refuse_missing_codes(table_of(LABELLED), "x")
