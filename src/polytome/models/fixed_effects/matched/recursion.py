"""The exact distribution of a set's events, given their number (Howard 1972; Gail, Lubin and Rubinstein 1981).

Any other placing of the events differs from the observed one by switching as many events off as it switches
non-events on. Let each row switch independently, with the odds that its predictor gives. Going through the events and
then the non-events, the number switched off less the number switched on is a walk that first rises and then falls,
and the placings are the walks that end at zero. The recursion carries the probabilities of that walk.

So every number lies between 0 and 1, and nothing is subtracted: the sums neither overflow in a large set nor cancel
when the observed placing is nearly certain. Arrays are (J, n), for J places in each of n sets.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from polytome.arrays import Floats

# Beyond these log odds the exponential overflows.
_LARGEST_LOG_ODDS = 700.0
# If the walk ends at zero less often than this, terms that matter may have underflowed.
_SAFE_CHANCE = 1e-100
# They narrow any bracket to the last digit.
_BISECTIONS = 64


class _Step(NamedTuple):
    """The heights of the walk at one place."""

    reachable: slice
    before: slice
    """Those from which a switch can still lead back to zero."""
    after: slice


@lru_cache(maxsize=256)
def _steps(rises: int, falls: int) -> list[_Step]:
    steps = []
    for place in range(rises):
        top = min(place + 1, falls)
        steps.append(_Step(slice(min(place, falls) + 1), slice(top), slice(1, top + 1)))
    for left in range(falls, 0, -1):
        top = min(left, rises)
        steps.append(_Step(slice(top + 1), slice(1, top + 1), slice(top)))
    return steps


class Walk:
    """`log_odds` are those of a switch, and minus infinity at an empty place. The first `rises` places are events."""

    def __init__(self, log_odds: Floats, rises: int) -> None:
        self.rises, self.steps = rises, _steps(rises, len(log_odds) - rises)
        self.heights = min(rises, len(log_odds) - rises) + 1
        self._forward(log_odds)
        if not self.total.min(initial=1.0) > _SAFE_CHANCE:
            self._forward(_balanced(log_odds, rises))

    def _forward(self, log_odds: Floats) -> None:
        self.log_odds = log_odds
        odds = np.exp(np.minimum(log_odds, _LARGEST_LOG_ODDS))
        self.stay = 1 / (1 + odds)
        self.switch = odds * self.stay
        chances = np.zeros((self.heights, log_odds.shape[1]))
        chances[0] = 1
        self.switched = []
        """For each place, the chance of each height before it together with a switch there."""
        for step, stay, switch in zip(self.steps, self.stay, self.switch, strict=True):
            self.switched.append(chances[step.before] * switch)
            chances[step.reachable] *= stay
            chances[step.after] += self.switched[-1]
        self.total: Floats = chances[0]
        """The chance of ending at zero."""

    def logliks(self) -> Floats:
        """The logarithm of the observed placing's share: that of the walk with no switch."""
        clipped = np.maximum(self.log_odds - _LARGEST_LOG_ODDS, 0.0).sum(axis=0)
        return np.log(self.stay).sum(axis=0) - clipped - np.log(self.total)

    def expectations(self, x: Floats) -> tuple[Floats, Floats]:
        """Given that the walk ends at zero: each place's chance of a switch, and the expectation (P, J, n) of that
        switch times the sum of x (P, J, n) over the later switches."""
        ahead = np.zeros((1 + len(x), self.heights, len(self.total)))
        ahead[0, 0] = 1 / self.total
        found = np.empty((1 + len(x), *self.stay.shape))
        for place in reversed(range(len(self.steps))):
            step = self.steps[place]
            np.einsum("hn,phn->pn", self.switched[place], ahead[:, step.after], out=found[:, place])
            switched = ahead[:, step.after] * self.switch[place]
            if len(x):
                switched[1:] += x[:, place, None] * switched[0]
            ahead[:, step.reachable] *= self.stay[place]
            ahead[:, step.before] += switched
        return found[0], found[1:]

    def reversed(self) -> "Walk":
        """The same distribution, with the places taken in the opposite order."""
        return Walk(self.log_odds[::-1], len(self.steps) - self.rises)


def _balanced(log_odds: Floats, rises: int) -> Floats:
    """A constant added to a set's predictors changes nothing. This one makes zero the walk's likeliest end."""
    signs = np.where(np.arange(len(log_odds)) < rises, -1.0, 1.0)[:, None]
    high = np.abs(log_odds).max(axis=0, where=np.isfinite(log_odds), initial=0.0) + np.log(len(log_odds)) + 1
    low = -high
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        too_high = (signs * expit(log_odds + signs * middle)).sum(axis=0) > 0
        low, high = np.where(too_high, low, middle), np.where(too_high, middle, high)
    return log_odds + signs * high
