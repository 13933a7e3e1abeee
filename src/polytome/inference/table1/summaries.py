"""What one variable comes to in each group. Every summary adds up over chunks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.formula.expressions import Expression
from polytome.formula.levels import FoundLevels, find_levels
from polytome.inference.table1.rows import MOST_LEVELS, Rows, variable_name


class Sizes(NamedTuple):
    """By group."""

    rows: Floats
    weight: Floats


def group_sizes(rows: Rows) -> Sizes:
    counts = np.array([len(members) for members in rows.members], float)
    if rows.weights is None:
        return Sizes(counts, counts)
    return Sizes(counts, np.array([weights.sum() for weights in rows.split(rows.weights)]))


# Categories


@dataclass(frozen=True)
class LevelCounts:
    found: FoundLevels
    by_level: Mapping[str, Floats]
    """The rows and their weight, by group: (2, groups)."""

    def __add__(self, other: "LevelCounts") -> "LevelCounts":
        levels = {*self.by_level, *other.by_level}
        sums = {level: np.add(self.by_level.get(level, 0), other.by_level.get(level, 0)) for level in levels}
        return LevelCounts(self.found + other.found, sums)


def count_levels(variable: Expression, rows: Rows) -> LevelCounts:
    column = rows.factor(variable)
    groups = len(rows.members)
    # The first level stands for a missing value.
    cells = column.codes.astype(np.intp)
    cells += 1
    cells *= groups
    cells += rows.groups
    size = (len(column.labels) + 1) * groups
    counts = np.bincount(cells, minlength=size).reshape(-1, groups)[1:]
    weights = counts if rows.weights is None else np.bincount(cells, rows.weights, size).reshape(-1, groups)[1:]
    present = np.flatnonzero(counts.any(axis=1))
    found = find_levels(variable_name(variable), replace(column, codes=present), MOST_LEVELS)
    by_level = {column.labels[level]: np.array([counts[level], weights[level]], float) for level in present}
    return LevelCounts(found, by_level)


# Numbers


@dataclass(frozen=True)
class Moments:
    """Of one group's values."""

    rows: float = 0.0
    weight: float = 0.0
    mean: float = np.nan
    squares: float = 0.0
    """The weighted sum of squares about the mean."""

    @classmethod
    def of(cls, values: Floats, weights: Floats | None) -> "Moments":
        if not len(values):
            return cls()
        # About one of the values, a constant has no spread at all.
        deviations = values - values[0]
        weight = len(values) if weights is None else weights.sum()
        shift = (deviations.sum() if weights is None else weights @ deviations) / weight
        deviations -= shift
        squares = deviations @ (deviations if weights is None else weights * deviations)
        return cls(len(values), float(weight), float(values[0] + shift), float(squares))

    def __add__(self, other: "Moments") -> "Moments":
        """Chan, Golub and LeVeque's update, which subtracts no large sums."""
        if not (self.rows and other.rows):
            return self if self.rows else other
        weight = self.weight + other.weight
        gap = other.mean - self.mean
        between = gap**2 * self.weight * other.weight / weight
        mean = self.mean + gap * other.weight / weight
        return Moments(self.rows + other.rows, weight, mean, self.squares + other.squares + between)

    def observations(self, by_frequency: bool) -> float:
        return self.weight if by_frequency else self.rows

    def variance(self, by_frequency: bool) -> float:
        count = self.observations(by_frequency)
        return self.squares / self.weight * count / (count - 1) if count > 1 else np.nan


class GroupValues(NamedTuple):
    values: Floats
    weights: Floats | None


def present_values(variable: Expression, rows: Rows) -> list[GroupValues]:
    """By group, without the missing ones."""
    found = []
    for values, weights in zip(rows.split(rows.numbers(variable)), rows.group_weights(), strict=True):
        if np.isnan(values.min(initial=0)):
            present = ~np.isnan(values)
            found.append(GroupValues(values[present], None if weights is None else weights[present]))
        else:
            found.append(GroupValues(values, weights))
    return found


def group_moments(variable: Expression, rows: Rows) -> tuple[Moments, ...]:
    return tuple(Moments.of(*group) for group in present_values(variable, rows))


def pooled_moments(groups: Sequence[Moments]) -> Moments:
    return reduce(add, groups)
