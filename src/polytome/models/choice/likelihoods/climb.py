"""What the climbs from the conditional logit to the nested and the mixed logit share."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk, Likelihood
from polytome.engine.maximise import Optimum
from polytome.engine.newton import Point, ascend
from polytome.engine.separation.cone import Limit
from polytome.engine.separation.detect import pinned
from polytome.models.choice.model import ChoiceModel

FLAT = 1e-11
"""A pivot of the information that counts as zero."""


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
    guess: Floats | None = None,
    rough: bool = False,
) -> Point:
    """Climb from a full theta. `watch` raises once a parameter runs away."""
    guess = None if guess is None else likelihood.restrict_matrix(guess)
    flat = 0
    for point in ascend(likelihood, chunks, theta[likelihood.free], guess, thrifty=guess is not None):
        watch(likelihood.expand(point.theta))
        concave = point.solver.least_pivot > FLAT
        flat = 0 if concave or point.decrement > 1e-3 else flat + 1
        if point.converged or flat > 10 or (rough and concave and point.decrement < 0.5):
            break
    return point


def holding(likelihood: Likelihood, limit: Limit | None, theta: Floats, held: Bools) -> tuple[Constrained, Floats]:
    """Hold some parameters at zero, and one for each direction of separation."""
    if limit is not None:
        inner, free = pinned(likelihood, limit.space, theta)
        theta, held = inner.expand(free), held.copy()
        held[inner.tied] = True
    return Constrained(likelihood, np.flatnonzero(held), np.zeros(held.sum())), theta


def marked(model: ChoiceModel, plain: Optimum, chunks: Chunks[Chunk]) -> Chunks[Chunk]:
    return chunks if plain.limit is None else chunks.map(partial(plain.marked, model.conditional))
