"""A fit as it is pickled: with the rows that it used, if they are in memory, and nothing of any other row."""

from dataclasses import replace

import numpy as np
import pandas as pd

from polytome.chunks.base import Chunks
from polytome.data.columns import Categorical, Column, DataTable
from polytome.design.survey import Survey
from polytome.engine.likelihood import Chunk
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.storage.summaries import summarised


def for_pickle(fitted: Fitted[Model]) -> Fitted[Model]:
    """Rows on disk or on a cluster stay there, so that a pickle of such a fit is like a loaded model."""
    return fitted.with_completions(list(map(_with_own_rows, fitted.completions)))


def _with_own_rows(fitted: Fitted[Model]) -> Fitted[Model]:
    if (sample := fitted.sample) is None:
        return fitted
    if not sample.chunks.in_memory:
        return replace(summarised(fitted), sample=None)
    tables = sample.tables.map(_own_values)
    # Results for each row still line up with the input, so its length and its index stay.
    source = sample.source.map(lambda table: replace(table, columns={}, owner=None))
    survey = None if sample.survey is None else _without_unused_names(sample.survey, tables)
    if fitted.model.specification.replication is not None:
        chunks = sample.chunks.map(_own_replicates)
        sample = replace(sample, chunks=chunks, compact=chunks)
    return replace(fitted, sample=replace(sample, source=source, tables=tables, survey=survey))


def _own_replicates(chunk: Chunk) -> Chunk:
    return replace(chunk, replicates=chunk.replicates and chunk.replicates.own())


def _own_values(table: DataTable) -> DataTable:
    columns = {name: _own_labels(table[name]) for name in table.columns}
    replicates = table.replicates and table.replicates.own()
    return replace(table, columns=columns, before_recode={}, owner=None, replicates=replicates)


def _own_labels(column: Column) -> Column:
    """Labels that no row has may be other people's names. Those of a ranking or of a truth value are its meaning."""
    column = replace(column, overview=None)
    if not isinstance(column, Categorical) or column.kind in ("boolean", "ordered"):
        return column
    present = np.flatnonzero(np.bincount(column.codes[column.codes >= 0], minlength=len(column.labels)))
    # The extra place keeps -1, which is a missing value, as it is.
    new_codes = np.full(len(column.labels) + 1, -1, column.codes.dtype)
    new_codes[present] = np.arange(len(present))
    return replace(
        column,
        codes=new_codes[column.codes],
        labels=tuple(column.labels[code] for code in present),
        numbers=None if column.numbers is None else tuple(column.numbers[code] for code in present),
    )


def _without_unused_names(survey: Survey, tables: Chunks[DataTable]) -> Survey:
    """A unit with no row used still counts in the variance, but needs no name."""
    used = tables.reduce(lambda table: np.bincount(survey.codes(table), minlength=len(survey.units))) > 0
    if used.all():
        return survey
    names = [name if used[place] else (None, place) for place, name in enumerate(survey.units)]
    return replace(survey, units=pd.Index(names, dtype=object, tupleize_cols=False))
