"""The nested logit in its utility-consistent form (McFadden 1978).

With s_j = V_j / lambda, a nest has I = log sum exp(s_j) and the utility W = lambda I. Then P(j) is the nest's logit
share by W, times j's logit share by s. The last parameters are the logs of the dissimilarities lambda.
"""

from typing import NamedTuple

import numpy as np

from polytome.arrays import Array, Bools, Floats, Ints
from polytome.design.matrix import Storage
from polytome.engine.likelihood import Chunk, Clues
from polytome.families.records import NOT_COMPUTED
from polytome.models.choice.likelihoods.base import PaddedSets, UnitTerms, flat, in_money, row_offsets, softmax
from polytome.models.choice.likelihoods.conditional import ExtendedLikelihood
from polytome.models.choice.sets import sets_of

# Beyond these a nest's alternatives are perfect substitutes, or have nothing in common. The first is so small because
# a stray value of a million can make a true peak at a lambda of a millionth.
_LEAST_LAMBDA = 1e-9
_MOST_LAMBDA = 1e3
# The best utility in an empty nest. Minus infinity would give NaN when it is subtracted from itself.
_NO_UTILITY = -1e300


def out_of_range(log_lambdas: Floats) -> Bools:
    return (log_lambdas < np.log(_LEAST_LAMBDA)) | (log_lambdas > np.log(_MOST_LAMBDA))


class _Levels(NamedTuple):
    """Both levels of the choice, by place: (J, n), or (size, J, n) for derivatives."""

    nests: Ints
    lambdas: Floats
    log_within: Floats
    log_between: Floats
    deviations: Floats
    """lambda times the derivative of log_within."""
    contrasts: Floats
    """The derivative of log_between."""


class NestedLikelihood(ExtendedLikelihood):
    advice = "Look for extreme values, add constants or attributes, or choose other `nests`."

    def __init__(self, storage: Storage, features: Ints, nest_of: Ints, parameter_of: Ints) -> None:
        """`nest_of` is by alternative. `parameter_of` is by nest, with -1 where lambda is 1."""
        super().__init__(storage, features, len(features))
        self.nest_of, self.parameter_of = nest_of, parameter_of
        self.count = int(parameter_of.max()) + 1
        self.size = len(features) + self.count

    def other_starts(self, clues: Clues) -> list[Floats]:
        """Small and large dissimilarities, with the same choices within nests as at the start."""
        starts = [self._rescaled(clues.start, 0.1), self._rescaled(clues.start, 10.0)]
        if clues.trimmed is not None:
            # With tiny coefficients, far values cannot upset the choice between nests.
            starts.append(self._rescaled(clues.trimmed, 1e-3))
        return starts

    def _rescaled(self, theta: Floats, factor: float) -> Floats:
        coefficients, logs = np.split(theta, [self.fixed])
        return np.append(coefficients * factor, logs + np.log(factor))

    def runs_away(self, theta: Floats) -> bool:
        return bool(out_of_range(theta[self.fixed :]).any())

    def _levels(self, theta: Floats, sets: PaddedSets, derivatives: bool = True) -> _Levels:
        split, count = len(self.features), sets.offset.shape[1]
        nests = self.nest_of[sets.alternatives]
        by_nest = np.exp(np.append(theta[split:], 0.0))[self.parameter_of]
        lambdas, cells, size = by_nest[nests], nests * count + np.arange(count), len(by_nest) * count

        def nest_sums(values: Floats) -> Array:
            return np.bincount(cells.ravel(), values.ravel(), size).astype(float, copy=False)

        utilities = np.tensordot(theta[:split], sets.x, 1) + sets.offset
        top = np.full(size, _NO_UTILITY)
        np.maximum.at(top, cells.ravel(), utilities.ravel())
        scaled = (utilities - top[cells]) / lambdas
        inclusive = np.log(nest_sums(np.exp(scaled)))
        worth = top.reshape(len(by_nest), count) + by_nest[:, None] * inclusive.reshape(len(by_nest), count)
        log_between = (worth - softmax(worth, 0)[1]).ravel()[cells]
        log_within = np.where(np.isinf(utilities), -np.inf, scaled - inclusive[cells])
        if not derivatives:
            return _Levels(nests, lambdas, log_within, log_between, NOT_COMPUTED, NOT_COMPUTED)

        within, surprise = np.exp(log_within), np.where(np.isinf(log_within), 0.0, -lambdas * log_within)
        owned = self.parameter_of[nests] == np.arange(self.count)[:, None, None]
        entropies = nest_sums(within * surprise)[cells]
        means = np.array([nest_sums(within * row)[cells] for row in sets.x]).reshape(sets.x.shape)
        deviations = np.concatenate([sets.x - means, owned * (surprise - entropies)])
        slopes = np.concatenate([means, owned * entropies])
        slopes -= np.einsum("sjn,jn->sn", slopes, within * np.exp(log_between))[:, None]
        return _Levels(nests, lambdas, log_within, log_between, deviations, slopes)

    def terms(self, theta: Floats, block: Chunk, information: bool) -> UnitTerms:
        encoded = sets_of(block)
        sets = PaddedSets(encoded.differences(self.features)[:, 0], row_offsets(block)[0], encoded.alternatives[0])
        nests, lambdas, log_within, log_between, deviations, contrasts = self._levels(theta, sets)
        inner = deviations[:, 0] / lambdas[0]
        values, scores = log_within[0] + log_between[0], inner + contrasts[:, 0]
        if not information:
            return UnitTerms(values, scores)

        weights = np.ones(len(block)) if block.weights is None else block.weights
        split, within = len(self.features), np.exp(log_within) * weights
        shares = within * np.exp(log_between)
        curvature = (shares + (nests == nests[0]) * within * (1 / lambdas - 1)) / lambdas
        matrix = flat(deviations * curvature) @ flat(deviations).T + flat(contrasts * shares) @ flat(contrasts).T
        border = ((self.parameter_of[nests[0]] == np.arange(self.count)[:, None]) * weights) @ inner.T
        matrix[split:] += border
        matrix[:, split:] += border.T
        # Working in log lambda adds its own score to the Hessian.
        own = np.arange(split, self.size)
        matrix[own, own] -= scores[split:] @ weights
        return UnitTerms(values, scores, matrix)

    def probabilities(self, theta: Floats, sets: PaddedSets, jacobian: bool) -> tuple[Floats, Floats | None]:
        levels = self._levels(theta, sets, jacobian)
        shares = np.exp(levels.log_within + levels.log_between)
        return shares, shares * (levels.deviations / levels.lambdas + levels.contrasts) if jacobian else None

    def logsums(self, theta: Floats, sets: PaddedSets, price: PaddedSets | None = None) -> Floats:
        """At any place, the logsum is V - lambda log P(place | nest) - log P(nest). The likeliest loses least."""
        levels = self._levels(theta, sets, derivatives=False)
        shares = np.exp(levels.log_within + levels.log_between)
        likeliest = shares.argmax(axis=0), np.arange(shares.shape[1])
        surprise = np.where(shares > 0, -levels.lambdas * levels.log_within, 0.0)
        utilities = np.tensordot(theta[: self.fixed], sets.x, 1) + sets.offset
        values = utilities[likeliest] + surprise[likeliest] - levels.log_between[likeliest]
        owned = self.parameter_of[levels.nests] == np.arange(self.count)[:, None, None]
        slopes = np.einsum("sjn,jn->sn", np.concatenate([sets.x, owned * surprise]), shares)
        return in_money(np.vstack([values, slopes]), theta[: self.fixed], price)

    def probability_slopes(self, theta: Floats, sets: PaddedSets, tangent: PaddedSets) -> tuple[Floats, Floats]:
        """With v the slope of the utilities, that of log P is (v - nest's mean) / lambda + nest's mean - set's mean."""
        levels = self._levels(theta, sets)
        nests, lambdas, count = levels.nests, levels.lambdas, sets.offset.shape[1]
        within = np.exp(levels.log_within)
        shares = within * np.exp(levels.log_between)
        cells = nests * count + np.arange(count)

        def nest_means(stack: Floats) -> Floats:
            return np.array([np.bincount(cells.ravel(), (within * row).ravel())[cells] for row in stack])

        def set_means(stack: Floats) -> Floats:
            return (stack * shares).sum(axis=1, keepdims=True)

        utility_slopes = np.tensordot(theta[: self.fixed], tangent.x, 1) + tangent.offset
        moves = np.concatenate([utility_slopes[None], tangent.x])
        means = nest_means(moves)
        inner = (moves - means) / lambdas
        log_slopes = inner + means - set_means(moves)
        slopes = shares * log_slopes[0]
        # Theta moves the slope of log P directly, through v and lambda, and through the weights of the two means.
        owned = self.parameter_of[nests] == np.arange(self.count)[:, None, None]
        direct = np.concatenate([log_slopes[1:], -inner[0] * owned])
        within_scores = levels.deviations / lambdas
        scores = within_scores + levels.contrasts
        through_nests = nest_means(within_scores * utility_slopes) * (1 - 1 / lambdas)
        return slopes, slopes * scores + shares * (direct + through_nests - set_means(scores * utility_slopes))
