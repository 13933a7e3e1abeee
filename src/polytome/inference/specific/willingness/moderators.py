"""The values of the columns at which an attribute that interacts with them is valued."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.data.columns import DataTable
from polytome.design.numbering import INTERCEPT
from polytome.errors import LimitError, OptionError, listing
from polytome.inference.effects.scenarios import MOST_SCENARIOS, At, scenarios, values_given
from polytome.inference.effects.variables import Variable, binary_columns, predictor_columns, predictor_named
from polytome.inference.estimates.frame import KeyColumn
from polytome.inference.specific.willingness.attributes import Attribute
from polytome.models.base import Model
from polytome.models.choice.utility import FeatureName
from polytome.models.fitted import Fitted

Value = str | float


class Trades(NamedTuple):
    """Each row of a table of willingness to pay, as two combinations of the utility's coefficients."""

    labels: list[FeatureName]
    settings: dict[str, KeyColumn]
    """Each moderator's value, which is blank in a row that does not depend on it."""
    gains: Floats
    """(rows, coefficients): the utility of the attribute."""
    costs: Floats
    """The utility of a unit of money."""
    note: str | None


def trades(fitted: Fitted[Model], price: Attribute, attributes: Sequence[Attribute], at: At) -> Trades:
    columns = predictor_columns(fitted.model)
    asked = at.items() if isinstance(at, Mapping) else ()
    given = {predictor_named(fitted.model, name, "at", columns): values for name, values in asked if name != "."}
    # As in the coefficient table, a constant stays at the baseline unless `at` moves it.
    baseline = next((each.moderators for each in attributes if each.label.term == INTERCEPT), [])
    if given.keys() & baseline:
        baseline = []
    else:
        attributes = [each.alone() if each.label.term == INTERCEPT else each for each in attributes]
    moderators = list(dict.fromkeys(name for each in (*attributes, price) for name in each.moderators))
    if idle := [name for name in given if name not in moderators]:
        raise OptionError(f"These values do not depend on {listing(idle)}. Leave it out of `at`.", "at")
    values = {name: _values(fitted, name, given.get(name)) for name in moderators}
    if prod(map(len, values.values())) > MOST_SCENARIOS:
        raise LimitError(f"The values of {listing(moderators)} make over {MOST_SCENARIOS:,} rows. Give fewer in `at`.")

    labels, rows, gains, costs = [], [], [], []
    for attribute in attributes:
        own = [name for name in moderators if name in attribute.moderators or name in price.moderators]
        grid = [dict(zip(own, each, strict=True)) for each in product(*(values[name] for name in own))]
        settings = {name: Variable(name, fitted.model).column([row[name] for row in grid]) for name in own}
        table = DataTable(settings, len(grid))
        labels += [attribute.label] * len(grid)
        rows += grid
        gains += list(attribute.weights(table))
        costs += list(-price.weights(table))
    shape = len(rows), len(price.model.labels)
    keys = {name: _key([row.get(name) for row in rows]) for name in moderators}
    note = f"Constants are valued with {listing(baseline)} at 0 or the reference level. See `at`." if baseline else None
    return Trades(labels, keys, np.reshape(gains, shape), np.reshape(costs, shape), note)


def _values(fitted: Fitted[Model], name: str, given: object) -> list[Value]:
    """By default each level of a factor or an indicator, and the mean of a quantity."""
    variable = Variable(name, fitted.model)
    if given is None and variable.levels:
        return list(variable.levels)
    if given is None and name in binary_columns(fitted):
        return [0.0, 1.0]
    if fitted.sample is not None and not variable.levels and not isinstance(given, Mapping):
        at = {name: "mean" if given is None else given}
        return [value for (value,) in scenarios(fitted, fitted.model.predictor(fitted), None, at, None).grid]
    if given is None:
        raise OptionError(
            f"Willingness to pay depends on {name!r}, and a model file does not hold its mean. Give its values in "
            "`at`, or load the model with data=.",
            "at",
        )
    return [variable.value(value, "at") for value in values_given(name, given)]


def _key(values: Iterable[Value | None]) -> KeyColumn:
    column = list(values)
    if any(isinstance(value, str) for value in column):
        return [None if value is None else str(value) for value in column]
    return np.array(column, float)
