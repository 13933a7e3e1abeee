"""Predicted shares: as they are, after a change of attributes or alternatives, and along a variable."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from polytome.data.columns import Numeric, label_of
from polytome.design.sample import column_numbers
from polytome.errors import LimitError, OptionError
from polytome.inference.effects.choice_market import Market, market_of, merged, portable, share_sums
from polytome.inference.effects.choice_rows import PROBABILITY
from polytome.inference.effects.population import NewData
from polytome.inference.effects.scenarios import At, Names, delta_method
from polytome.inference.effects.variables import Variable
from polytome.models.choice.predict import Chooser, Offer
from polytome.models.choice.utility import one_or_several
from polytome.models.fitted import Fitted

_MOST_CURVES = 24


def average_table(fitted: Fitted[Any], data: NewData | None, at: At, by: Names, level: float, pairwise: bool) -> Any:
    market = market_of(fitted, data, at, by, level)
    means = market.averages(share_sums(Chooser(fitted.model, fitted.estimate)))
    frame = market.plan.table(means, {"outcome": list(market.labels)}, level, PROBABILITY.intervals, pairwise)
    frame.attrs |= {"title": "Predicted shares", "quantity": PROBABILITY.name}
    return frame


@dataclass(frozen=True)
class _Changes:
    factors: list[tuple[str, int | None, float]]
    added: dict[str, tuple[int, list[tuple[Variable, str | float]]]]
    """For each new alternative, the one that it is like, and the values in which it differs."""
    removed: list[int]

    def __call__(self, offer: Offer) -> Offer:
        for name, place, factor in self.factors:
            values = column_numbers(offer.table, name) * np.where(place is None or offer.codes == place, factor, 1)
            offer = replace(offer, table=offer.table.with_columns({name: Numeric(values)}))
        for label, (like, settings) in self.added.items():
            old, copies = offer.table.rows, np.flatnonzero(offer.codes == like)
            offer = offer.take(np.concatenate([np.arange(old), copies]))
            table, new = offer.table, np.arange(offer.table.rows) >= old
            for variable, value in settings:
                table = merged(variable, table, value, new)
            codes = np.where(new, len(offer.labels), offer.codes)
            offer = replace(offer, table=table, labels=(*offer.labels, label), codes=codes)
        return offer.take(np.flatnonzero(~np.isin(offer.codes, self.removed))) if self.removed else offer


def _read_changes(market: Market, scale: Any, add: Any, remove: Any) -> _Changes:
    factors = []
    for name, given in (scale or {}).items():
        variable = market.variable(name, "scale")
        for label, factor in given.items() if isinstance(given, Mapping) else [(None, given)]:
            if variable.levels or not isinstance(factor, Real) or not np.isfinite(float(factor)):
                raise OptionError(f"scale multiplies a numeric column by a number. Check {name!r}, or use `at`.")
            factors.append((variable.name, None if label is None else market.place(label, "scale"), float(factor)))
    add, added = add or {}, {}
    if not isinstance(add, Mapping) or not all(isinstance(new, Mapping) and "like" in new for new in add.values()):
        raise OptionError(
            "add needs an alternative whose constant, slopes and nest the new one takes, and any attributes that "
            "differ: add={'tram': {'like': 'bus', 'time': 20}}."
        )
    for label, given in add.items():
        if label_of(label) in market.labels:
            raise OptionError(f"{label_of(label)!r} is already an alternative. Give the new one another name.")
        settings = [(market.variable(name, "add"), value) for name, value in given.items() if name != "like"]
        values = [(portable(v), v.value(value, "add")) for v, value in settings]
        added[label_of(label)] = market.place(given["like"], "add"), values
    removed = [] if remove is None else [market.place(label, "remove") for label in one_or_several(remove)]
    if len(set(removed)) == len(market.labels) and not added:
        raise OptionError("remove names every alternative. Leave at least one.")
    return _Changes(factors, added, removed)


def share_table(
    fitted: Fitted[Any], data: NewData | None, at: At, by: Names, level: float, scale: Any, add: Any, remove: Any
) -> Any:
    """The shares after the changes, beside those before."""
    market, sums = market_of(fitted, data, at, by, level), share_sums(Chooser(fitted.model, fitted.estimate))
    changes = _read_changes(market, scale, add, remove)
    after, labels = market.averages(sums, changes), [*market.labels, *changes.added]
    shown = [place for place in range(len(labels)) if place not in changes.removed]
    frame = market.plan.table(
        after[:, shown], {"outcome": [labels[i] for i in shown]}, level, PROBABILITY.intervals, False
    )
    if market.targets or any(vars(changes).values()):
        before = np.pad(market.averages(sums, at=False), [(0, 0), (0, len(changes.added)), (0, 0)])
        before = np.tile(before, (len(market.plan.grid), 1, 1))[:, shown].reshape(len(frame), -1)
        frame["baseline"] = before[:, 0]
        frame["change"], frame["change_error"], _ = delta_method(fitted, after[:, shown].reshape(before.shape) - before)
    frame.attrs |= {"title": "Predicted shares", "quantity": PROBABILITY.name}
    return frame


def curve_table(
    fitted: Fitted[Any], data: NewData | None, at: dict[str, Any], by: Names, level: float, alternative: object
) -> tuple[Any, str]:
    """Shares along the first column of `at`, and words that say whose value of it moves.

    An attribute moves for one alternative at a time: for `alternative` or, by default, for the one whose share it is.
    """
    (x, grid), *others = at.items()
    market = market_of(fitted, data, {}, None, level)
    name = market.variable(x, "x").name
    if alternative is None and not market.varying([name])[0]:
        return average_table(fitted, data, at, by, level, False), ""
    if alternative is None and len(market.labels) > _MOST_CURVES:
        raise LimitError(f"There are {len(market.labels):,} alternatives, too many to plot. Name one in `alternative`.")
    frames = []
    for label in market.labels if alternative is None else [market.labels[market.place(alternative, "alternative")]]:
        frame = average_table(fitted, data, {**dict(others), name: {label: grid}}, by, level, False)
        heading = f"{name}[{label}]"
        frame = frame[(frame["outcome"] == label) | (alternative is not None)].rename(columns={heading: f"at {name}"})
        frame.attrs["at"] = [f"at {name}", *(other for other in frame.attrs["at"] if other != heading)]
        frames.append(frame)
    return pd.concat(frames), " of the alternative itself" if alternative is None else f" of {label}"
