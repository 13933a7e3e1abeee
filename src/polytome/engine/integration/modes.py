"""The likeliest random effects of many independent groups, by Newton's method on all of them at once.

A group's effects are b = L u with u standard normal, so its log posterior is h(u) = g(L u) - u'u / 2, where g is the
log-likelihood of its outcomes given b. Groups are the last axis.
"""

from collections.abc import Callable
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from polytome.arrays import Floats
from polytome.linalg.stacks import between, inverse_root, solved

# In posterior standard deviations. The curvature at the mode enters the likelihood, so its error is of this order.
_TOLERANCE = 1e-9
# A step this short squares the error, so one that still does not shrink is rounding.
_NEAR = 1e-6
# Draws that are centred this near a mode give the same answers, to the digits that a fit promises.
_NEAR_ENOUGH = 1e-5
# Effects are logits or logarithms. A longer step comes from a flat spot, and could overflow.
_LONGEST_STEP = 4.0
_MOST_STEPS = 100
_MOST_HALVINGS = 40
_ROUNDING = 1e-11


class Conditional(Protocol):
    """Each group's log-likelihood given its effects, with derivatives in those."""

    @property
    def value(self) -> Floats:
        """(G,)"""

    @property
    def gradient(self) -> Floats:
        """(q, G)"""

    @property
    def information(self) -> Floats:
        """(q, q, G)"""


C = TypeVar("C", bound=Conditional, covariant=True)


class Posterior(NamedTuple, Generic[C]):
    """The normal approximation of each group's u, given its outcomes."""

    cholesky: Floats
    """L"""
    mode: Floats
    """(q, G)"""
    root: Floats
    """(q, q, G): the upper triangular S for which S S' is the inverse curvature."""
    height: Floats
    """(G,): h at the mode."""
    conditional: C
    """At the mode."""


def find_modes(conditional: Callable[[Floats], C], cholesky: Floats, start: Floats) -> Posterior[C] | None:
    """`conditional` takes effects b (q, G). The answer is None if some group has no finite likelihood or no peak."""
    found = _climbed(conditional, cholesky, start)
    return _climbed(conditional, cholesky, np.zeros_like(start)) if found is None and start.any() else found


def approach_modes(
    conditional: Callable[[Floats], C], cholesky: Floats, groups: int, steps: int
) -> Posterior[C] | None:
    """Where some steps from zero lead. They are the same for a group in any company, and need only be near its mode."""
    return _climbed(conditional, cholesky, np.zeros((len(cholesky), groups)), steps)


def _climbed(
    conditional: Callable[[Floats], C], cholesky: Floats, u: Floats, enough: int | None = None
) -> Posterior[C] | None:
    identity = np.eye(len(cholesky))[:, :, None]

    def evaluated(u: Floats) -> tuple[C, Floats]:
        at = conditional(cholesky @ u)
        return at, at.value - (u * u).sum(axis=0) / 2

    at, height = evaluated(u)
    last_distance = np.inf
    for taken in range(_MOST_STEPS):
        root, definite = inverse_root(identity + between(cholesky, at.information))
        gradient = cholesky.T @ at.gradient - u
        step = solved(root, gradient)
        distances = np.sqrt(np.abs((gradient * step).sum(axis=0)))
        distance = distances.max(initial=0.0)
        if not np.isfinite(distance + height.sum()):
            return None
        if taken == enough or (enough and distance < _NEAR_ENOUGH):
            return Posterior(cholesky, u, root, height, at)
        if distance < _TOLERANCE or last_distance / 2 < distance < _NEAR:
            return Posterior(cholesky, u, root, height, at) if definite.all() else None
        last_distance = distance
        if enough:
            # A group stops by its own distance, so that its company changes nothing.
            step *= distances >= _NEAR_ENOUGH
        step /= np.maximum(np.abs(cholesky @ step).max(axis=0) / _LONGEST_STEP, 1.0)
        # Near the top, the height has too few digits to show a rise.
        floor = np.where(distances**2 < _NEAR, -np.inf, height - _ROUNDING * np.abs(height))
        for _ in range(_MOST_HALVINGS):
            at, height = evaluated(u + step)
            if (rose := height >= floor).all():
                break
            step = np.where(rose, step, step / 2)
        else:
            return None
        u = u + step
    return None
