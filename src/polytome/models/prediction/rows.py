"""Rows to average over, with their weights and groups."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from polytome.arrays import Array, Floats, Ints
from polytome.chunks.threads import map_threads, sum_blocks
from polytome.data.columns import Categorical, Column, DataTable

# With fewer groups, the threads are better spent on the blocks within each.
_GROUPS_FOR_THREADS = 16


class LevelShares(NamedTuple):
    """A factor at its mean."""

    levels: Column
    """A row for each level."""
    shares: Floats
    """(rows, levels)"""


@dataclass(frozen=True)
class Rows:
    table: DataTable
    weights: Floats
    """The people that each row stands for."""
    groups: Ints | None = None
    group_count: int = 1
    mean_factors: Mapping[str, LevelShares] | None = None
    """Only for rows of means. The table then holds a placeholder for each of these columns."""

    def take(self, rows: Array | slice) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        factors = self.mean_factors and {
            name: factor._replace(shares=factor.shares[rows]) for name, factor in self.mean_factors.items()
        }
        table = self.table.take(rows)
        return replace(self, table=table, weights=self.weights[rows], groups=groups, mean_factors=factors)

    def set(self, columns: Mapping[str, Column]) -> Self:
        """The rows with these columns replaced. A column with one value gives it to every row."""
        if not columns:
            return self
        full = {name: repeated(column, self.table.rows) for name, column in columns.items()}
        factors = self.mean_factors and {
            name: factor for name, factor in self.mean_factors.items() if name not in columns
        }
        return replace(self, table=self.table.with_columns(full), mean_factors=factors)


class GroupTotal(NamedTuple):
    people: float
    sums: Floats


GroupTotals = tuple[GroupTotal | None, ...]
"""None for a group with no rows in this chunk. They add up over chunks."""


def group_totals(
    rows: Rows, sums: Callable[[Rows], Floats], block_rows: int, sort_by: Callable[[Rows], Ints] | None = None
) -> GroupTotals:
    """Each group's total of `sums` over blocks of its rows. `sort_by` brings like rows together."""
    order = None if sort_by is None else _stable_order(sort_by(rows))
    sizes = np.array([rows.table.rows])
    if rows.groups is not None:
        order = _stable_order(rows.groups) if order is None else order[_stable_order(rows.groups[order])]
        sizes = np.bincount(rows.groups, minlength=rows.group_count)
    starts = (np.cumsum(sizes) - sizes).tolist()
    ungrouped = replace(rows, groups=None, group_count=1)

    def of_group(group: int) -> GroupTotal | None:
        def of_block(span: slice) -> GroupTotal:
            span = slice(starts[group] + span.start, starts[group] + span.stop)
            block = ungrouped.take(span if order is None else order[span])
            return GroupTotal(float(block.weights.sum()), sums(block))

        return sum_blocks(of_block, int(sizes[group]), block_rows) if sizes[group] else None

    mapper = map_threads if rows.group_count > _GROUPS_FOR_THREADS else map
    return tuple(mapper(of_group, range(rows.group_count)))


def _stable_order(keys: Ints) -> Ints:
    # NumPy sorts narrow integers by radix, in linear time.
    return np.argsort(keys.astype(np.min_scalar_type(int(keys.max(initial=0)))), kind="stable")


def repeated(column: Column, rows: int) -> Column:
    if isinstance(column, Categorical):
        return replace(column, codes=np.broadcast_to(column.codes, rows))
    return replace(column, values=np.broadcast_to(column.values, rows))


def joint_codes(codes: Sequence[Ints], sizes: Sequence[int], rows: int) -> Ints:
    """One code for each combination of several factors' codes."""
    keys = np.zeros(rows, np.intp)
    for column, size in zip(codes, sizes, strict=True):
        keys *= size
        keys += column
    return keys
