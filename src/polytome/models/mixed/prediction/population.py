"""A family's responses, averaged over normal moves of its predictors.

However many factors and slopes there are, a row's predictors move in only d directions, with some covariance V.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.block_sizes import JACOBIAN_NUMBERS
from polytome.chunks.threads import add
from polytome.engine.integration.hermite import MOST_POINTS, Rule, finer_points, hermite_rule, sobol_rule
from polytome.engine.separation.cone import general_position
from polytome.families.records import Response
from polytome.models.rowwise.prediction.responses import LinearPredictors

# A rule is fine enough if the next changes no value by more than this share of the largest.
_TOLERANCE = 1e-8
# It is tried on this many rows, which include the extremes.
_TRIAL_ROWS = 24
# A product rule with more nodes is too slow. Where it would have too few points, Sobol's points are better.
_MOST_NODES = 2_500
_FEWEST_POINTS = 7
# An axis of V with a smaller share of the variance is what rounding left of none.
_NO_VARIANCE = 1e-14


class Averaged(NamedTuple):
    value: Floats
    """(K, n)"""
    jacobian: Floats
    """(K, M, n)"""
    in_covariance: Floats
    """(K, d, d, n): the derivatives in V."""


@dataclass(frozen=True)
class Population:
    respond: Callable[[LinearPredictors, bool], Response]
    """The quantity and, if asked, its Jacobian."""
    directions: Floats

    def rule_for(self, linear: LinearPredictors, covariance: Floats) -> Rule:
        """The first rule that agrees with the next, on some of these rows."""
        dimensions, spread = len(covariance), covariance.trace()
        if not spread.any():
            return hermite_rule(1, dimensions)
        if _FEWEST_POINTS**dimensions > _MOST_NODES:
            return sobol_rule(dimensions)
        ranks = np.linspace(0, len(spread) - 1, _TRIAL_ROWS).astype(np.intp)
        rows = np.unique([*np.argsort(linear.eta[0])[ranks], spread.argmax()])
        linear, covariance = linear.take(rows), covariance[..., rows]
        points = 3
        values = self.average(hermite_rule(points, dimensions), linear, covariance, False).value
        while (finer := finer_points(points)) <= MOST_POINTS and finer**dimensions <= _MOST_NODES:
            finer_values = self.average(hermite_rule(finer, dimensions), linear, covariance, False).value
            if not (np.abs(finer_values - values) > _TOLERANCE * np.abs(finer_values).max(axis=0)).any():
                break
            points, values = finer, finer_values
        return hermite_rule(points, dimensions)

    def average(self, rule: Rule, linear: LinearPredictors, covariance: Floats, derivatives: bool) -> Averaged:
        """`covariance` is V (d, d, n). Without `derivatives`, those arrays are empty."""
        first, inverse = _distinct(linear, covariance)
        linear = linear.take(first)
        variances, axes = np.linalg.eigh(covariance[..., first].T)
        is_real = variances > _NO_VARIANCE * variances[:, -1:]
        sds = np.sqrt(np.where(is_real, variances, 1.0))
        root, inverse_root = ((axes * (is_real * sds**power)[:, None]).transpose(1, 2, 0) for power in (1, -1))
        value, moments = self._sums(rule, linear, root, derivatives)
        if not derivatives:
            return Averaged(value[:, inverse], moments, moments)
        # By Stein's lemma, the average of the slope times a node gives that of the second derivative.
        by_axis = np.einsum("ma,kmjn->kajn", self.directions, moments[:, :, 1:])
        half = np.einsum("kajn,bjn->kabn", by_axis, inverse_root) / 2
        # Where V is singular, the other triangle has the terms that lie across its null space.
        in_range = np.einsum("ajn,cjn->acn", root, inverse_root)
        half += np.einsum("kcan,cbn->kabn", half, np.eye(len(root))[:, :, None] - in_range)
        return Averaged(value[:, inverse], moments[:, :, 0][..., inverse], half[..., inverse])

    def _sums(self, rule: Rule, linear: LinearPredictors, root: Floats, derivatives: bool) -> tuple[Floats, Floats]:
        """The average of the quantity (K, n), and of its Jacobian times 1 and each coordinate (K, M, 1 + d, n)."""
        rows, weights = root.shape[-1], np.exp(rule.log_weights)
        step = max(JACOBIAN_NUMBERS // (max(rows, 1) * len(linear.eta) ** 2 * 4), 1)

        def of_batch(start: int) -> tuple[Floats, Floats]:
            nodes, own = rule.nodes[:, start : start + step], weights[start : start + step]
            moves = (nodes.T @ root).reshape(len(root), -1)
            tiled = linear.take(np.tile(np.arange(rows), len(own)))
            value, jacobian, _ = self.respond(moved(tiled, self.directions, moves), derivatives)
            values = own @ value.reshape(len(value), len(own), rows)
            if not derivatives:
                return values, np.zeros(0)
            return values, np.vstack([own, nodes * own]) @ jacobian.reshape(*jacobian.shape[:2], len(own), rows)

        return reduce(add, map(of_batch, range(0, len(weights), step)))


def moved(linear: LinearPredictors, directions: Floats, moves: Floats) -> LinearPredictors:
    """The predictors after moves (d, n). In its limit, a multinomial has a leading row for its first outcome too."""
    change = np.pad(directions, [(len(linear.eta) - len(directions), 0), (0, 0)]) @ moves
    alternative = None if linear.alternative is None else linear.alternative + change
    return LinearPredictors(linear.eta + change, alternative, linear.unknown)


def _distinct(linear: LinearPredictors, covariance: Floats) -> tuple[Ints, Ints]:
    """One row of each kind, and each row's kind. Where the predictors are factors, there are few."""
    numbers = np.vstack([linear.eta, covariance.reshape(len(covariance) ** 2, -1)])
    if linear.alternative is not None or linear.unknown is not None or not np.isfinite(numbers).all():
        return np.arange(numbers.shape[1]), np.arange(numbers.shape[1])
    _, first, inverse = np.unique(general_position(len(numbers)) @ numbers, return_index=True, return_inverse=True)
    return first, inverse
