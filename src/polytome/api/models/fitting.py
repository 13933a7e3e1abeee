"""From a model function's arguments, which `declared` has checked, to the plan that the fit driver takes.

The plans that a plain fit does not need are imported as whole modules, which puts off loading them.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from typing import Any, TypeVar

from polytome.api.fit import Fit
from polytome.api.reading import reading_options
from polytome.data.columns import label_of
from polytome.design.outcomes.base import OutcomeKind
from polytome.design.specification import Specification, label_list, specify
from polytome.engine.integration import draws
from polytome.errors import OptionError, with_article
from polytome.families.base import Family
from polytome.formula.random_terms import split_random
from polytome.models.base import Model
from polytome.models.choice import options as choice_options
from polytome.models.choice import plan as choice_plan
from polytome.models.choice import utility
from polytome.models.choice.latent import plan as latent_plan
from polytome.models.choice.latent import structure as latent
from polytome.models.choice.probit import plan as probit_plan
from polytome.models.choice.ranked import plan as ranked_plan
from polytome.models.fit import fit
from polytome.models.fitted import Fitted
from polytome.models.fixed_effects.absorbed import plan as absorbed_plan
from polytome.models.fixed_effects.matched import plan as matched_plan
from polytome.models.mixed import plan as mixed_plan
from polytome.models.mixed.linear import plan as linear_mixed_plan
from polytome.models.plan import Plan
from polytome.models.rowwise.pairwise import BinarySplits
from polytome.models.rowwise.plan import RowPlan
from polytome.readers.frames import Source, open_source
from polytome.storage import attach, saving

M = TypeVar("M", bound=Model)
Arguments = Mapping[str, Any]
"""A model function's `locals()`."""


def fit_rows(
    model: str, outcome: OutcomeKind, family: Family | Callable[[tuple[str, ...]], Family], arguments: Arguments
) -> Fit:
    """Fit a model of independent rows. A family of categories is made from their labels, once those are known."""
    spec, source = opened(model, arguments)
    if absorb := arguments.get("absorb"):
        absorbing = absorbed_plan.AbsorbedPlan(spec, source.names, kind=outcome, family=family, absorb=absorb)
        return _fit(absorbing, source, arguments)
    plan = _plan_class(model, spec)(
        spec,
        source.names,
        kind=outcome,
        family=family,
        trials=arguments.get("trials"),
        nonparallel=arguments.get("nonparallel"),
    )
    return _fit(plan, source, arguments)


def _fit(plan: Plan[M], source: Source, arguments: Arguments) -> Fit:
    return Fit(fit(plan, source.with_categories(plan.selection.category_columns), arguments["memory"]))


def _plan_class(model: str, spec: Specification) -> Callable[..., Plan[Any]]:
    if not split_random(spec.formula).random:
        return RowPlan
    return linear_mixed_plan.LinearMixedPlan if model == "linear" else mixed_plan.MixedPlan


def fit_choices(model: str, arguments: Arguments) -> Fit:
    options = _choice_options(arguments)
    spec, source = opened(model, arguments)
    return _fit(choice_plan.ChoicePlan(spec, source.names, options=options), source, arguments)


def fit_probit(model: str, arguments: Arguments) -> Fit:
    options = _choice_options(arguments)
    spec, source = opened(model, arguments)
    return _fit(probit_plan.ProbitPlan(spec, source.names, options=options), source, arguments)


def fit_classes(model: str, arguments: Arguments) -> Fit:
    options, classes = _choice_options(arguments), latent.Classes(arguments["classes"], arguments["starts"])
    spec, source = opened(model, arguments)
    plan = latent_plan.LatentPlan(
        spec, source.names, options=options, classes=classes, membership=arguments["membership"]
    )
    return _fit(plan, source, arguments)


def fit_ranks(model: str, arguments: Arguments) -> Fit:
    options = _choice_options(arguments)
    spec, source = opened(model, arguments)
    plan = ranked_plan.RankedPlan(spec, source.names, options=options, depth=arguments["depth"])
    return _fit(plan, source, arguments)


def fit_matched(model: str, arguments: Arguments) -> Fit:
    _refuse_options_about_labels(arguments)
    spec, source = opened(model, arguments)
    return _fit(matched_plan.MatchedPlan(spec, source.names, group=arguments["group"]), source, arguments)


def _refuse_options_about_labels(arguments: Arguments) -> None:
    for name in ("base", "individual", "error_components"):
        if arguments.get(name) is not None:
            raise OptionError(f"`{name}` is about the alternatives of a choice. Give `alternative` too.", name)


def binary_splits(model: str, arguments: Arguments) -> BinarySplits:
    spec, source = opened(model, arguments)
    return BinarySplits(spec, arguments["link"], source, arguments["memory"])


def opened(model: str, arguments: Arguments) -> tuple[Specification, Source]:
    """The options as a specification, and the data that they are about."""
    spec = specify(model, arguments, reading_options(arguments))
    source = open_source(arguments["data"], spec.reading)
    spec = spec.among(source.names)
    if source.numbering:
        spec = replace(spec, imputation=source.numbering)
    if (other := arguments.get("sample")) is not None:
        spec = replace(spec, sample=attach.rows_of(_sample_fit(other), source, arguments["memory"]))
    return spec, source


def _sample_fit(given: object) -> Fitted[Model]:
    if isinstance(given, Fit):
        return given._fitted
    if isinstance(given, str | os.PathLike):
        return saving.load_model(given, None, None)[0]
    raise OptionError(
        f"`sample` must be a fit or a model file, not {with_article(type(given).__name__)}. For a condition on the "
        "rows, use `subset`.",
        "sample",
    )


def _choice_options(arguments: Arguments) -> "choice_options.ChoiceOptions":
    given = {
        field.name: arguments[field.name] for field in fields(choice_options.ChoiceOptions) if field.name in arguments
    }
    if given["alternative"] is None:
        _refuse_options_about_labels(arguments)
        given |= {"alternative": choice_options.POSITION, "constants": False}
    if given.get("nests") == {}:
        raise OptionError("`nests` is empty. Give it an entry, or use `conditional_logit`.", "nests")
    if "random" in given and not (given["random"] or given["error_components"]):
        raise OptionError(
            "A mixed logit needs `random` or `error_components`. Otherwise use `conditional_logit`.", "random"
        )
    given = {name: value for name, value in given.items() if value is not None}
    for name in {"nests", "error_components"} & given.keys():
        given[name] = {label_of(key): label_list(name, utility.one_or_several(own)) for key, own in given[name].items()}
    if "random" in given:
        given["random"] = {str(term): distribution for term, distribution in given["random"].items()}
    for name in {"start", "fixed"} & given.keys():
        given[name] = {str(row): float(value) for row, value in given[name].items()}
    if "draws" in given:
        given["draws"] = draws.checked_draws(given["draws"])
    return choice_options.ChoiceOptions(**given)
