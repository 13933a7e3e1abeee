"""From a likelihood and a start to its maximum or, under separation, its limiting model."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.chunks.threads import blas_for
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk, Likelihood, Total
from polytome.engine.newton import Point, ascend, converge
from polytome.engine.separation.cone import Limit
from polytome.engine.separation.detect import explore, find_limit, pinned, with_divergence
from polytome.errors import ConvergenceError
from polytome.linalg.arrowhead import plus_identity
from polytome.models.rowwise.firth import Firth


@dataclass(frozen=True)
class Optimum:
    point: Point
    limit: Limit | None = None
    limiting: Constrained | None = None
    """Under separation, the likelihood that `point` belongs to."""
    stalled: Floats | None = None
    """Under separation, where the climb was when the limit was found."""

    @cached_property
    def theta(self) -> Floats:
        """Under separation, the finite part: the limit's directions can be added to it at will."""
        theta = self.point.theta + self.point.step
        return self.limiting.expand(theta) if self.limiting else theta

    @property
    def value(self) -> float:
        return self.point.total.value + float(self.point.total.gradient @ self.point.step) / 2

    @cached_property
    def compact_inverse(self) -> Any:
        """The inverse of the information, with zeros for parameters that are held: an array or a `LowRank`."""
        inverse = self.point.solver.inverse()
        return self.limiting.expand_covariance(inverse) if self.limiting else inverse

    @cached_property
    def inverse(self) -> Floats:
        return np.asarray(self.compact_inverse)

    @property
    def at_bound(self) -> Bools:
        held = ~self.point.solver.free
        return self.limiting.direction(held.astype(float)) > 0 if self.limiting else held

    def marked(self, likelihood: Likelihood, chunk: Chunk) -> Chunk:
        """The chunk as the limiting model sees it."""
        return (
            chunk
            if self.limit is None or self.stalled is None
            else with_divergence(likelihood, self.stalled, self.limit, chunk)
        )


def maximise(
    likelihood: Likelihood, chunks: Chunks[Chunk], start: Floats, pilot: Chunks[Chunk] | None = None
) -> Optimum:
    """`pilot` is a weighted subset of the chunks' observations, to start from."""
    found, failures = [], []
    with blas_for(likelihood.size):
        for theta in (start, *likelihood.restarts(start)):
            try:
                found.append(_maximise(likelihood, chunks, theta, pilot))
            except ConvergenceError as error:
                failures.append(error)
    if not found:
        raise failures[0]
    return max(found, key=lambda optimum: optimum.value)


def _maximise(likelihood: Likelihood, chunks: Chunks[Chunk], start: Floats, pilot: Chunks[Chunk] | None) -> Optimum:
    if likelihood.quadratic or not likelihood.size or (likelihood.penalised and pilot is None):
        return Optimum(converge(likelihood, chunks, start))
    if pilot is None:
        point, finite = explore(likelihood, chunks, start, rough=False)
        return Optimum(point) if finite else _limiting(likelihood, chunks, chunks, point, point.theta, None)
    if likelihood.monotone and not likelihood.penalised:
        # A finite maximum on some of the rows proves one on all of them.
        point, finite = explore(likelihood, pilot, start, rough=True)
        if not finite:
            return _limiting(likelihood, pilot, chunks, point, start, pilot)
        return Optimum(converge(likelihood, chunks, _stepped(likelihood, point), point.total.information, thrifty=True))
    theta, guess = _shrunk_fit(likelihood.plain if isinstance(likelihood, Firth) else likelihood, pilot, start)
    if likelihood.penalised:
        return Optimum(converge(likelihood, chunks, theta))
    point, finite = explore(likelihood, chunks, theta, rough=False, guess=guess)
    return Optimum(point) if finite else _limiting(likelihood, chunks, chunks, point, point.theta, None)


def _stepped(likelihood: Likelihood, point: Point) -> Floats:
    return np.maximum(point.theta + point.step, likelihood.lower)


def _limiting(
    likelihood: Likelihood,
    evidence: Chunks[Chunk],
    chunks: Chunks[Chunk],
    stalled: Point,
    theta: Floats,
    pilot: Chunks[Chunk] | None,
) -> Optimum:
    limit = find_limit(likelihood, evidence, chunks, stalled)
    limiting = None
    if limit is not None:
        mark = partial(with_divergence, likelihood, stalled.theta, limit)
        chunks, pilot = chunks.map(mark), pilot.map(mark) if pilot else None
        limiting, theta = pinned(likelihood, limit.space, theta)
    guess = None
    if pilot is not None:
        theta, guess = _shrunk_fit(limiting or likelihood, pilot, theta)
    point = converge(limiting or likelihood, chunks, theta, guess, thrifty=guess is not None)
    if not likelihood.monotone:
        fell = point.total.value < stalled.total.value - 1e-6 * (1 + abs(point.total.value))
        if fell or np.abs(point.step).max(initial=0.0) > 1e-3:
            raise ConvergenceError(
                "The likelihood has no finite maximum, and no simpler model is its limit. Use fewer terms in the "
                "zero equation, or a hurdle model."
            )
    return Optimum(point, limit, limiting, stalled.theta)


class _Shrunk(Likelihood):
    """With a weak ridge penalty towards a centre, which gives any sample a finite maximum."""

    def __init__(self, inner: Likelihood, centre: Floats) -> None:
        self.inner, self.centre, self.size = inner, centre, inner.size

    @property
    def lower(self) -> Floats:
        return self.inner.lower

    def total(self, theta: Floats, chunks: Chunks[Chunk], information: bool) -> Total:
        value, gradient, matrix = self.inner.total(theta, chunks, information)
        away = theta - self.centre
        return Total(
            value - float(away @ away) / 2, gradient - away, matrix if matrix is None else plus_identity(matrix)
        )


def _shrunk_fit(likelihood: Likelihood, pilot: Chunks[Chunk], start: Floats) -> tuple[Floats, Floats]:
    """A start for the full data, and a guess at the information there."""
    point = next(point for point in ascend(_Shrunk(likelihood, start), pilot, start) if point.decrement < 1)
    return point.theta, point.total.information
