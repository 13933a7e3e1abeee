"""Each variable's figures in every group and in all together, with the comparison of the groups."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from polytome.arrays import Floats
from polytome.chunks.threads import map_threads
from polytome.errors import OptionError
from polytome.formula.evaluate import is_factor
from polytome.formula.expressions import Expression
from polytome.inference.intervals import tidy
from polytome.inference.table1 import design_based, differences
from polytome.inference.table1.differences import GroupTest
from polytome.inference.table1.ranks import SortedColumn, observed
from polytome.inference.table1.rows import MOST_LEVELS, GroupedSample, Rows, levels_in_order, variable_name
from polytome.inference.table1.summaries import (
    Moments,
    count_levels,
    group_moments,
    group_sizes,
    pooled_moments,
)

# The first rows are enough to show that most columns hold more than 0 and 1.
_FIRST_ROWS = 256
_NOT_TESTED = GroupTest()
_ONE_GROUP = GroupTest(note="only one group has values")
_CONSTANT = GroupTest(note="it does not vary")
_FIGURES = ("n", "weighted_n", "percent", "mean", "sd", "q1", "median", "q3")


class Request(NamedTuple):
    medians: Collection[str]
    """The names of the variables that get medians and quartiles."""
    row_percent: bool
    tests: bool
    smd: bool


@dataclass(frozen=True)
class Described:
    """One variable. The last axis of each array is the groups, and then all of them together."""

    name: str
    figures: dict[str, Floats]
    """By those of `_FIGURES` that it has: (levels, columns), or (1, columns) for numbers."""
    levels: tuple[str, ...] | None
    """None for numbers."""
    test: GroupTest = _NOT_TESTED
    smd: float = np.nan


@dataclass(frozen=True)
class Characteristics:
    groups: tuple[str, ...]
    sizes: Floats
    """The observations in each group, and then in all."""
    variables: list[Described]

    def missing(self, variable: Described) -> Floats:
        return self.sizes - variable.figures["n"].sum(axis=0)

    def frame(self) -> pd.DataFrame:
        """A row for each variable, level and group. In the rows for all groups together, `group` is missing."""
        shown = slice(None) if self.groups else slice(-1, None)
        groups = [*self.groups, None]
        keys: dict[str, list[str | None]] = {name: [] for name in ("variable", "level", "group", "test")}
        numbers: dict[str, list[Floats]] = {}
        for variable in self.variables:
            levels: Sequence[str | None] = variable.levels or [None]
            count = len(levels) * len(groups)
            keys["variable"] += [variable.name] * count
            keys["level"] += [level for level in levels for _ in groups]
            keys["group"] += groups * len(levels)
            keys["test"] += [variable.test.method] * count
            figures: dict[str, Floats | float] = {name: variable.figures.get(name, np.nan) for name in _FIGURES}
            figures |= {"missing": self.missing(variable), "smd": variable.smd}
            figures |= {name: getattr(variable.test, name) for name in ("statistic", "df", "df_denominator", "p_value")}
            for name, values in figures.items():
                whole = np.broadcast_to(values, (len(levels), len(self.sizes)))
                numbers.setdefault(name, []).append(whole[:, shown].ravel())
        columns = {name: np.concatenate(parts) for name, parts in numbers.items()}
        columns |= {name: columns[name].astype(np.int64) for name in ("n", "missing")}
        test = keys.pop("test")
        return tidy({**keys, **columns, "test": test})


def describe_groups(sample: GroupedSample, variables: Sequence[Expression], request: Request) -> Characteristics:
    def described(variable: Expression) -> Described:
        wants_median = variable_name(variable) in request.medians
        if wants_median:
            return _medians(sample, variable, request)
        if variable_name(variable) in sample.specification.levels or sample.total(partial(_kinds, variable)).categories:
            return _categories(sample, variable, request)
        return _means(sample, variable, request)

    # Chunks that are elsewhere have their own threads, and a median holds a whole column.
    found = list(map_threads(described, variables) if sample.chunks.in_memory else map(described, variables))
    sizes = sample.total(group_sizes)
    observations = _observations(sample, sizes.rows, sizes.weight)
    return Characteristics(sample.groups, _with_total(observations), found)


def numeric_names(sample: GroupedSample, variables: Sequence[Expression]) -> list[str]:
    """Those of the variables that would get a mean."""
    unlisted = [variable for variable in variables if variable_name(variable) not in sample.specification.levels]
    return [variable.name for variable in unlisted if not sample.total(partial(_kinds, variable)).categories]


class _Kinds(NamedTuple):
    """How many chunks hold a variable as each kind."""

    labels: int = 0
    zeros_and_ones: int = 0
    numbers: int = 0

    @property
    def categories(self) -> bool:
        return bool(self.labels or (self.zeros_and_ones and not self.numbers))


def _kinds(variable: Expression, rows: Rows) -> _Kinds:
    if is_factor(variable, rows.table):
        return _Kinds(labels=1)
    first = rows._replace(table=rows.table.take(slice(_FIRST_ROWS)))
    for some in (first, rows):
        values = some.numbers(variable)
        if not ((values == 0) | (values == 1) | np.isnan(values)).all():
            return _Kinds(numbers=1)
    return _Kinds(zeros_and_ones=int(not np.isnan(values).all()))


def _observations(sample: GroupedSample, rows: Floats, weight: Floats) -> Floats:
    return weight if sample.specification.weighting.by_frequency else rows


def _with_total(by_group: Floats) -> Floats:
    return np.concatenate([by_group, by_group.sum(axis=-1, keepdims=True)], axis=-1)


def _categories(sample: GroupedSample, variable: Expression, request: Request) -> Described:
    counted = sample.total(partial(count_levels, variable))
    levels = levels_in_order(variable, counted.found, sample.specification, MOST_LEVELS)
    if not levels:
        nothing = np.zeros((1, sample.size + 1))
        return Described(variable_name(variable), {"n": nothing, "weighted_n": nothing}, ())
    rows, weights = np.stack([counted.by_level[level] for level in levels], axis=1)
    totals = _with_total(weights)
    with np.errstate(invalid="ignore"):
        percent = 100 * (totals / (totals[:, -1:] if request.row_percent else totals.sum(axis=0)))
    figures = {"n": _with_total(_observations(sample, rows, weights)), "weighted_n": totals, "percent": percent}
    filled = weights[:, weights.any(axis=0)]

    def test() -> GroupTest:
        if filled.shape[1] < 2:
            return _ONE_GROUP
        if len(levels) < 2:
            return _CONSTANT
        if sample.has_design:
            return design_based.rao_scott_test(sample, variable, levels, weights)
        return differences.association_test(filled)

    smd = differences.standardised_shares(filled) if request.smd and filled.shape[1] > 1 else np.nan
    return Described(variable_name(variable), figures, levels, test() if request.tests else _NOT_TESTED, smd)


def _numbers(
    sample: GroupedSample,
    variable: Expression,
    request: Request,
    groups: Sequence[Moments],
    test: Callable[[list[Moments]], GroupTest],
) -> Described:
    """`test` gets the groups that have values."""
    by_frequency = sample.specification.weighting.by_frequency
    columns = [*groups, pooled_moments(groups)]
    figures = {
        "n": np.array([[column.observations(by_frequency) for column in columns]], float),
        "weighted_n": np.array([[column.weight for column in columns]]),
        "mean": np.array([[column.mean for column in columns]]),
        "sd": np.sqrt([[column.variance(by_frequency) for column in columns]]),
    }
    filled = [group for group in groups if group.rows]
    if not request.tests:
        result = _NOT_TESTED
    elif len(filled) < 2:
        result = _ONE_GROUP
    else:
        result = test(filled) if columns[-1].squares else _CONSTANT
    smd = differences.standardised_means(filled, by_frequency) if request.smd and len(filled) > 1 else np.nan
    return Described(variable_name(variable), figures, None, result, smd)


def _means(sample: GroupedSample, variable: Expression, request: Request) -> Described:
    groups = sample.total(partial(group_moments, variable))

    def test(filled: list[Moments]) -> GroupTest:
        if not sample.has_design:
            return differences.welch_test(filled, sample.specification.weighting.by_frequency)
        method = "design-based t test" if len(filled) == 2 else "design-based F test"
        return design_based.means_test(sample, lambda rows: rows.numbers(variable), groups, method)

    return _numbers(sample, variable, request, groups, test)


def _medians(sample: GroupedSample, variable: Expression, request: Request) -> Described:
    if variable.factor_column or variable.is_condition:
        raise OptionError(f"{variable.name} is a factor, so it has no median. Leave it out of `medians`.", "medians")
    column = SortedColumn(list(sample.chunks.results(partial(observed, variable))), sample.size)
    groups = column.groups

    def test(filled: list[Moments]) -> GroupTest:
        moments = column.rank_moments()
        if not sample.has_design:
            return differences.rank_test([group for group in moments if group.rows])
        method = f"design-based {differences.rank_test_name(len(filled))}"
        return design_based.means_test(
            sample, lambda rows: column.ranks_of(rows.numbers(variable)), moments, method, of_ranks=True
        )

    found = _numbers(sample, variable, request, [Moments.of(group.values, group.weights) for group in groups], test)
    by_sampling = sample.specification.weighting.by_sampling
    quartiles = np.array([each.quartiles(by_sampling) for each in (*groups, column.pooled)])
    found.figures.update(zip(("q1", "median", "q3"), quartiles.T[:, None], strict=True))
    return found
