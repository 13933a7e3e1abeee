"""Codes for no answer never enter a scale, a quantity or a condition unnoticed."""

import warnings

import numpy as np
import pandas as pd
import pytest

import polytome as pt

TRUST = {1: "Low", 2: "Some", 3: "High", 8: "Don't know", 9: "Refused"}


@pytest.fixture
def poll():
    """Ten rows for each answer on trust. The last five have no age."""
    data = pd.DataFrame(
        {
            "y": np.random.default_rng(0).normal(size=50),
            "trust": pd.Categorical(list(TRUST.values()) * 10, list(TRUST.values())),
            "age": [*range(30, 75), *[99] * 5],
            "mood": [1, 2, 3, 4, 98] * 10,
        }
    )
    data.attrs["value_labels"] = {
        "trust": list(map(list, TRUST.items())),
        "age": [[99, "No answer"]],
        "mood": [[1, "Bad"], [98, "Weiß nicht"]],
    }
    return data


def ranked_without_codes(poll):
    return pd.DataFrame({"y": poll["y"].to_numpy(), "trust": poll["trust"].array.as_ordered()})


def test_an_ordered_outcome_is_refused_until_it_is_decided(poll):
    for data, name in ((poll, "trust"), (poll, "mood"), (ranked_without_codes(poll), "trust")):
        with pytest.raises(pt.DataError, match=r"(Don't know|Weiß nicht).*recode=.*missing=.*`order`"):
            pt.ordered(f"{name} ~ y", data)
    assert pt.ordered("trust ~ y", poll, recode={"trust": {8: None, 9: None}}).nobs == 30
    assert pt.ordered("trust ~ y", poll, subset="trust < 8").nobs == 30
    assert pt.ordered("trust ~ y", poll, order=[1, 8, 2, 3], subset="trust != 9").outcomes[1] == "Don't know"


@pytest.mark.parametrize(
    "subset", ["age >= 65", "not age < 65", "age / 10 > 6", "trust > 1", "trust > 1 and trust != 9"]
)
def test_a_subset_does_not_rank_them(subset, poll):
    with pytest.raises(pt.DataError, match=r"No answer|Don't know"):
        pt.linear("y ~ 1", poll, subset=subset)


@pytest.mark.parametrize(
    ("subset", "rows"),
    [
        ("age < 65", 35),
        ("age >= 65 and age != 99", 10),
        ("65 <= age < 99", 10),
        ("age == 'No answer'", 5),
        ("trust not in [8, 9]", 30),
        ("trust == 'Low'", 10),
        ("age >= 65 or y < 100", 50),
    ],
)
def test_a_subset_that_does_not_depend_on_them_is_plain(subset, rows, poll):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert pt.linear("y ~ 1", poll, subset=subset).nobs == rows


def test_a_formula_does_not_rank_them(poll):
    with pytest.raises(pt.DataError, match="Don't know"):
        pt.binary("I(trust >= 3) ~ y", poll)
    with pytest.raises(pt.DataError, match="Don't know"):
        pt.linear("y ~ I(trust >= 'High')", ranked_without_codes(poll))
    fit = pt.linear("y ~ I(trust >= 3)", poll, subset="trust < 8")
    with pytest.raises(pt.DataError, match="Don't know"):
        fit.predict(poll)


def test_an_equality_that_counts_them_says_so(poll):
    with pytest.warns(pt.PolytomeWarning, match="Don't know"):
        fit = pt.binary("I(trust == 'High') ~ y", poll)
    assert "Refused" in str(fit)
    with pytest.warns(pt.PolytomeWarning, match="Don't know"):
        pt.linear("y ~ 1", poll, subset="trust != 'Low'")


def test_recode_keeps_a_true_value(poll):
    assert pt.linear("y ~ 1", poll, subset="age >= 65", recode={"age": {99: 99}}).nobs == 15
    assert pt.linear("y ~ log(trust)", poll, recode={"trust": {8: 8, 9: None}}).nobs == 40


def test_lost_codes_are_an_error(poll):
    with pytest.raises(pt.OptionError, match="no codes behind them"):
        pt.linear("y ~ 1", poll.rename(columns={"trust": "faith"}), subset="faith != 2")
