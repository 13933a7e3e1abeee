"""Symmetric matrices for a factor with thousands of levels, stored in far less than their square.

NumPy takes either class as an array, by filling it in.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from polytome.arrays import Floats, Ints
from polytome.linalg.forms import Forms


@dataclass(frozen=True)
class Arrowhead:
    """Diagonal but for the rows and columns in `head`. No row has two levels of one factor."""

    head: Ints
    """Ascending."""
    rows: Floats
    """The whole of those rows."""
    tail: Floats
    """The diagonal, with zeros at `head`."""

    def __len__(self) -> int:
        return len(self.tail)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        matrix = np.diag(self.tail)
        matrix[self.head], matrix[:, self.head] = self.rows, self.rows.T
        return matrix

    def __add__(self, other: "Arrowhead") -> "Arrowhead":
        return Arrowhead(self.head, self.rows + other.rows, self.tail + other.tail)

    def __matmul__(self, other: Floats) -> Floats:
        product = (self.tail * other.T).T + self.rows.T @ other[self.head]
        product[self.head] = self.rows @ other
        return product

    def diagonal(self) -> Floats:
        diagonal = self.tail.copy()
        diagonal[self.head] = self.rows[np.arange(len(self.head)), self.head]
        return diagonal

    def bordered(self, rows: Floats, corner: Floats) -> "Arrowhead":
        """With more rows and columns at the end."""
        head = np.concatenate([self.head, len(self) + np.arange(len(rows))])
        tail = np.concatenate([self.tail, np.zeros(len(rows))])
        return Arrowhead(head, np.block([[self.rows, rows[:, self.head].T], [rows, corner]]), tail)


@dataclass(frozen=True)
class LowRank:
    """diag(own) + shared' shared: the inverse of an `Arrowhead`."""

    own: Floats
    shared: Floats

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        matrix = self.shared.T @ self.shared
        matrix[np.diag_indices_from(matrix)] += self.own
        return matrix

    def __matmul__(self, other: Floats) -> Floats:
        return (self.own * other.T).T + self.shared.T @ (self.shared @ other)

    def __mul__(self, factor: float) -> "LowRank":
        return LowRank(self.own * factor, self.shared * np.sqrt(factor))

    def diagonal(self) -> Floats:
        return self.own + np.square(self.shared).sum(axis=0)


Information: TypeAlias = Floats | Arrowhead
"""A cross-product, such as minus a Hessian."""
Covariance: TypeAlias = Floats | LowRank
"""The inverse of one, or any covariance."""


def submatrix(matrix: Information, keep: Ints) -> Information:
    """The rows and columns at these ascending places."""
    if len(keep) == len(matrix):
        return matrix
    if not isinstance(matrix, Arrowhead):
        return matrix[np.ix_(keep, keep)]
    stays = np.isin(matrix.head, keep)
    return Arrowhead(np.searchsorted(keep, matrix.head[stays]), matrix.rows[np.ix_(stays, keep)], matrix.tail[keep])


def embedded(matrix: Covariance, places: Ints, size: int) -> Covariance:
    """The matrix at these places of a larger one of zeros."""
    if len(places) == size:
        return matrix
    if isinstance(matrix, LowRank):
        whole = np.zeros((1 + len(matrix.shared), size))
        whole[:, places] = np.vstack([matrix.own, matrix.shared])
        return LowRank(whole[0], whole[1:])
    whole = np.zeros((size, size))
    whole[np.ix_(places, places)] = matrix
    return whole


def plus_diagonal(matrix: Information, diagonal: Floats) -> Information:
    if not isinstance(matrix, Arrowhead):
        return matrix + np.diag(diagonal)
    rows, tail = matrix.rows.copy(), matrix.tail + diagonal
    rows[np.arange(len(rows)), matrix.head] += diagonal[matrix.head]
    tail[matrix.head] = 0
    return Arrowhead(matrix.head, rows, tail)


def variances(forms: Forms, covariance: Covariance) -> Floats:
    """The diagonal of forms @ covariance @ forms.T."""
    if isinstance(covariance, LowRank):
        return (forms * forms) @ covariance.own + np.square(forms @ covariance.shared.T).sum(axis=1)
    return np.asarray((forms * (forms @ covariance)).sum(axis=1))
