"""What goes into a fit's report, section by section."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from polytome.data.atomic_write import atomic_write
from polytome.design.numbering import INTERCEPT
from polytome.errors import OptionError, listing
from polytome.inference.diagnostics.measures import MEASURE_LABELS, all_measures
from polytome.inference.effects.variables import term_columns
from polytome.inference.specific.random_effects import effect_table, intraclass_table
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.report.checks.run import Diagnosis, diagnose
from polytome.report.comparison.body import Contents, comparison_table
from polytome.report.comparison.figures import figures_for
from polytome.report.describe import describe_rows
from polytome.report.estimates.of_frame import from_frame
from polytome.report.in_words import (
    MOST_LEVELS,
    Statement,
    coefficient_statements,
    comparable_effects,
    statements,
    too_wide,
)
from polytome.report.page.overview import overview
from polytome.report.page.render import Absent, PagePart, Picture, attempt, attempt_one, render
from polytome.report.plots.caterpillar import caterpillar_plot
from polytome.report.plots.of_fit import plot_coef, plot_effects, plot_fit, plot_odds, plot_predictions
from polytome.report.plots.of_results import Look
from polytome.report.results import result_table
from polytome.report.summary import measure_cell, summary_table
from polytome.report.tables.table import Cell, Row, Table, labels

_MOST_PREDICTORS = 8
# The largest plot, in pixels, that stays legible beside the text of the first screen.
_TALLEST, _WIDEST = 560, 860
_PER_SD = "A number rises by one standard deviation (SD), and a level is compared with its reference."


def write_report(
    fitted: Fitted[Model], path: str | os.PathLike[str], title: str | None, level: float, exponentiate: bool
) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise OptionError(f"A report is an HTML page, so end the name {os.fspath(path)!r} with '.html'.")
    with atomic_write(path) as temporary:
        temporary.write_bytes(_page(fitted, title, level, exponentiate).encode())


def _page(fitted: Fitted[Model], title: str | None, level: float, exponentiate: bool) -> str:
    effects = attempt_one("Marginal effects", partial(comparable_effects, fitted, level))
    diagnosis = attempt_one("Diagnostics", partial(diagnose, fitted))
    found: list[Statement] = []
    of_effects: list[PagePart] = [effects] if isinstance(effects, Absent) else []
    beside: list[PagePart] = []
    if isinstance(effects, pd.DataFrame):
        found = statements(fitted, effects, level)
        of_effects = attempt("Marginal effects", partial(_effects_table, fitted, effects, level))
        picture = _effects_picture(fitted, effects, level)
        (beside if _fits_first_screen(picture) else of_effects).extend(picture)
    elif isinstance(effects, Absent):
        found = coefficient_statements(fitted, level)
    if wide := too_wide(fitted.model):
        of_effects.append(f"Left out, for having over {MOST_LEVELS:,} levels: {listing(wide)}. See marginal_effects().")
    sections = {
        "Model": list(_model(fitted, level, exponentiate)),
        "Groups": list(_groups(fitted, level)),
        "In words": list(_sentences(found)),
        "Marginal effects": of_effects,
        "Predictions": list(_predictions(fitted, level)),
        "Fit": list(_fit(fitted, level)),
        "Diagnostics": [diagnosis] if isinstance(diagnosis, Absent) else list(_checks(diagnosis)),
        "Data": attempt("The data summary", lambda: describe_rows(fitted).tables()),
    }
    first = overview(fitted, found, None if isinstance(diagnosis, Absent) else diagnosis)
    title = title or f"{fitted.wording.outcome_name}: {fitted.model.title}"
    return render(title, fitted.model.specification.formula, first, beside, sections)


def _fits_first_screen(parts: list[PagePart]) -> bool:
    return all(isinstance(part, Picture) and part.height <= _TALLEST and part.width <= _WIDEST for part in parts)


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


def _groups(fitted: Fitted[Model], level: float) -> Iterator[PagePart]:
    if "random_effects" not in fitted.model.offers:
        return
    yield fitted.wording.reading_note
    yield from attempt("The intraclass correlation", partial(_intraclass, fitted, level))
    caption = "Each group's likeliest effect, with its interval. The groups are not named here."
    yield from _picture(
        "The plot of random effects",
        caption,
        lambda: caterpillar_plot(effect_table(fitted, level), level, None, with_names=False),
    )


def _intraclass(fitted: Fitted[Model], level: float) -> Iterator[PagePart]:
    yield result_table(intraclass_table(fitted, level))
    yield "This is the share of the variation left by the predictors that two observations of one group have in common."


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


def _effects_table(fitted: Fitted[Model], effects: pd.DataFrame, level: float) -> Iterator[PagePart]:
    yield f"The average change in the predicted {fitted.wording.prediction}. {_PER_SD}"
    figures = figures_for("long", None, True, "se", level)
    yield comparison_table([from_frame(effects, level, reference=True)], [None], figures, Contents(stats=()))


def _effects_picture(fitted: Fitted[Model], effects: pd.DataFrame, level: float) -> list[PagePart]:
    caption = f"Average marginal effects. {_PER_SD}"
    return _picture("The plot of effects", caption, partial(plot_effects, fitted, Look(level), effects))


def _measures(fitted: Fitted[Model]) -> Iterator[PagePart]:
    measures = all_measures(fitted).dropna().items()
    rows = (Row((Cell(MEASURE_LABELS.get(key, key)), measure_cell(key, value))) for key, value in measures)
    yield Table((Row(labels("Measure", "Value")),), tuple(rows), (False, True))


def _checks(diagnosis: Diagnosis) -> Iterator[PagePart]:
    """As paragraphs, which a narrow screen shows better than a table of sentences."""
    found = diagnosis.table()
    yield f"{found.title}."
    yield [(f"{check.text}: {verdict.text}", text.text) for check, verdict, text in (row.cells for row in found.rows)]


def _sentences(found: list[Statement]) -> Iterator[PagePart]:
    if not found:
        return
    yield [(each.label, each.sentence + ("" if each.clear else " This may be chance.")) for each in found]
    yield "The other predictors stay as they are. explain() reads each coefficient."
