"""Tests that an ordered model's slopes are the same at every cut."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from polytome.arrays import Array, Floats, Ints
from polytome.chunks.threads import map_blocks
from polytome.engine.likelihood import Chunk
from polytome.engine.maximise import maximise
from polytome.engine.variance.base import Procedure
from polytome.errors import ConvergenceError, OptionError
from polytome.families.base import Terms
from polytome.families.links import LINKS
from polytome.families.ordered import Cumulative
from polytome.inference.hypotheses.result import OtherModel, orthonormal, verdict_table, wald_test
from polytome.inference.refit import Maximum, maximum_of, ratio_verdict, restricted
from polytome.linalg.triangles import upper_pairs
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel
from polytome.models.rowwise.predict import Responder
from polytome.models.significance import HypothesisTest, untestable

_NO_MAXIMUM = "The model with free slopes did not converge. Merge sparse levels with `recode`."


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


class Relaxed:
    """The fit's model with a slope per cut for every term. Its theta is a matrix (cuts, features), row by row."""

    def __init__(self, fitted: Fitted[RowModel]) -> None:
        self.fitted, self.sample = fitted, fitted.rows("test_parallel")
        model = fitted.model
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

    def changes(self, maximum: Maximum | None) -> tuple[float, float, int]:
        """The mean and the maximum, over rows, of the largest change in a probability; and the rows that cross."""
        if maximum is None:
            return np.nan, np.nan, 0
        estimate = replace(self.fitted.estimate, theta=maximum.theta, limit=maximum.limit)
        before, after = Responder(self.fitted), Responder(replace(self.fitted, model=self.model, estimate=estimate))
        can_cross = isinstance(self.model.family, Cumulative)

        def of_chunk(chunk: Chunk) -> list[Floats]:
            def of_block(rows: slice) -> Floats:
                block = chunk.take(rows)
                old, new = (responder.predictors(block.x, block.offset) for responder in (before, after))
                change = np.abs(after.response(new).value - before.response(old).value).max(axis=0)
                weights = ~np.isnan(change) * (1.0 if block.weights is None else block.weights)
                crossed = can_cross and (new.eta[1:] < new.eta[:-1]).any(axis=0).sum()
                change = np.nan_to_num(change)
                return np.array([weights @ change, weights.sum(), crossed, change.max(initial=0.0)])

            return list(map_blocks(of_block, len(chunk), after.likelihood.block_rows(True)))

        sums = np.array(self.sample.compact.reduce(of_chunk))
        return sums[:, 0].sum() / sums[:, 1].sum(), sums[:, 3].max(), int(sums[:, 2].sum())

    def wald_tests(self, groups: list[list[str]], brant: bool) -> list[HypothesisTest]:
        """Cumulative models are tested on a binary fit at each cut, which exists even where free curves would cross."""
        model, sample, family = self.model, self.sample, self.model.family
        variance = self.fitted.variance
        if isinstance(family, Cumulative) and (brant or variance.holds_under_misfit):
            family = _SeparateCuts(family.labels, family.link)
        likelihood = replace(model, family=family).likelihood
        try:
            optimum = maximise(likelihood, sample.compact, self.start, sample.pilot)
        except ConvergenceError:
            return [untestable(len(self.differences(terms)), _NO_MAXIMUM) for terms in groups]
        theta, covariance, mark = optimum.theta, optimum.inverse, partial(optimum.marked, likelihood)
        if variance.holds_under_misfit:
            scores = self.fitted.scores(likelihood, theta, covariance, sample.chunks.view(mark))
            variance = variance.estimate(variance.specification, replace(scores, parameters=len(theta)), None)
        elif isinstance(family, _SeparateCuts):
            joint = replace(model, family=replace(family, joint=True)).likelihood
            information = joint.total(theta, sample.compact.view(mark), True).information
            variance = variance.with_covariance(covariance @ information @ covariance)
        else:
            variance = variance.with_covariance(covariance)
        at = OtherModel(theta, variance, optimum.limit)
        return [wald_test(self.fitted, self.differences(terms), at=at) for terms in groups]


def _method(fitted: Fitted[RowModel], method: str | None) -> str:
    cumulative = isinstance(fitted.model.family, Cumulative)
    if method is None:
        if not fitted.variance.allows(Procedure.LIKELIHOOD_RATIO):
            return "wald"
        return "brant" if cumulative else "lr"
    if method != "wald":
        test = "Brant's test" if method == "brant" else "A likelihood-ratio test"
        fitted.variance.require(Procedure.LIKELIHOOD_RATIO, test, "method='wald'")
    if method == "brant" and not cumulative:
        raise OptionError("Brant's test is for cumulative models. Use method='lr'.")
    return method


def parallel_table(fitted: Fitted[Any], method: str | None = None) -> Any:
    model = fitted.model
    if not isinstance(model, RowModel) or model.outcome.reading != "ordinal":
        raise OptionError(f"test_parallel is for ordered models, and this is a {model.specification.model} model.")
    if len(model.outcomes) < 3:
        raise OptionError("An outcome with two levels has one cut, so there are no slopes to compare.")
    chosen, relaxed = _method(fitted, method), Relaxed(fitted)
    if not relaxed.columns:
        raise OptionError("No term has parallel slopes, so there is nothing to test. Take one out of `nonparallel`.")
    groups = [list(relaxed.columns), *([term] for term in relaxed.columns)]
    maxima = [relaxed.freed(terms) for terms in groups]
    changes = np.array([relaxed.changes(maximum) for maximum in maxima])
    if chosen == "lr":
        verdicts = []
        own = Maximum(fitted.estimate.theta, fitted.estimate.value, fitted.estimate.limit)
        for terms, maximum, crossed in zip(groups, maxima, changes[:, 2], strict=True):
            df = (len(model.outcomes) - 2) * sum(len(relaxed.columns[term]) for term in terms)
            verdict = untestable(df, _NO_MAXIMUM) if maximum is None else ratio_verdict(maximum, own, df)
            note = "The freed curves cross in some rows, which overstates the statistic." if crossed else verdict.note
            verdicts.append(verdict._replace(note=note))
    else:
        verdicts = relaxed.wald_tests(groups, chosen == "brant")
        if fitted.variance.allows(Procedure.LIKELIHOOD_RATIO):
            verdicts = [v._replace(note=f"{v.note} Try method='lr'.") if v.note else v for v in verdicts]
    labels = {"term": ["All", *relaxed.columns]}
    return verdict_table(labels, verdicts, chosen, mean_change=changes[:, 0], max_change=changes[:, 1])
