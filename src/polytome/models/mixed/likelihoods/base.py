"""What every likelihood with random effects has in common.

Theta holds the parameters of the row-wise likelihood, then the free entries of each factor's L, and then any that a
subclass adds.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk, Information, Likelihood, Separable
from polytome.models.mixed.factors import Factor
from polytome.models.rowwise.likelihood import RowLikelihood

# A standard deviation starts away from zero, where the gradient always vanishes.
_INTERCEPT_START, _SLOPE_START = 0.7, 0.4
# In standard errors.
_FAR_FROM_ZERO = 5


class Modes(NamedTuple):
    """The likeliest effects of a factor's G groups in one chunk, given their rows. They are of the internal columns."""

    effects: Floats
    """(q, G)"""
    covariance: Floats
    """(q, q, G): each group's block of the inverse curvature, with the parameters taken as known."""


class MixedLikelihood(Likelihood, Separable):
    """Chunks hold a `GroupedMatrix` and whole groups. With several factors there is one chunk."""

    advice = "Look for extreme values and for groups that say little, or use fewer random effects."

    def __init__(self, rows: RowLikelihood, factors: Sequence[Factor], directions: Floats, points: int) -> None:
        """Effects move the predictors along `directions` (M, d). Each has `points` points, and 1 is Laplace's rule."""
        self.rows, self.factors, self.directions, self.points = rows, factors, directions, points
        self.family = rows.family
        ends = list(accumulate((factor.size for factor in factors), initial=rows.size))
        self.places = [slice(start, stop) for start, stop in pairwise(ends)]
        """Where each factor's parameters lie in theta."""
        self.size = ends[-1]
        self.monotone = rows.monotone
        self.safe_step = rows.safe_step

    @abstractmethod
    def modes(self, theta: Floats, chunk: Chunk) -> list[Modes]:
        """For each factor, by the codes of its groups."""

    def arranged(self, chunk: Chunk) -> Chunk:
        """A chunk with the same likelihood and the same codes, on which many passes are quicker."""
        return chunk

    def start(self, fixed: Floats, spread: float = 1.0) -> Floats:
        """Theta with these fixed parameters and independent effects, `spread` times as wide as is usual."""
        theta = self._padded(fixed, 0.0)
        for factor, place in zip(self.factors, self.places, strict=True):
            sds = np.tile(np.where(factor.features == 0, _INTERCEPT_START, _SLOPE_START), factor.directions)
            theta[place] = spread * np.diag(sds)[factor.entries]
        return theta

    def approach(self, start: Floats, chunks: Chunks[Chunk]) -> tuple[Floats, Information | None]:
        """Where the information is dear: a point nearer the peak above `start`, and a guess at it there."""
        return start, None

    def is_only_peak(self, theta: Floats, errors: Floats) -> bool:
        """With concave rows, the rivals of a peak are those at which some effect has no variance."""
        pairs = zip(self.choleskys(theta), self.choleskys(errors), strict=True)
        return self.family.concave and all(
            (np.abs(cholesky.diagonal()) > _FAR_FROM_ZERO * own.diagonal()).all() for cholesky, own in pairs
        )

    def choleskys(self, theta: Floats) -> list[Floats]:
        return [factor.cholesky(theta[place]) for factor, place in zip(self.factors, self.places, strict=True)]

    def fixed(self, theta: Floats) -> Floats:
        """The part of theta, or of each of a stack, that belongs to the row-wise likelihood."""
        return theta[..., : self.rows.size]

    def _padded(self, values: Floats, fill: float) -> Floats:
        further = np.full((*values.shape[:-1], self.size - self.rows.size), fill)
        return np.concatenate([values, further], axis=-1)

    @cached_property
    def lower(self) -> Floats:
        return self._padded(self.rows.lower, -np.inf)

    @cached_property
    def upper(self) -> Floats:
        return self._padded(self.rows.upper, np.inf)

    def infinite_directions(self, theta: Floats) -> list[Floats]:
        return [self._padded(direction, 0.0) for direction in self.rows.infinite_directions(self.fixed(theta))]

    # Separation. What raises every row's likelihood does so whatever the random effects are.

    @property
    def outside_indices(self) -> Ints:
        return np.arange(self.rows.size, self.size)

    def linear_indices(self, directions: Floats, chunk: Chunk) -> Floats:
        return self.rows.separable.linear_indices(self.fixed(directions), chunk)

    def recession_signs(self, theta: Floats, chunk: Chunk) -> Floats:
        return self.rows.separable.recession_signs(self.fixed(theta), chunk)

    def index_forms(self, chunk: Chunk, which: Ints) -> Floats:
        return self._padded(self.rows.separable.index_forms(chunk, which), 0.0)

    def index_gram(self, theta: Floats, chunk: Chunk) -> Information:
        of_rows = np.asarray(self.rows.separable.index_gram(self.fixed(theta), chunk))
        # Any row that has not diverged says something of the variances.
        return np.asarray(block_diag(of_rows, np.eye(self.size - self.rows.size) * of_rows.any()))
