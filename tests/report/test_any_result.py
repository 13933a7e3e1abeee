"""Every kind of result reads the same in a table and in a plot."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import polytome as pt
from polytome.errors import OptionError
from polytome.report.in_words import comparable_effects, statements
from polytome.report.tables.grid import Cell


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(5)
    size = 400
    frame = pd.DataFrame({"age": rng.normal(50, 10, size), "race": rng.integers(1, 4, size)})
    frame["sex"], frame["school"] = rng.integers(2, size=size), rng.integers(12, size=size)
    latent = 0.08 * (frame.age - 50) - frame.sex + rng.normal(size=12)[frame.school] + rng.logistic(size=size)
    frame["ill"], frame["grade"] = (latent > 0).astype(int), np.digitize(latent, [-1, 1])
    labels = {"age": "Age", "race": "Race (1=white, 2=black, 3=other)", "sex": "Sex (0=male, 1=female)"}
    frame.attrs["variable_labels"] = {**labels, "school": "School"}
    return frame


@pytest.fixture(scope="module")
def fit(people):
    return pt.binary("ill ~ age + sex + C(race)", people)


def stubs(table):
    return [row.cells[0].text for row in table.rows if row.cells[0].text]


def texts(figure):
    return [" ".join(text.get_text().split()) for text in figure.findobj(Text)]


def test_a_label_names_its_codes_in_every_result(fit):
    for result in (fit, fit.coef(), fit.marginal_effects()):
        assert {"Sex: female", "Race", "black", "other"} <= set(stubs(pt.table(result)))
        assert {"Sex: female", "Race: black"} <= set(texts(pt.plot(result)))
    assert "black vs white" in stubs(pt.table(fit.compare_levels("race")))
    assert "Race = other" in stubs(pt.table(fit.marginal_effects("age", by="race")))
    assert {"Sex", "male", "female"} <= set(texts(fit.plot_predictions("age", by="sex")))
    assert "Effect of Sex: female" in texts(fit.plot_effects("sex", along="age"))
    assert stubs(pt.table(fit.test_trend("race"))) == ["Race"]


def test_a_recoded_column_has_lost_its_codes(people):
    fit = pt.binary("ill ~ C(race)", people, recode={"race": {1: 2, 2: 1, 3: 3}})
    assert "black" not in stubs(pt.table(fit.marginal_effects()))


def test_other_parameters_are_named_in_words_and_are_no_ratios(people):
    fit = pt.ordered("grade ~ age + (1 | school)", people)
    for result in (fit, fit.coef(exponentiate=True)):
        assert stubs(pt.table(result))[1:6] == [
            "Cut points",
            "0 / 1",
            "1 / 2",
            "Random effects",
            "SD of Intercept (School)",
        ]
    assert "sd[Intercept|school]" in stubs(pt.table(fit, labels=False))
    assert "Spread" in stubs(pt.table(fit, rename={"sd[Intercept|school]": "Spread"}))
    (axes,) = pt.plot(fit.coef(exponentiate=True)).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["Age"]


def test_a_ratio_of_predictions_is_not_plotted_as_a_probability(fit):
    predicted = fit.predictions(at={"sex": [0, 1], "age": [30, 50, 70]})
    ratios = predicted.combination({"Risk ratio": "[sex=0] / [sex=1]"}, log_scale=True)
    figure = pt.plot(ratios)
    assert figure.axes[0].get_xlim()[1] > ratios["conf_high"].max() > 1
    assert "Risk ratio (Age = 30)" in texts(figure)
    assert not any("probability" in text for text in texts(figure))


def test_only_the_comparison_of_two_fits_is_plotted(fit, people):
    compared = pt.compare(pt.binary("ill ~ age", people), fit, "age")
    (axes,) = pt.plot(compared).axes
    assert list(axes.lines[0].get_xdata()) == list(compared["estimate"])
    with pytest.raises(OptionError, match="no estimates with intervals"):
        pt.plot(fit.test_terms())


def test_joined_predictions_are_not_tested_against_zero(fit, people):
    at = {"age": [30, 50, 70]}
    joined = pd.concat([each.predictions(at=at) for each in (fit, pt.binary("ill ~ age", people, link="probit"))])
    assert "<0.001" not in repr(joined)
    assert repr(joined).startswith("Average predictions")
    twins = pd.concat([each.predictions(at=at) for each in (fit, pt.binary("ill ~ age * sex + C(race)", people))])
    with pytest.raises(OptionError, match="two estimates for one point"):
        pt.plot(twins)


def test_predictions_for_rows_combine_by_the_delta_method(people):
    fit = pt.binary("ill ~ age + sex", people)
    new = pd.DataFrame({"age": [30, None, 70], "sex": [1, 1, 0]}, index=["young", "gap", "old"])
    x = np.array([[1, 30, 1], [1, 70, 0]])
    risks = 1 / (1 + np.exp(-x @ fit.coef()["estimate"].to_numpy()))
    gradient = (risks * (1 - risks) * [-1, 1]) @ x
    found = fit.predictions(new).combination("old - young").iloc[0]
    assert found["estimate"] == pytest.approx(risks[1] - risks[0])
    assert found["std_error"] == pytest.approx(np.sqrt(gradient @ fit.vcov().to_numpy() @ gradient))
    with pytest.raises(OptionError, match="over 200"):
        fit.predictions().vcov()


def test_a_table_takes_checks_and_descriptions(fit, people):
    checks = pt.table(fit.diagnose(), title="Checks", notes="Source.")
    assert (checks.title, checks.notes, checks.rows) == ("Checks", ("Source.",), fit.diagnose().table().rows)
    rows = {row.cells[0].text: row.cells for row in pt.table(fit.describe()).rows}
    assert rows["Age"][4].values == pytest.approx((people["age"].mean(),))
    assert rows["2"][3].values == pytest.approx((100 * (people["race"] == 2).mean(),))
    with pytest.raises(OptionError, match="alone"):
        pt.table([fit, fit.diagnose()])


def test_pages_have_minus_signs_and_text_keeps_hyphens(fit):
    table = pt.table(fit, rename={"age": "Age-group"})
    assert "−" in table.to_html()
    assert "Age-group" in table.to_html()
    assert "−" not in table.to_text() + table.to_csv()
    assert Cell("-1.98e-06 (-2e+10)", (1.0,)).typeset() == "−1.98×10⁻⁶ (−2×10¹⁰)"


def test_a_condition_as_the_outcome_is_named_in_words(people):
    table = pt.table(pt.poisson("I(age > 60) ~ sex", people, vcov="HC1"))
    assert any("Outcome: Age > 60." in note for note in table.notes)


@pytest.mark.parametrize(("terms", "curved"), [("age + I(age**2)", True), ("ns(age, 3)", True), ("age * sex", False)])
def test_a_report_says_when_a_finding_averages_a_curve(people, terms, curved):
    fitted = pt.binary(f"ill ~ {terms}", people)._fitted
    of_age = statements(fitted, comparable_effects(fitted, 0.95), 0.95)[0]
    assert ("over a curve" in of_age.sentence) == curved


def test_a_report_with_no_average_effects_still_says_what_was_found(people, tmp_path):
    fit = pt.poisson("grade ~ age", people, absorb="school")
    fit.report(tmp_path / "report.html")
    ratio = fit.coef(exponentiate=True)["estimate"].iloc[0]
    assert f"The rate ratio for Age is {ratio:.3f}" in (tmp_path / "report.html").read_text("utf-8")
