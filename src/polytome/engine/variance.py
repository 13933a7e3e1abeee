"""Sandwich covariances, written against scores and the inverse information, never against a model."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.chunks.threads import map_blocks
from polytome.design.specification import Specification
from polytome.design.survey import Survey
from polytome.engine.likelihood import Chunk, Likelihood
from polytome.errors import DataError, OptionError
from polytome.models.rowwise.likelihood import RowLikelihood

# Scores of at most this many numbers are held at once. More clusters are taken in turns.
_MOST_TOTALS = 8_000_000


def is_robust(spec: Specification) -> bool:
    return bool(spec.survey or spec.cluster or spec.vcov not in (None, "model"))


def sandwich(
    likelihood: Likelihood,
    theta: Floats,
    inverse: Floats,
    chunks: Chunks[Chunk],
    spec: Specification,
    survey: Survey | None,
    observations: float,
    parameters: int,
) -> Floats:
    """The robust, clustered or design-based covariance that `spec` asks for."""
    factor = 1.0
    if survey is not None:
        middle = design_variance(likelihood, theta, chunks, survey)
        if likelihood.quadratic and not spec.survey:
            factor = (observations - 1) / (observations - parameters)
    else:

        def products(chunk: Chunk) -> Floats:
            weights = _product_weights(chunk, spec)
            if spec.vcov in ("HC2", "HC3"):
                remainder = 1 - leverage(likelihood, theta, inverse, chunk, spec.weight_type == "frequency")
                if remainder.min(initial=1.0) < 1e-10:
                    raise DataError(
                        f"A row has leverage 1, as when it is alone in its level, so {spec.vcov} fails. Use HC1."
                    )
                weights = (1 if weights is None else weights) / remainder ** (1 if spec.vcov == "HC2" else 2)
            return likelihood.score_products(theta, chunk, weights)

        middle = chunks.reduce(products)
        if spec.vcov == "HC1":
            if observations <= parameters:
                raise DataError("HC1 needs more observations than parameters. Leave out vcov, or use fewer terms.")
            factor = observations / (observations - parameters)
    return factor * (inverse @ (inverse @ middle).T)


def _product_weights(chunk: Chunk, spec: Specification) -> Floats | None:
    """A frequency repeats an observation, and any other weight scales its score."""
    return chunk.weights if chunk.weights is None or spec.weight_type == "frequency" else chunk.weights**2


def design_variance(likelihood: Likelihood, theta: Floats, chunks: Chunks[Chunk], survey: Survey) -> Floats:
    """The variance of the total score: that between PSUs within strata."""
    spec, factors = survey.specification, survey.factors[survey.strata]
    middle: Any = 0.0
    if not spec.cluster:

        def products(chunk: Chunk) -> Floats:
            weights = _product_weights(chunk, spec)
            return likelihood.score_products(theta, chunk, factors[chunk.units] * (1 if weights is None else weights))

        middle = chunks.reduce(products)
    by_stratum = np.zeros((len(survey.psus), likelihood.size))
    batch = max(_MOST_TOTALS // max(likelihood.size, 1), 1)
    for start in range(0, len(factors), batch):
        units = slice(start, min(start + batch, len(factors)))

        def own_totals(chunk: Any, units: slice = units) -> tuple[Any, Floats]:
            """Only for the units that the chunk has, or the work would grow as chunks times clusters."""
            chunk = chunk.take(np.flatnonzero((chunk.units >= units.start) & (chunk.units < units.stop)))
            has = np.bincount(chunk.units - units.start, minlength=1) > 0
            own = np.flatnonzero(has)
            chunk = replace(chunk, units=(np.cumsum(has) - 1)[chunk.units - units.start])
            return own, likelihood.score_totals(theta, chunk, len(own)) if len(own) else np.zeros((0, likelihood.size))

        if len(factors) <= batch:
            totals = chunks.reduce(lambda chunk: likelihood.score_totals(theta, chunk, len(factors)))
        else:
            totals = np.zeros((units.stop - units.start, likelihood.size), order="F")
            for own, sums in chunks.results(own_totals):
                totals[slice(None) if len(own) == len(totals) else own] += sums
        if not spec.survey:
            middle += _cross_product(totals)
            continue
        by_stratum += np.array([np.bincount(survey.strata[units], column, len(by_stratum)) for column in totals.T]).T
        if spec.cluster:
            middle += _cross_product(totals * np.sqrt(factors[units, None]))
    # Outside a survey design the scores sum to zero as they are.
    if not spec.survey:
        return middle * factors[0]
    return middle - by_stratum.T @ (by_stratum * (survey.factors / survey.psus)[:, None])


def _cross_product(totals: Floats) -> Floats:
    """Where a wide factor is nested in the clusters, nearly all of their totals are zero."""
    if totals.shape[1] < 1000 or np.count_nonzero(totals[:: len(totals) // 50 + 1]) > totals.shape[1]:
        return totals.T @ totals
    few = csr_array(totals.T)
    return (few @ few.T).toarray()


def leverage(likelihood: Likelihood, theta: Floats, inverse: Floats, chunk: Chunk, per_copy: bool) -> Floats:
    """The diagonal of the hat matrix. With `per_copy`, that of one of the copies that a frequency stands for."""
    if not isinstance(likelihood, RowLikelihood):
        raise OptionError("HC2 and HC3 need a model with a single linear predictor. Use vcov='HC1'.")
    prepared, variance = likelihood.prepare(theta), likelihood.spread_covariance(inverse)

    def of_block(rows: slice) -> Floats:
        block = chunk.take(rows)
        information = likelihood.family.terms(block.y, likelihood.predictors(prepared, block)).information[0]
        return variance(block.x)[0, 0] * information * (1 if per_copy or block.weights is None else block.weights)

    return np.concatenate(list(map_blocks(of_block, len(chunk), likelihood.block_rows(True))))
