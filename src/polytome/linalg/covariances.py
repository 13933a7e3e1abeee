"""Parts of a covariance matrix, without filling in one that is kept as a `LowRank`."""

from typing import Any

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.linalg.arrowhead import LowRank


def covariance_among(covariance: Any, places: Ints) -> Floats:
    if isinstance(covariance, LowRank):
        return np.asarray(LowRank(covariance.own[places], covariance.shared[:, places]))
    return np.asarray(covariance[places[:, None], places])


def largest_variance(covariance: Any) -> float:
    if isinstance(covariance, LowRank):
        return float((covariance.own + np.square(covariance.shared).sum(axis=0)).max())
    return float(covariance.diagonal().max())
