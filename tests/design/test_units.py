"""Rows that belong together."""

import numpy as np
import pandas as pd
import pytest

from polytome.data.columns import DataTable, Numeric
from polytome.design.units import grouping


@pytest.mark.parametrize("names", [("pupil",), ("school", "pupil"), ("school", "seat"), ("pupil", "school")])
def test_many_whole_numbers_are_grouped_in_the_order_of_their_first_rows(names):
    pupil = np.random.default_rng(0).integers(-3_000, 9_000, 60_000)
    frame = pd.DataFrame({"pupil": pupil, "school": pupil // 20, "seat": (pupil % 20).astype(np.int8)})
    table = DataTable({name: Numeric(frame[name].to_numpy()) for name in frame}, len(frame))
    np.testing.assert_array_equal(grouping(table, *names).codes, frame.groupby(list(names), sort=False).ngroup())
