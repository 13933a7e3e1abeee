"""What goes into a fit's report, section by section."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from polytome.api.presenting import table
from polytome.inference.diagnostics.measures import MEASURE_LABELS
from polytome.inference.effects.variables import term_columns
from polytome.models.fitted import Fitted
from polytome.report.page import Part, Picture, attempt, render
from polytome.report.summary import measure_cell
from polytome.report.tables.numbers import percent
from polytome.report.tables.table import Cell, Row, Table, labels
from polytome.report.words import wording
from polytome.report.words.explain import CAUTION

if TYPE_CHECKING:
    from polytome.api.fit import Fit

_MOST_PREDICTORS = 8
_MOST_SENTENCES = 200


def report_page(fit: Fit, fitted: Fitted[Any], title: str | None, level: float, exponentiate: bool) -> str:
    interval = f"{percent(level)} intervals"
    slopes = any(term not in (None, "Intercept") for term in fitted.model.parameters.terms)

    def picture(what: str, caption: str, plot: Any, **options: Any) -> list[Part]:
        return attempt(what, lambda: [Picture.of(plot(level=level, **options), caption)])

    model: list[Part] = [replace(fit.summary(level=level, exponentiate=exponentiate), title="")]
    effects: list[Part] = []
    predictions: list[Part] = []
    if slopes:
        caption = f"{wording.estimate_name(fitted, exponentiate)}s, with {interval}."
        model += picture("The plot of coefficients", caption, fit.plot_coef, exponentiate=exponentiate)
        effects = attempt("Marginal effects", partial(_effects, fit, fitted, level))
    if slopes and wording.reading(fitted) == "nominal" and len(fit.outcomes) > 2:
        caption = "Every pair of outcomes: the further apart two are, the more the predictor tells them apart."
        model += picture("The odds-ratio plot", caption, fit.plot_odds)
    columns = term_columns(fitted.model) if wording.reading(fitted) != "choice" else []
    for name in columns[:_MOST_PREDICTORS]:
        spoken = fitted.labels.get(name, name)
        caption = f"By {spoken}: averages over the rows used, with {spoken} set to each value."
        predictions += picture(f"Predictions by {spoken}", caption, fit.plot_predictions, x=name)
    if len(columns) > _MOST_PREDICTORS:
        predictions.append(f"These are the first {_MOST_PREDICTORS} predictors. plot_predictions draws any other.")
    quality = attempt("Measures of fit", partial(_measures, fit))
    if wording.is_count(fitted):
        caption = "Observed frequencies hang from the expected ones. A bar that ends off the zero line shows a misfit."
        quality += picture("The rootogram", caption, fit.plot_fit)
    elif slopes:
        caption = "Groups of rows with like predictions. In a model that fits, the points lie along the dashed line."
        quality += picture("The calibration plot", caption, fit.plot_fit)
    sections = {
        "Model": model,
        "Marginal effects": effects,
        "Predictions": predictions,
        "In words": attempt("The explanation", partial(_sentences, fit, level)),
        "Fit": quality,
        "Diagnostics": attempt("Diagnostics", partial(_checks, fit)),
        "Data": attempt("The data summary", lambda: fit.describe().tables()),
    }
    return render(title or f"{fitted.model.title} of {wording.outcome_name(fitted)}", fit.formula, sections)


def _effects(fit: Fit, fitted: Fitted[Any], level: float) -> Iterator[Part]:
    frame = fit.marginal_effects(level=level)
    yield f"The average change in the predicted {wording.response_name(fitted)}, for one unit more of a predictor."
    yield table(frame, level=level, stats=())
    caption = f"Average marginal effects, with {percent(level)} intervals."
    yield from attempt("Their plot", lambda: [Picture.of(fit.plot_effects(frame, level=level), caption)])


def _measures(fit: Fit) -> Iterator[Part]:
    measures = fit.stats().dropna().items()
    rows = (Row((Cell(MEASURE_LABELS.get(key, key)), measure_cell(key, value))) for key, value in measures)
    yield Table((Row(labels("Measure", "Value")),), tuple(rows), (False, True))


def _checks(fit: Fit) -> Iterator[Part]:
    """As paragraphs, which a narrow screen shows better than a table of sentences."""
    found = fit.diagnose().table()
    yield f"{found.title}."
    yield [(f"{check.text}: {verdict.text}", text.text) for check, verdict, text in (row.cells for row in found.rows)]


def _sentences(fit: Fit, level: float) -> Iterator[Part]:
    explanation = fit.explain(level=level)
    yield CAUTION
    yield list(zip(explanation.labels, explanation, strict=True))[:_MOST_SENTENCES]
    if len(explanation) > _MOST_SENTENCES:
        yield f"These are the first {_MOST_SENTENCES} of {len(explanation):,} sentences. explain() gives them all."
