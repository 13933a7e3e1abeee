"""Outcomes beside their fitted probabilities or means, in one form for rows and for choice sets."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from polytome.arrays import Array, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.quantiles import Weighted, quantiles, value_range
from polytome.errors import LimitError

MOST_GROUPS = 1_000
# Equal rows can differ in their last digits, by where they stand in a matrix product. This share keeps them together.
TIED = 1e-11


class Observations(NamedTuple):
    """A block of n rows or choice sets."""

    y: Array
    """(n,): the code of a category, or a number. (K, n): a grouped row's count of each category."""
    weights: Floats
    predicted: Floats
    """(places, n): the probability of each category on offer, both of a binary outcome included, or one mean."""
    offered: Ints | None = None
    """(places, n): the category at each place, or -1 at an empty one. None where all are on offer, in order."""

    @property
    def people(self) -> Floats:
        """The weighted number of people in each observation."""
        return self.weights if self.y.ndim == 1 else self.weights * self.y.sum(axis=0)

    def likeliest(self) -> Ints:
        """The category that each observation is classified as."""
        places: Ints = self.predicted.argmax(axis=0)
        return places if self.offered is None else self.offered[places, np.arange(len(places))]

    def correct(self) -> float:
        """The people whose likeliest category is the one observed."""
        likeliest = self.likeliest()
        hits = self.y == likeliest if self.y.ndim == 1 else self.y[likeliest, np.arange(len(likeliest))]
        return float(self.weights @ hits)

    def chances_of(self, category: int) -> tuple[Ints, Floats]:
        """The places of those that offer a category, and its probability in each."""
        if self.offered is None:
            # Where the curves of an ordered model cross, the level between them has no probability.
            kept = np.flatnonzero(self.predicted[category] >= 0)
            return kept, self.predicted[category, kept]
        places, kept = np.nonzero(self.offered == category)
        return kept, self.predicted[places, kept]

    def against_the_rest(self, category: int) -> "Observations":
        """Those that offer a category, with the binary outcome of whether it was the one."""
        kept, chance = self.chances_of(category)
        y, weights = self.y[..., kept], self.weights[kept]
        chances = np.array([1 - chance, chance])
        if y.ndim == 1:
            return Observations((y == category).astype(np.int8), weights, chances)
        return Observations(np.array([y.sum(axis=0) - y[category], y[category]]), weights, chances)


def cross_tabulate(y: Array, weights: Floats | None, categories: int, codes: Array, count: int) -> Floats:
    """The weighted number of people (categories, count), by observed category and by a code for each observation."""
    if y.ndim == 1:
        cells = y.astype(np.intp) * count + codes
        return np.bincount(cells, weights, categories * count).reshape(categories, count).astype(float)
    weighted = y if weights is None else y * weights
    return np.array([np.bincount(codes, row, count) for row in weighted], float)


def group_limits(scores: Chunks[Weighted], groups: int) -> Floats:
    """The cuts between groups of about equal weight, for `searchsorted`. Ties stay together, so some may be empty."""
    if groups > MOST_GROUPS:
        raise LimitError(f"groups={groups!r} is past the limit of {MOST_GROUPS:,}. Ask for fewer, such as 10.")
    cuts = quantiles(scores, np.arange(1, groups) / groups, *value_range(scores))
    return cuts + TIED * np.abs(cuts)


def score_groups(observations: Chunks[Observations], values: Floats, groups: int) -> Callable[[Observations], Ints]:
    """Codes for groups of about equal numbers of people, by their rising score `values @ predicted`."""
    limits = group_limits(observations.map(lambda part: Weighted(values @ part.predicted, part.people)), groups)
    return lambda part: np.searchsorted(limits, values @ part.predicted)


def observed_and_expected(observations: Chunks[Observations], values: Floats, groups: int) -> tuple[Floats, Floats]:
    """People (categories, groups) in those groups that are not empty. Every category must be on offer to all."""
    group_of = score_groups(observations, values, groups)

    def sums(part: Observations) -> tuple[Floats, Floats]:
        codes, people = group_of(part), part.people
        observed = cross_tabulate(part.y, part.weights, len(values), codes, groups)
        return observed, np.array([np.bincount(codes, chance * people, groups) for chance in part.predicted])

    observed, expected = observations.reduce(sums)
    filled = observed.sum(axis=0) > 0
    return observed[:, filled], expected[:, filled]
