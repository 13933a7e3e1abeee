"""The table that `print(fit)` shows."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from polytome.engine.variance.rubin import MISSING_INFORMATION
from polytome.errors import PolytomeError
from polytome.inference.coefficients import coefficient_table
from polytome.inference.diagnostics.measures import MEASURE_LABELS, criteria, headline_measures, overall_test_name
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.report.estimates.base import EstimateRow
from polytome.report.estimates.of_fit import coefficient_entries, interval_notes
from polytome.report.labels import reference_levels
from polytome.report.tables.numbers import Precision, count_cell, df_cell, p_cell, percent, share_cell, statistic_cell
from polytome.report.tables.table import Cell, Row, Table, heading, labels

_FIGURES = 6
"""The estimate, its error, statistic and p-value, and the ends of its interval."""
_FURTHER = {"df": ("df", df_cell), MISSING_INFORMATION: ("Missing info.", share_cell)}
"""The columns that some fits have after those, with their headings."""
_MARKS = {
    "infinite": "inf: the likelihood rises for ever as this coefficient grows, so it has no error or interval.",
    "undetermined": "undetermined: every value fits the data equally well.",
}


def summary_table(
    fitted: Fitted[Model],
    level: float = 0.95,
    exponentiate: bool = False,
    digits: int | None = None,
    intervals: str | None = None,
) -> Table:
    frame = coefficient_table(fitted, level, exponentiate, intervals)
    letter = "z" if fitted.variance.df is None else "t"
    estimate = fitted.wording.estimate_name(exponentiate)
    header = labels("", estimate, "Std. error", letter, f"P>|{letter}|", f"[{percent(level)}", "interval]")
    header += labels(*(_FURTHER[name][0] for name in _FURTHER if name in frame))
    notes = [
        *fitted.notes,
        *interval_notes(frame),
        *(text for status, text in _MARKS.items() if (frame["status"] == status).any()),
    ]
    if exponentiate:
        notes += [f"Under {name!r}, values are not exponentiated." for name in _ancillary_headings(fitted)]
    return Table(
        (Row(header),),
        tuple(_rows(fitted, frame, Precision.given(digits, 4))),
        (False, *[True] * (len(header) - 1)),
        f"{fitted.model.title}: {fitted.model.specification.formula}",
        tuple(facts(fitted)),
        tuple(_measures(fitted)),
        tuple(f"Note: {note}" for note in notes),
    )


def _ancillary_headings(fitted: Fitted[Model]) -> list[str]:
    """Those over the parameters that belong to no term, such as cut points."""
    parameters = fitted.model.parameters
    pairs = zip(parameters.terms, parameters.roles, strict=True)
    return list(dict.fromkeys(role.heading for term, role in pairs if term is None))


def _rows(fitted: Fitted[Model], coefficients: pd.DataFrame, precision: Precision) -> Iterator[Row]:
    parameters, wording = fitted.model.parameters, fitted.wording
    headings = {equation: wording.equation(equation).heading for equation in set(parameters.equations)}
    unestimable = np.broadcast_to(fitted.variance.cannot_estimate(parameters.loadings), len(coefficients))
    why_no_error = np.select([fitted.is_fixed(parameters.loadings), unestimable], ["fixed", "no error"], "at bound")
    if "df" in coefficients:
        # A parameter with no test and a normal interval, such as a standard deviation, has none to show.
        is_normal = np.isinf(coefficients["df"]) & coefficients["statistic"].isna()
        coefficients = coefficients.assign(df=coefficients["df"].mask(is_normal))
    further = [list(map(cell, coefficients[name])) for name, (_, cell) in _FURTHER.items() if name in coefficients]
    sections: dict[str, list[Row]] = {}
    for row, entry in enumerate(coefficient_entries(coefficients)):
        section, name = headings[parameters.equations[row]], parameters.names[row]
        if parameters.terms[row] is None:
            section = parameters.roles[row].heading
            if parameters.names.count(name) > 1:
                name = f"{parameters.equations[row]}: {name}"
        cells = (Cell(name), *_figures(entry, why_no_error[row], precision))
        cells += tuple(column[row] for column in further)
        sections.setdefault(section, []).append(Row(cells, indent=1 if section else 0))
    last = _ancillary_headings(fitted)
    for section in sorted(sections, key=lambda name: name in last):
        if section:
            yield heading(section, 1 + _FIGURES + len(further))
        yield from sections[section]


def _figures(entry: EstimateRow, why_no_error: str, precision: Precision) -> tuple[Cell, ...]:
    blanks = [Cell()] * (_FIGURES - 2)
    if entry.status in ("aliased", "undetermined"):
        return Cell(f"({entry.status})", span=2), *blanks
    if entry.status == "infinite":
        return precision.cell(entry.estimate), Cell("(infinite)"), *blanks
    error = entry.std_error
    if math.isnan(error):
        return precision.cell(entry.estimate), Cell(f"({why_no_error})"), *blanks
    return (
        precision.cell(entry.estimate, error),
        precision.cell(error),
        statistic_cell(entry.statistic),
        p_cell(entry.p_value),
        *precision.interval(entry.conf_low, entry.conf_high, error),
    )


def _observations(fitted: Fitted[Model]) -> str:
    wording, rows = fitted.wording, fitted.row_counts.used
    text = f"{count_cell(fitted.nobs).text} {wording.observations}".strip()
    if fitted.nobs != rows:
        text += f" in {rows:,} rows"
    if fitted.people != fitted.nobs:
        text += f", which count {count_cell(fitted.people).text} {wording.people}"
    return text


def facts(fitted: Fitted[Model]) -> Iterator[tuple[str, str]]:
    """What was fitted to which rows, and how."""
    spec, row_counts, schema = fitted.model.specification, fitted.row_counts, fitted.model.schema
    yield from fitted.wording.facts.items()
    if references := reference_levels(fitted):
        yield "Reference levels", ", ".join(f"{name} = {level}" for name, level in references.items())
    columns = dict.fromkeys(column for variable in schema.variables.values() for column in variable.columns)
    if labelled := [f"{name} = {fitted.labels[name]}" for name in columns if fitted.labels.get(name, name) != name]:
        yield "Variables", "; ".join(labelled)
    yield "Observations", _observations(fitted)
    if spec.subset:
        yield fitted.variance.subset_name, spec.subset
    if spec.sample:
        yield "Rows", f"those of the fit {spec.sample.formula}"
    if dropped := row_counts.dropped():
        yield "Left out", "; ".join(dropped)
    for index, note in enumerate(row_counts.notes):
        yield "" if index else "Reading", note
    if spec.weights:
        yield "Weights", f"{spec.weighting}, total {count_cell(row_counts.weight).text}"
    if spec.exposure:
        yield "Exposure", spec.exposure
    if spec.offset:
        yield "Offset", spec.offset
    if spec.penalty:
        yield "Penalty", "Firth"
    yield "Standard errors", fitted.variance.description


def measure_cell(key: str, value: float) -> Cell:
    if key.endswith("p_value"):
        return p_cell(value)
    if key in ("nobs", "people", "parameters", "correct", "clusters") or key.startswith("model_df"):
        return count_cell(value)
    if key.endswith(("loglik", "aic", "bic", "hqic", "statistic")):
        return Precision(2, False).cell(value)
    return Precision(3).cell(value) if key in ("sigma", "deviance") else Precision(3, False).cell(value)


def measure_name(key: str, pseudo: bool) -> str:
    return MEASURE_LABELS[key].replace("-likelihood", " pseudo-likelihood" if pseudo else "-likelihood")


def known_measures(fitted: Fitted[Model]) -> dict[str, float]:
    """A fit that has been parted from its rows may not know its null model, and still prints."""
    try:
        return headline_measures(fitted)
    except PolytomeError:
        return {"nobs": fitted.nobs, "parameters": fitted.rank, "loglik": fitted.loglik, **criteria(fitted)}


def _measures(fitted: Fitted[Model]) -> Iterator[tuple[str, Cell]]:
    found = {key: value for key, value in known_measures(fitted).items() if not math.isnan(value)}
    pseudo = fitted.weighting.by_sampling
    of_squares = ("r_squared", "adj_r_squared", "within_r_squared", "sigma")
    first = of_squares if "sigma" in found else ("loglik", "null_loglik", "mcfadden")
    for key in filter(found.__contains__, first):
        name = "Pseudo-R² (McFadden)" if key == "mcfadden" else measure_name(key, pseudo)
        yield name, Precision(4, key == "sigma").cell(found[key])
    if "model_statistic" in found:
        dfs = ", ".join(f"{round(found[key], 1):.10g}" for key in ("model_df", "model_df_residual") if key in found)
        test = overall_test_name(fitted)
        yield f"{test}({dfs})", statistic_cell(found["model_statistic"])
        yield f"Prob > {test.split()[-1]}", p_cell(found["model_p_value"])
    yield "Parameters", count_cell(found["parameters"])
    for key in filter(found.__contains__, ("loglik", "aic", "bic")):
        if key not in first:
            yield measure_name(key, pseudo), Precision(3, False).cell(found[key])
