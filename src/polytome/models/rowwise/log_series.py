"""The logarithmic-series limit of a zero-truncated negative binomial.

With a quadratic variance and very skewed counts, the likelihood rises for ever as alpha grows and the mean shrinks,
their product staying finite. The family holds alpha still at `INFINITE_ALPHA`, so the limit is one more peak to climb.
With a linear variance, each row reaches that limit on its own as its mean goes to zero.
"""

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.engine.likelihood import Clues
from polytome.families.base import Family
from polytome.families.counts.truncated import INFINITE_ALPHA
from polytome.models.parameters import Layout

LOG_SERIES_NOTE = (
    "alpha = inf: the positive counts are so skewed that the best fit is the negative binomial's limit, the "
    "logarithmic series. The count's intercept is then -inf. Its slopes, their errors and all predictions are those "
    "of the limit."
)
# A best fit with less overdispersion than this is far from the limit, and saves the climb.
_SKEWED_ALPHA = 1.0
# Between here and the limit the likelihood is all but linear in 1 / alpha, and still changes by more than rounding.
_NEARLY_INFINITE_ALPHA = 1e5
# Means some twenty times smaller put most rows near the limit, and still leave a slope to climb.
_LOWER_LOG_MEAN = 3.0
# Far from the limit the counts fix the log mean more closely than this.
_FIRM_ERROR = 0.25


def _level(layout: Layout) -> Floats:
    """The change that adds one to every row's log mean."""
    return ((layout.equations == 0) & np.isin(layout.features, layout.constant_features)).astype(float)


def lower_mean_starts(clues: Clues, layout: Layout, covariates: Ints) -> list[Floats]:
    """With a linear variance, another peak may leave some rows near the limit, and fit the slopes to the rest."""
    level = _level(layout)
    if not (clues.errors[level > 0] > _FIRM_ERROR).any():
        return []
    lower = clues.best - _LOWER_LOG_MEAN * level
    spread = clues.spread
    two_valued = np.isclose(spread.deviation**2, spread.greatest_variance) & (spread.low < spread.high)
    is_indicator = two_valued[: len(covariates)]
    # The reference level may go there alone.
    others_raised = np.zeros(len(level))
    for column in np.flatnonzero(is_indicator):
        own = (layout.equations == 0) & (layout.features == covariates[column])
        others_raised += (own - spread.low[column] * level) / (spread.high[column] - spread.low[column])
    return [lower, lower + _LOWER_LOG_MEAN * others_raised] if is_indicator.any() else [lower]


class LogSeriesLimit:
    """Where the limit lies among a likelihood's parameters. The last of them is alpha."""

    def __init__(self, layout: Layout) -> None:
        self.level = _level(layout)

    @classmethod
    def of(cls, family: Family, layout: Layout) -> "LogSeriesLimit | None":
        """None where there is no such limit. It needs a free alpha, truncation, and a constant to shrink the mean."""
        if not (family.has_infinite_alpha and layout.scalar_bounds):
            return None
        limit = cls(layout)
        return limit if limit.level.any() else None

    def _with_alpha(self, theta: Floats, alpha: float) -> Floats:
        """The point with this alpha, and the same alpha times mean."""
        moved = theta + self.level * np.log(theta[-1] / alpha)
        moved[-1] = alpha
        return moved

    def starts(self, best: Floats) -> list[Floats]:
        return [self._with_alpha(best, INFINITE_ALPHA)] if _SKEWED_ALPHA < best[-1] < INFINITE_ALPHA else []

    def short_of_limit(self, theta: Floats) -> Floats | None:
        return self._with_alpha(theta, _NEARLY_INFINITE_ALPHA) if theta[-1] >= INFINITE_ALPHA else None

    def infinite_directions(self, theta: Floats) -> list[Floats]:
        if theta[-1] < INFINITE_ALPHA:
            return []
        return [-self.level, np.eye(1, len(theta), len(theta) - 1)[0]]
