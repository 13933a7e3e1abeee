"""When the products behind the information may be taken in single precision, which halves their cost.

Blocks are still summed in double precision, and the gradient is never rounded, so the maximum does not move.

If rounding adds E to the information A, then the variance of every quantity changes by a share of at most the largest
eigenvalue of A^-1 E, in size. That eigenvalue is measured on the starting sample, where both precisions are cheap. More
rows average the rounding further, unless rows outside the sample dominate, which is checked afterwards.
"""

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk, Likelihood
from polytome.engine.newton import Point
from polytome.linalg.cholesky import Solver

# A standard error then changes by half of this, which is half of what a fit promises.
_MOST_ROUNDING = 1e-6
# Sampling alone gives all the rows no more than so many times the sample's information, in any direction.
_MOST_EXCESS = 4.0
# So many steps of the power method come within a tenth of the largest eigenvalue.
_POWER_STEPS = 16


def with_quick_information(likelihood: Likelihood, pilot: Chunks[Chunk], on_pilot: Point) -> Likelihood:
    """The likelihood in single precision if the sample shows that to be safe, and else as it is."""
    single, exact = likelihood.single_precision, on_pilot.total.information
    if single is None or not isinstance(exact, np.ndarray) or not on_pilot.solver.free.all():
        return likelihood
    rounding = np.asarray(single.total(on_pilot.theta, pilot, True).information) - exact
    return single if _largest_eigenvalue(on_pilot.solver, rounding) < _MOST_ROUNDING else likelihood


def sample_was_typical(on_pilot: Point, on_all: Point) -> bool:
    return _largest_eigenvalue(on_pilot.solver, np.asarray(on_all.total.information)) < _MOST_EXCESS


@np.errstate(all="ignore")
def _largest_eigenvalue(solver: Solver, matrix: Floats) -> float:
    """That of the solver's inverse times `matrix`, in size. NaN where anything has overflowed."""
    image = matrix @ np.random.default_rng(0).normal(size=len(matrix))
    growth = 0.0
    for _ in range(_POWER_STEPS):
        direction = solver.solve(image)
        image = matrix @ (direction / np.sqrt(direction @ image))
        growth = float(np.sqrt(solver.solve(image) @ image))
    return growth
