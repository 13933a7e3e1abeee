"""Comparing a fit on all alternatives with one on fewer, on whatever both identify."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from polytome.arrays import Floats
from polytome.chunks.base import Chunks, InMemory
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk, Likelihood, indices_of
from polytome.engine.maximise import maximise
from polytome.engine.newton.ascent import converge
from polytome.engine.optimum import Optimum
from polytome.engine.root_climb import finished_by_roots
from polytome.engine.variance.scores import Scores
from polytome.engine.variance.whitening import whitened
from polytome.errors import ConvergenceError
from polytome.inference.estimates.joint import refer_wald
from polytome.inference.refit import maximum_of, restricted
from polytome.linalg.cholesky import covariance_root, dependent_columns
from polytome.linalg.roots import root_of, root_of_sum
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.significance import HypothesisTest, chi_squared, untestable

NOTHING_TO_COMPARE = untestable(0, "The two fits agree by construction in all that they identify.")
# Fits converge to 1e-6 standard errors. A gap whose variance is a smaller share than this of an estimate's is therefore
# measured again, from fits that have all their digits.
_CLEAR_SHARE = 1e-5
# Those are right to this many standard errors, unless their inflation has cost more.
_LEAST_ROUNDING = 1e-10
# The relative rounding of a few steps of arithmetic.
_ROUNDING = 1e-15
# A column is collinear in a part of the data if the others leave less than this share of its sum of squares.
_COLLINEAR = 1e-11
# Up to this variance inflation, a sandwich keeps its digits even if it loses twice those of the inverse.
_MOST_INFLATION = 1e4
# Unit vectors span a direction if its singular value is above rounding error.
_SPANNED = 1e-8
# Small and Hsiao's weight on the first half, which gives their statistic its chi-squared distribution.
_FIRST_HALF = 2**-0.5


class IiaFit(NamedTuple):
    theta: Floats
    root: Floats
    """R, with R'R for the inverse information, which means something only for what is identified."""
    value: float
    flat: Floats
    """(size, q): the directions that the rows do not identify, by collinearity or by separation."""
    likelihood: Constrained
    optimum: Optimum

    @property
    def is_ill_conditioned(self) -> bool:
        return self.optimum.is_root_form or self.optimum.inflation > _MOST_INFLATION

    @property
    def rounding(self) -> float:
        """What is left, once it is polished, of the error in its estimates and in its information's shares."""
        return max(_LEAST_ROUNDING, _ROUNDING * self.optimum.inflation)

    def polished(self, chunks: Chunks[Chunk]) -> "IiaFit":
        """After one more Newton step on the same rows, with the exact information."""
        optimum = self.optimum
        if optimum.is_root_form:
            optimum = finished_by_roots(self.likelihood, chunks, optimum) or optimum
        else:
            top = optimum.point.theta + optimum.point.step
            point = converge(optimum.limiting or self.likelihood, chunks.view(self.marked), top)
            optimum = replace(optimum, point=point)
        return _fit_at(self.likelihood, optimum, self.flat)

    def marked(self, chunk: Chunk) -> Chunk:
        """The chunk as the limiting model sees it."""
        return self.optimum.marked(self.likelihood, chunk)


def solve(likelihood: Likelihood, chunks: Chunks[Chunk], start: Floats, pilot: Chunks[Chunk] | None = None) -> IiaFit:
    """Fit a part of the data, in which columns may be collinear and outcomes separated."""
    gram = chunks.reduce(lambda chunk: indices_of(likelihood).index_gram(start, chunk))
    found = dependent_columns(np.asarray(gram), _COLLINEAR)
    inner = Constrained(likelihood, found.columns, np.zeros(len(found.columns)))
    optimum = maximise(inner, chunks, (start - start[found.columns] @ found.residuals)[inner.free], pilot)
    if inner.has_information_root and optimum.inflation > _MOST_INFLATION:
        optimum = finished_by_roots(inner, chunks, optimum) or optimum
    limit = maximum_of(inner, optimum).limit
    flat = found.residuals.T if limit is None else np.hstack([found.residuals.T, limit.space])
    return _fit_at(inner, optimum, flat)


def _fit_at(likelihood: Constrained, optimum: Optimum, flat: Floats) -> IiaFit:
    theta, value, _ = maximum_of(likelihood, optimum)
    if (root := root_of(optimum.compact_inverse)) is None:
        root = covariance_root(optimum.inverse)
    return IiaFit(theta, likelihood.direction(root), value, flat, likelihood, optimum)


def identified(mapping: Floats, reduced: IiaFit, *full: IiaFit) -> Floats:
    """Orthonormal forms in the reduced parameters, `mapping @ theta`, that all these fits identify."""
    spaces = [mapping @ linalg.orth(solution.flat) for solution in full] + [linalg.orth(reduced.flat)]
    rotation, sizes, _ = np.linalg.svd(np.hstack(spaces))
    return rotation[:, np.count_nonzero(sizes > _SPANNED) :].T


def standardised(forms: Floats, fit: IiaFit) -> Floats:
    """Forms that span the same space, and whose covariance in this fit is the identity."""
    triangle = root_of_sum(fit.root @ forms.T)
    return linalg.solve_triangular(triangle, forms, trans="T") if len(forms) else forms


class Gap(NamedTuple):
    """Between the two fits, in forms that are standardised by the reduced one."""

    estimate: Floats
    variance: Floats
    """It need not be positive definite."""

    @property
    def is_clear(self) -> bool:
        """Whether it varies in every direction by far more than the errors of the fits could make it."""
        return bool((np.abs(np.linalg.eigvalsh(self.variance)) > _CLEAR_SHARE).all())

    def statistic(self, rounding: float = 0.0) -> tuple[float, int]:
        """gap' variance⁻¹ gap and its degrees of freedom, less the directions whose variance is only `rounding`."""
        shares, axes = np.linalg.eigh(self.variance)
        real = np.abs(shares) > max(rounding, _ROUNDING * np.abs(shares).max(initial=0.0))
        return float(((self.estimate @ axes[:, real]) ** 2 / shares[real]).sum()), int(real.sum())


def _hausman_gap(forms: Floats, mapping: Floats, full: IiaFit, reduced: IiaFit) -> Gap:
    own = standardised(forms, reduced)
    carried = own @ mapping
    in_full = carried @ full.root.T
    return Gap(own @ reduced.theta - carried @ full.theta, np.eye(len(own)) - in_full @ in_full.T)


class Comparison(ABC):
    """The fit against those that leave an outcome out. All are unpenalised, as the tests' theory requires."""

    def __init__(self, fitted: Fitted[Model], reduced_likelihood: Likelihood) -> None:
        self.fitted = fitted
        self.reduced_likelihood = reduced_likelihood
        self.sample = fitted.rows("test_iia")
        self.chunks = self.sample.compact

    # What differs between models

    @abstractmethod
    def default_method(self) -> str: ...

    @abstractmethod
    def without(self, dropped: int, chunks: Chunks[Chunk]) -> Chunks[Chunk]:
        """The rows as the reduced likelihood takes them."""

    @abstractmethod
    def mapping(self, dropped: int) -> Floats:
        """The matrix that takes the full parameters to the reduced ones."""

    @abstractmethod
    def joint_scores(self, dropped: int, full: IiaFit, reduced: IiaFit, theta: Floats, inverse: Floats) -> Scores:
        """Those of both fits, for their joint sandwich. `theta` and `inverse` are theirs, the full fit's first."""

    @abstractmethod
    def bootstrap(self, replications: int, seed: int) -> tuple[list[HypothesisTest], int]:
        """A test for each dropped outcome, and the number of separated draws."""

    def people(self) -> Chunks[Chunk]:
        """The rows, with each weight counting people who all have the same outcome."""
        return self.chunks

    def partial_note(self, forms: Floats) -> str | None:
        """A remark that only these forms are compared, where the reader would expect all the parameters to be."""
        return None

    def refuse_if_saturated(self, tests: list[HypothesisTest]) -> None:
        """Where no row of the table has a test, an error can say more than the notes do."""
        return

    # The tests

    def tests(self, method: str, seed: int) -> list[HypothesisTest]:
        """One for each dropped outcome, by any method but the bootstrap."""
        split = halves(self.people(), seed) if method == "small-hsiao" else ()
        fits = [solve(self.fitted.model.likelihood, half, self.sample.start) for half in split]
        tests = []
        for dropped in range(len(self.fitted.model.outcomes)):
            try:
                test = self.wald(dropped) if method == "wald" else self.hausman(dropped)
                # Only the whole sample shows whether the model leaves anything to test.
                if method == "small-hsiao" and test.df:
                    test = self.small_hsiao(dropped, fits, split[1])
            except ConvergenceError:
                test = untestable(0, "The model without this outcome did not converge.")
            tests.append(test)
        return tests

    @cached_property
    def full(self) -> IiaFit:
        estimate = self.fitted.estimate
        start = estimate.theta if estimate.limit is None else self.sample.start
        return solve(self.fitted.model.likelihood, self.chunks, start)

    @cached_property
    def polished_full(self) -> IiaFit:
        return self.full.polished(self.chunks)

    def polished(self, dropped: int, reduced: IiaFit) -> tuple[IiaFit, IiaFit]:
        return self.polished_full, reduced.polished(self.without(dropped, self.chunks))

    def refit(self, dropped: int) -> IiaFit:
        near = self.sample.start if self.full.flat.size else self.full.theta
        pilot = None if self.sample.pilot is None else self.without(dropped, self.sample.pilot)
        return solve(self.reduced_likelihood, self.without(dropped, self.chunks), self.mapping(dropped) @ near, pilot)

    def hausman(self, dropped: int) -> HypothesisTest:
        """Hausman and McFadden (1984)."""
        full, reduced, mapping = self.full, self.refit(dropped), self.mapping(dropped)
        forms = identified(mapping, reduced, full)
        if (gap := _hausman_gap(forms, mapping, full, reduced)).is_clear:
            statistic, df = gap.statistic()
        else:
            full, reduced = self.polished(dropped, reduced)
            statistic, df = _hausman_gap(forms, mapping, full, reduced).statistic(max(full.rounding, reduced.rounding))
        if not df:
            return NOTHING_TO_COMPARE
        if np.isnan(statistic):
            return untestable(df, "The difference of the covariances is singular.")
        negative = "Negative: the covariances' difference is not positive definite, so this is no evidence either way."
        notes = [negative if statistic < 0 else None, self.partial_note(forms)]
        return chi_squared(statistic, df, " ".join(filter(None, notes)) or None)

    def wald(self, dropped: int) -> HypothesisTest:
        """The same gap, over its covariance from the joint sandwich of both fits' scores."""
        full, reduced, mapping = self.full, self.refit(dropped), self.mapping(dropped)
        variance = self.fitted.variance
        forms = identified(mapping, reduced, full)
        own = standardised(forms, reduced)
        gaps = np.hstack([-own @ mapping, own])
        if (gap := self._robust_gap(dropped, gaps, full, reduced)).is_clear:
            statistic, df = gap.statistic()
        else:
            full, reduced = self.polished(dropped, reduced)
            rounding = max(full.rounding, reduced.rounding)
            # With its small axes magnified, the gap's variance can be told from none down to the square of that.
            shares, axes = np.linalg.eigh(gap.variance)
            magnified = (axes / np.sqrt(np.maximum(np.abs(shares), rounding))).T @ gaps
            statistic, df = self._robust_gap(dropped, magnified, full, reduced, by_rows=True).statistic(rounding)
        if not df:
            return NOTHING_TO_COMPARE
        if reason := variance.why_no_tests or variance.too_many(df):
            return untestable(df, reason)
        if variance.cannot_estimate(forms @ mapping).any():
            return untestable(df, variance.why_unestimable)
        if not statistic >= 0:
            return untestable(df, "The covariance of the difference is singular.")
        return refer_wald(self.fitted.variance, statistic, df, self.partial_note(forms))

    def _robust_gap(self, dropped: int, gaps: Floats, full: IiaFit, reduced: IiaFit, by_rows: bool = False) -> Gap:
        """`gaps` are forms in both fits' parameters.

        With `by_rows`, each row's influences on the two fits cancel before they are squared, which is slower.
        """
        theta = np.concatenate([full.theta, reduced.theta])
        root = linalg.block_diag(full.root, reduced.root)
        scores = self.joint_scores(dropped, full, reduced, theta, root.T @ root)
        loadings = gaps
        if by_rows:
            scores, loadings = whitened(scores, gaps @ root.T @ root), np.eye(len(gaps))
        elif full.is_ill_conditioned or reduced.is_ill_conditioned:
            scores, loadings = whitened(scores, root), gaps @ root.T
        return Gap(gaps @ theta, loadings @ self.fitted.variance.sandwich(scores) @ loadings.T)

    def small_hsiao(self, dropped: int, fits: list[IiaFit], second_half: Chunks[Chunk]) -> HypothesisTest:
        """Small and Hsiao (1985), from the full model's fits to two halves of the sample."""
        likelihood, mapping = self.reduced_likelihood, self.mapping(dropped)
        chunks = self.without(dropped, second_half)
        reduced = solve(likelihood, chunks, np.zeros(likelihood.size))
        forms = identified(mapping, reduced, *fits)
        if not len(forms):
            return untestable(0, "The halves of the sample identify no coefficient in common.")
        blend = mapping @ (_FIRST_HALF * fits[0].theta + (1 - _FIRST_HALF) * fits[1].theta)
        held = restricted(likelihood, forms, forms @ blend)
        at_blend = solve(held, chunks, blend[held.free]) if held.size else likelihood.total(blend, chunks, False)
        return chi_squared(max(2 * (reduced.value - at_blend.value), 0.0), len(forms), self.partial_note(forms))


def halves(chunks: Chunks[Chunk], seed: int) -> tuple[Chunks[Chunk], ...]:
    """Each person goes to one of two halves at random, so a frequency is shared between them."""
    rng = np.random.default_rng(seed)
    parts: tuple[list[Chunk], list[Chunk]] = [], []
    for chunk in chunks.results(lambda chunk: chunk):
        people = np.ones(len(chunk)) if chunk.weights is None else chunk.weights
        first = rng.binomial(np.rint(people).astype(np.int64), 0.5).astype(float)
        for part, weights in zip(parts, (first, people - first), strict=True):
            part.append(replace(chunk, weights=weights).take(np.flatnonzero(weights)))
    return tuple(map(InMemory, parts))
