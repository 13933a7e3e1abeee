"""When the products behind the information may be taken in single precision, which halves their cost.

Blocks are still summed in double precision, and the gradient is never rounded, so the maximum does not move.

If rounding adds E to the information A, then the variance of every quantity changes by a share of at most the largest
eigenvalue of A^-1 E, in size. That eigenvalue is measured on a sample, where both precisions are cheap. More
rows average the rounding further, with two exceptions, which are both checked again at the maximum: rows outside the
sample may dominate, and a sum of many equal terms is rounded the same way each time.
"""

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk, Likelihood
from polytome.engine.newton.point import Point
from polytome.linalg.cholesky import Solver
from polytome.linalg.eigenvalue import largest_eigenvalue

# A standard error then changes by half of this, which leaves the rest of what a fit promises to its last step.
_MOST_ROUNDING = 8e-7
# Sampling alone gives all the rows no more than so many times the sample's information, in any direction.
_MOST_EXCESS = 4.0
# Terms within this share of each other are rounded alike in a block's sum.
_ALIKE = 2e-5
# That biases the sum by up to half of this share, times the root of the chance that two of its terms are alike.
_MOST_ALIKE = 1e-3
# So many rows of each chunk measure that chance.
_ROWS_COMPARED = 2_000


def with_quick_information(likelihood: Likelihood, pilot: Chunks[Chunk], on_pilot: Point) -> Likelihood:
    """The likelihood in single precision if the sample shows that to be safe, and else as it is."""
    single, exact = likelihood.single_precision, on_pilot.total.information
    if single is None or not isinstance(exact, np.ndarray) or not on_pilot.solver.free.all():
        return likelihood
    if _repeats_terms(likelihood, pilot, on_pilot.theta):
        return likelihood
    return single if _rounds_little(single, pilot, on_pilot.theta, exact, on_pilot.solver) else likelihood


def sample_was_typical(on_pilot: Solver, on_all: Point) -> bool:
    return largest_eigenvalue(on_pilot, np.asarray(on_all.total.information)) < _MOST_EXCESS


def still_rounds_little(likelihood: Likelihood, pilot: Chunks[Chunk], checked: Solver, on_all: Point) -> bool:
    """At the maximum. `checked` has the information of the sample on which the rounding was measured."""
    return sample_was_typical(checked, on_all) and not _repeats_terms(likelihood, pilot, on_all.theta)


def was_precise_enough(likelihood: Likelihood, single: Likelihood, sample: Chunks[Chunk], on_all: Point) -> bool:
    """The same checks, afterwards, for a climb that started from no sample."""
    exact = np.asarray(likelihood.total(on_all.theta, sample, True).information)
    if not _rounds_little(single, sample, on_all.theta, exact, on_all.solver):
        return False
    return still_rounds_little(likelihood, sample, Solver(exact, on_all.solver.free), on_all)


def _repeats_terms(likelihood: Likelihood, sample: Chunks[Chunk], theta: Floats) -> bool:
    """Whether many rows add nearly the same to the information, as with few distinct rows, or with no slopes."""

    @np.errstate(all="ignore")
    def pairs(chunk: Chunk) -> Floats:
        """How many are alike, and how many there are."""
        few = chunk.take(np.arange(0, len(chunk), len(chunk) // _ROWS_COMPARED + 1))
        # Rows that are alike in one predictor are taken to be so in all, which errs on the safe side.
        sizes = np.sort(np.log(np.abs(likelihood.curvatures(theta, few)[0])))
        # For each term, the later ones that are within reach.
        alike = np.searchsorted(sizes, sizes + _ALIKE, side="right") - np.arange(1, len(sizes) + 1)
        return np.array([alike.sum(), len(sizes) * (len(sizes) - 1) / 2])

    alike, every = sample.reduce(pairs)
    return bool(alike > _MOST_ALIKE * every)


def _rounds_little(single: Likelihood, sample: Chunks[Chunk], theta: Floats, exact: Floats, solver: Solver) -> bool:
    rounding = np.asarray(single.total(theta, sample, True).information) - exact
    return largest_eigenvalue(solver, rounding) < _MOST_ROUNDING
