"""Files are written through pandas, and read back by ReadStat, which shares no code with it."""

import datetime

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import polytome as pt
from polytome.api.predict_file import predict_file
from polytome.api.stata_file import write_stata


@pytest.fixture
def saved(tmp_path):
    def save(columns, **attrs):
        frame = pd.DataFrame(columns)
        frame.attrs = attrs
        with (tmp_path / "out.dta").open("wb") as stream:
            write_stata(frame, stream)
        return pyreadstat.read_dta(str(tmp_path / "out.dta"))

    return save


@pytest.mark.filterwarnings("error")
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


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
def test_predictions_go_to_stata_with_the_outcomes_codes(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"vote": rng.choice([2.0, 5, 7], 60), "age": rng.normal(size=60)})
    rows.loc[3, "age"] = np.nan
    labels = {2: "Far left", 5: "Centre", 7: "Right"}
    source, output = str(tmp_path / "rows.sav"), str(tmp_path / "out.dta")
    pyreadstat.write_sav(rows, source, variable_value_labels={"vote": labels}, column_labels={"age": "Age in years"})
    fit = pt.multinomial("vote ~ age", source)
    predict_file(fit, [source], output)
    frame, about = pyreadstat.read_dta(output)
    np.testing.assert_array_equal(frame[["vote", "age"]], rows)
    np.testing.assert_allclose(frame.filter(like="probability_"), fit.predict(), rtol=1e-12)
    likeliest = np.array([2, 5, 7])[fit.predict().dropna().to_numpy().argmax(axis=1)]
    assert list(frame["v_class"].dropna()) == list(likeliest)
    assert about.variable_value_labels == {"vote": labels, "v_class": labels}
    assert about.column_names_to_labels["age"] == "Age in years"


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
def test_cells_of_several_text_files_become_numbers(tmp_path):
    for part in "ab":
        (tmp_path / f"{part}.csv").write_text("y;x\n0;1,5\n1;2,5\n0;3\n1;4\n")
    files, output = [str(tmp_path / "*.csv")], str(tmp_path / "out.dta")
    fit = pt.binary("y ~ x", files)
    predict_file(fit, files, output)
    frame, _ = pyreadstat.read_dta(output)
    assert list(frame["x"]) == [1.5, 2.5, 3, 4] * 2 and list(frame["v_class"]) == [0, 0, 1, 1] * 2
    with pytest.raises(pt.LimitError, match="written from memory"):
        predict_file(fit, files, output, memory=10)
