"""Starts for a mixture, whose peaks differ in which rows its logit gives to which part."""

from typing import NamedTuple

import numpy as np

from polytome.arrays import Bools, Floats, Ints
from polytome.engine.likelihood import Clues


class _Ramp(NamedTuple):
    level: float
    """The logit at a column's mean."""
    rise: float
    """Per standard deviation."""


_GENTLE = _Ramp(-1.0, 2.0)
_IN_THE_TAIL = _Ramp(-6.0, 4.0)
# A logit for everyone: about a quarter of the rows in the first part.
_LEVEL = -1.0
# A switch that is already steep may do better still as a step.
_SHARPER = 4
# Each column adds four starts.
_MOST_COLUMNS = 6
# In simulations, ramps found higher peaks only where the logit's constant had a standard error near 1, or above.
_FIRM_ERROR = 0.4


def switch_starts(clues: Clues, own: Bools, features: Ints, numeric: Ints) -> list[Floats]:
    """The best place so far, with other values for the switch's `own` parameters.

    `features` gives each parameter's feature, and `numeric` the feature of each of the first covariates.
    """
    best, spread = clues.best, clues.spread
    constant = own & (features == 0)
    slopes = own & ~constant
    if constant.any() and clues.errors[constant][0] < _FIRM_ERROR:
        # The mixture is beyond doubt. But if both ends of a column favour one part, the opposite slope is a peak too.
        return [np.where(slopes, -best, best)] if slopes.any() else []
    rest = np.where(own, 0.0, best)
    no_slopes = np.where(own, 0.0, clues.start)
    starts = [rest + _LEVEL * constant, np.where(own, _SHARPER * best, best)]
    # Two values have no ramp between them.
    graded = spread.deviation**2 < 0.99 * spread.greatest_variance
    for column in np.flatnonzero(np.isin(numeric, features[own]) & graded[: len(numeric)])[:_MOST_COLUMNS]:
        slope = own & (features == numeric[column])
        standardised = (slope - spread.mean[column] * constant) / spread.deviation[column]
        for sign in (1, -1):
            # The other part's slopes may have explained the same rows, and would draw the climb back.
            starts.append(no_slopes + _GENTLE.level * constant + sign * _GENTLE.rise * standardised)
            starts.append(rest + _IN_THE_TAIL.level * constant + sign * _IN_THE_TAIL.rise * standardised)
    return starts
