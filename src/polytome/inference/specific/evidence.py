"""What `diagnose` takes from the analyses in this folder. Each is for a model that declares the assumption."""

import numpy as np

from polytome.inference.coefficients import estimates
from polytome.inference.specific.iia.run import iia_table
from polytome.inference.specific.nests import nests_table
from polytome.inference.specific.parallel_slopes import Relaxed
from polytome.inference.specific.random_coefficients import draws_table
from polytome.models.base import Model
from polytome.models.choice.parameters import DISSIMILARITY
from polytome.models.diagnostics.answers import NamedTest
from polytome.models.fitted import Fitted
from polytome.models.significance import HypothesisTest


def without_each_outcome(fitted: Fitted[Model]) -> list[NamedTest]:
    """The Wald tests of independence of irrelevant alternatives, by the outcome that is dropped."""
    rows = iia_table(fitted, "wald", replications=0, seed=0).fillna({"note": ""}).to_dict("records")
    fields = ("statistic", "df", "p_value", "df_denominator", "note")
    return [
        NamedTest(row["dropped"], HypothesisTest(**{name: row[name] for name in fields if name in row})) for row in rows
    ]


def slopes_across_cuts(fitted: Fitted[Model]) -> tuple[HypothesisTest, dict[str, HypothesisTest]]:
    """The test of parallel slopes, overall and by term. One fit gives all, where `test_parallel` refits for each."""
    relaxed = Relaxed(fitted)
    terms = list(relaxed.columns)
    overall, *each = relaxed.wald_tests([terms, *([term] for term in terms)], brant=True)
    return overall, dict(zip(terms, each, strict=True))


def dissimilarities(fitted: Fitted[Model]) -> tuple[dict[str, float], float]:
    """Their estimates by name, and the p-value of the test that all are one."""
    parameters = fitted.model.parameters
    rows = zip(parameters.names, parameters.roles, estimates(fitted).values, strict=True)
    values = {name: float(value) for name, role, value in rows if role is DISSIMILARITY}
    return values, float(nests_table(fitted, None)["p_value"].iloc[0])


def simulated_rows(fitted: Fitted[Model]) -> int:
    """Rows times draws: the work of one pass over a simulated likelihood."""
    return fitted.row_counts.used * fitted.model.draws_per_row


def with_more_draws(fitted: Fitted[Model]) -> tuple[int, float]:
    """The draws of a refit, and the largest move of an estimate in it, in standard errors."""
    table = draws_table(fitted, None)
    return int(table["draws"].iloc[0]), float(np.nan_to_num(table["moved"].abs()).max())
