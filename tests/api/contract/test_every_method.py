"""Every method of `Fit` on every model is right, or is refused with a way forward."""

import inspect
import re
import warnings
from dataclasses import fields
from functools import lru_cache

import numpy as np
import pandas as pd
import pytest
from api.contract.calls import CALLS
from api.contract.cases import ENTRIES, Case, close
from api.contract.refusals import WAY_FORWARD, expected_refusals
from catalogue import MODELS, repeated
from made_up import MADE_UP, register_for_saving

import polytome as pt
from polytome.families.base import Family
from polytome.families.categories.binomial import Binomial
from polytome.models.rowwise.likelihood import RowLikelihood

DRAWN = [name for name in CALLS if name.startswith(("plot", "report"))]
COMPUTED = [name for name in CALLS if name not in DRAWN]
BY_ROW = [name for name in CALLS if name.split()[0] in ("predict", "classify", "residuals", "simulate")]
BY_ROW += ["predictions rows", "predictions new"]
BY_PERSON = ("class_probabilities", "individual_coefficients")
ON_GIVEN_ROWS = ("predictions at", "predictions by", "marginal_effects step", "held_out")
REPORTED = ("multinomial", "ordered", "binomial", "hurdle", "linear", "nested", "made-up-family", "made-up-model")
REPORTED += ("choice-probit", "latent", "ranked")
"""The report is slow, and only puts together what the other methods give."""


def test_every_model_function_is_in_the_catalogue():
    functions = [getattr(pt, name) for name in pt.__all__ if inspect.isfunction(getattr(pt, name))]
    models = {each for each in functions if "Fit" in str(inspect.signature(each).return_annotation)}
    assert models - {pt.load} == {entry.function for entry in MODELS.values()}


def test_every_method_is_called():
    members = {*dir(pt.Fit), *(field.name for field in fields(pt.Fit))}
    assert {name for name in members if not name.startswith("_")} == {name.split()[0] for name in CALLS}


def answers(fit, case, names):
    """Each call's result, or its refusal."""
    found = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pt.PolytomeWarning)
        for name in names:
            try:
                found[name] = CALLS[name].run(fit, case)
            except pt.PolytomeError as refusal:
                found[name] = refusal
    return found


def judge(found, case, variant, check):
    refused = {name for name, result in found.items() if isinstance(result, pt.PolytomeError)}
    assert refused == expected_refusals(case, variant) & found.keys()
    for name, result in found.items():
        try:
            if name in refused:
                assert re.search(WAY_FORWARD, str(result))
            else:
                check(name, result)
        except Exception as error:
            error.add_note(f"In the call {name!r}.")
            raise


def assert_equal(found, wanted):
    if isinstance(wanted, pd.DataFrame):
        pd.testing.assert_frame_equal(found, wanted, rtol=1e-5, atol=1e-6, check_dtype=False)
    elif isinstance(wanted, pd.Series):
        pd.testing.assert_series_equal(found, wanted, rtol=1e-5, atol=1e-6)
    elif isinstance(wanted, float):
        close(found, wanted, 1e-9)
    else:
        assert found == wanted


def computed_for(name, variant):
    """`unadjusted` only fits the model again, once for each term, so a few models stand for all beyond a plain fit."""
    return [call for call in COMPUTED if call != "unadjusted" or variant == "plain" or name in REPORTED]


@lru_cache(maxsize=2)
def fitted(name, variant, folder):
    case = Case(name, variant, folder)
    return case, answers(case.fit, case, computed_for(name, variant))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("contract")


@pytest.fixture(scope="module", params=ENTRIES)
def name(request):
    return request.param


def assert_right(case, found):
    judge(found, case, case.variant, lambda name, result: CALLS[name].check(case, result))


def assert_like(fit, variant, case, wanted, but=()):
    calls = computed_for(case.name, variant)
    found = answers(fit, case, [name for name in wanted if name in calls and name not in ("convergence", *but)])
    judge(found, case, variant, lambda name, result: assert_equal(result, wanted[name]))


def test_plain(name, folder):
    assert_right(*fitted(name, "plain", folder))


def test_plots_and_report(name, folder):
    case, _ = fitted(name, "plain", folder)
    assert_right(case, answers(case.fit, case, [each for each in DRAWN if each != "report" or name in REPORTED]))


def test_streamed(name, folder):
    case, wanted = fitted(name, "plain", folder)
    parts = folder / name
    parts.mkdir()
    for number, rows in enumerate(np.split(case.data.index, [case.observations.index[101]])):
        case.data.loc[rows].to_parquet(parts / f"{number}.parquet", index=False)
    fit = case.refit(data=parts, memory=1)
    assert not fit._fitted.sample.chunks.in_memory
    assert_like(fit, "streamed", case, wanted)


@pytest.mark.parametrize("variant", ["loaded", "rowless"])
def test_loaded(name, variant, folder, monkeypatch):
    case, wanted = fitted(name, "plain", folder)
    if name in MADE_UP:
        assert isinstance(wanted["save"], pt.OptionError)
        wanted = {call: answer for call, answer in wanted.items() if call not in ("save", "unadjusted")}
        register_for_saving(monkeypatch)
    case.fit.save(folder / "model.json")
    if variant == "loaded":
        assert_like(pt.load(folder / "model.json", case.data), variant, case, wanted)
        return
    fit = pt.load(folder / "model.json")
    assert_like(fit, variant, case, wanted, but=("test_terms", "diagnose"))
    assert_equal(fit.test_terms(), case.fit.test_terms("wald"))
    verdicts = fit.diagnose().frame.verdict
    assert ((verdicts == wanted["diagnose"].verdict) | (verdicts == "not run")).all()


def test_frequency_weights(name, folder):
    case, found = fitted(name, "weighted", folder)
    assert_right(case, found)
    if not case.entry.simulated:
        expanded = case.refit(data=repeated(case.data), weights=None, weight_type=None)
        # Without x the classes are not identified, so the search for that model's peak ends anywhere on a ridge.
        unsure = ["test_terms"] if name == "latent" else []
        assert_like(expanded, "expanded", case, found, but=(*BY_ROW, *BY_PERSON, *ON_GIVEN_ROWS, "summary", *unsure))


def test_clusters(name, folder):
    if ENTRIES[name].penalised:
        with pytest.raises(pt.OptionError, match="add vcov='jackknife'"):
            Case(name, "clustered")
    else:
        assert_right(*fitted(name, "clustered", folder))


@pytest.mark.parametrize("model", [name for name, entry in ENTRIES.items() if entry.observes != "amount"])
def test_separation(model, folder):
    assert_right(*fitted(model, "separated", folder))


def test_a_row_whose_distribution_is_undetermined_is_not_simulated():
    data = MODELS["hurdle"].data()
    with pytest.warns(pt.PolytomeWarning, match="no rows to inform"):
        fit = MODELS["hurdle"].fit(data.assign(padded=data.padded.mask(data.f == "c", 0)))
    assert list(fit.simulate(seed=1).isna()) == list(data.f == "c")


@pytest.mark.parametrize(("option", "value"), [("offset", "z"), ("exposure", "z"), ("penalty", "firth")])
def test_a_model_refuses_an_option_that_it_does_not_apply(option, value):
    entry = MADE_UP["made-up-model"]
    with pytest.raises(pt.OptionError, match=f"takes no {option}") as refusal:
        entry.fit(entry.data(), **{option: value})
    assert refusal.value.option == option


def test_a_model_that_cannot_drop_a_collinear_column_names_it():
    entry = MADE_UP["made-up-model"]
    with pytest.raises(pt.DataError, match=r"'I\(x \+ z\)' can have no coefficient: it is a combination of .*'z'"):
        entry.fit(entry.data(), "x + z + I(x + z)")


def test_a_model_that_always_has_an_intercept_refuses_a_formula_without_one():
    entry = MADE_UP["made-up-model"]
    with pytest.raises(pt.FormulaError, match="needs an intercept"):
        entry.fit(entry.data(), "0 + x")


@pytest.mark.parametrize("rows", [400, 60_000])
@pytest.mark.parametrize("separable", [True, False])
def test_estimates_that_run_away_are_refused_where_separation_is_not_understood(rows, separable, monkeypatch):
    monkeypatch.setattr(Binomial, "recession_signs", Family.recession_signs)
    if not separable:
        monkeypatch.setattr(RowLikelihood, "separable", None)
    data = MODELS["logit"].data(rows)
    assert (MODELS["logit"].fit(data).coef().status == "ok").all()
    for events in (data.event.mask(data.f == "c", 0), data.x > 0):
        with pytest.raises(pt.ConvergenceError):
            MODELS["logit"].fit(data.assign(event=events))
