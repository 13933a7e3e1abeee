"""A survey's labels travel with its frame, and cost little however many they are."""

import copy
import pickle

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import polytome as pt

PAIRS = [[1.0, "No"], [2.0, "Yes"]]


def survey(folder, columns):
    rng = np.random.default_rng(0)
    answers = pd.DataFrame(rng.integers(1, 3, (80, columns)).astype(float)).add_prefix("q")
    answers.loc[0, "q0"] = np.nan
    pyreadstat.write_sav(answers, folder / "s.sav", variable_value_labels={key: dict(PAIRS) for key in answers})
    return pt.read(folder / "s.sav")


def test_a_copy_has_labels_of_its_own(tmp_path):
    frame = survey(tmp_path, 3)
    other = frame.copy()
    other.attrs["value_labels"]["q0"][0][1] = "Never"
    frame.attrs["value_labels"]["q1"].append([9.0, "Refused"])
    del other.attrs["value_labels"]["q2"]
    assert frame.attrs["value_labels"] == {"q0": PAIRS, "q1": [*PAIRS, [9.0, "Refused"]], "q2": PAIRS}
    assert other.attrs["value_labels"] == {"q0": [[1.0, "Never"], [2.0, "Yes"]], "q1": PAIRS}


def test_labels_are_saved_as_plain_dicts(tmp_path):
    frame = survey(tmp_path, 3)
    frame.to_parquet(tmp_path / "s.parquet")
    assert b"polytome" not in pickle.dumps(frame)
    assert pickle.loads(pickle.dumps(frame)).attrs == pd.read_parquet(tmp_path / "s.parquet").attrs == frame.attrs


@pytest.mark.parametrize("plain", [False, True])
def test_the_labels_are_not_copied_for_each_column(tmp_path, monkeypatch, plain):
    columns = 60
    frame = survey(tmp_path, columns)
    frame = pickle.loads(pickle.dumps(frame)) if plain else frame
    copied, copy_list = [], copy._deepcopy_dispatch[list]
    monkeypatch.setitem(copy._deepcopy_dispatch, list, lambda *given: copied.append(1) or copy_list(*given))
    pt.binary("q0 ~ q1 + q2 + q3", frame)
    assert len(copied) < columns
    stacked = pt.impute(frame, m=2, columns=["q0"], predictors=["q1"])
    assert len(copied) < 20 * columns
    assert stacked.attrs["value_labels"] == frame.attrs["value_labels"]
