"""Measures of fit, by name."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from polytome.engine.variance.base import Procedure
from polytome.inference.diagnostics.classification import categories, row_agreement
from polytome.inference.diagnostics.null_model import null_model, overall_test, overall_test_name
from polytome.models.fitted import Fitted, once_per_fit
from polytome.models.rowwise.model import RowModel

__all__ = ["MEASURE_LABELS", "agreement", "all_measures", "criteria", "headline_measures", "overall_test_name"]

MEASURE_LABELS = {
    "nobs": "Observations",
    "people": "People",
    "parameters": "Parameters",
    "loglik": "Log-likelihood",
    "null_loglik": "Null log-likelihood",
    "deviance": "Deviance",
    "model_statistic": "Test against the null model",
    "model_df": "Degrees of freedom of the test",
    "model_df_residual": "Denominator degrees of freedom",
    "model_p_value": "p-value of the test",
    "r_squared": "R²",
    "adj_r_squared": "Adjusted R²",
    "sigma": "Residual standard error",
    "mcfadden": "McFadden R²",
    "adj_mcfadden": "Adjusted McFadden R²",
    "cox_snell": "Cox-Snell R²",
    "nagelkerke": "Nagelkerke R²",
    "mckelvey_zavoina": "McKelvey-Zavoina R²",
    "tjur": "Tjur R²",
    "aic": "AIC",
    "bic": "BIC",
    "hqic": "Hannan-Quinn",
    "aic_per_obs": "AIC per observation",
    "bic_per_obs": "BIC per observation",
    "hqic_per_obs": "Hannan-Quinn per observation",
    "null_aic": "Null AIC",
    "log_loss": "Log loss",
    "correct": "Correctly classified",
    "accuracy": "Accuracy",
    "relative_accuracy": "Relative accuracy",
}
"""Every key, in the order of `stats()`, with its name for people."""


class Measures(pd.Series):
    """A Series that prints each number in its own format. In a plain one, a small p-value gives all an exponent."""

    @property
    def _constructor(self) -> type["Measures"]:
        return Measures

    def __repr__(self) -> str:
        return str(self.to_string(float_format=_readable))


def _readable(value: float) -> str:
    if value % 1 == 0:
        return f"{value:.0f}"
    return f"{value:.2e}" if abs(value) < 1e-4 else f"{value:.4f}"


def criteria(fitted: Fitted[Any]) -> dict[str, float]:
    """AIC, BIC and Hannan-Quinn. A pseudo-likelihood has none. A linear model's variance counts, as in R."""
    misfit = -2 * fitted.loglik if fitted.variance.allows(Procedure.INFORMATION_CRITERIA) else np.nan
    count, log_people = fitted.rank + fitted.model.likelihood.quadratic, float(np.log(fitted.people))
    prices = {"aic": 2.0, "bic": log_people, "hqic": 2 * float(np.log(log_people)) if log_people > 0 else np.nan}
    return {name: misfit + price * count for name, price in prices.items()}


def headline_measures(fitted: Fitted[Any]) -> dict[str, float]:
    """What the printed table shows. `overall_test_name` says what kind `model_statistic` is. Unknown is NaN."""
    null, information = null_model(fitted), criteria(fitted)
    null_loglik = fitted.model.full_loglik(fitted, null.value)
    found = {"nobs": fitted.nobs, "parameters": fitted.rank, "loglik": fitted.loglik, "null_loglik": null_loglik}
    found |= {"aic": information["aic"], "bic": information["bic"], **overall_test(fitted)}
    if fitted.model.likelihood.quadratic:
        unexplained = min(fitted.estimate.value / null.value, 1.0) if null.value else np.nan
        residual = fitted.residual_variance
        found["r_squared"] = 1 - unexplained
        found["adj_r_squared"] = 1 - unexplained * (fitted.nobs - null.parameters) / residual.df
        found["sigma"] = residual.sigma
    else:
        shift = _grouping_constant(fitted)
        found["mcfadden"] = 1 - (fitted.loglik - shift) / (null_loglik - shift)
    return {key: float(value) for key, value in found.items()}


@once_per_fit
def agreement(fitted: Fitted[Any]) -> Mapping[str, float]:
    """The measures that take a pass over the predictions. `weight` is the weighted number of people."""
    if fitted.summaries.agreement is not None:
        return fitted.summaries.agreement
    if isinstance(fitted.model, RowModel):
        return row_agreement(fitted)
    from polytome.inference.diagnostics.choice_measures import choice_agreement

    return choice_agreement(fitted)


def all_measures(fitted: Fitted[Any]) -> Any:
    """A Series of every measure that applies to the model, in the order of `MEASURE_LABELS`."""
    found = headline_measures(fitted) | criteria(fitted) | dict(agreement(fitted))
    found["people"] = fitted.people
    found |= {f"{name}_per_obs": found[name] / fitted.people for name in ("aic", "bic", "hqic")}
    saved = fitted.rank - null_model(fitted).parameters
    gain = fitted.loglik - found["null_loglik"]
    found["null_aic"] = found["aic"] + 2 * (gain - saved)
    if fitted.model.likelihood.quadratic:
        found["deviance"] = fitted.residual_variance.sum_of_squares
    else:
        weight = found.get("weight", fitted.people * fitted.weight_unit)
        shift = _grouping_constant(fitted)
        loglik, null_loglik = fitted.loglik - shift, found["null_loglik"] - shift
        has_criteria = fitted.variance.allows(Procedure.INFORMATION_CRITERIA)
        found["adj_mcfadden"] = 1 - (loglik - fitted.rank) / null_loglik if has_criteria else np.nan
        found["cox_snell"] = -np.expm1(-2 * gain / weight)
        found["nagelkerke"] = found["cox_snell"] / -np.expm1(2 * null_loglik / weight)
        found.setdefault("deviance", -2 * fitted.loglik)
        found["log_loss"] = -loglik / weight
    return Measures({key: found[key] for key in MEASURE_LABELS if key in found}, dtype=float, name="value")


def _grouping_constant(fitted: Fitted[Any]) -> float:
    """The combinatorial terms of grouped counts. Without them, the likelihood is that of one row per person."""
    return fitted.loglik_constant * fitted.weight_unit if categories(fitted.model) else 0.0
