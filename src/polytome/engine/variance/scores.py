"""Sums of a likelihood's scores, from which the middle of every sandwich is made."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from itertools import starmap
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.threads import add, map_threads
from polytome.design.survey import Survey
from polytome.engine.likelihood import Chunk, Likelihood
from polytome.engine.variance.row_pairs import FactoredScores, RowPairs
from polytome.linalg.arrowhead import LowRank
from polytome.linalg.roots import root_of

# Cluster totals of at most this many numbers are held at once. More clusters are taken in batches.
_MOST_TOTALS = 8_000_000
# The totals of a table in memory are shared out among the threads in batches of this many numbers, which stay in cache.
_BATCH_TOTALS = 500_000
# With fewer parameters, bringing a batch's rows together costs more than it saves.
_BATCHES_FROM = 50
# With fewer parameters, a dense product of the totals is quick however many of them are zero.
_SPARSE_FROM = 1_000
# Sparsity is judged on this many clusters. It pays where they hold no more numbers than one dense cluster would.
_CLUSTERS_INSPECTED = 50

R = TypeVar("R")


@dataclass(frozen=True)
class Scores:
    """A likelihood at its estimate, on the rows of a sample: all that a sandwich needs."""

    likelihood: Likelihood
    theta: Floats
    inverse: Floats | LowRank
    """The inverse of the information, which is the sandwich's bread."""
    chunks: Chunks[Chunk]
    survey: Survey | None
    frequencies: bool
    """Whether a weight repeats an observation. Any other weight scales its score."""
    observations: float
    parameters: int
    """With `observations`, for corrections to small samples."""
    weight_unit: float = 1.0
    """What the chunks' weights were divided by. This and the rest are for replicates."""
    replicate_scales: Floats | None = field(default=None, kw_only=True)
    """The multipliers of the replicates' squared deviations."""
    start: Floats | None = None
    """Parameters that are safe to start from on any rows."""
    deviations: Callable[[Floats], Floats] | None = None
    """From replicates' estimates to their deviations from theta, if those are not plain differences."""
    penalised: Likelihood | None = None
    """What the fit maximised, if that was the likelihood with a penalty."""
    fixed: Ints = field(default_factory=lambda: np.zeros(0, np.intp))
    """The entries of theta that no replicate moves."""

    @property
    def design(self) -> Survey:
        assert self.survey is not None, "clustered and design-based errors need the sample's units"
        return self.survey

    @property
    def root(self) -> Floats | None:
        """That of `inverse`, if stiff rows have made the fit end in square-root form."""
        root = root_of(self.inverse)
        return root if root is not None and self.likelihood.has_information_root else None

    @property
    def cluster_correction(self) -> float:
        """(n - 1) / (n - K). Effects that lie within the clusters are not among the K parameters."""
        likelihood = self.likelihood
        counted = likelihood.clustered_parameters if likelihood.eliminated else self.parameters
        return (self.observations - 1) / max(self.observations - counted, 1)

    def products(self, factors: Callable[[Chunk], Floats] | None = None) -> Floats:
        """The sum of each observation's weighted score times its transpose, and times its factor."""
        # These travel to the rows, so they must not hold `self`.
        likelihood, theta, power = self.likelihood, self.theta, 1 if self.frequencies else 2

        def of_chunk(chunk: Chunk) -> Floats:
            weights = None if chunk.weights is None else chunk.weights**power
            if factors is not None:
                weights = factors(chunk) if weights is None else weights * factors(chunk)
            return likelihood.score_products(theta, chunk, weights)

        return self.chunks.reduce(of_chunk)

    def unit_products(self) -> Floats:
        """The sum of each unit's total weighted score times its transpose."""
        if isinstance(self.likelihood, FactoredScores) and (chunk := self._table_of_many_units) is not None:
            pairs = RowPairs(self.likelihood, chunk, len(self.design.strata))
            if pairs.pays:
                return pairs.products(self.theta)
        return reduce(add, self.of_unit_totals(lambda _, totals: cross_product(totals)))

    def of_unit_totals(self, function: Callable[[slice, Floats], R]) -> Iterator[R]:
        """A function of each batch of the design's units, and of their total weighted scores (units, parameters)."""
        count, size = len(self.design.strata), self.likelihood.size
        # The product of a larger matrix is better left to the threads of BLAS.
        if size >= _SPARSE_FROM or (chunk := self._table_of_many_units) is None:
            return starmap(function, self._totals_by_pass())
        step = _BATCH_TOTALS // size
        firsts = range(0, count, step)
        batch_of_unit = (np.arange(count) // step).astype(np.min_scalar_type(len(firsts)))
        batch_of_row = batch_of_unit.take(np.asarray(chunk.units))
        # NumPy sorts narrow integers by radix, in linear time.
        order = np.argsort(batch_of_row, kind="stable")
        rows_of_batch = np.split(order, np.cumsum(np.bincount(batch_of_row, minlength=len(firsts)))[:-1])

        def of_batch(first: int) -> R:
            units, rows = slice(first, min(first + step, count)), rows_of_batch[first // step]
            if not len(rows):
                return function(units, np.zeros((units.stop - first, size)))
            own = chunk.take(rows)
            renumbered = replace(own, units=np.asarray(own.units) - first)
            return function(units, self.likelihood.score_totals(self.theta, renumbered, units.stop - first))

        return map_threads(of_batch, firsts)

    @cached_property
    def _table_of_many_units(self) -> Chunk | None:
        """The rows, if they are one chunk in memory, and the totals of their units would fill several batches."""
        size = self.likelihood.size
        if not self.chunks.in_memory or size < _BATCHES_FROM or len(self.design.strata) * size <= 2 * _BATCH_TOTALS:
            return None
        first, *others = self.chunks.results(lambda chunk: chunk)
        return None if others else first

    def _totals_by_pass(self) -> Iterator[tuple[slice, Floats]]:
        """As many units as memory allows in each pass over the chunks."""
        count, size = len(self.design.strata), self.likelihood.size
        batch = max(_MOST_TOTALS // max(size, 1), 1)
        if count <= batch:
            yield slice(0, count), self.chunks.reduce(partial(self.likelihood.score_totals, self.theta, count=count))
            return
        for start in range(0, count, batch):
            units = slice(start, min(start + batch, count))
            totals = np.zeros((units.stop - start, size), order="F")
            for present, sums in self.chunks.results(partial(_present_totals, self.likelihood, self.theta, units)):
                totals[slice(None) if len(present) == len(totals) else present] += sums
            yield units, totals


def _present_totals(likelihood: Likelihood, theta: Floats, units: slice, chunk: Chunk) -> tuple[Ints, Floats]:
    """Totals only for those of `units` that the chunk has, or the work would grow as chunks times clusters."""
    codes = np.asarray(chunk.units) - units.start
    rows = np.flatnonzero((codes >= 0) & (codes < units.stop - units.start))
    if not len(rows):
        return rows, np.zeros((0, likelihood.size))
    is_present = np.bincount(codes[rows]) > 0
    present = np.flatnonzero(is_present)
    renumbered = replace(chunk.take(rows), units=(np.cumsum(is_present) - 1)[codes[rows]])
    return present, likelihood.score_totals(theta, renumbered, len(present))


def cross_product(totals: Floats) -> Floats:
    """totals' totals. Where a wide factor is nested in the clusters, nearly all of the totals are zero."""
    clusters, size = totals.shape
    if size < _SPARSE_FROM or np.count_nonzero(totals[:: clusters // _CLUSTERS_INSPECTED + 1]) > size:
        return totals.T @ totals
    sparse = csr_array(totals.T)
    return (sparse @ sparse.T).toarray()
