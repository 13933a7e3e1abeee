"""Orthant probabilities in a few dimensions, by deterministic integration.

Plackett's (1954) identity gives a probability to about 13 digits of its largest term. Where those terms cancel, far
in a tail, it is integrated one variable at a time under Botev's (2017) minimax tilt, where nothing cancels.
"""

from functools import cache
from itertools import product
from math import ceil

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri_exp, owens_t, roots_hermitenorm, roots_legendre

from polytome.arrays import Floats
from polytome.chunks.block_sizes import DRAW_NUMBERS
from polytome.engine.orthants.base import mills, standardised

MOST_DIMENSIONS = 4
# Plackett's terms are of the size of the smallest margin. A sum below this share of it has lost too many digits.
_LEAST_SHARE = 1e-6
# Below this limit his integrand is too narrow for its nodes.
_LOWEST_LIMIT = -9.0
# His path grows longer as the correlations near singularity.
_FEWEST_NODES = 6
_NODES_PER_LENGTH = 7
# By the number of dimensions, the nodes for each variable but the last.
_TILTED_NODES = {2: 48, 3: 24, 4: 14}
_MOST_TILT_STEPS = 40
# Any tilt gives the same integral, but a steady one keeps the rule's own error smooth.
_TILT_TOLERANCE = 1e-7
# A rough one is enough to put the variables in order.
_ORDER_TOLERANCE = 0.1
# Stands for zero where a formula divides by it, and has a finite limit.
_NEAR_ZERO = 1e-100

_legendre = cache(roots_legendre)


def log_orthant(limits: Floats, covariances: Floats, beside: Floats | float = -np.inf) -> Floats:
    """The log-probabilities. One that is far below exp(`beside`) is only accurate in proportion to that."""
    dimensions = limits.shape[1]
    if dimensions < 2:
        return log_ndtr(limits / np.sqrt(np.einsum("nii->ni", covariances))).sum(axis=1)
    limits, correlations = standardised(limits, covariances)
    if dimensions > 2:
        return _log_orthant(limits, correlations, beside)
    # Owen's function is quicker, but its terms are of the size of one.
    with np.errstate(divide="ignore"):
        logs = np.log(np.maximum(_by_owen(limits, correlations[:, 0, 1]), 0.0))
    if (small := np.maximum(logs, beside) < np.log(_LEAST_SHARE)).any():
        logs[small] = _log_orthant(limits[small], correlations[small], np.broadcast_to(beside, len(logs))[small])
    return logs


def _log_orthant(limits: Floats, correlations: Floats, beside: Floats | float) -> Floats:
    count, dimensions = limits.shape
    order, own = np.argsort(limits, axis=1), np.arange(count)[:, None]
    limits, correlations = limits[own, order], correlations[own[..., None], order[..., None], order[:, None]]
    margins = log_ndtr(limits[:, 0])
    with np.errstate(divide="ignore"):
        logs = np.log(np.maximum(_by_plackett(limits, correlations), 0.0))
    trusted_from = margins + np.where(limits[:, 0] < _LOWEST_LIMIT, -np.log(_LEAST_SHARE), np.log(_LEAST_SHARE))
    doubtful = np.flatnonzero(np.maximum(logs, beside) < trusted_from)
    at_a_time = max(DRAW_NUMBERS // _TILTED_NODES[dimensions] ** (dimensions - 1), 1)
    for start in range(0, len(doubtful), at_a_time):
        rows = doubtful[start : start + at_a_time]
        logs[rows] = _by_tilting(limits[rows], correlations[rows])
    return np.minimum(logs, margins)


def _orthant(limits: Floats, covariances: Floats) -> Floats:
    """To an absolute accuracy, with any leading axes."""
    if not limits.shape[-1]:
        return np.ones(limits.shape[:-1])
    if limits.shape[-1] == 1:
        return ndtr(limits[..., 0] / np.sqrt(covariances[..., 0, 0]))
    limits, correlations = standardised(limits, covariances)
    if limits.shape[-1] == 2:
        return _by_owen(limits, correlations[..., 0, 1])
    return _by_plackett(limits, correlations)


def _by_owen(limits: Floats, correlation: Floats) -> Floats:
    """Owen (1956), for two dimensions."""
    limits = limits + _NEAR_ZERO
    h, k = limits[..., 0], limits[..., 1]
    root = np.sqrt(1 - correlation**2)
    wedges = owens_t(h, (k - correlation * h) / (h * root)) + owens_t(k, (h - correlation * k) / (k * root))
    return (ndtr(h) + ndtr(k) - (h * k < 0)) / 2 - wedges


def _by_plackett(limits: Floats, correlations: Floats) -> Floats:
    """From where the first variable is independent, along a path on which its correlations grow in proportion.

    The derivative in a correlation is the density of that pair times the others' probability given it. The path is
    even in the inverse tanh of the multiple correlation, which keeps the nodes away from a singular matrix.
    """
    first, rest = limits[:, 0], limits[:, 1:]
    links, among = correlations[:, 0, 1:], correlations[:, 1:, 1:]
    multiple = np.sqrt(np.clip(_explained(links, among), _NEAR_ZERO, 1 - np.finfo(float).eps))
    # Sets that offer the same alternatives share their path.
    multiples, own = np.unique(multiple, return_inverse=True)
    lengths = np.arctanh(multiples)
    nodes, weights = _legendre(_FEWEST_NODES + ceil(_NODES_PER_LENGTH * np.nanmax(lengths, initial=0.0)))
    reached = np.tanh(np.outer(nodes + 1, lengths / 2))
    shares = (reached / multiples)[:, own]
    steps = ((1 - reached**2) * np.outer(weights, lengths / multiples / (4 * np.pi)))[:, own]
    total = ndtr(first) * _orthant(rest, among)
    for partner in range(rest.shape[1]):
        others = [place for place in range(rest.shape[1]) if place != partner]
        link, limit, slopes = links[:, partner], rest[:, partner], among[:, partner, others]
        # First given the partner, and then given the first variable too. Arrays are (nodes, n, ...).
        grown = shares * link
        precision, residual = 1 / (1 - grown**2), first - grown * limit
        pull = residual * precision
        cross = shares[..., None] * (links[:, others] - link[:, None] * slopes)
        their_limits = rest[:, others] - slopes * limit[:, None] - cross * pull[..., None]
        partial = among[:, others][:, :, others] - slopes[..., None] * slopes[:, None]
        their_covariances = partial - cross[..., None] * (cross * precision[..., None])[..., None, :]
        rates = np.exp(residual * pull / -2) * np.sqrt(precision) * _orthant(their_limits, their_covariances)
        total += link * np.exp(limit**2 / -2) * np.einsum("kn,kn->n", steps, rates)
    return total


def _explained(links: Floats, among: Floats) -> Floats:
    """The squared multiple correlation, from a variable's correlations with the others and those among them."""
    explained = np.zeros(len(links))
    while links.shape[1]:
        slopes = among[:, 0, 1:] / among[:, 0, :1]
        explained += links[:, 0] ** 2 / among[:, 0, 0]
        links, among = links[:, 1:] - links[:, :1] * slopes, among[:, 1:, 1:] - slopes[..., None] * among[:, :1, 1:]
    return explained


@cache
def _product_rule(dimensions: int) -> tuple[Floats, Floats]:
    """The logs of points (d - 1, R) in the unit cube, and of their weights: Gauss-Hermite's, as probabilities."""
    nodes, weights = roots_hermitenorm(_TILTED_NODES[dimensions])
    picks = np.array(list(product(range(len(nodes)), repeat=dimensions - 1))).T
    return log_ndtr(nodes)[picks], np.log(weights / weights.sum())[picks].sum(axis=0)


def _by_tilting(limits: Floats, correlations: Floats) -> Floats:
    """Log-probabilities. The variables whose limits bind hardest are integrated first, which flattens the integrand."""
    own = np.arange(len(limits))[:, None]
    factors = np.linalg.cholesky(correlations)
    order = np.argsort(-_pressures(limits, factors, _ORDER_TOLERANCE) / np.einsum("nii->ni", factors), axis=1)
    limits = limits[own, order]
    factors = np.linalg.cholesky(correlations[own[..., None], order[..., None], order[:, None]])
    diagonal, pressures = np.einsum("nii->ni", factors), _pressures(limits, factors, _TILT_TOLERANCE)
    tilts = pressures - np.einsum("nkl,nk->nl", factors, pressures / diagonal)
    log_points, logs = _product_rule(limits.shape[1])
    room = limits[..., None] + np.zeros(len(logs))
    for place, tilt in enumerate(tilts.T[..., None]):
        log_margin = log_ndtr(room[:, place] / diagonal[:, place, None] - tilt)
        logs = logs + log_margin
        if place < len(log_points):
            draws = tilt + ndtri_exp(log_points[place] + log_margin)
            logs += tilt * (tilt / 2 - draws)
            room[:, place + 1 :] -= factors[:, place + 1 :, place, None] * draws[:, None]
    top = logs.max(axis=1)
    return top + np.log(np.exp(logs - top[:, None]).sum(axis=1))


def _pressures(limits: Floats, factors: Floats, tolerance: float) -> Floats:
    """How far truncation moves each variable's mean at the minimax tilt, by Newton's method on the tilted limits."""
    diagonal, identity = np.einsum("nii->ni", factors), np.eye(limits.shape[1])
    unit = factors / diagonal[..., None]
    coupling, tilted = unit @ unit.mT - identity, limits / diagonal
    for _ in range(_MOST_TILT_STEPS):
        pressures = mills(tilted)
        misses = tilted - limits / diagonal - np.einsum("nkl,nl->nk", coupling, pressures)
        rates = np.clip(pressures * (tilted + pressures), 0.0, 1.0)
        step = np.linalg.solve(identity + coupling * rates[:, None], misses[..., None])[..., 0]
        tilted = tilted - step
        if (np.abs(step) < tolerance * (1 + np.abs(tilted))).all():
            break
    return mills(tilted)
