"""Ending a large climb a pass early. A sample shows how the last step changes the information.

That change is a few millionths, so its first digit is enough.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk, Information, Likelihood
from polytome.engine.newton.point import Point
from polytome.engine.newton.stopping import QUADRATIC_REGION, STEP_TOLERANCE, has_vast_information
from polytome.linalg.cholesky import Solver
from polytome.linalg.eigenvalue import largest_eigenvalue

# In gradient passes. For dearer information, two passes over a sample cost what they save.
_MOST_COST = 5
# A sample that errs by more than this share saves too little.
_MOST_ERROR = 0.25
# None is trusted to err by less than this.
_LEAST_ERROR = 0.04
# A climb stops short of the step that it aims at, and the larger sample errs far less than the smaller.
_AIM = 2


def _sampling_error(information: Information, on_more: Point) -> float:
    """The largest share by which a sample's information is off. Infinite for a wide factor, where it is never small."""
    if not isinstance(information, np.ndarray):
        return np.inf
    return largest_eigenvalue(on_more.solver, information - np.asarray(on_more.total.information))


class LastStep(NamedTuple):
    likelihood: Likelihood
    samples: Sequence[Chunks[Chunk]]
    """The smaller first."""
    tolerance: float
    """The length of step that they are expected to serve for."""

    @classmethod
    def of(
        cls, likelihood: Likelihood, samples: Sequence[Chunks[Chunk]], on_smaller: Point, on_larger: Point
    ) -> "LastStep | None":
        """From a point near the top on each sample. None where they cannot serve."""
        if not (likelihood.has_even_rows and likelihood.information_cost < _MOST_COST):
            return None
        error = _sampling_error(on_smaller.total.information, on_larger)
        if not error < _MOST_ERROR:
            return None
        return cls(likelihood, samples, _AIM * STEP_TOLERANCE / max(error, _LEAST_ERROR))

    def taken_from(self, point: Point) -> Point:
        """The top, if a sample misses no more of the change than the usual last step makes. Or else the point."""
        length = np.abs(point.step).max()
        is_near = _LEAST_ERROR * length < STEP_TOLERANCE and point.decrement < QUADRATIC_REGION
        if point.converged or not is_near or has_vast_information(point):
            return point
        for sample in self.samples:
            before = self.likelihood.total(point.theta, sample, True).information
            if _sampling_error(before, point) * length < STEP_TOLERANCE:
                after = self.likelihood.total(point.theta + point.step, sample, True).information
                information = np.asarray(point.total.information) + (np.asarray(after) - np.asarray(before))
                total = point.total._replace(information=information)
                return point._replace(total=total, solver=Solver(information, point.solver.free), converged=True)
        return point
