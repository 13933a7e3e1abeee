import docx
import numpy as np
import pytest
import statsmodels.api as sm
from report.report_samples import party, row_named, stubs, voters

import polytome as pt


def headings(table):
    return [[cell.text for cell in row.cells[1:]] for row in table.header]


def test_outcomes_are_columns_with_their_own_figures():
    table, frame = pt.table(party()), party().coef().query("term == 'income'")
    estimates, errors = row_named(table, "income")
    assert headings(table) == [["Multinomial logit"], ["Independent", "Republican"]]
    assert [cell.text for cell in estimates] == [f"{value:.3f}" for value in frame["estimate"]]
    assert [cell.text for cell in errors] == [f"({value:.3f})" for value in frame["std_error"]]
    assert row_named(table, "Observations")[0][0].text == "944" and "Base outcome: Democrat" in str(table)


def test_stars_follow_the_cutoffs():
    p_value = party().coef().query("term == 'Intercept'")["p_value"].iloc[0]
    for stars, count in [(True, 1), (False, 0), ((p_value * 2, p_value * 1.01, p_value), 2), (0.01, 0)]:
        assert row_named(pt.table(party(), stars=stars), "Intercept")[0][0].stars == "*" * count


def test_ratios_with_intervals():
    table = pt.table(party(), exponentiate=True, show="ci", level=0.9, digits=2)
    row = party().coef().query("term == 'income'").iloc[0]
    low, high = np.exp(row.estimate + np.array([-1, 1]) * 1.644854 * row.std_error)
    assert [cells[0].text for cells in row_named(table, "income")] == [
        f"{np.exp(row.estimate):.2f}",
        f"[{low:.2f}, {high:.2f}]",
    ]
    assert "90% confidence" in str(table) and "Relative-risk ratio" in str(table)


def test_each_model_marks_its_own_reference():
    fits = [pt.linear("age ~ party", voters(), reference={"party": level}) for level in ("Democrat", "Republican")]
    table = pt.table(fits)
    assert headings(table) == [["Model 1", "Model 2"]]
    assert [cell.text == "ref." for cell in row_named(table, "Democrat")[0]] == [True, False]
    assert [cell.text == "ref." for cell in row_named(table, "Republican")[0]] == [False, True]
    assert "ref." not in str(pt.table(fits, reference=False))
    assert "ref." not in str(pt.table(pt.linear("age ~ 0 + party", voters())))


def test_terms_are_chosen_ordered_and_renamed():
    rename = {"income": "Income", "education[PhD]": "Doctorate", "Republican": "GOP"}
    table = pt.table(party(), terms=["education[PhD]", "income"], rename=rename, stats={"nobs": "N"}, notes="Mine.")
    assert stubs(table) == ["education", "Doctorate", "Income", "N"]
    assert headings(table)[1] == ["Independent", "GOP"] and table.notes[-1] == "Mine."
    assert stubs(pt.table(party(), omit=["education", "Intercept"], stats=["accuracy"])) == [
        "age",
        "income",
        "Accuracy",
    ]
    table = pt.table(pt.linear("age ~ C(tv_news) + income", voters()), omit="C(tv_news)", stats=())
    assert stubs(table) == ["income", "Intercept"]


def test_nested_collections_and_names():
    pairs = pt.pairwise_logits("party ~ age", voters(), base="Democrat")
    table = pt.table([pairs, {"Joint": party()}], rows={"Controls": ["No", "No", "Yes"]})
    assert headings(table) == [["", "", "Joint"], [*pairs, "Independent", "Republican"]]
    assert [cell.text for cell in row_named(table, "Base outcome")[0]] == ["", "", "Democrat"]
    assert [cell.span for cell in row_named(table, "Controls")[0]] == [1, 1, 2]
    assert headings(pt.table({"Pairs": pairs}))[0][0] == "Pairs: Independent vs Democrat"
    assert headings(pt.table(pairs, names=["A", "B"])) == [["A", "B"]]


def test_marginal_effects_share_rows_with_coefficients():
    effects = party().marginal_effects()
    table = pt.table([party(), effects], show="ci", level=0.9, exponentiate=True)
    wanted = party().marginal_effects(level=0.9).query("level == 'PhD'")
    estimates, intervals = row_named(table, "PhD")
    assert [cell.values[0] for cell in estimates[2:]] == wanted["estimate"].tolist()
    assert [cell.values[0] for cell in intervals[2:]] == pytest.approx(wanted["conf_low"].tolist())
    assert stubs(pt.table(party().marginal_effects("age", at={"income": [5, 20]}), stats=())) == [
        *("income = 5", "age", "income = 20", "age")
    ]
    assert headings(pt.table(party().contrasts()))[1][-1] == "Republican vs Independent"


def test_cut_points_are_not_exponentiated():
    fit = pt.ordered("education ~ age", voters())
    last = fit.coef().iloc[-1]
    assert row_named(pt.table(fit, exponentiate=True), last.term.replace("|", " / "))[0][0].values == (last.estimate,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"terms": "incom"}, "Did you mean 'income'"),
        ({"rename": {"agee": "Age"}}, "Did you mean 'age'"),
        ({"stats": ["aicc"]}, "Did you mean 'aic'"),
        ({"names": ["a", "b"]}, "one name for each"),
        ({"stars": [5]}, "between 0 and 1"),
        ({"digits": -1}, "digits"),
        ({"show": "sd"}, "show"),
        ({"rows": {"a": [1, 2]}}, "each of the 1 models"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(pt.OptionError, match=message):
        pt.table(party(), **options)


@pytest.mark.parametrize("fits", [[], "model.json", [None], np.eye(2)])
def test_what_is_not_a_fit(fits):
    with pytest.raises(pt.OptionError):
        pt.table(fits)


def test_from_a_labelled_stata_file_to_word(tmp_path):
    labels = {"party": "Party identification", "age": "Age in years", "income": "Same", "tv_news": "Same"}
    voters()[[*labels]].to_stata(tmp_path / "d.dta", variable_labels=labels, write_index=False)
    formula = "party ~ log(age) + income + tv_news"
    fit = pt.multinomial(formula, tmp_path / "d.dta")
    pt.table([pt.pairwise_logits(formula, tmp_path / "d.dta"), fit]).save(tmp_path / "t.docx")
    (grid,) = docx.Document(tmp_path / "t.docx").tables
    assert len(grid.columns) == 6
    assert {"log(Age in years)", "Same (income)", "Same (tv_news)"} <= {row.cells[0].text for row in grid.rows}
    assert "Age in years" in str(fit) and fit.plot_predictions("age").axes[0].get_xlabel() == "Age in years"
    assert "log(age)" in stubs(pt.table(fit, labels=False))


def test_value_labels_reach_the_word_table_and_the_plot(tmp_path):
    parties = {1: "Republican", 2: "Independent", 3: "Democrat"}
    coded = voters()[["age"]].assign(party=voters().party.astype(str).map({v: k for k, v in parties.items()}))
    coded.to_stata(path := tmp_path / "d.dta", value_labels={"party": parties}, write_index=False)
    pairs = pt.pairwise_logits("party ~ age", path)
    fit = pt.multinomial("party ~ age", path)
    pt.table([pairs, fit]).save(tmp_path / "t.docx")
    figure = fit.plot_predictions("age")
    (grid,) = docx.Document(tmp_path / "t.docx").tables
    heads, ages = ([cell.text.strip("\t*") for cell in row.cells[1:]] for row in grid.rows[1:3])
    assert heads == [*pairs, "Independent", "Democrat"] and heads[0] == "Independent vs Republican"
    expected = sm.MNLogit(coded.party, sm.add_constant(coded.age)).fit(disp=0).params.loc["age"]
    np.testing.assert_allclose([float(text.replace("−", "-")) for text in ages[3:]], expected, atol=5e-4)
    assert [text.get_text() for text in figure.legends[0].get_texts()] == list(parties.values())


def test_a_row_shares_the_decimals_that_its_smallest_error_needs():
    estimates, errors = row_named(pt.table([party(), party().marginal_effects()]), "age")
    assert {len(cell.text.rstrip(")").split(".")[1]) for cell in (*estimates, *errors)} == {5}


def test_an_interaction_has_one_row_whichever_way_it_is_written():
    fits = [pt.linear(f"tv_news ~ {terms}", voters()) for terms in ("age * vote", "vote * age")]
    assert sum("×" in stub for stub in stubs(pt.table(fits))) == 1
    for spelling in ("age:vote", "vote:age"):
        estimates, _ = row_named(pt.table(fits, terms=spelling), "age × Dole")
        assert estimates[0].text == estimates[1].text != ""
