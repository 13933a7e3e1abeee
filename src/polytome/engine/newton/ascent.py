"""The climb itself."""

from collections.abc import Iterator

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.chunks.progress import show_pass
from polytome.chunks.threads import blas_for
from polytome.engine.likelihood import Chunk, Information, Likelihood, Total
from polytome.engine.newton.bfgs import Curvature
from polytome.engine.newton.last_step import LastStep
from polytome.engine.newton.least_squares import least_squares
from polytome.engine.newton.line_search import Line
from polytome.engine.newton.pace import Pace
from polytome.engine.newton.point import Point
from polytome.engine.newton.stopping import STEP_TOLERANCE, is_at_top
from polytome.errors import ConvergenceError

MOST_ITERATIONS = 300
ZERO_PIVOT = 1e-14
"""A pivot of the information below this is rounding."""
# Rounded passes may settle a little beside the maximum. Before information that costs more passes than this, steps
# this short are therefore taken with all digits.
_UNROUNDED_COST = 80
_ROUNDED_STEP = 3e-5
# After a longer step, a guessed information errs more by where it was taken than by how.
_STEP_THAT_OUTDATES = 0.15
# A climb that takes longer than this is crawling.
_PATIENT_ITERATIONS = 40
_TINY = np.finfo(float).tiny


def ascend(
    likelihood: Likelihood,
    chunks: Chunks[Chunk],
    theta: Floats,
    guess: Information | None = None,
    quasi_newton: bool = False,
    step_tolerance: float = STEP_TOLERANCE,
    most_iterations: int = MOST_ITERATIONS,
    pilot: Chunks[Chunk] | None = None,
) -> Iterator[Point]:
    """Climb, yielding each point where the exact information was computed. The caller decides when to stop.

    A quasi-Newton climb computes the information only when gradient passes stop gaining, and at the end. Between, it
    corrects the last information, or the `guess` at it, by the BFGS formula. It expects to end at `step_tolerance`.
    A guess that a long first step outdates is taken again from the `pilot`, or else rescaled.
    """
    total = likelihood.total(theta, chunks, guess is None)
    show_pass(chunks, total.value)
    if not total.is_finite:
        raise ConvergenceError(f"The log-likelihood is not finite at the starting values. {likelihood.advice}")
    is_bounded = np.isfinite(likelihood.lower).any()
    curvature = Curvature(total.information if guess is None else guess, _free(likelihood, theta, total))
    last_decrement = last_exact_length = np.inf
    for iteration in range(1, most_iterations + 1):
        # 1. Solve for the step.
        exact = total.information is not None
        line = Line.of(theta, total, curvature.step(total.gradient))
        if not likelihood.concave:
            line = line.damped_by_level(curvature)
        decrement = max(float(total.gradient @ line.step), 0.0) ** 0.5
        if exact:
            point = Point(theta, total, curvature.solver, line.step, decrement, iteration, converged=False)
            is_top = is_at_top(likelihood, chunks, point, line.length, last_exact_length, quasi_newton)
            yield point._replace(converged=True) if is_top else point
            last_exact_length = line.length

        # 2. Decide whether the next pass computes the information.
        pace = Pace(decrement, line.length, last_decrement, exact)
        refresh = not quasi_newton or not curvature.solver.least_pivot
        refresh = refresh or pace.calls_for_information(likelihood.information_cost, step_tolerance)

        # 3. Take as much of the step as raises the likelihood.
        if iteration > _PATIENT_ITERATIONS and likelihood.concave:
            line = line.damped(likelihood, curvature)
        found = None
        if likelihood.unrounded is not likelihood:
            # Rounded passes serve only while all goes well: heavy rows can give them any error.
            is_close = line.length < _ROUNDED_STEP and likelihood.information_cost > _UNROUNDED_COST
            if not is_close and not pace.is_stagnant:
                found = line.search(likelihood, chunks, refresh, tries=1)
            if found is None:
                likelihood = likelihood.unrounded
            if found is None and not exact:
                total, last_decrement = likelihood.total(theta, chunks, False), np.inf
                if not is_close:
                    curvature.secants.clear()
                continue
        found = found or line.search(likelihood, chunks, refresh)
        if found is None:
            raise ConvergenceError(
                f"No step raises the likelihood, although this is not its maximum. {likelihood.advice}"
            )
        theta, total = found
        last_decrement = max(decrement, _TINY)

        # 4. Update the curvature.
        free = _free(likelihood, theta, total) if is_bounded else curvature.solver.free
        curvature = _updated(curvature, line, theta, total, free, likelihood.penalised)
        if iteration == 1 and not exact and total.information is None and line.length > _STEP_THAT_OUTDATES:
            curvature = _guessed_again(curvature, likelihood, pilot, line, theta)
    raise ConvergenceError(f"The fit did not converge in {most_iterations} iterations. {likelihood.advice}")


def converge(
    likelihood: Likelihood,
    chunks: Chunks[Chunk],
    theta: Floats,
    guess: Information | None = None,
    most_iterations: int = MOST_ITERATIONS,
    quasi_newton: bool = False,
    pilot: Chunks[Chunk] | None = None,
    last_step: LastStep | None = None,
) -> Point:
    """Climb to a maximum that is known to be finite. With a `guess` at the information, by quasi-Newton steps."""
    if likelihood.quadratic:
        return least_squares(likelihood, chunks, theta)
    with blas_for(likelihood.dense_size):
        quasi_newton = quasi_newton or guess is not None
        tolerance = STEP_TOLERANCE if last_step is None else last_step.tolerance
        points = ascend(likelihood, chunks, theta, guess, quasi_newton, tolerance, most_iterations, pilot)
        if last_step is not None:
            points = map(last_step.taken_from, points)
        point = next(point for point in points if point.converged)
    if point.solver.least_pivot < ZERO_PIVOT:
        raise flat_maximum(likelihood)
    return point


def flat_maximum(likelihood: Likelihood) -> ConvergenceError:
    return ConvergenceError(
        "The likelihood is flat at its maximum, to the last digit: the outcome is all but separated, or some "
        f"parameter is not identified. {likelihood.advice}"
    )


def _free(likelihood: Likelihood, theta: Floats, total: Total) -> Bools:
    """A parameter that presses against its bound is held there."""
    return (theta > likelihood.lower) | (total.gradient > 0)


def _updated(curvature: Curvature, line: Line, theta: Floats, total: Total, free: Bools, penalised: bool) -> Curvature:
    """After a step along the line has led to theta."""
    exact = total.information is not None
    same_bounds = free is curvature.solver.free or (free == curvature.solver.free).all()
    # A penalty's curvature is not in the information, so the secants still have to supply it.
    keeps_secants = same_bounds and (penalised or not exact)
    if keeps_secants:
        curvature.learn(theta - line.theta, line.total.gradient - total.gradient)
    if same_bounds and not exact:
        return curvature
    fresh = Curvature(total.information if exact else curvature.information, free)
    fresh.secants = curvature.secants if keeps_secants else []
    return fresh


def _guessed_again(
    curvature: Curvature, likelihood: Likelihood, pilot: Chunks[Chunk] | None, line: Line, theta: Floats
) -> Curvature:
    if pilot is not None:
        return Curvature(likelihood.total(theta, pilot, True).information, curvature.solver.free)
    if likelihood.concave:
        curvature.rescale(line.total.gradient, line.step)
    return curvature
