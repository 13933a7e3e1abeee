"""A choice model's shares after a change of attributes or alternatives, and their elasticities."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from polytome.arrays import Array, Floats
from polytome.data.columns import Column, Numeric, label_of
from polytome.design.sample import column_numbers
from polytome.errors import OptionError
from polytome.inference.effects.averages import averaged
from polytome.inference.effects.averaging import predictions_of
from polytome.inference.effects.marginal import effect_table
from polytome.inference.effects.results import average_table
from polytome.inference.effects.scenarios import At, Names, Scenarios, name_list, scenarios
from polytome.inference.effects.variables import binary_columns, term_columns
from polytome.inference.estimates.pooled import over_imputed_rows
from polytome.inference.estimates.table import Beside, EstimateTable
from polytome.inference.specific.choices import as_choices
from polytome.models.base import Model
from polytome.models.choice.prediction.predictor import ChoicePredictor
from polytome.models.choice.prediction.probabilities import ChoiceSets
from polytome.models.choice.utility import one_or_several
from polytome.models.fitted import Fitted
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
class _ChangedMarket(ChoicePredictor):
    """Predicts each set after its attributes are scaled, and alternatives are added and removed, in that order."""

    scaled: list[_Scaled]
    added: list[_Added]
    removed: list[int]

    def sums(self, rows: Rows) -> Floats:
        sets = self.choice_sets(rows)
        for name, alternative, factor in self.scaled:
            sets = self.set(sets, name, Numeric(column_numbers(sets.table, name) * factor), alternative)
        for new in self.added:
            sets = self._with(sets, new)
        if self.removed:
            sets = sets.take(np.flatnonzero(~np.isin(sets.codes, self.removed)))
        return super().sums(sets)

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


def share_table(
    fitted: Fitted[Model], data: object, *, at: At, scale: Scale, add: Add, remove: object, by: Names, level: float
) -> pd.DataFrame:
    return share_estimates(fitted, data, at=at, scale=scale, add=add, remove=remove, by=by).frame(level)


@over_imputed_rows
def share_estimates(
    fitted: Fitted[Model], data: object, *, at: At, scale: Scale, add: Add, remove: object, by: Names
) -> EstimateTable:
    """The shares after the changes, beside those before."""
    fitted = as_choices(fitted, "shares")
    plan = scenarios(fitted, fitted.model.predictor(fitted), data, at, by, with_baseline=True)
    market = _changed_market(plan, scale, add, remove)
    labels = [*market.quantity.labels, *(new.label for new in market.added)]
    shown = [place for place in range(len(labels)) if place not in market.removed]
    outcomes = [labels[place] for place in shown]
    changed = predictions_of(replace(plan, predictor=market))
    if not (plan.targets or market.scaled or market.added or market.removed):
        return average_table(plan, averaged(changed), outcomes)
    both = averaged(changed, predictions_of(_baseline(plan, data, by)))
    count = plan.cells * len(labels)
    after = np.arange(count).reshape(plan.cells, -1)[:, shown].ravel()
    baselines = np.arange(count, len(both.values)).reshape(len(plan.population.groups), -1)
    # An added alternative had a share of zero.
    baselines = np.pad(baselines, [(0, 0), (0, len(market.added))], constant_values=-1)
    before = np.tile(baselines, (len(plan.grid), 1))[:, shown].ravel()
    beside = {
        "baseline": Beside(both.differences(before, np.full(len(before), -1))),
        "change": Beside(both.differences(after, before), "change_error"),
    }
    return replace(average_table(plan, both.take(after), outcomes), beside=beside)


def _baseline(plan: Scenarios, data: object, by: Names) -> Scenarios:
    """Nothing is set: the same sets as they are, or the means of all columns."""
    if plan.population.at_means:
        return scenarios(plan.fitted, plan.predictor, data, "means", by)
    return replace(plan, targets=(), grid=[()])


def _changed_market(plan: Scenarios, scale: Scale, add: Add, remove: object) -> _ChangedMarket:
    predictor, labels = plan.predictor, plan.predictor.quantity.labels
    assert isinstance(predictor, ChoicePredictor)
    scaled = [entry for name, given in (scale or {}).items() for entry in _read_scale(plan, name, given)]
    added = [_read_added(plan, label_of(label), given) for label, given in (add or {}).items()]
    gone = [] if remove is None else one_or_several(remove)
    removed = [labels.index(plan.alternative(label, "remove")) for label in gone]
    if len(set(removed)) == len(labels) and not added:
        raise OptionError("remove names every alternative. Leave at least one.", "remove")
    return _ChangedMarket(
        predictor.quantity, predictor.estimate, predictor.variance, predictor.model, scaled, added, removed
    )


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


def elasticity_table(
    fitted: Fitted[Model], variables: Names, *, alternatives: object, at: At, by: Names, data: object, level: float
) -> pd.DataFrame:
    return elasticity_estimates(fitted, data, variables, alternatives=alternatives, at=at, by=by).frame(level)


@over_imputed_rows
def elasticity_estimates(
    fitted: Fitted[Model], data: object, variables: Names, *, alternatives: object, at: At, by: Names
) -> EstimateTable:
    fitted = as_choices(fitted, "elasticities")
    plan = scenarios(fitted, fitted.model.predictor(fitted), data, at, by)
    names = _numeric_columns(plan) if variables is None else name_list(variables)
    targets = None
    if alternatives is not None:
        targets = [plan.alternative(label, "alternatives") for label in one_or_several(alternatives)]
    table = effect_table(plan, names, dict.fromkeys(names, "elasticity"), alternatives=targets)
    table = table.take(np.flatnonzero([kind == "elasticity" for kind in table.keys["kind"]]))
    keys = {name: column for name, column in table.keys.items() if name != "level"}
    keys["kind"] = list(map(_kind_of_elasticity, keys["alternative"], keys["outcome"]))
    where = " at the means" if plan.population.at_means else ""
    return replace(table, keys=keys, content="elasticities", title=f"Elasticities of the shares{where}")


def _kind_of_elasticity(alternative: str | None, outcome: str | None) -> str:
    if alternative is None:
        return "chooser"
    return "own" if alternative == outcome else "cross"


def _numeric_columns(plan: Scenarios) -> list[str]:
    others = [plan.predictor.alternative_column, *binary_columns(plan.fitted)]
    names = [name for name in term_columns(plan.fitted.model) if name not in others and plan.variables[name].smooth]
    if not names:
        raise OptionError("The model has no numeric attribute, so it has no elasticity. See `marginal_effects`.")
    return names
