"""Quasi-random draws that are keyed to the unit, and cheap enough to make again for each block.

All units share one scrambled Sobol' sequence. Each has a digital shift of it (an exclusive or with bits from a hash
of the unit's identifier), which keeps the sequence's balance and makes units independent.
"""

from functools import cache, lru_cache

import numpy as np
from scipy.special import logit, ndtri

from polytome.arrays import Array, Bools, Floats
from polytome.errors import LimitError

# A draw is looked up among 2^16 quantiles, a table that fits in the processor's cache.
_BITS = 16
MOST_DRAWS = 2**_BITS
# The scale of a logistic distribution whose variance is one.
_LOGISTIC_SCALE = np.sqrt(3) / np.pi


def checked_draws(draws: int) -> int:
    if draws > MOST_DRAWS:
        raise LimitError(f"draws={draws} is past the limit of {MOST_DRAWS:,}. A few thousand are nearly always enough.")
    return draws


@cache
def _quantiles() -> Floats:
    """The normal's and then the logistic's, both with variance one, at the midpoints of 2^16 equal slices."""
    middles = (np.arange(MOST_DRAWS) + 0.5) / MOST_DRAWS
    return np.concatenate([ndtri(middles), _LOGISTIC_SCALE * logit(middles)])


@cache
def _log_densities() -> Floats:
    """At each of the quantiles."""
    normal, logistic = _quantiles().reshape(2, 1, 1, MOST_DRAWS)
    return np.append(_log_density(normal, np.array([False])), _log_density(logistic, np.array([True])))


def _log_density(values: Floats, heavy: Bools) -> Floats:
    tailed = values if heavy.all() else values[:, heavy]
    logs = -2 * np.log(np.cosh(tailed / (2 * _LOGISTIC_SCALE)).prod(axis=1))
    logs += heavy.sum() * np.log(np.sqrt(2 * np.pi) / (4 * _LOGISTIC_SCALE))
    return np.asarray(logs - (values[:, ~heavy] ** 2).sum(axis=1) / 2)


@lru_cache(maxsize=8)
def _sequence(dimensions: int, count: int, seed: int) -> tuple[Array, Array]:
    """Points (dimensions, count) as whole numbers, and a salt for each dimension. More draws extend fewer."""
    from scipy.stats import qmc

    sobol = qmc.Sobol(dimensions, rng=np.random.default_rng([seed, 0]))
    points = sobol.random_base2((count - 1).bit_length())[:count]
    salts = np.random.default_rng([seed, 1]).integers(2**64, size=dimensions, dtype=np.uint64)
    return (points.T * MOST_DRAWS).astype(np.intp, order="C"), salts


class Draws:
    """`count` draws in each dimension: normal or, where heavier tails are asked for, logistic."""

    def __init__(self, heavy: Bools, count: int, seed: int) -> None:
        self.heavy, self.count = heavy, count
        self.points, self.salts = _sequence(len(heavy), count, seed)

    def of(self, keys: Array) -> Floats:
        """(units, dimensions, count), with mean zero and variance one."""
        return _quantiles().take(self._slices(keys), mode="clip")

    def with_log_density(self, keys: Array) -> tuple[Floats, Floats]:
        """The draws and their `log_density`, which is quicker to look up than to compute."""
        slices = self._slices(keys)
        return _quantiles().take(slices, mode="clip"), _log_densities().take(slices, mode="clip").sum(axis=1)

    def _slices(self, keys: Array) -> Array:
        mixed: Array = keys[:, None] ^ self.salts
        # The finaliser of SplitMix64.
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
        shifts = (mixed >> np.uint64(64 - _BITS)).astype(np.intp)
        return np.asarray(self.points ^ (shifts + MOST_DRAWS * self.heavy)[:, :, None])

    def log_density(self, values: Floats) -> Floats:
        """(units, count). It leaves out the constant of the standard normal, with which it is compared."""
        return _log_density(values, self.heavy)
