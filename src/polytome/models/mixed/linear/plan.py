"""How a linear mixed model is solved, and the covariance of its estimates."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import block_diag

from polytome.arrays import Floats
from polytome.engine.likelihood import Total
from polytome.engine.newton.point import Point
from polytome.engine.optimum import Optimum
from polytome.engine.variance.satterthwaite import Satterthwaite
from polytome.errors import DataError
from polytome.linalg.cholesky import Solver
from polytome.models.gather import Gathered
from polytome.models.mixed.learning import check_variation
from polytome.models.mixed.linear.climb import Climber, Peak
from polytome.models.mixed.linear.likelihood import LinearLikelihood
from polytome.models.mixed.linear.model import LinearMixedModel
from polytome.models.mixed.plan import RandomEffectsPlan
from polytome.models.plan import Solution
from polytome.models.rowwise.plan import RowPlan


class LinearMixedPlan(RandomEffectsPlan[LinearMixedModel]):
    model_class = LinearMixedModel

    @staticmethod
    def solve(model: LinearMixedModel, gathered: Gathered) -> Solution[LinearMixedModel]:
        plain = RowPlan.solve(model.fixed, gathered)
        linear = model.with_fixed(plain.model)
        likelihood, rough = linear.likelihood, plain.optimum.theta
        if gathered.nobs <= len(rough) + 1:
            raise DataError(
                f"{len(rough):,} coefficients leave too few of the {gathered.nobs:,.0f} rows to estimate the "
                "variances. Use fewer terms."
            )
        check_variation(linear, plain.sample.chunks)
        chunks = plain.sample.chunks
        peaks = Climber(likelihood, chunks, chunks.map(partial(likelihood.products, rough))).peaks()
        best, *others = (_optimum(likelihood, rough, peak) for peak in peaks)
        sample = replace(plain.sample, compact=chunks, pilot=None, start=likelihood.start(rough))
        linear = linear.at(best.theta)
        variance = None if linear.specification.cluster else _variance(linear, best, peaks[0])
        return Solution(linear, sample, replace(best, other_peaks=tuple(others)), plain.notes, variance=variance)


def _optimum(likelihood: LinearLikelihood, rough: Floats, peak: Peak) -> Optimum:
    """The coefficients' covariance is (X'V⁻¹X)⁻¹, as is usual. They are taken as uncorrelated with the variances."""
    criterion, fixed = peak.criterion, len(rough)
    theta = np.concatenate([rough + criterion.coefficients, peak.entries, [criterion.log_sigma]])
    joint = np.asarray(criterion.total(criterion.coefficients, criterion.log_sigma).information)
    across = joint[fixed:, :fixed] * np.exp(criterion.log_sigma)
    information = block_diag(joint[:fixed, :fixed], joint[fixed:, fixed:] - across @ criterion.inverse @ across.T)
    free = np.ones(len(theta), bool)
    for factor, place in zip(likelihood.factors, likelihood.places, strict=True):
        free[place] = factor.cholesky(theta[place])[:, factor.entries[1]].any(axis=0)
    step = np.zeros(len(theta))
    total = Total(peak.value, step, information)
    return Optimum(Point(theta, total, Solver(information, free), step, peak.last_step, peak.iterations, True))


def _variance(model: LinearMixedModel, optimum: Optimum, peak: Peak) -> Satterthwaite:
    covariance, inverse = optimum.inverse, peak.criterion.inverse
    fixed = slice(len(inverse))
    by_entry = -inverse @ peak.criterion.squares.slopes[:, :-1, :-1] @ inverse * np.exp(2 * peak.criterion.log_sigma)
    slopes = np.concatenate([by_entry, 2 * covariance[None, fixed, fixed]])
    variances, axes = np.linalg.eigh(covariance[fixed.stop :, fixed.stop :])
    changes = np.zeros((len(slopes), *covariance.shape))
    changes[:, fixed, fixed] = np.tensordot((axes * np.sqrt(variances.clip(0))).T, slopes, 1)
    variance = Satterthwaite(model.specification, covariance, changes=tuple(changes))
    least = np.min(np.asarray(variance.of_forms(np.eye(fixed.stop, len(covariance))).df), initial=peak.criterion.df)
    return replace(variance, df=float(least))
