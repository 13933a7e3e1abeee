"""The likelihood-ratio test of each random effect: the fit against the same model without it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.design.encoding import Design
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk
from polytome.engine.maximise import climb
from polytome.errors import ConvergenceError
from polytome.models.fitted import Fitted
from polytome.models.mixed.factors import Factor
from polytome.models.mixed.rows import factor_rows, with_factors
from polytome.models.mixed.structure import MixedStructure


class Without(NamedTuple):
    """The maximum without one effect, in every equation that has it."""

    group: str
    term: str
    value: float
    """Like `Estimate.value`, or NaN if none was found."""
    df: int
    """The variances and correlations that go with the effect."""


def without_each_effect(fitted: Fitted[MixedStructure], purpose: str) -> Iterator[Without]:
    model, sample = fitted.model, fitted.rows(purpose)
    theta = fitted.estimate.theta if fitted.estimate.limit is None else sample.start
    for place, factor in enumerate(model.factors):
        for column, term in enumerate(factor.column_names):
            smaller = _without(factor, column)
            try:
                if smaller is None:
                    value = _without_factor(model, place, sample.compact, theta)
                else:
                    value = _with_factor(model, place, smaller, sample.chunks, theta)
            except ConvergenceError:
                value = np.nan
            yield Without(factor.name, term, value, factor.size - (smaller.size if smaller else 0))


def _without(factor: Factor, column: int) -> Factor | None:
    if len(factor.features) == 1:
        return None
    feature, design = int(factor.features[column]), factor.design
    if feature == 0:
        # Centred slopes would bring the intercept back.
        design = Design(design.schema, replace(design.basis, centres=np.zeros(design.schema.size)))
    return replace(factor, design=design, omitted=(feature,))


def _without_factor(model: MixedStructure, place: int, chunks: Chunks[Chunk], theta: Floats) -> float:
    """The same likelihood with its L held at zero, so that every other factor keeps its approximation."""
    likelihood = model.likelihood
    tied = np.arange(likelihood.size)[likelihood.places[place]]
    held = Constrained(likelihood, tied, np.zeros(len(tied)))
    return climb(held, chunks, _off_zero(model, theta)[held.free]).value


def _off_zero(model: MixedStructure, theta: Floats) -> Floats:
    """No climb leaves a variance of zero, which may not be the maximum any more."""
    return np.where(theta == 0, model.likelihood.start(model.likelihood.fixed(theta)), theta)


def _with_factor(model: MixedStructure, place: int, smaller: Factor, chunks: Chunks[Chunk], theta: Floats) -> float:
    factor = model.factors[place]
    factors = (*model.factors[:place], smaller, *model.factors[place + 1 :])
    likelihood = replace(model, factors=factors, estimates=None).likelihood
    to_users_columns = np.linalg.inv(factor.to_user.T)[np.isin(factor.features, smaller.features)]
    narrowed = chunks.view(partial(_with_columns, place, smaller.to_user.T @ to_users_columns))
    own, start = model.likelihood.places[place], likelihood.start(likelihood.fixed(theta))
    theta = _off_zero(model, theta)
    start = np.concatenate([theta[: own.start], start[likelihood.places[place]], theta[own.stop :]])
    return climb(likelihood, narrowed.map(likelihood.arranged), start).value


def _with_columns(place: int, combinations: Floats, chunk: Chunk) -> Chunk:
    factors = list(factor_rows(chunk))
    factors[place] = factors[place]._replace(columns=combinations @ factors[place].columns)
    return replace(chunk, x=with_factors(chunk.matrix, tuple(factors)))
