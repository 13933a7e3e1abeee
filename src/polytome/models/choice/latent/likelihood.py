"""The likelihood of a latent class logit, with its exact derivatives (Louis 1982), and its predictions.

The parameters are each class's P coefficients in turn, and then Q of membership for each class but the first.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from polytome.arrays import Array, Floats, Ints, last_axis
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import CHOICE_NUMBERS
from polytome.design.matrix import Storage
from polytome.engine.likelihood import Chunk
from polytome.models.choice.likelihoods.base import PaddedSets, UnitTerms, flat, row_offsets, softmax
from polytome.models.choice.likelihoods.conditional import ExtendedLikelihood
from polytome.models.choice.sets import Sets, sets_of
from polytome.models.choice.utility import extended


@dataclass(frozen=True)
class People(Sets):
    """Each person's sets, with the features that their membership depends on."""

    traits: Floats = field(kw_only=True)
    """(Q, n), the constant first."""

    def take(self, rows: Array | slice) -> "People":
        return extended(super().take(rows), People, traits=last_axis(self.traits, rows))


def traits_of(chunk: Chunk) -> Floats:
    assert isinstance(chunk.x, People)
    return chunk.x.traits


class ByClass(NamedTuple):
    """Some people under each class."""

    x: Floats
    """(P, T, J, n): each alternative less the chosen one."""
    shares: Floats
    """(C, T, J, n): the probabilities of the alternatives."""
    priors: Floats
    """(C, n): the probabilities of the classes, before the person's choices are known."""
    posteriors: Floats
    """(C, n): and after."""
    values: Floats
    """(n,): the log-likelihoods."""


def weights_of(chunk: Chunk) -> Floats:
    return np.ones(len(chunk)) if chunk.weights is None else chunk.weights


class LatentLikelihood(ExtendedLikelihood):
    advice = "Use fewer `classes` or terms."

    def __init__(self, storage: Storage, features: Ints, classes: int, traits: int) -> None:
        super().__init__(storage, features, fixed=0)
        self.classes, self.width, self.traits = classes, len(features), traits
        self.first_membership = classes * self.width
        self.size = self.first_membership + (classes - 1) * traits

    @property
    def separable(self) -> None:
        """Which indices can diverge depends on who is in a class, so `degenerate.py` looks after the climb."""
        return None

    def coefficients(self, directions: Floats) -> Floats:
        """No coefficient is the same for everyone."""
        return np.zeros((len(directions), self.width))

    def split(self, theta: Floats) -> tuple[Floats, Floats]:
        """Parameters (..., size) as tastes (..., C, P) and membership (..., C, Q), in which the first class has 0."""
        lead = theta.shape[:-1]
        tastes = theta[..., : self.first_membership].reshape(*lead, self.classes, self.width)
        membership = np.zeros((*lead, self.classes, self.traits), theta.dtype)
        membership[..., 1:, :] = theta[..., self.first_membership :].reshape(*lead, self.classes - 1, self.traits)
        return tastes, membership

    def in_order(self, theta: Floats, order: Ints) -> Floats:
        """The same model (..., size), with its classes taken in another order."""
        tastes, membership = (part[..., order, :] for part in self.split(theta))
        parts = tastes, membership[..., 1:, :] - membership[..., :1, :]
        return np.concatenate([part.reshape(*theta.shape[:-1], part.shape[-2] * part.shape[-1]) for part in parts], -1)

    def relabelled(self, theta: Floats, like: Floats, chunks: Chunks[Chunk]) -> Floats:
        """Each class takes the number of the one with which it shares the most members."""
        from scipy.optimize import linear_sum_assignment

        def overlap(block: Chunk) -> Floats:
            return self.by_class(like, block).posteriors * weights_of(block) @ self.by_class(theta, block).posteriors.T

        shared = chunks.reduce(lambda chunk: self.summed(overlap, chunk))
        return self.in_order(theta, linear_sum_assignment(shared, maximize=True)[1])

    # The likelihood

    def block_size(self, sets: Sets, information: bool = False) -> int:
        turns, places, _ = sets.shape
        return max(CHOICE_NUMBERS // (turns * places * (3 * self.width + 2 * self.classes) + 2 * self.size), 1)

    def by_class(self, theta: Floats, block: Chunk) -> ByClass:
        tastes, membership = self.split(theta)
        x = sets_of(block).differences(self.features)
        shares, log_totals = softmax(np.tensordot(tastes, x, 1) + row_offsets(block), 2)
        odds = membership @ traits_of(block)
        priors, normaliser = softmax(odds, 0)
        posteriors, values = softmax(odds - normaliser - log_totals.sum(axis=(1, 2)), 0)
        return ByClass(x, shares, priors, posteriors, values[0])

    def terms(self, theta: Floats, block: Chunk, information: bool) -> UnitTerms:
        """A score is the posterior mean of those with the class known. Not knowing it costs their variance."""
        x, shares, priors, posteriors, values = self.by_class(theta, block)
        traits = traits_of(block)
        means = np.einsum("ptjn,ctjn->cptn", x, shares)
        within = -means.sum(axis=2)
        scores = self._stacked(posteriors[:, None] * within, posteriors - priors, traits)
        if not information:
            return UnitTerms(values, scores)
        weights, identity = weights_of(block), np.eye(self.classes)[..., None]
        matrix = scores * weights @ scores.T
        for own, members in enumerate(posteriors * weights):
            known = self._stacked(identity[own, :, None] * within, identity[own] - priors, traits)
            matrix -= known * members @ known.T
            deviations = x - means[own, :, :, None]
            place = slice(own * self.width, (own + 1) * self.width)
            matrix[place, place] += flat(deviations * (shares[own] * members)) @ flat(deviations).T
            odds = known[self.first_membership :]
            matrix[self.first_membership :, self.first_membership :] += odds * (priors[own] * weights) @ odds.T
        return UnitTerms(values, scores, matrix)

    def _stacked(self, in_tastes: Floats, in_odds: Floats, traits: Floats) -> Floats:
        """Derivatives in theta (size, ..., n), from those in the tastes (C, P, ..., n) and log odds (C, ..., n)."""
        rest = in_odds.shape[1:]
        in_membership = np.einsum("c...n,qn->cq...n", in_odds[1:], traits)
        parts = in_tastes.reshape(self.first_membership, *rest)
        return np.concatenate([parts, in_membership.reshape(self.size - self.first_membership, *rest)])

    # Predictions, which average over the classes by their prior probabilities

    def priors(self, theta: Floats, traits: Floats | None) -> Floats:
        assert traits is not None
        return softmax(self.split(theta)[1] @ traits, 0)[0]

    def probabilities(self, theta: Floats, sets: PaddedSets, jacobian: bool) -> tuple[Floats, Floats | None]:
        assert sets.traits is not None
        priors = self.priors(theta, sets.traits)[:, None]
        each = [self.plain.probabilities(tastes, sets, jacobian) for tastes in self.split(theta)[0]]
        shares = np.array([found[0] for found in each])
        mean = (priors * shares).sum(axis=0)
        if not jacobian:
            return mean, None
        in_tastes = priors[:, None] * np.array([found[1] for found in each])
        return mean, self._stacked(in_tastes, priors * (shares - mean), sets.traits)

    def probability_slopes(self, theta: Floats, sets: PaddedSets, tangent: PaddedSets) -> tuple[Floats, Floats]:
        """By the product rule: a column may move the probabilities within classes, and those of the classes."""
        assert sets.traits is not None and tangent.traits is not None
        tastes, membership = self.split(theta)
        priors, moves = self.priors(theta, sets.traits)[:, None], (membership @ tangent.traits)[:, None]
        prior_slopes = priors * (moves - (priors * moves).sum(axis=0))
        shares, jacobians = map(np.array, zip(*(self.plain.probabilities(b, sets, True) for b in tastes), strict=True))
        along = (self.plain.probability_slopes(b, sets, tangent) for b in tastes)
        slopes, jacobian_slopes = map(np.array, zip(*along, strict=True))
        gaps = shares - (priors * shares).sum(axis=0)
        mean_slope = (priors * slopes + prior_slopes * shares).sum(axis=0)
        in_tastes = priors[:, None] * jacobian_slopes + prior_slopes[:, None] * jacobians
        jacobian = self._stacked(in_tastes, priors * (slopes - mean_slope) + prior_slopes * gaps, sets.traits)
        return mean_slope, jacobian + self._stacked(np.zeros_like(in_tastes), priors * gaps, tangent.traits)

    def logsums(self, theta: Floats, sets: PaddedSets, price: PaddedSets | None = None) -> Floats:
        assert sets.traits is not None
        priors = self.priors(theta, sets.traits)
        each = np.array([self.plain.logsums(tastes, sets, price) for tastes in self.split(theta)[0]])
        mean = (priors * each[:, 0]).sum(axis=0)
        slopes = self._stacked(priors[:, None] * each[:, 1:], priors * (each[:, 0] - mean), sets.traits)
        return np.vstack([mean, slopes])
