"""The likelihood-ratio test of two fits, once it is shown that they share their rows and that one holds the other."""

import numpy as np
import pandas as pd
from scipy import special

from polytome.engine.variance.base import Procedure
from polytome.errors import DataError, OptionError
from polytome.inference.hypotheses.result import anova_f, results_table
from polytome.inference.refit import Maximum, against_no_slopes, compare_maxima
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.significance import HypothesisTest

# A smaller statistic is the rounding of two equal maxima: the larger model's estimate is at its bound.
_NO_GAIN = 1e-8


def ratio_table(first: Fitted[Model], second: Fitted[Model]) -> pd.DataFrame:
    _require_comparable(first, second)
    smaller, larger = sorted((first, second), key=lambda fitted: fitted.rank)
    on_bound = larger.model.check_nesting(larger, smaller)
    if not (df := larger.rank - smaller.rank):
        raise OptionError("The two fits are the same model, so there is nothing to test. Add a term to one.")
    if larger.model.ratio_procedure is Procedure.ANOVA_F:
        test = anova_f(larger.residual_variance, smaller.estimate.value, df)
    elif (null_df := larger.model.null_test_df(by_ratio=True)) and not smaller.model.has_slopes:
        test = against_no_slopes(_maximum(larger), smaller.loglik, null_df)
    else:
        test = compare_maxima(_maximum(larger), _maximum(smaller), df)
    if on_bound and np.isfinite(test.statistic):
        test = on_boundary(test)
    logliks = {"loglik_smaller": np.array([smaller.loglik]), "loglik_larger": np.array([larger.loglik])}
    return results_table("Likelihood-ratio test", {}, [test], "lr", **logliks)


def _require_comparable(first: Fitted[Model], second: Fitted[Model]) -> None:
    for fitted in (first, second):
        fitted.variance.require(fitted.model.ratio_procedure, "A likelihood-ratio test", "`wald` on the larger model")
        if fitted.model.specification.penalty:
            raise OptionError("Firth fits have different penalties. Use `test_terms` on the larger model.")
    if (first.row_counts.used, first.nobs) != (second.row_counts.used, second.nobs):
        raise DataError(
            f"The fits use {first.nobs:,.0f} and {second.nobs:,.0f} observations, in {first.row_counts.used:,} and "
            f"{second.row_counts.used:,} rows. Give both the same weights and rows: first drop those that are missing "
            "a value in either model."
        )


def _maximum(fitted: Fitted[Model]) -> Maximum:
    """With the whole log-likelihood, since the two models may leave out different constants."""
    return Maximum(fitted.estimate.theta, fitted.loglik, fitted.estimate.limit)


def on_boundary(test: HypothesisTest) -> HypothesisTest:
    """Self and Liang (1987). With several parameters at a bound, this mixture errs towards not rejecting."""
    df = test.df
    with_fewer = special.chdtrc(df - 1, test.statistic) if df > 1 else 0.0
    p_value = 1.0 if test.statistic < _NO_GAIN else (with_fewer + test.p_value) / 2
    note = f"The smaller model is on a boundary: p is from an equal mixture of {df - 1} and {df} degrees of freedom."
    return test._replace(p_value=float(p_value), note=note)
