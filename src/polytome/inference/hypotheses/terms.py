"""Tests of whole terms, and of whether two outcomes can be merged."""

from collections.abc import Callable
from itertools import combinations

import pandas as pd

from polytome.design.numbering import INTERCEPT
from polytome.engine.variance.base import Procedure
from polytome.errors import ConvergenceError, OptionError
from polytome.inference.hypotheses.null_model import null_model
from polytome.inference.hypotheses.result import lr_or_wald, results_table, wald_test
from polytome.inference.labels import labels_of
from polytome.inference.refit import Refitter, against_no_slopes
from polytome.linalg.forms import Forms
from polytome.models.base import Model
from polytome.models.fitted import Fitted, sparing_blas
from polytome.models.significance import HypothesisTest, untestable

_ALIASED = untestable(0, "Every column of this term is aliased.")
_FIXED = untestable(0, "It is fixed, so there is nothing to test.")


def _tester(fitted: Fitted[Model], method: str | None) -> tuple[Callable[[Forms, Forms | None], HypothesisTest], str]:
    """A function that tests `forms @ theta = 0` given that other forms are zero, and the name of its method."""
    method = lr_or_wald(fitted, method)
    # In least squares the two tests are the same F, and Wald's needs no pass over the rows.
    if method == "lr" and fitted.model.ratio_procedure is Procedure.ANOVA_F:
        method = "F"
    if method == "lr":
        return Refitter(fitted, "a likelihood-ratio test").ratio_test, method
    return lambda forms, given: wald_test(fitted, forms, given=given), method


def _term_rows(model: Model) -> dict[str, tuple[list[int], list[int]]]:
    """For each term, its reported rows and those of the interactions that contain it. Aliased rows are left out."""
    parameters = model.parameters
    variables = {term.name: frozenset(variable.name for variable in term.variables) for term in model.schema.terms}
    names: dict[frozenset[str], str] = {}
    rows: dict[frozenset[str], list[int]] = {}
    for row, term in enumerate(parameters.terms):
        if term is not None and term != INTERCEPT:
            key = variables.get(term, frozenset([term]))
            names.setdefault(key, term)
            rows.setdefault(key, []).extend([] if parameters.aliased[row] else [row])
    found = {}
    for key, own in rows.items():
        above = [row for other in rows if key < other for row in rows[other]]
        if len(model.schema.parts) > 1:
            equations = {parameters.equations[row] for row in own}
            above = [row for row in above if parameters.equations[row] in equations]
        found[names[key]] = own, above
    return found


@sparing_blas
def term_table(fitted: Fitted[Model], method: str | None = None) -> pd.DataFrame:
    """Type II: each term is tested after all others, except the interactions that contain it."""
    test, method = _tester(fitted, method)
    parameters, terms = fitted.model.parameters, _term_rows(fitted.model)
    results = []
    is_fixed = fitted.is_fixed(parameters.loadings)
    all_slopes = None if is_fixed.any() else fitted.model.null_test_df(by_ratio=False)
    for rows in terms.values():
        own, above = ([row for row in each if not is_fixed[row]] for each in rows)
        if not own:
            results.append(_FIXED if rows[0] else _ALIASED)
        elif method == "lr" and len(own) + len(above) == all_slopes:
            results.append(_against_no_slopes(fitted, parameters.zero_forms[above], len(own)))
        else:
            results.append(test(parameters.zero_forms[own], parameters.zero_forms[above] if above else None))
    frame = results_table("Tests of each term", {"term": list(terms)}, results, method)
    frame.attrs["variable_labels"] = labels_of(fitted)
    return frame


def _against_no_slopes(fitted: Fitted[Model], given: Forms, slopes: int) -> HypothesisTest:
    """The likelihood-ratio test of the last slopes of a model that loses other parameters with them."""
    model = fitted.model
    df = slopes * (model.null_test_df(by_ratio=True) or 0) // (model.null_test_df(by_ratio=False) or 1)
    try:
        larger = Refitter(fitted, "a likelihood-ratio test").maximum(given)
    except ConvergenceError:
        return untestable(df, "No maximum of the restricted model was found. Use method='wald'.")
    return against_no_slopes(larger, null_model(fitted).value, df)


@sparing_blas
def combine_table(fitted: Fitted[Model], method: str | None = None) -> pd.DataFrame:
    """For each pair of outcomes, the test that no predictor tells them apart."""
    model = fitted.model
    model.require("test_combine", "multinomial models")
    pairs = list(combinations(model.outcomes, 2))
    if not model.slope_differences(*pairs[0]).shape[0]:
        raise OptionError("The model has no predictors, so nothing could tell two outcomes apart. Add some.")
    test, method = _tester(fitted, method)
    results = [test(model.slope_differences(outcome, versus), None) for versus, outcome in pairs]
    names = {"outcome": [outcome for _, outcome in pairs], "versus": [versus for versus, _ in pairs]}
    return results_table("Tests that two outcomes can be combined", names, results, method)
