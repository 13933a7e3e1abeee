"""Which grouping factors are nested, and which rows share no group with the others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from polytome.arrays import Floats, Ints

# A piece with this many crossed effects is factored in less time than a pass over its rows takes.
_CROSSED_PER_PIECE = 300
_ROW_BITS = 32
# A hash table that starts small stays in cache, and grows if it must.
_ROWS_PER_SLOT = 8


class EffectCodes(NamedTuple):
    """A grouping factor in some rows."""

    codes: Ints
    """Each row's group."""
    groups: int
    width: int
    """The number of effects that each group has."""

    @property
    def effects(self) -> int:
        return self.groups * self.width

    def take(self, rows: Ints) -> "EffectCodes":
        """Some rows, with their groups numbered in the order in which they first appear."""
        codes, distinct = pd.factorize(self.codes.take(rows), size_hint=min(len(rows), self.groups) // _ROWS_PER_SLOT)
        return EffectCodes(codes.astype(np.intp, copy=False), len(distinct), self.width)

    def holding(self, inner: "EffectCodes") -> Ints:
        """For each group of another factor, the group of this one in which one of its rows lies."""
        holders = np.zeros(inner.groups, np.intp)
        holders[inner.codes] = self.codes
        return holders

    def is_nested_in(self, outer: "EffectCodes") -> bool:
        return self.groups >= outer.groups and np.array_equal(outer.holding(self)[self.codes], outer.codes)


class Arrangement(NamedTuple):
    """The order in which factors are eliminated, by their places among those given."""

    nested: tuple[int, ...]
    """Each of these lies within the next. Their groups are eliminated one by one, at a cost in proportion."""
    crossed: tuple[int, ...]
    """The others, whose effects are left in one dense matrix."""

    @property
    def order(self) -> tuple[int, ...]:
        return self.nested + self.crossed


def arrange(factors: Sequence[EffectCodes]) -> Arrangement:
    """The chain of nested factors that leaves the fewest effects to the dense matrix."""

    def effects(chain: tuple[int, ...]) -> int:
        return sum(factors[place].effects for place in chain)

    chains: list[tuple[int, ...]] = []
    for place in sorted(range(len(factors)), key=lambda place: -factors[place].groups):
        within = [chain for chain in chains if factors[chain[-1]].is_nested_in(factors[place])]
        chains.append((*max(within, key=effects, default=()), place))
    nested = max(chains, key=effects)
    return Arrangement(nested, tuple(place for place in range(len(factors)) if place not in nested))


def independent_pieces(factors: Sequence[EffectCodes], arrangement: Arrangement, rows_per_piece: int) -> list[Ints]:
    """Sets of rows that share no group, each sorted by its nested factors. Small sets are put together."""
    finest, outermost = factors[arrangement.nested[0]], factors[arrangement.nested[-1]]
    components, crossed_effects = _components(outermost, [factors[place] for place in arrangement.crossed])
    component_rows = np.bincount(components, np.bincount(outermost.codes, minlength=outermost.groups))
    loads = component_rows / rows_per_piece + crossed_effects / _CROSSED_PER_PIECE
    piece_of_component = (np.cumsum(loads) - loads / 2).astype(np.intp)
    piece_of_group = piece_of_component[components[outermost.holding(finest)]]

    # Sorting the groups first leaves one key for the rows. With each row's place in its low bits, a plain sort does.
    holders = [factors[place].holding(finest) for place in arrangement.nested[1:]]
    ranks = np.empty(finest.groups, np.int64)
    ranks[np.lexsort([*holders, piece_of_group])] = np.arange(finest.groups)
    order = np.sort(ranks[finest.codes] << _ROW_BITS | np.arange(len(finest.codes))) & (2**_ROW_BITS - 1)
    sizes = np.bincount(piece_of_component, component_rows).astype(np.intp)
    return np.split(order, np.cumsum(sizes[sizes > 0])[:-1])


def _components(outermost: EffectCodes, crossed: Sequence[EffectCodes]) -> tuple[Ints, Floats]:
    """The connected set of each outermost group, and the number of crossed effects in each set."""
    if not crossed:
        return np.arange(outermost.groups), np.zeros(outermost.groups)
    if sum(factor.effects for factor in crossed) <= _CROSSED_PER_PIECE:
        return np.zeros(outermost.groups, np.intp), np.zeros(1)
    from scipy.sparse.csgraph import connected_components

    starts = np.cumsum([outermost.groups, *(factor.groups for factor in crossed)])
    sources = np.tile(outermost.codes, len(crossed))
    targets = np.concatenate([start + factor.codes for start, factor in zip(starts, crossed, strict=False)])
    graph = coo_array((np.ones(len(sources)), (sources, targets)), (starts[-1], starts[-1]))
    count, components = connected_components(graph, directed=False)
    widths = np.repeat([factor.width for factor in crossed], [factor.groups for factor in crossed])
    return components[: outermost.groups], np.bincount(components[outermost.groups :], widths, count).astype(float)
