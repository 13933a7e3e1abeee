"""Files are written through pandas, and read back by ReadStat, which shares no code with it."""

import datetime

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import polytome as pt
from polytome.api.stata_file import write_stata

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def saved(tmp_path):
    def save(columns, **attrs):
        frame = pd.DataFrame(columns)
        frame.attrs = attrs
        with (tmp_path / "out.dta").open("wb") as stream:
            write_stata(frame, stream)
        return pyreadstat.read_dta(str(tmp_path / "out.dta"))

    return save


def test_values_codes_and_labels_are_kept(saved):
    frame, about = saved(
        {
            "vote": pd.Categorical(["Right", None, "Left"], ["Left", "Right"]),
            "grade": pd.Categorical(["high", "low", "low"], ["low", "high"], ordered=True),
            "trust": [1, 5, 98],
            "größe": [0.1, np.nan, 1e-300],
            "town": ["東京" * 1500, None, "Bern"],
            "voted": pd.array([True, None, False]),
            "day": [datetime.date(2020, 1, 31), None, datetime.date(1900, 1, 1)],
        },
        value_labels={"vote": [[3.0, "Left"], [7.0, "Right"]], "trust": [[98.0, "Don't know"]]},
        variable_labels={"vote": "Vote in 2020"},
    )
    numbers = frame[["vote", "grade", "trust", "größe", "voted"]].to_numpy(float).T
    np.testing.assert_array_equal(
        numbers, [[7, np.nan, 3], [2, 1, 1], [1, 5, 98], [0.1, np.nan, 1e-300], [1, np.nan, 0]]
    )
    assert list(frame["town"]) == ["東京" * 1500, "", "Bern"]
    assert list(frame["day"].dropna()) == [datetime.date(2020, 1, 31), datetime.date(1900, 1, 1)]
    assert about.variable_value_labels == {
        "vote": {3: "Left", 7: "Right"},
        "grade": {1: "low", 2: "high"},
        "trust": {98: "Don't know"},
    }
    assert about.column_names_to_labels["vote"] == "Vote in 2020"


def test_illegal_names_stay_distinct_and_become_labels(saved):
    names = ["a b", "a_b", "a.b", "2020", "if", "x" * 40 + "1", "x" * 40 + "2", "?", "m²"]
    with pytest.warns(pt.PolytomeWarning, match="'a b' to a_b_2"):
        frame, about = saved({name: [number] for number, name in enumerate(names)})
    assert list(frame) == ["a_b_2", "a_b", "a_b_3", "v_2020", "v_if", "x" * 32, "x" * 30 + "_2", "v_", "m"]
    assert about.column_labels == ["a b", None, *names[2:]]
    assert list(frame.iloc[0]) == list(range(len(names)))


@pytest.mark.parametrize(
    ("values", "attrs", "warning", "first"),
    [
        ([2**53 + 1], {}, "written as text", "9007199254740993"),
        ([1.0, np.inf], {}, "no infinity", 1),
        ([1], {"variable_labels": {"x": "why " * 30}}, "cut to", 1),
        ([1.5], {"value_labels": {"x": [[1.5, "half"]]}}, "left out", 1.5),
        (pd.Categorical(["half"]), {"value_labels": {"x": [[1.5, "half"]]}}, "numbered from 1", 1),
        (pd.Categorical([f"{number:040}" for number in range(1000)]), {}, "more labels", "0" * 40),
        (pd.to_timedelta(["25h"]), {}, "in seconds", 90_000),
        ([datetime.date(9999, 12, 31)], {}, "outside the years", "9999-12-31"),
        (pd.to_datetime(["2020-01-31 10:00+01:00"]), {}, "time zones", datetime.datetime(2020, 1, 31, 10)),
        (["a\0b"], {}, "null character", "a b"),
    ],
)
def test_nothing_is_lost_in_silence(values, attrs, warning, first, saved):
    with pytest.warns(pt.PolytomeWarning, match=warning):
        frame, _ = saved({"x": values}, **attrs)
    assert frame["x"][0] == first


def test_lists_are_refused(saved):
    with pytest.raises(pt.DataError, match="cannot hold 'x'"):
        saved({"x": [[1, 2]]})
