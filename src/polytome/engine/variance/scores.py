"""Sums of a likelihood's scores, from which the middle of every sandwich is made."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.design.survey import Survey
from polytome.engine.likelihood import Chunk, Likelihood
from polytome.linalg.arrowhead import LowRank

# Cluster totals of at most this many numbers are held at once. More clusters are taken in batches.
_MOST_TOTALS = 8_000_000
# With fewer parameters, a dense product of the totals is quick however many of them are zero.
_SPARSE_FROM = 1_000
# Sparsity is judged on this many clusters. It pays where they hold no more numbers than one dense cluster would.
_CLUSTERS_INSPECTED = 50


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

    def unit_totals(self) -> Iterator[tuple[slice, Floats]]:
        """Batches of the design's units, each with the total weighted score of every unit: (units, parameters)."""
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
