"""Commas and symbols that make no decimals and no categories by accident."""

import csv

import pandas as pd
import pytest

import polytome as pt


def written(folder, separator, **columns):
    with (path := folder / "survey.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


@pytest.mark.parametrize(
    ("separator", "answers"),
    [
        *((separator, ["1", "2", "1,2", "2,3", "1,2,3"]) for separator in ",;\t"),
        *((separator, ["1", "2", "1,2", "2,3", "3,10"]) for separator in ",\t"),
        (",", ["2,1", "room 2", "room 3", "hall 1", "hall 2"]),
    ],
)
def test_lists_of_answers_stay_labels_and_show_no_decimal_mark(separator, answers, tmp_path):
    incomes = [12_450 + 731 * row for row in range(30)]
    path = written(tmp_path, separator, y=range(30), modes=answers * 6, income=[f"{value:,}" for value in incomes])
    assert pt.read(path)["modes"].tolist() == answers * 6
    with pytest.raises(pt.DataError, match=r"12450 or 12\.450"):
        pt.linear("y ~ income", path)
    assert pt.read(path, decimal=".")["income"].tolist() == incomes


def test_quoted_decimal_commas_are_numbers_unless_all_could_be_lists(tmp_path):
    assert pt.read(written(tmp_path, ",", y=[1, 2, 4], x=["1,5", "7,25", "3,1"]))["x"].tolist() == [1.5, 7.25, 3.1]
    path = written(tmp_path, ",", y=[1, 2, 4], x=["1,5", "2,5", "3,5"])
    with pytest.raises(pt.DataError, match=r"1\.5 or a list of answers"):
        pt.linear("y ~ x", path)
    assert pt.read(path, decimal=",")["x"].tolist() == [1.5, 2.5, 3.5]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["5.5", "6.1", "7", "<5"], "has '<5' in row 4"),
        ([f"{share}%" for share in range(10, 101, 10)], "symbols.*'10%' in row 1"),
        (["$5", "$10", "$20", "0"], "symbols"),
    ],
)
def test_a_few_measurements_are_no_factor(values, message):
    frame = pd.DataFrame({"x": values * 3, "y": range(3 * len(values))})
    with pytest.raises(pt.DataError, match=message):
        pt.linear("y ~ x", frame)
    assert len(pt.linear("y ~ C(x)", frame).coef()) == len(values)
