"""From a likelihood and a start to its highest maximum or, under separation, its limiting model."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.chunks.threads import blas_for
from polytome.engine.extremes import find_tails
from polytome.engine.likelihood import Chunk, Information, Likelihood
from polytome.engine.newton.ascent import ascend, converge, flat_maximum
from polytome.engine.newton.point import Point
from polytome.engine.optimum import Optimum
from polytome.engine.peaks import SAME_HEIGHT, Candidate, confirmed, find_candidates
from polytome.engine.pilot import Near, from_smaller_sample, rough_fit
from polytome.engine.precision import (
    still_rounds_little,
    was_precise_enough,
    with_quick_information,
)
from polytome.engine.ridge import Ridge
from polytome.engine.root_climb import climb_by_roots
from polytome.engine.separation.detect import explore, is_flat, is_proof, pinned, with_divergence
from polytome.engine.separation.directions import find_limit
from polytome.engine.separation.far_values import has_stray_values
from polytome.engine.warm_start import sample_of_columns, screening_samples
from polytome.errors import ConvergenceError

# A limiting model may lie below the point that led to it by no more than this share of the log-likelihood.
_LIMIT_SHORTFALL = 1e-6
# A climb that has converged while a parameter still moves by this share of itself is on its way to infinity.
_RUNAWAY_STEP = 1e-4
# What a rough climb may have left to gain when it stops on a slope.
_SLOPE_MARGIN = 0.5
# In gradient passes. For less, checking the rounding on a sample costs about what single precision saves.
_VERY_DEAR_INFORMATION = 20
# A Newton step squares the error, so one this short lands within the tolerance.
_LAST_ROUGH_STEP = 2e-3
# A climb from a sample takes about five steps. One that takes this many was misled, and starts again without it.
_MOST_STEPS_FROM_PILOT = 50


def maximise(
    likelihood: Likelihood,
    chunks: Chunks[Chunk],
    start: Floats,
    pilot: Chunks[Chunk] | None = None,
    nearby: Sequence[Floats] = (),
) -> Optimum:
    """The highest maximum.

    `start` has to be safe on any rows. `pilot` is a weighted sample of the observations, which only saves time.
    A likelihood that may have several peaks is also climbed from the points in `nearby`.
    """
    with blas_for(likelihood.dense_size):
        if likelihood.quadratic or not likelihood.size:
            return Optimum(converge(likelihood, chunks, start))
        if not likelihood.concave:
            return highest_peak(likelihood, chunks, [*nearby, start], pilot, partial(climb, likelihood, chunks))
        if pilot is not None:
            # A row outside the sample may overflow at the sample's estimate.
            with suppress(ConvergenceError):
                return _climb_from_pilot(likelihood, chunks, start, pilot)
        elif likelihood.information_cost > _VERY_DEAR_INFORMATION:
            with suppress(ConvergenceError):
                return _climb_in_single_precision(likelihood, chunks, start)
        else:
            start = likelihood.head_start(start, chunks)
        return climb(likelihood, chunks, start)


def nearest_maximum(likelihood: Likelihood, chunks: Chunks[Chunk], start: Floats) -> Optimum:
    """The maximum or limiting model that `start` leads to, with no search for other peaks."""
    if likelihood.concave or not likelihood.size:
        return maximise(likelihood, chunks, start)
    return climb(likelihood, chunks, start)


Finish = Callable[[Floats, Information | None], Optimum]
"""Climbs to the maximum near a point, given a guess at the information or none, or raises ConvergenceError."""


def highest_peak(
    likelihood: Likelihood, chunks: Chunks[Chunk], starts: Sequence[Floats], pilot: Chunks[Chunk] | None, finish: Finish
) -> Optimum:
    """Search from `starts`, of which the last is the safe one, and from others. `finish` climbs each candidate."""
    if pilot is not None:
        with suppress(ConvergenceError):
            if optimum := _highest_by_samples(likelihood, chunks, starts, pilot, finish):
                return optimum
    candidates = find_candidates(likelihood, chunks, starts)
    return _highest(candidates, finish) if candidates else finish(starts[-1], None)


def _highest_by_samples(
    likelihood: Likelihood, chunks: Chunks[Chunk], starts: Sequence[Floats], pilot: Chunks[Chunk], finish: Finish
) -> Optimum | None:
    """A small sample decides only if every start leads to one peak. Otherwise a larger one has to, or all the rows."""
    pilot, screen = screening_samples(likelihood, chunks, pilot)
    candidates = find_candidates(likelihood, screen, starts)
    # A stray value makes a peak on each side of a slope of zero, and a sample may mistake a weak slope's sign.
    stray = find_tails(likelihood.covariates, screen).stray.any()
    if len(candidates) == 1 and candidates[0].is_peak and not stray:
        theta, information = candidates[0].theta, candidates[0].information
        if screen is not pilot:
            ridge = Ridge.of_one_row(likelihood.unpenalised, screen, theta, information)
            theta, information = rough_fit(ridge, pilot, theta, information)
        return finish(theta, information)
    if screen is pilot:
        return None
    candidates = confirmed(likelihood, chunks, find_candidates(likelihood, pilot, starts))
    return _highest(candidates, finish) if candidates else None


@np.errstate(all="ignore")
def _highest(candidates: Sequence[Candidate], finish: Finish) -> Optimum:
    found: list[Optimum] = []
    failures: list[tuple[Candidate, ConvergenceError]] = []
    for candidate in candidates:
        if not candidate.is_peak and any(known.value > candidate.value + _SLOPE_MARGIN for known in found):
            continue
        try:
            found.append(finish(candidate.theta, None))
        except ConvergenceError as error:
            failures.append((candidate, error))
    if not found:
        raise failures[0][1]
    best, *others = distinct_peaks(found)
    higher = [candidate for candidate, _ in failures if candidate.value > best.value + SAME_HEIGHT]
    peaks = tuple(other for other in others if other.limit is None or best.limit is not None)
    return replace(best, other_peaks=peaks, higher_slope=higher[0] if higher else None)


def distinct_peaks(found: Sequence[Optimum]) -> list[Optimum]:
    """The first that was found at each height, highest first."""
    distinct: list[Optimum] = []
    for peak in found:
        if all(abs(peak.value - known.value) > SAME_HEIGHT for known in distinct):
            distinct.append(peak)
    return sorted(distinct, key=lambda peak: -peak.value)


def climb(likelihood: Likelihood, chunks: Chunks[Chunk], theta: Floats, guess: Information | None = None) -> Optimum:
    """To the maximum that theta leads to, on all rows."""
    if likelihood.penalised or likelihood.separable is None:
        point = converge(likelihood, chunks, theta)
        if not likelihood.penalised and _runs_away(point):
            raise _no_maximum(likelihood)
        return Optimum(point)
    try:
        point, finite = explore(likelihood, chunks, theta, rough=False, guess=guess)
    except ConvergenceError as failure:
        return Optimum(_rescued(likelihood, chunks, theta, failure))
    return Optimum(point) if finite else _limiting(likelihood, chunks, point, point.theta)


def _climb_from_pilot(likelihood: Likelihood, chunks: Chunks[Chunk], start: Floats, pilot: Chunks[Chunk]) -> Optimum:
    if not likelihood.monotone or likelihood.separable is None:
        return climb(likelihood, chunks, *rough_fit(Ridge(likelihood, start, np.ones(len(start))), pilot, start))
    if (near := from_smaller_sample(likelihood, pilot, start)) is None:
        # A finite maximum on some of the rows proves one on all of them.
        point, finite = explore(likelihood, pilot, start, rough=True)
        if not finite:
            return _limiting(likelihood, chunks, point, start, pilot)
        near = Near(point, with_quick_information(likelihood, pilot, point), point.solver)
    theta, guess = near.point.after_step(likelihood.lower), near.point.total.information
    if (rough := likelihood.rough) is not likelihood:
        points = ascend(rough, chunks, theta, guess, True, _LAST_ROUGH_STEP, _MOST_STEPS_FROM_PILOT)
        point = next(point for point in points if np.abs(point.step).max() < _LAST_ROUGH_STEP)
        return Optimum(converge(likelihood, chunks, point.after_step(likelihood.lower), quasi_newton=True))
    top = converge(
        near.quick.steering, chunks, theta, guess, _MOST_STEPS_FROM_PILOT, pilot=pilot, last_step=near.last_step
    )
    if near.quick is not likelihood and not still_rounds_little(likelihood, pilot, near.checked, top):
        top = converge(likelihood, chunks, top.after_step(likelihood.lower), quasi_newton=True)
    return Optimum(top)


def _climb_in_single_precision(likelihood: Likelihood, chunks: Chunks[Chunk], start: Floats) -> Optimum:
    """With too many parameters for a pilot, one pass with the information is nearly all of the work."""
    single, sample = likelihood.single_precision, sample_of_columns(chunks)
    if single is None or sample is None or (guess := likelihood.guess(start, chunks)) is None:
        return climb(likelihood, chunks, start)
    point = next(ascend(single.steering, chunks, start, guess, quasi_newton=True))
    is_top = point.converged and is_proof(likelihood, chunks, point)
    if is_top and was_precise_enough(likelihood, single, sample, point):
        return Optimum(point)
    return climb(likelihood, chunks, point.theta, point.total.information)


def _limiting(
    likelihood: Likelihood, chunks: Chunks[Chunk], stalled: Point, theta: Floats, pilot: Chunks[Chunk] | None = None
) -> Optimum:
    """After a climb has stalled, on the pilot if there is one: find any directions of separation, and fit the rest."""
    limit = find_limit(likelihood, pilot or chunks, chunks, stalled)
    limiting = None
    if limit is not None:
        mark = partial(with_divergence, likelihood, stalled.theta, limit)
        chunks = chunks.map(mark)
        pilot = pilot and pilot.map(mark)
        limiting, theta = pinned(likelihood, limit.space, theta)
    guess = None
    if pilot is not None:
        theta, guess = rough_fit(Ridge(limiting or likelihood, theta, np.ones(len(theta))), pilot, theta)
    try:
        point = converge(limiting or likelihood, chunks, theta, guess)
    except ConvergenceError as failure:
        if pilot is not None:
            # The climb starts again without it, which is quicker than a rescue.
            raise
        return Optimum(_rescued(limiting or likelihood, chunks, theta, failure), limit, limiting, stalled.theta)
    if not likelihood.monotone:
        fell = point.total.value < stalled.total.value - _LIMIT_SHORTFALL * (1 + abs(point.total.value))
        if fell or _runs_away(point):
            raise _no_maximum(likelihood)
    elif is_flat(limiting or likelihood, chunks, point) and has_stray_values(likelihood, chunks):
        # Such a value can hide a direction of separation, and a climb along that ends where the digits do.
        raise flat_maximum(likelihood)
    return Optimum(point, limit, limiting, stalled.theta)


def _rescued(likelihood: Likelihood, chunks: Chunks[Chunk], theta: Floats, failure: ConvergenceError) -> Point:
    """After a climb from theta has failed, as it may where a few rows are stiff."""
    if not likelihood.has_information_root or (point := climb_by_roots(likelihood, chunks, theta)) is None:
        raise failure
    if is_flat(likelihood, chunks, point):
        raise flat_maximum(likelihood) from failure
    return point


def _runs_away(point: Point) -> bool:
    return bool((np.abs(point.step) > _RUNAWAY_STEP * (10 + np.abs(point.theta))).any())


def _no_maximum(likelihood: Likelihood) -> ConvergenceError:
    return ConvergenceError(
        f"The likelihood has no finite maximum, and no simpler model is its limit. {likelihood.advice}"
    )
