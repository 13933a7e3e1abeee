"""The mixed logit (Train 2009, chapter 6), by importance sampling, with exact derivatives.

`engine/integration` fits the draws to each person and averages over them. This file gives the logit at each draw.
Inside a block, people are the first axis and draws the last.
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from polytome.arrays import Array, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import DRAW_NUMBERS
from polytome.chunks.threads import map_blocks
from polytome.design.matrix import Storage
from polytome.engine.integration.average import DrawAverage, Proposals
from polytome.engine.integration.draws import Draws
from polytome.engine.integration.hermite import sobol_rule
from polytome.engine.integration.mixing import COMPONENT_SCALE, Mixing, RandomCoefficients
from polytome.engine.integration.proposals import proposals_at_modes, refined_proposals
from polytome.engine.likelihood import Chunk, Reweighting
from polytome.errors import OptionError
from polytome.models.choice.likelihoods.base import PaddedSets, UnitTerms, offsets, row_offsets, softmax
from polytome.models.choice.likelihoods.conditional import ExtendedLikelihood
from polytome.models.choice.likelihoods.population import Population
from polytome.models.choice.sets import Sets, sets_of

_IMPOSSIBLE = -1e200
"""A utility that stands for minus infinity in a matrix product."""
# The trial that fits a person's draws has this share of their number, within these limits.
_TRIAL_SHARE = 0.25
_FEWEST_TRIAL_DRAWS, _MOST_TRIAL_DRAWS = 64, 1024
# Added to a person's key, these give draws that are independent of their own.
_TRIAL_KEY, _SECOND_KEY = np.uint64(1 << 40), np.uint64(1 << 41)
# Predictions average over 2^(1 + this) points in one dimension, and twice as many for each further one.
_LEAST_POPULATION_POWER, _MOST_POPULATION_POWER = 8, 11
# Dividing by a log-normal price coefficient puts much of a mean in the tail.
_DOUBLINGS_FOR_MONEY = 3
_ROUNDING = 1e-9


class _Rejected(NamedTuple):
    """Each person's rejected alternatives, less the chosen ones."""

    x: Floats
    """(n, T, J - 1, P)"""
    offset: Floats | None
    """(n, T, J - 1, 1)"""

    def take(self, people: slice) -> "_Rejected":
        return _Rejected(self.x[people], None if self.offset is None else self.offset[people])


class _Logits:
    """Each person's logit at each draw of their coefficients (n, P, R)."""

    def __init__(self, rejected: _Rejected, coefficients: Floats) -> None:
        self.x = rejected.x
        people, turns, places, width = self.x.shape
        self.all_x = self.x.reshape(people, turns * places, width).swapaxes(1, 2)
        left, right, count = self.all_x.swapaxes(1, 2), coefficients, coefficients.shape[2]
        if rejected.offset is not None:
            left = np.concatenate([left, rejected.offset.reshape(people, turns * places, 1)], axis=2)
            right = np.concatenate([right, np.ones((people, 1, count))], axis=1)

        shares = (left @ right).reshape(people, turns, places, count)
        totals = np.exp(shares, out=shares).sum(axis=2)
        totals += 1
        logs = np.log(totals.prod(axis=1))
        if not np.isfinite(logs).all():
            # A long panel overflows the product.
            logs = np.log(totals).sum(axis=1)
        if not np.isfinite(logs).all():
            # A wild draw overflows the exponential.
            shares = (left @ right).reshape(shares.shape)
            top = shares.max(axis=2, initial=0.0)
            totals = np.exp(shares - top[:, :, None], out=shares).sum(axis=2) + np.exp(-top)
            logs = (top + np.log(totals)).sum(axis=1)
        shares *= np.reciprocal(totals, out=totals)[:, :, None]
        self.logliks: Floats = -logs
        self.shares, self.all_shares = shares, shares.reshape(people, turns * places, count)

    def gradients(self) -> Floats:
        return np.asarray(-self.all_x @ self.all_shares)

    @cached_property
    def means(self) -> Floats:
        """(n, T, P, R): those of x within each set."""
        return np.asarray(self.x.swapaxes(2, 3) @ self.shares)

    def information_row(self, first: int) -> Floats:
        """A logit's information is the covariance of x within a set, summed over the person's sets."""
        products: Floats = (self.all_x[:, first:] * self.all_x[:, first, None]) @ self.all_shares
        products -= np.einsum("ntr,ntqr->nqr", self.means[:, :, first], self.means[:, :, first:])
        return products


class _GivenTastes(NamedTuple):
    """A `Conditional`, for the search for each person's mode."""

    value: Floats
    gradient: Floats
    information: Floats


class MixedLikelihood(ExtendedLikelihood):
    information_cost = 3.0

    def __init__(self, storage: Storage, features: Ints, mixing: Mixing, basis: Floats) -> None:
        """The columns of `basis` (P, P) combine the features into those with fixed and then random coefficients."""
        super().__init__(storage, features, len(features) - len({*mixing.features, mixing.money} - {None}))
        self.mixing, self.basis = mixing, basis
        self.random = RandomCoefficients(mixing, len(features) - len(mixing.features))
        self.size = self.random.size
        self.anchor = np.zeros(self.size) if mixing.anchor is None else np.array(mixing.anchor)
        # A dimension that moves no coefficient has the population's distribution as its posterior.
        self.fitted = mixing.factor(self.anchor).any(axis=0)
        self.draws = Draws(self.fitted, mixing.draws, mixing.seed)

    def anchored(self, theta: Floats | None, draws: int) -> "MixedLikelihood":
        """The same, with so many draws that are fitted at theta, or else come from the population."""
        mixing = replace(self.mixing, anchor=None if theta is None else tuple(theta.tolist()), draws=draws)
        return MixedLikelihood(self.storage, self.features, mixing, self.basis)

    def coefficients(self, directions: Floats) -> Floats:
        return directions[:, : len(self.features)] @ self.basis.T

    def runs_away(self, theta: Floats) -> bool:
        return bool(self.random.vanishing(theta).any() or self.random.exploding(theta).any())

    def block_size(self, sets: Sets, information: bool = False) -> int:
        return self._people_in_block(sets, self.mixing.draws, information)

    def _people_in_block(self, sets: Sets, draws: int, information: bool = False) -> int:
        (turns, places, _), width, terms = sets.shape, self.random.width, 1 + self.mixing.dimensions
        numbers = (turns * places + 2 * (width + terms)) * draws + 2 * turns * places * width
        if information:
            numbers += (width * turns + terms**2 + 2 * self.size) * draws // 3 + (width * terms) ** 2
        return max(DRAW_NUMBERS // numbers, 1)

    def columns(self, x: Floats, alternatives: Ints | None) -> Floats:
        """Each coefficient's column, from features (..., P). Error components are zero without `alternatives`."""
        columns = np.zeros((*x.shape[:-1], self.random.width))
        columns[..., : len(self.basis)] = np.tensordot(x, self.basis, 1)
        if alternatives is not None:
            for place, members in enumerate(self.mixing.components.values(), len(self.basis)):
                columns[..., place] = COMPONENT_SCALE * np.isin(alternatives, members)
        return columns

    def _rejected(self, block: Chunk) -> _Rejected:
        sets, offset = sets_of(block), offsets(block)
        x = self.columns(sets.differences(self.features).transpose(3, 1, 2, 0), sets.alternatives.transpose(2, 0, 1))
        if offset is not None:
            offset = np.maximum(offset[:, 1:], _IMPOSSIBLE).transpose(2, 0, 1)[..., None]
        return _Rejected(x[:, :, 1:] - x[:, :, :1], offset)

    # Fitting the draws to each person

    def with_proposals(self, chunk: Chunk) -> Chunk:
        """The chunk, holding where each person's draws come from. Otherwise every pass works that out again."""
        size = self._people_in_block(sets_of(chunk), _FEWEST_TRIAL_DRAWS // 8)
        parts = map_blocks(lambda people: self._proposals(chunk.take(people)).packed(), len(chunk), size)
        return replace(chunk, x=replace(sets_of(chunk), proposals=np.concatenate(list(parts), axis=-1)))

    def _proposals(self, block: Chunk) -> Proposals:
        if not (self.fitted.any() and len(block)):
            return Proposals.population(self.random, len(block))
        rejected, keys = self._rejected(block), _keys(block) + _TRIAL_KEY
        rough = proposals_at_modes(self.random, self.anchor, partial(self._given_tastes, rejected), len(block))
        count = min(max(int(_TRIAL_SHARE * self.mixing.draws), _FEWEST_TRIAL_DRAWS), _MOST_TRIAL_DRAWS)
        draws = Draws(self.fitted, count, self.mixing.seed)

        def refined(people: slice) -> Floats:
            own, logits = Proposals(*(part[people] for part in rough)), partial(_Logits, rejected.take(people))
            trial = DrawAverage(self.random, self.anchor, own, draws, keys[people], logits)
            return refined_proposals(own, trial, self.fitted).packed()

        parts = map_blocks(refined, len(block), self._people_in_block(sets_of(block), count))
        return Proposals.unpacked(np.concatenate(list(parts), axis=-1))

    def _given_tastes(self, rejected: _Rejected, deviations: Floats) -> _GivenTastes:
        """The information leaves out the link's own curvature, so that it is never negative."""
        random = self.random
        linear = np.tile(random.matrix(self.anchor)[:, 0], (deviations.shape[1], 1))
        linear[:, random.fixed :] += deviations.T
        coefficients = random.link(linear[:, :, None])
        logits = _Logits(rejected, coefficients)
        x = random.chained(logits.all_x, coefficients)[:, random.fixed :]
        weighted = x * logits.all_shares.swapaxes(1, 2)
        means = np.einsum("nqtj->nqt", weighted.reshape(*x.shape[:2], *rejected.x.shape[1:3]))
        information = weighted @ x.swapaxes(1, 2) - means @ means.swapaxes(1, 2)
        return _GivenTastes(logits.logliks[:, 0], -means.sum(axis=2).T, information.T)

    # The likelihood

    def simulate(self, theta: Floats, block: Chunk, second: bool = False) -> DrawAverage:
        """The average over each person's draws, or over a `second` set that is independent of them."""
        packed = sets_of(block).proposals
        proposals = self._proposals(block) if packed is None else Proposals.unpacked(packed)
        keys = _keys(block) + _SECOND_KEY if second else _keys(block)
        return DrawAverage(self.random, theta, proposals, self.draws, keys, partial(_Logits, self._rejected(block)))

    def terms(self, theta: Floats, block: Chunk, information: bool) -> UnitTerms:
        average = self.simulate(theta, block)
        # Someone with nothing to choose between would add only simulation error.
        chooses = np.isfinite(row_offsets(block)[:, 1:]).any(axis=(0, 1))
        weights = chooses * (1.0 if block.weights is None else block.weights)
        matrix = average.information(weights) if information else None
        return UnitTerms(chooses * average.values, chooses * average.scores(), matrix)

    def reweighted(self, thetas: Floats, chunks: Chunks[Chunk], weights: Reweighting) -> tuple[Floats, Floats]:
        return super().reweighted(thetas, chunks.view(self.with_proposals), weights)

    def simulation_covariance(self, theta: Floats, chunks: Chunks[Chunk]) -> Floats:
        """Of the value and the gradient between seeds. People's errors are independent, so two sets show it."""

        def products(block: Chunk) -> Floats:
            first, second = self.simulate(theta, block), self.simulate(theta, block, second=True)
            gaps = np.vstack([first.values - second.values, first.scores() - second.scores()])
            gaps *= 1 if block.weights is None else block.weights
            return np.asarray(gaps @ gaps.T / 2)

        return chunks.reduce(partial(self.summed, products))

    # Predictions, which average over the population

    @cached_property
    def population(self) -> Floats:
        """(1 + dimensions, R): equally weighted points (1, z). All sets share them, so equal sets get equal answers."""
        if self.mixing.anchor is None:
            return self.mixing.terms(self.draws.of(np.zeros(1, np.uint64))[0])
        return self._points(0)

    def _points(self, doublings: int) -> Floats:
        power = doublings + min(_LEAST_POPULATION_POWER + self.mixing.dimensions - 1, _MOST_POPULATION_POWER)
        return self.mixing.terms(sobol_rule(self.mixing.dimensions, power).nodes)

    def prediction_block(self, places: int, jacobian: bool) -> int:
        return max(DRAW_NUMBERS // ((places + jacobian * self.size) * self.population.shape[1] + places * self.size), 1)

    def _over_population(self, theta: Floats, sets: PaddedSets, terms: Floats, is_tangent: bool = False) -> Population:
        x = self.columns(sets.x.T, None if is_tangent else sets.alternatives.T)
        coefficients = self.random.link(self.random.matrix(theta) @ terms)
        return Population(self.random, terms, x, coefficients, x @ coefficients + sets.offset.T[..., None])

    def logsums(self, theta: Floats, sets: PaddedSets, price: PaddedSets | None = None) -> Floats:
        terms = self.population if price is None else self._points(_DOUBLINGS_FOR_MONEY)
        population = self._over_population(theta, sets, terms)
        if price is None:
            return population.logsums()
        first = PaddedSets(price.x[:, :1], price.offset[:1], price.alternatives[:1])
        money = self._over_population(theta, first, terms, is_tangent=True)
        sizes = np.abs(money.x).max(axis=(0, 1), initial=0.0)
        is_priced = sizes[self.random.fixed :] > _ROUNDING * sizes.max()
        if (is_priced & (self.mixing.signs == 0) & (self.random.spreads(theta) > 0)).any():
            raise OptionError(
                "Some people's coefficient of the price is near zero, so their surplus in money has no mean. Make it "
                "fixed or 'negative_lognormal', or use `logsums`.",
                "price",
            )
        return population.logsums(money)

    def probabilities(self, theta: Floats, sets: PaddedSets, jacobian: bool) -> tuple[Floats, Floats | None]:
        population = self._over_population(theta, sets, self.population)
        shares = softmax(population.utilities, 1)[0]
        if not jacobian:
            return shares.mean(axis=2).T, None
        return shares.mean(axis=2).T, population.mean_rates(shares) - population.paired_rates(shares, shares)

    def probability_slopes(self, theta: Floats, sets: PaddedSets, tangent: PaddedSets) -> tuple[Floats, Floats]:
        """Those of the conditional logit, averaged over the population."""
        population = self._over_population(theta, sets, self.population)
        moving = self._over_population(theta, tangent, self.population, is_tangent=True)
        shares = softmax(population.utilities, 1)[0]
        slopes = shares * (moving.utilities - (shares * moving.utilities).sum(axis=1, keepdims=True))
        jacobian = population.mean_rates(slopes) - population.paired_rates(slopes, shares)
        jacobian += moving.mean_rates(shares) - moving.paired_rates(shares, shares)
        return slopes.mean(axis=2).T, jacobian - population.paired_rates(shares, slopes)


def _keys(block: Chunk) -> Array:
    keys = sets_of(block).keys
    assert keys is not None
    return keys
