"""The covariance of the errors' differences from the base alternative's, in terms of the last parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polytome.arrays import Bools, Floats, Ints

MOST_ALTERNATIVES = 12
"""They have 65 free variances and correlations, which few data sets can tell apart."""
FIXED_VARIANCE = 2.0
"""That of the first difference, which sets the scale. It is what independent standard normal errors have."""
# A pivot below this is what a climb leaves of zero.
_NO_VARIANCE = 1e-7


@dataclass(frozen=True)
class Errors:
    """The covariance is L L' plus that of a little independent noise in each alternative.

    The parameters are the lower triangle of L, but for its first entry. They are free of bounds, and the noise keeps
    the likelihood smooth, so a maximum at which L is singular is reached like any other.
    """

    count: int
    """Of alternatives."""
    base: int
    noise: float
    """Its variance."""
    draws: int = 0
    """For each set that is too large for deterministic integration. It is zero if the fit had none."""
    seed: int = 0
    guide: tuple[float, ...] = ()
    """Fixed coefficients that put a set's rivals in order. GHK is far more accurate with the strongest first."""

    @cached_property
    def others(self) -> Ints:
        """The alternative of each row of L."""
        return np.delete(np.arange(self.count), self.base)

    @cached_property
    def entries(self) -> tuple[Ints, Ints]:
        """Each parameter's row and column in L."""
        rows, columns = np.tril_indices(self.count - 1)
        return rows[1:], columns[1:]

    @property
    def size(self) -> int:
        return len(self.entries[0])

    @cached_property
    def differences(self) -> Floats:
        """Each alternative's error in terms of the differences: (count, count - 1)."""
        return np.eye(self.count)[:, self.others]

    def factor(self, theta: Floats) -> Floats:
        factor = np.zeros((self.count - 1, self.count - 1))
        factor[0, 0] = np.sqrt(FIXED_VARIANCE - 2 * self.noise)
        factor[self.entries] = theta[len(theta) - self.size :]
        return factor

    def of_noise(self, dimensions: int) -> Floats:
        """The covariance of so many differences of the noise from any one alternative's."""
        return self.noise * (np.eye(dimensions) + 1)

    def covariance(self, theta: Floats) -> Floats:
        factor = self.factor(theta)
        return factor @ factor.T + self.of_noise(len(factor))

    def typical_spread(self, theta: Floats) -> float:
        """The root mean variance of the difference between two errors, which sets the size of the coefficients."""
        covariance = self.covariance(theta)
        return float(np.sqrt(2 * (np.trace(covariance) - covariance.sum() / self.count) / (self.count - 1)))

    def parameters_for(self, covariance: Floats) -> Floats:
        """Those that give about this covariance, once it is rescaled."""
        return np.linalg.cholesky(covariance * FIXED_VARIANCE / covariance[0, 0])[self.entries]

    def without_empty_columns(self, theta: Floats) -> tuple[Floats, Bools]:
        """The same covariance with a column of zeros in L for each rank that it lacks, and which columns those are."""
        rest = self.factor(theta) @ self.factor(theta).T
        factor = np.zeros(rest.shape)
        for place in range(len(rest)):
            if rest[place, place] > _NO_VARIANCE:
                factor[place:, place] = rest[place:, place] / np.sqrt(rest[place, place])
                rest = rest - np.outer(factor[:, place], factor[:, place])
        return np.append(theta[: len(theta) - self.size], factor[self.entries]), factor.diagonal() == 0
