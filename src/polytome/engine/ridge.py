"""A weak ridge penalty, for fits on part of the rows that only have to give a start."""

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk, Information, Likelihood, Total
from polytome.linalg.arrowhead import plus_diagonal


class Ridge(Likelihood):
    """A likelihood less half of strength * (theta - centre)², which has a finite maximum on any rows."""

    def __init__(self, inner: Likelihood, centre: Floats, strength: Floats) -> None:
        self.inner, self.centre, self.strength = inner, centre, strength
        self.size, self.information_cost = inner.size, inner.information_cost

    @classmethod
    def of_one_row(cls, inner: Likelihood, chunks: Chunks[Chunk], centre: Floats, information: Information) -> "Ridge":
        """As strong as the lightest row, whatever the units of the columns and of the weights."""

        def weights(chunk: Chunk) -> Floats:
            return np.ones(len(chunk)) if chunk.weights is None else chunk.weights

        lightest = chunks.reduce(lambda chunk: float(weights(chunk).min(initial=np.inf)), min)
        total = chunks.reduce(lambda chunk: float(weights(chunk).sum()))
        diagonal = np.abs(information.diagonal())
        return cls(inner, centre, np.where(diagonal > 0, diagonal * (lightest / total if total else 1.0), 1.0))

    @property
    def unpenalised(self) -> Likelihood:
        return self.inner

    @property
    def lower(self) -> Floats:
        return self.inner.lower

    def total(self, theta: Floats, chunks: Chunks[Chunk], information: bool) -> Total:
        value, gradient, matrix = self.inner.total(theta, chunks, information)
        slope = self.strength * (theta - self.centre)
        total = Total(value - float(slope @ (theta - self.centre)) / 2, gradient - slope)
        return total._replace(information=plus_diagonal(matrix, self.strength)) if information else total
