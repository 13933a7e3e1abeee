"""Edits of the model, its views, and the models that are kept."""

import json
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations, count

import polytome as pt
from polytome.api.guidance import Suggestion
from polytome.app.analysis import catalog
from polytome.app.analysis.data import Data
from polytome.app.analysis.description import Analysis, Group, Kept, Model, Options, Step, Term
from polytome.app.analysis.edits.base import edit, with_option
from polytome.app.analysis.edits.of_data import with_step
from polytome.app.analysis.entries import Form, entered, number_or_text
from polytome.app.analysis.file import parsed
from polytome.app.analysis.formulas import formula_of, outcome_in
from polytome.app.analysis.plan import CURRENT

# The model


def _suggested_options(suggestion: Suggestion) -> Options:
    return json.loads(json.dumps(suggestion.options))


def _switched(model: Model, function: str, data: Data) -> Model:
    """Options carry over where the other model has them, with the same meaning."""
    before = catalog.options_of(catalog.model_function(model.function)) if model.function else {}
    after = catalog.options_of(catalog.model_function(function))
    options = {
        name: value
        for name, value in model.options.items()
        if name in after and (after[name].option is before[name].option or name in ("group", "alternative"))
    }
    suggested = [_suggested_options(each) for each in data.suggested(model.outcome) if each.model == function]
    return replace(model, function=function, options={**next(iter(suggested), {}), **options})


def following_the_outcome(model: Model, before: Data, after: Data) -> Model:
    """A model that is as it was suggested stays so when a data step changes the outcome's values."""
    old, new = before.suggested(model.outcome), after.suggested(model.outcome)
    if old == new or not new or model.written:
        return model
    for rank, each in enumerate(old):
        if each.model == model.function and all(model.options.get(k) == v for k, v in each.options.items()):
            bare = replace(model, options={k: v for k, v in model.options.items() if k not in each.options})
            return _switched(bare, model.function if rank else new[0].model, after)
    return model if model.function else _switched(model, new[0].model, after)


def _without_term(model: Model, column: str) -> Model:
    return replace(
        model,
        terms=tuple(term for term in model.terms if term.column != column),
        interactions=tuple(columns for columns in model.interactions if column not in columns),
        groups=tuple(Group(g.column, tuple(name for name in g.slopes if name != column)) for g in model.groups),
    )


@edit
def outcome(analysis: Analysis, data: Data, form: Form) -> Analysis:
    column, old = form.text("column"), analysis.model
    declared = catalog.options_of(catalog.model_function(old.function)) if old.function else {}
    design = {name: value for name, value in old.options.items() if catalog.is_of_design(declared[name])}
    model = replace(_without_term(old, column), outcome=column, written="", options=design)
    if suggestions := data.suggested(column):
        return replace(analysis, model=_switched(model, suggestions[0].model, data))
    return replace(analysis, model=replace(model, function="", options={}))


@edit
def model(analysis: Analysis, data: Data, form: Form) -> Analysis:
    function = form.text("function")
    return replace(analysis, model=_switched(analysis.model, function, data)) if function else analysis


@edit
def predictor(analysis: Analysis, data: Data, form: Form) -> Analysis:
    column, old = form.text("column"), analysis.model
    if not form.text("used"):
        return replace(analysis, model=_without_term(old, column))
    if any(term.column == column for term in old.terms):
        return analysis
    return replace(analysis, model=replace(old, terms=(*old.terms, Term(column))))


@edit
def curve(analysis: Analysis, data: Data, form: Form) -> Analysis:
    new = Term(form.text("column"), form.text("form"))
    terms = tuple(new if term.column == new.column else term for term in analysis.model.terms)
    return replace(analysis, model=replace(analysis.model, terms=terms))


@edit
def interaction(analysis: Analysis, data: Data, form: Form) -> Analysis:
    """One of three predictors comes with those of each two of them."""
    columns = tuple(dict.fromkeys(filter(None, form.texts("column"))))
    if len(columns) < 2:
        raise pt.OptionError("An interaction needs two different predictors.")
    found = list(analysis.model.interactions)
    for size in range(2, len(columns) + 1):
        found += [each for each in combinations(columns, size) if set(each) not in map(set, found)]
    return replace(analysis, model=replace(analysis.model, interactions=tuple(found)))


@edit
def remove_interaction(analysis: Analysis, data: Data, form: Form) -> Analysis:
    old = analysis.model.interactions
    gone = set(old[form.position("position", len(old))])
    left = tuple(each for each in old if not gone <= set(each))
    return replace(analysis, model=replace(analysis.model, interactions=left))


@edit
def group(analysis: Analysis, data: Data, form: Form) -> Analysis:
    column, old = form.text("column"), analysis.model
    if not column:
        raise pt.OptionError("Choose the variable that names the groups.")
    groups = [each for each in old.groups if each.column != column]
    if not form.text("remove"):
        earlier = [name for each in old.groups if each.column == column for name in each.slopes]
        groups.append(Group(column, tuple(dict.fromkeys(filter(None, [*earlier, *form.texts("slope")])))))
    return replace(analysis, model=replace(old, groups=tuple(groups)))


@edit
def formula(analysis: Analysis, data: Data, form: Form) -> Analysis:
    text, old = " ".join(form.text("formula").splitlines()).strip(), replace(analysis.model, written="")
    if old.outcome and text == formula_of(old):
        text = ""
    left = outcome_in(text)
    if left in data.labels and left != old.outcome:
        old = outcome(analysis, data, Form([("column", left)])).model
    return replace(analysis, model=replace(old, written=text))


@edit
def option(analysis: Analysis, data: Data, form: Form) -> Analysis:
    scope, name = form.text("scope"), form.text("option")

    def changed(options: Options, function: catalog.Function) -> Options:
        declared = catalog.options_of(function)
        return with_option(options, name, entered(declared[name], form)) if name in declared else options

    if scope == "model":
        old = analysis.model
        return replace(analysis, model=replace(old, options=changed(old.options, catalog.model_function(old.function))))
    if scope == "read":
        return replace(analysis, source=replace(analysis.source, options=changed(analysis.source.options, pt.read)))
    options = changed(analysis.settings.get(scope, {}), catalog.settable(scope))
    return replace(analysis, settings={**analysis.settings, scope: options})


@edit
def person(analysis: Analysis, data: Data, form: Form) -> Analysis:
    column, text = form.text("column"), form.text("value")
    options = analysis.settings.get("person", {})
    old = options.get("at")
    value = number_or_text(text) if column in data.numeric else text
    at = with_option(old if isinstance(old, Mapping) else {}, column, value if text.strip() else None)
    return replace(analysis, settings={**analysis.settings, "person": {**options, "at": at}})


@edit
def remedy(analysis: Analysis, data: Data, form: Form) -> Analysis:
    if form.text("function"):
        analysis = model(analysis, data, form)
    options = parsed(form.text("options"))
    for name, value in options.items() if isinstance(options, Mapping) else ():
        if name in catalog.options_of(pt.prepare):
            analysis = with_step(analysis, Step("prepare", {name: value}))
        elif name in catalog.options_of(pt.read):
            source = analysis.source
            analysis = replace(analysis, source=replace(source, options=with_option(source.options, name, value)))
        else:
            old = analysis.model
            analysis = replace(analysis, model=replace(old, options=with_option(old.options, name, value)))
    return analysis


# Kept models


@edit
def keep(analysis: Analysis, data: Data, form: Form) -> Analysis:
    taken = {each.name for each in analysis.kept}
    name = next(name for number in count(len(taken) + 1) if (name := f"Model {number}") not in taken)
    return replace(analysis, kept=(*analysis.kept, Kept(name, analysis.preparation, analysis.model)))


@edit
def name_kept(analysis: Analysis, data: Data, form: Form) -> Analysis:
    kept, name = list(analysis.kept), form.text("title").strip()
    position = form.position("position", len(kept))
    if name in ("", CURRENT, *(each.name for each in kept if each is not kept[position])):
        raise pt.OptionError("Give each model a name of its own.")
    kept[position] = replace(kept[position], name=name)
    return replace(analysis, kept=tuple(kept))


@edit
def remove_kept(analysis: Analysis, data: Data, form: Form) -> Analysis:
    position = form.position("position", len(analysis.kept))
    return replace(analysis, kept=analysis.kept[:position] + analysis.kept[position + 1 :])


@edit
def restore_kept(analysis: Analysis, data: Data, form: Form) -> Analysis:
    kept = analysis.kept[form.position("position", len(analysis.kept))]
    return replace(analysis, preparation=kept.preparation, model=kept.model, view="summary")


@edit
def same_rows(analysis: Analysis, data: Data, form: Form) -> Analysis:
    return replace(analysis, same_rows=bool(form.text("value")))


@edit
def afresh(analysis: Analysis, data: Data, form: Form) -> Analysis:
    return Analysis(replace(analysis.source, options={}))
