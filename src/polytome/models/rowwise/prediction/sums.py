"""Weighted sums of predictions and their slopes over a block of rows, with gradients in the parameters.

A sum is an array (K, 1 + size): for each outcome its value, and then the gradient of that value.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.design.matrix import Matrix, Storage, Sums
from polytome.design.relations import leaving
from polytome.design.sample import column_numbers
from polytome.families.records import Response, ResponseFunction
from polytome.linalg.products import inner_products
from polytome.models.fitted import Fitted
from polytome.models.prediction.means import MeanDesign
from polytome.models.prediction.rows import Rows
from polytome.models.rowwise.prediction.responses import FittedResponse, LinearPredictors
from polytome.models.rowwise.structure import RowStructure

# Adding up runs first pays where they are at least this long on average.
_ROWS_PER_RUN = 8
# With so few dummies, a matrix product with all of them is quicker than sorting the rows or summing them by cell.
_FEW_DUMMIES = 32


class JacobianSums(NamedTuple):
    """Weighted sums of the Jacobian in the linear predictors, and of its derivatives along some tangents."""

    jacobian: Floats
    """(K, M)"""
    curvatures: Floats
    """(tangents, K, M, F): each times every feature."""


class LevelSums(NamedTuple):
    """With all rows at each level of a factor in turn."""

    sums: Floats
    """(levels, K, 1 + size)"""
    jacobians: Floats
    """(levels, K, M): the sums of the Jacobian in the linear predictors."""


def has_few_dummies(storage: Storage) -> bool:
    return storage.size - len(storage.dense) <= _FEW_DUMMIES


class _Runs(Matrix):
    """Rows that may be sorted by their factors. Each run of one cell is then added up before it is binned."""

    @cached_property
    def _starts(self) -> Ints | None:
        if not self.cells or any(multiplier is not None for multiplier in self.multipliers):
            return None
        changes = np.any([cells[1:] != cells[:-1] for cells in self.cells], axis=0)
        if _ROWS_PER_RUN * (np.count_nonzero(changes) + 1) >= len(self):
            return None
        return np.append(0, np.flatnonzero(changes) + 1)

    def sums(self, values: Floats) -> Sums:
        if self._starts is None:
            return super().sums(values)
        by_cell = self.take(self._starts).sums(np.add.reduceat(values, self._starts, axis=1))[1:]
        return (inner_products(values, self.dense), *by_cell)

    @cached_property
    def _features_of_runs(self) -> Floats | None:
        """(F, runs), unless that is larger than a few rows of values."""
        if self._starts is None or len(self._starts) * self.storage.size > _ROWS_PER_RUN * len(self):
            return None
        return self.take(self._starts).expanded()

    def by_feature(self, values: Floats) -> Floats:
        """X' v for each row of values: (k, F). Few runs need no sums for the many cells that have no rows here."""
        if self._starts is None or self._features_of_runs is None:
            return self.storage.collect(self.sums(values))
        totals = np.add.reduceat(values, self._starts, axis=1) @ self._features_of_runs.T
        totals[:, self.storage.dense] = np.dot(values, self.dense.T)
        return totals


class Gradients:
    """Encodes rows, and turns derivatives in their linear predictors into gradients in the parameters."""

    def __init__(self, fitted: Fitted[RowStructure], function: ResponseFunction | None, at_means: bool) -> None:
        self.model = fitted.model
        self.of_response = function is None
        """Whether the quantity is the family's own response."""
        self.function: ResponseFunction = function or self.model.family.response
        size = self.model.schema.size
        # At the means a factor's features are shares, so all are stored as numbers.
        self.response = FittedResponse(fitted, Storage(size, np.arange(size), ()) if at_means else None)
        self.likelihood = self.response.likelihood
        self.mean_design = MeanDesign(self.model.design) if at_means else None

    @property
    def determines_all(self) -> bool:
        """Whether the fit gives every row finite predictors, and the data determine them."""
        return self.response.limit is None and self.model.design.basis.empty_cells is None

    def encode(self, rows: Rows, along: str | None = None) -> Matrix:
        if self.mean_design is None:
            return self.model.design.encode(rows.table, along)
        return Matrix(self.likelihood.storage, self.mean_design.encode(rows, along))

    def gradient(self, x: Matrix, derivatives: Floats, constants: bool = True) -> Floats:
        """(K, size) from weighted derivatives in the predictors (K, M, n). A slope of x has no constants."""
        gradient = self.likelihood.gradient(self.likelihood.gradient_sums(x, derivatives))
        if not constants:
            gradient[:, self.model.layout.features == 0] = 0.0
        return gradient

    def by_predictor(self, by_feature: Floats) -> Floats:
        """From derivatives in each predictor summed against the features (..., M, F), its gradient (..., M, size)."""
        layout = self.model.layout
        return by_feature[..., layout.features] * layout.loadings[:, layout.equations]

    def in_parameters(self, by_feature: Floats) -> Floats:
        """The total of `by_predictor` over the predictors: (..., size)."""
        layout = self.model.layout
        return (layout.loadings.T @ by_feature)[..., layout.equations, layout.features]

    def tangent(self, slope: Matrix) -> Floats:
        """The derivative of the linear predictors (M, n), from that of the features."""
        return self.likelihood.linear(self.response.prepared, slope, constants=False)


@dataclass(frozen=True)
class EncodedRows:
    """Rows whose encoding and response are computed once, whatever is asked of them."""

    gradients: Gradients
    rows: Rows

    @cached_property
    def x(self) -> _Runs:
        x = self.gradients.encode(self.rows)
        return _Runs(x.storage, x.dense, x.cells, x.multipliers)

    @cached_property
    def linear(self) -> LinearPredictors:
        return self.gradients.response.predictors(self.x, self.gradients.model.offset(self.rows.table))

    @cached_property
    def _unweighted(self) -> bool:
        return bool((self.rows.weights == 1).all())

    def weighted(self, values: Floats) -> Floats:
        return values if self._unweighted else values * self.rows.weights

    @cached_property
    def response(self) -> Floats:
        """The family's own, (K, n). For a fit that determines every prediction."""
        return self.gradients.model.family.response(self.linear.eta).value

    @cached_property
    def _weighted_features(self) -> Floats:
        return self.weighted(self.x.expanded())

    def by_feature(self, values: Floats) -> Floats:
        """The weighted sums of values (k, n) times each feature: (k, F)."""
        if has_few_dummies(self.x.storage):
            return np.dot(values, self._weighted_features.T)
        return self.x.by_feature(self.weighted(values))

    def respond(self, tangent: Floats | None = None, eta: Floats | None = None) -> Response:
        function = self.gradients.function
        linear = self.linear if eta is None else self.linear._replace(eta=eta)
        return self.gradients.response.evaluate(linear, lambda eta: function(eta, True, tangent))

    def total(self, response: Response | None = None) -> Floats:
        """The sum of the quantity."""
        value, jacobian, _ = response or self.respond()
        return np.column_stack([value @ self.rows.weights, self.gradients.gradient(self.x, self.weighted(jacobian))])

    def sums_at(self, eta: Floats) -> tuple[Floats, Floats]:
        """With other predictors: the `total`, and the sum of the Jacobian in them (K, M)."""
        response = self.respond(eta=eta)
        return self.total(response), response.jacobian @ self.rows.weights

    def values_at(self, eta: Floats) -> Floats:
        """Each row's quantity (K, n), with these predictors."""
        return self.gradients.response.evaluate(self.linear._replace(eta=eta), self.gradients.function).value

    def slope(self, name: str, elasticity: bool = False) -> Floats:
        """The sum of the quantity's derivative in a column, or of the derivative of its log in the column's log."""
        gradients, table = self.gradients, self.rows.table
        if elasticity and not (nonzero := column_numbers(table, name) != 0).all():
            # At zero the elasticity is zero, even under a root, whose slope there is infinite.
            if not nonzero.any():
                return np.zeros_like(self.total())
            return EncodedRows(gradients, self.rows.take(np.flatnonzero(nonzero))).slope(name, elasticity)
        slope, tangent = self.tangent(name)
        value, jacobian, curvature = self.respond(tangent)
        change = np.einsum("kmn,mn->kn", jacobian, tangent)
        if elasticity:
            scale = column_numbers(table, name) / value
            curvature = (curvature - jacobian * (change / value)[:, None]) * scale[:, None]
            change, jacobian = change * scale, jacobian * scale[:, None]
        gradient = gradients.gradient(self.x, self.weighted(curvature))
        gradient += gradients.gradient(slope, self.weighted(jacobian), constants=False)
        return np.column_stack([change @ self.rows.weights, gradient])

    def slopes_by_row(self, name: str, elasticity: bool = False) -> Floats:
        """(K, n): what each row adds to the value of `slope`."""
        value, jacobian, _ = self.respond()
        change = np.einsum("kmn,mn->kn", jacobian, self.tangent(name)[1])
        if elasticity:
            column = column_numbers(self.rows.table, name)
            change = np.where(column == 0, 0.0, change * column / value)
        return self.weighted(change)

    def tangent(self, name: str) -> tuple[Matrix, Floats]:
        """The derivatives of the features and of the linear predictors in a column."""
        gradients, spec = self.gradients, self.gradients.model.specification
        slope = gradients.encode(self.rows, name)
        tangent = gradients.tangent(slope)
        if name in (spec.offset, spec.exposure):
            rate = (name == spec.offset) + (1 / column_numbers(self.rows.table, name) if name == spec.exposure else 0.0)
            tangent = tangent + gradients.model.layout.offset_loadings[:, None] * rate
        if (empty := gradients.model.design.basis.empty_cells) is not None:
            tangent = np.where(leaving(empty, slope), np.nan, tangent)
        return slope, tangent
