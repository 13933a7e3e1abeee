"""The profile likelihood of the slopes: at each theta, the effects are at their maximum.

Its information is the slopes' block of the whole inverse, inverted, and its scores give the slopes' block of the whole
sandwich. So errors, tests and refits are those of a model with a dummy for each level.
"""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from polytome.arrays import Array, Floats
from polytome.chunks.base import Chunks, InMemory
from polytome.chunks.block_sizes import BLOCK_ROWS, ROWS_WORTH_THREADS
from polytome.chunks.threads import map_blocks, map_threads, sum_blocks
from polytome.engine.likelihood import Chunk, Likelihood, Total
from polytome.errors import ConvergenceError
from polytome.families.base import Family
from polytome.linalg.arrowhead import Covariance
from polytome.models.fixed_effects.absorbed.climb import ADVICE, converge
from polytome.models.fixed_effects.absorbed.exact_rows import information_of_exact_rows
from polytome.models.fixed_effects.absorbed.projection import Projection
from polytome.models.fixed_effects.absorbed.rows import (
    Settled,
    active_weights,
    gradient_sum,
    information_sum,
    predictor,
    row_scores,
    row_terms,
    rows_of,
    settlement,
    weighted,
)
from polytome.models.fixed_effects.groups import Groups


class ProfileLikelihood(Likelihood):
    advice = ADVICE
    information_cost = 1.0
    is_settled_everywhere = False
    """Whether effects that are at their maximum stay there as theta moves, once the columns are their residuals."""

    def __init__(self, family: Family, slopes: int, eliminated: int, unnested_effects: int) -> None:
        self.family, self.slopes = family, slopes
        self.size = slopes + len(family.predictors) - 1
        self.concave = family.concave
        self.eliminated = eliminated
        self.clustered_parameters = self.size + unnested_effects

    @cached_property
    def lower(self) -> Floats:
        return np.array([-np.inf] * self.slopes + [each.role.lower for each in self.family.predictors[1:]])

    def settled(self, theta: Floats, chunk: Chunk, part_will_do: bool = False) -> Chunk:
        """The chunk with its effects at their maximum for theta."""
        known = rows_of(chunk).settled
        if known is not None and (known.whole or part_will_do):
            same_rows = known.limiting == (chunk.divergence is not None) and _same(known.weights, chunk.weights)
            if same_rows and (known.theta is None or _same(known.theta, theta)):
                return chunk
        return self._settle(theta, chunk)

    def started(self, chunk: Chunk) -> Chunk:
        """A chunk with a start for its effects. Its columns are overwritten by their residuals."""
        rows, offset = rows_of(chunk), np.array(chunk.offset, float)
        Projection(rows.dummies, active_weights(chunk)).sweep([*rows.x, offset] if offset.any() else list(rows.x))
        if self.family.log_mean:
            # Newton's method overshoots a mean that is far too low, so each factor's totals are first matched.
            for index in reversed(rows.dummies.by_size):
                factor = rows.dummies.factors[index]
                offset += _log_ratios(factor, chunk.y, np.exp(offset), chunk.weights).take(factor.codes)
        return replace(chunk, offset=offset)

    def _settle(self, theta: Floats, chunk: Chunk) -> Chunk:
        stage = converge(self.family, InMemory([chunk]), theta, np.zeros(self.size, bool), self.lower)
        return next(stage.settled().results(lambda settled: settled))

    def total(self, theta: Floats, chunks: Chunks[Chunk], information: bool) -> Total:
        try:
            return chunks.reduce(lambda chunk: self._sums(theta, information, self.settled(theta, chunk)))
        except ConvergenceError:
            return Total(-np.inf, np.zeros(self.size), np.eye(self.size))

    def weighted_information(self, theta: Floats, chunks: Chunks[Chunk]) -> Floats:
        return np.asarray(chunks.reduce(partial(self._sums, theta, True)).information)

    def _sums(self, theta: Floats, information: bool, chunk: Chunk) -> Total:
        rows, responses = rows_of(chunk), settlement(chunk).responses

        def of_block(part: slice) -> Total:
            eta = predictor(chunk, theta, part)
            terms = row_terms(self.family, chunk, part, eta, theta[self.slopes :], information)
            value, first, curvature = weighted(terms, chunk, part)
            total = Total(float(value.sum()), gradient_sum(rows.x[:, part], first, responses[:, part]))
            if not information:
                return total
            return total._replace(information=information_sum(rows.x[:, part], curvature, responses[:, part]))

        return sum_blocks(of_block, len(chunk), rows.block_rows)

    def _first(self, theta: Floats, chunk: Chunk) -> Floats:
        def of_block(part: slice) -> Floats:
            return row_terms(self.family, chunk, part, predictor(chunk, theta, part), theta[self.slopes :], False).first

        return np.concatenate(list(map_blocks(of_block, len(chunk), BLOCK_ROWS)), axis=1)

    def scores(self, theta: Floats, chunk: Chunk) -> Floats:
        chunk = self.settled(theta, chunk, part_will_do=True)
        return row_scores(rows_of(chunk).x, self._first(theta, chunk), settlement(chunk).responses)

    def score_totals(self, theta: Floats, chunk: Chunk, count: int) -> Floats:
        chunk = self.settled(theta, chunk, part_will_do=True)
        x, first, units = rows_of(chunk).x, self._first(theta, chunk), np.asarray(chunk.units, np.intp)
        if chunk.weights is not None:
            first *= chunk.weights
        further = row_scores(x[:0], first, settlement(chunk).responses)

        def of_parameter(index: int) -> Floats:
            return Groups(units, count).sums(x[index] * first[0] if index < len(x) else further[index - len(x)])

        totals = (map_threads if len(chunk) > ROWS_WORTH_THREADS else map)(of_parameter, range(self.size))
        return np.array(list(totals)).reshape(self.size, count).T

    def lone_information(self, theta: Floats, inverse: Covariance, chunks: Chunks[Chunk]) -> Floats | None:
        lone = information_of_exact_rows(self.family, theta, np.asarray(inverse)[: self.slopes, : self.slopes], chunks)
        return None if lone is None else np.pad(lone, (0, self.size - self.slopes))

    def leverage(self, theta: Floats, inverse: Covariance, chunk: Chunk) -> Floats | None:
        """With one factor: the row's share of its group's information, and the leverage of its residual columns."""
        chunk, everything = self.settled(theta, chunk), slice(None)
        rows = rows_of(chunk)
        if len(rows.dummies.factors) > 1 or self.size > self.slopes:
            return None
        terms = row_terms(self.family, chunk, everything, predictor(chunk, theta), theta[:0], True)
        projection = Projection(rows.dummies, weighted(terms, chunk, everything).information[0])
        own = projection.inverse[rows.dummies.factors[0].codes]
        return terms.information[0] * (own + np.einsum("pn,pn->n", rows.x, inverse @ rows.x))


class ProfileSquares(ProfileLikelihood):
    """In least squares the weights are fixed, so one projection serves every theta."""

    quadratic = True
    is_settled_everywhere = True

    def started(self, chunk: Chunk) -> Chunk:
        rows, outcome = rows_of(chunk), chunk.y - np.asarray(chunk.offset)
        # The solver's errors are a share of each column's length, to which a mean would add.
        outcome -= outcome.sum() / max(len(chunk), 1)
        Projection(rows.dummies, chunk.weights).sweep([*rows.x, outcome])
        settled = Settled(None, chunk.weights, False, rows.x[:0])
        return replace(chunk, x=replace(rows, settled=settled), offset=np.subtract(chunk.y, outcome, out=outcome))

    def _settle(self, theta: Floats, chunk: Chunk) -> Chunk:
        rows = rows_of(chunk)
        return self.started(replace(chunk, x=replace(rows, x=rows.x.copy())))


def profile_likelihood(family: Family, slopes: int, eliminated: int, unnested_effects: int) -> ProfileLikelihood:
    kind = ProfileSquares if family.quadratic else ProfileLikelihood
    return kind(family, slopes, eliminated, unnested_effects)


def _log_ratios(groups: Groups, observed: Array, expected: Floats, weights: Floats | None) -> Floats:
    if weights is not None:
        observed, expected = observed * weights, expected * weights
    return np.log(groups.sums(observed) / groups.sums(expected))


def _same(first: Floats | None, second: Floats | None) -> bool:
    return first is second or (first is not None and second is not None and np.array_equal(first, second))
