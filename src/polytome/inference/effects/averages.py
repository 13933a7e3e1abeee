"""Weighted sums of predictions and their slopes over a block of rows, with gradients in the parameters.

A sum is an array (K, 1 + size): for each outcome its value, and then the gradient of that value.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.block_sizes import JACOBIAN_NUMBERS
from polytome.data.columns import Table
from polytome.design.encoding import Design
from polytome.design.matrix import Matrix, Storage, Sums, inner_products
from polytome.design.sample import column_numbers
from polytome.families.base import Response
from polytome.inference.effects.population import Rows
from polytome.inference.effects.quantities import Quantity
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel
from polytome.models.rowwise.predict import Predictors, Responder


def block_rows(model: RowModel, quantity: Quantity) -> int:
    numbers = len(quantity.outcomes) * len(model.family.predictors) + len(model.design.storage.dense) // 2 + 4
    return max(JACOBIAN_NUMBERS // numbers, min(256, 4_000_000 // numbers), 1)


class _Runs(Matrix):
    """Rows that may be sorted by their factors. Each run of one cell is then added up before it is binned."""

    @cached_property
    def _starts(self) -> Ints | None:
        if not self.cells or any(multiplier is not None for multiplier in self.multipliers):
            return None
        changes = np.any([cells[1:] != cells[:-1] for cells in self.cells], axis=0)
        return np.append(0, np.flatnonzero(changes) + 1) if 8 * (np.count_nonzero(changes) + 1) < len(self) else None

    def sums(self, values: Floats) -> Sums:
        if self._starts is None:
            return super().sums(values)
        by_cell = self.take(self._starts).sums(np.add.reduceat(values, self._starts, axis=1))[1:]
        return (inner_products(values, self.dense), *by_cell)


class Summer:
    """What the blocks of one request share."""

    def __init__(self, fitted: Fitted[RowModel], quantity: Quantity, at_means: bool) -> None:
        self.model, self.quantity = fitted.model, quantity
        size = self.model.schema.size
        self.responder = Responder(fitted, Storage(size, np.arange(size), ()) if at_means else None)
        self.likelihood = self.responder.likelihood

    def encode(self, rows: Rows, along: str | None = None) -> Matrix:
        if rows.mixtures is None:
            return self.model.design.encode(rows.table, along)
        return Matrix(self.likelihood.storage, _mean_row(self._unrefined, self.model.design, rows, along)[:, None])

    @cached_property
    def _unrefined(self) -> Design:
        return Design(self.model.schema, replace(self.model.design.basis, refinements=()))

    def gradient(self, x: Matrix, derivatives: Floats, constants: bool = True) -> Floats:
        """(K, size) from weighted derivatives in the predictors (K, M, n). A slope of x has no constants."""
        gradient = self.likelihood.gradient(self.likelihood.gradient_sums(x, derivatives))
        if not constants:
            gradient[:, self.model.layout.features == 0] = 0.0
        return gradient

    def tangent(self, slope: Matrix) -> Floats:
        return self.likelihood.linear(self.responder.prepared, slope, constants=False)


def _mean_row(unrefined: Design, design: Design, rows: Rows, along: str | None) -> Floats:
    """The features at the means. A term's factors are crossed, and each cell gets the product of its levels' shares."""
    mixtures, schema = rows.mixtures or {}, design.schema
    crossings: dict[tuple[str, ...], list[int]] = {(): [0]}
    for term in schema.terms:
        names = {name for variable in term.variables for name in variable.columns if name in mixtures}
        crossings.setdefault(tuple(sorted(names)), []).extend(term.features)
    row = np.zeros(schema.size)
    for crossed, features in crossings.items():
        sizes = [len(mixtures[name].shares) for name in crossed]
        table: Table = rows.table.take(np.zeros(prod(sizes), np.intp))
        weights = np.ones(table.rows)
        for name, codes in zip(crossed, np.indices(sizes).reshape(len(sizes), table.rows), strict=True):
            table = table.with_columns({name: mixtures[name].levels.take(codes)})
            weights *= mixtures[name].shares[codes]
        row[features] = unrefined.storage.collect(unrefined.encode(table, along).sums(weights[None]))[0, features]
    for refined, combinations in design.basis.refinements:
        row[refined] = combinations @ row
    return row


@dataclass(frozen=True)
class Block:
    """Rows whose encoding and response are computed once, whatever is asked of them."""

    summer: Summer
    rows: Rows

    @cached_property
    def x(self) -> Matrix:
        x = self.summer.encode(self.rows)
        return _Runs(x.storage, x.dense, x.cells, x.multipliers)

    @cached_property
    def at(self) -> Predictors:
        return self.summer.responder.predictors(self.x, self.summer.model.offset(self.rows.table))

    @cached_property
    def _unweighted(self) -> bool:
        return bool((self.rows.weights == 1).all())

    def weighted(self, values: Floats) -> Floats:
        return values if self._unweighted else values * self.rows.weights

    def respond(self, tangent: Floats | None = None, eta: Floats | None = None) -> Response:
        function = self.summer.quantity.function
        at = self.at if eta is None else self.at._replace(eta=eta)
        return self.summer.responder.evaluate(at, lambda eta: function(eta, True, tangent))

    def total(self, response: Response | None = None) -> Floats:
        """The sum of the quantity."""
        value, jacobian, _ = response or self.respond()
        return np.column_stack([value @ self.rows.weights, self.summer.gradient(self.x, self.weighted(jacobian))])

    def slope(self, name: str, elasticity: bool = False) -> Floats:
        """The sum of the quantity's derivative in a column, or of the derivative of its log in the column's log."""
        summer, table, spec = self.summer, self.rows.table, self.summer.model.specification
        if elasticity and not (nonzero := column_numbers(table, name) != 0).all():
            # At zero the elasticity is zero, even under a root, whose slope there is infinite.
            if not nonzero.any():
                return np.zeros_like(self.total())
            return Block(summer, self.rows.take(np.flatnonzero(nonzero))).slope(name, elasticity)
        slope = summer.encode(self.rows, name)
        tangent = summer.tangent(slope)
        if name in (spec.offset, spec.exposure):
            rate = (name == spec.offset) + (1 / column_numbers(table, name) if name == spec.exposure else 0.0)
            tangent = tangent + summer.model.layout.offset_loadings[:, None] * rate
        value, jacobian, curvature = self.respond(tangent)
        change = np.einsum("kmn,mn->kn", jacobian, tangent)
        if elasticity:
            scale = column_numbers(table, name) / value
            curvature = (curvature - jacobian * (change / value)[:, None]) * scale[:, None]
            change, jacobian = change * scale, jacobian * scale[:, None]
        gradient = summer.gradient(self.x, self.weighted(curvature))
        gradient += summer.gradient(slope, self.weighted(jacobian), constants=False)
        return np.column_stack([change @ self.rows.weights, gradient])
