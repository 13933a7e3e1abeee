"""The parametric bootstrap of the IIA test, with all the replicates of a batch fitted at once.

The statistic is Hausman and McFadden's in its score form: the reduced fit is one scoring step from the full one, and
both covariances are taken at the full estimates. It is never negative, and a replicate needs a single fit. It equals
the score test for adding x times P(j given not k), for each other outcome j, to the utility of the dropped outcome k.

Arrays are (replicates, outcomes, rows).
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from polytome.arrays import Bools, Floats, Ints
from polytome.chunks.block_sizes import BATCH_NUMBERS
from polytome.chunks.threads import serial_blas
from polytome.errors import ConvergenceError
from polytome.linalg.triangles import upper_pairs

_MOST_ITERATIONS = 200
_MOST_HALVINGS = 40
# A fit has converged when a step promises less than this much deviance, or than the rounding of its sum over people.
_LEAST_GAIN = 1e-9
_ROUNDING_PER_PERSON = 1e-13
# A step may double the coefficients and add this much, so that separation cannot overflow the odds at once.
_LONGEST_STEP = 5
# An empty cell is separated if, at convergence, a step would still lower its log probability by this much.
_STILL_FALLING = 0.1
# Eigenvalues below these shares of the trace are rounding. A difference of two matrices has fewer good digits.
_NO_INFORMATION = 1e-13
_NO_VARIANCE = 1e-11
# P-values that agree to this share are tied, as those of equal tables are.
_TIED = 1e-9


class Fits(NamedTuple):
    coefficients: Floats
    """(replicates, outcomes - 1, features)"""
    shares: Floats
    """Exactly zero in the cells that separation empties."""
    separated: Bools


class Bootstrap(NamedTuple):
    """Arrays have an entry for each dropped outcome."""

    statistics: Floats
    dfs: Floats
    p_values: Floats
    separated: int
    """The number of separated draws. All of them count towards the p-values."""


def bootstrap_p_values(observed: Floats, drawn: Floats) -> Floats:
    """From the data's asymptotic p-values (k,) and the draws' (replicates, k).

    P-values are compared because a separated draw has fewer degrees of freedom, and so a smaller statistic.
    """
    return (1 + (drawn <= observed * (1 + _TIED)).sum(axis=0)) / (1 + len(drawn))


class Batches:
    """Multinomial logits of many tables of counts, all on one design (features, rows) with the same row totals."""

    def __init__(self, x: Floats, people: Floats) -> None:
        # With orthonormal features, one threshold for a vanishing eigenvalue serves every design.
        self.x = np.linalg.solve(np.linalg.cholesky((x * people) @ x.T / people.sum()), x)
        self.people = people
        left, right = upper_pairs(len(x))
        self.products = (self.x[left] * self.x[right]).T

    def _blocks(self, weights: Floats, count: int) -> Floats:
        """The sum of weight[a, b] x x' as (replicates, count, features, count, features), from upper pairs."""
        sums = (weights.reshape(-1, weights.shape[-1]) @ self.products).reshape(len(weights), weights.shape[1], -1)
        return sums[:, _pair_index(count)[:, None, :, None], _pair_index(len(self.x))[None, :, None, :]]

    def _information(self, shares: Floats) -> Floats:
        others = shares[:, 1:]
        left, right = upper_pairs(others.shape[1])
        weights = (others * self.people)[:, left] * ((left == right)[:, None] - others[:, right])
        size = others.shape[1] * len(self.x)
        return self._blocks(weights, others.shape[1]).reshape(-1, size, size)

    def _utilities(self, coefficients: Floats) -> Floats:
        utilities = np.zeros((len(coefficients), coefficients.shape[1] + 1, len(self.people)))
        utilities[:, 1:] = coefficients @ self.x
        return utilities

    def _evaluate(self, coefficients: Floats, counts: Floats) -> tuple[Floats, Floats]:
        utilities = self._utilities(coefficients)
        utilities -= utilities.max(axis=1, keepdims=True)
        shares = np.exp(utilities)
        totals = shares.sum(axis=1)
        shares /= totals[:, None]
        return np.einsum("bkn,bkn->b", counts, utilities) - np.log(totals) @ self.people, shares

    def fit(self, counts: Floats, start: Floats) -> Fits:
        """Newton's method. Under separation the steps keep their length while their gain vanishes."""
        coefficients = np.repeat(start[None], len(counts), axis=0)
        values, shares = self._evaluate(coefficients, counts)
        steps, active = np.zeros(coefficients.shape), np.arange(len(counts))
        ridge = 1e-16 * self.people.sum() * np.eye(start.size)
        least_gain = max(_LEAST_GAIN, _ROUNDING_PER_PERSON * self.people.sum())
        for _ in range(_MOST_ITERATIONS):
            own = shares[active]
            gradient = ((counts[active] - self.people * own)[:, 1:] @ self.x.T).reshape(len(active), -1, 1)
            step = np.linalg.solve(self._information(own) + ridge, gradient)
            steps[active] = step.reshape(-1, *start.shape)
            active = active[np.abs((gradient * step).sum(axis=(1, 2))) > least_gain]
            if not len(active):
                break
            waiting = active
            longest = _LONGEST_STEP + np.abs(coefficients[active]).max(axis=(1, 2))
            length = np.minimum(1.0, longest / np.abs(steps[active]).max(axis=(1, 2)))
            for _ in range(_MOST_HALVINGS):
                moved = coefficients[waiting] + length[:, None, None] * steps[waiting]
                value, share = self._evaluate(moved, counts[waiting])
                rose = value >= values[waiting] - 1e-12 * (1 + np.abs(value))
                done = waiting[rose]
                coefficients[done], values[done], shares[done] = moved[rose], value[rose], share[rose]
                waiting, length = waiting[~rose], length[~rose] / 2
                if not len(waiting):
                    break
        else:
            raise ConvergenceError("A bootstrap draw did not converge. Use method='wald'.")
        moves = self._utilities(steps)
        falling = (moves - (moves * shares).sum(axis=1, keepdims=True) < -_STILL_FALLING) & (counts == 0)
        shares[falling] = 0
        return Fits(coefficients, shares / shares.sum(axis=1, keepdims=True), falling.any(axis=(1, 2)))

    def statistics(self, counts: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """The statistic and its degrees of freedom, (replicates, dropped outcomes), on what each table identifies."""
        replicates, outcomes, _ = counts.shape
        width = len(self.x)
        information = self._information(shares)
        root = _inverse_root(information, _NO_INFORMATION * np.trace(information, axis1=1, axis2=2))
        residuals = counts - self.people * shares
        leftover = (residuals[:, 1:] @ self.x.T).reshape(replicates, 1, -1) @ root
        left, right = upper_pairs(outcomes - 1)
        statistics, dfs = np.zeros((2, replicates, outcomes))
        for dropped in range(outcomes):
            others = np.delete(shares, dropped, axis=1)
            rest = others.sum(axis=1, keepdims=True)
            given = others / np.maximum(rest, 1e-300)
            weights = (others * (self.people * shares[:, dropped, None]))[:, left] * given[:, right]
            blocks = self._blocks(weights, outcomes - 1)[:, :, :, 1:].reshape(replicates, outcomes - 1, width, -1)
            own = blocks[:, 1:].reshape(replicates, -1, blocks.shape[-1])
            cross = np.insert(-blocks, dropped, blocks.sum(axis=1), axis=1)[:, 1:]
            explained = root.swapaxes(1, 2) @ cross.reshape(replicates, -1, blocks.shape[-1])
            score = ((given[:, 1:] * residuals[:, dropped, None]) @ self.x.T).reshape(replicates, 1, -1)
            variance = own - explained.swapaxes(1, 2) @ explained
            axes = _inverse_root(variance, _NO_VARIANCE * np.trace(own, axis1=1, axis2=2))
            statistics[:, dropped] = (((score - leftover @ explained) @ axes) ** 2).sum(axis=(1, 2))
            dfs[:, dropped] = axes.any(axis=1).sum(axis=1)
        return statistics, dfs


def _pair_index(size: int) -> Ints:
    index = np.zeros((size, size), np.intp)
    left, right = upper_pairs(size)
    index[left, right] = index[right, left] = np.arange(len(left))
    return index


def _inverse_root(matrices: Floats, negligible: Floats) -> Floats:
    """R such that R R' is the generalised inverse. Columns are zero for the eigenvalues that vanish."""
    sizes, axes = np.linalg.eigh(matrices)
    return axes / np.sqrt(np.where(sizes > negligible[:, None], sizes, np.inf))[:, None]


def _tails(statistics: Floats, dfs: Floats) -> Floats:
    return np.where(dfs > 0, special.chdtrc(np.maximum(dfs, 1), statistics), 1.0)


def draw_counts(rng: np.random.Generator, shares: Floats, people: Floats, replicates: int) -> Floats:
    """Tables (replicates, outcomes, rows) drawn from probabilities (outcomes, rows)."""
    if (people > 1).any():
        return rng.multinomial(people.astype(np.int64), shares.T, (replicates, len(people))).swapaxes(1, 2) * 1.0
    cumulative = shares.cumsum(axis=0)
    below = rng.random((replicates, 1, len(people))) * cumulative[-1] < cumulative
    return np.diff(below, axis=1, prepend=False).astype(float)


def bootstrap(x: Floats, counts: Floats, replications: int, seed: int) -> Bootstrap:
    """For a design (features, rows) and the counts (outcomes, rows) of its rows."""
    # In a fixed order and with equal rows merged, grouped, weighted and shuffled data get the same draws.
    patterns, places = np.unique(x, axis=1, return_inverse=True)
    counts = np.array([np.bincount(places.ravel(), row) for row in counts])
    people, rng = counts.sum(axis=0), np.random.default_rng(seed)
    with serial_blas():
        batches = Batches(patterns, people)
        origin = np.zeros((len(counts) - 1, len(x)))
        fit = batches.fit(counts[None], origin)
        statistics, dfs = (values[0] for values in batches.statistics(counts[None], fit.shares))
        start = origin if fit.separated[0] else fit.coefficients[0]
        size = max(BATCH_NUMBERS // (counts.size * len(counts) // 2 + origin.size**2), 1)
        drawn: list[Floats] = [np.zeros((0, len(counts)))]
        separated = 0
        for done in range(0, replications if dfs.any() else 0, size):
            tables = draw_counts(rng, fit.shares[0], people, min(size, replications - done))
            fits = batches.fit(tables, start)
            drawn.append(_tails(*batches.statistics(tables, fits.shares)))
            separated += int(fits.separated.sum())
    return Bootstrap(statistics, dfs, bootstrap_p_values(_tails(statistics, dfs), np.vstack(drawn)), separated)
