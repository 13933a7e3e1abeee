"""Newton's method with step control and lower bounds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.chunks.progress import show_pass
from polytome.chunks.threads import blas_for
from polytome.engine.likelihood import Chunk, Likelihood, Total
from polytome.errors import ConvergenceError
from polytome.linalg.cholesky import Solver

MOST_ITERATIONS = 300
_SETTLED_STEP = 5e-7
_ADVICE = "Look for extreme values and for rare levels or outcomes, or fit a simpler model."


class Point(NamedTuple):
    """A point at which the exact information is known, and the Newton step from it."""

    theta: Floats
    total: Total
    solver: Solver
    step: Floats
    decrement: float
    """The length of the step, in standard errors."""
    iterations: int
    converged: bool


def _is_close(decrement: float, step: float, exact_curvature: bool, thrifty: bool) -> bool:
    """Whether taking this step ends within 1e-6 standard errors of the maximum, with the information unchanged.

    Internal features are of order one, so a step of 5e-7 changes each row's information by about that share.
    Where passes are cheap, one more costs little.
    """
    if exact_curvature:
        return decrement < 1e-7 or (decrement < 1e-2 and step < (_SETTLED_STEP if thrifty else 1e-8))
    return decrement < 1e-8 or (decrement < 1e-6 and step < 1e-8)


def ascend(
    likelihood: Likelihood,
    chunks: Chunks[Chunk],
    theta: Floats,
    guess: Floats | None = None,
    thrifty: bool = False,
    aim: float = _SETTLED_STEP,
) -> Iterator[Point]:
    """Climb, yielding each point where the exact information was computed. The caller decides when to stop.

    A thrifty climb pays for the information only when gradient passes stop gaining, and at the end. Between, it
    corrects the last information, or the `guess` at it, by the BFGS formula. `aim` is the step that will satisfy
    the caller.
    """
    lower, true_curvature = likelihood.lower, not likelihood.penalised
    total = likelihood.total(theta, chunks, guess is None)
    show_pass(chunks, total.value)
    if not _is_finite(total):
        raise ConvergenceError(f"The log-likelihood is not finite at the starting values. {_ADVICE}")
    information, solver = guess, None
    history: list[tuple[Floats, Floats]] = []
    previous = np.inf
    for iteration in range(1, MOST_ITERATIONS + 1):
        exact = total.information is not None
        free = (theta > lower) | (total.gradient > 0)
        bounds_changed = solver is not None and (free != solver.free).any()
        if bounds_changed or (exact and true_curvature):
            history.clear()
        if exact or solver is None or bounds_changed:
            information = total.information if exact else information
            assert information is not None
            solver = Solver(information, free)
        step = _corrected_solve(solver, total.gradient, history)
        decrement = max(float(total.gradient @ step), 0.0) ** 0.5
        length = float(np.abs(step).max(initial=0.0))
        if exact:
            close = _is_close(decrement, length, true_curvature, thrifty)
            yield Point(theta, total, solver, step, decrement, iteration, close)

        rate = min(length, 0.5) if exact else min(decrement / previous, 1.0) or 0.1
        # The dearer the information, the surer we want to be that it is needed only once more.
        hope = min(rate * max(likelihood.information_cost / 3, 1.5), 1.0)
        nearly_there = hope * length < aim or hope * decrement < 1e-7
        # A fresh information saves about half of the gradient passes that are left at this rate.
        slow = rate > 0.9 or (not exact and iteration > 1 and rate ** (2 * likelihood.information_cost) * length > aim)
        wanted = not thrifty or nearly_there or slow or not solver.least_pivot
        moved, after = _search(likelihood, chunks, theta, total, step, wanted)
        change, fall = moved - theta, (total.gradient - after.gradient) * free
        if change @ fall > 0 and (thrifty or not true_curvature):
            history = [*history[-19:], (change, fall)]
        theta, total, previous = moved, after, max(decrement, 1e-300)
    raise ConvergenceError(f"The fit did not converge in {MOST_ITERATIONS} iterations. {_ADVICE}")


def converge(
    likelihood: Likelihood, chunks: Chunks[Chunk], theta: Floats, guess: Floats | None = None, thrifty: bool = False
) -> Point:
    """Climb to a maximum that is known to be finite."""
    if likelihood.quadratic:
        return _least_squares(likelihood, chunks, theta)
    with blas_for(likelihood.size):
        point = next(point for point in ascend(likelihood, chunks, theta, guess, thrifty) if point.converged)
    if point.solver.least_pivot < 1e-14:
        raise ConvergenceError(
            "The likelihood is flat at its maximum, to the last digit: the outcome is all but separated, or some "
            "parameter is not identified. Use fewer terms, merge rare levels, or try penalty='firth'."
        )
    return point


def _least_squares(likelihood: Likelihood, chunks: Chunks[Chunk], theta: Floats) -> Point:
    """One step solves it. Later ones, on the same information, remove the rounding of the first."""
    first = total = likelihood.total(theta, chunks, True)
    if not _is_finite(total):
        raise ConvergenceError("The sum of squares overflows. Rescale the outcome.")
    solver = Solver(total.information, np.ones(likelihood.size, bool))
    for iteration in range(1, 5):
        step = solver.solve(total.gradient)
        gain = max(float(total.gradient @ step), 0.0)
        if iteration == 4 or gain <= -1e-18 * total.value:
            break
        theta = theta + step
        total = likelihood.total(theta, chunks, False)
        show_pass(chunks, total.value)
    return Point(theta, total._replace(information=first.information), solver, step, 0.0, iteration, True)


def _corrected_solve(solver: Solver, gradient: Floats, history: list[tuple[Floats, Floats]]) -> Floats:
    """The two-loop recursion of limited-memory BFGS, around a Cholesky solve."""
    shares = []
    for change, fall in reversed(history):
        shares.append(change @ gradient / (change @ fall))
        gradient = gradient - shares[-1] * fall
    step = solver.solve(gradient)
    for (change, fall), share in zip(history, reversed(shares), strict=True):
        step += change * (share - fall @ step / (change @ fall))
    return step


def _is_finite(total: Total) -> bool:
    finite = np.isfinite(total.value) and np.isfinite(total.gradient).all()
    return bool(finite and (total.information is None or np.isfinite(total.information.diagonal()).all()))


def _search(
    likelihood: Likelihood, chunks: Chunks[Chunk], theta: Floats, total: Total, step: Floats, information: bool
) -> tuple[Floats, Total]:
    """Shorten the step until the likelihood does not fall, allowing for its rounding."""
    slope = float(total.gradient @ step)
    # Features are of order one, so a step of thousands comes from a nearly flat spot and would overflow.
    share = min(1.0, (30 + 10 * np.abs(theta).max(initial=0.0)) / (np.abs(step).max(initial=0.0) or 1.0))
    for _ in range(60):
        moved = np.maximum(theta + share * step, likelihood.lower)
        after = likelihood.total(moved, chunks, information)
        show_pass(chunks, after.value)
        if not _is_finite(after):
            share *= 0.25
            continue
        gain = after.value - total.value
        # Close to the top, the gradient still shows progress that the value has too few digits for.
        flatter = slope < 1e-2 and gain > -1e-2 and abs(after.gradient @ step) <= 0.5 * slope
        if gain >= -1e-13 * abs(total.value) or flatter:
            return moved, after
        share *= min(max(0.5 * share * slope / (share * slope - gain), 0.1), 0.5)
    raise ConvergenceError(f"No step raises the likelihood, although this is not its maximum. {_ADVICE}")
