"""A fit with random effects as the row-wise fit of a group whose effects are zero."""

from dataclasses import replace

import numpy as np

from polytome.models.fitted import Fitted
from polytome.models.mixed.rows import FixedPart
from polytome.models.mixed.structure import MixedStructure


def fixed_fit(fitted: Fitted[MixedStructure]) -> Fitted[FixedPart]:
    """Only its model, estimates, variance and rows mean anything."""
    estimate, own = fitted.estimate, slice(fitted.model.fixed.likelihood.size)
    limit = estimate.limit and replace(estimate.limit, space=estimate.limit.space[own])
    return Fitted(
        fitted.model.fixed,
        replace(estimate, theta=estimate.theta[own], at_bound=estimate.at_bound[own], limit=limit),
        fitted.variance.with_covariance(fitted.variance.covariance[own, own]),
        fitted.row_counts,
        loglik=np.nan,
        nobs=fitted.nobs,
        people=fitted.people,
        rank=own.stop,
        weight_unit=fitted.weight_unit,
        sample=fitted.sample,
    )
