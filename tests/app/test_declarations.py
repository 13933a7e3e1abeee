"""Every model and view is reached through its declaration, and its script gives what the page shows."""

import numpy as np
import pandas as pd
import pytest
from app_samples import wage_earners

import polytome as pt
from polytome.api.models import MODELS
from polytome.app.analysis import catalog

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
SETS = {"group": "traveller", "alternative": "mode"}
SURVEY = {"weights": "weight", "weight_type": "sampling"}
# The outcome, and the options as the API takes them.
CASES = [
    ("multinomial", "opinion", {"base": "Neither"}),
    ("ordered", "opinion", {"order": ["Disagree", "Neither", "Agree"], "link": "probit"}),
    ("binary", "sex", {"event": "woman", **SURVEY, "replicates": "replicate*", "replicate_type": "brr"}),
    ("binomial", "education", {"trials": 7, **SURVEY, "cluster": "firm"}),
    ("beta_binomial", "education", {"trials": 7}),
    ("fractional", "share", {}),
    ("poisson", "accidents", {"absorb": ["firm", "sex"]}),
    ("negbin", "accidents", {"variance": "linear"}),
    ("zero_inflated", "accidents", {"dist": "poisson", "zero": "sex"}),
    ("hurdle", "accidents", {"dist": "negbin"}),
    ("zero_truncated", "level", {"dist": "poisson"}),
    ("linear", "education", {"vcov": "HC3"}),
    ("pairwise_logits", "opinion", {}),
    ("one_vs_rest", "opinion", {}),
    ("conditional_logit", "chosen", {**SETS, "individual": "income"}),
    ("nested_logit", "chosen", {**SETS, "nests": {"ground": ["train", "car"]}}),
    ("mixed_logit", "chosen", {**SETS, "random": {"wait": "normal"}, "wtp": "generalized_cost", "draws": 100}),
    ("latent_class_logit", "chosen", {**SETS, "classes": 2, "membership": "income", "starts": 1}),
    ("ranked_logit", "rank", {**SETS, "depth": 2}),
    ("multinomial_probit", "chosen", {**SETS, "base": "car"}),
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("files"), np.random.default_rng(0)
    people = wage_earners(300).assign(firm=np.arange(300) % 20, share=rng.random(300), weight=rng.uniform(1, 2, 300))
    people = people.assign(**{f"replicate{k}": people.weight * rng.choice([0.5, 1.5], 300) for k in range(8)})
    people.to_parquet(folder / "people.parquet")
    trips = pt.datasets.travel_mode()
    # Three alternatives keep the probit quick.
    trips = (
        trips[~trips.traveller.isin(trips.query("mode == 'bus' and chosen").traveller)].query("mode != 'bus'").copy()
    )
    trips["rank"] = (trips.cost + 40 * rng.gumbel(size=len(trips))).groupby(trips.traveller).rank()
    trips.to_parquet(folder / "trips.parquet")
    return folder


def test_every_model_has_a_case():
    assert {case[0] for case in CASES} == set(MODELS)


@pytest.mark.parametrize(("function", "outcome", "options"), CASES, ids=[case[0] for case in CASES])
def test_a_model_from_its_controls_is_the_call_of_the_api(app, files, function, outcome, options):
    of_choices = "group" in options
    path = files / ("trips.parquet" if of_choices else "people.parquet")
    predictors = ["wait", "generalized_cost"] if of_choices else ["age", "wage"]
    app.open(path).model(outcome, *predictors, function=function, **options)
    page = app.html()
    assert all(f'id="control-model-{name}"' in page for name in options)
    fit = MODELS[function](f"{outcome} ~ {' + '.join(predictors)}", pt.read(path), **options)
    assert str(app.result()) == str(fit.summary() if isinstance(fit, pt.Fit) else pt.table(fit))


@pytest.mark.parametrize(("outcome", "function"), [("chosen", "conditional_logit"), ("rank", "ranked_logit")])
def test_choice_sets_are_found(app, files, outcome, function):
    model = app.open(files / "trips.parquet").model(outcome).analysis.model
    assert (model.function, model.options) == (function, SETS)


def test_random_effects(app, files):
    app.open(path := files / "people.parquet").model("wage", "age").do("group", column="education")
    fit = pt.linear("wage ~ age + (1 | education)", path)
    pd.testing.assert_frame_equal(app.show("icc").result(), fit.icc())
    assert app.page().select("#view-random_effects") and not app.page().select("#view-absorbed_effects")


def test_imputation_is_pooled_and_never_learns_from_a_code_that_is_marked_later(app, wages):
    rows = wage_earners(300)
    rows.assign(age=rows.age.where(rows.index % 9 > 0)).to_csv(wages, index=False)
    options = {"m": 2, "columns": ["experience", "age"], "predictors": "wage"}
    app.open(wages).set("impute", **options).do("apply_step", function="impute")
    app.do("recode", column="experience", level="-99", how="missing")
    stacked = pt.impute(pt.read(wages, missing=["", -99]), **options)
    fit = pt.linear("wage ~ experience + age", stacked, imputation="imputation")
    pd.testing.assert_frame_equal(app.model("wage", "experience", "age").show("coef").result(), fit.coef())


def test_a_change_to_one_alternative(app):
    app.open("travel_mode").model("chosen", "wait", "cost").show("shares", scale={"cost": {"air": 1.5}})
    fit = pt.conditional_logit("chosen ~ wait + cost", pt.datasets.travel_mode(), **SETS)
    pd.testing.assert_frame_equal(app.result(), fit.shares(scale={"cost": {"air": 1.5}}))


def test_every_view_that_is_offered_gives_what_its_script_gives(app, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app.open("anes96").model("party", "vote").do("keep").do("predictor", column="tv_news", used="on").page()
    app.set("wald", restrictions=["[Independent]tv_news = [Republican]tv_news", "vote"])
    app.set("linear_combination", text="7 * [Republican]tv_news").set("test_iia", method="hausman")
    offered = [name for name in catalog.VIEWS if name not in app.workspace.outcome.refused_views]
    assert {"test_iia", "wald", "lr_test"} <= set(offered) and "test_parallel" not in offered
    # Plots are slow, and differ only in their function.
    for view in (name for name in offered if "plot" not in name):
        assert str(app.show(view).result()) == str(app.from_script()["result"]), view
    drawn, scripted = app.show("plot_predictions").result(), app.from_script()["figure"]
    np.testing.assert_array_equal(drawn.axes[0].lines[0].get_xydata(), scripted.axes[0].lines[0].get_xydata())


def test_no_view_returns_a_fit_or_takes_a_path():
    assert not {"rebase", "for_group", "save", "report", "held_out"} & catalog.VIEWS.keys()
