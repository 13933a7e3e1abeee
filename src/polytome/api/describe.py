"""A description of the data."""

from polytome.api.fit import Fit
from polytome.api.reading import reading_options
from polytome.errors import OptionError
from polytome.options import output as shown
from polytome.options import reading
from polytome.options.declare import declared
from polytome.readers.frames import open_source
from polytome.report.describe import Description, describe_source


@declared
def describe(
    data: shown.Described,
    columns: reading.Columns = None,
    *,
    outcome: shown.CountedBy = None,
    weights: shown.Frequencies = None,
    weight_type: shown.FrequencyType = None,
    memory: reading.Memory = None,
    sheet: reading.Sheet = None,
    encoding: reading.Encoding = None,
    separator: reading.Separator = None,
    decimal: reading.Decimal = None,
    missing: reading.Missing = None,
    header_row: reading.HeaderRow = None,
    skip_rows: reading.SkipRows = None,
    skip_footer: reading.SkipFooter = None,
    catalog: reading.Catalog = None,
) -> Description:
    """Missing values, means, spread, skew, frequencies and correlations of a table, or of the rows that a fit used.

    The result prints, `tables()` gives tables to save, and its frames are:

    - columns: each column's type, missing values, number of levels, and a `note` on anything doubtful or unreadable.
    - numbers: mean, standard deviation, quartiles, range, and Hildebrand's skew ratio, (mean - median) / sd.
    - frequencies: each level of a factor with at most 1,000, and each value of a number with at most 12.
    - correlations: Pearson's r and its t test for each pair of the first 500 numbers, on the rows that have both.
    - by_outcome: counts of `outcome` within each level.

    Printing shows the 20 commonest levels and the 20 strongest correlations. Only frequency weights are applied.

    Examples
    --------
    >>> description = pt.describe(pt.datasets.anes96(), ["age", "education"], outcome="vote")
    """
    options = reading_options(locals())
    if isinstance(data, Fit):
        if options.given or any(option is not None for option in (columns, outcome, weights, weight_type, memory)):
            raise OptionError("A fit is described with its own columns, outcome and weights. Give no options.")
        return data.describe()
    if (weights is None) != (weight_type is None):
        raise OptionError(
            "describe counts rows, so it takes `weights` only together with weight_type='frequency'. For a "
            "population's mean or shares, fit 'y ~ 1' with the sampling weights."
        )
    return describe_source(open_source(data, options), columns, outcome, weights, memory)
