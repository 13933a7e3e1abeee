"""From encoded rows to the maximum in slopes, effects and any dispersion, in the form that the fit driver takes."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk, Likelihood, Total
from polytome.engine.maximise import maximise
from polytome.engine.newton.ascent import ZERO_PIVOT
from polytome.engine.newton.point import Point
from polytome.engine.optimum import Optimum
from polytome.errors import ConvergenceError
from polytome.linalg.cholesky import Solver
from polytome.models.fixed_effects.absorbed.climb import ADVICE, Stage, converge
from polytome.models.fixed_effects.absorbed.likelihood import ProfileLikelihood
from polytome.models.fixed_effects.absorbed.rows import predictor, rows_of
from polytome.models.fixed_effects.absorbed.separation import highest_finite, limit_of

# A small dispersion starts where the likelihood is concave. A large one is tried if that leads back to the bound.
_DISPERSIONS = (0.25, 4.0)


class Maximum(NamedTuple):
    optimum: Optimum
    chunks: Chunks[Chunk]
    """With their effects at the maximum."""
    separated: int = 0
    """The rows that are predicted perfectly."""


@dataclass(frozen=True)
class _Limiting(Optimum):
    """Slopes alone do not say which rows diverge, so the chunks remember."""

    def marked(self, likelihood: Likelihood, chunk: Chunk) -> Chunk:
        return replace(chunk, divergence=rows_of(chunk).separated)


def find_maximum(likelihood: ProfileLikelihood, chunks: Chunks[Chunk], forms: Floats) -> Maximum:
    """`forms` are those of the reported parameters."""
    family, lower = likelihood.family, likelihood.lower
    if likelihood.is_settled_everywhere:
        return Maximum(maximise(likelihood, chunks, np.zeros(likelihood.size)), chunks)
    # A dispersion is first held at its bound. Separation does not depend on it, and the bound may be a peak.
    slopes = np.arange(likelihood.size) < likelihood.slopes
    start = np.where(slopes, 0.0, lower)
    summit = highest_finite(family, chunks, start, slopes, lower)
    limit = limit_of(family, chunks, start, slopes, lower, summit, forms)
    limiting = Constrained(likelihood, summit.flat.columns, np.zeros(len(summit.flat.columns)))
    stage = summit.stage
    if not slopes.all():
        stage = _with_dispersion(likelihood, stage, np.isin(np.arange(likelihood.size), limiting.free))
    point, settled = _point(stage, limiting), stage.settled(with_step=True)
    if limit is None:
        return Maximum(Optimum(point), settled, summit.separated)
    # Restrictions on the slopes may undo the separation, so refits have to see every row.
    unmarked = settled.view(lambda chunk: replace(chunk, divergence=None))
    return Maximum(_Limiting(point, limit, limiting, stage.theta), unmarked, summit.separated)


def refuse_flat(optimum: Optimum) -> None:
    if optimum.point.solver.least_pivot < ZERO_PIVOT:
        raise ConvergenceError(
            f"The likelihood is flat at its maximum, to the last digit: the outcome is all but separated. {ADVICE}"
        )


def restricted_maximum(likelihood: ProfileLikelihood, restricted: Constrained, chunks: Chunks[Chunk]) -> Optimum | None:
    """Restrictions on the slopes alone make a model of the same kind, with fewer columns and another offset."""
    slopes, further = likelihood.slopes, likelihood.size - likelihood.slopes
    directions, origin = restricted.direction(np.eye(restricted.size)), restricted.expand(np.zeros(restricted.size))
    count = restricted.size - further
    if likelihood.is_settled_everywhere or (restricted.tied >= slopes).any() or directions[count:, :slopes].any():
        return None
    smaller = ProfileLikelihood(likelihood.family, count, likelihood.eliminated, 0)

    def narrowed(chunk: Chunk) -> Chunk:
        rows = rows_of(chunk)
        columns = replace(rows, x=directions[:count, :slopes] @ rows.x, settled=None, separated=chunk.divergence)
        return smaller.started(replace(chunk, x=columns, offset=predictor(chunk, origin)))

    return find_maximum(smaller, chunks.map(narrowed), np.eye(smaller.size)).optimum


def _with_dispersion(likelihood: ProfileLikelihood, at_bound: Stage, free: Bools) -> Stage:
    family, lower, chunks = likelihood.family, likelihood.lower, at_bound.settled()
    peaks = [at_bound] if at_bound.total.gradient[-1] <= 0 else []
    for dispersion in _DISPERSIONS:
        with suppress(ConvergenceError):
            stage = converge(family, chunks, np.append(at_bound.theta[:-1], dispersion), free, lower)
            peaks.append(stage)
            if stage.theta[-1] > lower[-1]:
                break
    if not peaks:
        raise ConvergenceError(f"The dispersion did not converge. {ADVICE}")
    return max(peaks, key=lambda peak: peak.total.value)


def _point(stage: Stage, limiting: Constrained) -> Point:
    """In the parameters that the limiting model has."""
    kept = limiting.free
    total = Total(stage.total.value, stage.total.gradient[kept], limiting.restrict_matrix(stage.total.information))
    solver = Solver(total.information, stage.free[kept])
    return Point(stage.theta[kept], total, solver, stage.step[kept], stage.decrement, stage.iterations, True)
