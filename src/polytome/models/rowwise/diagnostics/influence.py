"""How far single rows move the estimates, and how far predictors overlap."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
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
from polytome.models.rowwise.diagnostics.refits import unscaled_covariance
from polytome.models.rowwise.prediction.responses import FittedResponse
from polytome.models.rowwise.predictor_covariance import delta_variances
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
    variances_of = delta_variances(model.likelihood, unscaled_covariance(fitted))
    size = model.likelihood.block_rows(True)

    def of_block(table: DataTable) -> _Distances:
        block = model.encode(table, unit)
        eta = response.predictors(block.matrix, block.offset).eta
        weights = np.ones(len(block)) if block.weights is None else block.weights
        lost = np.ones(len(block)) if by_frequency else weights
        variances = partial(variances_of, block.matrix)
        if block.y.ndim == 1 or not family.independent_people:
            worst = summed = _displacements(family, [block.y], eta, variances, lost)[0]
        else:
            outcomes = [np.full(len(block), category) for category in range(len(block.y))]
            each = _displacements(family, outcomes, eta, variances, lost)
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


def _displacements(
    family: Family, outcomes: Sequence[Array], eta: Floats, variances: Callable[[Floats], Floats], lost: Floats
) -> Floats:
    """The squared move of the estimates when each row loses the weight `lost`, had it each of these outcomes.

    Leverage enters only where there is one predictor.
    """
    single = len(family.predictors) == 1
    terms = [family.terms(y, eta, single) for y in outcomes]
    scores = np.array([own.first for own in terms]) * lost
    if not single:
        return np.nan_to_num(variances(scores), nan=0.0)
    variance = variances(np.ones((1, 1, len(lost))))
    leverage = np.array([own.information[0] for own in terms]) * lost * variance
    remainder = np.where(leverage > _FULL_LEVERAGE, np.inf, 1 - leverage)
    return np.nan_to_num(scores[:, 0] ** 2 * variance / remainder**2, nan=0.0)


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
