"""Choosing a method, and making the table."""

import numpy as np
import pandas as pd

from polytome.chunks.threads import blas_for
from polytome.engine.variance.base import Procedure
from polytome.errors import LimitError, OptionError
from polytome.inference.hypotheses.result import results_table
from polytome.inference.specific.iia.comparison import Comparison
from polytome.inference.specific.iia.conditional import ConditionalComparison
from polytome.inference.specific.iia.multinomial import MultinomialComparison
from polytome.inference.specific.narrowing import narrowed
from polytome.models.base import Model
from polytome.models.choice.model import ChoiceModel
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel

MOST_REPLICATIONS = 1_000_000


def iia_table(fitted: Fitted[Model], method: str | None, replications: int, seed: int) -> pd.DataFrame:
    """A row for each outcome that is dropped."""
    comparison = _comparison(fitted)
    if replications > MOST_REPLICATIONS:
        raise LimitError(f"replications is {replications:,}, and the limit is {MOST_REPLICATIONS:,}. 999 is usual.")
    if len(fitted.model.outcomes) < 3:
        raise OptionError("With two outcomes no third could be irrelevant, so there is nothing to test.")
    if method not in (None, "wald"):
        procedure = Procedure.MODEL_BOOTSTRAP if method == "bootstrap" else Procedure.LIKELIHOOD_RATIO
        fitted.variance.require(procedure, f"method={method!r}", "method='wald'")
    if method in ("bootstrap", "small-hsiao") and not comparison.chunks.in_memory:
        raise OptionError(
            f"method={method!r} needs all rows in memory. Use method='wald', or raise `memory`.", "method"
        )
    method = method or comparison.default_method()
    outcomes, extra = list(fitted.model.outcomes), {}
    with blas_for(fitted.rank):
        if method == "bootstrap":
            tests, separated = comparison.bootstrap(replications, seed)
            extra["replications"] = np.full(len(outcomes), replications)
            extra["separated"] = np.full(len(outcomes), separated)
        else:
            tests = comparison.tests(method, seed)
    comparison.refuse_if_saturated(tests)
    title = "Tests of the independence of irrelevant alternatives"
    return results_table(title, {"dropped": outcomes}, tests, method, **extra)


def _comparison(fitted: Fitted[Model]) -> Comparison:
    model = fitted.model
    if isinstance(model, ChoiceModel):
        if "test_iia" not in model.offers:
            refusal = model.refusal("test_iia", "conditional logits with no `fixed` values, and multinomial logits")
            instead = "`test_nests`" if model.options.nests else "`lr_test`, with a nested or mixed logit"
            raise OptionError(f"{refusal} To judge that assumption in choices, see {instead}.")
        return ConditionalComparison(fitted, model)
    refusal = model.refusal("test_iia", "multinomial models with the logit link, and for conditional logits")
    return MultinomialComparison(fitted, narrowed(fitted, RowModel, refusal, offering="test_iia").model)
