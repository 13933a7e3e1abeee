"""Intraclass correlations: that of two observations in one group, given their predictors.

It is the share of the variance that the group's effect, and those of groups that hold it, make. Where effects have
slopes, it is for rows in which those are zero.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.design.numbering import INTERCEPT
from polytome.engine.integration.hermite import hermite_rule
from polytome.engine.likelihood import Chunk
from polytome.errors import OptionError
from polytome.models.fitted import Fitted
from polytome.models.mixed.structure import MixedStructure

_POINTS = 41
_STEP = 1e-5

Correlation = Callable[[Floats, float, float], float]
"""From theta, the variance of the effects that two observations share, and that of their other effects."""


class Intraclass(NamedTuple):
    group: str
    equation: str | None
    scale: str
    value: float
    gradient: Floats


def intraclass_correlations(fitted: Fitted[MixedStructure]) -> list[Intraclass]:
    model, theta = fitted.model, fitted.estimate.theta
    scale, correlation = _scale(fitted)
    if slopes := [name for factor in model.factors for name in factor.column_names if name != INTERCEPT]:
        scale += f", where {' = '.join(dict.fromkeys(slopes))} = 0"

    def of_theta(theta: Floats) -> Floats:
        variances = _intercept_variances(model, theta)
        values = []
        for factor in model.factors:
            shares = [other is factor or other.name in factor.within for other in model.factors]
            pairs = zip(variances[shares].sum(axis=0), variances[np.logical_not(shares)].sum(axis=0), strict=True)
            values += [correlation(theta, *pair) for pair in pairs]
        return np.array(values)

    steps = _STEP * np.diag(theta > model.likelihood.lower + _STEP)
    gradients = np.array([of_theta(theta + step) - of_theta(theta - step) for step in steps]).T / (2 * _STEP)
    equations = list(dict.fromkeys(effect.equation for effect in model.reported(theta)[0].effects))
    keys = [(factor.name, equation) for factor in model.factors for equation in equations]
    rows = zip(keys, of_theta(theta).tolist(), gradients, strict=True)
    return [Intraclass(*key, scale, value, gradient) for key, value, gradient in rows]


def _intercept_variances(model: MixedStructure, theta: Floats) -> Floats:
    """(factors, equations)"""
    variances = np.zeros((len(model.factors), model.directions.shape[1]))
    for row, reported in zip(variances, model.reported(theta), strict=True):
        if INTERCEPT in reported.factor.column_names:
            is_intercept = [effect.term == INTERCEPT for effect in reported.effects]
            row[:] = (reported.root(theta)[is_intercept] ** 2).sum(axis=1)
    return variances


def _scale(fitted: Fitted[MixedStructure]) -> tuple[str, Correlation]:
    model, family = fitted.model, fitted.model.family
    if not any(INTERCEPT in factor.column_names for factor in model.factors):
        raise OptionError("An intraclass correlation needs a random intercept. Add one, or see `coef` for the slopes.")
    if (error := model.error_term) is not None:
        sd = partial(model.residual_sd, weight_unit=fitted.weight_unit)
        return error.scale, lambda theta, shared, other: shared / (shared + other + error.variance * sd(theta) ** 2)
    if family.categories:
        raise OptionError(
            f"The model ({family.title}) has no one latent variable with a finite variance, and so no intraclass "
            "correlation. See the standard deviations in `coef`, or use a cumulative or binary logit."
        )
    if fitted.estimate.limit is not None:
        raise OptionError("Some estimates are infinite, so the average row has no intraclass correlation.")
    return "outcome, at the average row", partial(_of_outcomes, model, *_average_row(fitted))


def _average_row(fitted: Fitted[MixedStructure]) -> tuple[Floats, Floats]:
    """The average predictors are `forms @ theta + offset`: (M, fixed parameters) and (M,)."""
    layout, storage = fitted.model.fixed.layout, fitted.model.design.storage

    def sums(chunk: Chunk) -> Floats:
        weights = np.ones(len(chunk)) if chunk.weights is None else chunk.weights
        offset = 0.0 if chunk.offset is None else weights @ chunk.offset
        return np.append(storage.collect(chunk.matrix.sums(weights[None]))[0], offset)

    totals = fitted.rows("the intraclass correlation of counts").chunks.reduce(sums)
    means = totals / totals[0]
    return layout.loadings[:, layout.equations] * means[layout.features], layout.offset_loadings * means[-1]


def _of_outcomes(
    model: MixedStructure, forms: Floats, offset: Floats, theta: Floats, shared: float, other: float
) -> float:
    """The correlation of two outcomes themselves, as in Leckie and others (2020)."""
    nodes, log_weights = hermite_rule(_POINTS, 2)
    moves = np.sqrt([shared, other]) @ nodes
    eta = (forms @ model.likelihood.fixed(theta) + offset)[:, None] + model.directions * moves
    weights = np.exp(log_weights).reshape(_POINTS, _POINTS)
    means = model.family.response(eta).value.reshape(weights.shape)
    deviations = means - (weights * means).sum()
    between = ((weights * deviations).sum(axis=1) ** 2 / weights.sum(axis=1)).sum() if shared else 0.0
    return float(between / (weights * (deviations**2 + model.family.variance(eta).reshape(weights.shape))).sum())
