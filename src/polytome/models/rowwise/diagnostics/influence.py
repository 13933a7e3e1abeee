"""How far single rows move the estimates, and how far predictors overlap."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from polytome.arrays import Array, Floats
from polytome.chunks.block_sizes import BLOCK_ROWS
from polytome.chunks.threads import sum_blocks
from polytome.data.columns import DataTable
from polytome.design.encoding import Design
from polytome.design.matrix import Sums
from polytome.engine.likelihood import Chunk
from polytome.families.base import Family
from polytome.models.diagnostics.collinearity import check_size, inflation_factors
from polytome.models.fitted import Fitted
from polytome.models.parameters import estimated
from polytome.models.rowwise.diagnostics.observations import sum_over_blocks
from polytome.models.rowwise.diagnostics.refits import inverse_information
from polytome.models.rowwise.prediction.responses import FittedResponse
from polytome.models.rowwise.predictor_covariance import predictor_covariance
from polytome.models.rowwise.structure import RowStructure

# As many rows as a finding names.
_KEPT = 5
# A row with this leverage is alone in its level. It is fitted exactly, and moves nothing else.
_FULL_LEVERAGE = 1 - 1e-6
# A column whose variance is below this share of its mean square is constant.
_CONSTANT = 1e-12


class _Distances(NamedTuple):
    total: float
    largest: list[tuple[float, int]]
    """The largest of each block, with their row numbers."""


def cooks_distances(fitted: Fitted[RowStructure]) -> list[tuple[float, int]]:
    """By one Newton step. A frequency or a row of independent people loses one person, not all."""
    model, unit, response = fitted.model, fitted.weight_unit, FittedResponse(fitted, own_rows=True)
    family, by_frequency = model.family, fitted.weighting.by_frequency
    covariance_of = predictor_covariance(model.likelihood, inverse_information(fitted))
    size = model.likelihood.block_rows(True)

    def of_block(table: DataTable) -> _Distances:
        block = model.encode(table, unit)
        eta = response.predictors(block.matrix, block.offset).eta
        weights = np.ones(len(block)) if block.weights is None else block.weights
        lost = np.ones(len(block)) if by_frequency else weights
        covariance = covariance_of(block.matrix)
        covariance *= lost
        if block.y.ndim == 1 or not family.independent_people:
            worst = summed = lost * _displacements(family, block.y, eta, covariance)
        else:
            outcomes = (np.full(len(block), category) for category in range(len(block.y)))
            each = lost * np.array([_displacements(family, y, eta, covariance) for y in outcomes])
            worst = (each * (block.y > 0)).max(axis=0)
            summed = (each * block.y).sum(axis=0)
        top = np.argpartition(-worst, _KEPT)[:_KEPT] if len(worst) > _KEPT else range(len(worst))
        return _Distances(float(summed @ (weights / lost)), [(float(worst[row]), table.row_number(row)) for row in top])

    total, largest = fitted.rows("finding influential rows").tables.reduce(
        lambda table: sum_blocks(lambda rows: of_block(table.take(rows)), table.rows, size)
    )
    largest = sorted(largest, reverse=True)[:_KEPT]
    scale = model.criterion.cooks_scale(fitted, total - largest[0][0])
    return [(distance / scale if scale > 0 else 0.0, row) for distance, row in largest]


def _displacements(family: Family, y: Array, eta: Floats, covariance: Floats) -> Floats:
    """The squared move of the estimates without each row. Leverage enters only where there is one predictor."""
    single = len(family.predictors) == 1
    _, score, information = family.terms(y, eta, single)
    squared_move = np.einsum("an,abn,bn->n", score, covariance, score)
    leverage = information[0] * covariance[0, 0] if single else 0.0
    remainder = np.where(leverage > _FULL_LEVERAGE, np.inf, 1 - leverage)
    return np.nan_to_num(squared_move / remainder**2, nan=0.0)


def variance_inflation(fitted: Fitted[RowStructure]) -> dict[str, float]:
    """From the covariance of the columns over people."""
    model, sample, unit = fitted.model, fitted.rows("variance inflation"), fitted.weight_unit
    check_size(model.schema)
    design, chunks = model.design, sample.compact
    if design.basis.refinements:
        # The fit has replaced overlapping columns by their residuals.
        design = Design(model.schema, replace(design.basis, refinements=()))
        plain = replace(model, design=design)
        chunks = sample.tables.view(lambda table: plain.encode(table, unit))

    def block_sums(block: Chunk) -> Sums:
        people = np.ones(len(block)) if block.y.ndim == 1 else block.y.sum(axis=0)
        weights = people if block.weights is None else people * block.weights
        return tuple(block.matrix.cross_sums(weights[None]))

    sums = sum_over_blocks(chunks, block_sums, max(BLOCK_ROWS // 4, design.storage.cell_count))
    gram = design.storage.collect_cross(sums)[0]
    covariance = gram - np.outer(gram[0], gram[0]) / gram[0, 0]
    varies = covariance.diagonal() > _CONSTANT * gram.diagonal()
    return inflation_factors(model.schema, covariance, estimated(model.design) & varies)
