"""Comparing a fit on all alternatives with one on fewer, on whatever both identify. For any `Likelihood`."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from polytome.arrays import Floats
from polytome.chunks.base import Chunks, InMemory
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk, Likelihood, indices_of
from polytome.engine.maximise import Optimum, maximise
from polytome.inference.hypotheses.result import wald_verdict
from polytome.inference.refit import maximum_of, restricted
from polytome.linalg.cholesky import dependent_columns
from polytome.models.fitted import Fitted
from polytome.models.significance import HypothesisTest, chi_squared, untestable

NOTHING_TO_COMPARE = "The two fits agree by construction in all that they identify."
# Fits converge to 1e-6 standard errors, so a smaller gap than this, with as small a variance, is none at all.
_NO_GAP = 1e-5


class Solution(NamedTuple):
    theta: Floats
    inverse: Floats
    """The inverse information, which means something only for what is identified."""
    value: float
    flat: Floats
    """(size, q): the directions that the rows do not identify, by collinearity or by separation."""
    likelihood: Constrained
    optimum: Optimum

    def marked(self, chunk: Chunk) -> Chunk:
        """The chunk as the limiting model sees it."""
        return self.optimum.marked(self.likelihood, chunk)


def solve(likelihood: Likelihood, chunks: Chunks[Chunk], start: Floats, pilot: Chunks[Chunk] | None = None) -> Solution:
    """Fit a part of the data, in which columns may be collinear and outcomes separated."""
    gram = chunks.reduce(lambda chunk: indices_of(likelihood).index_gram(start, chunk))
    found = dependent_columns(np.asarray(gram), 1e-11)
    inner = Constrained(likelihood, found.columns, np.zeros(len(found.columns)))
    optimum = maximise(inner, chunks, (start - start[found.columns] @ found.residuals)[inner.free], pilot)
    theta, value, limit = maximum_of(inner, optimum)
    flat = found.residuals.T if limit is None else np.hstack([found.residuals.T, limit.space])
    return Solution(theta, np.asarray(inner.expand_covariance(optimum.inverse)), value, flat, inner, optimum)


def identified(mapping: Floats, reduced: Solution, *full: Solution) -> Floats:
    """Orthonormal forms in the reduced parameters, `mapping @ theta`, that all these fits identify."""
    spaces = [mapping @ linalg.orth(solution.flat) for solution in full] + [linalg.orth(reduced.flat)]
    rotation, sizes, _ = np.linalg.svd(np.hstack(spaces))
    return rotation[:, np.count_nonzero(sizes > 1e-8) :].T


def partial_note(forms: Floats) -> str | None:
    if len(forms) == forms.shape[1]:
        return None
    return f"Separated or collinear: {len(forms)} of {forms.shape[1]} combinations are identified, and compared."


def gap_statistic(gap: Floats, variance: Floats, yardstick: Floats) -> tuple[float, int]:
    """gap' variance⁻¹ gap and its degrees of freedom, less the directions in which no gap is possible.

    `yardstick` is the covariance of one of the estimates. The variance need not be positive definite.
    """
    if not len(gap):
        return np.nan, 0
    shares, axes = linalg.eigh(variance, yardstick)
    parts = gap @ axes
    # The variance is a difference of covariances, so a share under 1e-7 has too few digits to divide by.
    real = (np.abs(shares) > _NO_GAP) | ((np.abs(parts) > _NO_GAP) & (np.abs(shares) > 1e-7))
    return float((parts[real] ** 2 / shares[real]).sum()), int(real.sum())


def hausman(full: Solution, reduced: Solution, mapping: Floats) -> HypothesisTest:
    """Hausman and McFadden (1984). `mapping` takes the full parameters to the reduced ones."""
    forms = identified(mapping, reduced, full)
    own, carried = forms @ reduced.inverse @ forms.T, forms @ mapping
    gap = forms @ reduced.theta - carried @ full.theta
    statistic, df = gap_statistic(gap, own - carried @ full.inverse @ carried.T, own)
    if np.isnan(statistic) or not df:
        return untestable(df, NOTHING_TO_COMPARE if not df else "The difference of the covariances is singular.")
    negative = "Negative: the covariances' difference is not positive definite, so this is no evidence either way."
    notes = [negative if statistic < 0 else None, partial_note(forms)]
    return chi_squared(statistic, df, " ".join(filter(None, notes)) or None)


def small_hsiao(
    halves: tuple[Solution, Solution], likelihood: Likelihood, chunks: Chunks[Chunk], mapping: Floats
) -> HypothesisTest:
    """Small and Hsiao (1985), from full fits of two halves, and the reduced likelihood and rows of the second."""
    reduced = solve(likelihood, chunks, np.zeros(likelihood.size))
    forms = identified(mapping, reduced, *halves)
    if not len(forms):
        return untestable(0, "The halves of the sample identify no coefficient in common.")
    share = 2**-0.5
    blend = mapping @ (share * halves[0].theta + (1 - share) * halves[1].theta)
    held = restricted(likelihood, forms, forms @ blend)
    value = solve(held, chunks, blend[held.free]).value if held.size else likelihood.total(blend, chunks, False).value
    return chi_squared(max(2 * (reduced.value - value), 0.0), len(forms), partial_note(forms))


def joint_wald(
    fitted: Fitted[Any], full: Solution, reduced: Solution, mapping: Floats, covariance: Floats
) -> HypothesisTest:
    """Wald's test that the two fits agree. `covariance` is that of their parameters, stacked."""
    forms = identified(mapping, reduced, full)
    gaps = np.hstack([-forms @ mapping, forms])
    gap = gaps @ np.concatenate([full.theta, reduced.theta])
    statistic, df = gap_statistic(gap, gaps @ covariance @ gaps.T, forms @ reduced.inverse @ forms.T)
    if not df:
        return untestable(0, NOTHING_TO_COMPARE)
    variance = fitted.variance
    reason = variance.why_no_tests or variance.too_many(df)
    if not reason and variance.cannot_estimate(forms @ mapping).any():
        reason = variance.why_unestimable
    if reason or not statistic >= 0:
        return untestable(df, reason or "The covariance of the difference is singular.")
    return wald_verdict(fitted, statistic, df, partial_note(forms))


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
