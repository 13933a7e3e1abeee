"""Effects of columns that enter a model as plain main effects, which shift every row's predictors alike.

These give the same sums as encoding each counterfactual afresh, in a few passes for any number of columns or levels.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.data.columns import DataTable
from polytome.models.prediction.changes import Change, Contrast, Slope, features_of, uses_of
from polytome.models.prediction.rows import Rows, joint_codes
from polytome.models.rowwise.prediction.cumulative import CumulativeSums
from polytome.models.rowwise.prediction.softmax import SoftmaxSums
from polytome.models.rowwise.prediction.sums import EncodedRows, Gradients, LevelSums, has_few_dummies
from polytome.models.rowwise.structure import RowStructure

# Working cell by cell takes a product for each pair of outcomes and a Python step for each cell. It pays up to here.
_MOST_OUTCOMES = 30
_ROWS_PER_CELL = 6
# Beyond this, products of exponentiated shifts could overflow.
_LARGEST_SHIFT = 80.0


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


def _determines_all(gradients: Gradients) -> bool:
    """Whether the fit gives every row finite predictors, and the data determine them."""
    return gradients.response.limit is None and gradients.model.design.basis.empty_cells is None


def _cumulative_sums(gradients: Gradients, example: Rows) -> CumulativeSums | None:
    link = gradients.model.family.cumulative_link
    if link is None or gradients.model.nonparallel or not (gradients.of_response and _determines_all(gradients)):
        return None
    cuts = gradients.likelihood.linear(gradients.response.prepared, gradients.encode(example))[:, 0]
    return CumulativeSums(link, cuts) if np.ptp(cuts) < _LARGEST_SHIFT else None


def _softmax_sums(gradients: Gradients) -> SoftmaxSums | None:
    family = gradients.model.family
    outcomes = len(gradients.model.outcomes)
    suits = family.response_form == "softmax" and outcomes <= _MOST_OUTCOMES
    return SoftmaxSums(outcomes) if suits and gradients.of_response and _determines_all(gradients) else None


class Slopes:
    """Derivatives in columns with a constant tangent. Curvature is linear in the tangent, so a basis will do."""

    def __init__(self, gradients: Gradients, names: Sequence[str], example: Rows) -> None:
        self.gradients, self.names = gradients, names
        self.closed_form = _cumulative_sums(gradients, example) or _softmax_sums(gradients)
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
        layout = self.gradients.model.layout
        jacobian, curvatures = self._derivatives(block)
        in_theta = np.tensordot(self.mixing.T, curvatures, 1)
        in_theta += (jacobian @ layout.loadings)[:, layout.equations] * self.features[:, None]
        sums = np.concatenate([(jacobian @ self.tangents).T[:, :, None], in_theta], axis=2)
        return dict(zip(self.names, sums[:, None], strict=True))

    def _derivatives(self, block: EncodedRows) -> tuple[Floats, Floats]:
        """The summed Jacobian (K, M), and the gradient's derivative along each tangent of the basis (k, K, size)."""
        if self.closed_form is not None:
            jacobian, by_feature = self.closed_form.slopes(block, self.basis)
            return jacobian, self.gradients.in_parameters(by_feature)
        curvatures = []
        for tangent in self.basis.T:
            response = block.respond(np.broadcast_to(tangent[:, None], (len(tangent), len(block.x))))
            curvatures.append(self.gradients.gradient(block.x, block.weighted(response.curvature)))
        return response.jacobian @ block.rows.weights, np.array(curvatures)


def can_shift(gradients: Gradients, change: Contrast) -> bool:
    """Whether the change sets a factor to each level, moves only its own features, and leaves all determined."""
    if not (change.all_levels and _is_main_effect(gradients.model, change.name) and _determines_all(gradients)):
        return False
    basis, own = gradients.model.design.basis, features_of(gradients.model.schema, change.name)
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
        moderate = all(np.abs(factor.shifts).max() < _LARGEST_SHIFT for factor in self.factors)
        self.cumulative = _cumulative_sums(gradients, example) if moderate else None
        needs_no_cells = self.cumulative is not None and has_few_dummies(self.model.design.storage)
        self.sorts = len(self.model.family.predictors) > 1 and prod(self.sizes) < 2**62 and not needs_no_cells
        """Whether sorting the rows by `cells` pays."""
        plain_cells = all(multiplier is None for multiplier in gradients.encode(example).multipliers)
        self.softmax = _softmax_sums(gradients) if self.sorts and plain_cells and moderate else None

    def cells(self, rows: Rows) -> Ints:
        """A key to each row's levels of all factors. Blocks are quickest when sorted by it."""
        schema = self.model.schema
        return joint_codes([schema.codes(name, rows.table) for name in schema.levels], self.sizes, rows.table.rows)

    def __call__(self, block: EncodedRows) -> dict[str, Floats]:
        """For each column, its sums (levels - 1, K, 1 + size)."""
        found = self._by_cell(block) or [self._shifted(block, factor) for factor in self.factors]
        layout, differences = self.model.layout, {}
        for factor, (sums, jacobians) in zip(self.factors, found, strict=True):
            # Under the counterfactual, the factor's own features are the same in every row.
            by_equation = jacobians @ layout.loadings
            sums[:, :, 1 + factor.own] = by_equation[:, :, layout.equations[factor.own]] * factor.features[:, None]
            differences[factor.column] = sums[1:] - sums[0]
        return differences

    def _shifted(self, block: EncodedRows, factor: _Factor) -> LevelSums:
        weights, shifts = block.rows.weights, factor.shifts
        codes = self.model.schema.codes(factor.name, block.rows.table)
        if self.cumulative is not None:
            first_cut = block.linear.eta[0] - shifts[0].take(codes)
            if found := self.cumulative.levels(block, first_cut, shifts[0]):
                return found
        reference = block.linear.eta - shifts.take(codes, axis=1)
        # A log or identity link takes the shift out of the sum.
        factors_out = self.form in ("exponential", "identity")
        totals, jacobians = [], []
        for shift in shifts.T[:1] if factors_out else shifts.T:
            response = block.respond(eta=reference + shift[:, None])
            totals.append(block.total(response))
            jacobians.append(response.jacobian @ weights)
        if not factors_out:
            return LevelSums(np.array(totals), np.array(jacobians))
        additive = self.form == "identity"
        ratios = (np.ones(shifts.shape[1]) if additive else np.exp(shifts[0]))[:, None, None]
        sums = ratios * totals[0]
        if additive:
            sums[:, 0, 0] = shifts[0] * weights.sum()
        return LevelSums(sums, ratios * jacobians[0])

    def _by_cell(self, block: EncodedRows) -> list[LevelSums] | None:
        """The same for all factors at once, in a multinomial logit whose cells have enough rows."""
        if self.softmax is None:
            return None
        starts = np.flatnonzero(np.diff(self.cells(block.rows), prepend=-1))
        if len(starts) * _ROWS_PER_CELL > len(block.x):
            return None
        sums, jacobians = self.softmax.levels(block, starts, self._scales(block.rows.table.take(starts)))
        ends = np.cumsum([factor.shifts.shape[1] for factor in self.factors])[:-1]
        return list(map(LevelSums, np.split(sums, ends), np.split(jacobians, ends)))

    def _scales(self, cells: DataTable) -> Floats:
        """What each level multiplies each outcome's odds by, from each cell: (cells, levels, K)."""
        scales = []
        for factor in self.factors:
            odds = np.exp(np.pad(factor.shifts, ((1, 0), (0, 0)))).T
            scales.append(odds / odds[self.model.schema.codes(factor.name, cells), None])
        return np.concatenate(scales, axis=1)
