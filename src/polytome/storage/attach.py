"""Giving a loaded model its rows back, once they have proved to be the rows that it was fitted on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from polytome.chunks.base import Chunks
from polytome.chunks.progress import showing_progress
from polytome.data.columns import DataTable
from polytome.design.identical import are_identical
from polytome.design.row_counts import RowCounts
from polytome.design.stacks import data_sets
from polytome.errors import DataError, OptionError
from polytome.inference.hypotheses.null_model import null_model
from polytome.models.base import Model
from polytome.models.fitted import Fitted, Sample
from polytome.models.gather import Gathered
from polytome.models.other_rows import RowsOf
from polytome.readers.load import load_chunks
from polytome.readers.new_data import open_own_data
from polytome.readers.source import Source
from polytome.storage.kinds import fitted_again
from polytome.storage.row_checks import row_checks

_TOLERANCE = 1e-10
"""Sums in another order differ by rounding, as do numbers that have been through a text file."""
_PERFECT_FIT = 1e-13
"""Of the null model's log-likelihood: the rounding that is all that is left of a perfect fit's."""
_SAME_MAXIMUM = 1e-7


class OtherRowsError(DataError):
    """The data are not the rows that the model was fitted on."""

    def __init__(self, difference: str) -> None:
        self.difference = difference.rstrip(".")
        super().__init__(
            f"These data are not the rows that the model was fitted on: {self.difference}. Give the same data "
            "or, to predict for other rows, load the model without them."
        )


@contextmanager
def _refusal_means_other_rows() -> Iterator[None]:
    try:
        yield
    except (DataError, OptionError) as error:
        raise OtherRowsError(str(error)) from error


def _data_sets(fitted: Fitted[Model], source: Source, memory: str | int | None) -> list[Chunks[DataTable]]:
    """The rows for each of the fit's completions."""
    model = fitted.model
    source = source.with_categories(model.selection.fitted_categories)
    with _refusal_means_other_rows():
        sets = data_sets(load_chunks(source, model.selection.columns, memory, model.unit), model.selection)
    if len(sets) != len(fitted.completions):
        raise OtherRowsError(f"it pooled {len(fitted.completions):,} data sets, and these are {len(sets):,}")
    return list(sets.values())


@_refusal_means_other_rows()
def _gathered(fitted: Fitted[Model], source: Chunks[DataTable]) -> Gathered:
    return fitted.model.gather(source)


def _own_sample(fitted: Fitted[Model], gathered: Gathered) -> Sample:
    with _refusal_means_other_rows():
        sample = fitted.model.encode_sample(gathered)
        difference = _difference(fitted, gathered.row_counts, sample)
    if difference:
        raise OtherRowsError(difference)
    return sample


def _require_own_rows(fitted: Fitted[Model], gathered: Gathered) -> None:
    if (sample := fitted.sample) is not None:
        if are_identical(sample.tables, gathered.tables, fitted.model.selection.columns):
            return
        fitted = replace(fitted, summaries=replace(fitted.summaries, row_checks=row_checks(fitted, sample)))
    _own_sample(fitted, gathered)


@showing_progress()
def rows_of(other: Fitted[Model], source: Source, memory: str | int | None) -> RowsOf:
    """The option `sample`, once the other fit's rule has proved to find its own rows in these data."""
    first = other.completions[0]
    try:
        _require_own_rows(first, _gathered(first, _data_sets(other, source, memory)[0]))
    except OtherRowsError as error:
        raise DataError(
            f"`sample` is a fit to other data: {error.difference}. Give both fits the same data, with all their "
            "columns and the same options for reading."
        ) from error
    return RowsOf(first.model, first.estimate.theta, first.row_counts.used)


@showing_progress()
def attached(fitted: Fitted[Model], data: object, memory: str | int | None) -> Fitted[Model]:
    sets = _data_sets(fitted, open_own_data(data, fitted.model.specification.reading), memory)
    return fitted.with_completions(list(map(_with_rows, fitted.completions, sets)))


def _with_rows(fitted: Fitted[Model], source: Chunks[DataTable]) -> Fitted[Model]:
    gathered = _gathered(fitted, source)
    sample = _own_sample(fitted, gathered)
    limit = fitted.estimate.limit
    if limit is not None and limit.undetermined is not None:
        return _refitted(fitted, gathered)
    return replace(fitted, sample=sample.counted(gathered))


def _difference(fitted: Fitted[Model], row_counts: RowCounts, sample: Sample) -> str | None:
    """How these rows differ from those fitted, if they do. A file need not hold every check."""
    if row_counts.used != fitted.row_counts.used:
        return f"it used {fitted.row_counts.used:,} rows, and would use {row_counts.used:,} of these"
    survey, variance = sample.survey, fitted.variance
    # Version 1, which holds no sums, counted PSUs of merged strata as one if they had the same number.
    spec = fitted.model.specification
    fused = not fitted.summaries.row_checks.sums and spec.strata in spec.recode
    if survey and not fused and (survey.psus.sum(), len(survey.psus)) != (variance.psus, variance.strata):
        return "they have another number of clusters or strata"
    if not _agree((row_counts.weight,), (fitted.row_counts.weight,)):
        return "their weights have another total"
    found, saved = row_checks(fitted, sample), fitted.summaries.row_checks
    if not _agree(found.logliks, saved.logliks, _PERFECT_FIT * abs(np.nan_to_num(null_model(fitted).value))):
        return "they give another log-likelihood, so some values differ"
    if not _agree(found.sums, saved.sums[:2]):
        return "some values differ"
    if not _agree(found.sums, saved.sums):
        return "their clusters, strata or `fpc` differ"
    return None


def _agree(found: tuple[float, ...], saved: tuple[float, ...], rounding: float = 0.0) -> bool:
    return bool(np.allclose(found[: len(saved)], saved, _TOLERANCE, rounding, equal_nan=True))


def _refitted(loaded: Fitted[Model], gathered: Gathered) -> Fitted[Model]:
    """The whole of a separated fit, of which the file held only what its tables show."""
    fitted = fitted_again(loaded.model, gathered)
    found, saved = fitted.loglik, loaded.loglik
    if np.isnan(saved):
        # A quasi-likelihood reports none, but it has a maximum all the same.
        found, saved = fitted.estimate.value, loaded.estimate.value
    if fitted.estimate.limit is None or not np.isclose(found, saved, _SAME_MAXIMUM, _SAME_MAXIMUM):
        raise OtherRowsError("they give another log-likelihood, so some values differ")
    return replace(fitted, row_counts=loaded.row_counts, notes=loaded.notes, caveats=loaded.caveats)
