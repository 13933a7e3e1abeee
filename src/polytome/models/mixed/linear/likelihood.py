"""The linear mixed model as a likelihood of all its parameters. The fit itself climbs the profile in `climb`."""

from collections.abc import Sequence

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk, Total
from polytome.linalg.effects.elimination import Elimination
from polytome.models.mixed.factors import Factor
from polytome.models.mixed.likelihoods.base import MixedLikelihood, Modes
from polytome.models.mixed.likelihoods.pieces import empty_modes
from polytome.models.mixed.linear.cells import Curvature
from polytome.models.mixed.linear.criterion import Criterion
from polytome.models.mixed.linear.products import Products, pieces_of, products_of
from polytome.models.rowwise.likelihood import RowLikelihood


class LinearLikelihood(MixedLikelihood):
    """L is in units of sigma, whose logarithm is the last parameter."""

    def __init__(self, rows: RowLikelihood, factors: Sequence[Factor], restricted: bool, by_frequency: bool) -> None:
        super().__init__(rows, factors, np.ones((1, 1)), points=1)
        self.restricted, self.by_frequency = restricted, by_frequency
        self.entries = slice(rows.size, self.size)
        """Where those of L lie in theta."""
        self.size += 1

    def products(self, rough: Floats, chunk: Chunk) -> Products:
        """With residuals from the coefficients `rough`."""
        return products_of(self.rows, self.factors, rough, chunk, pieces_of(chunk, self.factors), self.by_frequency)

    def criterion(self, entries: Floats, products: Chunks[Products], curvature: Curvature) -> Criterion:
        """One pass over the groups."""
        squares = products.reduce(lambda each: each.squares(entries, curvature) if each.pieces else None)
        assert squares is not None
        return Criterion(squares, self.restricted)

    @np.errstate(all="ignore")
    def total(self, theta: Floats, chunks: Chunks[Chunk], information: bool) -> Total:
        products = chunks.view(lambda chunk: self.products(self.fixed(theta), chunk))
        criterion = self.criterion(theta[self.entries], products, Curvature.EXACT if information else Curvature.NONE)
        total = criterion.total(np.zeros(self.rows.size), theta[-1])
        return total if information else Total(total.value, total.gradient)

    def score_totals(self, theta: Floats, chunk: Chunk, count: int) -> Floats:
        """Those of the ordinary likelihood, under REML too. Clusters hold whole groups, so they fall apart by rows."""
        totals, precision = np.zeros((self.size, count)), np.exp(-2 * theta[-1])
        for piece in pieces_of(chunk, self.factors):
            rows = chunk.take(piece.rows)
            weights = np.ones(len(rows)) if rows.weights is None else rows.weights
            residuals = rows.y - self.rows.predictors(self.rows.prepare(self.fixed(theta)), rows)[0]
            loadings = piece.row_matrix(self.choleskys(theta)).T @ piece.design[:, 0]
            elimination = Elimination(piece.pattern, loadings[:, None] * (loadings * weights))
            effects = piece.pattern.for_rows(elimination.solve(piece.pattern.sums(loadings * weights * residuals)))
            by_eta = (residuals - (loadings * effects).sum(axis=0)) * weights * precision
            by_loading = effects * by_eta - np.einsum("qrn,rn->qn", elimination.row_inverses(), loadings * weights)
            totals[:-1] += piece.unit_scores(self, rows, by_eta[None], by_loading[:, None], count)
            by_sigma = residuals * by_eta - (weights if self.by_frequency else 1.0)
            totals[-1] += np.bincount(np.asarray(rows.units), by_sigma, count)
        return totals.T

    def modes(self, theta: Floats, chunk: Chunk) -> list[Modes]:
        modes, pieces = empty_modes(chunk, self.factors), pieces_of(chunk, self.factors)
        products = products_of(self.rows, self.factors, self.fixed(theta), chunk, pieces, self.by_frequency)
        sigma = np.exp(theta[-1])
        for piece, own in zip(pieces, products.pieces, strict=True):
            cholesky = own.cells.cholesky(theta[self.entries])
            elimination = own.cells.eliminate(cholesky)
            standardised = elimination.solve(own.cells.times(cholesky.T, own.with_effects[-1:]))[0] / sigma
            piece.write_modes(modes, chunk, sigma * cholesky, standardised, elimination)
        return modes
