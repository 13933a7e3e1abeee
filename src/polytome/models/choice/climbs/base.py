"""What the climbs from the conditional logit to the nested logit, the mixed logit and the probit share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk, Information, Likelihood
from polytome.engine.maximise import highest_peak, maximise
from polytome.engine.newton.ascent import ascend
from polytome.engine.newton.point import Point
from polytome.engine.optimum import Optimum
from polytome.engine.separation.cone import Limit
from polytome.engine.separation.detect import pinned
from polytome.models.choice.climbs.given import Given, given
from polytome.models.choice.model import ChoiceModel
from polytome.models.fitted import Sample

FLAT = 1e-11
"""A pivot of the information that counts as zero."""
# A plateau has a flat direction, and next to nothing to gain. A saddle looks the same, but only for a few steps.
_LEVEL_DECREMENT = 1e-3
_MOST_STEPS_ON_PLATEAU = 10
HUGE_VARIANCE = 1e6
"""Parameters are of order one, so one with a standard error of a thousand is not identified."""


class Climb(NamedTuple):
    model: ChoiceModel
    optimum: Optimum
    start: Floats
    held: Bools | None = None
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()


def reach(
    likelihood: Constrained,
    chunks: Chunks[Chunk],
    theta: Floats,
    watch: Callable[[Floats], None],
    guess: Information | None = None,
    quasi_newton: bool = False,
) -> Point:
    """Climb from the free parameters theta to a peak or a plateau. `watch` sees all parameters, and may raise."""
    steps_on_plateau = 0
    for point in ascend(likelihood, chunks, theta, guess, quasi_newton or guess is not None):
        watch(likelihood.expand(point.theta))
        on_plateau = point.solver.least_pivot <= FLAT and point.decrement <= _LEVEL_DECREMENT
        steps_on_plateau = steps_on_plateau + 1 if on_plateau else 0
        if point.converged or steps_on_plateau > _MOST_STEPS_ON_PLATEAU:
            break
    return point


def holding(likelihood: Likelihood, limit: Limit | None, theta: Floats, held: Bools) -> tuple[Constrained, Floats]:
    """Hold some parameters at their values in theta, and one for each direction of separation."""
    if limit is not None:
        inner, free = pinned(likelihood, limit.space, theta)
        theta, held = np.where(held, theta, inner.expand(free)), held.copy()
        held[inner.tied] = True
    return Constrained(likelihood, np.flatnonzero(held), theta[held]), theta


def padded_limit(plain: Optimum, further: int) -> Limit | None:
    """The conditional logit's directions of separation, in a model that has further parameters after its own."""
    return plain.limit and replace(plain.limit, space=np.pad(plain.limit.space, [(0, further), (0, 0)]))


def highest_holding(
    likelihood: Likelihood,
    limit: Limit | None,
    starts: Given,
    chunks: Chunks[Chunk],
    pilot: Chunks[Chunk] | None,
    peak: Callable[[Constrained, Chunks[Chunk], Floats, Information | None], Optimum],
) -> tuple[Constrained, Optimum]:
    """The likelihood of `holding`, and its highest peak. `peak` climbs each candidate."""
    each = [holding(likelihood, limit, start, starts.held) for start in starts.starts]
    inner = each[-1][0]
    free = [theta[own.free] for own, theta in each]
    best = highest_peak(inner, chunks, free, pilot if limit is None else None, partial(peak, inner, chunks))
    slope = best.higher_slope and best.higher_slope._replace(theta=inner.expand(best.higher_slope.theta))
    return inner, replace(best, higher_slope=slope)


def marked(model: ChoiceModel, plain: Optimum, chunks: Chunks[Chunk]) -> Chunks[Chunk]:
    return chunks if plain.limit is None else chunks.map(partial(plain.marked, model.conditional))


def plain_maximum(model: ChoiceModel, sample: Sample) -> Optimum:
    """The conditional logit's, with those of its coefficients held that `fixed` names.

    A mixed logit's rows may be logarithms or amounts of money, so it holds them only in its own climb.
    """
    options = model.options
    fixed = {name: value for name, value in options.fixed.items() if model.parameters.row_named(name) is not None}
    if options.is_mixed or not fixed:
        return maximise(model.conditional, sample.chunks, sample.start, sample.pilot)
    (start,), held = given(replace(model, options=replace(options, start={}, fixed=fixed)), sample.start)
    others, _ = holding(model.conditional, None, start, held)
    found = maximise(others, sample.chunks, start[others.free], sample.pilot)
    if found.limit is None or found.limiting is None or found.stalled is None:
        return Optimum(found.point, limiting=others)
    tied = np.append(others.tied, others.free[found.limiting.tied])
    limiting = Constrained(model.conditional, tied, np.append(others.origin, found.limiting.origin))
    limit = replace(found.limit, space=others.expand_space(found.limit.space))
    return Optimum(found.point, limit, limiting, others.expand(found.stalled))


def plain_climb(model: ChoiceModel, plain: Optimum, warnings: Sequence[str] = ()) -> Climb:
    """That of a model which is the conditional logit."""
    starts, held = given(model, np.zeros(len(model.features)))
    return Climb(model, plain, starts[-1], held, warnings)
