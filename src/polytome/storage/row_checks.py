"""A few sums by which the rows that a model was fitted on are told from others, in any order."""

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.block_sizes import BLOCK_ROWS, LIKELIHOOD_NUMBERS
from polytome.chunks.threads import map_blocks
from polytome.data.columns import DataTable
from polytome.design.sample import column_numbers
from polytome.models.base import Model
from polytome.models.fitted import Fitted, Sample
from polytome.models.summaries import RowChecks


def row_checks(fitted: Fitted[Model], sample: Sample) -> RowChecks:
    return RowChecks(_logliks(fitted, sample), _sums(fitted, sample))


def _logliks(fitted: Fitted[Model], sample: Sample) -> tuple[float, ...]:
    """At the estimates and, under separation, beside them: their finite part may be zero, where no column matters."""
    theta = fitted.estimate.theta
    points = [theta]
    if fitted.estimate.limit is not None:
        points.append(theta + (1 + np.cos(np.arange(len(theta)))) / 100)
    with np.errstate(all="ignore"):
        return tuple(float(fitted.model.likelihood.total(point, sample.compact, False).value) for point in points)


def _sums(fitted: Fitted[Model], sample: Sample) -> tuple[float, ...]:
    """Sums of a mark that each row gets from its values. Those by cluster and stratum show how rows are grouped."""
    model, survey, weight_unit = fitted.model, sample.survey, fitted.weight_unit

    def marks(table: DataTable) -> Floats:
        x = model.design.encode(table)
        y = np.atleast_2d(model.outcome.encode(table, model.schema.states))
        parts = [x.times(x.storage.spread(_unrelated(model.schema.size)[None]))[0], _unrelated(len(y)) @ y]
        if name := model.specification.weights:
            parts.append(column_numbers(table, name) / weight_unit)
        for name in filter(None, (model.specification.offset, model.specification.exposure)):
            parts.append(column_numbers(table, name))
        if table.replicates is not None:
            count = len(table.replicates.columns)
            parts.append(_unrelated(count) @ table.replicates.values(np.arange(count), 1 / weight_unit))
        # Marks are positive, so no sum cancels, and they grow slowly, so no large value drowns the others.
        return np.hypot(1.0, 1 + _unrelated(len(parts)) @ np.arcsinh(parts))

    def totals(table: DataTable) -> tuple[Floats, Floats]:
        size = BLOCK_ROWS if table.replicates is None else LIKELIHOOD_NUMBERS // len(table.replicates.columns)
        blocks = map_blocks(lambda rows: marks(table.take(rows)), table.rows, size) if table.rows else ()
        found = np.concatenate([np.zeros(0), *blocks])
        by_unit: Floats = np.zeros(0)
        if survey is not None:
            by_unit = np.bincount(survey.codes(table), found, len(survey.strata)).astype(float)
        return np.array([found.sum(), found @ found]), by_unit

    overall, by_unit = sample.tables.reduce(totals)
    if survey is None:
        return tuple(overall.tolist())
    by_stratum = np.bincount(survey.strata, by_unit, len(survey.psus))
    # A stratum's factor holds its number of PSUs and its finite-population correction.
    grouping = [by_unit @ by_unit, by_stratum @ by_stratum, survey.factors @ by_stratum]
    return tuple(map(float, [*overall, *grouping]))


def _unrelated(count: int) -> Floats:
    """Weights between which no simple relation holds. They are part of the file format."""
    return 1 + np.sin(1 + np.arange(count)) / 2
