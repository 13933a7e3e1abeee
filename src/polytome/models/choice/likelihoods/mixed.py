"""The mixed logit (Train 2009, chapter 6), by importance sampling, with exact derivatives.

`engine/integration` fits the draws to each person and averages over them. `logits` gives the logit at each draw.
"""

from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from polytome.arrays import Array, Bools, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import DRAW_NUMBERS, SIMULATION_NUMBERS
from polytome.chunks.threads import map_blocks
from polytome.design.matrix import Storage
from polytome.engine.integration.average import DrawAverage, Proposals
from polytome.engine.integration.draws import Draws
from polytome.engine.integration.hermite import sobol_rule, trapezoid_rule
from polytome.engine.integration.mixing import COMPONENT_SCALE, Mixing, RandomCoefficients
from polytome.engine.integration.proposals import proposals_at_modes, refined_proposals
from polytome.engine.likelihood import Chunk, Reweighting
from polytome.errors import OptionError
from polytome.models.choice.likelihoods.base import PaddedSets, UnitTerms, offsets, row_offsets, softmax
from polytome.models.choice.likelihoods.conditional import ExtendedLikelihood
from polytome.models.choice.likelihoods.logits import IMPOSSIBLE, Logits, Rejected
from polytome.models.choice.likelihoods.population import Population, Tastes
from polytome.models.choice.sets import Sets, sets_of

# The trial that fits a person's draws has this share of their number, within these limits.
_TRIAL_SHARE = 0.25
_FEWEST_TRIAL_DRAWS, _MOST_TRIAL_DRAWS = 64, 1024
# Added to a person's key, these give draws that are independent of their own.
_TRIAL_KEY, _SECOND_KEY = np.uint64(1 << 40), np.uint64(1 << 41)
# Dividing by a log-normal price coefficient puts much of a mean in the tail.
_MORE_POINTS_FOR_MONEY = 8
_ROUNDING = 1e-9


class Care(Enum):
    """How exact a pass is. The passes that only steer a climb take short cuts, and its last one takes none."""

    EXACT = auto()
    ROUGH = auto()
    """Single precision."""
    OPENING = auto()
    """Single precision, and the scores' outer products for the information (BHHH), which are never indefinite."""


class _GivenTastes(NamedTuple):
    """A `Conditional`, for the search for each person's mode."""

    value: Floats
    gradient: Floats
    information: Floats


class MixedLikelihood(ExtendedLikelihood):
    information_cost = 3.0

    def __init__(
        self, storage: Storage, features: Ints, mixing: Mixing, basis: Floats, care: Care = Care.EXACT
    ) -> None:
        """The columns of `basis` (P, P) combine the features into those with fixed and then random coefficients."""
        super().__init__(storage, features, len(features) - len({*mixing.features, mixing.money} - {None}))
        self.mixing, self.basis, self.care = mixing, basis, care
        self.random = RandomCoefficients(mixing, len(features) - len(mixing.features))
        self.size = self.random.size
        self.anchor = np.zeros(self.size) if mixing.anchor is None else np.array(mixing.anchor)
        # A dimension that moves no coefficient has the population's distribution as its posterior.
        self.fitted: Bools = np.asarray(mixing.factor(self.anchor).any(axis=0))
        self.draws = Draws(self.fitted, mixing.draws, mixing.seed)

    def anchored(self, theta: Floats, draws: int, care: Care = Care.EXACT) -> "MixedLikelihood":
        """The same, with so many draws that are fitted at theta."""
        mixing = replace(self.mixing, anchor=tuple(theta.tolist()), draws=draws)
        return MixedLikelihood(self.storage, self.features, mixing, self.basis, care)

    def with_care(self, care: Care) -> "MixedLikelihood":
        return MixedLikelihood(self.storage, self.features, self.mixing, self.basis, care)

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
        return max(SIMULATION_NUMBERS // numbers, 1)

    def columns(self, x: Floats, alternatives: Ints | None) -> Floats:
        """Each coefficient's column, from features (..., P). Error components are zero without `alternatives`."""
        columns = np.zeros((*x.shape[:-1], self.random.width))
        columns[..., : len(self.basis)] = np.tensordot(x, self.basis, 1)
        if alternatives is not None:
            for place, members in enumerate(self.mixing.components.values(), len(self.basis)):
                columns[..., place] = COMPONENT_SCALE * np.isin(alternatives, members)
        return columns

    def _rejected(self, block: Chunk) -> Rejected:
        sets, offset = sets_of(block), offsets(block)
        x = self.columns(sets.differences(self.features).transpose(3, 1, 2, 0), sets.alternatives.transpose(2, 0, 1))
        if offset is not None:
            offset = np.maximum(offset[:, 1:], IMPOSSIBLE).transpose(2, 0, 1)[..., None]
        return Rejected(x[:, :, 1:] - x[:, :, :1], offset)

    def covariance_gram(self, rows: Ints, columns: Ints, chunk: Chunk) -> Floats:
        """The cross-products of what these entries of the random coefficients' covariance add to that of utilities."""

        def products(block: Chunk) -> Floats:
            x = self._rejected(block).x[..., self.random.fixed :]
            squares = np.einsum("ntjp,ntjq->npq", x, x)
            straight = squares[:, rows[:, None], rows] * squares[:, columns[:, None], columns]
            crossed = squares[:, rows[:, None], columns] * squares[:, columns[:, None], rows]
            # Each person counts alike, so that one with far values hides nobody else.
            sizes = np.einsum("npp->n", squares) ** 2
            return np.tensordot(np.divide(1, sizes, out=np.zeros(len(x)), where=sizes > 0), straight + crossed, 1)

        return self.summed(products, chunk, information=True)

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
            own, logits = Proposals(*(part[people] for part in rough)), partial(Logits, rejected.take(people))
            trial = DrawAverage(self.random, self.anchor, own, draws, keys[people], logits)
            return refined_proposals(own, trial, self.fitted).packed()

        parts = map_blocks(refined, len(block), self._people_in_block(sets_of(block), count))
        return Proposals.unpacked(np.concatenate(list(parts), axis=-1))

    def _given_tastes(self, rejected: Rejected, deviations: Floats) -> _GivenTastes:
        """The information leaves out the link's own curvature, so that it is never negative."""
        random = self.random
        linear = np.tile(random.matrix(self.anchor)[:, 0], (deviations.shape[1], 1))
        linear[:, random.fixed :] += deviations.T
        coefficients = random.link(linear[:, :, None])
        logits = Logits(rejected, coefficients)
        x = random.chained(logits.all_x, coefficients)[:, random.fixed :]
        weighted = x * logits.all_shares.swapaxes(1, 2)
        means = np.einsum("nqtj->nqt", weighted.reshape(*x.shape[:2], *rejected.x.shape[1:3]))
        information = weighted @ x.swapaxes(1, 2) - means @ means.swapaxes(1, 2)
        return _GivenTastes(logits.logliks[:, 0], -means.sum(axis=2).T, information.T)

    # The likelihood

    def simulate(self, theta: Floats, block: Chunk, single_precision: bool = False) -> DrawAverage:
        """The average over each person's draws."""
        return self._averages(theta, block, single_precision)(_keys(block))

    def _averages(self, theta: Floats, block: Chunk, single_precision: bool) -> Callable[[Array], DrawAverage]:
        """For the draws of any keys."""
        packed, rejected = sets_of(block).proposals, self._rejected(block)
        proposals = self._proposals(block) if packed is None else Proposals.unpacked(packed)
        logits = partial(Logits, rejected.in_single_precision() if single_precision else rejected)
        return lambda keys: DrawAverage(self.random, theta, proposals, self.draws, keys, logits)

    def terms(self, theta: Floats, block: Chunk, information: bool) -> UnitTerms:
        average, chooses = self.simulate(theta, block, self.care is not Care.EXACT), _chooses(block)
        terms = UnitTerms(chooses * average.values, chooses * average.scores())
        if not information:
            return terms
        weights = chooses * (1.0 if block.weights is None else block.weights)
        if self.care is Care.OPENING:
            return terms._replace(information=(terms.scores * weights) @ terms.scores.T)
        return terms._replace(information=average.information(weights))

    def reweighted(self, thetas: Floats, chunks: Chunks[Chunk], weights: Reweighting) -> tuple[Floats, Floats]:
        return super().reweighted(thetas, chunks.view(self.with_proposals), weights)

    def simulation_covariance(self, theta: Floats, chunks: Chunks[Chunk]) -> Floats:
        """Of the value and the gradient between seeds. People's errors are independent, so two sets show it."""

        def products(block: Chunk) -> Floats:
            averages = self._averages(theta, block, single_precision=True)
            first, second = averages(_keys(block)), averages(_keys(block) + _SECOND_KEY)
            gaps = np.vstack([first.values - second.values, first.scores() - second.scores()])
            gaps *= _chooses(block) * (1.0 if block.weights is None else block.weights)
            return np.asarray(gaps @ gaps.T / 2)

        return chunks.reduce(partial(self.summed, products))

    # Predictions, which average over the population

    @cached_property
    def population(self) -> Tastes:
        """All sets share these, so equal sets get equal answers."""
        if self.mixing.anchor is None:
            terms = self.mixing.terms(self.draws.of(np.zeros(1, np.uint64))[0])
            return Tastes(terms, np.full(self.draws.count, 1 / self.draws.count))
        return self._tastes(self.mixing.points)

    def _tastes(self, count: int) -> Tastes:
        dimensions = self.mixing.dimensions
        # Each of Sobol's points comes with its mirror image.
        rule = trapezoid_rule(count) if dimensions == 1 else sobol_rule(dimensions, (count // 2 - 1).bit_length())
        return Tastes(self.mixing.terms(rule.nodes), np.exp(rule.log_weights))

    def drawn_coefficients(self, theta: Floats, people: int, rng: np.random.Generator) -> Floats:
        """(P, people): those of `columns`, for people drawn from the population."""
        terms = self.mixing.terms(rng.normal(size=(self.mixing.dimensions, people)))
        return self.random.link(self.random.matrix(theta) @ terms)

    def prediction_block(self, places: int, jacobian: bool) -> int:
        return max(
            DRAW_NUMBERS // ((places + jacobian * self.size) * len(self.population.weights) + places * self.size), 1
        )

    def _over_population(self, theta: Floats, sets: PaddedSets, tastes: Tastes, is_tangent: bool = False) -> Population:
        x = self.columns(sets.x.T, None if is_tangent else sets.alternatives.T)
        coefficients = self.random.link(self.random.matrix(theta) @ tastes.terms)
        return Population(self.random, tastes, x, coefficients, x @ coefficients + sets.offset.T[..., None])

    def logsums(self, theta: Floats, sets: PaddedSets, price: PaddedSets | None = None) -> Floats:
        tastes = self.population if price is None else self._tastes(_MORE_POINTS_FOR_MONEY * self.mixing.points)
        population = self._over_population(theta, sets, tastes)
        if price is None:
            return population.logsums()
        first = PaddedSets(price.x[:, :1], price.offset[:1], price.alternatives[:1])
        money = self._over_population(theta, first, tastes, is_tangent=True)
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
            return population.mean(shares), None
        return population.mean(shares), population.mean_rates(shares) - population.paired_rates(shares, shares)

    def probability_slopes(self, theta: Floats, sets: PaddedSets, tangent: PaddedSets) -> tuple[Floats, Floats]:
        """Those of the conditional logit, averaged over the population."""
        population = self._over_population(theta, sets, self.population)
        moving = self._over_population(theta, tangent, self.population, is_tangent=True)
        shares = softmax(population.utilities, 1)[0]
        slopes = shares * (moving.utilities - (shares * moving.utilities).sum(axis=1, keepdims=True))
        jacobian = population.mean_rates(slopes) - population.paired_rates(slopes, shares)
        jacobian += moving.mean_rates(shares) - moving.paired_rates(shares, shares)
        return population.mean(slopes), jacobian - population.paired_rates(shares, slopes)


def _chooses(block: Chunk) -> Bools:
    """Someone with nothing to choose between would add only simulation error."""
    return np.asarray(np.isfinite(row_offsets(block)[:, 1:]).any(axis=(0, 1)))


def _keys(block: Chunk) -> Array:
    keys = sets_of(block).keys
    assert keys is not None
    return keys
