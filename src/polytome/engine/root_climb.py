"""Newton's method on a square root of the information, for a concave likelihood that a few far rows make stiff.

Such a row is a wall. It adds nothing to the information until a step runs into it, and then nearly all. So a step that
overshoots is cut back to the wall itself, where the next step can follow it. Nothing here depends on the basis.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.chunks.progress import show_pass
from polytome.engine.likelihood import Chunk, Likelihood, Total
from polytome.engine.newton.ascent import MOST_ITERATIONS
from polytome.engine.newton.point import Point
from polytome.engine.newton.stopping import QUADRATIC_REGION
from polytome.engine.optimum import Optimum
from polytome.linalg.roots import RootSolver

# A whole Newton step squares the error. One that is this short in standard errors, and changes the information by no
# more than this share in any direction, therefore lands well within the tolerance.
_LAST_STEP = 1e-4
# A step has reached the top of its line once the slope is down to this share.
_SLOPE_LEFT = 0.5
# A slope along a whole step that is smaller than this may be rounding.
_ROUNDING_OF_SLOPE = _LAST_STEP**2
# A root is found again while the variances that it gives are this many times those that it was found with.
_UNDERSTATED = 4
_MOST_ROOTS = 4
_MOST_BISECTIONS = 100


@np.errstate(all="ignore")
def climb_by_roots(likelihood: Likelihood, chunks: Chunks[Chunk], theta: Floats) -> Point | None:
    """The maximum, or None if none is reached. Where it may be infinite, the caller has to check that it is not."""
    total = likelihood.total(theta, chunks, False)
    if not total.is_finite:
        return None
    variances: Floats = np.zeros(likelihood.size)
    before_short_step: Floats | None = None
    for iteration in range(1, MOST_ITERATIONS + 1):
        show_pass(chunks, total.value)
        root, solver = _factored(likelihood, chunks, theta, variances)
        if not solver.least_pivot > 0:
            return None
        inverse = solver.inverse()
        step = solver.solve(total.gradient)
        decrement = float(np.linalg.norm(inverse.shared @ total.gradient))
        if before_short_step is not None and _change(before_short_step, root) < _LAST_STEP:
            return Point(theta, total._replace(information=root.T @ root), solver, step, decrement, iteration, True)
        if (found := _top_of_line(likelihood, chunks, theta, total, step)) is None:
            return None
        share, total = found
        theta, variances = theta + share * step, inverse.diagonal()
        before_short_step = inverse.shared if share == 1 and decrement < _LAST_STEP else None
    return None


def finished_by_roots(likelihood: Likelihood, chunks: Chunks[Chunk], rough: Optimum) -> Optimum | None:
    """The same maximum or limiting model, with the digits that stiff rows have cost. None if that climb fails."""
    marked = chunks.view(partial(rough.marked, likelihood))
    if (point := climb_by_roots(rough.limiting or likelihood, marked, rough.point.theta)) is None:
        return None
    return replace(rough, point=point._replace(iterations=rough.point.iterations + point.iterations))


@np.errstate(all="ignore")
def solver_by_root(likelihood: Likelihood, chunks: Chunks[Chunk], theta: Floats) -> RootSolver:
    """That of the information at theta."""
    return _factored(likelihood, chunks, theta, np.zeros(likelihood.size))[1]


def _factored(
    likelihood: Likelihood, chunks: Chunks[Chunk], theta: Floats, variances: Floats
) -> tuple[Floats, RootSolver]:
    """The information's root at theta, and its solver. `variances` are a first guess."""
    for _ in range(_MOST_ROOTS):
        root = likelihood.information_root(theta, chunks, variances)
        solver = RootSolver(root)
        found = solver.inverse().diagonal()
        if (found <= _UNDERSTATED * variances).all():
            break
        variances = found
    return root, solver


def _change(inverse_root: Floats, root: Floats) -> float:
    """The greatest relative change, in any direction, from the information of that inverse to that of this root."""
    ratios = np.linalg.svd(root @ inverse_root.T, compute_uv=False) ** 2
    return float(np.abs(ratios - 1).max())


def _top_of_line(
    likelihood: Likelihood, chunks: Chunks[Chunk], theta: Floats, total: Total, step: Floats
) -> tuple[float, Total] | None:
    """The share of the step to take, and the total there. It goes by slopes, which keep more digits than values."""
    flat = max(_SLOPE_LEFT * float(total.gradient @ step), _ROUNDING_OF_SLOPE)
    after = likelihood.total(theta + step, chunks, False)
    if after.is_finite and after.gradient @ step > -flat and after.value > total.value - QUADRATIC_REGION:
        return 1.0, after
    short, long = 0.0, 1.0
    for _ in range(_MOST_BISECTIONS):
        share = (short + long) / 2
        after = likelihood.total(theta + share * step, chunks, False)
        slope = after.gradient @ step if after.is_finite else -np.inf
        if 0 <= slope <= flat:
            return share, after
        short, long = (share, long) if slope > 0 else (short, share)
    return None
