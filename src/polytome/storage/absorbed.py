"""A model file's account of absorbed effects. It names no level and holds no effect unless it was asked to."""

from polytome.arrays import Floats
from polytome.design.encoding import Design
from polytome.design.outcomes.base import Outcome
from polytome.design.specification import Specification
from polytome.models.fixed_effects.absorbed.model import AbsorbedModel
from polytome.models.fixed_effects.absorbed.structure import EffectCounts, Levels
from polytome.storage.facts import Entry, Facts, packed
from polytome.storage.families import family_facts, read_family


def absorbed_facts(model: AbsorbedModel) -> Facts:
    own: Facts = {
        "family": family_facts(model.family),
        "factors": model.factors,
        "levels": model.counts.levels,
        "rank": model.counts.rank,
        "unnested": model.counts.unnested,
        "total_squares": model.total_squares,
        "separated": model.separated,
        "groups": None if model.saved_levels is None else list(map(_levels_facts, model.saved_levels)),
    }
    return {"absorbed": own}


def read_absorbed(
    whole: Entry, specification: Specification, outcome: Outcome, design: Design, theta: Floats
) -> AbsorbedModel:
    facts = whole["absorbed"]
    factors = tuple(factor.texts() for factor in facts["factors"])
    counts = EffectCounts(facts["levels"].wholes(), facts["rank"].whole(), facts["unnested"].whole())
    saved = facts["groups"].optional(lambda groups: tuple(map(_read_levels, groups)))
    if not factors or not all(factors) or len(counts.levels) != len(factors):
        raise ValueError("its absorbed factors do not match their levels")
    if saved is not None and [len(levels.labels) for levels in saved] != list(map(len, factors)):
        raise ValueError("its groups do not belong to its absorbed factors")
    return AbsorbedModel(
        specification,
        outcome,
        design,
        read_family(facts["family"]),
        factors,
        counts,
        total_squares=facts["total_squares"].number(),
        separated=facts["separated"].whole(),
        estimates=theta,
        saved_levels=saved,
    )


def _levels_facts(levels: Levels) -> Facts:
    return {"labels": levels.labels, "effects": packed(levels.effects), "freedom": packed(levels.freedom)}


def _read_levels(facts: Entry) -> Levels:
    labels, effects = tuple(column.texts() for column in facts["labels"]), facts["effects"].array(None)
    if any(len(column) != len(effects) for column in labels):
        raise ValueError("its groups and their effects differ in number")
    return Levels(labels, effects, facts["freedom"].array(2, len(effects)))
