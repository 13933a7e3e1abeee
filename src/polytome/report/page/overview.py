"""The report's first screen: what was found, and what needs attention."""

from collections.abc import Sequence
from dataclasses import dataclass

from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.wording import listed
from polytome.report.checks.findings import NOT_RUN
from polytome.report.checks.run import Diagnosis
from polytome.report.in_words import Statement

_MOST_FINDINGS = 4
_MOST_WARNINGS = 4
_MOST_NAMES = 8


@dataclass(frozen=True)
class Overview:
    sample: str
    findings: list[str]
    other_findings: list[str]
    """Remarks on the predictors that have no sentence here."""
    warnings: list[tuple[str, str]]
    """Each under its heading."""
    other_checks: str


def overview(fitted: Fitted[Model], found: Sequence[Statement], diagnosis: Diagnosis | None) -> Overview:
    clear = sorted((each for each in found if each.clear), key=lambda each: -each.size)
    remarks = []
    if smaller := clear[_MOST_FINDINGS:]:
        remarks.append(f"Smaller associations: {_labels(smaller)}.")
    if unclear := [each for each in found if not each.clear]:
        remarks.append(f"No clear association on average: {_labels(unclear)}.")
    warnings = _warnings(fitted, diagnosis)
    return Overview(
        _sample(fitted),
        [each.sentence for each in clear[:_MOST_FINDINGS]],
        remarks,
        warnings[:_MOST_WARNINGS],
        _other_checks(diagnosis, len(warnings)),
    )


def _labels(statements: Sequence[Statement]) -> str:
    names = listed([each.label for each in statements[:_MOST_NAMES]], "; ")
    return names if len(statements) <= _MOST_NAMES else f"{names}; and {len(statements) - _MOST_NAMES:,} more"


def _sample(fitted: Fitted[Model]) -> str:
    text = f"{fitted.nobs:,.0f} {fitted.wording.observations or 'observations'}"
    if incomplete := fitted.row_counts.incomplete:
        text += f", after {incomplete:,} incomplete {'row was' if incomplete == 1 else 'rows were'} dropped"
    return f"{text}. Standard errors: {fitted.variance.name}."


def _warnings(fitted: Fitted[Model], diagnosis: Diagnosis | None) -> list[tuple[str, str]]:
    """The checks that warn, after those of the fit's own notes that no check repeats."""
    rows = [] if diagnosis is None else diagnosis.warnings.fillna("").to_dict("records")
    checks = [(row["check"], f"{row['finding']} {row['advice']}".strip()) for row in rows]
    notes = [("Note", note) for note in fitted.notes if not any(note in text for _, text in checks)]
    return [*notes, *checks]


def _other_checks(diagnosis: Diagnosis | None, warnings: int) -> str:
    if warnings > _MOST_WARNINGS:
        return f"There are {warnings - _MOST_WARNINGS} more under Diagnostics and Model."
    if diagnosis is None:
        return "The checks could not be run."
    passed = int((diagnosis.frame["verdict"] != NOT_RUN).sum()) - len(diagnosis.warnings)
    if not warnings:
        return f"Nothing: all {passed} checks passed."
    return f"{passed} other {'check' if passed == 1 else 'checks'} passed."
