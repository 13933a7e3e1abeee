"""Beside which control a problem belongs."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

import polytome as pt
from polytome.api.declarations import OptionMention, message_parts
from polytome.api.guidance import Problem, Remedy
from polytome.app.analysis import catalog
from polytome.app.analysis.description import Analysis, Model
from polytome.app.page.results import STOPPED, Outcome


def placed(analysis: Analysis, outcome: Outcome | None) -> dict[str, list[Problem]]:
    """A place is a section's name, or the id of an option's control."""
    found = defaultdict(list)
    if outcome is None:
        return {}
    for problem in outcome.fit_problems:
        found[_place_in_model(problem, analysis.model)].append(applicable(problem, analysis.model))
    offered = catalog.options_of(catalog.VIEWS[analysis.view].function)
    for problem in outcome.view_problems:
        if problem is not outcome.failure and problem is not STOPPED:
            found["view"].append(applicable(problem, analysis.model))
        elif problem.option in offered and analysis.view != "person":
            found[f"{analysis.view}-{problem.option}"].append(problem)
    return found


def _place_in_model(problem: Problem, model: Model) -> str:
    offered = catalog.options_of(catalog.model_function(model.function))
    if problem.option in offered:
        return f"model-{problem.option}"
    if problem.option == "subset":
        return "subset"
    if problem.column is not None and problem.column == model.outcome:
        return "outcome"
    terms = "formula" if model.written else "predictors"
    if problem.column is not None:
        return terms
    for name in _mentioned(problem.text, model.options):
        return f"model-{name}"
    # A message quotes its cause first, and may go on to list every column.
    first = re.search(r"(?<!\w)'[^']*'", problem.text)
    places = {repr(value): f"model-{name}" for name, value in model.options.items() if name not in ("base", "event")}
    return {repr(model.outcome): "model", **places}.get(first[0] if first else "", terms)


def _mentioned(text: str, names: Collection[str]) -> Iterator[str]:
    return (part.name for part in message_parts(text) if isinstance(part, OptionMention) and part.name in names)


def applicable(problem: Problem, model: Model) -> Problem:
    """With only those remedies that the app can carry out on this model, and that would change it."""

    def applies(remedy: Remedy) -> bool:
        if remedy.model:
            return remedy.model != model.function
        functions: list[catalog.Function] = [pt.prepare, pt.read]
        if model.function:
            functions.append(catalog.model_function(model.function))
        offered = {name for function in functions for name in catalog.options_of(function)}
        return all(name in offered and model.options.get(name) != value for name, value in remedy.options.items())

    remedies = [
        replace(each, label=f"Switch to {catalog.model_title(each.model)}") if each.model else each
        for each in filter(applies, problem.remedies)
    ]
    return replace(problem, remedies=tuple(remedies))
