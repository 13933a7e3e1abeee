"""`prepare` against pandas."""

import numpy as np
import pandas as pd
import pytest

import polytome as pt


@pytest.fixture
def data():
    frame = pd.DataFrame({"x": [1.0, 4.0, np.nan, 9.0], "g": ["b", "a", "c", None], "code": [2, 1, 9, 2]})
    frame.attrs = {"variable_labels": {"code": "Answer"}, "value_labels": {"code": [[1, "No"], [2, "Yes"], [9, "DK"]]}}
    return frame


def test_new_columns_are_missing_where_their_parts_are(data):
    made = pt.prepare(data, new={"root": "sqrt(x) + 1", "big": "root > 2", "gap": "missing(g)"})
    np.testing.assert_array_equal(made["root"], np.sqrt(data["x"]) + 1)
    assert made["big"].tolist() == [False, True, pd.NA, True]
    assert made["gap"].tolist() == [False, False, False, True]


def test_the_given_frame_is_not_changed(data):
    before = data.copy()
    pt.prepare(data, rename={"x": "z"}, recode={"code": {9: None}}, categories="code", new={"w": "z"})
    pd.testing.assert_frame_equal(data, before)
    assert data.attrs == before.attrs


def test_codes_become_labels_and_come_back(data):
    ranked = pt.prepare(data, recode={"code": {"DK": None}}, ranked={"code": ["Yes", "No"]})
    assert ranked["code"].cat.ordered and ranked["code"].cat.categories.tolist() == ["Yes", "No"]
    np.testing.assert_array_equal(pt.prepare(ranked, numbers="code")["code"], [2, 1, np.nan, 2])
    assert pt.prepare(ranked, rename={"code": "answer"}).attrs["variable_labels"] == {"answer": "Answer"}


def test_rows_are_kept_where_the_condition_is_known_to_hold(data):
    assert pt.prepare(data, subset="x > 1 or g == 'b'").index.tolist() == [0, 1, 3]


def test_a_new_order_is_the_models_order():
    data = pt.prepare(pt.datasets.anes96(), categories={"tv_news": [7, 6, 5, 4, 3, 2, 1, 0]})
    terms = pt.linear("age ~ tv_news", data).coef()["term"].tolist()
    assert terms[1:3] == ["tv_news[6]", "tv_news[5]"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"new": {"y": "__import__('os')"}}, "not allowed"),
        ({"new": {"x": "1 + x"}}, "already a column 'x'"),
        ({"new": {"y": "log(x - 4)"}}, "not a finite number in row 1"),
        ({"new": {"y": "scale(x)"}}, "belongs in the model's formula"),
        ({"subset": "g == 'z'"}, "no row of 'g' has it"),
        ({"recode": {"g": {"z": "a"}}}, "no row of 'g' has it"),
        ({"ranked": {"g": ["a", "b"]}}, "has the values 'c'"),
        ({"numbers": "g"}, "no numbers"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(pt.PolytomeError, match=message):
        pt.prepare(data, **options)
