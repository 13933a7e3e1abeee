"""Observed outcomes against their fitted distributions, and draws from those distributions."""

import numpy as np

from polytome.arrays import Array, Floats
from polytome.families.residuals import FittedRows, ResidualKind
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel


def residual_labels(model: RowModel, kind: ResidualKind) -> tuple[str, ...]:
    return model.family.residual_labels(kind)


def _rows(fitted: Fitted[RowModel], y: Array, eta: Floats, mean: Floats, precision: Floats) -> FittedRows:
    return FittedRows(y, eta, mean, precision, fitted.residual_variance.sigma if fitted.model.family.quadratic else 1.0)


def residual_values(
    fitted: Fitted[RowModel],
    kind: ResidualKind,
    y: Array,
    eta: Floats,
    mean: Floats,
    precision: Floats,
    uniform: Floats,
) -> Floats:
    return fitted.model.family.residuals(kind, _rows(fitted, y, eta, mean, precision), uniform)


def draw_outcomes(
    fitted: Fitted[RowModel], y: Array, eta: Floats, mean: Floats, precision: Floats, rng: np.random.Generator
) -> Array:
    return fitted.model.family.simulate(_rows(fitted, y, eta, mean, precision), rng)
