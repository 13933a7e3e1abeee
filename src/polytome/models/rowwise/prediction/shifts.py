"""A factor that is a plain main effect. Each of its levels is a shift of the predictors, and needs no encoding."""

from collections.abc import Callable

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.data.columns import DataTable
from polytome.models.prediction.changes import Contrast, features_of, uses_of
from polytome.models.prediction.rows import Rows
from polytome.models.rowwise.prediction.sums import EncodedRows, Gradients, LevelSums
from polytome.models.rowwise.structure import RowStructure


def is_main_effect(model: RowStructure, name: str) -> bool:
    """Whether the column appears only on its own, untransformed but for C()."""
    uses = uses_of(model.schema, name)
    if name in (model.specification.offset, model.specification.exposure) or len(uses) != 1:
        return False
    alone = all(len(term.variables) == 1 for term in model.schema.terms if uses[0] in term.variables)
    return alone and name in (uses[0].column, uses[0].factor_column)


def can_shift(gradients: Gradients, change: Contrast) -> bool:
    """Whether the change sets a factor to each level, moves only its own features, and leaves all determined."""
    if not (change.all_levels and is_main_effect(gradients.model, change.name) and gradients.determines_all):
        return False
    basis, own = gradients.model.design.basis, features_of(gradients.model.schema, change.name)
    mixed = any(weights[:, own].any() or np.isin(features, own).any() for features, weights in basis.refinements)
    return not mixed and not set(own.tolist()) & basis.aliased.keys()


class ShiftedFactor:
    def __init__(self, gradients: Gradients, contrast: Contrast, example: Rows) -> None:
        """`example` is any one row."""
        model = gradients.model
        self.layout, self.schema = model.layout, model.schema
        self.form = model.family.response_form if gradients.of_response else None
        self.column = contrast.name
        self.name = uses_of(self.schema, contrast.name)[0].name
        rows = example.take(np.zeros(len(contrast.values), np.intp))
        x = gradients.encode(rows.set({contrast.name: contrast.values}))
        eta = gradients.tangent(x)
        self.shifts: Floats = eta - eta[:, :1]
        """(M, levels), from the reference level."""
        is_own = np.zeros(self.schema.size, bool)
        is_own[features_of(self.schema, contrast.name)] = True
        self.own = np.flatnonzero(is_own[self.layout.features])
        """The factor's parameters."""
        self.features = x.expanded()[self.layout.features[self.own]].T

    def codes(self, table: DataTable) -> Ints:
        return self.schema.codes(self.name, table)

    def _at_reference(self, rows: Rows, eta: Floats) -> Floats:
        return eta - self.shifts.take(self.codes(rows.table), axis=1)

    def level_sums(self, rows: Rows, eta: Floats, sums_at: Callable[[Floats], tuple[Floats, Floats]]) -> LevelSums:
        """`sums_at` gives one level's part of the result, from the rows' predictors at that level."""
        reference, shifts = self._at_reference(rows, eta), self.shifts
        if self.form not in ("exponential", "identity"):
            totals, jacobians = zip(*(sums_at(reference + shift[:, None]) for shift in shifts.T), strict=True)
            return LevelSums(np.array(totals), np.array(jacobians))
        # A log or identity link takes the shift out of the sum.
        total, jacobian = sums_at(reference)
        additive = self.form == "identity"
        ratios = (np.ones(shifts.shape[1]) if additive else np.exp(shifts[0]))[:, None, None]
        sums = ratios * total
        if additive:
            sums[:, 0, 0] = shifts[0] * rows.weights.sum()
        return LevelSums(sums, ratios * jacobian)

    def differences(self, levels: LevelSums) -> Floats:
        """Each level's sums less the reference's: (levels - 1, K, 1 + size). It overwrites `levels`."""
        sums, jacobians = levels
        # Under the counterfactual, the factor's own features are the same in every row.
        by_equation = jacobians @ self.layout.loadings
        sums[:, :, 1 + self.own] = by_equation[:, :, self.layout.equations[self.own]] * self.features[:, None]
        return sums[1:] - sums[0]

    def differences_by_row(self, block: EncodedRows) -> Floats:
        """What each row adds to the values of `differences`: (levels - 1, K, n)."""
        reference = self._at_reference(block.rows, block.linear.eta)
        values = np.array([block.values_at(reference + shift[:, None]) for shift in self.shifts.T])
        return block.weighted(values[1:] - values[0])
