"""Cholesky factors of symmetric matrices, scaled to a unit diagonal so that units never matter."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.sparse import csr_array, eye_array

from polytome.arrays import Bools, Floats, Ints
from polytome.errors import ConvergenceError
from polytome.linalg.arrowhead import Arrowhead, Covariance, Information, LowRank, embedded, submatrix
from polytome.linalg.forms import Forms, stacked
from polytome.linalg.small_blocks import NO_INFORMATION, inverted, uphill_inverse, uphill_inverses

# Columns that are factored at a time, so that most of the work is a matrix product.
_PANEL = 64
# On the unit scale, a weight below this is what rounding left of a zero.
_ROUNDING = 1e-12
# Multiples of the diagonal that are added, in turn, until the matrix is positive definite.
# One just above 1 is needed where a parameter's own curvature is upwards, and with 10 its steps would creep.
_SHIFTS = tuple(sorted([0.0, 3.0, *(10.0**power for power in range(-9, 7))]))
# A step is damped again while it is this many times too long, but only so often.
_OVERREACH = 2
_MOST_DAMPINGS = 4


class Solver:
    """Solves with an information matrix, on its free rows. One that is not positive definite is shifted until it is.

    An `Arrowhead` has its tail eliminated first, which leaves only a small matrix to factor. Each block of the tail
    is made definite by itself, so that one level does not hold back the others.
    """

    def __init__(self, matrix: Information, free: Bools) -> None:
        self.free, self.places = free, free.nonzero()[0]
        matrix = submatrix(matrix, self.places)
        diagonal = np.abs(matrix.diagonal())
        sizes = np.where(diagonal > NO_INFORMATION, diagonal, 1.0)
        head = matrix.head if isinstance(matrix, Arrowhead) else slice(None)
        self.scale = 1 / np.sqrt(sizes[head])
        self.eliminated: _Eliminated | None = None
        self.pivots: Floats = np.empty(len(sizes))
        """The share of each free parameter's information that those eliminated before it leave."""
        is_definite = True
        if isinstance(matrix, Arrowhead):
            inverse, self.pivots = inverted(matrix.tail)
            is_definite = bool(self.pivots[matrix.in_tail].all())
            if not is_definite:
                inverse = uphill_inverse(matrix.tail, matrix.in_tail, np.zeros((0, len(sizes))))
            self.eliminated = _eliminate(matrix, inverse)
            corner = self.eliminated.corner
        else:
            corner = matrix
        for shift in _SHIFTS:
            unit = corner * self.scale * self.scale[:, None]
            if shift:
                unit.flat[:: len(unit) + 1] += shift
            self.factor, failed = lapack.dpotrf(unit.T, lower=True, overwrite_a=True)
            if not failed:
                break
        else:
            raise ConvergenceError("The information matrix cannot be solved. Look for extreme values in the data.")
        self.pivots[head] = self.factor.diagonal() ** 2
        if shift or not is_definite:
            self.pivots[:] = 0.0
        self.least_pivot = float(self.pivots.min(initial=1.0))

    def _solve_head(self, vector: Floats) -> Floats:
        return self.scale * lapack.dpotrs(self.factor, self.scale * vector, lower=True)[0] if len(vector) else vector

    def solve(self, vector: Floats) -> Floats:
        if len(self.places) == len(vector) > 0 and not self.eliminated:
            return self._solve_head(vector)
        solution, own = np.zeros(len(vector)), vector[self.places]
        if self.eliminated:
            inverse, residuals, _ = self.eliminated
            solution[self.places] = inverse @ own + self._solve_head(residuals @ own) @ residuals
        else:
            solution[self.places] = self._solve_head(own)
        return solution

    def inverse(self) -> Covariance:
        """An `Arrowhead` has a `LowRank`. Rows and columns that are not free are zero."""
        if self.eliminated:
            shared = solve_triangular(self.factor, self.eliminated.residuals * self.scale[:, None], lower=True)
            return embedded(LowRank(self.eliminated.inverse, shared), self.places, len(self.free))
        lower = lapack.dpotri(self.factor, lower=True)[0] if len(self.scale) else self.factor
        own = lower + lower.T
        own.flat[:: len(own) + 1] = lower.diagonal()
        own *= self.scale
        own *= self.scale[:, None]
        return embedded(own, self.places, len(self.free))


class _Eliminated(NamedTuple):
    inverse: csr_array
    """Of the tail, with zeros for the head and for dependent columns."""
    residuals: Floats
    """Each column of the head, less its regression on the tail."""
    corner: Floats
    """The cross-product of those residuals."""


def _eliminate(matrix: Arrowhead, inverse: csr_array) -> _Eliminated:
    residuals = matrix.rows @ -inverse
    residuals[np.arange(len(residuals)), matrix.head] = 1
    return _Eliminated(inverse, residuals, residuals @ matrix.rows.T)


def step_within_reach(matrix: Arrowhead, free: Bools, gradient: Floats, reach: Floats) -> Floats:
    """A step uphill that is Newton's but in the levels where that would lead downhill, or beyond `reach`.

    Among thousands of levels some are always at a flat or convex spot. Shortening the whole step would stall the rest.
    """
    places = np.flatnonzero(free)
    own = submatrix(matrix, places)
    assert isinstance(own, Arrowhead)
    gradient, reach = gradient[places], reach[places]
    gradients = [gradient]
    for _ in range(_MOST_DAMPINGS):
        inverse = uphill_inverse(own.tail, own.in_tail, np.array(gradients) / reach)
        _, residuals, corner = _eliminate(own, inverse)
        left = residuals @ gradient
        of_head = uphill_inverses(corner[None], (left / reach[own.head])[None, :, None])[0] @ left
        own_step = inverse @ gradient + of_head @ residuals
        if (np.abs(own_step) <= _OVERREACH * reach).all():
            break
        # The head's step changes each level's gradient, which has to be allowed for too.
        gradients.append(gradient - of_head @ own.rows)
    step = np.zeros(len(free))
    step[places] = own_step
    return step


class Dependence(NamedTuple):
    columns: Ints
    """The columns that earlier ones explain."""
    left: Floats
    """For each, the share of its sum of squares that is not explained."""
    residuals: Floats
    """For each, a row of weights: 1 for itself, less its regression on the earlier, independent columns."""


def dependent_columns(gram: Floats, tolerance: Floats | float) -> Dependence:
    """Go through the columns in order, and set aside each that the others so far explain to within `tolerance`."""
    size = len(gram)
    diagonal = gram.diagonal()
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
    unit = gram * scale * scale[:, None]
    factor, failed = lapack.dpotrf(unit.T, lower=True)
    if not failed and (factor.diagonal() ** 2 > tolerance).all():
        return Dependence(np.zeros(0, np.intp), np.zeros(0), np.zeros((0, size)))

    least = np.broadcast_to(tolerance, size)
    factor, pivots = np.zeros((size, size)), np.zeros(size)
    for start in range(0, size, _PANEL):
        stop = min(start + _PANEL, size)
        panel = unit[start:, start:stop] - factor[start:, :start] @ factor[start:stop, :start].T
        for j in range(start, stop):
            column = panel[j - start :, j - start] - factor[j:, start:j] @ factor[j, start:j]
            pivots[j] = column[0]
            if column[0] > least[j]:
                factor[j:, j] = column / np.sqrt(column[0])
    kept, columns = np.flatnonzero(pivots > least), np.flatnonzero(pivots <= least)
    residuals = np.zeros((len(columns), size))
    if len(kept):
        slopes = solve_triangular(factor[np.ix_(kept, kept)], factor[np.ix_(columns, kept)].T, lower=True, trans="T").T
        slopes[np.abs(slopes) < _ROUNDING] = 0
        residuals[:, kept] = -slopes * scale[kept] * np.sqrt(diagonal[columns, None].clip(0))
    residuals[np.arange(len(columns)), columns] = 1
    return Dependence(columns, pivots[columns], residuals)


def null_space(matrix: Information, tolerance: float) -> tuple[Ints, Forms]:
    """The k places at which a basis is the identity, and that basis (k, size). An arrowhead's is sparse."""
    if not isinstance(matrix, Arrowhead):
        found = dependent_columns(matrix, tolerance)
        return found.columns, found.residuals
    inverse, pivots = inverted(matrix.tail, tolerance)
    _, residuals, corner = _eliminate(matrix, inverse)
    left = corner.diagonal() / np.maximum(matrix.diagonal()[matrix.head], 1e-300)
    found = dependent_columns(corner * np.outer(left > tolerance, left > tolerance), tolerance / left.clip(tolerance))
    combined = found.residuals @ residuals
    combined[np.abs(combined) < _ROUNDING] = 0
    # A level may have directions of its own, as when it has no rows, or none with the base outcome.
    lone = np.setdiff1d(np.flatnonzero(pivots == 0), matrix.head)
    within_levels = eye_array(len(matrix), format="csr")[lone] - matrix.tail[lone] @ inverse
    within_levels = within_levels * (abs(within_levels) >= _ROUNDING)
    return np.concatenate([matrix.head[found.columns], lone]), stacked([combined, within_levels])


def covariance_root(matrix: Floats) -> Floats:
    """R with R'R = matrix, and as many rows as the matrix has rank."""
    sizes = np.sqrt(matrix.diagonal())
    divisors = np.where(sizes > 0, sizes, 1.0)
    factor, order, rank, _ = lapack.dpstrf(matrix / np.outer(divisors, divisors))
    return np.triu(factor[:rank])[:, np.argsort(order)] * sizes
