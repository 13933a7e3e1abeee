"""Maxima of a fitted likelihood under linear restrictions, each climbed from a nearby maximum."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.engine.constrained import Constrained
from polytome.engine.extremes import find_tails
from polytome.engine.likelihood import Information, Likelihood
from polytome.engine.maximise import maximise, nearest_maximum
from polytome.engine.newton.ascent import ascend, converge
from polytome.engine.optimum import Optimum
from polytome.engine.peaks import few_rows_decide
from polytome.engine.root_climb import climb_by_roots, finished_by_roots
from polytome.engine.separation.cone import Limit
from polytome.engine.variance.base import Procedure
from polytome.errors import ConvergenceError
from polytome.linalg.cholesky import Solver
from polytome.linalg.forms import Forms, orthonormal, stacked, zeroed_parameters
from polytome.models.base import Model
from polytome.models.fitted import Fitted, Sample
from polytome.models.significance import HypothesisTest, chi_squared, untestable

# A move that costs each person less deviance than this leaves the information much as it was.
_NEAR = 0.02
# Only the height matters in a test, and its error is half the square of the decrement that is left.
_EXACT_HEIGHT = 1e-5
# Two climbs to one height differ by less deviance than this, plus the rounding of a sum of that size.
_CONVERGENCE_ERROR = 1e-6
_ROUNDING = 1e-11
_NO_MAXIMUM = "The restricted model did not converge. Use a Wald test, or a simpler model."


class Maximum(NamedTuple):
    """In the parameters of the unrestricted likelihood."""

    theta: Floats
    value: float
    limit: Limit | None


def restricted(likelihood: Likelihood, forms: Forms, values: Floats | None = None) -> Constrained:
    """The likelihood under independent restrictions, however nearly parallel they are."""
    if (zeroed := zeroed_parameters(forms, values)) is not None:
        return Constrained(likelihood, zeroed, np.zeros(len(zeroed)))
    rows, values = orthonormal(forms, values)
    if np.count_nonzero(rows) == len(rows):
        tied = np.abs(rows).argmax(axis=1)
        return Constrained(likelihood, tied, values / rows[np.arange(len(rows)), tied])
    return Constrained.by_rows(likelihood, rows, values)


def maximum_of(likelihood: Constrained, optimum: Optimum) -> Maximum:
    limit = optimum.limit and replace(optimum.limit, space=likelihood.expand_space(optimum.limit.space))
    return Maximum(likelihood.expand(np.maximum(optimum.theta, likelihood.lower)), optimum.value, limit)


def nearest_restricted(likelihood: Constrained, theta: Floats, information: Information) -> Floats:
    """The free parameters of the restricted point that is closest to theta, as the information measures distance."""
    free = theta[likelihood.free]
    gradient = likelihood.restrict(information @ (theta - likelihood.expand(free)))
    solver = Solver(likelihood.restrict_matrix(information), free > likelihood.lower)
    return np.maximum(free + solver.solve(gradient), likelihood.lower)


class Refitter:
    def __init__(self, fitted: Fitted[Model], purpose: str) -> None:
        self.sample: Sample = fitted.rows(purpose)
        self.likelihood: Likelihood = fitted.model.objective
        self.full = Maximum(fitted.estimate.theta, fitted.estimate.value, fitted.estimate.limit)
        self.people = fitted.people
        self.fitted = fitted

    @cached_property
    def information(self) -> Information:
        """At the full fit or, where that is at infinity, at the safe start."""
        theta = self.full.theta if self.full.limit is None else self.sample.start
        return self.likelihood.total(theta, self.sample.compact, True).information

    @cached_property
    def has_one_ridge(self) -> bool:
        """Whether a restricted maximum can simply be followed from the full one, with no search for other peaks.

        A penalty makes peaks of its own only through far or decisive rows, and its tables need many refits.
        """
        likelihood, chunks = self.likelihood, self.sample.compact
        if not likelihood.penalised:
            return likelihood.concave
        if few_rows_decide(likelihood, chunks, self.full.theta, self.information):
            return False
        return not find_tails(likelihood.covariates, chunks).fences

    def maximum(self, forms: Forms, values: Floats | None = None, near: Floats | None = None) -> Maximum:
        """Under independent restrictions `forms @ theta = values`. `near` is a maximum under similar ones."""
        if not forms.shape[0]:
            return self.full
        likelihood = self._restricted(forms, values)
        found = self._highest(likelihood, values, near)
        if found.limit is not None or (finer := self.fitted.model.finer_likelihood(self.fitted, found.theta)) is None:
            return found
        again = Constrained(finer, likelihood.tied, likelihood.origin, likelihood.coupling)
        return maximum_of(again, nearest_maximum(again, self.sample.compact, found.theta[again.free]))

    def _highest(self, likelihood: Constrained, values: Floats | None, near: Floats | None) -> Maximum:
        sample = self.sample
        if (own := self.fitted.model.restricted_maximum(likelihood, sample)) is not None:
            return maximum_of(likelihood, own)
        nearby = []
        if self.full.limit is None:
            theta = self.full.theta if near is None else near
            with suppress(ConvergenceError):
                nearby.append(nearest_restricted(likelihood, theta, self.information))
                if self.has_one_ridge:
                    return maximum_of(likelihood, self._from_nearby(likelihood, theta, nearby[0]))
                if (peak := self._only_peak(likelihood, nearby[0])) is not None:
                    return maximum_of(likelihood, peak)
        # The safe start may be far from meeting the restrictions, and its projection on them may be impossible.
        starts = [sample.start[likelihood.free]]
        if values is not None and values.any():
            starts.insert(0, nearest_restricted(likelihood, sample.start, self.information))
        for start in starts:
            with suppress(ConvergenceError):
                optimum = maximise(likelihood, sample.compact, start, sample.pilot, nearby)
                return maximum_of(likelihood, self._with_all_digits(likelihood, optimum))
        raise ConvergenceError(_NO_MAXIMUM)

    def followed(self, forms: Forms, values: Floats, near: Floats) -> Maximum:
        """The restricted peak on the same ridge as `near`, which need not be the highest."""
        likelihood = self._restricted(forms, values)
        return maximum_of(
            likelihood, self._from_nearby(likelihood, near, nearest_restricted(likelihood, near, self.information))
        )

    def _restricted(self, forms: Forms, values: Floats | None) -> Constrained:
        """What the user has fixed stays so."""
        if len(fixed := self.fitted.model.fixed_places):
            values = np.append(np.zeros(forms.shape[0]) if values is None else values, self.full.theta[fixed])
            forms = stacked([forms, np.eye(self.likelihood.size)[fixed]])
        return restricted(self.likelihood, forms, values)

    def _from_nearby(self, likelihood: Constrained, theta: Floats, start: Floats) -> Optimum:
        """The maximum that `start` leads to, which is the restricted point nearest to theta."""
        chunks, pilot = self.sample.compact, self.sample.pilot
        if likelihood.penalised:
            points = ascend(likelihood, chunks, start)
            return Optimum(next(point for point in points if point.decrement < _EXACT_HEIGHT))
        if self.fitted.has_stiff_rows:
            if (point := climb_by_roots(likelihood, chunks, start)) is None:
                raise ConvergenceError(_NO_MAXIMUM)
            return Optimum(point)
        move = likelihood.expand(start) - theta
        if move @ (self.information @ move) > _NEAR * self.people:
            return maximise(likelihood, chunks, start, pilot)
        # Rows that the full model does not separate, no restricted model separates.
        guess = None if pilot is None else likelihood.restrict_matrix(self.information)
        return Optimum(converge(likelihood, chunks, start, guess))

    def _only_peak(self, likelihood: Constrained, start: Floats) -> Optimum | None:
        """The peak above `start`, if it needs no search for others, and nor did that of the full model."""
        if not self._has_one_peak:
            return None
        point = converge(likelihood, self.sample.compact, start, likelihood.restrict_matrix(self.information))
        errors = np.sqrt(likelihood.expand_covariance(point.solver.inverse()).diagonal())
        return Optimum(point) if self.likelihood.is_only_peak(likelihood.expand(point.theta), errors) else None

    @cached_property
    def _has_one_peak(self) -> bool:
        solver = Solver(self.information, np.ones(self.likelihood.size, bool))
        if not solver.least_pivot or self.fitted.has_stiff_rows:
            return False
        return self.likelihood.is_only_peak(self.full.theta, np.sqrt(solver.inverse().diagonal()))

    def _with_all_digits(self, likelihood: Constrained, optimum: Optimum) -> Optimum:
        if not self.fitted.has_stiff_rows or optimum.is_root_form or not likelihood.size:
            return optimum
        if (finished := finished_by_roots(likelihood, self.sample.compact, optimum)) is None:
            raise ConvergenceError(_NO_MAXIMUM)
        return finished

    def ratio_test(self, forms: Forms, given: Forms | None = None) -> HypothesisTest:
        """The likelihood-ratio test of `forms @ theta = 0`. In both models, `given @ theta = 0`."""
        try:
            smaller = self.maximum(forms if given is None else stacked([given, forms]))
            larger = self.full if given is None else self.maximum(given)
        except ConvergenceError:
            return untestable(forms.shape[0], "No maximum of the restricted model was found. Use method='wald'.")
        if needs_whole_logliks(self.fitted):
            larger, smaller = self._with_loglik(larger), self._with_loglik(smaller)
        return compare_maxima(larger, smaller, forms.shape[0])

    def _with_loglik(self, maximum: Maximum) -> Maximum:
        there = replace(self.fitted, estimate=replace(self.fitted.estimate, theta=maximum.theta))
        return maximum._replace(value=there.model.loglik_at_estimate(there, maximum.value, self.sample.compact))


def needs_whole_logliks(fitted: Fitted[Model]) -> bool:
    """Whether likelihood ratios are taken from whole log-likelihoods, because the maxima are too large to subtract."""
    is_plain = fitted.estimate.limit is None and not fitted.model.specification.penalty
    is_valid = fitted.variance.allows(Procedure.LIKELIHOOD_RATIO)
    return is_plain and is_valid and fitted.model.loses_digits(fitted.estimate.value)


def against_no_slopes(larger: Maximum, null_value: float, df: int) -> HypothesisTest:
    """The likelihood-ratio test on `Model.null_test_df`."""
    test = compare_maxima(larger, larger._replace(value=null_value), df)
    reason = "Some parameters have no meaning without slopes, so df is that of free slopes, and p is an upper bound."
    return test._replace(note=test.note or reason)


def compare_maxima(larger: Maximum, smaller: Maximum, df: int) -> HypothesisTest:
    statistic = 2 * (larger.value - smaller.value)
    if statistic < -_CONVERGENCE_ERROR - _ROUNDING * abs(larger.value):
        return untestable(df, "The restricted model fits better, so the larger one is at a local maximum.")
    note = None if larger.limit is None else "Separated: the limiting likelihoods are compared."
    return chi_squared(max(statistic, 0.0), df, note)
