"""What takes a pass over a fit's rows, and is still needed once they are gone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import nan
from typing import NamedTuple


class NullModel(NamedTuple):
    """The model with no slopes, and the test of the fitted model against it."""

    value: float = nan
    """The maximum in the likelihood's own units, like `Estimate.value`."""
    parameters: float = nan
    statistic: float = nan
    """Of the kind that `overall_test_name` gives."""
    p_value: float = nan
    df_denominator: float = nan


class Profile(NamedTuple):
    """One coefficient's profile-likelihood interval."""

    low: float
    high: float
    deviance: float
    """Twice the fall of the likelihood where the coefficient is zero, or NaN where that is no hypothesis."""


class ProfileTable(NamedTuple):
    """The profiles of a coefficient table."""

    base: str | None
    level: float
    profiles: Mapping[int, Profile]
    """By row of the table."""
    shown: tuple[int, ...]
    """The rows that a penalised fit's table profiles without being asked."""


class RowChecks(NamedTuple):
    """Sums by which the rows fitted are told from others. `storage.row_checks` defines them."""

    logliks: tuple[float, ...] = ()
    sums: tuple[float, ...] = ()


class RowMarks(NamedTuple):
    """Sums by which a table sees that two fits used different rows. `models.row_marks` defines them."""

    places: float
    """Over the places of the rows used."""
    used: Mapping[str, float]
    """By column, over the values in the rows used."""
    read: Mapping[str, float]
    """By column, over the values and places of all rows."""


NO_MARKS = RowMarks(nan, {}, {})


@dataclass(frozen=True)
class Summaries:
    """What a model file says of the rows. A fit that has its rows computes each from them when it is first needed.

    So they are all empty in a fresh fit. `storage.summaries` fills them in.
    """

    null_model: NullModel | None = None
    prediction_measures: Mapping[str, float] | None = None
    """Accuracy, and the other measures that compare outcomes with predictions."""
    conditional_loglik: float | None = None
    """Of the conditional logit within a nested logit."""
    binary_columns: tuple[str, ...] | None = None
    """The numeric columns that hold only 0 and 1."""
    spreads: Mapping[str, float] = field(default_factory=dict)
    """The standard deviation of each quantity among the predictors."""
    profile_tables: tuple[ProfileTable, ...] = ()
    row_checks: RowChecks = field(default_factory=RowChecks)
    row_marks: RowMarks = NO_MARKS
    file_version: int | None = None
    """Of the file that they came from."""
