"""Where the climb starts. Among large groups the likelihood is convex far above the spread, and a climb is slow."""

from functools import partial

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.chunks.threads import sum_blocks
from polytome.engine.likelihood import Chunk
from polytome.linalg.bins import bin_sums
from polytome.models.mixed.likelihoods.base import MixedLikelihood
from polytome.models.mixed.likelihoods.derivatives import pair_loadings
from polytome.models.mixed.rows import factor_rows

# Smaller groups say too little about their own effects for the usual start to be far off.
_LARGE_GROUP = 20


def start_from(likelihood: MixedLikelihood, fixed: Floats, chunks: Chunks[Chunk], wider: float = 1.0) -> Floats:
    """Theta with these fixed parameters, and `wider` times the usual spreads or, if less, those of the residuals."""
    theta = likelihood.start(fixed, wider)
    for index, (factor, place) in enumerate(zip(likelihood.factors, likelihood.places, strict=True)):
        if factor.sizes.mean >= _LARGE_GROUP:
            squares, groups = chunks.reduce(partial(_moments, likelihood, fixed, index))
            # Each group counts once, or a few large ones could hide the peak that the others make further out.
            spreads = np.sqrt(np.divide(squares, groups, out=np.full(len(groups), np.inf), where=groups > 0))
            theta[place] = np.fmin(theta[place], wider * np.diag(spreads)[factor.entries])
    return theta


@np.errstate(all="ignore")
def _moments(likelihood: MixedLikelihood, fixed: Floats, index: int, chunk: Chunk) -> Floats:
    """For each effect: the sum over groups of its square and variance after one Newton step, and their number."""
    rows, directions, family = likelihood.rows, likelihood.directions, likelihood.family
    prepared, along = rows.prepare(fixed), pair_loadings(family, directions, directions).diagonal().T

    def of_block(part: slice) -> tuple[Floats, Floats]:
        block = chunk.take(part)
        codes, count, columns = factor_rows(block)[index]
        _, first, curvature = family.terms(block.y, rows.predictors(prepared, block))
        weighted = columns if block.weights is None else columns * block.weights
        scores = (directions.T @ first)[:, None] * weighted
        information = np.abs(along @ curvature)[:, None] * weighted * columns
        shape = len(columns) * directions.shape[1], len(codes)
        return bin_sums(codes, scores.reshape(shape), count), bin_sums(codes, information.reshape(shape), count)

    scores, information = sum_blocks(of_block, len(chunk), rows.block_rows(information=True))
    is_informed = information > 0
    squares = (scores / information) ** 2 + 1 / information
    return np.array([squares.sum(axis=1, where=is_informed), is_informed.sum(axis=1)])
