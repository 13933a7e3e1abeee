"""The part of a model file that depends on the kind of model. A new kind is an entry in `KINDS`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from polytome.arrays import Floats
from polytome.design.encoding import Design, plan_design
from polytome.design.outcomes.base import Outcome
from polytome.design.outcomes.categories import MOST_CATEGORIES
from polytome.design.outcomes.ranks import Ranks
from polytome.design.specification import Specification
from polytome.engine.integration.draws import checked_draws
from polytome.engine.integration.mixing import Mixing, SimulationError
from polytome.errors import OptionError
from polytome.models.base import Model
from polytome.models.choice.latent.model import LatentModel
from polytome.models.choice.latent.plan import LatentPlan
from polytome.models.choice.latent.structure import Classes
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.options import ChoiceOptions
from polytome.models.choice.plan import ChoicePlan, planned_design
from polytome.models.choice.probit.model import ProbitModel
from polytome.models.choice.probit.plan import ProbitPlan
from polytome.models.choice.ranked.model import RankedModel
from polytome.models.choice.utility import extended
from polytome.models.fit import with_variance
from polytome.models.fitted import Fitted
from polytome.models.fixed_effects.absorbed.model import AbsorbedModel
from polytome.models.fixed_effects.absorbed.plan import AbsorbedPlan
from polytome.models.fixed_effects.matched.model import MatchedModel
from polytome.models.fixed_effects.matched.plan import MatchedPlan
from polytome.models.gather import Gathered, check_parameter_count
from polytome.models.mixed.linear.plan import LinearMixedPlan
from polytome.models.mixed.model import MixedModel
from polytome.models.mixed.plan import MixedPlan, RandomEffectsPlan
from polytome.models.plan import Solution
from polytome.models.rowwise.model import RowModel
from polytome.models.rowwise.plan import RowPlan
from polytome.storage.absorbed import absorbed_facts, read_absorbed
from polytome.storage.facts import Entry, Facts, packed
from polytome.storage.families import family_facts, read_family
from polytome.storage.mixed import random_facts, read_random
from polytome.storage.probit import error_facts, read_probit

Mixed = TypeVar("Mixed", bound=MixedModel)
M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class ModelKind(Generic[M]):
    """How a file holds one class of model."""

    model: type[M]
    write: Callable[[M], Facts]
    """What its specification, outcome and design do not say. One key is the kind's own in `KINDS`."""
    read: Callable[[Entry, Specification, Outcome, Design, Floats], M]
    """From the whole file, with what every model has, and theta."""
    solve_again: Callable[[M, Gathered], Solution[M]]
    """For a separated model that is given its rows. Collinearity is judged afresh, on the plain columns."""


def kind_facts(model: Model) -> Facts:
    return _kind_of(model).write(model)


def read_model(facts: Entry, specification: Specification, outcome: Outcome, design: Design, theta: Floats) -> Model:
    for key, kind in KINDS.items():
        if key in facts:
            model: Model = kind.read(facts, specification, outcome, design, theta)
            return model
    raise ValueError("it does not say what kind of model it holds")


def fitted_again(model: Model, gathered: Gathered) -> Fitted[Model]:
    """The fit of a loaded model, or of one with fewer terms, to these rows. It has no notes."""
    if not any(type(model) is kind.model for kind in KINDS.values()):
        raise OptionError(f"The model ({model.title}) cannot be refitted here. Fit each smaller model with `sample`.")
    with model.blas_threads(gathered.row_counts.used):
        return with_variance(_kind_of(model).solve_again(model, gathered), gathered)


def _kind_of(model: M) -> ModelKind[M]:
    for kind in KINDS.values():
        if type(model) is kind.model:
            return kind
    raise OptionError(f"A model file cannot hold a model of the class {type(model).__name__}. Pickle the fit instead.")


def _row_facts(model: RowModel) -> Facts:
    return {"family": family_facts(model.family), "nonparallel": model.nonparallel}


def _read_rows(facts: Entry, specification: Specification, outcome: Outcome, design: Design, theta: Floats) -> RowModel:
    return _read_unsolved(facts, specification, outcome, design).at(theta)


def _read_unsolved(facts: Entry, specification: Specification, outcome: Outcome, design: Design) -> RowModel:
    family, base = read_family(facts["family"]), facts["base"].optional(Entry.text)
    if max(len(outcome.labels), len(family.outcomes)) > MOST_CATEGORIES:
        raise ValueError("it has too many outcomes")
    if outcome.kind == "nominal":
        check_parameter_count(design.schema, design.schema.size * len(family.predictors))
    return RowModel(specification, outcome, design, family, base, facts["nonparallel"].texts())


def _solve_rows(model: RowModel, gathered: Gathered) -> Solution[RowModel]:
    design = plan_design(model.schema, gathered.tables, gathered.row_counts.used)
    return RowPlan.solve(replace(model, design=design, estimates=None), gathered)


def _mixed_kind(key: str, plan: type[RandomEffectsPlan[Mixed]]) -> ModelKind[Mixed]:
    def write(model: MixedModel) -> Facts:
        return {**_row_facts(model.fixed), key: random_facts(model)}

    def read(facts: Entry, specification: Specification, outcome: Outcome, design: Design, theta: Floats) -> Mixed:
        return read_random(facts[key], plan.model_class, _read_unsolved(facts, specification, outcome, design), theta)

    def solve(model: Mixed, gathered: Gathered) -> Solution[Mixed]:
        return plan.solve(model.with_sides(model.schema.sides, gathered), gathered)

    return ModelKind(plan.model_class, write, read, solve)


def _solve_choices(model: ChoiceModel, gathered: Gathered) -> Solution[ChoiceModel]:
    design = planned_design(model.schema, model.options.alternative, gathered)
    return ChoicePlan.solve(replace(model, design=design, nests={}, mixing=None, estimates=None), gathered)


def _choice_facts(model: ChoiceModel) -> Facts:
    own: Facts = {
        "options": _options_facts(model.options),
        "alternatives": model.outcomes,
        "attributes": model.attributes,
        "people": model.people,
        "nests": model.nests,
        "mixing": None if model.mixing is None else _mixing_facts(model.mixing),
    }
    return {"choice": own}


def _read_choice(
    whole: Entry, specification: Specification, outcome: Outcome, design: Design, theta: Floats
) -> ChoiceModel:
    facts = whole["choice"]
    nests, mixing = facts["nests"].by_key(Entry.texts), facts["mixing"].optional(_read_mixing)
    if mixing is not None and mixing.dimensions > len(theta):
        raise ValueError("it has more random terms than parameters")
    return ChoiceModel(
        specification,
        outcome,
        design,
        options=_read_options(facts["options"]),
        outcomes=facts["alternatives"].texts(),
        base=whole["base"].optional(Entry.text),
        attributes=facts["attributes"].texts(),
        people=facts.get("people").optional(Entry.whole),
        nests=nests,
        mixing=mixing,
        estimates=theta if nests or mixing else None,
    )


def _latent_facts(model: LatentModel) -> Facts:
    classes = model.classes
    assert classes.shares is not None
    search = {"starts": classes.starts, "tried": classes.tried, "arrivals": classes.arrivals}
    return {**_choice_facts(model), "classes": {"count": classes.count, **search, "shares": packed(classes.shares)}}


def _read_latent(
    whole: Entry, specification: Specification, outcome: Outcome, design: Design, theta: Floats
) -> LatentModel:
    facts, count = whole["classes"], whole["classes"]["count"].whole()
    if len(design.schema.parts) != 2 or not 1 <= count <= len(theta):
        raise ValueError("its classes do not match its terms")
    search = facts["starts"].optional(Entry.whole), facts["tried"].whole(), facts["arrivals"].whole()
    classes = Classes(count, *search, facts["shares"].array(count, 1 + len(theta)))
    plain = _read_choice(whole, specification, outcome, design, theta)
    return extended(replace(plain, estimates=theta), LatentModel, classes=classes)


def _solve_latent(model: LatentModel, gathered: Gathered) -> Solution[LatentModel]:
    design = planned_design(model.schema, model.options.alternative, gathered)
    return LatentPlan.solve(replace(model, design=design, estimates=None), gathered)


def _probit_facts(model: ProbitModel) -> Facts:
    return {**_choice_facts(model), "probit": error_facts(model)}


def _read_probit(
    whole: Entry, specification: Specification, outcome: Outcome, design: Design, theta: Floats
) -> ProbitModel:
    return read_probit(whole["probit"], _read_choice(whole, specification, outcome, design, theta), theta)


def _solve_probit(model: ChoiceModel, gathered: Gathered) -> Solution[ChoiceModel]:
    design = planned_design(model.schema, model.options.alternative, gathered)
    return ProbitPlan.solve(replace(model, design=design, estimates=None), gathered)


def _ranked_facts(model: RankedModel) -> Facts:
    return {**_choice_facts(model), "ranked": {"depth": model.outcome.depth}}


def _read_ranked(
    whole: Entry, specification: Specification, outcome: Outcome, design: Design, theta: Floats
) -> RankedModel:
    plain = _read_choice(whole, specification, outcome, design, theta)
    ranks = Ranks(outcome.variables, group=plain.options.group, depth=whole["ranked"]["depth"].optional(Entry.whole))
    return extended(replace(plain, outcome=ranks), RankedModel)


def _options_facts(options: ChoiceOptions) -> Facts:
    return {
        "group": options.group,
        "alternative": options.alternative,
        "constants": options.constants,
        "individual": options.individual,
        "nests": options.nests,
        "shared": options.shared,
        "random": options.random,
        "correlated": options.correlated,
        "error_components": options.error_components,
        "wtp": options.wtp,
        "start": options.start,
        "fixed": options.fixed,
        "panel": options.panel,
        "draws": options.draws,
        "seed": options.seed,
    }


def _read_options(facts: Entry) -> ChoiceOptions:
    individual, correlated = facts["individual"], facts["correlated"]
    return ChoiceOptions(
        group=facts["group"].text(),
        alternative=facts["alternative"].text(),
        constants=facts["constants"].flag(),
        individual=individual.value if isinstance(individual.value, str) else individual.optional(Entry.texts),
        nests=facts["nests"].by_key(Entry.texts),
        shared=facts["shared"].flag(),
        random=facts["random"].by_key(Entry.text),
        correlated=correlated.flag() if isinstance(correlated.value, bool) else correlated.texts(),
        error_components=facts.get("error_components", {}).by_key(Entry.texts),
        wtp=facts.get("wtp").optional(Entry.text),
        start=facts.get("start", {}).by_key(Entry.number),
        fixed=facts.get("fixed", {}).by_key(Entry.number),
        panel=facts["panel"].optional(Entry.text),
        draws=facts["draws"].optional(Entry.whole),
        seed=facts["seed"].whole(),
    )


def _mixing_facts(mixing: Mixing) -> Facts:
    return {
        "features": mixing.features,
        "distributions": mixing.distributions,
        "scales": mixing.scales,
        "correlated": mixing.correlated,
        "draws": mixing.draws,
        "seed": mixing.seed,
        "components": mixing.components,
        "money": mixing.money,
        "money_scale": mixing.money_scale,
        "anchor": mixing.anchor,
        "error": mixing.error and list(mixing.error),
        "points": mixing.points,
    }


def _read_mixing(facts: Entry) -> Mixing:
    """A file of version 1 has no anchor, and so keeps the population's draws with which it was fitted."""
    features, correlated = facts["features"].wholes(), facts["correlated"]
    all_or_none = features if correlated.value else ()
    return Mixing(
        features=features,
        distributions=facts["distributions"].texts(),
        scales=facts["scales"].numbers(),
        correlated=all_or_none if isinstance(correlated.value, bool) else correlated.wholes(),
        draws=checked_draws(facts["draws"].whole()),
        seed=facts["seed"].whole(),
        components=facts.get("components", {}).by_key(Entry.wholes),
        money=facts.get("money").optional(Entry.whole),
        money_scale=facts.get("money_scale", 1.0).number(),
        anchor=facts.get("anchor").optional(Entry.numbers),
        error=facts.get("error").optional(lambda entry: SimulationError(*entry.numbers())),
        points=checked_draws(facts.get("points", Mixing.points).whole()),
    )


def _matched_facts(model: MatchedModel) -> Facts:
    return {"matched": {"group": model.group}}


def _read_matched(
    facts: Entry, specification: Specification, outcome: Outcome, design: Design, theta: Floats
) -> MatchedModel:
    return MatchedModel(specification, outcome, design, facts["matched"]["group"].text())


def _solve_matched(model: MatchedModel, gathered: Gathered) -> Solution[MatchedModel]:
    return MatchedPlan.solve(model.with_sides(model.schema.sides, gathered), gathered)


def _solve_absorbed(model: AbsorbedModel, gathered: Gathered) -> Solution[AbsorbedModel]:
    return AbsorbedPlan.solve(model.with_sides(model.schema.sides, gathered), gathered)


KINDS: dict[str, ModelKind[Any]] = {
    "classes": ModelKind(LatentModel, _latent_facts, _read_latent, _solve_latent),
    "probit": ModelKind[Any](ProbitModel, _probit_facts, _read_probit, _solve_probit),
    "ranked": ModelKind[Any](RankedModel, _ranked_facts, _read_ranked, _solve_choices),
    "choice": ModelKind(ChoiceModel, _choice_facts, _read_choice, _solve_choices),
    "absorbed": ModelKind(AbsorbedModel, absorbed_facts, read_absorbed, _solve_absorbed),
    "matched": ModelKind(MatchedModel, _matched_facts, _read_matched, _solve_matched),
    "random": _mixed_kind("random", MixedPlan),
    "linear_random": _mixed_kind("linear_random", LinearMixedPlan),
    "family": ModelKind(RowModel, _row_facts, _read_rows, _solve_rows),
}
"""By the key that marks each in a file, which never changes."""
