"""The maximum, or the limiting model where slopes and effects together predict some rows perfectly.

A climb towards infinity gains next to nothing while some rows keep moving. Their movement, less its least-squares fit
on the other rows, is a combination of the columns and the dummies that is zero on those other rows. If it moves each
suspect towards the outcome that it has, that proves them separated. They are set aside, and the climb starts again.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from polytome.arrays import Bools, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk
from polytome.engine.separation.cone import Limit, project
from polytome.engine.separation.programs import TOO_NARROW, interior_point
from polytome.errors import ConvergenceError
from polytome.families.base import Family
from polytome.linalg.cholesky import Dependence, Solver, dependent_columns
from polytome.linalg.forms import unit_rows
from polytome.models.fixed_effects.absorbed.climb import Place, Stage, ascend
from polytome.models.fixed_effects.absorbed.projection import Projection
from polytome.models.fixed_effects.absorbed.rows import rows_of

# Within this many standard errors, steps towards a finite maximum shrink fast.
_NEAR = 0.1
# Steps towards infinity keep about their length. One that keeps this share of the last has stalled.
_STALLED_SHARE = 0.6
# A row that is this sure of its outcome has too little score left to keep it moving.
_SURE_LOGLIK = -1e-5
# A direction moves a row only by more than this share of its largest move. The projections are a hundred times finer.
_MOVES = 1e-6
# The other rows do not inform a column if they keep less than this share of its sum of squares.
_FLAT = 1e-12
_DEPENDENT = 1e-10
# At a finite maximum, the last step moves a slope by less than this share of itself.
_SETTLED_SLOPES = 1e-6
_MOST_ROUNDS = 12


class Summit(NamedTuple):
    stage: Stage
    chunks: Chunks[Chunk]
    """Those that the climb started from, with any separated rows marked."""
    separated: int
    flat: Dependence
    """The directions in the slopes that the other rows say nothing about."""
    directions: list[Floats]
    """The slopes' part of each direction of recession, in the order found."""


def highest_finite(family: Family, chunks: Chunks[Chunk], theta: Floats, free: Bools, lower: Floats) -> Summit:
    """Climb from slopes of zero, setting separated rows aside until the rest have a maximum."""
    slopes = len(theta) - len(family.predictors) + 1
    flat, separated = dependent_columns(np.eye(slopes), _DEPENDENT), 0
    directions: list[Floats] = []
    while True:
        informed = free & ~np.isin(np.arange(len(free)), flat.columns)
        stage, proof = _climb(family, chunks, theta, informed, lower)
        if proof is None:
            return Summit(stage, chunks, separated, flat, directions)
        chunks, separated = proof.trials.map(_marked), separated + proof.rows
        flat = proof.flat
        directions.append(proof.direction)


class _Trial(NamedTuple):
    """One chunk, in the search for a direction of recession."""

    chunk: Chunk
    signs: Ints
    suspects: Bools
    columns: Floats
    """The columns and, last, the movement, each less a fit of the dummies on the other rows."""


class _Proof(NamedTuple):
    trials: Chunks[_Trial]
    rows: int
    direction: Floats
    flat: Dependence


def _climb(
    family: Family, chunks: Chunks[Chunk], theta: Floats, free: Bools, lower: Floats
) -> tuple[Stage, _Proof | None]:
    previous = np.inf
    for stage in ascend(family, chunks, theta, free, lower):
        stalled = stage.decrement < _NEAR and stage.widest > _STALLED_SHARE * previous
        # A step this short keeps the sign of every linearised score, which proves the maximum finite.
        if (stalled or stage.converged) and stage.widest > family.safe_step / 2:
            for whole_way in (False, True):
                if proof := _prove(family, stage, whole_way):
                    return stage, proof
        if stage.converged and (np.abs(stage.step) < _SETTLED_SLOPES * (10 + np.abs(stage.theta))).all():
            return stage, None
        previous = stage.widest
    raise AssertionError("a climb ends only by raising")


def _prove(family: Family, stage: Stage, whole_way: bool) -> _Proof | None:
    """From the last step or, with `whole_way`, from all the movement since the start."""
    trials = stage.places.map(partial(_suspected, family, stage.theta, stage.step, whole_way))
    for _ in range(_MOST_ROUNDS):
        if not (count := trials.reduce(lambda trial: int(trial.suspects.sum()))):
            return None
        trials = trials.map(_fitted_on_others)
        gram = _without_rounding(*trials.reduce(lambda trial: _products(trial.columns, _others(trial))))
        slopes = len(gram) - 1
        flat = dependent_columns(gram[:-1, :-1], _DEPENDENT)
        informed = ~np.isin(np.arange(slopes), flat.columns)
        weights = np.append(-Solver(gram[:-1, :-1], informed).solve(gram[:-1, -1]), 1.0)
        largest = trials.reduce(partial(_largest_move, weights), max)
        trials = trials.map(partial(_confirmed, weights, _MOVES * max(largest, 1.0)))
        if trials.reduce(lambda trial: int(trial.suspects.sum())) == count:
            movement = stage.theta if whole_way else stage.step
            return _Proof(trials, count, (movement[:slopes] + weights[:-1]) / largest, flat)
    return None


def _suspected(family: Family, theta: Floats, step: Floats, whole_way: bool, place: Place) -> _Trial:
    chunk, moves = place.chunk, place.moves(step)
    x = rows_of(chunk).x
    eta = np.vstack([place.eta, np.repeat(theta[len(x) :, None], len(chunk), axis=1)])
    signs = family.recession_signs(chunk.y, eta)[0].astype(np.int8)
    with np.errstate(all="ignore"):
        sure = (signs != 0) & (family.terms(chunk.y, eta, False).value > _SURE_LOGLIK)
    suspects = (sure | (signs * moves > family.safe_step / 4)) & _active(chunk)
    return _Trial(chunk, signs, suspects, np.vstack([x, place.eta - np.asarray(chunk.offset) if whole_way else moves]))


def _active(chunk: Chunk) -> Bools:
    return np.ones(len(chunk), bool) if chunk.divergence is None else np.equal(chunk.divergence, 0)


def _others(trial: _Trial) -> Bools:
    return _active(trial.chunk) & ~trial.suspects


def _fitted_on_others(trial: _Trial) -> _Trial:
    projection = Projection(rows_of(trial.chunk).dummies, _others(trial).astype(float))
    return trial._replace(columns=projection.residuals(trial.columns))


def _products(columns: Floats, rows: Bools) -> tuple[Floats, Floats]:
    """The cross-product in some rows, and the sums of squares in all."""
    return (columns * rows) @ columns.T, np.einsum("kn,kn->k", columns, columns)


def _without_rounding(gram: Floats, squares: Floats) -> Floats:
    informed = gram.diagonal() > _FLAT * squares
    return gram * np.outer(informed, informed)


def _largest_move(weights: Floats, trial: _Trial) -> float:
    return float(np.abs(weights @ trial.columns).max(initial=0.0, where=trial.suspects))


def _confirmed(weights: Floats, least: float, trial: _Trial) -> _Trial:
    return trial._replace(suspects=trial.suspects & (trial.signs * (weights @ trial.columns) > least))


def _marked(trial: _Trial) -> Chunk:
    """The chunk at its start again. Its columns are now orthogonal to the dummies in the rows that are left."""
    chunk = trial.chunk
    divergence = np.where(trial.suspects, trial.signs, 0 if chunk.divergence is None else chunk.divergence)
    rows = replace(rows_of(chunk), x=trial.columns[:-1], separated=divergence)
    return replace(chunk, x=rows, divergence=divergence)


def limit_of(
    family: Family, chunks: Chunks[Chunk], theta: Floats, free: Bools, lower: Floats, summit: Summit, forms: Floats
) -> Limit | None:
    """Which of the reported slopes, whose `forms` these are, are infinite, and which could have any value.

    A slope is infinite if the same rows cannot be separated without it. Every direction then gives it the same sign.
    """
    if not len(summit.flat.columns):
        return None
    slopes = summit.flat.residuals.shape[1]
    space = np.pad(summit.flat.residuals.T, [(0, len(theta) - slopes), (0, 0)])
    along, constraints = np.asarray(project(forms, space)), []
    for row in np.flatnonzero(along.any(axis=1)):
        form = forms[row, :slopes] / np.abs(forms[row]).max()
        moves = [move for direction in summit.directions if abs(move := form @ direction) > _MOVES]
        if not moves:
            continue
        held = np.abs(form).argmax()
        without = chunks.map(partial(_restricted, form / form[held], held))
        others = free & (np.arange(len(free)) != held)
        if highest_finite(family, without, theta, others, lower).separated < summit.separated:
            constraints.append(np.sign(moves[0]) * along[row])
    if not constraints:
        return Limit(space, np.zeros((0, space.shape[1])), np.ones(space.shape[1]))
    rows = unit_rows(np.array(constraints))
    if (interior := interior_point(rows)[0]) is None:
        raise ConvergenceError(TOO_NARROW)
    return Limit(space, rows, interior)


def _restricted(form: Floats, held: int, chunk: Chunk) -> Chunk:
    """Columns whose slopes all make the form zero. Its weight on the `held` one is 1."""
    rows = rows_of(chunk)
    return replace(chunk, x=replace(rows, x=rows.x - np.outer(form, rows.x[held]), settled=None))
