"""The one fit driver: from a plan and data to the `Fitted`, for every kind of model."""

from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from polytome.chunks.base import Chunks
from polytome.chunks.progress import showing_progress
from polytome.chunks.threads import reuse_freed_memory
from polytome.data.columns import DataTable
from polytome.design.stacks import data_sets, markers_among, refuse_unpooled
from polytome.engine.variance.kinds import estimate_variance
from polytome.engine.variance.scores import Scores
from polytome.errors import FormulaError, OptionError, PolytomeWarning, warn
from polytome.models.base import APPLIED_OPTIONS, Model
from polytome.models.blank_groups import blank_unit_notes
from polytome.models.fitted import Convergence, Estimate, Fitted
from polytome.models.gather import Gathered
from polytome.models.other_rows import lost_row_notes
from polytome.models.parameters import Parameters
from polytome.models.peak_notes import peak_notes
from polytome.models.plan import Note, Plan, Solution
from polytome.models.pooling.fitted import pooled
from polytome.models.pooling.notes import merged_notes
from polytome.models.pooling.shared import learn_shared, naming_the_set
from polytome.models.replicates import reported_deviations
from polytome.models.variance_notes import variance_notes
from polytome.readers.frames import Source
from polytome.readers.load import load_chunks

M = TypeVar("M", bound=Model)


def fit(plan: Plan[M], data: Source, memory: str | int | None = None) -> Fitted[M]:
    """Read the columns, learn the model, find its maximum, estimate the variance, and say what a reader must know."""
    reuse_freed_memory()
    with showing_progress():
        markers = markers_among(data.names, plan.selection)
        source = load_chunks(data, list(dict.fromkeys([*plan.selection.columns, *markers])), memory, plan.unit)
        if plan.selection.specification.imputation:
            fitted, notes = _pooled(plan, source)
        else:
            for name in markers:
                refuse_unpooled(name, source, plan.selection)
            fitted, notes = _solved(plan, *plan.learn(source))
    if not notes:
        return fitted
    notes.sort(key=lambda note: note.warning is None)
    for note in notes:
        if note.warning is not None:
            warn(note.text, note.warning)
    caveats = tuple(note.text for note in notes if note.is_caveat)
    return replace(fitted, notes=(*fitted.notes, *(note.text for note in notes)), caveats=caveats)


def _solved(plan: Plan[M], model: M, gathered: Gathered) -> tuple[Fitted[M], list[Note]]:
    """The fit, with the notes on its rows, and the other notes."""
    _refuse_ignored_options(model)
    with model.blas_threads(gathered.row_counts.used):
        solution = plan.solve(model, gathered)
        fitted = with_variance(solution, gathered)
        _refuse_clashing_names(fitted.model.parameters)
        notes = [*solution.notes, *plan.notes(fitted, solution.optimum), *_bound_notes(fitted)]
        notes += [Note(text, PolytomeWarning) for text in lost_row_notes(fitted)]
        notes += blank_unit_notes(gathered.survey)
        notes += peak_notes(fitted, solution.optimum)
        notes += [Note(text, PolytomeWarning) for text in (*gathered.row_counts.warnings, *variance_notes(fitted))]
    return replace(fitted, notes=gathered.notes) if gathered.notes else fitted, notes


def _pooled(plan: Plan[M], stack: Chunks[DataTable]) -> tuple[Fitted[M], list[Note]]:
    """Each imputed data set is analysed as if it were alone."""
    model, rows = learn_shared(plan, data_sets(stack, plan.selection))
    fits, notes = {}, {}
    for label, gathered in rows.items():
        with naming_the_set(label):
            fits[label], own = _solved(plan, model, gathered)
        if len(fits) == 1:
            model = model.following(fits[label])
        notes[label] = [*map(Note, gathered.notes), *own]
    return pooled(fits), merged_notes(notes, [gathered.row_counts.used for gathered in rows.values()])


def _refuse_ignored_options(model: Model) -> None:
    for option in APPLIED_OPTIONS:
        if getattr(model.specification, option) and option not in model.applies:
            raise OptionError(f"The model ({model.title}) takes no {option}. Leave out `{option}`.", option)


def _refuse_clashing_names(parameters: Parameters) -> None:
    """Tables and tests know a parameter by its name, so a column must not take that of another, such as `alpha`."""
    reserved = {name for name, term in zip(parameters.names, parameters.terms, strict=True) if term is None}
    taken = set()
    for equation, name, term in zip(parameters.equations, parameters.names, parameters.terms, strict=True):
        if term is not None and (name in reserved or (equation, name) in taken):
            raise FormulaError(
                f"The term {term!r} would share the name {name!r} with another parameter. Rename its column or, if "
                f"it holds numbers, write I({term})."
            )
        taken.add((equation, name))


def with_variance(solution: Solution[M], gathered: Gathered) -> Fitted[M]:
    """A solution as a fit, with no notes yet."""
    model, sample, optimum = solution.model, solution.sample, solution.optimum
    spec, likelihood, point = model.specification, model.likelihood, optimum.point
    theta = np.maximum(optimum.theta, likelihood.lower)
    estimate = Estimate(
        theta,
        optimum.at_bound if solution.held is None else solution.held,
        optimum.limit,
        optimum.value,
        Convergence(point.iterations, point.decrement, point.solver.least_pivot),
    )
    scores = Scores(
        likelihood,
        theta,
        optimum.compact_inverse,
        sample.chunks.view(partial(optimum.marked, likelihood)),
        gathered.survey,
        spec.weighting.by_frequency,
        gathered.independent_units,
        likelihood.size + likelihood.eliminated,
        gathered.weight_unit,
        sample.start,
        partial(reported_deviations, model, theta),
        model.objective if spec.penalty else None,
        model.fixed_places,
    )
    fitted = Fitted(
        model,
        estimate,
        solution.variance or estimate_variance(spec, scores, optimum.value),
        gathered.row_counts,
        loglik=np.nan,
        nobs=gathered.nobs,
        people=model.count_people(gathered),
        rank=likelihood.size - len(model.fixed_places),
        weight_unit=gathered.weight_unit,
        sample=sample.counted(gathered),
        loglik_constant=model.loglik_constant(sample),
    )
    unpenalised = likelihood.total(optimum.theta, sample.compact, False).value if spec.penalty else optimum.value
    return replace(fitted, loglik=model.loglik_at_estimate(fitted, unpenalised, scores.chunks))


def _bound_notes(fitted: Fitted[M]) -> list[Note]:
    """A note for each reported parameter that is held at the likelihood's lower bound."""
    lower = fitted.model.likelihood.lower
    held = fitted.estimate.at_bound & (fitted.estimate.theta <= lower)
    if not held.any():
        return []
    parameters = fitted.model.parameters
    values = parameters.loadings @ fitted.estimate.theta + parameters.shift
    rows = np.flatnonzero(abs(parameters.loadings) @ held.astype(float)).tolist()
    return [
        Note(f"{parameters.names[row]} = {values[row]:g}, its lower bound: {parameters.roles[row].note_at_bound}")
        for row in rows
    ]
