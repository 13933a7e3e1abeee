"""The table of willingness to pay: for everyone, by class, or at quantiles of the people."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from polytome.arrays import Floats
from polytome.design.relations import unidentified
from polytome.errors import OptionError
from polytome.inference.effects.scenarios import At
from polytome.inference.estimates.frame import KeyColumn
from polytome.inference.estimates.joint import Joint, Linearised, selection
from polytome.inference.estimates.pooled import over_imputations
from polytome.inference.estimates.table import EstimateTable
from polytome.inference.intervals import margin_of_error
from polytome.inference.specific.choices import as_choices
from polytome.inference.specific.latent_classes import class_shares
from polytome.inference.specific.willingness.attributes import Terms, price_attribute, valued_attributes
from polytome.inference.specific.willingness.moderators import Trades, trades
from polytome.inference.specific.willingness.tastes import Tastes
from polytome.models.base import Model
from polytome.models.choice.model import ChoiceModel
from polytome.models.fitted import Fitted

_ALL_CLASSES = "all"
# Further out, the grid of people behind a quantile is too coarse.
_LEAST_TAIL = 0.001
# A moderator may be called as one of the table's own columns is.
_RESERVED = ("equation", "term", "class", "quantile", "estimate", "std_error", "statistic", "p_value", "df")


def _trades(fitted: Fitted[Model], price: str, terms: Terms, at: At) -> tuple[Fitted[ChoiceModel], Trades]:
    choices = as_choices(fitted, "willingness_to_pay")
    money = price_attribute(choices.model, price)
    return choices, trades(choices, money, valued_attributes(choices.model, money, terms), at)


def _at_the_centre(fitted: Fitted[ChoiceModel], weights: Floats) -> Floats:
    """Combinations of each class's coefficients, with their gradients: (rows, classes, 1 + size).

    Under separation some are infinite. One that needs an aliased coefficient has no value.
    """
    model, count = fitted.model, weights.shape[1]
    parameters, found = model.coded_parameters, []
    unknown = unidentified(model.design, weights @ selection(np.array(list(model.labels)), model.schema.size))
    for start in range(0, model.class_count * count, count):
        rows = slice(start, start + count)
        forms = weights @ parameters.rows(rows)
        values = np.where(unknown, np.nan, fitted.values(forms))
        found.append(np.column_stack([values, np.where(np.isfinite(values)[:, None], forms, np.nan)]))
    return np.stack(found, axis=1)


def _parts(fitted: Fitted[ChoiceModel], asked: Trades) -> tuple[Floats, Floats]:
    """The numerator and the denominator of each row's mean in each class, as in `_at_the_centre`."""
    gains, costs = _at_the_centre(fitted, asked.gains), _at_the_centre(fitted, asked.costs)
    if (mixing := fitted.model.mixing) is not None:
        tastes = Tastes(fitted.model, mixing, fitted.estimate.theta)
        for row in np.flatnonzero(np.isfinite(gains[:, 0, 0] + costs[:, 0, 0])):
            gains[row, 0], costs[row, 0] = tastes.mean_parts(asked.gains[row], asked.costs[row])
    return gains, costs


@np.errstate(all="ignore")
def _ratios(gains: Floats, costs: Floats) -> Floats:
    values = gains[..., :1] / costs[..., :1]
    return np.concatenate([values, (gains[..., 1:] - values * costs[..., 1:]) / costs[..., :1]], axis=-1)


@np.errstate(all="ignore")
def _means(fitted: Fitted[ChoiceModel], asked: Trades) -> tuple[Floats, dict[str, KeyColumn]]:
    """Where there are classes: each one's, and then their mean."""
    ratios, count = _ratios(*_parts(fitted, asked)), fitted.model.class_count
    if count == 1:
        return ratios, {}
    shares = class_shares(fitted)
    mean = np.einsum("rcs,c->rs", ratios, shares.values)
    mean[:, 1:] += ratios[..., 0] @ shares.gradients
    names: list[str | None] = [*(str(number + 1) for number in range(count)), _ALL_CLASSES]
    return np.concatenate([ratios, mean[:, None]], axis=1), {"class": names * len(ratios)}


def _quantiles(fitted: Fitted[ChoiceModel], asked: Trades, shares: Sequence[float]) -> Floats:
    """(rows, shares, 1 + size). Among classes, a quantile is the value of the class in which it falls."""
    model = fitted.model
    ratios = _ratios(_at_the_centre(fitted, asked.gains), _at_the_centre(fitted, asked.costs))
    found = ratios[:, [0] * len(shares)]
    if model.mixing is not None:
        tastes = Tastes(model, model.mixing, fitted.estimate.theta)
        for row in np.flatnonzero(np.isfinite(ratios[:, 0]).all(axis=1)):
            found[row] = tastes.quantiles(asked.gains[row], asked.costs[row], shares)
    elif model.class_count > 1:
        sizes = class_shares(fitted).values
        for place, own in enumerate(ratios):
            order = np.argsort(own[:, 0])
            found[place] = own[order[np.searchsorted(np.cumsum(sizes[order])[:-1], shares)]]
        found[np.isnan(ratios[..., 0]).any(axis=1)] = np.nan
    return found


def _joint(fitted: Fitted[ChoiceModel], stack: Floats) -> Joint:
    rows = stack.reshape(-1, stack.shape[-1])
    return Linearised(rows[:, 0].copy(), rows[:, 1:], fitted.variance)


@over_imputations
def willingness_estimates(
    fitted: Fitted[Model], price: str, terms: Terms, at: At = None, quantiles: Sequence[float] | None = None
) -> EstimateTable:
    choices, asked = _trades(fitted, price, terms, at)
    if quantiles is None:
        stack, inner = _means(choices, asked)
    else:
        stack, inner = _quantiles(choices, asked, quantiles), {"quantile": np.tile(quantiles, len(asked.labels))}
    keys: dict[str, KeyColumn] = {
        "equation": [label.equation for label in asked.labels],
        "term": [label.name for label in asked.labels],
    }
    keys |= {f"at {name}" if name in _RESERVED else name: column for name, column in asked.settings.items()}
    about = {"df": fitted.variance.df} | ({"note": asked.note} if asked.note else {})
    title = f"Willingness to pay, in units of {price}"
    table = EstimateTable(keys, _joint(choices, stack[:, 0]), "willingness to pay", title, about=about)
    repeated = table.take(np.repeat(np.arange(len(stack)), stack.shape[1]))
    return replace(repeated, keys={**repeated.keys, **inner}, joint=_joint(choices, stack))


def _fieller_limits(parts: Joint, critical: Floats) -> Floats:
    """The ratios r that a test of numerator - r * denominator = 0 does not reject. Denominators follow numerators."""
    covariance, count = parts.covariance(), len(critical)
    gains, costs = np.split(parts.values, 2)
    of_gains, of_costs = np.split(covariance.diagonal(), 2)
    a = costs**2 - critical**2 * of_costs
    b = costs * gains - critical**2 * covariance.diagonal(count)
    c = gains**2 - critical**2 * of_gains
    root = np.sqrt(b**2 - a * c)
    # Where a is not positive, the denominator may be zero.
    return np.array([np.where(a <= 0, -np.inf, (b - root) / a), np.where(a <= 0, np.inf, (b + root) / a)])


def willingness_table(
    fitted: Fitted[Model],
    price: str,
    terms: Terms,
    *,
    at: At,
    quantiles: float | Iterable[float] | None,
    level: float,
    method: str,
) -> pd.DataFrame:
    shares = None if quantiles is None else _checked_shares(quantiles, method)
    table = willingness_estimates(fitted, price, terms, at, shares)
    if method != "fieller":
        return table.frame(level)
    fitted.require_one_data_set("Fieller's interval")
    choices, asked = _trades(fitted, price, terms, at)
    if choices.model.class_count > 1:
        # The mean over classes is no single ratio.
        table = table.take(np.flatnonzero([name != _ALL_CLASSES for name in table.keys["class"]]))
    numbers = table.numbers(level)
    errors, df = table.joint.uncertainty()
    with np.errstate(all="ignore"):
        parts = _joint(choices, np.array(_parts(choices, asked)))
        limits = _fieller_limits(parts, margin_of_error(np.ones(len(errors)), df, level))
    numbers["conf_low"], numbers["conf_high"] = np.where(np.isnan(errors), np.nan, limits)
    return table.frame_with(numbers, level, own_limits=True)


def _checked_shares(quantiles: float | Iterable[float], method: str) -> list[float]:
    shares = list(map(float, quantiles)) if isinstance(quantiles, Iterable) else [float(quantiles)]
    if not shares or not all(_LEAST_TAIL <= share <= 1 - _LEAST_TAIL for share in shares):
        limits = f"{_LEAST_TAIL} to {1 - _LEAST_TAIL}"
        raise OptionError(f"Give `quantiles` from {limits}, such as 0.5 for the median.", "quantiles")
    if method == "fieller":
        raise OptionError("Fieller's interval is for a ratio, and not for its quantiles. Use method='delta'.", "method")
    return shares
