"""Starts for a model that gives each level a score, from the canonical correlations of levels and predictors.

With weak effects these are the estimates themselves: the best rank-one part of a multinomial logit's first step.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy import linalg

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.design.matrix import Sums
from polytome.engine.likelihood import Chunk
from polytome.engine.maximise import maximise
from polytome.engine.optimum import Optimum
from polytome.errors import ConvergenceError
from polytome.linalg.arrowhead import submatrix
from polytome.linalg.cholesky import Solver
from polytome.models.aliasing import MOST_NAMED
from polytome.models.fitted import Sample
from polytome.models.rowwise.notes import empty_cells
from polytome.models.rowwise.start import starting_values
from polytome.models.rowwise.structure import RowStructure

# A further dimension is tried if it explains at least this share of what the first does.
_RIVAL_SHARE = 0.25
_MOST_DIMENSIONS = 3
# Scores that put the anchor this near the first level, beside the others, are too large to start from.
_LEAST_UNIT = 0.02

M = TypeVar("M", bound=RowStructure)


def maximise_with_scores(model: M, sample: Sample) -> tuple[M, Sample, Optimum]:
    """The model in the parameters that suit its rows, the sample with a start in them, and the highest peak."""
    nearby: list[Floats] = []
    if model.layout.features.any():
        model, nearby = _anchored_with_starts(model, sample.compact)
    else:
        model = replace(model, family=model.family.without_slopes)
    sample = replace(sample, start=starting_values(model.likelihood, sample.pilot or sample.compact))
    try:
        return model, sample, maximise(model.objective, sample.compact, sample.start, sample.pilot, nearby)
    except ConvergenceError as error:
        if not (cells := empty_cells(model, sample.tables, model.schema.terms)):
            raise
        cause = "; ".join(cell.cause for cell in cells[:MOST_NAMED])
        raise ConvergenceError(
            f"The scores of the levels have no finite estimates: {cause}. "
            "Merge levels with `recode`, or use `multinomial`, which reports all that is still identified."
        ) from error


def _anchored_with_starts(model: M, chunks: Chunks[Chunk]) -> tuple[M, list[Floats]]:
    """The model with its scores fixed at a level that suits the data, and a start for each leading dimension."""
    features, storage, levels = model.layout.wide[0], model.design.storage, np.arange(len(model.outcomes))

    def sums(chunk: Chunk) -> tuple[Sums, Sums]:
        weights = np.ones(len(chunk)) if chunk.weights is None else chunk.weights
        by_level = chunk.matrix.sums((chunk.y == levels[:, None]) * weights)
        return by_level, chunk.matrix.cross_sums(weights[None])

    by_level, cross = chunks.reduce(sums)
    totals = storage.collect(by_level)[:, features]
    tally = np.maximum(totals[:, 0], np.finfo(float).eps * totals[:, 0].sum())
    shares = tally / tally.sum()
    solver = Solver(submatrix(storage.collect_compactly(cross), features), np.ones(len(features), bool))
    residuals = (totals - np.outer(shares, totals.sum(axis=0))) / np.sqrt(shares)[:, None]
    slopes = np.array([solver.solve(row) for row in residuals])
    explained, vectors = linalg.eigh(residuals @ slopes.T)
    leading = [each for each in levels[::-1][:_MOST_DIMENSIONS] if explained[each] > _RIVAL_SHARE * explained[-1]]
    starts: list[Floats] = []
    for dimension in leading:
        scores = vectors[:, dimension] / np.sqrt(shares)
        scores -= scores[0]
        if dimension == leading[0]:
            model = replace(model, family=model.family.anchored(scores))
        with np.errstate(all="ignore"):
            constants, unit = model.family.with_scores(tally, scores)
        if abs(unit) > _LEAST_UNIT * np.abs(scores).max():
            wide = unit * vectors[:, dimension] @ slopes
            wide[0] += constants[0]
            starts.append(np.concatenate([wide, constants[1:]]))
    return model, starts
