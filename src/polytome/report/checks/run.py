"""One call that runs the checks that suit a model, and says what to do."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from polytome.errors import PolytomeError
from polytome.inference.intervals import tidy
from polytome.models.base import Model
from polytome.models.fitted import Fitted, sparing_blas
from polytome.report.checks import assumptions, data, gaps
from polytome.report.checks.findings import NOT_RUN, OK, WARNING, Finding
from polytome.report.tables.table import Row, Table, labels


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis:
    frame: pd.DataFrame
    """A row per `check`, with its `verdict` (ok, warning or not run), `finding` and `advice`."""
    messages: tuple[str, ...] = ()
    """Each warning's finding and advice, with any remedies for `problems`."""

    @property
    def warnings(self) -> pd.DataFrame:
        """The rows that call for action."""
        return self.frame[self.frame["verdict"] == WARNING]

    def table(self) -> Table:
        rows = tuple(
            Row(labels(row.check, row.verdict, f"{row.finding} {row.advice}".strip()))
            for row in self.frame.fillna("").itertuples()
        )
        ran = int((self.frame["verdict"] != NOT_RUN).sum())
        title = f"Diagnostics: {len(self.warnings) or 'none'} of {ran} checks gave a warning"
        return Table((Row(labels("Check", "Verdict", "Finding and what to do")),), rows, (False,) * 3, title)

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table().to_html()


@sparing_blas
def diagnose(fitted: Fitted[Model]) -> Diagnosis:
    """The checks of the data, and then one for each assumption that the model declares."""
    first = fitted.completions[0]
    diagnostics = first.model.diagnostics(first)
    declared = diagnostics.assumptions
    checks: dict[str, Callable[[], Finding | None]] = {
        name: partial(check, diagnostics) for name, check in data.CHECKS.items()
    }
    checks["Estimates"] = partial(data.finite_estimates, fitted.model.diagnostics(fitted))
    checks["Missing values"] = partial(gaps.dropped_rows, fitted)
    checks["Imputations"] = partial(gaps.enough_imputations, fitted)
    for assumption, (name, check) in assumptions.CHECKS.items():
        if assumption in declared:
            checks[name] = partial(check, diagnostics, declared[assumption])
    found = {name: finding for name, check in checks.items() if (finding := _attempt(check)) is not None}
    for own in diagnostics.own_checks():
        found[own.name] = Finding(WARNING if own.advice else OK, own.finding, own.advice)
    verdicts, findings, advice, _ = map(list, zip(*found.values(), strict=True))
    frame = tidy({"check": list(found), "verdict": verdicts, "finding": findings, "advice": advice})
    return Diagnosis(frame, tuple(each.message for each in found.values() if each.verdict == WARNING))


def _attempt(check: Callable[[], Finding | None]) -> Finding | None:
    """None where the check does not apply."""
    try:
        return check()
    except PolytomeError as error:
        return Finding(NOT_RUN, str(error))
    except np.linalg.LinAlgError:
        return Finding(NOT_RUN, "A matrix that the check needs is singular.")
