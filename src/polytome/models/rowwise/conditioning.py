"""Keeping a row-wise model's columns well conditioned: before the climb, and in the weights that the climb ends with.

A stray value, or a few heavy rows, can make columns all but collinear in those weights alone. The information then
has too few digits for its inverse.
"""

from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.threads import sum_blocks
from polytome.data.columns import DataTable
from polytome.design.encoding import Design
from polytome.design.matrix import Sums
from polytome.engine.optimum import Optimum
from polytome.engine.peaks import SAME_HEIGHT
from polytome.engine.rank import gram_matrix, is_well_posed, orthogonalised, untangled
from polytome.engine.root_climb import finished_by_roots
from polytome.engine.variance.kinds import variance_kind
from polytome.engine.warm_start import pilot_of_pilot, pilot_sample
from polytome.errors import ConvergenceError
from polytome.linalg.arrowhead import Information
from polytome.models.fitted import Sample
from polytome.models.gather import Gathered
from polytome.models.rowwise.products.climbs import RowClimb
from polytome.models.rowwise.stiff_rows import StiffRows
from polytome.models.rowwise.structure import RowStructure

# Standard errors are off by up to 1e-14 times the inflation.
_MOST_INFLATION = 1e7
# Between equations it is up to 1e-10 times, since one less a probability may have lost six digits already: one for each
# factor of ten by which a row's curvature is below the ordinary. A sandwich is off by 3e-16 times the square.
_SAFE_INFLATION = 1e4
_ORDINARY_CURVATURE = 1e-2
ROUGH_INFLATION = 1e10
"""Where this much is left, standard errors keep four to six digits."""

M = TypeVar("M", bound=RowStructure)


def well_posed(model: RowStructure, sample: Sample, gathered: Gathered) -> Design:
    """The model's design if its columns are independent and well conditioned, and else one in which they are."""
    first, tables = model.design, gathered.tables
    pilot = sample.pilot or pilot_sample(sample.compact, first.schema.size)
    smallest = pilot and pilot_of_pilot(pilot, first.schema.size)
    for rows in filter(None, (smallest, pilot or sample.compact)):
        if is_well_posed(first, gram_matrix(rows.view(lambda chunk: chunk.matrix), first)):
            return first

    def gram_of(design: Design) -> Information:
        return gram_matrix(
            sample.chunks.view(lambda chunk: chunk.matrix) if design is first else tables.view(design.encode), design
        )

    return untangled(first, gram_of, gathered.expansion(model.schema))


def accurate_maximum(climb: RowClimb, model: M, sample: Sample, gathered: Gathered) -> tuple[M, Sample, Optimum]:
    """As `climb.maximise`, but in a better basis if the climb fails in this one, or ends with too few digits.

    Where no basis of the columns keeps them, it ends in square-root form.
    """
    try:
        found = climb.maximise(model, sample)
    except ConvergenceError:
        # With several peaks, a second climb might end on one that is below where the first failed.
        if not model.objective.concave or (again := _climbed_again(climb, model, sample.start, gathered)) is None:
            raise
        found = again
    model, sample, first = found
    most = _SAFE_INFLATION if len(model.layout.wide) > 1 or _has_sandwich(model) else _MOST_INFLATION
    if first.inflation < most or first.is_root_form:
        return found
    if first.limit is None and first.inflation >= _MOST_INFLATION:
        again = _climbed_again(climb, model, first.theta, gathered)
        if again is not None and _is_better(again[-1], first):
            found = again
    # Roots are taken in the first basis: one that is centred on the stiff rows has rounded the others.
    if found[-1].inflation < most or not _needs_roots(model, sample, first):
        return found
    refined = finished_by_roots(model.likelihood, sample.compact, first)
    return found if refined is None else (model, sample, refined)


def _needs_roots(model: RowStructure, sample: Sample, rough: Optimum) -> bool:
    """Whether stiff rows have cost the maximum or limiting model digits that its errors need."""
    if not model.objective.has_information_root:
        return False
    rows = StiffRows(model.likelihood, rough.theta, rough.compact_inverse.diagonal())
    least = rows.least_curvature(sample.compact.view(partial(rough.marked, model.likelihood)))
    if least is None:
        return False
    return _has_sandwich(model) or rough.inflation >= _MOST_INFLATION * min(least / _ORDINARY_CURVATURE, 1.0)


def _has_sandwich(model: RowStructure) -> bool:
    return variance_kind(model.specification, model.likelihood.quasi_likelihood).holds_under_misfit


def _climbed_again(climb: RowClimb, model: M, theta: Floats, gathered: Gathered) -> tuple[M, Sample, Optimum] | None:
    """With columns that are orthogonal in the weights at theta. None if they already are, or if the climb fails."""
    gram_of = partial(_weighted_gram, model, theta, gathered)
    if (design := orthogonalised(model.design, gram_of, gathered.expansion(model.schema))) is None:
        return None
    better = replace(model, design=design)
    try:
        return climb.maximise(better, better.encode_sample(gathered))
    except ConvergenceError:
        return None


def _is_better(second: Optimum, first: Optimum) -> bool:
    is_as_high = second.limit is None and second.value > first.point.total.value - SAME_HEIGHT
    return is_as_high and second.inflation < first.inflation and not second.is_root_form


def _weighted_gram(model: RowStructure, theta: Floats, gathered: Gathered, design: Design) -> Information:
    """The cross-product of the design, with each row weighted by its information under the model at theta."""
    likelihood, weight_unit = model.likelihood, gathered.weight_unit

    def of_block(table: DataTable, rows: slice) -> Sums:
        block = table.take(rows)
        weights = likelihood.curvatures(theta, model.encode(block, weight_unit))
        return design.encode(block).cross_sums(np.abs(weights).sum(axis=0, keepdims=True))

    sums = gathered.tables.reduce(
        lambda table: sum_blocks(partial(of_block, table), table.rows, likelihood.block_rows(information=True))
    )
    return design.storage.collect_compactly(sums)
