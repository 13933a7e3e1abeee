"""The choice sets that shares and effects average over, under each scenario and in each group."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any

import numpy as np

from polytome.arrays import Array, Bools, Floats, Ints
from polytome.chunks.base import Chunks, InMemory
from polytome.data.columns import Categorical, Column, Numeric, Table
from polytome.design.sample import column_numbers, kept
from polytome.errors import LimitError, OptionError
from polytome.formula.evaluate import Evaluator
from polytome.formula.levels import find_label
from polytome.inference.effects.choice_rows import placing_columns
from polytome.inference.effects.population import NewData, Rows, population, prepared, repeated
from polytome.inference.effects.scenarios import MOST_SCENARIOS, At, Names, Scenarios, scenarios
from polytome.inference.effects.variables import Variable, predictor_named
from polytome.models.choice.predict import Chooser, Offer, offer_of, offered_labels, whole_sets
from polytome.models.choice.sample import require_whole_units
from polytome.models.choice.sets import raw_values
from polytome.models.choice.utility import one_or_several
from polytome.models.fitted import Fitted

Target = tuple[Variable, int | None]
"""A column, and the alternative whose value of it is set, or None for all."""
Sums = Callable[[Offer, Ints, int], Floats]
"""From sets, each row's group and the number of groups, to weighted sums whose last axis is (group, alternative)."""


def merged(variable: Variable, table: Table, value: str | float, rows: Bools | None) -> Table:
    """The table with the variable at this value in these rows, or in all."""
    new: Column = repeated(variable.column([value]), table.rows)
    if rows is None:
        return table.with_columns({variable.name: new})
    if isinstance(new, Numeric):
        new = Numeric(np.where(rows, new.values, column_numbers(table, variable.name)))
    else:
        old = table.columns.get(variable.name)
        if not isinstance(old, Categorical):
            old = Evaluator(table, variable.model.schema.states).factor(variable.uses[0])
        if value not in old.labels:
            numbers = old.numbers and new.numbers and (*old.numbers, new.numbers[new.codes[0]])
            old = replace(old, labels=(*old.labels, str(value)), numbers=numbers)
        new = replace(old, codes=np.where(rows, np.intp(old.labels.index(str(value))), old.codes))
    return table.with_columns({variable.name: new})


def varies_within(offer: Offer, values: Array) -> bool:
    return bool((values != values[offer.sets.first][offer.sets.codes]).any())


@dataclass(frozen=True)
class Market:
    """The sets to average over, in each scenario that `at` makes and each group that `by` makes."""

    plan: Scenarios
    labels: tuple[str, ...]
    targets: list[Target]
    """What each of the plan's names sets."""

    @property
    def model(self) -> Any:
        return self.plan.fitted.model

    def variable(self, name: object, option: str) -> Variable:
        columns = [column for column in self.plan.variables if column != self.model.identifiers.alternative]
        return self.plan.variables[predictor_named(self.model, name, option, columns)]

    def place(self, label: object, option: str) -> int:
        return self.labels.index(find_label(label, self.labels, f"In {option}, the alternative"))

    def varying(self, names: Sequence[str]) -> list[bool]:
        """Whether each column differs between the alternatives of some set, or is the chooser's own."""
        model, labels = self.model, self.labels

        def count(table: Table) -> Array:
            offer = offer_of(model, table, labels)
            return np.array([n not in table.columns or varies_within(offer, raw_values(table[n])) for n in names], int)

        return list(self.plan.observed.tables.reduce(count) > 0)

    def averages(self, sums: Sums, alter: Callable[[Offer], Offer] | None = None, at: bool = True) -> Floats:
        """The means (scenarios x groups, ..., alternatives, 1 + size) of sums (..., 1 + size, cells)."""
        model, labels, by = self.model, self.labels, self.plan.population.by
        count, grid = len(self.plan.population.groups), self.plan.grid if at else [()]
        targets = [(portable(variable), place) for variable, place in self.targets]

        def of_rows(rows: Rows) -> tuple[Floats, Array]:
            offer = offer_of(model, rows.table, labels, rows.weights)
            groups = np.zeros(rows.table.rows, np.intp) if rows.groups is None else rows.groups
            if varies_within(offer, groups):
                raise OptionError(f"by={list(by)} varies within a choice set. Group by the chooser's own variables.")
            found = []
            for values in grid:
                table = offer.table
                for (variable, place), value in zip(targets, values, strict=False):
                    table = merged(variable, table, value, None if place is None else offer.codes == place)
                own = replace(offer, table=table.with_columns({_GROUP: Numeric(groups)}))
                own = own if alter is None else alter(own)
                cells = raw_values(own.table[_GROUP])
                found.append(sums(own, cells, count))
            return np.array(found), np.bincount(cells[own.sets.first], own.weights[own.sets.first], count)

        totals, weights = self.plan.observed.chunks.reduce(of_rows)
        with np.errstate(invalid="ignore"):
            means = totals.reshape(*totals.shape[:-1], count, -1) / weights[:, None]
        means = np.moveaxis(means, -2, 1).swapaxes(-1, -2)
        return means.reshape(-1, *means.shape[2:])


_GROUP = " by"
"""A column that keeps each row's group as rows are added and removed. No column that is read has this name."""


def portable(variable: Variable) -> Variable:
    """The variable with its type but none of its rows, so that it can travel to others."""
    template = variable.template
    return replace(variable, tables=None if template is None else InMemory([Table({variable.name: template}, 0)]))


def _whole(fitted: Fitted[Any], data: NewData) -> NewData:
    """Data that load with their identifiers, and without any set that has a gap."""
    model = fitted.model

    def load(names: Sequence[str]) -> Chunks[Table]:
        raw = data.load(list(dict.fromkeys([*placing_columns(model, data.names), *names])))
        panel = model.identifiers.panel if len(placing_columns(model, data.names)) > 2 else None
        require_whole_units(raw, replace(model.identifiers, panel=panel))
        others = set(names).difference(model.selection.needed)
        return raw.view(lambda table: kept(table, whole_sets(model, prepared(model, table, others), names)))

    return NewData(data.names, load)


def market_of(fitted: Fitted[Any], data: NewData | None, at: At, by: Names, level: float) -> Market:
    model = fitted.model
    if isinstance(at, str) or (isinstance(at, Mapping) and "." in at):
        raise OptionError("A choice model averages over its choice sets. Give `at` as a dict, such as {'cost': 50}.")
    specific = (
        {name: values for name, values in at.items() if isinstance(values, Mapping)} if isinstance(at, Mapping) else {}
    )
    common = {name: values for name, values in at.items() if name not in specific} if specific and at else at
    plan = scenarios(fitted, data and _whole(fitted, data), common, by, level)
    if model.identifiers.alternative in plan.names:
        raise OptionError("`at` cannot set the alternative. For one alternative's cost, write at={'cost': {'bus': 5}}.")
    observed = plan.observed if data or plan.observed.by else population(fitted)
    if fitted.sample is None and data is None:
        fitted.rows("an average over choice sets")
    plan = replace(plan, population=observed, observed=observed)
    labels = model.outcomes if data is None else offered_labels(model, observed.tables)
    market = Market(plan, labels, [(plan.variables[name], None) for name in plan.names])
    names, lists = list(plan.names), []
    for name, settings in specific.items():
        for label, values in settings.items():
            variable, place = market.variable(name, "at"), market.place(label, "at")
            lists.append([variable.value(value, "at") for value in one_or_several(values)])
            market.targets.append((variable, place))
            names.append(f"{variable.name}[{labels[place]}]")
    if not 0 < len(plan.grid) * prod(map(len, lists)) <= MOST_SCENARIOS:
        raise LimitError(f"at has to make between 1 and {MOST_SCENARIOS:,} combinations. Change its lists of values.")
    grid = [(*first, *rest) for first in plan.grid for rest in product(*lists)]
    return replace(market, plan=replace(plan, names=tuple(names), grid=grid))


def share_sums(chooser: Chooser) -> Sums:
    def sums(offer: Offer, groups: Ints, count: int) -> Floats:
        return chooser.totals(offer, groups * len(offer.labels) + offer.codes, count * len(offer.labels))

    return sums
