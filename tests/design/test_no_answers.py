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


@pytest.fixture
def numeric_export():
    """Codes with no labels, all in the last rows."""
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "y": rng.normal(size=200),
            "trust": [*rng.integers(1, 6, 194), 98, 98, 98, 99, 99, 99],
            "age": [*rng.integers(18, 90, 196), 99, -99, -99, -99],
            "score": [*range(99), *range(99), 99, 99],
        }
    )


@pytest.mark.parametrize(
    ("model", "formula", "options", "codes"),
    [
        (pt.linear, "y ~ age", {}, "-99"),
        (pt.linear, "y ~ sqrt(trust)", {}, "98, 99"),
        (pt.linear, "y ~ I(age < 30)", {}, "-99"),
        (pt.linear, "y ~ score", {"subset": "trust >= 4"}, "98, 99"),
        (pt.ordered, "trust ~ y", {}, "98, 99"),
        (pt.poisson, "trust ~ y", {"recode": {"trust": {98: 98}}}, "99"),
    ],
)
def test_a_code_without_a_label_is_noticed_whole_or_streamed(numeric_export, tmp_path, model, formula, options, codes):
    paths = [tmp_path / "first.csv", tmp_path / "second.csv"]
    numeric_export[:197].to_csv(paths[0], index=False)
    numeric_export[197:].to_csv(paths[1], index=False)
    for data, memory in ((numeric_export, None), (paths, "1kB")):
        with pytest.warns(pt.PolytomeWarning) as caught:
            model(formula, data, memory=memory, **options)
        assert sum(f"missing=[{codes}]" in str(warning.message) for warning in caught) == 1


def test_numbers_that_are_no_codes_or_do_not_enter_pass_in_silence(numeric_export):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        pt.linear("y ~ score + C(trust)", numeric_export)
        pt.linear("y ~ trust", numeric_export, subset="trust < 6")
        pt.linear("y ~ age", numeric_export, missing=[-99])
        pt.linear("y ~ age", numeric_export, recode={"age": {-99: -99}})
        pt.multinomial("trust ~ 1", numeric_export)


@pytest.mark.parametrize("label", ["Not sure", "No opinion", "Does not apply", "Declined to answer", "Keine Angabe"])
def test_other_words_for_no_answer_are_not_ranked_above_a_scale(poll, label):
    labels = ["Never", "Seldom", "Often", "Always", label]
    data = poll.assign(how_often=pd.Categorical(labels * 10, labels, ordered=True))
    with pytest.raises(pt.DataError, match=f"would rank {label!r}"):
        pt.ordered("how_often ~ y", data)


def test_no_opinion_is_known_under_the_next_code(poll):
    data = poll.assign(mood=[1, 2, 3, 4, 5] * 10)
    data.attrs["value_labels"] = {"mood": [[1, "Bad"], [4, "Good"], [5, "No opinion"]]}
    for model in (pt.linear, pt.ordered):
        with pytest.raises(pt.DataError, match="No opinion"):
            model("mood ~ y", data)


@pytest.mark.parametrize(
    "labels",
    [["No", "Hardly", "Not sure", "Likely", "Yes"], ["Very sure", "Sure", "Fairly sure", "Hardly sure", "Not sure"]],
)
def test_not_sure_may_be_a_point_of_a_scale(poll, labels):
    data = poll.assign(will=pd.Categorical(labels * 10, labels, ordered=True))
    assert list(pt.ordered("will ~ y", data).outcomes) == labels
