"""What goes into a fit's report, section by section."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from polytome.data.atomic_write import atomic_write
from polytome.errors import OptionError, listing
from polytome.inference.coefficients import coefficient_table
from polytome.inference.diagnostics.measures import MEASURE_LABELS, all_measures
from polytome.inference.effects.results import marginal_effects
from polytome.inference.effects.variables import Variable, term_columns
from polytome.models.fitted import Fitted
from polytome.report.checks.run import diagnose
from polytome.report.comparison import Figures, comparison_table
from polytome.report.describe import describe_rows
from polytome.report.estimates import from_frame
from polytome.report.page import Part, Picture, attempt, render
from polytome.report.plots.of_fit import plot_coef, plot_effects, plot_fit, plot_odds, plot_predictions
from polytome.report.summary import measure_cell, summary_table
from polytome.report.tables.numbers import percent
from polytome.report.tables.table import Cell, Row, Table, labels
from polytome.report.words import wording
from polytome.report.words.explain import CAUTION, explain

_MOST_PREDICTORS = 8
_MOST_SENTENCES = 200
# The effects of a factor take memory in the square of its levels, and nobody reads so long a table.
_MOST_LEVELS = 1_000


def write_report(
    fitted: Fitted[Any], path: str | os.PathLike[str], title: str | None, level: float, exponentiate: bool
) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise OptionError(f"A report is an HTML page, so end the name {os.fspath(path)!r} with '.html'.")
    with atomic_write(path) as temporary:
        temporary.write_bytes(_page(fitted, title, level, exponentiate).encode())


def _page(fitted: Fitted[Any], title: str | None, level: float, exponentiate: bool) -> str:
    interval = f"{percent(level)} intervals"
    slopes = any(term not in (None, "Intercept") for term in fitted.model.parameters.terms)

    def picture(what: str, caption: str, plot: Any, **options: Any) -> list[Part]:
        return attempt(what, lambda: [Picture.of(plot(fitted, level=level, **options), caption)])

    model: list[Part] = [replace(summary_table(fitted, level, exponentiate, None, None), title="")]
    effects: list[Part] = []
    predictions: list[Part] = []
    if slopes:
        caption = f"{wording.estimate_name(fitted, exponentiate)}s, with {interval}."
        model += picture("The plot of coefficients", caption, plot_coef, exponentiate=exponentiate)
        effects = attempt("Marginal effects", partial(_effects, fitted, level))
    if slopes and wording.reading(fitted) == "nominal" and len(fitted.model.outcomes) > 2:
        caption = "Every pair of outcomes: the further apart two are, the more the predictor tells them apart."
        model += picture("The odds-ratio plot", caption, plot_odds)
    columns = term_columns(fitted.model) if wording.reading(fitted) != "choice" else []
    for name in columns[:_MOST_PREDICTORS]:
        spoken = fitted.labels.get(name, name)
        caption = f"By {spoken}: averages over the rows used, with {spoken} set to each value."
        predictions += picture(f"Predictions by {spoken}", caption, plot_predictions, x=name)
    if len(columns) > _MOST_PREDICTORS:
        predictions.append(f"These are the first {_MOST_PREDICTORS} predictors. plot_predictions draws any other.")
    quality = attempt("Measures of fit", partial(_measures, fitted))
    if wording.is_count(fitted):
        caption = "Observed frequencies hang from the expected ones. A bar that ends off the zero line shows a misfit."
        quality += picture("The rootogram", caption, plot_fit)
    elif slopes:
        caption = "Groups of rows with like predictions. In a model that fits, the points lie along the dashed line."
        quality += picture("The calibration plot", caption, plot_fit)
    sections = {
        "Model": model,
        "Marginal effects": effects,
        "Predictions": predictions,
        "In words": attempt("The explanation", partial(_sentences, fitted, level)),
        "Fit": quality,
        "Diagnostics": attempt("Diagnostics", partial(_checks, fitted)),
        "Data": attempt("The data summary", lambda: describe_rows(fitted).tables()),
    }
    return render(
        title or f"{fitted.model.title} of {wording.outcome_name(fitted)}", fitted.model.specification.formula, sections
    )


def _effects(fitted: Fitted[Any], level: float) -> Iterator[Part]:
    columns = term_columns(fitted.model)
    wide = [name for name in columns if len(Variable(name, fitted.model).levels) > _MOST_LEVELS]
    if wide:
        yield f"Left out, for having over {_MOST_LEVELS:,} levels: {listing(wide)}. marginal_effects() gives them."
    shown = [name for name in columns if name not in wide] if wide else None
    if shown == []:
        return
    frame = marginal_effects(fitted, shown, level=level)
    yield f"The average change in the predicted {wording.response_name(fitted)}, for one unit more of a predictor."
    figures = Figures.of(None, True, "se", level)
    yield comparison_table([from_frame(frame, level, reference=True)], [None], figures, stats=())
    caption = f"Average marginal effects, with {percent(level)} intervals."
    yield from attempt("Their plot", lambda: [Picture.of(plot_effects(fitted, frame, level=level), caption)])


def _measures(fitted: Fitted[Any]) -> Iterator[Part]:
    measures = all_measures(fitted).dropna().items()
    rows = (Row((Cell(MEASURE_LABELS.get(key, key)), measure_cell(key, value))) for key, value in measures)
    yield Table((Row(labels("Measure", "Value")),), tuple(rows), (False, True))


def _checks(fitted: Fitted[Any]) -> Iterator[Part]:
    """As paragraphs, which a narrow screen shows better than a table of sentences."""
    found = diagnose(fitted).table()
    yield f"{found.title}."
    yield [(f"{check.text}: {verdict.text}", text.text) for check, verdict, text in (row.cells for row in found.rows)]


def _sentences(fitted: Fitted[Any], level: float) -> Iterator[Part]:
    explanation = explain(fitted, coefficient_table(fitted, level), level)
    yield CAUTION
    yield list(zip(explanation.labels, explanation, strict=True))[:_MOST_SENTENCES]
    if len(explanation) > _MOST_SENTENCES:
        yield f"These are the first {_MOST_SENTENCES} of {len(explanation):,} sentences. explain() gives them all."
