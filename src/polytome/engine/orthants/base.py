"""What the ways of finding an orthant probability share."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx

from polytome.arrays import Floats, Ints


class Orthants(NamedTuple):
    """Log-probabilities and their derivatives in m inputs: the limits, and then the covariance's lower triangle."""

    logs: Floats
    gradients: Floats
    """(n, m)"""
    hessians: Floats
    """(n, m, m)"""


@cache
def triangle(dimensions: int) -> tuple[Ints, Ints]:
    """The rows and columns of a covariance's lower triangle."""
    return np.tril_indices(dimensions)


def log_density(z: Floats) -> Floats:
    return -(z**2 + np.log(2 * np.pi)) / 2


def mills(z: Floats) -> Floats:
    """The normal density over the distribution function."""
    return np.sqrt(2 / np.pi) / erfcx(-z / np.sqrt(2))


def standardised(limits: Floats, covariances: Floats) -> tuple[Floats, Floats]:
    """The same problems with variances of one."""
    deviations = np.sqrt(np.einsum("...ii->...i", covariances))
    return limits / deviations, covariances / deviations[..., None] / deviations[..., None, :]


def symmetric_gradient(by_triangle: Floats, dimensions: int) -> Floats:
    """Derivatives in a covariance's lower triangle as matrices G, with which a change dC adds the sum of G * dC."""
    rows, columns = triangle(dimensions)
    places = np.zeros((dimensions, dimensions), np.intp)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return by_triangle[:, places] * ((1 + np.eye(dimensions)) / 2)
