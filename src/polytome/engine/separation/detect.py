"""Proving that a maximum is finite, and the limiting model where it is not.

At a Newton step the linearised scores sum to zero. If each keeps its sign, no direction can raise the likelihood of
every observation at once, so the maximum is finite.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array

from polytome.arrays import Floats, Ints, largest_size
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import BATCH_NUMBERS, BLOCK_ROWS
from polytome.chunks.threads import map_blocks
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk, Information, Likelihood, indices_of
from polytome.engine.newton.ascent import ascend
from polytome.engine.newton.point import Point
from polytome.engine.newton.stopping import STEP_TOLERANCE, widest_move
from polytome.engine.separation.cone import Limit
from polytome.engine.separation.programs import ZERO
from polytome.linalg.forms import Forms, count_nonzero, dense, scaled_rows, stacked

# With a smaller pivot the information is too near singular for its step to prove anything.
_SOUND_PIVOT = 1e-11
# A parameter's variance, over what it would be if each row that it moves gave one unit of information.
_FLAT_VARIANCE = 1e10
# With features of order one, a step is safe on every row if its entries add up to this share of a safe step.
_SURELY_SAFE = 1e-3
# Quasi-Newton steps pay where the information costs this many gradient passes, over this many rows times parameters.
_DEAR_INFORMATION = 5
_LARGE_TABLE = 100_000
# On the way to the very top of a concave likelihood, they pay from this size on at any cost.
_LARGE_CONCAVE_TABLE = 50_000
# A rough climb aims at this share of a safe step, since several parameters may add up in one row.
_ROUGH_SHARE = 0.05
# Within this many standard errors, steps towards a finite maximum shrink fast. A mixture gets there later.
_NEAR = 0.1
_NEAR_IN_MIXTURE = 1e-3
# Steps towards infinity keep about their length. One that keeps this share of the last has stalled.
_STALLED_SHARE = 0.6


class Ascent(NamedTuple):
    point: Point
    finite: bool


def explore(
    likelihood: Likelihood, chunks: Chunks[Chunk], theta: Floats, rough: bool, guess: Information | None = None
) -> Ascent:
    """Climb until the maximum is proved finite (and, unless rough, reached), or the steps stop shrinking."""
    near = _NEAR if likelihood.monotone else _NEAR_IN_MIXTURE
    previous = np.inf
    numbers = chunks.reduce(len) * likelihood.size
    climbed = likelihood.steering if likelihood.concave and numbers > _LARGE_CONCAVE_TABLE else likelihood
    dear = climbed.information_cost > _DEAR_INFORMATION and numbers > _LARGE_TABLE
    dear = dear or (likelihood.concave and numbers > _LARGE_CONCAVE_TABLE and not rough)
    if dear and guess is None:
        guess = likelihood.guess(theta, chunks)
    tolerance = _ROUGH_SHARE * likelihood.safe_step if rough else STEP_TOLERANCE
    for point in ascend(climbed, chunks, theta, guess, dear or guess is not None, tolerance):
        length = largest_size(point.step)
        sound = point.solver.least_pivot > _SOUND_PIVOT
        enough = point.converged or (rough and length < likelihood.safe_step)
        if enough and is_proof(likelihood, chunks, point):
            return Ascent(point, True)
        stalled = not sound or length > max(_STALLED_SHARE * previous, likelihood.safe_step / 10)
        # At a far value even a converged step may reach far. If steps still shrink, the next one will not.
        shrinking = sound and 0 < length <= _STALLED_SHARE * previous
        if (point.converged and not shrinking) or (point.decrement < near and stalled):
            break
        previous = length
    return Ascent(point, False)


def is_proof(likelihood: Likelihood, chunks: Chunks[Chunk], point: Point) -> bool:
    """Whether the Newton step from the point shows that the maximum is finite."""
    if not point.solver.least_pivot > _SOUND_PIVOT:
        return False
    is_minute = largest_size(point.step) * likelihood.size < _SURELY_SAFE * likelihood.safe_step
    if is_minute and not likelihood.may_have_far_values:
        return True
    return widest_move(likelihood, chunks, point.step) < likelihood.safe_step


def is_flat(likelihood: Likelihood, chunks: Chunks[Chunk], point: Point) -> bool:
    """Whether some parameter moves rows that no longer inform it, as when a climb to infinity runs out of digits."""
    if is_proof(likelihood, chunks, point):
        return False
    gram = chunks.reduce(partial(indices_of(likelihood).index_gram, point.theta))
    return bool((point.solver.inverse().diagonal() * gram.diagonal() > _FLAT_VARIANCE).any())


def pinned(likelihood: Likelihood, space: Forms, theta: Floats) -> tuple[Constrained, Floats]:
    """Fix one parameter for each flat direction, and slide theta along those directions to meet that."""
    # Most directions move a single parameter, which is then the one to fix.
    alone = count_nonzero(space, axis=0) == 1
    single = space[:, alone].nonzero()[0]
    mixed = dense(space[:, ~alone])
    mixed[single] = 0
    others = linalg.qr(mixed.T, mode="r", pivoting=True)[1][: mixed.shape[1]]
    inner = Constrained(likelihood, np.concatenate([single, others]), np.zeros(space.shape[1]))
    return inner, (theta - mixed @ np.linalg.solve(mixed[others], theta[others]))[inner.free]


def index_forms(likelihood: Likelihood, limit: Limit, chunk: Chunk, which: Ints, signs: Floats | None = None) -> Forms:
    """The linear form of one index of each observation, times its sign. They are sparse if the limit is."""
    forms: Forms
    if isinstance(limit.space, np.ndarray):
        forms = indices_of(likelihood).index_forms(chunk, which)
    else:

        def batch(rows: slice) -> Forms:
            return csr_array(indices_of(likelihood).index_forms(chunk.take(rows), which[rows]))

        forms = stacked(list(map_blocks(batch, len(chunk), BATCH_NUMBERS // likelihood.size)))
    return forms if signs is None else scaled_rows(forms, signs)


def with_divergence(likelihood: Likelihood, theta: Floats, limit: Limit, chunk: Chunk) -> Chunk:
    """Mark the indices of fitted observations that go to infinity."""

    def divergence(rows: slice) -> Ints:
        block = chunk.take(rows)
        moves = indices_of(likelihood).linear_indices(limit.direction[None], block)[0]
        matters = ~np.isnan(indices_of(likelihood).recession_signs(theta, block))
        signs = (moves > ZERO).astype(np.int8) - (moves < -ZERO)
        if not likelihood.monotone:
            # One part of a mixture makes the other irrelevant only at infinity, however far out it lies.
            matters |= ~(signs * matters).any(axis=0)
        return signs * matters

    return replace(chunk, divergence=np.concatenate(list(map_blocks(divergence, len(chunk), BLOCK_ROWS)), axis=-1))
