"""Sums for the effects of a multinomial logit, whose Jacobian is made of the products of two probabilities."""

from itertools import pairwise

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.models.rowwise.prediction.sums import EncodedRows, JacobianSums, LevelSums

# The numbers in one run's products, so that they stay in cache, and the fewest rows that are worth a step.
_RUN_NUMBERS = 200_000
_LEAST_RUN = 64


class SoftmaxSums:
    def __init__(self, outcomes: int) -> None:
        self.outcomes = outcomes
        self.left, self.right = np.triu_indices(outcomes, 1)
        # Each pair adds to two diagonal entries of the Jacobian, and takes from the two between them.
        signs = np.eye(outcomes)[self.left] - np.eye(outcomes)[self.right]
        self.members = np.abs(signs)
        self.pattern = (signs[:, :, None] * signs[:, None, 1:]).reshape(len(signs), -1).T

    def _jacobians(self, by_pair: Floats) -> Floats:
        """From sums (k, pairs, F) of the pairs' products, those of the Jacobian: (k, K, M, F)."""
        return (self.pattern @ by_pair).reshape(len(by_pair), self.outcomes, self.outcomes - 1, -1)

    def slopes(self, block: EncodedRows, tangents: Floats) -> JacobianSums:
        """Along a tangent t, the logarithm of p_j p_k changes at the rate t_j + t_k - 2 t'p."""
        shares = block.response
        pairs = shares[self.left] * shares[self.right]
        changes = []
        for tangent in np.pad(tangents, ((1, 0), (0, 0))).T:
            rates = (self.members @ tangent)[:, None] - np.dot(2 * tangent, shares)
            rates *= pairs
            changes.append(block.by_feature(rates))
        jacobian = (self.pattern @ (pairs @ block.rows.weights)).reshape(self.outcomes, -1)
        return JacobianSums(jacobian, self._jacobians(np.array(changes)))

    def levels(self, block: EncodedRows, starts: Ints, scales: Floats) -> LevelSums:
        """All levels of all factors, in a few matrix products for each cell. The cells begin at the rows `starts`.

        Within a cell, a level multiplies the probabilities p by constants s, which gives p s / (s'p). The Jacobian
        is then made of p_j p_k / (s'p)^2. `scales` has the constants: (cells, levels, K).
        """
        x, shares = block.x, block.response
        weighted = block.weighted(shares)
        pairs = weighted[self.left] * shares[self.right]
        pair_scales = scales[:, :, self.left] * scales[:, :, self.right]
        count, width = scales.shape[1], len(x.dense)
        values, by_cell = np.empty(scales.shape), np.empty((len(starts), count, len(pairs)))
        dense = np.zeros((count, len(pairs), width))
        longest = max(_RUN_NUMBERS // (count + len(pairs) * width), _LEAST_RUN)
        for cell, (start, stop) in enumerate(pairwise([*starts.tolist(), len(x)])):
            value, moments = 0.0, 0.0
            for first in range(start, stop, longest):
                run = slice(first, min(first + longest, stop))
                inverse = scales[cell] @ shares[:, run]
                np.divide(1.0, inverse, out=inverse)
                value = value + np.dot(inverse, weighted[:, run].T)
                inverse *= inverse
                moments = moments + inverse @ (pairs[:, None, run] * x.dense[:, run]).reshape(-1, inverse.shape[1]).T
            scaled = np.reshape(moments, dense.shape) * pair_scales[cell, :, :, None]
            values[cell], by_cell[cell] = value, scaled[:, :, 0]
            dense += scaled
        by_feature = (by_cell.reshape(len(starts), -1).T @ x.take(starts).expanded().T).reshape(count, len(pairs), -1)
        by_feature[:, :, x.storage.dense] = dense
        jacobians = self._jacobians(by_feature)
        in_theta = block.gradients.in_parameters(jacobians)
        sums = np.concatenate([(values * scales).sum(axis=0)[:, :, None], in_theta], axis=2)
        return LevelSums(sums, jacobians[..., 0])
