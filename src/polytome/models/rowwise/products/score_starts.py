"""Where the other peaks of a model that gives each level a score tend to hide."""

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.engine.likelihood import Clues


def tied_score_starts(clues: Clues, is_score: Bools) -> list[Floats]:
    """A far row goes to the level with the highest or lowest score. Tying its own level with that one excuses it."""
    if clues.trimmed is None:
        return []
    return [np.where(is_score, end, clues.trimmed) for end in (0.0, 1.0)]
