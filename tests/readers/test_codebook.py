"""A survey's labels travel with its frame, and cost little however many they are."""

import copy

import numpy as np
import pandas as pd
import pyreadstat

import polytome as pt

PAIRS = [[1.0, "No"], [2.0, "Yes"]]


def survey(folder, columns):
    rng = np.random.default_rng(0)
    answers = pd.DataFrame(rng.integers(1, 3, (80, columns)).astype(float)).add_prefix("q")
    answers.loc[0, "q0"] = np.nan
    pyreadstat.write_sav(answers, folder / "s.sav", variable_value_labels={key: dict(PAIRS) for key in answers})
    return pt.read(folder / "s.sav")


def test_the_labels_are_not_copied_for_each_column(tmp_path, monkeypatch):
    columns = 60
    frame = survey(tmp_path, columns)
    copied, copy_list = [], copy._deepcopy_dispatch[list]
    monkeypatch.setitem(copy._deepcopy_dispatch, list, lambda *given: copied.append(1) or copy_list(*given))
    pt.binary("q0 ~ q1 + q2 + q3", frame)
    assert len(copied) < columns
    stacked = pt.impute(frame, m=2, columns=["q0"], predictors=["q1"])
    assert len(copied) < 20 * columns
    assert stacked.attrs["value_labels"] == frame.attrs["value_labels"]
