"""Tests of goodness of fit."""

import numpy as np
import pandas as pd

from polytome.chunks.threads import serial_blas
from polytome.errors import OptionError
from polytome.inference.hypotheses.result import OtherModel, as_tests, wald_test
from polytome.inference.intervals import tidy
from polytome.models.base import Model
from polytome.models.diagnostics.answers import AddedTerms
from polytome.models.fitted import Fitted
from polytome.models.significance import HypothesisTest


def goodness_table(fitted: Fitted[Model], groups: int = 10) -> pd.DataFrame:
    fitted.require_one_data_set("test_fit")
    diagnostics = fitted.model.diagnostics(fitted)
    if dependence := diagnostics.dependence:
        raise OptionError(
            f"test_fit assumes independent rows of equal weight, so it is not valid with {dependence}. Add the terms "
            "in doubt and use test_terms(method='wald'), or look at `plot_fit`."
        )
    with serial_blas():
        tests = diagnostics.tests_of_fit(groups)
    if not tests:
        raise diagnostics.refusal("test_fit")
    results = [test.result for test in tests]
    frame = tidy(
        {
            "test": [test.name for test in tests],
            "base": [test.base for test in tests],
            "statistic": np.array([result.statistic for result in results], float),
            "df": np.array([result.df for result in results], float),
            "p_value": np.array([result.p_value for result in results], float),
            "note": [result.note for result in results],
        }
    )
    return as_tests(frame, "Goodness of fit", ["test", "base"])


def score_test(fitted: Fitted[Model], added: AddedTerms) -> HypothesisTest:
    """The robust score test that the added terms are not needed."""
    larger = OtherModel(added.step, fitted.variance.with_covariance(added.covariance))
    return wald_test(fitted, added.forms, at=larger)
