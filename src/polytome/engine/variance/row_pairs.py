"""The products of the clusters' total scores, where each cluster meets few of a wide factor's levels.

The totals for those levels are then nearly all zero, and are never formed. Their products are summed over the pairs of
rows within each cluster, which costs the clusters' squared sizes, and not their number times the squared levels.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import pairwise
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy.sparse import csc_array, csr_array, get_index_dtype

from polytome.arrays import Array, Floats, Ints
from polytome.chunks.block_sizes import BLOCK_ROWS
from polytome.chunks.threads import add, map_blocks, map_threads
from polytome.engine.likelihood import Chunk
from polytome.linalg.bins import bin_sums
from polytome.linalg.products import around_ring

# A factor with fewer levels is never worth it.
_FEWEST_LEVELS = 100
# A pair of rows takes about as long as so many products of dense totals.
_COST_OF_PAIR = 35
# The dense totals of the other parameters may hold so many numbers for each row.
_MOST_TOTALS_PER_ROW = 16
# A batch of clusters has about this many pairs of scores, or else one for each entry of the matrix that it fills.
_PAIRS_PER_BATCH = 1_000_000
# No cluster may need more pairs than this at once.
_MOST_PAIRS = 10_000_000


class Equations(Protocol):
    """Each parameter is the coefficient of one feature in one equation."""

    @property
    def equations(self) -> Ints: ...

    @property
    def features(self) -> Ints: ...

    @property
    def loadings(self) -> Floats:
        """(predictors, equations)"""


@runtime_checkable
class FactoredScores(Protocol):
    """The optional part of a likelihood whose score is a row's features times its derivatives in the predictors."""

    @property
    def layout(self) -> Equations: ...

    def weighted_derivatives(self, theta: Floats, block: Chunk) -> Floats:
        """(predictors, n)"""


class _Term(NamedTuple):
    """A coded term in one equation. Each row has a score in at most one of its parameters."""

    equation: int
    cells: Ints
    multiplier: Floats | None
    parameters: Ints
    """That of each cell, or the number of parameters for none."""
    levels: int


class RowPairs:
    """One table that holds whole clusters. The parameters of its wide terms are paired, and the rest are narrow."""

    def __init__(self, likelihood: FactoredScores, chunk: Chunk, count: int) -> None:
        self.likelihood, self.chunk, self.count = likelihood, chunk, count
        layout, x = likelihood.layout, chunk.matrix
        self.size = len(layout.features)
        self.units = np.asarray(chunk.units)
        self.sizes = np.bincount(self.units, minlength=count)

        parameters = np.full((layout.loadings.shape[1], x.storage.size + 1), self.size, np.int32)
        parameters[layout.equations, layout.features] = np.arange(self.size)
        self.dense_parameters = parameters[:, x.storage.dense]
        terms = [
            _Term(equation, cells, multiplier, own, len(np.unique(own[own < self.size])))
            for cells, multiplier, group in zip(x.cells, x.multipliers, x.storage.groups, strict=True)
            for features in group
            for equation, own in enumerate(parameters[:, features])
        ]
        least_wide = max(_FEWEST_LEVELS, np.sqrt(_COST_OF_PAIR * np.square(self.sizes).mean()))
        self.wide = [term for term in terms if term.levels >= least_wide]
        self.narrow = [term for term in terms if 0 < term.levels < least_wide]

    @property
    def pays(self) -> bool:
        narrow_parameters = self.size - sum(term.levels for term in self.wide)
        has_room = narrow_parameters * self.count <= _MOST_TOTALS_PER_ROW * len(self.units)
        return bool(self.wide and has_room and _pair_count(self.sizes.max() * len(self.wide)) <= _MOST_PAIRS)

    def products(self, theta: Floats) -> Floats:
        """The sum of each cluster's total weighted score times its transpose."""
        scores = self._equation_scores(theta)
        row_numbers = np.arange(len(self.units) + 1, dtype=get_index_dtype(maxval=len(self.units)))
        by_size = np.argsort(self.sizes.astype(np.min_scalar_type(self.sizes.max())), kind="stable")
        # The sort is one long step, so it runs beside the totals.
        sort: Callable[[], Array] = partial(self._rows_in_order_of, by_size, row_numbers)
        order, *parts = map_threads(lambda job: job(), [sort, *self._narrow_jobs(scores, row_numbers)])
        totals, narrow = np.vstack(parts), self._narrow_parameters()
        first_rows = np.append(0, np.cumsum(self.sizes[by_size]))

        def of_batch(batch: slice) -> tuple[Floats, Floats, Floats]:
            clusters, rows = by_size[batch], order[first_rows[batch.start] : first_rows[batch.stop]]
            ends = (first_rows[batch.start : batch.stop + 1] - first_rows[batch.start]) * len(self.wide)
            # The last row takes the scores that have no parameter.
            wide = csc_array((*self._wide_scores(scores, rows), ends.astype(np.int32)), (self.size + 1, len(clusters)))
            own = totals.take(clusters, axis=1)
            return _half_product(wide), wide @ own.T, own @ own.T

        half, with_narrow, among_narrow = reduce(add, map_threads(of_batch, self._batches(by_size)))
        half[:, narrow] += with_narrow
        products: Floats = half[:-1, :-1] + half[:-1, :-1].T
        products[np.ix_(narrow, narrow)] = among_narrow
        return products

    def _equation_scores(self, theta: Floats) -> Floats:
        """Each row's weighted derivative in each equation: (equations, n)."""
        loadings = self.likelihood.layout.loadings
        scores = np.empty((loadings.shape[1], len(self.units)))

        def fill(rows: slice) -> None:
            scores[:, rows] = np.dot(loadings.T, self.likelihood.weighted_derivatives(theta, self.chunk.take(rows)))

        list(map_blocks(fill, len(self.units), BLOCK_ROWS))
        return scores

    def _rows_in_order_of(self, clusters: Ints, row_numbers: Ints) -> Ints:
        """The rows of each of the clusters in turn. Transposing a sparse matrix is a counting sort."""
        ranks = np.empty(self.count, row_numbers.dtype)
        ranks[clusters] = np.arange(self.count)
        rows = len(self.units)
        members = csr_array((np.ones(rows, bool), ranks.take(self.units, mode="clip"), row_numbers), (rows, self.count))
        return np.asarray(members.tocsc().indices)

    def _narrow_parameters(self) -> Ints:
        """In the order of `_narrow_jobs`."""
        parameters = np.concatenate([*(np.unique(term.parameters) for term in self.narrow), *self.dense_parameters])
        return parameters[parameters < self.size]

    def _narrow_jobs(self, scores: Floats, row_numbers: Ints) -> Iterator[Callable[[], Floats]]:
        """Each gives the clusters' totals for some of the narrow parameters, a row for each."""

        def of_term(term: _Term) -> Floats:
            levels = np.unique(term.parameters, return_inverse=True)[1]
            places = (levels * self.count).take(term.cells, mode="clip")
            places += self.units
            values = scores[term.equation] if term.multiplier is None else scores[term.equation] * term.multiplier
            return bin_sums(places, values[None], (term.levels + 1) * self.count).reshape(-1, self.count)[:-1]

        def of_column(equation: int, column: int) -> Floats:
            values = self.chunk.matrix.dense[column]
            return np.asarray(
                csc_array((values, self.units, row_numbers), (self.count, len(values))) @ scores[equation]
            )

        yield from (partial(of_term, term) for term in self.narrow)
        yield from (partial(of_column, *place) for place in np.argwhere(self.dense_parameters < self.size))

    def _batches(self, by_size: Ints) -> list[slice]:
        """Runs of the clusters, with about equal work."""
        pairs = np.cumsum(_pair_count(self.sizes[by_size] * len(self.wide)))
        count = pairs[-1] // max(_PAIRS_PER_BATCH, self.size**2) + 1
        cuts = np.searchsorted(pairs, np.arange(1, count) * pairs[-1] / count)
        return [slice(*ends) for ends in pairwise(np.unique([0, *cuts, self.count]))]

    def _wide_scores(self, scores: Floats, rows: Ints) -> tuple[Floats, Ints]:
        """The values and parameters of each row's scores in the wide terms, one row after another."""
        rows = rows.astype(np.intp)
        values, parameters = np.empty((len(rows), len(self.wide))), np.empty((len(rows), len(self.wide)), np.int32)
        for place, term in enumerate(self.wide):
            term.parameters.take(term.cells.take(rows, mode="clip"), out=parameters[:, place], mode="clip")
            scores[term.equation].take(rows, out=values[:, place], mode="clip")
            if term.multiplier is not None:
                values[:, place] *= term.multiplier.take(rows)
        return values.ravel(), parameters.ravel()


def _pair_count(scores: Ints) -> Ints:
    """For a cluster with so many scores, as `_write_pairs` counts them."""
    return scores * (scores // 2 + 1)


def _half_product(totals: csc_array) -> Floats:
    """A matrix that gives totals @ totals.T when added to its transpose. Columns of one length should be adjacent."""
    size, lengths = totals.shape[0], np.diff(totals.indptr)
    first_pairs = np.append(0, np.cumsum(_pair_count(lengths)))
    index_type = get_index_dtype(maxval=max(size**2, first_pairs[-1]))
    products, places = np.empty(first_pairs[-1]), np.empty(first_pairs[-1], index_type)
    for first, last in pairwise([*np.flatnonzero(np.diff(lengths, prepend=0)), len(lengths)]):
        entries, pairs = slice(*totals.indptr[[first, last]]), slice(*first_pairs[[first, last]])
        values, rows = (each[entries].reshape(last - first, -1).T for each in (totals.data, totals.indices))
        _write_pairs(values, rows.astype(index_type, copy=False), size, products[pairs], places[pairs])
    return bin_sums(places, products[None], size**2).reshape(size, size)


def _write_pairs(values: Floats, rows: Ints, size: int, products: Floats, places: Ints) -> None:
    """The product of each two values in a column, and its place in a flat matrix (size, size)."""
    length, lags = len(values), len(values) // 2 + 1
    lagged_values, lagged_rows = (around_ring(each).reshape(lags, -1) for each in (values, rows))
    by_lag = np.multiply(lagged_values, lagged_values[0], out=products.reshape(lags, -1))
    np.add(lagged_rows, lagged_rows[0] * size, out=places.reshape(lags, -1))
    # A value meets itself, and one that is just opposite, in both orders already.
    by_lag[0] /= 2
    if length % 2 == 0:
        by_lag[-1] /= 2
