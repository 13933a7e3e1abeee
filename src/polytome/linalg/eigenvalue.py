"""How large one symmetric matrix is beside another, by the power method."""

import numpy as np

from polytome.arrays import Floats
from polytome.linalg.cholesky import Solver

# So many steps of the power method come within a tenth of the largest eigenvalue.
_POWER_STEPS = 16


@np.errstate(all="ignore")
def largest_eigenvalue(solver: Solver, matrix: Floats) -> float:
    """That of the solver's inverse times `matrix`, in size. NaN where anything has overflowed."""
    image = matrix @ np.random.default_rng(0).normal(size=len(matrix))
    direction = solver.solve(image)
    growth = 0.0
    for _ in range(_POWER_STEPS):
        image = matrix @ (direction / np.sqrt(direction @ image))
        direction = solver.solve(image)
        growth = float(np.sqrt(direction @ image))
    return growth
