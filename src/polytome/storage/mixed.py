"""What a model file says of random effects: their form and the sizes of groups, and the groups only when asked."""

from dataclasses import replace
from typing import TypeVar

from polytome.arrays import Floats
from polytome.models.mixed.factors import MOST_EFFECTS, Factor, GroupSizes
from polytome.models.mixed.groups import GroupEffects
from polytome.models.mixed.model import MixedModel
from polytome.models.mixed.plan import check_size
from polytome.models.mixed.structure import QuadratureError, varying_predictors
from polytome.models.rowwise.model import RowModel
from polytome.storage.facts import Entry, Facts, packed
from polytome.storage.terms import design_facts, read_design

M = TypeVar("M", bound=MixedModel)


def random_facts(model: MixedModel) -> Facts:
    groups = model.known_groups
    return {
        "factors": [_factor_facts(factor) for factor in model.factors],
        "points": model.points,
        "error": model.error,
        "groups": None if groups is None else [_effects_facts(effects) for effects in groups],
        "given": model.given,
    }


def read_random(facts: Entry, kind: type[M], fixed: RowModel, theta: Floats) -> M:
    """`fixed` is the row-wise model that the rest of the file describes."""
    directions = len(varying_predictors(fixed.family))
    model = kind(
        fixed.specification,
        fixed.outcome,
        fixed.design,
        fixed.family,
        fixed.base,
        fixed.nonparallel,
        factors=tuple(_read_factor(entry, directions) for entry in facts["factors"]),
        points=facts["points"].whole(),
        error=facts["error"].optional(lambda error: QuadratureError(*error.numbers())),
        estimates=theta,
    )
    check_size(model)
    if facts["groups"].value is None:
        return model
    pairs = zip(facts["groups"], model.factors, strict=True)
    groups = tuple(_read_effects(entry, factor, len(theta)) for entry, factor in pairs)
    return replace(model, known_groups=groups, given=facts["given"].optional(lambda given: given.by_key(Entry.text)))


def _factor_facts(factor: Factor) -> Facts:
    return {
        "columns": factor.groups,
        "correlated": factor.correlated,
        "sizes": factor.sizes,
        "within": factor.within,
        **design_facts(factor.design),
    }


def _read_factor(facts: Entry, directions: int) -> Factor:
    groups, smallest, mean, largest = facts["sizes"].numbers()
    factor = Factor(
        facts["columns"].texts(),
        read_design(facts, {}, 0),
        tuple(entry.flag() for entry in facts["correlated"]),
        directions,
        GroupSizes(int(groups), smallest, mean, largest),
        facts["within"].texts(),
    )
    if factor.width > MOST_EFFECTS:
        raise ValueError("it has too many random effects")
    return factor


def _effects_facts(effects: GroupEffects) -> Facts:
    assert effects.slopes is not None
    count = len(effects.keys)
    return {
        "labels": effects.keys,
        "modes": packed(effects.modes),
        "covariance": packed(effects.covariance.reshape(-1, count)),
        "slopes": packed(effects.slopes.reshape(-1, count)),
    }


def _read_effects(facts: Entry, factor: Factor, size: int) -> GroupEffects:
    keys, width = [entry.texts() for entry in facts["labels"]], factor.width
    return GroupEffects(
        factor.groups,
        keys,
        facts["modes"].array(width, len(keys)),
        facts["covariance"].array(width * width, len(keys)).reshape(width, width, -1),
        facts["slopes"].array(width * size, len(keys)).reshape(width, size, -1),
    )
