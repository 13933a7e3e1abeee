"""Rows of means: quantities at their means, and factors at the shares of their levels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from polytome.arrays import Array, Floats, Ints
from polytome.data.columns import Categorical, Column, DataTable, Numeric
from polytome.design.encoding import Design
from polytome.design.sample import column_numbers
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import column_expression
from polytome.formula.levels import level_codes
from polytome.models.prediction.rows import LevelShares, Rows


def as_factor(table: DataTable, name: str) -> Categorical:
    return Evaluator(table, {}).factor(column_expression(name))


def codes_of(table: DataTable, name: str, levels: Sequence[str]) -> Ints:
    return level_codes(name, as_factor(table, name), levels, table)


class MeanColumn(NamedTuple):
    """A column to put at its mean."""

    name: str
    levels: tuple[str, ...]
    """A quantity has none."""
    example: Column
    """In the fit's coding: a row for each level, or any number."""

    def sums(self, table: DataTable, weights: Floats, cells: Ints | None, count: int) -> Array:
        """In each of `count` cells, the weighted sum (count, 1) or each level's weight (count, levels)."""
        if not self.levels:
            values = column_numbers(table, self.name)
            if cells is None:
                return np.array([[weights @ values]])
            return np.bincount(cells, weights * values, count)[:, None]
        width, codes = len(self.levels), codes_of(table, self.name, self.levels)
        keys = codes if cells is None else cells * width + codes
        return np.bincount(keys, weights, count * width).reshape(count, width)


def rows_of_means(columns: Sequence[MeanColumn], means: Sequence[Floats], groups: Ints, group_count: int) -> Rows:
    """A row for each entry of `groups`. `means` holds each column's `sums`, divided by their weights."""
    values: dict[str, Column] = {}
    factors = {}
    for (name, levels, example), mean in zip(columns, means, strict=True):
        if isinstance(example, Numeric) and not levels:
            values[name] = replace(example, values=mean[:, 0])
        else:
            values[name] = example.take(mean.argmax(axis=1))
            factors[name] = LevelShares(example, mean)
    return Rows(DataTable(values, len(groups)), np.ones(len(groups)), groups, group_count, factors)


class MeanDesign:
    """Encodes rows of means. A term's factors are crossed, and each cell gets the product of its levels' shares."""

    def __init__(self, design: Design) -> None:
        self.refinements = design.basis.refinements
        self.unrefined = Design(design.schema, replace(design.basis, refinements=()))

    def encode(self, rows: Rows, along: str | None = None) -> Floats:
        """The features (size, rows), or their derivatives in the column `along`."""
        factors = rows.mean_factors or {}
        features = np.column_stack([self._row(rows.table, factors, row, along) for row in range(rows.table.rows)])
        for refined, combinations in self.refinements:
            features[refined] = combinations @ features
        return features

    def _row(self, means: DataTable, factors: Mapping[str, LevelShares], row: int, along: str | None) -> Floats:
        design = self.unrefined
        crossings: dict[tuple[str, ...], list[int]] = {(): [0]}
        for term in design.schema.terms:
            names = {name for variable in term.variables for name in variable.columns if name in factors}
            crossings.setdefault(tuple(sorted(names)), []).extend(term.features)
        values = np.zeros(design.schema.size)
        for crossed, features in crossings.items():
            sizes = [len(factors[name].levels) for name in crossed]
            table = means.take(np.full(prod(sizes), row))
            weights = np.ones(table.rows)
            for name, codes in zip(crossed, np.indices(sizes).reshape(len(sizes), table.rows), strict=True):
                table = table.with_columns({name: factors[name].levels.take(codes)})
                weights *= factors[name].shares[row, codes]
            values[features] = design.storage.collect(design.encode(table, along).sums(weights[None]))[0, features]
        return values
