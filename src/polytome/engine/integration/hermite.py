"""Gauss-Hermite rules, and others for steep integrands or many dimensions, for averages over standard normals."""

from functools import lru_cache
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import log_softmax, ndtri

from polytome.arrays import Floats

MOST_POINTS = 300
"""Beyond this many in one dimension, the outer weights underflow."""
# Each rule has at least this many times the points of the last. Neighbouring rules often agree by chance.
_FINER = 1.35
# With 2^11 Sobol' points and their mirror images, a probability is right to about 1e-4.
_SOBOL_POWER = 11
# In standard deviations. It covers the mean of a log-normal whose logarithm has a spread of four.
_REACH = 8.0


class Rule(NamedTuple):
    nodes: Floats
    """(dimensions, K)"""
    log_weights: Floats
    """(K,). The weights add up to one."""


@lru_cache(maxsize=32)
def hermite_rule(points: int, dimensions: int) -> Rule:
    """The product of rules with so many points in each dimension."""
    nodes, weights = hermegauss(points)
    grid = np.indices((points,) * dimensions).reshape(dimensions, points**dimensions)
    return Rule(nodes[grid], np.log(weights / weights.sum())[grid].sum(axis=0))


def finer_points(points: int) -> int:
    """The odd number of points that a rule is checked against."""
    return ceil(_FINER * points) | 1


def trapezoid_rule(points: int) -> Rule:
    """Evenly spaced points in one dimension, which follow a steep integrand better than Gauss-Hermite's do."""
    nodes = np.linspace(-_REACH, _REACH, points)
    return Rule(nodes[None], log_softmax(-(nodes**2) / 2))


@lru_cache(maxsize=4)
def sobol_rule(dimensions: int, power: int = _SOBOL_POWER) -> Rule:
    """Equally weighted points, 2^power and their mirror images, whose first three moments are exact."""
    from scipy.stats import qmc

    half = ndtri(qmc.Sobol(dimensions, rng=np.random.default_rng(0)).random_base2(power)).T
    half = np.linalg.solve(np.linalg.cholesky(half @ half.T / half.shape[1]), half)
    return Rule(np.hstack([half, -half]), np.full(2 * half.shape[1], -np.log(2 * half.shape[1])))
