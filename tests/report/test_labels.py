import numpy as np
import pandas as pd
import pytest
from report.report_samples import stubs

import polytome as pt
from polytome.report.readable import readable


@pytest.mark.parametrize(
    ("term", "text"),
    [
        ("I(age**2)", "Age²"),
        ("I(age * age)", "Age²"),
        ("I(school^3)", "Years in school³"),
        ("I((age - 40)**2 / 100)", "(Age in years − 40)² / 100"),
        ("log(age)", "log(Age in years)"),
        ("scale(age)", "Age (standardised)"),
        ("I(age >= 65 and other == 'a')", "Age in years ≥ 65 and other = a"),
        ("C(race)", "race"),
        ("Cut points (all)", "Cut points (all)"),
    ],
)
def test_expressions(term, text):
    labels = {"age": "Age in years", "school": "Years in school", "race": "1=white, 2=black, 3=other"}
    assert readable(term, labels) == text


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("Race (1=white, 2=black)", "Race"),
        ("Race: 1 = white; 2 = black", "Race"),
        ("heart attack, 1=yes, 0=no", "heart attack"),
        ("1=excellent,..., 5=poor", "x"),
        ("Sex [male=0, female=1]", "Sex"),
        ("Smoker (1=yes) in 1990", "Smoker in 1990"),
        ("Prices (1982=100)", "Prices (1982=100)"),
        ("Pain (10=worst)", "Pain (10=worst)"),
        ("Wave 1: income", "Wave 1: income"),
        ("1 if BP >= 140/90, 0 otherwise", "1 if BP >= 140/90, 0 otherwise"),
    ],
)
def test_lists_of_codes_are_left_out(label, text):
    assert readable("x", {"x": label}) == text


def people(**labels):
    rng = np.random.default_rng(0)
    columns = {"sex": ["Male", "Female"], "school": ["Basic", "College"], "smokes": ["No", "Yes"], "race": [1, 2, 3]}
    columns |= {"pay": ["Low", "High"], "risk": ["Low", "High"], "woman": [0, 1], "age": range(20, 70), "y": range(9)}
    frame = pd.DataFrame({name: rng.choice(list(values), 300) for name, values in columns.items()})
    frame.attrs["variable_labels"] = labels
    return frame


def lines(formula, data, **options):
    return stubs(pt.table(pt.linear(formula, data, **options), stats=(), omit="Intercept"))


def test_a_square_follows_its_variable_and_takes_its_new_name():
    fits = [pt.linear(f"y ~ age + woman{more}", people()) for more in ("", " + I(age**2)")]
    assert stubs(pt.table(fits, rename={"age": "Age"}, stats=())) == ["Age", "Age²", "woman", "Intercept"]


def test_interactions_name_a_variable_only_where_its_level_would_not_do():
    found = lines("y ~ sex * school + smokes * age + pay * age + risk * age", people(), reference={"sex": "Male"})
    assert found[-4:] == ["Female × College", "smokes × age", "age × pay: Low", "age × risk: Low"]


def test_a_list_of_codes_names_the_levels_only_while_it_is_true_of_them():
    data = people(race="1=white, 2=black, 3=other", woman="Sex (0=male, 1=female)")
    assert lines("y ~ C(race) + woman", data) == ["race", "white", "black", "other", "Sex: female"]
    assert lines("y ~ C(race)", data, recode={"race": {1: 2, 2: 1}}) == ["race", "1", "2", "3"]
    data["race"] -= 1
    assert lines("y ~ C(race)", data) == ["race", "0", "1", "2"]
