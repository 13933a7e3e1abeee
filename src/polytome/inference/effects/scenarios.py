"""What `at` and `by` ask for: the scenarios and groups that averages are taken in."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product
from math import prod
from numbers import Integral
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.base import InMemory
from polytome.data.columns import Column
from polytome.errors import LimitError, OptionError
from polytome.formula.levels import find_label
from polytome.inference.effects.population import Population, counts_people, population
from polytome.inference.effects.variables import Variable, predictor_columns, predictor_named
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.prediction.base import Predictor
from polytome.models.prediction.means import MeanColumn
from polytome.models.prediction.rows import Rows

At = Mapping[str, object] | str | None
Names = str | Iterable[str] | None

MOST_SCENARIOS = 10_000
_MOST_NUMBERS = 200_000_000
_MEANS = ("mean", "means")
_QUANTILES = {"min": 0.0, "q1": 0.25, "median": 0.5, "q3": 0.75, "max": 1.0}
_PERCENTILE = re.compile(r"p(\d\d?(\.\d+)?)")
_OTHERS = "."


def name_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


class Target(NamedTuple):
    """A column that `at` sets, for one alternative or for all rows."""

    variable: Variable
    alternative: str | None = None

    @property
    def name(self) -> str:
        return self.variable.name if self.alternative is None else f"{self.variable.name}[{self.alternative}]"


class Setting(NamedTuple):
    name: str
    value: Column
    alternative: str | None


@dataclass(frozen=True)
class Scenarios:
    fitted: Fitted[Model]
    predictor: Predictor
    population: Population
    """What is averaged: the rows, or each group's means."""
    observed: Population
    variables: Mapping[str, Variable]
    targets: tuple[Target, ...] = ()
    grid: Sequence[tuple[str | float, ...]] = ((),)
    """For each scenario, the value of each target."""

    @property
    def cells(self) -> int:
        """The number of scenarios times that of groups."""
        return len(self.grid) * len(self.population.groups)

    def variable(self, name: object, option: str) -> Variable:
        """The column that an option names, which has to be one that can change."""
        columns = [column for column in self.variables if column != self.predictor.alternative_column]
        return self.variables[predictor_named(self.fitted.model, name, option, columns)]

    def alternative(self, label: object, option: str) -> str:
        return find_label(label, self.predictor.quantity.labels, f"In {option}, the alternative")

    def is_attribute(self, names: Sequence[str]) -> bool:
        """Whether these columns differ between one person's alternatives, so that each can change on its own."""
        return self.predictor.is_attribute(names, self.observed.tables)

    def example(self) -> Rows:
        """One row of the first scenario."""
        firsts = self.population.chunks.results(lambda rows: rows.take(np.arange(min(rows.table.rows, 1))))
        return _under(self.predictor, next(rows for rows in firsts if rows.table.rows), self._settings(self.grid[0]))

    @property
    def settings(self) -> list[list[Setting]]:
        """Those of each scenario."""
        return [self._settings(values) for values in self.grid]

    def _settings(self, values: Sequence[str | float]) -> list[Setting]:
        return [
            Setting(variable.name, variable.column([value]), alternative)
            for (variable, alternative), value in zip(self.targets, values, strict=True)
        ]

    def check_size(self, count: int) -> None:
        """Refuse `count` estimates in each scenario and group, if their gradients would be too large to hold."""
        check_size(self.cells * count, len(self.fitted.estimate.theta))

    def average(self, sums: Callable[[Rows], Floats], sort_by: Callable[[Rows], Ints] | None = None) -> Floats:
        """The means (scenarios x groups, ..., K, 1 + size) of the predictor's sums (..., K, 1 + size)."""
        predictor, settings = self.predictor, self.settings
        all_sums = partial(in_each_scenario, predictor, settings, sums)
        order = None if sort_by is None else lambda rows: sort_by(_under(predictor, rows, settings[0]))
        with np.errstate(all="ignore"):
            totals = self.population.chunks.reduce(lambda rows: predictor.group_totals(rows, all_sums, order))
            # A group may have no rows in a replicate.
            unknown = next(np.full_like(total.sums, np.nan) for total in totals if total is not None)
            means = np.stack([unknown if total is None else total.sums / total.people for total in totals], axis=1)
        return means.reshape(-1, *means.shape[2:])

    def people(self) -> Floats:
        """The weight of each group, which `average` divides by."""
        return self.population.chunks.reduce(self.predictor.people)


def in_each_scenario(
    predictor: Predictor, settings: Sequence[Sequence[Setting]], sums: Callable[[Rows], Floats], rows: Rows
) -> Floats:
    return np.array([sums(_under(predictor, rows, scenario)) for scenario in settings])


def _under(predictor: Predictor, rows: Rows, scenario: Sequence[Setting]) -> Rows:
    for setting in scenario:
        rows = predictor.set(rows, *setting)
    return rows


def check_size(rows: int, parameters: int) -> None:
    """Refuse so many estimates that their gradients would be too large to hold."""
    if rows * (1 + parameters) > _MOST_NUMBERS:
        raise LimitError(
            f"That would be {rows:,} estimates on {parameters:,} parameters, and the limit on their product is "
            f"{_MOST_NUMBERS:,}. Ask for fewer variables, values or groups at a time."
        )


def scenarios(
    fitted: Fitted[Model], predictor: Predictor, data: object, at: At, by: Names, with_baseline: bool = False
) -> Scenarios:
    """Columns that `at` sets in every row are read from `data` only `with_baseline`, which leaves them as they are."""
    model = fitted.model
    asked, by_alternative, at_means = _read_at(model, predictor, at)
    summarised = [name for name, values in asked.items() if any(_is_summary(Variable(name, model), v) for v in values)]
    unread = set() if with_baseline else set(asked).difference(summarised)
    observed = population(fitted, predictor, data, name_list(by), unread)
    if data is not None:
        predictor = predictor.for_new_data(observed.tables)
    variables = _variables(fitted, observed)
    rows = _averaged_rows(fitted, predictor, observed, [v for v in variables.values() if v.name not in asked], at_means)
    plan = Scenarios(fitted, predictor, rows, observed, variables)

    def read(variable: Variable, value: object) -> str | float:
        if not _is_summary(variable, value):
            found = variable.value(value, "at")
            whole = isinstance(value, Integral) and isinstance(found, float) and abs(found) < 2**53
            return int(found) if whole else found
        if variable.levels:
            raise OptionError(
                f"{variable.name!r} is a factor, so name one of its levels. To put every column that `at` does not set "
                "at its mean or shares, add '.': 'means'."
            )
        holders = observed
        if not predictor.is_attribute([variable.name], observed.tables):
            holders = replace(observed, chunks=observed.chunks.view(predictor.one_row_each))
        if (share := _share_below(value)) is None:
            return holders.moments(variable.name)[0]
        return float(holders.quantiles(variable.name, [share], counts_people(fitted))[0])

    targets = [Target(variables[name]) for name in asked]
    lists = [[read(variables[name], value) for value in values] for name, values in asked.items()]
    for name, label, values in by_alternative:
        targets.append(Target(variables[name], plan.alternative(label, "at")))
        lists.append([variables[name].value(value, "at") for value in values])
    return replace(plan, targets=tuple(targets), grid=list(product(*lists)))


def _variables(fitted: Fitted[Model], observed: Population) -> dict[str, Variable]:
    model = fitted.model
    examples = observed.tables if fitted.sample is None else fitted.sample.tables
    templates = next(examples.results(lambda table: table.take(np.zeros(0, np.intp)).columns))
    # A model file gives the fit's own categories. One of version 1 does not, and takes those of the data.
    own_rows = examples if fitted.sample is not None or model.schema.codings.verbatim else None
    return {name: Variable(name, model, templates.get(name), own_rows) for name in predictor_columns(model)}


def _averaged_rows(
    fitted: Fitted[Model], predictor: Predictor, observed: Population, free: Sequence[Variable], at_means: bool
) -> Population:
    """`free` are the columns that `at` leaves as they are."""
    if at_means:
        columns = [MeanColumn(column.name, column.levels, column.column(column.levels or [0.0])) for column in free]
        return replace(
            observed, chunks=InMemory([predictor.means(observed.chunks, columns)]), at_means=True, survey=None
        )
    if predictor.unit(fitted.model.selection.columns) is None:
        return observed.collapsed([variable.name for variable in free])
    return observed


def _is_mean(value: object) -> bool:
    return isinstance(value, str) and value in _MEANS


def _share_below(value: object) -> float | None:
    """That of a quantile such as "median" or "p90", or None for any other value."""
    if not isinstance(value, str):
        return None
    percentile = _PERCENTILE.fullmatch(value)
    return float(percentile[1]) / 100 if percentile else _QUANTILES.get(value)


def _is_summary(variable: Variable, value: object) -> bool:
    """Whether a value of `at` asks for the column's mean or a quantile, and is not one of its own labels."""
    if not _is_mean(value) and _share_below(value) is None:
        return False
    coding = variable.coding
    return value not in variable.levels and (coding is None or not coding.meanings(value))


class _Asked(NamedTuple):
    for_all: dict[str, list[object]]
    """The values of each column that is set in every row."""
    by_alternative: list[tuple[str, object, list[object]]]
    """A column, an alternative, and its values there."""
    at_means: bool
    """Whether the other columns are at their means."""


def _read_at(model: Model, predictor: Predictor, at: At) -> _Asked:
    if not isinstance(at, Mapping):
        return _Asked({}, [], at is not None)
    asked = _Asked({}, [], _is_mean(at.get(_OTHERS)))
    for key, given in at.items():
        if key == _OTHERS and asked.at_means:
            continue
        name = predictor_named(model, key, "at", predictor_columns(model))
        if name == predictor.alternative_column:
            raise OptionError(
                "`at` cannot set the alternative. For one alternative's cost, write at={'cost': {'bus': 5}}.", "at"
            )
        if isinstance(given, Mapping) and predictor.alternative_column is not None:
            asked.by_alternative.extend((name, label, values_given(name, values)) for label, values in given.items())
        elif name in asked.for_all:
            raise OptionError(f"at names {name!r} twice. Give its values in one list.", "at")
        else:
            asked.for_all[name] = values_given(name, given)
    lists = [*asked.for_all.values(), *(values for _, _, values in asked.by_alternative)]
    if prod(map(len, lists)) > MOST_SCENARIOS:
        raise LimitError(
            f"at makes over {MOST_SCENARIOS:,} combinations, which is the limit. Give fewer, or pass them as data."
        )
    return asked


def values_given(name: str, given: object) -> list[object]:
    """One value or several, of which no more are read than will show that there are too many."""
    if not isinstance(given, Iterable) or isinstance(given, str) or (isinstance(given, np.ndarray) and not given.ndim):
        return [given]
    if values := list(islice(given, MOST_SCENARIOS + 1)):
        return values
    raise OptionError(f"at gives no values for {name!r}. Give one or more, or leave it out.", "at")
