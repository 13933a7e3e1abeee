"""Separation: proving that a maximum is finite, or finding the directions in which it is not.

At a Newton step the linearised scores sum to zero. If each keeps its sign, no direction can raise the likelihood of
every observation at once, so the maximum is finite. Where that fails, the indices that the step still moves are set
aside until it holds for the rest. Those rest cannot move in any direction of separation, which leaves a small space
to search, exactly, with a linear program.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.chunks.threads import map_blocks
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk, Information, Likelihood
from polytome.engine.newton import STEP_TOLERANCE, Point, ascend
from polytome.engine.separation.cone import ZERO, Limit, distinct, general_position, interior_point, project, unit_rows
from polytome.errors import ConvergenceError
from polytome.linalg.cholesky import dependent_columns, null_space

_BLOCK_ROWS = 32_768
_SOUND_PIVOT = 1e-11
# Quasi-Newton steps pay where the information costs this many gradient passes, over this many rows times parameters.
_DEAR_INFORMATION = 5
_LARGE_TABLE = 100_000


class Climb(NamedTuple):
    point: Point
    finite: bool


def explore(
    likelihood: Likelihood, chunks: Chunks[Chunk], theta: Floats, rough: bool, guess: Information | None = None
) -> Climb:
    """Climb until the maximum is proved finite (and, unless rough, reached), or the steps stop shrinking."""
    near = 0.1 if likelihood.monotone else 1e-3
    previous = np.inf
    dear = likelihood.information_cost > _DEAR_INFORMATION and chunks.reduce(len) * likelihood.size > _LARGE_TABLE
    if dear and guess is None:
        guess = likelihood.guess(theta, chunks)
    tolerance = likelihood.safe_step / 50 if rough else STEP_TOLERANCE
    for point in ascend(likelihood, chunks, theta, guess, dear or guess is not None, tolerance):
        length = np.abs(point.step).max(initial=0.0)
        sound = point.solver.least_pivot > _SOUND_PIVOT
        enough = point.converged or (rough and point.decrement < 5 and length < likelihood.safe_step)
        if sound and enough and _reach(likelihood, chunks, point.step) < likelihood.safe_step:
            return Climb(point, True)
        stalled = not sound or length > max(0.6 * previous, likelihood.safe_step / 10)
        if point.converged or (point.decrement < near and stalled):
            break
        previous = length
    return Climb(point, False)


def _reach(likelihood: Likelihood, chunks: Chunks[Chunk], step: Floats) -> float:
    """The most that the step moves any two indices of one observation apart, or any from zero."""

    def widest(chunk: Chunk) -> float:
        moves = likelihood.linear_indices(step[None], chunk)[0]
        return float((moves.max(axis=0, initial=0.0) - moves.min(axis=0, initial=0.0)).max(initial=0.0))

    return chunks.reduce(widest, max)


def pinned(likelihood: Likelihood, space: Floats, theta: Floats) -> tuple[Constrained, Floats]:
    """Fix one parameter for each flat direction, and slide theta along those directions to meet that."""
    # Most directions move a single parameter, which is then the one to fix.
    alone = np.count_nonzero(space, axis=0) == 1
    single, mixed = np.nonzero(space[:, alone])[0], space[:, ~alone]
    mixed[single] = 0
    others = linalg.qr(mixed.T, mode="r", pivoting=True)[1][: mixed.shape[1]]
    inner = Constrained(likelihood, np.concatenate([single, others]), np.zeros(space.shape[1]))
    return inner, (theta - mixed @ np.linalg.solve(mixed[others], theta[others]))[inner.free]


def _flat_space(likelihood: Likelihood, chunks: Chunks[Chunk], point: Point) -> tuple[Floats, Floats]:
    """A basis (size, q) that spans every direction of separation and perhaps more, and a guess at one."""
    theta, step, diverged_before = point.theta, point.step, -1
    # Indices that a step has already sent this far have no score left to move them with.
    far = 25.0 if likelihood.monotone else 12.0
    while True:

        def set_aside(chunk: Chunk, step: Floats = step, first: bool = diverged_before < 0) -> Chunk:
            recession = np.nan_to_num(likelihood.recession_signs(point.theta, chunk))
            moves, places = likelihood.linear_indices(np.array([step, point.theta]), chunk)
            suspect = (np.abs(moves) > likelihood.safe_step / 2) | (recession * places > far if first else False)
            return replace(
                chunk,
                divergence=np.where(suspect, recession, 0 if chunk.divergence is None else chunk.divergence).astype(
                    np.int8
                ),
            )

        chunks = chunks.map(set_aside)
        tied, basis = null_space(chunks.reduce(lambda chunk: likelihood.index_gram(point.theta, chunk)), 1e-10)
        diverged = chunks.reduce(
            lambda chunk: int(np.count_nonzero(chunk.divergence if chunk.divergence is not None else 0))
        )
        if len(tied) == likelihood.size or diverged == diverged_before:
            return np.eye(likelihood.size), point.theta + point.step
        inner = Constrained(likelihood, tied, np.zeros(len(tied)))
        climb = explore(inner, chunks, (theta - theta[tied] @ basis)[inner.free], rough=True)
        if climb.finite:
            return basis.T, (point.theta + point.step)[tied]
        theta, step, diverged_before = inner.expand(climb.point.theta), inner.direction(climb.point.step), diverged


def find_limit(likelihood: Likelihood, evidence: Chunks[Chunk], chunks: Chunks[Chunk], point: Point) -> Limit | None:
    """The limit of the fit on `chunks`, given a climb that stalled on `evidence`, which is some or all of them."""
    space, guess = _flat_space(likelihood, evidence, point)
    working = np.zeros((0, likelihood.size))
    for _ in range(200):
        space, guess = _narrow(space, guess, working)
        if not space.size:
            return None
        limit = Limit(space, np.zeros((0, len(guess))), guess / (np.abs(space @ guess).max() or 1.0))
        margin, tightest = chunks.reduce(
            lambda chunk, limit=limit: _tightest(likelihood, point.theta, chunk, limit),  # type: ignore[misc]
            lambda a, b, limit=limit: (min(a[0], b[0]), _prune(np.concatenate([a[1], b[1]]), limit)),  # type: ignore[misc]
        )
        working = np.concatenate([working, tightest])
        if margin > ZERO:
            return replace(limit, constraints=_distinct_rows(working, space))
    raise ConvergenceError("The outcome is separated, but too narrowly to say where. Try penalty='firth'.")


def _distinct_rows(forms: Floats, space: Floats) -> Floats:
    rows = project(forms, space)
    rows = unit_rows(rows[np.abs(rows).max(axis=1, initial=0.0) > ZERO])
    return rows[distinct(rows @ general_position(space.shape[1]))[0]]


def _narrow(space: Floats, guess: Floats, working: Floats) -> tuple[Floats, Floats]:
    """Shrink the space until one direction in it is positive on every working constraint that it moves at all."""
    while space.size:
        rows = _distinct_rows(working, space)
        if (rows @ guess > 1e-6 * np.linalg.norm(guess)).all():
            return space, guess
        # A coordinate that is pushed both ways on its own is zero. This settles most tables of factors.
        alone = rows[np.count_nonzero(rows, axis=1) == 1]
        if (stuck := (alone > 0).any(axis=0) & (alone < 0).any(axis=0)).any():
            space, guess = space[:, ~stuck], guess[~stuck]
            continue
        point, level = interior_point(rows)
        if point is not None:
            return space, point
        rest = dependent_columns(rows[level].T @ rows[level], 1e-12)
        space, guess = project(space, rest.residuals.T), guess[rest.columns]
    return space, guess


def _most_rows(limit: Limit) -> int:
    return 1000 + 3 * limit.space.shape[1]


def _prune(forms: Floats, limit: Limit) -> Floats:
    forms = forms[distinct(forms @ limit.generic_direction)[0]]
    return forms[np.argsort(forms @ limit.direction, kind="stable")[: _most_rows(limit)]]


def _tightest(likelihood: Likelihood, theta: Floats, chunk: Chunk, limit: Limit) -> tuple[float, Floats]:
    """The least margin that the limit's direction leaves on any index that can move, and the tightest constraints."""
    directions, most = np.array([limit.direction, limit.generic_direction]), _most_rows(limit)

    def shortlist(found: Floats) -> Floats:
        """Columns are (margin, key, sign, index, observation). Many observations share one constraint, and so a key."""
        found = found[:, distinct(found[1])[0]]
        return found[:, np.argpartition(found[0], most)[:most]] if found.shape[1] > most else found

    def candidates(rows: slice) -> Floats:
        block = chunk.take(rows)
        recession, (moves, generic_moves) = (
            likelihood.recession_signs(theta, block),
            likelihood.linear_indices(directions, block),
        )
        live = ((np.abs(generic_moves) > ZERO) | (np.abs(moves) > ZERO)) & ~np.isnan(recession)
        # Where constraints are nearly all different, only the tightest need sorting.
        margins = np.where(live, np.where(recession == 0, -np.abs(moves), recession * moves), np.inf)
        if margins.size > 4 * most:
            tight = live & (margins <= np.partition(margins, 2 * most, axis=None)[2 * most])
            live = tight if len(distinct(generic_moves[tight][: 4 * most])[0]) >= most else live
        index, row = np.nonzero(live)
        recession, moves, generic_moves = recession[live], moves[live], generic_moves[live]
        # An index that must stay put gives two constraints, one of each sign.
        found: Any = [
            np.array([sign * moves, sign * generic_moves, np.full(len(row), sign), index, row + rows.start])
            for sign in (1, -1)
        ]
        return shortlist(np.concatenate([found[0][:, recession >= 0], found[1][:, recession <= 0]], axis=1))

    margins, _, signs, indices, rows = shortlist(
        np.concatenate(list(map_blocks(candidates, len(chunk), _BLOCK_ROWS)), 1)
    )
    forms = likelihood.index_forms(chunk.take(rows.astype(np.intp)), indices.astype(np.intp)) * signs[:, None]
    return float(margins.min(initial=np.inf)), forms


def with_divergence(likelihood: Likelihood, theta: Floats, limit: Limit, chunk: Chunk) -> Chunk:
    """Mark the indices of fitted observations that go to infinity."""

    def divergence(rows: slice) -> Any:
        block = chunk.take(rows)
        moves = likelihood.linear_indices(limit.direction[None], block)[0]
        matters = ~np.isnan(likelihood.recession_signs(theta, block))
        return ((moves > ZERO).astype(np.int8) - (moves < -ZERO)) * matters

    return replace(chunk, divergence=np.concatenate(list(map_blocks(divergence, len(chunk), _BLOCK_ROWS)), axis=-1))
