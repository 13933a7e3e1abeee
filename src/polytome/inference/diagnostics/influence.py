"""How far single observations move the estimates."""

from typing import NamedTuple

import numpy as np

from polytome.arrays import Array, Floats
from polytome.chunks.threads import sum_blocks
from polytome.data.columns import Table
from polytome.families.counts import Count
from polytome.inference.diagnostics.goodness_of_fit import model_covariance
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel
from polytome.models.rowwise.predict import Responder

_KEPT = 5


class _Found(NamedTuple):
    total: float
    largest: list[tuple[float, int]]
    """The largest of each block."""


def cooks_distances(fitted: Fitted[RowModel]) -> list[tuple[float, int]]:
    """The largest one-step Cook's distances, each with its row number, counting from 1.

    A frequency or a grouped row loses one person, not all. Leverage enters only where there is one predictor.
    """
    model, unit, responder = fitted.model, fitted.weight_unit, Responder(fitted, own_rows=True)
    family, spread = model.family, model.likelihood.spread_covariance(model_covariance(fitted))
    copies, size = model.specification.weighting.by_frequency, model.likelihood.block_rows(True)
    single = len(family.predictors) == 1

    def distances(y: Array, eta: Floats, covariance: Floats) -> Floats:
        _, first, information = family.terms(y, eta, single)
        shift = np.einsum("an,abn,bn->n", first, covariance, first)
        leverage = information[0] * covariance[0, 0] if single else 0.0
        # A row that is alone in its level is fitted exactly, and moves nothing else.
        remainder = np.where(leverage > 1 - 1e-6, np.inf, 1 - leverage)
        return np.nan_to_num(shift / remainder**2, nan=0.0)

    def of_block(table: Table) -> _Found:
        block = model.encode(table, unit)
        eta, covariance = responder.predictors(block.x, block.offset).eta, spread(block.x)
        weights = np.ones(len(block)) if block.weights is None else block.weights
        own = np.ones(len(block)) if copies else weights
        covariance *= own
        if block.y.ndim == 1:
            values = own * distances(block.y, eta, covariance)
            total = values @ (weights / own)
        else:
            each = own * np.array([distances(np.full(len(block), k), eta, covariance) for k in range(len(block.y))])
            values, total = (each * (block.y > 0)).max(axis=0), (each * block.y).sum(axis=0) @ (weights / own)
        top = np.argpartition(-values, _KEPT)[:_KEPT] if len(values) > _KEPT else range(len(values))
        return _Found(float(total), [(float(values[row]), table.row_number(row)) for row in top])

    total, largest = fitted.rows("finding influential rows").tables.reduce(
        lambda table: sum_blocks(lambda rows: of_block(table.take(rows)), table.rows, size)
    )
    largest, scale = sorted(largest, reverse=True)[:_KEPT], float(fitted.rank)
    if family.quadratic:
        scale *= fitted.residual_variance.dispersion
    elif isinstance(family, Count) or model.specification.weighting.by_sampling:
        # The distances add up to about the number of parameters, unless overdispersion or weights inflate them all.
        scale = max(scale, total - largest[0][0])
    return [(distance / scale if scale > 0 else 0.0, row) for distance, row in largest]
