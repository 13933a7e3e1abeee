"""Finding the directions of recession, once a climb has stalled.

The indices that the Newton step still moves are set aside until the rest have a finite maximum. Those cannot move in
any direction of recession, which leaves a small space. A linear program searches it, exactly, and is given the
observations' constraints as it comes to need them.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from polytome.arrays import Array, Bools, Floats
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import BLOCK_ROWS
from polytome.chunks.threads import map_blocks
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk, Likelihood, indices_of
from polytome.engine.newton.point import Point
from polytome.engine.separation.cone import MANY_DIRECTIONS, Limit, distinct, project
from polytome.engine.separation.detect import explore, index_forms
from polytome.engine.separation.programs import TOO_NARROW, ZERO, interior_point
from polytome.errors import ConvergenceError
from polytome.linalg.arrowhead import Arrowhead
from polytome.linalg.cholesky import dependent_columns, null_space
from polytome.linalg.forms import (
    Forms,
    count_nonzero,
    dense,
    general_position,
    row_lengths,
    stacked,
    touched_columns,
    transposed,
    unit_rows,
)

# An index this far out has no score left to move it with. In a mixture, scores fade sooner.
_FAR_INDEX = 25.0
_FAR_INDEX_IN_MIXTURE = 12.0
# A column of a Gram matrix is dependent if the others leave no more than this share of it.
_FLAT = 1e-10
_DEPENDENT = 1e-12
# An entry of a direction is rounding below this share of the direction's length.
_ROUNDING = 1e-10
# With this margin on every constraint, the climb's own direction will do, and no program is needed.
_CLEAR_MARGIN = 1e-6
_MOST_ROUNDS = 200


class _Tightest(NamedTuple):
    margin: float
    """The least that a direction leaves on any index that can move."""
    forms: Forms
    """The constraints with the smallest margins."""


def find_limit(likelihood: Likelihood, evidence: Chunks[Chunk], chunks: Chunks[Chunk], point: Point) -> Limit | None:
    """The limit of the fit on `chunks`, given a climb that stalled on `evidence`, which is some or all of them."""
    space, guess = _flat_space(likelihood, evidence, point)
    working: Forms = np.zeros((0, likelihood.size))
    for _ in range(_MOST_ROUNDS):
        space, guess = _narrow(space, guess, working)
        if not len(guess):
            return None
        space = _without_rounding(space)
        limit = Limit(space, np.zeros((0, len(guess))), guess / (np.abs(space @ guess).max() or 1.0))
        tightest = chunks.reduce(partial(_tightest, likelihood, point.theta, limit), partial(_merged, limit))
        working = stacked([working, tightest.forms])
        if tightest.margin > ZERO:
            return replace(limit, constraints=_distinct_rows(working, space))
    raise ConvergenceError(TOO_NARROW)


# The space to search


def _flat_space(likelihood: Likelihood, chunks: Chunks[Chunk], point: Point) -> tuple[Forms, Floats]:
    """A basis (size, q) that spans every direction of recession and perhaps more, and a guess at one."""
    theta, step = point.theta, point.step
    far = _FAR_INDEX if likelihood.monotone else _FAR_INDEX_IN_MIXTURE
    diverged_before = -1
    while True:
        chunks = chunks.map(partial(_set_aside, likelihood, point.theta, step, far))
        gram = chunks.reduce(partial(indices_of(likelihood).index_gram, point.theta))
        tied, basis = null_space(gram, _FLAT)
        diverged = chunks.reduce(lambda chunk: int(np.count_nonzero(np.asarray(chunk.divergence))))
        if len(tied) == likelihood.size or diverged == diverged_before:
            # No row would constrain a parameter that moves no index, so it is left out while any row informs it.
            kept = np.setdiff1d(np.arange(likelihood.size), np.setdiff1d(indices_of(likelihood).outside_indices, tied))
            identity = sparse.eye_array(likelihood.size, format="csr")[:, kept]
            return identity if isinstance(gram, Arrowhead) else dense(identity), (point.theta + point.step)[kept]
        inner = Constrained(likelihood, tied, np.zeros(len(tied)))
        climb = explore(inner, chunks, (theta - theta[tied] @ basis)[inner.free], rough=True)
        if climb.finite:
            space = transposed(basis)
            return space if len(tied) > MANY_DIRECTIONS else dense(space), (point.theta + point.step)[tied]
        theta = inner.expand(climb.point.theta)
        step = inner.direction(climb.point.step)
        diverged_before = diverged


def _set_aside(likelihood: Likelihood, theta: Floats, step: Floats, far: float, chunk: Chunk) -> Chunk:
    """Mark as diverged the indices that the step still moves, or that are far out already."""
    signs = np.nan_to_num(indices_of(likelihood).recession_signs(theta, chunk))
    moves, places = indices_of(likelihood).linear_indices(np.array([step, theta]), chunk)
    suspect = (np.abs(moves) > likelihood.safe_step / 2) | (signs * places > far)
    earlier = 0 if chunk.divergence is None else chunk.divergence
    return replace(chunk, divergence=np.where(suspect, signs, earlier).astype(np.int8))


def _without_rounding(space: Forms) -> Forms:
    """With exact zeros, since a coefficient that any direction moves is reported as infinite."""
    directions = transposed(space)
    return transposed(directions * (abs(unit_rows(directions)) > _ROUNDING))


def _distinct_rows(forms: Forms, space: Forms) -> Forms:
    """The forms as constraints on the space's coordinates: of length one, and without repeats."""
    rows = project(forms, space)
    rows = unit_rows(rows[row_lengths(rows) > ZERO])
    return rows[distinct(rows @ general_position(space.shape[1]))[0]]


def _narrow(space: Forms, guess: Floats, working: Forms) -> tuple[Forms, Floats]:
    """Shrink the space until one direction in it is positive on every working constraint that it moves at all."""
    while len(guess):
        rows = _distinct_rows(working, space)
        if (rows @ guess > _CLEAR_MARGIN * np.linalg.norm(guess)).all():
            break
        # A coordinate that is pushed both ways on its own is zero. This settles most tables of factors.
        alone = rows[count_nonzero(rows, axis=1) == 1]
        stuck = (count_nonzero(alone > 0, axis=0) > 0) & (count_nonzero(alone < 0, axis=0) > 0)
        if stuck.any():
            space, guess = space[:, ~stuck], guess[~stuck]
            continue
        point, level = interior_point(rows)
        if point is not None:
            return space, point
        space, guess = _where_zero(rows[level], space, guess)
    return space, guess


def _where_zero(rows: Forms, space: Forms, guess: Floats) -> tuple[Forms, Floats]:
    """The part of the space on which these rows vanish. Coordinates that they do not touch stay as they are."""
    touched = touched_columns(rows)
    untouched = np.delete(np.arange(len(guess)), touched)
    own = dense(rows[:, touched])
    free = dependent_columns(own.T @ own, _DEPENDENT)
    combined = project(space[:, touched], free.residuals.T)
    directions = stacked([transposed(space[:, untouched]), transposed(combined)])
    return transposed(directions), np.concatenate([guess[untouched], guess[touched[free.columns]]])


# The constraints that matter

_CONSTRAINT = np.dtype([("margin", float), ("key", float), ("sign", float), ("index", np.intp), ("row", np.intp)])
"""sign * (one index of one row) must not fall. Many rows share one constraint, and so its key."""


def _most_constraints(limit: Limit) -> int:
    """Enough for each direction to have a few, and few enough for a quick program."""
    return 1000 + 3 * len(limit.interior)


def _merged(limit: Limit, first: _Tightest, second: _Tightest) -> _Tightest:
    forms = stacked([first.forms, second.forms])
    forms = forms[distinct(forms @ limit.generic_direction)[0]]
    order = np.argsort(forms @ limit.direction, kind="stable")
    return _Tightest(min(first.margin, second.margin), forms[order[: _most_constraints(limit)]])


def _tightest(likelihood: Likelihood, theta: Floats, limit: Limit, chunk: Chunk) -> _Tightest:
    directions = np.array([limit.direction, limit.generic_direction])
    most = _most_constraints(limit)

    def of_block(rows: slice) -> Array:
        block = chunk.take(rows)
        moves, keys = indices_of(likelihood).linear_indices(directions, block)
        found = _constraints(indices_of(likelihood).recession_signs(theta, block), moves, keys, most)
        found["row"] += rows.start
        return _shortlist(found, most)

    found = _shortlist(np.concatenate(list(map_blocks(of_block, len(chunk), BLOCK_ROWS))), most)
    forms = index_forms(likelihood, limit, chunk.take(found["row"]), found["index"], found["sign"])
    return _Tightest(float(found["margin"].min(initial=np.inf)), forms)


def _constraints(signs: Floats, moves: Floats, keys: Floats, most: int) -> Array:
    """The constraints of a block's indices (R, n). One that must stay put gives two, one of each sign."""
    wanted: Bools = ((np.abs(keys) > ZERO) | (np.abs(moves) > ZERO)) & ~np.isnan(signs)
    if wanted.size > 4 * most:
        # Where constraints are nearly all different, only the tightest need sorting.
        margins = np.where(signs == 0, -np.abs(moves), signs * moves)
        margins[~wanted] = np.inf
        tight = wanted & (margins <= np.partition(margins, 2 * most, axis=None)[2 * most])
        if len(distinct(keys[tight][: 4 * most])[0]) >= most:
            wanted = tight
    sides = []
    for sign in (1, -1):
        chosen = wanted & (sign * signs >= 0)
        side = np.empty(np.count_nonzero(chosen), _CONSTRAINT)
        side["margin"] = sign * moves[chosen]
        side["key"] = sign * keys[chosen]
        side["sign"] = sign
        side["index"], side["row"] = np.nonzero(chosen)
        sides.append(side)
    return np.concatenate(sides)


def _shortlist(found: Array, most: int) -> Array:
    found = found[distinct(found["key"])[0]]
    return found[np.argpartition(found["margin"], most)[:most]] if len(found) > most else found
