"""A row-wise model with no slopes."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from polytome.arrays import Floats
from polytome.design.matrix import Matrix, Storage
from polytome.engine.likelihood import Chunk
from polytome.engine.maximise import maximise
from polytome.engine.warm_start import collapsed
from polytome.errors import ConvergenceError
from polytome.models.diagnostics.answers import NullFit
from polytome.models.fitted import Fitted
from polytome.models.parameters import CONSTANT, Layout
from polytome.models.rowwise.likelihood import RowLikelihood
from polytome.models.rowwise.start import starting_values
from polytome.models.rowwise.structure import RowStructure

_ONES = Storage(1, CONSTANT, ())
# Columns make a constant if its regression on them leaves no more than this share of it, which is rounding.
_NO_REMAINDER = 1e-11


def null_fit(fitted: Fitted[RowStructure]) -> NullFit:
    """Each equation keeps a constant if its columns can make one, so that the null is always nested."""
    model, sample = fitted.model, fitted.rows("the null model")
    constants = _constant_coefficients(fitted)
    wide = tuple(CONSTANT[:0] if constant is None else CONSTANT for constant in constants)
    null = replace(model, family=model.family.without_slopes) if model.family.scores else model
    likelihood = RowLikelihood(null.family, replace(null.layout, wide=wide), _ONES)

    def without_predictors(chunk: Chunk) -> Chunk:
        chunk = replace(chunk, x=Matrix(_ONES, np.broadcast_to(1.0, (1, len(chunk)))), units=None)
        return collapsed(chunk) if model.criterion.merges_rows else chunk

    # Rows that merge into a few are worth keeping between passes.
    merges = model.criterion.merges_rows and not (model.specification.offset or model.specification.exposure)
    chunks = sample.compact.map(without_predictors) if merges else sample.compact.view(without_predictors)
    try:
        value = maximise(likelihood, chunks, starting_values(likelihood, chunks)).value
    except ConvergenceError:
        value = np.nan
    return NullFit(value, likelihood.size, partial(_slopes, model.layout, constants))


def slope_forms(fitted: Fitted[RowStructure]) -> Floats:
    """The forms in theta that are zero in the null model."""
    return _slopes(fitted.model.layout, _constant_coefficients(fitted))


def _slopes(layout: Layout, constants: list[Floats | None]) -> Floats:
    """The forms in theta that are zero where each equation is constant."""
    pairs = list(zip(constants, layout.wide, strict=True))
    if all(constant is None or 0 in features for constant, features in pairs):
        return np.asarray(np.flatnonzero(layout.features)[:, None] == np.arange(len(layout.features)), float)
    free = [np.zeros((0, len(features))) if constant is None else constant[None] for constant, features in pairs]
    return np.asarray(linalg.null_space(linalg.block_diag(*free, np.eye(len(layout.scalar_bounds)))).T)


def _constant_coefficients(fitted: Fitted[RowStructure]) -> list[Floats | None]:
    """Per wide equation, the coefficients that give 1 in every row, if any do: a full set of dummies has them."""
    model = fitted.model
    gram = None
    found: list[Floats | None] = []
    for equation, features in enumerate(model.layout.wide):
        if 0 in features:
            found.append((features == 0).astype(float))
        elif not len(features) or equation in model.layout.absorbed:
            found.append(None)
        else:
            gram = _gram(fitted) if gram is None else gram
            solved = np.linalg.solve(gram[np.ix_(features, features)], gram[features, 0])
            remainder = gram[0, 0] - solved @ gram[features, 0]
            found.append(solved if remainder < _NO_REMAINDER * gram[0, 0] else None)
    return found


def _gram(fitted: Fitted[RowStructure]) -> Floats:
    sums = fitted.rows("the null model").compact.reduce(lambda chunk: chunk.matrix.cross_sums(np.ones((1, len(chunk)))))
    return np.asarray(fitted.model.design.storage.collect_cross(sums)[0])
