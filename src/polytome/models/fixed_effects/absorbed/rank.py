"""How many of the absorbed effects are free parameters, and which of them the rows link."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from polytome.arrays import Ints
from polytome.models.fixed_effects.absorbed.dummies import Dummies, Table
from polytome.models.fixed_effects.absorbed.projection import Projection
from polytome.models.fixed_effects.groups import Groups, numbered

NULL = 1e-5
"""A direction that moves no row is of order one, and what the solver leaves of any other is far below this."""
# In so many rows, a small factor's levels nearly always meet within cells of the others, if they do at all.
_ROWS_TO_INSPECT = 50_000


def rank_of(dummies: Dummies) -> int:
    """The rank of the dummies. Two factors lose one for each set of levels that no row links to the others."""
    rank, kept = 0, list(dummies.by_size)
    for index in reversed(dummies.by_size[1:]):
        others = [other for other in kept if other != index]
        if any(_is_coarser(dummies.counts.get((other, index))) for other in others):
            kept = others
        elif len(others) > 1 and _varies_freely(dummies.factors[index], [dummies.factors[other] for other in others]):
            kept = others
            rank += dummies.factors[index].size - 1
    rank += sum(dummies.factors[index].size for index in kept)
    if len(kept) > 1:
        rank -= _components([dummies.counts[kept[0], kept[1]]]).size
    if len(kept) > 2:
        rank -= _further_dependencies(Dummies([dummies.factors[index] for index in kept]))
    return rank


def components(dummies: Dummies) -> Ints:
    """For each level, the number of the set of levels that rows link it to."""
    largest, *others = dummies.by_size
    if not others:
        return np.arange(dummies.size)
    found = np.empty(dummies.size, np.intp)
    places = np.r_[*(dummies.spans[index] for index in dummies.by_size)]
    found[places] = _components([dummies.counts[largest, index] for index in others]).codes
    return found


def _components(tables: Sequence[Table]) -> Groups:
    """Those of a factor's levels, and then of the levels of the others that it is crossed with."""
    from scipy.sparse.csgraph import connected_components

    links = sparse.hstack([sparse.csr_array(table) for table in tables], format="csr")
    size = sum(links.shape)
    starts = np.pad(links.indptr, (0, links.shape[1]), "edge")
    graph = sparse.csr_array((links.data, links.indices + links.shape[0], starts), (size, size))
    count, codes = connected_components(graph, directed=False)
    return Groups(codes, count)


def _is_coarser(table: Table | None) -> bool:
    """Whether each level of the table's rows lies within one level of its columns, which then add nothing."""
    if table is None:
        return False
    return bool(table.shape[0] == (np.count_nonzero(table) if isinstance(table, np.ndarray) else table.nnz))


def _varies_freely(factor: Groups, others: Sequence[Groups]) -> bool:
    """Whether rows that differ in this factor alone link all of its levels. The others then explain no contrast."""
    rows = np.flatnonzero(others[0].codes <= others[0].size * _ROWS_TO_INSPECT // len(factor.codes))
    cells = numbered(others[0].codes[rows])
    for other in others[1:]:
        cells = numbered(cells.codes * other.size + other.codes[rows])
    meetings = sparse.csr_array((np.ones(len(rows)), (cells.codes, factor.codes[rows])), (cells.size, factor.size))
    return _components([meetings]).size == 1


def _further_dependencies(dummies: Dummies) -> int:
    """Those that involve a factor beyond the first two: the rank of enough random directions that move no row.

    Unlinked sets of levels have their own dependencies, so one direction serves them all at once.
    """
    start, projection = dummies.spans[1].stop, Projection(dummies, None)
    sets = components(dummies)[start:]
    members = np.split(start + np.argsort(sets), np.flatnonzero(np.diff(np.sort(sets))) + 1)
    directions, count = projection.null_directions(len(dummies.factors)), 0
    while True:
        ranks = [int(np.linalg.matrix_rank(directions[:, levels], NULL)) for levels in members]
        count += sum(rank for rank in ranks if rank < len(directions))
        members = [levels for levels, rank in zip(members, ranks, strict=True) if rank == len(directions)]
        if not members:
            return count
        directions = np.vstack([directions, projection.null_directions(len(directions), seed=len(directions))])
