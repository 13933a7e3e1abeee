"""Logsums, and the change in consumer surplus that follows from them (Small and Rosen 1981)."""

from dataclasses import dataclass, replace

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.data.columns import Numeric
from polytome.design.sample import column_numbers
from polytome.errors import OptionError
from polytome.inference.effects.averaging import predictions_of
from polytome.inference.effects.cells import cell_table
from polytome.inference.effects.scenarios import At, Names, Scenarios
from polytome.inference.estimates.joint import Joint
from polytome.inference.estimates.pooled import over_imputed_rows
from polytome.inference.estimates.scales import DIFFERENCE, IntervalScale
from polytome.inference.estimates.table import Beside, EstimateTable
from polytome.inference.specific.choices import as_choices
from polytome.inference.specific.markets.calibration import Known, Market, market_of
from polytome.inference.specific.markets.changes import Add, ChangedMarket, Scale, changed_market
from polytome.models.base import Model
from polytome.models.choice.prediction.probabilities import ChoiceSets, SetBlock
from polytome.models.choice.utility import alternative_variable
from polytome.models.fitted import Fitted
from polytome.models.prediction.rows import Rows

# Derivatives that agree to this share differ only by rounding.
_SAME = 1e-9


@dataclass(frozen=True)
class _Logsums(ChangedMarket):
    """Its sums are of each set's expected maximum utility, in units of the `price` if there is one."""

    price: str | None

    def sums(self, rows: Rows) -> Floats:
        before, sets = self.choice_sets(rows), self.changed(rows)
        if len(sets.sets.first) < len(before.sets.first):
            raise OptionError(
                "remove leaves some choice sets with no alternative, whose loss has no bound. Leave those sets out of "
                "`data`.",
                "remove",
            )
        if self.price is not None and sets.table.rows:
            self._require_one_value_of_money(sets, self.price)
        probabilities, groups = self.probabilities, sets.group_codes

        def of_block(block: SetBlock) -> Floats:
            padded = probabilities.in_levels(sets, block)
            stack = self.model.likelihood.logsums(self.estimate.theta, padded, block.tangent)
            if block.unknown is not None:
                stack = np.where(block.unknown.any(axis=0), np.nan, stack)
            first = block.rows[0]
            return np.array([np.bincount(groups[first], row, sets.group_count) for row in stack * sets.weights[first]])

        nothing = np.zeros((1 + len(self.estimate.theta), sets.group_count))
        return sum(probabilities.blocks(sets, of_block, along=self.price), nothing).T

    def _require_one_value_of_money(self, sets: ChoiceSets, price: str) -> None:
        """It may differ between choosers, but not between one chooser's alternatives or prices."""
        dearer = sets.set({price: Numeric(2 * np.abs(column_numbers(sets.table, price)) + 1)})
        slopes, others = (self.probabilities.features(each, price).expanded() for each in (sets, dearer))
        if not np.allclose(others, slopes[:, sets.sets.first[sets.sets.codes]], rtol=_SAME, atol=0):
            raise OptionError(
                f"The effect of {price!r} differs between alternatives or prices, so money has no single value. Fit it "
                "as one plain term, or use `logsums`.",
                "price",
            )


def _after_and_before(market: Market, changed: ChangedMarket, price: str | None) -> tuple[Joint, Ints, Ints]:
    """The average logsums; the places of those in each scenario and group; and the places of their baselines."""
    plan, baseline, average = market
    after = _Logsums(**vars(changed), price=price)
    before = replace(after, scaled=[], added=[], removed=[])
    both = average(predictions_of(replace(plan, predictor=after)), predictions_of(replace(baseline, predictor=before)))
    return both, np.arange(plan.cells), np.tile(np.arange(plan.cells, len(both.values)), len(plan.grid))


def _table(plan: Scenarios, joint: Joint, scale: IntervalScale, quantity: str, title: str) -> EstimateTable:
    table = cell_table(plan, joint, {"outcome": [None]}, scale, content="predictions", title=title)
    return replace(table, about={**table.about, "quantity": quantity, "quantity_in_words": quantity})


@over_imputed_rows
def logsum_estimates(
    fitted: Fitted[Model], data: object, *, at: At, scale: Scale, add: Add, remove: object, by: Names, calibrate: Known
) -> EstimateTable:
    market = market_of(as_choices(fitted, "logsums"), data, at, by, calibrate)
    changed = changed_market(market.plan, scale, add, remove)
    both, after, before = _after_and_before(market, changed, None)
    unbounded = IntervalScale(-np.inf, np.inf, null=None)
    table = _table(market.plan, both.take(after), unbounded, "logsum", "Expected maximum utility of a choice (logsum)")
    if not (market.plan.targets or changed.changes):
        return table
    change = Beside(both.differences(after, before), "change_error")
    return replace(table, beside={"baseline": Beside(both.take(before)), "change": change})


@over_imputed_rows
def surplus_estimates(
    fitted: Fitted[Model],
    data: object,
    price: str,
    *,
    at: At,
    scale: Scale,
    add: Add,
    remove: object,
    by: Names,
    calibrate: Known,
) -> EstimateTable:
    market = market_of(as_choices(fitted, "consumer_surplus"), data, at, by, calibrate)
    plan = market.plan
    money, changed = plan.variable(price, "price"), changed_market(plan, scale, add, remove)
    if not money.smooth:
        raise OptionError(f"{money.name!r} enters as a factor, so money has no single value. Use `logsums`.", "price")
    if not (plan.targets or changed.changes):
        raise OptionError("Only a change of surplus is identified. Give `at`, `scale`, `add` or `remove`.")
    _refuse_changes_of_chooser(plan, changed, money.name)
    both, after, before = _after_and_before(market, changed, money.name)
    title = f"Change in consumer surplus for each choice, in units of {money.name}"
    return _table(plan, both.differences(after, before), DIFFERENCE, "change in consumer surplus", title)


def _refuse_changes_of_chooser(plan: Scenarios, changed: ChangedMarket, price: str) -> None:
    """Choices do not show what a chooser's own variable is worth, since it adds the same to every alternative."""
    factor, personal = alternative_variable(changed.alternative_column), set()
    for term in changed.model.schema.terms:
        columns = {name for variable in term.variables for name in variable.columns}
        if factor in term.variables or price in columns:
            personal |= columns - {price}
    names = [*(target.variable.name for target in plan.targets), *(each.name for each in changed.scaled)]
    for name in personal.intersection(names):
        raise OptionError(
            f"{name!r} is the chooser's own variable, whose worth in money the choices do not show. Use `by` for the "
            "surplus of those who have each value."
        )
