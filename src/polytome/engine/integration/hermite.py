"""Gauss-Hermite rules for averages over independent standard normal variables."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from polytome.arrays import Floats

MOST_POINTS = 300
"""Beyond this many in one dimension, the outer weights underflow."""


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
