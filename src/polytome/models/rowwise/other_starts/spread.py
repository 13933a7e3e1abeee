"""Where the other peaks of a model with an equation for the spread tend to hide."""

import numpy as np

from polytome.arrays import Bools, Floats, Ints
from polytome.engine.likelihood import Clues

# This makes the furthest row's spread some hundred times the others'.
_WIDE = 5.0
# A standard error above this leaves the ratio of two spreads in doubt by a factor of e or so.
_VAGUE = 0.5
# The same for a standard deviation of a column. Twenty rows leave an error of about 0.2.
_VAGUE_TILT = 0.15
# Log spreads this many times the best's are beyond its pull.
_FURTHER = 3.0
# Each column adds two starts.
_MOST_COLUMNS = 6


def spread_starts(clues: Clues, in_spread: Bools, features: Ints, covariates: Ints) -> list[Floats]:
    """`features` are those of each parameter, and `covariates` those that `clues.heavy` counts."""
    starts = []
    no_slopes = np.where(features > 0, 0.0, clues.start)
    if len(clues.heavy) or (clues.errors[in_spread] > _VAGUE).any():
        # With spreads reversed, or further apart, other rows decide the slopes, and may turn them round.
        turned = np.where(features > 0, -clues.best, clues.best)
        starts += [
            np.where(in_spread, 0.0, clues.best),
            np.where(in_spread, -clues.best, no_slopes),
            np.where(in_spread, _FURTHER * clues.best, turned),
        ]
    # A far row is either explained by its location or excused by a great spread, and each makes a peak.
    level = np.where(in_spread, 0.0, clues.best if clues.trimmed is None else clues.trimmed)
    for column in clues.heavy[clues.heavy < len(covariates)]:
        if (own := in_spread & (features == covariates[column])).any():
            # Its spread has to outgrow its location.
            reach = max(clues.reach[column], 1.0)
            wide = (_WIDE + np.log1p(reach * np.abs(level).max())) / reach
            starts += [level + wide * own, level - wide * own]
    for tilt in _vague_tilts(clues, in_spread, features, covariates):
        starts += [no_slopes + tilt, no_slopes - tilt]
    return starts


def _vague_tilts(clues: Clues, in_spread: Bools, features: Ints, covariates: Ints) -> list[Floats]:
    """For each column whose effect on the spread is in doubt, one unit of log spread per standard deviation.

    Where a handful of rows decide, the best so far is no guide to the size, or the sign, of another peak's effect.
    """
    tilts = []
    for feature, deviation in zip(covariates, clues.spread.deviation[: len(covariates)], strict=True):
        own = in_spread & (features == feature)
        if deviation > 0 and (clues.errors[own] * deviation > _VAGUE_TILT).any():
            tilts.append(own / deviation)
    return tilts[:_MOST_COLUMNS]
