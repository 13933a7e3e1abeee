"""Firth's bias reduction: the log-likelihood plus half the log-determinant of the information."""

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.chunks.threads import sum_blocks
from polytome.design.matrix import Sums
from polytome.engine.likelihood import Chunk, Clues, Likelihood, Total
from polytome.models.rowwise.likelihood import RowLikelihood
from polytome.models.rowwise.predictor_covariance import predictor_covariance


class Firth(Likelihood):
    """The penalty is not concave: a far row adds most to the determinant where the slope is too small to predict it."""

    penalised = True

    def __init__(self, plain: RowLikelihood) -> None:
        self.plain, self.size = plain, plain.size

    @property
    def unpenalised(self) -> Likelihood:
        return self.plain

    def covariates(self, chunk: Chunk) -> Floats:
        return self.plain.covariates(chunk)

    def other_starts(self, clues: Clues) -> list[Floats]:
        """Among several outcomes, a far row also stays in doubt where the two steepest slopes are equal."""
        numeric, starts = self.plain.storage.dense[1:], []
        for column in clues.heavy[clues.heavy < len(numeric)]:
            own = np.flatnonzero(self.plain.layout.features == numeric[column])
            if len(own) < 2:
                continue
            # The base outcome's slope is zero.
            slopes = np.append(0.0, clues.best[own])
            order = np.argsort(slopes)
            for pair in (order[:2], order[-2:]):
                tied, start = slopes.copy(), clues.best.copy()
                tied[pair] = slopes[pair].mean()
                start[own] = tied[1:] - tied[0]
                starts.append(start)
        return starts

    def total(self, theta: Floats, chunks: Chunks[Chunk], information: bool) -> Total:
        """The information is always returned, since the penalty needs it anyway."""
        plain = self.plain
        total = plain.total(theta, chunks, True)
        try:
            root = np.linalg.cholesky(total.information)
            inverse = np.linalg.inv(total.information)
        except np.linalg.LinAlgError:
            return total._replace(value=-np.inf)
        prepared, covariance = plain.prepare(theta), predictor_covariance(plain, inverse)

        def block_sums(block: Chunk) -> tuple[Sums, Floats | None]:
            score = plain.family.bias_score(block.y, plain.predictors(prepared, block), covariance(block.matrix))
            return plain.gradient_sums(block.matrix, score if block.weights is None else score * block.weights)

        rows = plain.block_rows(True)
        sums = chunks.reduce(lambda chunk: sum_blocks(lambda part: block_sums(chunk.take(part)), len(chunk), rows))
        penalty = float(np.log(root.diagonal()).sum())
        return Total(total.value + penalty, total.gradient + plain.gradient(sums)[0], total.information)
