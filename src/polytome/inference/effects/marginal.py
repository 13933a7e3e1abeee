"""Marginal effects: how predictions change with each source column, through every term that uses it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from polytome.arrays import Floats
from polytome.data.columns import label_of
from polytome.errors import DataError, LimitError, OptionError, listing
from polytome.inference.effects.limits import wald_columns
from polytome.inference.effects.population import fitted_spreads
from polytome.inference.effects.scenarios import Names, Scenarios, name_list
from polytome.inference.effects.variables import Variable, binary_columns, predictor_named, term_columns
from polytome.models.base import Model
from polytome.models.prediction.changes import Change, Contrast, Slope, Step, features_of

OneChange = str | float | Sequence[object] | None
ChangeOption = OneChange | Mapping[str, OneChange]
CHANGES = ("derivative", "elasticity", "unit", "sd")
_MOST_PAIRS = 10_000


@dataclass(frozen=True)
class Request:
    """One variable's effects: a slope, a step from each row's own value, or differences from the first of `values`."""

    variable: Variable
    kind: str
    labels: tuple[str | None, ...] = (None,)
    step: float | None = None
    values: tuple[str | float, ...] = ()

    def change(self, alternative: str | None) -> Change:
        variable = self.variable
        if self.values:
            return Contrast(variable.name, alternative, variable.column(self.values), self.values == variable.levels)
        if self.step is not None:
            return Step(variable.name, alternative, self.step)
        return Slope(variable.name, alternative, self.kind == "elasticity")


class Effect(NamedTuple):
    request: Request
    alternative: str | None
    """The one whose attribute changes. None where the column changes in every row."""
    label: str | None


def effect_table(
    plan: Scenarios,
    variables: Names,
    change: ChangeOption,
    level: float,
    pairwise: bool = False,
    alternatives: Sequence[str] | None = None,
) -> pd.DataFrame:
    """`alternatives` are those whose attributes change, one at a time. By default all."""
    predictor, outcomes = plan.predictor, plan.predictor.quantity.outcomes
    requests = effect_requests(plan, variables, change)
    targets = [(request, target) for request in requests for target in _targets(plan, request, alternatives)]
    effects = [Effect(request, target, label) for request, target in targets for label in request.labels]
    # Before the sums are set up, since a factor's set-up is as large as its result.
    plan.check_size(len(effects) * len(outcomes))
    means = plan.average(*predictor.effect_sums([request.change(target) for request, target in targets], plan.example))
    elasticities = np.array([effect.request.kind == "elasticity" for effect in effects])
    if predictor.elasticity_of_average and elasticities.any():
        means[:, elasticities] = _ratios(means[:, elasticities], plan.average_predictions()[:, None])
    _mark_aliased(plan.fitted.model, means, effects)
    lines = [effect for effect in effects for _ in outcomes]
    labels: dict[str, list[str | None]] = {
        "variable": [line.request.variable.name for line in lines],
        "level": [line.label for line in lines],
        "kind": [line.request.kind for line in lines],
    }
    if predictor.alternative_column is not None:
        labels["alternative"] = [line.alternative for line in lines]
    labels["outcome"] = outcomes * len(effects)
    frame = plan.table(means.reshape(len(means), len(lines), -1), labels, level, wald_columns, pairwise)
    frame.attrs |= {
        "content": "effects",
        "title": "Marginal effects at the means" if plan.population.at_means else "Average marginal effects",
        "references": {request.variable.name: label_of(request.values[0]) for request in requests if request.values},
    }
    return frame


def _targets(plan: Scenarios, request: Request, alternatives: Sequence[str] | None) -> Sequence[str | None]:
    """An attribute changes for one alternative at a time, and any other column in every row."""
    variable, outcomes = request.variable, plan.predictor.quantity.labels
    if not plan.is_attribute([variable.name] if variable.name in plan.variables else variable.uses[0].columns):
        return [None]
    targets = outcomes if alternatives is None else alternatives
    if not 0 < (pairs := len(targets) * len(outcomes)) <= max(_MOST_PAIRS, len(outcomes)):
        raise LimitError(
            f"That makes {pairs:,} pairs of alternatives, and the range is 1 to {_MOST_PAIRS:,}."
            " Name a few in elasticities(alternatives=), or compare `shares`."
        )
    return targets


def _ratios(above: Floats, below: Floats) -> Floats:
    """The last axis of each holds a value and then its gradient."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = above / below[..., :1]
        ratios[..., 1:] -= ratios[..., :1] * below[..., 1:] / below[..., :1]
    return ratios


def _mark_aliased(model: Model, means: Floats, effects: Sequence[Effect]) -> None:
    """A dropped column changes no prediction, but its effect is unknown, not zero."""
    aliased = model.design.basis.aliased.keys()
    for index, effect in enumerate(effects if aliased else ()):
        if aliased & set(features_of(model.schema, effect.request.variable.name).tolist()):
            means[~means[:, index].any(axis=(1, 2)), index] = np.nan


def effect_requests(plan: Scenarios, variables: Names, change: ChangeOption) -> list[Request]:
    model = plan.fitted.model
    columns = [name for name in term_columns(model) if name != plan.predictor.alternative_column]
    names = [predictor_named(model, name, "variables", columns) for name in name_list(variables)]
    if isinstance(change, Mapping):
        changes = {predictor_named(model, name, "change", columns): value for name, value in change.items()}
    else:
        changes = dict.fromkeys(names or columns, change)
    chosen = columns if variables is None else names
    if not chosen:
        raise OptionError("There is no variable to find effects of. Name one, or fit a model with predictors.")
    binary = binary_columns(plan.fitted)
    named = isinstance(change, Mapping) or len(chosen) == 1
    found = [_for_variable(plan, plan.variables[name], changes.get(name), name in binary, named) for name in chosen]
    requests = {request.variable.name: request for requests in found for request in requests if request.labels}
    if not requests:
        raise OptionError(f"{listing(chosen)} takes a single value in the rows used, so it has no effect.")
    return list(requests.values())


def _differences(variable: Variable, values: Sequence[str | float]) -> Request:
    return Request(variable, "difference", tuple(map(label_of, values[1:])), values=tuple(values))


def _for_variable(
    plan: Scenarios, variable: Variable, change: OneChange, binary: bool, named: bool
) -> Iterator[Request]:
    """`named` says that the change was given for this variable in particular."""
    name = variable.name
    if isinstance(change, tuple | list | np.ndarray) and len(change) == 2:
        if not named:
            raise OptionError("A change from one value to another is for one variable. Write change={name: (a, b)}.")
        values = tuple(variable.value(value, "change") for value in change)
        yield Request(variable, "difference", (" to ".join(map(label_of, values)),), values=values)
        return
    step = float(change) if isinstance(change, Real) and not isinstance(change, bool) else np.nan
    if not (change is None or np.isfinite(step) or (isinstance(change, str) and change in CHANGES)):
        raise OptionError(
            f"change={change!r} is not available. Give {listing(CHANGES)}, a step, or (from, to).", "change"
        )
    if variable.levels:
        if named and change is not None:
            raise OptionError(f"{name!r} is a factor, so its change is from one level to another: give (from, to).")
        yield _differences(variable, variable.levels)
    elif binary and (change is None or (not named and change != "derivative") or change == "unit"):
        yield _differences(variable, (0.0, 1.0))
    elif change == "sd":
        yield Request(variable, "difference", ("+sd",), _spread(plan, name))
    elif change == "unit" or np.isfinite(step):
        step = 1.0 if change == "unit" else step
        yield Request(variable, "difference", (f"{step:+.15g}",), step)
    elif named and change is not None and not variable.smooth:
        raise OptionError(f"{name!r} enters only through a condition, so it has no {change}. Give change=(from, to).")
    else:
        yield from _slope_and_jumps(variable, str(change or "derivative"))


def _slope_and_jumps(variable: Variable, kind: str) -> Iterator[Request]:
    if variable.smooth:
        yield Request(variable, kind)
    elif not variable.conditions:
        yield Request(variable, "difference", ("+1",), 1.0)
    # A derivative misses a jump, so each condition is switched as a factor of its own.
    for name in variable.conditions:
        condition = Variable(name, variable.model)
        yield _differences(condition, condition.levels)


def _spread(plan: Scenarios, name: str) -> float:
    """The standard deviation in the rows fitted, whichever rows the effect is averaged over."""
    spreads = fitted_spreads(plan.fitted)
    if name not in spreads:
        raise DataError(
            f"The standard deviation of {name!r} needs the rows. Load the model with data=, or give a step."
        )
    return spreads[name]
