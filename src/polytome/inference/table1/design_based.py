"""Tests that groups differ, in a survey or a sample of clusters.

Means and shares are written as the maxima of least-squares likelihoods, so that the variance of a fit serves them too.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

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
from polytome.inference.table1.summaries import Moments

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
        return np.bincount(_codes(chunk), values, self.size)

    def _unit_sums(self, chunk: Chunk, values: Floats, count: int) -> Floats:
        places = np.asarray(chunk.units, np.intp) * self.size + _codes(chunk)
        return np.bincount(places, values, count * self.size).reshape(count, self.size)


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


def _chunk(rows: Rows, codes: Ints, values: Floats) -> Chunk:
    """The rows whose code is not negative. The others keep their place in the design, as those of any domain do."""
    chunk = Chunk(_Cells(codes), values, rows.weights, units=rows.units)
    return chunk if codes.min(initial=0) >= 0 else chunk.take(np.flatnonzero(codes >= 0))


def _kept_if_in_memory(sample: GroupedSample, encode: Callable[[Rows], Chunk]) -> Chunks[Chunk]:
    return sample.chunks.map(encode) if sample.chunks.in_memory else sample.chunks.view(encode)


def _variance(
    sample: GroupedSample, likelihood: _Averages, theta: Floats, information: Floats, chunks: Chunks[Chunk]
) -> Variance:
    """`information` is the diagonal, which is all that there is."""
    spec = sample.specification
    inverse = np.diag(1 / information)
    observations = chunks.reduce(len)
    frequencies = spec.weighting.by_frequency
    scores = Scores(likelihood, theta, inverse, chunks, sample.survey, frequencies, observations, likelihood.size)
    return estimate_variance(spec, scores, likelihood.total(theta, chunks, False).value)


def _design_df(sample: GroupedSample, chunks: Chunks[Chunk]) -> int:
    """PSUs less strata, among those that have one of these rows."""
    survey = sample.survey
    assert survey is not None
    units = len(survey.strata)
    rows = chunks.reduce(lambda chunk: np.bincount(np.asarray(chunk.units), minlength=units))
    psus = np.bincount(survey.strata, rows > 0 if sample.specification.cluster else rows)
    return replace(survey, psus_used=psus).df


def means_test(
    sample: GroupedSample, values_of: Callable[[Rows], Floats], groups: Sequence[Moments], method: str
) -> GroupTest:
    """Wald's F that the groups' means are equal, with the design's degrees of freedom less the restrictions."""
    filled = [group for group in groups if group.rows]
    places = np.cumsum([group.rows > 0 for group in groups]) - 1

    def encode(rows: Rows) -> Chunk:
        values = values_of(rows)
        return _chunk(rows, np.where(np.isnan(values), -1, places[rows.groups]), values)

    chunks = _kept_if_in_memory(sample, encode)
    means = np.array([group.mean for group in filled])
    weights = np.array([group.weight for group in filled])
    restrictions = len(filled) - 1
    df = _design_df(sample, chunks) - restrictions
    if df < 1:
        return GroupTest(note=_TOO_FEW_PSUS)
    variance = _variance(sample, _GroupMeans(len(filled)), means, weights, chunks)
    contrasts = helmert(len(filled))
    if variance.cannot_estimate(contrasts).any():
        return GroupTest(note="a group lies within one PSU, or does not vary")
    covariance = contrasts @ variance.covariance @ contrasts.T
    if np.linalg.matrix_rank(covariance, hermitian=True) < restrictions:
        return GroupTest(note="its means have no sampling variance")
    differences = contrasts @ means
    return f_test(method, differences @ np.linalg.solve(covariance, differences) / restrictions, restrictions, df)


def rao_scott_test(sample: GroupedSample, variable: Expression, levels: Sequence[str], weights: Floats) -> GroupTest:
    """Pearson's statistic with the second-order correction of Rao and Scott (1984), as an F.

    `weights` is the weighted table of levels by groups.
    """
    filled = weights.any(axis=0)
    table = weights[:, filled] / weights.sum()
    if table.size > MOST_CELLS:
        return GroupTest(note=f"its table has over {MOST_CELLS:,} cells")
    assert sample.survey is not None
    if (df := sample.survey.df) < 1:
        return GroupTest(note=_TOO_FEW_PSUS)
    occupied = weights > 0
    # A further level, of no cell, serves the code of a missing value.
    cells = np.full((len(levels) + 1, sample.size), -1)
    cells[:-1][occupied] = np.arange(np.count_nonzero(occupied))
    places = {level: place for place, level in enumerate(levels)}

    def encode(rows: Rows) -> Chunk:
        column = rows.factor(variable)
        lookup = np.array([*(places.get(label, -1) for label in column.labels), -1])
        return _chunk(rows, cells[lookup[column.codes], rows.groups], np.zeros(len(column)))

    shares = table[table > 0]
    information = np.full(len(shares), weights.sum())
    variance = _variance(sample, _CellShares(len(shares)), shares, information, _kept_if_in_memory(sample, encode))
    # The interactions of a log-linear model, and their derivatives in the shares.
    interactions = np.kron(helmert(table.shape[0]), helmert(table.shape[1]))[:, table.ravel() > 0]
    gradient = interactions / shares
    of_one_random_row = gradient @ interactions.T
    # Its eigenvalues are the generalised design effects over the sample's size, which cancels that in Pearson's.
    effects = np.linalg.pinv(of_one_random_row, hermitian=True) @ gradient @ variance.covariance @ gradient.T
    total_effect = np.trace(effects)
    if total_effect * sample.survey.psus.sum() < _ROUNDING:
        return GroupTest(note="its shares have no sampling variance")
    effective_df = total_effect**2 / np.vdot(effects, effects.T)
    return f_test(
        "Rao-Scott chi-squared test", pearson_statistic(table) / total_effect, effective_df, effective_df * df
    )
