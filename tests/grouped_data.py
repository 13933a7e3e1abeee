"""Rows with nested and crossed groups of uneven sizes, for the tests of random effects."""

import numpy as np
import pandas as pd


def grouped_rows(seed=0, rows=240, schools=8, items=7):
    """Four classes in a school, crossed with items. `eta` has an intercept for each, and a slope for the schools."""
    rng = np.random.default_rng(seed)
    shares = rng.lognormal(0, 0.5, 4 * schools)
    room = rng.choice(4 * schools, rows, p=shares / shares.sum())
    school, item, x = room // 4, rng.integers(0, items, rows), rng.normal(size=rows)
    eta = (0.5 + 0.6 * rng.normal(size=schools)[school]) * x
    for codes in (school, room, item):
        eta += 0.8 * rng.normal(size=codes.max() + 1)[codes]
    return pd.DataFrame(
        {
            "school": school,
            "room": room,
            "item": item,
            "x": 3 + 2 * x,
            "arm": np.array(list("abc"))[rng.integers(0, 3, 4 * schools)[room]],
            "score": 50 + 10 * (eta + rng.normal(size=rows)),
            "passed": (eta + rng.logistic(size=rows) > 0).astype(int),
            "grade": np.searchsorted([-1, 1], eta + rng.logistic(size=rows)),
            "count": rng.poisson(np.exp(0.5 + 0.5 * eta) * rng.gamma(3, 1 / 3, rows)) * (rng.random(rows) > 0.2),
            "weight": rng.integers(1, 4, rows),
        }
    )


def dummies(codes):
    return pd.get_dummies(codes).to_numpy(float)
