"""Symmetric matrices held as a square root R, with R'R for the matrix.

Forming R'R squares the condition number. Where a few rows make one direction 1e16 times as well known as another, only
the root keeps the digits of both.
"""

import numpy as np
from scipy.linalg import null_space, solve_triangular
from scipy.sparse import csr_array

from polytome.arrays import Floats
from polytome.linalg.arrowhead import Covariance, LowRank
from polytome.linalg.cholesky import Solver

# A diagonal entry of a triangular root is rounding below this share of its column's length.
_ROUNDING = 1e-15
# Below this share, it has too few digits to divide by.
_DEPENDENT = 1e-12


def from_root(root: Floats) -> LowRank:
    """The covariance R'R, which is not multiplied out."""
    size = root.shape[1]
    return LowRank(csr_array((size, size)), root)


def root_of(covariance: Covariance) -> Floats | None:
    """R, if the covariance is held as R'R."""
    if isinstance(covariance, LowRank) and not covariance.own.data.any():
        return covariance.shared
    return None


def root_of_sum(*roots: Floats) -> Floats:
    """An upper triangular root of the sum of these roots' matrices."""
    return np.asarray(np.linalg.qr(np.vstack(roots), mode="r"))


def null_space_of_root(root: Floats) -> Floats:
    """(size, q): the directions in which R'R is zero."""
    lengths = np.linalg.norm(root, axis=0)
    lengths[lengths == 0] = 1.0
    directions = null_space(root / lengths, rcond=_DEPENDENT)
    return np.where(np.abs(directions) < _DEPENDENT, 0.0, directions) / lengths[:, None]


def inverse_quadratic_by_root(vector: Floats, root: Floats) -> float:
    """v' (R'R)⁻¹ v, or NaN where R has dependent columns."""
    triangle = root_of_sum(root)
    if len(triangle) < len(vector) or (np.abs(triangle.diagonal()) <= _DEPENDENT * np.linalg.norm(root, axis=0)).any():
        return np.nan
    return float(np.square(solve_triangular(triangle, vector, trans="T")).sum())


class RootSolver(Solver):
    """Solves with an information matrix that is given by a root. Every parameter is free."""

    def __init__(self, root: Floats) -> None:
        size = root.shape[1]
        self.free, self.places, self.eliminated = np.ones(size, bool), np.arange(size), None
        lengths = np.linalg.norm(root, axis=0)
        self.scale = 1 / np.where(lengths > 0, lengths, 1.0)
        self.factor = root_of_sum(root * self.scale, np.zeros((size, size))).T
        diagonal = self.factor.diagonal()
        is_rounding = np.abs(diagonal) < _ROUNDING
        self.pivots = np.where(is_rounding, 0.0, diagonal**2)
        self.least_pivot = float(self.pivots.min(initial=1.0))
        # A singular matrix then still gives a step, and variances that show where it is singular.
        np.fill_diagonal(self.factor, np.where(is_rounding, _ROUNDING, diagonal))

    def inverse(self) -> LowRank:
        # Each direction is solved for by itself. Solving for the transpose would mix soft and stiff ones by rounding.
        identity = np.eye(len(self.scale))
        directions = solve_triangular(self.factor, identity, lower=True, trans="T", check_finite=False).T
        return from_root(directions * self.scale)
