"""Newton's method in the slopes and the effects together.

With columns that are orthogonal to the dummies in the current weights, the step falls into two: one for the effects,
and one for the slopes. The weights change little from step to step, so the columns are made orthogonal again only
when progress slows, and at the end. Chunks hold whole groups, so only the slopes' sums travel.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import BLOCK_ROWS
from polytome.chunks.progress import show_pass
from polytome.chunks.threads import sum_blocks
from polytome.engine.likelihood import Chunk, Total
from polytome.engine.newton.ascent import MOST_ITERATIONS
from polytome.engine.newton.stopping import DECREMENT_TOLERANCE, QUADRATIC_REGION, STEP_TOLERANCE
from polytome.errors import ConvergenceError
from polytome.families.base import Family
from polytome.linalg.cholesky import Solver
from polytome.models.fixed_effects.absorbed.projection import EXACT, Projection
from polytome.models.fixed_effects.absorbed.rows import (
    Settled,
    active_weights,
    gradient_sum,
    information_sum,
    predictor,
    row_terms,
    rows_of,
    weighted,
)

ADVICE = "Look for extreme values and for levels with few rows, or absorb fewer factors."
# The effects' step is solved to this share of its length. The next step makes up the rest.
_STEP_ERROR = 1e-4
# A step that leaves more than this share of the distance to the top calls for orthogonal columns.
_SLOW = 0.4
# After the first step this short the weights hardly change, so doing it then pays for all the steps that follow.
_SETTLED_MOVE = 0.25
_SLOW_WHEN_SETTLED = 0.05
# The effects are solved with this added to each row's information, for levels whose rows are all but certain. The
# slopes' information must not have it: a far value would multiply it up.
_LEAST_INFORMATION = 1e-14
# A step may move a row this far towards an outcome that it did not have. Further out the likelihood is flat.
_LONGEST_MOVE = 5.0
# After a step shorter than this, rows with negative information no longer lead astray.
_SHORT_MOVE = 0.1
# A sum of log-probabilities is right to about this share of itself.
_ROUNDING = 1e-13
_MOST_HALVINGS = 40


@dataclass(frozen=True)
class Place:
    """One chunk at some parameters and effects."""

    chunk: Chunk
    eta: Floats
    total: Total
    """With the gradient that is left after the effects' own step."""
    effect_step: Floats
    """(n,): how far that step moves each row."""
    effect_decrement: float
    """Its squared length in standard errors."""
    responses: Floats

    def moves(self, step: Floats) -> Floats:
        """How far each row's predictor moves in a whole step, of which this is the parameters' part."""
        x = rows_of(self.chunk).x
        moves = step[: len(x)] @ x
        moves += self.effect_step
        return moves - step[len(x) :] @ self.responses if len(self.responses) else moves


class Stage(NamedTuple):
    """All chunks at some parameters, and the Newton step from there."""

    places: Chunks[Place]
    theta: Floats
    total: Total
    free: Bools
    step: Floats
    decrement: float
    widest: float
    """The largest move of any row's predictor."""
    is_exact: bool
    """Whether the columns are orthogonal to the dummies here, so that the information is exact."""
    iterations: int

    @property
    def converged(self) -> bool:
        short = max(self.widest, np.abs(self.step).max(initial=0.0)) < STEP_TOLERANCE
        return self.is_exact and self.decrement < (QUADRATIC_REGION if short else DECREMENT_TOLERANCE)

    def settled(self, with_step: bool = False) -> Chunks[Chunk]:
        """The chunks after the effects' last step: at theta or, `with_step`, after the parameters' last step too."""
        return self.places.map(partial(_settled, self.theta, self.step if with_step else np.zeros(len(self.step))))


def _settled(theta: Floats, step: Floats, place: Place) -> Chunk:
    chunk, rows, theta = place.chunk, rows_of(place.chunk), theta + step
    offset = place.eta + place.moves(step) - theta[: len(rows.x)] @ rows.x
    settled = Settled(theta, chunk.weights, chunk.divergence is not None, place.responses)
    return replace(chunk, x=replace(rows, settled=settled), offset=offset)


class _Effort(NamedTuple):
    tolerance: float | None
    """To which the columns are made orthogonal, or None to leave them."""
    trusts_curvature: bool


def _evaluate(family: Family, theta: Floats, effort: _Effort, chunk: Chunk, eta: Floats) -> Place:
    rows, count = rows_of(chunk), len(family.predictors)
    further = theta[len(rows.x) :]
    first, information = np.empty((count, len(chunk))), np.empty((len(family.pairs[0]), len(chunk)))

    def fill(part: slice) -> float:
        terms = row_terms(family, chunk, part, eta[part], further, True)
        if not effort.trusts_curvature:
            np.abs(terms.information[0], out=terms.information[0])
        value, first[:, part], information[:, part] = weighted(terms, chunk, part)
        return float(value.sum())

    value = sum_blocks(fill, len(chunk), BLOCK_ROWS)
    if not np.isfinite(value):
        return Place(chunk, eta, Total(np.nan, np.zeros(len(theta)), np.eye(len(theta))), eta, 0.0, first[1:])
    active = active_weights(chunk)
    weights = information[0] + (_LEAST_INFORMATION if active is None else _LEAST_INFORMATION * active)
    projection = Projection(rows.dummies, weights)
    if effort.tolerance is not None:
        rows = replace(rows, x=projection.residuals(rows.x, effort.tolerance), settled=None)
    # The gradient gives the effects' step, and the mixed derivative their response to a further parameter.
    columns = [first[0], *information[1:count]]
    mean_weight = abs(weights.mean()) if len(chunk) else 0.0
    squares = np.array([column @ column for column in columns]) / (mean_weight or 1.0)
    sums = rows.dummies.sums(columns)
    tolerance = EXACT if count > 1 and effort.tolerance == EXACT else _STEP_ERROR
    effects = projection.effects(sums, squares, tolerance)
    fitted = rows.dummies.times(effects)

    def add_up(part: slice) -> tuple[Floats, Floats]:
        left = first[:, part] - information[:count, part] * fitted[0, part]
        x, responses = rows.x[:, part], fitted[1:, part]
        return gradient_sum(x, left, responses), information_sum(x, information[:, part], responses)

    total = Total(value, *sum_blocks(add_up, len(chunk), rows.block_rows))
    return Place(replace(chunk, x=rows), eta, total, fitted[0], abs(float(sums[0] @ effects[0])), fitted[1:])


def _started(family: Family, theta: Floats, effort: _Effort, chunk: Chunk) -> Place:
    return _evaluate(family, theta, effort, chunk, predictor(chunk, theta))


def _advanced(family: Family, theta: Floats, effort: _Effort, step: Floats, share: float, place: Place) -> Place:
    eta = place.moves(step)
    eta *= share
    eta += place.eta
    return _evaluate(family, theta, effort, place.chunk, eta)


def _reach(family: Family, step: Floats, place: Place) -> tuple[float, float]:
    """The widest move of a row that counts, and how many times too long the step is for any."""
    moves, weights = place.moves(step), active_weights(place.chunk)
    if weights is not None:
        moves *= weights > 0
    widest = float(max(moves.max(initial=0.0), -moves.min(initial=0.0)))
    if widest <= _LONGEST_MOVE:
        return widest, 1.0
    signs = family.recession_signs(place.chunk.y, place.eta[None])[0]
    adverse = np.where(signs * moves > 0, 0.0, np.abs(moves))
    return widest, max(float((adverse / (_LONGEST_MOVE + np.maximum(signs * place.eta, 0.0))).max()), 1.0)


def _newton_step(total: Total, theta: Floats, free: Bools, lower: Floats) -> tuple[Floats, Bools]:
    """The step, and the parameters that are not held. One that would pass its bound stops there."""
    free = free & ((theta > lower) | (total.gradient > 0))
    step = Solver(total.information, free).solve(total.gradient)
    if (beyond := theta + step < lower).any():
        bounded = np.where(beyond, lower - theta, 0.0)
        step = bounded + Solver(total.information, free & ~beyond).solve(total.gradient - total.information @ bounded)
    return step, free


def ascend(family: Family, chunks: Chunks[Chunk], theta: Floats, free: Bools, lower: Floats) -> Iterator[Stage]:
    """Climb in the effects and the `free` parameters, yielding each stage. The caller decides when to stop."""
    effort = _Effort(None, False)
    places = chunks.map(partial(_started, family, theta, effort))
    total = places.reduce(lambda place: place.total)
    if not np.isfinite(total.value):
        raise ConvergenceError(f"The log-likelihood is not finite at the starting values. {ADVICE}")
    previous = previous_widest = np.inf
    for iteration in range(1, MOST_ITERATIONS + 1):
        show_pass(chunks, total.value)
        step, moving = _newton_step(total, theta, free, lower)
        decrement = float(places.reduce(lambda place: place.effect_decrement) + abs(total.gradient @ step)) ** 0.5
        widest, excess = np.max(list(places.results(partial(_reach, family, step))), axis=0).tolist()
        is_exact = effort == _Effort(EXACT, True)
        yield Stage(places, theta, total, moving, step, decrement, widest, is_exact, iteration)

        # Newton's method squares a small error, so the next stage may be the last.
        has_settled = widest < _SETTLED_MOVE <= previous_widest
        is_slow = decrement > (_SLOW_WHEN_SETTLED if has_settled else _SLOW) * previous
        tolerance = _STEP_ERROR if is_slow and free.any() else None
        if widest**2 < STEP_TOLERANCE or decrement < DECREMENT_TOLERANCE**0.5:
            tolerance = EXACT
        effort = _Effort(tolerance, widest < _SHORT_MOVE or tolerance == EXACT)
        previous, previous_widest, share = decrement, widest, 1 / excess
        for _ in range(_MOST_HALVINGS):
            moved = np.maximum(theta + share * step, lower)
            ahead = places.map(partial(_advanced, family, moved, effort, step, share))
            after = ahead.reduce(lambda place: place.total)
            # Close to the top, the value has too few digits to show progress.
            slack = QUADRATIC_REGION**2 * (decrement < QUADRATIC_REGION) + _ROUNDING * abs(total.value)
            if after.value >= total.value - slack:
                break
            share /= 2
        else:
            raise ConvergenceError(f"No step raises the likelihood, although this is not its maximum. {ADVICE}")
        places, theta, total = ahead, moved, after
    raise ConvergenceError(f"The fit did not converge in {MOST_ITERATIONS} iterations. {ADVICE}")


def converge(family: Family, chunks: Chunks[Chunk], theta: Floats, free: Bools, lower: Floats) -> Stage:
    """Where effects are infinite, this stops once the likelihood has nothing left to gain."""
    return next(stage for stage in ascend(family, chunks, theta, free, lower) if stage.converged)
