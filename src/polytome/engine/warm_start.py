"""Quicker stand-ins for a large table: an exact table of counts, its rows sorted, or a sample to start from."""

from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.design.matrix import Matrix
from polytome.engine.extremes import Columns, spread_of
from polytome.engine.likelihood import Chunk, Likelihood

# A sample holds one row in this many.
_STRIDE = 12
# A level with fewer rows is kept whole. An outcome needs four times as many, since every term is crossed with it.
_RARE_LEVEL = 200
_RARE_OUTCOME = 4 * _RARE_LEVEL
FEWEST_ROWS = 24_000
"""On fewer rows a sample saves less than it costs."""
FEWEST_DEAR_ROWS = 5_000
"""The same, where each row needs an integral."""
_ROWS_PER_PARAMETER = 20
# With fewer, a sample overstates the rounding of the information too much to show that it is harmless.
_ROWS_PER_COLUMN = 50
# A sample of a sample pays only with this many times those rows.
_CLOSE_START = 3
# Sampling alone represents the values within this many standard deviations well enough.
_FAR = 8
# Rows beyond this many of a sample's most extreme values are kept whole: some fifty at each end of a column.
_EXTREME_RANK = 4
# Grouping fewer rows than this saves nothing.
_FEWEST_TO_COLLAPSE = 256

_smaller_samples: WeakKeyDictionary[Chunks[Chunk], Chunks[Chunk] | None] = WeakKeyDictionary()
"""By pilot. Each serves the check of the rank, the climb and any refits."""


def collapsed(chunk: Chunk) -> Chunk:
    """Where all predictors are factors and the outcome takes few values, one weighted row per pattern."""
    x, y = chunk.matrix, chunk.y
    only_factors = len(x.dense) == 1 and len(x.cells) <= 1 and all(by is None for by in x.multipliers)
    if not only_factors or chunk.offset is not None or y.ndim > 1 or len(y) < _FEWEST_TO_COLLAPSE:
        return chunk
    if y.min() < 0 or (y.dtype.kind == "f" and (y != np.rint(y)).any()):
        return chunk
    values = int(y.max()) + 1
    patterns = values * (x.storage.groups[0].shape[1] if x.cells else 1)
    if patterns > 2 * len(y):
        return chunk
    keys = y.astype(np.intp)
    if x.cells:
        keys += np.multiply(x.cells[0], values, dtype=np.intp)
    weights = np.bincount(keys, chunk.weights)
    present = np.flatnonzero(weights)
    cells, outcomes = np.divmod(present, values)
    matrix = Matrix(x.storage, np.ones((1, len(present))), (cells,) if x.cells else (), x.multipliers)
    return Chunk(matrix, outcomes.astype(y.dtype), weights[present].astype(float))


def sorted_by_cell(chunk: Chunk) -> Chunk:
    """The same rows, with those of each combination of levels together."""
    return replace(chunk, units=None, replicates=None).take(np.lexsort(chunk.matrix.cells[::-1]))


def pilot_sample(
    chunks: Chunks[Chunk], parameters: int, extreme_in: Columns | None = None, fewest: float = FEWEST_ROWS
) -> Chunks[Chunk] | None:
    """About a twelfth of the rows, weighted up, with all rows of rare levels and outcomes. None if no saving.

    With `extreme_in`, it also holds the rows that are most extreme in those columns.
    """
    rows = chunks.reduce(len)
    if rows < _rows_needed(parameters, fewest):
        return None
    pilot = chunks.map(partial(_thinned, extreme_in))
    return pilot if pilot.reduce(len) < rows / 3 else None


def pilot_of_pilot(pilot: Chunks[Chunk], parameters: int) -> Chunks[Chunk] | None:
    """A sample of a sample, if it is still large enough to give a close start."""
    if pilot.reduce(len) < _rows_needed(_CLOSE_START * parameters):
        return None
    if pilot not in _smaller_samples:
        _smaller_samples[pilot] = pilot_sample(pilot, 0)
    return _smaller_samples[pilot]


def _rows_needed(parameters: int, fewest: float = FEWEST_ROWS) -> float:
    return max(fewest, _ROWS_PER_PARAMETER * _STRIDE * parameters)


def sample_of_columns(chunks: Chunks[Chunk]) -> Chunks[Chunk] | None:
    """A small weighted sample that stands for the right side, whatever the outcome. None if it would be too small."""
    columns = chunks.reduce(lambda chunk: chunk.x.storage.size if isinstance(chunk.x, Matrix) else 0, max)
    if chunks.reduce(len) < max(FEWEST_ROWS, 2 * _STRIDE * _ROWS_PER_COLUMN * columns):
        return None
    return chunks.map(partial(_thinned, None, stride=2 * _STRIDE, with_rare_outcomes=False))


def screening_samples(
    likelihood: Likelihood, chunks: Chunks[Chunk], pilot: Chunks[Chunk]
) -> tuple[Chunks[Chunk], Chunks[Chunk]]:
    """A pilot that misses no far value, and the sample to try starts on: a smaller one, or the same."""

    def columns(chunk: Chunk) -> Floats:
        covariates = likelihood.covariates(chunk)
        return covariates if chunk.weights is None else np.vstack([covariates, chunk.weights])

    def ends(chunk: Chunk) -> Floats:
        values = likelihood.covariates(chunk)
        return np.array([-values.min(axis=1, initial=np.inf), values.max(axis=1, initial=-np.inf)])

    screen = pilot_sample(pilot, likelihood.size, columns) or pilot
    spread = spread_of(likelihood.covariates, screen)
    distances = np.max(list(chunks.results(ends)), axis=0) + np.array([spread.mean, -spread.mean])
    weighted = chunks.reduce(lambda chunk: chunk.weights is not None)
    if weighted or (distances > _FAR * spread.deviation).any():
        pilot = chunks.map(partial(_thinned, columns))
        screen = pilot_sample(pilot, likelihood.size, columns) or pilot
    return pilot, screen


def _thinned(extreme_in: Columns | None, chunk: Chunk, stride: int = _STRIDE, with_rare_outcomes: bool = True) -> Chunk:
    # One row at random from each dozen: a fixed stride would fall in step with months or panels.
    runs = len(chunk) // stride
    rows = stride * np.arange(runs) + np.random.default_rng(0).integers(stride, size=runs)
    sample = chunk.take(rows)
    weights = np.full(runs, float(stride))
    kinds = _rare_levels(chunk, sample)
    if with_rare_outcomes:
        kinds += _rare_outcomes(chunk, sample)
    if extreme_in is not None:
        kinds.append(_extreme_rows(extreme_in(chunk), extreme_in(sample)))
    if kinds:
        certain = np.any(kinds, axis=0)
        keep = certain.copy()
        keep[rows] = True
        rows = np.flatnonzero(keep)
        sample = chunk.take(rows)
        weights = np.where(certain[rows], 1.0, stride)
    if sample.weights is not None:
        weights = weights * sample.weights
    return replace(sample, weights=weights, units=None, replicates=None)


def _rare_levels(chunk: Chunk, sample: Chunk) -> list[Bools]:
    """For each group of factors, the rows of any levels that the sample has few of."""
    rare = []
    if isinstance(chunk.x, Matrix):
        for group, cells, sampled in zip(chunk.x.storage.groups, chunk.x.cells, sample.matrix.cells, strict=True):
            counts = np.bincount(sampled, minlength=group.shape[1])
            few = np.any([np.bincount(term, counts)[term] < _RARE_LEVEL / _STRIDE for term in group], axis=0)
            if few.any():
                rare.append(few.take(cells))
    return rare


def _rare_outcomes(chunk: Chunk, sample: Chunk) -> list[Bools]:
    """The rows of any outcomes that the sample has few of, or none of at some level."""
    if chunk.y.ndim > 1 or chunk.y.dtype.kind not in "iu" or not len(chunk):
        return []
    few = np.bincount(sample.y, minlength=int(chunk.y.max()) + 1) < _RARE_OUTCOME / _STRIDE
    rare = [few.take(chunk.y)] if few.any() else []
    return rare + _unsampled_pairs(chunk, sample, len(few))


def _unsampled_pairs(chunk: Chunk, sample: Chunk, outcomes: int) -> list[Bools]:
    """The rows of each level and outcome that the sample never has together, and would take for separation."""
    if not isinstance(chunk.x, Matrix):
        return []
    found = []
    for group, cells, sampled in zip(chunk.x.storage.groups, chunk.x.cells, sample.matrix.cells, strict=True):
        if group.shape[1] * outcomes > len(chunk):
            continue
        unsampled = np.zeros((group.shape[1], outcomes), bool)
        for term in group:
            seen = np.zeros((chunk.x.storage.size + 1, outcomes), bool)
            seen[term[sampled], sample.y] = True
            unsampled |= ~seen[term]
        if unsampled.any():
            found.append(unsampled[cells, chunk.y])
    return found


def _extreme_rows(values: Floats, sampled: Floats) -> Bools:
    if sampled.shape[1] < 2 * _EXTREME_RANK:
        return np.ones(values.shape[1], bool)
    low, high = np.sort(sampled, axis=1)[:, [_EXTREME_RANK - 1, -_EXTREME_RANK]].T
    return np.any((values < low[:, None]) | (values > high[:, None]), axis=0)
