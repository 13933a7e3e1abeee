"""The table that `print(fit)` shows."""

import math
from collections.abc import Iterator
from typing import Any

from polytome.errors import PolytomeError
from polytome.inference.coefficients import coefficient_table
from polytome.inference.diagnostics.measures import MEASURE_LABELS, criteria, headline_measures, overall_test_name
from polytome.models.fitted import Fitted
from polytome.report.tables.numbers import Precision, count_cell, p_cell, percent, statistic_cell
from polytome.report.tables.table import Cell, Row, Table, heading, labels
from polytome.report.words import wording
from polytome.report.words.labels import reference_levels

_MOST_LISTED = 30
_MARKS = {
    "infinite": "inf: the likelihood rises for ever as this coefficient grows, so it has no error or interval.",
    "undetermined": "undetermined: every value fits the data equally well.",
}


def summary_table(
    fitted: Fitted[Any],
    level: float = 0.95,
    exponentiate: bool = False,
    digits: int | None = None,
    intervals: str | None = None,
) -> Table:
    frame = coefficient_table(fitted, level, exponentiate, intervals)
    letter = "z" if fitted.variance.df is None else "t"
    estimate = wording.estimate_name(fitted, exponentiate)
    header = labels("", estimate, "Std. error", letter, f"P>|{letter}|", f"[{percent(level)}", "interval]")
    notes = [
        *fitted.notes,
        *wording.interval_notes(frame),
        *(text for status, text in _MARKS.items() if (frame["status"] == status).any()),
    ]
    if exponentiate and None in fitted.model.parameters.terms:
        notes.append(f"Under {wording.ancillary_name(fitted)!r}, values are not exponentiated.")
    return Table(
        (Row(header),),
        tuple(_rows(fitted, frame, Precision.given(digits, 4))),
        (False, *[True] * 6),
        f"{fitted.model.title}: {fitted.model.specification.formula}",
        tuple(facts(fitted)),
        tuple(_measures(fitted)),
        tuple(f"Note: {note}" for note in notes),
    )


def _rows(fitted: Fitted[Any], frame: Any, precision: Precision) -> Iterator[Row]:
    parameters = fitted.model.parameters
    sections: dict[str, list[Any]] = {}
    figures = frame.assign(unestimable=fitted.variance.cannot_estimate(parameters.loadings)).itertuples()
    for equation, term, row in zip(parameters.equations, parameters.terms, figures, strict=True):
        sections.setdefault(_section(fitted, equation, term), []).append(row)
    for name, rows in sorted(sections.items(), key=lambda item: item[0] == wording.ancillary_name(fitted)):
        if name:
            yield heading(name, 7)
        for row in rows:
            yield Row((Cell(row.term), *_figures(row, precision)), indent=int(bool(name)))


def _section(fitted: Fitted[Any], equation: str | None, term: str | None) -> str:
    if equation is None:
        return wording.ancillary_name(fitted) if term is None else ""
    if wording.has_two_parts(fitted):
        return f"{equation}: {wording.equation_name(fitted, equation)}".replace("count: Count", "count")
    return f"{equation} vs {fitted.model.base}" if fitted.model.base else wording.equation_name(fitted, equation)


def _figures(row: Any, precision: Precision) -> tuple[Cell, ...]:
    if row.status in ("aliased", "undetermined"):
        return (Cell(f"({row.status})", span=2), *[Cell()] * 4)
    error = row.std_error
    if math.isnan(error):
        reason = "no error" if row.unestimable else "at bound"
        mark = Cell("(infinite)" if row.status == "infinite" else f"({reason})")
        return precision.cell(row.estimate), mark, *[Cell()] * 4
    ends = precision.interval(row.conf_low, row.conf_high, error)
    return (
        precision.cell(row.estimate, error),
        precision.cell(error),
        statistic_cell(row.statistic),
        p_cell(row.p_value),
        *ends,
    )


def _listed(names: tuple[str, ...], joint: str) -> str:
    if len(names) <= _MOST_LISTED:
        return joint.join(names)
    return joint.join([*names[: _MOST_LISTED - 1], f"({len(names) - _MOST_LISTED:,} more)", names[-1]])


def _outcome_facts(fitted: Fitted[Any]) -> Iterator[tuple[str, str]]:
    model, reading = fitted.model, wording.reading(fitted)
    name = wording.outcome_name(fitted, labelled=False)
    name += f" ({fitted.labels[name]})" if fitted.labels.get(name, name) != name else ""
    if reading == "choice":
        yield "Outcome", name
        yield "Alternatives", _listed(model.outcomes, ", ")
    elif reading == "successes":
        yield "Outcome", f"{name}, successes out of {model.outcome.trials}"
    elif model.outcomes:
        yield "Outcome", f"{name}: {_listed(model.outcomes, ' < ' if reading == 'ordinal' else ', ')}"
    else:
        yield "Outcome", name
    if model.base is not None:
        yield "Base alternative" if reading == "choice" else "Base outcome", model.base
    if reading == "binary":
        yield "Event", f"{model.outcome.labels[1]} (against {model.outcome.labels[0]})"
    if reading == "ordinal":
        yield "Direction", "a positive coefficient favours higher outcomes"
    if size := getattr(getattr(model, "family", None), "size", None):
        yield "Dispersion", f"size fixed at {size:g} (alpha = {1 / size:.4g})"
    if reading != "choice":
        return
    if nests := model.options.nests:
        yield "Nests", "; ".join(f"{nest}: {', '.join(map(str, members))}" for nest, members in nests.items())
    if random := model.options.random:
        yield "Random terms", ", ".join(f"{term} ({kind})" for term, kind in random.items())
    for option in ("panel", "draws"):
        if value := getattr(model.options, option):
            yield option.capitalize(), str(value)


def facts(fitted: Fitted[Any]) -> Iterator[tuple[str, str]]:
    """What was fitted to which rows, and how."""
    spec, row_counts, schema = fitted.model.specification, fitted.row_counts, fitted.model.schema
    yield from _outcome_facts(fitted)
    if references := reference_levels(fitted):
        yield "Reference levels", ", ".join(f"{name} = {level}" for name, level in references.items())
    columns = dict.fromkeys(column for variable in schema.variables.values() for column in variable.columns)
    if labelled := [f"{name} = {fitted.labels[name]}" for name in columns if fitted.labels.get(name, name) != name]:
        yield "Variables", "; ".join(labelled)
    size = count_cell(fitted.nobs).text + " choice sets" * (wording.reading(fitted) == "choice")
    size += f" in {row_counts.used:,} rows" * (fitted.nobs != row_counts.used)
    if fitted.people != fitted.nobs:
        size += (
            f", which count {count_cell(fitted.people).text} {'trials' if fitted.model.outcome.trials else 'people'}"
        )
    yield "Observations", size
    if spec.subset:
        yield fitted.variance.subset_name, spec.subset
    if dropped := row_counts.dropped():
        yield "Left out", "; ".join(dropped)
    for index, note in enumerate(row_counts.notes):
        yield "" if index else "Reading", note
    if spec.weights:
        yield "Weights", f"{spec.weighting}, total {count_cell(row_counts.weight).text}"
    for role in ("exposure", "offset"):
        if column := getattr(spec, role):
            yield role.capitalize(), column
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


def known_measures(fitted: Fitted[Any]) -> dict[str, float]:
    """A fit that has been parted from its rows may not know its null model, and still prints."""
    try:
        return headline_measures(fitted)
    except PolytomeError:
        return {"nobs": fitted.nobs, "parameters": fitted.rank, "loglik": fitted.loglik, **criteria(fitted)}


def _measures(fitted: Fitted[Any]) -> Iterator[tuple[str, Cell]]:
    found = {key: value for key, value in known_measures(fitted).items() if not math.isnan(value)}
    pseudo = fitted.weighting.by_sampling
    first = ("r_squared", "adj_r_squared", "sigma") if "sigma" in found else ("loglik", "null_loglik", "mcfadden")
    for key in filter(found.__contains__, first):
        name = "Pseudo-R² (McFadden)" if key == "mcfadden" else measure_name(key, pseudo)
        yield name, Precision(4, key == "sigma").cell(found[key])
    if "model_statistic" in found:
        dfs = ", ".join(f"{found[key]:.10g}" for key in ("model_df", "model_df_residual") if key in found)
        test = overall_test_name(fitted)
        yield f"{test}({dfs})", statistic_cell(found["model_statistic"])
        yield f"Prob > {test.split()[-1]}", p_cell(found["model_p_value"])
    yield "Parameters", count_cell(found["parameters"])
    for key in filter(found.__contains__, ("loglik", "aic", "bic")):
        if key not in first:
            yield measure_name(key, pseudo), Precision(3, False).cell(found[key])
