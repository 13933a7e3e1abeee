"""The steps that every model shares: gathering the rows before the climb, and the covariance after it."""

from dataclasses import dataclass, replace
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
from polytome.engine.variance import is_robust, sandwich
from polytome.errors import DataError, LimitError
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
        return self.census.weight if self.specification.weight_type == "frequency" else self.census.used

    @property
    def weight_unit(self) -> float:
        return self.census.weight / self.nobs


def gather(source: Chunks[Table], selection: Selection) -> Gathered:
    """One pass that chooses the rows, and counts the others and the units of the sample."""
    spec = selection.specification
    has_units = bool(spec.survey or spec.cluster)

    def select(raw: Table) -> tuple[Table, Census, Any]:
        table, keep, census = selection.choose(raw)
        return kept(table, keep), census, count_units(table, keep, spec) if has_units else None

    selected = source.map(select)
    census = selected.reduce(lambda result: result[1])
    census.check()
    survey = build_survey(selected.reduce(lambda result: result[2], merge_units), spec) if has_units else None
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
    spec, likelihood, survey = model.specification, model.likelihood, gathered.survey
    nobs, rank = gathered.nobs, likelihood.size
    theta = np.maximum(optimum.theta, likelihood.lower)
    covariance, df = optimum.compact_inverse, None
    if likelihood.quadratic:
        if (df := nobs - rank) < 1:
            raise DataError(
                f"{rank:,} coefficients fit {nobs:,.0f} rows exactly, so errors are unknown. Use fewer terms."
            )
        covariance = covariance * (max(-2 * optimum.value, 0.0) / df)
    if is_robust(spec):
        chunks = sample.chunks.view(partial(optimum.marked, likelihood))
        covariance = sandwich(likelihood, theta, optimum.compact_inverse, chunks, spec, survey, nobs, rank)
    if survey is not None and (spec.survey or likelihood.quadratic):
        df = survey.df
    point = optimum.point
    convergence = Convergence(point.iterations, point.decrement, point.solver.least_pivot)
    estimate = Estimate(theta, covariance, optimum.at_bound, optimum.limit, optimum.value, df, convergence)
    loglik = optimum.value * gathered.weight_unit
    fitted = Fitted(model, estimate, gathered.census, loglik, nobs, nobs, rank, gathered.weight_unit, sample=sample)
    return fitted if survey is None else replace(fitted, psus=int(survey.psus.sum()), strata=len(survey.psus))
