"""From wide choice data to long."""

import pandas as pd

from polytome.api.reading import reading_options
from polytome.models.choice import reshape
from polytome.options import models as model
from polytome.options import reading
from polytome.options.declare import declared
from polytome.readers.frames import open_source


@declared
def wide_to_long(
    data: reading.Data,
    *,
    choice: model.WideChoice = None,
    attributes: model.WideAttributes = (),
    available: model.WideAvailable = None,
    alternatives: model.WideAlternatives = None,
    group: model.NewGroup = "set",
    alternative: model.NewAlternative = "alternative",
    chosen: model.NewChosen = "chosen",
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
    """Choice data with a row for each available alternative of each row of `data`.

    Examples
    --------
    >>> wide = {"mode": ["bus", "car"], "cost_bus": [2, 3], "cost_car": [5, 4]}
    >>> pt.wide_to_long(wide, choice="mode", attributes=["cost"])["cost"].tolist()
    [2, 5, 3, 4]
    """
    return reshape.wide_to_long(
        open_source(data, reading_options(locals())),
        choice=choice,
        attributes=attributes,
        available=available,
        alternatives=alternatives,
        group=group,
        alternative=alternative,
        chosen=chosen,
    )
