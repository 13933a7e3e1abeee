"""What the climbs from the conditional logit to the nested and the mixed logit share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk, Information, Likelihood
from polytome.engine.maximise import Optimum, maximise
from polytome.engine.newton import Point, ascend
from polytome.engine.separation.cone import Limit
from polytome.engine.separation.detect import pinned
from polytome.models.choice.climbs.given import given
from polytome.models.choice.model import ChoiceModel
from polytome.models.fitted import Sample

FLAT = 1e-11
"""A pivot of the information that counts as zero."""
# A plateau has a flat direction, and next to nothing to gain. A saddle looks the same, but only for a few steps.
_LEVEL_DECREMENT = 1e-3
_MOST_STEPS_ON_PLATEAU = 10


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


def free_starts(
    likelihood: Likelihood, limit: Limit | None, starts: Sequence[Floats], held: Bools
) -> tuple[Constrained, list[Floats]]:
    """The likelihood of `holding`, and each start in its free parameters."""
    each = [holding(likelihood, limit, start, held) for start in starts]
    return each[-1][0], [theta[inner.free] for inner, theta in each]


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
