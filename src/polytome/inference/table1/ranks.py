"""Quartiles and ranks, from one sort of a whole column."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.formula.expressions import Expression
from polytome.inference.table1.rows import Rows
from polytome.inference.table1.summaries import Moments

QUARTILES = np.array([0.25, 0.5, 0.75])
# Sums of weights are rounded, and a quantile must not pass to the next value for that.
_ROUNDING = 1e-12


class Observed(NamedTuple):
    """The rows of a chunk that have a value."""

    values: Floats
    groups: Ints
    weights: Floats | None


def observed(variable: Expression, rows: Rows) -> Observed:
    # A byte holds any group, and is the quickest to reorder.
    values, groups = rows.numbers(variable), rows.groups.astype(np.int8, copy=False)
    present = ~np.isnan(values) if np.isnan(values.min(initial=0)) else slice(None)
    return Observed(values[present], groups[present], None if rows.weights is None else rows.weights[present])


@dataclass(frozen=True)
class Distribution:
    """Values in ascending order."""

    values: Floats
    weights: Floats | None

    @cached_property
    def reached(self) -> Floats:
        """The weight up to each value, with its own."""
        return np.arange(1.0, len(self.values) + 1) if self.weights is None else np.cumsum(self.weights)

    def take(self, places: Ints) -> "Distribution":
        return Distribution(self.values.take(places), None if self.weights is None else self.weights.take(places))

    def quartiles(self, by_sampling: bool) -> Floats:
        """Between the order statistics as in NumPy and R or, in a survey, the inverse of the weighted distribution."""
        if not len(self.values):
            return np.full(len(QUARTILES), np.nan)
        reached = self.reached
        if by_sampling:
            return self.values[np.searchsorted(reached, QUARTILES * reached[-1] * (1 - _ROUNDING))]
        position = QUARTILES * (reached[-1] - 1)
        lower = self.values[np.searchsorted(reached, np.floor(position), side="right")]
        upper = self.values[np.searchsorted(reached, np.ceil(position), side="right")]
        return lower + position % 1 * (upper - lower)

    @cached_property
    def ranks(self) -> Floats:
        """For each value, the share of the weight below it, and half that of its equals."""
        is_last = np.append(self.values[1:] != self.values[:-1], True)
        has_ties = not is_last.all()
        through = self.reached[is_last] if has_ties else self.reached
        shares = through.copy()
        shares[1:] += through[:-1]
        shares /= 2 * through[-1]
        return np.repeat(shares, np.diff(np.flatnonzero(is_last), prepend=-1)) if has_ties else shares


class SortedColumn:
    """A variable's values in all groups together, and in each."""

    def __init__(self, chunks: Sequence[Observed], group_count: int) -> None:
        values, groups, weights = chunks[0] if len(chunks) == 1 else _joined(chunks)
        self._in_one_chunk = len(chunks) == 1
        self._order = np.argsort(values)
        self.pooled = Distribution(values, weights).take(self._order)
        groups = groups.take(self._order)
        self._members = [np.flatnonzero(groups == group) for group in range(group_count)]
        self.groups = [self.pooled.take(members) for members in self._members]

    def rank_moments(self) -> list[Moments]:
        """By group."""
        pairs = zip(self._members, self.groups, strict=True)
        return [Moments.of(self.pooled.ranks.take(members), group.weights) for members, group in pairs]

    def ranks_of(self, values: Floats) -> Floats:
        """Those of a chunk's values, with NaN for NaN."""
        ranks = np.full(len(values), np.nan)
        if self._in_one_chunk and len(values) == len(self._order):
            ranks[self._order] = self.pooled.ranks
            return ranks
        present = np.flatnonzero(~np.isnan(values))
        # Sorting first is several times quicker than searching at random.
        order = present[self._order if self._in_one_chunk else np.argsort(values[present])]
        ranks[order] = self.pooled.ranks[np.searchsorted(self.pooled.values, values[order])]
        return ranks


def _joined(chunks: Sequence[Observed]) -> Observed:
    weights = [chunk.weights for chunk in chunks if chunk.weights is not None]
    return Observed(
        np.concatenate([chunk.values for chunk in chunks]),
        np.concatenate([chunk.groups for chunk in chunks]),
        np.concatenate(weights) if weights else None,
    )
