"""Measures of fit, by name."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from polytome.engine.variance.base import Procedure
from polytome.inference.hypotheses.null_model import null_loglik, null_model, overall_test, overall_test_name
from polytome.models.base import Model
from polytome.models.fitted import Fitted, once_per_fit

__all__ = [
    "MEASURE_LABELS",
    "all_measures",
    "criteria",
    "headline_measures",
    "overall_test_name",
    "prediction_measures",
]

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
    "within_r_squared": "Within R²",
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

# Four decimals would show a smaller number as zero.
_SMALLEST_FIXED = 1e-4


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
    return f"{value:.2e}" if abs(value) < _SMALLEST_FIXED else f"{value:.4f}"


def criteria(fitted: Fitted[Model]) -> dict[str, float]:
    """AIC, BIC and Hannan-Quinn. A pseudo-likelihood has none."""
    misfit = -2 * fitted.loglik if fitted.variance.allows(Procedure.INFORMATION_CRITERIA) else np.nan
    count = fitted.model.diagnostics(fitted).counted_parameters
    log_people = float(np.log(fitted.people))
    prices = {"aic": 2.0, "bic": log_people, "hqic": 2 * float(np.log(log_people)) if log_people > 0 else np.nan}
    return {name: misfit + price * count for name, price in prices.items()}


def headline_measures(fitted: Fitted[Model]) -> dict[str, float]:
    """What the printed table shows. `overall_test_name` says what kind `model_statistic` is. Unknown is NaN."""
    information = criteria(fitted)
    found = {
        "nobs": fitted.nobs,
        "parameters": fitted.rank,
        "loglik": fitted.loglik,
        "null_loglik": null_loglik(fitted),
        "aic": information["aic"],
        "bic": information["bic"],
        **overall_test(fitted),
        **_mean(fitted, lambda each: each.model.diagnostics(each).headline_measures(null_model(each))),
    }
    return {key: float(value) for key, value in found.items()}


@once_per_fit
def prediction_measures(fitted: Fitted[Model]) -> Mapping[str, float]:
    """The measures that take a pass over the predictions. `weight` is the weighted number of people."""
    if fitted.summaries.prediction_measures is not None:
        return fitted.summaries.prediction_measures
    return fitted.model.diagnostics(fitted).prediction_measures()


def _own_measures(fitted: Fitted[Model]) -> Mapping[str, float]:
    """Those of the model's kind that the printed table does not show."""
    found = prediction_measures(fitted)
    weight = found.get("weight", fitted.people * fitted.weight_unit)
    return {**found, **fitted.model.diagnostics(fitted).likelihood_measures(null_model(fitted), weight)}


def _mean(fitted: Fitted[Model], measures: Callable[[Fitted[Model]], Mapping[str, float]]) -> dict[str, float]:
    """Over imputed data sets. These measures only describe the fit, so they need no rule of pooling."""
    found = [measures(each) for each in fitted.completions]
    return {key: sum(own.get(key, np.nan) for own in found) / len(found) for key in found[0]}


def all_measures(fitted: Fitted[Model]) -> pd.Series:
    """Every measure that applies to the model, in the order of `MEASURE_LABELS`."""
    null = null_model(fitted)
    found = {**headline_measures(fitted), **criteria(fitted), **_mean(fitted, _own_measures), "people": fitted.people}
    found |= {f"{name}_per_obs": found[name] / fitted.people for name in ("aic", "bic", "hqic")}
    gain, slopes = fitted.loglik - found["null_loglik"], fitted.rank - null.parameters
    found["null_aic"] = found["aic"] + 2 * (gain - slopes)
    return Measures({key: found[key] for key in MEASURE_LABELS if key in found}, dtype=float, name="value")
