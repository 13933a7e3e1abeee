"""Checks that the data can support the model. One that returns None does not apply."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from polytome.data.advice import FIRTH, Remedy, as_categories, merges_of
from polytome.data.columns import label_of
from polytome.inference.coefficients import estimates
from polytome.inference.diagnostics.goodness_of_fit import score_test
from polytome.models.base import Model
from polytome.models.diagnostics.answers import CellCounts
from polytome.models.diagnostics.base import Diagnostics
from polytome.models.variance_notes import variance_notes
from polytome.report.checks.findings import NOT_RUN, OK, WARNING, Finding, first_few, p_words

# The usual rules of thumb: Cochran (1954), Peduzzi and others (1996), Marquardt (1970), Cook and Weisberg (1982).
FEWEST_IN_CELL = 5
FEWEST_EVENTS = 10
MOST_INFLATION = 10
MOST_DISTANCE = 0.5
# Shared among the columns tested, and strict, since a curve that is barely seen is no sign of codes.
_STRAIGHT_LINE_LEVEL = 0.005
_NOMINAL = re.compile(
    r"(^|[\W_])(race|ethnic(ity)?|region|relig(ion)?|marital|state|country|occ(upation)?|industry|code|type|id)$", re.I
)


def finite_estimates(diagnostics: Diagnostics[Model]) -> Finding:
    fitted = diagnostics.fitted
    aliased = fitted.model.parameters.aliased
    unbounded = ~np.isfinite(estimates(fitted).values) & ~aliased
    if unbounded.any() or aliased.any():
        advice = "Do not report a ratio or a Wald test for these." if unbounded.any() else "Remove the repeated column."
        return Finding(WARNING, " ".join(fitted.notes) or "Some parameters have no finite estimate.", advice)
    if notes := variance_notes(fitted):
        return Finding(WARNING, " ".join(notes), "Report no test of these. Merge levels with `recode` to get one.")
    return Finding(OK, "Every parameter has a finite estimate.")


def clusters(diagnostics: Diagnostics[Model]) -> Finding | None:
    variance = diagnostics.fitted.variance
    if variance.clusters is None:
        return None
    if variance.caution is None:
        return Finding(OK, f"There are {variance.clusters:,} clusters.")
    advice = "Read the intervals as too narrow, and distrust p-values near a threshold."
    return Finding(WARNING, variance.caution, advice)


def _or_firth(diagnostics: Diagnostics[Model]) -> str:
    return ", or use penalty='firth'" if diagnostics.offers_firth else ""


def sparse_cells(diagnostics: Diagnostics[Model]) -> Finding | None:
    if not (tables := diagnostics.cell_counts()):
        return None
    sparse = sorted((cell for table in tables for cell in _sparse(table)), key=lambda cell: cell[0])
    if not sparse:
        return Finding(OK, f"Every level of every factor has at least {FEWEST_IN_CELL} cases to go on.")
    advice = f"Coefficients that rest on so few are unstable. Merge levels with `recode`{_or_firth(diagnostics)}."
    remedies = (*sparse[0][2], FIRTH) if diagnostics.offers_firth else sparse[0][2]
    return Finding(WARNING, first_few([text for _, text, _ in sparse]) + ".", advice, remedies)


def _sparse(table: CellCounts) -> Iterator[tuple[int, str, tuple[Remedy, ...]]]:
    """Each cell that has people but too few of some case, with their number, in words, and with merges."""
    shape = [len(levels) for levels in table.levels.values()]
    for cell in np.flatnonzero((table.counts.min(axis=0) < FEWEST_IN_CELL) & (table.people > 0)).tolist():
        places = list(zip(table.levels.items(), np.unravel_index(cell, shape), strict=True))
        where = " and ".join(f"{name} = {levels[place]!r}" for (name, levels), place in places)
        rarest = int(table.counts[:, cell].argmin())
        number, cases = round(table.counts[rarest, cell]), table.cases[rarest]
        (name, levels), place = places[0]
        text = f"{where} has {number or 'no'} {cases.one if number == 1 else cases.several}"
        yield number, text, merges_of(name, levels, int(place))


def codes_as_numbers(diagnostics: Diagnostics[Model]) -> Finding | None:
    if (columns := diagnostics.possible_codes()) is None:
        return None
    doubts, untested = {}, []
    for name, values in columns.items():
        start = f"{name} takes {len(values)} whole values from {label_of(values[0])} to {label_of(values[-1])}"
        # The line fits the two ends, so only the inner values need dummies.
        added = diagnostics.with_dummies(name, values[1:-1])
        p_value = np.nan if added is None else score_test(diagnostics.fitted, added).p_value
        if p_value < _STRAIGHT_LINE_LEVEL / len(columns):
            doubts[name] = f"{start}, and the outcome does not follow them in a straight line ({p_words(p_value)})"
        elif _NOMINAL.search(name):
            doubts[name] = f"{start}, and its name suggests categories"
        elif np.isnan(p_value):
            untested.append(name)
    if not doubts and not untested:
        return Finding(OK, "No numeric predictor looks like a set of category codes.")
    advice = f"If these are categories or unequal steps, write C({next(iter(doubts or untested))})."
    if doubts:
        return Finding(WARNING, first_few(list(doubts.values())) + ".", advice, tuple(map(as_categories, doubts)))
    return Finding(NOT_RUN, f"Few values, but no test of a straight line: {first_few(untested)}.", advice)


def events_per_parameter(diagnostics: Diagnostics[Model]) -> Finding | None:
    if not (equations := diagnostics.cases_per_slope()):
        return None
    count, cases, slopes = min(equations, key=lambda equation: equation.total / equation.slopes)
    finding = f"{count:,.0f} {cases} for {slopes:,} {'slope' if slopes == 1 else 'slopes'}: {count / slopes:,.1f} each."
    if count >= FEWEST_EVENTS * slopes:
        return Finding(OK, finding)
    remedy = f"Use fewer terms or merge rare levels{_or_firth(diagnostics)}."
    return Finding(WARNING, finding, f"Under {FEWEST_EVENTS}, the model tends to fit noise. {remedy}")


def inflation(diagnostics: Diagnostics[Model]) -> Finding | None:
    if not (factors := sorted(diagnostics.variance_inflation().items(), key=lambda pair: -pair[1])):
        return None
    if not (high := [f"{name} {factor:,.1f}" for name, factor in factors if factor > MOST_INFLATION]):
        name, largest = factors[0]
        return Finding(OK, f"The largest factor is {largest:.1f}, for {name}.")
    advice = "Their separate coefficients are imprecise. Drop or combine some, or test them together with `wald`."
    return Finding(WARNING, f"Predictors overlap, with factors over {MOST_INFLATION}: {first_few(high)}.", advice)


def influential_rows(diagnostics: Diagnostics[Model]) -> Finding | None:
    if not (distances := diagnostics.cooks_distances()):
        return None
    if not (high := [f"row {row:,} ({distance:,.2f})" for distance, row in distances if distance > MOST_DISTANCE]):
        return Finding(OK, f"The largest Cook's distance is {distances[0][0]:.2g}.")
    finding = f"Cook's distance is over {MOST_DISTANCE} in {first_few(high, len(high))}, counting rows from 1."
    return Finding(WARNING, finding, "Check these rows for errors, and see whether a fit without them agrees.")


CHECKS: dict[str, Callable[[Diagnostics[Model]], Finding | None]] = {
    "Estimates": finite_estimates,
    "Clusters": clusters,
    "Sparse cells": sparse_cells,
    "Codes as numbers": codes_as_numbers,
    "Events per parameter": events_per_parameter,
    "Variance inflation": inflation,
    "Influential rows": influential_rows,
}
