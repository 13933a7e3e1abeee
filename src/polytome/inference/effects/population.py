"""The rows that an average is taken over, with their weights and groups."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from polytome.arrays import Array, Floats, Ints
from polytome.chunks.base import Chunks, InMemory
from polytome.chunks.block_sizes import BLOCK_ROWS
from polytome.chunks.threads import map_threads, sum_blocks
from polytome.data.columns import Categorical, Column, Numeric, Table
from polytome.data.names import match_name
from polytome.design.sample import checked_amounts, column_numbers, complete_rows, kept
from polytome.errors import DataError, LimitError, OptionError
from polytome.inference.effects.variables import (
    Variable,
    codes_of,
    factor_levels,
    found_levels,
    outcome_columns,
    predictor_columns,
    term_columns,
)
from polytome.models.fitted import Fitted, once_per_fit
from polytome.models.rowwise.model import RowModel

MOST_GROUPS = 10_000


class NewData(NamedTuple):
    """Data other than the fit's own."""

    names: Sequence[str]
    load: Callable[[Sequence[str]], Chunks[Table]]


class Mixture(NamedTuple):
    """A factor at its mean: each of its levels, and their shares."""

    levels: Column
    shares: Floats


@dataclass(frozen=True)
class Rows:
    table: Table
    weights: Floats
    """The people that each row stands for."""
    groups: Ints | None = None
    mixtures: Mapping[str, Mixture] | None = None
    """Only for the single row that holds a group's means."""

    def take(self, rows: Array | slice) -> "Rows":
        return Rows(self.table.take(rows), self.weights[rows], None, self.mixtures)

    def set(self, columns: Mapping[str, Column]) -> "Rows":
        """The rows with these columns replaced. A column with one value gives it to every row."""
        if not columns:
            return self
        full = {name: repeated(column, self.table.rows) for name, column in columns.items()}
        mixtures = self.mixtures and {name: mix for name, mix in self.mixtures.items() if name not in columns}
        return replace(self, table=self.table.with_columns(full), mixtures=mixtures)


def repeated(column: Column, rows: int) -> Column:
    if isinstance(column, Categorical):
        return replace(column, codes=np.broadcast_to(column.codes, rows))
    return replace(column, values=np.broadcast_to(column.values, rows))


@dataclass(frozen=True)
class Population:
    chunks: Chunks[Rows]
    by: tuple[str, ...] = ()
    groups: Sequence[tuple[str, ...]] = ((),)
    """Each group's label in each column of `by`."""
    at_means: bool = False

    @property
    def tables(self) -> Chunks[Table]:
        return self.chunks.view(lambda rows: rows.table)

    def average(
        self,
        sums: Callable[[Rows], Floats],
        block_rows: int = BLOCK_ROWS,
        sort_by: Callable[[Rows], Ints] | None = None,
    ) -> Floats:
        """Each group's mean, from weighted sums over blocks of its rows. `sort_by` brings like rows together."""
        count = len(self.groups)

        def chunk_sums(rows: Rows) -> tuple[Any, ...]:
            order = None if sort_by is None else _stable_order(sort_by(rows))
            sizes = np.array([rows.table.rows])
            if rows.groups is not None:
                order = _stable_order(rows.groups) if order is None else order[_stable_order(rows.groups[order])]
                sizes = np.bincount(rows.groups, minlength=count)
            starts = (np.cumsum(sizes) - sizes).tolist()

            def group_sums(group: int) -> tuple[float, Floats] | None:
                def block_sums(span: slice) -> tuple[float, Floats]:
                    span = slice(starts[group] + span.start, starts[group] + span.stop)
                    block = rows.take(span if order is None else order[span])
                    return float(block.weights.sum()), sums(block)

                return sum_blocks(block_sums, int(sizes[group]), block_rows) if sizes[group] else None

            return tuple((map_threads if count > 16 else map)(group_sums, range(count)))

        return np.array([total / weight for weight, total in self.chunks.reduce(chunk_sums)])

    def moments(self, name: str) -> tuple[float, float]:
        """A column's mean and standard deviation over all groups."""
        return _pooled(np.array(list(self.chunks.results(partial(_moments, name)))))

    def spreads(self, names: Sequence[str]) -> dict[str, float]:
        """The standard deviations of these columns over all groups, from one pass."""
        by_chunk = np.array(list(self.chunks.results(lambda rows: [_moments(name, rows) for name in names])))
        return {name: _pooled(by_chunk[:, place])[1] for place, name in enumerate(names)}

    def means(self, variables: Sequence[Variable]) -> "Population":
        """One row for each group, with quantities at their means and factors at their levels' shares."""
        levels = {variable.name: variable.levels for variable in variables}

        def sums(rows: Rows) -> Floats:
            parts = [
                np.bincount(codes_of(rows.table, name, labels), rows.weights, len(labels))
                if labels
                else [rows.weights @ column_numbers(rows.table, name)]
                for name, labels in levels.items()
            ]
            return np.concatenate([[], *parts])

        ends = np.cumsum([len(labels) or 1 for labels in levels.values()], dtype=int)
        result = []
        for group, means in enumerate(self.average(sums)):
            columns, mixtures = {}, {}
            for variable, part in zip(variables, np.split(means, ends), strict=False):
                columns[variable.name] = variable.column(variable.levels[:1] or part.tolist())
                if variable.levels:
                    mixtures[variable.name] = Mixture(variable.column(variable.levels), part)
            result.append(Rows(Table(columns, 1), np.ones(1), np.array([group]), mixtures))
        return replace(self, chunks=InMemory(result), at_means=True)

    def collapsed(self, names: Sequence[str]) -> "Population":
        """Where these columns are all categories, one row for each pattern of them."""
        return replace(self, chunks=self.chunks.view(partial(_collapsed, names, len(self.groups))))


def _stable_order(keys: Ints) -> Ints:
    # NumPy sorts narrow integers by radix, in linear time.
    return np.argsort(keys.astype(np.min_scalar_type(int(keys.max(initial=0)))), kind="stable")


def joint_codes(codes: Sequence[Ints], sizes: Sequence[int], rows: int) -> Ints:
    keys = np.zeros(rows, np.intp)
    for column, size in zip(codes, sizes, strict=True):
        keys *= size
        keys += column
    return keys


def _collapsed(names: Sequence[str], groups: int, rows: Rows) -> Rows:
    columns = [column for name in names if isinstance(column := rows.table[name], Categorical)]
    sizes = [len(column.labels) for column in columns]
    if len(columns) < len(names) or 2 * groups * prod(sizes) > rows.table.rows:
        return rows
    keys = joint_codes([column.codes for column in columns], sizes, rows.table.rows)
    if rows.groups is not None:
        keys = keys * groups + rows.groups
    weights: Any = np.bincount(keys, rows.weights)
    examples = np.zeros(len(weights), np.intp)
    examples[keys[::-1]] = np.arange(len(keys))[::-1]
    examples = examples[weights > 0]
    return Rows(rows.table.take(examples), weights[weights > 0], None if rows.groups is None else rows.groups[examples])


def prepared(model: RowModel, raw: Table, categories: Collection[str] = ()) -> Table:
    """New data as the fit saw its own."""
    return model.selection.prepared(raw, {*factor_levels(model), *categories})


def _size_columns(model: RowModel) -> list[str]:
    """The columns that say how many people a grouped row holds."""
    if len(model.outcome.variables) > 1:
        return outcome_columns(model)
    return [model.specification.trials] if model.specification.trials else []


def _weighted(model: RowModel, weight_unit: float, table: Table) -> Rows:
    name, sizes = model.specification.weights, _size_columns(model)
    weights: Any = np.broadcast_to(1.0, table.rows) if not name or name not in table.columns else None
    if weights is None:
        weights = np.asarray(checked_amounts(table, name, "weights", None, whole=False)) / weight_unit
    if sizes and set(sizes) <= table.columns.keys():
        if len(model.outcome.variables) > 1:
            weights = weights * model.outcome.encode(table, model.schema.states).sum(axis=0)
        else:
            weights = weights * checked_amounts(table, sizes[0], "trials", None, whole=True)
    elif isinstance(model.outcome.trials, int | float):
        weights = weights * model.outcome.trials
    rows = Rows(table, np.ascontiguousarray(weights))
    return rows if rows.weights.all() else rows.take(np.flatnonzero(weights))


def _moments(name: str, rows: Rows) -> Floats:
    """The number of people, the column's mean, and its sum of squares about that."""
    values, people = column_numbers(rows.table, name), rows.weights.sum()
    mean = rows.weights @ values / (people or 1.0)
    return np.array([people, mean, rows.weights @ (values - mean) ** 2])


def _pooled(moments: Floats) -> tuple[float, float]:
    """The mean and standard deviation, from each chunk's `_moments`."""
    sizes, means, squares = moments.T
    people, mean = sizes.sum(), float(np.average(means, weights=sizes))
    spread = np.sqrt((squares.sum() + sizes @ (means - mean) ** 2) / (people - 1)) if people > 1 else np.nan
    return mean, float(spread)


def population(
    fitted: Fitted[RowModel], data: NewData | None = None, by: Sequence[str] = (), fixed: Collection[str] = ()
) -> Population:
    """The rows used in the fit, or the complete rows of `data`. Columns in `fixed` need not be there."""
    model = fitted.model
    free = [name for name in predictor_columns(model) if name not in fixed]
    if data is None and not free and not by:
        return Population(InMemory([Rows(Table({}, 1), np.ones(1))]))
    known = model.selection.columns
    by = tuple(dict.fromkeys(match_name(name, known) or name for name in by))
    if data is not None:
        amounts = [*filter(None, [model.specification.weights]), *_size_columns(model)]
        names = list(dict.fromkeys([*free, *by, *(name for name in amounts if match_name(name, data.names))]))

        def prepare(raw: Table) -> Table:
            table = prepared(model, raw, set(by).difference(free))
            return kept(table, complete_rows(table, names)[0])

        tables = data.load(names).map(prepare)
    elif fitted.sample is None:
        advice = f", or set {', '.join(map(repr, free))} in `at`" if not by else ""
        raise OptionError(f"A loaded model holds no rows to average over. Give data={advice}.")
    else:
        for name in set(by).difference(known):
            raise OptionError(f"by names {name!r}, a column that the fit did not load. Pass the data too, as data=.")
        tables = fitted.sample.tables
        if by:
            tables = tables.view(lambda table: kept(table, complete_rows(table, by)[0]))
    chunks = tables.view(partial(_weighted, model, fitted.weight_unit))
    if (data is not None or by) and not chunks.reduce(lambda rows: rows.table.rows):
        raise DataError("No row is complete and has a weight above zero, so there is nothing to average over.")
    return _grouped(Population(chunks, by), factor_levels(model)) if by else Population(chunks)


@once_per_fit
def fitted_spreads(fitted: Fitted[RowModel]) -> Mapping[str, float]:
    """The standard deviation, in the rows fitted, of each predictor that has numbers and is no factor."""
    if fitted.sample is None:
        return fitted.summaries.spreads
    empty = next(fitted.sample.tables.results(lambda table: table.take(np.zeros(0, np.intp))))
    factors = factor_levels(fitted.model)
    columns = {name: empty[name] for name in term_columns(fitted.model) if name not in factors}
    names = [name for name, column in columns.items() if isinstance(column, Numeric) or column.numbers]
    return population(fitted).spreads(names) if names else {}


def _grouped(whole: Population, model_levels: Mapping[str, Sequence[str]]) -> Population:
    by, levels = whole.by, []
    for name in by:
        found = found_levels(name, whole.tables)
        order = model_levels.get(name, ())
        levels.append(found.in_order(name, order if found.present <= set(order) else None))
    sizes = [len(labels) for labels in levels]

    def keys(rows: Rows) -> Ints:
        codes = [codes_of(rows.table, name, labels) for name, labels in zip(by, levels, strict=True)]
        return joint_codes(codes, sizes, rows.table.rows)

    present = whole.chunks.reduce(lambda rows: np.unique(keys(rows)), np.union1d) if prod(sizes) < 2**62 else None
    if present is None or len(present) > MOST_GROUPS:
        raise LimitError(f"by makes over {MOST_GROUPS:,} groups, which is the limit. Use fewer or coarser columns.")
    labels = [
        [names[code] for code in codes] for names, codes in zip(levels, np.unravel_index(present, sizes), strict=True)
    ]
    chunks = whole.chunks.view(lambda rows: replace(rows, groups=np.searchsorted(present, keys(rows))))
    return Population(chunks, by, list(zip(*labels, strict=True)))
