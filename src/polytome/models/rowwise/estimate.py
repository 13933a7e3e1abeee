"""Fitting a row-wise model, from the rows used to the `Fitted`."""

from dataclasses import replace
from functools import partial

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.chunks.threads import sum_blocks
from polytome.data.columns import Table
from polytome.design.encoding import BLOCK_ROWS, Design, plan_design
from polytome.design.sample import column_numbers
from polytome.engine.likelihood import Chunk
from polytome.engine.maximise import maximise
from polytome.engine.rank import gram_matrix, is_well_posed, untangled
from polytome.engine.warm_start import collapsed, pilot_sample
from polytome.errors import ConvergenceError, DataError, SeparationWarning, warn
from polytome.families.base import Family
from polytome.families.counts import Count
from polytome.models.fitted import Fitted, Sample
from polytome.models.gather import Gathered, finish
from polytome.models.rowwise.crossing import crossing_notes
from polytome.models.rowwise.likelihood import RowLikelihood
from polytome.models.rowwise.model import RowModel
from polytome.models.rowwise.notes import aliasing_notes, separation_note


def encode_sample(model: RowModel, gathered: Gathered) -> Sample:
    survey, unit = gathered.survey, gathered.weight_unit

    def encode(table: Table) -> Chunk:
        chunk = model.encode(table, unit)
        return chunk if survey is None else replace(chunk, units=survey.codes(table))

    chunks = gathered.tables.map(encode)
    few_patterns = len(model.design.storage.dense) == 1 and not model.family.quadratic
    compact = chunks.map(collapsed) if few_patterns else chunks
    pilot = pilot_sample(compact, model.schema.size)
    start = starting_values(model.likelihood, pilot or compact)
    return Sample(gathered.source, gathered.tables, chunks, compact, pilot, survey, start)


def starting_values(likelihood: RowLikelihood, chunks: Chunks[Chunk]) -> Floats:
    """Constants that fit the outcome roughly, and zero for every slope."""
    family, layout = likelihood.family, likelihood.layout
    tally = chunks.reduce(lambda chunk: family.tally(chunk.y, chunk.weights))
    target = family.start(tally) - layout.offset_loadings * _typical_offset(family, chunks)
    constants = np.flatnonzero(layout.features == 0)
    loadings = layout.loadings[:, layout.equations[constants]]
    theta = np.zeros(likelihood.size)
    if len(constants):
        theta[constants] = np.linalg.solve(loadings.T @ loadings, loadings.T @ target)
    return theta


def _typical_offset(family: Family, chunks: Chunks[Chunk]) -> float:
    if not chunks.reduce(lambda chunk: chunk.offset is not None):
        return 0.0
    offsets: Chunks[Floats] = chunks.view(lambda chunk: np.asarray(chunk.offset))
    if isinstance(family, Count):
        total = offsets.reduce(lambda offset: np.logaddexp.reduce(offset, initial=-np.inf), np.logaddexp)
        return float(total - np.log(offsets.reduce(len)))
    return float(offsets.reduce(np.sum) / offsets.reduce(len))


def _well_posed(model: RowModel, gathered: Gathered) -> tuple[RowModel, Sample]:
    """Encode the rows, and settle collinearity before any solving."""
    sample = encode_sample(model, gathered)
    first, tables = model.design, gathered.tables
    if is_well_posed(first, gram_matrix((sample.pilot or sample.compact).view(lambda chunk: chunk.x), first)):
        return model, sample

    def gram_of(design: Design) -> Floats:
        return gram_matrix(
            sample.chunks.view(lambda chunk: chunk.x) if design is first else tables.view(design.encode), design
        )

    design = untangled(first, gram_of, partial(plan_design, model.schema, tables, gathered.census.used))
    model = replace(model, design=design)
    if design.basis.refinements or design.basis.coded != first.basis.coded:
        del sample
        return model, encode_sample(model, gathered)
    return model, replace(sample, start=starting_values(model.likelihood, sample.pilot or sample.compact))


def full_loglik(fitted: Fitted[RowModel], value: float) -> float:
    """A maximum in the likelihood's own units, as the log-likelihood that users compare."""
    if not fitted.model.family.quadratic:
        return (value + fitted.loglik_constant) * fitted.weight_unit
    analytic = fitted.weighting.by_precision
    with np.errstate(divide="ignore"):
        profile = -fitted.nobs / 2 * (np.log(2 * np.pi * max(-2 * value, 0.0) / fitted.nobs) + 1)
    return float(profile + fitted.loglik_constant if analytic else profile * fitted.weight_unit)


def _constant(model: RowModel, sample: Sample) -> float:
    if model.specification.weighting.by_precision:
        return sample.chunks.reduce(lambda chunk: float(np.log(np.asarray(chunk.weights)).sum())) / 2

    def of_block(block: Chunk) -> float:
        if (values := model.family.constant(block.y)) is None:
            return 0.0
        return float(values.sum() if block.weights is None else values @ block.weights)

    return sample.compact.reduce(lambda c: sum_blocks(lambda rows: of_block(c.take(rows)), len(c), BLOCK_ROWS))


def _people(model: RowModel, gathered: Gathered) -> float:
    if not model.outcome.grouped:
        return gathered.nobs
    frequencies = model.specification.weighting.by_frequency

    def count(table: Table) -> float:
        people = model.outcome.encode(table, model.schema.states).sum(axis=0)
        return float(people @ column_numbers(table, model.specification.weights or "") if frequencies else people.sum())

    return gathered.tables.reduce(count)


def _check_size(model: RowModel, people: float) -> None:
    schema = model.schema
    columns = max(len(part.features) for part in schema.parts)
    # In a table of counts, surplus columns belong to empty cells, and are dropped by name.
    if columns > people and not all(name in schema.levels for name in schema.variables):
        raise DataError(
            f"The formula has {columns:,} columns, but there are only {people:,.0f} observations. Use fewer terms."
        )


def fit_rows(model: RowModel, gathered: Gathered) -> Fitted[RowModel]:
    people = _people(model, gathered)
    _check_size(model, people)
    model, sample = _well_posed(model, gathered)
    try:
        optimum = maximise(model.objective, sample.compact, sample.start, sample.pilot)
    except ConvergenceError as error:
        if not model.layout.scalar_bounds or not isinstance(model.family, Count):
            raise
        raise ConvergenceError(
            f"{error} With few large counts, alpha may have no finite estimate: try dist='poisson'."
        ) from None
    fitted = replace(finish(model, optimum, gathered, sample), people=people, loglik_constant=_constant(model, sample))
    penalised = model.specification.penalty
    value = model.likelihood.total(optimum.theta, sample.compact, False).value if penalised else optimum.value

    notes = aliasing_notes(model.design) + crossing_notes(fitted)
    for note in notes:
        warn(note)
    if optimum.limit is not None:
        notes.append(separation_note(fitted, partial(optimum.marked, model.likelihood)))
        warn(notes[-1], SeparationWarning)
    if optimum.at_bound.any():
        notes.append("alpha = 0, its lower bound: there is no overdispersion, and the counts are Poisson.")
    return replace(fitted, loglik=full_loglik(fitted, value), notes=tuple(notes))
