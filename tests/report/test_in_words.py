"""The report's sentences, against figures that are worked out from the data directly."""

import numpy as np
import pandas as pd
import pytest
from report.report_samples import voters

import polytome as pt
from polytome.report.in_words import comparable_effects, statements


def said(fit):
    return statements(fit._fitted, comparable_effects(fit._fitted, 0.95), 0.95)


def test_a_number_rises_by_its_standard_deviation():
    data = voters()
    (statement,) = said(pt.linear("age ~ income", data))
    change = np.polyfit(data.income, data.age, 1)[0] * data.income.std()
    assert statement.size == pytest.approx(-change, 1e-3)
    assert statement.sentence.startswith(
        f"When income is one standard deviation (6) higher, the mean of age is {-change:.1f} lower (95% interval "
    )


def test_two_levels_are_compared():
    counts = pd.DataFrame({"y": [0, 1, 0, 1], "sex": list("ffmm"), "n": [300, 100, 200, 200]})
    (statement,) = said(pt.binary("y ~ sex", counts, weights="n", weight_type="frequency"))
    margin = 196 * np.sqrt(0.25 * 0.75 / 400 + 0.25 / 400)
    assert statement.clear and statement.sentence == (
        "When sex is “m” rather than “f”, the probability that y = 1 is 25.0 percentage points higher "
        f"(95% interval {25 - margin:.1f} to {25 + margin:.1f})."
    )


@pytest.mark.parametrize("reference", ["Democrat", "Independent"])
def test_the_ends_of_a_factor_do_not_depend_on_its_reference(reference):
    shares = (voters().vote == "Dole").groupby(voters().party).mean()
    (statement,) = said(pt.binary("vote ~ party", voters(), event="Dole", reference={"party": reference}))
    assert statement.sentence.endswith(
        f"highest when party is “Republican” and lowest when it is “Democrat”: {100 * np.ptp(shares):.0f} "
        "percentage points apart."
    )


def test_the_largest_of_many_chance_differences_is_not_called_clear():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({"y": rng.integers(4, size=3000), **{f"g{k}": rng.integers(12, size=3000) for k in range(8)}})
    fit = pt.multinomial("y ~ " + " + ".join(f"C(g{k})" for k in range(8)), noise)
    assert (fit.marginal_effects().p_value < 0.05).sum() > 5
    assert sum(statement.clear for statement in said(fit)) <= 1
