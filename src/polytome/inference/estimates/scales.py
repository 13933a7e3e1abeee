"""The scale on which a quantity's interval and test are found."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from polytome.arrays import Floats
from polytome.engine.variance.base import DegreesOfFreedom
from polytome.inference.intervals import interval_columns, margin_of_error

# How far past its range rounding can take a mean, as a share of that range.
_ROUNDING = 1e-9


class IntervalScale(NamedTuple):
    """Limits are found on the log scale above one bound and on the logit scale between two, so they stay in range."""

    low: float = -np.inf
    high: float = np.inf
    null: float | None = 0.0
    """The value that is tested: 0, or 1 for a ratio. With None no test is of interest, and that of 0 is not shown."""

    def columns(self, estimate: Floats, error: Floats, df: DegreesOfFreedom, level: float) -> dict[str, Floats]:
        """The estimate, error, test and limits. A value with no error at all, as under separation, has no test."""
        columns = self._of_ratios(estimate, error, df, level) if self.null else self._plain(estimate, error, df, level)
        columns["statistic"][error == 0] = columns["p_value"][error == 0] = np.nan
        return columns

    def _plain(self, estimate: Floats, error: Floats, df: DegreesOfFreedom, level: float) -> dict[str, Floats]:
        columns = interval_columns(estimate, error, df, level)
        low, high = self.low, self.high
        if low == -np.inf:
            return columns
        margin = margin_of_error(error, df, level) * np.array([[-1.0], [1.0]])
        with np.errstate(all="ignore"):
            if high == np.inf:
                limits = low + (estimate - low) * np.exp(margin / (estimate - low))
            else:
                width = high - low
                share = ((estimate - low) / width).clip(0, 1)
                limits = low + width * expit(logit(share) + margin / (width * share * (1 - share)))
        exact = (error == 0) | (((estimate <= low) | (estimate >= high)) & ~np.isnan(error))
        # A log link can put a probability above one, where this scale has no limits.
        impossible = estimate > high + _ROUNDING * (high - low)
        columns["conf_low"], columns["conf_high"] = np.select([impossible, exact], [np.nan, estimate], limits)
        return columns

    @staticmethod
    def _of_ratios(estimate: Floats, error: Floats, df: DegreesOfFreedom, level: float) -> dict[str, Floats]:
        """A ratio that is not positive has no logarithm, and so no test or interval."""
        with np.errstate(all="ignore"):
            logs = interval_columns(np.log(estimate), error / estimate, df, level)
            limits = {name: np.exp(logs[name]) for name in ("conf_low", "conf_high")}
        return {**logs, "estimate": estimate, "std_error": error, **limits}


DIFFERENCE = IntervalScale()
RATIO = IntervalScale(low=0.0, null=1.0)
