"""The diagnostic checks of conditional, nested and mixed logits."""

from collections.abc import Callable
from typing import Any

import numpy as np

from polytome.inference.coefficients import estimates
from polytome.inference.specific.iia.run import iia_table
from polytome.inference.specific.nests import nests_table
from polytome.inference.specific.random_coefficients import draws_table
from polytome.models.fitted import Fitted
from polytome.report.checks.findings import NOT_RUN, OK, WARNING, Finding, p_words
from polytome.report.checks.model import LEVEL

MOST_MOVE = 0.1
"""In standard errors."""
_MOST_ALTERNATIVES = 12
_MOST_SIMULATED = 30_000_000


def independence(fitted: Fitted[Any]) -> Finding | None:
    if fitted.model.specification.model != "conditional_logit" or len(fitted.model.outcomes) < 3:
        return None
    if len(fitted.model.outcomes) > _MOST_ALTERNATIVES:
        return Finding(NOT_RUN, "With this many alternatives the test is slow.", "Run `test_iia`.")
    table = iia_table(fitted, "wald", 999, 0).dropna(subset="p_value")
    if table.empty:
        return Finding(NOT_RUN, "The model leaves nothing to test.")
    worst = table.loc[table["p_value"].idxmin()]
    # Bonferroni's correction, for the smallest of several.
    if (p_value := min(worst["p_value"] * len(table), 1.0)) >= LEVEL:
        return Finding(OK, f"Dropping an alternative leaves the coefficients alike ({p_words(p_value)}).")
    advice = "Look for missing attributes first. Then use `nested_logit` or `mixed_logit`."
    return Finding(
        WARNING, f"The coefficients change when {worst['dropped']!r} is dropped ({p_words(p_value)}).", advice
    )


def nests(fitted: Fitted[Any]) -> Finding | None:
    if not (names := fitted.model.dissimilarities):
        return None
    values, test = estimates(fitted).values[-len(names) :], p_words(nests_table(fitted, None)["p_value"][0])
    if above := [name for name, value in zip(names, values, strict=True) if value > 1]:
        finding = f"{', '.join(above)} above 1 does not agree with utility maximisation (against no nests, {test})."
        return Finding(WARNING, finding, "Choose other `nests`.")
    return Finding(OK, f"Every dissimilarity is between 0 and 1 (against no nests, {test}).")


def simulation(fitted: Fitted[Any]) -> Finding | None:
    if (mixing := fitted.model.mixing) is None:
        return None
    if fitted.row_counts.used * mixing.draws > _MOST_SIMULATED:
        return Finding(NOT_RUN, "A refit with more draws is slow on this many rows.", "Run `check_draws`.")
    table = draws_table(fitted, None)
    moved = float(np.nan_to_num(table["moved"].abs()).max())
    finding = f"With {table['draws'][0]:,} draws the estimates move by at most {moved:.2f} standard errors."
    return Finding(OK, finding) if moved <= MOST_MOVE else Finding(WARNING, finding, "Use more `draws`.")


CHECKS: dict[str, Callable[[Fitted[Any]], Finding | None]] = {
    "Irrelevant alternatives": independence,
    "Nests": nests,
    "Simulation error": simulation,
}
