"""The ROC curve of each outcome against the rest, and the area under it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from polytome.arrays import Floats, Ints
from polytome.data.columns import DataTable
from polytome.errors import LimitError, OptionError
from polytome.inference.estimates.joint import Linearised
from polytome.inference.estimates.pooled import over_imputations
from polytome.inference.estimates.scales import IntervalScale
from polytome.inference.estimates.table import EstimateTable
from polytome.inference.intervals import tidy
from polytome.models.base import Model
from polytome.models.diagnostics.observations import TIED, Observations
from polytome.models.fitted import Fitted, once_per_fit
from polytome.models.influence import totals_of

_PURPOSE = "roc"
# Each curve holds a point for every row.
_MOST_CURVES = 200
# Where more rows than this are not in memory, their log odds are rounded to a step, which bounds the points.
_MOST_EXACT_ROWS = 2_000_000
_STEP = 1e-5
# Blocks are sorted together once there are this many.
_MOST_BLOCKS = 64


@dataclass(frozen=True)
class _Tally:
    """Predicted chances, with the weight of the people who had the outcome and of the others. Tallies add up."""

    blocks: tuple[Floats, ...]
    """Each is (3, chances)."""

    def __add__(self, other: "_Tally") -> "_Tally":
        both = _Tally(self.blocks + other.blocks)
        return both if len(both.blocks) < _MOST_BLOCKS else _Tally((both.merged(),))

    def merged(self) -> Floats:
        """In ascending order, with the least of any chances that tie."""
        entries = np.concatenate(self.blocks, axis=1)
        entries = entries[:, np.argsort(entries[0])]
        starts = np.flatnonzero(np.diff(entries[0], prepend=-1.0) > TIED * entries[0])
        return np.vstack([entries[0, starts], np.add.reduceat(entries[1:], starts, axis=1)])


@dataclass(frozen=True)
class _Curve:
    category: int
    rounded: bool
    chances: Floats
    """Distinct, in ascending order."""
    cases: Floats
    others: Floats

    @cached_property
    def placements(self) -> Floats:
        """At each chance, the share of cases that lie above it, and of others that lie below it. A tie is half."""
        cases_below = np.cumsum(self.cases) - self.cases / 2
        others_below = np.cumsum(self.others) - self.others / 2
        with np.errstate(invalid="ignore"):
            return np.array([1 - cases_below / self.cases.sum(), others_below / self.others.sum()])

    @cached_property
    def area(self) -> float:
        with np.errstate(invalid="ignore"):
            return float(self.cases @ self.placements[1] / self.cases.sum())

    def influence(self, people: Observations, corrected: bool) -> Floats:
        """Each person's on the area, for a unit of weight. `corrected` gives DeLong's divisors of n - 1."""
        offered, chances = _chances(people, self.category, self.rounded)
        places = (np.searchsorted(self.chances, chances * (1 + TIED), side="right") - 1).clip(0)
        is_case = (people.y[offered] == self.category).astype(np.intp)
        sizes = np.array([self.others.sum(), self.cases.sum()])
        values = np.zeros(len(people.y))
        with np.errstate(all="ignore"):
            divisors = np.sqrt(sizes * (sizes - 1)) if corrected else sizes
            values[offered] = (self.placements[is_case, places] - self.area) / divisors[is_case]
        return values


def _chances(people: Observations, category: int, rounded: bool) -> tuple[Ints, Floats]:
    offered, chances = people.chances_of(category)
    return offered, expit(np.rint(logit(chances.clip(0, 1)) / _STEP) * _STEP) if rounded else chances


def _people(part: Observations) -> tuple[Observations, Ints]:
    """With a grouped row's people of each category apart; and the observation that each entry came from."""
    if part.y.ndim == 1:
        return part, np.arange(len(part.y))
    categories, rows = np.nonzero(part.y)
    return Observations(categories, part.weights[rows] * part.y[categories, rows], part.predicted[:, rows]), rows


def _tallies(categories: Sequence[int], rounded: bool, part: Observations) -> tuple[_Tally, ...]:
    people, tallies = _people(part)[0], []
    for category in categories:
        offered, chances = _chances(people, category, rounded)
        weights, is_case = people.weights[offered], people.y[offered] == category
        tallies.append(_Tally((np.array([chances, weights * is_case, weights * ~is_case])[:, weights > 0],)))
    return tuple(tallies)


@once_per_fit
def _curves(fitted: Fitted[Model]) -> dict[str | None, _Curve]:
    """By outcome. A model of one event has one curve, with no name."""
    diagnostics = fitted.model.diagnostics(fitted)
    if not diagnostics.categories:
        raise OptionError("A ROC curve is for models that give each category a probability. See `stats` or `plot_fit`.")
    categories: dict[str | None, int] = {name: code for code, name in enumerate(fitted.model.outcomes)} or {None: 1}
    if len(categories) > _MOST_CURVES:
        raise LimitError(f"There are {len(categories):,} outcomes, and the limit is {_MOST_CURVES}. See `stats`.")
    rounded = not fitted.rows(_PURPOSE).tables.in_memory and fitted.row_counts.used > _MOST_EXACT_ROWS
    tallies = diagnostics.sum_observations(_PURPOSE, partial(_tallies, list(categories.values()), rounded))
    pairs = zip(categories.items(), tallies, strict=True)
    return {name: _Curve(category, rounded, *tally.merged()) for (name, category), tally in pairs}


def curve_table(fitted: Fitted[Model]) -> pd.DataFrame:
    """A person is predicted to have the outcome if its probability is at least `threshold`."""
    outcomes: list[str | None] = []
    points = []
    for name, curve in _curves(fitted).items():
        found = np.cumsum([np.append(0.0, curve.cases[::-1]), np.append(0.0, curve.others[::-1])], axis=1)
        with np.errstate(invalid="ignore"):
            sensitivity, false_alarms = found / found[:, -1:]
        points.append([np.append(np.inf, curve.chances[::-1]), sensitivity, 1 - false_alarms])
        outcomes += [name] * len(sensitivity)
    columns = zip(("threshold", "sensitivity", "specificity"), np.concatenate(points, axis=1), strict=True)
    frame = tidy({"outcome": outcomes, **dict(columns)})
    frame.attrs = {"content": "roc", "title": "ROC curve", "keys": ["outcome"]}
    return frame


@over_imputations
def area_estimates(fitted: Fitted[Model]) -> EstimateTable:
    """The predictions are taken as given, as by DeLong, DeLong and Clarke-Pearson (1988)."""
    curves = _curves(fitted)
    notes = ["Each outcome is told from all the others."] if fitted.model.outcomes else []
    try:
        fitted.model.independent_groups("the area")
    except OptionError as no_errors:
        covariance = np.full((len(curves),) * 2, np.nan)
        notes.append(str(no_errors))
    else:
        covariance = _area_covariance(fitted, list(curves.values()))
    unknown = ~np.isfinite(covariance.diagonal())
    variance = fitted.variance.with_covariance(np.where(unknown | unknown[:, None], 0.0, covariance))
    areas = np.array([curve.area for curve in curves.values()])
    joint = Linearised(areas, np.eye(len(areas)), variance, without_error=unknown)
    about = {"model": fitted.model.title, "df": variance.df}
    if notes:
        about["note"] = " ".join(notes)
    scale = IntervalScale(0.0, 1.0, null=None)
    return EstimateTable({"outcome": list(curves)}, joint, "areas", "Area under the ROC curve", scale, about)


def _area_covariance(fitted: Fitted[Model], curves: Sequence[_Curve]) -> Floats:
    diagnostics = fitted.model.diagnostics(fitted)
    if diagnostics.dependence is None and not _correlated_within_rows(fitted):
        return diagnostics.sum_observations(_PURPOSE, partial(_products, curves))
    values = partial(_row_influence, curves, diagnostics.observer(_PURPOSE))
    return totals_of(fitted).covariance(fitted.rows(_PURPOSE).tables, values, len(curves))


def _correlated_within_rows(fitted: Fitted[Model]) -> bool:
    """Such people count as fewer in `observations` than in its sums."""
    if not fitted.model.outcome.grouped:
        return False
    diagnostics = fitted.model.diagnostics(fitted)
    effective = diagnostics.observations(_PURPOSE).reduce(lambda part: part.people.sum())
    return not np.isclose(effective, diagnostics.sum_observations(_PURPOSE, lambda part: part.people.sum()))


def _products(curves: Sequence[_Curve], part: Observations) -> Floats:
    people = _people(part)[0]
    values = np.array([curve.influence(people, corrected=True) for curve in curves])
    with np.errstate(invalid="ignore"):
        return (values * people.weights) @ values.T


def _row_influence(
    curves: Sequence[_Curve], observe: Callable[[DataTable], list[tuple[Observations, Ints]]], table: DataTable
) -> Floats:
    values = np.zeros((len(curves), table.rows))
    for part, rows in observe(table):
        people, origins = _people(part)
        for own, curve in zip(values, curves, strict=True):
            own += np.bincount(rows[origins], people.weights * curve.influence(people, corrected=False), table.rows)
    return values
