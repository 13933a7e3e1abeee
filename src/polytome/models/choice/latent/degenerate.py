"""The exact climb to a peak, and what may be wrong there: a class that is empty, repeats another, or is separated."""

from functools import partial
from itertools import combinations, islice

import numpy as np
from scipy.linalg import block_diag, null_space

from polytome.arrays import Bools, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk, Likelihood
from polytome.engine.newton.ascent import ascend
from polytome.engine.newton.point import Point
from polytome.engine.optimum import Optimum
from polytome.engine.separation.cone import Limit, project
from polytome.errors import ConvergenceError
from polytome.linalg.forms import unit_rows
from polytome.models.choice.latent.likelihood import LatentLikelihood, traits_of, weights_of
from polytome.models.choice.likelihoods.base import flat
from polytome.models.choice.sets import sets_of

_MOST_STEPS = 150
# When a climb towards infinity has nothing left to gain, the probabilities that vanish are below this.
_VANISHED = 1e-9
# An eigenvalue of the information under this share of the largest is that of a direction with none.
_FLAT = 1e-10
# A component of a unit vector below this is what rounding left of a zero.
_ROUNDING = 1e-9
# A class with less than this share of an average person is empty.
_LEAST_MEMBERS = 0.1
# Two classes are one if none of their coefficients, which are of order one, differ by this much.
_SAME_TASTES = 1e-3
# The cone of a separation is described by at most so many forms from each block of people, the tightest.
_MOST_CONSTRAINTS = 500


class UnsupportedClassesError(ConvergenceError):
    """The highest peak is no estimate of so many classes."""

    def __init__(self, finding: str) -> None:
        self.finding = finding
        super().__init__(
            f"{finding} Use fewer `classes`, or give `panel` if people made several choices: one choice each says "
            "little about classes."
        )

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self.finding,)


def climb_exactly(likelihood: Likelihood, chunks: Chunks[Chunk], theta: Floats) -> Point:
    """To a peak, or so far towards infinity or along a ridge that nothing is left to gain."""
    for point in islice(ascend(likelihood, chunks, theta), _MOST_STEPS):
        if point.converged:
            break
    return point


def class_sizes(likelihood: LatentLikelihood, theta: Floats, chunks: Chunks[Chunk]) -> tuple[Floats, Floats]:
    """The mean prior probability of each class (C,), and its derivatives in theta (C, size)."""

    def sums(chunk: Chunk) -> tuple[Floats, Floats]:
        traits = traits_of(chunk)
        priors = likelihood.priors(theta, traits)
        weighted = priors * weights_of(chunk)
        gaps = np.eye(len(priors))[:, 1:, None] - priors[1:]
        return weighted.sum(axis=1), flat((weighted[:, None] * gaps) @ traits.T)

    totals, slopes = chunks.reduce(sums)
    return totals / totals.sum(), np.pad(slopes, [(0, 0), (likelihood.first_membership, 0)]) / totals.sum()


def settled(likelihood: LatentLikelihood, chunks: Chunks[Chunk], theta: Floats, within: Constrained) -> Optimum:
    """The estimate at a peak. Under separation theta stays far out, where it predicts as the limit does."""
    point = climb_exactly(within, chunks, theta[within.free])
    theta = within.expand(point.theta)
    _refuse_surplus_classes(likelihood, chunks, theta)
    if point.converged and not _is_flat(point):
        return Optimum(point, limiting=within)
    limit = _limit(likelihood, chunks, theta, within.tied)
    if limit is not None:
        space = np.vstack([np.asarray(limit.space).T, np.eye(likelihood.size)[within.tied]])
        held = Constrained.by_rows(likelihood, space, space @ theta)
        point = climb_exactly(held, chunks, theta[held.free])
        if point.converged and not _is_flat(point):
            return Optimum(point, limit, held)
    raise UnsupportedClassesError(f"The data do not identify {likelihood.classes} classes: the likelihood is flat.")


def _is_flat(point: Point) -> bool:
    amounts = np.linalg.eigvalsh(np.asarray(point.total.information))
    return bool(len(amounts) and amounts[0] <= _FLAT * max(amounts[-1], 1.0))


def _refuse_surplus_classes(likelihood: LatentLikelihood, chunks: Chunks[Chunk], theta: Floats) -> None:
    count, tastes = likelihood.classes, likelihood.split(theta)[0]
    unsupported = f"The data do not support {count} classes: at the best fit,"
    people = chunks.reduce(lambda chunk: max(len(chunk), weights_of(chunk).sum()))
    if class_sizes(likelihood, theta, chunks)[0].min() * people < _LEAST_MEMBERS:
        raise UnsupportedClassesError(f"{unsupported} one class is empty.")
    if any(np.abs(first - second).max() < _SAME_TASTES for first, second in combinations(tastes, 2)):
        raise UnsupportedClassesError(f"{unsupported} one class is a duplicate of another.")


def _limit(likelihood: LatentLikelihood, chunks: Chunks[Chunk], theta: Floats, fixed: Ints) -> Limit | None:
    """The directions that change only probabilities that have vanished, or those of people outside the class."""
    grams = partial(_grams, likelihood, theta)
    of_classes, of_membership = chunks.reduce(lambda chunk: likelihood.summed(grams, chunk))
    is_fixed = np.split(np.isin(np.arange(len(theta)), fixed), likelihood.width * np.arange(1, likelihood.classes + 1))
    space = block_diag(*map(_unmoved, (*of_classes, of_membership), is_fixed))
    if not space.shape[1]:
        return None
    interior = theta @ space

    def tightest(block: Chunk) -> Floats:
        forms = project(_diverging_forms(likelihood, theta, block), space)
        forms = unit_rows(forms[forms @ interior > 0])
        forms = forms[np.unique(np.round(forms, 12) + 0.0, axis=0, return_index=True)[1]]
        return forms[np.argsort(forms @ interior)[:_MOST_CONSTRAINTS]].T

    constraints = np.hstack(list(chunks.results(lambda chunk: likelihood.joined(tightest, chunk)))).T
    return Limit(space, constraints, interior) if len(constraints) else None


def _unmoved(gram: Floats, is_fixed: Bools) -> Floats:
    own = gram[np.ix_(~is_fixed, ~is_fixed)]
    directions = np.eye(len(gram))[:, ~is_fixed] @ (null_space(own, _FLAT) if len(own) else own)
    return np.where(np.abs(directions) < _ROUNDING, 0.0, directions)


def _grams(likelihood: LatentLikelihood, theta: Floats, block: Chunk) -> tuple[Floats, Floats]:
    """The cross-products of the indices that stay finite: in each class (C, P, P), and in membership."""
    x, shares, priors, posteriors, _ = likelihood.by_class(theta, block)
    finite = (shares > _VANISHED) & (posteriors > _VANISHED)[:, None, None]
    odds, is_possible = _odds_forms(likelihood, block, priors)
    kept = odds[is_possible]
    return np.array([x[:, own] @ x[:, own].T for own in finite]), kept.T @ kept


def _odds_forms(likelihood: LatentLikelihood, block: Chunk, priors: Floats) -> tuple[Floats, Bools]:
    """The log odds of a person's likeliest class against each, as forms (C, n, membership), and which are finite."""
    identity = np.eye(likelihood.classes)[:, 1:]
    contrasts = identity[priors.argmax(axis=0)] - identity[:, None]
    forms = contrasts[..., None] * traits_of(block).T[:, None]
    return forms.reshape(*priors.shape, likelihood.size - likelihood.first_membership), priors > _VANISHED


def _diverging_forms(likelihood: LatentLikelihood, theta: Floats, block: Chunk) -> Floats:
    """(k, size): the indices that have run to infinity."""
    x, shares, priors, posteriors, _ = likelihood.by_class(theta, block)
    offset = sets_of(block).offset
    offered = True if offset is None else np.isfinite(offset)
    vanished = (shares <= _VANISHED) & (posteriors > _VANISHED)[:, None, None] & offered
    odds, is_possible = _odds_forms(likelihood, block, priors)
    return block_diag(*(-x[:, own].T for own in vanished), odds[~is_possible])
