import numpy as np
import pandas as pd
import pytest

import polytome as pt

ROWS = pd.DataFrame(np.random.default_rng(0).normal(50, 10, (30, 2)), columns=["x", "y"])
ROWS.insert(0, "id", [f"P{row}" for row in range(30)])
NUMBERS = ROWS[["x", "y"]]


@pytest.fixture(params=["whole", "streamed", "workbook"])
def fit(request, tmp_path):
    def with_last_rows(last, rows=ROWS, **options):
        frame = pd.concat([rows, pd.DataFrame([[name, *values] for name, values in last], columns=rows.columns)])
        if request.param == "workbook":
            frame.to_excel(path := tmp_path / "rows.xlsx", index=False)
        else:
            frame.to_csv(path := tmp_path / "rows.csv", index=False)
        return pt.linear("y ~ x", path, memory=1 if request.param == "streamed" else None, **options)

    return with_last_rows


@pytest.mark.parametrize(
    "last",
    [
        [("Average", NUMBERS.mean())],
        [("Mittelwert:", NUMBERS.mean().round())],
        [("SD", NUMBERS.std().round(1))],
        [("", NUMBERS.mean())],
        [("Min", NUMBERS.min()), ("Max", NUMBERS.max())],
        [("Mean", NUMBERS.mean()), ("Median", NUMBERS.median()), ("Std. dev.", NUMBERS.std()), ("N", (30, 30))],
    ],
    ids=lambda last: last[0][0],
)
def test_rows_of_statistics_are_refused_with_the_way_to_leave_them_out(last, fit):
    with pytest.raises(pt.DataError, match=f"Row 31 .*statistics.*skip_footer={len(last)}"):
        fit(last)
    slope = fit(last, skip_footer=len(last)).coef()["estimate"][1]
    assert slope == pytest.approx(np.polyfit(ROWS.x, ROWS.y, 1)[0])


@pytest.mark.parametrize(("name", "before"), [("SD", 30), ("Max", 30), ("", 30), ("Average", 6)])
def test_a_state_a_person_and_a_grade_are_data(name, before, fit):
    x, y = [*ROWS.x[:before], 61], [*ROWS.y[:before], 38]
    slope = fit([(name, (61, 38))], ROWS[:before]).coef()["estimate"][1]
    assert slope == pytest.approx(np.polyfit(x, y, 1)[0])
