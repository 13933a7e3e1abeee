"""Percentile intervals of averaged predictions and effects, from a bootstrap's replicates."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from polytome.inference.effects.averages import averaged, in_each_replicate
from polytome.inference.estimates.sampled import ByReplicates
from polytome.inference.estimates.table import EstimateTable
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.replicates import PERCENTILE_NOTE, bootstrap_refits, percentiles


def averages_frame(
    fitted: Fitted[Model], estimates: Callable[..., EstimateTable], level: float, intervals: str
) -> pd.DataFrame:
    """`estimates` makes the table, given the keyword `average`. Errors and tests do not depend on `intervals`."""
    if intervals == "wald":
        return estimates(average=averaged).frame(level)
    bootstrap_refits(fitted)
    table = estimates(average=averaged)
    joint = table.joint if isinstance(table.joint, ByReplicates) else estimates(average=in_each_replicate).joint
    assert isinstance(joint, ByReplicates)
    numbers = table.numbers(level)
    limits = np.where(np.isfinite(numbers["estimate"]), percentiles(joint.replicates, level), np.nan)
    numbers["conf_low"], numbers["conf_high"] = limits
    frame = table.frame_with(numbers, level, own_limits=True)
    frame.attrs["note"] = f"{frame.attrs.get('note', '')} {PERCENTILE_NOTE}".strip()
    return frame
