"""Where the other peaks of a model that gives each level a score tend to hide."""

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.engine.likelihood import Clues

# The scores run from 0 to 1, so a standard error above this leaves even their order in doubt.
_VAGUE = 0.5
# Columns are of order one, so this changes the odds some twenty thousand times.
_STEEP = 10.0
# Each column adds two starts.
_MOST_COLUMNS = 6


def score_starts(clues: Clues, is_score: Bools, is_slope: Bools) -> list[Floats]:
    return [*_tied_scores(clues, is_score), *_steep_slopes(clues, is_score, is_slope)]


def _steep_slopes(clues: Clues, is_score: Bools, is_slope: Bools) -> list[Floats]:
    """Where few rows decide, one steep slope may all but separate the anchor from the other levels, which are alike."""
    if not (clues.errors[is_score] > _VAGUE).any():
        return []
    level = np.where(is_slope | is_score, 0.0, clues.start)
    places = np.arange(len(level))
    columns = np.flatnonzero(is_slope)[:_MOST_COLUMNS]
    return [np.where(places == own, slope, level) for own in columns for slope in (_STEEP, -_STEEP)]


def _tied_scores(clues: Clues, is_score: Bools) -> list[Floats]:
    """A far row goes to the level with the highest or lowest score. Tying its own level with that one excuses it."""
    if clues.trimmed is None:
        return []
    return [np.where(is_score, end, clues.trimmed) for end in (0.0, 1.0)]
