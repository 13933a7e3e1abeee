"""Starts for a mixture, whose peaks differ in which rows its logit gives to which part."""

import numpy as np

from polytome.arrays import Bools, Floats, Ints
from polytome.engine.likelihood import Spread

# The logit at a column's mean, and its rise per standard deviation: the switch turns in the middle, or in the tail.
_RAMPS = ((-1.0, 2.0), (-6.0, 4.0))
# Logits for everyone: half of the rows in each part, and few in the first.
_LEVELS = (0.0, -3.0)
# A switch that is already steep may do better still as a step.
_SHARPER = 4
# Each column adds four starts.
_MOST_COLUMNS = 6


def switch_starts(best: Floats, own: Bools, features: Ints, numeric: Ints, spread: Spread) -> list[Floats]:
    """`best`, with other values for the switch's `own` parameters.

    `features` gives each parameter's feature, and `numeric` the feature of each of the first columns of `spread`.
    """
    constant = own & (features == 0)
    rest = np.where(own, 0.0, best)
    starts = [rest + level * constant for level in _LEVELS]
    starts.append(np.where(own, _SHARPER * best, best))
    columns = np.flatnonzero(np.isin(numeric, features[own]) & (spread.deviation[: len(numeric)] > 0))
    for column in columns[:_MOST_COLUMNS]:
        slope = own & (features == numeric[column])
        standardised = (slope - spread.mean[column] * constant) / spread.deviation[column]
        starts += [rest + level * constant + sign * rise * standardised for level, rise in _RAMPS for sign in (1, -1)]
    return starts
