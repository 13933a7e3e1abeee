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
from polytome.engine.separation.far_values import reach
from polytome.errors import ConvergenceError, LimitError
from polytome.inference.specific.iia.score_roots import (
    ScoreRoots,
    ScoreTests,
    log_share_moves,
    shares_given_not,
    utilities_of,
)
from polytome.linalg.roots import root_of_sum
from polytome.linalg.triangles import upper_pairs

_MOST_ITERATIONS = 200
_MOST_HALVINGS = 60
# Beside a value this many times as far out as the usual, fits go by roots. Beyond the second, roots too lack digits.
_STRAY_REACH = 1e5
_MOST_REACH = 1e11
# A fit has converged when a step promises less than this much deviance, or than the rounding of its sum over people.
_LEAST_GAIN = 1e-9
_ROUNDING_PER_PERSON = 1e-13
# A stray row can hold a slope back with a probability of one over its value, so there the gain has to be far less. This
# is per root of the number of people.
_LEAST_GAIN_BY_ROOTS = 1e-14
# An empty cell that expects less than this share of the least gain is out of a step's sight, and counts as emptied.
_UNSEEN = 1e-2
# The relative rounding of a log-likelihood, and that of each term of a utility.
_VALUE_ROUNDING = 1e-12
_TERM_ROUNDING = 1e-16
# A step may double the coefficients and add this much, so that separation cannot overflow the odds at once.
_LONGEST_STEP = 5
# An empty cell is separated if, at convergence, a step would still lower its log probability by this much.
_STILL_FALLING = 0.1
# An eigenvalue of sums that is below this share of the trace has too few digits, and may be rounding.
_DOUBTFUL = 1e-11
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
    dfs: Ints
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
        self.x = np.linalg.solve(root_of_sum((x * np.sqrt(people / people.sum())).T).T, x)
        self.people = people
        self.roots = ScoreRoots(self.x, people)
        self.has_strays = _has_strays(x)
        if self.has_strays:
            self.least_gain = _LEAST_GAIN_BY_ROOTS * np.sqrt(people.sum())
        else:
            self.least_gain = max(_LEAST_GAIN, _ROUNDING_PER_PERSON * people.sum())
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

    def _evaluate(self, coefficients: Floats, counts: Floats) -> tuple[Floats, Floats]:
        utilities = utilities_of(coefficients, self.x)
        utilities -= utilities.max(axis=1, keepdims=True)
        shares = np.exp(utilities)
        totals = shares.sum(axis=1)
        shares /= totals[:, None]
        return np.einsum("bkn,bkn->b", counts, utilities) - np.log(totals) @ self.people, shares

    def _are_unseen(self, counts: Floats, shares: Floats) -> Bools:
        return (counts == 0) & (self.people * shares < _UNSEEN * self.least_gain)

    def _newton(self, counts: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """Each table's step, and the deviance that it promises."""
        if self.has_strays:
            return self.roots.newton(counts, np.where(self._are_unseen(counts, shares), 0.0, shares))
        gradient = (counts - self.people * shares)[:, 1:] @ self.x.T
        ridge = 1e-16 * self.people.sum() * np.eye(gradient[0].size)
        steps = np.linalg.solve(self._information(shares) + ridge, gradient.reshape(len(counts), -1, 1))
        steps = steps.reshape(gradient.shape)
        return steps, np.abs((gradient * steps).sum(axis=(1, 2)))

    def fit(self, counts: Floats, start: Floats) -> Fits:
        """Newton's method. Under separation the steps keep their length while their gain vanishes."""
        coefficients = np.repeat(start[None], len(counts), axis=0)
        values, shares = self._evaluate(coefficients, counts)
        steps, active = np.zeros(coefficients.shape), np.arange(len(counts))
        for _ in range(_MOST_ITERATIONS):
            steps[active], gains = self._newton(counts[active], shares[active])
            active = active[gains > self.least_gain]
            if not len(active):
                break
            waiting = active
            longest = _LONGEST_STEP + np.abs(coefficients[active]).max(axis=(1, 2))
            length = np.minimum(1.0, longest / np.abs(steps[active]).max(axis=(1, 2)))
            for _ in range(_MOST_HALVINGS):
                moved = coefficients[waiting] + length[:, None, None] * steps[waiting]
                value, share = self._evaluate(moved, counts[waiting])
                of_utilities = _TERM_ROUNDING * self.people.sum() * np.abs(moved).max(axis=(1, 2))
                rose = value >= values[waiting] - _VALUE_ROUNDING * (1 + np.abs(value)) - of_utilities
                done = waiting[rose]
                coefficients[done], values[done], shares[done] = moved[rose], value[rose], share[rose]
                waiting, length = waiting[~rose], length[~rose] / 2
                if not len(waiting):
                    break
        else:
            raise ConvergenceError("A bootstrap draw did not converge. Use method='wald'.")
        falling = (log_share_moves(steps, self.x, shares) < -_STILL_FALLING) & (counts == 0)
        unseen = self._are_unseen(counts, shares)
        # The least step moves a stray row far, but one whose outcome is certain shows no separation.
        separated = (falling & ~unseen).any(axis=(1, 2))
        shares[falling | unseen] = 0
        return Fits(coefficients, shares / shares.sum(axis=1, keepdims=True), separated)

    def tests(self, counts: Floats, shares: Floats, source: ScoreTests | None = None) -> ScoreTests:
        """On what each table identifies. `source` has those of the table whose fit they were drawn from.

        Sums serve for a table in which they find all that there can be to find.
        """
        found = self._tests_by_sums(counts, shares)
        outcomes, width = counts.shape[1], len(self.x)
        most_rank = (outcomes - 1) * width if source is None else source.rank
        most_dfs = (outcomes - 2) * width if source is None else source.dfs
        doubtful = (found.rank != most_rank) | (found.dfs != most_dfs).any(axis=1)
        if doubtful.any():
            for whole, part in zip(found, self.roots.tests(counts[doubtful], shares[doubtful]), strict=True):
                whole[doubtful] = part
        return found

    def _tests_by_sums(self, counts: Floats, shares: Floats) -> ScoreTests:
        replicates, outcomes, _ = counts.shape
        width = len(self.x)
        information = self._information(shares)
        root = _inverse_root(information, _DOUBTFUL * np.trace(information, axis1=1, axis2=2))
        residuals = counts - self.people * shares
        leftover = (residuals[:, 1:] @ self.x.T).reshape(replicates, 1, -1) @ root
        left, right = upper_pairs(outcomes - 1)
        statistics, dfs = np.zeros((replicates, outcomes)), np.zeros((replicates, outcomes), np.intp)
        for dropped in range(outcomes):
            others, given = np.delete(shares, dropped, axis=1), shares_given_not(dropped, shares)
            weights = (others * (self.people * shares[:, dropped, None]))[:, left] * given[:, right]
            blocks = self._blocks(weights, outcomes - 1)[:, :, :, 1:].reshape(replicates, outcomes - 1, width, -1)
            own = blocks[:, 1:].reshape(replicates, -1, blocks.shape[-1])
            cross = np.insert(-blocks, dropped, blocks.sum(axis=1), axis=1)[:, 1:]
            explained = root.swapaxes(1, 2) @ cross.reshape(replicates, -1, blocks.shape[-1])
            score = ((given[:, 1:] * residuals[:, dropped, None]) @ self.x.T).reshape(replicates, 1, -1)
            variance = own - explained.swapaxes(1, 2) @ explained
            axes = _inverse_root(variance, _DOUBTFUL * np.trace(own, axis1=1, axis2=2))
            statistics[:, dropped] = (((score - leftover @ explained) @ axes) ** 2).sum(axis=(1, 2))
            dfs[:, dropped] = axes.any(axis=1).sum(axis=1)
        return ScoreTests(statistics, dfs, root.any(axis=1).sum(axis=1))


def _has_strays(x: Floats) -> bool:
    farthest = max(map(reach, x))
    if farthest > _MOST_REACH:
        raise LimitError(
            f"A predictor has a value {farthest:.0e} times as far out as its usual ones, which leaves the bootstrap "
            "too few digits. If it stands for no answer, make it missing."
        )
    return farthest > _STRAY_REACH


def _pair_index(size: int) -> Ints:
    index = np.zeros((size, size), np.intp)
    left, right = upper_pairs(size)
    index[left, right] = index[right, left] = np.arange(len(left))
    return index


def _inverse_root(matrices: Floats, negligible: Floats) -> Floats:
    """R such that R R' is the generalised inverse. Columns are zero for the eigenvalues that vanish."""
    sizes, axes = np.linalg.eigh(matrices)
    return axes / np.sqrt(np.where(sizes > negligible[:, None], sizes, np.inf))[:, None]


def _tails(tests: ScoreTests) -> Floats:
    return np.where(tests.dfs > 0, special.chdtrc(np.maximum(tests.dfs, 1), tests.statistics), 1.0)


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
        observed = batches.tests(counts[None], fit.shares)
        start = origin if fit.separated[0] else fit.coefficients[0]
        size = max(BATCH_NUMBERS // (counts.size * len(counts) // 2 + origin.size**2), 1)
        drawn: list[Floats] = [np.zeros((0, len(counts)))]
        separated = 0
        for done in range(0, replications if observed.dfs.any() else 0, size):
            tables = draw_counts(rng, fit.shares[0], people, min(size, replications - done))
            fits = batches.fit(tables, start)
            drawn.append(_tails(batches.tests(tables, fits.shares, observed)))
            separated += int(fits.separated.sum())
    p_values = bootstrap_p_values(_tails(observed)[0], np.vstack(drawn))
    return Bootstrap(observed.statistics[0], observed.dfs[0], p_values, separated)
