"""Symmetric matrices for a factor with thousands of levels, stored in far less than their square.

NumPy takes either class as an array, by filling it in.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from polytome.arrays import Bools, Floats, Ints
from polytome.linalg.forms import Forms
from polytome.linalg.small_blocks import diagonal_matrix


@dataclass(frozen=True)
class Arrowhead:
    """Sparse but for the rows and columns in `head`, since no row has two levels of one factor."""

    head: Ints
    """Ascending."""
    rows: Floats
    """The whole of those rows."""
    tail: csr_array
    """The rest: for each level, a small block of its parameters in all equations. It is zero at `head`."""

    def __len__(self) -> int:
        return self.tail.shape[0]

    @property
    def in_tail(self) -> Bools:
        in_tail = np.ones(len(self), bool)
        in_tail[self.head] = False
        return in_tail

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        matrix = self.tail.toarray()
        matrix[self.head], matrix[:, self.head] = self.rows, self.rows.T
        return matrix

    def __add__(self, other: "Arrowhead") -> "Arrowhead":
        return Arrowhead(self.head, self.rows + other.rows, self.tail + other.tail)

    def __matmul__(self, other: Floats) -> Floats:
        product = self.tail @ other + self.rows.T @ other[self.head]
        product[self.head] = self.rows @ other
        return product

    def diagonal(self) -> Floats:
        diagonal = self.tail.diagonal()
        diagonal[self.head] = self.rows[np.arange(len(self.head)), self.head]
        return diagonal

    def bordered(self, rows: Floats, corner: Floats) -> "Arrowhead":
        """With more rows and columns at the end."""
        head = np.concatenate([self.head, len(self) + np.arange(len(rows))])
        tail = _spread_out(self.tail, np.arange(len(self)), len(self) + len(rows))
        return Arrowhead(head, np.block([[self.rows, rows[:, self.head].T], [rows, corner]]), tail)


@dataclass(frozen=True)
class LowRank:
    """own + shared' shared: the inverse of an `Arrowhead`."""

    own: csr_array
    shared: Floats

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        matrix = self.shared.T @ self.shared
        entries = self.own.tocoo()
        matrix[entries.row, entries.col] += entries.data
        return matrix

    def __matmul__(self, other: Floats) -> Floats:
        return self.own @ other + self.shared.T @ (self.shared @ other)

    def __mul__(self, factor: float) -> "LowRank":
        return LowRank(self.own * factor, self.shared * np.sqrt(factor))

    def diagonal(self) -> Floats:
        return self.own.diagonal() + np.square(self.shared).sum(axis=0)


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
    head = np.searchsorted(keep, matrix.head[stays])
    return Arrowhead(head, matrix.rows[np.ix_(stays, keep)], matrix.tail[keep][:, keep])


def embedded(matrix: Covariance, places: Ints, size: int) -> Covariance:
    """The matrix at these places of a larger one of zeros."""
    if len(places) == size:
        return matrix
    if isinstance(matrix, LowRank):
        shared = np.zeros((len(matrix.shared), size))
        shared[:, places] = matrix.shared
        return LowRank(_spread_out(matrix.own, places, size), shared)
    whole = np.zeros((size, size))
    whole[np.ix_(places, places)] = matrix
    return whole


def _spread_out(matrix: csr_array, places: Ints, size: int) -> csr_array:
    entries = matrix.tocoo()
    return csr_array((entries.data, (places[entries.row], places[entries.col])), (size, size))


def plus_diagonal(matrix: Information, diagonal: Floats) -> Information:
    if not isinstance(matrix, Arrowhead):
        return matrix + np.diag(diagonal)
    rows, tail = matrix.rows.copy(), diagonal.copy()
    rows[np.arange(len(rows)), matrix.head] += diagonal[matrix.head]
    tail[matrix.head] = 0
    return Arrowhead(matrix.head, rows, matrix.tail + diagonal_matrix(tail))


def variances(forms: Forms, covariance: Covariance) -> Floats:
    """The diagonal of forms @ covariance @ forms.T."""
    if isinstance(covariance, LowRank):
        return (forms * (forms @ covariance.own)).sum(axis=1) + np.square(forms @ covariance.shared.T).sum(axis=1)
    return np.asarray((forms * (forms @ covariance)).sum(axis=1))
