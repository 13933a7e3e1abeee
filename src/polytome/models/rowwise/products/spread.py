"""An equation for the spread of a latent variable: its centre, whether it is identified, and whose spread runs off."""

from collections import deque
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from math import prod

import numpy as np
from scipy import linalg

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.design.encoding import Design
from polytome.design.numbering import CodedTerm
from polytome.design.sample import column_numbers
from polytome.engine.extremes import find_tails
from polytome.engine.likelihood import Chunk
from polytome.engine.maximise import maximise
from polytome.engine.newton.ascent import ascend
from polytome.engine.newton.point import Point
from polytome.engine.optimum import Optimum
from polytome.errors import ConvergenceError, DataError, listing
from polytome.linalg.cholesky import Solver
from polytome.linalg.forms import general_position
from polytome.models.fitted import Sample
from polytome.models.rowwise.notes import splits_of
from polytome.models.rowwise.structure import RowStructure

# An eigenvalue of the scores' correlations below this is rounding.
_SINGULAR = 1e-12
# A pivot or a squared score this small, beside the others, may be rounding too.
_NEARLY_FLAT = 1e-8
# A parameter takes part in a flat direction of length one if it moves by more than this.
_TAKES_PART = 1e-4
# Small enough to leave the cuts in order, and no row's outcome certain.
_GENERAL_STEP = 0.02
_MOST_STEPS = 60
# Where a smaller share of the rows makes a column's variance, its mean may lie far from all the others.
_FEW_ROWS = 0.05
# A climb that fails with spreads exp(1.5), or over four, times apart is taken to have failed because of them.
_FAR_APART = 1.5


def centred_at_means(model: RowStructure, tables: Chunks[DataTable]) -> Design:
    """Wald tests of slopes depend on the centre of the spread's columns, so it must not depend on the rows' order.

    Numbers are centred at their weighted means, and factors stay at their reference levels. A column with a few
    far values keeps the design's own centre, near its median. An offset is in units of the spread where every scale
    variable is zero, so with one nothing is centred.
    """
    design, schema, name = model.design, model.schema, model.specification.weights
    part = schema.parts[1]
    numeric = [f for term in part.terms if not term.factors for f in term.features]
    centres = design.basis.centres.copy()

    def moments(table: DataTable) -> Floats:
        weights = column_numbers(table, name) if name else np.ones(table.rows)
        columns = design.encode(table).dense[np.searchsorted(design.storage.dense, [0, *numeric])]
        return np.array([columns @ weights, np.abs(columns) @ weights, columns**2 @ weights])

    centres[part.features] = 0.0
    if numeric and not model.specification.offset:
        totals = tables.reduce(moments)
        means, sizes, squares = totals[:, 1:] / totals[0, 0]
        means[sizes**2 < _FEW_ROWS * squares] = 0.0
        centres[numeric] = design.basis.centres[numeric] + means / design.basis.scales[numeric]
    return replace(design, basis=replace(design.basis, centres=centres))


def maximise_with_spread(model: RowStructure, sample: Sample) -> Optimum:
    """The highest peak, or an error that says which part of the scale has no estimate."""
    # Two parallel cuts fix the spread. Otherwise it may trade off against slopes.
    if len(model.outcomes) == 2 or model.nonparallel:
        _refuse_unidentified(model, sample)
    try:
        optimum = maximise(model.objective, sample.compact, _with_slopes(model, sample), sample.pilot)
    except ConvergenceError:
        _refuse_runaway(model, sample, sample.start)
        raise
    if optimum.higher_slope is not None:
        _refuse_runaway(model, sample, optimum.higher_slope.theta)
    if optimum.limit is not None or optimum.point.solver.least_pivot < _NEARLY_FLAT:
        # Rows that are predicted perfectly say nothing of their spread.
        marked = sample.compact.view(partial(optimum.marked, model.likelihood))
        if terms := _flat_terms(model, marked, optimum.theta):
            cause = _runaway_cell(model, sample, terms[0], optimum.theta, 0.0)
            raise _no_estimate(cause or f"The outcome does not vary enough at some values of {terms[0].name}", terms[0])
    return optimum


@np.errstate(all="ignore")
def _with_slopes(model: RowStructure, sample: Sample) -> Floats:
    """The start after one step at equal spreads. Without slopes, the spread is barely identified."""
    if sample.pilot is not None:
        # A step that suits a sample need not be safe on all rows.
        return sample.start
    likelihood, layout = model.likelihood, model.layout
    location = layout.loadings[model.family.spread, layout.equations] == 0
    total = likelihood.total(sample.start, sample.compact, True)
    moved = sample.start + Solver(total.information, location).solve(total.gradient)
    return moved if likelihood.total(moved, sample.compact, False).value > total.value else sample.start


def _flat_terms(model: RowStructure, chunks: Chunks[Chunk], theta: Floats) -> list[CodedTerm]:
    """The terms of the scale that take part in a direction along which no row's likelihood changes."""
    products = chunks.reduce(lambda chunk: model.likelihood.score_products(theta, chunk, None))
    if not np.isfinite(products).all():
        return []
    # Inside, all columns are of about one size, so a far shorter score is rounding.
    lengths = np.sqrt(np.maximum(products.diagonal(), _NEARLY_FLAT * products.diagonal().max()))
    flat = linalg.eigh(products / np.outer(lengths, lengths), subset_by_value=(-np.inf, _SINGULAR))[1]
    moved = model.layout.features[(np.abs(flat) > _TAKES_PART).any(axis=1)]
    return [term for term in model.schema.parts[1].terms if np.isin(term.features, moved).any()]


def _refuse_unidentified(model: RowStructure, sample: Sample) -> None:
    # Each feature moves alike in every equation, so that no curves cross.
    step = _GENERAL_STEP * np.tanh(general_position(model.schema.size))[model.layout.features]
    if terms := _flat_terms(model, sample.compact, sample.start + step):
        reason = "with a slope for each cut" if len(model.outcomes) > 2 else "with only two levels"
        raise DataError(
            f"The scale is not identified for {listing(term.name for term in terms)}: {reason}, these rows cannot "
            "tell a change of spread from a change of slopes. Leave it out of `scale`, or add a predictor whose slope "
            "all rows share."
        )


def _no_estimate(cause: str, term: CodedTerm) -> ConvergenceError:
    return ConvergenceError(
        f"{cause}, so the scale has no estimate. Leave {term.name} out of `scale`, or merge levels with `recode`."
    )


@np.errstate(all="ignore")
def _refuse_runaway(model: RowStructure, sample: Sample, start: Floats) -> None:
    """Where no maximum was found, name the rows whose spread a climb from `start` sends to zero or infinity."""
    ends: deque[Point] = deque(maxlen=1)
    with suppress(ConvergenceError):
        ends.extend(islice(ascend(model.likelihood, sample.compact, start), _MOST_STEPS))
    terms = [term for term in model.schema.parts[1].terms if np.isin(term.features, model.layout.features).any()]
    if not (ends and terms):
        return
    theta, features = ends[0].theta, model.layout.features
    # Inside, every column has a range of about one.
    sizes = {term.name: np.abs(theta[np.isin(features, term.features)]).max() for term in terms}
    terms.sort(key=lambda term: -sizes[term.name])
    running = [term for term in terms if sizes[term.name] > _FAR_APART]
    # A group that lacks levels is the surest cause, however large another term's coefficient is.
    for term in running or terms[:1]:
        if cause := _runaway_cell(model, sample, term, theta, 0.0):
            raise _no_estimate(cause, term)
    if not running:
        return
    _refuse_strays(model, sample, terms)
    term = running[0]
    cause = _runaway_cell(model, sample, term, theta, sizes[term.name])
    names = listing(term.name for term in running)
    raise _no_estimate(cause or f"The likelihood rises as the spread runs to zero or infinity along {names}", term)


def _refuse_strays(model: RowStructure, sample: Sample, terms: list[CodedTerm]) -> None:
    """A modest coefficient takes away all of a far row's spread. That row then walls in the slopes of the others."""
    covariates = model.design.storage.dense[1:]
    # It does so however light it is.
    unweighted = sample.compact.view(lambda chunk: replace(chunk, weights=None))
    strays = covariates[find_tails(model.likelihood.covariates, unweighted).stray[: len(covariates)]]
    names = [
        variable.name
        for term in terms
        if np.isin(term.features, strays).any()
        for variable in term.variables
        if variable.column and variable.name not in model.schema.levels
    ]
    if names:
        values = " and ".join(f"{name} = {_furthest(sample.tables, name):g}" for name in dict.fromkeys(names))
        raise ConvergenceError(
            f"The spread runs to zero or infinity in the rows far from all others, as at {values}, so the scale has no "
            "estimate. If such a value stands for no answer, list it in `missing`. If it is real, take logarithms, or "
            "leave the variable out of `scale`."
        )


def _furthest(tables: Chunks[DataTable], name: str) -> float:
    """The value that lies furthest from the mean."""
    column: Chunks[Floats] = tables.view(lambda table: column_numbers(table, name))
    mean = column.reduce(np.sum) / column.reduce(len)
    low = column.reduce(lambda values: values.min(initial=np.inf), min)
    high = column.reduce(lambda values: values.max(initial=-np.inf), max)
    return float(high if high - mean > mean - low else low)


def _runaway_cell(model: RowStructure, sample: Sample, term: CodedTerm, theta: Floats, size: float) -> str | None:
    """If the term divides the rows into cells, the one that stands apart. `size` is its largest coefficient."""
    found = splits_of(model, sample.tables, {variable.name for variable in term.variables})
    if len(found) < len(term.variables):
        return None
    splits = [found[variable.name] for variable in term.variables]
    shape, levels = [len(split.words) for split in splits], len(model.outcomes)
    prepared = model.likelihood.prepare(np.where(np.isin(model.layout.features, term.features), theta, 0.0))

    def tabulate(table: DataTable) -> tuple[Floats, Floats]:
        chunk = model.encode(table)
        cells = np.ravel_multi_index([split.codes(table) for split in splits], shape)
        log_spread = model.likelihood.linear(prepared, chunk.matrix)[model.family.spread]
        counts = np.bincount(cells * levels + chunk.y, minlength=prod(shape) * levels).reshape(-1, levels)
        return counts.astype(float), np.bincount(cells, log_spread, prod(shape)).astype(float)

    counts, totals = sample.tables.reduce(tabulate)
    rows = counts.sum(axis=1)
    gaps = np.where(rows > 0, totals / rows - totals.sum() / rows.sum(), 0.0)
    # It takes rows on both sides of two cuts, or between them and beyond, to measure a spread without any slopes.
    present = counts > 0
    span = levels - present.argmax(axis=1) - present[:, ::-1].argmax(axis=1)
    sparse = (rows > 0) & ~present.all(axis=1) & ((span <= 2) | ~present[:, 1:-1].any(axis=1))
    if not sparse.any() and size <= _FAR_APART:
        return None
    cell = int(np.where(sparse | ~sparse.any(), np.abs(gaps), -1.0).argmax())
    group = " and ".join(split.words[level] for split, level in zip(splits, np.unravel_index(cell, shape), strict=True))
    limit = "zero" if gaps[cell] < 0 else "infinity"
    if not sparse[cell]:
        return f"The spread of the rows with {group} runs to {limit} beside that of the others"
    held = " or ".join(repr(label) for label, has in zip(model.outcomes, present[cell], strict=True) if has)
    fate = "runs to zero" if span[cell] <= 2 else "runs to infinity"
    if span[cell] == 1 and present[cell, [0, -1]].any():
        fate = "cannot be measured"
    return f"The spread of the rows with {group} {fate}: {model.outcome.name} is always {held} there"
