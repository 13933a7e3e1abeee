"""The frames that results are made of."""

import numpy as np
import pandas as pd
import pytest

from polytome.data.text_columns import text_column
from polytome.inference.intervals import tidy


@pytest.mark.parametrize("rows", [0, 1, 3])
@pytest.mark.parametrize("kind", [float, int, bool, object, "datetime64[s]"])
def test_a_tidy_frame_is_the_one_that_pandas_would_make(rows, kind):
    labels, values = ["a", None, "c"][:rows], np.arange(rows).astype(kind)
    frame = tidy({"term": labels, "value": values, "share": np.ones(rows)})
    expected = pd.DataFrame({"term": text_column(labels), "value": values, "share": np.ones(rows)})
    pd.testing.assert_frame_equal(frame, expected)
    for each in (frame, expected):
        each.insert(1, "new", 2.0)
        each.loc[each.index[:1], "share"] = 0.5
    pd.testing.assert_frame_equal(frame.drop(columns="value"), expected.drop(columns="value"))


def test_columns_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match=r"[lL]ength|[sS]hape"):
        tidy({"term": ["a", "b"], "estimate": np.ones(3)})
