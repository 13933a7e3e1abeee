"""Marginal effects: how predictions change with each source column, through every term that uses it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, lil_array

from polytome.arrays import Floats
from polytome.data.columns import label_of
from polytome.design.relations import depend_on_coding
from polytome.design.schema import Schema
from polytome.errors import DataError, LimitError, OptionError, listing
from polytome.inference.effects.averages import averaged
from polytome.inference.effects.averaging import Averaging, predictions_of
from polytome.inference.effects.cells import cell_table
from polytome.inference.effects.population import fitted_quartiles, fitted_spreads
from polytome.inference.effects.scenarios import Names, Scenarios, name_list
from polytome.inference.effects.variables import Variable, binary_columns, predictor_named, term_columns
from polytome.inference.estimates.joint import Joint
from polytome.inference.estimates.scales import DIFFERENCE, RATIO
from polytome.inference.estimates.table import EstimateTable
from polytome.models.prediction.base import EffectSums, Predictor
from polytome.models.prediction.changes import Change, Contrast, Slope, Step, features_of
from polytome.models.prediction.rows import Rows

OneChange = str | float | Sequence[object] | None
ChangeOption = OneChange | Mapping[str, OneChange]
Average = Callable[..., Joint]
"""`averaged`, or another function of the same parts."""
CHANGES = ("derivative", "elasticity", "unit", "sd", "iqr")
_QUARTILES = "q1 to q3"
_MOST_PAIRS = 10_000
# The error of a ratio of two equal averages is what rounding leaves of a zero.
_NO_ERROR = 1e-12
# By whether the effects are ratios, and by whether they are at the means.
_TITLES = {
    (False, False): "Average marginal effects",
    (False, True): "Marginal effects at the means",
    (True, False): "Ratios of average predictions",
    (True, True): "Ratios of predictions at the means",
}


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
    pairwise: bool = False,
    alternatives: Sequence[str] | None = None,
    as_ratios: bool = False,
    average: Average = averaged,
) -> EstimateTable:
    """`alternatives` are those whose attributes change, one at a time. By default all."""
    predictor, outcomes = plan.predictor, plan.predictor.quantity.outcomes
    requests = effect_requests(plan, variables, change, as_ratios)
    targets = [(request, target) for request in requests for target in _targets(plan, request, alternatives)]
    effects = [Effect(request, target, label) for request, target in targets for label in request.labels]
    # Before the sums are set up, since a factor's set-up is as large as its result.
    plan.check_size(len(effects) * len(outcomes))
    changes = [request.change(target) for request, target in targets]
    joint = _ratios(plan, changes, average) if as_ratios else _differences_and_slopes(plan, changes, effects, average)
    joint = _without_aliased(plan, joint, effects, no_effect=1.0 if as_ratios else 0.0)
    lines = [effect for effect in effects for _ in outcomes]
    labels: dict[str, list[str | None]] = {
        "variable": [line.request.variable.name for line in lines],
        "level": [line.label for line in lines],
        "kind": ["ratio" if as_ratios else line.request.kind for line in lines],
    }
    if predictor.alternative_column is not None:
        labels["alternative"] = [line.alternative for line in lines]
    labels["outcome"] = outcomes * len(effects)
    title = _TITLES[as_ratios, plan.population.at_means]
    scale = RATIO if as_ratios else DIFFERENCE
    table = cell_table(plan, joint, labels, scale, content="effects", title=title, pairwise=pairwise)
    return replace(table, about={**table.about, **_starting_values(requests)})


def _starting_values(requests: Sequence[Request]) -> dict[str, object]:
    """Each contrast's reference and, where the label does not give them, its two quartiles."""
    references, quartiles = {}, {}
    for request in requests:
        if request.labels == (_QUARTILES,) and not request.variable.levels:
            quartiles[request.variable.name] = list(request.values)
        elif request.values:
            references[request.variable.name] = label_of(request.values[0])
    return {"references": references, "quartiles": quartiles} if quartiles else {"references": references}


def _differences_and_slopes(
    plan: Scenarios, changes: Sequence[Change], effects: Sequence[Effect], average: Average
) -> Joint:
    of_effects = Averaging(plan, lambda predictor: predictor.effect_sums(changes, plan.example))
    elasticities = np.array([effect.request.kind == "elasticity" for effect in effects])
    if not (plan.predictor.elasticity_of_average and elasticities.any()):
        return average(of_effects)
    outcomes = len(plan.predictor.quantity.outcomes)
    above = np.arange(plan.cells * len(effects) * outcomes).reshape(plan.cells, len(effects), outcomes)
    predictions = above.size + np.arange(plan.cells * outcomes).reshape(plan.cells, 1, outcomes)
    below = np.where(elasticities[:, None], predictions, -1)
    return average(of_effects, predictions_of(plan)).ratios(above.ravel(), below.ravel())


def _ratios(plan: Scenarios, changes: Sequence[Change], average: Average) -> Joint:
    """Each average prediction after a change, over that before it."""
    after: list[int] = []
    before: list[int] = []
    start = 0
    for change in changes:
        count = len(change.values) if isinstance(change, Contrast) else 2
        after += range(start + 1, start + count)
        before += [start] * (count - 1)
        start += count
    joint = average(Averaging(plan, lambda predictor: EffectSums(partial(_sums_around, predictor, changes))))
    if plan.predictor.quantity.low < 0 and (joint.values < 0).any():
        raise OptionError("A ratio needs predictions above zero, and some are below. Leave `compare` out.", "compare")
    places = np.arange(len(joint.values)).reshape(plan.cells, start, -1)
    return joint.ratios(places.take(after, axis=1).ravel(), places.take(before, axis=1).ravel())


def _sums_around(predictor: Predictor, changes: Sequence[Change], rows: Rows) -> Floats:
    """The sums of predictions before each change and after it. Differences would lose the digits of a small ratio."""
    sums = []
    for change in changes:
        if isinstance(change, Contrast):
            sums += [predictor.sums(predictor.at(rows, change, place)) for place in range(len(change.values))]
        elif isinstance(change, Step):
            sums += [predictor.sums(rows), predictor.sums(predictor.stepped(rows, change))]
    return np.array(sums)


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


def _without_aliased(plan: Scenarios, joint: Joint, effects: Sequence[Effect], no_effect: float) -> Joint:
    """A dropped column changes no prediction, but its effect is unknown, not zero."""
    model = plan.fitted.model
    if not (aliased := model.design.basis.aliased.keys()):
        return joint
    features = [set(features_of(model.schema, effect.request.variable.name).tolist()) for effect in effects]
    uses_aliased = np.array([bool(aliased & own) for own in features])
    unchanged = (joint.values == no_effect) & ~(joint.uncertainty().errors > _NO_ERROR * no_effect)
    places = np.arange(len(unchanged)).reshape(plan.cells, len(effects), -1)
    places[unchanged[places].all(axis=2) & uses_aliased] = -1
    if model.design.basis.nested is not None:
        places[:, depend_on_coding(model.design, _coefficients_behind(model.schema, effects))] = -1
    return joint.take(places.ravel())


def _coefficients_behind(schema: Schema, effects: Sequence[Effect]) -> csr_array:
    """(effects, F): the contrast of coefficients that each effect rests on, if its column has main effects only."""
    weights = lil_array((len(effects), schema.size))
    for row, (request, _, label) in enumerate(effects):
        uses, levels = set(request.variable.uses), request.variable.levels
        terms = [term for term in schema.terms if not uses.isdisjoint(term.variables)]
        if any(len(term.variables) > 1 or schema.levels.get(term.name, levels) != levels for term in terms):
            continue
        for term in terms:
            if not term.factors:
                weights[row, term.features] = 1.0
                continue
            coded = term.choices[0]
            for level, sign in ((request.values[1 + request.labels.index(label)], 1.0), (request.values[0], -1.0)):
                if (place := levels.index(label_of(level))) in coded:
                    weights[row, term.start + coded.index(place)] = sign
    return weights.tocsr()


def effect_requests(plan: Scenarios, variables: Names, change: ChangeOption, as_ratios: bool = False) -> list[Request]:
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
    if as_ratios:
        return [_in_steps(request, changes.get(request.variable.name)) for request in requests.values()]
    return list(requests.values())


def _in_steps(request: Request, change: OneChange) -> Request:
    """A ratio compares two predictions, so by default a number rises by one."""
    if request.kind == "difference":
        return request
    if change is not None:
        raise OptionError(
            f"A ratio compares two predictions, and change={change!r} has only one. Give a step, such as 'sd' or 10.",
            "change",
        )
    return Request(request.variable, "difference", ("+1",), 1.0)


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
    elif change == "iqr":
        yield Request(variable, "difference", (_QUARTILES,), values=tuple(fitted_quartiles(plan.fitted, name).tolist()))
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
