"""Effects of columns that enter a model as plain main effects, which shift every row's predictors alike.

These give the same sums as encoding each counterfactual afresh, in a few passes for any number of columns or levels.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import prod

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.data.columns import DataTable
from polytome.families.links import Link
from polytome.models.prediction.changes import Change, Contrast, Slope, features_of, uses_of
from polytome.models.prediction.rows import Rows, joint_codes
from polytome.models.rowwise.prediction.sums import EncodedRows, Gradients
from polytome.models.rowwise.structure import RowStructure

# Working cell by cell takes a product for each pair of outcomes and a Python step for each cell. It pays up to here.
_MOST_OUTCOMES = 30
_ROWS_PER_CELL = 6
# The numbers in one run's products, so that they stay in cache, and the fewest rows that are worth a step.
_RUN_NUMBERS = 200_000
_LEAST_RUN = 64
# Beyond this, products of exponentiated shifts could overflow.
_LARGEST_SHIFT = 80.0
# A level with a smaller share would lose too many digits as a difference of cumulative sums.
_LEAST_SHARE = 1e-5


def _is_main_effect(model: RowStructure, name: str) -> bool:
    """Whether the column appears only on its own, untransformed but for C()."""
    uses = uses_of(model.schema, name)
    if name in (model.specification.offset, model.specification.exposure) or len(uses) != 1:
        return False
    alone = all(len(term.variables) == 1 for term in model.schema.terms if uses[0] in term.variables)
    return alone and name in (uses[0].column, uses[0].factor_column)


def has_constant_tangent(model: RowStructure, change: Change) -> bool:
    """Whether the change is a derivative that moves every row's predictors at the same rate."""
    return isinstance(change, Slope) and not change.elasticity and _is_main_effect(model, change.name)


class Slopes:
    """Derivatives in columns with a constant tangent. Curvature is linear in the tangent, so a basis will do."""

    def __init__(self, gradients: Gradients, names: Sequence[str], example: Rows) -> None:
        self.gradients, self.names = gradients, names
        layout = gradients.model.layout
        slopes = [gradients.encode(example, name) for name in names]
        self.tangents = np.hstack([gradients.tangent(slope) for slope in slopes])
        self.features = np.hstack([slope.expanded() for slope in slopes]).T[:, layout.features]
        self.basis, self.mixing = self.tangents, np.eye(len(names))
        if len(layout.wide) < len(names):
            self.basis = layout.loadings[:, : len(layout.wide)]
            self.mixing = np.hstack([slope.times(gradients.response.prepared.wide) for slope in slopes])

    def __call__(self, block: EncodedRows) -> dict[str, Floats]:
        """For each column, its sums (1, K, 1 + size)."""
        layout, curvatures = self.gradients.model.layout, []
        for tangent in self.basis.T:
            response = block.respond(np.broadcast_to(tangent[:, None], (len(tangent), len(block.x))))
            curvatures.append(self.gradients.gradient(block.x, block.weighted(response.curvature)))
        jacobian = response.jacobian @ block.rows.weights
        in_theta = np.tensordot(self.mixing.T, np.array(curvatures), 1)
        in_theta += (jacobian @ layout.loadings)[:, layout.equations] * self.features[:, None]
        sums = np.concatenate([(jacobian @ self.tangents).T[:, :, None], in_theta], axis=2)
        return dict(zip(self.names, sums[:, None], strict=True))


def can_shift(gradients: Gradients, change: Contrast) -> bool:
    """Whether the change sets a factor to each level, moves only its own features, and leaves all determined."""
    if not (change.all_levels and _is_main_effect(gradients.model, change.name)):
        return False
    basis, own = gradients.model.design.basis, features_of(gradients.model.schema, change.name)
    if gradients.response.limit is not None or basis.empty_cells is not None:
        return False
    mixed = any(weights[:, own].any() or np.isin(features, own).any() for features, weights in basis.refinements)
    return not mixed and not set(own.tolist()) & basis.aliased.keys()


class _Factor:
    def __init__(self, gradients: Gradients, contrast: Contrast, example: Rows) -> None:
        layout, schema = gradients.model.layout, gradients.model.schema
        self.column = contrast.name
        self.name = uses_of(schema, contrast.name)[0].name
        rows = example.take(np.zeros(len(contrast.values), np.intp))
        x = gradients.encode(rows.set({contrast.name: contrast.values}))
        eta = gradients.tangent(x)
        self.shifts: Floats = eta - eta[:, :1]
        """(M, levels), from the reference level."""
        self.own = np.flatnonzero(np.isin(layout.features, features_of(schema, contrast.name)))
        """The factor's parameters."""
        self.features = x.expanded()[layout.features[self.own]].T


class Levels:
    """Each level's difference from the reference, for several factors. No counterfactual is encoded."""

    def __init__(self, gradients: Gradients, contrasts: Sequence[Contrast], example: Rows) -> None:
        self.gradients, self.model = gradients, gradients.model
        self.factors = [_Factor(gradients, contrast, example) for contrast in contrasts]
        self.form = self.model.family.response_form if gradients.of_response else None
        self.sizes = [len(levels) for levels in self.model.schema.levels.values()]
        self.sorts = len(self.model.family.predictors) > 1 and prod(self.sizes) < 2**62
        """Whether sorting the rows by `cells` pays."""
        moderate = all(np.abs(factor.shifts).max() < _LARGEST_SHIFT for factor in self.factors)
        by_cuts = gradients.of_response and moderate and not self.model.nonparallel
        self.link = self.model.family.cumulative_link if by_cuts else None
        self.by_cell = (
            self.form == "softmax"
            and len(self.model.outcomes) <= _MOST_OUTCOMES
            and self.sorts
            and all(multiplier is None for multiplier in gradients.encode(example).multipliers)
            and moderate
        )

    def cells(self, rows: Rows) -> Ints:
        """A key to each row's levels of all factors. Blocks are quickest when sorted by it."""
        schema = self.model.schema
        return joint_codes([schema.codes(name, rows.table) for name in schema.levels], self.sizes, rows.table.rows)

    def __call__(self, block: EncodedRows) -> dict[str, Floats]:
        """For each column, its sums (levels - 1, K, 1 + size)."""
        starts = np.flatnonzero(np.diff(self.cells(block.rows), prepend=-1)) if self.by_cell else None
        if starts is not None and len(starts) * _ROWS_PER_CELL <= len(block.x):
            found = self._softmax(block, starts)
        else:
            found = [self._shifted(block, factor) for factor in self.factors]
        layout, differences = self.model.layout, {}
        for factor, (sums, jacobians) in zip(self.factors, found, strict=True):
            # Under the counterfactual, the factor's own features are the same in every row.
            by_equation = jacobians @ layout.loadings
            sums[:, :, 1 + factor.own] = by_equation[:, :, layout.equations[factor.own]] * factor.features[:, None]
            differences[factor.column] = sums[1:] - sums[0]
        return differences

    def _shifted(self, block: EncodedRows, factor: _Factor) -> tuple[Floats, Floats]:
        """For each level, the sums and the summed Jacobian."""
        weights, shifts = block.rows.weights, factor.shifts
        reference = block.linear.eta - shifts.take(self.model.schema.codes(factor.name, block.rows.table), axis=1)
        if self.link is not None and (found := self._cumulative(block, self.link, reference, shifts)):
            return found
        # A log or identity link takes the shift out of the sum.
        factors_out = self.form in ("exponential", "identity")
        totals, jacobians = [], []
        for shift in shifts.T[:1] if factors_out else shifts.T:
            response = block.respond(eta=reference + shift[:, None])
            totals.append(block.total(response))
            jacobians.append(response.jacobian @ weights)
        if not factors_out:
            return np.array(totals), np.array(jacobians)
        additive = self.form == "identity"
        ratios = (np.ones(shifts.shape[1]) if additive else np.exp(shifts[0]))[:, None, None]
        sums = ratios * totals[0]
        if additive:
            sums[:, 0, 0] = shifts[0] * weights.sum()
        return sums, ratios * jacobians[0]

    def _cumulative(
        self, block: EncodedRows, link: Link, reference: Floats, shifts: Floats
    ) -> tuple[Floats, Floats] | None:
        """The same from cumulative probabilities, each of which has one predictor. None if a level is too rare."""
        x, layout, weights = block.x, self.model.layout, block.rows.weights
        cuts, people = len(reference), weights.sum()
        below, by_feature = [], []
        for cdf, density in link.shifted(reference, shifts.T):
            below.append(cdf @ weights)
            by_feature.append(x.sums(block.weighted(density)))
        values = np.diff(below, prepend=0.0, append=people)
        if values.min() < _LEAST_SHARE * people:
            return None
        densities = x.storage.collect(tuple(map(np.concatenate, zip(*by_feature, strict=True))))
        densities = densities.reshape(len(values), cuts, -1)
        # A level gains what passes the cut above it, and loses what passes the one below.
        signs = np.eye(cuts + 1, cuts) - np.eye(cuts + 1, cuts, -1)
        in_theta = signs @ (densities[:, :, layout.features] * layout.loadings[:, layout.equations])
        return np.concatenate([values[:, :, None], in_theta], axis=2), signs * densities[:, None, :, 0]

    def _softmax(self, block: EncodedRows, starts: Ints) -> list[tuple[Floats, Floats]]:
        """The same for a multinomial logit, with all levels of all factors in a few matrix products per cell.

        Within a cell, a level multiplies the probabilities p by constants s, which gives p s / (s'p). The Jacobian
        is made of the products of two such probabilities, and so of p_j p_k / (s'p)^2.
        """
        x, layout = block.x, self.model.layout
        shares = self.model.family.response(block.linear.eta).value
        outcomes, weighted = len(shares), block.weighted(shares)
        left, right = np.triu_indices(outcomes, 1)
        pairs = weighted[left] * shares[right]
        scales = self._scales(block.rows.table.take(starts))
        pair_scales = scales[:, :, left] * scales[:, :, right]
        count, width = scales.shape[1], len(x.dense)
        values, by_cell = np.empty(scales.shape), np.empty((len(starts), count, len(left)))
        dense = np.zeros((count, len(left), width))
        longest = max(_RUN_NUMBERS // (count + len(left) * width), _LEAST_RUN)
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
        in_theta = (layout.loadings.T @ jacobians)[:, :, layout.equations, layout.features]
        sums = np.concatenate([(values * scales).sum(axis=0)[:, :, None], in_theta], axis=2)
        ends = np.cumsum([factor.shifts.shape[1] for factor in self.factors])[:-1]
        return list(zip(np.split(sums, ends), np.split(jacobians[..., 0], ends), strict=True))

    def _scales(self, cells: DataTable) -> Floats:
        """What each level multiplies each outcome's odds by, from each cell: (cells, levels, K)."""
        scales = []
        for factor in self.factors:
            odds = np.exp(np.pad(factor.shifts, ((1, 0), (0, 0)))).T
            scales.append(odds / odds[self.model.schema.codes(factor.name, cells), None])
        return np.concatenate(scales, axis=1)
