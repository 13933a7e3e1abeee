"""The model with no slopes, and the test of the fitted model against it."""

from dataclasses import replace

import numpy as np

from polytome.engine.variance.base import Procedure
from polytome.inference.hypotheses.result import anova_f, wald_test
from polytome.inference.refit import Refitter, needs_whole_logliks
from polytome.models.base import Model
from polytome.models.diagnostics.answers import NullFit
from polytome.models.fitted import Fitted, once_per_fit, sparing_blas
from polytome.models.significance import HypothesisTest, chi_squared
from polytome.models.summaries import NullModel


@once_per_fit
@sparing_blas
def null_model(fitted: Fitted[Model]) -> NullModel:
    if fitted.summaries.null_model is not None:
        return fitted.summaries.null_model
    # Every imputed data set has the same restrictions, and it is the fit's own variance that tests them.
    with_rows = replace(fitted.completions[0], variance=fitted.variance)
    null = fitted.model.diagnostics(with_rows).null_fit()
    if _is_the_fit(fitted, null.parameters) and not fitted.model.specification.penalty:
        # The fit is its own null model, and should not differ from it by rounding.
        return NullModel(float(fitted.estimate.value), float(null.parameters))
    test = _test_against(fitted, null)
    found = null.value, null.parameters, test.statistic, test.p_value, test.df_denominator or np.nan
    return NullModel(*map(float, found))


def _is_the_fit(fitted: Fitted[Model], null_parameters: float) -> bool:
    return null_parameters == fitted.rank and not len(fitted.model.fixed_places)


def _by_ratio(fitted: Fitted[Model]) -> bool:
    return fitted.model.refits_null_model and fitted.variance.allows(Procedure.LIKELIHOOD_RATIO)


def _test_against(fitted: Fitted[Model], null: NullFit) -> HypothesisTest:
    if null.restrictions is None or _is_the_fit(fitted, null.parameters):
        return HypothesisTest()
    if not _by_ratio(fitted):
        return wald_test(fitted, null.restrictions())
    if fitted.model.specification.penalty or needs_whole_logliks(fitted):
        # Under a penalty, both maxima carry the full model's penalty (Heinze and Schemper 2002).
        return Refitter(fitted, "the test against the null model").ratio_test(null.restrictions())
    df = int(_test_df(fitted, null.parameters))
    if fitted.model.ratio_procedure is Procedure.ANOVA_F:
        return anova_f(fitted.residual_variance, null.value, df)
    return chi_squared(float(np.maximum(2 * (fitted.estimate.value - null.value), 0.0)), df)


def null_loglik(fitted: Fitted[Model]) -> float:
    if np.isnan(fitted.loglik):
        return np.nan
    null = null_model(fitted)
    if not needs_whole_logliks(fitted):
        return fitted.model.full_loglik(fitted, null.value)
    return fitted.loglik if _is_the_fit(fitted, null.parameters) else fitted.loglik - null.statistic / 2


def _test_df(fitted: Fitted[Model], null_parameters: float) -> float:
    own = fitted.model.null_test_df(by_ratio=_by_ratio(fitted))
    return fitted.rank - null_parameters if own is None else float(own)


def _is_f_test(fitted: Fitted[Model]) -> bool:
    by_ratio = _by_ratio(fitted)
    return fitted.model.ratio_procedure is Procedure.ANOVA_F if by_ratio else fitted.variance.df is not None


def overall_test_name(fitted: Fitted[Model]) -> str:
    if _is_f_test(fitted):
        return "F"
    if not _by_ratio(fitted):
        return "Wald chi²"
    return "Penalised LR chi²" if fitted.model.specification.penalty else "LR chi²"


def overall_test(fitted: Fitted[Model]) -> dict[str, float]:
    """The test that every slope is zero. It is missing where there are no slopes, or too few clusters."""
    null = null_model(fitted)
    test = {
        "model_statistic": null.statistic,
        "model_df": _test_df(fitted, null.parameters),
        "model_p_value": null.p_value,
    }
    return {**test, "model_df_residual": null.df_denominator} if _is_f_test(fitted) else test
