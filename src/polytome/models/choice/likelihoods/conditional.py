"""The conditional logit (McFadden 1974). Factors and constants stay codes, so a row costs its non-zeros."""

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import CHOICE_NUMBERS
from polytome.design.matrix import Storage, Sums
from polytome.engine.likelihood import Chunk, Total
from polytome.families.categories.multinomial import NEARLY_SURE
from polytome.models.choice.likelihoods.base import (
    ChoiceLikelihood,
    PaddedSets,
    UnitTerms,
    flat,
    in_money,
    offsets,
    row_offsets,
    softmax,
)
from polytome.models.choice.sets import Sets, sets_of

# 128 MB for each thread.
_MOST_BLOCK_NUMBERS = 16_000_000
# A variance under this share of its second moment is what rounding leaves of zero.
_ROUNDING = 1e-12


def _subtract_choice(shares: Floats) -> None:
    """Turn probabilities (T, J, n) into minus the residuals. The others' sum keeps the digits that p - 1 loses."""
    shares[:, 0] = -shares[:, 1:].sum(axis=1)


class ConditionalLikelihood(ChoiceLikelihood):
    """P(j) is proportional to exp(x_j' theta) within a set."""

    concave = True

    def block_size(self, sets: Sets, information: bool = False) -> int:
        turns, places, _ = sets.shape
        width = self.storage.size
        numbers = turns * (places * (len(self.storage.dense) + 5) + width * information)
        # A wide model's sums are large, so its blocks have to be too.
        sums = min(width**2, _MOST_BLOCK_NUMBERS) if information else 0
        return max(max(CHOICE_NUMBERS, sums) // numbers, 1)

    def _shares(self, theta: Floats, block: Chunk) -> tuple[Floats, Floats]:
        """Probabilities (T, J, n), and each observation's log-likelihood."""
        utilities = self.utilities(theta[None], sets_of(block))[0]
        if (offset := offsets(block)) is not None:
            utilities += offset
        shares, logs = softmax(utilities, 1)
        return shares, -logs.sum(axis=(0, 1))

    def _set_sums(self, sets: Sets, values: Floats) -> Floats:
        """The sum of values * x within each set: (P, T, n)."""
        turns, _, count = sets.shape
        sums = np.zeros((self.storage.size + 1, turns, count))
        sums[self.storage.dense] = np.einsum("dtjn,tjn->dtn", sets.dense, values)
        own = np.arange(turns * count).reshape(turns, 1, count)
        for features, multiplier in sets.matrix.entries():
            places = features.reshape(sets.shape) * own.size + own
            np.add.at(sums.reshape(-1), places.ravel(), values.ravel() * (1 if multiplier is None else multiplier))
        return sums[self.features]

    def _variance_sums(self, sets: Sets, shares: Floats, weights: Floats | None) -> tuple[Sums, Floats]:
        """The variance of x within sets, as the sums behind a second moment and a matrix to take from it."""
        if sets.cells and shares[:, 0].max(initial=0.0) > NEARLY_SURE:
            return self._variance_sums_of_sure_choices(sets, shares, weights)
        means = self._set_sums(sets, shares)
        if weights is not None:
            shares, means = shares * weights, means * np.sqrt(weights)
        return sets.matrix.cross_sums(shares.reshape(1, shares.size)), flat(means) @ flat(means).T

    def _variance_sums_of_sure_choices(self, sets: Sets, shares: Floats, weights: Floats | None) -> tuple[Sums, Floats]:
        """The same, where E[xx'] - E[x]E[x]' would cancel: coded features are not differences from the chosen one.

        With p the chosen share and s the others' sum of share * x, the chosen x has the weight p (1 - p), and
        s s' + p (s x' + x s') is taken away. Every term then vanishes with 1 - p.
        """
        others, doubled = shares.copy(), shares.copy()
        others[:, 0] = 0
        doubled[:, 0] *= 2
        moments = others.copy()
        moments[:, 0] = shares[:, 0] * others.sum(axis=1)
        if weights is not None:
            others, moments = others * weights, moments * weights
        products = flat(self._set_sums(sets, others)) @ flat(self._set_sums(sets, doubled)).T
        return sets.matrix.cross_sums(moments.reshape(1, moments.size)), (products + products.T) / 2

    def _second_moments(self, sums: Sums) -> Floats:
        return self.storage.collect_cross(sums)[0][np.ix_(self.features, self.features)]

    def terms(self, theta: Floats, block: Chunk, information: bool) -> UnitTerms:
        shares, values = self._shares(theta, block)
        _subtract_choice(shares)
        return UnitTerms(values, -self._set_sums(sets_of(block), shares).sum(axis=1))

    def total(self, theta: Floats, chunks: Chunks[Chunk], information: bool) -> Total:
        def block_sums(block: Chunk) -> tuple[float, Sums, tuple[Sums, Floats] | None]:
            shares, values = self._shares(theta, block)
            second = self._variance_sums(sets_of(block), shares, block.weights) if information else None
            _subtract_choice(shares)
            if block.weights is not None:
                shares, values = shares * block.weights, values * block.weights
            return float(values.sum()), sets_of(block).matrix.sums(shares.reshape(1, shares.size)), second

        with np.errstate(all="ignore"):
            value, first, second = chunks.reduce(lambda chunk: self.summed(block_sums, chunk, information))
            total = Total(value, -self.storage.collect(first)[0, self.features])
            return total if second is None else total._replace(information=self._second_moments(second[0]) - second[1])

    def probabilities(self, theta: Floats, sets: PaddedSets, jacobian: bool) -> tuple[Floats, Floats | None]:
        shares = softmax(np.tensordot(theta, sets.x, 1) + sets.offset, 0)[0]
        if not jacobian:
            return shares, None
        return shares, shares * (sets.x - np.einsum("pjn,jn->pn", sets.x, shares)[:, None])

    def probability_slopes(self, theta: Floats, sets: PaddedSets, tangent: PaddedSets) -> tuple[Floats, Floats]:
        shares = self.probabilities(theta, sets, False)[0]

        def centred(values: Floats) -> Floats:
            return values - (values * shares).sum(axis=-2, keepdims=True)

        slopes = shares * centred(np.tensordot(theta, tangent.x, 1) + tangent.offset)
        # The Jacobian is P (x - mean of x), and the mean moves with both x and P.
        mean_change = (sets.x * slopes).sum(axis=1, keepdims=True)
        return slopes, slopes * centred(sets.x) + shares * (centred(tangent.x) - mean_change)

    def logsums(self, theta: Floats, sets: PaddedSets, price: PaddedSets | None = None) -> Floats:
        shares, logsums = softmax(np.tensordot(theta, sets.x, 1) + sets.offset, 0)
        return in_money(np.vstack([logsums, np.einsum("pjn,jn->pn", sets.x, shares)]), theta, price)

    def index_forms(self, chunk: Chunk, which: Ints) -> Floats:
        def forms(block: Chunk) -> Floats:
            picked = np.zeros(sets_of(block).shape)
            turn, place = np.divmod(block.y, sets_of(block).shape[1])
            picked[turn, place, np.arange(len(block))] = 1
            picked[turn, 0, np.arange(len(block))] -= 1
            return self._set_sums(sets_of(block), picked).sum(axis=1)

        return self.joined(forms, Chunk(chunk.x, which)).T

    def index_gram(self, theta: Floats, chunk: Chunk) -> Floats:
        """The sum over sets of the features' variance among the alternatives that can be chosen."""

        def block_sums(block: Chunk) -> tuple[Sums, Floats]:
            held = np.isfinite(row_offsets(block))
            return self._variance_sums(sets_of(block), held / held.sum(axis=1, keepdims=True), None)

        sums, products = self.summed(block_sums, chunk, True)
        moments = self._second_moments(sums)
        variances = moments - products
        # A coded feature that is constant within sets leaves rounding, where it has to leave zero.
        varies = ~(variances.diagonal() <= _ROUNDING * moments.diagonal())
        return variances * varies * varies[:, None]


class ExtendedLikelihood(ChoiceLikelihood):
    """A conditional logit with further parameters. It separates where that does, and only in its fixed coefficients."""

    monotone = False

    def __init__(self, storage: Storage, features: Ints, fixed: int) -> None:
        """The first `fixed` parameters are coefficients that are the same for everyone."""
        super().__init__(storage, features)
        self.plain, self.fixed = ConditionalLikelihood(storage, features), fixed

    def index_forms(self, chunk: Chunk, which: Ints) -> Floats:
        return self.plain.index_forms(chunk, which) @ self.coefficients(np.eye(self.size)).T

    def index_gram(self, theta: Floats, chunk: Chunk) -> Floats:
        directions = self.coefficients(np.eye(self.fixed, self.size))
        matrix = np.eye(self.size) * len(chunk)
        matrix[: self.fixed, : self.fixed] = directions @ self.plain.index_gram(theta, chunk) @ directions.T
        return matrix
