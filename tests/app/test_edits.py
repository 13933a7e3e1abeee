"""Each control changes the analysis as it says, and Undo takes the change back."""

import json

import numpy as np
import pandas as pd
import pytest
from app_clicks import Clicks
from app_samples import wage_earners
from hypothesis import given, settings
from hypothesis import strategies as st

import polytome as pt
from polytome.app.analysis import file

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")


def estimates(app):
    return app.show("coef").result()["estimate"].to_numpy()


def test_changes_to_the_data_agree_with_pandas(app, wages):
    app.open(wages)
    app.do("recode", column="experience", level="-99", how="missing")
    app.do("recode", column="opinion", level=["Disagree", "Neither"], title="Other", how="merge")
    app.do("new_variable", title="old", expression="age >= 50")
    app.do("rename", column="wage", title="hourly pay")
    app.do("retype", column="education", type="categories")
    app.do("reference", column="education", level="4")
    app.do("subset", condition="sex == 'man'")
    app.model("hourly pay", "experience", "opinion", "old", "education")

    men = wage_earners().query("sex == 'man' and experience != -99")
    dummies = [men.education == level for level in (1, 2, 3, 5, 6, 7)]
    design = np.column_stack([np.ones(len(men)), men.experience, men.opinion != "Agree", men.age >= 50, *dummies])
    np.testing.assert_allclose(estimates(app), np.linalg.lstsq(design, men.wage)[0], atol=1e-9)


def test_an_ordered_model_follows_the_order_of_its_outcome(app, wages):
    app.open(wages).model("opinion", "age", function="ordered")
    assert app.text("#order span") == "Agree < Disagree < Neither"
    app.do("move_level", column="opinion", level="Agree", neighbour="Disagree")
    app.do("move_level", column="opinion", level="Agree", neighbour="Neither")
    assert "opinion: Disagree < Neither < Agree" in app.text()
    assert len(app.analysis.preparation.steps) == 1


def test_curves_interactions_and_groups_make_the_formula(app):
    app.open("anes96").model("vote", "age", "income", "party")
    app.do("curve", column="age", form="quadratic").do("interaction", column=["age", "party"])
    app.do("group", column="tv_news", slope="income")
    assert "vote ~ age + I(age**2) + income + party + (age + I(age**2)):party + (1 + income | tv_news)" in (
        app.workspace.page()
    )
    app.do("predictor", column="age").do("predictor", column="income").do("group", column="tv_news", remove="yes")
    assert app.text("textarea") == "vote ~ party"


def test_a_refused_change_leaves_the_analysis_and_says_why_beside_its_control(app):
    before = app.open("anes96").model("vote", "age").analysis
    app.do("subset", condition="agee > 30", place="subset")
    assert "Did you mean 'age'?" in app.text("#fold-subset .problem")
    assert app.analysis == before


def test_a_failed_fit_shows_no_earlier_table(app):
    assert "Coefficient" in app.open("anes96").model("vote", "age").text()
    app.set("model", weights="population")
    assert "Coefficient" not in app.text()
    assert app.text("#control-model-weight_type .problem button").split()[3::4] == ["frequency", "sampling", "analytic"]


def test_firths_penalty_is_a_button_under_separation(app, tmp_path):
    (path := tmp_path / "cells.csv").write_text("y,g\n0,a\n1,a\n0,a\n1,b\n1,b\n")
    button = app.open(path).model("y", "g").page().find("button", string="Use Firth's penalty")
    app.do(button["data-action"], **dict(json.loads(button["data-fields"])))
    # It adds a half to each cell of the table.
    np.testing.assert_allclose(estimates(app), np.log([1.5 / 2.5, (2.5 / 0.5) / (1.5 / 2.5)]), atol=1e-5)
    assert not app.text(".problem")


def test_an_outcome_that_includes_no_answer_offers_to_leave_it_out(app, wages):
    app.open(wages).do("recode", column="opinion", level="Neither", title="Don't know").model("opinion")
    button = app.page().select_one("#outcome-doubt button")
    assert "Binary logit" in app.do(button["data-action"], **dict(json.loads(button["data-fields"]))).text()


def test_a_predictor_that_is_gone_is_marked_among_the_predictors(app):
    app.open("anes96").do("new_variable", title="old", expression="age > 64").model("vote", "old", cluster="income")
    assert "no column 'old'" in app.do("remove_step", position=0).text("#predictors-section .problem")


def test_one_persons_probability_of_an_event(app):
    app.open("anes96").model("vote", "party").show("person").do("person", column="party", value="Independent")
    share = (pt.datasets.anes96().query("party == 'Independent'").vote == "Dole").mean()
    assert app.text(".shares") == f"probability that vote = Dole {share:.1%}"


def test_an_option_that_is_still_to_be_given_is_asked_for_and_is_no_error(app):
    app.open("travel_mode").model("chosen", "wait", "cost", function="nested_logit")
    assert app.text().startswith("Fill in “Nests” on the left.") and not app.text(".problem")
    assert "lambda[ground]" in app.set("model", nests={"ground": "train, bus, car"}).text()


def test_a_kept_model_keeps_its_data_until_the_same_rows_are_asked_for(app, wages):
    app.open(wages).model("wage", "age").do("keep")
    app.do("recode", column="experience", level="-99", how="missing").do("predictor", column="experience", used="on")
    known = (wage_earners().experience != -99).sum()
    assert f"Observations 2,000 {known:,}" in app.show("kept_table").text()
    assert f"Observations {known:,} {known:,}" in app.do("same_rows", value="on").text()
    assert app.do("restore_kept", position=0).analysis.preparation.steps == ()


@pytest.mark.parametrize(
    ("action", "fields"),
    [
        ("option", {"scope": "model", "option": "offset", "value": "known"}),
        ("group", {"column": "known"}),
        ("formula", {"formula": "log(known + 1) ~ years"}),
    ],
)
def test_the_same_rows_are_complete_in_every_column_that_a_model_needs(app, wages, action, fields):
    app.open(wages).do("new_variable", title="known", expression="experience + 0")
    app.do("recode", column="known", level="-99", how="missing").model("accidents", "age", function="poisson")
    app.do("keep").do("rename", column="age", title="years").do("model", function="linear").do(action, **fields)
    known = (wage_earners().experience != -99).sum()
    assert f"Observations {known:,} {known:,}" in app.show("kept_table").do("same_rows", value="on").text()


def test_a_code_that_is_marked_missing_is_missing_in_the_variables_made_from_it(app, wages):
    app.open(wages).do("new_variable", title="refused", expression="experience == -99")
    app.do("new_variable", title="novice", expression="experience < 5")
    app.do("rename", column="experience", title="years").do("recode", column="years", level="-99", how="missing")
    frame, refused = app.workspace.data_of(app.analysis).frame, wage_earners().experience == -99
    assert list(frame.novice.isna()) == list(frame.years.isna()) == list(frame.refused) == list(refused)


def test_a_level_can_be_marked_missing_after_it_was_used_and_moved(app, wages):
    app.open(wages).do("new_variable", title="agrees", expression="opinion == 'Agree'")
    app.do("move_level", column="opinion", level="Agree", neighbour="Disagree")
    app.do("recode", column="opinion", level="Neither", how="missing")
    frame = app.workspace.data_of(app.analysis).frame
    assert list(frame.opinion.cat.categories) == ["Disagree", "Agree"]
    assert list(frame.agrees.isna()) == list(wage_earners().opinion == "Neither")


@pytest.mark.parametrize("written", ["", "opinion ~ sex + age + I(age**2)"])
def test_every_choice_follows_a_column_or_a_level_to_its_new_name(app, wages, written):
    app.open(wages).model("opinion", "sex", "age", base="Neither", cluster="education").do("formula", formula=written)
    app.do("subset", condition="age > 20 and education != 1").show("person")
    app.do("person", column="age", value="30").do("person", column="sex", value="woman")
    person, coefficients = app.result()["estimate"], estimates(app)
    app.do("recode", column="opinion", level="Neither", title="Neutral")
    app.do("recode", column="sex", level="woman", title="women")
    for column in ("opinion", "sex", "age", "education"):
        app.do("rename", column=column, title=f"own {column}")
    assert app.workspace.screen.refusals == {}
    np.testing.assert_allclose(estimates(app), coefficients)
    np.testing.assert_allclose(app.show("person").result()["estimate"], person)
    assert app.do("remove_step", position=4).analysis.preparation.subset == "age > 20 and `own education` != 1"
    np.testing.assert_allclose(app.result()["estimate"], person)


def test_a_label_with_a_comma_is_entered_in_quotes(app, wages):
    app.open(wages).do("recode", column="opinion", level="Agree", title="Yes, often").model("sex", "opinion")
    app.show("predictions", at={"opinion": '"Yes, often", Neither'})
    assert list(app.result()["opinion"]) == ["Yes, often", "Neither"]
    assert app.page().select_one("#predictions-at")["value"] == '"Yes, often", Neither'


def test_work_on_a_file_can_be_got_back_after_another_analysis_moves_to_it(app, wages, tmp_path):
    wage_earners(seed=1).to_csv(newer := tmp_path / "newer.csv", index=False)
    earlier = app.open(newer).model("accidents", "age").analysis
    assert app.open(wages).model("wage", "sex").open(newer, is_newer=True).analysis.model.outcome == "wage"
    assert app.do("undo").analysis == earlier


def test_only_what_is_on_screen_is_computed(app, monkeypatch, tmp_path):
    wide = pd.DataFrame(np.random.default_rng(0).integers(2, size=(30, 1_000))).add_prefix("q")
    wide.to_csv(path := tmp_path / "wide.csv", index=False)
    described, fitted = [], []
    variable, binary = pt.variable, pt.binary
    monkeypatch.setattr(pt, "variable", lambda data, name: described.append(name) or variable(data, name))
    monkeypatch.setattr(pt, "binary", lambda *given, **options: fitted.append(given[0]) or binary(*given, **options))
    app.open(path).do("go", page="variables").model("q999", "q7", "q8")
    assert app.do("search", list="variables", text="Q123").text(".variables b") == "q123"
    assert (described, fitted) == (["q123"], [])
    for view in ("summary", "effects", "summary"):
        assert "q7" in str(app.do("go", page="model").show(view).result())
    assert fitted == ["q999 ~ q7 + q8"]


COLUMNS = st.sampled_from(["vote", "party", "age", "education", "tv_news", "no such column"])
CHANGES = st.one_of(
    st.tuples(st.sampled_from(["outcome", "group"]), st.fixed_dictionaries({"column": COLUMNS})),
    st.tuples(st.just("predictor"), st.fixed_dictionaries({"column": COLUMNS, "used": st.sampled_from(["on", ""])})),
    st.tuples(st.just("retype"), st.fixed_dictionaries({"column": COLUMNS, "type": st.just("ranked")})),
    st.tuples(st.just("rename"), st.fixed_dictionaries({"column": COLUMNS, "title": st.text(max_size=4)})),
    st.tuples(st.just("subset"), st.fixed_dictionaries({"condition": st.sampled_from(["age > 30", "age >", ""])})),
    st.tuples(st.sampled_from(["keep", "afresh", "remove_step", "remove_kept"]), st.just({"position": 0})),
)


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(changes=st.lists(CHANGES, min_size=3, max_size=8))
def test_any_changes_can_be_saved_undone_and_redone_after_a_restart(changes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("changes")
    app = Clicks(folder).open("anes96")
    states = [app.analysis]
    for action, fields in changes:
        if app.do(action, **fields).analysis != states[-1]:
            states.append(app.analysis)
    assert "fault of its own" not in app.workspace.page()
    assert file.from_document(file.parsed(file.as_text(app.analysis))) == app.analysis

    app = Clicks(folder).open("anes96")
    for state in states[::-1]:
        assert app.analysis == state
        app.do("undo")
    for state in states:
        assert app.analysis == state
        app.do("redo")


def test_the_terms_of_a_table_and_of_a_test_follow_a_column_to_its_new_name(app, wages):
    app.open(wages).model("wage", "age", "education", "sex")
    table = str(app.show("paper", terms=["age", "sex"], per={"age": 10}, rename={"age": "Years"}).result())
    total = app.show("linear_combination", text="10 * age + education").result()["estimate"]
    app.do("rename", column="age", title="own age")
    np.testing.assert_allclose(app.result()["estimate"], total)
    assert str(app.show("paper").result()) == table


def test_a_step_is_not_taken_for_a_column_of_the_same_name(app, wages):
    app.open(wages).do("rename", column="age", title="sd").model("wage", "sd").show("marginal_effects", change="sd")
    assert app.do("rename", column="sd", title="age").analysis.settings["marginal_effects"] == {"change": "sd"}


def test_nests_and_shares_follow_an_alternative_to_its_new_name(app):
    known = {"air": 0.14, "train": 0.13, "bus": 0.09, "car": 0.64}
    nests = {"ground": ["train", "bus", "car"]}
    app.open("travel_mode").model("chosen", "wait", "cost", function="nested_logit", nests=nests)
    shares = app.show("shares", remove="bus", calibrate=known).result()["estimate"]
    app.do("recode", column="mode", level="bus", title="coach")
    assert app.analysis.model.options["nests"] == {"ground": ["train", "coach", "car"]}
    np.testing.assert_allclose(app.result()["estimate"], shares)
