"""The mixed logit, by simulation (Train 2009, chapter 6), with its exact gradient and Hessian.

`engine/integration` makes the coefficients and averages over their draws. This file gives the logit at each draw.
Inside a block, people are the first axis and draws the last.
"""

from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.block_sizes import DRAW_NUMBERS
from polytome.design.matrix import Storage
from polytome.engine.integration.average import DrawAverage
from polytome.engine.integration.mixing import Mixing, RandomCoefficients
from polytome.engine.likelihood import Chunk, Clues
from polytome.models.choice.likelihoods.base import PaddedSets, UnitTerms, row_offsets, softmax
from polytome.models.choice.likelihoods.conditional import ExtendedLikelihood
from polytome.models.choice.sets import Sets, sets_of

_IMPOSSIBLE = -1e200
"""A utility that stands for minus infinity in a matrix product."""
# A spread whose standard error is under this share of it leaves no room for a rival peak of much wider tastes.
_FIRM_SHARE = 0.2
# A climb starts from spreads of the size that studies find: this much, and the same share of the mean's size.
_MODERATE_SPREAD = 0.3
_MODERATE_LOG_SPREAD = 0.5


class _Simulation(NamedTuple):
    x: Floats
    """(n, T, J - 1, P): each rejected alternative, less the chosen one."""
    shares: Floats
    """(n, T, J - 1, R): the probabilities of those alternatives."""
    average: DrawAverage


class MixedLikelihood(ExtendedLikelihood):
    def __init__(self, storage: Storage, features: Ints, mixing: Mixing, basis: Floats) -> None:
        """The columns of `basis` (P, P) combine the features into those with fixed and then random coefficients."""
        super().__init__(storage, features, len(features) - len(mixing.features))
        self.mixing, self.basis = mixing, basis
        self.random = RandomCoefficients(mixing, self.fixed)
        self.width, self.size = self.random.width, self.random.size

    def coefficients(self, directions: Floats) -> Floats:
        return directions[:, : self.width] @ self.basis.T

    def with_spreads(self, theta: Floats, multiple: float = 1.0) -> Floats:
        """Theta's means, with independent spreads that are a multiple of a moderate size."""
        rows, columns = self.mixing.entries
        of_normals = _MODERATE_SPREAD + _MODERATE_SPREAD * np.abs(theta[self.random.means])
        moderate = np.where(self.mixing.signs, _MODERATE_LOG_SPREAD, of_normals)
        return np.append(theta[: self.width], multiple * moderate[rows] * (rows == columns))

    def other_starts(self, clues: Clues) -> list[Floats]:
        """Tastes that vary widely. Larger coefficients go with them, since the logit's own noise then explains less."""
        diagonal, logs = self.random.diagonal, self.fixed + self.random.lognormal
        if (clues.errors[diagonal] < _FIRM_SHARE * np.abs(clues.best[diagonal])).all():
            return []
        scaled = clues.best.copy()
        scaled[: self.width] *= 2
        scaled[logs] = clues.best[logs]
        return [self.with_spreads(scaled, 3.0)]

    def runs_away(self, theta: Floats) -> bool:
        return bool((self.random.vanishing(theta) | self.random.exploding(theta)).any())

    def block_size(self, sets: Sets, information: bool = False) -> int:
        turns, places, _ = sets.shape
        numbers = turns * places + self.size + information * self.width * (turns + self.width) // 3
        return max(DRAW_NUMBERS // (numbers * self.mixing.draws + 2 * turns * places * self.width), 1)

    def prediction_block(self, places: int, jacobian: bool) -> int:
        return max(DRAW_NUMBERS // ((places + jacobian * self.size) * self.mixing.draws + places * self.size), 1)

    def simulate(self, theta: Floats, block: Chunk) -> _Simulation:
        """Each person's logit probabilities at each of their draws."""
        sets = sets_of(block)
        assert sets.keys is not None
        turns, places, people = sets.shape
        count, rejected = self.mixing.draws, turns * (places - 1)
        differences = sets.differences(self.features)[:, :, 1:].transpose(3, 1, 2, 0)
        x = (differences.reshape(people * rejected, self.width) @ self.basis).reshape(people, rejected, self.width)
        draws = self.random.draws.of(sets.keys)
        tastes = self.random.values(theta, draws)
        offset = row_offsets(block)[:, 1:].transpose(2, 0, 1).reshape(people, rejected)
        steady = x[..., : self.fixed] @ theta[: self.fixed] + np.maximum(offset, _IMPOSSIBLE)

        def utilities() -> Floats:
            left, right = x[..., self.fixed :], tastes
            if steady.any():
                left = np.concatenate([left, steady[..., None]], axis=2)
                right = np.concatenate([right, np.ones((people, 1, count))], axis=1)
            return (left @ right).reshape(people, turns, places - 1, count)

        shares = utilities()
        totals = np.exp(shares, out=shares).sum(axis=2)
        totals += 1
        logs = np.log(totals.prod(axis=1))
        if not np.isfinite(logs).all():
            # A long panel overflows the product, and a wild draw the exponential.
            top = (shares := utilities()).max(axis=2, initial=0.0)
            totals = np.exp(shares - top[:, :, None], out=shares).sum(axis=2) + np.exp(-top)
            logs = (top + np.log(totals)).sum(axis=1)
        shares *= np.reciprocal(totals, out=totals)[:, :, None]
        by_set = x.reshape(people, turns, places - 1, self.width)
        return _Simulation(by_set, shares, DrawAverage(self.random, draws, tastes, -logs))

    def terms(self, theta: Floats, block: Chunk, information: bool) -> UnitTerms:
        x, shares, average = self.simulate(theta, block)
        people, turns, places, count = shares.shape
        all_x = x.reshape(people, turns * places, self.width).swapaxes(1, 2)
        all_shares = shares.reshape(people, turns * places, count)
        gradients = -all_x @ all_shares
        scores = average.scores(gradients)
        if not information:
            return UnitTerms(average.values, scores)
        means = x.swapaxes(2, 3) @ shares

        def covariances(first: int) -> Floats:
            """A logit's information is the covariance of x within a set, summed over the person's sets."""
            products = (all_x[:, first:] * all_x[:, first, None]) @ all_shares
            products -= np.einsum("ntr,ntqr->nqr", means[:, :, first], means[:, :, first:])
            return products

        weights = np.ones(people) if block.weights is None else block.weights
        return UnitTerms(average.values, scores, average.information(gradients, covariances, scores, weights))

    def _population_tastes(self, theta: Floats) -> tuple[Floats, Floats]:
        """The draws and the random coefficients. All sets share them, so that equal sets get equal probabilities."""
        draws = self.random.draws.of(np.zeros(1, np.uint64))
        return draws, self.random.values(theta, draws)

    def _utilities_by_draw(self, theta: Floats, tastes: Floats, sets: PaddedSets) -> tuple[Floats, Floats]:
        """The features of each parameter's coefficient (n, J, size), and the utilities (n, J, R)."""
        x = sets.x.T @ self.basis
        steady = x[..., : self.fixed] @ theta[: self.fixed] + sets.offset.T
        return x[..., self.random.owners], x[..., self.fixed :] @ tastes + steady[..., None]

    def probabilities(self, theta: Floats, sets: PaddedSets, jacobian: bool) -> tuple[Floats, Floats | None]:
        """Over the population."""
        draws, tastes = self._population_tastes(theta)
        x, utilities = self._utilities_by_draw(theta, tastes, sets)
        shares = softmax(utilities, 1)[0]
        if not jacobian:
            return shares.mean(axis=2).T, None
        rates = self.random.rates(draws, tastes).coefficient[0]
        return shares.mean(axis=2).T, _centred_sums(shares, x, x.swapaxes(1, 2) @ shares, rates).T / self.mixing.draws

    def probability_slopes(self, theta: Floats, sets: PaddedSets, tangent: PaddedSets) -> tuple[Floats, Floats]:
        """Those of the conditional logit, averaged over the draws."""
        draws, tastes = self._population_tastes(theta)
        x, utilities = self._utilities_by_draw(theta, tastes, sets)
        x_slopes, utility_slopes = self._utilities_by_draw(theta, tastes, tangent)
        shares = softmax(utilities, 1)[0]
        slopes = shares * (utility_slopes - (shares * utility_slopes).sum(axis=1, keepdims=True))
        rates = self.random.rates(draws, tastes).coefficient[0]
        means = x.swapaxes(1, 2) @ shares
        mean_slopes = x_slopes.swapaxes(1, 2) @ shares + x.swapaxes(1, 2) @ slopes
        jacobian = _centred_sums(slopes, x, means, rates) + _centred_sums(shares, x_slopes, mean_slopes, rates)
        return slopes.mean(axis=2).T, jacobian.T / self.mixing.draws


def _centred_sums(weights: Floats, x: Floats, means: Floats, rates: Floats) -> Floats:
    """The sum over draws of weights (n, J, R) * (x (n, J, size) - means (n, size, R)) * rates (size, R)."""
    return x * (weights @ rates.T) - weights @ (means * rates).swapaxes(1, 2)
