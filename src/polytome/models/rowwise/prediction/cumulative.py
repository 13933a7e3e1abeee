"""Sums for the effects of a cumulative model with parallel slopes.

Each cumulative probability has one predictor, so M densities stand for the whole Jacobian (M + 1, M).
"""

import numpy as np

from polytome.arrays import Floats
from polytome.families.links import Link
from polytome.models.rowwise.prediction.sums import EncodedRows, JacobianSums, LevelSums

# A level with a smaller share would lose too many digits as a difference of cumulative sums.
_LEAST_SHARE = 1e-5
# So many densities are found in one step: enough for a quick matrix product, and few enough to stay in cache.
_DENSITIES_AT_ONCE = 250_000


class CumulativeSums:
    def __init__(self, link: Link, cuts: Floats) -> None:
        """`cuts` are the predictors of any one row."""
        self.link = link
        self.gaps = cuts - cuts[0]
        """From the first cut to each, which is the same in every row."""
        # A level gains what passes the cut above it, and loses what passes the one below.
        self.signs = np.eye(len(cuts) + 1, len(cuts)) - np.eye(len(cuts) + 1, len(cuts), -1)

    def slopes(self, block: EncodedRows, tangents: Floats) -> JacobianSums:
        log_cdf, hazard, information = self.link.log_cdf(block.linear.eta, True)
        cdf = np.exp(log_cdf)
        density = (cdf * hazard) @ block.rows.weights
        density_slope = block.by_feature(cdf * (hazard**2 - information))
        along_tangents = tangents.T[:, None, :, None] * density_slope
        return JacobianSums(self.signs * density, self.signs[:, :, None] * along_tangents)

    def levels(self, block: EncodedRows, first_cut: Floats, shifts: Floats) -> LevelSums | None:
        """With each of the `shifts` added to every row's `first_cut`. None if that makes an outcome too rare."""
        weights = block.rows.weights
        people = weights.sum()
        distances = (shifts[:, None] + self.gaps).ravel()
        steps = min(len(distances) * len(weights) // _DENSITIES_AT_ONCE + 1, len(distances))
        below, by_feature = [], []
        for some in np.array_split(distances, steps):
            cdf, density = next(self.link.shifted(first_cut[None], some[None]))
            below.append(np.dot(cdf, weights))
            by_feature.append(block.by_feature(density))
        values = np.diff(np.concatenate(below).reshape(len(shifts), -1), prepend=0.0, append=people)
        if values.min() < _LEAST_SHARE * people:
            return None
        densities = np.concatenate(by_feature).reshape(len(shifts), len(self.gaps), -1)
        in_theta = self.signs @ block.gradients.by_predictor(densities)
        return LevelSums(np.concatenate([values[:, :, None], in_theta], axis=2), self.signs * densities[:, None, :, 0])
