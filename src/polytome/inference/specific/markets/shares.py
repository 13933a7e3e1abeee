"""A choice model's shares after a change of attributes or alternatives, and their elasticities."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from polytome.arrays import Floats
from polytome.errors import OptionError
from polytome.inference.effects.averages import averaged
from polytome.inference.effects.averaging import predictions_of
from polytome.inference.effects.marginal import Average, effect_table
from polytome.inference.effects.results import average_table
from polytome.inference.effects.scenarios import At, Names, Scenarios, name_list, scenarios
from polytome.inference.effects.variables import binary_columns, term_columns
from polytome.inference.estimates.pooled import over_imputed_rows
from polytome.inference.estimates.table import Beside, EstimateTable
from polytome.inference.specific.choices import as_choices
from polytome.inference.specific.markets.calibration import Known, market_of
from polytome.inference.specific.markets.changes import Add, Scale, changed_market
from polytome.models.base import Model
from polytome.models.choice.utility import one_or_several
from polytome.models.fitted import Fitted


@over_imputed_rows
def share_estimates(
    fitted: Fitted[Model], data: object, *, at: At, scale: Scale, add: Add, remove: object, by: Names, calibrate: Known
) -> EstimateTable:
    """The shares after the changes, beside those before."""
    plan, baseline, average = market_of(as_choices(fitted, "shares"), data, at, by, calibrate)
    market = changed_market(plan, scale, add, remove)
    labels = [*market.quantity.labels, *(new.label for new in market.added)]
    shown = [place for place in range(len(labels)) if place not in market.removed]
    outcomes = [labels[place] for place in shown]
    changed = predictions_of(replace(plan, predictor=market))
    if not (plan.targets or market.changes):
        shares = average(changed)
        # The whole market's are the known ones, and what rounding leaves of their errors would be tested.
        are_known = calibrate is not None and plan.cells == 1
        return average_table(plan, shares.transformed(_without_error) if are_known else shares, outcomes)
    both = average(changed, predictions_of(baseline))
    count = plan.cells * len(labels)
    after = np.arange(count).reshape(plan.cells, -1)[:, shown].ravel()
    baselines = np.arange(count, len(both.values)).reshape(len(plan.population.groups), -1)
    # An added alternative had a share of zero.
    baselines = np.pad(baselines, [(0, 0), (0, len(market.added))], constant_values=-1)
    before = np.tile(baselines, (len(plan.grid), 1))[:, shown].ravel()
    beside = {
        "baseline": Beside(both.differences(before, np.full(len(before), -1))),
        "change": Beside(both.differences(after, before), "change_error"),
    }
    return replace(average_table(plan, both.take(after), outcomes), beside=beside)


def _without_error(values: Floats) -> tuple[Floats, sparse.csr_array]:
    return values, sparse.csr_array((len(values), len(values)))


@over_imputed_rows
def elasticity_estimates(
    fitted: Fitted[Model], data: object, variables: Names, *, alternatives: object, at: At, by: Names, calibrate: Known
) -> EstimateTable:
    choices = as_choices(fitted, "elasticities")
    average: Average
    if calibrate is None:
        plan, average = scenarios(choices, choices.model.predictor(choices), data, at, by), averaged
    else:
        plan, _, average = market_of(choices, data, at, by, calibrate)
    names = _numeric_columns(plan) if variables is None else name_list(variables)
    targets = None
    if alternatives is not None:
        targets = [plan.alternative(label, "alternatives") for label in one_or_several(alternatives)]
    table = effect_table(plan, names, dict.fromkeys(names, "elasticity"), alternatives=targets, average=average)
    table = table.take(np.flatnonzero([kind == "elasticity" for kind in table.keys["kind"]]))
    keys = {name: column for name, column in table.keys.items() if name != "level"}
    keys["kind"] = list(map(_kind_of_elasticity, keys["alternative"], keys["outcome"]))
    where = " at the means" if plan.population.at_means else ""
    return replace(table, keys=keys, content="elasticities", title=f"Elasticities of the shares{where}")


def _kind_of_elasticity(alternative: str | None, outcome: str | None) -> str:
    if alternative is None:
        return "chooser"
    return "own" if alternative == outcome else "cross"


def _numeric_columns(plan: Scenarios) -> list[str]:
    others = [plan.predictor.alternative_column, *binary_columns(plan.fitted)]
    names = [name for name in term_columns(plan.fitted.model) if name not in others and plan.variables[name].smooth]
    if not names:
        raise OptionError("The model has no numeric attribute, so it has no elasticity. See `marginal_effects`.")
    return names
