"""A description of the data."""

from collections.abc import Sequence

from polytome.api.fit import Fit
from polytome.errors import OptionError
from polytome.readers.frames import open_source
from polytome.report.describe import Description, describe_source


def describe(
    data: object,
    columns: str | Sequence[str] | None = None,
    *,
    outcome: str | None = None,
    weights: str | None = None,
    weight_type: str | None = None,
    memory: str | int | None = None,
) -> Description:
    """Missing values, means, spread, skew, frequencies and correlations of a table, or of the rows that a fit used.

    With `outcome`, each factor is also counted by that column. `weights` must have `weight_type="frequency"`.
    """

    if isinstance(data, Fit):
        if any(option is not None for option in (columns, outcome, weights, weight_type, memory)):
            raise OptionError("A fit is described with its own columns, outcome and weights. Give no options.")
        return data.describe()
    if weight_type != ("frequency" if weights else None):
        raise OptionError(
            "describe counts rows, so it takes `weights` only together with weight_type='frequency'. For a "
            "population's mean or shares, fit 'y ~ 1' with the sampling weights."
        )
    return describe_source(open_source(data), columns, outcome, weights, memory)
