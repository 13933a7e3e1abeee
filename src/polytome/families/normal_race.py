"""The chance that one of several independent normal variables is the largest, in logs and with its derivatives.

With unit variances, and a mean that leads those of its rivals by d_1, d_2, ..., that chance is the integral over its
own error t of phi(t) * Phi(t + d_1) * Phi(t + d_2) * .... The integrand is log-concave. Gauss-Hermite nodes are centred
on its mode and scaled by its curvature there, row by row, so a chance of 1e-300 has as many right digits as one of 0.3.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from polytome.arrays import Array, Floats
from polytome.families.links import LINKS
from polytome.families.records import NOT_COMPUTED

# SciPy's log Phi would take most of a fit. A cubic about the nearest point of a grid is four times as quick.
# With this many points per unit it is right to rounding, and its slope to 2e-12.
_GRID_POINTS = 1024
# Above the grid, log Phi is zero to 126 decimals. Values below it are rare, and are computed directly.
_GRID_END = 24
# The integrand is wider on the right of its mode than on the left, so the best spread of the nodes is not quite its
# standard deviation s at the mode. Of the forms a * s**b, this one had the least error when measured.
_SPREAD_FACTOR = 0.8
_SPREAD_POWER = 0.6
# Values of Phi that are worked on at once. Their temporaries then stay in a core's cache.
_BATCH = 45_000
# NumPy's inner loops run along the rows, and shorter ones are mostly overhead.
_FEWEST_ROWS = 32
# Where a loss has a smaller chance than this, the winner's own nodes give that chance less than five digits.
_NEARLY_SURE_LOG = -1e-6
# A runner this far behind has a chance below 1e-170.
_HOPELESS = 40
# The square of a longer lead would leave no digits to tell the nodes apart.
_LONGEST_LEAD = 1e6


class Chance(NamedTuple):
    """The logarithm of a chance in each row, with its derivatives in the K means."""

    value: Floats
    """(n,)"""
    first: Floats
    """(K, n)"""
    information: Floats
    """(K, K, n): minus the second derivatives. Only when asked for."""


def node_count(runners: int) -> int:
    """Enough for an error below 2e-10 in the logarithm and its slopes, as measured for 2 to 100 runners.

    Each rival adds up to one to the curvature, so the integrand's steepest side narrows as one over the square root.
    """
    return max(23, math.ceil(11 * math.sqrt(runners) - 3))


def log_chance(winner: int, means: Floats, information: bool, count: int) -> Chance:
    """That one runner comes first. `means` (K, n) may be minus infinity, and `count` is that of the nodes."""
    means = np.maximum(means, -np.finfo(float).max / 4)
    chance = _integral(winner, means, information, count)
    sure = np.flatnonzero(chance.value > _NEARLY_SURE_LOG)
    if len(sure):
        mended = _by_complement(winner, means[:, sure], information, count)
        chance.value[sure], chance.first[:, sure] = mended.value, mended.first
        if information:
            chance.information[:, :, sure] = mended.information
    return chance


def race_information_root(wins: Array, means: Floats, count: int) -> Floats:
    """(pairs, K, n): a root of the information in each race's `wins` (K, n).

    Only leads matter, so the information is a sum over pairs of a weight times (e[a] - e[b]) (e[a] - e[b])'.
    """
    left, right = np.triu_indices(len(means), 1)
    weights = np.zeros((len(left), means.shape[1]))
    for winner, own in enumerate(wins):
        rows = np.flatnonzero(own)
        weights[:, rows] -= own[rows] * log_chance(winner, means[:, rows], True, count).information[left, right]
    identity = np.eye(len(means))
    # No weight is negative but by rounding.
    return np.sqrt(weights.clip(0))[:, None] * (identity[left] - identity[right])[:, :, None]


def _by_complement(winner: int, means: Floats, information: bool, count: int) -> Chance:
    """One less the rivals' chances. Each of those has nodes of its own, where the winner's would miss an upset."""
    losing, slopes = np.zeros(means.shape[1]), np.zeros(means.shape)
    bends = np.zeros((len(means), *means.shape)) if information else NOT_COMPUTED
    hopeful = means > means[winner] - _HOPELESS
    hopeful[winner] = False
    for rival in np.flatnonzero(hopeful.any(axis=1)):
        rows = np.flatnonzero(hopeful[rival])
        upset = _integral(int(rival), means[:, rows], information, count)
        chance = np.exp(upset.value)
        losing[rows] += chance
        slopes[:, rows] += chance * upset.first
        if information:
            bends[:, :, rows] += chance * (upset.first[:, None] * upset.first - upset.information)
    first = -slopes / (1 - losing)
    second = bends / (1 - losing) + first[:, None] * first if information else NOT_COMPUTED
    return Chance(np.log1p(-losing), first, second)


def _integral(winner: int, means: Floats, information: bool, count: int) -> Chance:
    rivals = np.flatnonzero(np.arange(len(means)) != winner)
    leads = (means[winner] - means[rivals]).clip(-_LONGEST_LEAD, _LONGEST_LEAD)
    value, first, second = _from_leads(leads, information, count)
    places = np.argsort([*rivals, winner])
    return Chance(value, first[places], second[places[:, None], places] if information else NOT_COMPUTED)


def _from_leads(leads: Floats, information: bool, count: int) -> Chance:
    """`leads` (K - 1, n) are the winner's mean less each rival's. In the result, the winner comes last."""
    runners, rows = len(leads) + 1, leads.shape[1]
    nodes, log_weights = _rule(count)
    centre, deviation = _peak(leads)
    spread = _SPREAD_FACTOR * deviation**_SPREAD_POWER
    value, first = np.log(spread), np.empty((runners, rows))
    second = np.zeros((runners, runners, rows)) if information else NOT_COMPUTED
    batch = max(_BATCH // (len(nodes) * len(leads)), _FEWEST_ROWS)
    for start in range(0, rows, batch):
        part = slice(start, start + batch)
        errors = centre[part] + spread[part] * nodes
        logs, hazards = _log_cdf(errors + leads[:, None, part])
        heights = logs.sum(axis=0)
        heights += log_weights
        heights -= 0.5 * errors * errors
        highest = heights.max(axis=0)
        heights -= highest
        shares = np.exp(heights, out=heights)
        total = shares.sum(axis=0)
        shares *= 1 / total
        value[part] += highest + np.log(total)
        # Derivatives of the logarithm are moments of the hazards phi / Phi, with the integrand as their distribution.
        means = np.einsum("jqn,qn->jn", hazards, shares)
        first[:-1, part] = -means
        if information:
            hazards -= means[:, None]
            errors -= np.einsum("qn,qn->n", errors, shares)
            _fill_covariances(second[:, :, part], hazards, errors, shares)
    # Only differences of the means matter, which gives the winner's slope and all of the diagonal without cancellation.
    first[-1] = -first[:-1].sum(axis=0)
    if information:
        second += second.swapaxes(0, 1)
        own = np.arange(runners)
        second[own, own] = -second.sum(axis=1)
    return Chance(value, first, second)


def _fill_covariances(information: Floats, hazards: Floats, errors: Floats, shares: Floats) -> None:
    """Above the diagonal, the information is minus the covariance of the scores: -hazard, or the winner's error."""
    weighted = hazards * shares
    information[:-1, -1] = np.einsum("jqn,qn->jn", weighted, errors)
    for rival in range(1, len(hazards)):
        information[:rival, rival] = -np.einsum("jqn,qn->jn", weighted[:rival], hazards[rival])


@cache
def _rule(count: int) -> tuple[Floats, Floats]:
    """Nodes (count, 1), and the logs of weights that integrate a function over sqrt(2 pi)."""
    nodes, weights = special.roots_hermitenorm(count)
    return nodes[:, None], (np.log(weights / np.sqrt(2 * np.pi)) + nodes**2 / 2)[:, None]


def _peak(leads: Floats) -> tuple[Floats, Floats]:
    """The integrand's mode, roughly, and the standard deviation of a normal curve that bends as it does there.

    The slope of its logarithm is convex, so Newton's method rises to the mode from any start below it.
    """
    mode = np.maximum(-leads.min(axis=0) / 2, 0.0)
    for _ in range((len(leads) + 2).bit_length() - 1):
        places = mode + leads
        hazards = _log_cdf(places)[1]
        curvature = 1 + (hazards * (hazards + places)).sum(axis=0)
        mode += (hazards.sum(axis=0) - mode) / curvature
    return mode, curvature**-0.5


@cache
def _cubics() -> Floats:
    """(points, 4): the cubic for log Phi about each point of the grid, in rising powers of z itself.

    Its slope is exact there and half way to each neighbour, so the slope does not jump from one cubic to the next.
    """
    z = np.arange(-_GRID_END * _GRID_POINTS, _GRID_END * _GRID_POINTS + 1) / _GRID_POINTS
    half = 0.5 / _GRID_POINTS
    value, hazard, _ = LINKS["probit"].log_cdf(z, False)
    edges = LINKS["probit"].log_cdf(np.append(z - half, z[-1] + half), False).first
    second = np.diff(edges) / (4 * half)
    third = (edges[1:] - 2 * hazard + edges[:-1]) / (6 * half**2)
    constant = value - z * (hazard - z * (second - z * third))
    cubics = np.column_stack([constant, hazard - z * (2 * second - 3 * z * third), second - 3 * z * third, third])
    cubics[-1] = 0.0
    return cubics


def _log_cdf(z: Floats) -> tuple[Floats, Floats]:
    """log Phi(z), and its slope phi(z) / Phi(z)."""
    places = z * _GRID_POINTS
    places += _GRID_END * _GRID_POINTS + 0.5
    cubic = _cubics().take(places.astype(np.intp), axis=0, mode="clip")
    # Horner's rule, for the cubic and its derivative together.
    slope = np.multiply(cubic[..., 3], z, out=places)
    value = slope + cubic[..., 2]
    slope += value
    slope *= z
    value *= z
    value += cubic[..., 1]
    slope += value
    value *= z
    value += cubic[..., 0]
    if z.min(initial=0.0) < -_GRID_END:
        below = z < -_GRID_END
        value[below], slope[below], _ = LINKS["probit"].log_cdf(z[below], False)
    return value, slope
