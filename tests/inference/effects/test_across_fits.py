"""`pt.compare`, against the stacked sandwich of two logits written out in full."""

import numpy as np
import pandas as pd
import pytest
from catalogue import MODELS, repeated, simulate
from numpy.testing import assert_allclose
from scipy.special import expit

import polytome as pt

DATA = simulate()
NUMBERS = ["estimate", "std_error", "first", "second"]


def compared(data, *arguments, **options):
    fits = (pt.binary(formula, data, **options) for formula in ("event ~ x", "event ~ x + z"))
    return pt.compare(*fits, *arguments)


def influence(columns, weights, with_rows):
    """The average slope of x, and each row's influence on it."""
    fit = pt.binary(f"event ~ {' + '.join(columns)}", DATA.assign(w=weights), weights="w", weight_type="sampling")
    x, beta = np.column_stack([np.ones(len(DATA)), DATA[columns]]), fit.coef().estimate.to_numpy()
    p, shares = expit(x @ beta), weights / weights.sum()
    slopes = beta[1] * p * (1 - p)
    gradient = shares * slopes * (1 - 2 * p) @ x + np.eye(len(beta))[1] * (shares @ (p * (1 - p)))
    through = x @ np.linalg.solve(x.T * (weights * p * (1 - p)) @ x, gradient) * weights * (DATA.event - p)
    return shares @ slopes, through + with_rows * shares * (slopes - shares @ slopes)


@pytest.mark.parametrize("design", ["rows", "clusters", "survey"])
def test_the_error_is_the_stacked_sandwich(design):
    weights = DATA.copies.to_numpy(float) if design == "survey" else np.ones(len(DATA))
    options = {} if design == "rows" else {"cluster": "school"}
    if design == "survey":
        options |= {"weights": "copies", "weight_type": "sampling"}
    (first, one), (second, other) = (influence(names, weights, design == "survey") for names in (["x"], ["x", "z"]))
    totals = (other - one).groupby(DATA.index if design == "rows" else DATA.school).sum()
    error = np.sqrt(len(totals) * totals.var())
    assert_allclose(compared(DATA, "x", **options)[NUMBERS].iloc[0], [second - first, error, first, second], 1e-6)


def test_frequencies_repeat_rows():
    weighted = compared(DATA, weights="copies", weight_type="frequency")
    assert_allclose(weighted[NUMBERS], compared(repeated(DATA))[NUMBERS], 1e-6)


def test_one_fit_may_be_streamed(tmp_path):
    for number, rows in enumerate((DATA[:150], DATA[150:])):
        rows.to_parquet(tmp_path / f"{number}.parquet")
    found = pt.compare(pt.binary("event ~ x", tmp_path, memory=1), pt.binary("event ~ x + z", DATA))
    assert_allclose(found[NUMBERS], compared(DATA)[NUMBERS], 1e-6)


@pytest.mark.parametrize("name", ["multinomial", "ordered", "hurdle", "linear", "conditional"])
def test_each_fit_separately_has_its_robust_errors(name):
    entry = MODELS[name]
    data = entry.data()
    first, second = (entry.fit(data, right, cluster="school") for right in ("x + f", "x + f + z"))
    both = pt.compare(first, second, "f", compare="ratio" if name == "ordered" else "difference", separately=True)
    own = second.marginal_effects("f", compare="ratio" if name == "ordered" else "difference")
    # Least squares corrects its own errors for the number of coefficients.
    assert_allclose(both.query("fit == 'second'").std_error, own.std_error, 1e-2 if name == "linear" else 1e-6)
    if name != "ordered":
        assert_allclose(both.combination("second - first").std_error, pt.compare(first, second, "f").std_error)


def test_outcomes_are_paired_by_their_labels():
    first = pt.multinomial("kind ~ x", DATA)
    reordered = DATA.assign(kind=pd.Categorical(DATA.kind, ["r", "p", "q"]))
    found, wanted = (pt.compare(first, pt.multinomial("kind ~ x + z", data)) for data in (reordered, DATA))
    assert_allclose(found[NUMBERS], wanted[NUMBERS], 1e-5)


def test_other_rows_are_refused():
    gaps = DATA.assign(z=DATA.z.mask(DATA.index == 3), u=DATA.z.mask(DATA.index == 7))
    larger = pt.binary("event ~ x + z", gaps)
    others = [("event ~ x", gaps), ("event ~ x + u", gaps), ("event ~ x", gaps.dropna(subset="z")[::-1])]
    for formula, data in others:
        with pytest.raises(pt.DataError, match="sample="):
            pt.compare(pt.binary(formula, data), larger)
    found = pt.compare(pt.binary("event ~ x", gaps, sample=larger), larger)
    assert_allclose(found[NUMBERS], compared(DATA.drop(3))[NUMBERS], 1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"cluster": "school"}, "`cluster`"), ({"reference": {"f": "b"}}, "`reference`"), ({"event": 0}, "`event`")],
)
def test_fits_that_mean_different_things_are_refused(options, message):
    with pytest.raises(pt.OptionError, match=message):
        pt.compare(pt.binary("event ~ f", DATA), pt.binary("event ~ f + x", DATA, **options))


def test_by_default_the_alternatives_are_not_among_the_variables():
    modes, sets = pt.datasets.travel_mode(), {"group": "traveller", "alternative": "mode"}
    fits = [pt.conditional_logit(formula, modes, **sets) for formula in ("chosen ~ cost", "chosen ~ cost + wait")]
    np.testing.assert_array_equal(pt.compare(*fits).estimate, pt.compare(*fits, "cost").estimate)
