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
from polytome.families.records import Response
from polytome.linalg.forms import general_position
from polytome.models.rowwise.prediction.responses import LinearPredictors

# A rule is fine enough if the next changes no value by more than this share of the largest.
_TOLERANCE = 1e-8
# It is tried on the extreme rows, and on this many between them.
_TRIAL_ROWS = 24
# A product rule with more nodes is too slow. Where it would have too few points, Sobol's points are better.
_MOST_NODES = 2_500
_FEWEST_POINTS = 7
# An axis of V with a smaller share of the variance is what rounding left of none.
_NO_VARIANCE = 1e-14
# So many rows show how all are spread. Sorting them into kinds pays only if enough of these repeat another.
_PROBED_ROWS, _FEWEST_REPEATS = 500, 25
NODES_AT_ONCE = 6
"""Derivatives are found at no fewer together, or adding them up would take as long as finding them."""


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
        eta, stride = linear.eta[0], len(spread) // _PROBED_ROWS + 1
        in_order = stride * np.argsort(eta[::stride])
        ranks = np.arange(_TRIAL_ROWS) * len(in_order) // _TRIAL_ROWS
        rows = np.append(in_order[ranks], [np.argmin(eta), np.argmax(eta), spread.argmax()])
        linear, covariance = linear.take(rows), covariance[..., rows]
        points = 3
        values = self._of_each(hermite_rule(points, dimensions), linear, covariance, False).value
        while (finer := finer_points(points)) <= MOST_POINTS and finer**dimensions <= _MOST_NODES:
            finer_values = self._of_each(hermite_rule(finer, dimensions), linear, covariance, False).value
            if not (np.abs(finer_values - values) > _TOLERANCE * np.abs(finer_values).max(axis=0)).any():
                break
            points, values = finer, finer_values
        return hermite_rule(points, dimensions)

    def average(self, rule: Rule, linear: LinearPredictors, covariance: Floats, derivatives: bool) -> Averaged:
        """`covariance` is V (d, d, n). Without `derivatives`, those arrays are empty."""
        if (kinds := _repeated_kinds(linear, covariance)) is None:
            return self._of_each(rule, linear, covariance, derivatives)
        first, inverse = kinds
        value, *others = self._of_each(rule, linear.take(first), covariance[..., first], derivatives)
        return Averaged(value[:, inverse], *(each[..., inverse] if derivatives else each for each in others))

    def _of_each(self, rule: Rule, linear: LinearPredictors, covariance: Floats, derivatives: bool) -> Averaged:
        if (covariance == covariance[..., :1]).all():
            # With intercepts alone, one root serves all rows.
            covariance = covariance[..., :1]
        variances, axes = np.linalg.eigh(covariance.T)
        is_real = variances > _NO_VARIANCE * variances[:, -1:]
        sds = np.sqrt(np.where(is_real, variances, 1.0))
        root, inverse_root = ((axes * (is_real * sds**power)[:, None]).transpose(1, 2, 0) for power in (1, -1))
        value, moments = self._sums(rule, linear, root, derivatives)
        if not derivatives:
            return Averaged(value, moments, moments)
        # By Stein's lemma, the average of the slope times a node gives that of the second derivative.
        by_axis = np.einsum("ma,kmjn->kajn", self.directions, moments[:, :, 1:])
        half = np.einsum("kajn,bjn->kabn", by_axis, inverse_root) / 2
        # Where V is singular, the other triangle has the terms that lie across its null space.
        in_range = np.einsum("ajn,cjn->acn", root, inverse_root)
        half += np.einsum("kcan,cbn->kabn", half, np.eye(len(root))[:, :, None] - in_range)
        return Averaged(value, moments[:, :, 0], half)

    def _sums(self, rule: Rule, linear: LinearPredictors, root: Floats, derivatives: bool) -> tuple[Floats, Floats]:
        """The average of the quantity (K, n), and of its Jacobian times 1 and each coordinate (K, M, 1 + d, n)."""
        rows, weights = linear.eta.shape[1], np.exp(rule.log_weights)
        step = max(JACOBIAN_NUMBERS // (max(rows, 1) * len(linear.eta) ** 2 * 4), NODES_AT_ONCE if derivatives else 1)

        def of_batch(start: int) -> tuple[Floats, Floats]:
            nodes, own = rule.nodes[:, start : start + step], weights[start : start + step]
            value, jacobian, _ = self.respond(_at_nodes(linear, self.directions, nodes.T @ root), derivatives)
            values = own @ value.reshape(len(value), len(own), rows)
            if not derivatives:
                return values, np.zeros(0)
            return values, np.vstack([own, nodes * own]) @ jacobian.reshape(*jacobian.shape[:2], len(own), rows)

        return reduce(add, map(of_batch, range(0, len(weights), step)))


def moved(linear: LinearPredictors, directions: Floats, moves: Floats) -> LinearPredictors:
    """The predictors after moves (d, n)."""
    return _at_nodes(linear, directions, moves[:, None])


def _at_nodes(linear: LinearPredictors, directions: Floats, moves: Floats) -> LinearPredictors:
    """All the rows after each node's moves (d, nodes, n or 1), one node after another."""
    # In its limit, a multinomial has a leading row for its first outcome too.
    change = np.zeros((len(linear.eta), *moves.shape[1:]))
    change[-len(directions) :] = np.tensordot(directions, moves, 1)

    def changed(eta: Floats) -> Floats:
        return (eta[:, None] + change).reshape(len(eta), -1)

    alternative = None if linear.alternative is None else changed(linear.alternative)
    unknown = None if linear.unknown is None else np.tile(linear.unknown, moves.shape[1])
    return LinearPredictors(changed(linear.eta), alternative, unknown)


def _repeated_kinds(linear: LinearPredictors, covariance: Floats) -> tuple[Ints, Ints] | None:
    """One row of each kind, and each row's kind, if rows are often alike, as where the predictors are factors."""
    numbers = np.vstack([linear.eta, covariance.reshape(len(covariance) ** 2, -1)])
    if linear.alternative is not None or linear.unknown is not None or not np.isfinite(numbers).all():
        return None
    weights = general_position(len(numbers))
    probe = np.sort(weights @ numbers[:, :_PROBED_ROWS])
    if np.count_nonzero(probe[1:] == probe[:-1]) < _FEWEST_REPEATS:
        return None
    _, first, inverse = np.unique(weights @ numbers, return_index=True, return_inverse=True)
    return first, inverse
