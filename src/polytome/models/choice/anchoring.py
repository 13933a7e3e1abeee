"""Climbs of a mixed logit. Its draws suit the parameters near their anchor, so the anchor has to follow the climb."""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk, Information
from polytome.engine.maximise import nearest_maximum
from polytome.engine.newton.ascent import ascend
from polytome.engine.newton.point import Point
from polytome.engine.newton.stopping import STEP_TOLERANCE
from polytome.engine.optimum import Optimum
from polytome.errors import ConvergenceError
from polytome.linalg.cholesky import Solver
from polytome.models.choice.likelihoods.mixed import Care, MixedLikelihood

FEW_DRAWS = 64
"""Enough to find a peak and to tell it from others, at a small share of the cost."""
# A rough climb ends with a step of fewer standard errors than this.
_NEAR = 1.0
_STEPS_PER_ANCHOR = 3
# Its first steps are of another kind, until they are shorter than this.
_FAR = 3.0
_MOST_OPENING_ANCHORS = 2
_MOST_ANCHORS = 30
# After a last step of this many standard errors, the anchor leaves the estimates uncertain by under 1e-6 of one.
_STEADY = 1e-4
# A step leaves about a tenth of itself, so after this one the climb has converged.
_LAST_STEP = 4 * STEP_TOLERANCE
# Steps that grow to this many standard errors, or fail to shrink so often, lead nowhere.
_ASTRAY, _MOST_MISSES = 3.0, 2


def mixed_of(restricted: Constrained) -> MixedLikelihood:
    assert isinstance(restricted.inner, MixedLikelihood)
    return restricted.inner


def _with(restricted: Constrained, likelihood: MixedLikelihood) -> Constrained:
    return Constrained(likelihood, restricted.tied, restricted.origin, restricted.coupling)


def anchored(
    restricted: Constrained, chunks: Chunks[Chunk], free: Floats, draws: int, care: Care, keep: bool = True
) -> tuple[Constrained, Chunks[Chunk]]:
    """The likelihood with its draws fitted at these free parameters, and its chunks, to `keep` for many passes."""
    likelihood = mixed_of(restricted).anchored(restricted.expand(free), draws, care)
    moved = _with(restricted, likelihood)
    return moved, chunks.map(likelihood.with_proposals) if keep else chunks.view(likelihood.with_proposals)


def _opened(restricted: Constrained, chunks: Chunks[Chunk], free: Floats) -> Floats:
    """The first steps, by BHHH. From afar, Newton's would send a spread to zero, and be slow to leave it again."""
    for _ in range(_MOST_OPENING_ANCHORS):
        points = ascend(*anchored(restricted, chunks, free, FEW_DRAWS, Care.OPENING), free)
        for point in islice(points, _STEPS_PER_ANCHOR):
            free = point.theta
            if point.decrement < _FAR or not point.solver.least_pivot:
                return free
    return free


def approach(
    restricted: Constrained, chunks: Chunks[Chunk], free: Floats, watch: Callable[[Floats], None] | None = None
) -> Point:
    """Climb with few draws to within a standard error of a peak. `watch` sees all parameters, and may raise."""
    free = _opened(restricted, chunks, free)
    for _ in range(_MOST_ANCHORS):
        points = ascend(*anchored(restricted, chunks, free, FEW_DRAWS, Care.ROUGH), free)
        for steps, point in enumerate(islice(points, _STEPS_PER_ANCHOR)):
            if watch is not None:
                watch(restricted.expand(point.theta))
            is_near = point.decrement < _NEAR and (point.solver.least_pivot > 0 or point.converged)
            if is_near and not steps:
                return point
            if is_near:
                break
        free = point.theta + point.step if is_near and point.solver.least_pivot else point.theta
    return point


def _root(
    gradient_at: Callable[[Floats], Floats], free: Floats, solver: Solver, is_last: Callable[[Floats], bool]
) -> Floats:
    """Where a gradient vanishes, by Broyden's method from a guess at the information, or else where it is least."""
    inverse, best, least, misses = np.asarray(solver.inverse()), free, np.inf, 0
    step: Floats = np.zeros(len(free))
    gradient = step
    for _ in range(_MOST_ANCHORS):
        last_gradient, gradient = gradient, gradient_at(free)
        distance = abs(float(gradient @ solver.solve(gradient))) ** 0.5
        if distance < least:
            best, least = free, distance
        elif (misses := misses + 1) > _MOST_MISSES or not distance < _ASTRAY:
            break
        fall = last_gradient - gradient
        if step @ fall > 0:
            inverse += np.outer(step - inverse @ fall, step) / (step @ fall)
        step = inverse @ gradient
        free = free + step
        if is_last(step):
            return free
    return best


def steady_anchor(restricted: Constrained, chunks: Chunks[Chunk], point: Point) -> Floats:
    """The parameters near a rough climb's end that are a maximum for the few draws that are fitted there.

    Unlike that end, they do not depend on the way taken, nor therefore on the start, units or chunks.
    """
    if not (point.decrement < _NEAR and point.solver.least_pivot):
        return point.theta

    def gradient_at(free: Floats) -> Floats:
        likelihood, own_chunks = anchored(restricted, chunks, free, FEW_DRAWS, Care.ROUGH, keep=False)
        return likelihood.total(free, own_chunks, False).gradient

    information = np.asarray(point.total.information)
    return _root(
        gradient_at, point.theta + point.step, point.solver, lambda step: float(step @ information @ step) < _STEADY**2
    )


def steered(restricted: Constrained, chunks: Chunks[Chunk], free: Floats, information: Information) -> Floats:
    """As near to the maximum as cheap passes lead, so that one exact pass usually ends the climb."""
    solver = Solver(information, np.ones(len(free), bool))
    if not (len(free) and solver.least_pivot):
        return free
    rough = _with(restricted, mixed_of(restricted).with_care(Care.ROUGH))
    return _root(
        lambda free: rough.total(free, chunks, False).gradient,
        free,
        solver,
        lambda step: np.abs(step).max() < _LAST_STEP,
    )


def restricted_peak(restricted: Constrained, chunks: Chunks[Chunk], estimates: Floats, start: Floats) -> Optimum:
    """The maximum under restrictions, with as many draws as the full fit, which started from `start`."""
    # A spread of zero has to start away from there to be free again.
    starts = (np.where(estimates == 0, start, estimates), start)
    points = []
    for theta in starts:
        with suppress(ConvergenceError):
            points.append(approach(restricted, chunks, theta[restricted.free]))
    if not points:
        raise ConvergenceError("The restricted model did not converge. Use a Wald test, or a simpler model.")
    best = max(points, key=lambda point: point.total.value)
    free = steady_anchor(restricted, chunks, best)
    return nearest_maximum(*anchored(restricted, chunks, free, mixed_of(restricted).mixing.draws, Care.EXACT), free)
