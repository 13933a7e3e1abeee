"""The log-likelihood and the restricted one, from the generalised sums of squares.

Parameters are the coefficients, the entries of L (in units of sigma), and log sigma. The restricted likelihood is the
ordinary one less half of log det(X'V⁻¹X / sigma²), so that both are highest at the generalised least squares fit.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from polytome.arrays import Floats
from polytome.engine.likelihood import Total
from polytome.models.mixed.linear.squares import Squares


@dataclass(frozen=True, eq=False)
class Criterion:
    """At given entries of L. Coefficients are measured from those that the residuals of `squares` came from."""

    squares: Squares
    restricted: bool

    @property
    def df(self) -> float:
        """What the sum of squares is divided by to estimate sigma²."""
        observations = self.squares.observations
        return observations - len(self.inverse) if self.restricted else observations

    @cached_property
    def _factor(self) -> Floats:
        information = self.squares.products[:-1, :-1]
        factor, failed = lapack.dpotrf(information, lower=True) if len(information) else (information, False)
        return np.full(factor.shape, np.nan) if failed else np.asarray(factor)

    @cached_property
    def inverse(self) -> Floats:
        """Of X'V⁻¹X"""
        root = lapack.dtrtri(self._factor, lower=True)[0] if len(self._factor) else self._factor
        return root.T @ root

    @cached_property
    def coefficients(self) -> Floats:
        """The best ones."""
        return self.inverse @ self.squares.products[:-1, -1]

    @cached_property
    def log_sigma(self) -> float:
        """The best one, at the best coefficients."""
        last = self.squares.products[-1]
        return float(np.log((last[-1] - last[:-1] @ self.coefficients) / self.df) / 2)

    @cached_property
    def determinants(self) -> Total:
        """The part of the criterion that the outcome has no share in, as a function of L."""
        value, gradient, hessian = self.squares.log_det, self.squares.log_det_gradient, self.squares.log_det_hessian
        if self.restricted:
            changes = self.inverse @ self.squares.slopes[:, :-1, :-1]
            value = value + 2 * np.log(self._factor.diagonal()).sum()
            gradient = gradient + np.einsum("aii->a", changes)
            hessian = hessian + np.einsum("ij,abji->ab", self.inverse, self.squares.curvatures[:, :, :-1, :-1])
            hessian -= np.einsum("aij,bji->ab", changes, changes)
        return Total(-value / 2, -gradient / 2, hessian / 2)

    @property
    def explained(self) -> Floats:
        """The rest of the gradient in L, at the best coefficients and sigma."""
        residual = np.append(-self.coefficients, 1.0)
        return np.asarray(self.squares.slopes @ residual @ residual * (-np.exp(-2 * self.log_sigma) / 2))

    def total(self, coefficients: Floats, log_sigma: float) -> Total:
        """As a function of all parameters."""
        squares, determinants, precision = self.squares, self.determinants, np.exp(-2 * log_sigma)
        residual = np.append(-coefficients, 1.0)
        with_residual, changes = squares.products @ residual * precision, squares.slopes @ residual * precision
        sum_of_squares = float(with_residual @ residual)
        by_outcome = np.concatenate([with_residual[:-1], changes @ residual / -2, [sum_of_squares]])
        fixed, random = slice(len(coefficients)), slice(len(coefficients), -1)

        information = np.empty((len(by_outcome),) * 2)
        information[fixed, fixed] = squares.products[:-1, :-1] * precision
        information[random, fixed] = -changes[:, :-1]
        information[fixed, random] = -changes[:, :-1].T
        information[random, random] = (
            determinants.information + squares.curvatures @ residual @ residual * precision / 2
        )
        information[-1] = information[:, -1] = 2 * by_outcome
        gradient = by_outcome + np.concatenate([np.zeros(len(coefficients)), determinants.gradient, [-self.df]])
        value = determinants.value - sum_of_squares / 2 - self.df * (log_sigma + np.log(2 * np.pi) / 2)
        return Total(float(value), gradient, information)

    @cached_property
    def profile(self) -> Total:
        """As a function of L, with the coefficients and sigma at their best."""
        value, gradient, information = self.total(self.coefficients, self.log_sigma)
        random = slice(len(self.inverse), -1)
        rows = np.asarray(information)[random]
        with_fixed, with_sigma = rows[:, : random.start], rows[:, -1]
        explained = with_fixed @ self.inverse @ with_fixed.T * np.exp(2 * self.log_sigma)
        explained += with_sigma[:, None] * with_sigma / (2 * self.df)
        return Total(value, gradient[random], rows[:, random] - explained)
