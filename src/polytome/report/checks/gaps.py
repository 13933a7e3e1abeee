"""What missing values cost a fit, whether their rows were dropped or imputed."""

import math

import numpy as np

from polytome.engine.variance.rubin import MISSING_INFORMATION
from polytome.inference.coefficients import coefficient_estimates
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.report.checks.findings import OK, WARNING, Finding, first_few

# Below this share of the rows, dropping them rarely matters (Schafer 1999).
MOST_DROPPED = 0.05
# As many imputations as the percentage of missing information make errors repeatable (White, Royston and Wood 2011).
_IMPUTATIONS_PER_PERCENT = 1


def dropped_rows(fitted: Fitted[Model]) -> Finding | None:
    counts = fitted.row_counts
    eligible = counts.used + counts.incomplete
    if counts.incomplete < MOST_DROPPED * eligible:
        return None
    by_gaps = sorted(counts.missing.items(), key=lambda pair: -pair[1])
    columns = first_few([f"{name}: {count:,}" for name, count in by_gaps])
    finding = (
        f"{counts.incomplete:,} of {eligible:,} rows ({counts.incomplete / eligible:.0%}) were left out for missing "
        f"values ({columns}). Standard errors are about {math.sqrt(eligible / counts.used) - 1:.0%} larger than with "
        "complete data, and estimates are biased if the chance of a gap depends on the outcome."
    )
    if set(counts.missing) <= set(fitted.model.outcome.columns):
        return Finding(WARNING, finding, "Only the outcome has gaps, so `impute` helps if other columns predict it.")
    return Finding(WARNING, finding, "Fill the gaps with `impute`, and pool the fits with imputation='imputation'.")


def enough_imputations(fitted: Fitted[Model]) -> Finding | None:
    fractions = coefficient_estimates(fitted).joint.further_columns().get(MISSING_INFORMATION)
    if fractions is None or np.isnan(fractions).all():
        return None
    row, count = int(np.nanargmax(fractions)), len(fitted.completions)
    finding = (
        f"There are {count:,} data sets, and up to {fractions[row]:.0%} of the information is missing, for "
        f"{fitted.model.parameters.labels[row]}. The checks of rows and assumptions are of the first data set."
    )
    wanted = round(100 * fractions[row] * _IMPUTATIONS_PER_PERCENT)
    if count >= wanted:
        return Finding(OK, finding)
    return Finding(WARNING, finding, f"Errors and p-values would change with the seed. Impute {wanted} times or more.")
