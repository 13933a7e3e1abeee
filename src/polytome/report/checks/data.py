"""Checks that the data can support the model."""

import re
from collections import Counter
from math import prod
from typing import Any

import numpy as np

from polytome.arrays import Floats
from polytome.data.columns import Table, label_of
from polytome.design.sample import column_numbers
from polytome.engine.variance.base import Procedure
from polytome.families.base import count_categories
from polytome.families.counts import Count
from polytome.families.two_part import TwoPart
from polytome.inference.coefficients import estimates as parameter_estimates
from polytome.inference.descriptives import FEW_VALUES
from polytome.inference.diagnostics.classification import categories, tabulate
from polytome.inference.diagnostics.collinearity import variance_inflation
from polytome.inference.diagnostics.influence import cooks_distances
from polytome.inference.diagnostics.sensitivity import screening_rows, straight_line_test
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel
from polytome.models.variance_notes import variance_notes
from polytome.report.checks.findings import NOT_RUN, OK, WARNING, Finding, first_few, p_words

FEWEST_IN_CELL = 5
FEWEST_EVENTS = 10
MOST_INFLATION = 10
MOST_DISTANCE = 0.5
_MOST_CELLS = 1_000_000
_NOMINAL = re.compile(
    r"(^|[\W_])(race|ethnic(ity)?|region|relig(ion)?|marital|state|country|occ(upation)?|industry|code|type|id)$", re.I
)


def estimates(fitted: Fitted[Any]) -> Finding:
    parameters = fitted.model.parameters
    unbounded = int(np.count_nonzero(~np.isfinite(parameter_estimates(fitted).values) & ~parameters.aliased))
    if not unbounded and not parameters.aliased.any():
        if notes := variance_notes(fitted):
            return Finding(WARNING, " ".join(notes), "Report no test of these. Merge levels with `recode` to get one.")
        return Finding(OK, "Every parameter has a finite estimate.")
    advice = "Do not report a ratio or a Wald test for these." if unbounded else "Remove the repeated column."
    return Finding(WARNING, " ".join(fitted.notes) or "Some parameters have no finite estimate.", advice)


def clusters(fitted: Fitted[Any]) -> Finding | None:
    variance = fitted.variance
    if variance.clusters is None:
        return None
    if variance.caution is None:
        return Finding(OK, f"There are {variance.clusters:,} clusters.")
    return Finding(
        WARNING, variance.caution, "Read the intervals as too narrow, and distrust p-values near a threshold."
    )


def _few_values(fitted: Fitted[RowModel]) -> dict[str, list[float]]:
    """The values of each plain numeric predictor that has few, all of them whole."""
    schema = fitted.model.schema
    names = [v.name for v in schema.variables.values() if v.column and v.name not in schema.levels]

    def distinct(values: Floats) -> Floats:
        first = np.unique(values[:512])
        plenty = len(first) > FEW_VALUES or np.isin(values, first).all()
        return (first if plenty else np.unique(values))[: FEW_VALUES + 1]

    found = fitted.rows("this check").tables.reduce(
        lambda table: [distinct(column_numbers(table, name)) for name in names],
        lambda left, right: [np.union1d(a, b)[: FEW_VALUES + 1] for a, b in zip(left, right, strict=True)],
    )
    return {
        name: values.tolist()
        for name, values in zip(names, found, strict=True)
        if len(values) <= FEW_VALUES and (values == np.rint(values)).all()
    }


def _frequencies(model: RowModel, table: Table) -> Floats | None:
    """Only frequencies add people. Other weights add no information."""
    column = model.specification.weighting.frequency_column
    return column_numbers(table, column) if column else None


def _cases_of(model: RowModel, label: str) -> tuple[str, str]:
    """Words for one case of a category, and for several. A grouped row holds many."""
    if model.outcome.reading == "successes":
        return label, "successes" if label == "success" else "failures"
    unit = "case" if model.outcome.grouped else "row"
    return f"{unit} of {label!r}", f"{unit}s of {label!r}"


def _or_firth(fitted: Fitted[RowModel]) -> str:
    applies = fitted.model.family.has_bias_score and fitted.variance.allows(Procedure.LIKELIHOOD_RATIO)
    return ", or use penalty='firth'" if applies and not fitted.model.specification.penalty else ""


def sparse_cells(fitted: Fitted[RowModel]) -> Finding | None:
    model, schema = fitted.model, fitted.model.schema
    pairs = {name: values for name, values in _few_values(fitted).items() if len(values) == 2}
    levels = {**schema.levels, **{name: tuple(map(label_of, values)) for name, values in pairs.items()}}
    crossings = dict.fromkeys(tuple(v.name for v in term.variables if v.name in levels) for term in schema.terms)
    labels, counted = categories(model), isinstance(model.family, Count)
    sizes = {names: prod(len(levels[name]) for name in names) for names in crossings if names}
    sizes = {names: size for names, size in sizes.items() if size * (len(labels) or 2) <= _MOST_CELLS}
    if not sizes:
        return None

    def count(table: Table) -> tuple[Floats, ...]:
        y, weights = model.outcome.encode(table, schema.states), _frequencies(model, table)
        codes = {name: schema.codes(name, table) for name in schema.levels}
        codes |= {name: (column_numbers(table, name) == values[1]).astype(np.int8) for name, values in pairs.items()}
        found = []
        for names, size in sizes.items():
            cells = np.ravel_multi_index([codes[name] for name in names], [len(levels[name]) for name in names])
            if labels:
                found.append(tabulate(y, weights, len(labels), cells, size))
            else:
                events = np.bincount(cells, y if weights is None else y * weights, size)
                found.append(np.array([np.bincount(cells, weights, size), events], float))
        return tuple(found)

    sparse = []
    for names, counts in zip(sizes, fitted.rows("this check").tables.reduce(count), strict=True):
        people = counts.sum(axis=0) if labels else counts[0]
        if model.outcome.reading == "ordinal":
            # Parallel slopes pool the cuts, so only a level that sits at one end is short of information.
            evidence, sides = people - counts[[0, -1]], (f"above {labels[0]!r}", f"below {labels[-1]!r}")
            what = [(f"row {side}", f"rows {side}") for side in sides]
        elif labels:
            evidence, what = counts, [_cases_of(model, label) for label in labels]
        else:
            evidence, what = (counts[1:], [("event", "events")]) if counted else (counts[:1], [("row", "rows")])
        for cell in np.flatnonzero((evidence.min(axis=0) < FEWEST_IN_CELL) & (people > 0)).tolist():
            picks = np.unravel_index(cell, [len(levels[name]) for name in names])
            where = " and ".join(f"{name} = {levels[name][pick]!r}" for name, pick in zip(names, picks, strict=True))
            least = int(evidence[:, cell].argmin())
            number = round(evidence[least, cell])
            sparse.append((number, f"{where} has {number or 'no'} {what[least][number != 1]}"))
    if not sparse:
        return Finding(OK, f"Every level of every factor has at least {FEWEST_IN_CELL} cases to go on.")
    advice = f"Coefficients that rest on so few are unstable. Merge levels with `recode`{_or_firth(fitted)}."
    return Finding(WARNING, first_few([text for _, text in sorted(sparse, key=lambda pair: pair[0])]) + ".", advice)


def codes_as_numbers(fitted: Fitted[RowModel]) -> Finding | None:
    schema = fitted.model.schema
    uses = Counter(column for variable in schema.variables.values() for column in variable.columns)
    if len(schema.variables) == len(schema.levels):
        return None
    few = {
        name: v for name, v in _few_values(fitted).items() if len(v) > 2 and uses[name] == 1 and name in schema.names
    }
    testable = fitted.estimate.limit is None and fitted.rank <= 2_000
    doubts, untested = {}, []
    tables = screening_rows(fitted) if few else fitted.rows("this check").tables
    for name, values in few.items():
        start = f"{name} takes {len(values)} whole values from {label_of(values[0])} to {label_of(values[-1])}"
        p_value = straight_line_test(fitted, tables, name, values[1:-1]).p_value if testable else np.nan
        if p_value < 0.005 / len(few):
            doubts[name] = f"{start}, and the outcome does not follow them in a straight line ({p_words(p_value)})"
        elif _NOMINAL.search(name):
            doubts[name] = f"{start}, and its name suggests categories"
        elif np.isnan(p_value):
            untested.append(name)
    advice = f"If these are categories or unequal steps, write C({next(iter(doubts or untested), '')})."
    if doubts:
        return Finding(WARNING, first_few(list(doubts.values())) + ".", advice)
    if untested:
        return Finding(NOT_RUN, f"Few values, but no test of a straight line: {first_few(untested)}.", advice)
    return Finding(OK, "No numeric predictor looks like a set of category codes.")


def events_per_parameter(fitted: Fitted[RowModel]) -> Finding | None:
    model, labels = fitted.model, categories(fitted.model)
    slopes = [int(np.count_nonzero(features)) for features in model.layout.wide]
    if not any(slopes):
        return None

    def tally(table: Table) -> Floats:
        y, weights = model.outcome.encode(table, model.schema.states), _frequencies(model, table)
        return count_categories(y, weights, len(labels)) if labels else model.family.tally(y, weights)

    counts = fitted.rows("this check").tables.reduce(tally)
    if model.outcome.reading == "ordinal":
        limits = [
            (
                counts.sum() - counts.max(),
                "rows outside the commonest level",
                slopes[0] + slopes[-1] * (len(slopes) > 1),
            )
        ]
    elif labels:
        limits = [(counts.min(), f"{_cases_of(model, labels[counts.argmin()])[1]}, the rarest outcome,", slopes[0])]
    elif isinstance(model.family, TwoPart):
        rarer = min(counts[2], counts[0] - counts[2])
        limits = [(counts[2], "positive counts", slopes[0]), (rarer, "rows on the rarer side of zero", slopes[1])]
    else:
        limits = [
            (counts[1], "events", slopes[0]) if isinstance(model.family, Count) else (counts[0], "rows", slopes[0])
        ]
    events, what, size = min((limit for limit in limits if limit[2]), key=lambda limit: limit[0] / limit[2])
    finding = f"{events:,.0f} {what} for {size:,} slope{'s' * (size > 1)}: {events / size:,.1f} each."
    if events >= FEWEST_EVENTS * size:
        return Finding(OK, finding)
    remedy = f"Use fewer terms or merge rare levels{_or_firth(fitted)}."
    advice = f"Under {FEWEST_EVENTS}, the model tends to fit noise. {remedy}"
    return Finding(WARNING, finding, advice)


def inflation(fitted: Fitted[RowModel]) -> Finding | None:
    factors = sorted(variance_inflation(fitted).items(), key=lambda pair: -pair[1])
    if not factors:
        return None
    if not (high := [f"{name} {factor:,.1f}" for name, factor in factors if factor > MOST_INFLATION]):
        return Finding(OK, f"The largest factor is {factors[0][1]:.1f}, for {factors[0][0]}.")
    advice = "Their separate coefficients are imprecise. Drop or combine some, or test them together with `wald`."
    return Finding(WARNING, f"Predictors overlap, with factors over {MOST_INFLATION}: {first_few(high)}.", advice)


def influential_rows(fitted: Fitted[RowModel]) -> Finding:
    distances = cooks_distances(fitted)
    if not (high := [f"row {row:,} ({distance:,.2f})" for distance, row in distances if distance > MOST_DISTANCE]):
        return Finding(OK, f"The largest Cook's distance is {distances[0][0]:.2g}.")
    finding = f"Cook's distance is over {MOST_DISTANCE} in {first_few(high, 5)}, counting rows from 1."
    return Finding(WARNING, finding, "Check these rows for errors, and see whether a fit without them agrees.")
