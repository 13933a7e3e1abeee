"""From a model function's arguments, which `declared` has checked, to the plan that the fit driver takes."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

from polytome.api.fit import Fit
from polytome.api.reading import reading_options
from polytome.data.columns import label_of
from polytome.design.outcomes.base import OutcomeKind
from polytome.design.specification import Specification, label_list, specify
from polytome.engine.integration.draws import checked_draws
from polytome.errors import OptionError
from polytome.families.base import Family
from polytome.models.choice import plan as choice_plan
from polytome.models.choice.options import ChoiceOptions
from polytome.models.choice.utility import one_or_several
from polytome.models.fit import fit
from polytome.models.rowwise.pairwise import BinarySplits
from polytome.models.rowwise.plan import RowPlan
from polytome.readers.frames import Source, open_source

Arguments = Mapping[str, Any]
"""A model function's `locals()`."""


def fit_rows(
    model: str, outcome: OutcomeKind, family: Family | Callable[[tuple[str, ...]], Family], arguments: Arguments
) -> Fit:
    """Fit a model of independent rows. A family of categories is made from their labels, once those are known."""
    spec, source = _opened(model, arguments)
    plan = RowPlan(
        spec,
        source.names,
        kind=outcome,
        family=family,
        trials=arguments.get("trials"),
        nonparallel=arguments.get("nonparallel"),
    )
    return Fit(fit(plan, source, arguments["memory"]))


def fit_choices(model: str, arguments: Arguments) -> Fit:
    options = _choice_options(arguments)
    spec, source = _opened(model, arguments)
    return Fit(fit(choice_plan.ChoicePlan(spec, source.names, options=options), source, arguments["memory"]))


def binary_splits(model: str, arguments: Arguments) -> BinarySplits:
    spec, source = _opened(model, arguments)
    return BinarySplits(spec, arguments["link"], source, arguments["memory"])


def _opened(model: str, arguments: Arguments) -> tuple[Specification, Source]:
    spec = specify(model, arguments, reading_options(arguments))
    return spec, open_source(arguments["data"], spec.reading)


def _choice_options(arguments: Arguments) -> ChoiceOptions:
    given = {field.name: arguments[field.name] for field in fields(ChoiceOptions) if field.name in arguments}
    for name in ("nests", "random"):
        if given.get(name) == {}:
            raise OptionError(f"`{name}` is empty. Give it an entry, or use `conditional_logit`.", name)
    if "nests" in given:
        given["nests"] = {
            label_of(nest): label_list("nests", one_or_several(members)) for nest, members in given["nests"].items()
        }
    if "random" in given:
        given["random"] = {str(term): distribution for term, distribution in given["random"].items()}
        given["draws"] = checked_draws(given["draws"])
    return ChoiceOptions(**given)
