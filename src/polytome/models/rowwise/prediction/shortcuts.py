"""Effects of columns that enter a model as plain main effects, which shift every row's predictors alike.

These give the same sums as encoding each counterfactual afresh, in a few passes for any number of columns or levels.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.data.columns import DataTable
from polytome.models.prediction.changes import Change, Slope
from polytome.models.prediction.rows import Rows, joint_codes
from polytome.models.rowwise.prediction.cumulative import CumulativeSums
from polytome.models.rowwise.prediction.shifts import ShiftedFactor, is_main_effect
from polytome.models.rowwise.prediction.softmax import SoftmaxSums
from polytome.models.rowwise.prediction.sums import EncodedRows, Gradients, LevelSums, has_few_dummies
from polytome.models.rowwise.structure import RowStructure

# Working cell by cell takes a product for each pair of outcomes and a Python step for each cell. It pays up to here.
_MOST_OUTCOMES = 30
_ROWS_PER_CELL = 6
# Beyond this, products of exponentiated shifts could overflow.
_LARGEST_SHIFT = 80.0


def has_constant_tangent(model: RowStructure, change: Change) -> bool:
    """Whether the change is a derivative that moves every row's predictors at the same rate."""
    is_plain = isinstance(change, Slope) and not change.elasticity and is_main_effect(model, change.name)
    # It may break a relation among the columns, which only the longer way notices.
    return is_plain and model.design.basis.empty_cells is None


def _cumulative_sums(gradients: Gradients, example: Rows) -> CumulativeSums | None:
    link = gradients.model.family.cumulative_link
    if link is None or gradients.model.nonparallel or not (gradients.of_response and gradients.determines_all):
        return None
    cuts = gradients.likelihood.linear(gradients.response.prepared, gradients.encode(example))[:, 0]
    return CumulativeSums(link, cuts) if np.ptp(cuts) < _LARGEST_SHIFT else None


def _softmax_sums(gradients: Gradients) -> SoftmaxSums | None:
    family = gradients.model.family
    outcomes = len(gradients.model.outcomes)
    suits = family.response_form == "softmax" and outcomes <= _MOST_OUTCOMES
    return SoftmaxSums(outcomes) if suits and gradients.of_response and gradients.determines_all else None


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


class Levels:
    """Each level's difference from the reference, for several factors. No counterfactual is encoded."""

    def __init__(self, gradients: Gradients, factors: Sequence[ShiftedFactor], example: Rows) -> None:
        self.model, self.factors = gradients.model, factors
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
        return {factor.column: factor.differences(own) for factor, own in zip(self.factors, found, strict=True)}

    def _shifted(self, block: EncodedRows, factor: ShiftedFactor) -> LevelSums:
        if self.cumulative is not None:
            shifts = factor.shifts[0]
            first_cut = block.linear.eta[0] - shifts.take(factor.codes(block.rows.table))
            if found := self.cumulative.levels(block, first_cut, shifts):
                return found
        return factor.level_sums(block.rows, block.linear.eta, block.sums_at)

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
            scales.append(odds / odds[factor.codes(cells), None])
        return np.concatenate(scales, axis=1)
