"""The steps that every model shares: gathering the rows before the climb, and the covariance after it."""

from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from polytome.chunks.base import Chunks
from polytome.data.columns import Table
from polytome.design.sample import Census, Selection, kept
from polytome.design.schema import Schema
from polytome.design.specification import Specification
from polytome.design.survey import Survey, build_survey, count_units, merge_units
from polytome.engine.maximise import Optimum
from polytome.engine.variance.kinds import estimate_variance
from polytome.engine.variance.scores import Scores
from polytome.errors import LimitError
from polytome.models.fitted import Convergence, Estimate, Fitted, Model, Sample

MOST_PARAMETERS = 20_000

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Gathered:
    specification: Specification
    source: Chunks[Table]
    tables: Chunks[Table]
    census: Census
    survey: Survey | None

    @property
    def nobs(self) -> float:
        return self.census.weight if self.specification.weighting.by_frequency else self.census.used

    @property
    def weight_unit(self) -> float:
        return self.census.weight / self.nobs


def gather(source: Chunks[Table], selection: Selection) -> Gathered:
    """One pass that chooses the rows, and counts the others and the units of the sample."""
    spec = selection.specification

    def select(raw: Table) -> tuple[Table, Census, Any]:
        table, keep, census = selection.choose(raw)
        return kept(table, keep), census, count_units(table, keep, spec) if spec.has_units else None

    selected = source.map(select)
    census = selected.reduce(lambda result: result[1])
    census.check()
    survey = build_survey(selected.reduce(lambda result: result[2], merge_units), spec) if spec.has_units else None
    return Gathered(spec, source, selected.view(lambda result: result[0]), census, survey)


def check_parameter_count(schema: Schema, count: int) -> None:
    if count > MOST_PARAMETERS:
        widest = max(schema.terms, key=lambda term: term.width)
        raise LimitError(
            f"The model would have {count:,} parameters, and the limit is {MOST_PARAMETERS:,}. The term "
            f"{widest.name!r} alone has {widest.width:,} columns. Merge its levels with `recode`, or leave it out."
        )


def finish(model: M, optimum: Optimum, gathered: Gathered, sample: Sample) -> Fitted[M]:
    """Add the covariance that the options ask for. The log-likelihood still lacks its constants."""
    spec, likelihood = model.specification, model.likelihood
    nobs, rank = gathered.nobs, likelihood.size
    theta = np.maximum(optimum.theta, likelihood.lower)
    chunks = sample.chunks.view(partial(optimum.marked, likelihood))
    frequencies = spec.weighting.by_frequency
    scores = Scores(likelihood, theta, optimum.compact_inverse, chunks, gathered.survey, frequencies, nobs, rank)
    variance = estimate_variance(spec, scores, optimum.value)
    point = optimum.point
    convergence = Convergence(point.iterations, point.decrement, point.solver.least_pivot)
    estimate = Estimate(theta, optimum.at_bound, optimum.limit, optimum.value, convergence)
    loglik = optimum.value * gathered.weight_unit
    return Fitted(
        model, estimate, variance, gathered.census, loglik, nobs, nobs, rank, gathered.weight_unit, sample=sample
    )
