"""From the fit without random effects to the highest maximum, with as many points as a measured error needs."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple, TypeVar

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.engine.integration.hermite import MOST_POINTS, finer_points
from polytome.engine.likelihood import Chunk, Likelihood
from polytome.engine.maximise import climb, distinct_peaks
from polytome.engine.newton.ascent import ascend
from polytome.engine.optimum import Optimum
from polytome.engine.peaks import SAME_HEIGHT
from polytome.errors import ConvergenceError
from polytome.linalg.cholesky import Solver
from polytome.models.fitted import Sample
from polytome.models.mixed.likelihoods.base import MixedLikelihood
from polytome.models.mixed.likelihoods.one_factor import OneFactorLikelihood
from polytome.models.mixed.rows import factor_rows
from polytome.models.mixed.start import start_from
from polytome.models.mixed.structure import MixedStructure, QuadratureError

M = TypeVar("M", bound=MixedStructure)

MOST_NODES = 200_000
"""In any rule for one group."""
# A rule may always have this many nodes, and more while a pass evaluates at most so many derivatives.
_FEWEST_NODES, _MOST_CHOSEN_NODES = 250, 20_000
_MOST_EVALUATIONS = 1e8
# A pass may take this many times as long, while the error is not negligible.
_MOST_EFFORT = 10.0
NEARBY = 0.1
"""The error is measured again if a parameter has since moved this far."""
# An estimate with no larger standard error is all but sure to be that near to the maximum.
_PRECISE = NEARBY / 4
# A sample of groups gives the start if it has at least so many groups and rows.
_PILOT_STRIDE, _PILOT_GROUPS, _PILOT_ROWS = 8, 100, 3_000
_MOST_ROUGH_STEPS = 30
# Two rough climbs to one peak end within so many standard errors of each other.
_SAME_PEAK = 0.5
# A climb ends within 1e-6 standard errors of a peak, so an entry of L that is nearer than this to zero is zero.
_ZERO = 1e-5
# A variance of zero is checked from a start this many times as wide as the first.
_FAR_START = 3.0
# Effects with this standard deviation put nearly every group at an end of any link.
_ENDLESS_SPREAD = 100.0


def maximised(model: M, sample: Sample, plain: Optimum) -> tuple[M, Optimum]:
    """`plain` is the maximum without random effects."""
    chunks, likelihood = sample.compact, model.likelihood
    starts = [start_from(likelihood, peak.theta, chunks) for peak in (plain, *plain.other_peaks) if peak.limit is None]
    if not starts or not model.family.concave:
        starts.append(sample.start)
    if model.specification.quadrature is None and len(model.factors) == 1:
        model, optimum = _exact(model, chunks, starts, plain)
    else:
        if pilot := _pilot(likelihood, chunks, starts[0]):
            starts[0] = pilot.theta
        optimum = _highest(likelihood, chunks, starts, plain)
    return model, with_exact_zeros(model.likelihood, optimum)


def _highest(likelihood: MixedLikelihood, chunks: Chunks[Chunk], starts: list[Floats], plain: Optimum) -> Optimum:
    """The best of the peaks above the starts. A variance of zero and one inside are checked against each other."""
    peaks, failures = [], []
    for start in starts:
        try:
            peaks.append(_upright_peak(likelihood, chunks, start))
        except ConvergenceError as error:
            failures.append(error)
    if not peaks:
        raise failures[0]
    best = max(peaks, key=lambda peak: peak.value)
    fixed = likelihood.fixed(best.theta if best.limit is None else starts[0])
    with suppress(ConvergenceError):
        if best.value < plain.value - SAME_HEIGHT:
            peaks.append(_upright_peak(likelihood, chunks, likelihood.start(plain.theta, 0.0)))
        elif zero_entries(likelihood, best).any():
            peaks.append(_upright_peak(likelihood, chunks, start_from(likelihood, fixed, chunks, _FAR_START)))
    best, *others = distinct_peaks(peaks)
    return replace(best, other_peaks=tuple(other for other in others if other.limit is None))


def _upright_peak(likelihood: MixedLikelihood, chunks: Chunks[Chunk], start: Floats) -> Optimum:
    """Of the peaks that differ only in the signs of L's columns, the one with no negative diagonal."""
    peak = climb(likelihood, chunks, *likelihood.approach(start, chunks))
    signs = np.ones(likelihood.size)
    for factor, place in zip(likelihood.factors, likelihood.places, strict=True):
        cholesky = factor.cholesky(peak.theta[place])
        if np.abs(cholesky.diagonal()).min() > _ENDLESS_SPREAD:
            raise endless_variance(factor.name)
        signs[place] = np.where(cholesky.diagonal() < 0, -1.0, 1.0)[factor.entries[1]]
    if peak.limit is not None or ((signs > 0) | zero_entries(likelihood, peak)).all():
        return peak
    return climb(likelihood, chunks, signs * peak.theta)


def endless_variance(name: str) -> ConvergenceError:
    return ConvergenceError(
        f"The variance between groups of {name!r} is infinite, or too large to integrate: within groups, the outcome "
        "is all but constant or perfectly predicted. Leave out any predictor that does so, or the random effects."
    )


def zero_entries(likelihood: MixedLikelihood, optimum: Optimum) -> Bools:
    """The parameters in columns of L that have vanished."""
    is_tiny = np.abs(optimum.theta) <= _ZERO * np.sqrt(optimum.inverse.diagonal())
    zero = np.zeros(likelihood.size, bool)
    for factor, place in zip(likelihood.factors, likelihood.places, strict=True):
        columns = factor.entries[1]
        zero[place] = ~np.isin(columns, columns[~is_tiny[place]])
    return zero


def with_exact_zeros(likelihood: MixedLikelihood, optimum: Optimum) -> Optimum:
    """Hold the columns of L that have vanished. By symmetry, that changes no other estimate or error."""
    zero = zero_entries(likelihood, optimum)
    kept = ~(zero if optimum.limiting is None else zero[optimum.limiting.free])
    point = optimum.point
    if kept.all():
        return optimum
    theta, step = np.where(kept, point.theta, 0.0), np.where(kept, point.step, 0.0)
    solver = Solver(point.total.information, point.solver.free & kept)
    return replace(optimum, point=point._replace(theta=theta, step=step, solver=solver))


# Rough climbs


class _Rough(NamedTuple):
    theta: Floats
    covariance: Floats

    @property
    def largest_error(self) -> float:
        return float(np.sqrt(self.covariance.diagonal().max()))


def _rough(likelihood: Likelihood, chunks: Chunks[Chunk], start: Floats) -> _Rough:
    """To within a standard error of a peak."""
    points = ascend(likelihood, chunks, start, most_iterations=_MOST_ROUGH_STEPS)
    point = next(point for point in points if point.decrement < 1 and point.solver.least_pivot)
    return _Rough(point.after_step(likelihood.lower), np.asarray(point.solver.inverse()))


def _leads_to(peak: _Rough, likelihood: Likelihood, chunks: Chunks[Chunk], start: Floats) -> bool:
    """Whether a rough climb from `start` ends at a well-determined peak, so that an exact one would only repeat it."""
    if not peak.largest_error < NEARBY:
        return False
    try:
        gap = _rough(likelihood, chunks, start).theta - peak.theta
    except ConvergenceError:
        return False
    return bool((np.abs(gap) <= _SAME_PEAK * np.sqrt(peak.covariance.diagonal())).all())


def _some_groups(likelihood: MixedLikelihood, chunk: Chunk) -> Chunk:
    codes, groups, _ = factor_rows(chunk)[0]
    chosen = np.random.default_rng(0).permutation(groups) % _PILOT_STRIDE == 0
    return likelihood.arranged(chunk.take(np.flatnonzero(chosen[codes])))


def _pilot(likelihood: MixedLikelihood, chunks: Chunks[Chunk], start: Floats) -> _Rough | None:
    """A better start, from a sample of the groups, if there are enough of them."""
    first, *others = likelihood.factors
    few_groups = first.sizes.groups < _PILOT_STRIDE * max(_PILOT_GROUPS, 5 * likelihood.size)
    if others or few_groups or chunks.reduce(len) < _PILOT_STRIDE * _PILOT_ROWS:
        return None
    try:
        pilot = _rough(likelihood, chunks.map(partial(_some_groups, likelihood)), start)
    except ConvergenceError:
        return None
    # A rare level may have no finite estimate in the sample, and its standard error then shows it.
    return pilot if pilot.largest_error <= 1 else None


# Choosing the number of points


def _is_affordable(model: MixedStructure, points: int, rows: int, effort: float = 1.0) -> bool:
    family = model.family
    # A plain derivative takes about ten nanoseconds.
    derivatives = len(family.predictors) + len(family.pairs[0]) + family.integration_cost / 10
    nodes = np.clip(effort * _MOST_EVALUATIONS / (rows * derivatives), _FEWEST_NODES, _MOST_CHOSEN_NODES)
    return bool(points ** model.factors[0].width <= nodes and finer_points(points) <= MOST_POINTS)


def _exact(model: M, chunks: Chunks[Chunk], starts: list[Floats], plain: Optimum) -> tuple[M, Optimum]:
    model = replace(model, points={1: 5, 2: 3, 3: 3}.get(model.factors[0].width, 1))
    pilot = _pilot(model.likelihood, chunks, starts[0])
    theta = pilot.theta if pilot else starts[0]
    others = starts[1:]
    with suppress(ConvergenceError):
        if pilot and pilot.largest_error < _PRECISE:
            # The sample proposes a rule, whose error is measured on all the groups after the climb.
            proposed = with_enough_points(model, chunks, theta, pilot.covariance / _PILOT_STRIDE, sample_only=True)
            sample = chunks.map(partial(_some_groups, model.likelihood)) if others else chunks
            others = [start for start in others if not _leads_to(pilot, model.likelihood, sample, start)]
            model = replace(model, points=proposed.points)
        else:
            theta, covariance = rough = _rough(model.likelihood, chunks, theta)
            others = [start for start in others if not _leads_to(rough, model.likelihood, chunks, start)]
            model = with_enough_points(model, chunks, theta, covariance)
    optimum = _highest(model.likelihood, chunks, [theta, *others], plain)
    while model.error is None or np.abs(optimum.theta - theta).max() > NEARBY:
        theta, points = optimum.theta, model.points
        marked = chunks.view(partial(optimum.marked, model.likelihood))
        model = with_enough_points(model, marked, theta, optimum.inverse)
        if model.points > points:
            start = theta if optimum.limit is None else starts[0]
            optimum = replace(_highest(model.likelihood, chunks, [start], plain), other_peaks=optimum.other_peaks)
    return model, optimum


def with_enough_points(
    model: M, chunks: Chunks[Chunk], theta: Floats, covariance: Floats, sample_only: bool = False
) -> M:
    """With the first rule, from its own on, that is exact or is the last that can be afforded.

    The error is not monotone in the points, so it is added up group by group without signs, and judged on the
    gradient too.
    """
    rows, factor = chunks.reduce(len), model.factors[0]

    @cache
    def measured(points: int, on_sample: bool) -> tuple[Floats, Floats]:
        likelihood = OneFactorLikelihood(model.fixed.likelihood, model.factors, model.directions, points)
        parts = chunks.view(partial(_some_groups, likelihood)) if on_sample else chunks
        logliks, gradients = zip(*parts.results(partial(likelihood.group_logliks, theta)), strict=True)
        scale = _PILOT_STRIDE if on_sample else 1
        return scale * np.concatenate(logliks), scale * np.sum(gradients, axis=0)

    points = model.points
    while (finer := finer_points(points)) ** factor.width <= MOST_NODES:
        on_sample = sample_only or (not _is_affordable(model, finer, rows) and factor.sizes.groups >= _PILOT_GROUPS)
        logliks, gradient = measured(points, on_sample)
        finer_logliks, finer_gradient = measured(finer, on_sample)
        gap = (finer_gradient - gradient) * (theta > model.likelihood.lower)
        error = QuadratureError(float(np.abs(finer_logliks - logliks).sum()), float(abs(gap @ covariance @ gap) ** 0.5))
        if error.is_exact or not _is_affordable(model, finer, rows, 1.0 if error.is_negligible else _MOST_EFFORT):
            return replace(model, points=points, error=error)
        points = finer
    return replace(model, points=points, error=QuadratureError(np.nan, np.nan))
