"""Confidence limits of predictions and effects."""

import numpy as np
from scipy.special import expit, logit

from polytome.arrays import Floats
from polytome.inference.intervals import critical_value, interval_columns
from polytome.models.prediction.base import Quantity


def wald_columns(estimate: Floats, error: Floats, df: float | None, level: float) -> dict[str, Floats]:
    """The interval columns. A value with no error at all, as under separation, has no test."""
    columns = interval_columns(estimate, error, df, level)
    columns["statistic"][error == 0] = columns["p_value"][error == 0] = np.nan
    return columns


def bounded_columns(
    quantity: Quantity, estimate: Floats, error: Floats, df: float | None, level: float
) -> dict[str, Floats]:
    """The interval columns, with limits that are found on the log or logit scale and so stay in range."""
    columns = wald_columns(estimate, error, df, level)
    low, high = quantity.low, quantity.high
    if low == -np.inf:
        return columns
    margin = critical_value(level, df) * error * np.array([[-1.0], [1.0]])
    with np.errstate(all="ignore"):
        if high == np.inf:
            limits = low + (estimate - low) * np.exp(margin / (estimate - low))
        else:
            width = high - low
            share = ((estimate - low) / width).clip(0, 1)
            limits = low + width * expit(logit(share) + margin / (width * share * (1 - share)))
    exact = (error == 0) | (((estimate <= low) | (estimate >= high)) & ~np.isnan(error))
    columns["conf_low"], columns["conf_high"] = np.where(exact, estimate, limits)
    return columns
