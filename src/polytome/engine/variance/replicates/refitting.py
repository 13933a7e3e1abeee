"""Fitting a model again with other weights: the one way in which every kind of replicate is estimated.

A replicate lies about a standard error from the full fit, and has about the same information. So all replicates start
there, and take quasi-Newton steps together, each pass over the rows serving them all. The few that this does not
settle, because they are separated, lack a level or meet a bound, are fitted alone, as are all under a penalty or with
stiff rows. Where a likelihood has several peaks, a replicate climbs the one that the full fit is on.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from polytome.arrays import Bools, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import LIKELIHOOD_NUMBERS
from polytome.chunks.progress import show
from polytome.chunks.threads import serial_blas, sum_blocks
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk, Likelihood, Reweighting
from polytome.engine.maximise import nearest_maximum
from polytome.engine.separation.cone import Limit
from polytome.engine.separation.detect import pinned
from polytome.engine.variance.refits import Refits
from polytome.engine.variance.replicates.schemes import Scheme
from polytome.engine.variance.replicates.together import climb_together
from polytome.engine.variance.scores import Scores
from polytome.errors import ConvergenceError
from polytome.linalg.cholesky import covariance_root
from polytome.linalg.forms import dense
from polytome.linalg.roots import null_space_of_root

# The replicates that climb together have at most so many parameters in all, which bounds their remembered steps.
_BATCH_PARAMETERS = 200_000
_MOST_TOGETHER = 1_000
# A direction with less than this share of the full sample's information has none.
_NO_INFORMATION = 1e-10
# A component of a unit vector below this is what rounding left of a zero.
_ROUNDING = 1e-8
_NOT_FINITE = "The information is not finite at the start."


def batch_size(parameters: int) -> int:
    return min(max(_BATCH_PARAMETERS // max(parameters, 1), 1), _MOST_TOGETHER)


def score_changes(scores: Scores, scheme: Scheme) -> Floats:
    """(replicates, size): how each replicate's weights change the gradient at the full sample's estimate."""
    likelihood, theta, chunks = scores.likelihood, scores.theta, scores.chunks
    batches = scheme.batches(batch_size(likelihood.size))
    gradients = np.vstack([likelihood.reweighted(theta[None], chunks, weights)[1] for _, weights in batches])
    return gradients - chunks.reduce(partial(_total_score, likelihood, theta))


def _total_score(likelihood: Likelihood, theta: Floats, chunk: Chunk) -> Floats:
    """The gradient, from a likelihood that may have nothing but scores."""
    return likelihood.score_totals(theta, replace(chunk, units=np.zeros(len(chunk), np.intp)), 1)[0]


def refit(scores: Scores, scheme: Scheme, dispersion: float = 1.0) -> Refits:
    """Every replicate's maximum. `dispersion` is the model's own ratio of the scores' variance to the information."""
    likelihood, count = scores.likelihood, len(scheme.scales)
    root = covariance_root(np.asarray(scores.inverse))
    # A replicate without a stiff row has nothing like the full fit's information.
    all_alone = scores.penalised is not None or scores.root is not None
    full_weight = scores.chunks.reduce(lambda chunk: len(chunk) if chunk.weights is None else chunk.weights.sum())
    thetas, gradients = np.empty((2, count, likelihood.size))
    shares = np.empty(count)
    limits = {}
    with serial_blas():
        for which, weights in scheme.batches(batch_size(likelihood.size)):
            show(f"Replicates {which[0] + 1:,} to {which[-1] + 1:,} of {count:,}")
            totals, zeros = scores.chunks.reduce(partial(totals_and_zeros, weights))
            shares[which] = totals / full_weight
            climb = climb_together(scores, root, weights, shares[which], dispersion)
            thetas[which], gradients[which] = climb.thetas, climb.first_gradients
            alone = ~climb.settled | all_alone
            alone[list(_deficient(scores, root, weights, np.flatnonzero((zeros > 0) & ~alone)))] = True
            for place in np.flatnonzero(alone).tolist():
                replicate = int(which[place])
                show(f"Replicate {replicate + 1:,} of {count:,}")
                try:
                    thetas[replicate], limit = _refit_alone(scores, weights.take(slice(place, place + 1)))
                except ConvergenceError:
                    thetas[replicate], limit = np.nan, None
                if limit is not None:
                    limits[replicate] = limit
        for replicate in np.flatnonzero(np.isfinite(thetas).all(axis=1)).tolist():
            if replicate not in limits:
                thetas[replicate] = likelihood.relabelled(thetas[replicate], scores.theta, scores.chunks)
    return Refits(thetas, limits, gradients, shares)


def totals_and_zeros(weights: Reweighting, chunk: Chunk) -> tuple[Floats, Ints]:
    """Each replicate's total weight, and how many observations it leaves out."""

    def of_block(rows: slice) -> tuple[Floats, Ints]:
        values = weights.of(chunk.take(rows))
        return values.sum(axis=1), (values == 0).sum(axis=1)

    return sum_blocks(of_block, len(chunk), max(LIKELIHOOD_NUMBERS // (2 * len(weights)), 1))


# Replicates whose rows do not identify every parameter


def _deficient(scores: Scores, root: Floats, weights: Reweighting, group: Ints) -> Iterator[int]:
    """Those of a group that lack all information on some direction. A climb would not move there, and seem settled.

    If the rows that all of a group keep identify the model, so does each of them. Otherwise its halves are examined.
    """
    if not len(group) or not len(root):
        return
    shared = scores.chunks.view(partial(_kept_by_all, weights.take(group)))
    if shared.reduce(len):
        information = root @ (scores.likelihood.total(scores.theta, shared, True).information @ root.T)
        if np.isfinite(information).all() and np.abs(np.linalg.eigvalsh(information)).min() > _NO_INFORMATION:
            return
    if len(group) == 1:
        yield int(group[0])
        return
    for half in np.array_split(group, 2):
        yield from _deficient(scores, root, weights, half)


def _kept_by_all(weights: Reweighting, chunk: Chunk) -> Chunk:
    kept: Bools = np.ones(len(chunk), bool)
    size = max(LIKELIHOOD_NUMBERS // max(len(chunk), 1), 1)
    for start in range(0, len(weights), size):
        kept &= weights.take(slice(start, start + size)).of(chunk).all(axis=0)
        if not kept.any():
            break
    return chunk.take(np.flatnonzero(kept))


# One replicate by itself


def _refit_alone(scores: Scores, weights: Reweighting) -> tuple[Floats, Limit | None]:
    """Its maximum or limiting model. The limit also holds the directions on which its rows say nothing."""
    if len(scores.fixed):
        return _refit_others(scores, weights)
    whole = scores.chunks.view(lambda chunk: replace(chunk, divergence=None))
    chunks = whole.view(partial(weights.applied, 0))
    if not chunks.reduce(len):
        return scores.theta, _limit_with(np.eye(scores.likelihood.size), None, None)
    if chunks.in_memory:
        chunks = chunks.map(lambda chunk: chunk)
    if scores.penalised is not None:
        return nearest_maximum(scores.penalised, chunks, scores.theta).theta, None
    # Under separation the full fit's finite part need not be a possible value.
    for start in (scores.theta, scores.start):
        if start is not None:
            with suppress(ConvergenceError):
                flat = _flat_directions(scores, start, whole, chunks)
                identified, start = pinned(scores.likelihood, flat, start)
                optimum = nearest_maximum(identified, chunks, start)
                theta = identified.expand(np.maximum(optimum.theta, identified.lower))
                return theta, _limit_with(flat, identified, optimum.limit)
    raise ConvergenceError("The replicate has no maximum.")


def _refit_others(scores: Scores, weights: Reweighting) -> tuple[Floats, Limit | None]:
    """The same, in the parameters that are not fixed."""
    others = Constrained(scores.likelihood, scores.fixed, scores.theta[scores.fixed])
    start = None if scores.start is None else scores.start[others.free]
    own = replace(scores, likelihood=others, theta=scores.theta[others.free], start=start, fixed=scores.fixed[:0])
    theta, limit = _refit_alone(own, weights)
    return others.expand(theta), limit and replace(limit, space=others.expand_space(limit.space))


def _flat_directions(scores: Scores, theta: Floats, whole: Chunks[Chunk], part: Chunks[Chunk]) -> Floats:
    """(size, q): those in which the whole sample has information at theta, and the part has none."""
    if scores.root is not None:
        root = scores.likelihood.information_root(theta, part, scores.inverse.diagonal())
        if not np.isfinite(root).all():
            raise ConvergenceError(_NOT_FINITE)
        return null_space_of_root(root)
    total = scores.likelihood.total
    own = np.asarray(total(theta, part, True).information)
    sizes = np.sqrt(np.abs(total(theta, whole, True).information.diagonal()))
    if not (np.isfinite(own).all() and np.isfinite(sizes).all()):
        raise ConvergenceError(_NOT_FINITE)
    sizes[sizes == 0] = 1.0
    amounts, directions = np.linalg.eigh(own / np.outer(sizes, sizes))
    flat = directions[:, np.abs(amounts) < _NO_INFORMATION]
    return np.where(np.abs(flat) < _ROUNDING, 0.0, flat) / sizes[:, None]


def _limit_with(flat: Floats, identified: Constrained | None, limit: Limit | None) -> Limit | None:
    """The directions of separation, and beside them the flat ones, along which the estimate may lie anywhere."""
    count = flat.shape[1]
    if limit is None or identified is None:
        return Limit(flat, np.zeros((0, count)), np.ones(count)) if count else None
    space = np.hstack([dense(identified.expand_space(limit.space)), flat])
    constraints = np.pad(dense(limit.constraints), [(0, 0), (0, count)])
    return Limit(space, constraints, np.append(limit.interior, np.ones(count)))
