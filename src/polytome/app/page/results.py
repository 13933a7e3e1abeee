"""Running a plan, and its result as something to show."""

import base64
import io
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import pandas as pd
from markupsafe import Markup

import polytome as pt
from polytome.api import frontend
from polytome.api.guidance import Diagnosis, Problem, Statement
from polytome.app.analysis.calls import Runner
from polytome.app.analysis.plan import Plan

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STOPPED = Problem("The work was stopped.")
_MOST_ROWS = 400
"""On the page. A download has them all."""
_MOST_NAMES = 60
_PIXELS_PER_INCH, _DOTS_PER_INCH = 100, 160


@dataclass
class Outcome:
    key: str
    """That of the call which it answers."""
    fit_problems: list[Problem] = field(default_factory=list)
    view_problems: list[Problem] = field(default_factory=list)
    failure: Problem | None = None
    """The one among those that left no result."""
    refused_views: frozenset[str] | None = None
    html: Markup = field(default_factory=Markup)
    has_tables: bool = False
    picture: str = ""
    width: int = 0
    findings: list[Statement] | None = None
    checks: list[tuple[str, str, Problem]] = field(default_factory=list)
    """Each one's name, verdict and finding."""
    coefficients: list[str] = field(default_factory=list)
    """Their names, for a restriction."""
    shares: list[tuple[str, float]] = field(default_factory=list)
    """One person's probabilities."""


def problem_of(error: BaseException) -> Problem:
    """Any failure as a sentence."""
    if isinstance(error, frontend.Cancelled):
        return STOPPED
    if isinstance(error, pt.PolytomeError):
        return pt.problems(error)[0]
    if isinstance(error, MemoryError):
        return Problem("There is not enough memory. Use fewer rows or fewer terms.")
    if isinstance(error, OSError):
        return Problem(f"A file could not be read or written: {error.strerror or error}.")
    logging.getLogger(__name__).error("An unexpected error", exc_info=error)
    return Problem("Polytome could not do this, through a fault of its own. The terminal has the details.")


def warned(warnings: Iterable[Warning]) -> list[Problem]:
    return list({problem.text: problem for each in warnings for problem in pt.problems(each)}.values())


def outcome_of(runner: Runner, plan: Plan) -> Outcome:
    outcome = Outcome(plan.shown.key)
    problems = outcome.fit_problems
    try:
        if plan.fit:
            fit, warnings = runner.run(plan.fit)
            problems += warned(warnings)
            if isinstance(fit, pt.Fit):
                outcome.refused_views = frontend.refused_methods(fit)
                if plan.shown.function in ("wald", "linear_combination"):
                    outcome.coefficients = list(fit.vcov().index[:_MOST_NAMES])
        problems = outcome.view_problems
        value = runner.run(plan.shown).value
        problems += warned(each for call in plan.calls for each in runner.run(call).warnings)
        _show(value, outcome)
        if plan.shown.function == "predictions" and isinstance(value, pd.DataFrame):
            outcome.shares = _shares(value)
    except Exception as error:
        outcome.failure = problem_of(error)
        problems.insert(0, outcome.failure)
    return outcome


def tables_of(value: object, most_rows: int | None = None) -> list[frontend.Table]:
    if isinstance(value, frontend.Table):
        return [value]
    if isinstance(value, pd.Series):
        return [frontend.measures_table(value, "Measures of fit")]
    if isinstance(value, pd.DataFrame):
        rows = value.iloc[:most_rows]
        table = frontend.result_table(rows, None) if isinstance(rows, frontend.Result) else frontend.frame_table(rows)
        notes = [f"These are the first {len(rows):,} of {len(value):,} rows. A download has them all."]
        return [replace(table, notes=(*table.notes, *notes)) if len(rows) < len(value) else table]
    if isinstance(value, Diagnosis):
        return [value.table()]
    return list(value.tables()) if hasattr(value, "tables") else []


def picture_of(figure: "Figure", kind: str, dots_per_inch: int = _DOTS_PER_INCH) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=dots_per_inch, facecolor="white")
    return buffer.getvalue()


def _show(value: object, outcome: Outcome) -> None:
    tables = tables_of(value, _MOST_ROWS)
    outcome.has_tables = bool(tables)
    if isinstance(value, Diagnosis):
        warnings = iter(pt.problems(value))
        for row in value.frame.itertuples():
            problem = next(warnings) if row.verdict == "warning" else Problem(row.finding)
            outcome.checks.append((row.check, row.verdict, problem))
    elif tables:
        outcome.html = Markup("".join(frontend.as_html(table, styled=False) for table in tables))
    elif isinstance(value, list):
        outcome.findings = value
    elif hasattr(value, "_repr_html_") and not hasattr(value, "savefig"):
        outcome.html = Markup(f'<div class="sentences">{value._repr_html_()}</div>')
    else:
        _draw(value, outcome)


def _draw(value: object, outcome: Outcome) -> None:
    # Matplotlib is slow to import, and most results need none of it.
    from matplotlib.figure import Figure

    if not isinstance(value, Figure):
        outcome.html = Markup("<pre>{}</pre>").format(str(value))
        return
    outcome.picture = base64.b64encode(picture_of(value, "png")).decode()
    outcome.width = round(_PIXELS_PER_INCH * value.get_size_inches()[0])


def _shares(predictions: pd.DataFrame) -> list[tuple[str, float]]:
    """Only probabilities, with one row for each outcome, are drawn as bars."""
    if predictions.attrs.get("quantity") != "probability" or "outcome" not in predictions:
        return []
    if not predictions["outcome"].is_unique or predictions["estimate"].isna().any():
        return []
    # The one row of a binary model names no outcome.
    event = predictions.attrs.get("quantity_in_words", "probability")
    names = [event if pd.isna(name) else str(name) for name in predictions["outcome"]]
    return list(zip(names, predictions["estimate"], strict=True))
