"""The likelihood of matched sets, given each one's number of events."""

import numpy as np

from polytome.arrays import Bools, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk, Likelihood, Separable, Total
from polytome.models.fixed_effects.matched.recursion import Walk
from polytome.models.fixed_effects.matched.sets import sets_of


def contested(chunk: Chunk) -> Bools:
    """The places (J, n) whose outcome is in doubt. Separation settles a row once all of its pairs have diverged."""
    sets = sets_of(chunk)
    present = np.isfinite(sets.offset)
    if chunk.divergence is None:
        return present
    open_pairs = (chunk.divergence == 0) & np.isfinite(sets.pairs(sets.offset))
    by_place = open_pairs.reshape(sets.rises, len(present) - sets.rises, len(sets))
    return np.vstack([by_place.any(axis=1), by_place.any(axis=0)])


class MatchedLikelihood(Likelihood, Separable):
    """An observation is a set. An index is a non-event's predictor less that of an event in its set."""

    concave = True
    information_cost = 2.3

    def __init__(self, size: int) -> None:
        self.size = size

    def walk(self, theta: Floats, chunk: Chunk) -> Walk:
        sets = sets_of(chunk)
        offset = sets.offset if chunk.divergence is None else np.where(contested(chunk), sets.offset, -np.inf)
        return Walk(np.tensordot(theta, sets.x, 1) + offset, sets.rises)

    def total(self, theta: Floats, chunks: Chunks[Chunk], information: bool) -> Total:
        def of_piece(chunk: Chunk) -> Total:
            x, weights = sets_of(chunk).x, np.ones(len(chunk)) if chunk.weights is None else chunk.weights
            with np.errstate(all="ignore"):
                walk = self.walk(theta, chunk)
                chances, later = walk.expectations(x if information else x[:0])
                means = np.einsum("pjn,jn->pn", x, chances)
                total = Total(float(walk.logliks() @ weights), -means @ weights)
                if not information:
                    return total
                # The information is the variance of the sum of x over the switches. This is half its second moment.
                later += x * (chances / 2)
                if chunk.weights is not None:
                    later *= weights
                half = x.reshape(self.size, chances.size) @ later.reshape(self.size, chances.size).T
                return total._replace(information=half + half.T - (means * weights) @ means.T)

        return chunks.reduce(of_piece)

    def scores(self, theta: Floats, chunk: Chunk) -> Floats:
        x = sets_of(chunk).x
        return -np.einsum("pjn,jn->pn", x, self.walk(theta, chunk).expectations(x[:0])[0])

    # Separation

    def linear_indices(self, directions: Floats, chunk: Chunk) -> Floats:
        sets = sets_of(chunk)
        return sets.pairs(np.tensordot(directions, sets.x, 1))

    def recession_signs(self, theta: Floats, chunk: Chunk) -> Floats:
        sets = sets_of(chunk)
        return np.where(np.isfinite(sets.pairs(sets.offset)), -1.0, np.nan)

    def index_forms(self, chunk: Chunk, which: Ints) -> Floats:
        sets, each = sets_of(chunk), np.arange(len(chunk))
        rise, fall = np.divmod(which, len(sets.offset) - sets.rises)
        return (sets.x[:, rise, each] + sets.x[:, sets.rises + fall, each]).T

    def index_gram(self, theta: Floats, chunk: Chunk) -> Floats:
        """The cross-product of the features' differences from one contested row of each set."""
        sets, doubtful = sets_of(chunk), contested(chunk)
        differences = sets.x
        if chunk.divergence is not None:
            aligned = sets.x * np.where(np.arange(len(doubtful)) < sets.rises, -1.0, 1.0)[:, None]
            differences = (aligned - aligned[:, doubtful.argmax(axis=0), np.arange(len(sets))][:, None]) * doubtful
        flat = differences.reshape(self.size, doubtful.size)
        return flat @ flat.T
