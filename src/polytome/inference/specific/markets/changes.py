"""A market whose attributes are scaled, and whose alternatives are added and removed."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from polytome.arrays import Array, Floats
from polytome.data.columns import Column, Numeric, label_of
from polytome.design.sample import column_numbers
from polytome.errors import OptionError
from polytome.inference.effects.scenarios import Scenarios
from polytome.models.choice.prediction.predictor import ChoicePredictor
from polytome.models.choice.prediction.probabilities import ChoiceSets
from polytome.models.choice.utility import one_or_several
from polytome.models.prediction.rows import Rows

Scale = Mapping[str, float | Mapping[Hashable, float]] | None
Add = Mapping[Hashable, Mapping[str, Hashable]] | None


class _Scaled(NamedTuple):
    name: str
    alternative: str | None
    factor: float


class _Added(NamedTuple):
    label: str
    like: int
    """The position of the alternative whose constant, slopes and nest it takes."""
    values: list[tuple[str, Column]]
    """The attributes in which it differs from that one."""


@dataclass(frozen=True)
class ChangedMarket(ChoicePredictor):
    """Predicts each set after its attributes are scaled, and alternatives are added and removed, in that order."""

    scaled: list[_Scaled]
    added: list[_Added]
    removed: list[int]

    @property
    def changes(self) -> bool:
        return bool(self.scaled or self.added or self.removed)

    def sums(self, rows: Rows) -> Floats:
        return super().sums(self.changed(rows))

    def changed(self, rows: Rows) -> ChoiceSets:
        sets = self.choice_sets(rows)
        for name, alternative, factor in self.scaled:
            sets = self.set(sets, name, Numeric(column_numbers(sets.table, name) * factor), alternative)
        for new in self.added:
            sets = self._with(sets, new)
        if self.removed:
            sets = sets.take(np.flatnonzero(~np.isin(sets.codes, self.removed)))
        return sets

    def _with(self, sets: ChoiceSets, new: _Added) -> ChoiceSets:
        old = sets.table.rows
        sets = sets.take(np.concatenate([np.arange(old), np.flatnonzero(sets.codes == new.like)]))
        codes = np.where(np.arange(sets.table.rows) < old, sets.codes, len(sets.labels))
        sets = replace(sets, labels=(*sets.labels, new.label), codes=codes)
        for name, value in new.values:
            sets = self.set(sets, name, value, new.label)
        return sets

    def choosers(self, sets: ChoiceSets) -> Array:
        """A set with no alternative left is not counted."""
        remains = ~np.isin(sets.codes, self.removed) | np.isin(sets.codes, [new.like for new in self.added])
        return super().choosers(replace(sets, weights=sets.weights * sets.sets.any(remains)[sets.sets.codes]))


def changed_market(plan: Scenarios, scale: Scale, add: Add, remove: object) -> ChangedMarket:
    predictor, labels = plan.predictor, plan.predictor.quantity.labels
    assert isinstance(predictor, ChoicePredictor)
    scaled = [entry for name, given in (scale or {}).items() for entry in _read_scale(plan, name, given)]
    added = [_read_added(plan, label_of(label), given) for label, given in (add or {}).items()]
    gone = [] if remove is None else one_or_several(remove)
    removed = [labels.index(plan.alternative(label, "remove")) for label in gone]
    if len(set(removed)) == len(labels) and not added:
        raise OptionError("remove names every alternative. Leave at least one.", "remove")
    return ChangedMarket(**vars(predictor), scaled=scaled, added=added, removed=removed)


def _read_scale(plan: Scenarios, name: str, given: float | Mapping[Hashable, float]) -> list[_Scaled]:
    variable = plan.variable(name, "scale")
    factors: dict[str | None, float] = (
        {plan.alternative(label, "scale"): factor for label, factor in given.items()}
        if isinstance(given, Mapping)
        else {None: given}
    )
    if variable.levels or not np.isfinite(list(factors.values())).all():
        raise OptionError(f"scale multiplies a numeric column by a number. Check {name!r}, or use `at`.", "scale")
    return [_Scaled(variable.name, alternative, float(factor)) for alternative, factor in factors.items()]


def _read_added(plan: Scenarios, label: str, given: Mapping[str, Hashable]) -> _Added:
    labels = plan.predictor.quantity.labels
    if "like" not in given:
        raise OptionError(
            "add needs an alternative whose constant, slopes and nest the new one takes, and any attributes that "
            "differ: add={'tram': {'like': 'bus', 'time': 20}}.",
            "add",
        )
    if label in labels:
        raise OptionError(f"{label!r} is already an alternative. Give the new one another name.")
    settings = [(plan.variable(name, "add"), value) for name, value in given.items() if name != "like"]
    values = [(variable.name, variable.column([variable.value(value, "add")])) for variable, value in settings]
    return _Added(label, labels.index(plan.alternative(given["like"], "add")), values)
