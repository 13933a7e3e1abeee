"""The rows of a survey that an average is taken over: those fitted, or the same sample given again as `data`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from polytome.arrays import Bools
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable, Numeric
from polytome.data.names import match_name
from polytome.design.sample import column_numbers
from polytome.errors import PolytomeError
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.influence import own_value
from polytome.models.prediction.rows import Rows
from polytome.readers.load import load_chunks

_USED = "\0used"
"""The column that marks the rows of `data` that were fitted. No user's column has such a name."""
# Sums in another order differ by rounding, as do numbers that have been through a text file.
_SAME = 1e-9


def _unweighted(table: DataTable) -> Rows:
    return Rows(table, np.ones(table.rows))


@dataclass(frozen=True)
class SurveyRows:
    fitted: Fitted[Model]
    """With its rows."""
    tables: Chunks[DataTable]
    """All that were fitted or are averaged over."""
    rows_of: Callable[[DataTable], Rows] = _unweighted
    """From some of them to those that are averaged over, with their weights and groups."""

    def then(self, step: Callable[[Rows], Rows]) -> Self:
        first = self.rows_of
        return replace(self, rows_of=lambda table: step(first(table)))


def fitted_among(table: DataTable) -> Bools | None:
    """Which rows of one of those tables were fitted, or None for all."""
    return column_numbers(table, _USED) > 0 if _USED in table.columns else None


def survey_rows(fitted: Fitted[Model], data: object, by: Sequence[str]) -> SurveyRows | None:
    """None where the rows are taken as fixed: with no survey design, and for other data."""
    spec = fitted.model.specification
    if not spec.design_based:
        return None
    if data is None:
        return None if fitted.sample is None else SurveyRows(fitted, fitted.sample.tables)
    # Resampled rows are known by their values, which further columns and rows would change.
    return None if spec.resamples and not spec.cluster else _given_again(fitted, data, by)


def _given_again(fitted: Fitted[Model], data: object, by: Sequence[str]) -> SurveyRows | None:
    model = fitted.model
    source, columns = model.selection.new_source(data), model.selection.columns
    if not all(match_name(name, source.names) for name in columns):
        return None
    try:
        raw = load_chunks(source, list(dict.fromkeys([*columns, *by])), together=model.unit)
        gathered = model.gather(raw)
        if (gathered.row_counts.read, gathered.row_counts.used) != (fitted.row_counts.read, fitted.row_counts.used):
            return None
        sample = model.encode_sample(gathered)
    except PolytomeError:
        return None
    # Replicates are found again, in case these data have other replicate weights.
    again = replace(fitted, sample=sample, variance=replace(fitted.variance, refits=None))
    if not np.isclose(own_value(again), fitted.estimate.value, rtol=_SAME, atol=_SAME):
        return None
    return SurveyRows(again, raw.map(partial(_with_fitted_marked, model)))


def _with_fitted_marked(model: Model, raw: DataTable) -> DataTable:
    used = model.keeps(raw)
    marks = np.ones(raw.rows, np.int8) if used is None else used.astype(np.int8)
    return model.selection.choose(raw)[0].with_columns({_USED: Numeric(marks)})
