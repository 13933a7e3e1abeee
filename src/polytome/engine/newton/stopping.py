"""When a climb has reached the top."""

from functools import partial

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk, Likelihood
from polytome.engine.newton.point import Point

DECREMENT_TOLERANCE = 1e-7
"""A tenth of the 1e-6 standard errors that "converged" promises."""
STEP_TOLERANCE = 5e-7
"""A step this short changes each row's information by about that share, so the errors need no further pass."""
QUADRATIC_REGION = 1e-2
"""Within this many standard errors of the top, a Newton step squares the error."""
# Where passes are cheap, one more costs little.
_STRICT_STEP_TOLERANCE = 1e-8
# Steps that shrink faster than this are neither rounding nor on their way to infinity.
_CLOSING_IN = 0.5
# Steps that keep their length are followed while they are not rounding. Each divides a flat spot's information by e.
_PIVOT_OF_EXACT_STEP = 1e-7
_MOST_FLAT_STEPS = 150
# A step is measured on the rows as well, where a far value may make it long. A row that holds all the information about
# a slope changes that slope's error by half of its own move.
_ROW_TOLERANCE = 1.5e-6
# Features of order one move no row by more than so many times the step, and then no row holds much.
_FEATURE_ROOM = 10
# Information this many times the log-likelihood comes from a far value, or from huge counts.
_VAST_INFORMATION = 100
# With huge counts a dispersion is tiny, and so is its standard error. Its last step is then measured in those.
_DISPERSION_STEP = 1e-5
# Near a bound, the information changes by about the step's share of the distance to it.
_SHARE_OF_ROOM = 1e-6


def is_at_top(
    likelihood: Likelihood, chunks: Chunks[Chunk], point: Point, length: float, last_length: float, quasi_newton: bool
) -> bool:
    """`length` is that of the point's step, and `last_length` that of the point before."""
    if not _has_converged(point.decrement, length, likelihood.penalised, quasi_newton):
        return False
    # While steps shrink fast, another can still mend the errors.
    closing_in = point.solver.least_pivot > 0 and length < _CLOSING_IN * last_length
    # Along an all but flat direction, a step of no standard errors still changes the information.
    follows_flat = point.solver.least_pivot > _PIVOT_OF_EXACT_STEP and point.iterations < _MOST_FLAT_STEPS
    if (closing_in or (follows_flat and likelihood.concave)) and length > STEP_TOLERANCE:
        return False
    if closing_in and (np.abs(point.step) > _SHARE_OF_ROOM * (point.theta - likelihood.lower)).any():
        return False
    is_vast = has_vast_information(point)
    if not (is_vast or (closing_in and likelihood.may_have_far_values)):
        return True
    widest = widest_move(likelihood.unpenalised, chunks, point.step)
    if closing_in and widest > max(_ROW_TOLERANCE, _FEATURE_ROOM * length):
        return False
    if not is_vast:
        return True
    in_errors = np.abs(point.step) * np.sqrt(np.abs(point.total.information.diagonal()))
    if (in_errors[np.isfinite(likelihood.lower)] > _DISPERSION_STEP).any():
        return False
    return _has_converged(point.decrement, widest / _FEATURE_ROOM, likelihood.penalised, quasi_newton)


def has_vast_information(point: Point) -> bool:
    largest = point.total.information.diagonal().max(initial=0.0)
    return bool(largest > _VAST_INFORMATION * (1 + abs(point.total.value)))


def _has_converged(decrement: float, length: float, penalised: bool, quasi_newton: bool) -> bool:
    """Whether taking this step ends within 1e-6 standard errors of the maximum, with the information unchanged."""
    if penalised:
        # The step is not Newton's, so it leaves a share of the error and not its square.
        short = decrement < 10 * DECREMENT_TOLERANCE and length < _STRICT_STEP_TOLERANCE
        return short or decrement < DECREMENT_TOLERANCE / 10
    tolerance = STEP_TOLERANCE if quasi_newton else _STRICT_STEP_TOLERANCE
    return decrement < DECREMENT_TOLERANCE or (decrement < QUADRATIC_REGION and length < tolerance)


def widest_move(likelihood: Likelihood, chunks: Chunks[Chunk], step: Floats) -> float:
    """How far the step moves the indices of any observation or, where there are none, any parameter."""
    if (separable := likelihood.separable) is None:
        return float(np.abs(step).max(initial=0.0))
    return chunks.reduce(partial(separable.widest_move, step), max)
