"""How much of a step a climb takes, and the damped steps that replace one which reaches too far."""

from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats, largest_size
from polytome.chunks.base import Chunks
from polytome.chunks.progress import show_pass
from polytome.engine.likelihood import Chunk, Likelihood, Total
from polytome.engine.newton.bfgs import Curvature
from polytome.engine.newton.stopping import QUADRATIC_REGION
from polytome.linalg.arrowhead import Arrowhead
from polytome.linalg.cholesky import Solver, step_within_reach

# The other levels' gains would hide the loss of one that leaps further than this, onto a plateau.
_LEVEL_REACH = 2.0
# A step is at most this long, plus so many times the largest parameter. With one peak, nothing is gained by leaping.
_REACH = (30, 10.0)
_CONCAVE_REACH = (5, 0.5)
_MOST_BACKTRACKS = 60


class Line(NamedTuple):
    """A step from a point."""

    theta: Floats
    total: Total
    step: Floats
    length: float
    """The largest change of a parameter."""

    @classmethod
    def of(cls, theta: Floats, total: Total, step: Floats) -> "Line":
        return cls(theta, total, step, largest_size(step))

    def _reach(self, likelihood: Likelihood) -> float:
        """A long step comes from a nearly flat spot. It may overflow, or end on a plateau that gives no direction."""
        least, growth = _CONCAVE_REACH if likelihood.concave and likelihood.separable else _REACH
        return least if self.length <= least else float(least + growth * np.abs(self.theta).max())

    def damped_by_level(self, curvature: Curvature) -> "Line":
        """With a wide factor, each level is held within a reach of its own."""
        if not isinstance(curvature.information, Arrowhead):
            return self
        solver, reach = curvature.solver, _LEVEL_REACH + np.abs(self.theta) / 2
        if solver.least_pivot and (np.abs(self.step) <= reach).all():
            return self
        step = step_within_reach(curvature.information, solver.free, self.total.gradient, reach)
        return self.of(self.theta, self.total, step)

    def damped(self, likelihood: Likelihood, curvature: Curvature) -> "Line":
        """Levenberg's step, where shortening Newton's for its flattest direction would stall all the others."""
        reach, free, gradient = self._reach(likelihood), curvature.solver.free, self.total.gradient
        if self.length <= reach or isinstance(curvature.information, Arrowhead):
            return self
        ridge = np.abs(gradient[free]).max() / reach
        step = Solver(curvature.information + ridge * np.eye(len(free)), free).solve(gradient)
        return self.of(self.theta, self.total, step)

    def search(
        self, likelihood: Likelihood, chunks: Chunks[Chunk], information: bool, tries: int = _MOST_BACKTRACKS
    ) -> tuple[Floats, Total] | None:
        """Shorten the step until the likelihood does not fall, allowing for its rounding."""
        theta, total, step, length = self
        slope, reach = float(total.gradient @ step), self._reach(likelihood)
        share = reach / length if length > reach else 1.0
        for _ in range(tries):
            moved = np.maximum(theta + share * step, likelihood.lower)
            after = likelihood.total(moved, chunks, information)
            show_pass(chunks, after.value)
            if not after.is_finite:
                share /= 4
                continue
            gain = after.value - total.value
            if gain >= -likelihood.rounding * abs(total.value):
                return moved, after
            # Close to the top, the gradient still shows progress that the value has too few digits for.
            if slope < QUADRATIC_REGION and gain > -QUADRATIC_REGION and abs(after.gradient @ step) <= slope / 2:
                return moved, after
            top_of_parabola = 0.5 * share * slope / (share * slope - gain)
            share *= min(max(top_of_parabola, 0.1), 0.5)
        return None
