"""The probit's likelihood. A place is chosen if each rival's error, less its own, is below its lead in utility.

That is an orthant probability, in the leads and the covariance of those differences. Sets are taken together by their
number of rivals, and inside such a group they are the first axis.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from polytome.arrays import Array, Floats, Ints
from polytome.chunks.block_sizes import CHOICE_NUMBERS
from polytome.design.matrix import Storage
from polytome.engine.integration.draws import Draws
from polytome.engine.likelihood import Chunk, Clues
from polytome.engine.orthants.base import Orthants, symmetric_gradient, triangle
from polytome.engine.orthants.exact import exact_orthants
from polytome.engine.orthants.ghk import simulated_orthants
from polytome.engine.orthants.quadrature import MOST_DIMENSIONS
from polytome.errors import LimitError
from polytome.models.choice.likelihoods.base import PaddedSets, UnitTerms, in_money, row_offsets, softmax
from polytome.models.choice.likelihoods.conditional import ExtendedLikelihood
from polytome.models.choice.probit.errors import MOST_ALTERNATIVES, Errors
from polytome.models.choice.sets import Sets, sets_of

# In predictions all sets share their draws, so their simulation errors do not average out.
_FEWEST_DRAWS_TO_PREDICT = 1024
# Deterministic integration takes about the room of so many draws.
_NODES = 4
# Next to an entry of L this large, the first difference has no variance.
_HUGE_ENTRY = 100.0
# Entries of L with smaller standard errors than this leave no room for a rival peak.
_FIRM = 0.15
_ORDER_DIGITS = 5
_START_CORRELATION = 0.85
# The variance that one common factor leaves to each error, in a start that is nearly singular.
_START_RESIDUAL = 0.02
# The other differences' standard deviations, as multiples of the first one's.
_START_SPREADS = (1 / 3, 3.0)


class _Contests(NamedTuple):
    """The sets in which one place has d rivals."""

    sets: Ints
    rivals: Ints
    """(n, d): their places."""
    contrasts: Floats
    """(n, d, count - 1): their errors less that of the place, in terms of the differences from the base."""
    covariances: Floats
    orthants: Orthants
    jacobian: Floats
    """(n, m, size): the derivatives of the orthants' inputs in theta."""

    @property
    def scores(self) -> Floats:
        """(size, n)"""
        return np.einsum("nm,nms->sn", self.orthants.gradients, self.jacobian)

    def leads(self, place: int, values: Floats) -> Floats:
        """For values (..., J, all sets), those of the place less those of its rivals: (..., n, d)."""
        return values[..., place, self.sets, None] - values[..., self.rivals, self.sets[:, None]]


class ProbitLikelihood(ExtendedLikelihood):
    advice = "Add attributes that differ between the alternatives, merge alike alternatives, or use `nested_logit`."
    information_cost = 3.0

    def __init__(self, storage: Storage, features: Ints, errors: Errors) -> None:
        super().__init__(storage, features, len(features))
        self.errors = errors
        self.size = len(features) + errors.size

    def other_starts(self, clues: Clues) -> list[Floats]:
        """Errors of very unequal sizes and, where climbs are cheap, pairs of close substitutes and single factors."""
        if (clues.errors[self.fixed :] < _FIRM).all():
            return []
        errors, count = self.errors, self.errors.count
        contrasts, shapes = np.eye(count)[errors.others] - np.eye(count)[errors.base], []
        for first in range(count if count <= MOST_DIMENSIONS + 1 else 0):
            alike, loadings = np.eye(count), np.roll(np.linspace(-1, 1, count), first)
            alike[first, first - 1] = alike[first - 1, first] = _START_CORRELATION
            one_factor = np.outer(loadings, loadings) + _START_RESIDUAL * np.eye(count)
            shapes += [contrasts @ shape @ contrasts.T for shape in (alike, one_factor)]
        for spread in _START_SPREADS:
            deviations = np.append(1.0, np.full(count - 2, spread))
            shapes.append((np.eye(count - 1) + 1) * np.outer(deviations, deviations))
        best = clues.best[: self.fixed] / errors.typical_spread(clues.best)
        return [np.append(best * errors.typical_spread(own), own) for own in map(errors.parameters_for, shapes)]

    def runs_away(self, theta: Floats) -> bool:
        return bool((np.abs(theta[self.fixed :]) > _HUGE_ENTRY).any())

    def _sets_at_a_time(self, places: int, draws: int) -> int:
        inputs = places * (places + 1) // 2
        draws = draws if places - 1 > MOST_DIMENSIONS else _NODES
        return max(CHOICE_NUMBERS // (inputs * (4 * draws + inputs + self.size)), 1)

    def block_size(self, sets: Sets, information: bool = False) -> int:
        return self._sets_at_a_time(sets.shape[1], self.errors.draws)

    def prediction_block(self, places: int, jacobian: bool) -> int:
        return self._sets_at_a_time(places, max(self.errors.draws, _FEWEST_DRAWS_TO_PREDICT))

    def _contests(
        self, theta: Floats, sets: PaddedSets, place: int, derivatives: int, keys: Array | None = None
    ) -> Iterator[_Contests]:
        """Those of each set in which this place can be chosen, and has a rival. Without `keys`, draws are shared."""
        utilities = np.tensordot(theta[: self.fixed], sets.x, 1) + sets.offset
        is_rival = np.isfinite(sets.offset) & np.isfinite(sets.offset[place])
        is_rival[place] = False
        counts, errors = is_rival.sum(axis=0), self.errors
        for count in np.unique(counts[counts > 0]).tolist():
            members = np.flatnonzero(counts == count)
            own, rivals = members[:, None], np.nonzero(is_rival[:, members].T)[1].reshape(-1, count)
            if count > MOST_DIMENSIONS:
                # Rounded, so that equal rivals keep their order in any chunk.
                strengths = np.tensordot(np.array(errors.guide), sets.x[:, rivals, own], 1).round(_ORDER_DIGITS)
                rivals = np.take_along_axis(rivals, np.argsort(-strengths, axis=1, kind="stable"), axis=1)
            contrasts = errors.differences[sets.alternatives[rivals, own]]
            contrasts = contrasts - errors.differences[sets.alternatives[place, own]]
            loadings = contrasts @ errors.factor(theta)
            covariances = loadings @ loadings.mT + errors.of_noise(count)
            leads = utilities[place, own] - utilities[rivals, own]
            orthants = self._orthants(leads, covariances, derivatives, None if keys is None else keys[members])
            first, second = triangle(count)
            jacobian = np.zeros((len(members), count + len(first), self.size * bool(derivatives)))
            if derivatives:
                left, right = contrasts[..., errors.entries[0]], loadings[..., errors.entries[1]]
                jacobian[:, :count, : self.fixed] = (sets.x[:, place, own] - sets.x[:, rivals, own]).transpose(1, 2, 0)
                jacobian[:, count:, self.fixed :] = (
                    left[:, first] * right[:, second] + left[:, second] * right[:, first]
                )
            yield _Contests(members, rivals, contrasts, covariances, orthants, jacobian)

    def _orthants(self, leads: Floats, covariances: Floats, derivatives: int, keys: Array | None) -> Orthants:
        rivals, draws = leads.shape[1], self.errors.draws
        if rivals <= MOST_DIMENSIONS:
            return exact_orthants(leads, covariances, derivatives)
        if rivals >= 2 * MOST_ALTERNATIVES:
            raise LimitError(f"A probit predicts sets of up to {2 * MOST_ALTERNATIVES} alternatives. Add fewer.")
        if keys is None:
            keys, draws = np.zeros(1, np.uint64), max(draws, _FEWEST_DRAWS_TO_PREDICT)
        normals = Draws(np.zeros(rivals - 1, bool), draws, self.errors.seed).of(keys)
        return simulated_orthants(leads, covariances, log_ndtr(normals), derivatives)

    def terms(self, theta: Floats, block: Chunk, information: bool) -> UnitTerms:
        encoded = sets_of(block)
        sets = PaddedSets(encoded.differences(self.features)[:, 0], row_offsets(block)[0], encoded.alternatives[0])
        weights = np.ones(len(block)) if block.weights is None else block.weights
        values, scores = np.zeros(len(block)), np.zeros((self.size, len(block)))
        hessian = np.zeros((self.size, self.size))
        try:
            for contests in self._contests(theta, sets, 0, 1 + information, encoded.keys):
                values[contests.sets], scores[:, contests.sets] = contests.orthants.logs, contests.scores
                if information:
                    hessian += self._hessian(contests, weights[contests.sets, None, None])
        except np.linalg.LinAlgError:
            # After a wild step the noise is lost in rounding. The line search turns back.
            values[:] = np.nan
        return UnitTerms(values, scores, -hessian if information else None)

    def _hessian(self, contests: _Contests, weights: Floats) -> Floats:
        jacobian, contrasts, count = contests.jacobian, contests.contrasts, contests.rivals.shape[1]
        curved = (contests.orthants.hessians * weights) @ jacobian
        hessian = jacobian.reshape(-1, self.size).T @ curved.reshape(-1, self.size)
        # The covariance is quadratic in each column of L.
        by_covariance = symmetric_gradient(contests.orthants.gradients[:, count:] * weights[:, 0], count)
        by_differences = np.tensordot(contrasts, by_covariance @ contrasts, ((0, 1), (0, 1)))
        rows, columns = self.errors.entries
        hessian[self.fixed :, self.fixed :] += 2 * by_differences[np.ix_(rows, rows)] * (columns[:, None] == columns)
        return hessian

    def _at_each_place(
        self, theta: Floats, sets: PaddedSets, derivatives: int
    ) -> tuple[Floats, Floats, list[tuple[int, _Contests]]]:
        """The probabilities (J, n), the derivatives of their logs (size, J, n), and what they were found from.

        Simulated ones are rescaled to add up to one.
        """
        logs, scores = np.where(np.isfinite(sets.offset), 0.0, -np.inf), np.zeros((self.size, *sets.offset.shape))
        found = [
            (place, each) for place in range(len(logs)) for each in self._contests(theta, sets, place, derivatives)
        ]
        for place, contests in found:
            logs[place, contests.sets] = contests.orthants.logs
            if derivatives:
                scores[:, place, contests.sets] = contests.scores
        shares = softmax(logs, 0)[0]
        return shares, _centred(scores, shares), found

    def probabilities(self, theta: Floats, sets: PaddedSets, jacobian: bool) -> tuple[Floats, Floats | None]:
        shares, scores, _ = self._at_each_place(theta, sets, int(jacobian))
        return shares, shares * scores if jacobian else None

    def probability_slopes(self, theta: Floats, sets: PaddedSets, tangent: PaddedSets) -> tuple[Floats, Floats]:
        shares, scores, found = self._at_each_place(theta, sets, 2)
        utility_slopes = np.tensordot(theta[: self.fixed], tangent.x, 1) + tangent.offset
        log_slopes, score_slopes = np.zeros(shares.shape), np.zeros(scores.shape)
        for place, contests in found:
            moves, count = contests.leads(place, utility_slopes), contests.rivals.shape[1]
            by_lead = contests.orthants.gradients[:, :count]
            log_slopes[place, contests.sets] = (by_lead * moves).sum(axis=1)
            own = (moves[:, None] @ contests.orthants.hessians[:, :count] @ contests.jacobian)[:, 0].T
            own[: self.fixed] += (by_lead * contests.leads(place, tangent.x)).sum(axis=2)
            score_slopes[:, place, contests.sets] = own
        slopes = shares * _centred(log_slopes, shares)
        mean_change = (scores * slopes).sum(axis=1, keepdims=True)
        return slopes, slopes * scores + shares * (_centred(score_slopes, shares) - mean_change)

    def logsums(self, theta: Floats, sets: PaddedSets, price: PaddedSets | None = None) -> Floats:
        """The expected maximum of utility, with errors of mean zero.

        By Stein's lemma it is the mean utility by the probabilities plus, for each pair of places, the variance of
        their difference times the density of a tie between them at the top. Half that density is its derivative in
        the variance.
        """
        shares, _, found = self._at_each_place(theta, sets, 1)
        stack = np.zeros((1 + self.size, shares.shape[1]))
        stack[1 : 1 + self.fixed] = np.einsum("pjn,jn->pn", sets.x, shares)
        stack[0] = theta[: self.fixed] @ stack[1 : 1 + self.fixed]
        stack[0] += (shares * np.where(np.isfinite(sets.offset), sets.offset, 0.0)).sum(axis=0)
        for place, contests in found:
            count = contests.rivals.shape[1]
            # Each pair is met from both sides.
            ties = shares[place, contests.sets, None] * contests.orthants.gradients[:, :count] / 2
            variances = count + np.flatnonzero(np.equal(*triangle(count)))
            stack[0, contests.sets] += np.einsum("nd,ndd->n", ties, contests.covariances)
            stack[1:, contests.sets] += np.einsum("nd,nds->sn", ties, contests.jacobian[:, variances]) / 2
        return in_money(stack, theta[: self.fixed], price)


def _centred(values: Floats, shares: Floats) -> Floats:
    return values - (values * shares).sum(axis=-2, keepdims=True)
