"""The test of a nested logit against the conditional logit."""

import numpy as np
import pandas as pd

from polytome.engine.maximise import maximise
from polytome.engine.variance.base import Procedure
from polytome.errors import OptionError
from polytome.inference.hypotheses.result import lr_or_wald, results_table, wald_test
from polytome.inference.specific.narrowing import narrowed
from polytome.models.base import Model
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.parameters import DISSIMILARITY
from polytome.models.fitted import Fitted, once_per_fit, sparing_blas
from polytome.models.significance import chi_squared


def _nested(fitted: Fitted[Model]) -> ChoiceModel:
    refusal = OptionError("test_nests is for a nested logit that has a dissimilarity to test, and nothing `fixed`.")
    return narrowed(fitted, ChoiceModel, refusal, offering="test_nests").model


@once_per_fit
@sparing_blas
def conditional_loglik(fitted: Fitted[Model]) -> float:
    """The maximum of the conditional logit with the same utilities."""
    if fitted.summaries.conditional_loglik is not None:
        return fitted.summaries.conditional_loglik
    likelihood, sample = _nested(fitted).conditional, fitted.rows("test_nests")
    return maximise(likelihood, sample.chunks, np.zeros(likelihood.size), sample.pilot).value * fitted.weight_unit


def nests_table(fitted: Fitted[Model], method: str | None) -> pd.DataFrame:
    """The test that every dissimilarity is 1, which is the conditional logit."""
    parameters = _nested(fitted).parameters
    rows = [row for row, role in enumerate(parameters.roles) if role is DISSIMILARITY]
    if method is None and fitted.variance.allows(Procedure.LIKELIHOOD_RATIO):
        # This ratio needs no rows, since a model file holds the conditional logit's maximum.
        method = "lr"
    method = lr_or_wald(fitted, method)
    if method == "lr":
        test = chi_squared(max(2 * (fitted.loglik - conditional_loglik(fitted)), 0.0), len(rows))
    else:
        test = wald_test(fitted, parameters.rows(rows), 1 - np.asarray(parameters.shift)[rows])
    return results_table("Test against the conditional logit", {}, [test], method)
