import pandas as pd
import pytest
from models.choice.markets import TRAVEL, same_fit

import polytome as pt

WIDE = pd.DataFrame(
    {
        "took": ["car", "bus", None],
        "cost_car": [1.0, 2, 3],
        "cost_bus": [4, 5, 6],
        "has_car": [1, 0, 1],
        "age": [7, 8, 9],
    }
)


@pytest.mark.parametrize("data", [WIDE, WIDE.to_dict("list")])
def test_gives_a_row_for_each_available_alternative(data):
    attributes = {"cost": "cost_{}", "wheels": {"car": 4, "bus": 6}}
    long = pt.wide_to_long(data, choice="took", attributes=attributes, available="has_{}")
    assert long[["set", "alternative", "cost", "wheels", "age"]].to_numpy().tolist() == [
        [1, "bus", 4, 6, 7],
        [1, "car", 1, 4, 7],
        [2, "bus", 5, 6, 8],
        [3, "bus", 6, 6, 9],
        [3, "car", 3, 4, 9],
    ]
    assert long.chosen.tolist() == [False, True, True, pd.NA, pd.NA]


def test_undoes_a_pivot():
    long = pt.datasets.travel_mode()
    wide = long.pivot(index="traveller", columns="mode", values=["cost", "wait"])
    wide = wide.set_axis(["_".join(pair) for pair in wide.columns], axis=1).reset_index()
    wide["took"] = long["mode"][long.chosen].to_numpy()
    again = pt.wide_to_long(wide, choice="took", attributes=["cost", "wait"], group="traveller", alternative="mode")
    same_fit(*(pt.conditional_logit("chosen ~ cost + wait", data, **TRAVEL) for data in (long, again)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"available": {"bus": "has_car"}}, "Row 2 chose 'bus', which it marks as unavailable"),
        ({"available": {"bus": "age"}}, "'age' is 7 in row 1"),
        ({"attributes": ["has"]}, "'has' has no column for 'bus'"),
        ({"attributes": ["time"]}, "'time_bus'"),
        ({"alternatives": ["car"]}, "'bus'"),
        ({"alternative": "age"}, "two columns called 'age'"),
        ({"group": "has_car"}, "repeats in row 3"),
        ({"choice": None}, "needs `choice`"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(pt.PolytomeError, match=message):
        pt.wide_to_long(WIDE, **{"choice": "took", **options})
