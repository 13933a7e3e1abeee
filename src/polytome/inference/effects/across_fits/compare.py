"""Marginal effects in two fits, with the covariance that sharing their rows gives them (Mize, Doan and Long 2019)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from polytome.arrays import Floats, Ints
from polytome.data.columns import DataTable
from polytome.data.names import match_name
from polytome.engine.variance.base import Uncertainty
from polytome.engine.variance.totals import Values
from polytome.errors import LimitError, OptionError, listing
from polytome.inference.effects.across_fits.same_rows import beside, require_same_design, require_same_rows
from polytome.inference.effects.averages import averaged, influence_on
from polytome.inference.effects.averaging import Averaging
from polytome.inference.effects.marginal import ChangeOption, effect_table
from polytome.inference.effects.scenarios import At, Names, name_list, scenarios
from polytome.inference.effects.variables import term_columns
from polytome.inference.estimates.frame import comparable
from polytome.inference.estimates.joint import Joint, Linearised, Transform, selection
from polytome.inference.estimates.pooled import pooled_table
from polytome.inference.estimates.sampled import ByReplicates
from polytome.inference.estimates.scales import RATIO
from polytome.inference.estimates.table import Beside, EstimateTable
from polytome.models.base import Model
from polytome.models.fitted import Fitted, sparing_blas
from polytome.models.influence import totals_of
from polytome.models.significance import HypothesisTest

# The covariance of twice as many is summed over all rows.
_MOST_EFFECTS = 1_000


@dataclass(frozen=True, eq=False)
class _Traced(Joint):
    """Functions of some averages, with each row's influence on them."""

    alone: Joint
    """As their own fit has them."""
    of_averages: Values
    jacobian: csr_array
    """(quantities, averages)"""

    @property
    def values(self) -> Floats:
        return self.alone.values

    def uncertainty(self) -> Uncertainty:
        return self.alone.uncertainty()

    def covariance(self) -> Floats:
        return self.alone.covariance()

    def test_zero(self) -> HypothesisTest:
        return self.alone.test_zero()

    def transformed(self, transform: Transform) -> Self:
        with np.errstate(all="ignore"):
            jacobian = transform(self.values)[1] @ self.jacobian
        return replace(self, alone=self.alone.transformed(transform), jacobian=jacobian)

    def influence(self, table: DataTable) -> Floats:
        """Zero for a quantity with no value."""
        return np.nan_to_num(self.jacobian @ self.of_averages(table), posinf=0.0, neginf=0.0)


def _traced(*parts: Averaging) -> _Traced:
    by_part = [part.means() for part in parts]
    fitted, means = parts[0].plan.fitted, np.concatenate(by_part)
    influence = influence_on(parts, by_part)
    alone = averaged(*parts) if fitted.model.specification.replication else Linearised.of_averages(fitted, means)
    return _Traced(alone, influence, selection(np.arange(len(means)), len(means)))


@sparing_blas
def comparison_estimates(
    first: Fitted[Model],
    second: Fitted[Model],
    variables: Names,
    *,
    at: At,
    by: Names,
    change: ChangeOption,
    compare: str,
    separately: bool,
) -> EstimateTable:
    require_same_design(first, second)
    if variables is None:
        shared = set(term_columns(second.model)) - {first.wording.equation_column}
        variables = [name for name in term_columns(first.model) if name in shared]
    for fitted in (first, second):
        if unread := [name for name in name_list(by) if match_name(name, fitted.model.selection.columns) is None]:
            raise OptionError(f"by names {listing(unread)}, which both models have to use.", "by")
    if len(first.completions) != len(second.completions):
        raise OptionError("The fits have different numbers of imputed data sets. Fit both to the same ones.")

    def effects(fitted: Fitted[Model]) -> EstimateTable:
        plan = scenarios(fitted, fitted.model.predictor(fitted), None, at, by)
        return effect_table(plan, variables, change, as_ratios=compare == "ratio", average=_traced)

    pairs = zip(first.completions, second.completions, strict=True)
    return pooled_table([_compared(one, other, effects, separately) for one, other in pairs])


def _compared(
    first: Fitted[Model], second: Fitted[Model], effects: Callable[[Fitted[Model]], EstimateTable], separately: bool
) -> EstimateTable:
    require_same_rows(first, second)
    one, other = effects(first), effects(second)
    _require_same_meaning(first, second, one, other)
    both = _joint(first, second, one.joint, other.joint.take(_matching_rows(one, other)))
    rows = np.arange(len(one.joint.values))
    titles = " and ".join(dict.fromkeys([first.model.title, second.model.title]))
    note = f"First: {first.model.specification.formula}. Second: {second.model.specification.formula}."
    about = {**one.about, "model": titles, "df": both.variance.df, "note": note}
    if separately:
        table = one.take(np.tile(rows, 2))
        heading = "fit" if "fit" not in table.keys else "which fit"
        keys = {heading: ["first"] * len(rows) + ["second"] * len(rows), **table.keys}
        return replace(table, keys=keys, joint=both, title=f"{one.title} in two fits", about=about)
    of_ratios = one.scale == RATIO
    joint = both.ratios(len(rows) + rows, rows) if of_ratios else both.differences(len(rows) + rows, rows)
    title = f"{one.title}: the second fit's {'over' if of_ratios else 'less'} the first's"
    own = {"first": Beside(both.take(rows)), "second": Beside(both.take(len(rows) + rows))}
    return replace(one, joint=joint, content="comparisons", title=title, about=about, beside=own)


def _require_same_meaning(
    first: Fitted[Model], second: Fitted[Model], one: EstimateTable, other: EstimateTable
) -> None:
    if one.about["references"] != other.about["references"]:
        raise OptionError(
            "The fits compare a factor's levels with different references. Give both the same `reference`."
        )
    events = first.wording.event, second.wording.event
    if first.model.outcome.name == second.model.outcome.name and None not in events and events[0] != events[1]:
        raise OptionError(f"The fits are of the events {events[0]!r} and {events[1]!r}. Give both the same `event`.")


def _matching_rows(one: EstimateTable, other: EstimateTable) -> Ints:
    """For each effect in the first table, its place in the second."""
    wanted, found = (list(zip(*map(comparable, table.keys.values()), strict=True)) for table in (one, other))
    if list(one.keys) != list(other.keys) or set(wanted) != set(found):
        raise OptionError(
            "The fits' effects cannot be paired: they differ in their outcomes, or in the levels or kind of a "
            "variable. Code these alike in both or, for a number that is a factor in one, give change=(from, to)."
        )
    places = {key: place for place, key in enumerate(found)}
    return np.array([places[key] for key in wanted])


def _joint(first: Fitted[Model], second: Fitted[Model], one: Joint, other: Joint) -> Linearised:
    """The effects of both fits, with the sandwich's covariance whatever errors each fit has by itself."""
    assert isinstance(one, _Traced) and isinstance(other, _Traced)
    if (count := len(one.values)) > _MOST_EFFECTS:
        raise LimitError(
            f"That would compare {count:,} effects, and the limit is {_MOST_EFFECTS:,}. Name fewer variables."
        )
    covariance = _covariance(first, second, one, other)
    cautious = min(first.variance, second.variance, key=lambda variance: inf if variance.df is None else variance.df)
    unknown = np.isnan(np.concatenate([one.uncertainty().errors, other.uncertainty().errors]))
    values = np.concatenate([one.values, other.values])
    return Linearised(values, np.eye(len(values)), cautious.with_covariance(covariance), without_error=unknown)


def _covariance(first: Fitted[Model], second: Fitted[Model], one: _Traced, other: _Traced) -> Floats:
    """From the replicate weights, if both fits have an estimate in each, and otherwise from the rows' influence."""
    own, others, count = one.alone, other.alone, len(one.values)
    if isinstance(own, ByReplicates) and isinstance(others, ByReplicates) and own.complete and others.complete:
        deviations = np.nan_to_num(np.hstack([own.deviations, others.deviations]))
        return deviations.T @ deviations
    tables, of_second = beside(first, second, other.influence, count)
    return totals_of(first).covariance(tables, partial(_stacked, one.influence, of_second), 2 * count)


def _stacked(upper: Values, lower: Values, table: DataTable) -> Floats:
    return np.concatenate([upper(table), lower(table)])
