"""Climbs on a sample of the rows. They give a large fit its start, and show which short cuts are safe in it."""

from typing import NamedTuple

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk, Information, Likelihood
from polytome.engine.newton.ascent import ascend
from polytome.engine.newton.last_step import LastStep
from polytome.engine.newton.point import Point
from polytome.engine.precision import sample_was_typical, with_quick_information
from polytome.engine.ridge import Ridge
from polytome.engine.separation.detect import explore
from polytome.engine.warm_start import pilot_of_pilot
from polytome.linalg.cholesky import Solver

# A sample's estimates are no closer than this to those of all the rows.
_PILOT_STEP = 0.02


class Near(NamedTuple):
    """What samples have shown of a maximum that is finite."""

    point: Point
    """On the pilot, near its top."""
    quick: Likelihood
    """The likelihood, in single precision if that is safe."""
    checked: Solver
    """The information of the sample that showed whether it is."""
    last_step: LastStep | None = None


def from_smaller_sample(likelihood: Likelihood, pilot: Chunks[Chunk], start: Floats) -> Near | None:
    """A large pilot starts from a sample of its own, unless that is separated."""

    def climb_pilot(climbed: Likelihood, point: Point) -> Point:
        theta, guess = point.after_step(likelihood.lower), point.total.information
        return next(ascend(climbed.steering, pilot, theta, guess, True, _PILOT_STEP))

    if (smaller := pilot_of_pilot(pilot, likelihood.size)) is None:
        return None
    first, finite = explore(likelihood, smaller, start, rough=True)
    if not finite:
        return None
    quick = with_quick_information(likelihood, smaller, first)
    point = climb_pilot(quick, first)
    last_step = LastStep.of(likelihood, (smaller, pilot), first, point)
    if quick is not likelihood:
        if sample_was_typical(first.solver, point):
            return Near(point, quick, first.solver, last_step)
        # The smaller sample cannot vouch for the rounding, so the pilot has to.
        point = climb_pilot(likelihood, point)
    return Near(point, with_quick_information(likelihood, pilot, point), point.solver, last_step)


def rough_fit(
    ridge: Ridge, pilot: Chunks[Chunk], start: Floats, guess: Information | None = None
) -> tuple[Floats, Information]:
    """A start for all the rows, and a guess at the information there."""
    points = ascend(ridge, pilot, start, guess, quasi_newton=guess is not None, step_tolerance=_PILOT_STEP)
    point = next(point for point in points if point.decrement < 1)
    return point.after_step(ridge.lower), point.total.information
