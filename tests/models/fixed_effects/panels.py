"""Seeded panels, and the comparison of an absorbed fit with the same model in dummies."""

import warnings

import numpy as np
import pandas as pd

import polytome as pt

OUTCOME_OF = {pt.linear: "score", pt.poisson: "count", pt.negbin: "count", pt.binary: "event"}


def panel(rows=400, people=50, seed=0):
    """People of whom some have one row or one outcome, in firms and years."""
    rng = np.random.default_rng(seed)
    person = np.minimum(rng.geometric(2.5 / people, rows), 2 * people)
    firm, year = np.where(rng.random(rows) < 0.6, person % 12, rng.integers(0, 12, rows)), rng.integers(0, 10, rows)
    own = rng.normal(size=2 * people + 1)[person]
    x, f = 0.5 * own + rng.normal(size=rows), rng.choice(list("abc"), rows)
    index = 0.5 * x + 0.4 * (f == "b") + 0.8 * own + np.sin(firm) / 3 + year / 20
    return pd.DataFrame(
        {
            "person": person,
            "firm": [f"firm {number}" for number in firm],
            "year": year + 2010,
            "x": x,
            "f": f,
            "trait": own,
            "score": index + rng.normal(size=rows),
            "count": rng.poisson(np.exp(index) * rng.gamma(2, 0.5, rows)),
            "event": (index + rng.logistic(size=rows) > 0.5).astype(int),
            "copies": rng.integers(1, 4, rows),
            "time": rng.uniform(0.5, 2, rows),
        }
    )


def quietly(function, *arguments, **options):
    with warnings.catch_warnings(action="ignore", category=pt.PolytomeWarning):
        return function(*arguments, **options)


def both_ways(function, right, data, absorb, **options):
    """The absorbed fit, and one with dummies on the rows that it kept."""
    outcome = OUTCOME_OF[function]
    absorbed = quietly(function, f"{outcome} ~ {right}", data, absorb=absorb, **options)
    dummies = " + ".join(":".join(f"C({name})" for name in factor.split(":")) for factor in absorb)
    rows = data[absorbed.predict().notna()]
    return absorbed, quietly(function, f"{outcome} ~ {dummies} + {right}", rows, **options)


def assert_same_slopes(found, wanted, columns=("estimate", "std_error", "p_value")):
    own = found.coef().set_index("term")
    other = wanted.coef().set_index("term").loc[own.index]
    assert list(own.status) == list(other.status)
    np.testing.assert_allclose(own[list(columns)], other[list(columns)], rtol=1e-5, atol=1e-8)
    np.testing.assert_allclose([found.loglik, found.aic, found.nobs], [wanted.loglik, wanted.aic, wanted.nobs], 1e-9)
