"""Whether one row-wise model holds another, judged on the data and not on the names of their terms."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from polytome.arrays import Floats
from polytome.data.columns import DataTable
from polytome.errors import DataError
from polytome.linalg.forms import general_position
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.rowwise.structure import RowStructure
from polytome.models.sketches import (
    Hashes,
    buckets_for,
    not_nested,
    require_offsets_reproduced,
    require_same,
    require_terms_reproduced,
    sketch,
)

# Directions of the larger design that are shorter than this share of the longest are rounding error.
_RANK_TOLERANCE = 1e-12


class _Sketch(NamedTuple):
    outcome: Floats
    weights: Floats
    offsets: Floats
    """(predictors, buckets)"""
    effects: Floats
    """(predictors, buckets, parameters): what each parameter adds to the predictors, scaled to length one."""


def check_nesting(model: RowStructure, larger: Fitted[Model], smaller: Fitted[Model]) -> bool:
    """`model` is that of `larger`. The result says whether the smaller model lies on a bound of it."""
    other = smaller.model
    titles = f"one is {other.title!r} and the other {model.title!r}"
    if not isinstance(other, RowStructure):
        raise not_nested(titles)
    if set(other.outcomes) != set(model.outcomes):
        raise DataError("The two fits have different outcome categories. Give both the same outcome and `recode`.")
    if (nesting := model.family.nesting(other.family) or other.family.nested_in(model.family)) is None:
        raise not_nested(titles if other.title != model.title else "their distributions differ")
    buckets = buckets_for(model.schema)
    small, large = _sketch_of(other, smaller, buckets), _sketch_of(model, larger, buckets)
    require_same("their rows or their outcome", small.outcome, large.outcome)
    require_same("their weights", small.weights, large.weights)

    # If the larger model reproduces the smaller one at a point in general position, it does so everywhere.
    anywhere = nesting.predictors @ (small.effects @ general_position(small.effects.shape[-1]))
    offsets = nesting.predictors @ small.offsets - large.offsets
    targets = np.column_stack([anywhere.ravel(), offsets.ravel()])
    span = large.effects.reshape(-1, large.effects.shape[-1])
    solution = linalg.lstsq(span, targets, _RANK_TOLERANCE, lapack_driver="gelsy")[0]
    terms_left, offsets_left = (targets - span @ solution).T
    require_terms_reproduced(model.schema, other.schema, anywhere, terms_left)
    require_offsets_reproduced(large.offsets, small.offsets, offsets_left)
    return nesting.on_bound


def _sketch_of(model: RowStructure, fitted: Fitted[Model], buckets: int) -> _Sketch:
    outcome, weights, offset, x = sketch(fitted.rows("lr_test").tables, buckets, partial(_sums, model))
    layout = model.layout
    # Two fits may centre a column differently, which only a constant makes up for.
    equations = np.append(layout.equations, layout.absorbed).astype(np.intp)
    features = np.pad(layout.features, (0, len(layout.absorbed)))
    effects = layout.loadings[:, None, equations] * x[features].T
    lengths = np.maximum(np.linalg.norm(effects, axis=(0, 1)), np.finfo(float).tiny)
    return _Sketch(outcome, weights, np.outer(layout.offset_loadings, offset), effects / lengths)


def _sums(model: RowStructure, table: DataTable, hashes: Hashes) -> tuple[Floats, Floats, Floats, Floats]:
    """Those of the outcome, the weights, the offset and the design."""
    chunk = model.encode(table)
    # Each category gets a number that goes with its label, whatever the order of the labels.
    keys = general_position(len(model.outcomes) or 2)
    if model.outcomes:
        keys = keys[np.argsort(np.argsort(model.outcomes))]
    y = chunk.y
    if y.ndim > 1:
        y = keys @ y
    elif model.outcomes:
        y = keys[y]
    weights = 1.0 if chunk.weights is None else chunk.weights
    offset = 0.0 if chunk.offset is None else chunk.offset
    x = chunk.matrix.unit_sums(hashes.multipliers[None], hashes.buckets, hashes.size)[0]
    return hashes.sums(y), hashes.sums(weights), hashes.sums(offset), x
