"""An analysis as JSON. Opening one runs no code and reads no other file."""

import json
import math
from collections.abc import Mapping
from dataclasses import MISSING, asdict, fields, is_dataclass
from typing import get_args, get_origin, get_type_hints

import polytome as pt
from polytome.app.analysis import catalog
from polytome.app.analysis.description import Analysis, Kept, Options, Value
from polytome.app.analysis.formulas import FORMS

FORMAT = "polytome analysis"
VERSION = 1
"""A change to the meaning or the name of a field needs a new version, and a migration from this one."""
ENDING = ".polytome"
LARGEST = 5_000_000
"""In bytes."""


def as_document(analysis: Analysis) -> dict[str, object]:
    return {"format": FORMAT, "version": VERSION, "written_by": pt.__version__, "analysis": asdict(analysis)}


def as_text(analysis: Analysis) -> str:
    return json.dumps(as_document(analysis), indent=1) + "\n"


def parsed(text: str | bytes) -> Value:
    """JSON with finite numbers only, since `nan` and `inf` are no Python literals."""

    def finite(digits: str) -> float:
        if not math.isfinite(number := float(digits)):
            raise ValueError(digits)
        return number

    try:
        return json.loads(text, parse_float=finite, parse_constant=finite)
    except (ValueError, RecursionError):
        raise pt.DataError("This is not a saved analysis, or it is damaged: it does not hold valid JSON.") from None


def from_document(document: Value) -> Analysis:
    if not isinstance(document, Mapping) or document.get("format") != FORMAT:
        raise pt.DataError(f"This is not a saved analysis. Those are written by Save, and end in {ENDING}.")
    if document.get("version") != VERSION:
        raise pt.DataError(
            f"This analysis has the format's version {document.get('version')!r}, and this polytome reads version "
            f"{VERSION}. Upgrade polytome to open it."
        )
    analysis = _built(Analysis, document.get("analysis"), "analysis")
    assert isinstance(analysis, Analysis)
    return checked(analysis)


def _built(shape: object, given: Value, where: str) -> object:
    """The value of this annotation that the JSON spells."""
    damaged = pt.DataError(f"The saved analysis is damaged: its entry {where!r} is missing or has the wrong form.")
    if isinstance(shape, type) and is_dataclass(shape):
        hints = get_type_hints(shape)
        needed = {each.name for each in fields(shape) if each.default is each.default_factory is MISSING}
        if not isinstance(given, Mapping) or not needed <= given.keys() <= hints.keys():
            raise damaged
        return shape(**{name: _built(hints[name], value, name) for name, value in given.items()})
    if get_origin(shape) is tuple and isinstance(given, list):
        return tuple(_built(get_args(shape)[0], member, where) for member in given)
    if get_origin(shape) is Mapping and isinstance(given, Mapping):
        inner = get_args(shape)[1]
        holds_options = get_origin(inner) is Mapping
        return {name: _built(inner, value, where) if holds_options else value for name, value in given.items()}
    if shape in (str, bool) and type(given) is shape:
        return given
    raise damaged


def checked(analysis: Analysis) -> Analysis:
    """Every function and option that it names is one that the app offers. Only these names reach a script bare."""
    if analysis.source.shipped:
        catalog.looked_up(catalog.DATA_SETS, analysis.source.name, "data set")
    _check_names(analysis.source.options, pt.read)
    holders: list[Analysis | Kept] = [analysis, *analysis.kept]
    for each in holders:
        for step in each.preparation.steps:
            _check_names(step.options, catalog.looked_up(catalog.STEPS, step.function, "data step"))
        if each.model.function or each.model.options or each is not analysis:
            _check_names(each.model.options, catalog.model_function(each.model.function))
        for term in each.model.terms:
            if term.form not in FORMS:
                raise pt.OptionError(f"There is no curve {term.form[:60]!r} in this version of polytome.")
    if analysis.view not in catalog.VIEWS:
        raise pt.OptionError(f"There is no view {analysis.view[:60]!r} in this version of polytome.")
    for scope, options in analysis.settings.items():
        _check_names(options, catalog.settable(scope))
    return analysis


def _check_names(options: Options, function: catalog.Function) -> None:
    for name in sorted(options.keys() - catalog.options_of(function).keys()):
        raise pt.OptionError(f"An analysis cannot give {function.__name__} the option {name[:60]!r}.")
