"""From the conditional logit to the highest peak of a latent class logit, with its classes in order."""

from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk
from polytome.engine.maximise import maximise
from polytome.engine.newton.point import Point
from polytome.engine.optimum import Optimum
from polytome.engine.ridge import Ridge
from polytome.errors import ConvergenceError, LimitError
from polytome.models.choice.climbs.given import given
from polytome.models.choice.latent.degenerate import class_sizes, climb_exactly, settled
from polytome.models.choice.latent.search import Search, Searcher
from polytome.models.choice.latent.structure import MOST_CLASSES, MOST_PARAMETERS, MOST_STARTS, LatentStructure
from polytome.models.fitted import Sample

L = TypeVar("L", bound=LatentStructure)

# A rough climb may end this far below its peak, so all that end so near the highest are climbed exactly.
_RIVAL = 0.3
_MOST_RIVALS = 3
# Directions that span the same space leave less than this of each other.
_ROUNDING = 1e-9


def check_limits(model: LatentStructure) -> None:
    classes = model.classes
    sizes = {
        "`classes`": (classes.count, MOST_CLASSES),
        "`starts`": (classes.starts or 0, MOST_STARTS),
        "The number of parameters in all classes": (model.likelihood.size, MOST_PARAMETERS),
    }
    for name, (size, limit) in sizes.items():
        if size > limit:
            raise LimitError(f"{name} is {size:,}, and the limit for latent classes is {limit:,}. Use fewer.")


def climb_latent(model: L, sample: Sample) -> tuple[L, Optimum]:
    """Classes are numbered by size, unless they follow those of another fit."""
    check_limits(model)
    likelihood, chunks, like = model.likelihood, sample.chunks, model.classes.like
    common = _common_tastes(model, chunks, sample.pilot)
    alike = np.pad(np.tile(common, likelihood.classes), (0, likelihood.size - likelihood.first_membership))
    starts, held = given(model, alike)
    within = Constrained(likelihood, np.flatnonzero(held), starts[-1][held])
    if like is None:
        point, search = _highest(model, sample, within, [start[within.free] for start in starts[:-1]], common)
        theta = _by_size(model, within.expand(point.theta), chunks)
    else:
        rows = ~model.parameters.aliased
        start = np.linalg.solve(model.parameters.rows(rows), like[rows])
        theta = within.expand(climb_exactly(within, chunks, start[within.free]).theta)
        theta = theta if held.any() else likelihood.relabelled(theta, start, chunks)
        search = Search(model.classes.tried, model.classes.arrivals)
    optimum = settled(likelihood, chunks, theta, within)
    shares = np.column_stack(class_sizes(likelihood, optimum.theta, chunks))
    found = replace(model.classes, tried=search.starts, arrivals=search.arrivals, shares=shares, like=None)
    return replace(model, classes=found, estimates=optimum.theta), optimum


def _by_size(model: LatentStructure, theta: Floats, chunks: Chunks[Chunk]) -> Floats:
    """The largest class first. One that `fixed` tells from the others keeps its number."""
    likelihood, fixed = model.likelihood, model.fixed_places
    order = np.argsort(-class_sizes(likelihood, theta, chunks)[0], kind="stable")
    if not np.array_equal(likelihood.in_order(theta, order)[fixed], theta[fixed]):
        tastes, membership = likelihood.split(np.isin(np.arange(len(theta)), fixed).astype(float))
        stays = tastes.sum(axis=1) + membership.sum(axis=1) > 0
        stays[0] |= membership.any()
        largest_first, order = order[~stays[order]], np.arange(len(order))
        order[~stays] = largest_first
    return likelihood.in_order(theta, order)


def restricted_peak(model: LatentStructure, restricted: Constrained, sample: Sample) -> Optimum:
    """Restrictions that treat all classes alike get a whole search. Under others, classes have to keep their places."""
    assert model.estimates is not None
    nearby = model.estimates[restricted.free]
    if _treats_classes_alike(model, restricted):
        common = _common_tastes(model, sample.chunks, sample.pilot)
        return Optimum(_highest(model, sample, restricted, [nearby], common)[0])
    return Optimum(climb_exactly(restricted, sample.chunks, nearby))


def _treats_classes_alike(model: LatentStructure, restricted: Constrained) -> bool:
    directions = restricted.direction(np.eye(restricted.size))
    turned = model.likelihood.in_order(directions, np.roll(np.arange(model.classes.count), 1))
    outside = turned - restricted.direction(turned[:, restricted.free])
    return bool(restricted.size and not restricted.origin.any() and np.abs(outside).max() < _ROUNDING)


def _highest(
    model: LatentStructure, sample: Sample, within: Constrained, nearby: list[Floats], common: Floats
) -> tuple[Point, Search]:
    searcher = Searcher(model.likelihood, sample.chunks, common)
    ends, search = searcher.peaks(model.classes.starts, model.options.seed, within)
    rivals = ends.thetas[ends.values > ends.values.max(initial=-np.inf) - _RIVAL][:_MOST_RIVALS]
    points = []
    for theta in (*rivals, *nearby):
        with suppress(ConvergenceError):
            points.append(climb_exactly(within, sample.chunks, theta))
    if not points:
        raise ConvergenceError(f"No start led to a maximum. {model.likelihood.advice}")
    return max(points, key=lambda point: point.total.value), search


def _common_tastes(model: LatentStructure, chunks: Chunks[Chunk], pilot: Chunks[Chunk] | None) -> Floats:
    """The conditional logit's estimates, drawn in enough to be finite if it is separated."""
    plain, zero = model.conditional, np.zeros(len(model.features))
    optimum = maximise(plain, chunks, zero, pilot)
    if optimum.limit is None:
        return optimum.theta
    return climb_exactly(Ridge(plain, zero, np.ones(len(zero))), chunks, zero).theta
