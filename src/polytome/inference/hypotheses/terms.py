"""Tests of whole terms, and of whether two outcomes can be merged."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np

from polytome.design.schema import INTERCEPT
from polytome.errors import OptionError
from polytome.inference.coefficients import multinomial_model
from polytome.inference.hypotheses.result import lr_or_wald, verdict_table, wald_test
from polytome.inference.refit import Refitter
from polytome.linalg.forms import Forms
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.significance import HypothesisTest, untestable


def _tester(fitted: Fitted[Any], method: str | None) -> tuple[Callable[[Forms, Forms | None], HypothesisTest], str]:
    """A function that tests `forms @ theta = 0` given that other forms are zero, and the name of its method."""
    method = lr_or_wald(fitted, method)
    # In least squares the two tests are the same F, and Wald's needs no pass over the rows.
    if method == "wald" or fitted.model.likelihood.quadratic:
        return lambda forms, given: wald_test(fitted, forms, given=given), method if method == "wald" else "F"
    return Refitter(fitted, "a likelihood-ratio test").ratio_test, method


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


def term_table(fitted: Fitted[Any], method: str | None = None) -> Any:
    """Type II: each term is tested after all others, except the interactions that contain it."""
    test, method = _tester(fitted, method)
    parameters, terms = fitted.model.parameters, _term_rows(fitted.model)
    verdicts = [
        test(parameters.loadings[own], parameters.loadings[above] if above else None)
        if own
        else untestable(0, "Every column of this term is aliased.")
        for own, above in terms.values()
    ]
    return verdict_table({"term": list(terms)}, verdicts, method)


def combine_table(fitted: Fitted[Any], method: str | None = None) -> Any:
    """For each pair of outcomes, the test that no predictor tells them apart."""
    model = multinomial_model(fitted, "test_combine")
    features, labels = model.layout.wide[0], model.outcomes
    slopes = np.eye(len(features))[features != 0]
    if not len(slopes):
        raise OptionError("The model has no predictors, so nothing could tell two outcomes apart. Add some.")
    test, method = _tester(fitted, method)
    utilities = np.eye(len(labels))[:, 1:]
    pairs = list(combinations(range(len(labels)), 2))
    contrasts = (utilities[second] - utilities[first] for first, second in pairs)
    verdicts = [test((contrast[:, None] * slopes[:, None]).reshape(len(slopes), -1), None) for contrast in contrasts]
    names = {"outcome": [labels[second] for _, second in pairs], "versus": [labels[first] for first, _ in pairs]}
    return verdict_table(names, verdicts, method)
