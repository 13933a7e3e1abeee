"""Ways to compare fits."""

import numpy as np
import pandas as pd


def numbers(fitted, columns=("estimate", "std_error")):
    """Wald errors only: profile intervals are slow, and are tested elsewhere."""
    return table(fitted)[list(columns)].to_numpy()


def table(fitted):
    return fitted.coef(intervals="wald")


def by_term(fitted, column="estimate"):
    rows = table(fitted)
    keys = [term if pd.isna(eq) else (eq, term) for eq, term in zip(rows.equation, rows.term, strict=True)]
    return dict(zip(keys, rows[column], strict=True))


def assert_same(left, right, tolerance=1e-6):
    """Estimates within a share of their errors, and errors within that share of themselves."""
    left, right = (side if isinstance(side, np.ndarray) else numbers(side) for side in (left, right))
    np.testing.assert_array_equal(np.isfinite(left), np.isfinite(right))
    known = np.isfinite(right[:, 1])
    assert np.abs((left[known] - right[known]) / right[known, 1:]).max() < tolerance
