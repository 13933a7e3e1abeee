"""What goes into a fit's report, section by section."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from polytome.data.atomic_write import atomic_write
from polytome.design.schema import INTERCEPT
from polytome.errors import OptionError, listing
from polytome.inference.coefficients import coefficient_table
from polytome.inference.diagnostics.measures import MEASURE_LABELS, all_measures
from polytome.inference.effects.results import marginal_effects
from polytome.inference.effects.variables import Variable, term_columns
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.report.checks.run import diagnose
from polytome.report.comparison.body import Figures, comparison_table
from polytome.report.describe import describe_rows
from polytome.report.estimates import from_frame
from polytome.report.explain import CAUTION, explain
from polytome.report.page import PagePart, Picture, attempt, render
from polytome.report.plots.of_fit import plot_coef, plot_effects, plot_fit, plot_odds, plot_predictions
from polytome.report.plots.of_results import Look
from polytome.report.summary import measure_cell, summary_table
from polytome.report.tables.table import Cell, Row, Table, labels

_MOST_PREDICTORS = 8
_MOST_SENTENCES = 200
# The effects of a factor take memory in the square of its levels, and nobody reads so long a table.
_MOST_LEVELS = 1_000


def write_report(
    fitted: Fitted[Model], path: str | os.PathLike[str], title: str | None, level: float, exponentiate: bool
) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise OptionError(f"A report is an HTML page, so end the name {os.fspath(path)!r} with '.html'.")
    with atomic_write(path) as temporary:
        temporary.write_bytes(_page(fitted, title, level, exponentiate).encode())


def _page(fitted: Fitted[Model], title: str | None, level: float, exponentiate: bool) -> str:
    sections = {
        "Model": list(_model(fitted, level, exponentiate)),
        "Marginal effects": attempt("Marginal effects", partial(_effects, fitted, level)),
        "Predictions": list(_predictions(fitted, level)),
        "In words": attempt("The explanation", partial(_sentences, fitted, level)),
        "Fit": list(_fit(fitted, level)),
        "Diagnostics": attempt("Diagnostics", partial(_checks, fitted)),
        "Data": attempt("The data summary", lambda: describe_rows(fitted).tables()),
    }
    title = title or f"{fitted.model.title} of {fitted.wording.outcome_name}"
    return render(title, fitted.model.specification.formula, sections)


def _has_slopes(model: Model) -> bool:
    return any(term not in (None, INTERCEPT) for term in model.parameters.terms)


def _picture(what: str, caption: str, draw: Callable[[], Figure]) -> list[PagePart]:
    return attempt(what, lambda: [Picture.of(draw(), caption)])


def _model(fitted: Fitted[Model], level: float, exponentiate: bool) -> Iterator[PagePart]:
    yield replace(summary_table(fitted, level, exponentiate), title="")
    if not _has_slopes(fitted.model):
        return
    caption = f"{fitted.wording.estimate_name(exponentiate)}s."
    draw = partial(plot_coef, fitted, Look(level), exponentiate)
    yield from _picture("The plot of coefficients", caption, draw)
    # With two outcomes it would repeat the plot of coefficients.
    if "plot_odds" in fitted.model.offers and len(fitted.model.outcomes) > 2:
        caption = "Every pair of outcomes: the further apart two are, the more the predictor tells them apart."
        yield from _picture("The odds-ratio plot", caption, partial(plot_odds, fitted, Look(level)))


def _predictions(fitted: Fitted[Model], level: float) -> Iterator[PagePart]:
    wording = fitted.wording
    units = wording.observations or "rows"
    columns = [name for name in term_columns(fitted.model) if name != wording.equation_column]
    for name in columns[:_MOST_PREDICTORS]:
        label = wording.label(name)
        caption = f"By {label}: averages over the {units} used, with {label} set to each value."
        yield from _picture(f"Predictions by {label}", caption, partial(plot_predictions, fitted, Look(level), name))
    if len(columns) > _MOST_PREDICTORS:
        yield f"These are the first {_MOST_PREDICTORS} predictors. plot_predictions draws any other."


def _fit(fitted: Fitted[Model], level: float) -> Iterator[PagePart]:
    yield from attempt("Measures of fit", partial(_measures, fitted))
    draw = partial(plot_fit, fitted, Look(level))
    if "rootogram" in fitted.model.offers:
        caption = "Observed frequencies hang from the expected ones. A bar that ends off the zero line shows a misfit."
        yield from _picture("The rootogram", caption, draw)
    elif _has_slopes(fitted.model):
        caption = "Groups of rows with like predictions. In a model that fits, the points lie along the dashed line."
        yield from _picture("The calibration plot", caption, draw)


def _effects(fitted: Fitted[Model], level: float) -> Iterator[PagePart]:
    if not _has_slopes(fitted.model):
        return
    columns = term_columns(fitted.model)
    wide = [name for name in columns if len(Variable(name, fitted.model).levels) > _MOST_LEVELS]
    if wide:
        yield f"Left out, for having over {_MOST_LEVELS:,} levels: {listing(wide)}. marginal_effects() gives them."
    shown = [name for name in columns if name not in wide] if wide else None
    if shown == []:
        return
    frame = marginal_effects(fitted, shown, level=level)
    yield f"The average change in the predicted {fitted.wording.prediction}, for one unit more of a predictor."
    figures = Figures.of(None, True, "se", level)
    yield comparison_table([from_frame(frame, level, reference=True)], [None], figures, stats=())
    caption = "Average marginal effects."
    yield from _picture("Their plot", caption, partial(plot_effects, fitted, Look(level), frame))


def _measures(fitted: Fitted[Model]) -> Iterator[PagePart]:
    measures = all_measures(fitted).dropna().items()
    rows = (Row((Cell(MEASURE_LABELS.get(key, key)), measure_cell(key, value))) for key, value in measures)
    yield Table((Row(labels("Measure", "Value")),), tuple(rows), (False, True))


def _checks(fitted: Fitted[Model]) -> Iterator[PagePart]:
    """As paragraphs, which a narrow screen shows better than a table of sentences."""
    found = diagnose(fitted).table()
    yield f"{found.title}."
    yield [(f"{check.text}: {verdict.text}", text.text) for check, verdict, text in (row.cells for row in found.rows)]


def _sentences(fitted: Fitted[Model], level: float) -> Iterator[PagePart]:
    explanation = explain(fitted, coefficient_table(fitted, level), level)
    yield CAUTION
    yield list(zip(explanation.labels, explanation, strict=True))[:_MOST_SENTENCES]
    if len(explanation) > _MOST_SENTENCES:
        yield f"These are the first {_MOST_SENTENCES} of {len(explanation):,} sentences. explain() gives them all."
