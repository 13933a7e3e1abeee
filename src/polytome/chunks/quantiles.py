"""Exact quantiles of values that lie in many chunks, in bounded memory."""

from typing import Literal, NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks

_BINS = 4096
# A row of an imputed data set counts for a fraction, and sums of those are whole only up to rounding.
_DECIMALS = 4
# Weights of any unit are scaled to this total, at which those decimals are a tiny share of it.
_TOTAL = 1e7


class Weighted(NamedTuple):
    values: Floats
    weights: Floats
    """Frequencies: each row counts this many times."""


def value_range(chunks: Chunks[Weighted]) -> tuple[float, float]:
    return chunks.reduce(
        lambda chunk: (float(chunk.values.min(initial=np.inf)), float(chunk.values.max(initial=-np.inf))),
        lambda a, b: (min(a[0], b[0]), max(a[1], b[1])),
    )


def quantiles(chunks: Chunks[Weighted], shares: Floats, low: float, high: float) -> Floats:
    """Quantiles with linear interpolation between order statistics, as NumPy and R give by default."""
    if not len(shares):
        return shares
    position = shares * (np.round(chunks.reduce(lambda chunk: chunk.weights.sum()), _DECIMALS) - 1)
    below = np.floor(position)
    lower, upper = _order_statistics(chunks, np.concatenate([below, np.ceil(position)]), low, high).reshape(2, -1)
    return lower + (position - below) * (upper - lower)


def quantiles_of_shares(chunks: Chunks[Weighted], shares: Floats, low: float, high: float) -> Floats:
    """The least values at which the weighted distribution function reaches these shares, whatever the weights' unit."""
    total = chunks.reduce(lambda chunk: chunk.weights.sum())
    scaled = chunks.view(lambda chunk: chunk._replace(weights=chunk.weights * (_TOTAL / total)))
    return _order_statistics(scaled, shares * _TOTAL, low, high, side="left")


def _order_statistics(
    chunks: Chunks[Weighted], ranks: Floats, low: float, high: float, side: Literal["left", "right"] = "right"
) -> Floats:
    """Each pass narrows the interval that holds a rank to one bin of a histogram, until it is a single value.

    A rank that equals the weight up to some value gives that value on the left `side`, and the next on the right.
    """
    intervals = [(low, high)] * len(ranks)
    while open_intervals := sorted({interval for interval in intervals if interval[0] < interval[1]}):
        histograms = chunks.reduce(
            lambda chunk: np.array([_histogram(chunk, *interval) for interval in open_intervals]),
            lambda a, b: np.stack([a[:, 0] + b[:, 0], np.minimum(a[:, 1], b[:, 1]), np.maximum(a[:, 2], b[:, 2])], 1),
        )
        for target, interval in enumerate(intervals):
            if interval in open_intervals:
                counts, lowest, highest = histograms[open_intervals.index(interval)]
                ends = np.cumsum(counts)
                found = int(np.searchsorted((ends - ranks[target]).round(_DECIMALS), 0, side))
                ranks[target] -= ends[found] - counts[found]
                intervals[target] = (lowest[found], highest[found])
    return np.array([interval[0] for interval in intervals])


def _histogram(chunk: Weighted, low: float, high: float) -> Floats:
    """Per bin: the count, and the least and greatest value."""
    inside = (chunk.values >= low) & (chunk.values <= high)
    values = chunk.values[inside]
    bins = ((values - low) / (high - low) * (_BINS - 1)).astype(np.intp)
    summary = np.array([np.bincount(bins, chunk.weights[inside], _BINS), [np.inf] * _BINS, [-np.inf] * _BINS])
    np.minimum.at(summary[1], bins, values)
    np.maximum.at(summary[2], bins, values)
    return summary
