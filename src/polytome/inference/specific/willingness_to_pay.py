"""Willingness to pay: a choice model's coefficients in units of its price."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from polytome.arrays import Floats
from polytome.engine.integration.mixing import Mixing
from polytome.errors import OptionError, suggestion
from polytome.inference.coefficients import estimates
from polytome.inference.estimates.frame import KeyColumn
from polytome.inference.estimates.joint import Joint, Linearised
from polytome.inference.estimates.pooled import over_imputations
from polytome.inference.estimates.table import EstimateTable
from polytome.inference.intervals import margin_of_error
from polytome.inference.specific.narrowing import narrowed
from polytome.models.base import Model
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.utility import FeatureName
from polytome.models.fitted import Fitted

Terms = str | Sequence[str] | None


def _price_feature(model: ChoiceModel, price: str) -> int:
    generic = {label.name: feature for feature, label in model.labels.items() if label.equation is None}
    if price not in generic:
        raise OptionError(f"{price!r} is not an attribute in the formula. {suggestion(price, generic)}")
    own = next(term for term in model.schema.terms if generic[price] in term.features)
    columns = {column for variable in own.variables for column in variable.columns}
    for term in model.schema.terms:
        if term is not own and columns <= {column for variable in term.variables for column in variable.columns}:
            raise OptionError(
                f"{price!r} also enters through {term.name!r}, so money has no single value. Fit it as one plain term."
            )
    if generic[price] not in model.features:
        raise OptionError(f"{price!r} is aliased, so it has no coefficient to divide by.")
    return generic[price]


def _ratio_parts(model: ChoiceModel, theta: Floats, rows: list[int]) -> tuple[Floats, Floats]:
    """Numerators, and last their denominator, of the mean of each coefficient over the price's; and the gradients.

    `rows` are those of the coefficient table, with the price's last.
    """
    loadings = model.parameters.rows(rows)
    values, mixing = loadings @ theta, model.mixing
    if mixing is None:
        return values, loadings
    features = list(model.labels)
    places = {features.index(feature): place for place, feature in enumerate(mixing.features)}
    money = places.get(rows[-1])
    if money is not None and not mixing.signs[money] and mixing.factor(theta)[money].any():
        raise OptionError(
            f"The coefficient of the price is {mixing.distributions[money]}, so some people's is near zero and their "
            "willingness to pay has no mean. Make it fixed, or 'negative_lognormal'."
        )
    parts = np.column_stack([values, loadings])
    for part, row in zip(parts, rows, strict=True):
        if (place := places.get(row)) is None:
            continue
        scale, sign = mixing.scales[place], mixing.signs[place]
        if money is not None and place != money:
            part -= _covariance(mixing, theta, place, money) * (1 if sign else scale)
        if sign:
            # A log-normal's mean is exp(m + v/2). The price divides, so it takes the harmonic mean, exp(m - v/2).
            part += _covariance(mixing, theta, place, place) * (-0.5 if place == money else 0.5)
            part[:] = sign * scale * np.exp(part[0]) * np.append(1, part[1:])
    return parts[:, 0], parts[:, 1:]


def _covariance(mixing: Mixing, theta: Floats, a: int, b: int) -> Floats:
    """That of two random coefficients, followed by its gradient in theta."""
    factor = mixing.factor(theta)
    rows, columns = mixing.entries
    slope = (rows == a) * factor[b, columns] + (rows == b) * factor[a, columns]
    return np.concatenate([[factor[a] @ factor[b]], np.zeros(len(theta) - len(rows)), slope])


def _valued_rows(model: ChoiceModel, price_row: int, terms: Terms) -> dict[int, FeatureName]:
    """The rows of the coefficient table that `terms` names. By default, every coefficient but the price's."""
    equations = model.parameters.equations
    labels = {row: label._replace(equation=equations[row]) for row, label in enumerate(model.labels.values())}
    del labels[price_row]
    if not terms:
        return labels
    wanted = [terms] if isinstance(terms, str) else terms
    known = dict.fromkeys(text for label in labels.values() for text in (label.term, label.text))
    for name in wanted:
        if name not in known:
            raise OptionError(f"{name!r} is not a term of the model, other than the price. {suggestion(name, known)}")
    return {row: label for row, label in labels.items() if label.term in wanted or label.text in wanted}


def _fieller_limits(parts: Joint, critical: Floats) -> tuple[Floats, Floats]:
    """The ratios r that a test of numerator - r * denominator = 0 does not reject. The denominator comes last."""
    values, covariance = parts.values, parts.covariance()
    a = values[-1] ** 2 - critical**2 * covariance[-1, -1]
    b = values[-1] * values[:-1] - critical**2 * covariance[-1, :-1]
    c = values[:-1] ** 2 - critical**2 * covariance.diagonal()[:-1]
    root = np.sqrt(b**2 - a * c)
    # Where a is not positive, the denominator may be zero.
    return np.where(a <= 0, -np.inf, (b - root) / a), np.where(a <= 0, np.inf, (b + root) / a)


def _parts(fitted: Fitted[Model], price: str, terms: Terms) -> tuple[list[FeatureName], Joint]:
    """The terms that are valued, and the numerators of their values, followed by the denominator."""
    model = narrowed(fitted, ChoiceModel, fitted.model.refusal("willingness_to_pay", "choice models")).model
    price_row = list(model.labels).index(_price_feature(model, price))
    labels = _valued_rows(model, price_row, terms)
    rows = [*labels, price_row]
    values, forms = _ratio_parts(model, fitted.estimate.theta, rows)
    reported = estimates(fitted).values[rows]
    values = np.where(np.isfinite(reported), values, reported)
    forms[~np.isfinite(values)] = np.nan
    # A price is a cost, so its coefficient is minus the worth of money.
    values[-1], forms[-1] = -values[-1], -forms[-1]
    return list(labels.values()), Linearised(values, forms, fitted.variance)


@over_imputations
def willingness_estimates(fitted: Fitted[Model], price: str, terms: Terms) -> EstimateTable:
    labels, parts = _parts(fitted, price, terms)
    ratios = parts.ratios(np.arange(len(labels)), np.full(len(labels), len(labels)))
    keys: dict[str, KeyColumn] = {
        "equation": [label.equation for label in labels],
        "term": [label.name for label in labels],
    }
    title = f"Willingness to pay, in units of {price}"
    return EstimateTable(keys, ratios, "willingness to pay", title, about={"df": fitted.variance.df})


def willingness_table(fitted: Fitted[Model], price: str, terms: Terms, level: float, method: str) -> pd.DataFrame:
    table = willingness_estimates(fitted, price, terms)
    if method != "fieller":
        return table.frame(level)
    fitted.require_one_data_set("Fieller's interval")
    numbers = table.numbers(level)
    errors, df = table.joint.uncertainty()
    with np.errstate(all="ignore"):
        limits = _fieller_limits(_parts(fitted, price, terms)[1], margin_of_error(np.ones(len(errors)), df, level))
    numbers["conf_low"], numbers["conf_high"] = np.where(np.isnan(errors), np.nan, limits)
    return table.frame_with(numbers, level, own_limits=True)
