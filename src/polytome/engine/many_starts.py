"""Rough quasi-Newton climbs from many starts at once, for a likelihood with more peaks than a few starts can find.

Each pass over the rows serves every climb that is still going. Their ends are candidates, as in `engine/peaks`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats

Evaluate = Callable[[Floats], tuple[Floats, Floats]]
"""From parameters (k, size) to their log-likelihoods (k,) and gradients (k, size)."""

_MOST_PASSES = 200
# A climb ends when it has twice in a row expected to gain less log-likelihood than this. Once may be a saddle.
_SMALL_GAIN = 2e-3
# Parameters are of order one, and a longer step lands anywhere.
_LONGEST_STEP = 4.0
_SHORTEST_SHARE = 1e-3


class Ends(NamedTuple):
    """Where the climbs ended, highest first."""

    thetas: Floats
    values: Floats


@np.errstate(all="ignore")
def climb_from_all(evaluate: Evaluate, starts: Floats, inverse: Floats) -> Ends:
    """`inverse` is a guess at the inverse information, which each climb corrects by the BFGS formula."""
    count = len(starts)
    thetas, inverses = starts.copy(), np.tile(inverse, (count, 1, 1))
    values, gradients = evaluate(thetas)
    possible = np.isfinite(values) & np.isfinite(gradients).all(axis=1)
    values[~possible] = -np.inf
    shares, small_gains = np.ones(count), np.zeros(count, np.intp)
    active = np.flatnonzero(possible)
    for _ in range(_MOST_PASSES):
        steps = (inverses[active] @ gradients[active, :, None])[..., 0]
        gains = (steps * gradients[active]).sum(axis=1) / 2
        small_gains[active] = np.where(gains < _SMALL_GAIN, small_gains[active] + 1, 0)
        going = (small_gains[active] < 2) & (shares[active] > _SHORTEST_SHARE)
        active, steps = active[going], steps[going]
        if not len(active):
            break
        steps *= (shares[active] * np.minimum(_LONGEST_STEP / np.abs(steps).max(axis=1), 1.0))[:, None]
        new_values, new_gradients = evaluate(thetas[active] + steps)
        inverses[active] = _corrected(inverses[active], steps, gradients[active] - new_gradients)
        rose = (new_values >= values[active]) & np.isfinite(new_gradients).all(axis=1)
        shares[active] = np.where(rose, 1.0, shares[active] / 2)
        taken = active[rose]
        thetas[taken] += steps[rose]
        values[taken], gradients[taken] = new_values[rose], new_gradients[rose]
    order = np.argsort(-values, kind="stable")
    return Ends(thetas[order], values[order])


def _corrected(inverses: Floats, steps: Floats, falls: Floats) -> Floats:
    """The BFGS update for steps over which the gradient fell by so much. Where it did not fall, nothing changes."""
    curvatures = (steps * falls).sum(axis=1, keepdims=True)
    usable = np.isfinite(curvatures) & (curvatures > 0)
    falls = np.where(usable, falls, 0.0)
    rates = np.where(usable, 1 / curvatures, 0.0)
    images = (inverses @ falls[..., None])[..., 0]
    half = rates * ((1 + rates * (falls * images).sum(axis=1, keepdims=True)) / 2 * steps - images)
    change = steps[:, :, None] * half[:, None, :]
    return inverses + change + change.swapaxes(1, 2)
