"""Marginal effects: how predictions change with each source column, through every term that uses it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.data.columns import Column, label_of
from polytome.errors import DataError, OptionError, listing
from polytome.inference.effects.averages import Block, Summer, block_rows
from polytome.inference.effects.population import NewData, Rows, fitted_spreads
from polytome.inference.effects.quantities import Quantity, wald_columns
from polytome.inference.effects.scenarios import At, Names, Scenarios, name_list, scenarios
from polytome.inference.effects.shortcuts import Levels, Slopes, can_shift, features_of, is_main_effect
from polytome.inference.effects.variables import Variable, binary_columns, predictor_named, shifted, term_columns
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel

Change = str | float | Sequence[Any] | Mapping[str, Any] | None
CHANGES = ("derivative", "elasticity", "unit", "sd")


@dataclass(frozen=True)
class Request:
    """One variable's effects: a slope, a step from each row's own value, or differences from the first of `values`."""

    variable: Variable
    kind: str
    labels: tuple[str | None, ...] = (None,)
    step: float | None = None
    values: tuple[str | float, ...] = ()


class Task(NamedTuple):
    requests: list[Request]
    sums: Callable[[Block], Floats]
    """(effects, K, 1 + size)"""


def effect_table(
    fitted: Fitted[RowModel],
    quantity: Quantity,
    variables: Names = None,
    data: NewData | None = None,
    *,
    at: At = None,
    by: Names = None,
    change: Change = None,
    level: float = 0.95,
    pairwise: bool = False,
) -> Any:
    plan = scenarios(fitted, data, at, by, level)
    requests = effect_requests(plan, variables, change)
    # Before the tasks are set up, since a factor's task is as large as its result.
    plan.check_size(sum(len(request.labels) for request in requests) * len(quantity.outcomes))
    summer = Summer(fitted, quantity, plan.population.at_means)
    tasks = _tasks(plan, summer, requests)
    functions = [task.sums for task in tasks]

    def sums(rows: Rows) -> Floats:
        block = Block(summer, rows)
        found = np.concatenate([function(block) for function in functions])
        return found.reshape(-1, found.shape[2])

    computed = [(request, label) for task in tasks for request in task.requests for label in request.labels]
    outcomes = quantity.outcomes
    sort_by = next((f.cells for f in functions if isinstance(f, Levels) and f.sorts), None)
    means = plan.average(sums, len(computed) * len(outcomes), block_rows(fitted.model, quantity), sort_by)
    means = means.reshape(len(means), len(computed), len(outcomes), -1)
    mark_aliased(means, [request.variable for request, _ in computed])
    places = {request.variable.name: place for place, request in enumerate(requests)}
    order = sorted(range(len(computed)), key=lambda index: places[computed[index][0].variable.name])
    rows = [(*computed[index], outcome) for index in order for outcome in outcomes]
    labels: dict[str, list[str | None]] = {
        "variable": [request.variable.name for request, _, _ in rows],
        "level": [label for _, label, _ in rows],
        "kind": [request.kind for request, _, _ in rows],
        "outcome": [outcome for _, _, outcome in rows],
    }
    frame = plan.table(means[:, order].reshape(len(means), len(rows), -1), labels, level, wald_columns, pairwise)
    frame.attrs |= {
        "title": "Marginal effects at the means" if plan.population.at_means else "Average marginal effects",
        "quantity": quantity.name,
        "references": {r.variable.name: label_of(r.values[0]) for r in requests if r.values},
    }
    return frame


def mark_aliased(means: Floats, variables: Sequence[Variable]) -> None:
    """A dropped column changes no prediction, but its effect is unknown, not zero."""
    aliased = variables[0].model.design.basis.aliased.keys()
    for index, variable in enumerate(variables if aliased else ()):
        if aliased & set(features_of(variable).tolist()):
            means[~means[:, index].any(axis=(1, 2)), index] = np.nan


def effect_requests(plan: Scenarios, variables: Names, change: Change) -> list[Request]:
    model, columns = plan.fitted.model, term_columns(plan.fitted.model)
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


def _for_variable(plan: Scenarios, variable: Variable, change: Any, binary: bool, named: bool) -> Iterator[Request]:
    """`named` says that the change was given for this variable in particular."""
    name = variable.name
    if isinstance(change, tuple | list | np.ndarray) and len(change) == 2:
        if not named:
            raise OptionError("A change from one value to another is for one variable. Write change={name: (a, b)}.")
        values = tuple(variable.value(value, "change") for value in change)
        yield Request(variable, "difference", (" to ".join(map(label_of, values)),), values=values)
        return
    is_step = isinstance(change, Real) and not isinstance(change, bool) and np.isfinite(float(change))
    if not (change is None or is_step or (isinstance(change, str) and change in CHANGES)):
        raise OptionError(f"change={change!r} is not available. Give {listing(CHANGES)}, a step, or (from, to).")
    if variable.levels:
        if named and change is not None:
            raise OptionError(f"{name!r} is a factor, so its change is from one level to another: give (from, to).")
        yield _differences(variable, variable.levels)
    elif binary and (change is None or (not named and change != "derivative") or change == "unit"):
        yield _differences(variable, (0.0, 1.0))
    elif is_step or change in ("unit", "sd"):
        step = float(change) if is_step else 1.0 if change == "unit" else _spread(plan, name)
        yield Request(variable, "difference", ("+sd" if change == "sd" else f"{step:+.15g}",), step)
    elif named and change is not None and not variable.smooth:
        raise OptionError(f"{name!r} enters only through a condition, so it has no {change}. Give change=(from, to).")
    else:
        if variable.smooth:
            yield Request(variable, change or "derivative")
        elif not variable.conditions:
            yield Request(variable, "difference", ("+1",), 1.0)
        # A derivative misses a jump, so each condition is switched as a factor of its own.
        for condition in (Variable(condition, variable.model) for condition in variable.conditions):
            yield _differences(condition, condition.levels)


def _spread(plan: Scenarios, name: str) -> float:
    """The standard deviation in the rows fitted, whichever rows the effect is averaged over."""
    spreads = fitted_spreads(plan.fitted)
    if name not in spreads:
        raise DataError(
            f"The standard deviation of {name!r} needs the rows. Load the model with data=, or give a step."
        )
    return spreads[name]


def _tasks(plan: Scenarios, summer: Summer, requests: Sequence[Request]) -> list[Task]:
    slopes, factors, tasks = [], [], []
    for request in requests:
        variable, shortcuts = request.variable, not plan.population.at_means
        if shortcuts and request.kind == "derivative" and is_main_effect(variable):
            slopes.append(request)
        elif (
            shortcuts and len(request.values) > 1 and request.values == variable.levels and can_shift(summer, variable)
        ):
            factors.append(request)
        elif request.values:
            columns = [variable.column([value]) for value in request.values]
            tasks.append(Task([request], partial(_between, variable.name, columns)))
        else:
            tasks.append(Task([request], partial(_from_own_value, variable.name, request.kind, request.step)))
    if slopes or factors:
        firsts = plan.population.chunks.results(lambda rows: rows.take(np.arange(min(rows.table.rows, 1))))
        example = next(rows for rows in firsts if rows.table.rows).set(plan.settings(plan.grid[0]))
        if slopes:
            tasks.append(Task(slopes, Slopes(summer, [request.variable.name for request in slopes], example)))
        if factors:
            tasks.append(Task(factors, Levels(summer, [request.variable for request in factors], example)))
    return tasks


def _between(name: str, columns: Sequence[Column], block: Block) -> Floats:
    totals = np.array([Block(block.summer, block.rows.set({name: column})).total() for column in columns])
    return totals[1:] - totals[0]


def _from_own_value(name: str, kind: str, step: float | None, block: Block) -> Floats:
    if step is None:
        return block.slope(name, kind == "elasticity")[None]
    moved = Block(block.summer, block.rows.set({name: shifted(block.rows.table, name, step)}))
    return (moved.total() - block.total())[None]
