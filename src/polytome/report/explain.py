"""Each coefficient as a plain sentence."""

import ast
import html
import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from polytome.data.console import printable
from polytome.design.numbering import INTERCEPT, CodedTerm, Part
from polytome.families.roles import Role
from polytome.families.scales import Scale
from polytome.formula.expressions import Expression, function_name
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.wording import Equation, Wording
from polytome.report.estimates.base import EstimateRow
from polytome.report.estimates.of_fit import at_limit_of_model, coefficient_entries
from polytome.report.tables.lettering import visible

CAUTION = "Each sentence holds the other terms fixed. These are associations, and do not by themselves show cause."
_DOUBLINGS = {"log": math.log(2), "log1p": math.log(2), "log2": 1.0, "log10": math.log10(2)}
_ORIGINS = {"log": "1", "log2": "1", "log10": "1", "center": "at its mean", "scale": "at its mean"}
"""Where a column is when this function of it is zero."""
_MOST_CONDITIONS = 4
_MOST_DROPPED = 3
_DIGITS = range(3, 13)
_WIDTH = 100


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """It prints as paragraphs, and iterates over the sentences."""

    frame: pd.DataFrame
    """`equation`, `term` and `sentence`, a row for each row of `coef`."""
    labels: Sequence[str]
    caution: str = CAUTION
    """What holds for every sentence."""

    def __iter__(self) -> Iterator[str]:
        return iter(self.frame["sentence"])

    def __len__(self) -> int:
        return len(self.frame)

    def __repr__(self) -> str:
        paragraphs = [f"{label}: {sentence}" for label, sentence in zip(self.labels, self, strict=True)]
        lines = [textwrap.fill(printable(visible(text)), _WIDTH, subsequent_indent="    ") for text in paragraphs]
        return "\n".join([*lines, "", textwrap.fill(printable(visible(self.caution)), _WIDTH)])

    def _repr_html_(self) -> str:
        pairs = zip(self.labels, self, strict=True)
        items = "".join(f"<dt>{html.escape(label)}</dt><dd>{html.escape(text)}</dd>" for label, text in pairs)
        return f"<dl>{items}</dl><p>{html.escape(self.caution)}</p>"


class _Step(NamedTuple):
    """A change of one variable, and how far it moves the variable's column."""

    words: str
    size: float = 1.0


class _Reading(NamedTuple):
    """What a coefficient compares. With no steps it is a baseline, and with several an interaction."""

    steps: list[_Step]
    conditions: list[str]
    instead: str | None = None
    """Why it cannot be read alone."""
    dropped: tuple[str, ...] = ()
    """The aliased columns whose association it takes up."""


def explain(fitted: Fitted[Model], coefficients: pd.DataFrame, level: float) -> Explanation:
    """`coefficients` is the table of `coef` at this level, not exponentiated."""
    model, wording = fitted.model, fitted.wording
    parameters = model.parameters
    equations = {name: wording.equation(name) for name in set(parameters.equations)}
    readings = [_readings(fitted, part) for part in model.schema.parts]
    at_limit, is_fixed = at_limit_of_model(fitted), fitted.is_fixed(parameters.loadings)
    sentences = []
    for row, entry in enumerate(coefficient_entries(coefficients)):
        name, role = parameters.names[row], parameters.roles[row]
        if is_fixed[row]:
            sentences.append(f"It is fixed at {entry.estimate:g}, and not estimated.")
            continue
        if at_limit[row]:
            sentences.append("It has no finite estimate: the best fit is a limit of the model. See the fit's notes.")
            continue
        if parameters.terms[row] is None:
            sentences.append(_ancillary(entry, level, role))
            continue
        equation = equations[parameters.equations[row]]
        reading = _in_equation(name, equation, readings, wording)
        sentence = _sentence(entry, reading._replace(instead=role.caveat or reading.instead), equation.scale, level)
        if entry.status == "ok" and reading.dropped:
            sentence += f" It cannot be told apart from the dropped {', '.join(reading.dropped[:_MOST_DROPPED])}."
        sentences.append(sentence)
    caution = f"{wording.reading_note} {CAUTION}".strip()
    return Explanation(coefficients[["equation", "term"]].assign(sentence=sentences), parameters.labels, caution)


def _in_equation(name: str, equation: Equation, readings: list[dict[str, _Reading]], wording: Wording) -> _Reading:
    """`readings` has those of each part of the formula."""
    if name == INTERCEPT and equation.baseline:
        return _Reading([], [equation.baseline])
    plain = _Reading([_Step(f"a one-unit increase in {name}")], [])
    reading = next((part[name] for part in readings[equation.part :] if name in part), plain)
    if not (equation.name and wording.equation_column):
        return reading
    # The equation already says which level of this column is meant.
    said = f"{wording.spoken(wording.equation_column)} is "
    return reading._replace(conditions=[text for text in reading.conditions if not text.startswith(said)])


def _dropped_for(model: Model) -> dict[int, tuple[str, ...]]:
    """For each feature, the quoted names of the aliased columns that are combinations of it."""
    found: dict[int, tuple[str, ...]] = {}
    for dropped, kept in model.design.basis.aliased.items():
        for feature in kept:
            found[feature] = (*found.get(feature, ()), repr(model.schema.names[dropped]))
    return found


def _readings(fitted: Fitted[Model], part: Part) -> dict[str, _Reading]:
    """By the name of each of the part's columns."""
    schema, spec = fitted.model.schema, fitted.model.specification
    variables = list(dict.fromkeys(variable for term in part.terms for variable in term.variables))
    offset = ["the offset is 0"] if spec.offset and part is schema.parts[0] else []
    dropped = _dropped_for(fitted.model)
    constant = part.features[0] if part.intercept else 0
    readings = {INTERCEPT: _Reading([], _origins(fitted, variables) + offset, dropped=dropped.get(constant, ()))}
    for term in part.terms:
        # A factor with a column for every level picks rows out, and compares nothing.
        coded = zip(term.variables, term.choices, strict=True)
        compared = [v for v, choices in coded if v.name not in schema.levels or choices.start]
        wider = [other for other in part.terms if set(compared) <= set(other.variables)]
        others = dict.fromkeys(v for other in wider for v in other.variables if v not in term.variables)
        held = _origins(fitted, list(others)) + ([] if compared else offset)
        instead = _entangled(fitted, term, variables)
        if not compared and part.intercept:
            instead = "It compares this cell of the factors with the cell that is dropped."
        for feature, backwards in zip(term.features, product(*reversed(term.choices)), strict=True):
            picks = dict(zip(term.variables, reversed(backwards), strict=True))
            within = [
                f"{_subject(fitted, v)} is {schema.levels[v.name][pick]!r}"
                for v, pick in picks.items()
                if v not in compared
            ]
            steps = [_step(fitted, variable, picks[variable]) for variable in compared]
            readings[schema.names[feature]] = _Reading(steps, within + held, instead, dropped.get(feature, ()))
    return readings


def _entangled(fitted: Fitted[Model], term: CodedTerm, variables: list[Expression]) -> str | None:
    """A column that enters through several columns of the design cannot move one of them alone."""
    levels = fitted.model.schema.levels
    for variable in term.variables:
        partners = [v for v in variables if v != variable and set(v.columns) & set(variable.columns)]
        if variable.name in levels:
            # The same factor under another name is no partner, as with a choice model's constants and `cost:mode`.
            factor = _subject(fitted, variable)
            partners = [v for v in partners if v.name not in levels or _subject(fitted, v) != factor]
        if partners or fitted.model.schema.widths.get(variable.name, 1) > 1:
            column = next(c for c in variable.columns if not partners or c in partners[0].columns)
            pieces = " and ".join(v.name for v in variables if v == variable or v in partners)
            return (
                f"{fitted.wording.spoken(column)} enters through {pieces}, whose parts move together, so this one "
                f"has no meaning alone. See marginal_effects({column!r}) or plot_predictions({column!r})."
            )
    return None


def _subject(fitted: Fitted[Model], variable: Expression) -> str:
    return fitted.wording.spoken(variable.factor_column or variable.name)


def _transform(fitted: Fitted[Model], variable: Expression) -> tuple[str, str]:
    """The function and the column, where the variable is a function of one plain column."""
    match variable.tree:
        case ast.Call(args=[ast.Name(id=column)], keywords=[]) as call:
            return function_name(call), fitted.wording.spoken(column)
    return "", ""


def _step(fitted: Fitted[Model], variable: Expression, pick: int) -> _Step:
    subject = _subject(fitted, variable)
    if levels := fitted.model.schema.levels.get(variable.name):
        return _Step(f"{subject} being {levels[pick]!r} rather than {levels[0]!r}")
    function, column = _transform(fitted, variable)
    if function in _DOUBLINGS:
        doubled = f"1 + {column}" if function == "log1p" else column
        return _Step(f"a doubling of {doubled}", _DOUBLINGS[function])
    if function == "scale":
        return _Step(f"an increase of one standard deviation in {column}")
    return _Step(f"a one-unit increase in {column if function == 'center' else subject}")


def _origins(fitted: Fitted[Model], variables: list[Expression]) -> list[str]:
    """Where each variable's columns are zero."""
    if len(variables) > _MOST_CONDITIONS:
        return ["every other numeric term is 0 and every other factor is at its reference level"]
    schema, phrases = fitted.model.schema, []
    for variable in variables:
        function, column = _transform(fitted, variable)
        value = _ORIGINS.get(function)
        if variable.name in schema.levels:
            phrases.append(f"{_subject(fitted, variable)} is {schema.levels[variable.name][0]!r}")
        elif variable.name in schema.widths:
            phrases.append(f"every column of {variable.name} is 0")
        else:
            phrases.append(f"{column} is {value}" if value else f"{_subject(fitted, variable)} is 0")
    return phrases


def _figures(row: EstimateRow, level: float, size: float = 1.0, ratio: bool = False) -> tuple[str, str]:
    """The estimate and its interval, with enough digits to tell them from each other and from no association."""
    values = size * np.array([row.estimate, row.conf_low, row.conf_high, 0.0])
    with np.errstate(over="ignore"):
        values = np.exp(values) if ratio else values
    for digits in _DIGITS:
        texts = [f"{float(f'{value:.{digits}g}'):,.12g}" for value in values]
        if len(set(texts)) >= len(set(map(repr, values))):
            break
    interval = "no interval" if np.isnan(values[1]) else f"{100 * level:g}% interval {texts[1]} to {texts[2]}"
    return texts[0], f"({interval})"


def _sentence(row: EstimateRow, reading: _Reading, scale: Scale, level: float) -> str:
    if row.status == "aliased":
        return "It has no estimate, because its column is empty or repeats other columns."
    if row.status == "undetermined":
        return "It has no estimate: some outcomes are predicted perfectly (separation), and any value fits as well."
    if row.status == "infinite":
        direction = "higher" if row.estimate > 0 else "lower"
        return (
            f"It has no finite estimate: some outcomes are predicted perfectly (separation), so the {direction} this "
            f"coefficient for {scale.quantity}, the better the fit."
        )
    if reading.instead:
        return "The coefficient for {} is {} {}. ".format(scale.quantity, *_figures(row, level)) + reading.instead
    steps = [step.words for step in reading.steps]
    value, interval = _figures(row, level, math.prod(step.size for step in reading.steps), scale.ratio)
    where = f"where {' and '.join(reading.conditions)}, " if reading.conditions else ""
    if not steps:
        text = f"the estimate of {scale.quantity} is {value} {interval}"
    elif len(steps) == 1:
        change = f"{value} times" if scale.ratio else f"a change of {value} in"
        text = f"{steps[0]} is associated with {change} {scale.quantity} {interval}"
    else:
        link = f"the association of {steps[0]}" if len(steps) == 2 else f"the interaction of {' and '.join(steps[:-1])}"
        change = f"its ratio is multiplied by {value}" if scale.ratio else f"it changes by {value}"
        text = f"{link} with {scale.quantity} differs with {steps[-1]}: {change} {interval}"
    text = where + text
    # A sentence that starts with a column's name keeps its spelling.
    if where or text.startswith(("a one-unit ", "a doubling ", "an increase ", "the ")):
        text = text[0].upper() + text[1:]
    if steps and row.conf_low <= 0 <= row.conf_high:
        return f"{text}. The interval includes {1 if scale.ratio else 0}, so there may be no association."
    return f"{text}."


def _ancillary(row: EstimateRow, level: float, role: Role) -> str:
    """A parameter that belongs to no term."""
    if row.status == "undetermined":
        return "It has no estimate: every value fits the data equally well."
    if row.status != "ok":
        return "It has no finite estimate, because some outcomes are predicted perfectly (separation)."
    if role.meaning_at_bound and row.estimate == role.lower:
        return role.meaning_at_bound
    return role.meaning.format(figures=" ".join(_figures(row, level)))
