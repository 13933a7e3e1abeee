"""Series in a dict are paired by their index."""

import numpy as np
import pandas as pd
import pytest

import polytome as pt

RAIN = pd.Series(np.random.default_rng(0).normal(size=30), [f"town {number}" for number in range(30)])
CROP = 2 * RAIN + np.cos(np.arange(30))


def test_series_are_paired_by_label():
    fit = pt.linear("crop ~ rain", {"crop": CROP, "rain": RAIN[3:].sort_values()})
    slope, intercept = np.polyfit(RAIN[3:], CROP[3:], 1)
    np.testing.assert_allclose(fit.coef()["estimate"], [intercept, slope])
    assert fit.nobs == 27
    assert fit.predict()["town 7"] == pytest.approx(intercept + slope * RAIN["town 7"])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"rain": RAIN[::-1], "z": np.arange(30.0)}, "'z' has none"),
        ({"rain": RAIN.set_axis(["town 0"] * 30), "z": RAIN**2}, "repeated labels"),
    ],
)
def test_rows_that_cannot_be_paired_are_refused(columns, message):
    with pytest.raises(pt.DataError, match=message):
        pt.linear("crop ~ rain + z", {"crop": CROP, **columns})
