"""The bootstrap's steps and statistics from square roots of the information, which keep twice the digits of its sums.

Beside a stray value, or where the odds among the other outcomes hardly vary, a real direction can have less
information than a sum can tell from none. Roots cost several times as much, so they serve only there.

Arrays are (replicates, outcomes, rows).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from polytome.arrays import Floats, Ints
from polytome.chunks.block_sizes import BATCH_NUMBERS

# A singular value below this, per root of the number of people, is rounding.
_ROUNDING = 1e-13
# Each squares the error, so these take a fit that has converged to its last digit.
_POLISHING_STEPS = 2
# At convergence, only a cell of no consequence can have a longer step left in its log probability.
_LONGEST_MOVE = 1.0


class ScoreTests(NamedTuple):
    statistics: Floats
    """(replicates, dropped outcomes)"""
    dfs: Ints
    rank: Ints
    """(replicates,): the number of coefficients that each table identifies."""


def utilities_of(coefficients: Floats, x: Floats) -> Floats:
    """From (replicates, outcomes - 1, features). The first outcome's are zero."""
    utilities = np.zeros((len(coefficients), coefficients.shape[1] + 1, x.shape[1]))
    utilities[:, 1:] = coefficients @ x
    return utilities


def log_share_moves(steps: Floats, x: Floats, shares: Floats) -> Floats:
    """How far steps in the coefficients move each log probability, to first order."""
    moves = utilities_of(steps, x)
    return moves - (moves * shares).sum(axis=1, keepdims=True)


def shares_given_not(dropped: int, shares: Floats) -> Floats:
    """Those of the other outcomes, among themselves. Zero in a row that can have none of them."""
    others = np.delete(shares, dropped, axis=1)
    return others / np.maximum(others.sum(axis=1, keepdims=True), np.finfo(float).tiny)


@dataclass(frozen=True)
class ScoreRoots:
    x: Floats
    """(features, rows), orthonormal."""
    people: Floats

    def newton(self, counts: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """Each table's step, (replicates, outcomes - 1, features), and the deviance that it promises."""
        score, root = self._score_and_root(counts, shares)
        inverse_root = self._inverse_root(root)
        whitened = inverse_root @ score
        steps = inverse_root.swapaxes(1, 2) @ whitened
        return steps.reshape(len(counts), -1, len(self.x)), np.square(whitened).sum(axis=(1, 2))

    def tests(self, counts: Floats, shares: Floats) -> ScoreTests:
        """Each is the score statistic of all the coefficients, old and added, less that of the old."""
        replicates, outcomes, _ = counts.shape
        shares = self._polished(counts, shares)
        of_old, rank = self._statistic(counts, shares)
        statistics, dfs = np.zeros((replicates, outcomes)), np.zeros((replicates, outcomes), np.intp)
        for dropped in range(outcomes):
            of_all, whole_rank = self._statistic(counts, shares, dropped)
            statistics[:, dropped] = np.maximum(of_all - of_old, 0.0)
            dfs[:, dropped] = whole_rank - rank
        return ScoreTests(statistics, dfs, rank)

    def _polished(self, counts: Floats, shares: Floats) -> Floats:
        """Where two outcomes have exactly the same slopes, an error in the fit would pass for a degree of freedom."""
        for _ in range(_POLISHING_STEPS):
            moves = log_share_moves(self.newton(counts, shares)[0], self.x, shares)
            with np.errstate(divide="ignore"):
                shares = softmax(np.log(shares) + moves.clip(-_LONGEST_MOVE, _LONGEST_MOVE), axis=1)
        return shares

    def _statistic(self, counts: Floats, shares: Floats, dropped: int | None = None) -> tuple[Floats, Ints]:
        """score' information⁻¹ score, and the information's rank."""
        score, root = self._score_and_root(counts, shares, dropped)
        inverse_root = self._inverse_root(root)
        return np.square(inverse_root @ score).sum(axis=(1, 2)), inverse_root.any(axis=2).sum(axis=1)

    def _score_and_root(self, counts: Floats, shares: Floats, dropped: int | None = None) -> tuple[Floats, Floats]:
        """The score as a column, and R with R'R for the information. With `dropped`, of the added coefficients too."""
        replicates, outcomes, rows = counts.shape
        equations = outcomes - 1 if dropped is None else 2 * outcomes - 3
        size = equations * len(self.x)
        score, root = np.zeros((replicates, size, 1)), np.zeros((replicates, 0, size))
        block_rows = max(BATCH_NUMBERS // (replicates * outcomes * size), size)
        for start in range(0, rows, block_rows):
            block = slice(start, start + block_rows)
            x, expected = self.x[:, block], self.people[block] * shares[..., block]
            slopes = _log_share_slopes(shares[..., block], dropped)
            score += (np.einsum("bekn,bkn->ben", slopes, counts[..., block] - expected) @ x.T).reshape(score.shape)
            cells = (slopes * np.sqrt(expected)[:, None])[:, :, None] * x[:, None]
            stacked = np.concatenate([root.swapaxes(1, 2), cells.reshape(replicates, size, -1)], axis=2)
            root = np.asarray(np.linalg.qr(stacked.swapaxes(1, 2), mode="r"))
        return score, root

    def _inverse_root(self, root: Floats) -> Floats:
        """R such that R'R is the generalised inverse. Rows are zero for the singular values that vanish."""
        _, sizes, axes = np.linalg.svd(root, full_matrices=False)
        is_real = sizes > _ROUNDING * np.sqrt(self.people.sum())
        return axes / np.where(is_real, sizes, np.inf)[..., None]


def _log_share_slopes(shares: Floats, dropped: int | None) -> Floats:
    """The log probabilities' derivatives in each equation's predictor: (replicates, equations, outcomes, rows)."""
    in_utilities = np.eye(shares.shape[1])[:, :, None] - shares[:, :, None]
    if dropped is None:
        return in_utilities[:, 1:]
    added = in_utilities[:, dropped, None] * shares_given_not(dropped, shares)[:, 1:, None]
    return np.concatenate([in_utilities[:, 1:], added], axis=1)
