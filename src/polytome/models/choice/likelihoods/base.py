"""What the likelihoods of choice models share: blocks, scores, and the indices of separation."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from polytome.arrays import Array, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import CHOICE_NUMBERS
from polytome.chunks.threads import map_blocks, sum_blocks
from polytome.design.matrix import Storage
from polytome.engine.likelihood import Chunk, Likelihood, Reweighting, Separable, Total
from polytome.errors import OptionError
from polytome.models.choice.sets import Sets, sets_of

T = TypeVar("T")


class UnitTerms(NamedTuple):
    """The log-likelihood of each set or person, with its derivatives in the parameters."""

    values: Floats
    """(n,), without weights."""
    scores: Floats
    """(size, n), without weights."""
    information: Floats | None = None
    """Summed, with weights."""


class PaddedSets(NamedTuple):
    """Sets to predict, padded to J places each."""

    x: Floats
    """(P, J, n)"""
    offset: Floats
    """(J, n), minus infinity for what cannot be chosen."""
    alternatives: Ints
    traits: Floats | None = None
    """(Q, n): the chooser's features, where they act on something other than the utilities."""


def softmax(utilities: Floats, axis: int) -> tuple[Floats, Floats]:
    """Probabilities, and the log of the sum that normalised them, which keeps its axis."""
    top = utilities.max(axis=axis, keepdims=True)
    shares = np.exp(utilities - top)
    total = shares.sum(axis=axis, keepdims=True)
    shares /= total
    return shares, top + np.log(total)


def in_money(logsums: Floats, coefficients: Floats, price: PaddedSets | None) -> Floats:
    """Logsums and their derivatives (1 + size, n) in units of a price, under `coefficients` that start theta."""
    if price is None:
        return logsums
    worth = -(coefficients @ price.x[:, 0] + price.offset[0])
    require_dislike_of_price(worth)
    stack = logsums / worth
    stack[1 : 1 + len(coefficients)] += stack[0] * price.x[:, 0] / worth
    return stack


def require_dislike_of_price(worth: Floats) -> None:
    """`worth` is the utility that a unit of the price takes away."""
    if (worth <= 0).any():
        raise OptionError(
            "For some or all choosers, utility does not fall as the price rises, so it has no value in money. Give a "
            "cost as `price`, or use `logsums`.",
            "price",
        )


def offsets(block: Chunk) -> Floats | None:
    """(T, J, n): minus infinity at empty places, and at those that separation has ruled out."""
    offset = sets_of(block).offset
    if block.divergence is None:
        return offset
    return np.where(block.divergence.reshape(sets_of(block).shape) == 0, 0.0 if offset is None else offset, -np.inf)


def row_offsets(block: Chunk) -> Floats:
    return np.zeros(sets_of(block).shape) if (offset := offsets(block)) is None else offset


def flat(values: Array) -> Array:
    """All axes but the first, as one."""
    return values.reshape(len(values), int(np.prod(values.shape[1:])))


class ChoiceLikelihood(Likelihood, Separable):
    """An observation is a choice set, or a person's sets. An index is a utility, less the chosen one."""

    def __init__(self, storage: Storage, features: Ints) -> None:
        self.storage, self.features, self.size = storage, features, len(features)

    @abstractmethod
    def terms(self, theta: Floats, block: Chunk, information: bool) -> UnitTerms: ...

    @abstractmethod
    def probabilities(self, theta: Floats, sets: PaddedSets, jacobian: bool) -> tuple[Floats, Floats | None]:
        """Each place's probability (J, n), and its derivatives in theta (size, J, n)."""

    @abstractmethod
    def probability_slopes(self, theta: Floats, sets: PaddedSets, tangent: PaddedSets) -> tuple[Floats, Floats]:
        """The derivatives of both results of `probabilities`, as the features and offset move along `tangent`."""

    def logsums(self, theta: Floats, sets: PaddedSets, price: PaddedSets | None = None) -> Floats:
        """The expected maximum utility of each set, and then its derivatives in theta: (1 + size, n).

        `price` holds the derivatives of the features and offset in a price, which are the same at each place. With it
        the result is in units of money: each taste's logsum is divided by what a unit of the price costs that taste.
        """
        raise OptionError("This model has no logsums. See `shares`.")

    def coefficients(self, directions: Floats) -> Floats:
        """Changes of theta (k, size) as changes of the features' coefficients (k, P)."""
        return directions[:, : len(self.features)]

    def covariates(self, chunk: Chunk) -> Floats:
        """For each dense feature but the constant, its range within an observation's sets."""
        differences = sets_of(chunk).dense[1:]
        return np.ptp(differences, axis=(1, 2))

    def block_size(self, sets: Sets, information: bool = False) -> int:
        return max(CHOICE_NUMBERS // (sets.shape[0] * sets.shape[1] * (2 * self.size + 8)), 1)

    def prediction_block(self, places: int, jacobian: bool) -> int:
        """How many sets to predict at a time."""
        return max(CHOICE_NUMBERS // (places * (2 * self.size + 8)), 1)

    def summed(self, function: Callable[[Chunk], T], chunk: Chunk, information: bool = False) -> T:
        size = self.block_size(sets_of(chunk), information)
        return sum_blocks(lambda rows: function(chunk.take(rows)), len(chunk), size)

    def joined(self, function: Callable[[Chunk], Array], chunk: Chunk) -> Floats:
        parts = map_blocks(lambda rows: function(chunk.take(rows)), len(chunk), self.block_size(sets_of(chunk)))
        return np.concatenate(list(parts), axis=-1)

    def total(self, theta: Floats, chunks: Chunks[Chunk], information: bool) -> Total:
        def block_sums(block: Chunk) -> tuple[float, Floats, Floats | None]:
            values, scores, matrix = self.terms(theta, block, information)
            weights = np.ones(len(block)) if block.weights is None else block.weights
            return float(values @ weights), scores @ weights, matrix

        with np.errstate(all="ignore"):
            value, gradient, matrix = chunks.reduce(lambda chunk: self.summed(block_sums, chunk, information))
        return Total(value, gradient) if matrix is None else Total(value, gradient, matrix)

    def reweighted(self, thetas: Floats, chunks: Chunks[Chunk], weights: Reweighting) -> tuple[Floats, Floats]:
        def block_sums(block: Chunk) -> tuple[Floats, Floats]:
            values, gradients = np.empty(len(weights)), np.empty((len(weights), self.size))
            for place in range(len(weights)):
                if place < len(thetas):
                    terms = self.terms(thetas[place], block, False)
                own = weights.take(slice(place, place + 1)).of(block)[0]
                values[place], gradients[place] = terms.values @ own, terms.scores @ own
            return values, gradients

        return chunks.reduce(lambda chunk: self.summed(block_sums, chunk))

    def score_products(self, theta: Floats, chunk: Chunk, weights: Floats | None) -> Floats:
        def products(rows: slice) -> Floats:
            scores = self.terms(theta, chunk.take(rows), False).scores
            return (scores if weights is None else scores * weights[rows]) @ scores.T

        return sum_blocks(products, len(chunk), self.block_size(sets_of(chunk), True))

    def score_totals(self, theta: Floats, chunk: Chunk, count: int) -> Floats:
        def block_scores(rows: slice) -> tuple[Ints, Floats]:
            block = chunk.take(rows)
            return np.asarray(block.units), self.terms(theta, block, False).scores * (
                1 if block.weights is None else block.weights
            )

        totals = np.zeros((self.size, count))
        for units, scores in map_blocks(block_scores, len(chunk), self.block_size(sets_of(chunk), True)):
            for total, row in zip(totals, scores, strict=True):
                np.add.at(total, units, row)
        return totals.T

    def utilities(self, coefficients: Floats, sets: Sets) -> Floats:
        """For coefficients (k, P), each utility less that of the first place, with no offset: (k, T, J, n)."""
        full = np.zeros((len(coefficients), self.storage.size))
        full[:, self.features] = coefficients
        values = sets.matrix.times(self.storage.spread(full)).reshape(len(full), *sets.shape)
        return values - values[:, :, :1] if sets.cells else values

    def linear_indices(self, directions: Floats, chunk: Chunk) -> Floats:
        coefficients = self.coefficients(directions)
        turns, places, _ = sets_of(chunk).shape

        def indices(block: Chunk) -> Floats:
            return self.utilities(coefficients, sets_of(block)).reshape(len(directions), turns * places, len(block))

        return self.joined(indices, chunk)

    def recession_signs(self, theta: Floats, chunk: Chunk) -> Floats:
        sets = sets_of(chunk)
        recession = np.full(sets.shape, -1.0) if sets.offset is None else np.where(np.isinf(sets.offset), np.nan, -1.0)
        recession[:, 0] = 0
        return recession.reshape(sets.shape[0] * sets.shape[1], len(sets))
