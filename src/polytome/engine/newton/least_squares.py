"""Least squares: one Newton step, and further ones only to remove its rounding."""

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.chunks.progress import show_pass
from polytome.engine.likelihood import Chunk, Likelihood, Total
from polytome.engine.newton.point import Point
from polytome.errors import ConvergenceError
from polytome.linalg.cholesky import Solver

_MOST_PASSES = 4
# A step that would gain less than this share of the sum of squares is below its last digit.
_NO_GAIN = 1e-18
# One pass is enough if its sums are within so many times the residuals', and a solve amplifies noise no more than this.
_MOST_CANCELLATION = 100
_MOST_AMPLIFICATION = 1e4


def least_squares(likelihood: Likelihood, chunks: Chunks[Chunk], theta: Floats) -> Point:
    """The maximum of a likelihood that is minus half a sum of squares."""
    total = likelihood.total(theta, chunks, True)
    if not total.is_finite:
        raise ConvergenceError("The sum of squares overflows. Rescale the outcome.")
    solver = Solver(total.information, np.ones(likelihood.size, bool))
    point = Point(theta, total, solver, solver.solve(total.gradient), decrement=0.0, iterations=1, converged=True)
    if _rounding_is_harmless(point):
        at_top = Total(point.predicted_value, np.zeros(likelihood.size), total.information)
        return point._replace(theta=theta + point.step, total=at_top, step=np.zeros(likelihood.size))
    while point.iterations < _MOST_PASSES and point.total.gradient @ point.step > -_NO_GAIN * point.total.value:
        theta = theta + point.step
        after = likelihood.total(theta, chunks, False)._replace(information=total.information)
        show_pass(chunks, after.value)
        point = point._replace(
            theta=theta, total=after, step=solver.solve(after.gradient), iterations=point.iterations + 1
        )
    return point


def _rounding_is_harmless(first: Point) -> bool:
    """Whether the first step leaves the fitted values and the sum of squares right to 1e-12 of the residuals."""
    sizes = np.sqrt(first.total.information.diagonal())
    moves = sizes * first.step
    squares_summed = moves @ moves - 2 * first.total.value
    squares_left = -2 * first.predicted_value
    if not first.solver.least_pivot or not squares_summed < _MOST_CANCELLATION * squares_left:
        return False
    # Rounding adds noise to each normal equation, in proportion to its size. These numbers stand in for that noise.
    noise = sizes * np.sin(np.arange(len(sizes)) ** 2 + 1.0)
    return bool(noise @ first.solver.solve(noise) < _MOST_AMPLIFICATION)
