"""Counting people by category, from codes or from grouped rows."""

import numpy as np
from scipy.special import gammaln

from polytome.arrays import Array, Floats


def count_categories(y: Array, weights: Floats | None, categories: int) -> Floats:
    """The weighted number of people in each category, from codes (n,) or grouped counts (k, n)."""
    if y.ndim == 1:
        return np.bincount(y, weights, categories).astype(float)
    return y.sum(axis=1) if weights is None else y @ weights


def never_empty(tally: Floats) -> Floats:
    """Half a person in each category that has none, so that starting values are finite."""
    return np.where(tally > 0, tally, 0.5)


def log_arrangements(y: Array) -> Floats | None:
    """The log of the multinomial coefficient of grouped counts (k, n). Codes (n,) have none."""
    if y.ndim == 1:
        return None
    people = y.sum(axis=0)
    if (most := people.max(initial=0)) < len(people):
        # A table of factorials is the shorter list.
        table = gammaln(np.arange(most + 1) + 1)
        return table.take(people.astype(np.intp)) - table.take(y.astype(np.intp)).sum(axis=0)
    return gammaln(people + 1) - gammaln(y + 1).sum(axis=0)
