"""Edits of the data steps."""

from dataclasses import replace

import polytome as pt
from polytome.app.analysis import catalog
from polytome.app.analysis.data import Data
from polytome.app.analysis.description import Analysis, Step, Term, Value, as_options
from polytome.app.analysis.edits.base import edit, with_option
from polytome.app.analysis.edits.placing import placed
from polytome.app.analysis.entries import Form
from polytome.app.analysis.renaming import with_column_renamed, with_levels_recoded

_TYPES = ("numbers", "categories", "ranked")


def with_step(analysis: Analysis, step: Step) -> Analysis:
    for old, new in step.by_column("rename").items():
        analysis = with_column_renamed(analysis, old, str(new))
    for column, changes in step.by_column("recode").items():
        analysis = with_levels_recoded(analysis, column, as_options(changes))
    return replace(analysis, preparation=replace(analysis.preparation, steps=placed(step, analysis.preparation.steps)))


def _prepared(analysis: Analysis, name: str, value: Value) -> Analysis:
    return with_step(analysis, Step("prepare", {name: value}))


def _ordered(analysis: Analysis, column: str, kind: str, levels: list[str] | None) -> Analysis:
    """Moving a level several times is one step."""
    steps = analysis.preparation.steps
    if steps and any(list(steps[-1].by_column(name)) == [column] for name in ("categories", "ranked")):
        earlier = next(iter(as_options(next(iter(steps[-1].options.values()))).values()))
        analysis = replace(analysis, preparation=replace(analysis.preparation, steps=steps[:-1]))
        return _prepared(analysis, kind, {column: levels or earlier})
    return _prepared(analysis, kind, {column: levels})


@edit
def retype(analysis: Analysis, data: Data, form: Form) -> Analysis:
    column, kind = form.text("column"), form.text("type")
    if kind not in _TYPES or kind == data.variable(column).type:
        return analysis
    if kind == "numbers":
        return _prepared(analysis, kind, column)
    terms = tuple(Term(column) if term.column == column else term for term in analysis.model.terms)
    return _ordered(replace(analysis, model=replace(analysis.model, terms=terms)), column, kind, None)


@edit
def move_level(analysis: Analysis, data: Data, form: Form) -> Analysis:
    variable = data.variable(form.text("column"))
    # Levels that only the rows outside the subset have need a place too.
    levels = list(pt.variable(data.whole_frame, variable.name).counts)
    moved, neighbour = form.text("level"), form.text("neighbour")
    if moved not in levels or neighbour not in levels:
        return analysis
    first, second = levels.index(moved), levels.index(neighbour)
    levels[first], levels[second] = neighbour, moved
    return _ordered(analysis, variable.name, variable.type, levels)


@edit
def recode(analysis: Analysis, data: Data, form: Form) -> Analysis:
    levels = [text for text in form.texts("level") if text.strip()]
    name = form.text("title").strip()
    if not levels:
        raise pt.OptionError("First tick or enter the values to change.")
    if form.text("how") == "missing":
        return _prepared(analysis, "recode", {form.text("column"): dict.fromkeys(levels)})
    if len(levels) == 1 and not name:
        raise pt.OptionError("Tick two values or more to merge them, or give this one a new name.")
    return _prepared(analysis, "recode", {form.text("column"): dict.fromkeys(levels, name or " or ".join(levels))})


@edit
def rename(analysis: Analysis, data: Data, form: Form) -> Analysis:
    old, new = form.text("column"), form.text("title").strip()
    return analysis if old == new else _prepared(analysis, "rename", {old: new})


@edit
def reference(analysis: Analysis, data: Data, form: Form) -> Analysis:
    references = with_option(analysis.preparation.references, form.text("column"), form.text("level") or None)
    return replace(analysis, preparation=replace(analysis.preparation, references=references))


@edit
def new_variable(analysis: Analysis, data: Data, form: Form) -> Analysis:
    name, expression = form.text("title").strip(), form.text("expression").strip()
    if not (name and expression):
        raise pt.OptionError("Give the new variable a name, and say how it is computed.")
    return _prepared(analysis, "new", {name: expression})


@edit
def subset(analysis: Analysis, data: Data, form: Form) -> Analysis:
    return replace(analysis, preparation=replace(analysis.preparation, subset=form.text("condition").strip()))


@edit
def apply_step(analysis: Analysis, data: Data, form: Form) -> Analysis:
    function = form.text("function")
    catalog.looked_up(catalog.STEPS, function, "data step")
    return with_step(analysis, Step(function, analysis.settings.get(function, {})))


@edit
def remove_step(analysis: Analysis, data: Data, form: Form) -> Analysis:
    steps = analysis.preparation.steps
    position = form.position("position", len(steps))
    for old, new in steps[position].by_column("rename").items():
        analysis = with_column_renamed(analysis, str(new), old)
    return replace(analysis, preparation=replace(analysis.preparation, steps=steps[:position] + steps[position + 1 :]))
