"""A sandwich whose bread is held as a square root, worked out in parameters whose information is the identity.

The scores' products lose as many digits as the information would. In those parameters they lose none.
"""

from dataclasses import replace

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import BATCH_NUMBERS
from polytome.chunks.threads import sum_blocks
from polytome.engine.likelihood import Chunk, Likelihood, Reweighting, Total
from polytome.engine.variance.base import Variance
from polytome.engine.variance.scores import Scores
from polytome.engine.variance.unestimable import unestimable_part
from polytome.linalg.arrowhead import Covariance
from polytome.linalg.roots import from_root

# An eigenvalue below this share of the largest is zero but for rounding.
_ROUNDING = 1e-15


def whitened(scores: Scores, root: Floats) -> Scores:
    """`root` is that of the scores' inverse information."""
    likelihood = _Whitened(scores.likelihood, scores.theta, root)
    return replace(scores, likelihood=likelihood, theta=np.zeros(len(root)), inverse=np.eye(len(root)))


def unwhitened(variance: Variance, root: Floats) -> Variance:
    """The variance of theta, from that of the whitened parameters."""
    unestimable = None if variance.unestimable is None else _of_theta(variance.unestimable, root)
    return replace(variance, compact_covariance=_of_theta(variance.compact_covariance, root), unestimable=unestimable)


def unestimable_by_root(scores: Scores, root: Floats, middle: Floats) -> Covariance | None:
    """As `unestimable_part`, from the variance of the whitened total score."""
    lost = unestimable_part(whitened(scores, root), middle, covariance=middle, dispersion=1.0)
    return None if lost is None else _of_theta(lost, root)


def _of_theta(covariance: Covariance, root: Floats) -> Covariance:
    """A covariance of the whitened parameters, as a root for theta."""
    values, axes = np.linalg.eigh(np.asarray(covariance))
    values[values < _ROUNDING * values.max()] = 0.0
    return from_root((axes * np.sqrt(values)).T @ root)


class _Whitened(Likelihood):
    """The inner likelihood at origin + theta @ root."""

    def __init__(self, inner: Likelihood, origin: Floats, root: Floats) -> None:
        self.inner, self.origin, self.root = inner, origin, root
        self.size, self.quasi_likelihood = len(root), inner.quasi_likelihood

    def _expand(self, theta: Floats) -> Floats:
        return self.origin + theta @ self.root

    def total(self, theta: Floats, chunks: Chunks[Chunk], information: bool) -> Total:
        inner = self.inner.total(self._expand(theta), chunks, False)
        total = Total(inner.value, self.root @ inner.gradient)
        if not information:
            return total
        variances = from_root(self.root).diagonal()
        own_root = self.inner.information_root(self._expand(theta), chunks, variances) @ self.root.T
        return total._replace(information=own_root.T @ own_root)

    def reweighted(self, thetas: Floats, chunks: Chunks[Chunk], weights: Reweighting) -> tuple[Floats, Floats]:
        values, gradients = self.inner.reweighted(self._expand(thetas), chunks, weights)
        return values, gradients @ self.root.T

    def score_products(self, theta: Floats, chunk: Chunk, weights: Floats | None) -> Floats:
        unweighted = replace(chunk, weights=None)

        def of_block(rows: slice) -> Floats:
            scores = self.weighted_scores(theta, unweighted.take(rows))
            return (scores if weights is None else scores * weights[rows]) @ scores.T

        return sum_blocks(of_block, len(chunk), BATCH_NUMBERS // self.inner.size)

    def score_totals(self, theta: Floats, chunk: Chunk, count: int) -> Floats:
        return self.inner.score_totals(self._expand(theta), chunk, count) @ self.root.T

    def leverage(self, theta: Floats, inverse: Covariance, chunk: Chunk) -> Floats | None:
        """`inverse` is the identity."""
        return self.inner.leverage(self._expand(theta), from_root(self.root), chunk)
