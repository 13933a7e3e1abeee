"""Any likelihood under linear restrictions, for nested models, profiles and limiting models."""

import numpy as np
from scipy import linalg
from scipy.sparse import eye_array

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk, Clues, Information, Likelihood, Separable, Total
from polytome.linalg.arrowhead import LowRank, embedded, submatrix
from polytome.linalg.forms import Forms, dense


class Constrained(Likelihood):
    """The parameters at `tied` are `origin + coupling @ free`. The free ones keep their meaning and their bounds."""

    def __init__(self, inner: Likelihood, tied: Ints, origin: Floats, coupling: Floats | None = None) -> None:
        self.inner, self.tied, self.origin, self.coupling = inner, tied, origin, coupling
        self.free = np.delete(np.arange(inner.size), tied)
        self.size = len(self.free)
        # A concave function stays concave under linear restrictions, and so do the other traits hold.
        self.quadratic = inner.quadratic
        self.concave = inner.concave
        self.monotone = inner.monotone
        self.penalised = inner.penalised
        self.safe_step = inner.safe_step
        self.advice = inner.advice
        self.information_cost = inner.information_cost
        self.may_have_far_values = inner.may_have_far_values

    @classmethod
    def by_rows(cls, inner: Likelihood, rows: Floats, values: Floats | None = None) -> "Constrained":
        """Under rows @ theta = values. Rows that repeat others are ignored."""
        norms = np.linalg.norm(rows, axis=1)
        values = (np.zeros(len(rows)) if values is None else values)[norms > 0] / norms[norms > 0]
        if not len(values):
            return cls(inner, np.zeros(0, np.intp), values)
        rotation, triangle, order = linalg.qr(rows[norms > 0] / norms[norms > 0, None], mode="economic", pivoting=True)
        rank = int(np.count_nonzero(np.abs(triangle.diagonal()) > 1e-13))
        right = np.column_stack([(rotation.T @ values)[:rank], -triangle[:rank, rank:][:, np.argsort(order[rank:])]])
        solved = linalg.solve_triangular(triangle[:rank, :rank], right)
        # Tied outcomes must cancel exactly, or rounding would pass for a direction of separation.
        coupling = np.where(np.abs(solved - np.rint(solved)) < 1e-14, np.rint(solved), solved)[:, 1:]
        return cls(inner, order[:rank], solved[:, 0], coupling)

    @property
    def dense_size(self) -> int:
        return self.inner.dense_size if self.coupling is None else self.size

    @property
    def lower(self) -> Floats:
        return self.inner.lower[self.free]

    @property
    def upper(self) -> Floats:
        return self.inner.upper[self.free]

    def direction(self, change: Floats) -> Floats:
        """A change of the free parameters (..., size) as a change of all."""
        full = np.zeros((*change.shape[:-1], self.inner.size))
        full[..., self.free] = change
        if self.coupling is not None:
            full[..., self.tied] = change @ self.coupling.T
        return full

    def expand(self, theta: Floats) -> Floats:
        full = self.direction(theta)
        full[self.tied] += self.origin
        return full

    def expand_space(self, space: Forms) -> Forms:
        """Directions of the free parameters (size, q) as directions of all. A sparse space stays sparse."""
        if isinstance(space, np.ndarray) or self.coupling is not None:
            return self.direction(dense(space).T).T
        return eye_array(self.inner.size, format="csr")[:, self.free] @ space

    def expand_covariance(self, covariance: Floats | LowRank) -> Floats | LowRank:
        if self.coupling is None:
            return embedded(covariance, self.free, self.inner.size)
        return self.direction(self.direction(np.asarray(covariance)).T)

    def restrict(self, forms: Floats) -> Floats:
        """Linear forms (..., inner.size), such as a gradient, in the free parameters."""
        own = forms[..., self.free]
        return own if self.coupling is None else own + forms[..., self.tied] @ self.coupling

    def restrict_matrix(self, matrix: Information) -> Information:
        if self.coupling is None:
            return submatrix(matrix, self.free)
        return self.restrict(self.restrict(np.asarray(matrix)).T)

    def total(self, theta: Floats, chunks: Chunks[Chunk], information: bool) -> Total:
        value, gradient, matrix = self.inner.total(self.expand(theta), chunks, information)
        with np.errstate(all="ignore"):
            return Total(value, self.restrict(gradient), matrix if matrix is None else self.restrict_matrix(matrix))

    @property
    def has_information_root(self) -> bool:
        return self.inner.has_information_root

    def information_root(self, theta: Floats, chunks: Chunks[Chunk], variances: Floats) -> Floats:
        return self.restrict(self.inner.information_root(self.expand(theta), chunks, np.abs(self.direction(variances))))

    @property
    def separable(self) -> Separable | None:
        inner = self.inner.separable
        return None if inner is None else _ConstrainedIndices(self, inner)

    @property
    def unpenalised(self) -> Likelihood:
        return Constrained(self.inner.unpenalised, self.tied, self.origin, self.coupling) if self.penalised else self

    def covariates(self, chunk: Chunk) -> Floats:
        return self.inner.covariates(chunk)

    def other_starts(self, clues: Clues) -> list[Floats]:
        errors = np.zeros(self.inner.size)
        errors[self.free] = clues.errors
        if self.coupling is not None:
            errors[self.tied] = np.where(self.coupling != 0, clues.errors, 0.0).max(axis=1, initial=0.0)
        whole = clues._replace(start=self.expand(clues.start), best=self.expand(clues.best), errors=errors)
        if clues.trimmed is not None:
            whole = whole._replace(trimmed=self.expand(clues.trimmed))
        return [other[self.free] for other in self.inner.other_starts(whole)]

    def short_of_limit(self, theta: Floats) -> Floats | None:
        inside = self.inner.short_of_limit(self.expand(theta))
        return None if inside is None else inside[self.free]

    def runs_away(self, theta: Floats) -> bool:
        return self.inner.runs_away(self.expand(theta))


class _ConstrainedIndices(Separable):
    def __init__(self, restrictions: Constrained, inner: Separable) -> None:
        self.restrictions, self.inner = restrictions, inner

    @property
    def outside_indices(self) -> Ints:
        return np.flatnonzero(np.isin(self.restrictions.free, self.inner.outside_indices))

    def linear_indices(self, directions: Floats, chunk: Chunk) -> Floats:
        return self.inner.linear_indices(self.restrictions.direction(directions), chunk)

    def recession_signs(self, theta: Floats, chunk: Chunk) -> Floats:
        return self.inner.recession_signs(self.restrictions.expand(theta), chunk)

    def index_forms(self, chunk: Chunk, which: Ints) -> Floats:
        return self.restrictions.restrict(self.inner.index_forms(chunk, which))

    def index_gram(self, theta: Floats, chunk: Chunk) -> Information:
        return self.restrictions.restrict_matrix(self.inner.index_gram(self.restrictions.expand(theta), chunk))
