"""The values of a predictor at which predictions are plotted."""

from collections.abc import Iterable

import numpy as np

from polytome.chunks.quantiles import Weighted, value_range
from polytome.design.sample import column_numbers
from polytome.errors import LimitError
from polytome.inference.effects.variables import Variable, binary_columns, predictor_columns, predictor_named
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.report.plots.forest import MOST_LINES

_POINTS = 31


def prediction_grid(
    fitted: Fitted[Model], wanted: str, values: Iterable[object] | None, option: str
) -> tuple[str, list[object], bool]:
    """The column as the model spells it, its values, and whether they are categories. A quantity spans its range."""
    model, fitted = fitted.model, fitted.completions[0]
    name = predictor_named(model, wanted, option, predictor_columns(model))
    variable = Variable(name, model)
    if fitted.sample is not None:
        tables = fitted.sample.tables
        template = tables.reduce(lambda table: table[name].take(np.zeros(0, np.intp)), lambda first, _: first)
        variable = Variable(name, model, template, tables)
    levels = variable.levels
    binary = not levels and values is None and name in binary_columns(fitted)
    if values is not None:
        grid = list(values)
    elif levels or binary:
        grid = list(levels or (0, 1))
    else:
        tables = fitted.rows(f"the range of {name!r}").tables
        low, high = value_range(tables.view(lambda table: Weighted(column_numbers(table, name), np.ones(0))))
        grid = np.linspace(low, high, _POINTS).tolist()
    if levels and len(grid) > MOST_LINES:
        raise LimitError(f"{name!r} has {len(grid):,} levels, and the limit of a plot is {MOST_LINES}. Give `values`.")
    return name, grid, bool(levels or binary)
