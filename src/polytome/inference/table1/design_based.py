"""Tests that groups differ, in a survey or a sample of clusters.

Means and shares are written as the maxima of least-squares likelihoods, so that the variance of a fit serves them too.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from polytome.arrays import Array, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk, Likelihood, Total
from polytome.engine.variance.base import Variance
from polytome.engine.variance.kinds import estimate_variance
from polytome.engine.variance.scores import Scores
from polytome.formula.expressions import Expression
from polytome.inference.table1.differences import GroupTest, f_test, pearson_statistic
from polytome.inference.table1.rows import GroupedSample, Rows
from polytome.inference.table1.summaries import Moments, group_sizes, pooled_moments

MOST_CELLS = 2_000
"""The covariance of so many shares takes a few seconds to work with."""
_TOO_FEW_PSUS = "there are too few PSUs"
# A covariance that is this small, beside that of simple random sampling, is rounding.
_ROUNDING = 1e-10


@dataclass(frozen=True)
class _Cells:
    """The parameter that each row belongs to."""

    codes: Ints

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Array | slice) -> "_Cells":
        return _Cells(self.codes[rows])


def _codes(chunk: Chunk) -> Ints:
    assert isinstance(chunk.x, _Cells)
    return chunk.x.codes


def _weights(weights: Floats | None, chunk: Chunk) -> Floats:
    return np.ones(len(chunk)) if weights is None else weights


class _Averages(Likelihood):
    """Minus half a weighted sum of squares."""

    concave = True

    def __init__(self, size: int) -> None:
        self.size = size

    def total(self, theta: Floats, chunks: Chunks[Chunk], information: bool) -> Total:
        return chunks.reduce(lambda chunk: self._of_chunk(theta, chunk))

    @abstractmethod
    def _of_chunk(self, theta: Floats, chunk: Chunk) -> Total: ...

    def _sums(self, chunk: Chunk, values: Floats) -> Floats:
        return np.bincount(_codes(chunk), values, self.size).astype(float)

    def _unit_sums(self, chunk: Chunk, values: Floats, count: int) -> Floats:
        places = np.asarray(chunk.units, np.intp) * self.size + _codes(chunk)
        return np.bincount(places, values, count * self.size).astype(float, copy=False).reshape(count, self.size)


class _GroupMeans(_Averages):
    """A row's score is its residual, in the place of its group."""

    def _residuals(self, theta: Floats, chunk: Chunk) -> Floats:
        return chunk.y - theta[_codes(chunk)]

    def _of_chunk(self, theta: Floats, chunk: Chunk) -> Total:
        weights, residuals = _weights(chunk.weights, chunk), self._residuals(theta, chunk)
        gradient = self._sums(chunk, weights * residuals)
        return Total(-float(weights @ residuals**2) / 2, gradient, np.diag(self._sums(chunk, weights)))

    def score_products(self, theta: Floats, chunk: Chunk, weights: Floats | None) -> Floats:
        return np.diag(self._sums(chunk, _weights(weights, chunk) * self._residuals(theta, chunk) ** 2))

    def score_totals(self, theta: Floats, chunk: Chunk, count: int) -> Floats:
        return self._unit_sums(chunk, _weights(chunk.weights, chunk) * self._residuals(theta, chunk), count)


class _CellShares(_Averages):
    """A row's score is the indicator of its cell, less the shares."""

    def _of_chunk(self, theta: Floats, chunk: Chunk) -> Total:
        sums = self._sums(chunk, _weights(chunk.weights, chunk))
        weight = sums.sum()
        squares = weight * (1 + theta @ theta) - 2 * sums @ theta
        return Total(-float(squares) / 2, sums - weight * theta, weight * np.eye(self.size))

    def score_products(self, theta: Floats, chunk: Chunk, weights: Floats | None) -> Floats:
        sums = self._sums(chunk, _weights(weights, chunk))
        cross = np.outer(sums, theta)
        return np.diag(sums) - cross - cross.T + sums.sum() * np.outer(theta, theta)

    def score_totals(self, theta: Floats, chunk: Chunk, count: int) -> Floats:
        sums = self._unit_sums(chunk, _weights(chunk.weights, chunk), count)
        return sums - np.outer(sums.sum(axis=1), theta)


class _Encoded(NamedTuple):
    codes: Ints
    """Each row's parameter. A row with -1 keeps only its place in the design, as one outside any domain does."""
    values: Floats


class _Sampling(NamedTuple):
    variance: Variance
    scores: Scores
    df: int
    """The design's degrees of freedom, in the rows that have a parameter."""


def _sampling(
    sample: GroupedSample, likelihood: _Averages, theta: Floats, encode: Callable[[Rows], _Encoded]
) -> _Sampling:
    spec, survey = sample.specification, sample.survey
    by_frequency = spec.weighting.by_frequency
    sizes = sample.total(group_sizes)
    unit = 1.0 if by_frequency else sizes.weight.sum() / sizes.rows.sum()

    def chunk_of(rows: Rows) -> Chunk:
        codes, values = encode(rows)
        weights = None if rows.weights is None else rows.weights / unit
        chunk = Chunk(_Cells(codes), values, weights, units=rows.units, replicates=rows.table.replicates)
        return chunk if codes.min(initial=0) >= 0 else chunk.take(np.flatnonzero(codes >= 0))

    chunks = sample.chunks.map(chunk_of) if sample.chunks.in_memory else sample.chunks.view(chunk_of)
    total = likelihood.total(theta, chunks, True)
    inverse = np.diag(1 / total.information.diagonal())
    scores = Scores(likelihood, theta, inverse, chunks, survey, by_frequency, chunks.reduce(len), len(theta), unit)
    variance = estimate_variance(spec, scores, total.value)
    if survey is None:
        return _Sampling(variance, scores, int(variance.df or 0))
    rows = chunks.reduce(lambda chunk: np.bincount(np.asarray(chunk.units), minlength=len(survey.strata)))
    psus = np.bincount(survey.strata, rows > 0 if spec.cluster else rows).astype(float)
    return _Sampling(variance, scores, replace(survey, psus_used=psus).df)


def means_test(
    sample: GroupedSample,
    values_of: Callable[[Rows], Floats],
    groups: Sequence[Moments],
    method: str,
    of_ranks: bool = False,
) -> GroupTest:
    """Wald's F that the groups' means are equal, with the design's degrees of freedom less the restrictions.

    The test of ranks is Lumley and Scott's (2013), which is linearised under replicate weights too.
    """
    filled = [group for group in groups if group.rows]
    places = np.cumsum([group.rows > 0 for group in groups]) - 1
    # The tolerances of refits are for values of order one.
    pooled = pooled_moments(filled)
    centre, spread = pooled.mean, np.sqrt(pooled.squares / pooled.weight)

    def encode(rows: Rows) -> _Encoded:
        values = (values_of(rows) - centre) / spread
        return _Encoded(np.where(np.isnan(values), -1, places[rows.groups]), values)

    means = (np.array([group.mean for group in filled]) - centre) / spread
    variance, scores, design_df = _sampling(sample, _GroupMeans(len(filled)), means, encode)
    restrictions = len(filled) - 1
    if design_df <= restrictions:
        return GroupTest(note=_TOO_FEW_PSUS)
    contrasts = helmert(len(filled))
    if variance.cannot_estimate(contrasts).any():
        return GroupTest(note="a group lies within one PSU, or does not vary")
    covariance = contrasts @ (variance.sandwich(scores) if of_ranks else variance.covariance) @ contrasts.T
    if np.linalg.eigvalsh(covariance)[0] * pooled.rows < _ROUNDING:
        return GroupTest(note="its means have no sampling variance")
    differences = contrasts @ means
    statistic = differences @ np.linalg.solve(covariance, differences) / restrictions
    return f_test(method, statistic, restrictions, design_df - restrictions)


def rao_scott_test(sample: GroupedSample, variable: Expression, levels: Sequence[str], weights: Floats) -> GroupTest:
    """Pearson's statistic with the second-order correction of Rao and Scott (1984), as an F.

    `weights` is the weighted table of levels by groups.
    """
    filled = weights.any(axis=0)
    table = weights[:, filled] / weights.sum()
    if table.size > MOST_CELLS:
        return GroupTest(note=f"its table has over {MOST_CELLS:,} cells")
    occupied = weights > 0
    # A further level, of no cell, serves the code of a missing value.
    cells = np.full((len(levels) + 1, sample.size), -1)
    cells[:-1][occupied] = np.arange(np.count_nonzero(occupied))
    places = {level: place for place, level in enumerate(levels)}

    def encode(rows: Rows) -> _Encoded:
        column = rows.factor(variable)
        lookup = np.array([*(places.get(label, -1) for label in column.labels), -1])
        return _Encoded(cells[lookup[column.codes], rows.groups], np.zeros(len(column)))

    shares = table[table > 0]
    variance, _, df = _sampling(sample, _CellShares(len(shares)), shares, encode)
    if df < 1:
        return GroupTest(note=_TOO_FEW_PSUS)
    # The interactions of a log-linear model, and their derivatives in the shares.
    interactions = np.kron(helmert(table.shape[0]), helmert(table.shape[1]))[:, table.ravel() > 0]
    gradient = interactions / shares
    of_one_random_row = gradient @ interactions.T
    # Its eigenvalues are the generalised design effects over the sample's size, which cancels that in Pearson's.
    effects = np.linalg.pinv(of_one_random_row, hermitian=True) @ gradient @ variance.covariance @ gradient.T
    total_effect = np.trace(effects)
    if total_effect * sample.total(group_sizes).rows.sum() < _ROUNDING:
        return GroupTest(note="its shares have no sampling variance")
    effective_df = total_effect**2 / np.vdot(effects, effects.T)
    return f_test(
        "Rao-Scott chi-squared test", pearson_statistic(table) / total_effect, effective_df, effective_df * df
    )
