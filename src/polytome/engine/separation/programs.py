"""Linear programs on a cone of directions u with `rows @ u > 0`. All rows and forms have length one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from polytome.arrays import Bools, Floats
from polytome.errors import ConvergenceError
from polytome.linalg.forms import Forms

ZERO = 1e-9
"""An index, or any linear form, moves only if it does so by this much per unit of direction."""
TOO_NARROW = "The outcome is separated, but too narrowly to say where. Try penalty='firth'."

# The solver's own tolerances have to be finer than ZERO.
_SOLVER_OPTIONS = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
# A dual weight that is a smaller share of the largest is rounding.
_LEAST_WEIGHT = 1e-7
# A proof costs about rows x dimensions² operations, and all proofs of one call may take a few seconds.
_MOST_WORK = 5_000_000_000
# A box takes two proofs for each dimension, so it pays only in few dimensions and for many forms.
_MOST_BOX_DIMENSIONS = 100
_FORMS_PER_DIMENSION = 4
_BOX_WIDTHS = 4.0 ** np.arange(-10, -1)
# A direction of the cone disproves the forms that are this far below zero on it.
_CLEARLY_NEGATIVE = -1e-6


def interior_point(rows: Forms) -> tuple[Floats | None, Bools]:
    """A direction on which every row is positive. Without one, mark rows that are zero wherever none is negative.

    The program maximises the least margin over the unit cube. If that is zero, Gordan's theorem gives a positive
    sum of rows that vanishes. Its weights are the dual solution.
    """
    from scipy.optimize import linprog

    count, size = rows.shape
    # The variables are u and then the margin, with margin - rows @ u <= 0.
    result = linprog(
        np.append(np.zeros(size), -1.0),
        A_ub=sparse.hstack([sparse.csr_array(-rows), np.ones((count, 1))]),
        b_ub=np.zeros(count),
        bounds=[(-1, 1)] * size + [(None, None)],
        options=_SOLVER_OPTIONS,
    )
    if not result.success:
        raise ConvergenceError(TOO_NARROW)
    point, weights = result.x[:size], -result.ineqlin.marginals
    if (rows @ point).min() > ZERO:
        return point, np.zeros(count, bool)
    return None, weights > _LEAST_WEIGHT * weights.max()


def nonnegative_fit(matrix: Floats, target: Floats) -> Floats:
    from scipy.optimize import nnls

    return nnls(matrix, target, maxiter=30 * sum(matrix.shape))[0]


def proof_budget(rows: Forms) -> int:
    """How many proofs on these rows fit into the work allowed."""
    count, size = rows.shape
    return _MOST_WORK // (count * size**2)


@dataclass(frozen=True)
class Prover:
    """By Farkas' lemma a form is positive on the whole cone just if it is a positive sum of the rows."""

    rows: Floats
    interior: Floats

    def positive(self, forms: Floats) -> Bools:
        """Which forms are proved positive. In hundreds of dimensions, time runs out before all are tried."""
        proved = np.zeros(len(forms), bool)
        if len(forms) > _FORMS_PER_DIMENSION * len(self.interior) and self._box is not None:
            axis, half_widths = self._box[0], self._box[1:]
            proved = forms @ axis >= np.abs(forms @ half_widths.T).sum(axis=1)
        waiting = np.flatnonzero(~proved)
        for _ in range(proof_budget(self.rows)):
            if not len(waiting):
                break
            target, waiting = waiting[0], waiting[1:]
            weights, miss = self._nearest_sum(forms[target])
            proved[target] = np.linalg.norm(miss) < 10 * ZERO
            # The same proof, or the same counterexample, usually settles many other forms.
            if proved[target]:
                settled = _are_positive_sums(forms[waiting], self.rows[weights > 0])
                proved[waiting[settled]] = True
            else:
                settled = forms[waiting] @ miss < _CLEARLY_NEGATIVE * np.linalg.norm(miss)
            waiting = waiting[~settled]
        return proved

    def _nearest_sum(self, form: Floats) -> tuple[Floats, Floats]:
        """The weights of the positive sum of rows that is nearest to the form, and how it misses."""
        weights = nonnegative_fit(self.rows.T, form)
        return weights, weights @ self.rows - form

    @cached_property
    def _box(self) -> Floats | None:
        """The axis of a thin cone, then half-widths across it of a box that holds it. None if the cone is wide."""
        if len(self.interior) > _MOST_BOX_DIMENSIONS:
            return None
        axis = self.interior / np.linalg.norm(self.interior)
        across = np.linalg.svd(axis[None])[2][1:]
        for width in _BOX_WIDTHS:
            faces = (width * axis + sign * side for side in across for sign in (1, -1))
            if all(np.linalg.norm(self._nearest_sum(face)[1]) < ZERO for face in faces):
                return np.vstack([axis, width * across])
        return None


def _are_positive_sums(forms: Floats, rows: Floats) -> Bools:
    weights = forms @ np.linalg.pinv(rows)
    return (weights >= 0).all(axis=1) & (np.abs(weights @ rows - forms).max(axis=1) < ZERO)
