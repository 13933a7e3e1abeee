"""Computing all that a model needs to know of its rows, before it is parted from them."""

from dataclasses import replace
from typing import Any

from polytome.inference.diagnostics.measures import agreement
from polytome.inference.diagnostics.null_model import null_model
from polytome.inference.effects.variables import binary_columns
from polytome.inference.hypotheses.choice_tests import conditional_loglik
from polytome.inference.profiles import printed_profiles
from polytome.models.fitted import Fitted
from polytome.models.summaries import Summaries
from polytome.storage.attach import row_check


def without_rows(fitted: Fitted[Any]) -> Fitted[Any]:
    """The fit as its model file has it. That depends on the fit alone, and not on what it has been asked so far."""
    if (sample := fitted.sample) is None:
        return fitted
    summaries = Summaries(
        null_model=null_model(fitted),
        agreement=agreement(fitted),
        conditional_loglik=conditional_loglik(fitted) if fitted.model.specification.own.get("nests") else None,
        binary_columns=tuple(binary_columns(fitted)),
        profile_tables=(printed_profiles(fitted),) if fitted.model.specification.penalty else (),
        start=tuple(sample.start.tolist()),
        row_check=tuple(row_check(fitted, sample)),
    )
    return replace(fitted, sample=None, summaries=summaries)
