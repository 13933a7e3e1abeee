"""The sums and logarithms in count likelihoods, in forms that do not cancel.

For a large count, y log(mean) and log(y!) agree in most of their digits. So such a row's likelihood is written
relative to y log(y) - y, and its constant is what Stirling's formula leaves of log(y!).
"""

import numpy as np
from numpy.polynomial.polynomial import polyder
from scipy.special import digamma, gammaln, xlogy, zeta

from polytome.arrays import Array, Floats, Ints

# Up to this count, sums over 0, 1, ... are looked up in a table, and fewer than five digits cancel.
_LARGE = 4096
STIRLING_FROM = 20
"""From here on, five terms of Stirling's series give log Gamma to the last digit."""


def _with_derivatives(coefficients: list[float]) -> Floats:
    """Those of a power series and of its first two derivatives: (3, powers)."""
    return np.array([np.pad(polyder(coefficients, order), (0, order)) for order in range(3)])


_RATIO_SERIES = _with_derivatives([(-1.0) ** k / (k + 1) for k in range(8)])
_STIRLING_SERIES = _with_derivatives([0, 1 / 12, 0, -1 / 360, 0, 1 / 1260, 0, -1 / 1680, 0, 1 / 1188])


def _series(coefficients: Floats, x: Floats) -> Floats:
    """Several power series at once: (series, n)."""
    powers = np.ones((coefficients.shape[1], len(x)))
    for power in range(1, len(powers)):
        np.multiply(powers[power - 1], x, out=powers[power])
    return coefficients @ powers


def large_counts(y: Array) -> Ints:
    return np.flatnonzero(y > _LARGE) if y.max(initial=0) > _LARGE else np.zeros(0, np.intp)


def _tabulated(table: Floats, y: Array) -> Floats:
    return table.take(np.minimum(y, table.shape[-1] - 1).astype(np.intp), axis=-1)


def count_constant(y: Array) -> Floats:
    """-log(y!), less the part that large counts keep in their likelihood."""
    constant = _tabulated(-gammaln(np.arange(min(y.max(initial=0), _LARGE) + 1) + 1.0), y)
    if len(large := large_counts(y)):
        constant[large] = -0.5 * np.log(2 * np.pi * y[large]) - stirling_remainder(1 / y[large])[0]
    return constant


def half_deviances(y: Array, expected: Floats) -> Floats:
    """y log(y / expected) - y + expected, for each count. As written, the terms would cancel where y is large."""
    with np.errstate(all="ignore"):
        gap = np.log(expected / y)
        return np.where(y > 0, y * (np.expm1(gap) - gap), expected)


def log_own_mean(y: Array) -> Floats:
    """The Poisson log-probability of each count where the mean is that count, less `count_constant`."""
    return np.where(y > _LARGE, 0.0, xlogy(y, y) - y)


def _log_poisson_at_own_mean(y: Array) -> Floats:
    return count_constant(y) + log_own_mean(y)


def log_multinomial(y: Array, chances: Floats) -> Floats:
    """The log-probability of grouped counts (k, n), as that of Poisson counts given their total. Nothing cancels."""
    people = y.sum(axis=0)
    saturated = sum(map(_log_poisson_at_own_mean, y)) - _log_poisson_at_own_mean(people)
    return saturated - half_deviances(y, people * chances).sum(axis=0)


def log1p_ratio(x: Floats, shrink: Floats, second_order: bool) -> tuple[Floats, Floats, Floats]:
    """log(1 + x) / x and its derivatives, given shrink = 1 / (1 + x). The second is empty unless asked for."""
    inverse = 1 / x
    logs = np.log1p(x)
    if x.min(initial=0.0) < -0.5:
        # Towards -1, x has lost the digits that shrink still has.
        logs = np.where(x < -0.5, -np.log(shrink), logs)
    ratio = logs * inverse
    slope = (shrink - ratio) * inverse
    second = -(shrink * shrink + 2 * slope) * inverse if second_order else np.empty(0)
    # The closed forms cancel near zero, where eight terms of the series are exact.
    if len(small := np.flatnonzero(np.abs(x) < 0.005)):
        wanted = (ratio, slope, second) if second_order else (ratio, slope)
        for series, values in zip(_series(_RATIO_SERIES, x[small]), wanted, strict=False):
            values[small] = series
    return ratio, slope, second


def log_rising(y: Array, alpha: float, orders: int) -> Floats:
    """The sum over j < y of log(1 + j alpha), and its derivatives in alpha: (orders, n). Not for large counts."""
    steps = np.arange(min(y.max(initial=0), _LARGE), dtype=float)
    slopes = steps / (1 + alpha * steps)
    table = np.zeros((3, len(steps) + 1))
    np.cumsum([np.log1p(alpha * steps), slopes, -slopes * slopes], axis=1, out=table[:, 1:])
    return _tabulated(table[:orders], y)


def large_negative_binomial(y: Floats, log_mean: Floats, alpha: float) -> Floats:
    """The log-probability of large counts, less `count_constant`, and two derivatives in alpha: (3, n)."""
    gap = log_mean - np.log(y)
    relative, shrink = np.expm1(gap), 1 / (1 + alpha * y)
    damped = y * shrink
    miss = relative * damped
    ratio, slope, curvature = log1p_ratio(alpha * miss, (1 + alpha * y) / (1 + alpha * np.exp(log_mean)), True)
    # The first form keeps its digits unless the mean is a sliver of the count.
    drop = relative / (1 + alpha * np.exp(log_mean))
    odds = np.where(drop > -0.5, np.log1p(drop), gap - alpha * miss * ratio)
    by_alpha = [
        y * odds - miss * ratio - np.log1p(alpha * y) / 2 + alpha * shrink / 12,
        -miss * miss * slope - damped / 2 + shrink**2 / 12,
        miss * miss * (2 * damped * slope - miss * shrink * curvature) + damped**2 / 2 - damped * shrink**2 / 6,
    ]
    return np.array(by_alpha) - stirling_remainder(np.array([alpha]))


def stirling_remainder(t: Floats) -> Floats:
    """What Stirling's formula leaves of log Gamma(1 / t), and two derivatives in t: (3, n)."""
    found = _series(_STIRLING_SERIES, np.minimum(t, 1 / STIRLING_FROM))
    if len(rough := np.flatnonzero(t > 1 / STIRLING_FROM)):
        t = t[rough]
        size, log_size = 1 / t, -np.log(t)
        value = gammaln(size) - (size - 0.5) * log_size + size - np.log(2 * np.pi) / 2
        slope = (digamma(size) - log_size + t / 2) * size**2
        curvature = (zeta(2, size) - t - t**2 / 2) * size**2
        found[:, rough] = value, -slope, curvature * size**2 + 2 * slope * size
    return found
