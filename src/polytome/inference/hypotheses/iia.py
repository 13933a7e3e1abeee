"""Tests of the independence of irrelevant alternatives in a multinomial logit: drop an outcome, and compare."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import linalg

from polytome.arrays import Array, Floats
from polytome.engine.likelihood import Chunk
from polytome.engine.variance.base import Procedure
from polytome.errors import ConvergenceError, LimitError, OptionError
from polytome.families.base import Family, Terms
from polytome.families.multinomial import Multinomial
from polytome.inference.coefficients import multinomial_model
from polytome.inference.hypotheses import hausman
from polytome.inference.hypotheses.iia_bootstrap import bootstrap
from polytome.inference.hypotheses.result import verdict_table
from polytome.models.fitted import Fitted
from polytome.models.parameters import Layout
from polytome.models.rowwise.likelihood import RowLikelihood
from polytome.models.rowwise.model import RowModel
from polytome.models.significance import HypothesisTest, untestable

MOST_REPLICATIONS = 1_000_000
# Roughly the nanoseconds that a draw may take: by default, and when the bootstrap is asked for by name.
_DEFAULT_WORK, _MOST_WORK = 1e7, 1e9
_MOST_PRODUCTS = 100_000_000


def _counts(y: Array, outcomes: int) -> Floats:
    return y if y.ndim > 1 else (np.arange(outcomes)[:, None] == y).astype(float)


def _ungrouped(chunk: Chunk) -> Chunk:
    """A row for each outcome that a grouped row has, with its count in the weight."""
    if chunk.y.ndim == 1:
        return chunk
    outcomes, rows = np.nonzero(chunk.y)
    weights = chunk.y[outcomes, rows] * (1.0 if chunk.weights is None else chunk.weights[rows])
    return replace(chunk.take(rows), y=outcomes, weights=weights)


def _without(dropped: int, chunk: Chunk) -> Chunk:
    if chunk.y.ndim > 1:
        y = np.delete(chunk.y, dropped, axis=0)
        return replace(chunk, y=y).take(np.flatnonzero(y.any(axis=0)))
    chunk = chunk.take(np.flatnonzero(chunk.y != dropped))
    return replace(chunk, y=chunk.y - (chunk.y > dropped))


@dataclass(frozen=True)
class _Both(Multinomial):
    """The scores of the full model and of the reduced one, side by side, for their joint sandwich."""

    dropped: int = 0

    def limit(self, eta: Floats, divergence: Array) -> Floats:
        return np.concatenate([eta, divergence])

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        count = len(self.labels)
        full_eta, reduced_eta, full_divergence, reduced_divergence = np.split(
            eta, np.cumsum([count - 1, count - 2, count])
        )
        full, reduced = Multinomial(self.labels), Multinomial(self.labels[1:])
        first = full.terms(y, full.limit(full_eta, full_divergence), False)
        others = np.delete(_counts(y, count), self.dropped, axis=0)
        second = reduced.terms(others, reduced.limit(reduced_eta, reduced_divergence), False)
        return Terms(first.value + second.value, np.concatenate([first.first, second.first]))


class _Comparison:
    """The fit against those that leave an outcome out. All are unpenalised, as the tests' theory requires."""

    def __init__(self, fitted: Fitted[RowModel]) -> None:
        self.fitted, self.model, self.sample = fitted, fitted.model, fitted.rows("test_iia")
        self.count, self.features = len(self.model.outcomes), self.model.layout.wide[0]
        self.reduced = self._likelihood(Multinomial(self.model.outcomes[1:]), self.count - 2)

    def _likelihood(self, family: Family, equations: int) -> RowLikelihood:
        layout = Layout((self.features,) * equations, np.eye(equations), np.zeros(equations))
        return RowLikelihood(family, layout, self.model.design.storage)

    @cached_property
    def full(self) -> hausman.Solution:
        estimate = self.fitted.estimate
        start = estimate.theta if estimate.limit is None else self.sample.start
        return hausman.solve(self.model.likelihood, self.sample.compact, start)

    def mapping(self, dropped: int) -> Floats:
        """From the full parameters to those of the other outcomes, against the first of them."""
        utilities = np.delete(np.eye(self.count)[:, 1:], dropped, axis=0)
        return np.kron(utilities[1:] - utilities[0], np.eye(len(self.features)))

    def refit(self, dropped: int) -> hausman.Solution:
        near = self.sample.start if self.full.flat.size else self.full.theta
        chunks, pilot = self.sample.compact, self.sample.pilot
        reduce = partial(_without, dropped)
        chunks = chunks.map(reduce) if chunks.in_memory else chunks.view(reduce)
        return hausman.solve(self.reduced, chunks, self.mapping(dropped) @ near, pilot and pilot.map(reduce))

    def hausman(self, dropped: int) -> HypothesisTest:
        return hausman.hausman(self.full, self.refit(dropped), self.mapping(dropped))

    def wald(self, dropped: int) -> HypothesisTest:
        """The same gap, over its covariance from the joint sandwich of both fits' scores."""
        full, reduced, mapping, count = self.full, self.refit(dropped), self.mapping(dropped), self.count
        variance, chunks, frequencies = self.fitted.variance, self.sample.chunks, self.fitted.weighting.by_frequency
        if not variance.holds_under_misfit:
            # The model takes the people in a grouped row to be independent, so each has a score.
            chunks, frequencies = self.sample.compact.view(_ungrouped), True

        def marked(chunk: Chunk) -> Chunk:
            divergence = np.zeros((2 * count - 1, len(chunk)), np.int8)
            if full.optimum.limit is not None:
                divergence[:count] = np.asarray(full.marked(chunk).divergence)
            if reduced.optimum.limit is not None:
                others = np.delete(_counts(chunk.y, count), dropped, axis=0)
                divergence[count:] = np.asarray(reduced.marked(replace(chunk, y=others)).divergence)
            return replace(chunk, divergence=divergence)

        both = self._likelihood(_Both(self.model.outcomes, dropped), 2 * count - 3)
        theta, inverse = np.concatenate([full.theta, reduced.theta]), linalg.block_diag(full.inverse, reduced.inverse)
        scores = replace(self.fitted.scores(both, theta, inverse, chunks.view(marked)), frequencies=frequencies)
        covariance = variance.sandwich(scores)
        return hausman.joint_wald(self.fitted, full, reduced, mapping, covariance)

    def small_hsiao(self, seed: int) -> Callable[[int], HypothesisTest]:
        halves = hausman.halves(self.sample.compact.view(_ungrouped), seed)
        one, other = (hausman.solve(self.model.likelihood, half, self.sample.start) for half in halves)

        def test(dropped: int) -> HypothesisTest:
            # Only the whole sample shows whether the model leaves anything to test.
            if not (whole := self.hausman(dropped)).df:
                return whole
            chunks = halves[1].map(lambda chunk: _without(dropped, chunk))
            return hausman.small_hsiao((one, other), self.reduced, chunks, self.mapping(dropped))

        return test

    def bootstrap_work(self) -> float:
        rows, size, count = self.sample.compact.reduce(len), self.fitted.rank, self.count
        if rows * self.model.schema.size**2 > 2 * _MOST_PRODUCTS:
            return np.inf
        return rows * (0.2 * size**2 + 5 * count**2 * (count + 4) + 80 * count) + 5.0 * count * size**3

    def bootstrap(self, replications: int, seed: int) -> tuple[list[HypothesisTest], int]:
        chunks = list(self.sample.compact.results(lambda chunk: chunk))
        x = np.hstack([chunk.x.expanded()[self.features] for chunk in chunks])
        counts = np.hstack([_counts(c.y, self.count) * (1.0 if c.weights is None else c.weights) for c in chunks])
        found = bootstrap(x, np.rint(counts), replications, seed)
        verdicts = [
            HypothesisTest(float(statistic), int(df), float(p_value))
            if df
            else untestable(0, hausman.NOTHING_TO_COMPARE)
            for statistic, df, p_value in zip(found.statistics, found.dfs, found.p_values, strict=True)
        ]
        return verdicts, found.separated


def check_options(fitted: Fitted[Any], method: str | None, replications: int, seed: int) -> None:
    """What any model's IIA test refuses."""
    if replications > MOST_REPLICATIONS:
        raise LimitError(f"replications is {replications:,}, and the limit is {MOST_REPLICATIONS:,}. 999 is usual.")
    if len(fitted.model.outcomes) < 3:
        raise OptionError("With two outcomes no third could be irrelevant, so there is nothing to test.")
    if method not in (None, "wald"):
        procedure = Procedure.MODEL_BOOTSTRAP if method == "bootstrap" else Procedure.LIKELIHOOD_RATIO
        fitted.variance.require(procedure, f"method={method!r}", "method='wald'")
        if method in ("bootstrap", "small-hsiao") and not fitted.rows("test_iia").compact.in_memory:
            raise OptionError(f"method={method!r} needs all rows in memory. Use method='wald', or raise `memory`.")


def iia_table(fitted: Fitted[Any], method: str | None, replications: int, seed: int) -> Any:
    labels = multinomial_model(fitted, "test_iia").outcomes
    check_options(fitted, method, replications, seed)
    comparison = _Comparison(fitted)
    if method is None:
        possible = comparison.sample.compact.in_memory and fitted.variance.allows(Procedure.MODEL_BOOTSTRAP)
        method = "bootstrap" if possible and comparison.bootstrap_work() <= _DEFAULT_WORK else "wald"
    extra = {}
    if method == "bootstrap":
        if comparison.bootstrap_work() > _MOST_WORK:
            raise LimitError("There are too many rows and coefficients for the bootstrap. Use method='wald'.")
        verdicts, separated = comparison.bootstrap(replications, seed)
        extra = {"replications": np.full(len(labels), replications), "separated": np.full(len(labels), separated)}
    else:
        test = comparison.small_hsiao(seed) if method == "small-hsiao" else getattr(comparison, method)
        verdicts = [_attempt(test, dropped) for dropped in range(len(labels))]
    if all(verdict.note == hausman.NOTHING_TO_COMPARE for verdict in verdicts):
        where = "" if fitted.estimate.limit is None else " in all that separation leaves identified"
        raise OptionError(
            f"The model is saturated{where}: "
            "it reproduces the observed shares, with or without any outcome, so there is "
            "nothing to test. The test needs a numeric predictor, or factors without all of their interactions."
        )
    return verdict_table({"dropped": list(labels)}, verdicts, method, **extra)


def _attempt(test: Callable[[int], HypothesisTest], dropped: int) -> HypothesisTest:
    try:
        return test(dropped)
    except ConvergenceError:
        return untestable(0, "The model without this outcome did not converge.")
