"""Tests that an ordered model's slopes are the same at every cut."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from polytome.arrays import Array, Floats, Ints
from polytome.chunks.threads import map_blocks, serial_blas
from polytome.design.outcomes.categories import Ordinal
from polytome.engine.likelihood import Chunk
from polytome.engine.maximise import maximise
from polytome.engine.variance.base import Procedure
from polytome.errors import ConvergenceError, OptionError
from polytome.families.base import Family
from polytome.families.categories.ordered import Cumulative
from polytome.families.links import LINKS
from polytome.families.records import Terms
from polytome.inference.hypotheses.result import OtherModel, results_table, wald_test
from polytome.inference.labels import labels_of
from polytome.inference.refit import Maximum, compare_maxima, maximum_of, restricted
from polytome.inference.specific.narrowing import narrowed
from polytome.linalg.forms import orthonormal
from polytome.linalg.triangles import upper_pairs
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel
from polytome.models.rowwise.prediction.responses import FittedResponse
from polytome.models.significance import HypothesisTest, untestable

_NO_MAXIMUM = "The model with free slopes did not converge. Merge sparse levels with `recode`."
_UNEQUAL_SPREAD = "Try `scale` for unequal spread, or `nonparallel`."
_LEVEL = 0.05


@dataclass(frozen=True)
class _SeparateCuts(Cumulative):
    """A binary model of Y <= j at each cut, as if they were independent.

    With `joint`, the information is instead the expected product of their scores, which is Brant's covariance.
    """

    joint: bool = False

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        cuts = np.arange(len(self.labels) - 1)
        return upper_pairs(len(cuts)) if self.joint else (cuts, cuts)

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        link = LINKS[self.link]
        value, first, curvature = link.log_bernoulli(np.arange(len(eta))[:, None] >= y, eta, information)
        if self.joint:
            low, high = self.pairs
            curvature = -link.log_survival(eta, False).first[low] * link.log_cdf(eta, False).first[high]
            curvature[~(np.isfinite(eta[low]) & np.isfinite(eta[high]))] = 0
        return Terms(value.sum(axis=0), first, curvature)

    def recession_signs(self, y: Array, eta: Floats) -> Floats:
        return np.where(np.arange(len(eta))[:, None] >= y, 1.0, -1.0)


class Changes(NamedTuple):
    """What freeing slopes does to the predictions, judged by the largest change in any of a row's probabilities."""

    mean: float
    largest: float
    crossed: int
    """The number of rows in which the freed curves cross."""


def _ordered(fitted: Fitted[Model]) -> Fitted[RowModel]:
    refusal = fitted.model.refusal("test_parallel", "ordered models")
    if isinstance(fitted.model.outcome, Ordinal):
        refusal = OptionError(
            f"test_parallel is for models with parallel slopes, and this one ({fitted.model.title}) has none. "
            "Use `lr_test`: a fit with `scale` against one with `nonparallel` too, a stereotype model against "
            "`multinomial`."
        )
    return narrowed(fitted, RowModel, refusal, offering="test_parallel")


def _separate_cuts(family: Family) -> _SeparateCuts | None:
    """Brant's binary fit at each cut, which only a cumulative model has."""
    return _SeparateCuts(family.labels, family.link) if isinstance(family, Cumulative) else None


class Relaxed:
    """The fit's model with a slope per cut for every term. Its theta is a matrix (cuts, features), row by row."""

    def __init__(self, fitted: Fitted[Model]) -> None:
        self.fitted = _ordered(fitted)
        model = self.fitted.model
        self.sample = fitted.rows("test_parallel")
        everything = [term.name for term in model.schema.terms]
        self.model = replace(model, nonparallel=tuple(everything))
        self.features = self.model.layout.wide[-1]
        self.columns = {
            term.name: columns
            for term in model.schema.terms
            if term.name not in model.nonparallel and (columns := np.intersect1d(term.features, self.features).tolist())
        }
        self.start = self._embedded(fitted.estimate.theta if fitted.estimate.limit is None else self.sample.start)

    def _embedded(self, theta: Floats) -> Floats:
        layout = self.fitted.model.layout
        equations = np.zeros((layout.loadings.shape[1], self.model.schema.size))
        equations[layout.equations, layout.features] = theta
        return (equations[1:] - equations[0])[:, self.features].ravel()

    def differences(self, terms: list[str]) -> Floats:
        """Forms that are zero where these terms have the same slopes at all cuts."""
        if not terms:
            return np.zeros((0, len(self.start)))
        slopes = self.model.design.to_user(sparse=False)[[column for term in terms for column in self.columns[term]]]
        steps = np.diff(np.eye(len(self.model.outcomes) - 1), axis=0)
        return np.kron(steps, orthonormal(slopes[:, self.features])[0])

    def freed(self, terms: list[str]) -> Maximum | None:
        """The maximum with only these terms freed, if it can be found."""
        likelihood = restricted(self.model.likelihood, self.differences([t for t in self.columns if t not in terms]))
        try:
            optimum = maximise(likelihood, self.sample.compact, self.start[likelihood.free], self.sample.pilot)
        except ConvergenceError:
            return None
        return maximum_of(likelihood, optimum)

    def changes(self, maximum: Maximum | None) -> Changes:
        if maximum is None:
            return Changes(np.nan, np.nan, 0)
        estimate = replace(self.fitted.estimate, theta=maximum.theta, limit=maximum.limit)
        before, after = (
            FittedResponse(self.fitted),
            FittedResponse(replace(self.fitted, model=self.model, estimate=estimate)),
        )
        can_cross = self.model.family.cuts_can_cross

        def of_chunk(chunk: Chunk) -> list[Floats]:
            def of_block(rows: slice) -> Floats:
                block = chunk.take(rows)
                old, new = (response.predictors(block.matrix, block.offset) for response in (before, after))
                change = np.abs(after.response(new).value - before.response(old).value).max(axis=0)
                weights = ~np.isnan(change) * (1.0 if block.weights is None else block.weights)
                crossed = can_cross and (new.eta[1:] < new.eta[:-1]).any(axis=0).sum()
                change = np.nan_to_num(change)
                return np.array([weights @ change, weights.sum(), crossed, change.max(initial=0.0)])

            return list(map_blocks(of_block, len(chunk), after.likelihood.block_rows(True)))

        totals, weights, crossed, largest = np.array(self.sample.compact.reduce(of_chunk)).T
        return Changes(totals.sum() / weights.sum(), largest.max(), int(crossed.sum()))

    def ratio_test(self, terms: list[str], maximum: Maximum | None, crossed: int) -> HypothesisTest:
        """The fit against `maximum`, in which these terms are freed."""
        df = (len(self.model.outcomes) - 2) * sum(len(self.columns[term]) for term in terms)
        if maximum is None:
            return untestable(df, _NO_MAXIMUM)
        estimate = self.fitted.estimate
        test = compare_maxima(maximum, Maximum(estimate.theta, estimate.value, estimate.limit), df)
        if crossed:
            return test._replace(note="The freed curves cross in some rows, which overstates the statistic.")
        return test

    def wald_tests(self, groups: list[list[str]], brant: bool) -> list[HypothesisTest]:
        """Cumulative models are tested on a binary fit at each cut, which exists even where free curves would cross."""
        model, sample, variance = self.model, self.sample, self.fitted.variance
        cuts = _separate_cuts(model.family) if brant or variance.holds_under_misfit else None
        likelihood = replace(model, family=cuts or model.family).likelihood
        try:
            optimum = maximise(likelihood, sample.compact, self.start, sample.pilot)
        except ConvergenceError:
            return [untestable(len(self.differences(terms)), _NO_MAXIMUM) for terms in groups]
        theta, covariance, mark = optimum.theta, optimum.inverse, partial(optimum.marked, likelihood)
        if variance.holds_under_misfit:
            scores = self.fitted.scores(likelihood, theta, covariance, sample.chunks.view(mark))
            variance = variance.estimate(variance.specification, replace(scores, parameters=len(theta)), None)
        elif cuts is not None:
            joint = replace(model, family=replace(cuts, joint=True)).likelihood
            information = joint.total(theta, sample.compact.view(mark), True).information
            variance = variance.with_covariance(covariance @ information @ covariance)
        else:
            variance = variance.with_covariance(covariance)
        at = OtherModel(theta, variance, optimum.limit)
        return [wald_test(self.fitted, self.differences(terms), at=at) for terms in groups]


def _method(fitted: Fitted[Model], method: str | None) -> str:
    has_brant = _separate_cuts(_ordered(fitted).model.family) is not None
    if method is None:
        if not fitted.variance.allows(Procedure.LIKELIHOOD_RATIO):
            return "wald"
        return "brant" if has_brant else "lr"
    if method != "wald":
        test = "Brant's test" if method == "brant" else "A likelihood-ratio test"
        fitted.variance.require(Procedure.LIKELIHOOD_RATIO, test, "method='wald'")
    if method == "brant" and not has_brant:
        raise OptionError("Brant's test is for cumulative models. Use method='lr'.")
    return method


@serial_blas()
def parallel_table(fitted: Fitted[Model], method: str | None = None) -> pd.DataFrame:
    if len(_ordered(fitted).model.outcomes) < 3:
        raise OptionError("An outcome with two levels has one cut, so there are no slopes to compare.")
    chosen, relaxed = _method(fitted, method), Relaxed(fitted)
    if not relaxed.columns:
        raise OptionError("No term has parallel slopes, so there is nothing to test. Take one out of `nonparallel`.")
    groups = [list(relaxed.columns), *([term] for term in relaxed.columns)]
    maxima = [relaxed.freed(terms) for terms in groups]
    changes = [relaxed.changes(maximum) for maximum in maxima]
    if chosen == "lr":
        freed = zip(groups, maxima, changes, strict=True)
        tests = [relaxed.ratio_test(terms, maximum, change.crossed) for terms, maximum, change in freed]
    else:
        tests = relaxed.wald_tests(groups, chosen == "brant")
        if fitted.variance.allows(Procedure.LIKELIHOOD_RATIO):
            tests = [test._replace(note=f"{test.note} Try method='lr'.") if test.note else test for test in tests]
    if _separate_cuts(relaxed.model.family) and tests[0].p_value < _LEVEL and not tests[0].note:
        tests[0] = tests[0]._replace(note=_UNEQUAL_SPREAD)
    frame = results_table(
        "Tests of parallel slopes",
        {"term": ["All", *relaxed.columns]},
        tests,
        chosen,
        mean_change=np.array([change.mean for change in changes]),
        max_change=np.array([change.largest for change in changes]),
    )
    frame.attrs["variable_labels"] = labels_of(fitted)
    return frame
