"""A factor's levels against each other: every pair of them, and the trend across them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from polytome.arrays import Bools, Floats, Ints
from polytome.data.names import match_name
from polytome.data.numerals import number_in
from polytome.design.relations import unidentified
from polytome.errors import LimitError, OptionError, suggestion
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import Expression
from polytome.formula.levels import FoundLevels
from polytome.inference.effects.results import prediction_estimates
from polytome.inference.estimates.frame import KeyColumn
from polytome.inference.estimates.joint import Linearised, selection
from polytome.inference.estimates.pooled import over_imputations
from polytome.inference.estimates.table import EstimateTable
from polytome.inference.hypotheses.result import results_table
from polytome.inference.labels import labels_of
from polytome.linalg.forms import Forms
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.significance import untestable
from polytome.models.wording import listed

# All the pairs of 450 levels in one equation.
_MOST_PAIRS = 100_000


class _Factor(NamedTuple):
    """A factor's main effect."""

    variable: Expression
    levels: tuple[str, ...]
    equations: list[str | None]
    rows: Ints
    """(equations, levels): those of the coefficient table, and -1 for a reference level."""


def _variable(model: Model, wanted: str, purpose: str) -> Expression:
    """The factor that the user means. `x` means C(x)."""
    schema = model.schema
    factors = {name: schema.variables[name] for name in schema.levels}
    factors |= {variable.factor_column: variable for variable in factors.values() if variable.factor_column}
    if (name := match_name(wanted, list(factors))) is not None:
        return factors[name]
    if match_name(wanted, [column for variable in schema.variables.values() for column in variable.columns]):
        advice = f"Write C({wanted}) in the formula to make it one. As a number, its trend is its row of `coef`."
    else:
        advice = suggestion(wanted, factors) if factors else "The model has none."
    raise OptionError(f"{purpose} needs a factor among the predictors, and {wanted!r} is not one. {advice}", "variable")


def _factor(fitted: Fitted[Model], wanted: str, purpose: str, levels: tuple[str, ...] | None = None) -> _Factor:
    """`levels` are its own in another order."""
    model = fitted.model
    variable, parameters = _variable(model, wanted, purpose), model.parameters
    levels = levels or model.schema.levels[variable.name]
    places = {f"{variable.name}[{level}]": place for place, level in enumerate(levels)}
    rows: dict[str | None, list[int]] = {}
    for row, (equation, name) in enumerate(zip(parameters.equations, parameters.names, strict=True)):
        if name in places and parameters.terms[row] == variable.name:
            rows.setdefault(equation, [-1] * len(levels))[places[name]] = row
    if not rows:
        raise OptionError(
            f"{variable.name!r} has no coefficients of its own, which {purpose} needs. Add it to the formula as a "
            "term, or compare its `predictions`.",
            "variable",
        )
    return _Factor(variable, levels, list(rows), np.array(list(rows.values())))


def _combined(fitted: Fitted[Model], weights: Forms, rows: Ints | slice) -> tuple[Linearised, Bools]:
    """Combinations of these rows of `coef`, and which are aliased. They may be finite under separation."""
    parameters = fitted.model.parameters
    shift = weights @ np.broadcast_to(parameters.shift, len(parameters.names))[rows]
    aliased = np.zeros(weights.shape[0], bool)
    if (design := fitted.model.design).basis.aliased:
        features = _features(fitted)[rows]
        aliased = unidentified(design, weights @ selection(features, design.schema.size))
        aliased |= weights.astype(bool) @ (parameters.aliased[rows] & (features < 0))
    loadings = parameters.loadings[rows]
    forms = weights @ (csr_array(loadings) if isinstance(weights, csr_array) else loadings)
    return Linearised.of_forms(fitted, forms, shift, aliased), aliased


def _features(fitted: Fitted[Model]) -> Ints:
    """The feature of each row of `coef`, or -1."""
    schema, parameters = fitted.model.schema, fitted.model.parameters
    by_part = [{schema.names[feature]: feature for feature in part.features.tolist()} for part in schema.parts]
    places = {name: by_part[fitted.wording.equation(name).part] for name in set(parameters.equations)}
    return np.array(
        [places[equation].get(name, -1) for equation, name in zip(parameters.equations, parameters.names, strict=True)]
    )


def _interaction_note(model: Model, variable: Expression) -> str | None:
    if not any(variable in term.variables and len(term.variables) > 1 for term in model.schema.terms):
        return None
    return f"{variable.name} is in an interaction, so this holds where the others in it are zero or at their reference."


@over_imputations
def coefficient_pairs(fitted: Fitted[Model], wanted: str, exponentiate: bool) -> EstimateTable:
    """The coefficient that each level would have with each earlier one as the reference."""
    variable, levels, equations, rows = _factor(fitted, wanted, "compare_levels")
    if (count := len(equations) * len(levels) * (len(levels) - 1) // 2) > _MOST_PAIRS:
        raise LimitError(
            f"There would be {count:,} pairs, and the limit is {_MOST_PAIRS:,}. Merge levels with `recode`."
        )
    earlier, later = np.triu_indices(len(levels), 1)
    size = len(fitted.model.parameters.names)
    differences = selection(rows[:, later].ravel(), size) - selection(rows[:, earlier].ravel(), size)
    joint, aliased = _combined(fitted, differences, slice(None))
    keys: dict[str, KeyColumn] = {
        "equation": [equation for equation in equations for _ in later],
        "term": [variable.name] * count,
        "level": [levels[place] for place in later] * len(equations),
        "versus": [levels[place] for place in earlier] * len(equations),
    }
    about: dict[str, object] = {"df": fitted.variance.df, "variable_labels": labels_of(fitted)}
    if note := _interaction_note(fitted.model, variable):
        about["note"] = note
    title = f"{fitted.wording.estimate_name(exponentiate)} for each pair of levels"
    return EstimateTable(keys, joint, "pairs", title, about=about, exponentiate=exponentiate, aliased=aliased)


def prediction_pairs(fitted: Fitted[Model], wanted: str, data: object) -> EstimateTable:
    """The average prediction with every row at each level, less that at each earlier one."""
    variable = _variable(fitted.model, wanted, "compare_levels")
    at = {variable.column or variable.factor_column or variable.name: fitted.model.schema.levels[variable.name]}
    table = prediction_estimates(fitted, data, at=at, by=None, kind="response", counts=None, pairwise=True)
    return replace(table, title="Differences in average predictions for each pair of levels")


def pair_table(
    fitted: Fitted[Model], wanted: str, of: str, exponentiate: bool, data: object, level: float
) -> pd.DataFrame:
    if of == "coefficients":
        if data is not None:
            raise OptionError("`data` gives the rows to average over, so it needs of='predictions'.", "data")
        return coefficient_pairs(fitted, wanted, exponentiate).frame(level)
    if exponentiate:
        raise OptionError(
            "Differences of predictions cannot be exponentiated. For ratios, see marginal_effects(compare='ratio').",
            "exponentiate",
        )
    return prediction_pairs(fitted, wanted, data).frame(level)


def _own_order(fitted: Fitted[Model], variable: Expression) -> tuple[str, ...]:
    """A factor's levels as they stood before `reference` moved one to the front."""
    schema, spec = fitted.model.schema, fitted.model.specification
    levels, names = schema.levels[variable.name], (variable.name, variable.factor_column or variable.name)
    if not any(name in spec.reference for name in names):
        return levels
    given = next((spec.levels[name] for name in names if name in spec.levels), None)
    coding = schema.codings.columns.get(variable.column or variable.factor_column or "")
    if coding is not None and coding.kind == "quantity":
        numbers = {level: number for level in levels if (number := number_in(level)) is not None}
        found = FoundLevels(frozenset(levels), "number", (), {**coding.numbers, **numbers})
    elif coding is not None and coding.kind != "quantity" and set(levels) <= set(coding.labels):
        found = FoundLevels(frozenset(levels), coding.kind, coding.labels, coding.numbers)
    else:
        states = schema.states
        tables = fitted.rows(f"the order of {variable.name!r}").tables
        found = tables.reduce(lambda table: Evaluator(table, states).levels(variable))
    return found.in_order(names[1], given)


@over_imputations
def trend_estimates(fitted: Fitted[Model], wanted: str) -> EstimateTable:
    """In each equation, the slope of the levels' coefficients against equally spaced scores."""
    order = _own_order(fitted, _variable(fitted.model, wanted, "test_trend"))
    variable, levels, equations, rows = _factor(fitted, wanted, "test_trend", order)
    scores: Floats = np.arange(len(levels)) - (len(levels) - 1) / 2
    scores /= scores @ scores
    equation, place = np.nonzero((rows >= 0) & (scores != 0))
    weights = (equation == np.arange(len(equations))[:, None]) * scores[place]
    joint, aliased = _combined(fitted, weights, rows[equation, place])
    notes = [f"The levels are equally spaced, in this order: {listed(levels, '; ')}."]
    notes += filter(None, [_interaction_note(fitted.model, variable)])
    keys: dict[str, KeyColumn] = {"equation": equations, "term": [variable.name] * len(equations)}
    return EstimateTable(keys, joint, "trends", "Trend", about={"note": " ".join(notes)}, aliased=aliased)


def trend_table(fitted: Fitted[Model], wanted: str) -> pd.DataFrame:
    trends = trend_estimates(fitted, wanted)
    joint = trends.joint
    if np.isfinite(joint.uncertainty().errors).all():
        test = joint.test_zero()
    else:
        test = untestable(len(joint.values), "A level has no finite estimate or no error. Merge it with `recode`.")
    test = test._replace(note=test.note or str(trends.about["note"]))
    frame = results_table("Test of trend", {"term": [str(trends.keys["term"][0])]}, [test], "wald")
    frame.attrs["variable_labels"] = labels_of(fitted)
    return frame
