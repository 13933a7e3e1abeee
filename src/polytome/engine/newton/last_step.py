"""Ending a large climb a pass early. A sample shows how the last step changes the information.

That change is a few millionths, so its first digit is enough.
"""

from typing import NamedTuple

import numpy as np

from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk, Likelihood
from polytome.engine.newton.point import Point
from polytome.engine.newton.stopping import QUADRATIC_REGION, STEP_TOLERANCE, has_vast_information
from polytome.linalg.cholesky import Solver

# In gradient passes. For dearer information, two passes over the sample cost what they save.
_MOST_COST = 5
# No sample is trusted to err by less than this share, and one that errs by more saves too little.
_LEAST_ERROR, _MOST_ERROR = 0.08, 0.5


class LastStep(NamedTuple):
    likelihood: Likelihood
    sample: Chunks[Chunk]
    tolerance: float
    """What the sample misses of a step this long is no more than a step of the usual tolerance changes."""

    @classmethod
    def of(cls, likelihood: Likelihood, sample: Chunks[Chunk], error: float) -> "LastStep | None":
        """`error` is the most by which the sample's information is off, as a share. None where it cannot serve."""
        if not (likelihood.has_even_rows and error < _MOST_ERROR and likelihood.information_cost < _MOST_COST):
            return None
        return cls(likelihood, sample, STEP_TOLERANCE / max(error, _LEAST_ERROR))

    def taken_from(self, point: Point) -> Point:
        """The top if the point is near enough, and else the point as it is."""
        is_near = np.abs(point.step).max() < self.tolerance and point.decrement < QUADRATIC_REGION
        if point.converged or not is_near or has_vast_information(point):
            return point
        before, after = (
            np.asarray(self.likelihood.total(theta, self.sample, True).information)
            for theta in (point.theta, point.theta + point.step)
        )
        information = np.asarray(point.total.information) + (after - before)
        total = point.total._replace(information=information)
        return point._replace(total=total, solver=Solver(information, point.solver.free), converged=True)
