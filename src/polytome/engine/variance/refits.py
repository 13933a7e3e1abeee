"""The estimates of all the replicates of a fit."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.engine.separation.cone import Limit


@dataclass(frozen=True)
class Refits:
    thetas: Floats
    """(replicates, size). NaN for one that has no maximum."""
    limits: Mapping[int, Limit]
    """For those that were found to be separated or to lack a level. The others have the full fit's, if it has one."""
    gradients: Floats | None = None
    """(replicates, size), at the full fit. A model file holds none of these three."""
    shares: Floats | None = None
    """Each one's total weight, over that of the full sample."""
    checksums: Floats | None = None
    """Of a survey's replicate weights, where the fit shares them with the user's data."""

    @property
    def found(self) -> Bools:
        return np.asarray(~np.isnan(self.thetas).any(axis=1))

    def variance_scales(self, scales: Floats) -> Floats:
        """The multipliers of the replicates that were found, which also stand for the others."""
        return scales[self.found] * (scales.sum() / scales[self.found].sum())
