"""One call that runs the checks that suit a model, and says what to do."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from polytome.errors import PolytomeError
from polytome.inference.intervals import tidy
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel
from polytome.report.checks import data, model
from polytome.report.checks.findings import NOT_RUN, WARNING, Finding
from polytome.report.tables.table import Row, Table, labels


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis:
    frame: Any
    """A row per `check`, with its `verdict` (ok, warning or not run), `finding` and `advice`."""

    @property
    def warnings(self) -> Any:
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


def diagnose(fitted: Fitted[Any]) -> Diagnosis:
    """A check that returns None does not apply to the model."""
    checks: dict[str, Callable[[Fitted[Any]], Finding | None]] = {
        "Estimates": data.estimates,
        "Clusters": data.clusters,
    }
    if isinstance(fitted.model, RowModel):
        checks |= {
            "Sparse cells": data.sparse_cells,
            "Codes as numbers": data.codes_as_numbers,
            "Events per parameter": data.events_per_parameter,
            "Variance inflation": data.inflation,
            "Influential rows": data.influential_rows,
            "Irrelevant alternatives": model.independence,
            "Parallel slopes": model.parallel_slopes,
            "Overdispersion": model.dispersion,
            "Constant variance": model.variance,
            "Goodness of fit": model.goodness,
            "Link": model.link,
        }
    else:
        from polytome.report.checks.choice import CHECKS

        checks |= CHECKS
    found = {name: finding for name, check in checks.items() if (finding := _attempt(check, fitted)) is not None}
    verdicts, findings, advice = map(list, zip(*found.values(), strict=True))
    return Diagnosis(tidy({"check": list(found), "verdict": verdicts, "finding": findings, "advice": advice}))


def _attempt(check: Callable[[Fitted[Any]], Finding | None], fitted: Fitted[Any]) -> Finding | None:
    try:
        return check(fitted)
    except PolytomeError as error:
        return Finding(NOT_RUN, str(error))
    except np.linalg.LinAlgError:
        return Finding(NOT_RUN, "A matrix that the check needs is singular.")
