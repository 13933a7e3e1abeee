"""A fit's coefficients, or those of each term alone, as lines and columns."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from polytome.arrays import Bools
from polytome.inference.coefficients import coefficient_table
from polytome.inference.unadjusted import Unadjusted
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.replicates import PERCENTILE_NOTE
from polytome.models.wording import Wording
from polytome.report.estimates.base import REFERENCE, EstimateRow, Estimates, Line, Place
from polytome.report.labels import (
    TermPart,
    coefficient_pieces,
    reference_levels,
    used_labels,
)


def coefficient_entries(coefficients: pd.DataFrame) -> list[EstimateRow]:
    columns = [coefficients[name].tolist() for name in EstimateRow._fields]
    return list(map(EstimateRow._make, zip(*columns, strict=True)))


def at_limit_of_model(fitted: Fitted[Model]) -> Bools:
    """Which parameters are infinite with no separation, as where a negative binomial becomes the logarithmic series."""
    unseparated = [np.isfinite(each.estimate.values(each.model.parameters.loadings)) for each in fitted.completions]
    return np.all(unseparated, axis=0) & ~np.isfinite(fitted.values(fitted.model.parameters.loadings))


def interval_notes(coefficients: pd.DataFrame) -> tuple[str, ...]:
    """What to say of a coefficient table whose intervals are not all Wald's."""
    kinds = set(coefficients.get("interval", ()))
    if "percentile" in kinds:
        return (PERCENTILE_NOTE,)
    if "profile" not in kinds:
        return ()
    note = "Intervals and p-values come from the profile likelihood"
    if "wald" not in kinds:
        return (f"{note}.",)
    return (f"{note}, except in the rows where the column `interval` of coef() says wald.",)


def from_fit(
    fitted: Fitted[Model],
    level: float,
    exponentiate: bool,
    reference: bool = False,
    only: Collection[tuple[str | None, str]] | None = None,
) -> Estimates:
    """`only` has the equation and name of each coefficient to keep."""
    frame = coefficient_table(fitted, level, exponentiate)
    parameters = fitted.model.parameters
    places = _places(fitted.wording, parameters.equations)
    # What belongs to no equation stands in the first column.
    shared = Place(next((place.column for place in places.values()), ""))
    references = reference_levels(fitted) if reference else {}
    columns: dict[str, dict[Line, EstimateRow]] = {}
    aliases: dict[Line, tuple[str, ...]] = {}
    curved = set()
    for row, (pieces, entry) in enumerate(zip(coefficient_pieces(fitted), coefficient_entries(frame), strict=True)):
        equation, term, name = parameters.equations[row], parameters.terms[row], parameters.names[row]
        if only is not None and (equation, name) not in only:
            continue
        place = shared if equation is None else places[equation]
        column = columns.setdefault(place.column, {})
        line = Line(pieces, place.section)
        if term is None:
            line = Line(pieces, parameters.roles[row].heading, ancillary=True)
        first = references.get(pieces[0].variable)
        if line.is_level and first is not None:
            column.setdefault(line._replace(pieces=(TermPart(pieces[0].variable, first),)), REFERENCE)
        column[line] = entry
        aliases[line] = (name, term or name)
        if not parameters.roles[row].per_unit:
            curved.add(line)
    notes = interval_notes(frame)
    return Estimates(
        columns or {"": {}},
        fitted.model.title,
        used_labels(fitted),
        fitted,
        aliases,
        notes,
        places=places,
        variables=fitted.model.schema.variables,
        ratio=exponentiate,
        not_per_unit=frozenset(curved),
    )


def from_unadjusted(
    found: Unadjusted, shown: Collection[tuple[str | None, str]], level: float, exponentiate: bool, reference: bool
) -> Estimates:
    parts = []
    for fitted, terms in found.crude:
        own = fitted.model.parameters
        rows = zip(own.equations, own.names, own.terms, strict=True)
        keys = {(equation, name) for equation, name, term in rows if term in terms}
        parts.append(from_fit(fitted, level, exponentiate, reference, keys.intersection(shown)))
    places = _places(found.full.wording, found.full.model.parameters.equations)
    columns: dict[str, dict[Line, EstimateRow]] = {place.column: {} for place in places.values()}
    for part in parts:
        for heading, entries in part.columns.items():
            columns.setdefault(heading, {}).update(entries)
    return replace(
        parts[0],
        columns={heading: entries for heading, entries in columns.items() if entries},
        title="Unadjusted",
        labels=used_labels(found.full),
        fitted=found.full,
        aliases={line: names for part in parts for line, names in part.aliases.items()},
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        places=places,
        variables=found.full.model.schema.variables,
        not_per_unit=frozenset(line for part in parts for line in part.not_per_unit),
        crude=tuple(crude.fitted for crude in found.crude),
    )


def _places(wording: Wording, equations: Iterable[str | None]) -> dict[str, Place]:
    names = {equation: wording.equation(equation).name for equation in dict.fromkeys(equations) if equation is not None}
    if wording.side_by_side:
        return {equation: Place(column=name) for equation, name in names.items()}
    return {equation: Place(section=name) for equation, name in names.items()}
