"""Filling the gaps in data, and the plot by which to judge it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from polytome.api.reading import reading_options
from polytome.data.columns import label_of
from polytome.design.specification import label_list
from polytome.errors import DataError
from polytome.imputation import run
from polytome.imputation.record import records_in
from polytome.options import imputing, reading
from polytome.options import models as model
from polytome.options import output as shown
from polytome.options.declare import declared
from polytome.readers.frames import open_source

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@declared
def impute(
    data: reading.Data,
    *,
    m: imputing.DataSets = 20,
    seed: model.Seed = 0,
    columns: imputing.Imputed = None,
    predictors: imputing.Predictors = None,
    omit: imputing.Omit = None,
    categories: imputing.Categories = None,
    order: imputing.Order = None,
    recode: imputing.Recode = None,
    iterations: imputing.Iterations = 10,
    original: imputing.Original = False,
    sheet: reading.Sheet = None,
    encoding: reading.Encoding = None,
    separator: reading.Separator = None,
    decimal: reading.Decimal = None,
    missing: reading.Missing = None,
    header_row: reading.HeaderRow = None,
    skip_rows: reading.SkipRows = None,
    skip_footer: reading.SkipFooter = None,
    catalog: reading.Catalog = None,
) -> pd.DataFrame:
    """Completed copies of the data, one under another, numbered by the new column `imputation`.

    Gaps are filled by chained equations: predictive mean matching for numbers, and binary, multinomial or ordered
    logits for categories. Give the result to any model with imputation="imputation".

    Each regression's parameters are drawn too, and weak priors keep them finite under separation and collinearity.
    Matching takes one of five donors. Row numbers, and text with over 60 values or mostly distinct ones, are copied as
    they are, with a warning. The same `seed` gives the same result on any number of threads.

    A model fits the data sets with the same levels, knots and centres, each with its own rows and any survey design.

    Examples
    --------
    >>> data = pt.datasets.anes96()[["vote", "age", "income"]]
    >>> data["income"] = data["income"].mask(data.index % 5 == 0)
    >>> completed = pt.impute(data, m=5, seed=1)
    """
    source = open_source(data, reading_options(locals()))
    choices = run.Choices(
        None if columns is None else _listed(columns),
        None if predictors is None else _listed(predictors),
        _listed(omit),
        _listed(categories),
        {name: label_list("order", labels) for name, labels in (order or {}).items()},
        {name: {label_of(old): new for old, new in changes.items()} for name, changes in (recode or {}).items()},
    )
    return run.impute(source, choices, m, iterations, seed, original)


@declared
def plot_imputation(
    data: imputing.Stacked, columns: imputing.Plotted = None, *, rename: shown.Rename = None, ax: shown.Axes = None
) -> "Figure":
    """For each imputed column, the course of the chains, and the observed against the imputed values.

    The chains should mingle, with no trend at the end.

    Examples
    --------
    >>> data = pt.datasets.anes96()[["vote", "age", "income"]]
    >>> data["income"] = data["income"].mask(data.index % 5 == 0)
    >>> figure = pt.plot_imputation(pt.impute(data, m=5))
    """
    from polytome.report.plots.imputation import imputation_plot

    if not isinstance(data, pd.DataFrame):
        raise DataError(f"The data is of type {type(data).__name__}. Plot the frame that `impute` returned.")
    return imputation_plot(records_in(data), _listed(columns), rename or {}, ax)


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())
