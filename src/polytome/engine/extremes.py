"""Finding the observations that lie so far out that they can make a peak of their own."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk, Spread

Columns = Callable[[Chunk], Floats]
"""Gives the numbers (k, n) in which a chunk's observations can be extreme."""

# Values beyond this many standard deviations are a column's tail.
_TAIL = 2.5
# A tail matters once it holds this share of the sum of squares. That of a normal distribution holds a tenth.
_HEAVY_SHARE = 0.25
# Enough to peel a code of 99999, then one of 999, and then most of a log-normal tail.
_MOST_ROUNDS = 6
# Where a few rows hold nearly all the weight, the light ones still decide what those leave open, so all count alike.
_FEWEST_EFFECTIVE = 30
# Values are stray if they make a column's standard deviation this many times that of the rest.
_STRAY = 10


class Fences(NamedTuple):
    """The least and the greatest value that is kept, by column."""

    low: Floats
    high: Floats

    def inside(self, values: Floats) -> Bools:
        return (values >= self.low[:, None]) & (values <= self.high[:, None])

    def only(self, columns: Bools) -> "Fences":
        return Fences(np.where(columns, self.low, -np.inf), np.where(columns, self.high, np.inf))


def spread_of(columns: Columns, chunks: Chunks[Chunk], fences: Fences | None = None) -> Spread:
    """Of the values within the fences."""

    def summarise(chunk: Chunk) -> tuple[Floats, Floats]:
        values = columns(chunk)
        kept = np.ones(values.shape, bool) if fences is None else fences.inside(values)
        weights = kept if chunk.weights is None else kept * chunk.weights
        weighted = values * weights
        sums = [weights.sum(axis=1), weighted.sum(axis=1), np.einsum("kn,kn->k", weighted, values)]
        ends = [-values.min(axis=1, where=kept, initial=np.inf), values.max(axis=1, where=kept, initial=-np.inf)]
        return np.array(sums), np.array(ends)

    sums, ends = chunks.reduce(summarise, lambda a, b: (a[0] + b[0], np.maximum(a[1], b[1])))
    with np.errstate(all="ignore"):
        mean, square = sums[1:] / sums[0]
        return Spread(sums[0], mean, np.sqrt(np.maximum(square - mean**2, 0.0)), -ends[0], ends[1])


class HeavyTails(NamedTuple):
    fences: list[Fences]
    """Ever narrower: each cuts off the heavy tails that the one before it leaves. Empty if no tail is heavy."""
    whole: Spread
    core: Spread
    """Within the last fences."""

    @property
    def stray(self) -> Bools:
        """The columns whose spread comes almost wholly from a few values, such as codes of 999."""
        return self.whole.deviation > _STRAY * self.core.deviation


def find_tails(columns: Columns, chunks: Chunks[Chunk]) -> HeavyTails:
    """Peel off heavy tails. Only sums and ranges decide, so the order of the rows and chunks does not."""
    if weight_sums(chunks).effective_size < _FEWEST_EFFECTIVE:
        chunks = chunks.view(lambda chunk: replace(chunk, weights=None))
    whole = core = spread_of(columns, chunks)
    unbounded = np.full(len(whole.mean), np.inf)
    fences = [Fences(-unbounded, unbounded)]
    for _ in range(_MOST_ROUNDS):
        low = np.maximum(core.mean - _TAIL * core.deviation, fences[-1].low)
        high = np.minimum(core.mean + _TAIL * core.deviation, fences[-1].high)
        rest = spread_of(columns, chunks, Fences(low, high))
        heavy = rest.weight * rest.deviation**2 < (1 - _HEAVY_SHARE) * core.weight * core.deviation**2
        # A rare level of an indicator is no tail.
        heavy &= rest.low < rest.high
        if not heavy.any():
            break
        fences.append(Fences(np.where(heavy, low, fences[-1].low), np.where(heavy, high, fences[-1].high)))
        core = Spread(*np.where(heavy, rest, core))
    return HeavyTails(fences[1:], whole, core)


class WeightSums(NamedTuple):
    total: float
    squares: float

    @property
    def effective_size(self) -> float:
        """Kish's: the number of equally weighted rows that would tell as much."""
        return self.total**2 / self.squares if self.squares else 0.0


def weight_sums(chunks: Chunks[Chunk]) -> WeightSums:
    def of_chunk(chunk: Chunk) -> WeightSums:
        if chunk.weights is None:
            return WeightSums(len(chunk), len(chunk))
        return WeightSums(float(chunk.weights.sum()), float(chunk.weights @ chunk.weights))

    return chunks.reduce(of_chunk)


def within(columns: Columns, fences: Fences, chunk: Chunk) -> Chunk:
    """The observations that no fence cuts off."""
    return chunk.take(np.flatnonzero(fences.inside(columns(chunk)).all(axis=0)))
