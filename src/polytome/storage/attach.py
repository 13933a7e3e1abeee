"""Giving a loaded model its rows back, once they have proved to be the rows that it was fitted on."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from polytome.chunks.progress import showing_progress
from polytome.engine.separation.detect import with_divergence
from polytome.engine.warm_start import pilot_sample
from polytome.errors import DataError, OptionError
from polytome.inference.diagnostics.null_model import null_model
from polytome.models.fitted import Fitted, Sample
from polytome.models.gather import gather
from polytome.models.rowwise.estimate import encode_sample
from polytome.models.rowwise.model import RowModel
from polytome.readers.load import load_chunks, open_data


class OtherRowsError(DataError):
    """The data are not the rows that the model was fitted on."""

    def __init__(self, message: str) -> None:
        super().__init__(
            f"These data are not the rows that the model was fitted on: {message.rstrip('.')}. Give the same data "
            "or, to predict for other rows, load the model without them."
        )


def row_check(fitted: Fitted[Any], sample: Sample) -> list[float]:
    """The log-likelihood at the estimate's finite part and, under separation, beside it and in the limit too."""
    likelihood, theta, limit = fitted.model.likelihood, fitted.estimate.theta, fitted.estimate.limit
    points = [(theta, sample.compact)]
    if limit is not None:
        # The finite part may be zero, where no predictor matters.
        points.append((theta + (1 + np.cos(np.arange(len(theta)))) / 100, sample.compact))
    if limit is not None and isinstance(fitted.model, RowModel):
        points.append((theta, sample.compact.view(partial(with_divergence, likelihood, theta, limit))))
    with np.errstate(all="ignore"):
        return [float(likelihood.total(point, chunks, False).value) for point, chunks in points]


@showing_progress()
def attached(fitted: Fitted[Any], data: object, memory: str | int | None) -> Fitted[Any]:
    model, source = fitted.model, open_data(data)
    rowwise = isinstance(model, RowModel)
    try:
        raw = load_chunks(source, model.selection.columns, memory, None if rowwise else model.identifiers.unit)
    except DataError as error:
        raise OtherRowsError(str(error)) from error
    try:
        if rowwise:
            gathered = gather(raw, model.selection)
            census, sample = gathered.census, encode_sample(model, gathered)
        else:
            from polytome.models.choice.estimate import encode_sets, gather_sets

            sets = gather_sets(raw, model.selection, model.outcome, [])
            census, chunks, start = sets.account.census, encode_sets(model, sets), np.array(fitted.summaries.start)
            pilot = pilot_sample(chunks, len(model.features))
            sample = Sample(sets.source, sets.tables, chunks, chunks, pilot, sets.survey, start)
        found = row_check(fitted, sample)
    except (DataError, OptionError) as error:
        raise OtherRowsError(str(error)) from error
    if census.used != fitted.census.used:
        raise OtherRowsError(f"it used {fitted.census.used:,} rows, and would use {census.used:,} of these")
    variance = fitted.variance
    if sample.survey and (sample.survey.psus.sum(), len(sample.survey.psus)) != (variance.psus, variance.strata):
        raise OtherRowsError("they have another number of clusters or strata")
    # Sums in another order differ by rounding, which is all that is left of a perfect fit.
    rounding = 1e-13 * abs(np.nan_to_num(null_model(fitted).value))
    same_weight = np.isclose(census.weight, fitted.census.weight, rtol=1e-10, atol=0)
    if not same_weight or not np.allclose(found, fitted.summaries.row_check or (), 1e-10, rounding, equal_nan=True):
        raise OtherRowsError("they give another log-likelihood, so some values differ")
    return replace(fitted, sample=sample)
