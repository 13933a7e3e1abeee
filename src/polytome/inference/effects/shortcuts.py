"""Effects of columns that enter a model as plain main effects, which shift every row's predictors alike.

These give the same sums as encoding each counterfactual afresh, in a few passes for any number of columns or levels.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import prod

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.data.columns import Table
from polytome.families.counts import NegativeBinomial, Poisson
from polytome.families.gaussian import Gaussian
from polytome.families.multinomial import Multinomial
from polytome.inference.effects.averages import Block, Summer
from polytome.inference.effects.population import Rows, joint_codes
from polytome.inference.effects.variables import Variable

_MOST_OUTCOMES = 30
_ROWS_PER_CELL = 6
# Beyond this, products of exponentiated shifts could overflow.
_LARGEST_SHIFT = 80.0


def is_main_effect(variable: Variable) -> bool:
    """Whether the column appears only on its own, untransformed but for C()."""
    model, name = variable.model, variable.name
    if name in (model.specification.offset, model.specification.exposure) or len(variable.uses) != 1:
        return False
    use = variable.uses[0]
    alone = all(len(term.variables) == 1 for term in model.schema.terms if use in term.variables)
    return alone and name in (use.column, use.factor_column)


def features_of(variable: Variable) -> Ints:
    terms = [term for term in variable.model.schema.terms if set(variable.uses) & set(term.variables)]
    return np.array([feature for term in terms for feature in term.features], np.intp)


class Slopes:
    """Derivatives in columns with a constant tangent. Curvature is linear in the tangent, so a basis will do."""

    def __init__(self, summer: Summer, names: Sequence[str], example: Rows) -> None:
        self.summer, layout = summer, summer.model.layout
        slopes = [summer.encode(example, name) for name in names]
        self.tangents = np.hstack([summer.tangent(slope) for slope in slopes])
        self.features = np.hstack([slope.expanded() for slope in slopes]).T[:, layout.features]
        self.basis, self.mixing = self.tangents, np.eye(len(names))
        if len(layout.wide) < len(names):
            self.basis = layout.loadings[:, : len(layout.wide)]
            self.mixing = np.hstack([slope.times(summer.responder.prepared.wide) for slope in slopes])

    def __call__(self, block: Block) -> Floats:
        layout, curvatures = self.summer.model.layout, []
        for tangent in self.basis.T:
            response = block.respond(np.broadcast_to(tangent[:, None], (len(tangent), len(block.x))))
            curvatures.append(self.summer.gradient(block.x, block.weighted(response.curvature)))
        jacobian = response.jacobian @ block.rows.weights
        gradients = np.tensordot(self.mixing.T, np.array(curvatures), 1)
        gradients += (jacobian @ layout.loadings)[:, layout.equations] * self.features[:, None]
        return np.concatenate([(jacobian @ self.tangents).T[:, :, None], gradients], axis=2)


def can_shift(summer: Summer, variable: Variable) -> bool:
    """Whether setting the factor changes its own features only, and leaves every prediction determined."""
    basis, own = summer.model.design.basis, features_of(variable)
    if summer.responder.limit is not None or basis.empty_cells is not None or not is_main_effect(variable):
        return False
    mixed = any(weights[:, own].any() or np.isin(features, own).any() for features, weights in basis.refinements)
    return not mixed and not set(own.tolist()) & basis.aliased.keys()


class _Factor:
    def __init__(self, summer: Summer, variable: Variable, example: Rows) -> None:
        layout, self.name = summer.model.layout, variable.uses[0].name
        rows = example.take(np.zeros(len(variable.levels), np.intp))
        x = summer.encode(rows.set({variable.name: variable.column(variable.levels)}))
        eta = summer.tangent(x)
        self.shifts: Floats = eta - eta[:, :1]
        """(M, levels), from the reference level."""
        self.own = np.flatnonzero(np.isin(layout.features, features_of(variable)))
        """The factor's parameters."""
        self.features = x.expanded()[layout.features[self.own]].T


class Levels:
    """Each level's difference from the reference, for several factors. No counterfactual is encoded."""

    def __init__(self, summer: Summer, variables: Sequence[Variable], example: Rows) -> None:
        self.summer, self.model = summer, summer.model
        self.factors = [_Factor(summer, variable, example) for variable in variables]
        self.family = self.model.family if summer.quantity.native else None
        self.sizes = [len(levels) for levels in self.model.schema.levels.values()]
        self.sorts = len(self.model.family.predictors) > 1 and prod(self.sizes) < 2**62
        """Whether sorting the rows by `cells` pays."""
        self.by_cell = (
            isinstance(self.family, Multinomial)
            and len(self.family.labels) <= _MOST_OUTCOMES
            and self.sorts
            and all(multiplier is None for multiplier in summer.encode(example).multipliers)
            and all(np.abs(factor.shifts).max() < _LARGEST_SHIFT for factor in self.factors)
        )

    def cells(self, rows: Rows) -> Ints:
        """A key to each row's levels of all factors. Blocks are quickest when sorted by it."""
        schema = self.model.schema
        return joint_codes([schema.codes(name, rows.table) for name in schema.levels], self.sizes, rows.table.rows)

    def __call__(self, block: Block) -> Floats:
        starts = np.flatnonzero(np.diff(self.cells(block.rows), prepend=-1)) if self.by_cell else None
        if starts is not None and len(starts) * _ROWS_PER_CELL <= len(block.x):
            found = self._softmax(block, starts)
        else:
            found = [self._shifted(block, factor) for factor in self.factors]
        layout, differences = self.model.layout, []
        for factor, (sums, jacobians) in zip(self.factors, found, strict=True):
            # Under the counterfactual, the factor's own features are the same in every row.
            by_equation = jacobians @ layout.loadings
            sums[:, :, 1 + factor.own] = by_equation[:, :, layout.equations[factor.own]] * factor.features[:, None]
            differences.append(sums[1:] - sums[0])
        return np.concatenate(differences)

    def _shifted(self, block: Block, factor: _Factor) -> tuple[Floats, Floats]:
        """For each level, the sums and the summed Jacobian."""
        weights, shifts = block.rows.weights, factor.shifts
        reference = block.at.eta - shifts.take(self.model.schema.codes(factor.name, block.rows.table), axis=1)
        # A log or identity link takes the shift out of the sum.
        factors_out = isinstance(self.family, Poisson | NegativeBinomial | Gaussian)
        totals, jacobians = [], []
        for shift in shifts.T[:1] if factors_out else shifts.T:
            response = block.respond(eta=reference + shift[:, None])
            totals.append(block.total(response))
            jacobians.append(response.jacobian @ weights)
        if not factors_out:
            return np.array(totals), np.array(jacobians)
        additive = isinstance(self.family, Gaussian)
        ratios = (np.ones(shifts.shape[1]) if additive else np.exp(shifts[0]))[:, None, None]
        sums = ratios * totals[0]
        if additive:
            sums[:, 0, 0] = shifts[0] * weights.sum()
        return sums, ratios * jacobians[0]

    def _softmax(self, block: Block, starts: Ints) -> list[tuple[Floats, Floats]]:
        """The same for a multinomial logit, with all levels of all factors in a few matrix products per cell.

        Within a cell, a level multiplies the probabilities p by constants s, which gives p s / (s'p). The Jacobian
        is made of the products of two such probabilities, and so of p_j p_k / (s'p)^2.
        """
        x, layout = block.x, self.model.layout
        shares = self.model.family.response(block.at.eta).value
        outcomes, weighted = len(shares), block.weighted(shares)
        left, right = np.triu_indices(outcomes, 1)
        pairs = weighted[left] * shares[right]
        scales = self._scales(block.rows.table.take(starts))
        pair_scales = scales[:, :, left] * scales[:, :, right]
        count, width = scales.shape[1], len(x.dense)
        values, by_cell = np.empty(scales.shape), np.empty((len(starts), count, len(left)))
        dense = np.zeros((count, len(left), width))
        longest = max(200_000 // (count + len(left) * width), 64)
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
        by_feature = (by_cell.reshape(len(starts), -1).T @ x.take(starts).expanded().T).reshape(count, len(left), -1)
        by_feature[:, :, x.storage.dense] = dense
        # Each pair adds to two diagonal entries of the Jacobian, and takes from the two between them.
        signs = np.eye(outcomes)[left] - np.eye(outcomes)[right]
        pattern = (signs[:, :, None] * signs[:, None, 1:]).reshape(len(left), -1).T
        jacobians = (pattern @ by_feature).reshape(count, outcomes, outcomes - 1, -1)
        gradients = (layout.loadings.T @ jacobians)[:, :, layout.equations, layout.features]
        sums = np.concatenate([(values * scales).sum(axis=0)[:, :, None], gradients], axis=2)
        ends = np.cumsum([factor.shifts.shape[1] for factor in self.factors])[:-1]
        return list(zip(np.split(sums, ends), np.split(jacobians[..., 0], ends), strict=True))

    def _scales(self, cells: Table) -> Floats:
        """What each level multiplies each outcome's odds by, from each cell: (cells, levels, K)."""
        scales = []
        for factor in self.factors:
            odds = np.exp(np.pad(factor.shifts, ((1, 0), (0, 0)))).T
            scales.append(odds / odds[self.model.schema.codes(factor.name, cells), None])
        return np.concatenate(scales, axis=1)
